"""Chooses which build of the library this machine runs.

Each variant is a subpackage of ``hotloop_variants`` that holds an install tree, the extension module, and an
``__init__.py`` that states its needs. None of its machine code is loaded before those are known to be met.
"""

import importlib
import os
from types import ModuleType

import hotloop_variants
from hotloop_variants import _cpu

OVERRIDE = "HOTLOOP_VARIANT"

_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76  # CUdevice_attribute in cuda.h


def installed() -> dict[str, ModuleType]:
    """The variants of this package, fastest first."""
    variants = {name: importlib.import_module(f"hotloop_variants.{name}") for name in hotloop_variants.NAMES}
    by_speed = sorted(
        variants, key=lambda n: (variants[n].GPU_CAPABILITY, variants[n].CPU_LEVEL), reverse=True
    )
    return {name: variants[name] for name in by_speed}


def choose() -> ModuleType:
    """The fastest variant that can run here, or the one that the environment names."""
    variants = installed()
    if wanted := os.environ.get(OVERRIDE):
        if wanted not in variants:
            raise ImportError(f"{OVERRIDE} is {wanted!r}, but this package holds: {', '.join(variants)}")
        variants = {wanted: variants[wanted]}
    reasons = []
    for name, variant in variants.items():
        if (reason := obstacle(variant)) is None:
            return variant
        reasons.append(f"the {name} variant {reason}")
    advice = f"Unset {OVERRIDE}" if wanted else "Install from source here, or use a portable wheel"
    raise ImportError(f"cannot run on this machine: {'; '.join(reasons)}. {advice}.")


def obstacle(variant: ModuleType) -> str | None:
    """Why the variant cannot run here, if it cannot."""
    if _cpu.level() < variant.CPU_LEVEL:
        return f"needs an x86-64-v{variant.CPU_LEVEL} CPU, and this one is x86-64-v{_cpu.level()}"
    return _gpu_obstacle(variant) if variant.GPU_CAPABILITY else None


def _gpu_obstacle(variant: ModuleType) -> str | None:
    # Kokkos aborts the process on a missing or mismatched GPU, so the driver is asked first.
    import ctypes

    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return "needs the NVIDIA driver, which is not installed"

    def ask(function: str, *arguments: int) -> int:
        answer = ctypes.c_int(0)
        return answer.value if getattr(driver, function)(ctypes.byref(answer), *arguments) == 0 else 0

    if driver.cuInit(0) != 0 or ask("cuDeviceGetCount") == 0:
        return "needs a GPU, and the driver finds none"
    if (version := ask("cuDriverGetVersion") // 1000) < variant.CUDA_MAJOR:
        return f"needs a driver for CUDA {variant.CUDA_MAJOR}, and this one is for CUDA {version}"
    major, minor = (ask("cuDeviceGetAttribute", part, 0) for part in (_CAPABILITY_MAJOR, _CAPABILITY_MINOR))
    wanted_major, wanted_minor = divmod(variant.GPU_CAPABILITY, 10)
    if major != wanted_major or minor < wanted_minor:
        return f"is built for sm_{variant.GPU_CAPABILITY}, and this GPU is sm_{major}{minor}"
    runtime = f"libcudart.so.{variant.CUDA_MAJOR}"
    if not os.path.exists(os.path.join(variant.CUDA_FOLDER, runtime)):
        try:
            ctypes.CDLL(runtime)
        except OSError:
            return f"needs the CUDA toolkit's {runtime}, which is not on the library path"
    return None
