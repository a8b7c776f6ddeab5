"""Time hotloop beside its peers and print the ratios. Exits with 1 if a row fails or a result is wrong."""

from __future__ import annotations

import argparse
import dataclasses
import importlib
import importlib.metadata
import json
import os
import pkgutil
import platform
import sys
import traceback
from pathlib import Path
from typing import Any

import numpy as np

import hotloop as hl

from .harness import OURS, ROWS, Race, Row

PEER_PACKAGES = (
    "numpy numba numba-cuda jax torch cupy-cuda12x cupy-cuda13x numexpr bottleneck "
    "implicit neat-python tensorneat scikit-surprise libmf pyslope xslope"
).split()
# Holds each side to the instructions of a CPU without AVX-512.
AVX2_ONLY = {
    "HOTLOOP_VARIANT": "avx2",
    "NUMBA_CPU_NAME": "x86-64-v3",
    "NUMBA_CPU_FEATURES": "",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "ATEN_CPU_CAPABILITY": "avx2",
}
SLOW = ("ranking", "streaming", "ranks", "shared_cores")  # These run only if named.
LINE = "{:<52} {:>10}  {:<24} {:>10} {:>8}  {}"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m perf.peers", description=__doc__)
    parser.add_argument(
        "modules", nargs="*", help="modules of perf/peers to run, such as crop; default: all but the slow"
    )
    parser.add_argument("-k", "--match", default="", metavar="TEXT", help="only rows with TEXT in the title")
    parser.add_argument("--gpu", action="store_true", help="run the GPU rows instead of the CPU rows")
    parser.add_argument("--avx2", action="store_true", help="hold hotloop and its Python peers to AVX2")
    parser.add_argument("--list", action="store_true", help="name the rows without running them")
    parser.add_argument("--seconds", type=float, default=0.3, help="time to spend on each entrant")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save the figures here")
    return parser.parse_args()


def chosen_rows(arguments: argparse.Namespace) -> list[Row]:
    found = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    for name in arguments.modules or [
        name for name in found if not name.startswith("_") and name not in SLOW
    ]:
        importlib.import_module(f".{name}", __package__)
    return [
        row
        for row in ROWS
        if row.gpu == arguments.gpu
        and arguments.match in row.title
        and (not arguments.modules or row.module in arguments.modules)
    ]


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} us"


def print_race(title: str, race: Race) -> None:
    verdicts = race.verdicts()
    first = [title, duration(race.entrants[OURS].seconds)]
    for verdict in verdicts:
        target = (
            "" if verdict.target is None else f"{verdict.target:.3g}x {'MISS' if verdict.missed else 'met'}"
        )
        print(
            LINE.format(*first, verdict.against, duration(verdict.seconds), f"{verdict.ratio:.2f}x", target)
        )
        first = ["", ""]
    if not verdicts:
        print(LINE.format(*first, "", "", "", ""))
    shown = {OURS, *(verdict.against for verdict in verdicts)}
    others = [f"{name} {duration(e.seconds)}" for name, e in race.entrants.items() if name not in shown]
    if others or race.notes:
        print("    " + "; ".join(others + race.notes))


def run_row(row: Row, seconds: float) -> dict[str, Any]:
    record: dict[str, Any] = {"module": row.module, "title": row.title}
    race = Race()
    try:
        row.prepare(race)
        race.run(seconds)
    except ModuleNotFoundError as error:
        print(f"{row.title:<52} skipped: {error}")
        return record | {"skipped": str(error)}
    except Exception as error:
        traceback.print_exc()
        print(f"{row.title:<52} FAILED")
        return record | {"failed": repr(error)}
    print_race(row.title, race)
    return record | {
        "seconds": {name: entrant.seconds for name, entrant in race.entrants.items()},
        "verdicts": [dataclasses.asdict(verdict) for verdict in race.verdicts()],
        "notes": race.notes,
    }


def environment() -> dict[str, Any]:
    installed = {package.name.lower(): package.version for package in importlib.metadata.distributions()}
    return {
        "platform": platform.platform(),
        "python": platform.python_version(),
        "hotloop": hl.info(),
        "peers": {name: installed[name] for name in PEER_PACKAGES if name in installed},
    }


def main() -> int:
    arguments = parse_arguments()
    if arguments.avx2 and not AVX2_ONLY.items() <= os.environ.items():
        # NumPy and hotloop have read their settings by now.
        os.execve(sys.executable, sys.orig_argv, os.environ | AVX2_ONLY)
    # Otherwise JAX takes most of the GPU's memory from the other peers, or runs the CPU rows there.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.setdefault("JAX_PLATFORMS", "cuda" if arguments.gpu else "cpu")
    if arguments.gpu:
        vars(np).setdefault("row_stack", np.vstack)  # numba-cuda needs it, and NumPy 2.5 dropped it.
    rows = chosen_rows(arguments)
    if not rows:
        sys.exit("no row matches")
    if arguments.list:
        print("\n".join(f"{row.module:<16}{row.title}" for row in rows))
        return 0
    print(LINE.format("workload", "hotloop", "against", "time", "ratio", "target"))
    records = []
    for row in rows:
        records.append(run_row(row, arguments.seconds))
        sys.stdout.flush()
    if arguments.json:
        arguments.json.write_text(json.dumps(environment() | {"rows": records}, indent=2) + "\n", "utf-8")
    return int(any("failed" in record for record in records))


if __name__ == "__main__":
    sys.exit(main())
