"""Installs hotloop as a user would, outside the checkout, and tries what was installed.

    python tests/python/check_package.py [wheel] [git] [--portable] [--cuda]

"wheel" builds the source archive and from that a wheel; "git" has pip build the last commit from its URL.
Builds use this interpreter's build tools, at the depth of the presets' folders, so that ccache can supply
the objects of the openmp preset. Set CMAKE_ARGS to whatever that preset was given, such as unity builds.
With qemu-x86_64 installed, the package is also run on older CPUs.
"""

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import numpy

ROOT = Path(__file__).resolve().parents[2]
OLDER_CPUS = {"baseline": "SandyBridge", "avx2": "Haswell"}
PIP = [sys.executable, "-m", "pip"]
OFFLINE = ["--no-deps", "--no-index", "--no-cache-dir"]
BY_AGE = ["baseline", "avx2", "avx512"]
# Whose code is in every variant, and a name that its notice must give.
COPYRIGHT_HOLDERS = {
    "cli11": "University of Cincinnati",
    "fast_float": "fast_float",
    "hotloop": "MIT License",
    "kokkos": "Sandia",
    "kokkos-kernels": "Sandia",
    "nanobind": "Wenzel Jakob",
    "nlohmann-json": "Niels Lohmann",
    "numpy": "NumPy Developers",
    "robin-map": "Goetghebuer-Planchon",
    "xxhash": "Yann Collet",
}

TRIAL = """
import json, math, sys
import numpy as np
import hotloop as hl

def logistic(t):
    return 1 / (1 + math.exp(-t))

assert hl.__file__.startswith(sys.prefix), hl.__file__
x = np.linspace(-4, 4, 100_001)
np.save("x.npy", np.arange(1000))
assert hl.sum(np.arange(100_000)) == 4_999_950_000
np.testing.assert_allclose(hl.vectorize(logistic)(x), 1 / (1 + np.exp(-x)), rtol=1e-14)
print(json.dumps(hl.info()))
"""


def run(*arguments, check=True, **options):
    done = subprocess.run([*map(str, arguments)], capture_output=True, text=True, check=False, **options)
    if check and done.returncode != 0:
        sys.exit(f"{arguments} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done


def build_wheel(route, folder):
    if route == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    else:
        run(*PIP, "wheel", *OFFLINE, "--no-build-isolation", "--wheel-dir", folder, f"git+{ROOT.as_uri()}")
    return next(folder.glob("*.whl"))


def install(wheel, home):
    """Into a new environment that holds nothing else but NumPy."""
    venv.create(home, symlinks=True)
    site = next(home.glob("lib/python*/site-packages"))
    for folder in Path(numpy.__file__).parents[1].glob("numpy*"):
        (site / folder.name).symlink_to(folder)
    run(*PIP, "--python", home / "bin" / "python", "install", *OFFLINE, wheel)


def try_package(home):
    python = home / "bin" / "python"
    info = json.loads(run(python, "-c", TRIAL, cwd=home).stdout)
    summed = run(home / "bin" / "hotloop", "sum", "x.npy", "--json", cwd=home)
    assert json.loads(summed.stdout)["sum"] == 499_500
    print(f"  {info['variant']} works, of {', '.join(info['variants'])}")
    if platform.machine() == "x86_64" and shutil.which("qemu-x86_64"):
        try_older_cpus(python, [name for name in BY_AGE if name in info["variants"]])
    return info


def check_notices(variant):
    folders = {folder.name: folder for folder in (variant / "share/hotloop/licenses").iterdir()}
    assert folders.keys() == COPYRIGHT_HOLDERS.keys(), folders
    for name, holder in COPYRIGHT_HOLDERS.items():
        text = "".join(path.read_text() for path in folders[name].iterdir() if path.is_file())
        assert holder in text and "warrant" in text.lower(), f"the notice of {name} is incomplete"
    for library in (variant / "lib").glob("lib*"):
        assert library.name.startswith(("libhotloop", "libkokkos")), f"{library} has no notice"


def try_older_cpus(python, variants):
    for level, cpu in OLDER_CPUS.items():
        fitting = [name for name in variants if BY_AGE.index(name) <= BY_AGE.index(level)]
        source = TRIAL if fitting else "import hotloop; hotloop.info()"
        done = run("qemu-x86_64", "-cpu", cpu, python, "-c", source, check=bool(fitting), cwd=python.parent)
        if fitting:
            assert json.loads(done.stdout)["variant"] == fitting[-1], done.stdout
        else:
            assert done.returncode == 1, done
            assert "ImportError: cannot run on this machine" in done.stderr, done.stderr
        print(f"  on a {cpu}: {fitting[-1] + ' works' if fitting else 'refuses to load'}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("routes", nargs="*", default=["wheel", "git"])
    parser.add_argument("--portable", action="store_true", help="build all three CPU variants")
    parser.add_argument("--cuda", action="store_true", help="add the CUDA variant")
    arguments = parser.parse_args()
    if not set(arguments.routes) <= {"wheel", "git"}:
        parser.error("the routes are wheel and git")
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        os.environ.pop("PYTHONPATH", None)
        os.environ.setdefault("CXX", "c++")  # As the presets spell it; the build back end would say g++.
        os.environ.update(
            TMPDIR=folder, HOTLOOP_CACHE_DIR=folder, CCACHE_BASEDIR=folder, SKBUILD_BUILD_DIR="build"
        )
        os.environ["HOTLOOP_VARIANTS"] = "portable" if arguments.portable else "native"
        os.environ["HOTLOOP_CUDA"] = "ON" if arguments.cuda else "OFF"
        for route in arguments.routes:
            print(route, flush=True)
            install(build_wheel(route, work / f"{route}-dist"), work / route)
            info = try_package(work / route)
            assert len(info["variants"]) == (3 if arguments.portable else 1) + arguments.cuda, info
            for name in info["variants"]:
                check_notices(next((work / route).glob(f"lib/python*/site-packages/hotloop_variants/{name}")))


if __name__ == "__main__":
    main()
