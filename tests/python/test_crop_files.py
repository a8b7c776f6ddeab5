"""`hotloop crop` on weather in several files, and on the ways in which files state or omit their units."""

import json
import resource
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hotloop as hl
from hotloop._native import variant

SEASON = ("--start", "11-01", "--end", "09-30", "--save", "index,final,first_day", "-o", "out.nc")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def three_years(calendar="standard"):
    dates = xr.date_range("2003-01-01", periods=1080, calendar=calendar)
    values = np.random.default_rng(0).uniform(278, 303, (3, len(dates), 4)).round(1)
    values[0, 500, 0] = np.nan
    coords = {"lat": [30.0, 35, 40], "time": dates, "lon": np.arange(4.0)}
    return xr.DataArray(values, coords, attrs={"units": "K"}, name="tas")


def save_by_year(array, encoding=lambda _: {}):
    paths = []
    for year, part in array.groupby("time.year"):
        paths.append(f"{array.name}_{year}.nc")
        part.to_netcdf(paths[-1], encoding={array.name: encoding(year)})
    return paths


def assert_output_is_of(weather):
    expected = hl.crop.develop(weather, start="11-01", end="09-30")
    written = xr.load_dataset("out.nc")
    for name in ("index", "final", "first_day"):
        xr.testing.assert_allclose(written[name], getattr(expected, name), rtol=1e-11)


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
def test_a_file_a_year_gives_what_one_file_does(command, calendar):
    tas = three_years(calendar)
    first, second, third = save_by_year(tas)
    command("crop", third, first, second, *SEASON)
    assert_output_is_of(tas)
    assert "skips 36" in command("crop", first, third, *SEASON).stderr
    assert_output_is_of(tas.sel(time=tas.time.dt.year != 2004))


def test_years_of_extremes_may_each_be_packed_in_their_own_way(command):
    def packed(year):
        return {
            "dtype": "i2",
            "scale_factor": 0.1 / (year - 2002),
            "add_offset": year - 1720.0,
            "_FillValue": -9999,
        }

    tas = three_years()
    low = (tas - 278.15).rename("tmin").assign_attrs(units="degC")
    command(
        "crop",
        *save_by_year((tas + 5).rename("tmax").assign_attrs(units="K"), packed),
        *save_by_year(low),
        *SEASON,
    )
    assert_output_is_of(tas)


def test_more_files_than_may_be_open_at_once():
    tas = three_years()[:, :150]
    for day in range(150):
        tas[:, day : day + 1].to_netcdf(f"{day}.nc")
    done = subprocess.run(
        [Path(variant.__path__[0], "bin", "hotloop"), "crop", *Path().glob("*.nc"), "-o", "index.npy"],
        capture_output=True,
        check=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
    )
    assert b"HDF5" not in done.stderr
    np.testing.assert_array_equal(np.load("index.npy"), hl.crop.develop(tas).index)


def test_years_that_do_not_fit_together_are_refused(command):
    tas = three_years()
    tas[:, :365].to_netcdf("first.nc")
    for other, cause in [
        (tas[:, 364:], "first.nc and other.nc both cover 2003-12-31"),
        (tas[::-1, 365:], "the values of lat differ"),
        (tas[:2, 365:], "shapes (3, 4) and (2, 4)"),
        (tas[:, 365:].transpose("time", ...), "another order"),
        (three_years("noleap")[:, 365:], "other.nc has noleap"),
        (tas[:, 365:].rename("tasmax"), "a daily maximum but no minimum"),
        (tas[:, 365:].drop_attrs(), "if the data is in kelvin"),
    ]:
        other.to_netcdf("other.nc")
        assert cause in command("crop", "first.nc", "other.nc", status=2).stderr


def test_two_files_of_means_are_not_taken_for_extremes(command):
    for path in ("a.nc", "b.nc"):
        three_years().to_netcdf(path)
    assert "cover the same days" in command("crop", "a.nc", "b.nc", "--variable=tas", status=2).stderr
    command("crop", "a.nc", "b.nc", "--variable=tas,tas", *SEASON)
    assert_output_is_of(three_years())


def test_a_table_a_year(command):
    Path("a.csv").write_text("date,temp_c\n2001-12-30,15\n2001-12-31,12\n")
    Path("b.csv").write_text("Date;Temp (F)\n2002-01-01;68\n")
    command("crop", "b.csv", "a.csv", "--model=degree_days", "-o", "index.npy")
    np.testing.assert_allclose(np.load("index.npy"), [5, 7, 10])


def stations_of(command, *arguments):
    printed = command("crop", *arguments, "--model=degree_days", "--json").stdout
    return {(row["station"], row["season"]): row["final"] for row in json.loads(printed)["stations"]}


def test_a_table_a_station(command):
    Path("ames.csv").write_text("date,tmin_f,tmax_f\n2001-05-01,50,68\n2001-05-02,59,77\n")
    Path("oslo.csv").write_text("Date;Temp (C)\n2001-05-01;11\n2001-05-02;12\n")
    Path("late.csv").write_text("date,temp_c\n2001-05-02,30\n")
    finals = stations_of(command, "ames.csv", "oslo.csv", "late.csv")
    assert finals == {("ames", 2001): pytest.approx(15), ("oslo", 2001): 3, ("late", 2001): None}
    Path("b").mkdir()
    Path("b/oslo.csv").write_text("date,temp_c\n2001-05-01,20\n2001-05-02,20\n")
    assert stations_of(command, "oslo.csv", "b/oslo.csv") == {("oslo.csv", 2001): 3, ("b/oslo.csv", 2001): 20}


def test_tables_cut_by_station_and_year_give_what_one_table_does(command):
    whole = pd.read_csv(Path(__file__).parents[2] / "apps" / "examples" / "weather.csv")
    whole.to_csv("whole.csv", index=False)
    paths = []
    for (station, year), part in whole.groupby([whole.station, whole.date.str[:4]], sort=False):
        paths.append(f"{station}_{year}.csv")
        part.to_csv(paths[-1], index=False)
    options = "--model=staged", "--start=05-01", "--json"
    assert command("crop", *paths, *options).stdout == command("crop", "whole.csv", *options).stdout
    assert "both cover 2023-01-01 at 'Delta'" in command("crop", "whole.csv", paths[0], status=2).stderr


def test_a_column_a_station(command):
    Path("in.csv").write_text("date,Plot K,Ames\n2001-05-01,11,20\n2001-05-02,12,25\n")
    assert "pass --wide" in command("crop", "in.csv", status=2).stderr
    assert stations_of(command, "in.csv", "--wide") == {("Plot K", 2001): 3, ("Ames", 2001): 25}


def test_a_table_for_each_extreme(command):
    Path("low.csv").write_text("date,tmin\n2001-05-01,10\n2001-05-02,12\n")
    Path("high.csv").write_text("date,tmax\n2001-05-01,20\n2001-05-02,30\n")
    Path("later.csv").write_text("date,tmax\n2001-05-03,20\n")
    assert stations_of(command, "high.csv", "low.csv") == {(None, 2001): 16}
    assert (
        "none of the tables has a daily minimum" in command("crop", "high.csv", "later.csv", status=2).stderr
    )


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (
            "latitude,longitude,elevation\n52.5,13.4,38\n\ntime,temperature_2m_max,temperature_2m_min",
            "{1},25,15",
        ),
        ("year day maxt mint\n() () (oC) (oC)", "2001 {0} 25 15"),
        ("Date,TmaxF,TminF", "{1},77,59"),
        ("id,date,tmean", "{0},{1},20"),
    ],
)
def test_tables_as_weather_services_give_them(command, header, row):
    rows = [row.format(121 + day, f"2001-05-0{1 + day}") for day in range(6)]
    Path("in.csv").write_text("\n".join([header, *rows]))
    assert stations_of(command, "in.csv") == {(None, 2001): pytest.approx(60)}


def test_periods_with_a_day_in_common_are_not_taken_for_stations(command):
    days = pd.Series(20, pd.date_range("2001-01-01", periods=9, name="date"), name="temp_c")
    days[:5].to_csv("a.csv")
    days[4:].to_csv("b.csv")
    assert "a.csv and b.csv both cover 2001-01-05" in command("crop", "a.csv", "b.csv", status=2).stderr


def test_mild_fahrenheit_without_a_unit_is_not_taken_for_celsius(command):
    spring = pd.Series([41.0, 59, 50], pd.date_range("2001-04-01", periods=3, name="date"), name="temp")
    spring.to_csv("in.csv")
    spring.to_xarray().to_netcdf("in.nc")
    cause = "59 is too hot to be taken for Celsius"
    for path in ("in.csv", "in.nc"):
        assert cause in command("crop", path, status=2).stderr
        assert json.loads(command("crop", path, "--units=C", "--json").stdout)["units"] == "Celsius"
    for labelled in (spring, spring.to_xarray()):
        with pytest.raises(ValueError, match=cause):
            hl.crop.develop(labelled)
    (spring - 9).to_csv("in.csv")
    np.save("in.npy", spring)
    for path in ("in.csv", "in.npy"):
        assert "of the daily means are above 40" in command("crop", path, status=2).stderr
    (spring - 32).to_csv("in.csv")
    assert "in Celsius (assumed)" in command("crop", "in.csv").stdout


def test_tenths_of_a_degree(command):
    def index_of(*arguments):
        command("crop", *arguments, "--model=degree_days", "--base=0", "-o", "index.npy")
        return np.load("index.npy").tolist()

    for header in ("date,TG (0.1 C)", "date,TG\n,0.1 °C"):
        Path("in.csv").write_text(f"{header}\n20010101,15\n20010102,40\n", encoding="utf-8")
        assert index_of("in.csv") == [1.5, 5.5]
    Path("in.csv").write_text("date,TG\n20010101,15\n20010102,140\n")
    assert "--units '0.1 C'" in command("crop", "in.csv", status=2).stderr
    assert index_of("in.csv", "--units=0.1 C") == [1.5, 15.5]
    days = {"time": pd.date_range("2001-01-01", periods=2)}
    tenths = xr.DataArray(np.int16([15, 40]), days, name="tg", attrs={"units": "0.1 degC"})
    tenths.to_netcdf("in.nc")
    assert (
        index_of("in.nc")
        == hl.crop.develop(tenths, model="degree_days", base=0).index.values.tolist()
        == [1.5, 5.5]
    )


PACKED = {"dtype": "i2", "scale_factor": 0.1, "add_offset": 273.0, "_FillValue": -9999}


@pytest.mark.parametrize(
    ("attributes", "encoding"),
    [
        ({"valid_range": np.float32([280.5, 300.5])}, {"dtype": "f4"}),
        ({"valid_min": 280.5, "valid_max": 300.5}, {}),
        ({"valid_range": np.int16([75, 275])}, PACKED),
        ({"valid_range": np.float32([280.5, 300.5])}, PACKED),
        ({"valid_range": np.int16([-275, -75])}, PACKED | {"scale_factor": -0.1}),
        (
            {"valid_range": np.uint16([56100, 60100]).view("i2")},
            PACKED | {"scale_factor": 0.005, "add_offset": 0.0, "_Unsigned": "true"},
        ),
    ],
)
def test_python_and_the_command_keep_to_the_valid_range(command, attributes, encoding):
    coords = {"time": pd.date_range("2001-01-01", periods=1), "site": range(4)}
    tas = xr.DataArray([[280.4, 280.5, 300.5, 300.6]], coords, name="tas", attrs={"units": "K", **attributes})
    tas.encoding = encoding
    tas.to_netcdf("in.nc")
    command("crop", "in.nc", "-o", "out.nc")
    expected = [-2, -1, -1, -2]
    assert xr.load_dataset("out.nc").first_day.values.ravel().tolist() == expected
    for options in ({}, {"decode_cf": False}, {"chunks": {}}):
        with xr.open_dataset("in.nc", **options) as weather:
            for labelled in (weather, weather.tas):
                assert hl.crop.develop(labelled).first_day.values.ravel().tolist() == expected


def test_a_mean_that_was_seldom_measured_gives_way_to_the_extremes(command):
    for means, chosen in [(("", "", "16"), ["TMIN", "TMAX"]), (("15", "", "16"), ["TAVG"])]:
        rows = "".join(f"2001-01-0{day},{mean},20,10\n" for day, mean in enumerate(means, 1))
        Path("in.csv").write_text("DATE,TAVG,TMAX,TMIN\n" + rows)
        assert json.loads(command("crop", "in.csv", "--json").stdout)["variables"] == chosen
