"""Every kind of array gives the right answer, and comes back as the kind that it was."""

import array
import math

import numpy as np
import pytest

import hotloop as hl
from hotloop._arrays import Call

GRID = np.arange(1.0, 25.0).reshape(4, 6)


@hl.vectorize
def step_up(x):
    return 1.0 if x > 2 else 0.0


def unaligned(values):
    packed = np.zeros(values.shape, [("pad", "u1"), ("value", values.dtype)])
    packed["value"] = values
    assert not packed["value"].flags.aligned
    return packed["value"]


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


class OnlyDLPack:
    def __init__(self, values):
        self.__dlpack__, self.__dlpack_device__ = values.__dlpack__, values.__dlpack_device__


DISGUISES = {
    "list": lambda a: a.tolist(),
    "tuple of rows": tuple,
    "read-only": read_only,
    "strided": lambda a: np.repeat(a, 3, axis=1)[:, ::3],
    "reversed": lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    "fortran": np.asfortranarray,
    "unaligned": unaligned,
    "big-endian": lambda a: a.astype(">f8"),
    "big-endian integers": lambda a: a.astype(">i2"),
    "float16": lambda a: a.astype(np.float16),
    "objects": lambda a: a.astype(object),
    "memoryview": memoryview,
    "masked nowhere": np.ma.array,
    "dlpack": OnlyDLPack,
}


@pytest.mark.parametrize("disguise", DISGUISES.values(), ids=DISGUISES)
def test_disguised_grid(disguise):
    given = disguise(GRID)
    assert hl.sum(given) == 300
    np.testing.assert_array_equal(hl.max(given, axis=0), GRID[-1])
    np.testing.assert_array_equal(hl.argmin(given, axis=1), [0] * 4)


@pytest.mark.parametrize("value", [6, 6.0, np.int8(6), np.array(6.0), range(4), array.array("h", [2, 4])])
def test_scalars_and_sequences(value):
    total = hl.sum(value)
    assert isinstance(total, np.generic)
    assert total == 6


def test_float16_is_summed_in_float32():
    assert hl.sum(np.full(4, 60000, np.float16)) == 240000


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        ([1j], TypeError, "complex128"),
        (["1"], TypeError, "<U1"),
        ([1, None], TypeError, "NoneType"),
        ((i for i in range(3)), TypeError, "generator"),
        (np.array(["2020-01-01"], "datetime64[D]"), TypeError, "datetime64"),
        ([[1, 2], [3]], ValueError, "not a rectangular array"),
        ([2**64], OverflowError, "64 bits"),
        ([2**63 + 1, -1], OverflowError, "64 bits"),
    ],
)
def test_what_is_not_numbers_is_refused(value, error, message):
    with pytest.raises(error, match=message):
        hl.sum(value)


@pytest.mark.parametrize("name", ["sum", "mean", "min", "max", "argmin", "argmax"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16, bool])
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_reductions_pass_over_masked_elements(name, dtype, axis):
    rng = np.random.default_rng(1)
    given = np.ma.array(rng.integers(-9, 9, (7, 5)).astype(dtype), mask=rng.random((7, 5)) < 0.4)
    given[:, 2] = np.ma.masked
    ours, theirs = getattr(hl, name)(given, axis=axis), getattr(given.astype(float), name)(axis=axis)
    counted = given.count(axis=axis) > 0
    np.testing.assert_array_equal(np.ma.getmaskarray(ours), ~counted)
    np.testing.assert_allclose(np.ma.filled(ours, 0) * counted, np.ma.filled(theirs, 0) * counted, rtol=1e-6)


def test_a_mask_and_nan_are_different_things():
    given = np.ma.array([5.0, math.nan, 1.0, 9.0], mask=[0, 0, 1, 0])
    assert math.isnan(hl.sum(given))
    assert (hl.nansum(given), hl.nanmean(given), hl.nanmin(given), hl.nanargmin(given)) == (14, 7, 5, 0)
    assert hl.sum(np.ma.array([2**60 + 1, 7], mask=[0, 1])) == 2**60 + 1
    assert hl.argmin(np.ma.array([0, math.inf], mask=[1, 0])) == 1
    assert hl.sum(np.ma.masked_all(3)) is np.ma.masked


def test_a_function_keeps_the_mask():
    result = step_up(np.ma.array([1.0, 3.0, 5.0], mask=[0, 1, 0]))
    assert result.tolist() == [0, None, 1]


@pytest.mark.parametrize("lazy", [False, True])
def test_a_branch_does_not_turn_a_masked_element_into_a_number(lazy, thin_blocks):
    given = np.ma.masked_equal([[1.0, -99, 5], [3, 1, 1]], -99)
    if lazy:
        given = pytest.importorskip("dask.array").from_array(given, chunks=1, asarray=False)

    def listed(result):
        return (result.compute() if lazy else result).tolist()

    score = hl.vectorize("1 if x > 2 else 5")
    assert listed(score.sum(given, axis=1)) == [6, 11]
    assert listed(score.accumulate(given, axis=1)) == [[5, None, None], [1, 6, 11]]
    assert listed(hl.scan("max(top, x)", 2.0, given, axis=1)) == [[2, None, None], [3, 3, 3]]
    start = np.ma.array([2.0, 2.0, 2.0], mask=[0, 0, 1])
    assert listed(hl.scan("max(top, x)", start, given)) == [[2, None, None], [3, None, None]]


def test_masked_integers_stay_integers():
    classes = np.ma.masked_equal([2, -9999, 0], -9999)
    roughness = [0.1, 0.2, 0.3]
    assert hl.vectorize(lambda kind: roughness[kind])(classes).tolist() == [0.3, None, 0.1]
    assert hl.sweep("a + b", a=classes, b=[0, 2**60]).tolist() == [[2, 2**60 + 2], [None, None], [0, 2**60]]
    with pytest.raises(TypeError, match="out cannot mark missing"):
        step_up(classes, out=np.empty(3))


def test_pandas():
    pd = pytest.importorskip("pandas")
    column = pd.Series([1.0, 3.0, 5.0], index=list("abc"))
    assert hl.sum(column) == hl.sum(pd.Index(column)) == hl.sum(column.array) == 9
    assert math.isnan(hl.sum(column.shift()))
    pd.testing.assert_series_equal(step_up(column), (column > 2).astype(float))
    frame = pd.DataFrame(GRID, columns=list("uvwxyz"))
    pd.testing.assert_frame_equal(step_up(frame), (frame > 2).astype(float))
    np.testing.assert_array_equal(hl.sum(frame, axis=0), frame.sum())


def test_pandas_labels_must_agree():
    pd = pytest.importorskip("pandas")
    frame, product = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 4.0]}), hl.vectorize("x * y")
    weights = pd.Series({"a": 10.0, "b": 100.0})
    pd.testing.assert_frame_equal(product(frame, weights), frame * weights)
    pd.testing.assert_frame_equal(hl.scan("x * y", weights, frame), frame.cumprod() * weights)
    for mismatched in (
        lambda: product(weights, weights[::-1]),
        lambda: product.sum(weights, weights[::-1]),
        lambda: product(frame, weights[::-1]),
        lambda: product(frame, frame["a"]),
        lambda: hl.scan("x * y", weights, frame, axis=1),
    ):
        with pytest.raises(ValueError, match="different labels"):
            mismatched()


def test_pandas_na_is_a_mask():
    pd = pytest.importorskip("pandas")
    counts = pd.Series([2**60 + 1, None, 2], dtype="Int64")
    assert (hl.sum(counts), hl.min(counts), hl.argmin(counts)) == (2**60 + 3, 2, 2)
    assert hl.sum(pd.Series([True, None, True], dtype="boolean")) == 2
    frame = pd.DataFrame({"a": pd.array([1.5, None], "Float64"), "b": [1, 2]})
    np.testing.assert_array_equal(hl.mean(frame, axis=0), [1.5, 1.5])
    np.testing.assert_array_equal(step_up(pd.Series([1, None, 5], dtype="Int64")), [0, math.nan, 1])


def test_jax():
    jax = pytest.importorskip("jax")
    given = jax.numpy.asarray(GRID)
    if given.device.platform == "cpu":
        assert Call(given).input(given, "x").ctypes.data == given.unsafe_buffer_pointer()
    columns = hl.sum(given, axis=0)
    assert isinstance(columns, jax.Array)
    np.testing.assert_array_equal(columns, GRID.sum(axis=0).astype(np.float32), strict=True)
    assert hl.sum(given.astype("bfloat16")) == 300
    assert hl.argmax(given).dtype == np.int32
    assert int(hl.sum(jax.numpy.full(4, 2**30))) == 2**32


def test_torch():
    torch = pytest.importorskip("torch")
    for device in ["cpu", "cuda"] if hl.info()["device"] else ["cpu"]:
        given = torch.tensor(GRID, device=device)
        torch.testing.assert_close(hl.sum(given.T, axis=1), given.sum(0))
        assert hl.sum(given.bfloat16()) == hl.sum(given.clone().requires_grad_()) == 300
        out = torch.empty_like(given)
        assert step_up(given, out=out) is out
        torch.testing.assert_close(out, (given > 2).double())
    given = torch.tensor(GRID)
    assert Call(given).input(given, "x").ctypes.data == given.data_ptr()


@pytest.mark.skipif(not hl.info()["device"], reason="needs a GPU")
def test_cupy():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        given = cupy.zeros((1000, 100_000), np.float32)
        for _ in range(50):
            given += 1
        rows = hl.sum(given[::-1], axis=1)
        assert isinstance(rows, cupy.ndarray)
        assert (rows == 5_000_000).all()
    assert isinstance(hl.sum(GRID, axis=0, device="cuda"), np.ndarray)
    assert hl.sum(cupy.asarray(GRID), device="cpu") == 300
