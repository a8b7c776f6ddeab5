"""The command and Python read the same files by the same rules, and services' files are read as they come."""

import gzip
import json
from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hotloop as hl

# Twenty days at 15 C over a base of 5, so 95 is passed on the tenth.
DAYS = pd.date_range("2021-03-01", periods=20)
MODEL = {"model": "degree_days", "base": 5, "threshold": 95}
OPTIONS = [f"--{name}={value}" for name, value in MODEL.items()]
TENTH = "2021-03-10"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def netcdf(variables=None, units="days since 2021-03-01", times=range(20), path="in.nc", **of_time):
    """Each variable is given as its values and its attributes."""
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("day", len(times))
        file.createDimension("site", 1)
        file.createVariable("day", of_time.pop("dtype", "f8"), ("day",))[:] = list(times)
        if (bounds := of_time.pop("bounds", None)) is not None:
            file.createDimension("two", 2)
            file.createVariable("ends", "f8", ("day", "two"))[:] = bounds
            of_time["bounds"] = "ends"
        file["day"].setncatts({"units": units, **of_time})
        for name, (values, attributes) in (variables or {"tas": (15, {})}).items():
            variable = file.createVariable(name, "f4", ("day", "site"))
            variable.set_auto_maskandscale(False)
            variable.setncatts({"units": "degC", **attributes})
            variable[:, 0] = np.broadcast_to(values, len(times))
    return path


def rows_of(program, *arguments):
    return json.loads(program("crop", *arguments, "--json").stdout)["stations"]


def assert_both_give_the_tenth(program, path, decodings=({}, {"decode_cf": False})):
    (row,) = rows_of(program, path, *OPTIONS)
    assert row["first_date"] == TENTH
    for options in decodings:
        result = hl.crop.develop(xr.load_dataset(path, **options), **MODEL)
        assert str(result.first_date.values.ravel()[0]).startswith(TENTH)
        assert result.final.item() == pytest.approx(row["final"] or np.nan, nan_ok=True)


@pytest.mark.parametrize(
    "time",
    [
        {"units": "hours since 2021-03-01 00:00 +01:00", "times": range(0, 480, 24)},
        {"units": "hours since 2021-03-01T22:00:00-06:00", "times": range(0, 480, 24)},
        {"units": "hours since 2021-03-01 00:00 +01:00", "times": range(0, 480, 24), "calendar": "noleap"},
        {"units": "day as %Y%m%d.%f", "times": [int(f"{day:%Y%m%d}") + 0.5 for day in DAYS]},
        {"units": "days since 2021-02-28", "times": np.arange(20) + 0.9999},
        {"units": "seconds since 1970-01-01", "times": DAYS.as_unit("s").asi8 - 30, "dtype": "f4"},
        {"calendar": "julian"},
    ],
)
def test_time_axes(program, time):
    assert_both_give_the_tenth(program, netcdf(**time))


def test_loose_spellings_that_xarray_cannot_decode(program):
    path = netcdf(units="Days after 2021/3/1", calendar="No_Leap")
    assert_both_give_the_tenth(program, path, [{"decode_times": False}])


def test_the_default_fill_value_is_a_missing_day(program):
    assert_both_give_the_tenth(program, netcdf({"tas": ([15] * 19 + [9.969209968386869e36], {})}))
    with netCDF4.Dataset(netcdf({"pr": (0, {})}), "a") as file:
        packed = file.createVariable("tas", "i2", ("day", "site"))
        packed.setncatts({"scale_factor": 0.001, "add_offset": 10.0, "units": "degC"})
        packed[:19] = 15
    assert_both_give_the_tenth(program, "in.nc")


@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        ("air_temperature", {"standard_name": "air_temperature", "cell_methods": "day: maximum"}),
        ("tas", {"cell_methods": "area: time:maximum (interval: 1 hour)"}),
        ("tas", {"cell_methods": "time: minimum within days time: mean over days"}),
        ("tas", {"cell_methods": "time: standard_deviation"}),
        ("temp", {"standard_name": "soil_temperature"}),
        ("tas", {"standard_name": "air_temperature_anomaly"}),
        ("tas", {"standard_name": "air_temperature standard_error"}),
        ("tas_anom", {"standard_name": "air_temperature"}),
        ("temp", {"long_name": "Wet bulb temperature"}),
        ("temp", {"long_name": "Temperature anomaly from 1961-1990"}),
        ("t2m", {"long_name": "Maximum temperature at 2 metres since previous post-processing"}),
    ],
)
def test_what_is_no_daily_mean_is_not_taken_for_one(program, name, attributes):
    path = netcdf({name: (15, attributes)})
    program("crop", path, status=2)
    with pytest.raises(ValueError, match="the dataset"):
        hl.crop.develop(xr.load_dataset(path))


def test_the_mean_is_found_beside_other_temperatures(program):
    others = {"temp": (11, {}), "tsl": (3, {"standard_name": "soil_temperature"})}
    assert_both_give_the_tenth(program, netcdf(others | {"tmin": (12, {}), "tmax": (18, {})}))
    at_dawn = {"t2m": (11, {"cell_methods": "time: point"})}
    with netCDF4.Dataset(netcdf(at_dawn | {"tmin": (12, {}), "tmax": (18, {})}), "a") as file:
        file.createVariable("tmean", "f4", ("site",))[:] = 9  # of all years
    assert_both_give_the_tenth(program, "in.nc")
    mean = {"standard_name": "air_temperature", "cell_methods": "site: maximum day: mean"}
    assert_both_give_the_tenth(program, netcdf(others | {"x": (15, mean)}))


def test_the_latitude_is_the_one_that_the_variable_names(program):
    with netCDF4.Dataset(netcdf({"tas": (28, {"coordinates": "y"})}), "a") as file:
        for name, axes, value in [("origin", (), 60), ("lat", ("site",), 50), ("y", ("site",), 20)]:
            variable = file.createVariable(name, "f8", axes)
            variable.units, variable[...] = "degrees_north", value
    expected = hl.crop.develop(np.full(20, 28.0), model="staged", latitude=20, day=59).final
    assert rows_of(program, "in.nc", "--model=staged")[0]["final"] == pytest.approx(expected, rel=1e-5)
    assert hl.crop.develop(xr.load_dataset("in.nc"), model="staged").final.item() == pytest.approx(
        expected, rel=1e-5
    )


def test_groups_and_the_long_form_of_grid_mapping(program):
    with netCDF4.Dataset(netcdf({"pr": (0, {})}), "a") as file:
        file.createVariable("crs", "i4").grid_mapping_name = "latitude_longitude"
        file.createGroup("grid").createVariable("y", "f8", ("site",)).units = "degrees_north"
        file["grid/y"][:] = 20
        tas = file.createGroup("daily").createVariable("tas", "f4", ("day", "site"))
        tas.setncatts({"units": "degC", "coordinates": "../grid/y", "grid_mapping": "crs: /grid/y"})
        tas[:] = 15
    assert rows_of(program, "in.nc", *OPTIONS, "--variable=/daily/tas")[0]["first_date"] == TENTH
    program("crop", "in.nc", "--model=staged", "--save=index,final", "-o", "out.nc")
    written = xr.load_dataset("out.nc")
    assert written.final.grid_mapping == "crs: y" and written.crs.grid_mapping_name and written.y.item() == 20
    assert written.day.to_index().equals(DAYS)


def test_extremes_from_nine_to_nine_pair_up(program):
    for name, value, first in [("tasmin", 12, -15), ("tasmax", 18, 9)]:
        begins = first + 24 * np.arange(20)
        bounds = np.stack([begins, begins + 24], 1)
        netcdf({name: (value, {})}, "hours since 2021-03-01", begins + 12, f"{name}.nc", bounds=bounds)
    assert rows_of(program, "tasmax.nc", "tasmin.nc", *OPTIONS)[0]["first_date"] == TENTH
    low, high = (xr.load_dataset(f"{name}.nc")[name] for name in ("tasmin", "tasmax"))
    assert hl.crop.develop(tmin=low, tmax=high, **MODEL).first_date.values == np.datetime64(TENTH)


@pytest.mark.filterwarnings("ignore::hotloop.crop.MissingDaysWarning")
@pytest.mark.parametrize("model", ["degree_days", "single_sine"])
def test_hourly_data_gives_daily_values(program, model):
    hours = pd.date_range("2021-02-28 19:00", "2021-03-21 03:00", freq="h", name="time")
    readings = pd.Series(np.random.default_rng(0).uniform(0, 30, len(hours)), hours, name="temp_c")
    readings = readings.drop(pd.Timestamp("2021-03-05 02:00"))  # as when the clocks go forward
    daily = readings["2021-03-01":"2021-03-20"].resample("D").agg(["min", "max", "mean"])
    given = (
        {"tmean": daily["mean"]} if model == "degree_days" else {"tmin": daily["min"], "tmax": daily["max"]}
    )
    expected = hl.crop.develop(**given, model=model).index

    readings.sample(frac=1, random_state=0).to_csv("in.csv")
    grid = readings.to_xarray().expand_dims(site=[1, 2])
    grid.to_netcdf("in.nc")
    for path in ("in.csv", "in.nc"):
        program("crop", path, "--model", model, "-o", "index.npy")
        np.testing.assert_allclose(np.load("index.npy").reshape(-1, 20)[-1], expected)
    assert hl.crop.develop(readings, model=model).index.index.tolist() == DAYS.tolist()
    for weather in (readings, grid, grid.chunk(time=100)):
        np.testing.assert_allclose(
            np.reshape(np.asarray(hl.crop.develop(weather, model=model).index), (-1, 20))[-1], expected
        )

    readings[readings.index.hour > 8].to_csv("in.csv")
    assert "has all its 24 readings" in program("crop", "in.csv", status=2).stderr


KNMI = "BRON: een weerdienst\nTG = Etmaalgemiddelde (in 0.1 graden Celsius), of zo\n\n"
DSSAT = "*WEATHER DATA : Utopia\n\n@ INSI      LAT     LONG  ELEV\n  0001   30.000  -80.000    10\n"
GHCN = '"STATION","DATE","LATITUDE","LONGITUDE","ELEVATION","NAME",'
GHCN += '"TMAX","TMAX_ATTRIBUTES","TMIN","TMIN_ATTRIBUTES"'
LONG = "US1X0000001,{0:%Y%m%d},PRCP,3,,,N,\n"
LONG += "USW00000002,{0:%Y%m%d},TMAX,175,,,W,\nUSW00000002,{0:%Y%m%d},TMIN,125,,,W,"
DAYMET = "Latitude: 30.0  Longitude: -80.0\nTile: 1\nHow to cite: A; B; C; D. 2022.\n"
CABO = "*---*\n* Wageningen\n** WCCFORMAT=2\n** WCCYEARNR=2021\n*---*\n   5.67  30.00     7. -0.18 -0.55"
PCSE = "## Site Characteristics\nStation = 'A, B'\nLongitude = 5; Latitude = 30; Elevation = 7.0\n## Daily\n"


def hourly(row, hours):
    return "\n".join(row.replace("HH", f"{hour:02}") for hour in hours)


SERVICES = {
    "KNMI": (KNMI + "# STN,YYYYMMDD,   TG,   TN,   TX, EV24\n", "  260,{:%Y%m%d},  150,  120,  190,     "),
    "KNMI hourly": (
        "# T : in 0.1\n# STN,YYYYMMDD,   HH,    T\n# ",
        hourly("  260,{0:%Y%m%d},   HH,  150", range(1, 25)).replace(" 0", "  "),
    ),
    "DWD": ("STATIONS_ID;MESS_DATUM; TMK; TXK; TNK; TGK;eor", "  77;{:%Y%m%d};-999;  17.5;  12.5;   2.0;eor"),
    "DWD hourly": (
        "STATIONS_ID;MESS_DATUM;QN_9;TT_TU;eor",
        hourly("  77;{0:%Y%m%d}HH;    3;  15.0;eor", range(24)),
    ),
    "DSSAT": (DSSAT + "@  DATE  SRAD  TMAX  TMIN  RAIN", "{:%Y%j}  10.0  17.5  12.5   0.0"),
    "DSSAT, old": (
        DSSAT + "@DATE  SRAD  TMAX  TMIN  RAIN  DEWP\n! a remark",
        "{:%y%j}        17.5E 12.5   0.0",
    ),
    "DSSAT, flagged": (DSSAT + "@DATE  SRAD  TMAX  TMIN", "{:%y%j}  10.0  17.5E 12.5N"),
    "a logger's hours": ("date,hour,temp", hourly("{0:%F},HH00,15", range(1, 25))),
    "DSSAT, long": (
        "$WEATHER: U\n*GENERAL\n@Latitude Longitud\n   30.000  -80.000\n\n*DAILY DATA\n@  DATE  TMAX  TMIN",
        "{:%Y%j}  17.5  12.5",
    ),
    "GHCN": (GHCN, '"USW2","{:%Y-%m-%d}","30.0","-80","1","A, FL US","  175",",,W,2400","  125",",,W"'),
    "GHCN, long": ("ID,DATE,ELEMENT,DATA_VALUE,M_FLAG,Q_FLAG,S_FLAG,OBS_TIME", LONG),
    "GHCN, long and bare": ("", LONG),
    "Daymet": (DAYMET + "year,yday,tmax (deg c),tmin (deg c)", "{0:%Y}.0,{0.day_of_year}.0,17.5,12.5"),
    "PCSE": (PCSE + "DAY,IRRAD,TMIN,TMAX,VAP,WIND,RAIN,SNOWDEPTH", "{:%Y%m%d},3888,12.5,17.5,0.44,3.1,0,NaN"),
    "PCSE, CABO": (
        CABO,
        "-999 2021 {0.day_of_year} 1 1 1 1 1 3\n"
        "   1 2021 {0.day_of_year}  2200.  12.5  17.5   0.730 -99.0  12.1",
    ),
}


def write_service(name):
    head, row = SERVICES[name]
    Path("in.txt").write_text("\n".join([head, *map(row.format, DAYS)]).lstrip("\n") + "\n", newline="\r\n")
    return "in.txt"


@pytest.mark.parametrize("name", SERVICES)
def test_files_of_weather_services(program, name):
    (row,) = rows_of(program, write_service(name), *OPTIONS)
    assert (row["first_date"], row["final"]) == (TENTH, 200)
    if name.startswith(("DSSAT", "Daymet", "PCSE")):
        staged = "in.txt", "--model=staged", "--dvi-star=0", "--lc=12"
        assert rows_of(program, *staged) == rows_of(program, *staged, "--latitude=30")


def test_values_that_ghcn_has_flagged_are_missing(program):
    for name, good, flagged in [
        ("GHCN", '"  175",",,W,2400"', '"  999",",X,W,2400"'),
        ("GHCN, long and bare", "175,,,W,", "999,,X,W,"),
    ]:
        before, _, after = Path(write_service(name)).read_text().rpartition(good)
        Path("in.gz").write_bytes(gzip.compress((before + flagged + after).encode()))
        assert "no temperature on 1 day, first 2021-03-20" in program("crop", "in.gz").stderr
    assert "left out 1 of 2 stations" in program("crop", "in.gz").stderr
    months = [
        f"USW00000002202103{element}" + f"{value:5}  W" * 20 + "-9999   " * 11
        for element, value in [("TMAX", 175), ("PRCP", 0), ("TMIN", 125)]
    ]
    Path("in.dly").write_text("\n".join(months))
    assert rows_of(program, "in.dly", *OPTIONS)[0]["first_date"] == TENTH


@pytest.mark.parametrize("has_mean", ["A", "BC"])
def test_each_station_takes_the_temperatures_that_it_has(program, has_mean):
    table = pd.DataFrame({"station": np.repeat([*"ABC"], 20), "date": [*DAYS] * 3, "TMIN": 120, "TMAX": 180})
    table["TAVG"] = np.where(table.station.isin([*has_mean]), 160, np.nan)
    table.to_csv("wide.csv", index=False)
    long = table.melt(["station", "date"]).dropna().itertuples(index=False)
    Path("long.csv").write_text(
        "".join(f"{id * 11},{day:%Y%m%d},{of},{n:.0f},,,W,\n" for id, day, of, n in long)
    )
    for path in ("wide.csv", "long.csv"):
        finals = [row["final"] for row in rows_of(program, path, *OPTIONS, "--units=0.1 C")]
        assert finals == [220 if station in has_mean else 200 for station in "ABC"]


def test_a_table_that_only_looks_like_a_service_s_keeps_its_degrees(program):
    Path("in.csv").write_text("\n".join(["STN,YYYYMMDD,TG", *(f"1,{day:%Y%m%d},15.01" for day in DAYS)]))
    assert rows_of(program, "in.csv", *OPTIONS)[0]["first_date"] == TENTH


def test_an_export_that_may_be_in_fahrenheit_is_not_read_in_tenths(program):
    head = "STATION,DATE,LATITUDE,LONGITUDE,ELEVATION,NAME,TMAX,TMIN"
    Path("in.csv").write_text("\n".join([head, *(f"US1,{day:%F},30,-80,1,A,64,54" for day in DAYS)]))
    assert "--units" in program("crop", "in.csv", status=2).stderr


def test_a_row_of_units_with_a_word_under_the_dates(program):
    head = "Longitude,Latitude\n5.67,51.97\nDAY,IRRAD,TMIN,TMAX\ndate,kJ/m2/day or hours,Celsius,Celsius\n"
    Path("in.csv").write_text(head + "".join(f"{day:%F},2200,12,18\n" for day in DAYS))
    assert rows_of(program, "in.csv", *OPTIONS)[0]["first_date"] == TENTH
    assert "needs a latitude" in program("crop", "in.csv", "--model=staged", status=2).stderr


def test_daymet_s_leap_years_need_one_day_filled(program):
    rows = [f"{year},{day},17.5,12.5" for year in (2020, 2021) for day in range(1, 366)]
    Path("in.csv").write_text("\n".join([SERVICES["Daymet"][0], *rows]))
    winter = "in.csv", "--model=degree_days", "--base=5", "--threshold=995", "--start=10-15", "--end=07-31"
    assert "first 2020-12-31" in program("crop", *winter).stderr
    assert rows_of(program, *winter)[1]["first_day"] == hl.crop.MISSING
    assert rows_of(program, *winter, "--fill-gaps=1")[1]["first_date"] == "2021-01-22"
