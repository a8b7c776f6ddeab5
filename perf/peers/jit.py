"""Users' whole loops, unchanged, under `hl.jit` and under `numba.njit`; on a GPU, beside kernels by hand."""

from __future__ import annotations

import functools
import importlib
import math
import sys
import time
from typing import Any

import numpy as np

import hotloop as hl
from hotloop._jit.comparison import difference

from .formula import FUNCTIONS
from .gpu import uniform
from .harness import Race, row


def race_loop(race: Race, loops: Any, name: str) -> None:
    import numba

    function, make_arguments = loops.CASES[name]
    ours, is_refused = hl.jit(function), name in loops.NUMBA_REFUSES
    start = time.perf_counter()
    ours(*make_arguments(0))
    race.note(f"first call {time.perf_counter() - start:.2f} s")
    rival = function if is_refused else numba.njit(function)

    # Many write into their arguments, so only a first call of each, on fresh ones, is compared.
    outcomes = [(f(*arguments), arguments) for f in (ours, rival) for arguments in [make_arguments(1)]]
    if name in loops.TOLERANCE:
        assert abs(outcomes[0][0] - outcomes[1][0]) < loops.TOLERANCE[name]
    elif is_refused:
        assert (found := difference(*outcomes, name)) is None, found
    else:
        assert (found := difference(*map(plain, outcomes), name)) is None, found
    race.check(lambda _: None)
    race.ours(lambda: ours(*outcomes[0][1]))
    race.peer("Python" if is_refused else "njit", lambda: rival(*outcomes[1][1]), once=is_refused)
    if not is_refused:
        race.target(0.8)


def plain(value: Any) -> Any:
    """Numba gives Python's floats where Python gives NumPy's."""
    return tuple(map(plain, value)) if isinstance(value, tuple) else np.asarray(value)


def relax(grid: Any, relaxed: Any) -> Any:
    for i in range(1, grid.shape[0] - 1):
        for j in range(1, grid.shape[1] - 1):
            relaxed[i, j] = (grid[i - 1, j] + grid[i + 1, j] + grid[i, j - 1] + grid[i, j + 1]) / 4
    return relaxed


@row("jit: stencil, float32, 10,000 x 10,000", gpu=True)
def stencil_on_gpu(race: Race) -> None:
    import cupy

    grid = uniform(0, 1, 10_000, 10_000)
    ours, theirs = cupy.zeros_like(grid), cupy.zeros_like(grid)
    kernel = cupy.ElementwiseKernel("T a, T b, T c, T d", "T mean", "mean = (a + b + c + d) / 4")

    def by_kernel() -> Any:
        kernel(grid[:-2, 1:-1], grid[2:, 1:-1], grid[1:-1, :-2], grid[1:-1, 2:], theirs[1:-1, 1:-1])
        return theirs

    race.expect(by_kernel().get(), rtol=1e-6)
    race.ours(functools.partial(hl.jit(relax), grid, ours))
    race.peer("CuPy kernel", by_kernel)
    race.target(0.8)


def path_length(points: Any) -> Any:
    total = 0.0
    for i in range(1, len(points)):
        total += math.hypot(points[i, 0] - points[i - 1, 0], points[i, 1] - points[i - 1, 1])
    return total


@row("jit: sum in a loop, float64, 1e8", gpu=True)
def sum_on_gpu(race: Race) -> None:
    import cupy

    points = uniform(0, 1, 10**8, 2).astype(float)
    kernel = cupy.ReductionKernel(
        "T x, T y, T u, T v", "T total", "hypot(x - u, y - v)", "a + b", "total = a", "0"
    )
    race.ours(functools.partial(hl.jit(path_length), points))
    race.peer("CuPy kernel", lambda: kernel(*points[1:].T, *points[:-1].T))
    race.peer("CuPy", lambda: cupy.hypot(*(points[1:] - points[:-1]).T).sum())
    race.target(0.8)


if FUNCTIONS.is_dir():
    sys.dont_write_bytecode = True
    sys.path.append(str(FUNCTIONS))
    _loops = importlib.import_module("loops")
    for _name in _loops.CASES:
        row(f"jit: {_name}")(functools.partial(race_loop, loops=_loops, name=_name))
