"""Python's objects on their way in and out of a whole function, where the binding needs help with them."""

import collections
import contextlib
import enum
import random
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from hotloop._formula import classes, library
from hotloop._formula.complex_numbers import Complex
from hotloop._formula.syntax import Node
from hotloop._jit import gpu, host
from hotloop._jit.library import columns, complexes

GENERATORS = {
    np.random.Generator: "Generator",
    np.random.RandomState: "RandomState",
    random.Random: "Random",
}
HOOKS = ("__iter__", "__contains__")  # which a class may define here, though not under vectorize


class UnknownCodeError(Exception):
    """The program lacks a function, a class or a Variable, and must be captured again with it."""


class RefusalError(NotImplementedError):
    """The function cannot be compiled, as is found before any of it runs."""


def is_code(value: object) -> bool:
    """Whether an argument belongs in the program."""
    return callable(value) or isinstance(value, (enum.Enum, np.dtype, types.ModuleType, *GENERATORS))


def _is_numpys_complex(value: Any) -> bool:
    return type(value) in (np.ndarray, np.complex64, np.complex128) and value.dtype in ("c8", "c16")


class Variable:
    """A global or a variable of a closure that the function assigns. It is passed like a list of one item."""

    def __init__(self, home: Any, name: str) -> None:
        self.home, self.name = home, name

    def contents(self) -> list[Any]:
        with contextlib.suppress(KeyError, ValueError):
            return [self.home[self.name] if isinstance(self.home, dict) else self.home.cell_contents]
        return []

    def clear(self) -> None:
        if isinstance(self.home, dict):
            self.home.pop(self.name, None)
        else:
            del self.home.cell_contents

    def set(self, value: object) -> None:
        if isinstance(self.home, dict):
            self.home[self.name] = value
        else:
            self.home.cell_contents = value


class Objects:
    """Answers the binding's questions about what is not built in (bindings/jit_objects.hpp)."""

    refusal = RefusalError
    gpu = gpu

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
        if kind is Variable:
            return "container", "cell", value.contents()
        if kind in (frozenset, collections.deque, collections.Counter):
            return "container", self._name(kind), value
        if kind is collections.defaultdict and is_code(value.default_factory):
            return "container", f"{self._name(kind)} {self._name(value.default_factory)}", value
        if kind is complex or _is_numpys_complex(value):
            self._name(complex)  # which brings their operations into the program
        if _is_numpys_complex(value):
            value = complexes.stand_in(value)
            kind = type(value)
        if kind is complex:
            return "instance", self._name(Complex), {"real": value.real, "imag": value.imag}
        if (pandas := sys.modules.get("pandas")) and kind in (pandas.Series, pandas.DataFrame):
            value = columns.stand_in(value)
            kind = type(value)
        problem = classes.class_problem(kind, HOOKS)
        if is_code(value) and (problem or isinstance(value, enum.Enum)) and (name := self._name(value)):
            return "constant", name, None
        if isinstance(value, np.ndarray | np.generic):
            what = f"an array of {value.dtype}" if kind is np.ndarray else f"a {kind.__name__}"
            problem = f"{what} is not supported; use aligned bools, ints, float32, float64, complex or str"
        elif hasattr(value, "__dlpack__") and not (problem := gpu.problem_with(value)):
            return "gpu", gpu.access_to(value), gpu.operand_for(value)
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

    def is_complex_array(self, name: str) -> bool:
        return self._by_name.get(name) is complexes.ComplexArray

    def blank(self, name: str, maxlen: int) -> Any:
        """An empty container, or an instance without attributes; None if that must be made with them."""
        name, _, factory = name.partition(" ")
        kind = self.constant(name)
        if kind is collections.deque:
            return kind(maxlen=None if maxlen < 0 else maxlen)
        return kind(self.constant(factory)) if factory else None if kind is Complex else kind.__new__(kind)

    @staticmethod
    def refill(container: Any, items: list[Any]) -> None:
        if isinstance(container, Variable) and items:
            container.set(*items)
            return
        container.clear()
        if items:
            (container.update if isinstance(container, set) else container.extend)(items)

    @staticmethod
    def assign(instance: object, attributes: dict[str, Any]) -> None:
        for name, value in () if type(instance) is complex else attributes.items():
            object.__setattr__(instance, name, value)

    def call(self, name: str, arguments: tuple[Any, ...]) -> Any:
        if name != "seed":
            return host.call(name, arguments)
        kind, seed = arguments
        for generator in self.generators.values():
            if GENERATORS[type(generator)] == kind:
                generator.seed(seed)
        return None

    def seed(self) -> int:
        """One draw from each generator that the function uses, so that seeding those seeds it."""
        draws = (
            source.getrandbits(64) if isinstance(source, random.Random) else int.from_bytes(source.bytes(8))
            for source in self.generators.values() or [random.SystemRandom()]
        )
        return hash(tuple(draws)) % 2**64
