"""Reductions and running results along axes. Each rule takes a function of positions and their shape."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hotloop._jit import primitives as p
from hotloop._jit.library.arrays import array, as_axis, size_of
from hotloop._jit.library.arrays import asarray as _as_any_array
from hotloop._jit.library.elementwise import OF_TWO, into
from hotloop._jit.library.registry import FUNCTIONS, defines
from hotloop._jit.library.shapes import along, moveaxis, ravel

_EMPTY = "an extreme of no elements"
_STRETCH = 512


def _asarray(source: Any) -> Any:
    if p.kind(source) == "pandas":
        p.refuse("NumPy leaves this to pandas, whose rules differ; take the column's .to_numpy() first")
    return _as_any_array(source)


def _axes(a: Any, axis: Any) -> Any:
    if axis is None:
        return tuple(range(a.ndim))
    return tuple(as_axis(k, a.ndim) for k in (axis if p.kind(axis) == "tuple" else (axis,)))


def reduce_along(rule: Any, a: Any, axis: Any, dtype: Any, keepdims: Any) -> Any:
    axes = _axes(a, axis)
    kept = tuple(k for k in range(a.ndim) if k not in axes)
    keeps = p.constant(keepdims, "keepdims")
    if len(kept) == 0 and not keeps:
        return p.cast(rule(lambda i: p.at(a, i), a.shape), dtype)
    order = tuple((kept + axes).index(k) for k in range(a.ndim))
    inner = tuple(a.shape[k] for k in axes)
    made = p.allocate(tuple(a.shape[k] for k in kept), dtype, False, False)
    for outer in p.indices(made.shape):
        p.put(made, outer, rule(lambda i, outer=outer: p.at(a, tuple((outer + i)[k] for k in order)), inner))
    return _with_axes(made, axes, keeps)


def _with_axes(result: Any, axes: Any, keepdims: Any) -> Any:
    if not p.constant(keepdims, "keepdims"):
        return result
    return result[tuple(None if k in axes else slice(None) for k in range(result.ndim + len(axes)))]


def _sum_of_rows(a: Any, axes: Any, along_rows: int, dtype: Any, wide: Any) -> Any:
    """Adds a stretch of each row at a time, so that memory is read in order."""
    others = tuple(k for k in range(a.ndim) if k not in axes and k != along_rows)
    order = tuple((*others, along_rows, *axes).index(k) for k in range(a.ndim))
    kept = tuple(order[k] for k in range(a.ndim) if k not in axes)
    made = p.allocate(tuple(a.shape[k] for k in range(a.ndim) if k not in axes), dtype, False, False)
    columns = a.shape[along_rows]
    for outer in p.independent_indices((*(a.shape[k] for k in others), (columns + _STRETCH - 1) // _STRETCH)):
        first = outer[-1] * _STRETCH
        sums = p.allocate((min(columns - first, _STRETCH),), wide, True, False)
        for inner in p.indices(tuple(a.shape[k] for k in axes)):
            for (j,) in p.independent_indices(sums.shape):
                term = p.at(a, tuple((*outer[:-1], first + j, *inner)[k] for k in order))
                p.put(sums, (j,), p.at(sums, (j,)) + p.cast(p.cast(term, dtype), wide))
        for (j,) in p.independent_indices(sums.shape):
            p.put(made, tuple((*outer[:-1], first + j)[k] for k in kept), p.at(sums, (j,)))
    return made


def _total_type(a: Any, dtype: Any) -> Any:
    if dtype is not None:
        return p.dtype(dtype)
    return a.dtype if a.dtype.kind == "f" else p.dtype(np.uint64 if a.dtype.kind == "u" else np.int64)


def _defines(*names: str) -> Callable[[Any], Any]:
    return defines(*(f"{owner}.{name}" for name in names for owner in ("numpy", "ndarray", "number")))


@_defines("sum")
def total(source: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = False) -> Any:
    a = _asarray(source)
    kind = _total_type(a, dtype)
    wide = p.dtype(float) if kind.kind == "f" else kind
    axes = _axes(a, axis)
    # On a GPU it is neighbouring threads that read in order.
    if not p.has_gpu() and len(axes) > 0 and p.dense_axis(a) >= 0 and p.dense_axis(a) not in axes:
        return into(out, _with_axes(_sum_of_rows(a, axes, p.dense_axis(a), kind, wide), axes, keepdims))

    def rule(element: Any, shape: Any) -> Any:
        so_far = p.cast(0, wide)
        for i in p.indices(shape):
            so_far += p.cast(p.cast(element(i), kind), wide)
        return so_far

    return into(out, reduce_along(rule, a, axis, kind, keepdims))


@_defines("prod")
def _prod(source: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Any:
    a = _asarray(source)
    kind = _total_type(a, dtype)

    def rule(element: Any, shape: Any) -> Any:
        so_far = p.cast(1, kind)
        for i in p.indices(shape):
            so_far *= p.cast(element(i), kind)
        return so_far

    return reduce_along(rule, a, axis, kind, keepdims)


def mean_type(a: Any) -> Any:
    return a.dtype if a.dtype.kind == "f" else p.dtype(float)


def _count(a: Any, axis: Any) -> Any:
    return size_of(tuple(a.shape[k] for k in _axes(a, axis)))


@_defines("mean")
def _mean(source: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Any:
    a = _asarray(source)
    return p.keep(total(a, axis, mean_type(a) if dtype is None else dtype, None, keepdims) / _count(a, axis))


@_defines("var")
def _var(source: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    a = _asarray(source)
    squares = total((a - _mean(a, axis, keepdims=axis is not None)) ** 2, axis, None, None, keepdims)
    return squares / max(_count(a, axis) - ddof, 0)


def _extreme(is_better: Any) -> Any:
    def rule(element: Any, shape: Any) -> Any:
        p.require(size_of(shape) > 0, "ValueError", _EMPTY)
        best, has_nan = element((0,) * len(shape)), False
        for i in p.indices(shape):
            x = element(i)
            if is_better(x, best):
                best = x
            if x.dtype.kind == "f" and x != x:
                has_nan = True
        return p.cast(math.nan, best.dtype) if has_nan else best

    def reduce(source: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
        a = _asarray(source)
        return reduce_along(rule, a, axis, a.dtype, keepdims)

    return reduce


def _place_of_extreme(is_better: Any) -> Any:
    def rule(element: Any, shape: Any) -> Any:
        size = size_of(shape)
        p.require(size > 0, "ValueError", _EMPTY)
        best, place, first_nan, position = element((0,) * len(shape)), 0, size, 0
        for i in p.indices(shape):
            x = element(i)
            if is_better(x, best):
                best, place = x, position
            if x.dtype.kind == "f":
                first_nan = min(first_nan, p.select(x != x, position, size))
            position += 1  # noqa: SIM113
        return first_nan if first_nan < size else place

    return lambda a, axis=None, *, keepdims=False: reduce_along(rule, _asarray(a), axis, np.int64, keepdims)


def _finds(wanted: bool) -> Any:
    def rule(element: Any, shape: Any) -> Any:
        for i in p.indices(shape):
            if bool(element(i)) == wanted:
                return wanted
        return not wanted

    return lambda a, axis=None, *, keepdims=False: reduce_along(rule, _asarray(a), axis, bool, keepdims)


def _running(combine: Any, widens: bool) -> Any:
    def accumulate(source: Any, axis: Any = None, dtype: Any = None) -> Any:
        a = _asarray(source)
        made = array(a, _total_type(a, dtype) if widens or dtype is not None else a.dtype)
        steps = ravel(made) if axis is None else moveaxis(made, axis, 0)
        if steps.ndim == 1 and len(steps) > 0:
            so_far = steps[0]
            for i in range(1, len(steps)):
                steps[i] = so_far = combine(so_far, steps[i])
        for i in range(1, len(steps) if steps.ndim > 1 else 0):
            for j in p.indices(steps.shape[1:]):
                p.put(steps, (i, *j), combine(p.at(steps, (i - 1, *j)), p.at(steps, (i, *j))))
        return steps if axis is None else made

    return accumulate


@defines("numpy.diff")
def _diff(source: Any, n: Any = 1, axis: Any = -1) -> Any:
    a = p.keep(_as_any_array(source))
    k = as_axis(axis, a.ndim)
    later, earlier = a[along(k, slice(1, None))], a[along(k, slice(-1))]
    once = later != earlier if a.dtype.kind == "b" else later - earlier
    return a if p.constant(n, "n") == 0 else once if n == 1 else _diff(once, n - 1, axis)


@defines("numpy.linalg.norm")
def _norm(source: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    given = _as_any_array(source)
    a = given if given.dtype.kind == "f" else 1.0 * given
    if ord is None:
        return np.sqrt(total(a * a, axis, None, None, keepdims))
    if len(_axes(a, axis)) != 1:
        p.refuse("only the Frobenius norm of a matrix is supported")
    if ord == math.inf:
        return _max(abs(a), axis, keepdims=keepdims)
    p.require(ord > 0, "NotImplementedError", "the order of a norm must be positive here")
    return total(abs(a) ** ord, axis, None, None, keepdims) ** (1 / ord)


@defines("numpy.average")
def _average(a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return _mean(a, axis)
    values, shares = _asarray(a), _asarray(weights)
    p.require(
        values.shape == shares.shape, "NotImplementedError", "the weights must have the shape of the array"
    )
    whole = p.keep(total(shares, axis))
    p.require(np.all(whole != 0), "ZeroDivisionError", "Weights sum to zero, can't be normalized")
    return total(1.0 * values * shares, axis) / whole


def _without_nan(a: Any, filler: Any) -> Any:
    return p.fused(lambda x: p.select(x != x, p.cast(filler, x.dtype), x), a)


def _present(a: Any, axis: Any, keepdims: Any) -> Any:
    return total(a == a, axis, mean_type(a), None, keepdims)


@defines("numpy.nanmean")
def _nanmean(source: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    a = _asarray(source)
    return p.keep(total(_without_nan(a, 0), axis, mean_type(a), None, keepdims) / _present(a, axis, keepdims))


@defines("numpy.nanvar")
def _nanvar(source: Any, axis: Any = None, *, ddof: Any = 0) -> Any:
    a = _asarray(source)
    squares = np.where(a == a, (a - _nanmean(a, axis, keepdims=axis is not None)) ** 2, 0)
    freedom = p.keep(_present(a, axis, False) - ddof)
    return p.fused(lambda x, n: x / n if n > 0 else p.cast(math.nan, x.dtype), total(squares, axis), freedom)


def _skipping_nan(extreme: Any, filler: float) -> Any:
    def reduce(source: Any, axis: Any = None) -> Any:
        a = _asarray(source)
        if a.dtype.kind != "f":
            return extreme(a, axis)
        best, count = extreme(_without_nan(a, filler), axis), _present(a, axis, False)
        return p.fused(lambda x, n: x if n > 0 else p.cast(math.nan, x.dtype), best, count)

    return reduce


_max, _min = _extreme(lambda a, b: a > b), _extreme(lambda a, b: a < b)
_METHODS = {
    "all": _finds(False),
    "any": _finds(True),
    "argmax": _place_of_extreme(lambda a, b: a > b),
    "argmin": _place_of_extreme(lambda a, b: a < b),
    "cumprod": _running(OF_TWO["multiply"], True),
    "cumsum": _running(OF_TWO["add"], True),
    "max": _max,
    "min": _min,
    "std": lambda a, axis=None, *, ddof=0, keepdims=False: np.sqrt(
        _var(a, axis, ddof=ddof, keepdims=keepdims)
    ),
}
for _name, _function in _METHODS.items():
    _defines(_name)(_function)


def _from_the_first_axis(function: Any) -> Any:
    return lambda a, axis=0: function(a, axis)


for _name, _function in {"add": total, "multiply": _prod, "maximum": _max, "minimum": _min}.items():
    FUNCTIONS[f"numpy.{_name}.reduce"] = _from_the_first_axis(_function)
    FUNCTIONS[f"numpy.{_name}.accumulate"] = _from_the_first_axis(
        _running(OF_TWO[_name], _name in ("add", "multiply"))
    )
FUNCTIONS |= {
    "numpy.amax": _max,
    "numpy.amin": _min,
    "numpy.count_nonzero": lambda a, axis=None: total(_as_any_array(a) != 0, axis),
    "numpy.nancumsum": lambda a, axis=None: _METHODS["cumsum"](_without_nan(_asarray(a), 0), axis),
    "numpy.nanmax": _skipping_nan(_max, -math.inf),
    "numpy.nanmin": _skipping_nan(_min, math.inf),
    "numpy.nanprod": lambda a, axis=None: _prod(_without_nan(_asarray(a), 1), axis),
    "numpy.nanstd": lambda a, axis=None, *, ddof=0: np.sqrt(_nanvar(a, axis, ddof=ddof)),
    "numpy.nansum": lambda a, axis=None: total(_without_nan(_asarray(a), 0), axis),
    "numpy.ptp": lambda a, axis=None: _max(a, axis) - _min(a, axis),
}
