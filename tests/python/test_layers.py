"""Each C++ layer includes only those above it."""

import re
from pathlib import Path

SOURCES = Path(__file__).parents[2] / "src"
# As in docs/architecture.md. Folders on one line know nothing of each other.
LAYERS = [
    "core",
    "simd",
    "kokkos_ext",
    "array",
    "crop neat factorize slope",
    "formula",
    "table",
    "io",
    "plot",
    "weather",
    "mpi",
]
LEVEL = {folder: level for level, line in enumerate(LAYERS) for folder in line.split()}


def test_each_layer_includes_only_those_above_it():
    library = SOURCES / "hotloop"
    assert {folder.name for folder in library.iterdir() if folder.is_dir()} == set(LEVEL)
    upward = [
        f"{path.relative_to(library)} includes {used}/"
        for folder, level in LEVEL.items()
        for path in (library / folder).rglob("*.[ch]pp")
        for used in re.findall(r'^#include ["<]hotloop/(\w+)/', path.read_text("utf-8"), re.MULTILINE)
        if used != folder and LEVEL[used] >= level
    ]
    assert upward == []
