"""Inputs and timing for the rows that run the command on large files. HOTLOOP_PERF_GB sets their size (1).

Each input repeats a small piece, so that a result can be checked against that piece's result in memory.
"""

from __future__ import annotations

import functools
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hotloop._variants import choose

from .neat import INPUTS, workload

GIGABYTES = float(os.environ.get("HOTLOOP_PERF_GB", "1"))
PROGRAM = Path(choose().__path__[0], "bin", "hotloop")
DAYS, LONS = 365, 1000
STRIP = 8 + 20 * np.random.default_rng(0).random((DAYS, 10, LONS), np.float32)
STRIPS = round(GIGABYTES * 1e9 / STRIP.nbytes)
TURNS = 5


@functools.cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="hotloop-peers-")


def scratch(name: str) -> Path:
    return Path(_folder().name, name)


def run(*words: object, **options: Any) -> str:
    return subprocess.run([*map(str, words)], check=True, capture_output=True, text=True, **options).stdout


def best_times(
    runs: Mapping[str, Callable[[], Any]], prepare: Callable[[], Any], turns: int
) -> dict[str, float]:
    """The least time of each, taken in turns: filling the page cache may take ten times as long by chance."""
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(turns):
        for name, function in runs.items():
            prepare()
            start = time.perf_counter()
            function()
            times[name].append(time.perf_counter() - start)
    return {name: min(samples) for name, samples in times.items()}


def _write_npy(name: str, shape: tuple[int, ...], pieces: Any) -> Path:
    with scratch(name).open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        for piece in pieces:
            file.write(piece.data)
        os.fsync(file.fileno())
    return scratch(name)


@functools.cache
def grid_npy() -> Path:
    """Temperatures by day, latitude and longitude: STRIP over and over."""
    shape = DAYS, STRIPS * STRIP.shape[1], LONS
    return _write_npy("grid.npy", shape, (np.tile(day, (STRIPS, 1)) for day in STRIP))


def grid_netcdf(chunks: tuple[int, ...] | None, strips: int = STRIPS, zlib: bool = False) -> Path:
    """The same grid, in place of any made before."""
    import netCDF4

    with netCDF4.Dataset(scratch("grid.nc"), "w") as file:
        for name, size in {"time": DAYS, "y": strips * STRIP.shape[1], "x": LONS}.items():
            file.createDimension(name, size)
        file.createVariable("time", "i4", ("time",)).units = "days since 2001-01-01"
        file["time"][:] = np.arange(DAYS)
        tas = file.createVariable(
            "tas", "f4", ("time", "y", "x"), zlib=zlib, complevel=1, chunksizes=chunks, fill_value=False
        )
        tas.units = "degC"
        if chunks and chunks[0] > 1:
            for first in range(0, tas.shape[1], STRIP.shape[1]):
                tas[:, first : first + STRIP.shape[1]] = STRIP
        else:
            for day in range(DAYS):
                tas[day] = np.tile(STRIP[day], (strips, 1))
    os.sync()
    return scratch("grid.nc")


@functools.cache
def neat_rows() -> Any:
    """Rows of inputs and then a target."""
    _, columns, y = workload(0, 100_000, np.float32)
    return np.ascontiguousarray(np.vstack([columns, y]).T)


def neat_npy(repeats: int, steps: int | None = None) -> Path:
    """`neat_rows` over and over, or those cut into sequences of `steps`."""
    rows, width = neat_rows().shape
    shape = (repeats * rows, width) if steps is None else (repeats * rows // steps, steps, width)
    return _write_npy("rows.npy", shape, [neat_rows()] * repeats)


def neat_networks(count: int, kind: str = "feedforward") -> Path:
    """The networks of the NEAT rows, as neat-python exports them."""
    functions = {
        "activation": {"name": "tanh", "custom": False},
        "aggregation": {"name": "sum", "custom": False},
    }
    with scratch("networks.jsonl").open("w") as file:
        for units in workload(count, 1, np.float32)[0]:
            keys = [*range(-1, -INPUTS - 1, -1), *reversed(range(len(units)))]
            nodes = dict(zip(keys[INPUTS:], units, strict=True))
            export = {
                "network_type": kind,
                "topology": {"input_keys": keys[:INPUTS], "output_keys": [0]},
                "nodes": [
                    {"id": key, "bias": unit.bias, "response": 1, **functions} for key, unit in nodes.items()
                ],
                "connections": [
                    {"from": keys[source], "to": key, "weight": weight}
                    for key, unit in nodes.items()
                    for source, weight in zip(unit.sources, unit.weights, strict=True)
                ],
            }
            print(json.dumps(export), file=file)
    return scratch("networks.jsonl")
