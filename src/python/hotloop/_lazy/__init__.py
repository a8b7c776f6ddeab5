"""Dask arrays and xarray objects. Each module here is imported only once such an argument has come."""

from collections.abc import Iterable

from .._kinds import PLAIN, is_a


def any_lazy_or_labelled(values: Iterable[object]) -> bool:
    return any(type(value) not in PLAIN and (is_dask(value) or is_xarray(value)) for value in values)


def is_dask(value: object) -> bool:
    return is_a(value, "dask.array", "Array")


def is_xarray(value: object) -> bool:
    return is_a(value, "xarray", "DataArray", "Dataset")
