"""Seasons of each cell's own, stages, gaps and degree days from the extremes, through both fronts."""

import datetime
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hotloop as hl

pytestmark = pytest.mark.filterwarnings("ignore::hotloop.crop.MissingDaysWarning")
RESULTS = ("index", "final", "first_day", "first_date", "not_yet")
SAVE = ("--save", "index,final,first_day", "-o", "out.nc")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def weather(sites=6, days=1000, seed=0):
    coords = {"time": pd.date_range("2020-02-01", periods=days), "site": np.arange(sites)}
    values = np.random.default_rng(seed).uniform(5, 30, (days, sites))
    return xr.DataArray(values, coords, attrs={"units": "degC"}, name="tas")


def assert_written(result, names=RESULTS):
    written = xr.load_dataset("out.nc")
    for name in names:
        xr.testing.assert_equal(written[name], getattr(result, name))


@pytest.mark.parametrize("seed", range(3))
def test_a_cell_has_the_results_that_it_has_alone(program, seed):
    random = np.random.default_rng(seed)
    tas = weather(seed=seed).drop_isel(time=random.integers(1, 999, seed))
    starts = np.array([100, 300, *random.integers(0, 365, 4)])
    options = {"model": "degree_days", "end": "06-30", "threshold": 400}
    together = hl.crop.develop(tas, start=starts, **options)
    for site, start in enumerate(starts):
        alone = hl.crop.develop(tas[:, site], start=start, **options)
        for name in RESULTS:
            ours = getattr(together, name).sel(site=site)
            xr.testing.assert_equal(
                ours if name == "index" else ours.sel(season=alone.final.season), getattr(alone, name)
            )
    autumn = tas.sel(site=1, time=slice("2020-10-27", "2021-06-30"))
    assert seed or together.final.sel(site=1, season=2020) == pytest.approx((autumn - 10).clip(0).sum())

    tas.to_netcdf("in.nc", encoding={"tas": {"chunksizes": (50, 2)}})
    np.save("start.npy", starts)
    program(
        "crop", "in.nc", "--start=start.npy", *(f"--{name}={value}" for name, value in options.items()), *SAVE
    )
    assert_written(together)
    lazy = hl.crop.develop(tas.chunk(time=200), start=starts, **options)
    for name in RESULTS:
        xr.testing.assert_equal(getattr(lazy, name).compute(), getattr(together, name))


def test_dates_for_each_cell_and_season(program):
    tas = weather(2)
    sown = np.array([["2020-10-05", "2020-04-01"], ["2021-10-20", "NaT"]], "datetime64[D]")
    cut = np.array([["2021-07-15", "2020-09-01"], ["2022-07-01", "NaT"]], "datetime64[D]")
    result = hl.crop.develop(
        tas, model="degree_days", start=xr.DataArray(sown, dims=("crop", "site")), end=cut
    )
    assert result.final.season.values.tolist() == [2020, 2021] and result.first_day[1, 1] == hl.crop.MISSING
    for season, site in [(0, 0), (0, 1), (1, 0)]:
        days = tas[:, site].sel(time=slice(sown[season, site], cut[season, site]))
        assert result.final[season, site] == pytest.approx((days - 10).clip(0).sum())
    assert not result.index.sel(site=1, time=slice("2020-09-02", None)).any()

    tas.to_netcdf("in.nc")
    Path("trial.csv").write_text(
        "site,sowing,harvest\n0,2021-10-20,2022-07-01\n1,2020-04-01,2020-09-01\n0,2020-10-05,2021-07-15\n"
    )
    program("crop", "in.nc", "--model=degree_days", "--start=trial.csv", "--end=trial.csv", *SAVE)
    assert_written(result)
    np.save("sown.npy", [[20201005, 20200401], [20211020, np.nan]])
    program("crop", "in.nc", "--model=degree_days", "--start=sown.npy", "--end=trial.csv", *SAVE)
    assert_written(result)
    program("crop", "in.nc", "--start=2020-10-05,2021-10-20", *SAVE)
    for start in (["2020-10-05", "2021-10-20"], [datetime.date(2020, 10, 5), pd.Timestamp("2021-10-20")]):
        assert_written(hl.crop.develop(tas, start=np.array(start)[:, None]))
    assert_written(hl.crop.develop(tas, start=xr.DataArray([278, 292], {"season": [2020, 2021]})))
    with pytest.raises(ValueError, match="20210230; expected a date"):
        hl.crop.develop(tas, start="2021-02-30")
    with pytest.raises(ValueError, match="two starts in 2020"):
        hl.crop.develop(tas[:, 0], start=["2020-04-01", "2020-08-01"])


def test_a_season_that_the_weather_cuts_short_is_not_yet(program):
    tas = weather(1, 500)
    result = hl.crop.develop(tas, model="degree_days", threshold=9000)
    assert result.first_day.values.ravel().tolist() == [-1, -1]
    assert result.not_yet.values.ravel().tolist() == [False, True]
    assert not hl.crop.develop(tas, model="degree_days", threshold=9000, end="05-31").not_yet.any()
    tas.to_netcdf("in.nc")
    lines = program("crop", "in.nc", "--model=degree_days", "--threshold=9000").stdout.splitlines()
    assert lines[-2].endswith("never") and lines[-1].endswith("not yet")
    spring = tas[:100, 0].to_pandas()
    assert (
        hl.crop.develop(spring, threshold=9).not_yet
        and not hl.crop.develop(spring, threshold=9, end="03-31").not_yet
    )


@pytest.mark.parametrize("most_days", [1, 3])
def test_gaps_are_filled_as_pandas_interpolates_them(program, most_days):
    tas = weather(3, 300)
    tas.values[np.random.default_rng(1).random(tas.shape) < 0.01] = np.nan
    tas[50:53, 0] = np.nan
    gappy = tas.drop_isel(time=[99, 200, 201])
    frame = gappy.to_pandas().asfreq("D")
    lengths = frame.apply(lambda column: column.isna().groupby(column.notna().cumsum()).transform("sum"))
    filled = frame.interpolate(limit_area="inside").where(frame.notna() | (lengths <= most_days))
    expected = hl.crop.develop(filled.to_numpy()).index
    assert np.isnan(expected[-1]).any() == (most_days == 1)

    np.testing.assert_allclose(
        hl.crop.develop(frame.to_numpy().T, axis=1, fill_gaps=most_days).index.T, expected
    )
    present = frame.index.isin(gappy.time.values)
    for labelled in (gappy, gappy.chunk(time=51), gappy.to_pandas()):
        np.testing.assert_allclose(hl.crop.develop(labelled, fill_gaps=most_days).index, expected[present])
    gappy[:51].to_netcdf("a.nc")
    gappy[51:].to_netcdf("b.nc")
    program("crop", "a.nc", "b.nc", f"--fill-gaps={most_days}", *SAVE)
    written = xr.load_dataset("out.nc")["index"]
    np.testing.assert_allclose(written, expected[frame.index.isin(written.time.values)])


def test_missing_days_are_reported_in_the_words_of_the_command(program):
    frame = weather(2, 9).to_pandas().set_axis(["a", "b"], axis=1).drop(pd.Timestamp("2020-02-03"))
    frame.iloc[5, 1] = np.nan
    with pytest.warns(hl.crop.MissingDaysWarning) as caught:
        assert hl.crop.develop(frame, threshold=9).first_day.tolist() == [hl.crop.MISSING] * 2
    assert {warning.filename for warning in caught} == {__file__}
    frame.to_csv("in.csv")
    said = program("crop", "in.csv", "--wide").stderr.replace("in.csv", "tmean")
    assert len(caught) == 2 and all(str(warning.message) in said for warning in caught)


def test_stages_give_the_days_of_separate_calls(program):
    tas = weather(3, 600)
    stages = {"heading": 1, "flowering": np.array([1.2, 1.3, 9]), "ripe": 2}
    result = hl.crop.develop(tas, start="04-01", stages=stages)
    assert result.first_date.dims == ("season", "stage", "site")
    for name, threshold in stages.items():
        alone = hl.crop.develop(tas, start="04-01", threshold=threshold)
        xr.testing.assert_equal(result.first_day.sel(stage=name, drop=True), alone.first_day)
    xr.testing.assert_equal(
        hl.crop.develop(tas.chunk(time=200), start="04-01", stages=stages).first_day.compute(),
        result.first_day,
    )

    frame = tas[:300].to_pandas()
    table = hl.crop.develop(
        frame[100:], stages=stages, after=hl.crop.develop(frame[:100], stages=stages)
    ).first_day
    np.testing.assert_array_equal(
        table.loc[list(stages)], hl.crop.develop(frame.values, stages=stages, day=31).first_day
    )

    tas.to_netcdf("in.nc")
    np.save("f.npy", stages["flowering"])
    words = "crop", "in.nc", "--start=04-01", "--stages=heading=1,flowering=f.npy,ripe=2"
    summary = json.loads(program(*words, *SAVE, "--plot=curves.svg", "--json").stdout)
    assert_written(result)
    assert [(row["stage"], row["not_yet"]) for row in summary["seasons"][3:5]] == [
        ("heading", 0),
        ("flowering", 1),
    ]
    assert "two stages are called 'a'" in program("crop", "in.nc", "--stages=a=1,a=2", status=2).stderr
    program(*words, "-o", "out.csv")
    rows = pd.read_csv("out.csv", index_col=["season", "stage", "site"])
    assert rows.first_day.to_dict() == result.first_day.to_series().to_dict()


@pytest.mark.parametrize("model", ["degree_days", "maize", "single_sine"])
def test_a_frame_of_extremes_is_one_station(program, model):
    low, high = np.sort(np.random.default_rng(0).uniform(0, 38, (2, 200)), axis=0)
    frame = pd.DataFrame(
        {"tmax_f": high * 1.8 + 32, "rain": 0.0, "tmin_c": low},
        pd.date_range("2021-04-01", periods=200, name="date"),
    )
    curve = (low + high) / 2 + (high - low) / 2 * np.cos(np.linspace(0, np.pi, 8001)[1::2, None])
    days = {"degree_days": [(low + high) / 2], "maize": [low, high], "single_sine": curve}[model]
    expected = np.cumsum(np.clip(days, 10, 30).mean(axis=0) - 10)
    result = hl.crop.develop(frame, model=model, cutoff=30, threshold=800)
    np.testing.assert_allclose(result.index, expected, atol=1e-4)
    assert result.first_date == frame.index[(expected >= 800).argmax()] and result.index.index.equals(
        frame.index
    )
    np.testing.assert_allclose(
        hl.crop.develop(tmin=low, tmax=high, model=model, cutoff=30).index, result.index
    )
    frame.assign(tmean=20.0 if model != "degree_days" else np.nan).to_csv("in.csv")
    program("crop", "in.csv", "--model", model, "--cutoff=30", "-o", "index.npy")
    np.testing.assert_allclose(np.load("index.npy"), result.index)


def test_a_station_s_frame_is_read_as_its_table_is(program):
    days = pd.date_range("2021-04-01", periods=30)
    table = pd.DataFrame({"site": "a", "date": days, "tavg": np.nan, "tmin": 15.0, "tmax": 25.0})
    table.to_csv("in.csv", index=False)
    assert "2021-04-03" in program("crop", "in.csv", "--model=degree_days", "--threshold=25").stdout
    in_digits = table.assign(date=days.strftime("%Y%m%d").astype(int))
    for frame in (pd.read_csv("in.csv"), table.set_index(["site", "date"]), in_digits):
        assert hl.crop.develop(frame, model="degree_days", threshold=25).first_date == days[2]
    with pytest.raises(ValueError, match="several temperatures would do"):
        hl.crop.develop(table.assign(tmin_f=59.0))
    with pytest.raises(ValueError, match="time runs backwards"):
        hl.crop.develop(pd.concat([table, table.assign(site="b")]))


def test_a_frame_takes_a_date_for_each_column():
    frame = pd.DataFrame(20.0, pd.date_range("2020-12-01", periods=100), ["a", "b"])
    sown = pd.Series(pd.to_datetime(["2021-01-05", "2020-12-10"]), ["b", "a"])
    result = hl.crop.develop(frame, model="degree_days", start=sown, end="02-01", threshold=25)
    assert (result.first_date - sown).tolist() == [pd.Timedelta(days=2)] * 2
    assert result.final.to_dict() == {"a": 540, "b": 280}
