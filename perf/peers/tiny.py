"""Calls so short that their overhead is all there is to time."""

from __future__ import annotations

import functools
import math
import subprocess
import sys
from typing import Any

import numpy as np

import hotloop as hl

from .harness import Race, row

STEEPNESS = 0.365
DAYS = np.linspace(5, 30, 365)
FEW = DAYS[:100].copy()
TABLE = np.random.default_rng(0).random(10**6)


def rate(t: float, g: float) -> float:
    return max(0, 1 / g / (1 + math.exp(-STEEPNESS * (t - 17.8))))


def numpy_rate(t: Any, g: Any) -> Any:
    return np.maximum(0, 1 / g / (1 + np.exp(-STEEPNESS * (t - 17.8))))


def bucket(level: float, rain: float) -> float:
    return min(0.9 * level + rain, 80.0)


def numpy_bucket(rain: Any) -> Any:
    return np.frompyfunc(bucket, 2, 1).accumulate(np.append(0.0, rain), dtype=object)[1:].astype(float)


def numpy_crop(t: Any) -> Any:
    index = np.cumsum(numpy_rate(t, 51.3), axis=0)
    return (index >= 1).argmax(axis=0)


def looked_up(i: int, x: float) -> float:
    return TABLE[i] * x + TABLE[i + 1] * (1 - x)


def against_numpy(race: Race, ours: Any, numpys: Any) -> None:
    race.expect(numpys(), rtol=1e-12)
    race.ours(ours)
    race.peer("NumPy", numpys)
    race.target(1)


f, add, look_up = hl.vectorize(rate), hl.vectorize("a + b"), hl.vectorize(looked_up)
three, MANY = hl.vectorize("a * b + 2 * a"), TABLE[:200_000]
TEN, PLACES, CELLS = FEW[:10].copy(), np.arange(100) * 9973, np.tile(DAYS[:, None], (1, 8))
CALLS = {
    "rate of 100 elements": (lambda: f(FEW, 51.3), lambda: numpy_rate(FEW, 51.3)),
    "rate of two numbers": (lambda: f(20.0, 51.3), lambda: numpy_rate(20.0, 51.3)),
    "one addition of 100 elements": (lambda: add(FEW, FEW), lambda: FEW + FEW),
    "three operations on 100 elements": (lambda: three(FEW, FEW), lambda: FEW * FEW + 2 * FEW),
    "one addition of 200,000 elements": (lambda: add(MANY, MANY), lambda: MANY + MANY),
    "100 look-ups in a table of 1e6": (lambda: look_up(PLACES, FEW), lambda: looked_up(PLACES, FEW)),
    "rate accumulated over 365": (lambda: f.accumulate(DAYS, 51.3), lambda: numpy_rate(DAYS, 51.3).cumsum()),
    "rate summed over 100": (lambda: f.sum(FEW, 51.3), lambda: numpy_rate(FEW, 51.3).sum()),
    "scan of 100 steps": (lambda: hl.scan(bucket, 0.0, FEW), lambda: numpy_bucket(FEW)),
    "sweep of 10 x 10": (lambda: hl.sweep(rate, t=TEN, g=TEN), lambda: numpy_rate(TEN[:, None], TEN)),
    "crop, 365 x 1": (lambda: hl.crop.develop(DAYS).first_day, lambda: numpy_crop(DAYS)),
    "crop, 365 x 8": (lambda: hl.crop.develop(CELLS).first_day, lambda: numpy_crop(CELLS)),
    "argmax of 100": (lambda: hl.argmax(FEW), lambda: np.argmax(FEW)),
    "nanmin of 100": (lambda: hl.nanmin(FEW), lambda: np.nanmin(FEW)),
}
for title, (ours, numpys) in CALLS.items():
    row(f"tiny: {title}")(functools.partial(against_numpy, ours=ours, numpys=numpys))


@row("tiny: predict one rating")
def predict(race: Race) -> None:
    generator = np.random.default_rng(0)
    users, items = generator.integers(0, 500, (2, 20_000))
    model = hl.MatrixFactorization(epochs=2, dtype="float64").fit(
        users, items, generator.uniform(1, 5, 20_000)
    )
    p, q, user_biases, item_biases = (
        model.user_factors,
        model.item_factors,
        model.user_biases,
        model.item_biases,
    )
    mean, user, item = model.mean, model.users[3].item(), model.items[4].item()
    against_numpy(
        race,
        lambda: model.predict(user, item),
        lambda: np.clip(mean + user_biases[3] + item_biases[4] + p[3] @ q[4], 1, 5),
    )


@row("tiny: a new process that imports and sums")
def start_up(race: Race) -> None:
    def total(module: str) -> float:
        script = f"import numpy, {module}; print({module}.sum(numpy.ones(3)))"
        return float(subprocess.check_output([sys.executable, "-c", script]))

    race.expect(3)
    race.ours(lambda: total("hotloop"))
    race.peer("NumPy", lambda: total("numpy"))
