"""hl.crop.develop on arrays and xarray objects."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hotloop as hl

A, TH, G = 0.365, 17.8, 51.3


def temperatures(*shape, dtype=np.float64):
    return np.random.default_rng(0).uniform(5, 30, shape).astype(dtype)


def logistic(t, a=A, th=TH, g=G):
    return np.cumsum(1 / g / (1 + np.exp(-a * (np.asarray(t, np.float64) - th))), axis=0)


def grid(first="2003-01-01", days=731, calendar="standard"):
    time = xr.date_range(first, periods=days, calendar=calendar)
    coords = {"lat": [40.0, 35.0], "time": time, "lon": [1.0, 2.0, 3.0]}
    return xr.DataArray(temperatures(2, days, 3) + 273.15, coords, attrs={"units": "K"}, name="tas")


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-12), (np.int16, 1e-12)])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_matches_numpy_along_any_axis(dtype, tolerance, axis):
    t = temperatures(200, 5, 7, dtype=dtype)
    g = np.linspace(50, 120, 7)
    result = hl.crop.develop(np.moveaxis(t, 0, axis).copy(), a=0.3, th=18, g=g, axis=axis)
    index = logistic(t, 0.3, 18, g)
    assert result.index.dtype == result.final.dtype == (np.float32 if dtype is np.float32 else np.float64)
    np.testing.assert_allclose(np.moveaxis(result.index, axis, 0), index, rtol=tolerance)
    np.testing.assert_allclose(result.final, index[-1], rtol=tolerance)
    np.testing.assert_array_equal(result.first_day, np.where(index[-1] >= 1, (index >= 1).argmax(0), -1))


def test_only_what_is_asked_for_is_made():
    t = temperatures(200, 4)
    result = hl.crop.develop(t, outputs="first_day")
    assert result.index is None and result.final is None
    np.testing.assert_array_equal(result.first_day, hl.crop.develop(t).first_day)


def test_a_second_run_into_the_same_array_starts_from_zero():
    t = temperatures(50, 4)
    out = np.full_like(t, 7)
    for _ in range(2):
        assert hl.crop.develop(t, out=out).index is out
        np.testing.assert_allclose(out, logistic(t), rtol=1e-12)


def test_cultivars_supply_the_parameters():
    t = temperatures(200, 4)
    by_name = hl.crop.develop(t, model="staged", cultivar="IR36", latitude=14)
    by_value = hl.crop.develop(t, model="staged", latitude=14, **hl.crop.CULTIVARS["IR36"])
    np.testing.assert_array_equal(by_name.index, by_value.index)
    assert hl.crop.CULTIVARS["IR36"]["g"] == 65.6


def test_a_masked_day_is_missing_whatever_lies_under_the_mask():
    t = temperatures(200, 3)
    t[[10, 190], [0, 1]] = -9999
    result = hl.crop.develop(np.ma.masked_equal(t, -9999))
    assert result.index.mask.sum(axis=0).tolist() == [190, 10, 0]
    assert result.final.mask.tolist() == [True, True, False]
    assert result.first_day[0] == hl.crop.MISSING and (result.first_day[1:] > 0).all()
    with pytest.raises(ValueError, match="on day 10, -9999 Celsius"):
        hl.crop.develop(t)


def test_kelvin_is_never_taken_for_celsius():
    t = temperatures(100, 3)
    np.testing.assert_allclose(hl.crop.develop(t + 273.15, units="K").index, logistic(t), rtol=1e-12)
    for kelvin in (t + 273.15, grid().drop_attrs(), grid().assign_attrs(units="degC")):
        with pytest.raises(ValueError, match="kelvin"):
            hl.crop.develop(kelvin)


def test_cool_fahrenheit_is_never_taken_for_celsius():
    winter = pd.Series(temperatures(90) * 0.8 + 26, pd.date_range("2001-01-01", periods=90))  # 30 to 50
    for fahrenheit in (winter, winter.to_xarray(), winter.to_numpy() + 19, winter.astype(int).tolist()):
        with pytest.raises(ValueError, match="too hot to be taken for Celsius"):
            hl.crop.develop(fahrenheit)
    np.testing.assert_allclose(hl.crop.develop(winter, units="C").index, logistic(winter))
    heat_waves = np.random.default_rng(0).normal(28, 7, (365, 50))
    np.testing.assert_allclose(hl.crop.develop(heat_waves).index, logistic(heat_waves))


@pytest.mark.parametrize(("units", "warm", "base"), [("F", 68, 50), ("F", 68, 32), ("K", 293.15, 283.15)])
def test_a_base_in_the_unit_of_the_weather_is_refused(units, warm, base):
    with pytest.raises(ValueError, match=f"base is {base}; parameters and degree days are in Celsius"):
        hl.crop.develop([warm] * 3, model="degree_days", base=base, units=units)
    assert hl.crop.develop([warm] * 3, model="degree_days", base=10, units=units).final == pytest.approx(30)


def test_pandas_takes_and_gives_dates():
    frame = pd.DataFrame({"warm": 20.0, "cold": 5.0}, pd.date_range("2004-03-01", periods=200))
    result = hl.crop.develop(frame, model="degree_days", start="05-01", threshold=25)
    assert result.first_day.to_dict() == {"warm": 123, "cold": hl.crop.NEVER}
    assert result.first_date["warm"] == pd.Timestamp("2004-05-03") and result.first_date["cold"] is pd.NaT
    alone = hl.crop.develop(frame["warm"], model="degree_days", start="05-01", threshold=25)
    assert alone.first_date == np.datetime64("2004-05-03")
    winter = pd.Series(20.0, pd.date_range("2003-11-01", periods=200))
    for start, date in {"12-01": "2003-12-03", "02-01": "2004-02-03", "10-01": "NaT"}.items():
        found = hl.crop.develop(winter, model="degree_days", start=start, threshold=25).first_date
        assert str(found).startswith(date)


def test_goes_on_from_an_earlier_block_with_the_same_bits():
    t = temperatures(365, 9, dtype=np.float32)
    options = {"model": "staged", "latitude": np.linspace(20, 45, 9), "start": 100}
    whole = hl.crop.develop(t, **options)
    result = None
    for begin in range(0, 365, 73):
        result = hl.crop.develop(t[begin : begin + 73], after=result, **options)
        np.testing.assert_array_equal(result.index, whole.index[begin : begin + 73])
    np.testing.assert_array_equal(result.first_day, whole.first_day)


def test_pandas_keeps_its_labels_and_reports_absent_days():
    frame = pd.DataFrame(temperatures(200, 2), pd.date_range("2001-05-01", periods=200), ["north", "south"])
    result = hl.crop.develop(frame)
    assert result.index.index.equals(frame.index) and list(result.first_day.index) == ["north", "south"]
    np.testing.assert_array_equal(result.first_day, hl.crop.develop(frame.values).first_day + 120)
    with pytest.raises(ValueError, match="more than a year"):
        hl.crop.develop(pd.Series(20.0, pd.date_range("2001-01-01", periods=730)))
    with pytest.warns(hl.crop.MissingDaysWarning, match="skips 1 day, first 2001-05-04"):
        assert (hl.crop.develop(frame.drop(frame.index[3])).first_day == hl.crop.MISSING).all()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"model": "rice"}, ValueError, "unknown model"),
        ({"outputs": ["dates"]}, ValueError, "outputs"),
        ({"units": "mm"}, ValueError, "not a unit"),
        ({"g": [1, 2]}, ValueError, r"g has shape \(2,\)"),
        ({"axis": 2}, np.exceptions.AxisError, "axis 2"),
        ({"start": "05-01"}, TypeError, "with dates"),
        ({"out": np.empty((5, 3), np.float32)}, TypeError, "float64"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        hl.crop.develop(temperatures(5, 3), **options)


@pytest.mark.parametrize(("calendar", "may_day"), [("standard", 121), ("noleap", 120), ("360_day", 120)])
def test_xarray_gives_a_labelled_season_a_year(calendar, may_day):
    tas = grid(calendar=calendar).sel(time=slice(None, "2004"))
    g = xr.DataArray([50.0, 400.0], {"lat": tas.lat})
    result = hl.crop.develop(tas, start="05-01", g=g)
    assert result.index.dims == tas.dims and result.index.time.equals(tas.time)
    assert result.first_day.dims == ("season", "lat", "lon") and result.final.season.values.tolist() == [
        2003,
        2004,
    ]

    year = tas.sel(time="2004")
    index = logistic(year[0, may_day:] - 273.15, g=50)
    np.testing.assert_allclose(result.index.sel(time="2004")[0, may_day:], index, rtol=1e-12)
    assert not result.index.sel(time="2004")[:, :may_day].any()
    days = may_day + (index >= 1).argmax(0)
    assert result.first_day.sel(season=2004).values.tolist() == [days.tolist(), [hl.crop.NEVER] * 3]
    np.testing.assert_array_equal(result.first_date[1, 0], year.time[days])
    assert result.first_date[:, 1].isnull().all()


def test_xarray_finds_absent_and_repeated_days():
    tas = grid()
    result = hl.crop.develop(tas.drop_isel(time=[130, 400]), start="05-01")
    assert (result.first_day[0] == hl.crop.MISSING).all() and result.index.sizes["time"] == 729
    xr.testing.assert_equal(result.final[1], hl.crop.develop(tas, start="05-01").final[1])
    with pytest.raises(ValueError, match="2003-01-02 comes more than once"):
        hl.crop.develop(tas.isel(time=[0, 1, 1, 2]))


def test_a_southern_season_runs_into_the_next_year():
    tas = grid("2003-07-01", 365).isel(lat=0, lon=0)
    result = hl.crop.develop(tas, start="11-01", end="04-30")
    index = logistic(tas.sel(time=slice("2003-11-01", "2004-04-30")) - 273.15)
    assert result.final.sel(season=2003) == pytest.approx(index[-1], rel=1e-12)
    assert result.first_date.values[0] == np.datetime64("2003-11-01") + (index >= 1).argmax()


def test_a_dataset_supplies_extremes_and_latitude():
    tas = grid(days=365)
    low, high = (tas - 4).assign_attrs(units="K"), (tas + 4).assign_attrs(units="kelvin")
    result = hl.crop.develop(xr.Dataset({"tasmin": low, "tasmax": high.T}), model="staged")
    plain = hl.crop.develop(tas.values, model="staged", latitude=[[40], [35]], axis=1, units="K")
    np.testing.assert_allclose(result.index, plain.index, rtol=1e-11)
    with pytest.raises(ValueError, match="a daily maximum but no minimum"):
        hl.crop.develop(xr.Dataset({"tasmax": high}))


def test_labelled_parameters_must_be_on_the_grid():
    with pytest.raises(ValueError, match="grids of g and tmean do not match"):
        hl.crop.develop(grid(), g=xr.DataArray([50.0, 60.0], {"lat": [35.0, 40.0]}))


def test_xarray_without_dates_is_one_season():
    t = xr.DataArray(temperatures(3, 200), {"site": list("abc")}, ("site", "day"))
    result = hl.crop.develop(t)
    np.testing.assert_allclose(result.final.sel(site="b"), logistic(t[1])[-1], rtol=1e-12)
    assert result.first_date is None


@pytest.mark.parametrize("units", ["degC", "degF"])
def test_a_fill_value_is_refused_in_any_unit_and_is_not_averaged_away(units):
    high = grid().copy(data=np.full(grid().shape, 40.0)).assign_attrs(units=units)
    low = high.copy()
    low[0, 100, 0] = -99
    for weather in (low, xr.Dataset({"tmin": low, "tmax": high}), xr.Dataset({"tmin": high, "tmax": low})):
        with pytest.raises(ValueError, match=r"day 100, -99 \w+ is no air temperature"):
            hl.crop.develop(weather)


@pytest.mark.parametrize(
    "relabel", [lambda d: d.to_period("D"), lambda d: pd.Index(d.date), lambda d: d.strftime("%Y-%m-%d")]
)
def test_dates_of_any_kind_show_their_gaps(relabel):
    series = pd.Series(20.0, relabel(pd.date_range("2001-05-01", periods=4))).rename_axis("date")
    assert hl.crop.develop(series, model="degree_days").first_day == 120
    for gappy in (series.iloc[[0, 1, 3]], series.iloc[[0, 1, 3]].to_xarray()):
        with pytest.warns(hl.crop.MissingDaysWarning, match="first 2001-05-03"):
            assert hl.crop.develop(gappy).first_day.item() == hl.crop.MISSING


def test_a_series_as_a_parameter_is_matched_by_label():
    frame = pd.DataFrame(20.0, pd.date_range("2001-05-01", periods=4), ["north", "south"])
    base = pd.Series({"south": 0, "east": 5, "north": 10})
    assert hl.crop.develop(frame, model="degree_days", base=base).final.to_dict() == {
        "north": 40,
        "south": 80,
    }
    with pytest.raises(ValueError, match="base does not have one value for each label"):
        hl.crop.develop(frame, model="degree_days", base=base[:2])
    with pytest.raises(ValueError, match="grids of base and tmean do not match"):
        hl.crop.develop(xr.DataArray(frame), model="degree_days", base=base[["south", "north"]])


def test_dated_rows_must_go_on_where_the_last_ended():
    series = pd.Series(20.0, pd.date_range("2004-12-30", periods=5))
    before = hl.crop.develop(series[:2], model="degree_days")
    assert hl.crop.develop(series[2:], model="degree_days", after=before).final == 50
    with pytest.raises(ValueError, match="begins on 2005-01-03"):
        hl.crop.develop(series[4:], model="degree_days", after=before)
