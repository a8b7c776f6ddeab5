"""Captures a whole function. Code goes into the program; data reaches it with each call, like an argument."""

import enum
import functools
import random
import sys
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hotloop._formula import classes, library
from hotloop._formula.capture import Capture, Observations, Program, Slot
from hotloop._formula.complex_numbers import Complex
from hotloop._formula.markers import Builtin, Refusal
from hotloop._formula.syntax import Node, keyword, literal, node
from hotloop._jit import host
from hotloop._jit.library import FUNCTIONS, IMPLICIT, TYPES, columns, vectorized
from hotloop._jit.syntax import WholeTranslator

_LONGEST_STATIC_TUPLE = 32
_GENERATORS = {
    np.random.Generator: "Generator",
    np.random.RandomState: "RandomState",
    random.Random: "Random",
}
_OPERATORS = {
    f"__{prefix}{name}__" for prefix in ("", "r", "i") for name in ("and", "or", "xor", "lshift", "rshift")
}


class UnknownCodeError(Exception):
    """The data holds a function or a class that the program lacks."""


class RefusalError(NotImplementedError):
    """The function cannot be compiled, as is found before any of it runs."""


def is_code(value: object) -> bool:
    """Whether an argument belongs in the program."""
    return callable(value) or isinstance(value, (enum.Enum, np.dtype, types.ModuleType, *_GENERATORS))


class Style(NamedTuple):
    """How a call is captured, beyond what its objects decide."""

    code: tuple[Any, ...] = ()  # that was found among its data
    passes_numbers: bool = False  # those of globals and closures, which are constants until they change


class WholeCapture(Capture):
    _dialect = WholeTranslator
    _methods: dict[str, Any] = {}  # noqa: RUF012

    def __init__(self, roots: Sequence[Any], data_count: int, style: Style) -> None:
        super().__init__(Observations(roots, False))
        self.observations = self._seen
        self.objects = Objects()
        self.attributes |= _OPERATORS | {"__pos__", "__invert__", "__delitem__"}
        self._style, self._data_count = style, data_count
        self._parameters: dict[int, tuple[Node, object]] = {}
        self._builtins: set[str] = {*TYPES, *IMPLICIT}

    def program(self, function: Any, arguments: Iterable[object], keywords: Mapping[str, object]) -> Program:
        parts = [self.value(function), *map(self.value, arguments)]
        parts += [keyword(name, self.value(value)) for name, value in keywords.items()]
        for value in self._style.code:
            self.objects.note(value, self.value(value))
        helpers: dict[str, Node] = {}
        size = None
        while size != (size := (len(helpers), len(self.attributes), len(self._builtins))):
            self.finish()
            members = {
                f"{get}{owner}.{name}"
                for owner in self._builtins
                for name in self.attributes
                for get in ("", "get ")
            }
            for name in sorted((self._builtins | members) & (FUNCTIONS.keys() - helpers.keys())):
                helpers[name] = self.value(FUNCTIONS[name])
        for reference, value in self._references.values():
            if reference[0] == "reference":
                self.objects.note(value, reference)
        self.objects.attributes = frozenset(self.attributes)
        module = node("module", "library", [keyword(name, helper) for name, helper in helpers.items()])
        return Program(node("call", "", parts), (*self.finish(), module))

    def _builtin(self, name: str, value: object = None) -> Node:
        self._builtins.add(name)
        made = node("builtin", name)
        if value is not None:
            self.objects.note(value, made)
        return made

    def _call(self, name: str, *arguments: Any) -> Node:
        return node("call", "", [self._builtin(name), *map(self.value, arguments)])

    def _passed(self, value: object) -> Node:
        if id(value) not in self._parameters:
            self.observations.pass_on(value)
            position = self._data_count + len(self._parameters)
            self._parameters[id(value)] = node("parameter", str(position)), value
        return self._parameters[id(value)][0]

    def _outer(self, value: Any, chains: Iterable[Sequence[str]]) -> Node:
        is_number = type(value) is float or (type(value) is int and abs(value) < 2**63)
        if is_number and self._style.passes_numbers and self._seen is self.observations:
            return self._passed(value)
        return super()._outer(value, chains)

    def _synthetic(self, *arguments: Any) -> Node:
        """Its numbers were not observed, so they stay constants."""
        style, self._style = self._style, self._style._replace(passes_numbers=False)
        made = super()._synthetic(*arguments)
        self._style = style
        return made

    def value(self, value: Any) -> Node:
        if id(value) in self._references or isinstance(value, Slot | Refusal):
            return super().value(value)
        if isinstance(value, Builtin):
            return self._builtin(value.name)
        if isinstance(value, np.generic | np.ndarray):
            return self._passed(value)
        if classes.subclass_problem(value) is None and (constant := literal(value)):
            return constant
        if isinstance(value, np.dtype):
            return self._call("numpy.dtype", value.str)
        if type(value) is complex:
            return self._call("complex", value.real, value.imag)
        if type(value) in (range, slice):
            return self._call(type(value).__name__, value.start, value.stop, value.step)
        if type(value) in _GENERATORS:
            self.objects.generators[id(value)] = value
            return self._builtin(_GENERATORS[type(value)], value)
        is_short_tuple = isinstance(value, tuple) and len(value) <= _LONGEST_STATIC_TUPLE
        if (is_short_tuple or isinstance(value, types.ModuleType)) and (static := self._container(value)):
            return static
        if isinstance(value, enum.Enum):
            return self._instance(value)
        return self._callable(value) or self._passed(value)

    def _callable(self, value: Any) -> Node | None:
        if not callable(value):
            return None
        name = library.name_of(value)
        if attribute := library.wrapped_attribute(value):
            inside = self._seen.attribute(value, attribute)
            if isinstance(value, np.vectorize):
                options = [
                    self._seen.attribute(value, option) for option in ("otypes", "signature", "excluded")
                ]
                otypes = options[0] and tuple(map(np.dtype, options[0]))
                return self._call("numpy.vectorize", inside, otypes, options[1] or options[2] or None)
            if type(value).__name__ in ("Vectorized", "DUFunc"):
                has_options = getattr(value, "options", None) or isinstance(inside, str)
                advice = "a vectorized formula or helper with options is not supported; call a plain one"
                return self.value(
                    Refusal(advice) if has_options else types.MethodType(vectorized.apply, inside)
                )
            return self.value(inside)
        if name.endswith(".prange"):
            return self._builtin("prange")
        if isinstance(value, functools.partial):
            if self._seen.items(self._seen.attribute(value, "keywords")):
                return self.value(Refusal("functools.partial with keywords is not supported; use a lambda"))
            bound = {
                "function": self._seen.attribute(value, "func"),
                "first": self._seen.attribute(value, "args"),
            }
            return self._synthetic(
                value, "def partial(*rest, **more): return function(*first, *rest, **more)", bound
            )
        code = getattr(value, "__func__", value) if isinstance(value, types.MethodType) else value
        is_function = isinstance(code, types.FunctionType | type)
        is_librarys = library.is_from_library(code) or (
            not is_function and library.is_from_library(type(code))
        )
        is_librarys = is_librarys or type(getattr(value, "__self__", None)) in _GENERATORS
        if is_librarys and value is not types.SimpleNamespace:
            if type(owner := getattr(value, "__self__", None)) in _GENERATORS:
                self.objects.generators[id(owner)] = owner
            return self._builtin(name, value)
        return super()._callable(value) if is_function else None


class Objects:
    """Answers the binding's questions about what is not built in (bindings/jit_objects.cpp)."""

    refusal = RefusalError
    call = staticmethod(host.call)

    def __init__(self) -> None:
        self.attributes: frozenset[str] = frozenset()
        self.generators: dict[int, Any] = {}
        self._names: dict[int, tuple[str, object]] = {}
        self._by_name: dict[str, Any] = {}

    def note(self, value: object, captured: Node) -> None:
        name = {"reference": f"#{captured[1]!s}", "builtin": str(captured[1])}.get(captured[0], "")
        self._names[id(value)] = name, value
        self._by_name.setdefault(name, value)

    def _name(self, value: object) -> str:
        if id(value) not in self._names:
            raise UnknownCodeError(value)
        return self._names[id(value)][0]

    @staticmethod
    def is_plain_array(array: object) -> bool:
        return type(array) is np.memmap

    def classify(self, value: Any) -> tuple[str, str, Any]:
        kind = type(value)
        if kind in (range, slice):
            return "tuple", kind.__name__, (value.start, value.stop, value.step)
        if kind is types.MethodType and not library.is_from_library(value.__func__):
            return "tuple", "method", (value.__func__, value.__self__)
        if isinstance(value, complex) and kind is complex:
            return "instance", self._name(Complex), {"real": value.real, "imag": value.imag}
        if (pandas := sys.modules.get("pandas")) and kind in (pandas.Series, pandas.DataFrame):
            value = columns.stand_in(value)
            kind = type(value)
        problem = classes.class_problem(kind)
        if is_code(value) and (problem or isinstance(value, enum.Enum)) and (name := self._name(value)):
            return "constant", name, None
        if isinstance(value, np.ndarray | np.generic):
            what = f"an array of {value.dtype}" if kind is np.ndarray else f"a {kind.__name__}"
            problem = f"{what} is not supported; use aligned bools, ints, float32, float64 or str"
        if problem or isinstance(value, enum.Enum):
            return "object", problem or f"a {kind.__name__} is not supported here", None
        if isinstance(value, tuple):
            return "tuple", self._name(kind), tuple(tuple.__iter__(value))
        state = {
            name: item for name, item in getattr(value, "__dict__", {}).items() if name in self.attributes
        }
        for base in kind.__mro__:
            slots = (
                name for name, member in vars(base).items() if isinstance(member, types.MemberDescriptorType)
            )
            state |= {
                name: getattr(value, name)
                for name in slots
                if name in self.attributes and hasattr(value, name)
            }
        return "instance", self._name(kind), state

    def constant(self, name: str) -> Any:
        if name.startswith("dtype "):
            return np.dtype(name.removeprefix("dtype "))
        if name in self._by_name:
            return self._by_name[name]
        owner, _, attribute = name.rpartition(".")
        return type(None) if name == "NoneType" else getattr(sys.modules[owner or "builtins"], attribute)

    def record(self, name: str, parts: Any) -> Any:
        makers: dict[str, Callable[..., Any]] = {"range": range, "slice": slice, "method": types.MethodType}
        if name in makers:
            return makers[name](*parts)
        kind = self._by_name[name]
        return complex(**parts) if kind is Complex else getattr(kind, "original", kind._make)(parts)

    def blank(self, name: str) -> Any:
        """A new instance without attributes, or None if it must be made with them."""
        kind = self._by_name[name]
        return None if kind is Complex else kind.__new__(kind)

    @staticmethod
    def assign(instance: object, attributes: dict[str, Any]) -> None:
        for name, value in () if type(instance) is complex else attributes.items():
            object.__setattr__(instance, name, value)

    def seed(self) -> int:
        """One draw from each generator that the function uses, so that seeding those seeds it."""
        seed = 0 if self.generators else random.SystemRandom().getrandbits(64)
        for source in self.generators.values():
            seed ^= (
                source.getrandbits(64)
                if isinstance(source, random.Random)
                else int.from_bytes(source.bytes(8))
            )
        return seed
