"""Seeded random expressions of mixed dtypes, compiled and compared with NumPy's scalars bit for bit.

A long run: ``PYTHONPATH=build/openmp/python python tests/python/random_expressions.py FIRST_SEED BATCHES``
"""

import random
import sys

import numpy as np
from random_programs import load

import hotloop as hl

EXPRESSIONS_PER_BATCH = 25
ROWS = 100

PRELUDE = """\
import numpy as np
weak, count, narrow, wide = 0.7, 3, np.float32(1.1), np.float64(0.3)
singles, doubles = np.array([0.1, 2.7, -5.3], "f4"), np.array([0.1, 1e7 + 0.1, -5.3])
shorts, longs = np.array([3, -200, 17], "i2"), np.array([5, 2**25 + 1, -9], "i4")

def described(value):
    kind = type(value)
    return float(value), kind in (bool, np.bool_), kind in (float, np.float32, np.float64)
"""

# F stands for a float, I for an int and B for one of NumPy's bools. The arguments are s and t (float32),
# d (float64), i (int64) and k (0 to 2), and the single numbers u (Python's) and v (NumPy's).
LEAVES = {
    "F": "s t s t s t d u v weak narrow wide singles[k] doubles[k] singles[1] 0.1 1e8".split(),
    "I": "i 7 16777217 count shorts[k] longs[k]".split(),
    "B": "np.isnan(s) np.signbit(t) (singles[k]>s) (np.abs(d)>0.5)".split(),
}
BRANCHES = {
    "F": [
        *("(F + F)", "(F - F)", "(F * F)", "(F / F)", "(F * I)", "(I - F)", "(F % F)", "(-F)", "(B * F)") * 2,
        *("abs(F)", "np.sqrt(abs(F))", "np.float32(F)", "np.float64(F)", "np.maximum(F, F)", "np.floor(F)"),
        *(
            "(+np.where(B, F, F))",
            "np.clip(F, min=F)",
            "np.fmod(F, F)",
            "np.square(F)",
            "(I / I)",
            "np.add(F, I)",
        ),
    ],
    "I": ["(I + i)", "(I // 3)", "np.fmod(I, 5)", "(~I)", "(B + I)", "np.minimum(i, I)", "(I & 255)"],
    "B": [
        "np.less(F, F)",
        "(np.float32(F) >= F)",
        "(~B)",
        "(B + B)",
        "(B * B)",
        "(B | B)",
        "np.maximum(B, B)",
    ],
}


def expression(rng, hole, depth):
    if depth == 0 or rng.random() < 0.1:
        return rng.choice(LEAVES[hole])
    return "".join(expression(rng, c, depth - 1) if c in LEAVES else c for c in rng.choice(BRANCHES[hole]))


def check_expressions(seed):
    """Returns how many values were compared."""
    rng, data = random.Random(seed), np.random.default_rng(seed)
    texts = [expression(rng, rng.choice("FFFFIB"), 3) for _ in range(EXPRESSIONS_PER_BATCH)]
    cases = "".join(f"    if which == {n}: return described({text})\n" for n, text in enumerate(texts))
    source = f"{PRELUDE}def batch(which, s, t, d, i, k, u, v):\n{cases}    return described(0)\n"
    function = load(source, f"<expressions {seed}>")
    floats = data.normal(size=(3, ROWS)) * 10.0 ** data.integers(-2, 4, (3, ROWS))
    columns = [*floats[:2].astype("f4"), floats[2], data.integers(1, 2**31, ROWS), data.integers(0, 3, ROWS)]
    numbers = 1.7e9 + 0.1, np.float64(2.3)
    with np.errstate(all="ignore"):
        got = np.array(hl.vectorize(function)(np.arange(len(texts))[:, None], *columns, *numbers))
        for which, text in enumerate(texts):
            want = [function(which, *row, *numbers) for row in zip(*columns, strict=True)]
            np.testing.assert_array_equal(got[:, which].T, want, err_msg=f"seed {seed}: {text}")
    return len(texts) * ROWS


if __name__ == "__main__":
    first, batches = map(int, sys.argv[1:])
    for batch_seed in range(first, first + batches):
        print(f"seed {batch_seed}: {check_expressions(batch_seed)} values agree", flush=True)
