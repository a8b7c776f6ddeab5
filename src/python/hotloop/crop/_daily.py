"""From stored numbers to a temperature for each day. The rules are the library's; Dask arrays stay lazy."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._arrays import AnyArray, Call
from .._lazy import is_dask
from .._native import native
from ._development import Settings

_DAILY_STATISTICS = {1: ["tmean"], 2: ["tmin", "tmax"]}


def _precision(*arrays: AnyArray) -> np.dtype[Any]:
    return np.dtype(np.float32 if all(array.dtype == np.float32 for array in arrays) else np.float64)


def in_degrees(
    series: Sequence[AnyArray], encodings: Sequence[Any], settings: Settings, *, keep_fill: bool
) -> tuple[list[AnyArray], Settings]:
    """In one unit, with NaN on missing days. With `keep_fill` a fill value may be left to the model."""
    units = encodings[0].unit_beside(encodings[-1])
    fills = {encoding.fill_value_if_plain(units) for encoding in encodings}
    if keep_fill and len(fills) == 1 and not math.isnan(fill := fills.pop()):
        return list(series), settings._replace(units=units, fill_value=fill)
    precision = np.dtype(np.float64) if any(e.is_packed for e in encodings) else _precision(*series)

    def unpacked(array: AnyArray, encoding: Any) -> AnyArray:
        if encoding.is_plain(units):
            return array
        if is_dask(array):
            return array.map_blocks(_unpacked, encoding, units, precision, meta=np.empty(0, precision))
        return _unpacked(array, encoding, units, precision)

    return list(map(unpacked, series, encodings)), settings._replace(units=units)


def _unpacked(stored: AnyArray, encoding: Any, units: str, precision: np.dtype[Any]) -> AnyArray:
    array = Call(stored, device="cpu").input(stored, "tmean")
    return native.weather.unpacked(array, encoding, units, precision)


def _run(kernel: Callable[..., Any], array: AnyArray, *arguments: Any) -> AnyArray:
    call = Call(array)
    return call.result(kernel(call.device, call.input(array, "tmean"), *arguments))


def _filled(array: AnyArray, axis: int, most_days: int, units: str) -> AnyArray:
    return _run(native.weather.fill_gaps, array, axis, most_days, units)


def with_gaps_filled(series: Sequence[AnyArray], most_days: int, settings: Settings) -> list[AnyArray]:
    if most_days not in range(367):
        raise ValueError(f"fill_gaps is {most_days}; expected 0 to 366 days")
    most_days = int(most_days)

    def filled(array: AnyArray) -> AnyArray:
        if not is_dask(array):
            return _filled(array, settings.axis, most_days, settings.units)
        axis = settings.axis % array.ndim
        options = {"axis": axis, "most_days": most_days, "units": settings.units}
        depth = {axis: min(most_days, array.shape[axis])}
        return array.map_overlap(_filled, depth, "none", meta=np.empty(0, _precision(array)), **options)

    return list(map(filled, series)) if most_days else list(series)


def _daily_values(array: AnyArray, axis: int, readings: Any, *rules: Any) -> AnyArray:
    if not is_dask(array):
        return _run(native.weather.daily_values, array, axis, readings, *rules)
    # Each block holds whole days.
    firsts = np.unique(np.searchsorted(readings[:, 0], np.cumsum([0, *array.chunks[axis][:-1]])))
    pieces = []
    for days in np.split(readings, firsts[firsts < len(readings)][1:]):
        part = steps_of(array, axis, slice(days[0, 0], days[-1, 1])).rechunk({axis: -1})
        chunks = (*part.chunks[:axis], (len(days),), *part.chunks[axis + 1 :])
        meta = np.empty(0, _precision(array))
        pieces.append(
            part.map_blocks(_daily_values, axis, days - days[0, 0], *rules, chunks=chunks, meta=meta)
        )
    return np.concatenate(pieces, axis)


def steps_of(array: AnyArray, axis: int, steps: Any) -> AnyArray:
    return array[(slice(None),) * axis + (steps,)]


def day_by_day(series: Sequence[AnyArray], time: Any, fill_gaps: int, settings: Settings) -> list[AnyArray]:
    """A value for each day from the first of the timeline to its last. Days that it lacks are missing."""
    axis, days = settings.axis, time.days
    if len(readings := time.readings):
        if native.crop.needs_extremes(settings.model):
            series = [series[0], series[-1]]
        series = [
            _daily_values(array, axis, readings, time.fewest_readings, statistic, settings.units)
            for array, statistic in zip(series, _DAILY_STATISTICS[len(series)], strict=True)
        ]
    if days[-1] - days[0] >= len(days):
        every_day = np.arange(days[0], days[-1] + 1)
        nearest = np.searchsorted(days, every_day)
        present = (days[nearest] == every_day).reshape(-1, *[1] * (series[0].ndim - axis - 1))
        series = [np.where(present, steps_of(array, axis, nearest), np.nan) for array in series]
    return with_gaps_filled(series, fill_gaps, settings)
