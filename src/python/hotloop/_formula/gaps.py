"""Which results of a user's function rest on missing elements: masked ones, or pandas' ``NA``.

NaN cannot stand for those, since a comparison or ``max`` would turn it into a number.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Mask: TypeAlias = NDArray[np.bool_]


def of_elements(masks: Sequence[Mask | None], shape: tuple[int, ...]) -> Mask:
    present = (mask for mask in masks if mask is not None)
    return np.asarray(functools.reduce(np.logical_or, present, np.zeros(shape, bool)))


def of_grid(masks: Sequence[Mask | None], ranks: Sequence[int], shape: tuple[int, ...]) -> Mask:
    """Each argument, of these `ranks`, has axes of its own."""
    spread = [
        None if mask is None else mask.reshape(mask.shape + (1,) * sum(ranks[position + 1 :]))
        for position, mask in enumerate(masks)
    ]
    return of_elements(spread, shape)


def of_series(
    masks: Sequence[Mask | None], state_masks: Sequence[Mask | None], shape: tuple[int, ...], axis: int
) -> Mask:
    """A running result is missing from the first missing step, or throughout if its initial state is."""
    from_the_start = of_elements(state_masks, shape[:axis] + shape[axis + 1 :])
    return np.logical_or.accumulate(of_elements(masks, shape), axis) | np.expand_dims(from_the_start, axis)
