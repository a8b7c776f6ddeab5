"""The loader takes the fastest variant that the machine can run, and never one that it cannot."""

import ctypes
import json
import platform
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

import hotloop as hl
from hotloop import _variants

PORTABLE = {"baseline": (1, 0), "avx2": (3, 0), "avx512": (4, 0), "cuda": (3, 90)}


class Driver:
    """Answers the loader's questions as libcuda would."""

    def __init__(self, status=0, gpus=1, version=13000, capability=(9, 0), toolkit=True):
        self.toolkit = toolkit
        self.cuInit = lambda flags: status
        self.cuDeviceGetCount = self.answer(lambda: gpus)
        self.cuDriverGetVersion = self.answer(lambda: version)
        self.cuDeviceGetAttribute = self.answer(lambda attribute, gpu: capability[attribute - 75])

    @staticmethod
    def answer(value):
        def function(pointer, *arguments):
            pointer._obj.value = value(*arguments)
            return 0

        return function


@pytest.fixture
def machine(monkeypatch):
    def pretend(level, driver=None, holding=PORTABLE):
        def load(name):
            if driver is None or ("cudart" in name and not driver.toolkit):
                raise OSError(name)
            return driver

        for name in holding:
            cpu, gpu = PORTABLE[name]
            variant = SimpleNamespace(
                name=name, CPU_LEVEL=cpu, GPU_CAPABILITY=gpu, CUDA_MAJOR=13, CUDA_FOLDER="", __spec__=None
            )
            monkeypatch.setitem(sys.modules, f"hotloop_variants.{name}", variant)
        monkeypatch.setattr(_variants.hotloop_variants, "NAMES", list(holding))
        monkeypatch.setattr(_variants._cpu, "level", lambda: level)
        monkeypatch.setattr(ctypes, "CDLL", load)

    monkeypatch.delenv(_variants.OVERRIDE, raising=False)
    return pretend


@pytest.mark.parametrize(
    ("level", "driver", "expected"),
    [
        (1, None, "baseline"),
        (2, Driver(), "baseline"),
        (3, None, "avx2"),
        (4, None, "avx512"),
        (4, Driver(), "cuda"),
        (4, Driver(status=100), "avx512"),
        (4, Driver(gpus=0), "avx512"),
        (4, Driver(toolkit=False), "avx512"),
        (4, Driver(version=12080), "avx512"),
        (4, Driver(capability=(8, 6)), "avx512"),
        (4, Driver(capability=(10, 0)), "avx512"),
    ],
)
def test_the_fastest_that_fits_is_chosen(machine, level, driver, expected):
    machine(level, driver)
    assert _variants.choose().name == expected


def test_the_environment_chooses_among_those_that_fit(machine, monkeypatch):
    machine(3)
    monkeypatch.setenv(_variants.OVERRIDE, "baseline")
    assert _variants.choose().name == "baseline"
    for name, message in [
        ("avx512", "x86-64-v4"),
        ("cuda", "NVIDIA driver"),
        ("neon", "holds: cuda, avx512"),
    ]:
        monkeypatch.setenv(_variants.OVERRIDE, name)
        with pytest.raises(ImportError, match=message):
            _variants.choose()


def test_a_build_for_a_newer_cpu_says_what_to_do(machine):
    machine(3, holding=["avx512"])
    with pytest.raises(ImportError, match="portable wheel"):
        _variants.choose()


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-user"
)
@pytest.mark.parametrize(("cpu", "level"), [("qemu64", 1), ("SandyBridge", 2), ("Haswell", 3)])
def test_the_probe_tells_older_cpus_apart(cpu, level):
    source = "from hotloop_variants import _cpu; print(_cpu.level())"
    emulated = ["qemu-x86_64", "-cpu", cpu, sys.executable, "-c", source]
    assert int(subprocess.run(emulated, capture_output=True, check=True).stdout) == level


def test_import_loads_nothing_heavy(fresh_python):
    loaded = fresh_python("import sys, hotloop.__main__; print(*sys.modules)").stdout.split()
    assert not {"numpy", "hotloop._native"} & set(loaded)


def test_the_command_runs_the_same_variant(command):
    about = json.loads(command("info", "--json").stdout)
    assert (about["version"], about["backend"]) == (hl.__version__, hl.info()["backend"])
