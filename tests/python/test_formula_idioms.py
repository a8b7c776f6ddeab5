"""Idioms of scientific Python that are easy to get subtly wrong, against CPython itself."""

import enum
import functools
import math
import sys
from dataclasses import InitVar, dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np
import pytest
from test_formula_language import FLOATS, SAMPLES, assert_like_cpython

import hotloop as hl


@dataclass(frozen=True, order=True)
class Horizon:
    depth: int
    note: str = field(default="", compare=False)


@dataclass
class Scaled:
    unit: ClassVar[float] = 10.0
    size: float
    factor: InitVar[float] = 2.0

    def __post_init__(self, factor):
        self.size *= factor * self.unit

    @functools.cached_property
    def area(self):
        return self.size * self.size


class Place(NamedTuple):
    row: int
    column: int


class Stage(enum.IntEnum):
    SOWN = 3
    RIPE = 7


POROSITY = {Horizon(1): 0.4, Horizon(2): 0.3}
HEIGHTS = {Place(0, 0): 5.0, (1, 0): 7.0}
CURVE = np.array([[0.0, 1.0], [1.0, 4.0], [5.0, 2.0]])


def cascade(x, n):
    pools = dict({"litter": x}, fast=1.0, slow=n)
    feeds = {"litter": "fast", "fast": "slow", "slow": "litter"}
    stocks = pools.values()
    for name, stock in pools.items():
        pools[feeds[name]] += 0.5 * stock
    return sum(stocks)


def remembered(x, n):
    plot = Scaled(x, n)
    before = plot.area if n > 2 else 0.0
    plot.size = 1.0
    return before + plot.area


def test_containers_and_dataclasses():
    functions = [
        cascade,
        remembered,
        lambda x, n: Scaled(x).size,
        lambda x, n: Horizon(n, "wet") == Horizon(2),
        lambda x, n: Horizon(n) in [Horizon(1), Horizon(4), n],
        lambda x, n: (Horizon(n), 1) != (Horizon(3), 1),
        lambda x, n: max(Horizon(n), Horizon(3)).depth,
        lambda x, n: POROSITY.get(Horizon(n), x),
        lambda x, n: HEIGHTS[n % 2, 0],
        lambda x, n: (Stage.SOWN if x < 1 else Stage.RIPE).value,
        lambda x, n: type(max(x, n)) is int,
        lambda x, n: np.interp(x, CURVE[:, 0], CURVE[:, 1]) + sum(CURVE[1:, n % 2]) + CURVE[n % 3, ::-1][0],
        lambda x, n: sum([x * k for k in range(n) if k != 2]) + max([k * x for k in range(n + 1)]),
    ]
    assert_like_cpython(functions, SAMPLES)


def test_scalar_library_functions():
    functions = [
        lambda x, n: math.frexp(x)[0],
        lambda x, n: math.frexp(x)[1],
        lambda x, n: math.ulp(x) / sys.float_info.epsilon,
        lambda x, n: math.perm(5, n) + np.lcm(n, 4) + np.invert(n) + np.bitwise_xor(n, 5),
        lambda x, n: np.nan_to_num(x),
        lambda x, n: np.nan_to_num(x, nan=-1, posinf=n),
        lambda x, n: np.fix(np.asarray(x)) + np.reciprocal(x) + np.ldexp(x, n),
        lambda x, n: np.any(x < 0) or np.all([np.greater(x, n), np.invert(np.equal(n, 2))]),
        lambda x, n: np.isscalar(x) and not isinstance(x, np.ndarray),
        lambda x, n: np.argmax([0.5, x, n]) + 3 * np.argmin([n, 1.0, x]),
        lambda x, n: np.linspace(n, 0.7, 4)[n % 4] + np.ones(2, dtype=float)[1],
        lambda x, n: functools.reduce(lambda total, c: total * x + c, [1, 2, n], 0.5),
    ]
    assert_like_cpython(functions, [(x, n) for x in FLOATS for n in (0, 2, 7)])


def test_powers_that_do_without_pow():
    exponents = [1.5, -0.5, -2, 7, 12.0]
    x = np.array(FLOATS)
    with np.errstate(all="ignore"):
        got = hl.vectorize(lambda x: [x**exponent for exponent in exponents])(x)
        literal = hl.vectorize(lambda x: (x**1.5, x**-0.5, x**-2, x**7, x**12.0))(x)
        np.testing.assert_allclose(literal, got, rtol=1e-15)
        np.testing.assert_allclose(got, x ** np.array(exponents)[:, None], rtol=5e-16)


def test_nan_to_num_stays_finite_in_float32():
    values = np.array([np.inf, -np.inf, np.nan, 2], np.float32)
    assert hl.vectorize(np.nan_to_num)(values).tolist() == np.nan_to_num(values).tolist()


def demand(rain, crop, irrigated, cap=None):
    need = {"maize": 5.0, "wheat": 3.0}[crop] - rain
    return (need if cap is None else min(need, cap)) if crop in irrigated else 0.0


def test_lists_of_strings_and_none_are_data_unless_looped_over():
    crops, caps = ["wheat", "maize", "wheat"], [None, 2.5]
    swept = hl.sweep(demand, rain=[0.0, 1.0], crop=crops, irrigated=["maize", "rice"], cap=caps)
    assert swept.tolist() == [
        [[demand(rain, crop, ["maize"], cap) for cap in caps] for crop in crops] for rain in (0.0, 1.0)
    ]
    is_wheat = hl.vectorize(lambda crop: crop == "wheat")
    assert is_wheat(crops).tolist() == [True, False, True]
    assert is_wheat(np.array([crops])).tolist() == [[True, False, True]]


def test_a_sweep_over_instances():
    def share(top, layers, record):
        weight, _ = record
        return weight * top.depth / sum(layer.depth for layer in layers)

    layers = [Horizon(1), Horizon(3)]
    assert hl.sweep(share, top=layers, layers=layers, record=(2, "m")).tolist() == [0.5, 1.5]


tau = 40.0


def imports_in_a_helper(x, n):
    def turn():
        from math import tau

        return tau

    return turn() + tau * x


def test_an_import_stays_in_its_function_and_whole_powers_stay_real():
    assert_like_cpython([imports_in_a_helper, lambda x, n: (complex(x) ** float(n)).imag == 0], SAMPLES)


def imports_either(x):
    if x > 0:
        from math import sin as wave
    else:
        from math import cos as wave
    return wave(x)


def looks_past_a_local(tau):
    def outermost():
        global tau
        return tau

    return outermost()


@dataclass
class Capped:
    level: float

    def __setattr__(self, name, value):
        object.__setattr__(self, name, min(value, 1.0))


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (imports_either, "import it as another name"),
        (looks_past_a_local, "rename it"),
        (lambda x: Capped(x).level, "defines __setattr__"),
        (lambda x: np.zeros(2, dtype=int)[0], "holds floats"),
        (lambda x: Stage(3), "look the member up"),
    ],
)
def test_refusals(function, advice):
    with pytest.raises(NotImplementedError, match=advice):
        hl.vectorize(function)(np.ones(3))
