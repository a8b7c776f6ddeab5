"""Masks and index arrays."""

from typing import Any

import numpy as np

from hotloop._jit import primitives as p
from hotloop._jit.library.arrays import array, as_axis, asarray
from hotloop._jit.library.registry import FUNCTIONS, defines
from hotloop._jit.library.shapes import along, moveaxis, ravel

_MISMATCH = "a boolean index does not match the shape of the array"


def _count(mask: Any) -> int:
    count = 0
    for i in p.indices(mask.shape):
        count += bool(p.at(mask, i))
    return count


@defines("numpy.nonzero", "ndarray.nonzero")
def nonzero(source: Any) -> Any:
    mask = p.keep(asarray(source))
    count = _count(mask)
    found = tuple(p.allocate((count,), np.int64, False, False) for _ in mask.shape)
    place = 0
    for i in p.indices(mask.shape):
        if p.at(mask, i):
            for k in p.static(range(mask.ndim)):
                p.put(found[k], (place,), i[k])
            place += 1
    return found


def _is_mask(part: Any) -> Any:
    return p.kind(part) == "ndarray" and part.dtype.kind == "b"


def _as_part(part: Any) -> Any:
    if p.kind(part) in ("list", "tuple", "range"):
        return array(part)
    if p.kind(part) == "number" and p.result_type(part).kind == "b":
        p.refuse("a single bool as an index is not supported; convert it with int()")
    p.require(p.kind(part) != "str", "IndexError", "an index of an array must be an int, a slice or an array")
    return p.keep(part)


def _picked_axes(a: Any, index: Any) -> Any:
    """The view with the picked axes first, the picks, and where NumPy puts the axes of those."""
    parts = tuple(_as_part(part) for part in (index if p.kind(index) == "tuple" else (index,)))
    taken = sum(part.ndim if _is_mask(part) else p.kind(part) not in ("None", "Ellipsis") for part in parts)
    p.require(taken <= a.ndim, "IndexError", "too many indices for the array")
    basic: Any = ()
    picks: Any = ()
    axes: Any = ()
    source = 0
    for part in parts:
        if p.kind(part) == "Ellipsis":
            basic, source = basic + (slice(None),) * (a.ndim - taken), source + a.ndim - taken
        elif p.kind(part) in ("None", "slice"):
            basic, source = (*basic, part), source + (part is not None)
        else:
            if _is_mask(part):
                p.require(part.shape == a.shape[source : source + part.ndim], "IndexError", _MISMATCH)
            for pick in nonzero(part) if _is_mask(part) else (part,):
                p.require(
                    p.result_type(pick).kind != "f",
                    "IndexError",
                    "an index array must hold integers or bools",
                )
                basic, picks, axes, source = (
                    (*basic, slice(None)),
                    (*picks, pick),
                    (*axes, len(basic)),
                    source + 1,
                )
    view = a[basic]
    shape = p.common_shape(*picks)
    for pick in picks:
        for k in p.static(range(pick.ndim)):
            extent = pick.shape[-1 - k]
            p.require(
                extent == 1 or extent == shape[-1 - k],
                "IndexError",
                "the index arrays do not broadcast together",
            )
    moved = p.transposed(view, axes + tuple(k for k in range(view.ndim) if k not in axes))
    place = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
    return moved, tuple(p.broadcast(pick, shape) for pick in picks), shape, place


def _picks_first(a: Any, rank: int, place: int) -> Any:
    picked = tuple(range(place, place + rank))
    return p.transposed(a, picked + tuple(k for k in range(a.ndim) if k not in picked))


@defines("ndarray.__getitem__")
def _take(a: Any, index: Any) -> Any:
    if _is_mask(index) and index.ndim == a.ndim:
        mask = p.keep(index)
        p.require(mask.shape == a.shape, "IndexError", _MISMATCH)
        chosen = p.allocate((_count(mask),), a.dtype, False, False)
        count = 0
        for i in p.indices(a.shape):
            if p.at(mask, i):
                p.put(chosen, (count,), p.at(a, i))
                count += 1
        return chosen
    moved, picks, shape, place = _picked_axes(a, index)
    rest = moved.shape[len(picks) :]
    made = p.allocate(rest[:place] + shape + rest[place:], a.dtype, False, False)
    target = _picks_first(made, len(shape), place)
    for i in p.indices(shape):
        target[i] = moved[tuple(p.at(pick, i) for pick in picks)]
    return made if made.ndim > 0 else made[()]


@defines("ndarray.__setitem__")
def _put(a: Any, index: Any, value: Any) -> None:
    if _is_mask(index) and index.ndim == a.ndim and p.kind(value) in ("number", "str"):
        mask = p.keep(index)
        p.require(mask.shape == a.shape, "IndexError", _MISMATCH)
        item = p.allocate((), a.dtype, False, False)
        item[()] = value
        filler = item[()]
        for i in p.indices(a.shape):
            if p.at(mask, i):
                p.put(a, i, filler)
        return
    moved, shared_picks, shape, place = _picked_axes(a, index)
    # Copies, as either may be the array itself. NumPy writes nothing unless every index is in range.
    picks = tuple(pick if p.kind(pick) == "number" else array(pick) for pick in shared_picks)
    for k in p.static(range(len(picks))):
        for i in p.indices(shape):
            p.require(
                -moved.shape[k] <= int(p.at(picks[k], i)) < moved.shape[k],
                "IndexError",
                "an index is out of bounds",
            )
    rest = moved.shape[len(picks) :]
    values = p.broadcast(array(value, a.dtype), rest[:place] + shape + rest[place:])
    source = _picks_first(values, len(shape), place)
    for i in p.indices(shape):
        moved[tuple(p.at(pick, i) for pick in picks)] = source[i]


@defines("numpy.take", "ndarray.take")
def _take_along(a: Any, indices: Any, axis: Any = None) -> Any:
    return ravel(a)[indices] if axis is None else asarray(a)[along(as_axis(axis, asarray(a).ndim), indices)]


@defines("numpy.ix_")
def _open_mesh(*vectors: Any) -> Any:
    mesh: Any = ()
    for k in p.static(range(len(vectors))):
        given = p.keep(asarray(vectors[k]))
        p.require(given.ndim == 1, "ValueError", "a cross index must have one dimension")
        pick = nonzero(given)[0] if _is_mask(given) else given
        mesh = (*mesh, pick[(*(None,) * k, ..., *(None,) * (len(vectors) - 1 - k))])
    return mesh


@defines("numpy.add.at")
def _add_at(a: Any, indices: Any, b: Any) -> None:
    moved, picks, shape, place = _picked_axes(a, indices)
    rest = moved.shape[len(picks) :]
    source = _picks_first(p.broadcast(array(b), rest[:place] + shape + rest[place:]), len(shape), place)
    for i in p.indices(shape):
        position = tuple(p.at(pick, i) for pick in picks)
        moved[position] = moved[position] + source[i]


FUNCTIONS |= {
    "ndarray.__contains__": lambda a, x: bool(np.any(a == x)),
    "numpy.argwhere": lambda a: moveaxis(np.stack(nonzero(a)), 0, 1),
    "numpy.flatnonzero": lambda a: nonzero(ravel(a))[0],
}
