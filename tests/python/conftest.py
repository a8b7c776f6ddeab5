"""Run with ``PYTHONPATH=build/openmp/python pytest tests/python``, or against an installed package."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# Tests start other interpreters in other folders, which must find the same package.
if "PYTHONPATH" in os.environ:
    os.environ["PYTHONPATH"] = os.pathsep.join(
        map(os.path.abspath, os.environ["PYTHONPATH"].split(os.pathsep))
    )
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# A shell's background job ignores Ctrl-C, and so would the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


# Outside CI a test that lacks one of these skips. In CI that fails, as does a lack of data or of a program.
OPTIONAL = "cftime|dask|distributed|gymnasium|IPython|jax|matplotlib|neat|netCDF4|numba|pandas|scipy|xarray"
LACKS_A_PACKAGE = re.compile(rf"No module named '({OPTIONAL})[.']")
LACKS_WHAT_CI_HAS = re.compile(
    rf"could not import '(?!cupy|torch)|needs ({OPTIONAL}|MPI|qemu-user)\b|HOTLOOP_REFERENCE_DIR"
)


def judge_what_is_missing(report, error=""):
    if "HOTLOOP_CI" in os.environ:
        if report.skipped and LACKS_WHAT_CI_HAS.search(reason := str(report.longrepr)):
            report.outcome, report.longrepr = "failed", f"CI must not skip this: {reason}"
    elif report.failed and (missing := LACKS_A_PACKAGE.search(error)):
        report.outcome, report.longrepr = "skipped", (report.fspath, 0, f"Skipped: needs {missing[1]}")
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    report = yield
    return judge_what_is_missing(report, str(report.longrepr))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    # The message of a failed subprocess holds its standard error.
    return judge_what_is_missing((yield), str(call.excinfo.value) if call.excinfo else "")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the functions that tests compile out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        # Workers share it, and so the precompiled header.
        folder = tmp_path_factory.getbasetemp()
        patch.setenv("XDG_CACHE_HOME", str(folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder))
        yield


@pytest.fixture(scope="session")
def reference_dir():
    """The folder of reference data; skips the test without it."""
    folder = Path(os.environ.get("HOTLOOP_REFERENCE_DIR", ROOT.parent / "shared" / "reference"))
    if not folder.is_dir():
        pytest.skip("set HOTLOOP_REFERENCE_DIR to the reference data")
    return folder.resolve()


def run(arguments, status, **options):
    options = {"timeout": 120, "text": True} | options
    done = subprocess.run([*map(str, arguments)], capture_output=True, check=False, **options)
    assert status is None or done.returncode == status, f"exit status {done.returncode}:\n{done.stderr}"
    return done


@pytest.fixture(scope="session")
def command():
    """``command("sum", path, "--json").stdout``; asserts the exit `status` unless that is None."""

    def hotloop(*arguments, status=0, launcher=(), **options):
        return run([*launcher, sys.executable, "-m", "hotloop", *arguments], status, **options)

    return hotloop


@pytest.fixture(scope="session")
def program():
    """As `command`, but starts no Python first."""
    from hotloop._native import variant

    path = Path(variant.__path__[0], "bin", "hotloop")
    return lambda *arguments, status=0: run([path, *arguments], status)


@pytest.fixture(scope="session")
def fresh_python():
    """``fresh_python(source, env={...}).stdout`` runs source in a new interpreter, with variables added."""

    def python(source, *, status=0, env=None, **options):
        environment = os.environ | (env or {})
        return run([sys.executable, "-c", textwrap.dedent(source)], status, env=environment, **options)

    return python


@pytest.fixture(params=[0, 80], ids=["apart", "joined"])
def thin_blocks(request, monkeypatch):
    """Small Dask blocks would all be joined. This leaves them apart, and then joins them into a few."""
    monkeypatch.setattr("hotloop._lazy.chunks._FEWEST_TERMS", request.param)


@pytest.fixture
def lazily():
    """``lazily(function, *arguments)`` calls it, and fails if it has Dask compute anything."""
    dask = pytest.importorskip("dask")

    def refuse(*graph, **options):
        raise AssertionError("something was computed")

    def call(function, *arguments, **options):
        with dask.config.set(scheduler=refuse):
            return function(*arguments, **options)

    return call


@pytest.fixture(scope="session")
def mpirun(command):
    """``mpirun(3)`` is the start of a command line for three ranks on this machine; skips without MPI."""
    if not shutil.which("mpirun") or not json.loads(command("info", "--json").stdout)["mpi"]:
        pytest.skip("needs MPI")
    lines = (ROOT / "tests" / "mpi" / "launcher.env").read_text().splitlines()
    variables = [line for line in lines if not line.startswith("#")]
    return lambda ranks: ("env", *variables, "mpirun", "-n", ranks)


@pytest.fixture(scope="session")
def measured(command):
    """The start of a command line that ends standard error with the peak of resident memory, in kilobytes."""
    if json.loads(command("info", "--json").stdout)["device"]:
        pytest.skip("CUDA takes more memory for itself than the tests allow")
    source = "import resource as r, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    source += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
    return sys.executable, "-S", "-c", source
