"""Users' own functions on a GPU, beside kernels written by hand for CuPy and numba-cuda."""

from __future__ import annotations

import functools
import os
import subprocess
import sys
import tempfile
from typing import Any

import numpy as np

import hotloop as hl

from .formula import FUNCTIONS, examples, flattened_balance
from .gpu import DAYS, LEVEL, uniform
from .harness import Race, row

CONSTANTS = 0.365, 17.8, 51.3
CUPY_RATE = "T t, T x, T y, T z", "T rate", "rate = max(T(0), 1 / z / (1 + exp(-x * (t - y))))"


def rate_setup(*shape: int) -> tuple[Any, Any, Any, Any]:
    """Temperatures, their rates in float64, the user's function and CuPy's kernel for it."""
    import cupy

    cupy.random.seed(0)
    tmean = uniform(5, 30, *shape)
    x, y, z = CONSTANTS
    exact = 1 / z / (1 + cupy.exp(-x * (tmean.astype(np.float64) - y)))
    kernel = cupy.ElementwiseKernel(*CUPY_RATE)
    return tmean, exact, hl.vectorize(examples().rate), lambda t: kernel(t, *map(np.float32, CONSTANTS))


def map_race(race: Race, shape: tuple[int, ...]) -> None:
    tmean, exact, rate, by_hand = rate_setup(*shape)
    race.expect(exact.T)
    race.ours(lambda: rate(tmean.T, *CONSTANTS))
    race.peer("CuPy kernel", lambda: by_hand(tmean.T))
    if tmean.size > 1000:
        race.target(LEVEL)
    else:
        race.measured("20 us", 20e-6, "limit")
        race.target(1, "20 us")


for _title, _shape in (("1,000", (1000,)), ("1e8", (10**8,)), ("a transpose of 1e8", (10_000, 10_000))):
    row(f"function: rate, {_title}", gpu=True)(functools.partial(map_race, shape=_shape))


@row("function: rate summed, 1e8", gpu=True)
def summed(race: Race) -> None:
    tmean, exact, rate, by_hand = rate_setup(10**8)
    race.expect(exact.sum(), rtol=1e-4)
    race.ours(lambda: rate.sum(tmean, *CONSTANTS))
    race.peer("CuPy kernel and sum", lambda: by_hand(tmean).sum())
    race.target(LEVEL)


def accumulate_race(race: Race, shape: tuple[int, ...]) -> None:
    tmean, exact, rate, by_hand = rate_setup(*shape)
    race.expect(exact.cumsum(-1), rtol=1e-3)
    race.ours(lambda: rate.accumulate(tmean, *CONSTANTS, axis=-1))
    race.peer("CuPy kernel and cumsum", lambda: by_hand(tmean).cumsum(-1))
    with race.unless_broken("CuPy kernel, torch.cumsum"):
        import torch

        race.peer("CuPy kernel, torch.cumsum", lambda: torch.from_dlpack(by_hand(tmean)).cumsum(-1))
    race.target(LEVEL)


for _title, _shape in (("one series of 1e7", (10**7,)), (f"250,000 x {DAYS}, time last", (250_000, DAYS))):
    row(f"function: rate accumulated, {_title}", gpu=True)(functools.partial(accumulate_race, shape=_shape))


@row("function: first call of rate", gpu=True)
def first_call(race: Race) -> None:
    """In a new process with empty caches, once the GPU is started."""
    script = f"""if True:
        import time, cupy, hotloop as hl
        from examples import rate
        tmean = cupy.full(1000, 20, cupy.float32)
        hl.sum(tmean)
        for function in hl.vectorize(rate), cupy.ElementwiseKernel(*{CUPY_RATE}):
            start = time.perf_counter()
            result = function(tmean, *{CONSTANTS}).get()
            print(time.perf_counter() - start)
            assert abs(result / rate(20, *{CONSTANTS}) - 1).max() < 1e-5
    """
    with tempfile.TemporaryDirectory() as cache:
        caches = dict.fromkeys(("HOTLOOP_CACHE_DIR", "CUPY_CACHE_DIR"), cache)
        environment = os.environ | caches | {"PYTHONPATH": os.pathsep.join([str(FUNCTIONS), *sys.path])}
        ours, theirs = subprocess.check_output([sys.executable, "-B", "-c", script], env=environment).split()
    race.measured("hotloop", float(ours))
    race.measured("CuPy kernel", float(theirs))
    race.measured("1 s", 1, "limit")
    race.target(1, "1 s")


def numba_cuda_balance(cohesion: Any, scale: Any) -> Any:
    import cupy
    from numba import cuda

    out = cupy.empty((cohesion.size, scale.size))
    point = cuda.jit(device=True)(flattened_balance)

    @cuda.jit
    def kernel(rows: Any, columns: Any, out: Any) -> None:
        i = cuda.grid(1)
        if i < out.size:
            down, across = divmod(i, columns.size)
            out[down, across] = point(rows[down], columns[across])

    def launch() -> Any:
        kernel[-(-out.size // 128), 128](cohesion, scale, out)
        return out

    return launch


@row("function: slope_balance, 1000 x 1000 points", gpu=True)
def slope_balance(race: Race) -> None:
    import cupy

    function = examples().slope_balance
    cohesion, scale = cupy.linspace(4, 6, 1000), cupy.linspace(1, 2, 1000)
    out = cupy.empty((1000, 1000))
    sample = np.vectorize(function, otypes="d")(cohesion.get()[::111, None], scale.get()[::111])
    race.check(lambda result: np.allclose(result[::111, ::111].get(), sample, rtol=1e-6, atol=1e-6))
    race.ours(lambda: hl.sweep(function, cohesion=cohesion, scale=scale, out=out))
    with race.unless_broken("numba-cuda by hand"):
        race.peer("numba-cuda by hand", numba_cuda_balance(cohesion, scale))
    race.target(1)
