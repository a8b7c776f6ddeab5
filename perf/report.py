#!/usr/bin/env python3
"""Print runs saved by `python -m perf.peers --json FILE` as rows for the tables of docs/performance.md."""

import json
import sys
from pathlib import Path


def duration(seconds: float) -> str:
    unit, size = ("s", 1.0) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-4 else ("µs", 1e-6)
    return f"{seconds / size:.3g} {unit}"


def main() -> None:
    print("| Work | hotloop | Against | Ratio | Target |\n|---|--:|---|--:|---|")
    for path in sys.argv[1:]:
        for row in json.loads(Path(path).read_text("utf-8"))["rows"]:
            for verdict in row.get("verdicts", ()):
                ratio, target = verdict["ratio"], verdict["target"]
                shown = f"{ratio:.2f}" if ratio < 10 else f"{ratio:.0f}"
                goal = "" if target is None else f"{target:.2g}" + " **missed**" * (ratio < target)
                ours = duration(row["seconds"]["hotloop"])
                print(f"| {row['title']} | {ours} | {verdict['against']} | {shown} | {goal} |")


if __name__ == "__main__":
    main()
