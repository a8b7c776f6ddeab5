"""Takes a snapshot of a callable and of everything that it can reach."""

import ast
import builtins
import dataclasses
import enum
import functools
import importlib
import sys
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hotloop._formula import library
from hotloop._formula.source import NoSourceError, find_definition
from hotloop._formula.syntax import Node, Translation, block, keyword, literal, node, translate


class Slot(NamedTuple):
    """Stands for an argument that is given when the program runs."""

    position: int
    options: tuple[object, ...] = ()  # if any, the argument is the index of one


class Program(NamedTuple):
    """Two programs are equal exactly when nothing that could change a result has changed."""

    entry: Node
    definitions: tuple[Node, ...]


class Snapshot(NamedTuple):
    """A callable that was captured earlier, perhaps in another process."""

    callee: Node
    definitions: tuple[Node, ...]
    attributes: frozenset[str]


def program_of(function: Any, arguments: Iterable[object], keywords: Mapping[str, object] = {}) -> Program:
    """The program that calls `function`. Arguments other than slots become constants."""
    capture = _Capture()
    parts = [capture.callee(function), *map(capture.value, arguments)]
    parts += [keyword(name, capture.value(value)) for name, value in keywords.items()]
    return Program(node("call", "", parts), capture.finish())


def snapshot_of(function: Any) -> Snapshot:
    capture = _Capture()
    return Snapshot(capture.callee(function), capture.finish(), frozenset(capture.attributes))


# Methods that run without being named.
_IMPLICIT = frozenset(
    f"__{prefix}{name}__"
    for prefix in ("", "r", "i")
    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")
) | frozenset(
    f"__{name}__" for name in "init call neg abs bool len getitem setitem eq ne lt le gt ge".split()
)
_HOOKS = ("__new__", "__getattr__", "__getattribute__", "__setattr__", "__iter__", "__contains__")
_HARMLESS_BASES = ("object", "ABC", "Generic", "Protocol")
_LIBRARIES = sys.stdlib_module_names | {"numpy", "scipy", "pandas", "xarray", "dask", "jax", "torch", "cupy"}
_LONG_LIST = 64


def _is_from_library(thing: Any) -> bool:
    module = getattr(thing, "__module__", None) or "__main__"
    package = module.partition(".")[0]
    if package not in _LIBRARIES:
        return False
    # A user's own file may have the name of a standard module.
    return getattr(sys.modules.get(package), "__file__", library.STANDARD).startswith(library.STANDARD) or (
        package not in sys.stdlib_module_names
    )


def _unsupported(message: str) -> Node:
    return node("unsupported", message)


def _builtin_call(name: str, *arguments: Node) -> Node:
    return node("call", "", [node("builtin", name), *arguments])


class _Code(NamedTuple):
    """A function's code, which the cache below takes for the same wherever its text is the same."""

    code: types.CodeType
    filename: str
    class_name: str


_translations: dict[_Code, Translation] = {}


def _translation(function: types.FunctionType) -> Translation:
    code = function.__code__
    owner = getattr(code, "co_qualname", function.__qualname__).split(".")[-2:-1]
    key = _Code(code, code.co_filename, owner[0] if owner and owner[0].isidentifier() else "")
    translation = _translations.get(key)
    if translation is None:
        definition, text = find_definition(code, function.__globals__)
        is_users = function.__globals__ is not vars(library)
        translation = translate(definition, code.co_filename, text if is_users else None, key.class_name)
        if len(_translations) >= 4096:
            _translations.clear()
        _translations[key] = translation
    return translation


@functools.lru_cache(maxsize=256)
def _translation_of_text(text: str) -> Translation:
    definition = ast.parse(text).body[0]
    assert isinstance(definition, ast.FunctionDef)
    return translate(definition, "", None)


class _Capture:
    def __init__(self) -> None:
        self._definitions: list[Node] = []
        self._references: dict[int, tuple[Node, object]] = {}  # holds each object, so that no id is reused
        # Only the attributes that some code names are captured, and that code may lead to more code.
        self.attributes = set(_IMPLICIT)
        self._owners: list[tuple[int, Callable[[], Node]]] = []

    def callee(self, function: Any) -> Node:
        if isinstance(function, Snapshot):
            self._definitions += function.definitions
            self.attributes |= function.attributes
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
        if isinstance(value, library.Refusal):
            return _unsupported(value.advice)
        if isinstance(value, Snapshot):
            return _unsupported(
                "an unpickled function cannot be called from another; vectorize them together"
            )
        if isinstance(value, np.generic | np.ndarray) and value.ndim == 0 and value.dtype.kind in "biufU":
            value = value.item()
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
            return self._define(value, lambda: self._table(value))
        if kind is list:
            return self._define(value, lambda: self._list(value))
        if kind in (tuple, set, frozenset):
            return node("tuple", "", map(self.value, value))
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return node("record", "", [self.value(kind), *map(self.value, value)])
        if isinstance(value, dict) and not hasattr(value, "__missing__"):
            entries = [part for entry in value.items() for part in entry]
            return self._define(value, lambda: node("dict", "", map(self.value, entries)))
        if value is sys.float_info:
            return self.value(library.FLOAT_INFO)
        if kind is range:
            return _builtin_call("range", *map(self.value, (value.start, value.stop, value.step)))
        if kind is types.ModuleType:
            return _unsupported(f"use the module {value.__name__} by its own name, as in math.exp(x)")
        return None

    def _list(self, values: list[Any]) -> Node:
        if len(values) > _LONG_LIST and set(map(type, values)) == {float}:
            return self._table(np.array(values))
        return node("list", "", map(self.value, values))

    def _table(self, array: Any) -> Node:
        kind = array.dtype.kind
        if kind not in "biuf" or (kind == "u" and array.size and array.max() >= 2**63):
            return _unsupported(f"an array of {array.dtype} is not supported; convert it to float64 or int64")
        element = {"b": "boolean", "f": "real"}.get(kind, "integer")
        data = array.astype(np.float64 if kind == "f" else np.int64, copy=False).tobytes()
        return node("table", data, [node(element), *(node("integer", str(extent)) for extent in array.shape)])

    def _callable(self, value: Any) -> Node | None:
        if not callable(value):
            return None
        if (inner := library.unwrapped(value)) is not value:
            return self.value(inner)
        if isinstance(value, functools.partial):
            bound = {"function": value.func, "first": value.args, "named": value.keywords}
            text = "def partial(*rest, **more): return function(*first, *rest, **merged(named, more))"
            return self._synthetic(value, text, {**bound, "merged": library.merged})
        if isinstance(value, types.MethodType) and not _is_from_library(value.__func__):
            return _builtin_call("types.MethodType", self.value(value.__func__), self.value(value.__self__))
        name = library.name_of(value)
        if name in library.WRITTEN_IN_PYTHON:
            return self.value(library.WRITTEN_IN_PYTHON[name])
        if isinstance(value, types.FunctionType) and not _is_from_library(value):
            return self._define(value, lambda: self._function(value))
        if isinstance(value, type) and (not _is_from_library(value) or value is types.SimpleNamespace):
            return self._define(value, lambda: self._class(value), by_attributes=True)
        return node("builtin", name) if _is_from_library(type(value)) else None

    def _function(self, function: types.FunctionType) -> Node:
        try:
            translation = _translation(function)
        except NoSourceError as error:
            return _unsupported(str(error))
        code = function.__code__
        values: dict[str, Any] = {}
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        for name in translation.names:
            try:
                if name in translation.imports:
                    module, attribute = translation.imports[name]
                    imported = importlib.import_module(module)
                    values[name] = getattr(imported, attribute) if attribute else imported
                elif name in cells:
                    values[name] = cells[name].cell_contents
                elif name in function.__globals__:
                    values[name] = function.__globals__[name]
                else:
                    values[name] = vars(builtins)[name]
            except (KeyError, ValueError, ImportError, AttributeError):
                continue  # an error only if the name can be reached
        positional = reversed(code.co_varnames[: code.co_argcount])
        defaults = dict(zip(positional, reversed(function.__defaults__ or ()), strict=False))
        return self._closure(translation, values, defaults | (function.__kwdefaults__ or {}))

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
        default_nodes = block(keyword(name, self.value(value)) for name, value in defaults.items())
        return node("closure", "", [translation.function, block(bindings), default_nodes, translation.source])

    def _outer(self, value: Any, chains: Iterable[Sequence[str]]) -> Node:
        if not isinstance(value, types.ModuleType):
            return self.value(value)
        members = [
            keyword(
                name,
                self._outer(getattr(value, name), [chain[1:] for chain in chains if chain[:1] == (name,)]),
            )
            for name in sorted({chain[0] for chain in chains if chain})
            if hasattr(value, name)
        ]
        return node("module", value.__name__, members)

    def _instance(self, value: Any) -> Node:
        if problem := _class_problem(type(value)):
            return _unsupported(problem)

        def describe() -> Node:
            state = dict(getattr(value, "__dict__", {}))
            if isinstance(value, enum.Enum):
                state |= {"name": value.name, "value": value.value}
            for name in self.attributes:
                is_slot = isinstance(getattr(type(value), name, None), types.MemberDescriptorType)
                if is_slot and hasattr(value, name):
                    state[name] = getattr(value, name)
            fields = [
                keyword(name, self.value(state[name])) for name in sorted(self.attributes & state.keys())
            ]
            return node("instance", "", [self.value(type(value)), block(fields)])

        return self._define(value, describe, by_attributes=True)

    def _class(self, kind: type) -> Node:
        members = {**vars(kind), **getattr(kind, "__members__", {})}
        generated = _dataclass_comparisons(kind) if dataclasses.is_dataclass(kind) else {}
        attributes = [
            keyword(
                name,
                self._synthetic(members[name], generated[name], {"type": type}),
                node("string", "method"),
            )
            if name in generated and _is_generated(members[name])
            else keyword(name, *self._member(members[name]))
            for name in sorted(self.attributes & members.keys())
            if not isinstance(members[name], types.MemberDescriptorType) and kind is not types.SimpleNamespace
        ]
        if problem := _class_problem(kind):
            attributes.insert(0, keyword("__init__", _unsupported(problem), node("string")))
        elif constructor := self._generated_constructor(kind):
            attributes.insert(0, constructor)
        bases = [self.value(base) for base in kind.__mro__ if base is kind or not _is_from_library(base)]
        fields = map(keyword, getattr(kind, "_fields", ()) if issubclass(kind, tuple) else ())
        return node("class", kind.__name__, [block(attributes), block(bases), block(fields)])

    def _member(self, member: Any) -> list[Node]:
        """Its value, how an instance binds it, and a property's setter."""
        if isinstance(member, staticmethod | classmethod):
            return [self.value(member.__func__), node("string", type(member).__name__)]
        if isinstance(member, property):
            return [self.value(member.fget), node("string", "property"), self.value(member.fset)]
        if isinstance(member, functools.cached_property):
            return [self.value(member.func), node("string", "cached_property")]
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
        if dataclasses.is_dataclass(kind) and _is_generated(vars(kind).get("__init__")):
            return keyword(
                "__init__",
                self._synthetic(kind.__dataclass_fields__, *_dataclass_init(kind)),
                node("string", "method"),
            )
        return None


def _is_generated(method: Any) -> bool:
    """Whether `dataclasses` wrote it."""
    return isinstance(method, types.FunctionType) and method.__code__.co_filename == "<string>"


def _dataclass_comparisons(kind: Any) -> dict[str, str]:
    """The text of each comparison that a dataclass may have been given."""
    names = [field.name for field in dataclasses.fields(kind) if field.compare]
    left, right = ("".join(f"{side}.{name}, " for name in names) for side in "ab")
    return {
        f"__{name}__": f"def compare(a, b): return type(a) is type(b) and ({left}) {symbol} ({right})"
        for name, symbol in {"eq": "==", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items()
    }


def _dataclass_init(kind: Any) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """The text, outer names and defaults of a dataclass's __init__."""
    stored = dataclasses.fields(kind)
    # An InitVar is an argument of __init__ that only goes on to __post_init__.
    fields = [
        field for field in kind.__dataclass_fields__.values() if field._field_type.name != "_FIELD_CLASSVAR"
    ]
    passed_on = ", ".join(field.name for field in fields if field not in stored)
    lines = []
    outer: dict[str, Any] = {}
    defaults: dict[str, Any] = {}
    for field in fields:
        value = field.name
        if field.default_factory is not dataclasses.MISSING:
            outer[f"make_{field.name}_"] = field.default_factory
            defaults[field.name] = None
            value = f"make_{field.name}_()" + (f" if {value} is None else {value}" if field.init else "")
        elif field.default is not dataclasses.MISSING:
            (defaults if field.init else outer)[field.name] = field.default
        elif not field.init:
            continue
        if field in stored:
            lines.append(f"self.{field.name} = {value}")
    lines.append(f"self.__post_init__({passed_on})" if hasattr(kind, "__post_init__") else "pass")
    names = [field.name for field in sorted(fields, key=lambda field: field.kw_only is True) if field.init]
    return f"def {kind.__name__}(self, {', '.join(names)}): {'; '.join(lines)}", outer, defaults


def _class_problem(kind: type) -> str | None:
    """Why instances of a class cannot be taken for a plain bag of attributes."""
    if kind is types.SimpleNamespace or issubclass(kind, enum.Enum):
        return None
    is_record = issubclass(kind, tuple) and hasattr(kind, "_fields")
    for base in kind.__mro__:
        is_harmless = base is not kind and (is_record or base.__name__ in _HARMLESS_BASES)
        if _is_from_library(base) and not is_harmless:
            return f"a {kind.__name__} is not supported; take out the numbers or NumPy arrays that you need"
        is_generated = ("_fields" if is_record else "__dataclass_fields__") in vars(base)
        hooks = [name for name in _HOOKS if name in vars(base)]
        if hooks and not is_generated and not _is_from_library(base):
            return f"{kind.__name__} defines {hooks[0]}, which is not supported; use plain attributes"
    return None
