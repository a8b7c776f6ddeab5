"""Tells library functions from a user's own, and finds those that are written in the compiled subset."""

import dataclasses
import functools
import math
import os
import sys
import types
from typing import Any

import numpy as np

from hotloop._formula import complex_numbers, scalar_functions, sequence_functions
from hotloop._formula.markers import Builtin, Refusal, as_numpy

WRITTEN_IN_PYTHON = scalar_functions.FUNCTIONS | sequence_functions.FUNCTIONS | complex_numbers.FUNCTIONS
if sys.version_info >= (3, 12):
    WRITTEN_IN_PYTHON["sum"] = Builtin("sum_3_14" if sys.version_info >= (3, 14) else "sum_3_12")

_STANDARD = os.path.dirname(os.__file__)
_LIBRARIES = sys.stdlib_module_names | {"numpy", "scipy", "pandas", "xarray", "dask", "jax", "torch", "cupy"}
_WRAPPERS = {"numba": "__wrapped__", "numpy": "pyfunc", "hotloop": "__wrapped__"}
CACHED = type(functools.cache(len))


def _giving_numpy(function: Any) -> Any:
    return lambda *args, **kwargs: as_numpy(function(*args, **kwargs))


WRITTEN_IN_PYTHON |= {
    name: _giving_numpy(function)
    for name, function in WRITTEN_IN_PYTHON.items()
    if name.startswith("numpy.") and name not in ("numpy.isscalar", "numpy.real", "numpy.imag")
    if not isinstance(getattr(np, name.removeprefix("numpy."), None), np.ufunc)
}
METHODS = scalar_functions.METHODS | sequence_functions.METHODS
METHODS |= {name: WRITTEN_IN_PYTHON[f"numpy.{name}"] for name in sequence_functions.OF_ARRAYS}

FLOAT_INFO = types.SimpleNamespace(
    epsilon=sys.float_info.epsilon, min=sys.float_info.min, max=sys.float_info.max
)


def is_from_library(thing: Any) -> bool:
    module = (
        thing.__name__
        if isinstance(thing, types.ModuleType)
        else getattr(thing, "__module__", None) or "__main__"
    )
    package = module.partition(".")[0]
    # Before Python 3.12, make_dataclass puts its classes in `types`.
    if package not in _LIBRARIES or (module == "types" and dataclasses.is_dataclass(thing)):
        return False
    # A user's own file may have the name of a standard module.
    return getattr(sys.modules.get(package), "__file__", _STANDARD).startswith(_STANDARD) or (
        package not in sys.stdlib_module_names
    )


def wrapped_attribute(function: Any) -> str | None:
    """Where the plain function is, in a decorator that only makes it faster or applies it to arrays."""
    if isinstance(function, CACHED):
        return "__wrapped__"
    attribute = _WRAPPERS.get(type(function).__module__.partition(".")[0])
    return attribute if attribute and hasattr(function, attribute) else None


def wrapper_problem(wrapper: Any) -> Refusal | None:
    """For a vectorized helper whose results are not just those of the function inside."""
    otypes = getattr(wrapper, "otypes", None) or ()
    if any(np.dtype(otype) != np.float64 for otype in otypes) or isinstance(
        getattr(wrapper, "signature", None), str
    ):
        return Refusal("a helper with otypes or a signature is not supported; call the function inside")
    return None


def name_of(function: Any) -> str:
    """Such as "abs", "math.exp" or "numpy.exp"."""
    name = getattr(function, "__name__", type(function).__name__)
    if isinstance(function, np.ufunc):
        if vars(np).get(name) is function:
            return f"numpy.{name}"
        is_scipys = getattr(sys.modules.get("scipy.special"), name, None) is function
        return f"scipy.special.{name}" if is_scipys else f"ufunc {name}"
    if vars(math).get(name) is function:  # Python 3.15 has some of them from math.integer.
        return f"math.{name}"
    owner = getattr(function, "__self__", None)
    if not isinstance(function, type) and not isinstance(owner, types.ModuleType | types.NoneType):
        return f"{type(owner).__name__}.{name}"
    module = getattr(function, "__module__", None)
    return name if module == "builtins" else f"{module}.{name}"


def is_ours(namespace: dict[str, Any]) -> bool:
    """Whether these are the globals of a function that stands in for a library's."""
    modules = complex_numbers, scalar_functions, sequence_functions
    is_of_jit = namespace.get("__package__") == "hotloop._jit.library"
    return is_of_jit or namespace is globals() or any(namespace is vars(module) for module in modules)
