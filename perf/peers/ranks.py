"""Two MPI ranks of one thread beside half the time of one, so a ratio is an efficiency. Runs only if named.

The second comparison halves only what one rank takes beyond an empty MPI program. Results must be the same.
"""

from __future__ import annotations

import functools
import os
import shutil
from pathlib import Path

from . import large_files as files
from .factorize import prefix
from .harness import OURS, Race, WrongResultError, row
from .large_files import PROGRAM, scratch

ROOT = Path(__file__).parents[2]
TURNS = 3


def mpirun(ranks: int, *words: object) -> str:
    if not shutil.which("mpirun"):
        raise ModuleNotFoundError("no mpirun on the PATH")
    lines = (ROOT / "tests" / "mpi" / "launcher.env").read_text().splitlines()
    settings = dict(line.split("=") for line in lines if not line.startswith("#"))
    settings |= {"OMP_NUM_THREADS": "1", "OMPI_MCA_mpi_yield_when_idle": "0"}  # Each rank has a core.
    return files.run("mpirun", "-n", ranks, *words, env=os.environ | settings)


@functools.cache
def empty_program() -> Path:
    if not shutil.which("mpicc"):
        raise ModuleNotFoundError("no mpicc on the PATH")
    source = "#include <mpi.h>\nint main(void) { MPI_Init(0, 0); return MPI_Finalize(); }"
    files.run("mpicc", "-x", "c", "-", "-o", scratch("empty"), input=source)
    return scratch("empty")


def enter(race: Race, *words: object) -> None:
    printed = set()
    runs = {
        "one": lambda: printed.add(mpirun(1, PROGRAM, *words, "--json")),
        "two": lambda: printed.add(mpirun(2, PROGRAM, *words, "--json")),
        "empty": functools.partial(mpirun, 2, empty_program()),
    }
    one, two, empty = files.best_times(runs, lambda: scratch("out").unlink(missing_ok=True), TURNS).values()
    if len(printed) != 1:
        raise WrongResultError("one rank and two print different results")
    race.measured(OURS, two)
    race.measured("half of one rank", one / 2, "limit")
    race.measured("the same, but for start-up", (one + empty) / 2, "limit")
    race.target(0.85, "half of one rank")
    race.target(0.85, "the same, but for start-up")
    race.note(f"an empty MPI program takes {empty * 1e3:.0f} ms")


@row(f"two ranks: sum of a {files.GIGABYTES:g} GB .npy file")
def whole_sum(race: Race) -> None:
    enter(race, "sum", files.grid_npy())


@row("two ranks: crop, compressed NetCDF, 365 x 400,000")
def crop(race: Race) -> None:
    enter(race, "crop", files.grid_netcdf((files.DAYS, 10, 100), strips=40, zlib=True))


@row("two ranks: NEAT loss, 150 networks, 5e6 rows")
def neat(race: Race) -> None:
    enter(race, "neat", files.neat_networks(150), files.neat_npy(50), "--target", 9)


@row("two ranks: NEAT loss, 150 recurrent, 100 x 50,000")
def recurrent_neat(race: Race) -> None:
    enter(race, "neat", files.neat_networks(150, "recurrent"), files.neat_npy(50, 50_000), "--target", 9)


@row("two ranks: slope, 120 Monte Carlo searches of both kinds")
def slope(race: Race) -> None:
    section = ROOT / "apps" / "examples" / "levee.json"
    enter(race, "slope", section, "--random", "layers[1].cohesion=lognormal:28:7", "--samples", 120)


@row("two ranks: factorize, 9e6 ratings, 24 epochs")
def factorize(race: Race) -> None:
    enter(race, "factorize", f"{prefix()}.train.txt", "--epochs", 24, "-o", scratch("out"))
