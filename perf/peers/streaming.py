"""The command on large files, beside a loop that only reads and writes as many bytes. It runs only if named.

hotloop's time includes starting a process. Inputs are in the page cache unless a row says otherwise.
"""

from __future__ import annotations

import functools
import json
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import hotloop as hl

from . import large_files as files
from .harness import OURS, Race, row
from .large_files import PROGRAM, STRIP, STRIPS, scratch

SIZE = f"{files.GIGABYTES:g} GB"
PEAK_MEMORY = (
    "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); "
    "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
)


def read_and_write(source: Path, share_written: float = 0, sync: bool = False) -> None:
    """With the block size and the reserving of room that are quickest."""
    block = memoryview(bytearray(4 << 20))
    with source.open("rb", buffering=0) as reader, scratch("copy").open("wb", buffering=0) as writer:
        if share_written:
            os.posix_fallocate(writer.fileno(), 0, int(source.stat().st_size * share_written))
        while count := reader.readinto(block):
            if share_written:
                writer.write(block[: int(count * share_written)])
        if sync:
            os.fdatasync(writer.fileno())


def remove_outputs() -> None:
    for name in ("copy", "out.npy", "out.nc"):
        scratch(name).unlink(missing_ok=True)


def enter(
    race: Race,
    words: Sequence[object],
    check: Callable[[Any], Any],
    limits: dict[str, Callable[[], Any]],
    prepare: Callable[[], Any] = remove_outputs,
) -> None:
    """`check` gets the command's JSON. The target is held against the slowest of the limits."""
    prepare()
    files.run(PROGRAM, *words, "--json")  # Any compiler's memory is not counted.
    prepare()
    printed, kilobytes = files.run(
        sys.executable, "-S", "-c", PEAK_MEMORY, PROGRAM, *words, "--json"
    ).splitlines()
    check(json.loads(printed))
    race.note(f"peak memory {int(kilobytes) * 1024 / 1e6:.0f} MB")
    ours = {OURS: lambda: files.run(PROGRAM, *words, "--json")}
    for name, seconds in files.best_times(ours | limits, prepare, files.TURNS).items():
        race.measured(name, seconds, "limit")
    race.target(1 / 1.2, max(limits, key=lambda name: race.entrants[name].seconds))
    remove_outputs()


def has_strips(expected: Any, axis: int = 1, rtol: float = 0) -> Callable[[Any], None]:
    """Checks the first and the last strip of the output."""

    def check(_: Any) -> None:
        strips = np.split(np.load(scratch("out.npy"), "r"), STRIPS, axis)
        np.testing.assert_allclose([strips[0], strips[-1]], [expected] * 2, rtol=rtol)

    return check


def has_the_sum(printed: Any) -> None:
    np.testing.assert_allclose(printed["sum"], STRIPS * STRIP.sum(dtype=float), rtol=1e-6)


def reading(path: Path) -> dict[str, Callable[[], Any]]:
    return {"only reading": lambda: read_and_write(path)}


def copying(path: Path, share: float = 1) -> dict[str, Callable[[], Any]]:
    return {"reading and writing": lambda: read_and_write(path, share)}


@row(f"sum of a {SIZE} .npy file")
def whole_sum(race: Race) -> None:
    enter(race, ["sum", files.grid_npy()], has_the_sum, reading(files.grid_npy()))


@row(f"sum of a {SIZE} .npy file along its first axis")
def sum_over_days(race: Race) -> None:
    words = "sum", files.grid_npy(), "--axis", 0, "-o", scratch("out.npy")
    enter(race, words, has_strips(hl.sum(STRIP, axis=0), 0), reading(files.grid_npy()))


def uncache() -> None:
    remove_outputs()
    with files.grid_npy().open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@row(f"sum of a {SIZE} .npy file that is not cached")
def sum_from_disk(race: Race) -> None:
    enter(race, ["sum", files.grid_npy()], has_the_sum, reading(files.grid_npy()), uncache)


def map_words(*options: object) -> tuple[object, ...]:
    return "map", "max(0, t - 10)", files.grid_npy(), *options, "-o", scratch("out.npy")


@row(f"map of a {SIZE} .npy file")
def map_to_new_file(race: Race) -> None:
    enter(race, map_words(), has_strips(np.maximum(0, STRIP - 10)), copying(files.grid_npy()))


@row(f"map of a {SIZE} .npy file, replacing a file")
def map_over_earlier_file(race: Race) -> None:
    def leave_an_earlier_output() -> None:
        remove_outputs()
        scratch("out.npy").write_text("earlier")

    limits = {"the same with fdatasync": lambda: read_and_write(files.grid_npy(), 1, sync=True)}
    enter(race, map_words(), has_strips(np.maximum(0, STRIP - 10)), limits, leave_an_earlier_output)


@row(f"map of a {SIZE} .npy file, accumulated")
def running_sum(race: Race) -> None:
    check = has_strips(np.maximum(0, STRIP - 10).cumsum(0, "f8").astype("f4"))
    enter(race, map_words("--accumulate", 0), check, copying(files.grid_npy()))


@row(f"crop of a {SIZE} .npy file, index written")
def crop_index(race: Race) -> None:
    words = "crop", files.grid_npy(), "-o", scratch("out.npy")
    enter(race, words, has_strips(hl.crop.develop(STRIP).index), copying(files.grid_npy()))


def crop_days(race: Race, prepare: Callable[[], Any]) -> None:
    words = "crop", files.grid_npy(), "--save", "first_day", "-o", scratch("out.npy")
    enter(race, words, has_strips(hl.crop.develop(STRIP).first_day, 0), reading(files.grid_npy()), prepare)


row(f"crop of a {SIZE} .npy file, to days")(functools.partial(crop_days, prepare=remove_outputs))
row(f"crop of a {SIZE} .npy file, to days, not cached")(functools.partial(crop_days, prepare=uncache))


def crop_netcdf(race: Race, chunks: tuple[int, ...] | None) -> None:
    import netCDF4

    path = files.grid_netcdf(chunks)

    def check(_: Any) -> None:
        with netCDF4.Dataset(scratch("out.nc")) as dates:
            last_strip = dates["first_day"][0, -STRIP.shape[1] :]
        np.testing.assert_array_equal(last_strip, hl.crop.develop(STRIP).first_day)

    def only_read() -> None:
        with netCDF4.Dataset(path) as file:
            file.set_auto_maskandscale(False)
            tas = file["tas"]
            tas.set_var_chunk_cache(0)
            if chunks and chunks[0] > 1:
                for first in range(0, tas.shape[1], chunks[1]):
                    tas[:, first : first + chunks[1]]
            else:
                for day in range(len(tas)):
                    tas[day]

    enter(race, ["crop", path, "-o", scratch("out.nc")], check, {"only reading": only_read})


for _name, _chunks in {
    "contiguous": None,
    "a chunk a day": (1, STRIPS * STRIP.shape[1], files.LONS),
    "365 x 10 x 10": (files.DAYS, 10, 10),
}.items():
    row(f"crop of a {SIZE} NetCDF grid, {_name}")(functools.partial(crop_netcdf, chunks=_chunks))


def neat_loss(race: Race, networks: int, repeats: int) -> None:
    """Even one network takes longer than the reading, so the second limit is the same work in memory."""
    rows, path, exports = files.neat_rows(), files.neat_npy(repeats), files.neat_networks(networks)
    population = hl.neat.load(exports)
    whole = np.load(path)
    limits = reading(path) | {"in memory": lambda: hl.neat.load(exports).loss(whole[:, :-1], whole[:, -1])}
    expected = population.loss(rows[:, :-1], rows[:, -1])
    words = "neat", exports, path, "--target", rows.shape[1]
    enter(
        race,
        words,
        lambda printed: np.testing.assert_allclose(printed["losses"], expected, rtol=1e-5),
        limits,
    )


_repeats = round(files.GIGABYTES * 1e9 / 3.6e6)
row(f"NEAT loss of one network on a {SIZE} .npy file")(
    functools.partial(neat_loss, networks=1, repeats=_repeats)
)
row("NEAT loss of 1,000 networks on a file of 1e6 rows")(
    functools.partial(neat_loss, networks=1000, repeats=10)
)
