"""Products, and the routines that NumPy already has compiled: BLAS, LAPACK and sorting."""

from typing import Any

import numpy as np

from hotloop._jit import primitives as p
from hotloop._jit.library.arrays import as_axis, as_shape, asarray, ravel
from hotloop._jit.library.elementwise import into
from hotloop._jit.library.reductions import total
from hotloop._jit.library.registry import FUNCTIONS, defines

# Below this many multiplications, a call of BLAS takes longer than a loop.
_FEWEST_FOR_BLAS = 8000


def _by_numpy(name: str, dtype: Any, rank: int, *arguments: Any) -> Any:
    result = p.host_array(name, dtype, rank, *arguments)
    return result if rank > 0 else result[()]


def _product(name: str, first: Any, second: Any) -> Any:
    a, b = asarray(first), asarray(second)
    # An expression is computed first if each of its elements serves more than once.
    a, b = p.keep(a) if b.ndim > 1 else a, p.keep(b) if a.ndim > 1 else b
    dtype = p.result_type(a, b)
    if a.ndim == 0 or b.ndim == 0:
        p.require(name == "numpy.dot", "ValueError", "matmul does not take a single number")
        return a * b
    if a.ndim > 2 or b.ndim > 2:
        rank = (
            a.ndim + b.ndim - 2 if name == "numpy.dot" else max(a.ndim, b.ndim) - (min(a.ndim, b.ndim) == 1)
        )
        return _by_numpy(name, dtype, rank, a, b)
    p.require(a.shape[-1] == len(b), "ValueError", "the shapes in this product are not aligned")
    if b.ndim == 1:
        return total(a * b, -1, dtype)
    if a.ndim == 1:
        return total(a[:, None] * b, 0, dtype)
    if a.size * b.shape[1] >= _FEWEST_FOR_BLAS:
        return _by_numpy(name, dtype, 2, a, b)
    return total(a[:, :, None] * b, 1, dtype)


@defines("numpy.cross")
def _cross(first: Any, second: Any) -> Any:
    a, b = p.keep(asarray(first)), p.keep(asarray(second))
    if a.ndim > 1 or b.ndim > 1:
        return _by_numpy("numpy.cross", p.result_type(a, b), max(a.ndim, b.ndim), a, b)
    (a0, a1, a2), (b0, b1, b2) = a, b
    return np.array([a1 * b2 - a2 * b1, a2 * b0 - a0 * b2, a0 * b1 - a1 * b0])


@defines("numpy.corrcoef")
def _corrcoef(x: Any, y: Any = None) -> Any:
    a = p.keep(asarray(x, float))
    if y is None or a.ndim > 1:
        return _by_numpy("numpy.corrcoef", float, 0 if y is None and a.ndim == 1 else 2, a, y)
    b = p.keep(asarray(y, float))
    p.require(a.shape == b.shape, "ValueError", "the two vectors differ in length")
    u, v = p.keep(a - a.mean()), p.keep(b - b.mean())
    spread_u, spread_v = np.sqrt(u @ u), np.sqrt(v @ v)
    r = np.clip(u @ v / spread_u / spread_v, -1, 1)
    return np.array([[spread_u / spread_u, r], [r, spread_v / spread_v]])


@defines("ndarray.sort")
def _sort(a: Any, axis: Any = -1) -> None:
    p.host("sort", None, a, axis)


def _float_type(*arrays: Any) -> Any:
    dtype = p.result_type(*arrays)
    return dtype if dtype.kind == "f" else float


def _along_axis(name: str, dtype: Any) -> Any:
    def apply(source: Any, axis: Any = -1, kind: Any = None) -> Any:
        a = asarray(source)
        return _by_numpy(
            name, a.dtype if dtype is None else dtype, 1 if axis is None else a.ndim, a, axis, kind
        )

    return apply


def _of_matrices(name: str, fewer_axes: int) -> Any:
    return lambda a: _by_numpy(name, _float_type(asarray(a)), asarray(a).ndim - fewer_axes, a)


def _of_diagonals(name: str) -> Any:
    def apply(source: Any, k: Any = 0) -> Any:
        a = asarray(source)
        return _by_numpy(name, a.dtype, 3 - a.ndim if name == "numpy.diag" else max(a.ndim, 2), a, k)

    return apply


@defines("numpy.tile")
def _tile(source: Any, reps: Any) -> Any:
    a = asarray(source)
    return _by_numpy("numpy.tile", a.dtype, max(a.ndim, len(as_shape(reps))), a, reps)


def _quantile(name: str) -> Any:
    def apply(source: Any, q: Any, axis: Any = None) -> Any:
        a = asarray(source, float) if asarray(source).dtype.kind != "f" else asarray(source)
        if a.dtype != np.float64:
            p.refuse("quantiles are of float64 here; convert the array with astype")
        return _by_numpy(name, float, np.ndim(q) + (0 if axis is None else a.ndim - 1), a, q, axis)

    return apply


@defines("numpy.median")
def _median(source: Any, axis: Any = None) -> Any:
    a = asarray(source)
    return _by_numpy(
        "numpy.median", _float_type(a), 0 if axis is None else a.ndim - 1, a, axis and as_axis(axis, a.ndim)
    )


@defines("numpy.histogram")
def _histogram(a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:
    data = p.keep(asarray(a))
    counted = (
        float if density is not None and density else np.int64 if weights is None else asarray(weights).dtype
    )
    edges = _float_type(data) if p.kind(bins) == "number" else asarray(bins).dtype
    counts = _by_numpy("numpy.histogram 0", counted, 1, data, bins, range, density, weights)
    return counts, _by_numpy("numpy.histogram_bin_edges", edges, 1, data, bins, range)


@defines("numpy.bincount")
def _bincount(x: Any, weights: Any = None, minlength: Any = 0) -> Any:
    return _by_numpy("numpy.bincount", np.int64 if weights is None else float, 1, x, weights, minlength)


@defines("numpy.unique")
def _unique(source: Any, *, return_counts: Any = False) -> Any:
    a = p.keep(asarray(source))
    values = _by_numpy("numpy.unique", a.dtype, 1, a)
    if not p.constant(return_counts, "return_counts"):
        return values
    return values, _by_numpy("numpy.unique 1", np.int64, 1, a, False, False, True)


def _sliding(name: str, default: str) -> Any:
    return lambda a, v, mode=default: _by_numpy(name, p.result_type(asarray(a), asarray(v)), 1, a, v, mode)


FUNCTIONS |= {
    f"{owner}.dot": lambda a, b, out=None: into(out, _product("numpy.dot", a, b))
    for owner in ("numpy", "ndarray")
}
FUNCTIONS |= {f"{owner}.argsort": _along_axis("numpy.argsort", np.int64) for owner in ("numpy", "ndarray")}
FUNCTIONS |= {
    f"numpy.linalg.{name}": _of_matrices(f"numpy.linalg.{name}", 0) for name in ("inv", "pinv", "cholesky")
}
FUNCTIONS |= {f"numpy.{name}": _of_diagonals(f"numpy.{name}") for name in ("triu", "tril", "diag")}
FUNCTIONS |= {f"numpy.{name}": _quantile(f"numpy.{name}") for name in ("percentile", "quantile")}
FUNCTIONS |= {
    "numpy.convolve": _sliding("numpy.convolve", "full"),
    "numpy.correlate": _sliding("numpy.correlate", "valid"),
    "numpy.cov": lambda m, y=None: _by_numpy(
        "numpy.cov", float, 0 if y is None and np.ndim(m) == 1 else 2, m, y
    ),
    "numpy.digitize": lambda x, bins, right=False: _by_numpy(
        "numpy.digitize", np.int64, np.ndim(x), x, bins, right
    ),
    "numpy.linalg.det": _of_matrices("numpy.linalg.det", 2),
    "numpy.linalg.eigvalsh": _of_matrices("numpy.linalg.eigvalsh", 1),
    "numpy.linalg.solve": lambda a, b: _by_numpy(
        "numpy.linalg.solve", _float_type(asarray(a), asarray(b)), np.ndim(b), a, b
    ),
    "numpy.matmul": lambda a, b, out=None: into(out, _product("numpy.matmul", a, b)),
    "numpy.outer": lambda a, b: ravel(a)[:, None] * ravel(b),
    "numpy.repeat": lambda a, repeats, axis=None: _by_numpy(
        "numpy.repeat", asarray(a).dtype, 1 if axis is None else np.ndim(a), a, repeats, axis
    ),
    "numpy.sort": _along_axis("numpy.sort", None),
    "numpy.trace": lambda a: total(np.diag(a)),
}
