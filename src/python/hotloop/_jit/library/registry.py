"""The names under which the compiler finds the library's functions."""

from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function")

# "numpy.sum" is a function, "list.append" a method, and "get ndarray.T" a property.
FUNCTIONS: dict[str, Any] = {}


def defines(*names: str) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        FUNCTIONS.update(dict.fromkeys(names, function))
        return function

    return register
