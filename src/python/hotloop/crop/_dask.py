"""`develop` for Dask arrays: each block of days goes on from the result for the days before."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arrays import AnyArray
from .._kinds import is_pandas
from .._lazy import is_dask
from ._development import Development
from ._memory import develop_in_memory

if TYPE_CHECKING:
    from .._lazy.blocks import Results


def develop_series(
    tmean: AnyArray, parameters: dict[str, AnyArray], *, out: AnyArray = None, **settings: Any
) -> Development:
    """Lazily if any array is Dask's, unless `tmean` is a pandas object, whose results carry its labels."""
    if is_pandas(tmean) or not any(map(is_dask, (tmean, *parameters.values()))):
        return develop_in_memory(tmean, parameters, out=out, **settings)
    if out is not None:
        raise TypeError("out cannot be used with Dask arrays; store the lazy result instead")
    return _develop_lazily(tmean, parameters, **settings)


def _develop_lazily(
    tmean: AnyArray,
    parameters: dict[str, AnyArray],
    *,
    outputs: tuple[str, ...],
    axis: int,
    day: int,
    after: Development | None,
    **settings: Any,
) -> Development:
    from .._lazy.blocks import over_blocks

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
    from .._lazy.blocks import Results

    before = before or cells[len(names) :]
    after = Development(final=before[0], first_day=before[1], next_day=day + first) if before else None
    parameters = dict(zip(names, cells, strict=False))
    result = develop_in_memory(series[0], parameters, day=day, after=after, out=None, **settings)
    return Results([result.index], [result.final, result.first_day])
