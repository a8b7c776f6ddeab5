"""Small NumPy arrays and complex numbers inside a function, against NumPy and CPython themselves."""

import cmath
import itertools
import math
import operator

import numpy as np
import pytest
from test_formula_language import SAMPLES, assert_like_cpython

import hotloop as hl

WEIGHTS = np.array([0.2, 0.3, 0.5])
MIXING = np.array([[0.9, 0.1, 0.0], [0.2, 0.5, 0.4]])
PLACES = [1, 0]
LOAD = 50 - 20j
LONG_LIST = [0.5 * i for i in range(100)]


def oscillator(x, n):
    def rates(y):
        return np.array([y[1], -x * y[0]])

    y, h = np.array([1.0, 0.0]), 0.1
    for _ in range(10 * n):
        first = rates(y)
        y = y + h * rates(y + h / 2 * first)
    return y[0]


def stencil(x, n):
    u = np.zeros(12)
    u[n] = x
    for _ in range(n):
        u[1:-1] += 0.1 * (u[2:] - 2 * u[1:-1] + u[:-2])
        u[1:] = u[:-1]
    return u[7]


def aliases(x, n):
    u = np.arange(1.0, 10)
    same, odd = u, u[::-2][1:]
    u *= x
    odd[n % 4] = 100
    u[2] += n
    rows = np.zeros((2, 3))
    rows[n % 2] = WEIGHTS
    rows += u[:3]
    return same[4] + odd[2] + rows[1, 2]


def test_arithmetic_and_views():
    functions = [
        oscillator,
        stencil,
        aliases,
        lambda x, n: (-MIXING * WEIGHTS + np.array([[x], [n]]) - [1, 2, 3])[n % 2, 1],
        lambda x, n: (x * (WEIGHTS if n > 2 else 2.0) * np.ones(3))[1],
        lambda x, n: np.sum((x < WEIGHTS) + (WEIGHTS < 0.4)) + np.sum(~(x == WEIGHTS) & np.less(WEIGHTS, n)),
        lambda x, n: (np.arange(4) * n // 3)[2],
        lambda x, n: (
            np.where(x < WEIGHTS, WEIGHTS, n)[1]
            + np.clip(WEIGHTS, 0.25, None)[0]
            + sum(x * i for i in np.arange(n))
        ),
    ]
    assert_like_cpython(functions, SAMPLES)


def test_functions_of_arrays():
    functions = [
        lambda x, n: np.sum(WEIGHTS * np.exp(-x * WEIGHTS)) + np.sqrt([n, 2])[0],
        lambda x, n: (MIXING @ [x, n, 1])[1] + np.dot([x, n], MIXING)[2] + WEIGHTS.dot(WEIGHTS),
        lambda x, n: (np.array([[x, 1], [2, n]]) @ MIXING)[1, 0],
        lambda x, n: (x * MIXING).sum() + (x * MIXING).max() + np.mean(MIXING) + np.prod(MIXING + n),
        lambda x, n: np.argmin(abs(MIXING - x)) + (x < MIXING).any() + np.all(x < MIXING),
        lambda x, n: np.linalg.norm(np.cross([x, 0, 1], WEIGHTS)) + np.std([x, n, 1], ddof=1) + WEIGHTS.var(),
        lambda x, n: np.cumsum(x * WEIGHTS)[n % 3] + np.diff(WEIGHTS)[1] + np.arange(0.1, 1, 0.3)[n % 3],
        lambda x, n: (np.full(3, x) + np.zeros_like(WEIGHTS) + np.ones_like(WEIGHTS)).tolist()[1],
    ]
    assert_like_cpython(functions, SAMPLES, rtol=1e-14)


def list_meets_array(x, n):
    values = same = [x, 2.0, 3.0]
    values += WEIGHTS if n > 2 else []
    scaled = unscaled = [x, n, 1.0]
    scaled *= WEIGHTS
    return len(values) + values[0] + 10 * len(same) + (2 * scaled)[0] + unscaled[0]


def first_row_of_ints(x, n):
    rows = np.array([[1, 0], [x, n]])
    rows[0, 1] = 0.5
    return rows[0, n % 2]


def test_lists_and_arrays_keep_their_own_meanings():
    functions = [
        list_meets_array,
        first_row_of_ints,
        lambda x, n: ([x] + LONG_LIST[:3])[n % 3] + (LONG_LIST[1:3] * 2)[1],  # noqa: RUF005
        lambda x, n: (LONG_LIST + LONG_LIST)[n] + (LONG_LIST[:2] == [0, x]) + isinstance(LONG_LIST, list),
        lambda x, n: (np.array(LONG_LIST) * x)[n] + np.dot(LONG_LIST, LONG_LIST) + np.max(LONG_LIST),
        lambda x, n: 1 * ((x < WEIGHTS) @ (n > WEIGHTS)) + (np.array([x > 0, 2]) + np.array([True, n]))[0],
        lambda x, n: np.sum(np.logical_and([x > 0, x < 0], [n, 1])) + np.sum(np.logical_not(x < WEIGHTS)),
        lambda x, n: np.sum(np.logical_or((x > 0, 0), n > 2)) + np.sum(np.logical_xor(WEIGHTS, x)),
    ]
    assert_like_cpython(functions, SAMPLES)


def escape_steps(x, n):
    z, c = 0, complex(x / 4, n / 8)
    for step in range(50):
        if abs(z) > 2:
            return step
        z = z**2 + c
    return 50


def test_complex_numbers():
    exact = [
        escape_steps,
        lambda x, n: ((LOAD - x) / (n + 1j * x + LOAD)).real,
        lambda x, n: (1 / (x - 3j) - (2 - complex(n, x)) ** (n - 3)).imag,
        lambda x, n: (-LOAD.conjugate() * x).imag + x.real + n.imag + (complex(x, n) == x),
    ]
    assert_like_cpython(exact, SAMPLES)
    close = [
        lambda x, n: abs(np.exp(1j * x) + cmath.exp(n) + np.conj(LOAD)) + np.angle(x + LOAD),
        lambda x, n: cmath.sqrt(complex(x, -n)).imag + 3 * cmath.sqrt(x).real,
        lambda x, n: (cmath.log(LOAD + x) + LOAD**0.3 + 2 ** complex(0.1, n)).real,
    ]
    assert_like_cpython(close, SAMPLES, rtol=1e-13)


def by_case(x, n):
    match n:
        case 0:
            return x
        case 1 | 2 if x > 0:
            return 2 * x
        case 3:
            x += 1
        case _:
            with np.errstate(all="ignore"):
                x *= 3
    return x


def in_order(x, n):
    values = [x, n, 1.0]
    values.sort()
    values.reverse()
    return values[0] + {key: 2 * value for key, value in zip(["a", "b"], values, strict=False)}["b"]


def first_square_above(x, n):
    for k in itertools.count(1):
        if k * k > x + n:
            return k


def test_functions_of_scipy():
    special = pytest.importorskip("scipy.special")
    assert_like_cpython(
        [lambda x, n: special.ndtr(x), lambda x, n: special.xlogy(n, abs(x))], SAMPLES, rtol=1e-14
    )


def test_statements_and_the_standard_library():
    functions = [
        by_case,
        first_square_above,
        lambda x, n: sum(x * i - j for i, j in itertools.product(range(3), PLACES)),
        lambda x, n: math.prod([b - a for a, b in itertools.pairwise([x, n, 9])]),
        lambda x, n: (-37 * n).bit_length() + x.is_integer() + operator.mul(x, WEIGHTS[1].item()),
        in_order,
    ]
    assert_like_cpython(functions, SAMPLES)


def changes_a_global(x):
    weights = WEIGHTS
    weights *= x
    return weights[0]


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (changes_a_global, "all elements share"),
        (lambda x: MIXING[PLACES] * x, "expected a number, but this is a list"),
        (lambda x: WEIGHTS[x < WEIGHTS], "expected a number, but this is an array"),
        (lambda x: np.sum(MIXING, 1), "not supported with 2 arguments"),
        (lambda x: np.diff(MIXING)[0, 0], "one dimension"),
        (lambda x: np.zeros(300) + x, "at most 256 items"),
        (lambda x: 1 if x < WEIGHTS else 0, "neither true nor false"),
        (lambda x: x * 1j, "must return numbers"),
    ],
)
def test_refusals(function, advice):
    with pytest.raises(NotImplementedError, match=advice):
        hl.vectorize(function)(np.ones(3))


def test_lengths_that_do_not_fit_are_an_error():
    with pytest.raises(ValueError, match="3 and 2 items do not broadcast"):
        hl.vectorize(lambda x: (WEIGHTS + np.array([x, x]))[0])(np.ones(3))
