"""Users' own functions, unchanged, against the same work rewritten by hand for the peers."""

from __future__ import annotations

import functools
import importlib
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import hotloop as hl

from .crop import expect_last_day, jax_scan, numba_kernels, workload
from .harness import Race, close_to, row

FUNCTIONS = (
    Path(os.environ.get("HOTLOOP_REFERENCE_DIR", Path(__file__).parents[3] / "shared/reference"))
    / "functions"
)


def examples() -> Any:
    sys.dont_write_bytecode = True
    if str(FUNCTIONS) not in sys.path:
        sys.path.append(str(FUNCTIONS))
    return importlib.import_module("examples")


def flattened_balance(c: float, scale: float) -> float:
    """`slope_balance` with its class, list and helpers worked in by hand."""
    f = math.tan(math.radians(35))
    crack = 2 * c / 2.5 * math.tan(math.radians(62.5))
    mu = scale * c / 2.5
    ground = line = force = 0.0
    p, dx = 0.1, 0.05
    for i in range(2800):
        k = 1.0 if 20 <= i * dx < 120 else 0.0
        ground += k * dx
        if ground == 0:
            continue
        if p < f:
            stiffness = (1 + k * p) * (1 + p * p) / (0.3 + f * p * p + k * f)
        elif ground - line > crack:
            stiffness = (1 + p * p) ** 2 / ((1 + f * f) * (0.2 + abs(p - f) + k))
        else:
            stiffness = math.sqrt(1 + p * p + k * k)
        p += dx * 0.045 / (mu * stiffness)
        line += p * dx
        if line > ground + 1:
            return math.nan
        force += dx * (2.5 * (ground - line) * (p - f) - c * (1 + p * p)) / (1 + f * p)
    return force


def numba_grid(function: Any, dtype: Any) -> Any:
    import numba

    point = numba.njit(error_model="numpy")(function)

    @numba.njit(parallel=True)
    def grid(rows: Any, columns: Any) -> Any:
        out = np.empty((rows.size, columns.size), dtype)
        for i in numba.prange(rows.size):
            for j in range(columns.size):
                out[i, j] = point(rows[i], columns[j])
        return out

    return grid


@row("function: slope_balance, 201 x 101 points")
def slope_balance(race: Race) -> None:
    function = examples().slope_balance
    cohesion, scale = np.linspace(4, 6, 201), np.linspace(1, 2, 101)
    grid = numba_grid(flattened_balance, np.float64)
    expected = grid(cohesion, scale)
    race.expect(expected, rtol=1e-9)
    race.ours(lambda: hl.sweep(function, cohesion=cohesion, scale=scale))
    race.peer("Numba, rewritten by hand", lambda: grid(cohesion, scale))
    race.peer(
        "CPython",
        lambda: np.vectorize(function, otypes="d")(cohesion[::20, None], scale[::20]),
        check=close_to(expected[::20, ::20], rtol=1e-9),
        scale=201 * 101 / (11 * 6),
        once=True,
    )
    race.target(3)


@row("function: escape_steps, 1000 x 1000 points")
def escape_steps(race: Race) -> None:
    function = examples().escape_steps
    re, im = np.linspace(-2, 1, 1000), np.linspace(-1.2, 1.2, 1000)
    grid = numba_grid(function, np.int64)
    race.ours(lambda: hl.sweep(function, re=re, im=im))
    race.peer("Numba", lambda: grid(re, im))
    race.target(2)


def rate_race(race: Race, cells: int) -> None:
    import jax

    t, a, th, g = arrays = workload(cells)
    out = np.zeros_like(t)
    rate = hl.vectorize(examples().rate)
    expect_last_day(race, *arrays)
    race.ours(lambda: rate.accumulate(*arrays, out=out))
    race.peer("Numba, blocked by hand", lambda: numba_kernels()[0](*arrays, out))
    race.peer("JAX scan", functools.partial(jax_scan(), *jax.device_put(arrays, jax.devices("cpu")[0])))
    race.target(3)
    race.limit("built-in model", lambda: hl.crop.develop(t, a=a, th=th, g=g, out=out))
    race.target(1 / 1.2, "built-in model")


@row("function: rate accumulated, float32, 365 x 10,000")
def small_rate(race: Race) -> None:
    rate_race(race, 10_000)


@row("function: rate accumulated, float32, 365 x 250,000")
def large_rate(race: Race) -> None:
    rate_race(race, 250_000)


SLOPE_BALANCE = "slope_balance", {"cohesion": 6.0, "scale": 2.0}
RATE = "rate", {"tmean": 20.0, "x": 0.365, "y": 17.8, "z": 51.3}


def first_call_seconds(cache: str, name: str, point: dict[str, float]) -> float:
    """In a new process, from after the imports."""
    script = f"""if True:
        import time, numpy as np
        from examples import {name} as function
        from hotloop import sweep
        point = {point}
        start = time.perf_counter()
        result = sweep(function, **{{name: np.array([value]) for name, value in point.items()}})
        print(time.perf_counter() - start)
        assert abs(result.item() / function(**point) - 1) < 1e-9
    """
    paths = os.pathsep.join([str(FUNCTIONS), *sys.path])
    environment = os.environ | {"HOTLOOP_CACHE_DIR": cache, "PYTHONPATH": paths}
    return float(subprocess.check_output([sys.executable, "-B", "-c", script], env=environment))


def start_race(race: Race, *calls: tuple[str, dict[str, float]], budget: float) -> None:
    """Times the last of the calls, which share a cache that starts empty."""
    with tempfile.TemporaryDirectory() as cache:
        race.measured("hotloop", [first_call_seconds(cache, *call) for call in calls][-1])
    race.measured("budget", budget, "limit")
    race.target(1, "budget")


@row("function: first call of slope_balance, empty cache")
def first_call(race: Race) -> None:
    start_race(race, SLOPE_BALANCE, budget=1.5)


@row("function: first call of rate, after another function")
def call_with_header(race: Race) -> None:
    start_race(race, SLOPE_BALANCE, RATE, budget=0.5)


@row("function: first call of slope_balance in a later process")
def cached_call(race: Race) -> None:
    start_race(race, SLOPE_BALANCE, SLOPE_BALANCE, budget=0.05)
