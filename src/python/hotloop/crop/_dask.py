"""`develop` for Dask arrays: each block of days goes on from the result for the days before."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from .._arrays import AnyArray
from .._lazy import is_dask
from ._development import Development, Settings
from ._memory import develop_in_memory

if TYPE_CHECKING:
    from .._lazy.blocks import Results


def develop_series(
    series: Sequence[AnyArray],
    parameters: Mapping[str, AnyArray],
    stages: Sequence[AnyArray],
    settings: Settings,
    day: int = 0,
    after: Development | None = None,
    out: AnyArray = None,
) -> Development:
    """Lazily if any array is Dask's."""
    cells = [*parameters.values(), *stages]
    if not any(map(is_dask, (*series, *cells))):
        return develop_in_memory(series, parameters, stages, settings, day, after, out)
    if out is not None:
        raise TypeError("out cannot be used with Dask arrays; store the lazy result instead")
    from .._lazy.blocks import over_blocks

    with_index, with_final, with_first_day = settings.wanted
    if after is not None:
        if after.next_day is None:
            raise ValueError("after must be a result for a plain array")
        day = after.next_day
        cells += _state_of(after, len(stages))
    settings = settings._replace(wanted=(with_index, True, with_first_day))
    step = functools.partial(_develop_block, list(parameters), len(stages), settings, day)
    (index,), state, _ = over_blocks("develop", step, series, cells, settings.axis)
    last = _result_of(state, len(stages), day + np.shape(series[0])[settings.axis])
    return Development(
        index, last.final if with_final or after else None, last.first_day, None, last.next_day
    )


def _state_of(result: Development, stages: int) -> list[AnyArray]:
    """The results for each cell, as arrays of one shape."""
    by_stage = stages and result.first_day is not None
    return [result.final, *(result.first_day if by_stage else [result.first_day])]


def _result_of(state: Sequence[AnyArray], stages: int, next_day: int) -> Development:
    first_day = np.stack(state[1:]) if stages and state[1] is not None else state[1]
    return Development(final=state[0], first_day=first_day, next_day=next_day)


def _develop_block(
    names: list[str],
    stages: int,
    settings: Settings,
    day: int,
    series: Sequence[AnyArray],
    cells: Sequence[AnyArray],
    first: int,
    before: Sequence[AnyArray] | None,
) -> Results:
    from .._lazy.blocks import Results

    given = len(names) + stages
    before = before or cells[given:]
    after = _result_of(before, stages, day + first) if before else None
    parameters = dict(zip(names, cells, strict=False))
    result = develop_in_memory(series, parameters, cells[len(names) : given], settings, day, after)
    return Results([result.index], _state_of(result, stages))
