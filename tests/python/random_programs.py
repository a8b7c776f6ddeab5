"""Seeded random programs, compiled by hotloop and compared with CPython bit for bit.

A long run: ``PYTHONPATH=build/openmp/python python tests/python/random_programs.py FIRST_SEED BATCHES``
"""

import ast
import linecache
import math
import random
import sys

import numpy as np

import hotloop as hl

PROGRAMS_PER_BATCH = 6
ROWS_PER_PROGRAM = 150

PRELUDE = """\
import math
import numpy as np
ODDS = {-3, 1, 5}
TABLE = [[0, 1.5], [2, -3], [7.25, 4], [-1, 0.5]]
STEPS = (3, -2, 5, 0, 11, -7)

class Box:
    def __init__(self, content):
        self.content = content

    def swap(self, new):
        old = self.content
        if new == old:
            return 0
        self.content = new
        return old

def described(value):
    return (1, int(value), 0.0) if isinstance(value, int) else (0, 0, value)
"""


class Writer:
    """Writes one function. x, y and z hold any number, i and j ints; `few` and `many` are lists."""

    def __init__(self, seed, name, helpers=()):
        self.random = random.Random(seed)
        self.name = name
        self.helpers = helpers
        self.counters = []
        self.loops = 0

    def pick(self, *options):
        return self.random.choice(options)

    def fill(self, depth, *templates):
        makers = {"N": self.number, "I": self.integer, "C": self.condition}
        return "".join(makers[c](depth - 1) if c in makers else c for c in self.pick(*templates))

    def integer(self, depth):
        if depth <= 0 or self.random.random() < 0.3:
            return self.pick("i", "j", "n", str(self.random.randint(-4, 7)), *self.counters, *self.counters)
        return self.fill(
            depth,
            *("(I + I)", "(I - I)", "(I * I)", "(I // (I or 3))", "(I % (I or -5))", "(I // j)", "(I % 4)"),
            *(
                "(I & I)",
                "(I ^ I)",
                "(I >> 1)",
                "(I << (j & 63))",
                "(i + I) ** 2",
                "abs(I)",
                "(-I)",
                "int(C)",
            ),
            *("round(N)", "math.floor(N)", "min(I, I)", "(I if C else I)", "steps[I % 6]", "steps[j]"),
        )

    def number(self, depth):
        if depth <= 0 or self.random.random() < 0.25:
            return self.pick(
                "x", "y", "z", "x", "y", "u", "box.content", "few[1]", "0", "2", "0.5", "-1.75", "i"
            )
        calls = [f"{helper}(N, N, I, I, u, n)" for helper in self.helpers if self.random.random() < 0.3]
        return self.fill(
            depth,
            *(
                "(N + N)",
                "(N - N)",
                "(N * N)",
                "(N / (N or 2))",
                "(N // (N or 1.5))",
                "(N % (N or -2.5))",
                "I",
            ),
            *("min(N, N)", "max(N, N, N)", "abs(N)", "(-N)", "math.sqrt(abs(N))", "round(N, 1)", "float(N)"),
            *(
                "(N if C else N)",
                "(N or N)",
                "(N and N)",
                "few[I % 3]",
                "many[I % 12]",
                "table[I % 4][I & 1]",
            ),
            *(
                "box.swap(N)",
                "sum(few)",
                "sum(t * N for t in range(j % 4) if t != I)",
                "(lambda t: t - N)(N)",
                "max(map(lambda t: t * N, few))",
                "next((t for t in few if C), N)",
                "float(np.fmin(N, 0.5))",
            ),
            *calls,
        )

    def condition(self, depth):
        if depth <= 0 or self.random.random() < 0.6:
            return self.fill(
                depth, "N < N", "N >= N", "I == I", "I > I", "N != N", "N < N <= N", "I in (1, 3)"
            )
        return self.fill(
            depth,
            "(C and C)",
            "(C or C)",
            "(not C)",
            "(word == 'up')",
            "(maybe is none)",
            "(I in odds)",
            "bool(~np.isnan(N) + np.less(I, I))",
        )

    def simple_statement(self, in_loop):
        jumps = ["if C: break", "if C: continue"] * 2 if in_loop else []
        return self.fill(
            3,
            *(
                "x = N",
                "y = N",
                "z = N",
                "x += N",
                "z -= N",
                "x, y = y, N",
                "i = I",
                "j = I % 9 - 4",
                "i, j = j, i % 5",
            ),
            *(
                "few[I % 3] = N",
                "many[I % 12] = N",
                "many[3] += N",
                "few = [N, few[0], N]",
                "box.content = N",
            ),
            *("spare = few", "few, spare = spare, few", "spare[0] += N", "box = Box(N)", "many = many[::-1]"),
            *(
                "word = 'up' if C else 'down'",
                "maybe = N",
                "z = 0 if maybe is none else maybe",
                "if C: return N",
            ),
            *jumps,
        )

    def loop_head(self):
        self.loops += 1
        counter = f"k{self.loops}"
        if self.random.random() < 0.3:
            test = self.fill(2, f"({counter} := {counter} + 1) < 6 and C")
            return counter, [f"{counter} = 0", f"while {test}:"]
        over = self.fill(
            2, "range(I % 5)", "range(3)", "range(40)", "range(n)", "steps", "range(4, I % 3, -2)"
        )
        return counter, [f"for {counter} in {over}:"]

    def block(self, depth, in_loop=False):
        lines = []
        for _ in range(self.random.randint(1, 3) + (depth == 3)):
            kind = self.random.random() if depth > 0 else 1
            if kind < 0.25:
                lines += [f"if {self.condition(2)}:", *self.block(depth - 1, in_loop)]
            elif kind < 0.5:
                counter, head = self.loop_head()
                self.counters.append(counter)
                lines += [*head, *self.block(depth - 1, in_loop=True)]
                self.counters.pop()
            else:
                lines.append(self.simple_statement(in_loop))
            if kind < 0.5 and self.random.random() < 0.4:
                lines += ["else:", *self.block(depth - 1, in_loop)]
        return ["    " + line for line in lines]

    def function(self, depth):
        start = "z, few, many, box, word, maybe = 1, [x, 2, y], [0.5] * 12, Box(y), 'up', None; spare = few"
        text = "\n".join([f"def {self.name}(x, y, i, j, u, n):", f"    {start}", *self.block(depth)])
        text += f"\n    return {self.fill(3, 'x + z', 'y - N', 'z', 'i + j', 'N')}\n"
        # Capitals stand for holes in the templates, so names that have them go in afterwards.
        return (
            text.replace("none", "None")
            .replace("steps", "STEPS")
            .replace("table", "TABLE")
            .replace("odds", "ODDS")
        )


def batch_source(seed):
    """Several programs behind one function, as each compilation has a fixed cost."""
    parts = [PRELUDE, Writer(f"{seed} helper", "helper").function(0)]
    parts += [
        Writer(f"{seed} {k}", f"program{k}", ["helper"]).function(2 + k % 2)
        for k in range(PROGRAMS_PER_BATCH)
    ]
    cases = [f"    if which == {k}: return described(program{k}(*rest))" for k in range(PROGRAMS_PER_BATCH)]
    return "\n".join([*parts, "def batch(which, *rest):", *cases, "    return described(0)\n"])


class UndecidedError(Exception):
    """CPython and hotloop differ here by design."""


def within_64_bits(value):
    if isinstance(value, int) and abs(value) > 2**53:
        raise OverflowError if abs(value) > 2**63 else UndecidedError
    return value


class CheckIntegers(ast.NodeTransformer):
    def visit_BinOp(self, node):
        return ast.Call(ast.Name("within_64_bits", ast.Load()), [self.generic_visit(node)], [])

    visit_Call = visit_BinOp

    def visit_AugAssign(self, node):
        check = ast.parse(f"within_64_bits({ast.unparse(node.target)})").body[0]
        return [self.generic_visit(node), check]


def load(source, filename, *, checked=False):
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    tree = ast.fix_missing_locations(CheckIntegers().visit(ast.parse(source))) if checked else source
    namespace = {"__name__": "random_program", "within_64_bits": within_64_bits}
    exec(compile(tree, filename, "exec"), namespace)
    return namespace["batch"]


def expected_outcome(reference, row):
    """The result, or the class of the error, or None where floats follow NumPy instead."""
    try:
        return reference(*row)
    except UndecidedError:
        return None
    except (ArithmeticError, ValueError, IndexError) as error:
        return None if isinstance(error, ZeroDivisionError) and "float" in str(error) else type(error)


def check_batch(seed):
    """Returns how many results and how many errors were compared."""
    source = batch_source(seed)
    compiled = hl.vectorize(load(source, f"<batch {seed}>"))
    reference = load(source, f"<batch {seed}>", checked=True)
    rng = random.Random(seed)
    shared = rng.choice([-2.5, 0.0, 3.0]), rng.randint(0, 4)

    def any_float():
        return rng.choice(
            [rng.uniform(-9, 9)] * 12 + [rng.randint(-8, 8) / 2] * 6 + [math.nan, math.inf, -0.0]
        )

    rows = [
        (k, any_float(), any_float(), rng.randint(-9, 9), rng.randint(-7, 6))
        for k in range(PROGRAMS_PER_BATCH)
        for _ in range(ROWS_PER_PROGRAM)
    ]
    rows += rng.sample(rows, len(rows))  # once with neighbours in the same program, and once mixed
    outcomes = [(row, expected_outcome(reference, row + shared)) for row in rows]
    good = [(row, outcome) for row, outcome in outcomes if isinstance(outcome, tuple)]
    bad = [(row, outcome) for row, outcome in outcomes if isinstance(outcome, type)]
    bad = rng.sample(bad, min(len(bad), 25))

    def run(rows):
        return compiled(*map(np.array, zip(*rows, strict=True)), *shared)

    for (row, want), *got in zip(good, *run([row for row, _ in good]), strict=True):
        same = repr([int(want[0]), int(want[1]), float(want[2])]) == repr([part.item() for part in got])
        assert same, f"seed {seed}, arguments {row + shared}: {got} is not {want}\n{source}"
    for row, error in bad:
        try:
            got = run([good[0][0], good[-1][0], row, row])
        except error as raised:
            got = str(raised)
        assert str(got).startswith("element [2]"), (
            f"seed {seed}, {row + shared}: {got} is no {error}\n{source}"
        )
    return len(good), len(bad)


if __name__ == "__main__":
    first, batches = map(int, sys.argv[1:])
    for batch_seed in range(first, first + batches):
        print(
            "seed {}: {} results and {} errors agree".format(batch_seed, *check_batch(batch_seed)), flush=True
        )
