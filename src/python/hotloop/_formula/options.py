"""The settings of `vectorize`, `scan` and `sweep`, which are not arguments of the user's function."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hotloop._host import KERNEL_DTYPES
from hotloop._native import native


class Options(NamedTuple):
    """In plain values, which compare and pickle."""

    precision: str | None = None
    otypes: tuple[str, ...] = ()
    excluded: frozenset[int | str] = frozenset()

    def updated(self, given: Mapping[str, Any]) -> Options:
        """With the settings that a user gave. None leaves one as it is."""
        changes = {name: _CHECKS[name](value) for name, value in given.items() if value is not None}
        return self._replace(**changes)


def _precision(precision: Any) -> str:
    try:
        name = np.dtype(precision).name
    except TypeError:
        name = ""
    if name not in ("float32", "float64"):
        raise ValueError(f"precision is {precision!r}; expected 'float32' or 'float64'")
    return name


def _otypes(otypes: Any) -> tuple[str, ...]:
    if not isinstance(otypes, str | list | tuple):
        raise TypeError(f"otypes is {otypes!r}; expected a list with a type for each result, or their codes")
    dtypes = [np.dtype(otype) for otype in otypes]
    for dtype in dtypes:
        if dtype not in KERNEL_DTYPES:
            raise TypeError(f"otypes has {dtype}; expected bool, integers, float32 or float64")
    return tuple(dtype.name for dtype in dtypes)


def _excluded(excluded: Any) -> frozenset[int | str]:
    places = frozenset([excluded] if isinstance(excluded, int | str) else excluded)
    if not all(isinstance(place, int | str) for place in places):
        raise TypeError(f"excluded is {excluded!r}; expected positions or names of arguments")
    return places


_CHECKS: dict[str, Any] = {"precision": _precision, "otypes": _otypes, "excluded": _excluded}
NAMES = frozenset(_CHECKS)


def parameter_names(function: Any) -> list[str]:
    """In order, as far as they can be told."""
    if isinstance(function, str):
        return native.formula.Function(function).parameters
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [f"*{p.name}" if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) else p.name for p in parameters]


def split_keywords(
    function: Any, options: Options, keywords: Mapping[str, Any]
) -> tuple[Options, dict[str, Any]]:
    """Takes the settings out of a call's keywords, but for any that is a parameter of the function."""
    ours = NAMES.difference(parameter_names(function))
    given = {name: value for name, value in keywords.items() if name in ours}
    return options.updated(given), {name: value for name, value in keywords.items() if name not in ours}
