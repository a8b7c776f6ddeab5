"""Sums and crop development on a GPU, with the data resident, beside CuPy, PyTorch, JAX and numba-cuda."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

import hotloop as hl

from .harness import Race, close_to, row

DAYS = 365


def sum_race(race: Race, dtype: str, count: int) -> None:
    import cupy
    import jax
    import torch
    from numba import cuda

    x = cupy.random.default_rng(0).integers(0, 100, count, dtype=cupy.int32).astype(dtype)
    exact = int(x.sum(dtype=cupy.int64))
    tensor, numba_array, add = torch.from_dlpack(x), cuda.as_cuda_array(x), cuda.reduce(lambda a, b: a + b)
    with jax.enable_x64():
        jax_array = jax.numpy.from_dlpack(x)

    def jax_sum() -> Any:
        with jax.enable_x64():
            return jax_array.sum().item()

    # Every entrant brings its number to the host. The peers add float32 plainly, so they get more room.
    race.expect(exact, rtol=1e-3 if dtype == "float32" else 0)
    race.ours(lambda: hl.sum(x).item(), check=close_to(exact, rtol=2e-7 if dtype == "float32" else 0))
    race.peer("CuPy", lambda: x.sum().item())
    race.peer("PyTorch", lambda: tensor.sum().item())
    race.peer("JAX", jax_sum)
    race.peer("numba-cuda", lambda: add(numba_array))
    race.target(1)
    if count >= 10**8:
        copy = cupy.empty_like(x)
        race.limit("half a copy", lambda: cupy.copyto(copy, x), scale=0.5)
        race.target(0.9, "half a copy")
    errors = (abs(total / exact - 1) for total in (hl.sum(x).item(), x.sum().item(), tensor.sum().item()))
    race.note("relative error {:.1e}, CuPy {:.1e}, PyTorch {:.1e}".format(*errors))


def running_index(xp: Any, tmean: Any, a: Any, th: Any, g: Any) -> Any:
    return xp.cumsum((1 / g / (1 + xp.exp(-a * (tmean - th)))).clip(0), 0)


def cupy_peers(race: Race, tmean: Any, *cells: Any) -> None:
    import cupy

    rate = "max(T(0), 1 / g / (1 + exp(-a * (t - th))))"
    rates = cupy.ElementwiseKernel("T t, T a, T th, T g", "T rate", f"rate = {rate}")
    step = cupy.ElementwiseKernel("T before, T t, T a, T th, T g", "T after", f"after = before + {rate}")

    def day_by_day() -> Any:
        index, before = cupy.empty_like(tmean), cupy.zeros_like(cells[0])
        for day in range(DAYS):
            before = step(before, tmean[day], *cells, index[day])
        return index

    race.peer("CuPy kernel a day", day_by_day)
    race.peer("CuPy kernel and cumsum", lambda: cupy.cumsum(rates(tmean, *cells), 0))


def numba_cuda_peer(race: Race, *arrays: Any) -> None:
    import cupy
    from numba import cuda

    @cuda.jit(fastmath=True)
    def develop(tmean: Any, a: Any, th: Any, g: Any, index: Any) -> None:
        cell = cuda.grid(1)
        if cell < tmean.shape[1]:
            one, total = np.float32(1), np.float32(0)
            slope, middle, top = a[cell], th[cell], one / g[cell]
            for day in range(tmean.shape[0]):
                total += max(top / (one + math.exp(-slope * (tmean[day, cell] - middle))), np.float32(0))
                index[day, cell] = total

    inputs = [cuda.as_cuda_array(array, sync=False) for array in arrays]

    def launch() -> Any:
        index = cupy.empty_like(arrays[0])
        develop[-(-index.shape[1] // 128), 128](*inputs, cuda.as_cuda_array(index, sync=False))
        return index

    race.peer("numba-cuda kernel", launch)


def crop_race(race: Race, cells: int) -> None:
    import cupy
    import jax
    import torch

    def uniform(low: float, high: float, *shape: int) -> Any:
        return low + (high - low) * rng.random(shape, dtype=cupy.float32)

    rng = cupy.random.default_rng(0)
    tmean = uniform(5, 30, DAYS, cells)
    arrays = _, a, th, g = tmean, uniform(0.1, 0.3, cells), uniform(15, 20, cells), uniform(50, 80, cells)
    tensors, jax_arrays = [*map(torch.from_dlpack, arrays)], [*map(jax.numpy.from_dlpack, arrays)]
    compiled = torch.compile(functools.partial(running_index, torch), dynamic=False)
    jitted = jax.jit(functools.partial(running_index, jax.numpy))

    race.expect(running_index(cupy, *(array.astype(np.float64) for array in arrays)).get(), rtol=1e-4)
    race.ours(lambda: hl.crop.develop(tmean, a=a, th=th, g=g).index)
    cupy_peers(race, *arrays)
    numba_cuda_peer(race, *arrays)
    race.peer("torch.compile", lambda: compiled(*tensors))
    race.peer("jax.jit", lambda: jitted(*jax_arrays))
    race.limit("copy", tmean.copy)
    for name in ("CuPy kernel a day", "CuPy kernel and cumsum", "torch.compile", "jax.jit"):
        race.target(2, name)
    if cells >= 10**6:
        race.target(0.85, "copy")


for _dtype, _count in (("int64", 10**4), ("int64", 10**9), ("float32", 10**9)):
    row(f"sum, {_dtype}, {_count:,}", gpu=True)(functools.partial(sum_race, dtype=_dtype, count=_count))
for _cells in (10**4, 10**6):
    row(f"crop, float32, {DAYS} x {_cells:,}", gpu=True)(functools.partial(crop_race, cells=_cells))
