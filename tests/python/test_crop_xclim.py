"""Degree days on real weather, against those of xclim."""

import numpy as np
import pytest
import xarray as xr

import hotloop as hl

xclim = pytest.importorskip("xclim")


@pytest.fixture(scope="module")
def path(reference_dir):
    return reference_dir / "weather" / "era5_canadian_cities_1990-1993.nc"


@pytest.fixture(scope="module")
def era5(path):
    return xr.load_dataset(path)[["tas", "tasmin", "tasmax"]].astype(np.float64)


def by_season(values):
    return values.transpose("time", "location").values


def degree_days(temperature, base, cutoff=100, freq="YS"):
    with xclim.set_options(check_missing="skip", cf_compliance="log"):
        above = [
            xclim.atmos.growing_degree_days(temperature, thresh=f"{level} degC", freq=freq)
            for level in (base, cutoff)
        ]
    return by_season((above[0] - above[1]).growing_degree_days)


def test_sums_with_a_cutoff(era5):
    result = hl.crop.develop(era5, model="degree_days", base=5, cutoff=20)
    np.testing.assert_allclose(result.final, degree_days(era5.tas, 5, 20))


def test_maize(era5):
    assert (era5.tasmax > 303.15).any()
    expected = (degree_days(era5.tasmin, 10, 30) + degree_days(era5.tasmax, 10, 30)) / 2
    np.testing.assert_allclose(hl.crop.develop(era5, model="maize").final, expected)


def test_seasons_across_the_new_year(era5):
    result = hl.crop.develop(era5, model="degree_days", base=0, start="10-01", end="09-30")
    expected = degree_days(era5.tas, 0, freq="YS-OCT")
    np.testing.assert_allclose(result.final.sel(season=[1990, 1991, 1992, 1993]), expected[1:])


def test_dates_of_stages_from_both_fronts(era5, path, program, tmp_path):
    stages = {"early": 100, "late": 1200}
    result = hl.crop.develop(era5, model="degree_days", base=5, start="04-15", stages=stages)
    words = "--model=degree_days --base=5 --start=04-15 --stages=early=100,late=1200 --precision=float64"
    program("crop", path, *words.split(), "-o", tmp_path / "out.nc")
    written = xr.load_dataset(tmp_path / "out.nc")
    for stage, threshold in stages.items():
        days = xclim.compute.degree_days_exceedance_date(
            era5.tas, "5 degC", f"{threshold} K days", after_date="04-15"
        )
        for first_day in (result.first_day, written.first_day):
            np.testing.assert_array_equal(first_day.sel(stage=stage), by_season((days - 1).fillna(-1)))
    assert (result.first_day == hl.crop.NEVER).any()
