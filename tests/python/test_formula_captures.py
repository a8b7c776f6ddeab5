"""Numbers and lookup arrays that a function takes from outside change without a compilation."""

import dataclasses
import functools
import math
import pickle
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hotloop as hl

X = np.array([0.5, 1.0, 2.5])
GAIN, STEPS = 1.5, 3


@pytest.fixture
def compiled(tmp_path, monkeypatch):
    """How many functions have been compiled in this test."""
    monkeypatch.setenv("HOTLOOP_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("HOTLOOP_CACHE_MB", "10")  # too small for precompiled headers, which would take longer
    return lambda: len(list(tmp_path.rglob("*.so")))


@dataclasses.dataclass
class Soil:
    k: float
    days: int


def model(x, soil, offset, settings, knots):
    total = 0.0
    for _ in range(STEPS + soil.days):
        total += GAIN * x**soil.k
    if settings["limit"] > 1:
        total = min(total, settings["limit"])
    return total + offset + math.tan(soil.k) + knots[int(x)][1] + 2**soil.days / soil.days


def test_numbers_change_wherever_they_are_kept(compiled, monkeypatch):
    counts = []
    for i in range(1, 40):
        monkeypatch.setitem(globals(), "GAIN", i / 7)
        monkeypatch.setitem(globals(), "STEPS", i % 5)
        knots = [(k, np.float64(k * i / 3)) for k in range(6)]
        function = functools.partial(model, offset=i * 0.1, settings={"limit": i / 4}, knots=knots)
        soil = Soil(i / 4, i)
        assert_allclose(hl.vectorize(function)(X, soil), [function(x, soil) for x in X], rtol=1e-13)
        counts.append(compiled())
    assert set(counts) == {1}


def test_lookup_arrays_change_their_length(compiled):
    data = types.SimpleNamespace()

    def looked_up(x):
        rises = sum(b > a for a, b in zip(data.ys[:-1], data.ys[1:], strict=True))
        return np.interp(x, data.xs, data.ys) + data.grid[-1, int(x)] + data.long[-2] + data.ys.mean() + rises

    f, counts = hl.vectorize(looked_up), []
    for n in (3, 4, 50, 5000):
        data.xs, data.ys = np.linspace(0, 3, n), np.sin(np.arange(n))
        data.grid, data.long = np.arange(n * (n % 7 + 3.0)).reshape(n, -1), [k / n for k in range(n + 20)]
        assert_allclose(f(X), [looked_up(x) for x in X], rtol=1e-12)
        counts.append(compiled())
    assert set(counts) == {1}


def test_a_number_that_shapes_the_code_still_may():
    settings = types.SimpleNamespace(layers=2, verbose=0, sizes=np.array([3, 1]), digits=20)

    def depth(x, n):
        return x if n == 0 else 2 * depth(x, n - 1)

    def layered(x):
        if settings.verbose:
            print(x)
        parts = [x * k for k in range(settings.layers)] + [1.0] * settings.sizes[0]
        return sum(parts) + len(parts) + depth(x, settings.layers) + x / 10**settings.digits

    f = hl.vectorize(layered)
    for settings.layers, settings.sizes[0] in ((2, 3), (3, 3), (2, 1), (2, 3)):
        assert_allclose(f(X), [layered(x) for x in X], rtol=1e-15)
    settings.verbose = 1
    with pytest.raises(NotImplementedError, match="print"):
        f(X)


def test_many_numbers_and_a_snapshot_of_them():
    weights = [(k / 3, k) for k in range(150)]
    table = np.arange(5.0)

    def weighted(x):
        return sum([w * x for w, _ in weights][::1]) + weights[int(x * 50)][0] + table[int(x)]

    f = hl.vectorize(weighted)
    want, restored = [weighted(x) for x in X], pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(f))))
    table[:], weights[25] = -1, (9.5, 0)
    assert_allclose(restored(X), want, rtol=1e-14)
    assert_allclose(f(X), [weighted(x) for x in X], rtol=1e-14)
