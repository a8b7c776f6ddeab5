"""Medians and quantiles, by selection. They need no GIL, so a loop around them gets threads."""

import math
from typing import Any

import numpy as np

from hotloop._jit import primitives as p
from hotloop._jit.library.arrays import asarray, size_of, taking_arrays
from hotloop._jit.library.reductions import mean_type, reduce_along
from hotloop._jit.library.registry import FUNCTIONS
from hotloop._jit.library.routines import by_numpy, rank_across


def _neighbours(items: Any, count: int, place: int) -> Any:
    """The items that sorting would put at `place` and after it, by Hoare's FIND."""
    low, high, draw = 0, count - 1, 1
    while low < high:
        draw = draw * 48271 % 2147483647  # A pivot at a fixed place would take ages on data with one peak.
        pivot, i, j = items[low + (draw * min(high - low, 2**31) >> 31)], low, high
        while i <= j:
            while items[i] < pivot:
                i += 1
            while pivot < items[j]:
                j -= 1
            if i <= j:
                items[i], items[j] = items[j], items[i]
                i, j = i + 1, j - 1
        low, high = i if j < place else low, j if place < i else high
    following = items[min(place + 1, count - 1)]
    for k in range(place + 2, count):
        following = min(following, items[k])
    return items[place], following


def _middle(items: Any, count: int) -> Any:
    low, high = _neighbours(items, count, (count - 1) // 2)
    return low if count % 2 == 1 else (low + high) / 2


def _interpolated(items: Any, count: int, share: float) -> Any:
    """From the nearer neighbour, as NumPy does."""
    position = (count - 1) * share
    place = math.floor(position)
    (low, high), part = _neighbours(items, count, place), position - place
    return low + (high - low) * part if part < 0.5 else high - (high - low) * (1 - part)


def _of_ordered(statistic: Any, a: Any, axis: Any, keepdims: Any, skips_nan: bool) -> Any:
    dtype = mean_type(a)

    def rule(element: Any, shape: Any) -> Any:
        items, count = p.allocate((size_of(shape),), dtype, False, False), 0
        for i in p.indices(shape):
            x = p.cast(element(i), dtype)
            p.put(items, (count,), x)
            count += bool(x == x)
        has_none = count == 0 or (count < len(items) and not skips_nan)
        return p.cast(math.nan, dtype) if has_none else statistic(items, count)

    return reduce_along(rule, a, axis, dtype, keepdims)


def _median(skips_nan: bool) -> Any:
    return lambda a, axis=None, *, keepdims=False: _of_ordered(_middle, asarray(a), axis, keepdims, skips_nan)


def _quantile(name: str, whole: int, skips_nan: bool) -> Any:
    def quantile(source: Any, q: Any, axis: Any = None, *, method: str = "linear") -> Any:
        a = asarray(source)
        if a.dtype == np.float32:
            p.refuse("quantiles are of float64 here; convert the array with astype")
        if a.dtype != np.float64 or p.kind(q) != "number" or method != "linear":
            return by_numpy(name, float, np.ndim(q) + rank_across(a, axis), a, q, axis, None, False, method)
        p.require(0 <= q <= whole, "ValueError", "a quantile must lie from 0 to 1, and a percentile to 100")
        p.require(skips_nan or a.size > 0, "IndexError", "a quantile of no elements")
        share = float(q) / whole
        return _of_ordered(lambda items, count: _interpolated(items, count, share), a, axis, False, skips_nan)

    return quantile


for _prefix, _skips_nan in (("numpy.", False), ("numpy.nan", True)):
    FUNCTIONS[f"{_prefix}median"] = taking_arrays(_median(_skips_nan), 1)
    for _name, _whole in ((f"{_prefix}quantile", 1), (f"{_prefix}percentile", 100)):
        FUNCTIONS[_name] = taking_arrays(_quantile(_name, _whole, _skips_nan), 1)
