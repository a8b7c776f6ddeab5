"""Products of arrays. Large ones go to BLAS."""

from typing import Any

import numpy as np

from hotloop._jit import primitives as p
from hotloop._jit.library.arrays import asarray
from hotloop._jit.library.elementwise import into
from hotloop._jit.library.parts import diagonal
from hotloop._jit.library.reductions import total
from hotloop._jit.library.registry import defines
from hotloop._jit.library.routines import by_numpy
from hotloop._jit.library.shapes import ravel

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


_COMMA, _DASH, _SPACE, _DOT = b",- ."


def _terms(codes: Any) -> Any:
    if _COMMA not in codes:
        return (codes,)
    return (codes[: codes.index(_COMMA)], *_terms(codes[codes.index(_COMMA) + 1 :]))


@defines("numpy.einsum")
def _einsum(subscripts: Any, *operands: Any, optimize: Any = False) -> Any:
    """One nest of loops over all labels, in which each operand stands still along those that it lacks."""
    codes = tuple(code for code in p.codes_of(subscripts, "the subscripts") if code != _SPACE)
    if _DOT in codes:
        p.refuse("einsum takes no ellipsis here; give each axis a letter")
    given = codes[: codes.index(_DASH)] if _DASH in codes else codes
    terms, arrays = _terms(given), tuple(p.keep(asarray(a)) for a in operands)
    used = tuple(given[k] for k in range(len(given)) if given[k] != _COMMA and given.index(given[k]) == k)
    if _DASH not in codes and any(given.count(code) == 1 for code in used):
        p.refuse("einsum needs the labels of its result here, after '->'")
    kept = codes[len(given) + 2 :]
    labels = kept + tuple(code for code in used if code not in kept)
    if len(arrays) == 1 and len(kept) == len(labels):
        p.refuse("einsum gives no views here; use transpose or diagonal")
    are_alike = tuple(len(term) for term in terms) == tuple(a.ndim for a in arrays)
    p.require(are_alike and len(labels) == len(used), "ValueError", "the subscripts do not fit the operands")
    extents = tuple((terms[n][k], a.shape[k]) for n, a in enumerate(arrays) for k in range(a.ndim))
    shape = tuple(max(extent for code, extent in extents if code == label) for label in labels)
    for code, extent in extents:
        if extent != shape[labels.index(code)]:
            p.require(extent != 1, "NotImplementedError", "einsum does not broadcast here")
            p.require(False, "ValueError", "the axes of one label differ in length")
    product: Any = True
    for n in p.static(range(len(arrays))):
        moves = tuple(tuple(k for k in range(len(terms[n])) if terms[n][k] == label) for label in labels)
        product = product * p.cast(1, p.result_type(*arrays)) * p.sheared(arrays[n], shape, moves)
    return total(product, tuple(range(len(kept), len(labels))), p.result_type(*arrays))


@defines("numpy.trace", "ndarray.trace")
def _trace(a: Any, offset: Any = 0) -> Any:
    return total(diagonal(a, offset), -1)


@defines("numpy.vdot")
def _vdot(a: Any, b: Any) -> Any:
    return _product("numpy.dot", ravel(a), ravel(b))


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


@defines("numpy.dot", "ndarray.dot")
def _dot(a: Any, b: Any, out: Any = None) -> Any:
    return into(out, _product("numpy.dot", a, b))


@defines("numpy.matmul")
def _matmul(a: Any, b: Any, out: Any = None) -> Any:
    return into(out, _product("numpy.matmul", a, b))


@defines("numpy.outer")
def _outer(a: Any, b: Any) -> Any:
    return ravel(a)[:, None] * ravel(b)
