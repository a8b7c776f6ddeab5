"""The interface: vectorize, accumulate, sum, scan and sweep."""

import functools
import importlib.util
import math
import os
import pickle
import pty
import select
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hotloop as hl

RNG = np.random.default_rng(4)


def load_module(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "dont_write_bytecode", True)
        spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="module")
def examples(reference_dir):
    return load_module(reference_dir / "functions" / "examples.py")


def test_reference_functions_run_unchanged(examples):
    x, y = np.linspace(-2, 1, 41)[:, None], np.linspace(-1.2, 1.2, 23)
    both = hl.vectorize(lambda x, y: (examples.leaky(x), examples.escape_steps(x, y)))(x, y)
    assert_array_equal(both[0], np.vectorize(examples.leaky)(x + 0 * y))
    assert_array_equal(both[1], np.vectorize(examples.escape_steps)(x, y), strict=True)

    cohesion, scale = np.linspace(4, 6, 9), np.linspace(1, 2, 5)
    want = [[examples.slope_balance(c, k) for k in scale.tolist()] for c in cohesion.tolist()]
    assert 0 < np.isnan(want).sum() < 45
    assert_allclose(hl.sweep(examples.slope_balance, cohesion=cohesion, scale=scale), want, rtol=1e-12)


def test_a_running_sum_of_float32_goes_on_past_its_digits():
    sums = hl.vectorize(lambda x: x).accumulate(np.ones(20_000_000, np.float32))
    assert (sums.dtype, sums[-1]) == (np.float32, 20_000_000)


def test_reference_rate_accumulates_in_float32_and_bucket_scans(examples):
    t = RNG.uniform(0, 30, (50, 70)).astype(np.float32)
    z = RNG.choice([-40, 50], 70).astype(np.float32)
    got = hl.vectorize(examples.rate).accumulate(t, 0.3, 17, z)
    assert got.dtype == np.float32
    assert_allclose(got, np.vectorize(examples.rate, otypes="d")(t, 0.3, 17, z).cumsum(0), rtol=1e-5)

    rain, capacity = RNG.uniform(0, 2, (30, 5)), np.arange(1.0, 6)
    state, want = np.zeros(5), []
    for day in rain:
        want.append(state := np.vectorize(examples.bucket)(state, day, capacity))
    assert_array_equal(hl.scan(examples.bucket, 0, rain, capacity), want)


@hl.vectorize
def line(x, slope=2, *, offset=0.5):
    """A straight line."""
    return slope * x + offset


@pytest.mark.parametrize("shape", [(0,), (1,), (67,), (3, 0), (37, 5), (4, 3, 70)])
def test_any_shape_and_layout(shape):
    x = RNG.normal(size=shape)
    for view in (x, x.T, x[::-2], np.asfortranarray(x)):
        assert_array_equal(line(view), 2 * view + 0.5, strict=True)


def test_broadcasting_keywords_and_defaults():
    x, slope = RNG.normal(size=(4, 1)), RNG.normal(size=3)
    assert_array_equal(line(x, offset=1.5, slope=slope), slope * x + 1.5)
    assert line.__doc__ == "A straight line."
    with pytest.raises(ValueError, match=r"\(4,\).*\(3,\)"):
        line(x[:, 0], offset=1.5, slope=slope)
    with pytest.raises(NotImplementedError, match="has no argument 'bias'"):
        line(x, bias=1)


def test_out_is_filled_and_returned():
    x = np.arange(40.0)
    assert line(x[::-1], out=x) is x
    assert_array_equal(x, 2 * np.arange(40.0)[::-1] + 0.5)
    assert line(x, out=np.empty((2, 40), np.float32))[1, 0] == 157.5
    with pytest.raises(TypeError, match="int64, which cannot take a result of float64"):
        line(x, out=np.empty(40, np.int64))


def test_types_of_arguments_and_results():
    def parts(x, n, flag, mode):
        return x + 1e-9, n * 100, flag and x > 1, 1 if mode == "one" else 2

    x, n = np.array([1, 2], np.float32), np.array([100, -100], np.int8)
    results = hl.vectorize(parts)(x, n, np.array([True, True]), "one")
    assert [result.dtype for result in results] == [np.float32, np.int64, np.bool_, np.int64]
    assert [result.tolist() for result in results] == [[1, 2], [10000, -10000], [False, True], [1, 1]]


def test_an_argument_that_is_indexed_is_passed_whole():
    def height(x, surface, weights, layers, colour):
        parts = [x * weights[k] for k in range(layers)]
        return sum(parts) + surface[-1][1] + (colour == "red")

    surface, weights = [[0, 0], [20, 5.5]], np.array([1.0, 10.0, 100.0])
    assert hl.vectorize(height)([1.0, 2.0, 3.0], surface, weights, 2, "red").tolist() == [17.5, 28.5, 39.5]
    swept = hl.sweep(height, x=[1.0, 2.0], surface=surface, weights=weights, layers=2, colour="red")
    assert swept.tolist() == [17.5, 28.5]


def test_numbers_give_a_number():
    assert isinstance(line(2.0), np.float64)
    assert [line(2.0), line(3.0)] == [4.5, 6.5]


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_accumulate_and_sum_along_axes(axis):
    f = hl.vectorize(lambda x, y: (x * y, x > y))
    x, y = RNG.normal(size=(45, 3, 70)), RNG.normal(size=70)
    products, counts = f.accumulate(x, y, axis=axis)
    assert_array_equal(products, np.cumsum(x * y, axis))
    assert_array_equal(counts, np.cumsum(x > y, axis), strict=True)
    for axes in (axis, None, (0, 2)):
        products, counts = f.sum(x, y, axis=axes)
        assert_allclose(products, np.sum(x * y, axes), atol=1e-12)
        assert_array_equal(counts, np.sum(x > y, axes), strict=True)


class Store(NamedTuple):
    level: float
    spills: int


def test_scan_with_a_state_of_several_values():
    def step(store, rain, capacity):
        level = store.level + rain
        return Store(0, store.spills + 1) if level > capacity else Store(level, store.spills)

    rain = RNG.uniform(0, 1, (3, 40))
    got = hl.scan(step, Store([0, 1, 2], 0), rain, capacity=2.5, axis=1)
    assert (got.level.dtype, got.spills.dtype) == (np.float64, np.int64)
    for cell in range(3):
        store = functools.reduce(lambda store, day: step(store, day, 2.5), rain[cell], Store(cell, 0))
        assert (got.level[cell, -1], got.spills[cell, -1]) == store
    with pytest.raises(NotImplementedError, match="the state has 1 values, but the step returns 2"):
        hl.scan(lambda state, x: (state, x), 0.0, rain)


@pytest.mark.parametrize("cells", [(), (40,)])
def test_scan_of_one_series_and_of_many(cells):
    x = RNG.integers(-9, 9, (500, *cells))
    assert_array_equal(hl.scan("max(best, x)", -9, x), np.maximum.accumulate(x), strict=True)


def test_sweep_has_its_axes_in_the_order_given():
    got = hl.sweep("a - 10 * b + c", b=[1, 2, 3], c=100, a=range(2))
    assert_array_equal(got, [[90, 91], [80, 81], [70, 71]])
    with pytest.raises(TypeError, match="a, b, c"):
        hl.sweep("a - 10 * b + c", a=[1], b=[2])
    with pytest.raises(ValueError, match=r"shape \(1, 1\)"):
        hl.sweep("a", a=[[1]])


def test_faults_name_the_first_element():
    table = [10, 20, 30]

    @hl.vectorize
    def risky(a, b):
        if a == 1:
            return 5 // b
        if a == 2:
            return b * b
        if a == 3:
            return table[b]
        if a == 4:
            return int(b / b)
        if a == 5:
            raise ValueError("five")
        if a != 6:
            return 0

    cases = [
        (1, 0, ZeroDivisionError, "5 // b"),
        (2, 2**32, OverflowError, r"b \* b"),
        (3, -4, IndexError, "length 3"),
        (4, 0, ValueError, "NaN"),
        (5, 0, ValueError, "five"),
        (6, 0, TypeError, "returned None"),
    ]
    for which, value, error, text in cases:
        a = np.zeros((300, 500), np.int64, order="F")
        a[[7, 8, 299], [400, 3, 0]] = which
        with pytest.raises(error, match=rf"(?s)^element \[7, 400\]: .*test_formula.py, line \d+, .*{text}"):
            risky(a, np.full(500, value))


def test_overflow_beside_a_constant_or_of_a_square_starts_at_the_exact_limit():
    f = hl.vectorize(lambda n, k: 5 + n if k == 0 else n - 5 if k == 1 else 7 * n if k == 2 else n * n)
    top = 2**63
    limits = [(0, top - 6, 1), (1, 5 - top, -1), (2, (top - 1) // 7, 1), (2, -(top // 7), -1)]
    for k, last, step in [*limits, (3, math.isqrt(top), 1), (3, -math.isqrt(top), -1)]:
        assert f([last], k).tolist() == [f.__wrapped__(last, k)]
        with pytest.raises(OverflowError):
            f([last + step], k)


def least_factor(n, forbidden):
    divisor = 2
    while divisor * divisor <= n:
        if n % divisor == 0:
            assert divisor != forbidden
            return divisor, n / divisor
        divisor += 1
    return n, 1.0


def test_elements_that_outlast_their_neighbours():
    f, forbidden = hl.vectorize(least_factor), np.zeros(70, np.int64)
    n = RNG.integers(2, 10**6, (140, 60)).T[::-1, ::2]
    want = np.vectorize(least_factor)(n, forbidden)
    assert_array_equal(f(n, forbidden), want)
    out = np.empty((70, 60), np.int64).T, np.empty((60, 70), np.float32)
    assert_allclose(f(n, forbidden, out=out), want, rtol=1e-7)
    assert_array_equal(f(n, forbidden, out=(n, None)), want)

    n = np.full((60, 70), 4)
    n[10, 3], n[50, 9], forbidden[[3, 9]] = 997 * 997, 9, (997, 3)
    with pytest.raises(ValueError, match=r"element \[10, 3\]"):
        f(n, forbidden)


SCALE = 2.0
WEIGHTS = np.array([1.0, 2.0])


def helper(x):
    return x + 1


def uses_globals(x):
    return helper(x) * SCALE + WEIGHTS[int(x)]


def test_a_change_is_never_served_stale(monkeypatch):
    f, x = hl.vectorize(uses_globals), np.array([0.0, 1.0])
    monkeypatch.setitem(globals(), "WEIGHTS", WEIGHTS.copy())
    assert f(x).tolist() == [3, 6]
    WEIGHTS[1] = 100
    assert f(x).tolist() == [3, 104]
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    assert f(x).tolist() == [4, 106]
    monkeypatch.setitem(globals(), "helper", lambda x: x - 1)
    assert f(x).tolist() == [-2, 100]


def test_a_file_edited_after_its_import_is_noticed(tmp_path):
    path = tmp_path / "edited.py"
    path.write_text("def f(x):\n    return x + 1\n")
    module = load_module(path)
    path.write_text("def f(x):\n    return x + 22\n")
    with pytest.raises(NotImplementedError, match="has changed since f was loaded"):
        hl.vectorize(module.f)([1.0])


def test_functions_typed_into_a_notebook(fresh_python):
    pytest.importorskip("IPython")
    cells = [
        "import math, hotloop as hl",
        "%env A=1\ndef f(x):\n  return math.sqrt(x)",
        "print(hl.vectorize(f)([4]))",
    ]
    script = f"import IPython\nfor cell in {cells}: IPython.InteractiveShell.instance().run_cell(cell, True)"
    assert fresh_python(script).stdout.endswith("[2.]\n")


def test_functions_typed_at_the_prompt(tmp_path):
    pytest.importorskip("readline")
    keyboard, terminal = pty.openpty()
    typed = "import hotloop as hl\n@hl.vectorize\ndef f(x):\n  return x * 7\n\nexit(int(f([4.0])[0]))\n"
    os.write(keyboard, typed.encode())
    environment = os.environ | {"HOME": str(tmp_path)}
    python = subprocess.Popen([sys.executable, "-q"], stdin=terminal, stdout=terminal, env=environment)
    # The prompt of Python 3.13 redraws so much that it would fill the terminal and wait.
    for _ in range(600):
        while select.select([keyboard], [], [], 0.1)[0]:
            os.read(keyboard, 1 << 16)
        if python.poll() is not None:
            break
    python.kill()
    status = python.wait()
    os.close(keyboard)
    os.close(terminal)
    assert status == 28


def test_pickles_without_its_source(fresh_python, tmp_path):
    (tmp_path / "f.pickle").write_bytes(pickle.dumps(pickle.loads(pickle.dumps(line))))
    script = "import pickle, numpy; print(pickle.load(open('f.pickle', 'rb'))(numpy.arange(2.0)))"
    assert fresh_python(script, cwd=tmp_path).stdout == "[0.5 2.5]\n"


def test_calls_from_several_threads():
    xs = [RNG.normal(size=50_000) for _ in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(line, xs)), 2 * np.array(xs) + 0.5)


def test_ctrl_c_stops_a_runaway_loop(fresh_python):
    script = """
        import os, signal, threading, time, numpy as np, hotloop as hl
        @hl.vectorize
        def runaway(x):
            while x > 0:
                x += 1
            return x
        signal.signal(signal.SIGINT, signal.default_int_handler)
        x = np.zeros(100_000)
        runaway(x)
        x[-1] = 1
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            runaway(x)
        except KeyboardInterrupt:
            print(runaway(x[:2]))
    """
    assert fresh_python(script).stdout == "[0. 0.]\n"


def test_masked_elements_stay_masked():
    got = line(np.ma.array([1.0, 2.0], mask=[False, True]))
    assert got.tolist() == [2.5, None]
    assert math.isnan(got.data[1])


def extremes(a, b):
    return min(a, b), max(a, b), min(0.0, a), max(a, 0.0), b if a < b else a, np.fmin(a, b), np.maximum(a, b)


def test_min_and_max_settle_nan_and_ties_as_python_does():
    values = [math.nan, -0.0, 0.0, 1.0, -math.inf]
    a, b = np.array([(a, b) for a in values for b in values]).T
    got = np.array(hl.vectorize(extremes)(a, b)).T
    expected = np.array(list(map(extremes, a.tolist(), b.tolist())))
    np.testing.assert_array_equal(got, expected)
    np.testing.assert_array_equal(np.signbit(got[:, :5]), np.signbit(expected[:, :5]))


def test_a_constant_just_past_64_bits_is_not_rounded():
    assert hl.vectorize(lambda n: n + (2**64 - 1 - (2**64 - 5)))(3) == 7
    with pytest.raises(OverflowError):
        hl.vectorize(lambda n: n + (2**64 + 1 - 2**64))(3)
