"""Describes xarray objects to the library, whose CF rules then read them as the command reads their files."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from .._arrays import AnyArray
from .._host import KERNEL_DTYPES
from .._native import native
from ._dates import EPOCH, GREGORIAN, dates_in, dates_of, stamps_of

_weather = native.weather
_PACKING = {"scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned"}
_TIME_ZONE = re.compile(r"\d[ T_]\d.*[+-]\d|\d +[+-]\d")


def fields_of(weather: Sequence[Any], dimension: int | str | None, extremes_first: bool) -> list[Field]:
    """The daily mean, or the minimum and the maximum."""
    if not isinstance(weather[0], xr.Dataset):
        # A name such as tmax_f counts only in a Dataset: a DataArray keeps its own through a conversion.
        return [
            Field(array, "", {"": array.variable, **array.coords.variables}, dimension) for array in weather
        ]
    (dataset,) = weather
    variables = {**dataset.data_vars.variables, **dataset.coords.variables}
    described = [_described(name, variable) for name, variable in variables.items()]
    names = list(variables)
    chosen = _weather.choose_among_first(described, len(dataset.data_vars), extremes_first)
    return [Field(dataset[names[place]], names[place], variables, dimension) for place in chosen]


class Field:
    """One series of temperatures, among the variables that it may refer to."""

    def __init__(
        self, array: xr.DataArray, name: Hashable, variables: dict[Hashable, Any], dimension: int | str | None
    ) -> None:
        wanted = array.dims[dimension] if isinstance(dimension, int | np.integer) else dimension
        self.array = array
        self._variables = list(variables.values())
        self._described = [_described(key, variable, wanted) for key, variable in variables.items()]
        self._place = list(variables).index(name)
        self._time_place = _weather.time_of(self._described, self._place)
        named = [name for name in ("time", "day", "date") if name in array.dims]
        if self._time_place is not None:
            wanted = self._variables[self._time_place].dims[0]
        elif wanted is None and len(named) != 1:
            raise ValueError(f"cannot tell which of the dimensions {array.dims} is time; name it with axis=")
        self.time: Hashable = named[0] if wanted is None else wanted
        if array.sizes.get(self.time, 0) == 0:
            raise ValueError(f"tmean has no days along {self.time!r}; its dimensions are {dict(array.sizes)}")

    @property
    def data(self) -> AnyArray:
        data = self.array.data
        if _is_unpacked(self.array.variable) or data.dtype.kind != "i":
            return data
        return data.astype(_weather.stored_dtype(self._described[self._place]), copy=False)

    def with_axes_of(self, other: Field) -> AnyArray:
        order = [self.time if name == other.time else name for name in other.array.dims]
        return self.data.transpose([self.array.dims.index(name) for name in order])

    def encoding(self, units: str | None) -> Any:
        return _weather.Encoding(self._described[self._place], units, _is_unpacked(self.array.variable))

    def latitude(self) -> dict[str, xr.DataArray]:
        place = _weather.latitude_of(self._described, self._place, str(self.time))
        return (
            {} if place is None else {"latitude": xr.decode_cf(xr.Dataset({"": self._variables[place]}))[""]}
        )

    def timeline(self) -> Any:
        if self._time_place is None:
            return None
        time = self._variables[self._time_place]
        place = _weather.bounds_of(self._described, self._time_place)
        calendar, stamps = _stamps(time if place is None else self._variables[place], time)
        return _weather.Timeline(calendar, stamps if place is None else _weather.middles_of(stamps))

    def coordinates_on(self, time: Any) -> Any:
        """Its own, if they give a date for each day of the timeline."""
        if not len(time.readings) and _dates_of(self._variables[self._time_place]) is not None:
            return self.array.coords
        others = {name: value for name, value in self.array.coords.items() if self.time not in value.dims}
        return {self.time: dates_of(time.days, time.calendar)} | others


def _is_unpacked(variable: xr.Variable) -> bool:
    return _PACKING.isdisjoint(variable.attrs)


def _dates_of(variable: xr.Variable) -> Any:
    """Its values in a row, if they are dates of any kind."""
    if variable.dtype.kind not in "MOU" or not variable.size or variable.shape[1:] not in ((), (2,)):
        return None
    labels = xr.IndexVariable("step", variable.data if variable.ndim == 1 else np.ravel(variable)).to_index()
    return labels if isinstance(labels, xr.CFTimeIndex) else dates_in(labels)


def _described(name: Hashable, variable: xr.Variable, time: Hashable | None = None) -> Any:
    """What xarray has decoded, it has moved from the attributes to the encoding."""
    encoding = variable.encoding
    attributes = {key: encoding[key] for key in ("coordinates", "bounds") if key in encoding}
    dtype = variable.dtype
    if _is_unpacked(variable):
        attributes |= {key: encoding[key] for key in _PACKING & encoding.keys()}
        dtype = encoding.get("dtype", dtype)
    for key, value in variable.attrs.items():
        # A range for packed numbers is void once a computation has dropped their scale.
        is_narrow = str(key).startswith("valid_") and np.asarray(value).dtype.str[1:] in (
            "i1",
            "u1",
            "i2",
            "u2",
        )
        if not (is_narrow and variable.dtype.kind == "f" and "dtype" not in encoding):
            attributes[key] = value
    dtype = dtype.newbyteorder("=") if isinstance(dtype := _numpy_dtype(dtype), np.dtype) else None
    if variable.ndim and _dates_of(variable) is not None:
        attributes["units"], dtype = EPOCH, np.dtype(np.float64)
    if time is not None and variable.ndim == 1 and variable.dims != (time,):
        attributes = {key: v for key, v in attributes.items() if not _weather.is_time_units(str(v))}
    described = {str(key): _attribute(value) for key, value in attributes.items() if value is not None}
    dimensions = [*map(str, variable.dims)]
    return _weather.Variable(
        str(name), dimensions, variable.shape, dtype if dtype in KERNEL_DTYPES else None, described
    )


def _numpy_dtype(dtype: Any) -> Any:
    return np.dtype(dtype) if isinstance(dtype, str | type) else dtype


def _attribute(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.number | int | float | list | tuple):
        numbers = np.ravel(np.array(value, object if isinstance(value, list | tuple) else None)).tolist()
        if all(isinstance(number, int | float | np.number) for number in numbers):
            is_floating = any(isinstance(number, float | np.floating) for number in numbers)
            return _weather.Attribute("", [*map(float, numbers)], is_floating)
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return _weather.Attribute(text.encode(errors="replace").decode(), [], False)


def _stamps(variable: xr.Variable, time: xr.Variable) -> tuple[str, Any]:
    """The calendar and the local stamps of a time coordinate or its bounds."""
    stored = {**time.encoding, **time.attrs}
    units, calendar = str(stored.get("units")), str(stored.get("calendar", "standard"))
    if (dates := _dates_of(variable)) is None:
        own = str(variable.attrs.get("units"))
        stamps = _weather.decode_times(
            np.ravel(variable).astype(float), own if _weather.is_time_units(own) else units, calendar
        )
        is_gregorian = (
            _weather.calendar_name(calendar) == "standard" and stamps[:, 0].min() >= _weather.gregorian_reform
        )
        return GREGORIAN if is_gregorian else calendar, stamps
    name, stamps = stamps_of(dates)
    if _TIME_ZONE.search(units):
        # xarray has moved the times to UTC. What it does to the time 0 shows by how much.
        zero = xr.decode_cf(xr.Dataset({"time": ("time", [0], {"units": units, "calendar": calendar})}))
        shift = _weather.decode_times(np.zeros(1), units, calendar) - stamps_of(zero.indexes["time"])[1]
        days, seconds = np.divmod(stamps[:, 1] + shift[0, 1], 86_400)
        stamps = np.stack([stamps[:, 0] + shift[0, 0] + days, seconds], axis=1)
    return name, stamps
