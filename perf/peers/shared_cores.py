"""Default settings with a process on each core, beside one thread each; and alone, beside all threads.

OpenMP reads its settings when it loads, so each entrant is a fresh process.
"""

from __future__ import annotations

import functools
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from .harness import OURS, Race, WrongResultError, row
from .large_files import PROGRAM, run, scratch

CORES = len(os.sched_getaffinity(0))
SECONDS = 0.8
ROUNDS = 3
DEFAULTS = {name: value for name, value in os.environ.items() if not name.startswith(("OMP_", "GOMP_"))}

# Prints the seconds for each call of all processes together. The pool forks before hotloop's first call.
POOL = """
import multiprocessing, sys, time
import numpy as np, hotloop as hl
processes, rows, seconds = int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])
x = np.broadcast_to(np.ones(100_000), (rows, 100_000))
def calls_per_second(_):
    start, calls = time.perf_counter(), 0
    while (passed := time.perf_counter() - start) < seconds:
        assert hl.sum(x) == x.size
        calls += 1
    return calls / passed
with multiprocessing.get_context("fork").Pool(processes) as pool:
    print(1 / sum(pool.map(calls_per_second, range(processes), 1)))
"""

Timer = Callable[[int, dict[str, str]], float]


def time_pool(rows: int, processes: int, environment: dict[str, str]) -> float:
    return float(run(sys.executable, "-c", POOL, processes, rows, SECONDS, env=environment))


def time_commands(size: int, processes: int, environment: dict[str, str]) -> float:
    path = scratch(f"ones{size}.npy")
    if not path.exists():
        np.save(path, np.ones(size, np.float32))

    def calls_per_second(_: int) -> float:
        start, calls = time.perf_counter(), 0
        while (passed := time.perf_counter() - start) < SECONDS:
            if json.loads(run(PROGRAM, "sum", path, "--json", env=environment))["sum"] != size:
                raise WrongResultError("the command's sum is wrong")
            calls += 1
        return calls / passed

    with ThreadPoolExecutor(processes) as pool:
        return 1 / sum(pool.map(calls_per_second, range(processes)))


def enter(timer: Timer, processes: int, race: Race) -> None:
    threads = CORES // processes
    peer = f"OMP_NUM_THREADS={threads}"
    environments = {OURS: DEFAULTS, peer: DEFAULTS | {"OMP_NUM_THREADS": str(threads)}}
    rounds = [[timer(processes, environment) for environment in environments.values()] for _ in range(ROUNDS)]
    for name, seconds in zip(environments, zip(*rounds, strict=True), strict=True):
        race.measured(name, statistics.median(seconds))
    race.target(0.9 if processes == 1 else 0.6)


WORKLOADS: dict[str, Timer] = {
    "sums of 1e5": functools.partial(time_pool, 1),
    "sums of 1e7": functools.partial(time_pool, 100),
    "sums of 1e9": functools.partial(time_pool, 10_000),
    "command, sum of 1e3": functools.partial(time_commands, 1000),
    "command, sum of 3e7": functools.partial(time_commands, 30_000_000),
}
for where, count in (("a process a core", CORES), ("alone", 1)):
    for title, workload in WORKLOADS.items():
        row(f"{where}: {title}")(functools.partial(enter, workload, count))
