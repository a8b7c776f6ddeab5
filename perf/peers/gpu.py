"""Reductions and crop development on resident data, beside CuPy, PyTorch, JAX and numba-cuda."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

import hotloop as hl

from .harness import Race, close_to, row

DAYS = 365
LEVEL = 0.95  # of the best peer


def uniform(low: float, high: float, *shape: int) -> Any:
    import cupy

    return low + (high - low) * cupy.random.random(shape, dtype=cupy.float32)


def enter_copy(race: Race, name: str, array: Any, scale: float = 1.0) -> None:
    """The driver's own copy, which CuPy's `copy` is not: that is a kernel of under half the speed."""
    import cupy

    copy = cupy.empty_like(array)
    race.limit(name, lambda: copy.data.copy_from_device_async(array.data, array.nbytes), scale=scale)


def reduction_race(race: Race, name: str, dtype: str, shape: tuple[int, ...], axis: int | None) -> None:
    import cupy

    cupy.random.seed(0)
    # A float16 sum of 10^8 terms stays finite only if they are small.
    x = uniform(0, {"int64": 100, "float16": 1e-3}.get(dtype, 1), *shape).astype(dtype)
    if name == "sum":
        exact = x.sum(axis, dtype=cupy.int64 if dtype == "int64" else cupy.float64).get()
        # The peers add floats plainly, so they get more room.
        ours, theirs = {"int64": (0, 0), "float32": (2e-7, 1e-3), "float16": (1e-3, 1e-2)}[dtype]
    else:
        exact, ours, theirs = getattr(np, name)(x.get(), axis), 0, 0
    race.expect(exact, rtol=theirs)
    race.ours(lambda: getattr(hl, name)(x, axis), check=close_to(exact, rtol=ours))
    race.peer("CuPy", lambda: getattr(x, name)(axis))
    with race.unless_broken("PyTorch"):
        import torch

        tensor = torch.from_dlpack(x)
        race.peer("PyTorch", lambda: getattr(tensor, name)(axis))
    with race.unless_broken("JAX"):
        import jax

        with jax.enable_x64():
            on_jax = jax.numpy.from_dlpack(x)
        jitted = jax.jit(functools.partial(getattr(jax.numpy, name), axis=axis))

        def by_jax() -> Any:
            with jax.enable_x64():
                return jitted(on_jax)

        race.peer("JAX", by_jax)
    race.target(LEVEL)
    if x.size >= 10**8:
        enter_copy(race, "half a copy", x, scale=0.5)
        race.target(0.9, "half a copy")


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

    cupy.random.seed(0)
    tmean = uniform(5, 30, DAYS, cells)
    arrays = _, a, th, g = tmean, uniform(0.1, 0.3, cells), uniform(15, 20, cells), uniform(50, 80, cells)
    race.expect(running_index(cupy, *(array.astype(np.float64) for array in arrays)).get(), rtol=1e-4)
    race.ours(lambda: hl.crop.develop(tmean, a=a, th=th, g=g).index)
    cupy_peers(race, *arrays)
    with race.unless_broken("numba-cuda kernel"):
        numba_cuda_peer(race, *arrays)
    with race.unless_broken("torch.compile"):
        import torch

        tensors = [*map(torch.from_dlpack, arrays)]
        compiled = torch.compile(functools.partial(running_index, torch), dynamic=False)
        race.peer("torch.compile", lambda: compiled(*tensors))
    with race.unless_broken("jax.jit"):
        import jax

        jax_arrays = [*map(jax.numpy.from_dlpack, arrays)]
        jitted = jax.jit(functools.partial(running_index, jax.numpy))
        race.peer("jax.jit", lambda: jitted(*jax_arrays))
    enter_copy(race, "copy", tmean)
    if cells >= 10**6:
        race.target(1.25)
        race.target(0.8, "copy")
    else:
        race.target(1, "jax.jit")


for _name, _dtype, _shape, _axis in (
    ("sum", "int64", (10**4,), None),
    ("sum", "int64", (10**9,), None),
    ("sum", "float32", (10**9,), None),
    ("sum", "float16", (10**8,), None),
    ("sum", "float32", (30_000, 30_000), 0),
    ("sum", "float32", (30_000, 30_000), 1),
    ("sum", "float32", (250_000, DAYS), 1),
    ("sum", "float32", (33_000_000, 3), 1),
    ("sum", "float32", (33_000_000, 3), 0),
    ("argmax", "float32", (10_000, 10_000), 0),
    ("argmax", "float32", (10_000, 10_000), 1),
    ("argmax", "float32", (10**8,), None),
):
    _size = " x ".join(f"{extent:,}" for extent in _shape)
    row(f"{_name}, {_dtype}, {_size}" + ("" if _axis is None else f", axis {_axis}"), gpu=True)(
        functools.partial(reduction_race, name=_name, dtype=_dtype, shape=_shape, axis=_axis)
    )
for _cells in (10**4, 10**6):
    row(f"crop, float32, {DAYS} x {_cells:,}", gpu=True)(functools.partial(crop_race, cells=_cells))
