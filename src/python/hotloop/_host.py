"""Turns whatever a user passes into a NumPy array that kernels can read, copying only if it must."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._kinds import is_a, kind_of

KERNEL_DTYPES = frozenset(np.dtype(code) for code in "? i1 i2 i4 i8 u1 u2 u4 u8 f4 f8".split())


def values_and_mask(value: Any, name: str) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """The numbers in `value`, and where they are missing if any is: masked, or pandas' ``NA``."""
    mask = None
    if is_a(value, "numpy.ma", "MaskedArray"):
        value, mask = value.data, np.ma.getmask(value)
    elif _is_nullable_column(value):
        mask = np.asarray(value.isna())
        dtype = value.dtype.numpy_dtype
        value = value.to_numpy(dtype, na_value=dtype.type(0)) if mask.any() else value.to_numpy(dtype)
    elif is_a(value, "pandas", "DataFrame") and any(hasattr(dtype, "numpy_dtype") for dtype in value.dtypes):
        columns = [values_and_mask(column, name) for _, column in value.items()]
        mask = np.stack([np.zeros(len(value), bool) if gaps is None else gaps for _, gaps in columns]).T
        value = np.stack([numbers for numbers, _ in columns]).T
    try:
        array = kind_of(value).on_host(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array of numbers: {error}") from None
    if isinstance(value, (list, tuple)) and array.dtype == np.float64 and _rounds_integers(value, array):
        raise OverflowError(f"{name} holds integers that do not all fit in one type of 64 bits")
    return readable(array, name), np.asarray(mask) if mask is not None and mask.any() else None


def readable(array: NDArray[Any], name: str) -> NDArray[Any]:
    """`array`, or a copy if it is unaligned, in foreign byte order or of a type that kernels lack."""
    if array.dtype in KERNEL_DTYPES:
        return array if array.flags.aligned else array.copy(order="K")
    if array.dtype == object:
        array = _unboxed(array, name)
    dtype = array.dtype.newbyteorder("=") if array.dtype.kind in "biuf" else array.dtype
    if dtype in KERNEL_DTYPES:
        return array.astype(dtype)
    if np.can_cast(dtype, np.float32):  # float16, bfloat16 and smaller
        return array.astype(np.float32)
    raise TypeError(f"{name} holds {dtype}; expected bool, integers, or floats of up to 64 bits")


def _is_nullable_column(value: Any) -> bool:
    is_column = is_a(value, "pandas", "Series", "Index") or is_a(
        value, "pandas.api.extensions", "ExtensionArray"
    )
    if not is_column or not hasattr(value.dtype, "numpy_dtype"):
        return False
    # The wrapper round a plain NumPy column has that attribute too, but its NaN is a number.
    return value.dtype.numpy_dtype.kind in "biuf" and not isinstance(value.dtype.na_value, float)


def _rounds_integers(items: Any, array: NDArray[np.float64]) -> bool:
    """NumPy makes floats of a list that needs both int64 and uint64."""
    return bool((array >= 2.0**63).any()) and all(isinstance(i, int) for i in np.array(items, object).flat)


def _unboxed(array: NDArray[np.object_], name: str) -> NDArray[Any]:
    for item in array.flat:
        if not isinstance(item, (int, float, np.number, np.bool_)):
            raise TypeError(f"{name} holds a {type(item).__name__}, {item!r:.40}; expected numbers")
    unboxed = np.array(array.tolist()).reshape(array.shape)
    if unboxed.dtype == object:
        raise OverflowError(f"{name} holds an integer that does not fit in 64 bits")
    return unboxed
