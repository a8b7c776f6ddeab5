"""Crop development: the logistic model in memory, and from NetCDF files to dates."""

from __future__ import annotations

import functools
import math
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import hotloop as hl
from hotloop._native import variant

from .harness import Race, on_host, row

DAYS = 365
THRESHOLD = 1000.01


def workload(cells: int) -> list[Any]:
    rng = np.random.default_rng(0)
    ranges = ((5, 30, (DAYS, cells)), (0.1, 0.3, cells), (15, 20, cells), (50, 80, cells))
    return [low + (high - low) * rng.random(shape, np.float32) for low, high, shape in ranges]


def rate(xp: Any, t: Any, a: Any, th: Any, g: Any) -> Any:
    return (1 / g / (1 + xp.exp(-a * (t - th)))).clip(0)


def day_by_day(add_day: Callable[[int, Any, Any], object], out: Any) -> Any:
    for day in range(DAYS):
        add_day(day, out[day - 1] if day else 0, out[day])
    return out


def jax_scan() -> Any:
    import jax

    def develop(t: Any, a: Any, th: Any, g: Any) -> Any:
        def step(index: Any, today: Any) -> Any:
            return (index + rate(jax.numpy, today, a, th, g),) * 2

        return jax.lax.scan(step, jax.numpy.zeros_like(a), t)[1]

    return jax.jit(develop)


@functools.cache
def numba_kernels() -> tuple[Any, Any]:
    import numba

    @numba.njit(parallel=True, fastmath=True, error_model="numpy")
    def blocked(t: Any, a: Any, th: Any, g: Any, out: Any) -> Any:
        one = np.float32(1)
        for block in numba.prange(t.shape[1] // 1000):
            first, last = block * 1000, block * 1000 + 1000
            index = np.zeros(1000, t.dtype)
            steep, half, fastest = a[first:last], th[first:last], one / g[first:last]
            for day in range(t.shape[0]):
                today, written = t[day, first:last], out[day, first:last]
                for i in range(1000):
                    index[i] += max(
                        fastest[i] / (one + math.exp(-steep[i] * (today[i] - half[i]))), np.float32(0)
                    )
                    written[i] = index[i]
        return out

    @numba.njit(parallel=True)
    def copy(t: Any, out: Any) -> None:
        for day in numba.prange(t.shape[0]):
            for i in range(t.shape[1]):
                out[day, i] = t[day, i]

    return blocked, copy


def expect_last_day(race: Race, t: Any, a: Any, th: Any, g: Any) -> None:
    expected = rate(np, t[:, ::97].astype(np.float64), a[::97], th[::97], g[::97]).sum(axis=0)
    race.check(lambda index: np.allclose(on_host(index[-1, ::97]), expected, rtol=1e-5))


def cpu_race(race: Race, cells: int) -> None:
    import jax

    t, a, th, g = arrays = workload(cells)
    out = np.zeros_like(t)
    blocked, copy = numba_kernels()
    expect_last_day(race, *arrays)
    race.ours(lambda: hl.crop.develop(t, a=a, th=th, g=g, out=out).index)
    race.peer(
        "NumPy",
        lambda: day_by_day(lambda day, before, to: np.add(before, rate(np, t[day], a, th, g), to), out),
    )
    race.peer("Numba, blocked by hand", lambda: blocked(*arrays, out))
    race.peer("JAX scan", functools.partial(jax_scan(), *jax.device_put(arrays, jax.devices("cpu")[0])))
    race.target(3)
    if cells > 10_000:
        race.limit("copy", lambda: copy(t, out))
        race.target(1 / 1.5, "copy")


def write_weather(folder: Path, packed: bool) -> list[Path]:
    """Daily extremes packed and compressed as gridMET's are, or a plain mean as a climate model writes it."""
    import xarray as xr

    lats, lons = (192, 216) if packed else (500, 500)
    coords = {
        "time": xr.date_range("2001-01-01", periods=DAYS),
        "lat": np.linspace(45, 40, lats),
        "lon": np.linspace(0, 6, lons),
    }
    values = 3 * np.random.default_rng(0).random((DAYS, lats, lons), np.float32)
    values += (284 - 11 * np.cos(np.arange(DAYS, dtype=np.float32) / 58))[:, None, None]
    mean = xr.DataArray(values, coords, attrs={"units": "K", "standard_name": "air_temperature"})
    if not packed:
        mean.rename("tas").to_netcdf(folder / "tas.nc", encoding={"tas": {"_FillValue": 1e20}})
        return [folder / "tas.nc"]
    encoding = {"dtype": "u2", "scale_factor": 0.1, "add_offset": 210.0, "_FillValue": 32767}
    encoding |= {"zlib": True, "complevel": 1, "shuffle": False, "chunksizes": (183, 48, 54)}
    for name, shift in (("tasmin", -5), ("tasmax", 5)):
        mean.copy(data=values + shift).rename(name).to_netcdf(
            folder / f"{name}.nc", encoding={name: encoding}
        )
    return [folder / "tasmin.nc", folder / "tasmax.nc"]


def file_race(race: Race, packed: bool) -> None:
    """Degree days, as xclim has no rice model. hotloop's time includes starting a process."""
    import netCDF4
    import xarray as xr
    from xclim.compute import degree_days_exceedance_date

    folder = tempfile.TemporaryDirectory()
    paths = write_weather(Path(folder.name), packed)
    words = [Path(variant.__path__[0], "bin", "hotloop"), "crop", *paths, "--model", "degree_days"]

    def ours() -> Any:
        output = Path(folder.name, "dates.nc")
        subprocess.run([*words, "--threshold", str(THRESHOLD), "-o", output], check=True, capture_output=True)
        with netCDF4.Dataset(output) as dates:
            return dates["first_day"][0]

    def daily_mean() -> Any:
        fields = [xr.load_dataarray(path) for path in paths]
        return ((fields[0] + fields[1]) / 2).assign_attrs(fields[0].attrs) if packed else fields[0]

    def with_numpy() -> Any:
        days = daily_mean().values
        index, first_day = np.zeros_like(days[0]), np.zeros(days.shape[1:], np.int16)
        for today in days:
            index += np.maximum(today - 283.15, 0)
            first_day += index < THRESHOLD
        return np.where(first_day < DAYS, first_day, -1)

    def with_xclim() -> Any:
        dates = degree_days_exceedance_date(daily_mean(), "10 degC", f"{THRESHOLD} K days")
        return (dates.squeeze("time") - 1).fillna(-1).values

    def only_read() -> None:
        for path in paths:
            with netCDF4.Dataset(path) as file:
                file.set_auto_maskandscale(False)
                step = 183 if packed else 4  # Whole chunks, or else pieces that stay in the cache.
                for day in range(0, DAYS, step):
                    file[path.stem][day : day + step]

    expected = with_numpy()
    race.check(lambda days: np.abs(days - expected).max() <= 1 and (days == expected).mean() > 0.999)
    race.ours(ours)
    race.peer("xarray and NumPy", with_numpy)
    race.peer("xclim", with_xclim, once=True)
    race.limit("only reading", only_read)
    if packed:  # Unpacking sets the pace for everyone.
        race.target(1 / 1.2, "only reading")
    else:
        race.target(2)


for _cells in (10_000, 250_000):
    row(f"crop, float32, 365 x {_cells:,}")(functools.partial(cpu_race, cells=_cells))
row("crop, packed NetCDF to dates, 2 x 365 x 41,472")(functools.partial(file_race, packed=True))
row("crop, plain NetCDF to dates, 365 x 250,000")(functools.partial(file_race, packed=False))
