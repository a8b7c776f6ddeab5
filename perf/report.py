#!/usr/bin/env python3
"""Print runs saved by `python -m perf.peers --json FILE` as Markdown tables, and draw their chart."""

import argparse
import json
from pathlib import Path
from typing import Any

from matplotlib import pyplot

Row = dict[str, Any]
# The modules of perf/peers in each table. The chart shows the first.
TABLES = {
    "The main workloads": ("crop", "factorize", "files", "formula", "neat", "reductions", "slope"),
    "Ranking": ("ranking",),
    "Everyday functions": ("everyday",),
    "Other layouts": ("layouts",),
    "Tiny calls": ("tiny",),
    "Large files": ("streaming",),
    "Two MPI ranks": ("ranks",),
}


def duration(seconds: float) -> str:
    unit, size = ("s", 1.0) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-4 else ("µs", 1e-6)
    return f"{seconds / size:.3g} {unit}"


def is_missed(verdict: Row) -> bool:
    return verdict["target"] is not None and verdict["ratio"] < verdict["target"]


def print_table(rows: list[Row]) -> None:
    print("| Workload | hotloop | Against | Its time | Ratio | Target |\n|---|--:|---|--:|--:|---|")
    for row in rows:
        lead = [row["title"], duration(row["seconds"]["hotloop"])]
        for verdict in row["verdicts"]:
            target = "" if verdict["target"] is None else f"{verdict['target']:.2g}"
            ratio = f"{verdict['ratio']:.2f}" if verdict["ratio"] < 10 else f"{verdict['ratio']:.0f}"
            cells = [*lead, verdict["against"], duration(verdict["seconds"]), ratio, target]
            print("|", " | ".join(cells) + (" **missed**" if is_missed(verdict) else ""), "|")
            lead = ["", ""]


def draw_chart(rows: list[Row], path: Path) -> None:
    """One bar for each workload: its first comparison, which is with the best peer where there is one."""
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "hotloop", "font.size": 8})
    verdicts = [row["verdicts"][0] for row in rows]
    figure, axes = pyplot.subplots(figsize=(9, 0.2 * len(rows) + 0.6), layout="constrained")
    colours = ["#d95f02" if any(map(is_missed, row["verdicts"])) else "#1b78b4" for row in rows]
    axes.barh(range(len(rows)), [verdict["ratio"] - 1 for verdict in verdicts], left=1, color=colours)
    for place, verdict in enumerate(verdicts):
        label = f" {verdict['ratio']:.3g}x {verdict['against']}"
        axes.text(max(verdict["ratio"], 1), place, label, verticalalignment="center")
    axes.set_yticks(range(len(rows)), [row["title"] for row in rows])
    axes.set(xscale="log", ylim=(len(rows), -1), xlabel="times as fast; orange where a target is missed")
    axes.set_xlim(0.5, 8 * max(verdict["ratio"] for verdict in verdicts))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.axvline(1, color="black", linewidth=0.8)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("chart", type=Path, help="the SVG file to write")
    arguments = parser.parse_args()
    runs = [json.loads(path.read_text("utf-8")) for path in arguments.runs]
    rows = [row for run in runs for row in run["rows"] if row.get("verdicts")]
    tables = {title: [row for row in rows if row["module"] in modules] for title, modules in TABLES.items()}
    for title, table in tables.items():
        if table:
            print(f"\n### {title}\n")
            print_table(table)
    draw_chart(next(filter(None, tables.values())), arguments.chart)


if __name__ == "__main__":
    main()
