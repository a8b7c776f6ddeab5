"""Products of arrays. Large ones go to BLAS."""

from typing import Any

import numpy as np

from hotloop._jit import primitives as p
from hotloop._jit.library.arrays import asarray, ravel
from hotloop._jit.library.elementwise import into
from hotloop._jit.library.reductions import total
from hotloop._jit.library.registry import FUNCTIONS, defines
from hotloop._jit.library.routines import by_numpy

# Below this many multiplications, a call of BLAS takes longer than a loop.
FEWEST_FOR_BLAS = 8000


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
        return by_numpy(name, dtype, rank, a, b)
    p.require(a.shape[-1] == len(b), "ValueError", "the shapes in this product are not aligned")
    if b.ndim == 1:
        return total(a * b, -1, dtype)
    if a.ndim == 1:
        return total(a[:, None] * b, 0, dtype)
    if a.size * b.shape[1] >= FEWEST_FOR_BLAS:
        return by_numpy(name, dtype, 2, a, b)
    return total(a[:, :, None] * b, 1, dtype)


@defines("numpy.cross")
def _cross(first: Any, second: Any) -> Any:
    a, b = p.keep(asarray(first)), p.keep(asarray(second))
    if a.ndim > 1 or b.ndim > 1:
        return by_numpy("numpy.cross", p.result_type(a, b), max(a.ndim, b.ndim), a, b)
    (a0, a1, a2), (b0, b1, b2) = a, b
    return np.array([a1 * b2 - a2 * b1, a2 * b0 - a0 * b2, a0 * b1 - a1 * b0])


@defines("numpy.corrcoef")
def _corrcoef(x: Any, y: Any = None) -> Any:
    a = p.keep(asarray(x, float))
    if y is None or a.ndim > 1:
        return by_numpy("numpy.corrcoef", float, 0 if y is None and a.ndim == 1 else 2, a, y)
    b = p.keep(asarray(y, float))
    p.require(a.shape == b.shape, "ValueError", "the two vectors differ in length")
    u, v = p.keep(a - a.mean()), p.keep(b - b.mean())
    spread_u, spread_v = np.sqrt(u @ u), np.sqrt(v @ v)
    r = np.clip(u @ v / spread_u / spread_v, -1, 1)
    return np.array([[spread_u / spread_u, r], [r, spread_v / spread_v]])


FUNCTIONS |= {
    f"{owner}.dot": lambda a, b, out=None: into(out, _product("numpy.dot", a, b))
    for owner in ("numpy", "ndarray")
}
FUNCTIONS |= {
    "numpy.matmul": lambda a, b, out=None: into(out, _product("numpy.matmul", a, b)),
    "numpy.outer": lambda a, b: ravel(a)[:, None] * ravel(b),
    "numpy.trace": lambda a: total(np.diag(a)),
}
