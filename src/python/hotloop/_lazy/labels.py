"""A user's function over xarray objects, which broadcast by the names of their dimensions."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import xarray as xr
from numpy.lib.array_utils import normalize_axis_tuple

from .._arrays import AnyArray
from .._formula.application import like_initial, parts_of
from .._kinds import is_pandas
from .._labels import Axis, axes_of, check_axes


def run_labelled(
    pattern: str,
    run: Callable[[Any, Sequence[Any], Mapping[str, Any], Any], AnyArray],
    initial: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    axis: Any,
) -> AnyArray:
    """Calls ``run(initial, args, kwargs, axis)`` on the bare arrays, and labels its results.

    Coordinates must agree, since realigning them would drop or invent elements.
    """
    given = [*args, *kwargs.values(), *parts_of(initial)]
    if any(isinstance(value, xr.Dataset) for value in given):
        raise TypeError("an argument is a Dataset; pass one of its variables, or use its map method")
    labelled = sorted((value for value in given if isinstance(value, xr.DataArray)), key=lambda a: -a.ndim)
    xr.align(*labelled, join="exact", copy=False)
    dims = tuple(dict.fromkeys(dim for array in labelled for dim in array.dims))
    axes = _positions(axis, dims) if pattern != "map" else ()
    other_dims = tuple(dim for place, dim in enumerate(dims) if place not in axes)

    indexes = {dim: index for array in labelled for dim, index in array.indexes.items()}
    for values, span in (([*args, *kwargs.values()], dims), (parts_of(initial), other_dims)):
        for value in filter(is_pandas, values):
            ours = [Axis(dim, indexes.get(dim)) for dim in span]
            check_axes({"the xarray arguments": ours, f"a {type(value).__name__}": axes_of(value)})

    args = tuple(_bare(value, dims) for value in args)
    kwargs = {name: _bare(value, dims) for name, value in kwargs.items()}
    initial = like_initial(initial, [_bare(part, other_dims) for part in parts_of(initial)])
    if pattern == "sum":
        result, dims = run(initial, args, kwargs, axes), other_dims
    else:
        result = run(initial, args, kwargs, None if pattern == "map" else _only(axes))

    merged = xr.merge([array.coords.to_dataset() for array in labelled], compat="minimal", join="exact")
    coords = merged.drop_dims(set(merged.dims) - set(dims)).coords

    def with_labels(array: AnyArray) -> AnyArray:
        return xr.DataArray(xr.Variable(dims, array), coords)

    return tuple(map(with_labels, result)) if isinstance(result, tuple) else with_labels(result)


def _positions(axis: Any, dims: tuple[Hashable, ...]) -> tuple[int, ...]:
    given = range(len(dims)) if axis is None else axis if isinstance(axis, (tuple, list)) else [axis]
    if any(isinstance(one, str) and one not in dims for one in given):
        raise ValueError(f"axis is {axis!r}; the dimensions are {dims}")
    return normalize_axis_tuple(
        [dims.index(one) if isinstance(one, str) else one for one in given], len(dims)
    )


def _only(axes: tuple[int, ...]) -> int:
    if len(axes) != 1:
        raise ValueError(f"axis names {len(axes)} dimensions; expected one")
    return axes[0]


def _bare(value: Any, dims: tuple[Hashable, ...]) -> Any:
    if not isinstance(value, xr.DataArray):
        return value
    return value.variable.set_dims(dims).data if value.ndim else value.data
