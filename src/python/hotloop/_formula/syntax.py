"""Translates one function's syntax. Nothing here depends on the values that it refers to."""

import ast
import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from hotloop._formula.source import Definition

# Kind, text, children, line and column. Tuples pickle, and compare quickly when they share parts.
Node = tuple[str, str | bytes, tuple[Any, ...], int, int]


def node(kind: str, text: str | bytes = "", children: Iterable[Node] = ()) -> Node:
    return kind, text, tuple(children), 0, 0


def block(children: Iterable[Node] = ()) -> Node:
    return node("block", "", children)


def keyword(name: str, *children: Node) -> Node:
    return node("keyword", name, children)


def literal(value: object) -> Node | None:
    if value is None:
        return node("none")
    if isinstance(value, bool):
        return node("boolean", str(int(value)))
    if isinstance(value, int):
        return node("integer", int.__repr__(value))
    if isinstance(value, float):
        return node("real", float.__repr__(value))
    if isinstance(value, str):
        return node("string", str.encode(value, errors="surrogatepass"))
    return None


_OPERATORS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.MatMult: "@",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.And: "and",
    ast.Or: "or",
    ast.UAdd: "+",
    ast.USub: "-",
    ast.Invert: "~",
    ast.Not: "not",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Is: "is",
    ast.IsNot: "is not",
    ast.In: "in",
    ast.NotIn: "not in",
}

_ADVICE = {
    "Try": "try is not supported; test for the case with if, as floats give inf or nan and only warn",
    "With": "with is only supported for numpy.errstate; move it outside the function",
    "Match": "a case may have only values, | and _; use if and elif",
    "Delete": "del is not supported; leave it out",
    "ClassDef": "a class cannot be defined here; move it outside the function",
    "JoinedStr": "strings can only be passed along and compared; format the result afterwards",
    "Set": "a set is only supported after 'in'; use a tuple",
    "SetComp": "sets are not supported; use a list",
    "Dict": "** is not supported in a dict; write dict(other, key=value)",
    "Yield": "yield is not supported; return a list or a tuple",
    "YieldFrom": "yield is not supported; return a list or a tuple",
    "Constant": "only numbers, str and None are supported",
}

_SCOPES = (ast.FunctionDef, ast.Lambda, ast.ListComp, ast.GeneratorExp, ast.SetComp, ast.DictComp)


@dataclass
class Translation:
    """A function's tree, and what it takes from outside."""

    function: Node = field(default_factory=block)
    source: Node = field(default_factory=block)
    # Each outer name, with the chains of attributes that follow it directly, as in `np.linalg.norm`.
    names: dict[str, set[tuple[str, ...]]] = field(default_factory=dict)
    imports: dict[str, tuple[str, str | None]] = field(default_factory=dict)
    attributes: set[str] = field(default_factory=set)
    methods: set[str] = field(default_factory=set)  # the attributes that are called
    assigned: set[str] = field(default_factory=set)  # among the outer names


def translate(
    definition: Definition, filename: str, text: str | None, class_name: str = "", dialect: Any = None
) -> Translation:
    """Without `text` the function is not the user's, and errors point at its caller."""
    translator: Translator = (dialect or Translator)(text is not None, class_name)
    result = translator.result
    result.function = translator.function(definition, is_nested=False)
    lines = (text or "").split("\n")[definition.lineno - 1 : definition.end_lineno]
    result.source = ("source", filename, (node("string", "\n".join(lines)),), definition.lineno, 0)
    return result


def own_nodes(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """All that is in one scope. A comprehension only contributes its := targets."""
    for item in nodes:
        yield item
        if isinstance(item, ast.ListComp | ast.GeneratorExp):
            yield from (inner.target for inner in ast.walk(item) if isinstance(inner, ast.NamedExpr))
        elif not isinstance(item, _SCOPES):
            yield from own_nodes(ast.iter_child_nodes(item))


def _assigned_names(nodes: Iterable[ast.AST]) -> list[str]:
    names: list[str] = []
    outer: set[str] = set()
    for item in own_nodes(nodes):
        if isinstance(item, ast.Name) and isinstance(item.ctx, ast.Store):
            names.append(item.id)
        elif isinstance(item, ast.FunctionDef):
            names.append(item.name)
        elif isinstance(item, ast.Global | ast.Nonlocal):
            outer.update(item.names)
    return [name for name in names if name not in outer]


def _imports_of(item: ast.AST) -> dict[str, tuple[str, str | None]]:
    """The module and attribute behind each name that a statement imports."""
    match item:
        case ast.Import(aliases):
            modules = [alias.name if alias.asname else alias.name.partition(".")[0] for alias in aliases]
            return {alias.asname or name: (name, None) for alias, name in zip(aliases, modules, strict=True)}
        case ast.ImportFrom(str(module), aliases, 0):
            return {alias.asname or alias.name: (module, alias.name) for alias in aliases}
    return {}


def _tests_values(pattern: ast.pattern) -> bool:
    if isinstance(pattern, ast.MatchOr):
        return all(map(_tests_values, pattern.patterns))
    is_wildcard = isinstance(pattern, ast.MatchAs) and pattern.name is None
    return is_wildcard or isinstance(pattern, ast.MatchValue | ast.MatchSingleton)


class Translator:
    def __init__(self, has_places: bool, class_name: str) -> None:
        self.result = Translation()
        self._has_places = has_places
        self._class_name = class_name.lstrip("_")
        # Each name with its spelling in the tree, which for an import is that of an outer name.
        self._scopes: list[dict[str, str]] = []

    def _at(self, place: Any, kind: str, text: str | bytes = "", *children: Node) -> Node:
        if not self._has_places:
            return node(kind, text, children)
        return kind, text, children, place.lineno, place.col_offset

    def _all(self, items: Iterable[ast.AST | None]) -> list[Node]:
        return [self._visit(item) for item in items]

    def _block(self, statements: Iterable[ast.AST]) -> Node:
        return block(self._all(statements))

    def _visit(self, item: ast.AST | None) -> Node:
        if item is None:
            return node("none")
        translated = self._statement(item) if isinstance(item, ast.stmt) else self._expression(item)
        kind = type(item).__name__
        advice = _ADVICE.get(kind, f"{kind} is not supported; move it outside the function")
        return translated or self._at(item, "unsupported", advice)

    def function(self, definition: Definition, is_nested: bool) -> Node:
        signature = definition.args
        positional = [*signature.posonlyargs, *signature.args]
        formals = [(argument.arg, "") for argument in positional]
        formals += [(signature.vararg.arg, "*")] if signature.vararg else []
        formals += [(argument.arg, "keyword") for argument in signature.kwonlyargs]
        formals += [(signature.kwarg.arg, "**")] if signature.kwarg else []
        optional = [
            *zip(reversed(positional), reversed(signature.defaults), strict=False),
            *zip(signature.kwonlyargs, signature.kw_defaults, strict=True),
        ]
        defaults = [keyword(name.arg, self._visit(value)) for name, value in optional if value and is_nested]

        if isinstance(definition, ast.Lambda):
            name, statements = "lambda", [ast.copy_location(ast.Return(definition.body), definition.body)]
        else:
            name, statements = definition.name, definition.body  # type: ignore[assignment]
        scope = {local: local for local in [formal for formal, _ in formals] + _assigned_names(statements)}
        for item in own_nodes(statements):
            for local, origin in _imports_of(item).items():
                scope.setdefault(local, self._imported(*origin))
        self._scopes.append(scope)
        body = self._body(statements)
        formal_nodes = block(node("formal", formal, [node("string", style)]) for formal, style in formals)
        return self._at(
            definition, "function", name, formal_nodes, self._close_scope(), body, block(defaults)
        )

    def _body(self, statements: Sequence[ast.AST]) -> Node:
        yields = [item for item in own_nodes(statements) if isinstance(item, ast.Yield | ast.YieldFrom)]
        return self._block(yields or statements)

    def _close_scope(self) -> Node:
        return block(node("name", name) for name, spelling in self._scopes.pop().items() if name == spelling)

    def _imported(self, module: str, attribute: str | None) -> str:
        """An outer name that no user's can hide."""
        name = f"{module}.{attribute or ''}"
        self.result.imports[name] = module, attribute
        return name

    def _import(self, item: ast.stmt) -> Node:
        for name, origin in _imports_of(item).items():
            if self._scopes[-1][name] != self._imported(*origin):
                return self._at(
                    item, "unsupported", f"'{name}' has another meaning too; import it as another name"
                )
        return block()

    def _statement(self, item: ast.stmt) -> Node | None:
        match item:
            case ast.Expr(value):
                return self._visit(value)
            case ast.Assign(targets, value):
                return self._at(item, "assign", "", *self._all([value, *targets]))
            case ast.AnnAssign(target, _, value) if value is not None:
                return self._at(item, "assign", "", *self._all([value, target]))
            case ast.AugAssign(target, operator, value):
                return self._at(item, "update", _OPERATORS[type(operator)], *self._all([target, value]))
            case ast.If(test, body, otherwise) | ast.While(test, body, otherwise):
                kind = "branch" if isinstance(item, ast.If) else "while"
                return self._at(item, kind, "", self._visit(test), self._block(body), self._block(otherwise))
            case ast.For(target, iterable, body, otherwise):
                parts = *self._all([target, iterable]), self._block(body), self._block(otherwise)
                return self._at(item, "for", "", *parts)
            case ast.Break() | ast.Continue():
                return self._at(item, type(item).__name__.lower())
            case ast.Return(value):
                return self._at(item, "return", "", self._visit(value))
            case ast.Raise(exception):
                return self._at(item, "raise", f"the function raised {ast.unparse(exception or item)}")
            case ast.Assert(test):
                failure = self._at(item, "raise", "the assertion failed")
                return self._at(item, "branch", "", self._visit(test), block(), failure)
            case ast.FunctionDef(name=name, decorator_list=decorators):
                function = self.function(item, is_nested=True)
                for decorator in reversed(decorators):
                    function = self._at(decorator, "call", "", self._visit(decorator), function)
                return self._at(item, "assign", "", function, node("name", name))
            case ast.Import() | ast.ImportFrom(level=0):
                return self._import(item)
            case ast.Global(names) if any(name in scope for name in names for scope in self._scopes[:-1]):
                return self._at(item, "unsupported", "a local of the outer function has this name; rename it")
            case ast.With(
                [ast.withitem(ast.Call(ast.Attribute(attr="errstate"), [], named), None)], body
            ) if all(mode.arg for mode in named):
                modes = block(keyword(mode.arg or "", self._visit(mode.value)) for mode in named)
                return self._at(item, "errstate", "", modes, self._block(body))
            case ast.Match(subject, cases) if all(_tests_values(case.pattern) for case in cases):
                return self._match(item, subject, cases)
            case ast.Pass() | ast.Global() | ast.Nonlocal() | ast.AnnAssign():
                return block()
        return None

    def _match(self, place: ast.AST, subject: ast.expr, cases: list[ast.match_case]) -> Node:
        name = f"match {len(self._scopes[-1])}"
        self._scopes[-1][name] = name

        def test(pattern: Any) -> Node:
            if isinstance(pattern, ast.MatchOr):
                return functools.reduce(
                    lambda a, b: node("logical", "or", [a, b]), map(test, pattern.patterns)
                )
            if isinstance(pattern, ast.MatchAs):
                return node("boolean", "1")
            is_value = isinstance(pattern, ast.MatchValue)
            value = self._visit(pattern.value if is_value else ast.Constant(pattern.value))
            return self._at(
                pattern, "compare", "", node("name", name), keyword("==" if is_value else "is", value)
            )

        rest = block()
        for case in reversed(cases):
            holds = node(
                "logical", "and", [test(case.pattern), self._visit(case.guard or ast.Constant(True))]
            )
            rest = node("branch", "", [holds, self._block(case.body), rest])
        return block([self._at(place, "assign", "", self._visit(subject), node("name", name)), rest])

    def _expression(self, item: ast.AST) -> Node | None:
        match item:
            case ast.Constant(complex(real=real, imag=imag)):
                return self._builtin_call(
                    item, "complex", self._all([ast.Constant(real), ast.Constant(imag)])
                )
            case ast.Constant(value):
                return literal(value)
            case ast.Name(name, context):
                if not isinstance(context, ast.Load) and not any(name in scope for scope in self._scopes):
                    self.result.assigned.add(name)
                return self._name(item, name)
            case ast.Attribute():
                return self._attribute(item, ())
            case ast.Tuple(items) | ast.List(items):
                is_list = isinstance(item, ast.List) and isinstance(item.ctx, ast.Load)
                return self._at(item, "list" if is_list else "tuple", "", *self._all(items))
            case ast.Dict(keys, values) if None not in keys:
                entries = [part for entry in zip(keys, values, strict=True) for part in entry]
                return self._at(item, "dict", "", *self._all(entries))
            case ast.UnaryOp(operator, operand):
                return self._at(item, "unary", _OPERATORS[type(operator)], self._visit(operand))
            case ast.BinOp(left, operator, right):
                return self._at(item, "binary", _OPERATORS[type(operator)], *self._all([left, right]))
            case ast.BoolOp(operator, values):
                *others, result = self._all(values)
                for other in reversed(others):
                    result = self._at(item, "logical", _OPERATORS[type(operator)], other, result)
                return result
            case ast.Compare(left, operators, rights):
                return self._at(item, "compare", "", self._visit(left), *map(self._link, operators, rights))
            case ast.IfExp(test, body, otherwise):
                return self._at(item, "conditional", "", *self._all([test, body, otherwise]))
            case ast.Call():
                return self._call(item)
            case ast.Starred(value):
                return self._at(item, "starred", "*", self._visit(value))
            case ast.Subscript(value, index):
                return self._at(item, "subscript", "", *self._all([value, index]))
            case ast.Slice(start, stop, step):
                return self._at(item, "slice", "", *self._all([start, stop, step]))
            case ast.NamedExpr(ast.Name(name), value):
                return self._at(item, "named", name, self._visit(value))
            case ast.Lambda():
                return self.function(item, is_nested=True)
            case ast.ListComp() | ast.GeneratorExp():
                return self._comprehension(item)
            case ast.DictComp(key, value, generators):
                pair = ast.copy_location(ast.Tuple([key, value], ast.Load()), item)
                pairs = ast.copy_location(ast.ListComp(pair, generators), item)
                return self._builtin_call(item, "dict", [self._visit(pairs)])
        return None

    def _builtin_call(self, place: ast.AST, name: str, arguments: list[Node]) -> Node:
        return self._at(place, "call", "", self._name(place, self._imported("builtins", name)), *arguments)

    def _name(self, place: ast.AST, name: str, chain: tuple[str, ...] = ()) -> Node:
        spelling = next((scope[name] for scope in reversed(self._scopes) if name in scope), None)
        if spelling != name:
            self.result.names.setdefault(spelling or name, set()).add(chain)
        return self._at(place, "name", spelling or name)

    def _attribute(self, item: ast.Attribute, chain: tuple[str, ...]) -> Node:
        name = item.attr
        if self._class_name and name.startswith("__") and not name.endswith("__"):
            name = f"_{self._class_name}{name}"
        self.result.attributes.add(name)
        if isinstance(item.value, ast.Attribute):
            owner = self._attribute(item.value, (name, *chain))
        elif isinstance(item.value, ast.Name):
            owner = self._name(item.value, item.value.id, (name, *chain))
        else:
            owner = self._visit(item.value)
        return self._at(item, "attribute", name, owner)

    def _link(self, operator: ast.cmpop, right: ast.expr) -> Node:
        if isinstance(operator, ast.In | ast.NotIn) and isinstance(right, ast.Set):
            return keyword(_OPERATORS[type(operator)], self._at(right, "tuple", "", *self._all(right.elts)))
        return keyword(_OPERATORS[type(operator)], self._visit(right))

    def _call(self, item: ast.Call) -> Node:
        arguments = self._all(item.args)
        if isinstance(item.func, ast.Attribute):
            self.result.methods.add(item.func.attr)
        if isinstance(item.func, ast.Name) and item.func.id == "super" and not arguments and self._scopes[0]:
            arguments = [self._name(item, "__class__"), self._name(item, next(iter(self._scopes[0])))]
        for named in item.keywords:
            kind, text = ("keyword", named.arg) if named.arg else ("starred", "**")
            arguments.append(self._at(named, kind, text, self._visit(named.value)))
        return self._at(item, "call", "", self._visit(item.func), *arguments)

    def _comprehension(self, item: ast.ListComp | ast.GeneratorExp) -> Node:
        first = self._visit(item.generators[0].iter)
        self._scopes.append({name: name for name in _assigned_names(c.target for c in item.generators)})
        iterables = [first, *self._all(clause.iter for clause in item.generators[1:])]
        clauses = [
            node("clause", "", [self._visit(clause.target), iterable, *self._all(clause.ifs)])
            for clause, iterable in zip(item.generators, iterables, strict=True)
        ]
        element = self._visit(item.elt)
        style = "list" if isinstance(item, ast.ListComp) else "generator"
        return self._at(item, "comprehension", style, self._close_scope(), element, *clauses)
