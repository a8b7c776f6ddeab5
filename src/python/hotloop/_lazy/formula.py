"""A user's function over Dask arrays. It is captured when it is called, and compiled once for all blocks."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from .._arrays import AnyArray, Device, check_labels
from .._formula.application import PATTERNS, Application, is_data, like_initial, parts_of
from .._formula.options import Options
from .._reductions import reduce
from . import is_dask
from .blocks import Results, over_blocks


class Vectorized(Protocol):
    """What `hotloop.vectorize` returns. A copy holds the values that the function refers to at that time."""

    __wrapped__: Any

    @property
    def options(self) -> Options | None: ...

    def __call__(self, /, *args: Any, device: Device, **kwargs: Any) -> AnyArray: ...


def run_lazily(
    pattern: str,
    function: Vectorized,
    initial: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    axis: Any,
    device: Device,
) -> AnyArray:
    """`pattern` is "map", "sum", "accumulate" or "scan"; `initial` is None but for a scan."""
    given = dict(enumerate(args)) | dict(kwargs)
    whole = _passed_whole(function, initial, args, kwargs)
    data = {place: value for place, value in given.items() if is_data(value) and place not in whole}
    others = {place: None if place in data else value for place, value in given.items()}
    along = axis if pattern in ("accumulate", "scan") else None
    check_labels(list(data.values()), parts_of(initial), axis)
    step = _Step(pattern, copy.copy(function), others, list(data), _emptied(initial), along, device)
    results = over_blocks(pattern, step, list(data.values()), parts_of(initial), along)
    arrays = [reduce("sum", a, axis, False, device) if pattern == "sum" else a for a in results.series]
    return tuple(arrays) if results.is_tuple else arrays[0]


def _passed_whole(
    function: Vectorized, initial: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> set[int | str]:
    """The positions and keywords of the arguments that the function indexes, which must not be cut up."""

    def stand_in(value: Any) -> Any:
        return np.ones([min(8, n) for n in value.shape], value.dtype) if is_dask(value) else value

    state = like_initial(initial, [*map(stand_in, parts_of(initial))])
    keywords = {name: stand_in(value) for name, value in kwargs.items()}
    job = Application(
        function.__wrapped__, function.options, [*map(stand_in, args)], keywords, None, "cpu", state
    )
    if job.runs_over_labels():
        raise TypeError("beside Dask arrays, an argument that differs between elements must be numbers")
    given = dict(enumerate(args)) | dict(kwargs)
    whole = {place for place in given if job.passes_whole(place)}
    if any(is_dask(given[place]) for place in whole):
        raise TypeError("the function indexes a Dask array; compute that argument first")
    return whole


def _emptied(initial: Any) -> Any:
    return like_initial(initial, [None] * len(initial)) if isinstance(initial, tuple) else None


@dataclass(eq=False)
class _Step:
    pattern: str
    function: Vectorized
    arguments: dict[Any, Any]  # by position or keyword, with None at the `places` of the blocks
    places: list[Any]
    initial: Any  # only its form matters
    axis: int | None
    device: Device

    def __call__(
        self, series: Sequence[AnyArray], cells: Sequence[AnyArray], _: int, before: Sequence[AnyArray] | None
    ) -> Results:
        arguments = self.arguments | dict(zip(self.places, series, strict=True))
        args = [value for place, value in arguments.items() if isinstance(place, int)]
        kwargs = {place: value for place, value in arguments.items() if isinstance(place, str)}
        function, axis = self.function, self.axis
        if axis is None:
            result = function(*args, device=self.device, **kwargs)
            return Results(parts_of(result), (), isinstance(result, tuple))
        initial = like_initial(self.initial, cells)
        job = Application(function.__wrapped__, function.options, args, kwargs, None, self.device, initial)
        result = job.run(PATTERNS.index(self.pattern), axis, before or ())
        # What is stored may be rounded, so the totals go on, with the masks of the last step.
        last = [
            np.ma.array(total, mask=np.take(np.ma.getmaskarray(array), -1, axis))
            if np.ma.isMaskedArray(array) and array.shape[axis]
            else total
            for total, array in zip(job.totals, parts_of(result), strict=True)
        ]
        return Results(parts_of(result), last, isinstance(result, tuple))
