"""Every value of the reference's expected.json, from the command and from Python."""

import json

import numpy as np
import pytest
import xarray as xr

import hotloop as hl

GRIDMET = ("gridmet_oregon_2000_tmin.nc", "gridmet_oregon_2000_tmax.nc")


@pytest.fixture(scope="module")
def weather(reference_dir):
    return reference_dir / "weather"


@pytest.fixture(scope="module")
def expected(weather):
    return json.loads((weather / "expected.json").read_text())


@pytest.fixture(scope="module")
def gridmet(weather):
    # Left packed, to check that develop unpacks them.
    low, high = (xr.load_dataarray(weather / name, mask_and_scale=False) for name in GRIDMET)
    return xr.Dataset({"low": low, "high": high})


@pytest.mark.parametrize(
    "case", ["logistic_start_0", "logistic_start_121", "staged_start_121", "degree_days_start_121"]
)
def test_gridmet(case, command, weather, expected, gridmet, tmp_path):
    want = expected["gridmet"][case]
    model, start = case.split("_start_")
    options = ["--model", model, "--start", start, "--threshold", want["threshold"]]
    output = ["--save", "index,final,first_day", "-o", tmp_path / "out.nc", "--json"]
    summary = json.loads(command("crop", *(weather / name for name in GRIDMET), *options, *output).stdout)
    assert (summary["cells"], summary["seasons"][0]["reached"]) == (want["cells"], want["cells_reaching"])
    written = xr.load_dataset(tmp_path / "out.nc")
    result = hl.crop.develop(gridmet, model=model, start=int(start), threshold=want["threshold"])
    for name in ("index", "final", "first_day", "first_date"):
        xr.testing.assert_equal(written[name], getattr(result, name))

    index, final, first_day = written["index"].values, written.final.values[0], written.first_day.values[0]
    assert final.mean() == pytest.approx(want["mean_final"], rel=1e-12)
    assert first_day[first_day >= 0].sum() == want["sum_of_first_day_over_cells_reaching"]
    assert np.abs(index - want["threshold"]).min() == pytest.approx(
        want["closest_approach_to_threshold"], rel=0.05
    )
    for sample in want["samples"]:
        cell = sample["lat_index"], sample["lon_index"]
        assert (index[200][cell], final[cell]) == pytest.approx(
            (sample["day_200"], sample["final"]), rel=1e-12
        )
        assert first_day[cell] == sample["first_day"]


def test_gridmet_in_single_precision_is_within_a_day(gridmet):
    decoded = xr.decode_cf(gridmet)
    double = hl.crop.develop(decoded, outputs=("final", "first_day"))
    single = hl.crop.develop(decoded.astype(np.float32), outputs=("final", "first_day"))
    np.testing.assert_allclose(single.final, double.final, atol=1e-5)
    assert single.final.dtype == np.float32 and abs(single.first_day - double.first_day).max() <= 1


def by_station(command, *arguments):
    rows = json.loads(command("crop", *arguments, "--json").stdout)["stations"]
    return {f"{row['station']} {row['season']}": row for row in rows}


@pytest.mark.parametrize(("precision", "tolerance"), [("float64", 1e-12), ("float32", 1e-5)])
def test_era5(precision, tolerance, command, weather, expected):
    rows = by_station(
        command, weather / "era5_canadian_cities_1990-1993.nc", "--start", 120, "--precision", precision
    )
    for city, want in expected["era5_tas_1990_logistic_start_120"].items():
        assert rows[f"{city} 1990"]["final"] == pytest.approx(want["final"], rel=tolerance)
        assert rows[f"{city} 1990"]["first_day"] == want["first_day"]


def test_ahccd(command, weather, expected):
    path = weather / "ahccd_stations_1950-2013.nc"
    rows = by_station(command, path, "--variable", "tasmax", "--start", "05-01", "--precision", "float64")
    tasmax = xr.load_dataset(path).tasmax
    result = hl.crop.develop(tasmax.astype(np.float64), start="05-01")
    for key, want in expected["ahccd_tasmax_logistic_start_120"].items():
        station, year = key.split()
        assert rows[key]["final"] == (want["final"] and pytest.approx(want["final"], rel=1e-12))
        assert (
            rows[key]["first_day"]
            == result.first_day.sel(location=station, season=int(year))
            == want["first_day"]
        )
        assert tasmax.sel(location=station, time=year)[120:].isnull().sum() == want["missing_days_from_start"]


def test_noaa(command, weather, expected):
    rows = by_station(command, weather / "noaa_seattle_new_york_2012-2015.csv", "--start", "05-01")
    assert rows.keys() == expected["noaa_csv_logistic_start_1_may"].keys()
    for key, want in expected["noaa_csv_logistic_start_1_may"].items():
        assert rows[key]["final"] == pytest.approx(want["final"], rel=1e-12)
        assert (rows[key]["first_day"], rows[key]["first_date"]) == (want["first_day"], want["date"])
