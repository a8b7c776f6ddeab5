"""Numerical loops at the speed of the hardware, on CPUs and GPUs.

>>> import hotloop as hl
>>> int(hl.sum([1, 2, 3]))
6
"""

import importlib

# Each name is imported on first use, so that the command starts without NumPy and a program pays only
# for what it calls. Type checkers read the same list from __init__.pyi.
_SUBMODULES = ("crop", "neat", "slope")
_NAMES = {
    "_runtime": ("__version__", "info", "progress", "threads"),
    "_reductions": (
        *("sum", "mean", "min", "max", "argmin", "argmax"),
        *("nansum", "nanmean", "nanmin", "nanmax", "nanargmin", "nanargmax"),
    ),
    "formula": ("vectorize", "scan", "sweep"),
    "loops": ("jit", "prange"),
    "factorize": ("matrix_factorization", "MatrixFactorization"),
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}

__all__ = [*_SUBMODULES, *(name for name in _HOMES if not name.startswith("_"))]  # noqa: PLE0604


def __getattr__(name: str) -> object:
    if name in _HOMES:
        globals()[name] = getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
        return globals()[name]
    if name in _SUBMODULES or name in _NAMES:
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
