"""Everyday functions on unsorted data, against the same source under parallel Numba, and against NumPy."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

import hotloop as hl

from . import everyday_functions as f
from .harness import Check, Race, row

CHECKED = 200  # The first elements are compared with CPython's.
TOLERANCES = {"float64": 1e-9, "float32": 2e-3, "int64": 1e-12}


def like_cpython(expected: Any, dtype: str) -> Check:
    expected = np.asarray(expected, np.float64)
    slack = TOLERANCES[dtype] * np.abs(expected).mean()
    return lambda got: np.allclose(got[..., :CHECKED], expected, rtol=TOLERANCES[dtype], atol=slack)


def draw(ranges: list[tuple[float, float]], shape: Any, dtype: str) -> list[Any]:
    generator = np.random.default_rng(2)
    return [generator.uniform(low, high, shape).astype(dtype) for low, high in ranges]


def elementwise(
    race: Race, function: Any, size: int, ranges: Any, dtype: str, with_numpy: Callable[..., Any] | None
) -> None:
    import numba

    arrays = draw(ranges, size, dtype)
    expected = list(map(function, *(array[:CHECKED].tolist() for array in arrays)))
    race.check(like_cpython(expected, dtype))
    ours = hl.vectorize(function)
    race.ours(lambda: ours(*arrays))

    point = numba.njit(error_model="numpy", inline="always")(function)
    result = np.dtype(dtype if dtype != "int64" else type(expected[0]))
    loop = numba_loop(point, len(arrays))
    race.peer("Numba", lambda: loop(np.empty(size, result), *arrays))
    if with_numpy is not None:
        race.peer("NumPy", lambda: with_numpy(*arrays))
    race.target(2)


def numba_loop(point: Any, count: int) -> Any:
    import numba

    def of_one(out: Any, a: Any) -> Any:
        for i in numba.prange(out.size):
            out[i] = point(a[i])
        return out

    def of_two(out: Any, a: Any, b: Any) -> Any:
        for i in numba.prange(out.size):
            out[i] = point(a[i], b[i])
        return out

    def of_four(out: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
        for i in numba.prange(out.size):
            out[i] = point(a[i], b[i], c[i], d[i])
        return out

    return numba.njit(parallel=True, error_model="numpy")({1: of_one, 2: of_two, 4: of_four}[count])


def water_balance(race: Race, cells: int, dtype: str) -> None:
    import numba

    rain, demand = draw([(-20, 15), (0, 6)], (365, cells), dtype)
    rain = np.maximum(rain, 0)
    (capacity,) = draw([(50, 200)], cells, dtype)

    def series(cell: int) -> list[float]:
        days = zip(rain[:, cell].tolist(), demand[:, cell].tolist(), strict=True)
        step = functools.partial(f.soil_water, capacity=float(capacity[cell]))
        return list(itertools.accumulate(days, lambda store, day: step(store, *day), initial=40.0))[1:]

    race.check(like_cpython(np.transpose([series(cell) for cell in range(CHECKED)]), dtype))
    race.ours(lambda: hl.scan(f.soil_water, 40.0, rain, demand, capacity))
    step = numba.njit(error_model="numpy", inline="always")(f.soil_water)

    @numba.njit(parallel=True, error_model="numpy")
    def blocked(rain: Any, demand: Any, capacity: Any) -> Any:
        out = np.empty_like(rain)
        for block in numba.prange(cells // 500):
            part = slice(block * 500, block * 500 + 500)
            store, most = np.full(500, 40, rain.dtype), capacity[part]
            for day in range(365):
                wet, dry, to = rain[day, part], demand[day, part], out[day, part]
                for i in range(500):
                    to[i] = store[i] = step(store[i], wet[i], dry[i], most[i])
        return out

    race.peer("Numba, blocked by hand", lambda: blocked(rain, demand, capacity))
    add = numba.njit(parallel=True)(lambda a, b: a + b)
    race.limit("adding the inputs", lambda: add(rain.ravel(), demand.ravel()))
    race.target(0.9, "adding the inputs")


FLOATS, INTEGERS = ("float64", "float32"), ("int64",)
# The function, the number of elements, each argument's range, the types, and NumPy's way if it has one.
CASES: list[tuple[Any, int, Any, tuple[str, ...], Any]] = [
    (f.predator_prey, 10_000, [(5, 15), (0.8, 1.4)], FLOATS, None),
    (f.fall_time, 20_000, [(1, 500), (0.001, 0.1)], FLOATS, None),
    (f.eccentric_anomaly, 100_000, [(0, 6.28), (0, 0.95)], FLOATS, None),
    (f.wet_bulb, 100_000, [(0, 40), (0.1, 1)], FLOATS, None),
    (f.friction_factor, 100_000, [(500, 1e5), (0, 0.05)], FLOATS, None),
    (f.discharge, 200_000, [(0.1, 9)], FLOATS, lambda x: np.interp(x, f.STAGES, f.FLOWS)),
    (f.interpolated_discharge, 200_000, [(0.1, 9)], ("float64",), f.interpolated_discharge),
    (f.elevation, 200_000, [(0, 254), (0, 254)], FLOATS, None),
    (f.escape_time, 100_000, [(-2, 1), (-1.2, 1.2)], ("float64",), None),
    (f.collatz_steps, 50_000, [(1, 1e6)], INTEGERS, None),
    (f.is_prime, 50_000, [(1, 1e7)], INTEGERS, None),
    (f.julian_day, 200_000, [(19000101, 21000101)], INTEGERS, f.julian_day),
    (f.time_to_extinction, 50_000, [(1, 2e9)], INTEGERS, None),
    (f.random_walk, 20_000, [(1, 2e9)], INTEGERS, None),
    (
        f.reference_evaporation,
        200_000,
        [(0, 35), (0, 25), (0, 8), (0, 3000)],
        FLOATS,
        f.reference_evaporation,
    ),
    (f.conductivity, 200_000, [(1, 500), (1.2, 2.5)], FLOATS, f.conductivity),
    (f.pair_energy, 200_000, [(0.9, 3), (0.8, 1.2)], FLOATS, f.pair_energy),
    (f.gamma_density, 200_000, [(0.1, 20), (0.5, 20)], FLOATS, None),
    (f.weibull_mean, 200_000, [(3, 12), (0.5, 4)], FLOATS, None),
    (f.soil_temperature, 20_000, [(-5, 30), (0.5, 5)], FLOATS, None),
]

for function, size, ranges, dtypes, with_numpy in CASES:
    for dtype in dtypes:
        row(f"function: {function.__name__}, {dtype}, {size:,}")(
            functools.partial(
                elementwise, function=function, size=size, ranges=ranges, dtype=dtype, with_numpy=with_numpy
            )
        )
for dtype in FLOATS:
    row(f"function: soil_water scanned, {dtype}, 365 x 2,000")(
        functools.partial(water_balance, cells=2000, dtype=dtype)
    )
