from __future__ import annotations

from dataclasses import dataclass

from .._arrays import AnyArray
from .._pickles import Versioned

OUTPUTS = ("index", "final", "first_day")


@dataclass(frozen=True)
class Development(Versioned):
    """The results of `develop`. What was not asked for is None."""

    #: The index on each day, shaped like the temperatures.
    index: AnyArray = None
    #: The index on the last day, for each cell.
    final: AnyArray = None
    #: The first day with ``index >= threshold``, or `NEVER`, or `MISSING`.
    first_day: AnyArray = None
    #: The same as a date, if the temperatures had dates.
    first_date: AnyArray = None
    #: The number of the day after the last, except for an xarray object.
    next_day: int | None = None
