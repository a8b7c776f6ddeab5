"""Installs hotloop as a user would, outside the checkout, and tries what was installed.

    python tests/python/check_package.py ROUTE... [--variants baseline,avx2] [--cuda] [--libraries FOLDERS]

The route "sdist" builds the source archive and from that a wheel; "git" has pip build the last commit from
its URL. A route may also be a finished wheel, or an environment in which hotloop is installed.
Builds use this interpreter's build tools, at the depth of the presets' folders, so that ccache can supply
the objects of the openmp preset.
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
    if route.endswith(".whl"):
        return route
    if route == "sdist":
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
    # A manylinux wheel holds libgomp and parts of libstdc++.
    bundled = {"gcc"} if (variant.parents[1] / "hotloop.libs").exists() else set()
    assert folders.keys() == COPYRIGHT_HOLDERS.keys() | bundled, folders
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


def try_older_libraries(home, variant, folders):
    """Under the loader and the libraries in those folders. The function is in the cache by now."""
    loader = [Path(folders.split(":")[0]) / "ld-linux-x86-64.so.2", "--library-path", folders]
    python = home / "bin" / "python"
    run(*loader, python, "-c", TRIAL, cwd=home)
    program = next(home.glob(f"lib/python*/site-packages/hotloop_variants/{variant}/bin/hotloop"))
    run(*loader, program, "crop", ROOT / "apps/examples/weather.csv")
    version = run(*loader, python, "-c", "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))").stdout
    print(f"  works with {version.strip()}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("routes", nargs="+")
    parser.add_argument("--variants", default="native", help="the CPU variants to build, or to expect")
    parser.add_argument("--cuda", action="store_true", help="add the CUDA variant")
    parser.add_argument("--libraries", help="also run with the glibc and libstdc++ in these folders")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        os.environ.pop("PYTHONPATH", None)
        os.environ.setdefault("CXX", "c++")  # As the presets spell it; the build back end would say g++.
        os.environ.update(
            TMPDIR=folder, HOTLOOP_CACHE_DIR=folder, CCACHE_BASEDIR=folder, SKBUILD_BUILD_DIR="build"
        )
        os.environ["HOTLOOP_VARIANTS"] = arguments.variants
        os.environ["HOTLOOP_CUDA"] = "ON" if arguments.cuda else "OFF"
        for number, route in enumerate(arguments.routes):
            print(route, flush=True)
            home = Path(route).absolute()
            if not (home / "pyvenv.cfg").exists():
                if route not in ("sdist", "git") and not route.endswith(".whl"):
                    parser.error(f"{route} is not sdist, git, a wheel or an environment")
                home = work / str(number)
                install(build_wheel(route, work / f"{number}-dist"), home)
            info = try_package(home)
            assert len(info["variants"]) == len(arguments.variants.split(",")) + arguments.cuda, info
            for name in info["variants"]:
                check_notices(next(home.glob(f"lib/python*/site-packages/hotloop_variants/{name}")))
            if arguments.libraries:
                try_older_libraries(home, info["variant"], arguments.libraries)


if __name__ == "__main__":
    main()
