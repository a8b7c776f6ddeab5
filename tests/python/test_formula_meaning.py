"""Constructs that mean what they do in Python and NumPy, or are refused."""

import dataclasses
import enum
import functools
import itertools
import math
import sys
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_formula_language import SAMPLES, assert_like_cpython

import hotloop as hl

X = np.array([1.0, 2.0, 6.0])
SMALL, LARGE = {1, 2}, frozenset({0, 1, 2})
BYTES, FLAGS = np.array([3, 200], np.uint8), np.array([True, False, True])


def covariance(x, w):
    return np.sum((x - x.mean()) * w)


@pytest.mark.parametrize(
    "function",
    [
        covariance,
        lambda x, w: max(x) * w,
        lambda x, w: w / len(x),
        lambda x, w: w * x.shape[0],
        lambda x, w: math.fsum(x) + w,
        lambda x, w: x @ x * w,
        lambda x, w: sorted(x)[1] - w,
    ],
)
def test_an_array_that_is_only_reduced_is_ambiguous_beside_one_that_is_split(function):
    with pytest.raises(ValueError, match=r"reduces 'x'.*elements of 'w'.*excluded=\{'x'\}"):
        hl.vectorize(function)(X, X / 10)


def test_excluded_settles_it():
    w = np.array([0.2, 0.3, 0.5])
    assert_allclose(hl.vectorize(covariance, excluded={"x", 1})(X, w), 0.8)
    f, numpys = hl.vectorize(lambda x, w: max(x) * w), np.vectorize(lambda x, w: max(x) * w, excluded=[0])
    assert f(X, 2.0) == 12
    f.excluded.add(0)
    assert_array_equal(f(X, w), numpys(X, w))
    assert_array_equal(hl.sweep(f.__wrapped__, x=X, w=w, excluded=["x"]), 6 * w)
    assert hl.scan(lambda s, x, w: s + max(x) * w, 0.0, X, w, excluded="x")[-1] == pytest.approx(6)


def test_an_array_that_is_also_indexed_is_not_ambiguous():
    def last_below(x, table, parts):
        pieces = [max(table)] * parts
        for i in range(len(table) - 1):
            if table[i + 1] > x:
                return table[i] + sum(pieces)
        return -1.0

    assert hl.vectorize(last_below)([1.5, 3.0], X, 2).tolist() == [13, 14]


UFUNCS = sorted(
    {f for f in vars(np).values() if isinstance(f, np.ufunc) and not f.signature and f is not np.isnat},
    key=str,
)


def result_of(ufunc, is_unary, is_single, is_first, a, b):
    result = ufunc(a) if is_unary else ufunc(a, b)
    return result if is_single else result[0] if is_first else result[1]


def apply(*arguments):
    result = result_of(*arguments)
    return float(result), type(result) is np.bool_, type(result) in (np.float32, np.float64)


def takes(ufunc, code):
    try:
        ufunc(*[np.ones(0, code)] * ufunc.nin)
    except TypeError:
        return False
    return True


@pytest.mark.parametrize(
    ("code", "values"),
    [
        ("d", [-2.5, -1.0, -0.0, 0.3, 1.0, 7.0, math.inf, math.nan]),
        ("f", [-2.5, -1.0, 0.0, 0.3, 1.0, 7.0, math.inf, math.nan]),
        ("l", [-7, -1, 1, 2, 5]),
        ("?", [True, False]),
    ],
)
def test_every_scalar_ufunc(code, values):
    # These refuse some of the values, by design or as NumPy does.
    fussy = {"l": "power left_shift right_shift", "?": "floor_divide remainder fmod divmod reciprocal"}
    ufuncs = [f for f in UFUNCS if takes(f, code) and f.__name__ not in fussy.get(code, "").split()]
    # NumPy computes in float16 on bools.
    ufuncs = [f for f in ufuncs if code != "?" or f.__name__ not in ("nextafter", "spacing")]
    calls = [
        functools.partial(apply, f, f.nin == 1, f.nout == 1, k == 0) for f in ufuncs for k in range(f.nout)
    ]

    def described(which, a, b):
        return calls[which](a, b)

    a, b = np.array(list(itertools.product(values, values)), code).T
    with np.errstate(all="ignore"):
        got = hl.vectorize(described, "d??")(np.arange(len(calls))[:, None], a, b)
        for call, ours, is_bool, is_float in zip(calls, *got, strict=True):
            theirs = result_of(*call.args, a, b)
            kind = theirs.dtype.kind
            assert (is_bool[0], is_float[0]) == (kind == "b", kind == "f"), call
            assert_allclose(
                ours, theirs, rtol=4 * np.finfo(theirs.dtype).eps if kind == "f" else 0, err_msg=str(call)
            )


def test_ufuncs_keep_ints_whole():
    f = hl.vectorize(
        lambda n, k: (np.fmod(n, 1000), np.power(k, k), np.left_shift(k, k), np.right_shift(n, k))
    )
    n, k = np.array([-4, 1_600_000_000_123_456_789]), np.array([3, 15])
    assert_array_equal(f(n, k), f.__wrapped__(n, k), strict=True)
    with pytest.raises(ValueError, match="negative power"):
        f(n, -k)


def once(x, n):
    terms = map(lambda k: k * x, range(n))  # noqa: C417
    pairs = zip(itertools.count(), "ab" == "ab" and (x, n))
    return sum(terms) + sum(i * v for i, v in pairs) + next((k for k in range(n) if k > x), -1)


def views_of_a_dict(x, n):
    table = {"a": x}
    keys, values = table.keys(), table.values()
    table["b"] = n
    return len(keys) + sum(values) + sum(values) + bool({}.values())


@dataclasses.dataclass
class Own:
    k: float
    extra: list = dataclasses.field(default_factory=list)

    def __init__(self, k):
        self.k = 2 * k


@dataclasses.dataclass
class Optional:
    extra: list = dataclasses.field(default_factory=list)


class Labelled(dict):
    def describe(self):
        return "harmless"


LABELLED = Labelled(a=3.0)


def test_like_python():
    functions = [
        lambda x, n: int((np.exp(x) > 1) + (np.exp(x) > 2)) + (x > 1) + (x > 2),
        lambda x, n: int(FLAGS[n % 3] + FLAGS[0]) + int(~FLAGS[n % 3]) + 2 * int(~BYTES[n % 2]),
        lambda x, n: float(np.where(~np.isnan(x) & ~np.isclose(x, 0.7), x, 0.0)),
        lambda x, n: (
            (np.isnan(x) is False) + 2 * isinstance(BYTES[0], int) + 4 * isinstance(np.sin(x), float)
        ),
        lambda x, n: (
            (SMALL <= LARGE) + 2 * (LARGE < LARGE) + 4 * (SMALL == LARGE) + 8 * (n in SMALL) + max(SMALL)
        ),
        lambda x, n: float(np.clip(x, min=0) + np.clip(x, max=1) + np.sum(BYTES) * np.prod(BYTES)),
        lambda x, n: sum([1e100, x, -1e100]) + sum(0.1 * k for k in range(n)) + sum((n, 1e16, 1, 1.0, -1e16)),
        lambda x, n: math.fsum([1e100, 1.0, x * 1e-100, -1e100, -1.0]),
        lambda x, n: Own(x).k + (Optional(None).extra is None) + LABELLED["a"],
        lambda x, n: int(np.greater([x, 1], [1, x]).sum() + np.gcd([n, 4], 6)[0]),
        once,
        views_of_a_dict,
    ]
    assert_like_cpython(functions, SAMPLES)


def test_a_dataclass_typed_on_the_command_line_keeps_its_own_init(fresh_python):
    source = """
        import dataclasses, hotloop as hl
        @dataclasses.dataclass
        class Own:
            k: float
            def __init__(self, k):
                self.k = 2 * k
        print(hl.vectorize(lambda x: Own(x).k)([1.0]))
    """
    assert fresh_python(source).stdout == "[2.]\n"


def test_a_helper_under_numba_vectorize():
    numba = pytest.importorskip("numba")
    twice = numba.vectorize(lambda x: 2 * x)
    assert hl.vectorize(lambda x: twice(x) + 1)([2.5]).tolist() == [6]


def test_masks_in_a_formula():
    got = hl.vectorize("(a > 0) & (a < 2) | (a == 5), ~isnan(a) & ~(a > 2), (a > 0) + (a > 2)")([1.0, 3, 5])
    assert [part.tolist() for part in got] == [[True, False, True], [True, False, False], [1, 2, 2]]


def test_a_narrow_int_that_numpy_would_wrap_is_an_error():
    f = hl.vectorize(lambda i: BYTES[i] + 100)
    assert f([0]).tolist() == [103]
    with pytest.raises(OverflowError, match="does not fit uint8"):
        f([1])


def sum_twice(terms):
    return sum(terms) + sum(terms)


def again_in_a_loop(x):
    pairs = enumerate([x, x])
    while x < 9:
        x += sum(v for _, v in pairs)
    return x


def grown(x):
    stack = [x]
    for i, value in enumerate(stack):
        if i < 2:
            stack.append(value)
    return len(stack)


class Lower(dict):
    def get(self, key, default=None):
        return dict.get(self, key.lower(), default)


class Odd(float):
    def __mul__(self, other):
        return 7.0


class Level(enum.IntEnum):
    LOW = 1


class Backwards(NamedTuple):
    a: float
    b: float

    def __iter__(self):
        return iter((self.b, self.a))


class Doubled:
    def __set__(self, owner, value):
        vars(owner)["_k"] = 2 * value


class Checked:
    k = Doubled()

    def __init__(self, k):
        self.k = k


LOWER, ODD, BACKWARDS, WHOLE = Lower(a=3.0), Odd(2.0), Backwards(1.0, 2.0), np.vectorize(abs, otypes=[int])


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: sum_twice(map(abs, (x, 2))), "used up"),
        (lambda x: sum_twice(k * x for k in (1, 2)), "used up"),
        (again_in_a_loop, "used up"),
        (grown, "keep its length"),
        (lambda x: x * SMALL[0], "a set has no index"),
        (lambda x: x * len(SMALL | LARGE), "not supported between a set and a set"),
        (lambda x: x * ({1: 0, 2: 0}.keys() == {2: 0, 1: 0}.keys()), "cannot compare"),
        (lambda x: LOWER.get("A", 0.0) * x, "Lower overrides get"),
        (lambda x: ODD * x, "Odd overrides __mul__"),
        (lambda x: x * isinstance(Level.LOW, Level), "plain value"),
        (lambda x: x * next(iter(BACKWARDS)), "Backwards defines __iter__"),
        (lambda x: Checked(x).k, "a descriptor k"),
        (lambda x: WHOLE(x) + 1, "otypes"),
        (lambda x: (np.isnan(x) if x else True) + (x > 0), "on some paths only"),
        (lambda x: isinstance(True if x else 2, bool), "a bool on some paths"),
    ],
)
def test_refused(function, cause):
    with pytest.raises(NotImplementedError, match=cause):
        hl.vectorize(function)(X)


def test_sum_is_compensated_where_pythons_is():
    assert hl.vectorize(lambda x: sum([1e100, x, -1e100]))([1.0])[0] == (sys.version_info >= (3, 12))
