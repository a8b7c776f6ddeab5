from __future__ import annotations

import operator

import numpy as np

from .._arrays import AnyArray, Call
from .._labels import axes_of, check_axes
from .._native import native


def matrix_factorization(
    R: AnyArray,
    P: AnyArray,
    Q: AnyArray,
    K: int,
    maxsteps: int = 1000,
    threshold: float = 0.001,
    alpha: float = 0.0002,
    beta: float = 0.02,
) -> tuple[AnyArray, AnyArray, float]:
    """The textbook triple loop: returns new ``P, Q, loss`` and leaves the arguments as they are.

    `R` is N x M, with 0 or NaN for missing, and `P` is N x K. `Q` is K x M or M x K, and comes back the way
    it went in; if K equals M, it is taken as K x M. The loop ends early once the loss is below `threshold`.

    >>> import hotloop as hl
    >>> P, Q, loss = hl.matrix_factorization([[2, 0], [4, 6]], [[1], [1]], [[1, 1]], 1, alpha=0.01, beta=0)
    >>> round(float(P[0] @ Q[:, 1]))
    3
    """
    call = Call(R, P, Q, device="cpu")
    ratings, p, q = call.input(R, "R"), call.input(P, "P"), call.input(Q, "Q")
    rank = operator.index(K)
    if ratings.ndim != 2:
        raise ValueError(f"R has the shape {ratings.shape}; expected N x M")
    rows, columns = ratings.shape
    if p.shape != (rows, rank):
        raise ValueError(f"P has the shape {p.shape}; expected N x K, {(rows, rank)}")
    if q.shape not in ((rank, columns), (columns, rank)):
        raise ValueError(
            f"Q has the shape {q.shape}; expected K x M, {(rank, columns)}, or M x K, {(columns, rank)}"
        )
    of_r, of_p, of_q = axes_of(R), axes_of(P), axes_of(Q)[:: 1 if q.shape == (rank, columns) else -1]
    check_axes({"R": of_r[:1], "P": of_p[:1]})
    check_axes({"R": of_r[1:], "Q": of_q[1:]})
    check_axes({"P": of_p[1:], "Q": of_q[:1]})

    dtype = np.float32 if p.dtype == q.dtype == np.float32 and ratings.dtype != np.float64 else np.float64
    p, q = np.array(p, dtype), np.array(q, dtype)
    wide_q = q if q.shape == (rank, columns) else q.T
    steps = operator.index(maxsteps)
    loss = native.factorize.factorize_dense(
        "cpu", ratings, p, wide_q, steps, float(threshold), float(alpha), float(beta)
    )
    return call.result(p), call.result(q), loss
