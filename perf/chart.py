#!/usr/bin/env python3
"""Draw each chart of docs/performance.md from the table below it, so that the two cannot disagree."""

import re
from pathlib import Path

from matplotlib import pyplot

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
PICTURE_AND_TABLE = re.compile(r"!\[.*\]\((.*)\)\n\n\|.*\n\|.*\n((?:\|.*\n)+)")


def draw(table: str, path: Path) -> None:
    rows = [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in table.splitlines()]
    figure, axes = pyplot.subplots(figsize=(8, 0.22 * len(rows) + 0.6), layout="constrained")
    for place, (_, _, against, ratio, target) in enumerate(rows):
        axes.barh(place, float(ratio) - 1, left=1, color="#d95f02" if "missed" in target else "#1b78b4")
        axes.text(max(float(ratio), 1), place, f" {ratio}x {against}", verticalalignment="center")
    ratios = [float(row[3]) for row in rows]
    axes.set_yticks(range(len(rows)), [row[0].replace("`", "") for row in rows])
    axes.set(xscale="log", xlim=(min(*ratios, 1) / 1.5, 20 * max(ratios)), ylim=(len(rows), -1))
    axes.set_xlabel("times as fast; orange where the target is missed")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.axvline(1, color="black", linewidth=0.8)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "hotloop", "font.size": 8})
    for picture, table in PICTURE_AND_TABLE.findall(PAGE.read_text("utf-8")):
        draw(table, PAGE.parent / picture)


if __name__ == "__main__":
    main()
