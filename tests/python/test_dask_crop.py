"""Crop development of Dask and xarray objects is lazy, and has the bits of the result in memory."""

import numpy as np
import pytest

import hotloop as hl

da = pytest.importorskip("dask.array")
pd = pytest.importorskip("pandas")
xr = pytest.importorskip("xarray")

RNG = np.random.default_rng(0)
TMEAN = RNG.uniform(12, 32, (200, 5, 7)).astype(np.float32)
TMEAN[30, 1, 2] = TMEAN[190, 3, 3] = np.nan
OUTPUTS = ("index", "final", "first_day")


def assert_same(lazy, expected):
    for name in OUTPUTS:
        ours, theirs = getattr(lazy, name), getattr(expected, name)
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_array_equal(ours.compute(), theirs, strict=True)


@pytest.mark.parametrize("chunks", [(-1, 2, 3), (37, -1, -1), ((1, 0, 99, 100), 4, 5)])
@pytest.mark.parametrize(
    "options",
    [
        {"a": RNG.uniform(0.2, 0.4, 7), "start": RNG.integers(0, 90, (5, 1))},
        {"model": "staged", "latitude": RNG.uniform(30, 40, (5, 7)).tolist(), "day": 100},
        {"model": "degree_days", "threshold": 1500},
    ],
)
@pytest.mark.usefixtures("thin_blocks")
def test_any_chunks(chunks, options, lazily):
    result = lazily(hl.crop.develop, da.from_array(TMEAN, chunks), **options)
    assert_same(result, hl.crop.develop(TMEAN, **options))


def test_time_last_one_cell_and_lazy_parameters(lazily):
    turned, g = np.moveaxis(TMEAN, 0, -1), RNG.uniform(50, 60, (5, 7))
    result = lazily(hl.crop.develop, da.from_array(turned, (2, 7, 64)), axis=-1, g=da.from_array(g, 3))
    assert_same(result, hl.crop.develop(turned, axis=-1, g=g))
    assert_same(lazily(hl.crop.develop, TMEAN, g=da.from_array(g, 3)), hl.crop.develop(TMEAN, g=g))
    assert_same(lazily(hl.crop.develop, da.from_array(TMEAN[:, 0, 0], 30)), hl.crop.develop(TMEAN[:, 0, 0]))


def test_going_on_from_a_lazy_result(lazily):
    days = da.from_array(TMEAN, (30, 3, 7))
    later = lazily(hl.crop.develop, days[50:], after=lazily(hl.crop.develop, days[:50]))
    np.testing.assert_array_equal(later.first_day, hl.crop.develop(TMEAN).first_day)


def test_masked_days_stay_masked(lazily):
    masked = np.ma.masked_invalid(TMEAN)
    result = lazily(hl.crop.develop, da.from_array(masked, (64, 3, 7), asarray=False))
    assert result.index.compute().tolist() == hl.crop.develop(masked).index.tolist()


def test_only_what_is_asked_for_and_errors_come_at_once(lazily):
    days = da.from_array(TMEAN, 50)
    result = lazily(hl.crop.develop, days, outputs="first_day")
    assert (result.index, result.final) == (None, None)
    with pytest.raises(ValueError, match="wheat"):
        lazily(hl.crop.develop, days, model="wheat")
    with pytest.raises(ValueError, match=r"(?i)shape|chunks"):
        lazily(hl.crop.develop, days, a=np.ones(6))


def test_seasons_of_an_xarray_object(lazily):
    dates = pd.date_range("2020-01-01", "2021-12-31").delete(500)
    weather = xr.DataArray(RNG.uniform(12, 32, (len(dates), 4)), {"time": dates, "site": list("abcd")})
    result = lazily(hl.crop.develop, weather.chunk(time=100, site=3), start="05-01")
    expected = hl.crop.develop(weather, start="05-01")
    for name in (*OUTPUTS, "first_date"):
        xr.testing.assert_identical(getattr(result, name).compute(), getattr(expected, name))
