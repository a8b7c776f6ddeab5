"""Reductions of Dask arrays. Blocks give unrounded states, so the chunking costs no accuracy."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
from dask.core import flatten
from numpy.typing import NDArray

from .._arrays import AnyArray, Call, Device, Operand
from .._native import native
from .._runtime import threads
from .chunks import cut_along, joined_sizes
from .cores import share_of_cores


@dataclass
class _Partial:
    """The state of the results of shape `kept`, after `count` elements each."""

    kept: tuple[int, ...]
    count: int
    state: NDArray[np.int64]


def reduce(name: str, x: da.Array, axes: tuple[int, ...], keepdims: bool, device: Device) -> da.Array:
    """The reduction of the elements of `x`, none of which is masked."""
    if "arg" in name and any(math.isnan(x.shape[axis]) for axis in axes):
        raise ValueError(f"{name} needs the sizes of the chunks; call x.compute_chunk_sizes() first")
    like = da.utils.meta_from_array(x)
    stored = Call().input(np.empty(0, x.dtype), "x").dtype
    dtype = native.reductions.result_dtype(name, stored)
    in_a_tree = functools.partial(
        da.reduction,
        axis=axes,
        keepdims=keepdims,
        dtype=dtype,
        split_every=16,
        name=f"hotloop-{name}",
        meta=da.utils.meta_from_array(like, x.ndim if keepdims else x.ndim - len(axes), dtype),
    )
    # Plain results cost less than states, and serve if extremes are wanted or there is nothing to merge.
    plainly = functools.partial(_plainly, device, x.npartitions)
    if name.removeprefix("nan") in ("min", "max") and all(n > 0 for axis in axes for n in x.chunks[axis]):
        return in_a_tree(x, functools.partial(plainly, name), functools.partial(plainly, name))
    x = _thickened(x, axes)
    if all(x.numblocks[axis] == 1 for axis in axes):
        return in_a_tree(x, functools.partial(plainly, name), _squeezed)
    of_block: Callable[..., Any] = functools.partial(_of_block, name, device, x.npartitions)
    if "arg" in name:  # Only an index depends on where its block lies, which takes another layer of tasks.
        x, of_block = x.map_blocks(of_block, axes, meta=like), _unchanged
    return in_a_tree(
        x,
        of_block,
        functools.partial(_finish, name, stored, like),
        combine=functools.partial(_merge, name, stored),
        concatenate=False,
    )


def _thickened(x: da.Array, axes: tuple[int, ...]) -> da.Array:
    if math.isnan(x.size) or x.size == 0 or not axes:
        return x
    axis = max(axes, key=lambda axis: x.numblocks[axis])
    terms = math.prod(x.chunksize[axis] for axis in axes)
    return cut_along(x, axis, joined_sizes(x.chunks[axis], terms, math.prod(x.chunksize) * x.itemsize))


def _values_of(call: Call, block: AnyArray) -> Operand:
    values, mask = call.input_and_mask(block, "x")
    if mask is not None:
        raise ValueError("a Dask array that is not declared as masked has a masked block; see dask.array.ma")
    return values


def _plainly(
    device: Device, blocks: int, name: str, block: AnyArray, axis: tuple[int, ...], keepdims: bool
) -> AnyArray:
    call = Call(block, device=device)
    with share_of_cores(blocks):
        return call.result(
            native.reductions.reduce(call.device, name, _values_of(call, block), axis, keepdims, "")
        )


def _squeezed(result: AnyArray, axis: tuple[int, ...], keepdims: bool) -> AnyArray:
    return result if keepdims else result.squeeze(axis)[()]


def _of_block(
    name: str,
    device: Device,
    blocks: int,
    block: AnyArray,
    axis: tuple[int, ...],
    keepdims: bool = True,
    block_info: Any = None,
    computing_meta: bool = False,
) -> Any:
    if computing_meta:  # Dask asks what kind of array comes back.
        return block
    call = Call(block, device=device)
    values = _values_of(call, block)
    shape, origin = list(values.shape), [0] * values.ndim
    for i in axis if "arg" in name else ():
        shape[i], origin[i] = block_info[0]["shape"][i], block_info[0]["array-location"][i][0]
    running = native.reductions.Running(name, values.dtype, shape, axis, False)
    with share_of_cores(blocks):
        running.add(call.device, values, origin)
    kept = tuple(extent for i, extent in enumerate(values.shape) if i not in axis)
    return _Partial(kept, math.prod(values.shape[i] for i in axis), running.state())


def _unchanged(partial: _Partial, axis: Any, keepdims: bool) -> _Partial:
    return partial


def _merged(name: str, stored: np.dtype[Any], nested: Any) -> tuple[Any, tuple[int, ...], int]:
    partials = list(flatten([nested]))
    kept, count = partials[0].kept, sum(partial.count for partial in partials)
    running = native.reductions.Running(name, stored, (*kept, count), (len(kept),), False)
    for partial in partials:
        running.merge(np.require(partial.state, requirements="A"))  # Off the wire it may be unaligned.
    return running, kept, count


def _merge(name: str, stored: np.dtype[Any], nested: Any, axis: Any, keepdims: bool) -> Any:
    with threads(1):
        running, kept, count = _merged(name, stored, nested)
    return _Partial(kept, count, running.state())


def _finish(
    name: str,
    stored: np.dtype[Any],
    like: AnyArray,
    nested: Any,
    axis: tuple[int, ...],
    keepdims: bool,
) -> AnyArray:
    with threads(1):
        result = _merged(name, stored, nested)[0].result("cpu")
    return Call(like).result(np.expand_dims(result, axis) if keepdims else result)
