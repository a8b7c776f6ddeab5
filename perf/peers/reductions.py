"""Sums, and reductions along either axis."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

import hotloop as hl

from .harness import Race, close_to, row


def whole_numbers(shape: Any, dtype: str) -> Any:
    return np.resize(np.random.default_rng(0).integers(0, 100, 1_000_003).astype(dtype), shape)


@cache
def numba_kernels() -> dict[str, Callable[..., Any]]:
    import numba

    fast = numba.njit(parallel=True, fastmath=True)

    @fast
    def total(x):
        s = x[0] * 0
        for i in numba.prange(x.size):
            s += x[i]
        return s

    @fast
    def read(words):
        """The least work that still takes every byte from memory."""
        s = 0
        for i in numba.prange(words.size):
            s += words[i]
        return s

    @fast
    def sum_of_rows(x):
        out = np.empty(x.shape[0], x.dtype)
        for i in numba.prange(x.shape[0]):
            s = x.dtype.type(0)
            for j in range(x.shape[1]):
                s += x[i, j]
            out[i] = s
        return out

    @fast
    def sum_of_columns(x, threads):
        parts = np.empty((threads, x.shape[1]), x.dtype)
        for t in numba.prange(threads):
            own = np.zeros(x.shape[1], x.dtype)
            for i in range(t * x.shape[0] // threads, (t + 1) * x.shape[0] // threads):
                for j in range(x.shape[1]):
                    own[j] += x[i, j]
            parts[t] = own
        return parts.sum(0)

    def along(x, axis):
        return sum_of_rows(x) if axis else sum_of_columns(x, numba.get_num_threads())

    return {"total": total, "read": read, "along": along}


def large_sum(dtype: str, race: Race) -> None:
    x = whole_numbers(2 * 10**8, dtype)
    roughly = close_to(exact := x.sum(dtype="f8"), rtol=0.2)  # What a plain float32 loop loses.
    race.expect(exact, rtol=1e-7)
    race.ours(lambda: hl.sum(x))
    race.peer("NumPy", x.sum, check=roughly)
    race.peer("Numba", lambda: numba_kernels()["total"](x), check=roughly)
    race.limit("read", lambda: numba_kernels()["read"](x.view("i8")))
    race.target(0.9, "read")
    if dtype == "float32":
        race.target(2, "NumPy")


@row("sum, int64, 1e4, with the call")
def small_sum(race: Race) -> None:
    x = whole_numbers(10**4, "int64")
    race.expect(x.sum(), rtol=0)
    race.ours(lambda: hl.sum(x))
    race.peer("NumPy", lambda: x.sum())  # noqa: PLW0108 (both sides pay for a lambda)
    race.target(1)


def along_axis(name: str, dtype: str, shape: tuple[int, int], axis: int, race: Race) -> None:
    import jax

    x = whole_numbers(shape, dtype)
    if name.startswith("nan"):
        x[::7, 1::5] = np.nan
    # Numbers about zero, so that the peers' plain float32 sums stay exact.
    x -= 49.5
    on_jax, jitted = jax.numpy.asarray(x), jax.jit(partial(getattr(jax.numpy, name), axis=axis))
    race.ours(lambda: getattr(hl, name)(x, axis))
    race.peer("NumPy", lambda: getattr(np, name)(x, axis))
    if dtype == "float32":
        race.peer("JAX", lambda: jitted(on_jax))
    if name == "sum":
        race.peer("Numba", lambda: numba_kernels()["along"](x, axis))
    if name == "sum" and shape[1] > 100:  # Memory sets the pace for everyone.
        race.limit("read", lambda: numba_kernels()["read"](x.ravel().view("i8")))
        race.target(0.9, "read")
    race.target(1)


for dtype in ("float32", "int64"):
    row(f"sum, {dtype}, 2e8")(partial(large_sum, dtype))
for axis in (0, 1):
    for name, dtype, shape in (
        ("sum", "float32", (10_000, 10_000)),
        ("sum", "float64", (365, 100_000)),
        ("sum", "float32", (10_000_000, 3)),
        ("max", "float32", (5_000, 5_000)),
        ("argmax", "float32", (5_000, 5_000)),
        ("nanmean", "float32", (5_000, 5_000)),
    ):
        title = f"{name}, {dtype}, {shape[0]} x {shape[1]}, axis {axis}"
        row(title)(partial(along_axis, name, dtype, shape, axis))
