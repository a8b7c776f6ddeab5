"""`crop.develop` for Dask arrays: each block of days goes on from the result for the days before."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._arrays import AnyArray
from ..crop import Development, develop
from .blocks import Results, over_blocks


def develop_lazily(
    tmean: AnyArray,
    parameters: dict[str, AnyArray],
    *,
    outputs: tuple[str, ...],
    axis: int,
    day: int,
    after: Development | None,
    **settings: Any,
) -> Development:
    resumed: tuple[AnyArray, ...] = ()
    if after is not None:
        if after.next_day is None:
            raise ValueError("after must be a result for a plain array")
        day, resumed = after.next_day, (after.final, after.first_day)
    settings |= {"outputs": {*outputs, "final"}, "axis": axis}
    step = functools.partial(_develop_block, list(parameters), day, settings)
    (index,), (final, first_day), _ = over_blocks(
        "develop", step, [tmean], [*parameters.values(), *resumed], axis
    )
    final = final if "final" in outputs or after else None
    return Development(index, final, first_day, next_day=day + np.shape(tmean)[axis])


def _develop_block(
    names: list[str],
    day: int,
    settings: dict[str, Any],
    series: Sequence[AnyArray],
    cells: Sequence[AnyArray],
    first: int,
    before: Sequence[AnyArray] | None,
) -> Results:
    before = before or cells[len(names) :]
    after = Development(final=before[0], first_day=before[1], next_day=day + first) if before else None
    result = develop(series[0], **dict(zip(names, cells, strict=False)), **settings, day=day, after=after)
    return Results([result.index], [result.final, result.first_day])
