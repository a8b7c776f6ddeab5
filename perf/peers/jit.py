"""Users' whole loops, unchanged, under `hl.jit` and under `numba.njit`."""

from __future__ import annotations

import functools
import importlib
import sys
import time
from typing import Any

import numpy as np

import hotloop as hl
from hotloop._jit.comparison import difference

from .formula import FUNCTIONS
from .harness import Race, row


def race_loop(race: Race, loops: Any, name: str) -> None:
    import numba

    function, make_arguments = loops.CASES[name]
    ours, is_refused = hl.jit(function), name in loops.NUMBA_REFUSES
    start = time.perf_counter()
    ours(*make_arguments(0))
    race.note(f"first call {time.perf_counter() - start:.2f} s")
    rival = function if is_refused else numba.njit(function)

    # Many write into their arguments, so only a first call of each, on fresh ones, is compared.
    outcomes = [(f(*arguments), arguments) for f in (ours, rival) for arguments in [make_arguments(1)]]
    if name in loops.TOLERANCE:
        assert abs(outcomes[0][0] - outcomes[1][0]) < loops.TOLERANCE[name]
    elif is_refused:
        assert (found := difference(*outcomes, name)) is None, found
    else:
        assert (found := difference(*map(plain, outcomes), name)) is None, found
    race.check(lambda _: None)
    race.ours(lambda: ours(*outcomes[0][1]))
    race.peer("Python" if is_refused else "njit", lambda: rival(*outcomes[1][1]), once=is_refused)
    if not is_refused:
        race.target(0.8)


def plain(value: Any) -> Any:
    """Numba gives Python's floats where Python gives NumPy's."""
    return tuple(map(plain, value)) if isinstance(value, tuple) else np.asarray(value)


if FUNCTIONS.is_dir():
    sys.dont_write_bytecode = True
    sys.path.append(str(FUNCTIONS))
    _loops = importlib.import_module("loops")
    for _name in _loops.CASES:
        row(f"jit: {_name}")(functools.partial(race_loop, loops=_loops, name=_name))
