"""Every example in the manual and the docstrings runs, and the public names are all typed and explained."""

import ast
import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import pytest

import hotloop as hl

ROOT = Path(__file__).parents[2]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
OUTPUT_BLOCK = re.compile(r"^```output\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def examples_of(page):
    """The page's ``python`` blocks as one program, each on the lines that it has in the page."""
    text, program = page.read_text("utf-8"), ""
    for block in PYTHON_BLOCK.finditer(text):
        program += "\n" * (text.count("\n", 0, block.start(1)) - program.count("\n")) + block[1]
    return program


PAGES = [page for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))] if examples_of(page)]
MODULES = [module.name for module in pkgutil.walk_packages(hl.__path__, "hotloop.")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_manual_page(page, tmp_path, tmp_path_factory, fresh_python):
    script = tmp_path_factory.mktemp("example") / f"{page.stem}_page.py"
    script.write_text(examples_of(page), "utf-8")
    (tmp_path / "apps").symlink_to(ROOT / "apps")
    program = f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')"
    printed = fresh_python(program, cwd=tmp_path).stdout
    for shown in OUTPUT_BLOCK.findall(page.read_text("utf-8")):
        assert shown in printed
        printed = printed.partition(shown)[2]


@pytest.mark.parametrize("name", ["hotloop", *MODULES])
def test_docstring_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as missing:
        pytest.skip(f"needs {missing.name}")
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.testmod(module, optionflags=flags).failed == 0


def test_stub_lists_the_public_names():
    stub = ast.parse((Path(hl.__file__).parent / "__init__.pyi").read_text("utf-8"))
    typed = {name.asname for statement in stub.body for name in statement.names}
    assert typed == {*hl.__all__, "__version__"}


@pytest.mark.parametrize("name", [name for name in hl.__all__ if name not in hl._SUBMODULES])
def test_public_name_has_an_example(name):
    assert ">>>" in getattr(hl, name).__doc__
