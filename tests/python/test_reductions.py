import doctest
import math
import warnings

import numpy as np
import pandas as pd
import pytest

import hotloop as hl

PLAIN = ["sum", "mean", "min", "max", "argmin", "argmax"]
NAMES = PLAIN + [f"nan{name}" for name in PLAIN]
DTYPES = "? i1 i2 i4 i8 u1 u2 u4 u8 f4 f8".split()
EXTENTS = [0, 1, 1, 2, 3, 3, 7, 16, 31, 33, 64, 100, 257, 3000]


def random_values(rng, dtype, shape):
    """Few distinct values, so that ties abound, or the type's whole range."""
    if dtype.kind == "b":
        return rng.random(shape) < rng.choice([0.01, 0.5, 0.99])
    if dtype.kind == "f":
        values = np.round(rng.normal(size=shape) * rng.choice([2, 1000])) / 4
        for special in (np.nan, np.inf, -np.inf):
            values = np.where(rng.random(shape) < rng.choice([0, 0, 0.002, 0.3]), special, values)
        return values
    info = np.iinfo(dtype)
    if dtype.itemsize < 8 and rng.random() < 0.5:
        return rng.integers(info.min, info.max, shape, dtype, endpoint=True)
    return rng.integers(max(info.min, -5), 6, shape)


def random_array(rng, dtype):
    """Spaced, reversed, transposed and broadcast at random."""
    while math.prod(shape := rng.choice(EXTENTS, rng.integers(0, 5)).tolist()) > 30_000:
        pass
    steps = rng.choice([1, 1, 1, 1, -1, 2], len(shape))
    whole = [extent * abs(step) for extent, step in zip(shape, steps, strict=True)]
    x = np.asarray(random_values(rng, dtype, whole), dtype)[
        (..., *(slice(None, None, step) for step in steps))
    ]
    if rng.random() < 0.5:
        x = x.transpose(rng.permutation(x.ndim))
    return np.broadcast_to(x, (3, *x.shape)) if rng.random() < 0.1 else x


def random_axis(rng, ndim, several):
    if ndim == 0 or rng.random() < 0.25:
        return None
    if several and rng.random() < 0.5:
        return tuple(rng.permutation(ndim)[: rng.integers(0, ndim + 1)].tolist())
    return int(rng.integers(-ndim, ndim))


def outcome(function, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        try:
            return function(*arguments, **options)
        except ValueError:
            return ValueError


@pytest.mark.parametrize("name", NAMES)
def test_agrees_with_numpy_on_random_shapes_strides_types_and_axes(name):
    rng = np.random.default_rng(NAMES.index(name))
    for dtype in map(np.dtype, DTYPES * 25):
        x = random_array(rng, dtype)
        if name.startswith("nanarg"):  # NumPy takes a NaN for an infinity here, and may point at it.
            x = np.where(np.isinf(x), dtype.type(1), x)
        options = {"axis": random_axis(rng, x.ndim, "arg" not in name), "keepdims": bool(rng.integers(2))}
        case = f"{x.dtype} {x.shape} by {x.strides}, {options}"
        ours, theirs = (outcome(getattr(library, name), x, **options) for library in (hl, np))
        assert type(ours) is type(theirs), case
        if theirs is ValueError:
            continue
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), case
        if name.endswith(("sum", "mean")) and dtype.kind == "f":
            theirs = outcome(getattr(np, name), x.astype("f8"), **options).astype(dtype)
        np.testing.assert_array_equal(ours, theirs, case)


@pytest.mark.parametrize(("dtype", "tolerance"), [("f4", 2e-7), ("f8", 1e-14)])
@pytest.mark.parametrize("shape", [(600_000,), (200_000, 3), (6000, 100), (20, 300, 100)])
def test_float_sums_are_close_to_fsum_along_any_axis(dtype, tolerance, shape):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=shape) * 10 ** rng.uniform(-10, 10, shape)).astype(dtype)
    for view in (x, x.T):
        for axis in range(x.ndim):
            some = np.moveaxis(view, axis, -1).reshape(-1, view.shape[axis])[:100]
            exact = [math.fsum(row) for row in some.tolist()]
            np.testing.assert_allclose(np.ravel(hl.sum(view, axis))[:100], exact, rtol=tolerance)


def test_integer_sums_are_exact_or_raise():
    rng = np.random.default_rng(1)
    raised = 0
    for dtype in ["i8", "u8"] * 60:
        info = np.iinfo(dtype)
        x = rng.integers(info.min, info.max, rng.choice([2, 9, 200], 2), dtype) >> int(rng.integers(0, 8))
        axis = int(rng.integers(2))
        exact = x.astype(object).sum(axis)
        np.testing.assert_allclose(hl.mean(x, axis), (exact / x.shape[axis]).astype(float), rtol=1e-15)
        if all(info.min <= total <= info.max for total in exact):
            assert hl.sum(x, axis).tolist() == exact.tolist()
            continue
        raised += 1
        with pytest.raises(OverflowError, match=f"does not fit in {x.dtype}"):
            hl.sum(x, axis)
    assert 20 < raised < 110


def test_an_index_over_several_axes_counts_in_c_order():
    x = np.asfortranarray(np.random.default_rng(2).integers(0, 9, (5, 6, 7)))
    assert hl.argmax(x, (2, 0)).tolist() == [x[:, j].argmax() for j in range(6)]


def test_the_thread_count_changes_no_bit():
    rng = np.random.default_rng(3)
    x = rng.normal(size=300_000) * 10 ** rng.uniform(-40, 40, 300_000)
    x = rng.permutation(np.concatenate([x, -x]))
    with hl.threads(1):
        alone = hl.sum(x)
    assert hl.sum(x) == alone != 0


def test_a_masked_element_is_never_the_extreme():
    assert hl.argmin(np.ma.MaskedArray(np.uint8([0, 255]), [True, False])) == 1
    assert hl.nanargmax(np.ma.MaskedArray([9, np.nan, 1], [True, False, False])) == 2
    assert hl.sum(np.ma.MaskedArray([1, 2], True)) is np.ma.masked
    assert hl.sum(pd.Series([2**60, None, 1], dtype="Int64")) == 2**60 + 1


def test_takes_what_kernels_cannot_read_in_place():
    unaligned = np.frombuffer(b"\0" + np.arange(5.0).tobytes(), offset=1)
    for x in (
        unaligned,
        np.arange(5, dtype=">i4"),
        np.arange(5, dtype="f2"),
        range(5),
        pd.Series(range(5)),
        10,
    ):
        assert hl.sum(x) == 10
    assert hl.sum(np.ones((2, 3)), np.int64(1), keepdims=1).shape == (2, 1)


def test_errors_and_warnings_are_numpys():
    with pytest.raises(np.exceptions.AxisError):
        hl.sum(np.ones(3), axis=1)
    with pytest.raises(ValueError, match="repeated axis"):
        hl.sum(np.ones(3), axis=(0, -1))
    with pytest.raises(TypeError, match="complex128"):
        hl.sum(np.ones(3, complex))
    with pytest.raises(ValueError, match="17 dimensions"):
        hl.sum(np.ones((1,) * 17))
    with pytest.warns(RuntimeWarning, match="empty slice"):
        assert np.isnan(hl.mean([]))
    with pytest.warns(RuntimeWarning, match="All-NaN"):
        assert np.isnan(hl.nanmax([np.nan]))


@pytest.mark.parametrize("name", NAMES)
def test_the_docstring_example_holds(name):
    example = doctest.DocTestParser().get_doctest(getattr(hl, name).__doc__, {}, name, None, None)
    assert doctest.DocTestRunner().run(example) == (0, 2)


def test_any_byte_but_zero_is_true():
    pixels = np.array([2, 255, 0], np.uint8).view(bool)  # as Pillow gives a black and white image
    assert (hl.sum(pixels), hl.argmax(pixels), hl.argmin(pixels)) == (2, 0, 2)


def test_a_masked_scalar_stays_masked():
    assert hl.sum(np.ma.masked) is np.ma.masked


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint8])
def test_a_search_that_stops_at_an_unbeatable_byte_finds_the_first(dtype):
    generator = np.random.default_rng(3)
    ends = (0, 1) if dtype is bool else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for usual, rare in (ends, ends[::-1]):
        x = np.where(generator.random((60, 3001)) < 5e-4, rare, usual).astype(dtype)
        for name in ("argmax", "argmin", "max", "min"):
            np.testing.assert_array_equal(getattr(hl, name)(x, 1), getattr(np, name)(x, 1))


def test_a_large_result_with_a_nan_warns_once_at_the_caller():
    x = np.ones((30, 2000))
    x[:, 1234] = np.nan
    with pytest.warns(RuntimeWarning, match="All-NaN") as caught:
        assert np.isnan(hl.nanmax(x, 0)).sum() == 1
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("keepdims", [False, True])
def test_the_result_has_the_memory_order_of_the_input(keepdims):
    x = np.arange(120.0).reshape(4, 5, 6).T
    result = hl.sum(x, 1, keepdims=keepdims)
    np.testing.assert_array_equal(result, x.sum(1, keepdims=keepdims))
    assert result.flags.f_contiguous


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["argmax", "argmin", "nanargmax", "nanargmin"])
def test_the_index_in_a_long_row_is_the_first_of_ties_zeros_infinities_and_nans(name, dtype):
    generator = np.random.default_rng(4)
    x = generator.integers(-2000, 2000, (40, 9001)).astype(dtype)
    x[:8] = generator.choice([-0.0, 0.0], (8, 9001))
    x[8], x[9] = np.inf, -np.inf
    x[10:20].sort()
    x[20:30][generator.random((10, 9001)) < 3e-4] = np.nan
    np.testing.assert_array_equal(getattr(hl, name)(x, 1), getattr(np, name)(x, 1))


@pytest.mark.parametrize("width", [2, 3, 4, 5])
@pytest.mark.parametrize("name", ["sum", "max", "argmin"])
def test_the_middle_axis_of_points_in_space(name, width):
    x = np.random.default_rng(width).integers(0, 1000, (9, 301, width)).astype(np.float32)
    np.testing.assert_array_equal(getattr(hl, name)(x, 1), getattr(np, name)(x, 1))


@pytest.fixture(params=["float16", "bfloat16"])
def half(request):
    return np.dtype(pytest.importorskip("ml_dtypes").bfloat16 if request.param == "bfloat16" else np.float16)


def test_every_half_has_its_value(half):
    every = np.arange(2**16, dtype=np.uint16).view(half)
    with np.errstate(invalid="ignore"):
        expected = every.astype(np.float32)
    result = hl.max(np.stack([every, every]), axis=0)
    np.testing.assert_array_equal(result, expected, strict=True)
    assert (np.signbit(result) == np.signbit(expected))[~np.isnan(expected)].all()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", NAMES)
def test_halves_give_what_float32_gives(half, name):
    rng = np.random.default_rng(NAMES.index(name))
    whole = rng.integers(-100, 100, (70, 6, 300)).astype(half)
    whole[3, 2, 5] = np.nan
    for x in (whole, whole.T, whole[::-1, :, ::7], whole[0, 0, :3]):
        for axis in (None, *range(x.ndim)):
            expected = getattr(np, name)(x.astype(np.float32), axis=axis)
            np.testing.assert_allclose(getattr(hl, name)(x, axis=axis), expected, rtol=1e-6, strict=True)
