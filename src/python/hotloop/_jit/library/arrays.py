"""Making arrays, and asking what they hold."""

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


def with_rank(source: Any, rank: int) -> Any:
    a = asarray(source)
    return a[(*(None,) * (rank - a.ndim), ...)] if a.ndim < rank else a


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
    return with_rank(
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
    "get ndarray.itemsize": lambda a: a.dtype.itemsize,
    "get ndarray.real": lambda a: a,
    "get ndarray.size": lambda a: size_of(a.shape),
    "get number.size": lambda a: 1,
    "ndarray.__bool__": lambda a: bool(_item(a)),
    "ndarray.copy": _copy,
    "number.astype": p.cast,
    "numpy.asarray": lambda a, dtype=None: asarray(_exactly(a, dtype), dtype),
    "numpy.copy": _copy,
    "numpy.dtype": p.dtype,
    "numpy.full_like": lambda a, fill_value, dtype=None: _full(
        asarray(a).shape, fill_value, asarray(a).dtype if dtype is None else dtype
    ),
    "numpy.identity": lambda n, dtype=float: _eye(n, n, 0, dtype),
    "numpy.isscalar": lambda a: p.kind(a) in ("number", "str"),
    "numpy.ndarray": FUNCTIONS["numpy.empty"],
    "numpy.ndenumerate": lambda a: ((i, p.at(a, i)) for i in p.indices(a.shape)),
    "numpy.ndim": lambda a: asarray(a).ndim,
    "numpy.ndindex": lambda *shape: p.indices(as_shape(shape[0] if len(shape) == 1 else shape)),
    "numpy.result_type": p.result_type,
    "numpy.shape": lambda a: asarray(a).shape,
    "numpy.size": lambda a, axis=None: asarray(a).size if axis is None else asarray(a).shape[axis],
}
FUNCTIONS["numpy.asanyarray"] = FUNCTIONS["numpy.asarray"]
