"""Making arrays, and changing their shape."""

import math
from typing import Any

import numpy as np

from hotloop._jit import primitives as p
from hotloop._jit.library.numbers import as_python
from hotloop._jit.library.registry import FUNCTIONS, defines

_RAGGED = "setting an array element with a sequence: the shape is inhomogeneous"


def as_shape(shape: Any) -> Any:
    if p.kind(shape) == "number":
        return (p.index(shape),)
    if p.static(shape) is None:
        p.refuse("the number of dimensions must be a constant; write the shape as a tuple")
    return tuple(p.index(extent) for extent in shape)


def as_axis(axis: Any, rank: int) -> Any:
    position = p.constant(axis, "an axis")
    p.require(-rank <= position < rank, "ValueError", "an axis is out of bounds")
    return position % rank


def size_of(shape: Any) -> Any:
    size = 1
    for extent in shape:
        size *= extent
    return size


def _new(shape: Any, dtype: Any, is_zeroed: bool, order: str) -> Any:
    return p.allocate(as_shape(shape), float if dtype is None else dtype, is_zeroed, order == "F")


def _fill_type(value: Any) -> Any:
    return p.array_type(p.keep(value))[0][-1]


@defines("numpy.full")
def _full(shape: Any, fill_value: Any, dtype: Any = None, order: str = "C") -> Any:
    made = _new(shape, _fill_type(fill_value) if dtype is None else dtype, False, order)
    made[...] = p.cast(fill_value, made.dtype) if p.is_instance(fill_value, float) else fill_value
    return made


def _like(make: Any) -> Any:
    def like(a: Any, dtype: Any = None, *, shape: Any = None) -> Any:
        model = asarray(a)
        return make(model.shape if shape is None else shape, model.dtype if dtype is None else dtype)

    return like


def _nested_shape(items: Any, rank: int) -> Any:
    if rank == 0:
        return ()
    if p.kind(items) == "ndarray":
        p.require(items.ndim == rank, "ValueError", _RAGGED)
        return items.shape
    p.require(p.kind(items) != "number", "ValueError", _RAGGED)
    if rank > 1:
        p.require(
            len(items) > 0,
            "NotImplementedError",
            "an array of no rows has no known shape; test for an empty list",
        )
    return (len(items), *(_nested_shape(items[0], rank - 1) if rank > 1 else ()))


def _fill(target: Any, items: Any) -> None:
    if p.kind(items) == "ndarray":
        p.require(items.shape == target.shape, "ValueError", _RAGGED)
        target[...] = items
        return
    p.require(p.kind(items) != "number" and len(items) == len(target), "ValueError", _RAGGED)
    position = 0
    for item in items:
        if target.ndim == 1:
            target[position] = item
        else:
            _fill(target[position], item)
        position += 1  # noqa: SIM113


def array(source: Any, dtype: Any = None) -> Any:
    """That of a list has a dtype for every kind of number that the list may have."""
    kind = p.kind(source)
    if kind == "ndarray":
        return astype(source, source.dtype if dtype is None else dtype)
    if kind == "range":
        return arange(source.start, source.stop, source.step, dtype)
    if p.kind(source) == "pandas":
        return array(source.values, dtype)
    items = list(source) if kind == "collections.deque" else p.keep(source)
    found, rank = p.array_type(items)
    made = p.allocate(_nested_shape(items, rank), found[-1] if dtype is None else dtype, False, False)
    if rank == 0:
        made[()] = items
    else:
        _fill(made, items)
    return made


def asarray(source: Any, dtype: Any = None) -> Any:
    if p.kind(source) == "pandas":
        return asarray(source.values, dtype)
    is_ready = p.kind(source) == "ndarray" and (dtype is None or source.dtype == dtype)
    return source if is_ready else array(source, dtype)


def _holds(dtype: Any, items: Any) -> Any:
    if p.kind(items) in ("number", "ndarray"):
        return p.holds(dtype, items)
    return all(_holds(dtype, item) for item in items)


def _exactly(source: Any, dtype: Any = None) -> Any:
    """A list as an array with the dtype and rank of the items that it has, and anything else as it is."""
    if p.kind(source) not in ("list", "tuple", "collections.deque"):
        return source
    items = p.keep(source)
    found, rank = p.array_type(items)
    if len(items) > 0 or (rank == 1 and (dtype is not None or found == (p.dtype(float),))):
        for narrow in found[:-1] if dtype is None else ():
            if _holds(narrow, items):
                return array(items, narrow)
        return array(items, dtype)
    return _new(0, dtype, False, "C")


def taking_arrays(function: Any, count: int) -> Any:
    """The function, with lists among its first arguments converted as NumPy would."""
    return lambda *given, **named: function(*(_exactly(a) for a in given[:count]), *given[count:], **named)


def joining_arrays(join: Any) -> Any:
    """The function, with the lists among what it joins converted as NumPy would."""

    def apply(arrays: Any, *rest: Any, **named: Any) -> Any:
        parts = p.keep(arrays)

        def joined(dtype: Any) -> Any:
            return join(tuple(asarray(part, dtype) for part in parts), *rest, **named)

        has_lists, has_empty = False, False
        for part in parts:
            if p.kind(part) in ("list", "tuple"):
                has_lists, has_empty = True, has_empty or len(part) == 0
        if not has_lists:
            return join(parts, *rest, **named)
        found = p.array_type(parts)[0]
        if found[-1] != np.float64 and has_empty:
            return joined(float)
        for narrow in found[:-1]:
            if not has_empty and _holds(narrow, parts):
                return joined(narrow)
        return joined(found[-1])

    return apply


@defines("numpy.array")
def _array(source: Any, dtype: Any = None, *, copy: Any = True, ndmin: Any = 0) -> Any:
    if copy is not True:
        p.refuse("np.array always copies here; use np.asarray")
    is_nested = p.kind(source) in ("list", "tuple", "collections.deque")
    return _with_rank(
        _exactly(source, dtype) if is_nested else array(source, dtype), p.constant(ndmin, "ndmin")
    )


@defines("ndarray.astype", "numpy.astype")
def astype(a: Any, dtype: Any, *, copy: Any = True) -> Any:
    if not p.constant(copy, "copy") and a.dtype == dtype:
        return a
    if p.kind(dtype) in ("complex", "numpy.complex128", "numpy.complex64"):
        return np.array(a, dtype)
    made = p.allocate(a.shape, dtype, False, False)
    made[...] = a
    return made


def _copy(source: Any, order: str = "C") -> Any:
    a = asarray(source)
    made = _new(a.shape, a.dtype, False, order)
    made[...] = a
    return made


@defines("convert")
def _convert(dtype: Any, x: Any) -> Any:
    """As numpy.int32(x)."""
    if p.kind(x) == "str":
        return _convert(dtype, float(x) if dtype.kind == "f" else int(x))
    if p.kind(x) != "number":
        return array(x, dtype)
    return p.cast(x, dtype) if p.is_numpy(x) or dtype.kind in ("f", "b") else p.cast(0, dtype) + int(x)


@defines("numpy.arange")
def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    first, end = (0, start) if stop is None else (start, stop)
    kind = p.result_type(np.int64, first, end, step) if dtype is None else p.dtype(dtype)
    is_whole = p.result_type(np.int64, first, end, step).kind == "i"
    p.require(step != 0, "ZeroDivisionError", "division by zero")
    count = len(range(first, end, step)) if is_whole else max(math.ceil((end - first) / step), 0)
    made = p.allocate((count,), kind, False, False)
    origin = p.cast(first, kind)
    pace = p.cast(first + step, kind) - origin
    for (i,) in p.indices(made.shape):
        p.put(made, (i,), origin + p.cast(i, kind) * pace)
    return made


@defines("numpy.linspace")
def _linspace(start: Any, stop: Any, num: Any = 50, endpoint: bool = True, *, dtype: Any = None) -> Any:
    if dtype is not None and p.dtype(dtype).kind != "f":
        p.refuse("linspace gives floats here; convert them with astype")
    made = p.allocate((num,), p.result_type(start, stop, 1.0) if dtype is None else dtype, False, False)
    step = (float(stop) - float(start)) / max(num - 1 if endpoint else num, 1)
    for (i,) in p.indices(made.shape):
        p.put(made, (i,), i * step + float(start))
    if endpoint and num > 1:
        made[-1] = stop
    return made


@defines("numpy.eye")
def _eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    made = _new((N, N if M is None else M), dtype, True, "C")
    for i in range(max(-k, 0), min(made.shape[0], made.shape[1] - k)):
        made[i, i + k] = 1
    return made


@defines("numpy.ascontiguousarray")
def contiguous(source: Any, dtype: Any = None) -> Any:
    a = p.keep(asarray(source, dtype))
    return a if p.is_contiguous(a) else a.copy()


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


def _with_rank(source: Any, rank: int) -> Any:
    a = asarray(source)
    return a[(*(None,) * (rank - a.ndim), ...)] if a.ndim < rank else a


@defines("numpy.hstack")
def _hstack(arrays: Any) -> Any:
    parts = tuple(_with_rank(part, 1) for part in arrays)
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
    return tuple(_with_rank(asarray(part, p.result_type(*parts)), 1) for part in parts)


@defines("ndarray.tolist")
def _tolist(a: Any) -> Any:
    return _item(a) if a.ndim == 0 else [_tolist(row) if a.ndim > 1 else as_python(row) for row in a]


@defines("ndarray.item")
def _item(a: Any) -> Any:
    p.require(a.size == 1, "ValueError", "only an array of one element is a single number, or true or false")
    return as_python(p.at(a, (0,) * a.ndim))


@defines("ndarray.__len__")
def _length(a: Any) -> Any:
    p.require(a.ndim > 0, "TypeError", "len() of unsized object")
    return a.shape[0]


@defines("ndarray.fill", "numpy.copyto")
def _fill_with(a: Any, value: Any) -> None:
    a[...] = value


@defines("numpy.fill_diagonal")
def _fill_diagonal(a: Any, val: Any) -> None:
    for i in range(min(a.shape)):
        a[(i,) * a.ndim] = val


class _Limits:
    def __init__(self, dtype: Any) -> None:
        is_wide, bits = dtype.itemsize == 8, 8 * dtype.itemsize
        if dtype.kind == "f":
            self.eps = dtype.type(2.0**-52 if is_wide else 2.0**-23)
            self.tiny = dtype.type(2.0**-1022 if is_wide else 2.0**-126)
            self.max = dtype.type(1.7976931348623157e308 if is_wide else 3.4028234663852886e38)
            self.min = -self.max
        else:
            self.min = 0 if dtype.kind == "u" else -(2 ** (bits - 1))
            self.max = 2**bits - 1 + self.min


FUNCTIONS |= {
    "numpy.empty": lambda shape, dtype=None, order="C": _new(shape, dtype, False, order),
    "numpy.zeros": lambda shape, dtype=None, order="C": _new(shape, dtype, True, order),
    "numpy.ones": lambda shape, dtype=None, order="C": _full(
        shape, 1, float if dtype is None else dtype, order
    ),
}
FUNCTIONS |= {f"numpy.{name}_like": _like(FUNCTIONS[f"numpy.{name}"]) for name in ("empty", "zeros", "ones")}
FUNCTIONS |= dict.fromkeys(("numpy.finfo", "numpy.iinfo"), lambda dtype: _Limits(p.dtype(dtype)))
FUNCTIONS |= {
    "get ndarray.flat": lambda a: a if a.ndim == 1 else reshape(a, -1),
    "get ndarray.itemsize": lambda a: a.dtype.itemsize,
    "get ndarray.real": lambda a: a,
    "get ndarray.size": lambda a: size_of(a.shape),
    "get number.size": lambda a: 1,
    "ndarray.__bool__": lambda a: bool(_item(a)),
    "ndarray.copy": _copy,
    "ndarray.flatten": lambda a: ravel(array(a)),
    "ndarray.reshape": lambda a, *shape: reshape(a, shape[0] if len(shape) == 1 else shape),
    "ndarray.transpose": lambda a, *axes: transpose(
        a, None if len(axes) == 0 else axes[0] if len(axes) == 1 else axes
    ),
    "number.astype": p.cast,
    "numpy.asarray": lambda a, dtype=None: asarray(_exactly(a, dtype), dtype),
    "numpy.atleast_1d": lambda a: _with_rank(a, 1),
    "numpy.atleast_2d": lambda a: _with_rank(a, 2),
    "numpy.broadcast_to": lambda a, shape: p.read_only(p.broadcast(p.keep(asarray(a)), as_shape(shape))),
    "numpy.c_.__getitem__": lambda _, index: np.column_stack(_pieces(index)),
    "numpy.column_stack": lambda arrays: concatenate(
        tuple(asarray(a)[:, None] if asarray(a).ndim == 1 else a for a in arrays), 1
    ),
    "numpy.copy": _copy,
    "numpy.dtype": p.dtype,
    "numpy.fliplr": lambda m: _flip(m, 1),
    "numpy.flipud": lambda m: _flip(m, 0),
    "numpy.full_like": lambda a, fill_value, dtype=None: _full(
        asarray(a).shape, fill_value, asarray(a).dtype if dtype is None else dtype
    ),
    "numpy.identity": lambda n, dtype=float: _eye(n, n, 0, dtype),
    "numpy.isscalar": lambda a: p.kind(a) in ("number", "str"),
    "numpy.ndarray": FUNCTIONS["numpy.empty"],
    "numpy.ndenumerate": lambda a: ((i, p.at(a, i)) for i in p.indices(a.shape)),
    "numpy.ndim": lambda a: asarray(a).ndim,
    "numpy.ndindex": lambda *shape: p.indices(as_shape(shape[0] if len(shape) == 1 else shape)),
    "numpy.r_.__getitem__": lambda _, index: concatenate(_pieces(index)),
    "numpy.result_type": p.result_type,
    "numpy.shape": lambda a: asarray(a).shape,
    "numpy.size": lambda a, axis=None: asarray(a).size if axis is None else asarray(a).shape[axis],
    "numpy.stack": lambda arrays, axis=0: concatenate(tuple(_expand_dims(a, axis) for a in arrays), axis),
    "numpy.vstack": lambda arrays: concatenate(tuple(_with_rank(a, 2) for a in arrays)),
}
FUNCTIONS["numpy.asanyarray"] = FUNCTIONS["numpy.asarray"]
