from __future__ import annotations

import operator
import warnings
from typing import Literal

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
    *,
    q_layout: Literal["KxM", "MxK"] | None = None,
) -> tuple[AnyArray, AnyArray, float]:
    """The textbook triple loop: returns new ``P, Q, loss`` and leaves the arguments as they are.

    `R` is N x M, with 0 or NaN for missing, and `P` is N x K. `Q` is K x M or M x K, and comes back the way
    it went in. If K equals M, say which in `q_layout`; otherwise it is taken as K x M, with a warning. The
    loop ends early once the loss is below `threshold`.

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
    is_wide = _is_wide(q.shape, rank, columns, q_layout)
    of_r, of_p, of_q = axes_of(R), axes_of(P), axes_of(Q)[:: 1 if is_wide else -1]
    check_axes({"R": of_r[:1], "P": of_p[:1]})
    check_axes({"R": of_r[1:], "Q": of_q[1:]})
    check_axes({"P": of_p[1:], "Q": of_q[:1]})

    dtype = np.float32 if p.dtype == q.dtype == np.float32 and ratings.dtype != np.float64 else np.float64
    p, q = np.array(p, dtype), np.array(q, dtype)
    wide_q = q if is_wide else q.T
    steps = operator.index(maxsteps)
    loss = native.factorize.factorize_dense(
        "cpu", ratings, p, wide_q, steps, float(threshold), float(alpha), float(beta)
    )
    return call.result(p), call.result(q), loss


def _is_wide(shape: tuple[int, ...], rank: int, columns: int, layout: str | None) -> bool:
    """Whether Q is K x M."""
    shapes = {"KxM": (rank, columns), "MxK": (columns, rank)}
    if layout is not None and layout not in shapes:
        raise ValueError(f"q_layout is {layout!r}; expected 'KxM' or 'MxK'")
    allowed = {name: shapes[name] for name in ([layout] if layout else shapes)}
    if shape not in allowed.values():
        expected = ", or ".join(f"{name.replace('x', ' x ')}, {sizes}" for name, sizes in allowed.items())
        raise ValueError(f"Q has the shape {shape}; expected {expected}")
    if layout is None and rank == columns > 1:
        message = "Q is square, so it is taken as K x M; pass q_layout='KxM', or 'MxK' if its rows are items"
        warnings.warn(message, UserWarning, stacklevel=3)
    return allowed.get("KxM") == shape
