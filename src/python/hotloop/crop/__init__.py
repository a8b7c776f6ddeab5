"""Crop development: a running index from daily temperatures, and the day on which it passes a threshold."""

from __future__ import annotations

import datetime
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._arrays import AnyArray, Device
from .._kinds import is_pandas
from .._labels import axes_of, check_axes, in_order
from .._lazy import is_xarray
from .._native import native
from ._dask import develop_series
from ._development import OUTPUTS, Development

__all__ = ["CULTIVARS", "MISSING", "NEVER", "Development", "develop"]

#: ``first_day`` of a cell that does not reach the threshold.
NEVER = -1
#: ``first_day`` of a cell that lacks a day before it reaches the threshold.
MISSING = -2
#: The parameters of the built-in rice cultivars.
CULTIVARS: dict[str, dict[str, float]] = {
    name: dict(zip(("g", "a", "th", "b", "lc", "dvi_star"), values, strict=True))
    for name, values in native.crop.cultivars.items()
}
_PLAIN_UNIT: str = native.crop.plain_unit


def develop(
    tmean: AnyArray,
    *,
    model: str = "logistic",
    cultivar: str = "Koshihikari",
    a: AnyArray = None,
    th: AnyArray = None,
    g: AnyArray = None,
    b: AnyArray = None,
    lc: AnyArray = None,
    dvi_star: AnyArray = None,
    latitude: AnyArray = None,
    base: AnyArray = None,
    start: AnyArray = None,
    end: str | None = None,
    threshold: AnyArray = 1,
    axis: int | str | None = None,
    units: str | None = None,
    outputs: str | Collection[str] = OUTPUTS,
    day: int = 0,
    after: Development | None = None,
    out: AnyArray = None,
    device: Device = None,
) -> Development:
    """Add up each cell's daily rate of development, and find the first day at the threshold.

    Every parameter from `a` to `threshold`, except `end`, is one number or one for each cell.

    Args:
        tmean: Daily mean temperatures. NaN or a mask marks a missing day. An xarray object with dates gives
            one season a year, and a Dataset may hold the daily minimum and maximum instead.
        model: "logistic", "staged" or "degree_days".
        cultivar: One of `CULTIVARS`. It gives the parameters that are left out.
        a: The steepness of the response to temperature, per degree.
        th: The temperature of half the greatest rate, in Celsius.
        g: The fewest days to heading.
        b: For "staged", the response to day length, per hour.
        lc: For "staged", the day length from which development stops, in hours.
        dvi_star: For "staged", the index from which day length matters.
        latitude: For "staged", degrees north; by default that of an xarray object.
        base: For "degree_days", the temperature above which degrees count; 10 Celsius by default.
        start: The first day whose rate is added, counted from 0; by default the first day given.
            With dates, days count from 1 January, and a date such as "05-01" will do too.
        end: With dates, the last day of each season, such as "10-31".
        threshold: The index whose first day is wanted.
        axis: That of time: by default 0, or the dimension that has dates.
        units: "Celsius", "kelvin" or "Fahrenheit"; by default those of an xarray object, or else Celsius.
            Parameters and degree days are in Celsius all the same.
        outputs: Any of "index", "final" and "first_day". The others take no memory.
        day: The number of the first day given. The staged model takes day 0 for 1 January.
        after: The result for the days before these, to go on from with the same parameters.
        out: An array to hold the index.
        device: "cpu" or "cuda"; by default where the data is.

    Raises:
        ValueError: If a temperature is none that air has, as when kelvin is taken for Celsius.

    >>> import hotloop as hl
    >>> result = hl.crop.develop([12.0, 15.0, 9.0, 14.0], model="degree_days", threshold=10)
    >>> result.index.tolist(), int(result.first_day)
    ([2.0, 7.0, 7.0, 11.0], 3)
    """
    values = g, a, th, b, lc, dvi_star, latitude, base, start, threshold
    if isinstance(start, datetime.date | np.datetime64):
        raise TypeError(f"start is {start}; expected a day of the year, or a month and day such as '05-01'")
    parameters = dict(zip(native.crop.parameters, values, strict=True))
    names = OUTPUTS if outputs is OUTPUTS else _wanted(outputs)
    settings: dict[str, Any] = {"model": model, "cultivar": cultivar, "outputs": names, "device": device}

    if is_xarray(tmean):
        from ._xarray import develop_labelled

        if after is not None or out is not None or day != 0:
            raise TypeError("after, out and day are for plain arrays; pass tmean.data to use them")
        return develop_labelled(tmean, parameters, settings, dimension=axis, end=end, units=units)
    if end is not None or isinstance(axis, str):
        raise TypeError("end, or a name for axis, needs an xarray object with dates")
    from_pandas = is_pandas(tmean)
    if isinstance(start, str) and not from_pandas:
        raise TypeError("a date for start needs an xarray or pandas object with dates")
    units = units or (native.crop.unstated_unit if from_pandas else _PLAIN_UNIT)
    parameters, after = _matched_by_label(tmean, axis or 0, parameters, after)
    return develop_series(
        tmean, parameters, axis=axis or 0, units=units, day=day, after=after, out=out, **settings
    )


def _wanted(outputs: str | Collection[str]) -> tuple[str, ...]:
    names = {outputs} if isinstance(outputs, str) else set(outputs)
    if not names or not names.issubset(OUTPUTS):
        raise ValueError(f"outputs is {outputs!r}; expected any of {', '.join(map(repr, OUTPUTS))}")
    return tuple(name for name in OUTPUTS if name in names)


def _matched_by_label(
    tmean: AnyArray, axis: int, parameters: dict[str, AnyArray], after: Development | None
) -> tuple[dict[str, AnyArray], Development | None]:
    """Puts each Series in the order of a DataFrame's cells, and refuses any other labels that disagree."""
    earlier = {"after.final": after.final, "after.first_day": after.first_day} if after else {}
    by_cell = parameters | earlier
    if cells := axes_of(tmean):
        del cells[normalize_axis_index(axis, len(cells), "tmean")]
    if cells:
        by_cell = {name: in_order(value, name, cells[0].labels) for name, value in by_cell.items()}
    check_axes({"tmean": cells} | {name: axes_of(value) for name, value in by_cell.items()})
    if after:
        after = replace(after, final=by_cell.pop("after.final"), first_day=by_cell.pop("after.first_day"))
    return by_cell, after
