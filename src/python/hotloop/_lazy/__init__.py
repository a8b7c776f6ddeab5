"""Dask arrays and xarray objects. Each module here is imported only once such an argument has come."""

from .._kinds import is_a


def is_dask(value: object) -> bool:
    return is_a(value, "dask.array", "Array")


def is_xarray(value: object) -> bool:
    return is_a(value, "xarray", "DataArray", "Dataset")
