"""Compares a compiled function with the plain one."""

import collections
import copy
import enum
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from hotloop._jit.gpu import with_numpy_arrays

# Math functions and reordered sums may differ in their last bits, which later steps can magnify.
_TOLERANCES = {4: 1e-4, 8: 1e-9}


def _outcome(function: Callable[..., Any], arguments: Any) -> tuple[Any, Any]:
    args, kwargs = copy.deepcopy(arguments)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        try:
            return function(*args, **kwargs), (args, kwargs)
        except NotImplementedError:
            raise
        except Exception as error:
            return error, (args, kwargs)


def _are_close(ours: Any, theirs: Any) -> bool:
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if ours.dtype.kind not in "fc":
        return bool(np.array_equal(ours, theirs))
    tolerance = _TOLERANCES.get(ours.real.dtype.itemsize, 0.0)
    scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
    return bool(np.allclose(ours, theirs, rtol=tolerance, atol=tolerance * 1e-3 * scale, equal_nan=True))


def difference(ours: Any, theirs: Any, where: str, seen: set[int] | None = None) -> str | None:
    """The first place at which two values differ in type or beyond rounding."""
    seen = set() if seen is None else seen
    if isinstance(theirs, Exception):
        is_same = isinstance(ours, Exception) and isinstance(theirs, type(ours))
        return None if is_same else f"{where} is {ours!r}, but Python raises {theirs!r}"

    def mismatch() -> str:
        return f"{where} is {ours!r}, but in Python it is {theirs!r}"

    if type(ours) is not type(theirs):
        return mismatch()
    if isinstance(theirs, float | complex | np.ndarray | np.generic) or hasattr(theirs, "to_numpy"):
        is_alike = np.shape(ours) == np.shape(theirs) and np.asarray(ours).dtype == np.asarray(theirs).dtype
        return None if is_alike and _are_close(ours, theirs) else mismatch()
    if isinstance(theirs, list | tuple | dict | collections.deque):
        if len(ours) != len(theirs) or (isinstance(theirs, dict) and list(ours) != list(theirs)):
            return mismatch()
        keys = list(theirs) if isinstance(theirs, dict) else range(len(theirs))
        parts = ((ours[key], theirs[key], f"{where}[{key!r}]") for key in keys)
    elif hasattr(theirs, "__dict__") and not callable(theirs) and not isinstance(theirs, enum.Enum):
        parts = (
            (getattr(ours, name, None), value, f"{where}.{name}") for name, value in vars(theirs).items()
        )
    else:
        return None if ours == theirs or theirs.__eq__(ours) is NotImplemented else mismatch()
    if id(theirs) in seen:
        return None
    seen.add(id(theirs))
    return next(filter(None, (difference(*part, seen) for part in parts)), None)


def compare_with_python(
    compiled: Callable[..., Any], plain: Callable[..., Any], args: Any, kwargs: Any, has_gpu: bool
) -> None:
    ours, our_arguments = _outcome(compiled, (args, kwargs))
    if has_gpu:
        ours, our_arguments, args, kwargs = with_numpy_arrays((ours, our_arguments, args, kwargs))
    theirs, their_arguments = _outcome(plain, (args, kwargs))
    found = difference(ours, theirs, "the result") or difference(our_arguments[0], their_arguments[0], "args")
    if found := found or difference(our_arguments[1], their_arguments[1], "kwargs"):
        raise AssertionError(found)
