"""Runs a function of arrays in memory over the blocks of Dask arrays, with a state carried along one axis."""

from __future__ import annotations

import functools
import itertools
import math
import operator
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from .._arrays import AnyArray
from .._host import with_mask
from . import is_dask
from .chunks import cut_along, joined_sizes
from .cores import share_of_cores


class Results(NamedTuple):
    """Arrays of the whole shape, and arrays without the axis. Any may be None."""

    series: Sequence[AnyArray]
    cells: Sequence[AnyArray] = ()
    is_tuple: bool = False  # whether the user is given even one of the series in a tuple


# step(series, cells, first, before): blocks of the arguments, the place of their first element along the
# axis, and the `cells` of the results for the blocks before them, or None.
Step = Callable[[Sequence[AnyArray], Sequence[AnyArray], int, Sequence[AnyArray] | None], Results]


def over_blocks(
    label: str,
    step: Step,
    series: Sequence[AnyArray],
    cells: Sequence[AnyArray] = (),
    axis: int | None = None,
) -> Results:
    """The lazy results of `step`. The `series` broadcast together, and the `cells` with them less the axis.

    Along `axis` the blocks run in order, and the `cells` of the results are those of the last.
    """
    arguments = [_chunked(value) for value in (*series, *cells)]
    rank = max(np.ndim(value) for value in arguments[: len(series)])
    all_axes = tuple(range(rank))
    axis = None if axis is None else np.lib.array_utils.normalize_axis_index(axis, rank)
    cell_axes = tuple(other for other in all_axes if other != axis)
    spans = [all_axes] * len(series) + [cell_axes] * len(cells)
    chunks, placed = _aligned(arguments, spans)
    given, firsts = dict(chunks), [0]
    if axis is not None:
        if any(math.isnan(size) for size in chunks[axis][:-1]):
            raise ValueError(f"{label} needs the sizes of the chunks; call compute_chunk_sizes() first")
        chunks[axis], placed = _with_thin_blocks_joined(chunks, placed, axis)
        firsts += itertools.accumulate(chunks[axis][:-1])

    constants = [None if is_dask(value) else value for value in arguments]
    columns = list(itertools.product(*(range(len(chunks[other])) for other in cell_axes)))
    task = _Task(step, constants, list(placed), len(series), len(columns))
    likes = task(0, None, *(_probe(array, rank == 0) for array, _ in placed.values()))

    # The name is new each time: a function's meaning can change, with its globals, while its pickle does not.
    name = f"hotloop-{label}-{uuid.uuid4().hex}"
    layer: dict[Any, Any] = {}
    for column in columns:
        before = None
        for block, first in enumerate(firsts):
            place = column if axis is None else (*column[:axis], block, *column[axis:])
            blocks = (_key_at(array, axes, place) for array, axes in placed.values())
            layer[name, *place] = (task, first, before, *blocks)
            before = (f"{name}-state", *place)
            layer[before] = (operator.attrgetter("cells"), (name, *place))
    graph = HighLevelGraph.from_collections(name, layer, [array for array, _ in placed.values()])

    def gather(part: str, number: int, axes: tuple[int, ...]) -> da.Array | None:
        if (like := getattr(likes, part)[number]) is None:
            return None
        own = f"{name}-{part}-{number}"
        tasks = {}
        for place in itertools.product(*(range(len(chunks[a])) for a in axes)):
            source = place if len(axes) == rank else (*place[:axis], len(firsts) - 1, *place[axis:])
            tasks[own, *place] = (functools.partial(_pick, part, number), (name, *source))
        layers = HighLevelGraph({**graph.layers, own: tasks}, {**graph.dependencies, own: {name}})
        meta = da.utils.meta_from_array(like, len(axes))
        array = da.Array(layers, own, [chunks[a] for a in axes], meta=meta)
        return cut_along(array, axis, given[axis]) if axis in axes else array

    return Results(
        [gather("series", number, all_axes) for number in range(len(likes.series))],
        [gather("cells", number, cell_axes) for number in range(len(likes.cells))],
        likes.is_tuple,
    )


@dataclass(eq=False)
class _Task:
    """Calls the step with blocks put in their `places` among the constant arguments."""

    step: Step
    constants: list[Any]
    places: list[int]
    series: int
    parallel_tasks: int

    def __call__(self, first: int, before: Sequence[AnyArray] | None, *blocks: AnyArray) -> Results:
        arguments = self.constants.copy()
        for place, block in zip(self.places, blocks, strict=True):
            arguments[place] = block
        with share_of_cores(self.parallel_tasks):
            try:
                return self.step(arguments[: self.series], arguments[self.series :], first, before)
            except (ArithmeticError, IndexError, ValueError) as error:
                if all(np.size(block) for block in blocks):
                    error.add_note("Any position is counted within one block of the Dask arrays.")
                raise


def _pick(part: str, number: int, results: Results) -> AnyArray:
    return getattr(results, part)[number]


def _chunked(value: AnyArray) -> AnyArray:
    """Numbers stay as they are, so that they keep their say in the result's type."""
    value = with_mask(value, "an argument")
    if is_dask(value) or np.ndim(value) == 0:
        return value
    array = value if hasattr(value, "__array_function__") else np.asarray(value)
    return da.from_array(array, chunks=-1, name=False, asarray=False)


def _aligned(
    arguments: Sequence[AnyArray], spans: Sequence[tuple[int, ...]]
) -> tuple[dict[int, tuple[int, ...]], dict[int, tuple[da.Array, tuple[int, ...]]]]:
    """Common chunks for each axis, and by their place the Dask arguments, so cut, with the axes they have."""
    axes = {}
    for place, (value, span) in enumerate(zip(arguments, spans, strict=True)):
        if is_dask(value):
            if value.ndim > len(span):
                raise ValueError(f"an argument of shape {value.shape} has more dimensions than the cells")
            axes[place] = span[len(span) - value.ndim :]
    pairs = itertools.chain.from_iterable((_without_empty_chunks(arguments[p]), axes[p]) for p in axes)
    chunks, arrays = da.unify_chunks(*pairs, warn=False)
    return chunks, {place: (array, axes[place]) for place, array in zip(axes, arrays, strict=True)}


def _with_thin_blocks_joined(
    chunks: dict[int, tuple[int, ...]], placed: dict[int, tuple[da.Array, tuple[int, ...]]], axis: int
) -> tuple[tuple[int, ...], dict[int, tuple[da.Array, tuple[int, ...]]]]:
    """Each block waits for the scheduler, so thin ones along the axis are joined."""
    block_bytes = math.prod(map(max, chunks.values())) * max(array.itemsize for array, _ in placed.values())
    is_known = not math.isnan(sum(map(sum, chunks.values())))
    sizes = joined_sizes(chunks[axis], max(chunks[axis]), block_bytes) if is_known else chunks[axis]

    def joined(array: da.Array, axes: tuple[int, ...]) -> da.Array:
        is_cut = axis in axes and array.numblocks[axes.index(axis)] > 1
        return cut_along(array, axes.index(axis), sizes) if is_cut else array

    return sizes, {place: (joined(array, axes), axes) for place, (array, axes) in placed.items()}


def _without_empty_chunks(array: da.Array) -> da.Array:
    chunks = tuple(tuple(size for size in sizes if size != 0) or (0,) for sizes in array.chunks)
    return array.rechunk(chunks) if any(0 in sizes for sizes in array.chunks) else array


def _key_at(array: da.Array, axes: tuple[int, ...], place: tuple[int, ...]) -> tuple[Any, ...]:
    return array.name, *(place[axis] % blocks for axis, blocks in zip(axes, array.numblocks, strict=True))


def _probe(array: da.Array, add_axis: bool) -> AnyArray:
    """A block without elements, which shows the results' types and any error in the other arguments."""
    return np.ones_like(da.utils.meta_from_array(array), shape=(0,) * max(array.ndim, add_axis))
