"""Functions whose loops `hl.jit` gives to a GPU, each with the calls to compare with CPython.

As a script it compiles their functors with nvcc, which needs no GPU. It fails if one calls a function of the
host, of which nvcc only warns:

    PYTHONPATH=build/openmp/python python tests/python/gpu_loops.py build/cuda
"""

import math
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import second_memory

import hotloop as hl

CASES = []
RANDOM = np.random.default_rng(7)
LINE, PLANE, BOX = RANDOM.normal(size=5003), RANDOM.normal(size=(61, 47)), RANDOM.normal(size=(9, 11, 13))
WHOLES = RANDOM.integers(1, 50, 100)


def case(*calls, launches):
    """`launches` are those of the first call, if none is too small."""

    def register(function):
        CASES.append((function, calls, launches))
        return function

    return register


def _floats(x, y):
    small = np.tanh(x) / 2
    angles = np.sin(x) + np.cos(x) + np.tan(small) + np.arcsin(small) + np.arccos(small) + np.arctan(x)
    curves = np.sinh(x) + np.cosh(x) + np.arcsinh(x) + np.arccosh(y) + np.arctanh(small) + np.arctan2(x, y)
    powers = np.exp(x) + np.exp2(x) + np.expm1(x) + np.sqrt(y) + np.cbrt(x) + y**x + x**3 + y**0.5
    logs = np.log(y) + np.log2(y) + np.log10(y) + np.log1p(y) + np.hypot(x, y) + np.nextafter(x, y)
    steps = np.floor(x) + np.ceil(x) + np.trunc(x) + np.rint(x) + x % y + x // y
    return angles + curves + powers + logs + steps + np.copysign(y, x) + np.maximum(x, y) + abs(x)


@case((LINE[:100], LINE[:100].astype("f4"), WHOLES, WHOLES.astype("u8"), WHOLES.astype("i1")), launches=9)
def every_operation(doubles, singles, wholes, unsigned, narrow):
    floats, ints = np.empty((len(wholes), 3)), np.empty((len(wholes), 3), int)
    flags, rounded = np.zeros(len(wholes), bool), np.empty(len(wholes), np.float32)
    for i in range(len(wholes)):
        x, n, u = float(doubles[i]), int(wholes[i]), unsigned[i]
        special = (
            math.erf(x)
            + math.erfc(x)
            + math.gamma(n / 9)
            + math.lgamma(n)
            + math.remainder(x, n)
            + math.fmod(x, 3)
        )
        floats[i, 0] = _floats(doubles[i], 2 + abs(doubles[i])) + special + math.log(9, n + 1)
        floats[i, 1] = n / (i + 1) + round(x, 2) + x**n + (0.5, 1.5, 4.0, 8.0, 9.5)[n % 5] + float(u)
        floats[i, 2] = math.nan if n < x else math.inf if x > 1 else min(x, 0.25)
        ints[i, 0] = n * i - n // 7 + (i - n) % 5 + n ** (i % 4) + (n << i % 9) + (n >> 2) + (n ^ i | 3 & ~n)
        ints[i, 1] = int(x * 9) + round(x) + math.gcd(n, i) + max(n, i) + abs(i - n) + wholes[n - 50]
        ints[i, 2] = int(u // np.uint64(3) + u % np.uint64(7) + (u >> np.uint64(1)) + np.uint64(x * x))
        narrow[i] += narrow[i] // 3
        flags[i] = x > 0 and n != 7
        rounded[i] = singles[i] * singles[i] / 3
    return floats, ints, flags, rounded, _floats(singles, 2 + abs(singles))


@case((np.round(BOX),), (np.round(BOX).transpose(2, 0, 1)[::-1],), (BOX[:, :0],), launches=1)
def reductions_of_a_nest(box):
    total, count, lowest, where, has_large = 0.0, 0, math.inf, (-1, -1, -1), False
    k = -1
    for i in range(box.shape[0]):
        for j in range(box.shape[1]):
            for k in range(box.shape[2]):
                total += box[i, j, k] / 3
                count += int(box[i, j, k])
                if box[i, j, k] < lowest:
                    lowest, where = box[i, j, k], (i, j, k)
                if box[i, j, k] > 2:
                    has_large = True
    return total, count, lowest, where, has_large, k


@case((np.round(LINE), PLANE), (LINE[:1024], np.asfortranarray(PLANE)), launches=7)
def reductions_of_arrays(line, plane):
    last = 0.0
    for x in line:
        last = 2 * x
    return last, line.argmax(), line.min(), plane.mean(), plane.sum(0), plane.max(1), plane @ line[:47]


@case((PLANE, np.zeros((61, 61)), 1), (PLANE, np.zeros((61, 61)), 0), launches=4)
def nests_that_are_not_perfect(plane, table, step):
    for i in range(len(table)):
        for j in range(i + 1, len(table)):
            table[i, j] = plane[i, 0] - plane[j, 1]
    for i in range(len(plane)):
        pivot = plane[i, 0]
        for j in range(plane.shape[1]):
            plane[i, j] /= pivot
    for i in range(len(plane)):
        for j in range(1, plane.shape[1]):
            plane[i, j] += plane[i, j - step] / 2
    for i in range(len(plane)):
        table[i, :40] = 2 * plane[i, :40]
    return table


@case((np.abs(PLANE), np.ones((61, 47))), (np.abs(PLANE) - 0.002, np.ones((61, 47))), launches=2)
def a_pass_fails(plane, out):
    out *= 2
    for i in range(len(plane)):
        for j in range(plane.shape[1]):
            out[i, j] += 1
            if plane[i, j] < 0:
                raise ValueError(f"at {i}, {j}")
            out[i, j] += math.sqrt(plane[i, j])


@case((np.array([5] * 40),), (np.array([5] * 20 + [0] + [-1] * 19),), launches=1)
def a_later_pass_would_never_end(starts):
    for i in range(len(starts)):
        n, steps = int(starts[i]), 60 // int(starts[i])
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
        starts[i] = steps


@case((LINE[:700], 6), launches=26)
def both_sides_take_turns(u, steps):
    history, rows = [], [u, np.zeros(len(u))]
    for step in range(steps):
        u[1:-1] += 0.1 * (u[2:] - 2 * u[1:-1] + u[:-2])
        u[0], u[-1] = u[1], step
        history.append(u[step])
        if step == 2:
            u.sort()
        if step == 3:
            for i in range(1, len(u)):
                u[i] += u[i - 1] / 2
        rows[1] += np.gradient(u)
        for i in range(len(u)):
            history.append(rows[i % 2][i])
    return history, rows, u[::2], u[::-1], np.cumsum(u), u * 1j


def compile_with_nvcc(build):
    lines = (build / "share" / "hotloop" / "toolchain.txt").read_text().splitlines()
    settings = [line.split(" ", 1) for line in lines if line]
    prefixes = {"compiler": "", "flag": "", "include": "-I"}
    command = [prefixes[name] + value for name, value in settings if name in prefixes]
    with second_memory.in_use():
        units = [hl.jit(f)._inspect(*second_memory.sent(calls[0])).gpu_source for f, calls, _ in CASES]
    # In one file, as Kokkos's headers take most of the time.
    source = (
        units[0].partition("namespace {")[0].replace("on_host", "on_device").replace("OnHost", "OnDevice")
    )
    for number, unit in enumerate(units):
        loops = "".join(unit.partition("namespace {")[1:]).replace('extern "C" ', "")
        source += f"namespace unit{number} {{\n{loops}}}\n"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "loops.cpp").write_text(source)
        done = subprocess.run(
            [*command, "-O2", "-c", "loops.cpp"], cwd=folder, capture_output=True, text=True, check=False
        )
    if done.returncode != 0 or "__host__" in done.stdout + done.stderr:
        sys.exit(done.stdout + done.stderr)
    print(f"nvcc compiled {source.count('struct Loop')} loops")


if __name__ == "__main__":
    compile_with_nvcc(Path(sys.argv[1]))
