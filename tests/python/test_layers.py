"""Each C++ layer includes only those above it, and the Python modules import in one direction too."""

import ast
import graphlib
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


def files_with(pattern):
    code = {path: re.sub(r"//.*", "", path.read_text("utf-8")) for path in SOURCES.rglob("*.[ch]pp")}
    return {path.name for path, text in code.items() if re.search(pattern, text)}


def test_one_file_calls_cuda_and_nothing_fences_all_of_kokkos():
    assert files_with(r"\bcuda[A-Z_]\w*\(|__shfl|__sync") == {"cuda.cpp"}
    assert files_with(r"Kokkos::fence\b|#pragma omp parallel") == set()


def imports_of(path, modules):
    """The modules of the package that a file imports, inside functions too."""
    package = path.relative_to(SOURCES / "python").parts[:-1]
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in modules)
        elif isinstance(node, ast.ImportFrom):
            parent = package[: len(package) + 1 - node.level] if node.level else ()
            source = ".".join([*parent, *filter(None, [node.module])])
            for alias in node.names:
                yield from [name for name in (f"{source}.{alias.name}", source) if name in modules][:1]


def test_python_modules_import_in_no_circle():
    root = SOURCES / "python"
    modules = {
        ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (root / "hotloop").rglob("*.py")
    }
    graph = {name: set(imports_of(path, modules)) - {name} for name, path in modules.items()}
    order = list(graphlib.TopologicalSorter(graph).static_order())  # A CycleError names any circle.
    assert order.index("hotloop._kinds") < order.index("hotloop._arrays") < order.index("hotloop.crop")
