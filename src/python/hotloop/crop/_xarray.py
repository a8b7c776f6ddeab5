"""`develop` for xarray objects: each season runs as a plain array, and gets its labels back."""

from __future__ import annotations

import datetime
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .._host import with_mask
from .._labels import axes_of, check_axes
from .._native import native
from ._dask import develop_series
from ._development import Development
from ._pandas import dates_in

_ENCODING = {"scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned"}


def develop_labelled(
    weather: xr.DataArray | xr.Dataset,
    parameters: dict[str, Any],
    settings: dict[str, Any],
    *,
    dimension: int | str | None,
    end: str | None,
    units: str | None,
) -> Development:
    if isinstance(weather, xr.Dataset):
        tmean, units = _daily_mean(weather, units)
    else:
        tmean, units = _temperatures(weather, units)
    time, dates = _time_of(tmean, dimension)
    if isinstance(weather, xr.Dataset) and dates is not None:
        dates = _within_bounds(weather, time, dates)
    cells = tmean.isel({time: 0}, drop=True)
    if parameters["latitude"] is None and settings["model"].lower() == "staged":
        parameters["latitude"] = _latitude_of(cells)
    parameters = {name: _over_cells(value, name, cells) for name, value in parameters.items()}
    settings = settings | {"axis": tmean.get_axis_num(time), "units": units, "after": None}

    if dates is None:
        if end is not None or isinstance(parameters["start"], str):
            raise TypeError("end, or a date for start, needs an xarray object with dates")
        result = develop_series(tmean.data, parameters, day=0, **settings)
        index, final, first_day = result.index, result.final, result.first_day
        return Development(
            _like(tmean, index, "index"), _like(cells, final, "final"), _like(cells, first_day, "first_day")
        )
    return _develop_seasons(tmean, time, dates, cells, parameters, settings, end or "12-31")


def _develop_seasons(
    tmean: xr.DataArray,
    time: Hashable,
    dates: Any,
    cells: xr.DataArray,
    parameters: dict[str, Any],
    settings: dict[str, Any],
    end: str,
) -> Development:
    start = parameters["start"]
    start_date = start if isinstance(start, str) else None
    start_days = None if start_date else start
    days, seasons = native.crop.seasons(
        getattr(dates, "calendar", "proleptic_gregorian"),
        np.stack([dates.year, dates.month, dates.day], axis=1),
        start_date,
        None if start_days is None else int(np.nanmin(start_days)),
        end,
    )

    results, pieces, done = [], [], 0
    series = tmean.variable
    for season in seasons:
        steps = slice(season.begin_step, season.end_step)
        present = days[steps] - season.new_year
        every_day = np.arange(present[0], season.last + 1)
        part = series[{time: steps}]
        if has_gaps := len(present) < len(every_day):
            nearest = np.searchsorted(present, every_day, side="right") - 1
            part = part[{time: nearest}].where(xr.Variable([time], present[nearest] == every_day))
        first = season.start if start_days is None else start_days
        results.append(
            develop_series(part.data, parameters | {"start": first}, day=int(present[0]), **settings)
        )
        if results[-1].index is not None:
            index = xr.Variable(series.dims, results[-1].index)
            pieces.append(xr.zeros_like(series[{time: slice(done, steps.start)}], index.dtype))
            pieces.append(index[{time: present - present[0]}] if has_gaps else index)
            done = steps.stop

    def by_season(name: str, values: list[Any]) -> Any:
        if values[0] is None:
            return None
        stacked = xr.Variable.concat([xr.Variable(cells.dims, value) for value in values], "season")
        return xr.DataArray(stacked, coords=cells.coords, name=name).assign_coords(
            season=[s.year for s in seasons]
        )

    whole = None
    if pieces:
        pieces.append(xr.zeros_like(series[{time: slice(done, None)}], pieces[0].dtype))
        pieces = [piece for piece in pieces if piece.sizes[time]]
        whole = (pieces[0] if len(pieces) == 1 else xr.Variable.concat(pieces, time)).data
    first_dates = [
        None if result.first_day is None else _dates_of(result.first_day, dates, days, season)
        for result, season in zip(results, seasons, strict=True)
    ]
    return Development(
        _like(tmean, whole, "index"),
        by_season("final", [result.final for result in results]),
        by_season("first_day", [result.first_day for result in results]),
        by_season("first_date", first_dates),
    )


def _dates_of(first_day: Any, dates: Any, days: Any, season: Any) -> Any:
    """Days of a season as dates of the kind in `dates`; the codes -1 and -2 pick the two absent ones."""
    if isinstance(dates, pd.DatetimeIndex):
        table = np.full(season.last + 3, "NaT", "datetime64[s]")
        table[:-2] = (season.new_year + np.arange(season.last + 1)).astype("datetime64[D]")
    else:
        midnight = dates[0].replace(hour=0, minute=0, second=0, microsecond=0)
        ahead = int(season.new_year - days[0])
        table = np.array(
            [*(midnight + datetime.timedelta(ahead + day) for day in range(season.last + 1)), None, None]
        )

    def look_up(day: Any) -> Any:
        return table[np.ravel(day)].reshape(np.shape(day))

    day = xr.Variable([str(axis) for axis in range(np.ndim(first_day))], first_day)
    return xr.apply_ufunc(look_up, day, dask="parallelized", output_dtypes=[table.dtype]).data


def _like(model: xr.DataArray, values: Any, name: str) -> xr.DataArray | None:
    return None if values is None else xr.DataArray(values, model.coords, model.dims, name)


def _decoded(array: xr.DataArray) -> xr.DataArray:
    """The same, for a file that was opened without unpacking its numbers or its times."""
    raw_times = any(" since " in str(coordinate.attrs.get("units")) for coordinate in array.coords.values())
    if not raw_times and _ENCODING.isdisjoint(array.attrs):
        return array
    return xr.decode_cf(array.to_dataset(name="tmean"))["tmean"]


def _text_attributes(array: xr.DataArray) -> dict[str, str]:
    return {str(key): str(value) for key, value in array.attrs.items()}


def _temperatures(array: xr.DataArray, units: str | None, name: Hashable = "") -> tuple[xr.DataArray, str]:
    """Degrees, with NaN on missing days, and their unit.

    A name such as tmax_f counts only if it is given: a DataArray keeps its own through a conversion.
    """
    step = 1.0
    if units is None:
        units, step = native.crop.units_of(str(name), _text_attributes(array))
    array = _decoded(array)
    least, most = _valid_range(array)
    if np.isfinite([least, most]).any():
        array = array.where((array >= least) & (array <= most))
    return array if step == 1 else array.astype(np.float64) * step, units


def _valid_range(array: xr.DataArray) -> tuple[float, float]:
    """In unpacked numbers. xarray leaves the attributes as the file has them, and masks nothing by them."""
    attributes, encoding = array.attrs, array.encoding
    both = np.ravel(attributes.get("valid_range", ()))
    given = dict(zip(("valid_min", "valid_max"), both, strict=True)) if len(both) == 2 else {}
    given |= {key: np.ravel(attributes[key])[0] for key in ("valid_min", "valid_max") if key in attributes}
    stored = np.dtype(encoding.get("dtype", array.dtype))
    scale, offset = float(encoding.get("scale_factor", 1)), float(encoding.get("add_offset", 0))
    bounds = [-np.inf, np.inf]
    for key, value in given.items():
        is_upper, bound, is_integer = key == "valid_max", float(value), value.dtype.kind in "iu"
        if is_integer and value.itemsize <= 2 and stored.kind == "f" and "dtype" not in encoding:
            continue  # It is meant for packed numbers, and a computation has dropped their scale.
        if is_integer and bound < 0 and str(encoding.get("_Unsigned")).lower() == "true":
            bound += 2.0 ** (8 * stored.itemsize)
        if stored.kind != "f" and not is_integer:  # Floats on packed integers are unpacked already.
            is_upper, bound = is_upper == (scale > 0), round((bound - offset) / scale)
        if stored.kind != "f":  # Halfway to the next integer, which no rounding reaches.
            bound += 0.5 if is_upper else -0.5
        bounds[is_upper == (scale > 0)] = bound * scale + offset
    return bounds[0], bounds[1]


def _daily_mean(weather: xr.Dataset, units: str | None) -> tuple[xr.DataArray, str]:
    arrays = list(weather.data_vars.values())
    described = [(str(array.name), _text_attributes(array)) for array in arrays]
    chosen = [arrays[position] for position in native.crop.choose_variables(described)]
    extremes, own_units = zip(*(_temperatures(array, units, array.name) for array in chosen), strict=True)
    if len(chosen) == 1:
        return extremes[0], own_units[0]
    low, high = chosen
    if set(low.dims) != set(high.dims):
        raise ValueError(f"the grids of {low.name} and {high.name} do not match: {low.dims} and {high.dims}")
    units = own_units[0]
    if units != own_units[1]:
        units = native.crop.unstated_unit if native.crop.unstated_unit in own_units else "Celsius"
        extremes = tuple(map(_in_celsius, extremes, own_units))
    scale, offset, coldest, hottest = native.crop.unit_facts(units)
    limits = {"least": (coldest - offset) / scale, "most": (hottest - offset) / scale}
    return xr.apply_ufunc(_middle, *extremes, kwargs=limits, dask="parallelized"), units


def _in_celsius(array: xr.DataArray, units: str) -> Any:
    scale, offset, _, _ = native.crop.unit_facts(units)
    return array * scale + offset


def _middle(low: Any, high: Any, *, least: float, most: float) -> Any:
    """An impossible minimum or maximum is passed on in place of the mean, so that the model reports it."""
    precision = np.float32 if low.dtype == high.dtype == np.float32 else np.float64
    mean = np.add(low, high, dtype=precision)
    mean /= 2
    for extreme in (high, low):
        if (unlike_air := (extreme < least) | (extreme > most)).any():
            mean = np.where(unlike_air, extreme, mean)
    return mean


def _within_bounds(weather: xr.Dataset, time: Hashable, dates: Any) -> Any:
    """Some files stamp a day with its end, which is the next day. The middle of its bounds is safe."""
    name = weather[time].attrs.get("bounds") or weather[time].encoding.get("bounds")
    if name not in weather.variables or weather[name].shape != (len(dates), 2):
        return dates
    bounds = weather[name] if weather[name].dtype.kind in "MO" else xr.decode_cf(weather[[name]])[name]
    begin, end = bounds.to_numpy().T
    return type(dates)(begin + (end - begin) / 2)


def _time_of(tmean: xr.DataArray, wanted: int | str | None) -> tuple[Hashable, Any]:
    """The dimension of time, and its dates if it has any."""
    dated: dict[Hashable, Any] = {}
    for name, coordinate in tmean.coords.items():
        if coordinate.ndim == 1 and coordinate.dtype.kind in "MOU":
            labels = coordinate.to_index()
            labels = labels if isinstance(labels, xr.CFTimeIndex) else dates_in(labels)
            if labels is not None and (name == coordinate.dims[0] or coordinate.dims[0] not in tmean.indexes):
                dated.setdefault(coordinate.dims[0], labels)
    if wanted is None:
        named = [name for name in ("time", "day", "date") if name in tmean.dims]
        found = list(dated) if len(dated) == 1 else named
        if len(found) != 1:
            raise ValueError(f"cannot tell which of the dimensions {tmean.dims} is time; name it with axis=")
        time = found[0]
    else:
        time = wanted if isinstance(wanted, str) else tmean.dims[wanted]
    if tmean.sizes.get(time, 0) == 0:
        raise ValueError(f"tmean has no days along {time!r}; its dimensions are {dict(tmean.sizes)}")
    return time, dated.get(time)


def _latitude_of(cells: xr.DataArray) -> xr.DataArray | None:
    for name, coordinate in cells.coords.items():
        if str(name).lower() in ("lat", "latitude") or coordinate.attrs.get("standard_name") == "latitude":
            return coordinate
    return None


def _over_cells(value: Any, name: str, cells: xr.DataArray) -> Any:
    """A labelled parameter as a plain array that broadcasts over the cells."""
    if isinstance(value, pd.Series):
        value = (value.rename_axis(cells.dims[0]) if cells.ndim == 1 else value).to_xarray()
    if not isinstance(value, xr.DataArray):
        check_axes({"tmean": axes_of(cells), name: axes_of(value)})
        return with_mask(value, name)
    if not set(value.dims) <= set(cells.dims):
        raise ValueError(f"{name} has the dimensions {value.dims}; expected some of {cells.dims}")
    try:
        xr.align(value, cells, join="exact", copy=False)
    except ValueError as error:
        raise ValueError(f"the grids of {name} and tmean do not match: {error}") from None
    return value.variable.set_dims(cells.dims).data
