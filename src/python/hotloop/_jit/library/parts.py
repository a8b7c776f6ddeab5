"""Views of the parts of an array, and arrays that are put together from what functions give."""

from typing import Any

import numpy as np

from hotloop._jit import primitives as p
from hotloop._jit.library.arrays import array, as_axis, as_shape, asarray
from hotloop._jit.library.registry import FUNCTIONS, defines
from hotloop._jit.library.routines import by_numpy
from hotloop._jit.library.shapes import along, moveaxis


@defines("numpy.diagonal", "ndarray.diagonal")
def diagonal(source: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Any:
    whole = p.keep(asarray(source))
    i, j = as_axis(axis1, whole.ndim), as_axis(axis2, whole.ndim)
    p.require(i != j, "ValueError", "axis1 and axis2 cannot be the same")
    a = whole[along(i, slice(max(-offset, 0), None))][along(j, slice(max(offset, 0), None))]
    others = tuple(k for k in range(a.ndim) if k not in (i, j))
    shape = (*(a.shape[k] for k in others), min(a.shape[i], a.shape[j]))
    return p.sheared(a, shape, (*((k,) for k in others), (i, j)))


@defines("numpy.diag")
def _diag(v: Any, k: Any = 0) -> Any:
    a = asarray(v)
    return diagonal(a, k) if a.ndim == 2 else by_numpy("numpy.diag", a.dtype, 2, a, k)


@defines("numpy.lib.stride_tricks.sliding_window_view")
def _windows(x: Any, window_shape: Any, axis: Any = None) -> Any:
    a, window = p.keep(asarray(x)), as_shape(window_shape)
    axes = tuple(range(a.ndim)) if axis is None else tuple(as_axis(k, a.ndim) for k in as_shape(axis))
    p.require(len(window) == len(axes), "ValueError", "a window needs one extent for each of its axes")
    starts = tuple(
        a.shape[k] - sum(window[n] - 1 for n in range(len(axes)) if axes[n] == k) for k in range(a.ndim)
    )
    fits = min(window) >= 0 and all(starts[k] > 0 for k in axes)
    p.require(fits, "ValueError", "a window must fit in the array")
    return p.sheared(a, starts + window, tuple((k,) for k in (*range(a.ndim), *axes)))


@defines("numpy.squeeze", "ndarray.squeeze")
def _squeeze(source: Any, axis: Any = None) -> Any:
    if axis is None:
        p.refuse("squeeze needs its axis here, since the number of dimensions must be a constant")
    a = asarray(source)
    axes = tuple(as_axis(k, a.ndim) for k in as_shape(axis))
    p.require(
        all(a.shape[k] == 1 for k in axes), "ValueError", "only an axis of size one can be squeezed out"
    )
    return a[(*(0 if k in axes else slice(None) for k in range(a.ndim)), ...)]


@defines("numpy.array_split")
def _array_split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    a = p.keep(asarray(ary))
    k = as_axis(axis, a.ndim)
    if p.kind(indices_or_sections) == "number":
        count = int(indices_or_sections)
        p.require(count > 0, "ValueError", "the number of sections must be larger than 0")
        each, extra = divmod(a.shape[k], count)
        cuts = [n * each + min(n, extra) for n in range(count + 1)]
    else:
        cuts = [0, *(p.index(cut) for cut in indices_or_sections), a.shape[k]]
    return [a[along(k, slice(cuts[n], cuts[n + 1]))] for n in range(len(cuts) - 1)]


@defines("numpy.split")
def _split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    a = p.keep(asarray(ary))
    is_equal = p.kind(indices_or_sections) != "number" or a.shape[axis] % indices_or_sections == 0
    p.require(is_equal, "ValueError", "array split does not result in an equal division")
    return _array_split(a, indices_or_sections, axis)


@defines("numpy.apply_along_axis")
def _apply_along_axis(func1d: Any, axis: Any, arr: Any, *args: Any, **kwargs: Any) -> Any:
    a = p.keep(asarray(arr))
    k = as_axis(axis, a.ndim)
    series = moveaxis(a, k, -1)
    if a.ndim == 1:
        return np.array(func1d(a, *args, **kwargs))
    others = series.shape[:-1]
    p.require(0 not in others, "ValueError", "cannot apply along an axis when another is empty")
    first = p.keep(np.asarray(func1d(series[(0,) * len(others)], *args, **kwargs)))
    made = p.allocate(others + first.shape, first.dtype, False, False)
    made[(0,) * len(others)] = first
    for i in p.indices(others):
        if sum(i) > 0:
            made[i] = func1d(series[i], *args, **kwargs)
    return p.transposed(made, (*range(k), *range(len(others), made.ndim), *range(k, len(others))))


@defines("numpy.fromiter")
def _fromiter(items: Any, dtype: Any, count: Any = -1) -> Any:
    taken = []
    for item in () if count == 0 else items:
        taken.append(item)
        if len(taken) == count:
            break
    p.require(len(taken) >= count, "ValueError", "iterator too short")
    return array(taken, dtype)


def _grids(dimensions: Any, dtype: Any) -> Any:
    return np.meshgrid(*(np.arange(extent, dtype=dtype) for extent in as_shape(dimensions)), indexing="ij")


FUNCTIONS |= {
    "numpy.dstack": lambda arrays: np.concatenate(
        tuple(a if np.ndim(a) > 2 else np.atleast_2d(a)[:, :, None] for a in arrays), 2
    ),
    "numpy.fromfunction": lambda function, shape, *, dtype=float: function(*_grids(shape, dtype)),
    "numpy.hsplit": lambda ary, parts: _split(ary, parts, 1 if np.ndim(ary) > 1 else 0),
    "numpy.indices": lambda dimensions, dtype=int: np.stack(_grids(dimensions, dtype)),
}
