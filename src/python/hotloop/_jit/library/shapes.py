"""Changing the shape of arrays, and joining them."""

from typing import Any

import numpy as np

from hotloop._jit import primitives as p
from hotloop._jit.library.arrays import (
    arange,
    array,
    as_axis,
    as_shape,
    asarray,
    contiguous,
    size_of,
    with_rank,
)
from hotloop._jit.library.registry import FUNCTIONS, defines


@defines("numpy.reshape")
def reshape(source: Any, shape: Any) -> Any:
    a, wanted = p.keep(asarray(source)), as_shape(shape)
    known = size_of(tuple(1 if extent < 0 else extent for extent in wanted))
    unknown = sum(extent < 0 for extent in wanted)
    fits = a.size == known if unknown == 0 else unknown == 1 and known > 0 and a.size % known == 0
    p.require(fits, "ValueError", "cannot reshape an array into this shape")
    extents = tuple(a.size // known if extent < 0 else extent for extent in wanted)
    if a.ndim == 1 and len(wanted) == 2 and p.is_constant(wanted[1]) and wanted[1] == 1:
        return a[:, None]
    # NumPy may find a view where this copies, so a write to the copy must not pass unnoticed.
    return p.reshaped(a, extents) if p.is_contiguous(a) else p.read_only(p.reshaped(a.copy(), extents))


@defines("numpy.ravel", "ndarray.ravel")
def ravel(a: Any) -> Any:
    whole = contiguous(a)
    return p.reshaped(whole, (whole.size,))


@defines("numpy.transpose", "get ndarray.T")
def transpose(source: Any, axes: Any = None) -> Any:
    a = asarray(source)
    return p.transposed(
        a, tuple(range(a.ndim - 1, -1, -1)) if axes is None else tuple(as_axis(k, a.ndim) for k in axes)
    )


@defines("numpy.moveaxis")
def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    moved, place = as_axis(source, a.ndim), as_axis(destination, a.ndim)
    others = tuple(k for k in range(a.ndim) if k != moved)
    return p.transposed(a, (*others[:place], moved, *others[place:]))


@defines("numpy.swapaxes", "ndarray.swapaxes")
def _swapaxes(a: Any, axis1: Any, axis2: Any) -> Any:
    i, j = as_axis(axis1, a.ndim), as_axis(axis2, a.ndim)
    return p.transposed(a, tuple(j if k == i else i if k == j else k for k in range(a.ndim)))


def along(axis: int, index: Any) -> Any:
    """The index that takes `index` of one axis, and all of those before."""
    return (*(slice(None),) * axis, index)


@defines("numpy.expand_dims")
def _expand_dims(source: Any, axis: Any) -> Any:
    a = asarray(source)
    return a[along(as_axis(axis, a.ndim + 1), None)]


@defines("numpy.concatenate")
def concatenate(arrays: Any, axis: Any = 0) -> Any:
    parts = tuple(p.keep(asarray(part)) for part in arrays)
    p.require(len(parts) > 0, "ValueError", "need at least one array to concatenate")
    first = parts[0]
    k = as_axis(axis, first.ndim)
    total = 0
    for part in parts:
        is_alike = part.shape[:k] == first.shape[:k] and part.shape[k + 1 :] == first.shape[k + 1 :]
        p.require(
            is_alike and part.ndim == first.ndim, "ValueError", "the arrays differ in their other dimensions"
        )
        total += part.shape[k]
    made = p.allocate(
        (*first.shape[:k], total, *first.shape[k + 1 :]), p.array_type(parts)[0][-1], False, False
    )
    start = 0
    for part in parts:
        made[along(k, slice(start, start + part.shape[k]))] = part
        start += part.shape[k]
    return made


@defines("numpy.hstack")
def _hstack(arrays: Any) -> Any:
    parts = tuple(with_rank(part, 1) for part in arrays)
    return concatenate(parts, 0 if parts[0].ndim == 1 else 1)


@defines("numpy.append")
def _append(arr: Any, values: Any, axis: Any = None) -> Any:
    return concatenate((ravel(arr), ravel(values))) if axis is None else concatenate((arr, values), axis)


@defines("numpy.flip")
def _flip(source: Any, axis: Any = None) -> Any:
    a, backwards = asarray(source), slice(None, None, -1)
    return a[(backwards,) * a.ndim if axis is None else along(as_axis(axis, a.ndim), backwards)]


@defines("numpy.roll")
def _roll(source: Any, shift: Any, axis: Any = None) -> Any:
    a = p.keep(asarray(source))
    if axis is None:
        return p.reshaped(_roll(ravel(a), shift, 0), a.shape)
    k = as_axis(axis, a.ndim)
    cut = a.shape[k] - shift % max(a.shape[k], 1)
    return concatenate((a[along(k, slice(cut, None))], a[along(k, slice(cut))]), k)


@defines("numpy.meshgrid")
def _meshgrid(*vectors: Any, indexing: str = "xy") -> Any:
    rank = len(vectors)
    axes = tuple(1 - k if k < 2 <= rank and indexing == "xy" else k for k in range(rank))
    shape = tuple(len(vectors[axes[k]]) for k in range(rank))
    spread = tuple(asarray(vectors[k])[(slice(None), *(None,) * (rank - 1 - axes[k]))] for k in range(rank))
    return tuple(p.broadcast(vector, shape).copy() for vector in spread)


@defines("numpy.mgrid.__getitem__")
def _mgrid(_: Any, parts: Any) -> Any:
    if p.kind(parts) == "slice":
        return arange(parts.start or 0, parts.stop, 1 if parts.step is None else parts.step)
    return np.stack(_meshgrid(*(_mgrid(None, part) for part in parts), indexing="ij"))


def _pieces(index: Any) -> Any:
    """What `r_` and `c_` join, in the dtype that they share. Python's numbers do not widen that."""
    parts = tuple(
        _mgrid(None, part)
        if p.kind(part) == "slice"
        else part
        if p.kind(part) == "number"
        else np.asarray(part)
        for part in (index if p.kind(index) == "tuple" else (index,))
    )
    return _in_one_dtype(*parts)


def _in_one_dtype(*parts: Any) -> Any:
    return tuple(with_rank(asarray(part, p.result_type(*parts)), 1) for part in parts)


FUNCTIONS |= {
    "get ndarray.flat": lambda a: a if a.ndim == 1 else reshape(a, -1),
    "ndarray.flatten": lambda a: ravel(array(a)),
    "ndarray.reshape": lambda a, *shape: reshape(a, shape[0] if len(shape) == 1 else shape),
    "ndarray.transpose": lambda a, *axes: transpose(
        a, None if len(axes) == 0 else axes[0] if len(axes) == 1 else axes
    ),
    "numpy.atleast_1d": lambda a: with_rank(a, 1),
    "numpy.atleast_2d": lambda a: with_rank(a, 2),
    "numpy.broadcast_to": lambda a, shape: p.read_only(p.broadcast(p.keep(asarray(a)), as_shape(shape))),
    "numpy.c_.__getitem__": lambda _, index: np.column_stack(_pieces(index)),
    "numpy.column_stack": lambda arrays: concatenate(
        tuple(asarray(a)[:, None] if asarray(a).ndim == 1 else a for a in arrays), 1
    ),
    "numpy.fliplr": lambda m: _flip(m, 1),
    "numpy.flipud": lambda m: _flip(m, 0),
    "numpy.r_.__getitem__": lambda _, index: concatenate(_pieces(index)),
    "numpy.stack": lambda arrays, axis=0: concatenate(tuple(_expand_dims(a, axis) for a in arrays), axis),
    "numpy.vstack": lambda arrays: concatenate(tuple(with_rank(a, 2) for a in arrays)),
}
