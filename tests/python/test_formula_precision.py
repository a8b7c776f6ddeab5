"""Which floats of a compiled function are float32, against NumPy's own scalars and exact values."""

import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from random_expressions import check_expressions

import hotloop as hl

ONE = np.ones(2, np.float32)
FINE = np.array([1e8, 1e-8])


@pytest.mark.parametrize("seed", range(3))
def test_random_expressions_have_the_bits_of_numpys_scalars(seed):
    assert check_expressions(seed) > 2000


def test_a_float32_argument_narrows_nothing_that_it_does_not_meet():
    def parts(v, stamp, start, big):
        return (
            (stamp - start) * v,
            (start + 30 - start) * v,
            np.float64(v) + 1e8 - 1e8,
            float(v) + 1e8 - 1e8,
            v + FINE[0] - FINE[0],
            v + big - big,
            (start if v > 0 else v) + 30 - start,
            v + 1e8 - 1e8,
            math.exp(v - 1) + 1e8 - 1e8,
        )

    got = hl.vectorize(parts)(ONE, np.array([1_700_000_030, 1_700_000_060]), 1.7e9 + 1, np.float64(1e8))
    assert {part.dtype for part in got} == {np.dtype(np.float32)}
    assert [part.tolist() for part in got] == [[29, 59], [30, 30], *[[1, 1]] * 4, [30, 30], [0, 0], [0, 0]]


def test_a_repeated_call_tells_a_numpy_scalar_from_a_python_number():
    f = hl.vectorize("v + big - big")
    assert [f(ONE, big)[0] for big in (1e8, np.float64(1e8), 1e8, np.array(1e8))] == [0, 1, 0, 1]


def decay(k):
    t, y = 0.0, 1.0
    while t < 100:
        y -= 1e-3 * (1e-3 * k) * y
        t += 1e-3
    return y


def root(a):
    low, high = 0.0, a + 1
    while high - low > 1e-9:
        middle = (low + high) / 2
        low, high = (middle, high) if middle * middle < a else (low, middle)
    return low


def three_passes(x):
    first = x
    for _ in range(3):
        x += 1e-9
    return (x - first) * 1e9


def in_a_list(x):
    cells = [x] * 20
    for i in range(1000):
        cells[i % 20] += 1e-9
    return (cells[7] - x) * 1e9


def test_what_a_loop_carries_is_float64():
    def loops(x):
        return decay(x), root(2 * x), three_passes(x), in_a_list(x), sum(x * t for t in (1e8, 1, -1e8))

    got = np.array(hl.vectorize(loops)(ONE))
    assert got.dtype == np.float32
    assert_allclose(got[:, 0], [math.exp(-0.1), math.sqrt(2), 3, 50, 1], rtol=2e-6)


def test_a_scan_carries_float64_and_stores_float32():
    steps = np.full((100_000, 3), 1e-8, np.float32)
    got = hl.scan("level + step", np.ones(3, np.float32), steps)
    assert_array_equal(got, (1 + steps.cumsum(0, dtype=np.float64)).astype(np.float32), strict=True)
    assert (hl.scan("level + step", 1.0, steps, precision="float32") == 1).all()


def test_a_scan_over_dask_blocks_has_the_bits_of_memory(thin_blocks):
    da = pytest.importorskip("dask.array")
    steps = np.random.default_rng(0).uniform(0, 1e-7, (60, 3)).astype(np.float32)
    lazy = hl.scan("level + step", 1.0, da.from_array(steps, chunks=(7, 3)))
    assert_array_equal(lazy.compute(), hl.scan("level + step", 1.0, steps), strict=True)


def test_precision_chooses_one_type_for_all():
    def absorbed(v):
        return np.float64(v) + 1e8 - 1e8, three_passes(v), v + 1e8 - 1e8

    narrow = hl.vectorize(absorbed, precision="float32")
    for got in (narrow(ONE.astype(float)), pickle.loads(pickle.dumps(narrow))(ONE.astype(float))):
        assert_array_equal(got, np.zeros((3, 2), np.float32), strict=True)
    wide = hl.sweep(absorbed, v=ONE, precision=np.float64)
    assert wide[0].dtype == np.float64
    assert_allclose(wide, [[1, 1], [3, 3], [1, 1]], rtol=1e-6)
    with pytest.raises(ValueError, match="precision is 'half'; expected"):
        hl.vectorize(absorbed, precision="half")


def test_a_parameter_named_precision_is_still_the_functions():
    assert hl.sweep(lambda x, precision: x * precision, x=[1, 2], precision=3).tolist() == [3, 6]


def test_otypes_convert_as_in_numpy():
    def parts(x):
        return x * 2.5, x / 3, x - 1, 3 ** int(x + 36)

    x, otypes = np.array([1.0, 3.0], np.float32), [np.int8, "d", bool, int]
    f = hl.vectorize(otypes=otypes)(parts)
    for got, want in zip(f(x), np.vectorize(parts, otypes)(x), strict=True):
        assert got.dtype == want.dtype
        assert_allclose(got, want, rtol=1e-7 if want.dtype == float else 0)
    assert f(x)[3][1] == 3**39
    with pytest.raises(OverflowError, match="does not fit int8"):
        f(-40 * x)
    with pytest.raises(ValueError, match="4 results, but there are 1 otypes"):
        hl.vectorize(parts, "d")(x)
    with pytest.raises(TypeError, match="otypes has object"):
        hl.vectorize(parts, [object])


def test_an_int_that_a_float_result_would_change_is_an_error():
    f = hl.vectorize(lambda base, n: base**n)
    assert f([2, 2], [-1, 60]).tolist() == [0.5, 2**60]
    with pytest.raises(OverflowError, match="does not fit a float64 exactly"):
        f([3], [39])


def test_large_ints_compare_and_divide_exactly():
    def parts(n, x, m):
        return n < x, n == x, x <= n, n / m

    rng = np.random.default_rng(1)
    n = np.array([*rng.integers(-(2**63), 2**63 - 1, 300), 2**63 - 1, -(2**63), 2**53 + 1, 7])
    m = rng.integers(1, 2**62, n.size) >> rng.integers(0, 50, n.size) | 1
    want = [parts(a, float(a), b) for a, b in zip(n.tolist(), m.tolist(), strict=True)]
    got = hl.vectorize(parts)(n, n.astype(float), m)
    assert list(zip(*(part.tolist() for part in got), strict=True)) == want


def test_the_command_takes_a_precision(command, tmp_path):
    np.save(tmp_path / "v.npy", ONE)
    arguments = "map", "float64(v) + 1e8 - 1e8", f"v={tmp_path / 'v.npy'}"
    assert [float(line) for line in command(*arguments).stdout.split()[1:]] == [1, 1]
    assert [float(line) for line in command(*arguments, "--precision", "float32").stdout.split()[1:]] == [
        0,
        0,
    ]
