"""Crop development: a running index from daily temperatures, and the day on which it passes a threshold."""

from __future__ import annotations

import datetime
import itertools
import sys
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._arrays import AnyArray, Call, Device
from ._kinds import is_a, is_pandas
from ._lazy import is_dask
from ._native import native
from ._pickles import Versioned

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
_OUTPUTS = ("index", "final", "first_day")
_EVERYTHING = (True, True, True)
_PLAIN_UNIT: str = native.crop.plain_unit
_develop_plain = native.crop.develop_plain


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
    outputs: str | Collection[str] = _OUTPUTS,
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
    wanted = _EVERYTHING if outputs is _OUTPUTS else _wanted(outputs)
    values = g, a, th, b, lc, dvi_star, latitude, base, start, threshold
    if device is None and end is None and after is None and out is None:
        fields = _develop_plain(tmean, values, wanted, model, cultivar, axis or 0, units or _PLAIN_UNIT, day)
        if fields is not None:
            return Development(*fields)
    if isinstance(start, datetime.date | np.datetime64):
        raise TypeError(f"start is {start}; expected a day of the year, or a month and day such as '05-01'")
    parameters = dict(zip(native.crop.parameters, values, strict=True))
    names = tuple(itertools.compress(_OUTPUTS, wanted))
    settings: dict[str, Any] = {"model": model, "cultivar": cultivar, "outputs": names, "device": device}

    if is_a(tmean, "xarray", "DataArray", "Dataset"):
        from ._crop_xarray import develop_labelled

        if after is not None or out is not None or day != 0:
            raise TypeError("after, out and day are for plain arrays; pass tmean.data to use them")
        return develop_labelled(tmean, parameters, settings, dimension=axis, end=end, units=units)
    if end is not None or isinstance(axis, str):
        raise TypeError("end, or a name for axis, needs an xarray object with dates")
    from_pandas = is_pandas(tmean)
    if isinstance(start, str) and not from_pandas:
        raise TypeError("a date for start needs an xarray or pandas object with dates")
    units = units or (native.crop.unstated_unit if from_pandas else _PLAIN_UNIT)
    settings |= {"axis": axis or 0, "units": units, "day": day, "after": after}
    if any(map(is_dask, (tmean, *parameters.values()))):
        from ._lazy.crop import develop_lazily

        if out is not None:
            raise TypeError("out cannot be used with Dask arrays; store the lazy result instead")
        return develop_lazily(tmean, parameters, **settings)
    return _develop_array(tmean, parameters, out=out, **settings)


def _wanted(outputs: str | Collection[str]) -> tuple[bool, ...]:
    names = {outputs} if isinstance(outputs, str) else set(outputs)
    if not names or not names.issubset(_OUTPUTS):
        raise ValueError(f"outputs is {outputs!r}; expected any of {', '.join(map(repr, _OUTPUTS))}")
    return tuple(name in names for name in _OUTPUTS)


def _develop_array(
    tmean: AnyArray,
    parameters: dict[str, AnyArray],
    *,
    model: str,
    cultivar: str,
    outputs: tuple[str, ...],
    axis: int,
    units: str,
    day: int,
    after: Development | None,
    out: AnyArray,
    device: Device,
) -> Development:
    call = Call(tmean, *parameters.values(), out, device=device)
    days = call.input(tmean, "tmean")
    if not -days.ndim <= axis < days.ndim:
        raise np.exceptions.AxisError(axis, days.ndim, "tmean")
    axis %= days.ndim
    from_pandas = is_pandas(tmean)
    if from_pandas:
        from ._crop_pandas import by_label, dates_of_days, day_of_start, first_day_of

        dated_day = first_day_of(tmean.axes[axis], after.next_day if after and not day else None)
        day = day or dated_day
        if isinstance(start := parameters["start"], str):
            parameters = parameters | {"start": day_of_start(tmean.axes[axis], day, start, after is not None)}
        if days.ndim == 2:
            labels = tmean.axes[1 - axis]
            parameters = {name: by_label(value, name, labels) for name, value in parameters.items()}
    values = [None if value is None else call.input(value, name) for name, value in parameters.items()]
    earlier = None, None
    if after is not None:
        day, earlier = _resumed(call, after, "first_day" in outputs)
    settings = _wanted(outputs), model, cultivar, axis, units, day
    index, final, first_day = native.crop.develop(
        call.device, days, values, *settings, None if out is None else call.output(out), *earlier
    )

    def by_cell(result: AnyArray) -> AnyArray:
        if result is None:
            return None
        if from_pandas and result.ndim:
            return sys.modules["pandas"].Series(result, tmean.axes[1 - axis])
        return call.result(result)

    if out is None and index is not None:
        out = call.elementwise(index) if from_pandas else call.result(index)
    dates = dates_of_days(tmean.axes[axis], day, first_day) if from_pandas and first_day is not None else None
    return Development(out, by_cell(final), by_cell(first_day), by_cell(dates), day + days.shape[axis])


def _resumed(call: Call, after: Development, with_first_day: bool) -> tuple[int, tuple[Any, Any]]:
    """The next day, and the final index and first day to go on from."""
    if after.next_day is None or after.final is None or (with_first_day and after.first_day is None):
        raise ValueError(
            "after must be a result for a plain array, with final and any first_day to go on from"
        )
    first_day = call.input(after.first_day, "after.first_day") if with_first_day else None
    return after.next_day, (call.input(after.final, "after.final"), first_day)
