"""Joins blocks that are so thin along an axis that their tasks and states would outweigh their work."""

from __future__ import annotations

import dask.array as da

_FEWEST_TERMS = 128
_MOST_JOINED_BYTES = 32 << 20


def joined_sizes(sizes: tuple[int, ...], terms: int, block_bytes: int) -> tuple[int, ...]:
    """Chunk `sizes` in groups, where a block of `block_bytes` now has `terms` for each result."""
    if block_bytes == 0:
        return sizes
    group = max(1, min(_FEWEST_TERMS // terms, _MOST_JOINED_BYTES // block_bytes))
    return tuple(sum(sizes[i : i + group]) for i in range(0, len(sizes), group))


def cut_along(x: da.Array, axis: int, sizes: tuple[int, ...]) -> da.Array:
    """Neighbours are joined or split by plain tasks, which a cluster might otherwise shuffle."""
    return x if x.numblocks[axis] == len(sizes) else x.rechunk({axis: sizes}, method="tasks")
