"""Reductions of Dask and xarray objects are lazy, and do not depend on the chunks."""

import math

import numpy as np
import pytest

import hotloop as hl

da = pytest.importorskip("dask.array")
xr = pytest.importorskip("xarray")

PLAIN = ["sum", "mean", "min", "max", "argmin", "argmax"]
NAMES = PLAIN + [f"nan{name}" for name in PLAIN]


def random_chunks(rng, extent):
    cuts = np.sort(rng.integers(0, extent + 1, rng.integers(0, 6)))
    return tuple(np.diff([0, *cuts, extent]).tolist())


@pytest.mark.parametrize("name", NAMES)
def test_any_chunks_give_the_result_in_memory(name, lazily):
    rng = np.random.default_rng(NAMES.index(name))
    function = getattr(hl, name)
    for axis, dtype in zip(
        [None, 0, -1, (0, 2), ()], rng.permutation(["f4", "f8", "i1", "u8", "?"]), strict=True
    ):
        x = rng.integers(0, 9, (7, 3, 6)).astype(dtype)
        if x.dtype.kind == "f" and axis != ():
            x[2, 1, 3] = x[5, 1, 3] = math.nan
        keepdims = bool(rng.integers(2))
        chunked = da.from_array(x, [random_chunks(rng, extent) for extent in x.shape])
        result, expected = (
            lazily(function, chunked, axis, keepdims=keepdims),
            function(x, axis, keepdims=keepdims),
        )
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_array_equal(result.compute(), expected, strict=True)


@pytest.mark.parametrize("chunks", [(1, 2), (-1, 2)])
@pytest.mark.parametrize("name", ["mean", "nanmin", "argmax"])
def test_many_blocks_along_the_axis_or_one(name, chunks):
    x = np.random.default_rng(0).integers(0, 50, (40, 3)).astype(np.float32)
    x[7] = math.nan if name == "nanmin" else 0
    function = getattr(hl, name)
    np.testing.assert_array_equal(
        function(da.from_array(x, chunks), 0).compute(), function(x, 0), strict=True
    )


def test_blocks_are_neither_rounded_nor_wrapped():
    assert hl.sum(da.from_array(np.float32([2**30, 1, -(2**30), 1]), 2)).compute() == 2
    assert hl.sum(da.from_array(np.array([2**62] * 2 + [-(2**62)] * 2), 2)).compute() == 0
    with pytest.raises(OverflowError):
        hl.sum(da.full(4, 2**62, chunks=1)).compute()


def test_chunks_of_unknown_size(lazily):
    x = da.arange(-10, 10, chunks=3)
    assert lazily(hl.mean, x[x > 0]).compute() == 5
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        hl.argmax(x[x > 0])


def test_empty_and_odd_types():
    assert hl.sum(da.zeros((0, 3)), axis=0).compute().tolist() == [0, 0, 0]
    assert hl.sum(da.ones(5, dtype=">f2", chunks=2)).compute() == 5
    with pytest.raises(TypeError, match="complex"):
        hl.sum(da.ones(5, dtype=complex))


@pytest.mark.parametrize("name", PLAIN)
def test_masked_blocks(name, lazily):
    x = np.ma.masked_less(np.arange(24.0).reshape(6, 4) % 7, 3)
    x[:, 1] = np.ma.masked
    result = lazily(getattr(hl, name), da.from_array(x, (4, 3), asarray=False), axis=0)
    assert result.compute().tolist() == getattr(hl, name)(x, axis=0).tolist()


def test_xarray_keeps_the_other_coordinates(lazily):
    grid = xr.DataArray(np.arange(24.0).reshape(6, 4), {"time": range(6), "cell": list("abcd")})
    result = lazily(hl.mean, grid.chunk(time=4), axis="time")
    xr.testing.assert_identical(result.compute(), grid.mean("time"))
    xr.testing.assert_identical(hl.argmax(grid, axis=1), grid.argmax("cell"))
    data = xr.Dataset({"a": grid, "b": -grid})
    xr.testing.assert_identical(lazily(hl.max, data.chunk(cell=3)).compute(), data.max())


def test_thin_blocks_are_joined_and_thick_ones_merged():
    x = np.random.default_rng(0).integers(0, 1000, (700, 3))
    for rows in (1, 30, 300):
        lazy = da.from_array(x, chunks=(rows, 2))
        for name in ("sum", "mean", "argmax"):
            np.testing.assert_array_equal(getattr(hl, name)(lazy, axis=0), getattr(np, name)(x, axis=0))


def test_text_in_a_dataset_is_left_out():
    totals = hl.sum(xr.Dataset({"rain": ("site", [1, 2]), "name": ("site", ["a", "b"])}))
    assert {name: total.item() for name, total in totals.items()} == {"rain": 3}
