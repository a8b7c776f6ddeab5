"""The syntax that only a whole function may have. Most of it becomes calls of the library."""

import ast
from collections.abc import Sequence
from typing import Any

from hotloop._formula.syntax import Node, Translator, block, node, own_nodes

_CONSUMER = node("name", "yield ")
_STATEMENTS = "hotloop._jit.library.statements"


def _string(text: str) -> Node:
    return node("string", text.encode(errors="surrogatepass"))


class WholeTranslator(Translator):
    def __init__(self, has_places: bool, class_name: str) -> None:
        super().__init__(has_places, class_name)
        self._handled: list[Node] = []

    def _helper(self, place: ast.AST, name: str, *arguments: Node) -> Node:
        return self._at(place, "call", "", self._name(place, self._imported(_STATEMENTS, name)), *arguments)

    def _primitive(self, place: ast.AST, name: str, *arguments: Node) -> Node:
        return self._at(place, "call", "", node("builtin", f"jit.{name}"), *arguments)

    def _local(self, name: str) -> Node:
        self._scopes[-1][name] = name
        return node("name", name)

    def _body(self, statements: Sequence[ast.AST]) -> Node:
        """A generator function gives its body, which is later run with the loop that consumes it."""
        body, first = self._block(statements), statements[0]
        if not any(isinstance(item, ast.Yield | ast.YieldFrom) for item in own_nodes(statements)):
            return body
        formals = block([node("formal", _CONSUMER[1], [node("string")])])
        function = self._at(first, "function", "yield", formals, block([_CONSUMER]), body, block())
        return self._at(first, "return", "", self._primitive(first, "generator", function))

    def _statement(self, item: ast.stmt) -> Node | None:
        match item:
            case ast.Raise(None):
                advice = "raise needs an exception outside a handler"
                return (
                    self._helper(item, "raise_", self._handled[-1])
                    if self._handled
                    else self._at(item, "unsupported", advice)
                )
            case ast.Raise(ast.Call(kind, arguments, [])):
                return self._helper(item, "raise_", *self._all([kind, *arguments]))
            case ast.Raise(exception):
                return self._helper(item, "raise_", self._visit(exception))
            case ast.Assert(test, message):
                kind_ = self._name(item, self._imported("builtins", "AssertionError"))
                failure = self._helper(item, "raise_", kind_, *self._all([message] if message else []))
                return self._at(
                    item, "branch", "", self._at(item, "unary", "not", self._visit(test)), failure, block()
                )
            case ast.Try(body, handlers, otherwise, final):
                guarded = self._block(body)
                if handlers:
                    guarded = self._at(
                        item, "try", "", guarded, self._handler(item, handlers), self._block(otherwise)
                    )
                return self._at(item, "finally", "", guarded, self._block(final)) if final else guarded
            case ast.Delete(targets):
                return block(map(self._deletion, targets))
            case ast.With([ast.withitem(ast.Call(ast.Attribute(attr="errstate"), [], modes))]) if not all(
                isinstance(mode.value, ast.Constant) and mode.value.value in ("ignore", "warn")
                for mode in modes
            ):
                advice = "errstate takes 'ignore' or 'warn' here; test the values with np.isfinite"
                return self._at(item, "unsupported", advice)
        return super()._statement(item)

    def _handler(self, place: ast.AST, handlers: list[ast.ExceptHandler]) -> Node:
        caught = self._local(f"except {len(self._handled)}")
        self._handled.append(caught)
        rest = self._helper(place, "raise_", caught)
        for handler in reversed(handlers):
            named = [node("assign", "", [caught, self._local(handler.name)])] if handler.name else []
            body = block([*named, *self._all(handler.body)])
            if handler.type is not None:
                body = node(
                    "branch",
                    "",
                    [self._helper(handler, "matches", caught, self._visit(handler.type)), body, rest],
                )
            rest = body
        self._handled.pop()
        exception = self._primitive(place, "host_object", _string("caught"))
        return block([node("assign", "", [exception, caught]), rest])

    def _deletion(self, target: ast.expr) -> Node:
        if isinstance(target, ast.Subscript):
            return self._helper(target, "delete", *self._all([target.value, target.slice]))
        if isinstance(target, ast.Name):
            name = self._visit(target)
            return block([name, self._at(target, "assign", "", self._primitive(target, "unbound"), name)])
        return self._at(target, "unsupported", "del takes a name or an item here")

    def _piece(self, piece: Any) -> Node:
        if not isinstance(piece, ast.FormattedValue):
            return self._visit(piece)
        specification = self._visit(piece.format_spec) if piece.format_spec else _string("")
        conversion = _string(chr(piece.conversion) if piece.conversion > 0 else "")
        return node("tuple", "", [self._visit(piece.value), conversion, specification])

    def _expression(self, item: ast.AST) -> Node | None:
        match item:
            case ast.Constant(value) if value is Ellipsis:
                return node("builtin", "Ellipsis")
            case ast.JoinedStr([ast.Constant(str(text))]):
                return _string(text)
            case ast.JoinedStr(pieces):
                return self._helper(item, "formatted", *map(self._piece, pieces))
            case ast.Set(items):
                made = self._builtin_call(item, "set", [self._at(item, "tuple", "", *self._all(items))])
                # CPython copies three or more constants from a set that it has made twice.
                if len(items) > 2 and all(isinstance(part, ast.Constant) for part in items):
                    made = self._helper(item, "set_of_constants", made)
                return made
            case ast.SetComp(element, generators):
                return self._builtin_call(
                    item, "set", [self._visit(ast.copy_location(ast.GeneratorExp(element, generators), item))]
                )
            case ast.Dict(keys, values) if None not in keys:
                pairs = (node("tuple", "", self._all(pair)) for pair in zip(keys, values, strict=True))
                return self._builtin_call(item, "dict", [node("tuple", "", pairs)])
            case ast.Yield(value):
                return self._primitive(item, "yield_to", _CONSUMER, self._visit(value))
            case ast.YieldFrom(value):
                return self._helper(item, "yield_all", _CONSUMER, self._visit(value))
        return super()._expression(item)
