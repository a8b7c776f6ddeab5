"""Takes a snapshot of a callable and of everything that it can reach.

Whatever could change is read through `Observations` (bindings/observations.hpp), which lets a later call
check it all again without coming here. So an object is either left unread, or read through those alone.
"""

import ast
import builtins
import contextlib
import dataclasses
import enum
import functools
import importlib
import sys
import types
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hotloop._formula import classes, library
from hotloop._formula.complex_numbers import Complex
from hotloop._formula.library import is_from_library
from hotloop._formula.markers import Builtin, Refusal
from hotloop._formula.sequence_functions import merged
from hotloop._formula.source import NoSourceError, find_definition
from hotloop._formula.syntax import Node, Translation, block, keyword, literal, node, translate
from hotloop._native import native

Observations = native.formula_calls.Observations
_MISSING = Observations.missing
_Number = native.formula_calls.Number


class Slot(NamedTuple):
    """Stands for an argument that is given when the program runs."""

    position: int
    options: tuple[object, ...] = ()  # if any, the argument is the index of one


class Program(NamedTuple):
    """Two programs are equal exactly when they differ in nothing but what is lent to them."""

    entry: Node
    definitions: tuple[Node, ...]


class Snapshot(NamedTuple):
    """A callable that was captured earlier, perhaps in another process."""

    callee: Node
    definitions: tuple[Node, ...]
    attributes: frozenset[str]
    numbers: tuple[Any, ...] = ()
    arrays: tuple[Any, ...] = ()


def program_of(
    function: Any, arguments: Iterable[object], keywords: Mapping[str, object], seen: Any = None
) -> Program:
    """The program that calls `function`. Arguments other than slots become constants.

    With the observations `seen`, numbers and arrays are not copied into it, but lent to it from those.
    """
    capture = Capture(seen)
    parts = [capture.callee(function), *map(capture.value, arguments)]
    parts += [keyword(name, capture.value(value)) for name, value in keywords.items()]
    return Program(node("call", "", parts), capture.finish())


def stored_form(function: Any, lends: bool = False) -> tuple[Any, ...]:
    """A function as it stands now, in plain values. `Snapshot(*form)` takes its place.

    If `lends`, it compiles to the same code as the function itself does, and needs observations as that does.
    """
    capture = Capture(Observations([], lends))
    program = capture.callee(function), capture.finish(), frozenset(capture.attributes)
    numbers = tuple(capture.numbers.get(i, 0) for i in range(max(capture.numbers, default=-1) + 1))
    return *program, numbers, tuple(capture.arrays[i].copy() for i in sorted(capture.arrays))


_LONG_LIST = 16  # A longer list of floats or of ints is a lookup table, whose length may change.


def _unsupported(message: str) -> Node:
    return node("unsupported", message)


def _builtin_call(name: str, *arguments: Node) -> Node:
    return node("call", "", [node("builtin", name), *arguments])


def _element(example: Any) -> Node:
    """What stands for the type of a number, or of the elements of an array or list."""
    if not isinstance(example, np.ndarray | np.generic):
        return node("real" if isinstance(example, float) else "integer", "list")
    name = "float32" if example.dtype.name == "float16" else example.dtype.name
    return node({"b": "boolean", "f": "real"}.get(example.dtype.kind, "integer"), name)


def _table(array: Any, element: Node) -> Node:
    kind = array.dtype.kind
    if kind not in "biuf" or (kind == "u" and array.size and array.max() >= 2**63):
        return _unsupported(f"an array of {array.dtype} is not supported; convert it to float64 or int64")
    data = array.astype(np.float64 if kind == "f" else np.int64, copy=False).tobytes()
    return node("table", data, [element, *(node("integer", str(extent)) for extent in array.shape)])


class _Code(NamedTuple):
    """A function's code, which the cache below takes for the same wherever its text is the same."""

    code: types.CodeType
    filename: str
    class_name: str
    dialect: Any


_translations: dict[_Code, Translation] = {}


def _translation(code: types.CodeType, namespace: dict[str, Any], dialect: Any) -> Translation:
    owner = code.co_qualname.split(".")[-2:-1]
    key = _Code(code, code.co_filename, owner[0] if owner and owner[0].isidentifier() else "", dialect)
    translation = _translations.get(key)
    if translation is None:
        definition, text = find_definition(code, namespace)
        is_users = not library.is_ours(namespace)
        translation = translate(
            definition, code.co_filename, text if is_users else None, key.class_name, dialect
        )
        if len(_translations) >= 4096:
            _translations.clear()
        _translations[key] = translation
    return translation


@functools.lru_cache(maxsize=256)
def _translation_of_text(text: str) -> Translation:
    definition = ast.parse(text).body[0]
    assert isinstance(definition, ast.FunctionDef)
    return translate(definition, "", None)


class Capture:
    _dialect: Any = None  # a subclass of syntax.Translator
    _methods = library.METHODS
    _hooks: Container[str] = ()  # that a class may define, beyond the usual ones

    def __init__(self, seen: Any = None) -> None:
        self._seen = seen or Observations([], False)
        # What is lent, by position.
        self.numbers: dict[int, Any] = {}
        self.arrays: dict[int, Any] = {}
        self._definitions: list[Node] = []
        self._references: dict[int, tuple[Node, object]] = {}  # holds each object, so that no id is reused
        # Only the attributes that some code names are captured, and that code may lead to more code.
        self.attributes = set(classes.IMPLICIT)
        self._owners: list[tuple[int, Callable[[], Node]]] = []

    def callee(self, function: Any) -> Node:
        if isinstance(function, Snapshot):
            self._definitions += function.definitions
            self.attributes |= function.attributes
            # Being the first to be lent, these get the positions that they had.
            self.numbers |= {number.position: number.value for number in self._seen.items(function.numbers)}
            self.arrays |= {self._seen.lend(array): array for array in function.arrays}
            return function.callee
        return self.value(function)

    def finish(self) -> tuple[Node, ...]:
        seen = None
        while seen != (seen := (len(self.attributes), len(self._owners))):
            for position, describe in list(self._owners):
                self._definitions[position] = describe()
        return tuple(self._definitions)

    def value(self, value: Any) -> Node:
        if (known := self._references.get(id(value))) is not None:
            return known[0]
        if isinstance(value, Slot):
            parameter = node("parameter", str(value.position))
            return (
                node("subscript", "", [self.value(value.options), parameter]) if value.options else parameter
            )
        if isinstance(value, _Number):
            self.numbers[value.position] = value.value
            return node("captured", str(value.position), [_element(value.value)])
        if isinstance(value, Refusal):
            return _unsupported(value.advice)
        if isinstance(value, Builtin):
            return node("builtin", value.name)
        if isinstance(value, Snapshot):
            return _unsupported(
                "an unpickled function cannot be called from another; vectorize them together"
            )
        if isinstance(value, np.generic | np.ndarray) and value.ndim == 0 and value.dtype.kind in "biufcU":
            value = self._seen.contents(value)[()] if isinstance(value, np.ndarray) else value
            if value.dtype.kind in "biuf":
                cast = "float64" if value.dtype.itemsize > 8 else _element(value)[1]
                return _builtin_call(
                    f"numpy.{cast!s}", self.value(float(value) if value.dtype.kind == "f" else value.item())
                )
            value = value.item()
        if problem := classes.subclass_problem(value):
            return _unsupported(problem)
        return literal(value) or self._container(value) or self._callable(value) or self._instance(value)

    def _define(self, value: object, describe: Callable[[], Node], by_attributes: bool = False) -> Node:
        position = len(self._definitions)
        reference = node("reference", str(position))
        self._references[id(value)] = reference, value
        self._definitions.append(reference)
        if by_attributes:
            self._owners.append((position, describe))
        else:
            self._definitions[position] = describe()
        return reference

    def _container(self, value: Any) -> Node | None:
        kind = type(value)
        if kind is np.ndarray or kind is np.memmap:
            return self._define(value, lambda: self._array(value))
        if kind is list:
            return self._define(value, lambda: self._list(value))
        if kind is tuple:
            return node("tuple", "", map(self.value, self._seen.items(value)))
        if kind is set or kind is frozenset:
            return node("set", "", map(self.value, self._seen.items(value, may_change=False)))
        if isinstance(value, tuple) and hasattr(value, "_fields") and not classes.class_problem(kind):
            return node("record", "", map(self.value, [kind, *self._seen.items(value)]))
        if isinstance(value, dict) and not hasattr(value, "__missing__"):
            entries = [part for entry in self._entries(value).items() for part in entry]
            return self._define(value, lambda: node("dict", "", map(self.value, entries)))
        if isinstance(value, complex):
            return self.value(Complex(value))
        if value is sys.float_info:
            return self.value(library.FLOAT_INFO)
        if kind is range:
            return _builtin_call("range", *map(self.value, (value.start, value.stop, value.step)))
        if kind is types.ModuleType:
            return _unsupported(f"use the module {value.__name__} by its own name, as in math.exp(x)")
        return None

    def _entries(self, mapping: Any, wanted: Container[Any] | None = None) -> dict[Any, Any]:
        keys = self._seen.items(mapping, may_change=False)
        return {key: self._seen.entry(mapping, key) for key in keys if wanted is None or key in wanted}

    def _named_attributes(self, owner: Any) -> dict[str, Any]:
        namespace = self._seen.attribute(owner, "__dict__")
        return {} if namespace is _MISSING else self._entries(namespace, self.attributes)

    def _list(self, values: list[Any]) -> Node:
        if (
            len(values) > _LONG_LIST
            and type(values[0]) in (int, float)
            and (loan := self._loan(values, values[0], 1))
        ):
            return loan
        items = self._seen.items(values)
        if len(items) > _LONG_LIST and set(map(type, items)) == {float}:
            return _table(np.array(items), _element(items[0]))
        return node("list", "", map(self.value, items))

    def _array(self, array: Any) -> Node:
        loan = self._loan(array, array, array.ndim) if array.ndim <= native.interop.max_rank else None
        return loan or _table(self._seen.contents(array), _element(array))

    def _loan(self, values: Any, example: Any, rank: int) -> Node | None:
        if (position := self._seen.lend(values)) is None:
            return None
        self.arrays[position] = values
        return node("loan", str(position), [_element(example), *[node("none")] * rank])

    def _callable(self, value: Any) -> Node | None:
        if not callable(value):
            return None
        read = functools.partial(self._seen.attribute, value)
        if attribute := library.wrapped_attribute(value):
            return self.value(library.wrapper_problem(value) or read(attribute))
        if isinstance(value, functools.partial):
            bound = {"function": read("func"), "first": read("args"), "named": read("keywords")}
            text = "def partial(*rest, **more): return function(*first, *rest, **merged(named, more))"
            return self._synthetic(value, text, {**bound, "merged": merged})
        if isinstance(value, types.MethodType) and not is_from_library(value.__func__):
            return _builtin_call(
                "types.MethodType", self.value(read("__func__")), self.value(read("__self__"))
            )
        name = library.name_of(value)
        if name in library.WRITTEN_IN_PYTHON:
            written = self.value(library.WRITTEN_IN_PYTHON[name])
            if isinstance(value, np.ufunc):
                return _builtin_call("types.MethodType", node("builtin", "hotloop.ufunc"), written)
            return written
        if isinstance(value, types.FunctionType) and not is_from_library(value):
            describe = self._unwatched_function if library.is_ours(value.__globals__) else self._function
            return self._define(value, lambda: describe(value))
        if isinstance(value, type) and (not is_from_library(value) or value is types.SimpleNamespace):
            return self._define(value, lambda: self._class(value), by_attributes=True)
        return node("builtin", name) if is_from_library(type(value)) else None

    def _unwatched_function(self, function: types.FunctionType) -> Node:
        seen, self._seen = self._seen, Observations([], False)
        captured = self._function(function)
        self._seen = seen
        return captured

    def _function(self, function: types.FunctionType) -> Node:
        seen = self._seen
        code, namespace = seen.attribute(function, "__code__"), seen.attribute(function, "__globals__")
        try:
            translation = _translation(code, namespace, self._dialect)
        except NoSourceError as error:
            return _unsupported(str(error))
        closure = seen.items(seen.attribute(function, "__closure__")) if code.co_freevars else ()
        cells = dict(zip(code.co_freevars, closure, strict=True))
        values: dict[str, Any] = {}
        for name in translation.names:
            if name in translation.imports:
                value = self._imported(*translation.imports[name])
            else:
                value = self._variable(cells.get(name, namespace), name, name in translation.assigned)
            if value is not _MISSING:  # An error only if the name can be reached.
                values[name] = value
        defaults: dict[str, Any] = {}
        if (last := seen.attribute(function, "__defaults__")) is not None:
            defaults.update(
                zip(code.co_varnames[: code.co_argcount][::-1], seen.items(last)[::-1], strict=False)
            )
        if code.co_kwonlyargcount and (named := seen.attribute(function, "__kwdefaults__")) is not None:
            defaults.update(self._entries(named))
        return self._closure(translation, values, defaults)

    def _variable(self, home: Any, name: str, is_assigned: bool) -> Any:
        """`home` is the cell of a closure, or the namespace of a module."""
        if isinstance(home, types.CellType):
            return self._seen.attribute(home, "cell_contents")
        value = self._seen.entry(home, name)
        return self._seen.entry(vars(builtins), name) if value is _MISSING else value

    def _imported(self, name: str, attribute: str | None) -> Any:
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
        module = self._seen.entry(sys.modules, name)
        return self._seen.attribute(module, attribute) if attribute and module is not _MISSING else module

    def _synthetic(
        self, key: object, text: str, values: Mapping[str, Any], defaults: Mapping[str, Any] = {}
    ) -> Node:
        """A function that Python generates, or has in C, written out."""
        if (known := self._references.get(id(key))) is not None:
            return known[0]
        return self._define(key, lambda: self._closure(_translation_of_text(text), values, defaults))

    def _closure(
        self, translation: Translation, values: Mapping[str, Any], defaults: Mapping[str, Any]
    ) -> Node:
        self.attributes |= translation.attributes
        bindings = [
            keyword(name, self._outer(values[name], chains))
            for name, chains in translation.names.items()
            if name in values
        ]
        bindings += [
            keyword(f".{name}", self.value(self._methods[name]))
            for name in sorted(translation.methods & self._methods.keys())
        ]
        default_nodes = block(keyword(name, self.value(value)) for name, value in defaults.items())
        return node("closure", "", [translation.function, block(bindings), default_nodes, translation.source])

    def _outer(self, value: Any, chains: Iterable[Sequence[str]]) -> Node:
        if not isinstance(value, types.ModuleType):
            return self.value(value)
        members = [
            keyword(name, self._outer(member, [chain[1:] for chain in chains if chain[:1] == (name,)]))
            for name in sorted({chain[0] for chain in chains if chain})
            if (member := self._seen.attribute(value, name, not is_from_library(value))) is not _MISSING
        ]
        return node("module", value.__name__, members)

    def _instance(self, value: Any) -> Node:
        if problem := classes.class_problem(type(value)):
            return _unsupported(problem)

        def describe() -> Node:
            state = self._named_attributes(value)
            if isinstance(value, enum.Enum):
                state |= {name: self._seen.attribute(value, f"_{name}_") for name in ("name", "value")}
            for name in self.attributes:
                is_slot = isinstance(getattr(type(value), name, None), types.MemberDescriptorType)
                if is_slot and (item := self._seen.attribute(value, name)) is not _MISSING:
                    state[name] = item
            fields = [
                keyword(name, self.value(state[name])) for name in sorted(self.attributes & state.keys())
            ]
            return node("instance", "", [self.value(type(value)), block(fields)])

        return self._define(value, describe, by_attributes=True)

    def _class(self, kind: type) -> Node:
        members = {**self._named_attributes(kind), **getattr(kind, "__members__", {})}
        generated = classes.dataclass_comparisons(kind) if dataclasses.is_dataclass(kind) else {}
        attributes = [
            keyword(
                name,
                self._synthetic(members[name], generated[name], {"type": type}),
                node("string", "method"),
            )
            if name in generated and classes.is_generated(members[name])
            else keyword(name, *self._member(members[name]))
            for name in sorted(self.attributes & members.keys())
            if not isinstance(members[name], types.MemberDescriptorType) and kind is not types.SimpleNamespace
        ]
        if problem := classes.class_problem(kind, self._hooks):
            attributes.insert(0, keyword("__init__", _unsupported(problem), node("string")))
        elif constructor := self._generated_constructor(kind):
            attributes.insert(0, constructor)
        if issubclass(kind, classes.PLAIN_TYPES):
            advice = f"a {kind.__name__} is taken for its plain value here, so test that value instead"
            attributes.append(keyword("__instancecheck__", _unsupported(advice), node("string")))
        lineage = self._seen.items(self._seen.attribute(kind, "__mro__"))
        bases = [self.value(base) for base in lineage if base is kind or not is_from_library(base)]
        fields = map(keyword, getattr(kind, "_fields", ()) if issubclass(kind, tuple) else ())
        return node("class", kind.__name__, [block(attributes), block(bases), block(fields)])

    def _member(self, member: Any) -> list[Node]:
        """Its value, how an instance binds it, and a property's setter."""
        if isinstance(member, staticmethod | classmethod):
            return [self.value(member.__func__), node("string", type(member).__name__)]
        if isinstance(member, property):
            return [self.value(member.fget), node("string", "property"), self.value(member.fset)]
        if isinstance(member, functools.cached_property):
            return [self.value(self._seen.attribute(member, "func")), node("string", "cached_property")]
        binds = callable(member) and hasattr(type(member), "__get__")
        return [self.value(member), node("string", "method" if binds else "")]

    def _generated_constructor(self, kind: Any) -> Node | None:
        if issubclass(kind, tuple) and "_fields" in vars(kind):
            names = "".join(f"{name}, " for name in kind._fields)
            text = f"def {kind.__name__}({names}): return ({names})"
            maker = self._synthetic(kind.__new__, text, {}, kind._field_defaults)
            return keyword("__new__", maker, node("string"))
        if issubclass(kind, enum.Enum):
            advice = f"{kind.__name__}(value) is not supported; look the member up in a dict or a list"
            return keyword("__new__", _unsupported(advice), node("string"))
        if dataclasses.is_dataclass(kind) and classes.is_generated(vars(kind).get("__init__")):
            return keyword(
                "__init__",
                self._synthetic(kind.__dataclass_fields__, *classes.dataclass_init(kind)),
                node("string", "method"),
            )
        return None
