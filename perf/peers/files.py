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

BLOCK_BYTES = 16 << 20


@cache
def scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="hotloop-peers-")


def hotloop_sum(path: Path, *options: str) -> Any:
    program = Path(choose().__path__[0], "bin", "hotloop")
    return json.loads(subprocess.check_output([program, "sum", path, "--json", *options])).get("sum")


def race_table(race: Race, columns: dict[str, Any], repeats: int, **dialect: Any) -> None:
    """Column sums of a table that holds `columns` `repeats` times over."""
    import pandas as pd

    frame = pd.DataFrame(columns)
    numeric = list(frame.select_dtypes("number"))
    header, body = frame.to_csv(index=False, **dialect).split("\n", 1)
    path = Path(scratch().name, "table.csv")
    path.write_text(header + "\n" + body * repeats, "utf-8")
    race.expect(frame[numeric].sum().to_numpy() * repeats, rtol=1e-9)
    race.ours(lambda: hotloop_sum(path, "--axis=0", *(f"--column={name}" for name in numeric)))
    race.peer("pandas.read_csv", lambda: pd.read_csv(path, usecols=numeric, **dialect).sum().to_numpy())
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


@row("sum of a 1 GB .npy file")
def streamed_sum(race: Race) -> None:
    block = np.random.default_rng(4).random(BLOCK_BYTES // 8)
    path = Path(scratch().name, "large.npy")
    blocks = 60
    with path.open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (blocks * block.size,)}
        np.lib.format.write_array_header_1_0(file, header)
        for _ in range(blocks):
            file.write(block.data)
    expected = blocks * block.sum()

    def only_read() -> None:
        with path.open("rb", buffering=0) as file:
            while file.readinto(block.data):
                pass

    race.expect(expected, rtol=1e-12)
    race.ours(lambda: hotloop_sum(path))
    race.peer("numpy.load", lambda: np.load(path).sum())
    race.limit("only reading", only_read)
    race.target(1 / 1.2, "only reading")
