"""Tells library functions from a user's own, and finds those that are written in the compiled subset."""

import dataclasses
import functools
import os
import sys
import types
from typing import Any

import numpy as np

from hotloop._formula import complex_numbers, scalar_functions, sequence_functions

WRITTEN_IN_PYTHON = scalar_functions.FUNCTIONS | sequence_functions.FUNCTIONS | complex_numbers.FUNCTIONS
METHODS = scalar_functions.METHODS | sequence_functions.METHODS

_STANDARD = os.path.dirname(os.__file__)
_LIBRARIES = sys.stdlib_module_names | {"numpy", "scipy", "pandas", "xarray", "dask", "jax", "torch", "cupy"}
_SCIPY_SPECIAL = {"erf": "math.erf", "erfc": "math.erfc", "gamma": "math.gamma", "gammaln": "math.lgamma"}
_WRAPPERS = {"numba": "py_func", "numpy": "pyfunc", "hotloop": "__wrapped__"}
_CACHED = type(functools.cache(len))


FLOAT_INFO = types.SimpleNamespace(
    epsilon=sys.float_info.epsilon, min=sys.float_info.min, max=sys.float_info.max
)


def is_from_library(thing: Any) -> bool:
    module = getattr(thing, "__module__", None) or "__main__"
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
    if isinstance(function, _CACHED):
        return "__wrapped__"
    attribute = _WRAPPERS.get(type(function).__module__.partition(".")[0])
    return attribute if attribute and hasattr(function, attribute) else None


def name_of(function: Any) -> str:
    """Such as "abs", "math.exp" or "numpy.exp"."""
    name = getattr(function, "__name__", type(function).__name__)
    if isinstance(function, np.ufunc):
        if vars(np).get(name) is function:
            return f"numpy.{name}"
        is_scipys = getattr(sys.modules.get("scipy.special"), name, None) is function
        return _SCIPY_SPECIAL.get(name, f"scipy.special.{name}") if is_scipys else f"ufunc {name}"
    owner = getattr(function, "__self__", None)
    if not isinstance(function, type) and not isinstance(owner, types.ModuleType | types.NoneType):
        return f"{type(owner).__name__}.{name}"
    module = getattr(function, "__module__", None)
    return name if module == "builtins" else f"{module}.{name}"


def is_ours(namespace: dict[str, Any]) -> bool:
    """Whether these are the globals of a function that stands in for a library's."""
    return any(
        namespace is vars(module) for module in (complex_numbers, scalar_functions, sequence_functions)
    )
