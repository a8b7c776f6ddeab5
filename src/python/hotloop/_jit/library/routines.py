"""The routines that NumPy already has compiled, such as LAPACK's and sorting, which are left to it.

Each has a rule here that foresees the dtype and rank of its result, or of each of several, from the
arguments that are supported. The binding checks what comes back against that.
"""

from typing import Any

import numpy as np

from hotloop._jit import primitives as p
from hotloop._jit.library.arrays import as_shape, asarray, taking_arrays
from hotloop._jit.library.registry import FUNCTIONS, defines


def _unwrapped(array: Any) -> Any:
    return array if array.ndim > 0 else array[()]


def by_numpy(name: str, dtype: Any, rank: int, *arguments: Any) -> Any:
    return _unwrapped(p.host_array(name, dtype, rank, arguments))


def _routine(name: str, foresee: Any) -> Any:
    def apply(*given: Any, **named: Any) -> Any:
        arguments = p.keep(given)
        foreseen, keywords = foresee(*arguments, **named), tuple((key, named[key]) for key in named)
        if p.kind(foreseen[0]) != "tuple":
            return _unwrapped(p.host_array(name, *foreseen, arguments, keywords))
        results = p.host_object(name, arguments, keywords)
        return tuple(_unwrapped(p.host_array("part", *foreseen[k], results, k)) for k in range(len(foreseen)))

    return apply


def _common(*arrays: Any) -> Any:
    return p.result_type(*(asarray(a) for a in arrays))


def _floats(*arrays: Any) -> Any:
    dtype = _common(*arrays)
    return dtype if dtype.kind == "f" else float


def _rank_along(a: Any, axis: Any) -> Any:
    return 1 if axis is None else np.ndim(a)


def rank_across(a: Any, axis: Any) -> Any:
    return 0 if axis is None else np.ndim(a) - len(as_shape(axis))


def _histogram(a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:
    is_density = density is not None and p.constant(density, "density")
    counted = float if is_density else np.int64 if weights is None else _common(weights)
    return (counted, 1), (_floats(a) if p.kind(bins) in ("number", "str") else _common(bins), 1)


def _unique(
    ar: Any, return_index: Any = False, return_inverse: Any = False, return_counts: Any = False
) -> Any:
    asked = ((return_index, 1), (return_inverse, np.ndim(ar)), (return_counts, 1))
    more = tuple((np.int64, rank) for is_asked, rank in asked if p.constant(is_asked, "an option of unique"))
    return ((asarray(ar).dtype, 1), *more) if more else (asarray(ar).dtype, 1)


def _covariance(m: Any, y: Any = None, rowvar: Any = True, bias: Any = False, ddof: Any = None) -> Any:
    return float, 0 if y is None and np.ndim(m) == 1 else 2


def _gradient(f: Any, *spacings: Any, axis: Any = None, edge_order: Any = 1) -> Any:
    one, count = (_floats(f), np.ndim(f)), np.ndim(f) if axis is None else len(as_shape(axis))
    return one if count == 1 else (one,) * count


def _least_squares(a: Any, b: Any, rcond: Any = None) -> Any:
    dtype = _floats(a, b)
    return (dtype, np.ndim(b)), (dtype, 1), (np.int32, 0), (dtype, 1)


def _singular_values(a: Any, full_matrices: Any = True, compute_uv: Any = True) -> Any:
    values, vectors = (_floats(a), np.ndim(a) - 1), (_floats(a), np.ndim(a))
    return (vectors, values, vectors) if p.constant(compute_uv, "compute_uv") else values


_RULES: dict[str, Any] = {
    "argpartition": lambda a, kth, axis=-1: (np.int64, _rank_along(a, axis)),
    "argsort": lambda a, axis=-1, kind=None: (np.int64, _rank_along(a, axis)),
    "bartlett blackman hamming hanning": lambda M: (float, 1),
    "bincount": lambda x, weights=None, minlength=0: (np.int64 if weights is None else float, 1),
    "convolve correlate": lambda a, v, mode=None: (_common(a, v), 1),
    "cov": _covariance,
    "delete": lambda arr, obj, axis=None: (_common(arr), _rank_along(arr, axis)),
    "digitize": lambda x, bins, right=False: (np.int64, np.ndim(x)),
    "gradient": _gradient,
    "histogram": _histogram,
    "histogram2d": lambda x, y, bins=10, range=None, density=None, weights=None: (
        (float, 2), (_floats(x, y), 1), (_floats(x, y), 1)
    ),
    "inner": lambda a, b: (_common(a, b), max(np.ndim(a) - 1, 0) + max(np.ndim(b) - 1, 0)),
    "insert": lambda arr, obj, values, axis=None: (_common(arr), _rank_along(arr, axis)),
    "intersect1d union1d": lambda ar1, ar2: (_common(ar1, ar2), 1),
    "isin": lambda element, test_elements, *, invert=False: (bool, np.ndim(element)),
    "kron": lambda a, b: (_common(a, b), max(np.ndim(a), np.ndim(b))),
    "lexsort": lambda keys: (np.int64, 1),
    "linalg.cholesky linalg.inv linalg.pinv": lambda a: (_floats(a), np.ndim(a)),
    "linalg.cond linalg.det": lambda a: (_floats(a), np.ndim(a) - 2),
    "linalg.eigh": lambda a: ((_floats(a), np.ndim(a) - 1), (_floats(a), np.ndim(a))),
    "linalg.eigvalsh": lambda a: (_floats(a), np.ndim(a) - 1),
    "linalg.lstsq": _least_squares,
    "linalg.matrix_rank": lambda A, tol=None: (np.int64, np.ndim(A) - 2),
    "linalg.qr": lambda a: ((_floats(a), np.ndim(a)),) * 2,
    "linalg.slogdet": lambda a: ((_floats(a), np.ndim(a) - 2),) * 2,
    "linalg.solve": lambda a, b: (_floats(a, b), np.ndim(b)),
    "linalg.svd": _singular_values,
    "logaddexp.reduce": lambda array, axis=0: (_floats(array), rank_across(array, axis)),
    "nanargmax nanargmin": lambda a, axis=None: (np.int64, rank_across(a, axis)),
    "pad": lambda array, pad_width, mode=None, *, constant_values=0: (_common(array), np.ndim(array)),
    "partition": lambda a, kth, axis=-1: (_common(a), _rank_along(a, axis)),
    "polyfit": lambda x, y, deg, *, w=None: (_floats(x, y), np.ndim(y)),
    "ravel_multi_index": lambda multi_index, dims, mode=None: (np.int64, np.ndim(multi_index[0])),
    "repeat": lambda a, repeats, axis=None: (_common(a), _rank_along(a, axis)),
    "setdiff1d": lambda ar1, ar2: (_common(ar1), 1),
    "sort": lambda a, axis=-1, kind=None: (_common(a), _rank_along(a, axis)),
    "take_along_axis": lambda arr, indices, axis=-1: (_common(arr), np.ndim(indices)),
    "tile": lambda a, reps: (_common(a), max(np.ndim(a), len(as_shape(reps)))),
    "trapezoid": lambda y, x=None, dx=1.0, axis=-1: (
        _floats(y, y if x is None else x), np.ndim(y) - 1
    ),
    "tril triu": lambda m, k=0: (_common(m), max(np.ndim(m), 2)),
    "tril_indices triu_indices": lambda n, k=0, m=None: ((np.int64, 1),) * 2,
    "unique": _unique,
    "unravel_index": lambda indices, shape: ((np.int64, np.ndim(indices)),) * len(as_shape(shape)),
    "unwrap": lambda p, discont=None, axis=-1: (_floats(p), np.ndim(p)),
    "vander": lambda x, N=None, increasing=False: (_common(x, 0), 2),
}  # fmt: skip
for _names, _rule in _RULES.items():
    for _name in _names.split():
        FUNCTIONS[f"numpy.{_name}"] = taking_arrays(_routine(f"numpy.{_name}", _rule), 1)
FUNCTIONS |= {f"ndarray.{name}": FUNCTIONS[f"numpy.{name}"] for name in ("argsort", "repeat")}


@defines("numpy.linalg.matrix_power")
def _matrix_power(a: Any, n: Any) -> Any:
    """The first power is the matrix itself, and not a copy."""
    matrix = p.keep(asarray(a))
    power = by_numpy("numpy.linalg.matrix_power", matrix.dtype, matrix.ndim, matrix, n)
    return matrix if n == 1 else power


@defines("numpy.tensordot")
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    """Its result is an array even if it has no axes."""
    count = p.constant(axes, "axes") if p.kind(axes) == "number" else len(as_shape(axes[0]))
    return p.host_array("numpy.tensordot", _common(a, b), np.ndim(a) + np.ndim(b) - 2 * count, (a, b, axes))


@defines("ndarray.sort")
def _sort(a: Any, axis: Any = -1) -> None:
    p.host("sort", None, a, axis)
