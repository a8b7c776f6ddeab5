"""Captures a whole function. Code goes into the program; data reaches it with each call, like an argument."""

import contextlib
import enum
import functools
import types
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hotloop._formula import classes, library
from hotloop._formula.capture import Capture, Observations, Program, Slot
from hotloop._formula.markers import Builtin, Refusal
from hotloop._formula.syntax import Node, keyword, literal, node
from hotloop._jit.library import FUNCTIONS, IMPLICIT, TYPES, caches, vectorized
from hotloop._jit.objects import GENERATORS, HOOKS, Objects, UnknownCodeError, Variable
from hotloop._jit.syntax import WholeTranslator

_LONGEST_STATIC_TUPLE = 32
_SPECIAL_METHODS = {
    *(
        f"__{prefix}{name}__"
        for prefix in ("", "r", "i")
        for name in ("and", "or", "xor", "lshift", "rshift")
    ),
    *("__pos__", "__invert__", "__delitem__", "__order__", *HOOKS),
}
_COMPLEX = ("complex", "cmath.", "numpy.complex", "numpy.fft.")  # what complex numbers can come from
_INDEXED = {id(getattr(np, name)): f"numpy.{name}" for name in ("mgrid", "r_", "c_")}
_SYMBOLS = ("+", "-", "*", "/", "**", "@", "==", "!=")


class Style(NamedTuple):
    """How a call is captured, beyond what its objects decide."""

    code: tuple[Any, ...] = ()  # that was found among its data, and the Variables that it assigns
    # The numbers of globals and closures that come with each call. An int is a constant until it changes, as
    # it often is a small extent or a divisor.
    passed: tuple[type, ...] = (float,)


class WholeCapture(Capture):
    _dialect = WholeTranslator
    _methods: dict[str, Any] = {}  # noqa: RUF012
    _hooks = HOOKS

    def __init__(self, roots: Sequence[Any], data_count: int, style: Style) -> None:
        super().__init__(Observations(roots, False))
        self.observations = self._seen
        self.objects = Objects()
        self.attributes |= _SPECIAL_METHODS
        self._style, self._data_count = style, data_count
        self._parameters: dict[int, tuple[Node, object]] = {}
        self._builtins: set[str] = {*TYPES, *IMPLICIT}
        self._variables = [value for value in style.code if isinstance(value, Variable)]

    def program(self, function: Any, arguments: Iterable[object], keywords: Mapping[str, object]) -> Program:
        parts = [self.value(function), *map(self.value, arguments)]
        parts += [keyword(name, self.value(value)) for name, value in keywords.items()]
        for value in self._style.code:
            if not isinstance(value, Variable):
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
            if any(name.startswith(_COMPLEX) for name in self._builtins):
                members |= {"complex.__iter__", *(f"complex {name}" for name in (*self._builtins, *_SYMBOLS))}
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

    def _variable(self, home: Any, name: str, is_assigned: bool) -> Any:
        for variable in self._variables:
            if variable.home is home and variable.name == name:
                return variable
        if is_assigned:
            raise UnknownCodeError(Variable(home, name))
        return super()._variable(home, name, is_assigned)

    def _outer(self, value: Any, chains: Iterable[Sequence[str]]) -> Node:
        if type(value) in self._style.passed and not abs(value) >= 2**63 and self._seen is self.observations:
            return self._passed(value)
        if not isinstance(value, types.ModuleType):
            return self.value(value)
        for variable in self._variables:
            if variable.home is vars(value) and any(chain[:1] == (variable.name,) for chain in chains):
                return self.value(
                    Refusal(f"'{variable.name}' is assigned as a global; read it by a function")
                )
        with self._passing(() if library.is_from_library(value) else self._style.passed):
            return super()._outer(value, chains)

    def _synthetic(self, *arguments: Any) -> Node:
        """Its numbers were not observed, so they stay constants."""
        with self._passing(()):
            return super()._synthetic(*arguments)

    @contextlib.contextmanager
    def _passing(self, passed: tuple[type, ...]) -> Iterator[None]:
        style, self._style = self._style, self._style._replace(passed=passed)
        yield
        self._style = style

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
        if id(value) in _INDEXED:
            return self._builtin(_INDEXED[id(value)])
        if type(value) is complex:
            return self._call("complex", value.real, value.imag)
        if type(value) in (range, slice):
            return self._call(type(value).__name__, value.start, value.stop, value.step)
        if type(value) in GENERATORS:
            self.objects.generators[id(value)] = value
            return self._builtin(GENERATORS[type(value)], value)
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
            if isinstance(value, library.CACHED):
                return self._cached(value, inside)
            return self.value(inside)
        if value is np.random.seed:
            return self.value(np.random.random.__self__.seed)  # type: ignore[attr-defined]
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
        is_librarys = is_librarys or type(getattr(value, "__self__", None)) in GENERATORS
        if is_librarys and value is not types.SimpleNamespace:
            if type(owner := getattr(value, "__self__", None)) in GENERATORS:
                self.objects.generators[id(owner)] = owner
            return self._builtin(name, value)
        return super()._callable(value) if is_function else None

    def _member(self, member: Any) -> list[Node]:
        is_field = isinstance(member, type(Slot.position))
        return super()._member(
            Refusal("a field is read from a named tuple, not its class") if is_field else member
        )

    def _cached(self, wrapper: Any, function: Any) -> Node:
        memo = object()
        self._define(memo, lambda: node("set"))
        bound = {"call": caches.remembered, "function": function, "memo": memo, **wrapper.cache_parameters()}
        text = "def cached(*rest, **named): return call(function, memo, maxsize, typed, rest, named)"
        return self._synthetic(wrapper, text, bound)
