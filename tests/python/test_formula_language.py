"""The compiled subset of Python, against CPython itself."""

import bisect
import ctypes
import enum
import functools
import itertools
import math
import random
import types
from collections import namedtuple
from dataclasses import dataclass, field

import numpy as np
import pytest
from random_programs import check_batch

import hotloop as hl
from hotloop._formula import of_numbers


def assert_like_cpython(functions, rows, rtol=0.0):
    """Compiles all the functions together. Where CPython raises for floats, there is nothing to compare."""
    columns = map(np.array, zip(*rows, strict=True))
    with np.errstate(all="ignore"):
        results = hl.vectorize(lambda *row: [function(*row) for function in functions])(*columns)
    for function, result in zip(functions, results, strict=True):
        compared = 0
        for row, got in zip(rows, result.tolist(), strict=True):
            try:
                with np.errstate(all="ignore"):
                    want = function(*row)
                    want = float(want) if isinstance(got, float) else want
            except (ArithmeticError, ValueError, TypeError):
                continue
            compared += 1
            is_same = repr(got) == repr(want) if isinstance(got, float) else got == want
            agrees = is_same or (rtol and math.isclose(got, want, rel_tol=rtol, abs_tol=1e-300))
            assert agrees, f"line {function.__code__.co_firstlineno}: {row} gives {got}, not {want}"
        assert compared > 0


FLOATS = [0.0, -0.0, 0.1, 0.5, 1.0, -1.0, 2.5, -3.5, 2.675, 7.0, 125.0]
FLOATS += [1e17, -1e-300, math.inf, -math.inf, math.nan]
INTEGERS = [0, 1, -1, 2, -3, 7, -8, 15, 25, 2**40 + 1, -(2**61) - 3]
SAMPLES = [(x, n) for x in (-2.5, -0.3, 0.0, 0.7, 1.5, 3.0, 11.0) for n in range(7)]


def test_float_arithmetic_bit_for_bit():
    functions = [
        lambda a, b: a // b,
        lambda a, b: a % b,
        math.fmod,
        min,
        lambda a, b: max(a, b, 0),
        lambda a, b: (round(a, 2), round(a, -1))[b > 1],
        lambda a, b: a**2 + a**-1,
        lambda a, b: -1 < a <= b != 7,
        lambda a, b: (a and b) or 3,
        lambda a, b: np.maximum(a + 0.25, b),
        lambda a, b: np.fmin(a + 0.25, b),
        lambda a, b: (
            np.clip(a, -1.5, 3) + np.sign(b) + np.where(a > b, 1, 0.5) + np.floor(a) + np.round(b, 1)
        ),
        lambda a, b: math.isnan(a) + 2 * math.isinf(b) + 4 * math.isfinite(a) + 8 * math.isclose(a, b),
        lambda a, b: math.copysign(a, b) * 10**20 + math.modf(a)[0] + math.radians(b) + math.degrees(a),
    ]
    assert_like_cpython(functions, list(itertools.product(FLOATS, FLOATS)))


def test_floats_give_what_numpy_gives_where_cpython_raises():
    f = hl.vectorize(lambda a, b: (a / b, a // b, a % b, a**b, math.sqrt(a), math.log(a), math.exp(1e3 * a)))
    a, b = np.array([1.0, -8.0, 0.0, 0.0]), np.array([0.0, 0.5, -1.0, 0.0])
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(
            f(a, b), [a / b, a // b, a % b, a**b, np.sqrt(a), np.log(a), np.exp(1e3 * a)]
        )


def int_or_float(a, b):
    value = 2**53 + 1 if a > 0 else 0.5
    return (value + b % 2) % 10


def test_integer_arithmetic():
    functions = [
        lambda a, b: a // b if b else 0,
        lambda a, b: a % b if b else 0,
        lambda a, b: a // 4 + a % 8 - (a >> 2) + (~a & b | 5 ^ a),
        lambda a, b: (a % 7 - 3) ** (b % 20),
        lambda a, b: 2 ** (a % 9 - 4),
        lambda a, b: int(math.log(10 ** (a % 19), 10)) + 100 * int(math.log10(10 ** (b % 19))),
        lambda a, b: round(a, -1) + round(b % 9 / 2),
        lambda a, b: divmod(a, -7)[1] + math.gcd(a, b) + math.isqrt(abs(a)),
        lambda a, b: math.comb(a % 60, b % 40) + math.factorial(b % 15),
        int_or_float,
    ]
    assert_like_cpython(functions, list(itertools.product(INTEGERS, INTEGERS)))


def test_math_functions():
    names = "sqrt exp expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
    unary = [getattr(math, name) for name in [*names.split(), "erf", "erfc", "gamma", "fabs"]]
    unary += [np.arcsin, np.cbrt, np.exp2, np.sinc]
    binary = [math.atan2, math.hypot, math.pow, math.log, math.remainder, np.logaddexp, np.heaviside]
    functions = [lambda x, y, f=f: f(x) for f in unary] + [lambda x, y, f=f: f(x, y) for f in binary]
    rows = list(itertools.product([-2.5, -0.3, 0.0, 0.7, 1.5, 30.0], [-2.0, 0.5, 3.0]))
    assert_like_cpython(functions, rows, rtol=1e-14)


def test_lgamma():
    """Against the C library's: CPython's own is 9e-15 off at -2.5, which lies beside a zero."""
    lgamma = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(("lgamma", ctypes.CDLL("libm.so.6")))
    x = [-2.5, -0.3, 0.7, 1.5, 30.0]
    np.testing.assert_allclose(hl.vectorize(math.lgamma)(x), [*map(lgamma, x)], rtol=1e-14)


def newton(x, n):
    guess, steps = 1.0, 0
    while abs(guess * guess - abs(x) - 1) > 1e-12:
        guess = (guess + (abs(x) + 1) / guess) / 2
        steps += 1
        if steps > n:
            break
    else:
        return -steps
    return guess


def diffusion(x, n):
    u = [0] * 20
    u[n] = x
    for _ in range(n):
        new = u[:]
        for i in range(1, len(u) - 1):
            new[i] = u[i] + 0.25 * (u[i - 1] - 2 * u[i] + u[i + 1])
        u = new
    return u[n + 1] + max(u)


def runge_kutta(x, n):
    def slope(state):
        return [state[1], -x * state[0]]

    state = [1.0, 0]
    for _ in range(n * 10):
        middle = [s + 0.05 * k for s, k in zip(state, slope(state), strict=True)]
        state = [s + 0.1 * k for s, k in zip(state, slope(middle), strict=True)]
    return state[0]


def accept_or_reject(x, n):
    best = previous = current = [x, 0.0]
    for k in range(n):
        previous, current = current, [current[1] - k, previous[0] * 0.5]
        if current[0] * x < best[0]:
            best = current
        current[1] += 1
    return best[0] + 10 * best[1] + 100 * previous[1]


def aliases(x, n):
    first, second = [1, 2], [3, 4]
    chosen = first if x > 0 else second
    chosen[n % 2] += 10
    for _ in range(n):
        first, second = second, first
    grid = [[0] * 3 for _ in range(3)]
    grid[n % 3][1] = x
    window = [1.0, 2.0, 3.0]
    for i in range(n):
        window.append(x * i)
        window.pop(0)
    head, *rest = first + second + window
    return head + sum(value * i for i, value in enumerate(rest, 1)) + grid[2][1]


def closures(x, n):
    total = 0

    def add(amount, times=1, *, sign=1):
        nonlocal total
        total += sign * amount * times

    for k in reversed(range(n)):
        add(x, k, sign=-1 if k % 2 else 1)
    rule = math.floor if x > 1 else (lambda v: v * n)
    return rule(total)


def optional(x, n):
    best = None
    for k in range(n):
        if best is None or k * x < best:
            best = k * x
    kind = "none" if best is None else "low" if best < 0 else "high"
    return {"none": 0, "low": 1, "high": 2}[kind] + (best or 0) + (kind in {"low", "other"})


def histogram(x, n):
    bins, links = [0] * 4000, {(0, 1): 1, (1, 0): 2}
    for k in range(n * 50):
        bins[int(abs(x) * k) % 4000] += 0.5
        if k > 99:
            links[1, 0] += 1
    return max(bins) + bins[n] + links[0, 1] * 1000 + links[1, 0]


def sentinel(x, n):
    lowest, fewest = 10**30, 2**64
    for k in range(n + 1):
        lowest, fewest = min(lowest, x * k), min(fewest, n - k)
    return lowest + fewest


def power(x, n):
    return 1 if n == 0 else x * power(x, n - 1)


def local_arrays(x, n):
    a = np.zeros((2, 3))
    a[n % 2, n % 3] = n
    return a[1, 1] + np.dot(np.array([x, 2]), [1, n]) + a.shape[1]


CURVE = [[0, 0], [1, 2.5], [2, 3], [4, -1], [8, 0.5]] + [[9 + k, k * k] for k in range(60)]
GRID = np.arange(21.0).reshape(7, 3) ** 2
KNOTS = np.linspace(-1, 4, 200)
SETTINGS = {"gain": 2, "name": "a", "log": print, "file": types, 3: [0.5, 1.5]}


def lookup(x, n):
    for (x0, y0), (x1, y1) in zip(CURVE, CURVE[1:], strict=False):  # noqa: RUF007
        if x0 <= x < x1:
            return y0 + (y1 - y0) * (x - x0) / (x1 - x0)
    return GRID[n, -1] + GRID[-n][n % 3] + sum(GRID[n])


def test_control_flow_and_containers():
    functions = [
        newton,
        diffusion,
        runge_kutta,
        accept_or_reject,
        aliases,
        closures,
        optional,
        histogram,
        sentinel,
        local_arrays,
        lookup,
    ]
    assert_like_cpython(functions, SAMPLES)


@dataclass
class Soil:
    depth: float
    layers: list = field(default_factory=list)
    porosity: float = 0.4

    def __post_init__(self):
        self.__room = self.depth * self.porosity

    @property
    def room(self):
        return self.__room

    @staticmethod
    def unit():
        return 10

    @classmethod
    def shallow(cls):
        return cls(0.5)


class Clay(Soil):
    SWELLING = 1.25

    def __init__(self, depth):
        super().__init__(depth, porosity=0.5)

    def __call__(self, rain):
        return min(rain, self.room * self.SWELLING)


class Vector:
    __slots__ = ("x", "y")

    def __init__(self, x, y):
        self.x, self.y = x, y

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __rmul__(self, factor):
        return Vector(factor * self.x, factor * self.y)


class Scratch:
    def __init__(self):
        self.gain, self.calls = 3, 0

    def compute(self, x, n):
        self.part = x * self.gain
        return self.part + n

    def count(self, x):
        self.calls += 1
        return x + self.calls


class Phase(enum.Enum):
    ICE = 1
    WATER = 2


Point = namedtuple("Point", "x y", defaults=[4])
MODEL = Scratch()
WIND = Vector(0.5, -1)
OPTIONS = types.SimpleNamespace(limit=1.0, origin=Point(1))


def drift(x, n):
    position = Vector(x, 0)
    for step in range(n):
        position += step * WIND
    return position.x * position.y


def doubled(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return 2 * function(*args, **kwargs)

    return wrapper


@doubled
@functools.cache
def imports(x, n=1):
    from math import sqrt

    return sqrt(n) + x


def test_classes_and_library_functions():
    partial = functools.partial(imports, n=4)
    functions = [
        lambda x, n: Clay(x)(n) + Soil.shallow().room * Soil.unit() + len(Soil(1).layers),
        lambda x, n: (Clay(x) if n > 2 else Soil(x)).room + isinstance(Clay(1) if n else Soil(1), Clay),
        MODEL.compute,
        lambda x, n: (Phase.ICE if x < 0 else Phase.WATER).value + ((Phase.ICE if n else None) is Phase.ICE),
        lambda x, n: Point(x).y * Point(y=n, x=x)[1] + OPTIONS.origin.x * OPTIONS.limit,
        lambda x, n: partial(x) + imports(x, n=n),
        lambda x, n: SETTINGS["gain"] * SETTINGS[3][n % 2] + SETTINGS.get(n, [7])[0],
        lambda x, n: np.interp(x, KNOTS, KNOTS) + bisect.bisect(KNOTS, x) + np.polyval([1, 2, 3], x),
        lambda x, n: (
            sorted([x, n, 1.2])[1] + max((x, 1), (n, 2))[1] + min(range(n + 1), key=lambda k: abs(k - x))
        ),
        lambda x, n: (
            any(k * x > 4 for k in range(n)) + all(map(bool, (x, n))) + math.prod([x, n]) + power(x, 5)
        ),
        drift,
    ]
    assert_like_cpython(functions, SAMPLES, rtol=1e-15)


def with_try(x):
    try:
        return 1 / x
    except ZeroDivisionError:
        return 0


def growing(x):
    values = []
    while x > 1:
        values.append(x)
        x /= 2
    return len(values)


def printing(x):
    print(x)
    return x


COUNTER = 0


def counting(x):
    global COUNTER  # noqa: PLW0603
    COUNTER += 1
    return x


def logging(x):
    CURVE.append(x)
    return x


@pytest.mark.parametrize(
    ("function", "advice", "caret_at"),
    [
        (with_try, "test for the case with if", "try:"),
        (growing, "make it whole first", "values.append(x)"),
        (printing, "return the value instead", "print(x)"),
        (counting, "return the value", "COUNTER += 1"),
        (logging, "change a copy", "CURVE.append(x)"),
        (MODEL.count, "use scan", "self.calls += 1"),
        (lambda x: x + random.random(), "write it out", "random.random()"),
        (lambda x: power(2, int(x)), "write it as a loop", "power(x, n - 1)"),
        (lambda x: sum([1, 2] / x), "in a loop", "[1, 2] / x"),
        (lambda x: KNOTS[x], "convert it with int()", "KNOTS[x]"),
        (lambda x: len(f"{x}"), "format the result afterwards", 'f"{x}"'),
        (lambda x: x + undefined, "'undefined' is not defined", "undefined,"),  # noqa: F821
        (lambda x: ~math.isnan(x), "write 'not'", "~math"),
        (lambda x: "high", "must return numbers", "lambda x"),
    ],
)
def test_refusals_show_the_line_and_a_way_out(function, advice, caret_at):
    with pytest.raises(NotImplementedError) as refusal:
        hl.vectorize(function)(np.ones(3))
    message, line, caret = str(refusal.value).splitlines()
    assert "test_formula_language.py, line " in message
    assert advice in message
    assert line[caret.index("^") :].startswith(caret_at)


def test_names_and_strings_never_become_code():
    def hostile(volatile, namespace):
        template = '"); abort(); /* \\\n#error'
        return volatile + namespace if template == "x" else -volatile

    source = of_numbers(hostile, 2).functor_source("F", np.dtype("f4"))
    assert not any(word in source for word in ("abort", "#error", "volatile", "hostile"))


@pytest.mark.parametrize("seed", range(3))
def test_random_programs(seed):
    results, _ = check_batch(seed)
    assert results > 500
