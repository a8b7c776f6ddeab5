"""Reductions and patterns on odd shapes, types, strides and axes, against NumPy's plainest spelling."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import hotloop as hl

from .harness import Race, row

View = Callable[[Any], Any]
VIEWS: dict[str, View] = {
    "": lambda x: x,
    "Fortran order": np.asfortranarray,
    "every other": lambda x: x[..., ::2],
    "half of each row": lambda x: x[:, : x.shape[1] // 2],
}


def numbers(shape: tuple[int, ...], dtype: str, view: str = "") -> Any:
    values = np.random.default_rng(0).integers(0, 100, shape)
    return VIEWS[view](values > 95 if dtype == "bool" else values.astype(dtype))


def title(what: str, dtype: str, shape: tuple[int, ...], axis: Any, view: str = "") -> str:
    parts = [what, dtype, " x ".join(map(str, shape)), view, "" if axis is None else f"axis {axis}"]
    return "layout: " + ", ".join(part for part in parts if part)


def reduction(name: str, dtype: str, shape: tuple[int, ...], axis: Any, view: str, race: Race) -> None:
    x = numbers(shape, dtype, view)
    race.ours(partial(getattr(hl, name), x, axis))
    race.peer("NumPy", partial(getattr(np, name), x, axis))
    race.target(1)


for case in (
    ("sum", "float32", (3, 10_000), 0, ""),
    ("sum", "float64", (3, 1_000_000), 0, ""),
    ("sum", "float64", (100, 100, 100), 1, ""),
    ("sum", "int32", (37, 101, 53), (0, 2), ""),
    ("sum", "float64", (1_000_000,), None, "every other"),
    ("mean", "float32", (100, 100, 100), 2, "Fortran order"),
    ("max", "uint8", (1_000_000,), None, ""),
    ("max", "int16", (100_000, 10), None, "half of each row"),
    ("argmax", "float64", (30_000,), None, ""),
    ("argmax", "float64", (70_000,), None, ""),
    ("nanmax", "float64", (25_000,), None, ""),
    ("argmax", "float32", (300, 300), 1, ""),
    ("argmax", "float64", (30_000, 20), 1, ""),
    ("argmax", "float32", (500, 200, 3), 1, ""),
    ("argmax", "float64", (600, 66), 1, ""),
    ("argmax", "bool", (3_000, 365), 1, ""),
    ("argmax", "bool", (300, 14_610), 1, ""),
    ("max", "float32", (300, 200, 3), 2, "Fortran order"),
):
    row(title(*case))(partial(reduction, *case))


def add(a: float, b: float) -> float:
    return a + b


def sine_and_cosine(x: float) -> tuple[float, float]:
    return math.sin(x), math.cos(x)


def addition(first: View, second: View, race: Race) -> None:
    x = numbers((1_000, 1_200), "float64")
    a, b = first(x), second(x + 1)
    race.ours(partial(hl.vectorize(add), a, b))
    race.peer("NumPy", partial(np.add, a, b))
    race.target(1)


for name, views in {
    "both in Fortran order": (np.asfortranarray, np.asfortranarray),
    "C and Fortran order": (VIEWS[""], np.asfortranarray),
    "rows of 3 and one row": (lambda x: x.reshape(-1, 3), lambda x: x[0, :3]),
}.items():
    row(f"layout: a + b, 1.2e6 float64, {name}")(partial(addition, *views))


@row("layout: two sums of one function, 1e6 float64")
def two_sums(race: Race) -> None:
    x = numbers((1_000_000,), "float64")
    race.ours(partial(hl.vectorize(sine_and_cosine).sum, x))
    race.peer("NumPy", lambda: (np.sin(x).sum(), np.cos(x).sum()))
    race.target(1)


def crop_against_time_first(dtype: str, shape: tuple[int, ...], axis: int, race: Race) -> None:
    t = 5 + 25 * np.random.default_rng(0).random(shape, np.dtype(dtype))
    first = np.ascontiguousarray(np.moveaxis(t, axis, 0))
    develop = partial(hl.crop.develop, a=0.3, th=17, g=60)
    out, out_first = np.empty_like(t), np.empty_like(first)
    expected = np.moveaxis(develop(first).index, 0, axis)
    race.check(lambda index: np.array_equal(index, expected))
    race.ours(lambda: develop(t, axis=axis, out=out).index)
    race.limit("time first", lambda: develop(first, out=out_first))
    race.target(1, "time first")


for grid in (
    ("float32", (10_000, 365), 1),
    ("float32", (250_000, 365), 1),
    ("float64", (100_000, 365), 1),
    ("float32", (500, 365, 500), 1),
):
    row(title("crop", *grid))(partial(crop_against_time_first, *grid))


def few_series(cells: int, race: Race) -> None:
    import numba

    def bucket(level: float, rain: float) -> float:
        return min(0.9 * level + rain, 400.0)

    step = numba.njit(bucket)

    @numba.njit
    def loop(rain: Any) -> Any:
        out, level = np.empty_like(rain), np.zeros(cells)
        for day in range(len(rain)):
            for cell in range(cells):
                out[day, cell] = level[cell] = step(level[cell], rain[day, cell])
        return out

    rain = numbers((14_610, cells), "float64")
    race.ours(partial(hl.scan, bucket, 0.0, rain))
    race.peer("Numba", partial(loop, rain))
    race.target(1)


for cells in (1, 3, 12):
    row(title("scan", "float64", (14_610, cells), 0))(partial(few_series, cells))


@row("layout: crop, float64, one station for 40 years")
def one_station(race: Race) -> None:
    t = np.random.default_rng(0).uniform(5, 30, 14_610)
    race.ours(lambda: hl.crop.develop(t, a=0.3, th=17, g=60).index)
    race.peer("NumPy", lambda: np.cumsum(1 / 60 / (1 + np.exp(-0.3 * (t - 17)))))
    race.target(1)
