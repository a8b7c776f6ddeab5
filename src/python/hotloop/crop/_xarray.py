"""`develop` for xarray objects: each season runs as a plain array, and gets its labels back."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .._arrays import AnyArray
from .._host import with_mask
from .._labels import axes_of, check_axes
from .._native import native
from ._cf import Field, fields_of
from ._daily import day_by_day, in_degrees, steps_of, with_gaps_filled
from ._dask import develop_series
from ._dates import GREGORIAN, dates_of, season_numbers, warn_of
from ._development import Development, Settings, refuse_dates

_weather = native.weather


def develop_labelled(
    weather: Sequence[xr.DataArray | xr.Dataset],
    parameters: dict[str, AnyArray],
    stages: Mapping[Any, AnyArray],
    settings: Settings,
    *,
    dimension: int | str | None,
    units: str | None,
    fill_gaps: int,
) -> Development:
    fields = fields_of(weather, dimension, native.crop.needs_extremes(settings.model))
    first, tmean = fields[0], fields[0].array
    cells = tmean.isel({first.time: 0}, drop=True)
    time = first.timeline()
    series = [first.data]
    if len(fields) == 2:
        time = _paired(first, fields[1], time)
        series.append(fields[1].with_axes_of(first))
    if "latitude" not in parameters and native.crop.needs_latitude(settings.model):
        parameters |= first.latitude()
    bounds = {name: parameters.pop(name) for name in ("start", "end") if name in parameters and time}
    parameters = {name: _over_cells(value, name, cells) for name, value in parameters.items()}
    thresholds = [_over_cells(value, "a stage", cells) for value in stages.values()]
    series, settings = in_degrees(
        series,
        [field.encoding(units) for field in fields],
        settings._replace(axis=tmean.dims.index(first.time)),
        keep_fill=not fill_gaps and not (time and len(time.readings)),
    )

    def labelled(name: str, values: AnyArray, **leading: Sequence[Any]) -> Any:
        leading |= {"stage": list(stages)} if stages and name != "final" else {}
        if values is None:
            return None
        return xr.DataArray(values, cells.coords, (*leading, *cells.dims), name).assign_coords(leading)

    if time is None:
        refuse_dates(parameters)
        result = develop_series(
            with_gaps_filled(series, fill_gaps, settings), parameters, thresholds, settings
        )
        index = (
            None if result.index is None else xr.DataArray(result.index, tmean.coords, tmean.dims, "index")
        )
        return Development(index, labelled("final", result.final), labelled("first_day", result.first_day))

    warn_of([time.skipped_days_note("tmean")])
    rule = [_season_day(bounds.get(name), name, cells) for name in ("start", "end")]
    seasons = time.seasons(*rule)
    series = day_by_day(series, time, fill_gaps, settings)
    results, windows = [], []
    for season in seasons:
        start, end = time.cell_days(*rule, season.year)
        offset = int(time.days[0]) - season.new_year
        windows.append(slice(max(season.start - offset, 0), season.last + 1 - offset))
        part = [steps_of(array, settings.axis, windows[-1]) for array in series]
        days = {"start": start, "end": end}
        result = develop_series(part, parameters | days, thresholds, settings, windows[-1].start + offset)
        first_date = not_yet = None
        if result.first_day is not None:
            first_date = _first_dates(result.first_day, time, season)
            not_yet = (result.first_day == -1) & (end > time.days[-1] - season.new_year)
        results.append(Development(result.index, result.final, result.first_day, first_date, None, not_yet))

    def by_season(name: str) -> Any:
        values = [getattr(result, name) for result in results]
        return labelled(
            name, None if values[0] is None else np.stack(values), season=[s.year for s in seasons]
        )

    index = None
    if results[0].index is not None:
        whole = _joined([result.index for result in results], windows, series[0], settings.axis)
        if whole.shape[settings.axis] > len(time.days):
            whole = steps_of(whole, settings.axis, time.days - time.days[0])
        index = xr.DataArray(whole, first.coordinates_on(time), tmean.dims, "index")
    final, first_day, first_date, not_yet = map(by_season, ("final", "first_day", "first_date", "not_yet"))
    return Development(index, final, first_day, first_date, None, not_yet)


def _paired(low: Field, high: Field, time: Any) -> Any:
    """The timeline of two extremes, which must be on one grid."""
    try:
        if set(low.array.dims) - {low.time} != set(high.array.dims) - {high.time}:
            raise ValueError(f"{low.array.dims} and {high.array.dims}")
        xr.align(low.array, high.array, join="exact", copy=False, exclude={low.time, high.time})
        other = high.timeline()
        if (time is None) != (other is None):
            raise ValueError("only one has dates")
        return time and time.paired_with(other)
    except ValueError as error:
        raise ValueError(
            f"the grids of {low.array.name} and {high.array.name} do not match: {error}"
        ) from None


def _joined(pieces: Sequence[AnyArray], windows: Sequence[slice], like: AnyArray, axis: int) -> AnyArray:
    """A cell's index is 0 outside its own season, so that of seasons that overlap is their sum."""
    edges = sorted(
        {0, like.shape[axis], *(edge for window in windows for edge in (window.start, window.stop))}
    )
    parts = []
    for begin, end in itertools.pairwise(edges):
        terms = [
            steps_of(piece, axis, slice(begin - window.start, end - window.start))
            for piece, window in zip(pieces, windows, strict=True)
            if window.start <= begin < window.stop
        ]
        terms = terms or [np.zeros_like(steps_of(like, axis, slice(begin, end)), pieces[0].dtype)]
        parts.append(sum(terms[1:], terms[0]))
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis)


def _first_dates(first_day: AnyArray, time: Any, season: Any) -> AnyArray:
    """The codes -1 and -2 pick the two absent dates at the end of the table."""
    table = dates_of(season.new_year + np.arange(season.last + 3), time.calendar)
    table[-2:] = "NaT" if time.calendar == GREGORIAN else None

    def look_up(day: Any) -> Any:
        return table[np.ravel(day)].reshape(np.shape(day))

    day = xr.Variable([str(axis) for axis in range(np.ndim(first_day))], first_day)
    return xr.apply_ufunc(look_up, day, dask="parallelized", output_dtypes=[table.dtype]).data


def _season_day(value: AnyArray, name: str, cells: xr.DataArray) -> Any:
    """A start or an end. A dimension that the cells lack holds several dates, or the years in `season`."""
    if value is None:
        return _weather.SeasonDay()
    if isinstance(value, pd.Series) and cells.ndim == 0:
        value = value.to_xarray()
    extra = [d for d in value.dims if d not in cells.dims][:1] if isinstance(value, xr.DataArray) else []
    form, numbers = season_numbers(_over_cells(value, name, cells, extra, keep_kind=True), name)
    years = value["season"].values.tolist() if extra == ["season"] and "season" in value.coords else []
    return _weather.SeasonDay(form, numbers if numbers.ndim > cells.ndim else numbers[None], years)


def _over_cells(
    value: AnyArray,
    name: str,
    cells: xr.DataArray,
    leading: Sequence[Hashable] = (),
    *,
    keep_kind: bool = False,
) -> AnyArray:
    """A labelled parameter as a plain array that broadcasts over the cells."""
    if isinstance(value, pd.Series):
        value = (value.rename_axis(cells.dims[0]) if cells.ndim == 1 else value).to_xarray()
    if not isinstance(value, xr.DataArray):
        check_axes({"tmean": axes_of(cells), name: axes_of(value)})
        return np.asarray(value) if keep_kind and isinstance(value, pd.DataFrame) else with_mask(value, name)
    if not set(value.dims) <= {*leading, *cells.dims}:
        raise ValueError(f"{name} has the dimensions {value.dims}; expected some of {cells.dims}")
    try:
        xr.align(value, cells, join="exact", copy=False)
    except ValueError as error:
        raise ValueError(f"the grids of {name} and tmean do not match: {error}") from None
    return value.variable.set_dims((*leading, *cells.dims)).data
