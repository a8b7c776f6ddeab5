"""Generates functions that loop over arrays, and compares `hl.jit` of them with CPython, bit for bit.

Their arguments overlap, their indices may be negative or out of range, and their passes may raise. For a long
run, give a first seed and a count:

    PYTHONPATH=build/openmp/python python tests/python/random_loops.py 100 50
"""

import linecache
import math
import random
import sys
import warnings

import numpy as np

import hotloop as hl

LOOPS_IN_A_FUNCTION = 5
# Indices that are in range come more often, so that most loops run to their end.
INDICES = ["i"] * 6 + [
    "i - 1",
    "-1 - i",
    "i + 1",
    "i // 2",
    "(i + 3) % n",
    "0",
    "picks[i]",
    "n - 1 - i",
    "2 * i",
]
RANGES = ["n", "n", "1, n", "n - 1", "1, n - 1", "n - 1, -1, -1", "0, n, 2", "n // 2"]


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def element(self):
        choose = self.random.choice
        if self.random.random() < 0.25:
            return f"grid[{choose(INDICES)}, {choose(['0', '-1', 'i % 8'])}]"
        return f"{choose('abc')}[{choose(INDICES)}]"

    def value(self, depth=2):
        """Whole numbers and halves, whose sums are the same in any order."""
        choose = self.random.choice
        if depth == 0:
            return choose([self.element(), self.element(), "(i % 5)", "0.5", "counts[i]"])
        a, b = self.value(depth - 1), self.value(self.random.randrange(depth))
        forms = [f"({a} + {b})", f"({a} - {b})", f"max({a}, {b})", f"abs({a})", f"({a} if {b} > 0 else 2)"]
        return choose([*forms, f"math.floor(math.sqrt({a} + 40))", f"(int({a}) // (int({b}) + 9))"])

    def statement(self, depth=1):
        value, element, index = self.value(), self.element(), self.random.choice(INDICES)
        forms = [
            *[[f"{element} = {value} % 16"]] * 3,
            [f"total += {value}"],
            [f"{element} += {value} % 16"],
            [f"{element} = max({element}, {value} % 16)"],
            ["for j in range(i % 50):", f"    {element} += {self.random.choice('abc')}[j] % 4"],
            [
                f"for k in range({self.random.choice(['n % 7', '3'])}):",
                f"    if {value} > k:",
                "        break",
                "counts[i] = k",
            ],
            ["hits += i"],
            [f"counts[{self.random.choice(INDICES)}] += 1"],
            [f"if {element} > best:", f"    best, where = {element}, i"],
            [f"best = max(best, {element})"],
            [f"found.append({value})"],
            [
                "for j in range(8):",
                f"    grid[{index}, j] = (grid[i, j - {self.random.randrange(2)}] + {element}) % 16",
            ],
            [f"grid[i, 1:] = (grid[{self.random.choice(INDICES)}, :-1] + {element}) % 16"],
        ]
        if depth > 0:
            inner = self.random.choice(
                [self.statement(0), self.statement(0), ["continue"], ["break"], ["raise KeyError(i)"]]
            )
            limit = 15 if inner[0].startswith(("break", "raise")) else 3
            forms += [[f"if {self.value(1)} > {limit}:", *(f"    {line}" for line in inner)]] * 3
        return self.random.choice(forms)

    def body(self):
        return [line for _ in range(self.random.randint(1, 3)) for line in self.statement()]

    def function(self):
        lines = [
            "def generated(which, n, a, b, c, grid, counts, picks, found):",
            "    total, best, where, hits, k = 0, -99, None, 0, 5",
        ]
        for which in range(LOOPS_IN_A_FUNCTION):
            lines += [f"    if which == {which}:", f"        for i in range({self.random.choice(RANGES)}):"]
            lines += [f"            {line}" for line in self.body()]
        return "\n".join([*lines, "    return total, best, where, hits, k", ""])


class NestWriter(Writer):
    """Nests that are perfect or nearly so, whose passes a GPU's threads may or may not share."""

    def element(self):
        choose = self.random.choice
        row, column = choose(["i"] * 9 + ["i - 1", "0"]), choose(["j"] * 6 + ["7 - j", "j - 1", "j + 1", "0"])
        return choose([f"grid[{row}, {column}]"] * 3 + ["a[i]", "b[j]", "c[(8 * i + j) % n]", "first"])

    def statement(self, depth=1):
        choose = self.random.choice
        element, value = self.element(), self.value(1).replace("counts[i]", "j")
        forms = [
            *[[f"grid[i, j] = {value} % 16"]] * 3,
            [f"{element} += {value} % 16"],
            [f"a[i // 8 * 8 + j] = {value} % 16"],
            [f"total += {value}"],
            ["hits += i * j"],
            [f"if {element} > best:", f"    best, where = {element}, 8 * i + j"],
            [f"if {element} > 7:", choose(["    k = 1", "    k = j", "    continue"])],
            [choose(["k = j", "k = i"])],
            ["for m in range(j % 4):", choose([f"    total += {element} * m", "    grid[i, j] += m"])],
            [
                "for m in range(2):",
                f"    if {element} + m > best:",
                f"        best, where = {element} + m, j - m",
            ],
        ]
        return choose(forms)

    def body(self):
        choose = self.random.choice
        before = choose(["0.5", "b[i]", "b[picks[i]]", "grid[i, 0]", "math.sqrt(b[i] + 7.5) // 1"])
        columns = choose(["8", "8", "len(grid[i])", "1, 7", "i % 8", "7, -1, -1", "min(n, 8)", "i % 8, 8"])
        inside = [f"    {line}" for _ in range(self.random.randint(1, 2)) for line in self.statement()]
        after = choose([[]] * 6 + [["total += 1"], ["counts[i] = 3"]])
        return [f"first = {before}", f"for j in range({columns}):", *inside, *after]


def arguments(seed, n, overlap):
    generator = np.random.default_rng(seed)
    memory = generator.integers(-8, 9, 4 * n).astype(float)
    a, b, c = (memory[start : start + n] for start in {0: (0, n, 2 * n), 1: (0, 0, n), 2: (1, 0, 3)}[overlap])
    grid = generator.integers(-8, 9, (n, 8)).astype(float)
    return n, a, b, c, grid, np.zeros(n, np.int32), generator.integers(-n, n, n), []


def outcome(function, *values):
    try:
        result = function(*values)
    except (ArithmeticError, LookupError, ValueError) as error:
        result = type(error)
    return repr(result), [
        value.tolist() if isinstance(value, np.ndarray) else repr(value) for value in values
    ]


def compare(seed, writer=Writer, compile_it=hl.jit):
    source, filename = writer(seed).function(), f"<{writer.__name__} {seed}>"
    linecache.cache[filename] = len(source), None, source.splitlines(True), filename
    namespace = {"math": math}
    exec(compile(source, filename, "exec"), namespace)
    plain = namespace["generated"]
    compiled = compile_it(plain)
    for which in range(LOOPS_IN_A_FUNCTION):
        for n, overlap in ((3, 0), (70, 1), (70, 2), (6000, 0)):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                ours, theirs = (outcome(f, which, *arguments(seed, n, overlap)) for f in (compiled, plain))
            if ours != theirs:
                raise AssertionError(
                    f"seed {seed}, loop {which}, n {n}, overlap {overlap}: {ours[0]}, {theirs[0]}\n{source}"
                )


if __name__ == "__main__":
    for number in range(int(sys.argv[1]), int(sys.argv[1]) + int(sys.argv[2])):
        compare(number)
        print(number, flush=True)
