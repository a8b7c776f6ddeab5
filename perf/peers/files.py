"""Reading files, through the command, whose time includes starting a process. Files are in the page cache."""

from __future__ import annotations

import json
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from hotloop._variants import choose

from .harness import Race, row


@cache
def scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="hotloop-peers-")


def run_hotloop(*arguments: str | Path) -> Any:
    program = Path(choose().__path__[0], "bin", "hotloop")
    return json.loads(subprocess.check_output([program, *arguments, "--json"]))


def hotloop_sum(path: Path, *options: str) -> Any:
    return run_hotloop("sum", path, *options).get("sum")


def race_table(
    race: Race, columns: dict[str, Any], repeats: int, float_format: str | None = None, **dialect: Any
) -> None:
    """Column sums of a table that holds `columns` `repeats` times over."""
    import pandas as pd

    frame = pd.DataFrame(columns)
    numeric = list(frame.select_dtypes("number"))
    header, body = frame.to_csv(index=False, float_format=float_format, **dialect).split("\n", 1)
    path = Path(scratch().name, "table.csv")
    path.write_text(header + "\n" + body * repeats, "utf-8")
    race.expect(frame[numeric].sum().to_numpy().squeeze() * repeats, rtol=1e-9)
    chosen = numeric if len(numeric) < len(columns) else None
    race.ours(lambda: hotloop_sum(path, "--axis=0", *(f"--column={name}" for name in chosen or ())))
    race.peer(
        "pandas.read_csv", lambda: pd.read_csv(path, usecols=chosen, **dialect).sum().to_numpy().squeeze()
    )
    race.target(2)
    race.note(f"{path.stat().st_size / 1e6:.0f} MB")


@row("table, 3e6 ratings")
def ratings(race: Race) -> None:
    random = np.random.default_rng(1)
    user, item, halves = (random.integers(1, top, 100_000) for top in (70_000, 10_000, 11))
    race_table(race, {"user": user, "item": item, "rating": halves / 2}, 30)


@row("table, 3e5 rows of 8 float64 with all digits")
def measurements(race: Race) -> None:
    random = np.random.default_rng(2)
    race_table(race, {f"x{i}": random.normal(1, 1, 10_000) for i in range(8)}, 30)


@row("table, 1e6 station days, quoted, decimal commas")
def stations(race: Race) -> None:
    random = np.random.default_rng(3)
    days = np.arange("1980-01-01", 20_000, dtype="datetime64[D]").astype(str)
    low, high = random.normal([[5], [15]], 8, (2, len(days))).round(1)
    columns = {"station": "Bern, Zollikofen", "date": days, "tmin": low, "tmax": high}
    race_table(race, columns, 50, sep=";", decimal=",", quoting=1)


@row("table, 4e5 rows of 4 float64 with exponents")
def exponents(race: Race) -> None:
    random = np.random.default_rng(5)
    columns = {f"x{i}": random.lognormal(0, 20, 10_000) for i in range(4)}
    race_table(race, columns, 40, float_format="%.18e")


@row("table, 2500 rows of 2000 columns")
def wide(race: Race) -> None:
    random = np.random.default_rng(6)
    race_table(race, {f"x{i}": random.normal(20, 30, 50).round(3) for i in range(2000)}, 50)


@row("table, 4e6 rows of one column")
def narrow(race: Race) -> None:
    race_table(race, {"x": np.random.default_rng(7).normal(9, 30, 100_000).round(6)}, 40)


@row("table, 1e6 dates and text ids, to degree days")
def station_table(race: Race) -> None:
    import pandas as pd

    days = np.arange("1981-01-01", "1991-01-01", dtype="datetime64[D]").astype(str)
    names = [f"USW{number:08}" for number in range(274)]
    means = np.random.default_rng(8).normal(15, 5, len(names) * len(days)).round(1)
    path = Path(scratch().name, "stations.csv")
    columns = {"station": np.repeat(names, len(days)), "date": np.tile(days, len(names)), "tmean_c": means}
    pd.DataFrame(columns).to_csv(path, index=False)

    def ours() -> Any:
        return [one["final"] for one in run_hotloop("crop", path, "--model=degree_days")["stations"]]

    def with_pandas() -> Any:
        table = pd.read_csv(path, parse_dates=["date"])
        return (table.tmean_c - 10).clip(0).groupby([table.station, table.date.dt.year]).sum().to_numpy()

    race.expect(with_pandas(), rtol=1e-9)
    race.ours(ours)
    race.peer("pandas", with_pandas)
    race.target(2)
