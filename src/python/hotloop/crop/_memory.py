"""`develop` for arrays in memory."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from .._arrays import AnyArray, Call
from .._native import native
from ._development import Development, Settings

_develop = native.crop.develop


def develop_in_memory(
    series: Sequence[AnyArray],
    parameters: Mapping[str, AnyArray],
    stages: Sequence[AnyArray],
    settings: Settings,
    day: int = 0,
    after: Development | None = None,
    out: AnyArray = None,
) -> Development:
    """`series` is the daily mean, or the minimum and the maximum."""
    model, cultivar, wanted, device, axis, units, fill_value = settings
    call = Call(*series, *parameters.values(), *stages, out, device=device)
    low = call.input(series[0], "tmean" if len(series) == 1 else "tmin")
    high = call.input(series[1], "tmax") if len(series) == 2 else None
    if not -low.ndim <= axis < low.ndim:
        raise np.exceptions.AxisError(axis, low.ndim, "tmean")
    final = first_day = None
    if after is not None:
        if after.next_day is None or after.final is None or (wanted[2] and after.first_day is None):
            raise ValueError(
                "after must be a result for a plain array, with final and any first_day to go on from"
            )
        day, final = after.next_day, call.input(after.final, "after.final")
        first_day = call.input(after.first_day, "after.first_day") if wanted[2] else None
    index, final, first_day = _develop(
        call.device,
        low,
        high,
        parameters and {name: call.input(value, name) for name, value in parameters.items()},
        stages and [call.input(value, "a stage") for value in stages],
        wanted,
        model,
        cultivar,
        axis,
        units,
        fill_value,
        day,
        None if out is None else call.output(out),
        final,
        first_day,
    )
    return Development(
        out if out is not None or index is None else call.result(index),
        None if final is None else call.result(final),
        None if first_day is None else call.result(first_day),
        None,
        day + low.shape[axis],
    )
