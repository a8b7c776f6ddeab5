from __future__ import annotations

import dataclasses
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .._arrays import AnyArray
from ._sources import Function


@dataclasses.dataclass(frozen=True, eq=False)
class Environment:
    """A task whose episodes run inside the kernel, without Python: for `Population.play` and `evolve`.

    ``step(state, action)`` takes two tuples of floats, the second with the network's outputs, and returns
    ``(next_state, reward, done)``. ``observe(state)`` gives the network's inputs, which by default are the
    state. Both are plain Python, and are compiled as `hotloop.vectorize` would compile them.

    `start` is the first state, or one for each of several episodes, or a function that draws those from a
    ``numpy.random.Generator``. An episode ends when it is done, or after `steps` steps.
    """

    step: Function
    start: AnyArray | Callable[[np.random.Generator], AnyArray]
    steps: int = 1000
    observe: Function | None = None

    def __post_init__(self) -> None:
        if operator.index(self.steps) < 1:
            raise ValueError(f"steps is {self.steps}; expected 1 or more")

    def _starts(self, seed: Any) -> AnyArray:
        starts = self.start(np.random.default_rng(seed)) if callable(self.start) else self.start
        if np.ndim(starts) not in (1, 2) or 0 in np.shape(starts):
            raise ValueError(
                f"start has the shape {np.shape(starts)}; expected (state,) or (episodes, state)"
            )
        return starts if np.ndim(starts) == 2 else np.reshape(starts, (1, -1))
