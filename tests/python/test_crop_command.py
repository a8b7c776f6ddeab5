"""`hotloop crop` on files that other libraries write, with its outputs read back by them."""

import json
import os
import resource
import signal
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hotloop as hl
from hotloop._native import variant

PROGRAM = Path(variant.__path__[0], "bin", "hotloop")
SAMPLE = Path(__file__).parents[2] / "apps" / "examples" / "weather.csv"
ALL = ("--save", "index,final,first_day")


@pytest.fixture
def crop(tmp_path, monkeypatch):
    """Runs the command in an empty folder, and gives its JSON summary, or its message if `refused`."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, refused=False, launcher=(), **options):
        words = [*launcher, PROGRAM, "crop", *arguments, "--json"]
        done = subprocess.run(
            list(map(str, words)), capture_output=True, text=True, timeout=120, check=False, **options
        )
        assert done.returncode == (2 if refused else 0), done.stderr
        return done.stderr if refused else json.loads(done.stdout) | {"messages": done.stderr}

    return run


def grid(days=500, calendar="standard", lats=5, lons=4, first="2003-01-01"):
    dates = xr.date_range(first, periods=days, calendar=calendar)
    coords = {"time": dates, "lat": np.linspace(45, 30, lats), "lon": np.arange(float(lons))}
    values = np.random.default_rng(0).uniform(278, 303, (days, lats, lons)).round(1)
    values[150, 0, 0] = np.nan
    return xr.DataArray(values, coords, attrs={"units": "K"}, name="tas")


def assert_written(path, result, names=("index", "final", "first_day", "first_date"), rtol=0):
    written = xr.load_dataset(path)
    for name in names:
        exact = rtol == 0 or name.startswith("first")
        compare = (
            xr.testing.assert_equal if exact else lambda a, b: xr.testing.assert_allclose(a, b, rtol=rtol)
        )
        compare(written[name], getattr(result, name))


@pytest.mark.parametrize(
    ("order", "file_format", "encoding"),
    [
        ((0, 1, 2), "NETCDF3_CLASSIC", {"dtype": "f4", "_FillValue": 1e20}),
        (
            (2, 1, 0),
            "NETCDF3_64BIT",
            {"dtype": "i2", "scale_factor": 0.1, "add_offset": 250.0, "_FillValue": -1},
        ),
        (
            (1, 0, 2),
            "NETCDF4",
            {"zlib": True, "chunksizes": (2, 64, 3), "missing_value": -9999.0, "_FillValue": None},
        ),
        (
            (0, 2, 1),
            "NETCDF4_CLASSIC",
            {"dtype": "i2", "_Unsigned": "true", "scale_factor": 0.005, "_FillValue": -2},
        ),
    ],
)
def test_netcdf_encodings_give_the_bits_of_python(crop, order, file_format, encoding):
    tas = grid().transpose(*np.array(["time", "lat", "lon"])[list(order)])
    tas.encoding = encoding
    tas.to_netcdf("in.nc", format=file_format, engine="netcdf4")
    summary = crop("in.nc", "--model", "staged", "--start", "04-15", "-o", "out.nc", *ALL)
    assert summary["units"] == "kelvin" and [season["missing"] for season in summary["seasons"]] == [1, 0]
    assert_written("out.nc", hl.crop.develop(xr.load_dataarray("in.nc"), model="staged", start="04-15"))


def test_valid_range_and_unwritten_values_are_missing(crop):
    with netCDF4.Dataset("in.nc", "w") as file:
        file.createDimension("t", 3)
        file.createDimension("site", 3)
        file.createVariable("t", "f8", ("t",)).units = "hours since 2001-03-01"
        file["t"][:] = [24, 48, 72]
        file["t"].bounds = "ends"
        file.createDimension("two", 2)
        file.createVariable("ends", "f8", ("t", "two"))[:] = [[0, 24], [24, 48], [48, 72]]
        file.createVariable("temp", "f4", ("site", "t"))[:2] = [[68, 68, 68], [68, 500, 68]]
        file["temp"].setncatts({"units": "degrees Fahrenheit", "valid_range": np.float32([-100, 150])})
    rows = crop("in.nc", "--model", "degree_days", "--threshold", 15)["stations"]
    assert [(row["first_day"], row["first_date"]) for row in rows] == [
        (60, "2001-03-02"),
        (-2, None),
        (-2, None),
    ]


@pytest.mark.parametrize("calendar", ["noleap", "360_day"])
def test_other_calendars_open_in_xarray_with_their_dates(crop, calendar):
    tas = grid(800, calendar)
    tas.to_netcdf("in.nc")
    crop("in.nc", "--start", "05-01", "-o", "out.nc", *ALL)
    result = hl.crop.develop(tas, start="05-01")
    assert_written("out.nc", result, ("index", "final", "first_day"))
    dates = xr.load_dataset("out.nc").first_date
    assert dates[0, 0, 0].isnull()
    date = dates.values[1, 2, 3]
    text = str(int(date)) if calendar == "360_day" else pd.Timestamp(date).strftime("%Y%m%d")
    assert text == result.first_date.values[1, 2, 3].strftime("%Y%m%d")


def test_minimum_and_maximum_from_one_file_or_two(crop):
    tas = grid()
    low = (tas - 278.15).rename("tmin").assign_attrs(units="degC")
    high = (tas + 5).rename("tmax").assign_attrs(units="K").transpose("lon", "time", "lat")
    xr.merge([low, high], combine_attrs="drop_conflicts").to_netcdf("both.nc")
    low.to_netcdf("low.nc")
    high.to_netcdf("high.nc", encoding={"tmax": {"zlib": True, "chunksizes": (1, 100, 2)}})
    for files in (["both.nc"], ["low.nc", "high.nc"], ["high.nc", "low.nc"]):
        crop(*files, "-o", "out.nc", *ALL)
        assert_written("out.nc", hl.crop.develop(tas), rtol=1e-11)
    assert "a daily minimum but no maximum" in crop("low.nc", refused=True)

    for other, cause in [
        (high.isel(lat=slice(None, None, -1)), "the values of lat differ"),
        (high.isel(lon=slice(3)), "lon has 4 and 3 values"),
        (
            high.assign_coords(time=high.time + np.timedelta64(1, "D")),
            "2003-01-01 where the other has 2003-01-02",
        ),
    ]:
        other.to_netcdf("other.nc")
        assert cause in crop("low.nc", "other.nc", refused=True)


def test_a_projected_grid_keeps_its_coordinates(crop):
    tas = grid().rename(lat="y", lon="x")
    tas = tas.assign_coords(lat=tas.y + tas.x, lon=tas.x - 0.1 * tas.y).assign_attrs(grid_mapping="crs")
    xr.Dataset({"tas": tas, "crs": xr.DataArray(0, attrs={"grid_mapping_name": "mercator"})}).to_netcdf(
        "in.nc"
    )
    crop("in.nc", "--model", "staged", "-o", "out.nc")
    assert_written("out.nc", hl.crop.develop(tas, model="staged"), ("final", "first_day", "first_date"))
    written = xr.load_dataset("out.nc")
    assert written[written.final.grid_mapping].grid_mapping_name == "mercator" and "index" not in written


def test_absent_days_are_missing_and_named(crop):
    tas = grid().drop_isel(time=[200, 201, 364])
    tas.to_netcdf("in.nc")
    assert "skips 3 days, first 2003-07-20" in crop("in.nc", "-o", "out.nc", *ALL)["messages"]
    assert_written("out.nc", hl.crop.develop(tas))


def test_bad_netcdf_is_refused_and_leaves_the_output_alone(crop, tmp_path):
    Path("out.nc").write_text("earlier")
    tas = grid()
    for bad, cause in [
        (tas.drop_attrs(), "if the data is in kelvin"),
        (tas.assign_attrs(units="W m-2"), "is in 'W m-2'"),
        (tas.isel(time=[0, 1, 1]), "2003-01-02 comes more than once"),
        (tas[::30], "one value a day"),
        (tas.rename("pr"), "no daily temperature was found among pr"),
    ]:
        bad.to_netcdf("in.nc")
        assert cause in crop("in.nc", "-o", "out.nc", refused=True)
    for file_format in ("NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA", "NETCDF4"):
        tas.to_netcdf("in.nc", format=file_format, engine="netcdf4")
        crop("in.nc")
        os.truncate("in.nc", os.path.getsize("in.nc") - 8)
        assert "in.nc" in crop("in.nc", "-o", "out.nc", refused=True)
    assert Path("out.nc").read_text() == "earlier" and sorted(os.listdir(tmp_path)) == ["in.nc", "out.nc"]


@pytest.mark.parametrize("output", ["out.nc", "out.npy", "out.csv"])
@pytest.mark.parametrize("room", [2_000, 60_000])
def test_a_full_disk_leaves_the_earlier_output_whole(crop, tmp_path, output, room):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    grid().to_netcdf("in.nc")
    Path(output).write_text("earlier")
    message = crop("in.nc", "-o", output, "--save", "index", refused=True, preexec_fn=limit_files)
    assert f"{output}: File too large" in message and message.count("\n") == 1
    assert Path(output).read_text() == "earlier" and sorted(os.listdir(tmp_path)) == ["in.nc", output]


@pytest.mark.parametrize("order", ["C", "F"])
def test_npy_of_many_blocks_gives_the_bits_of_python(crop, order):
    t = np.random.default_rng(1).uniform(5, 30, (70, 365, 150)).astype("f4", order=order)
    g = np.linspace(40, 200, 150)
    np.save("t.npy", t)
    np.save("g.npy", g)
    result = hl.crop.develop(t, axis=1, g=g, start=30)
    for name in ("index", "final", "first_day"):
        crop("t.npy", "--axis", 1, "--g", "g.npy", "--start", 30, "--save", name, "-o", "out.npy")
        np.testing.assert_array_equal(np.load("out.npy"), getattr(result, name), strict=True)


def test_npy_takes_dates_units_and_missing_values_from_options(crop):
    tas = grid(731)
    np.save("t.npy", tas.fillna(-9999))
    assert "kelvin" in crop("t.npy", refused=True)
    assert "--first-date" in crop("t.npy", "--start", "05-01", refused=True)
    crop(
        "t.npy",
        "--units",
        "K",
        "--missing=-9999",
        "--first-date",
        "2003-01-01",
        "--start",
        "05-01",
        "-o",
        "out.nc",
    )
    np.testing.assert_array_equal(
        xr.load_dataset("out.nc").first_date, hl.crop.develop(tas, start="05-01").first_date
    )


def sample_as_xarray():
    table = pd.read_csv(SAMPLE, parse_dates=["date"]).set_index(["date", "station"])
    return ((table.tmin_c + table.tmax_c) / 2).to_xarray().rename(date="time")


def test_a_station_table_goes_to_every_format(crop):
    result = hl.crop.develop(sample_as_xarray(), start="05-01")
    crop(SAMPLE, "--start", "05-01", "-o", "out.nc", *ALL)
    assert_written("out.nc", result)
    crop(SAMPLE, "--start", "05-01", "-o", "out.csv")
    seasons = pd.read_csv("out.csv", index_col=["season", "station"], parse_dates=["first_date"]).to_xarray()
    xr.testing.assert_allclose(seasons.final, result.final, rtol=1e-14)
    xr.testing.assert_equal(seasons.first_date, result.first_date)
    crop(SAMPLE, "--start", "05-01", "--save", "index", "-o", "days.csv")
    days = pd.read_csv("days.csv", index_col=["station", "date"])
    assert days["index"]["Valley", "2024-08-01"] == pytest.approx(
        result.index.loc["2024-08-01", "Valley"].item()
    )


def test_the_sample_prints_a_plain_table(command):
    lines = command("crop", SAMPLE).stdout.splitlines()
    assert lines[3].split() == ["Delta", "2023-01-01", "2023-12-31", "2.895", "2023-07-01", "(day", "181)"]


def test_tables_as_people_keep_them(crop):
    table = pd.read_csv(SAMPLE, parse_dates=["date"])
    expected = pd.DataFrame(crop(SAMPLE, "--model", "staged")["stations"])
    dates = table.pop("date").dt
    fahrenheit = {"Min Temp (°F)": table.tmin_c * 1.8 + 32, "Max Temp (°F)": table.tmax_c * 1.8 + 32}
    for variant_table, options in [
        (
            table.assign(Date=dates.strftime("%d/%m/%Y")).sample(frac=1, random_state=0),
            {"sep": ";", "decimal": ","},
        ),
        (table.assign(YEAR=dates.year, MO=dates.month, DY=dates.day), {"sep": "\t"}),
        (
            table.assign(year=dates.year, doy=dates.day_of_year, **fahrenheit).drop(
                columns=["tmin_c", "tmax_c"]
            ),
            {},
        ),
    ]:
        variant_table.to_csv("in.csv", index=False, **options)
        pd.testing.assert_frame_equal(pd.DataFrame(crop("in.csv", "--model", "staged")["stations"]), expected)


def test_missing_and_repeated_rows_are_found(crop):
    lines = SAMPLE.read_text().splitlines(keepends=True)
    Path("gap.csv").write_text("".join(lines[:100] + lines[101:]))
    summary = crop("gap.csv")
    assert "'Delta' has no temperature on 1 day, first 2023-04-10" in summary["messages"]
    assert [row["first_day"] for row in summary["stations"][:2]] == [-2, 174]
    Path("twice.csv").write_text("".join([*lines, lines[100]]))
    assert "2023-04-10 at 'Delta' is on line 101 too" in crop("twice.csv", refused=True)
    Path("fill.csv").write_text("date,tmin,tmax\n2001-01-01,5,9\n2001-01-02,-99,20\n")
    assert "line 3, column 'tmin': -99 Celsius" in crop("fill.csv", refused=True)
    assert crop("fill.csv", "--missing=-99")["stations"][0]["first_day"] == -2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("-o", "map.png"), "cannot write this result as .png"),
        (("-o", "map.tif"), "ends in .nc, .npy"),
        (("--plot", "notes.txt"), "ends in .svg"),
        (("--save", "final"), "name one with -o"),
        (("--save", "index,final", "-o", "out.npy"), "can hold one of"),
        (("--start", "13-01"), "not a month and day"),
        (("--base", "5"), "no parameter base"),
        (("--variable", "rain"), "rain"),
    ],
)
def test_bad_options_are_refused(crop, tmp_path, arguments, cause):
    assert cause in crop(SAMPLE, *arguments, refused=True) and not os.listdir(tmp_path)


def test_drawings_are_xml_with_their_labels(crop):
    def texts(path):
        return {element.text for element in ElementTree.parse(path).iter()}

    Path("in.csv").write_text(SAMPLE.read_text().replace("Delta", "<b>&"))
    crop("in.csv", "--plot", "curves.svg")
    assert {"<b>&", "Valley", "2024", "1 Jul", "threshold"} <= texts("curves.svg")
    grid(731).to_netcdf("in.nc")
    crop("in.nc", "-o", "map.svg")
    assert {"2003", "2004", "lat", "lon", "not reached", "missing"} <= texts("map.svg")


def write_unwritten_grid(rows, chunks):
    """A large grid whose values take no room, and read as missing."""
    with netCDF4.Dataset("in.nc", "w") as file:
        for name, size in {"time": 365, "y": rows, "x": 500}.items():
            file.createDimension(name, size)
        file.createVariable("time", "i4", ("time",)).units = "days since 2001-01-01"
        file["time"][:] = np.arange(365)
        file.createVariable("tas", "f4", ("time", "y", "x"), chunksizes=chunks)


@pytest.mark.usefixtures("crop")
@pytest.mark.parametrize(("stop", "ranks"), [(signal.SIGINT, 0), (signal.SIGKILL, 0), (signal.SIGINT, 2)])
def test_a_stopped_run_leaves_the_earlier_output_whole(tmp_path, request, stop, ranks):
    launcher = map(str, request.getfixturevalue("mpirun")(ranks) if ranks else ())
    write_unwritten_grid(400_000, (365, 20, 20))
    Path("out.nc").write_text("earlier")
    with subprocess.Popen([*launcher, PROGRAM, "crop", "in.nc", "-o", "out.nc", "--quiet"]) as process:
        while process.poll() is None and max(path.stat().st_size for path in tmp_path.iterdir()) < 100_000:
            time.sleep(0.01)
        process.send_signal(stop)
    assert process.returncode != 0 if ranks else process.returncode in (-stop, 128 + stop)
    assert Path("out.nc").read_text() == "earlier"
    # On a busy machine mpirun kills a rank before its handler has run.
    assert stop == signal.SIGKILL or ranks or sorted(os.listdir(tmp_path)) == ["in.nc", "out.nc"]


@pytest.mark.parametrize("chunks", [None, (1, 400, 500), (365, 20, 20), (365, 400, 500)])
def test_memory_does_not_grow_with_the_file(crop, measured, chunks):
    write_unwritten_grid(400, chunks)
    summary = crop("in.nc", "--quiet", "--threads", 2, launcher=measured)
    assert summary["seasons"][0]["missing"] == 200_000
    assert int(summary["messages"]) < 150_000  # kilobytes, of 292,000


@pytest.mark.parametrize(("ranks", "lats", "lons"), [(1, 2, 2), (2, 5, 4), (3, 7, 2), (3, 1, 1)])
def test_ranks_write_the_output_of_one_process(crop, mpirun, ranks, lats, lons):
    grid(lats=lats, lons=lons).to_netcdf("in.nc")
    alone = crop("in.nc", "--model", "staged", "-o", "alone.nc", *ALL)
    shared = crop("in.nc", "--model", "staged", "-o", "shared.nc", *ALL, launcher=mpirun(ranks))
    assert shared | {"messages": ""} == alone
    xr.testing.assert_identical(xr.load_dataset("shared.nc"), xr.load_dataset("alone.nc"))


def test_a_bad_value_on_the_last_rank_ends_all_with_one_message(crop, mpirun, tmp_path):
    tas = grid()
    tas[400, -1, -1] = -9999
    tas.to_netcdf("in.nc")
    message = crop("in.nc", "-o", "out.nc", refused=True, launcher=mpirun(2))
    assert message.count("in.nc, season 2004: on day 35, -9999 kelvin") == 1
    assert os.listdir(tmp_path) == ["in.nc"]


def stamped_at_the_end(tas):
    ends = tas.time + np.timedelta64(1, "D")
    bounds = np.stack([tas.time, ends], axis=1)
    weather = tas.assign_coords(time=ends.assign_attrs(bounds="ends")).to_dataset()
    return weather.assign(ends=(("time", "side"), bounds))


def in_fahrenheit(tas):
    return ((tas - 273.15) * 1.8 + 32).drop_attrs()


@pytest.mark.parametrize(
    ("rewrite", "time_unit"),
    [
        (lambda tas: tas.assign_coords(time=tas.time + np.timedelta64(86399, "s")).to_dataset(), "seconds"),
        (stamped_at_the_end, "days"),
        (lambda tas: tas.assign_coords(season=tas.time.dt.season).to_dataset(), "milliseconds"),
        (lambda tas: in_fahrenheit(tas).to_dataset(name="tmean_f"), "microseconds"),
        (lambda tas: in_fahrenheit(tas).assign_attrs(Units="degF").to_dataset(), "days"),
        (lambda tas: xr.Dataset({"tmin": tas, "tmax": in_fahrenheit(tas).assign_attrs(units="F")}), "days"),
    ],
)
def test_the_same_weather_written_otherwise_gives_the_same_dates(crop, rewrite, time_unit):
    expected = hl.crop.develop(grid(), start="05-01")
    rewrite(grid()).to_netcdf("in.nc", encoding={"time": {"units": f"{time_unit} since 1970-01-01"}})
    crop("in.nc", "--start", "05-01", "-o", "out.nc", *ALL)
    assert_written("out.nc", expected, ("final", "first_date"), rtol=1e-9)
    for options in ({}, {"decode_cf": False}, {"decode_coords": "all", "chunks": {}}):
        with xr.open_dataset("in.nc", **options) as weather:
            result = hl.crop.develop(weather, start="05-01")
            assert_written("out.nc", result, ("final", "first_date"), rtol=1e-9)


@pytest.mark.parametrize("lons", [1, 4])
def test_a_grid_of_one_row_can_be_drawn(crop, lons):
    grid(lats=1, lons=lons).to_netcdf("in.nc")
    crop("in.nc", "--plot", "map.svg")
    assert ElementTree.parse("map.svg").getroot().tag.endswith("svg")
    assert '"nan' not in Path("map.svg").read_text()


def test_a_table_in_fahrenheit_knows_its_sign_and_its_fill_value(crop):
    Path("in.csv").write_text("date,Temp (℉)\n2001-05-01,59\n2001-05-02,-99\n", encoding="utf-8")
    assert "-99 Fahrenheit is no air temperature" in crop("in.csv", refused=True)


def test_fluxnets_filled_temperature_is_celsius(crop):
    Path("in.csv").write_text("TIMESTAMP,TA_F\n20010501,15\n20010502,20\n")
    crop("in.csv", "--variable", "TA_F", "--model", "degree_days", "-o", "index.npy")
    assert np.load("index.npy").tolist() == [5, 15]


@pytest.mark.parametrize("header", ["date,tempF,x", "date,Temp (F) avg,x", "date,temp,unit", ",temp_f,x"])
def test_a_table_may_state_its_unit_in_many_places(crop, header):
    Path("in.csv").write_text(f"{header}\n2001-05-01,59,F\n2001-05-02,68,F\n")
    crop("in.csv", "--variable", "2", "--model", "degree_days", "-o", "index.npy")
    np.testing.assert_allclose(np.load("index.npy"), [5, 15])


def test_rows_in_several_units_are_refused(crop):
    Path("in.csv").write_text("date,temp,unit\n2001-05-01,59,F\n2001-05-02,20,C\n")
    assert "holds several units" in crop("in.csv", refused=True)
