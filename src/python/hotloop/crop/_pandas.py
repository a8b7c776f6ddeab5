"""`develop` for pandas objects: one season, whose results get the labels back."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.array_utils import normalize_axis_index

from .._arrays import AnyArray, Call
from .._labels import axes_of, check_axes, in_order
from .._native import native
from ._daily import day_by_day, in_degrees, steps_of, with_gaps_filled
from ._dates import GREGORIAN, Form, dates_in, dates_of, season_numbers, stamps_of, warn_of
from ._development import Development, Settings, refuse_dates
from ._memory import develop_in_memory

_weather = native.weather


def develop_frame(
    frames: Sequence[Any],
    parameters: dict[str, AnyArray],
    stages: Mapping[Any, AnyArray],
    settings: Settings,
    *,
    units: str | None,
    fill_gaps: int,
    day: int,
    after: Development | None,
    out: AnyArray,
) -> Development:
    check_axes({"tmin": axes_of(frames[0]), "tmax": axes_of(frames[-1])})
    names = [""] * len(frames)
    if len(frames) == 1 and (station := _columns_of_one_station(frames[0], settings)):
        table = _by_date(frames[0])
        names, frames = station, [table[name] for name in station]
    axis = normalize_axis_index(settings.axis, frames[0].ndim, "tmean")
    labels = frames[0].axes[axis]
    cells = frames[0].axes[1 - axis] if frames[0].ndim == 2 else None
    if cells is not None:
        parameters = {name: _matched(value, name, cells) for name, value in parameters.items()}
        stages = {name: _matched(value, "a stage", cells) for name, value in stages.items()}
    if after is not None and cells is not None:
        first_day = after.first_day[cells] if stages and isinstance(after.first_day, pd.DataFrame) else None
        first_day = _matched(after.first_day, "after.first_day", cells) if first_day is None else first_day
        after = replace(after, final=_matched(after.final, "after.final", cells), first_day=first_day)

    encodings = [_weather.Encoding(_weather.Variable(name, [], (), None, {}), units, False) for name in names]
    series = [Call(frame).input(frame, "tmean") for frame in frames]
    series, settings = in_degrees(series, encodings, settings._replace(axis=axis), keep_fill=False)
    dates = dates_in(labels) if len(labels) else None
    time = None
    if dates is None:
        refuse_dates(parameters)
        series = with_gaps_filled(series, fill_gaps, settings)
    else:
        time = _weather.Timeline(*stamps_of(dates))
        day = day or _first_day(time, after)
        warn_of(_notes(time, series, axis, cells))
        series = day_by_day(series, time, fill_gaps, settings)
        parameters = parameters | _season_days(
            parameters, time, after.next_day or 0 if after else day, after is not None
        )
    result = develop_in_memory(series, parameters, [*stages.values()], settings, day, after, out)

    def labelled(values: AnyArray, by_stage: bool = bool(stages)) -> AnyArray:
        axes = [pd.Index(stages, name="stage")] * by_stage + [cells] * (cells is not None)
        return values if values is None or not axes else _labelled(values, axes)

    index, first_date, not_yet = result.index, None, None
    if time is not None and result.first_day is not None:
        assert result.next_day is not None
        first_day, last = np.asarray(result.first_day), dates_of(time.days[-1], GREGORIAN)
        first_date = dates_of(time.days[-1] + 1 + (first_day - result.next_day), GREGORIAN)
        first_date = np.where(first_day < 0, np.datetime64("NaT", "s"), first_date)[()]
        ends_later = (
            np.asarray(parameters["end"]) >= result.next_day
            if "end" in parameters
            else not pd.Timestamp(last[()]).is_year_end
        )
        not_yet = (first_day == -1) & ends_later
    if out is None and index is not None:
        if time is not None and index.shape[axis] > len(time.days):
            index = steps_of(index, axis, time.days - time.days[0])
        if time is not None and len(time.readings):
            labels = pd.DatetimeIndex(dates_of(time.days, GREGORIAN), name=labels.name)
        index = _labelled(index, [labels] if cells is None else [cells, labels] if axis else [labels, cells])
    final = labelled(result.final, False)
    return Development(
        index, final, labelled(result.first_day), labelled(first_date), result.next_day, labelled(not_yet)
    )


def _labelled(values: AnyArray, axes: Sequence[Any]) -> Any:
    return (pd.Series if len(axes) == 1 else pd.DataFrame)(values, *axes, copy=False)


def _columns_of_one_station(frame: Any, settings: Settings) -> list[Any]:
    """Those to use, if the frame has columns of a minimum and a maximum."""
    if frame.ndim == 2 and settings.axis in (0, -2) and frame.columns.inferred_type == "string":
        columns = list(frame.columns), frame.count().tolist()
        if _weather.has_extremes(columns[0]):
            chosen = _weather.choose_columns(*columns, native.crop.needs_extremes(settings.model))
            return list(frame.columns[chosen])
    return []


def _by_date(table: Any) -> Any:
    """A table as `read_csv` gives it has its dates in a column. Only they show gaps, or further stations."""
    levels = map(table.index.get_level_values, range(table.index.nlevels))
    for labels in (*levels, *(pd.Index(column) for _, column in table.items())):
        if labels.dtype.kind == "i" and (labels > 10_000_000).all():
            with suppress(ValueError):
                return table.set_axis(pd.to_datetime(labels.astype(str), format="%Y%m%d"))
        if len(labels) and dates_in(labels) is not None:
            return table.set_axis(labels)
    return table


def _matched(value: AnyArray, name: str, cells: Any) -> AnyArray:
    """Puts a Series in the order of the cells, and refuses any other labels that disagree."""
    value = in_order(value, name, cells)
    check_axes({"tmean": axes_of(cells.to_series()), name: axes_of(value)})
    return value


def _notes(time: Any, series: Sequence[AnyArray], axis: int, cells: Any) -> list[str]:
    notes = [time.skipped_days_note("tmean")]
    if not len(time.readings) and any(np.isnan(array).any() for array in series):
        stations = ["tmean"] if cells is None else [repr(label) for label in cells]
        notes += time.missing_days_notes(stations, *(np.moveaxis(series[i], axis, 0) for i in (0, -1)))
    return notes


def _first_day(time: Any, after: Development | None) -> int:
    """The day of the year of the first row. It must follow on from any earlier result."""
    if time.days[-1] - time.days[0] >= 366:
        raise ValueError(
            "tmean spans more than a year; to_xarray() gives a season a year, to_numpy() one long one"
        )
    first = pd.Timestamp(dates_of(time.days[0], GREGORIAN)[()])
    day = int(first.day_of_year) - 1
    if after and after.next_day is not None and abs(math.remainder(after.next_day - day, 365.25)) >= 1:
        raise ValueError(
            f"tmean begins on {first.date()}, day {day}; after goes on with day {after.next_day}"
        )
    return day


def _season_days(parameters: Mapping[str, AnyArray], time: Any, day: int, is_resumed: bool) -> dict[str, Any]:
    """Any start and end that are dates as numbers, where the first row is `day`.

    A month and day lies in the year of day 0, unless the rows begin after it and reach it in the next.
    """
    given = {name: season_numbers(parameters[name], name) for name in ("start", "end") if name in parameters}
    if all(form == Form.day_of_year for form, _ in given.values()):
        return {}
    if is_resumed and "start" not in given:
        raise ValueError("to go on from after, a date for end needs a start too")
    rule = [
        _weather.SeasonDay(given[name][0], given[name][1][None], [])
        if name in given
        else _weather.SeasonDay()
        for name in ("start", "end")
    ]
    day_zero = time.days[0] - day
    year = dates_of(day_zero, GREGORIAN).astype("datetime64[Y]")
    first, second = (
        np.stack(time.cell_days(*rule, 1970 + int(y.astype(int))))
        + (y.astype("datetime64[D]").astype(int) - day_zero)
        for y in (year, year + np.timedelta64(1, "Y"))
    )
    is_reached = (first[0] < day) & (second[0] <= time.days[-1] - day_zero) & (not is_resumed)
    start, end = np.where(np.isnan(first[0]) | is_reached, second, first)
    return {name: {"start": start, "end": end}[name] for name in given}
