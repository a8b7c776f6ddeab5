"""Turns whatever a user passes into a NumPy array that kernels can read, copying only if it must."""

from __future__ import annotations

import itertools
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._kinds import PLAIN, is_a, is_pandas, kind_of
from ._labels import axes_of, check_axes

KERNEL_DTYPES = frozenset(np.dtype(code) for code in "? i1 i2 i4 i8 u1 u2 u4 u8 f4 f8".split())
LISTS = (list, tuple, deque)
_MOST_DIMENSIONS = 64  # NumPy's limit. It ends the search of a list that holds itself.


def values_and_mask(value: Any, name: str) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """The numbers in `value`, and where they are missing if any is: masked, or pandas' ``NA``."""
    mask = None
    if isinstance(value, LISTS):
        if items := _special_items(value):
            check_axes({f"array {number} of {name}": axes_of(item) for number, item in enumerate(items, 1)})
            value, mask = _split_masks(value, name)
    elif is_a(value, "numpy.ma", "MaskedArray"):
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
    return readable(array, name), mask if mask is not None and (mask := np.asarray(mask)).any() else None


def with_mask(value: Any, name: str) -> Any:
    """For code that goes on with NumPy, which would drop the masks in a list and make NaN of pandas' ``NA``.

    Such a `value` comes back as an array, masked if anything is missing, and any other as it is.
    """
    if not (_special_items(value) if isinstance(value, LISTS) else is_pandas(value)):
        return value
    values, mask = values_and_mask(value, name)
    return values if mask is None else np.ma.MaskedArray(values, mask)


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


def _has_mask_or_labels(item: Any) -> bool:
    return bool(is_a(item, "numpy.ma", "MaskedArray") or _is_nullable_column(item) or axes_of(item))


def _special_items(nested: Any) -> list[Any]:
    """The arrays in nested lists that may have a mask or labels. Only their types are read in a long list."""
    found: list[Any] = []
    level = nested
    for _ in range(_MOST_DIMENSIONS):
        types = set(map(type, level))
        if not all(kind in PLAIN or issubclass(kind, (*LISTS, np.generic, str)) for kind in types):
            found += filter(_has_mask_or_labels, level)
        are_lists = [issubclass(kind, LISTS) for kind in types]
        if not any(are_lists):
            break
        lists = level if all(are_lists) else (item for item in level if isinstance(item, LISTS))
        level = list(itertools.chain.from_iterable(lists))
    return found


def _split_masks(item: Any, name: str) -> tuple[Any, Any]:
    """The values and the masks of nested lists, each nested as they are."""
    if isinstance(item, LISTS):
        pairs = [_split_masks(part, name) for part in item]
        return [values for values, _ in pairs], [mask for _, mask in pairs]
    if item is np.ma.masked:
        return False, True  # Its own float64 would make floats of the integers beside it.
    values, mask = values_and_mask(item, name) if _has_mask_or_labels(item) else (item, None)
    return values, np.zeros(np.shape(values), bool) if mask is None else mask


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
