from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._arrays import AnyArray, Device
from .._pickles import Versioned

OUTPUTS = ("index", "final", "first_day")


class MissingDaysWarning(UserWarning):
    """The weather skips dates, or a station has no temperature on some."""


@dataclass(frozen=True)
class Development(Versioned):
    """The results of `develop`. What was not asked for is None."""

    #: The index on each day, shaped like the temperatures.
    index: AnyArray = None
    #: The index on the last day, for each cell.
    final: AnyArray = None
    #: The first day with ``index >= threshold``, or `NEVER`, or `MISSING`; with stages, for each.
    first_day: AnyArray = None
    #: The same as a date, if the temperatures had dates.
    first_date: AnyArray = None
    #: The number of the day after the last, except for an xarray object.
    next_day: int | None = None
    #: With dates, where `first_day` is `NEVER` but the weather ends before the season does.
    not_yet: AnyArray = None


class Settings(NamedTuple):
    """What is the same for all cells."""

    model: str
    cultivar: str
    wanted: tuple[bool, ...]  # for each of OUTPUTS
    device: Device
    axis: int
    units: str
    fill_value: float = math.nan


def refuse_dates(parameters: Mapping[str, AnyArray]) -> None:
    """For temperatures that have none."""
    for name in parameters.keys() & {"start", "end"}:
        value = parameters[name]
        dtype = value.dtype if hasattr(value, "dtype") else np.asarray(value).dtype
        if getattr(dtype, "kind", "f") in "MOU" and not _holds_numbers(value):
            raise TypeError(f"a date for {name} needs an xarray or pandas object with dates")


def _holds_numbers(value: AnyArray) -> bool:
    return all(isinstance(item, int | float | np.number) for item in np.ravel(value))
