"""`develop` for arrays in memory, pandas objects among them."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from .._arrays import AnyArray, Call, Device
from .._kinds import is_pandas
from .._native import native
from ._development import OUTPUTS, Development


def develop_in_memory(
    tmean: AnyArray,
    parameters: dict[str, AnyArray],
    *,
    model: str,
    cultivar: str,
    outputs: tuple[str, ...],
    axis: int,
    units: str,
    day: int,
    after: Development | None,
    out: AnyArray,
    device: Device,
) -> Development:
    call = Call(tmean, *parameters.values(), out, device=device)
    days = call.input(tmean, "tmean")
    if not -days.ndim <= axis < days.ndim:
        raise np.exceptions.AxisError(axis, days.ndim, "tmean")
    axis %= days.ndim
    from_pandas = is_pandas(tmean)
    if from_pandas:
        from ._pandas import dates_of_days, day_of_start, first_day_of

        dated_day = first_day_of(tmean.axes[axis], after.next_day if after and not day else None)
        day = day or dated_day
        if isinstance(start := parameters["start"], str):
            parameters = parameters | {"start": day_of_start(tmean.axes[axis], day, start, after is not None)}
    values = [None if value is None else call.input(value, name) for name, value in parameters.items()]
    earlier = None, None
    if after is not None:
        day, earlier = _resumed(call, after, "first_day" in outputs)
    settings = tuple(name in outputs for name in OUTPUTS), model, cultivar, axis, units, day
    index, final, first_day = native.crop.develop(
        call.device, days, values, *settings, None if out is None else call.output(out), *earlier
    )

    def by_cell(result: AnyArray) -> AnyArray:
        if result is None:
            return None
        if from_pandas and result.ndim:
            return sys.modules["pandas"].Series(result, tmean.axes[1 - axis])
        return call.result(result)

    if out is None and index is not None:
        out = call.elementwise(index) if from_pandas else call.result(index)
    dates = dates_of_days(tmean.axes[axis], day, first_day) if from_pandas and first_day is not None else None
    return Development(out, by_cell(final), by_cell(first_day), by_cell(dates), day + days.shape[axis])


def _resumed(call: Call, after: Development, with_first_day: bool) -> tuple[int, tuple[Any, Any]]:
    """The next day, and the final index and first day to go on from."""
    if after.next_day is None or after.final is None or (with_first_day and after.first_day is None):
        raise ValueError(
            "after must be a result for a plain array, with final and any first_day to go on from"
        )
    first_day = call.input(after.first_day, "after.first_day") if with_first_day else None
    return after.next_day, (call.input(after.final, "after.final"), first_day)
