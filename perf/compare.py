#!/usr/bin/env python3
"""Compare two runs saved by `hotloop_perf --benchmark_out=FILE`.

Exits with 1 if a benchmark failed its check in the second run, or became slower than the tolerance allows.
"""

import argparse
import json
import math
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

SECONDS_IN = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}


def median_seconds(path: Path) -> dict[str, float]:
    """The median over repetitions, by benchmark. A failed check counts as an infinite time."""
    times = defaultdict(list)
    for run in json.loads(path.read_text())["benchmarks"]:
        name = run["run_name"].removesuffix("/real_time")
        if run["run_type"] == "iteration" and not name.startswith("hardware_limits"):
            failed = run.get("error_occurred", False)
            times[name].append(math.inf if failed else run["real_time"] * SECONDS_IN[run["time_unit"]])
    return {name: math.inf if math.inf in values else median(values) for name, values in times.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("before", type=Path)
    parser.add_argument("after", type=Path)
    parser.add_argument(
        "--tolerance", type=float, default=0.15, help="allowed slow-down (default: %(default)s)"
    )
    arguments = parser.parse_args()
    before, after = median_seconds(arguments.before), median_seconds(arguments.after)

    width = max(map(len, before | after), default=0)
    print(f"{'':{width}} {'before, ms':>12} {'after, ms':>12} {'speed-up':>9}")
    worse = 0
    for name in before | after:
        if name not in before or name not in after:
            print(f"{name:{width}} only in the {'first' if name in before else 'second'} run")
            continue
        slower = after[name] > before[name] * (1 + arguments.tolerance)
        verdict = "FAILED" if after[name] == math.inf else "SLOWER" if slower else ""
        worse += bool(verdict)
        times = f"{before[name] * 1e3:12.4f} {after[name] * 1e3:12.4f}"
        print(f"{name:{width}} {times} {before[name] / after[name]:8.2f}x {verdict}".rstrip())
    return 1 if worse else 0


if __name__ == "__main__":
    sys.exit(main())
