"""Takes the names off xarray arguments, so that they broadcast by position, and puts them back on results."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import xarray as xr


class Labels:
    """The dimensions and coordinates that some arguments share. They must agree: nothing is realigned."""

    def __init__(self, arguments: Sequence[Any]) -> None:
        labelled = sorted((a for a in arguments if isinstance(a, xr.DataArray)), key=lambda a: -a.ndim)
        xr.align(*labelled, join="exact", copy=False)
        self.dims = tuple(dict.fromkeys(dim for array in labelled for dim in array.dims))
        self._coords = labelled[0].coords
        for array in labelled[1:]:
            self._coords = self._coords.merge(array.coords).coords

    def axis(self, axis: Any) -> Any:
        """Dimension names turned into positions; one, a tuple of them, or None."""
        if isinstance(axis, (tuple, list)):
            return tuple(self.axis(one) for one in axis)
        if not isinstance(axis, str):
            return axis
        if axis not in self.dims:
            raise ValueError(f"axis is {axis!r}; expected one of {self.dims}")
        return self.dims.index(axis)

    def off(self, argument: Any, without: Sequence[int] = ()) -> Any:
        """The data of `argument`, with the shared dimensions in order, less the axes `without`."""
        if not isinstance(argument, xr.DataArray):
            return argument
        return argument.variable.set_dims(self._dims(without)).data

    def on(self, result: Any, without: Sequence[int] = (), keepdims: bool = False) -> Any:
        """`result` as a DataArray; the axes `without` lose their coordinates, and are gone unless kept."""
        dims = self._dims(without)
        lost = [name for name, coord in self._coords.items() if not set(coord.dims) <= set(dims)]
        coords = self._coords.to_dataset().drop_vars(lost).coords
        return xr.DataArray(result, coords, self.dims if keepdims else dims)

    def _dims(self, without: Sequence[int]) -> tuple[Hashable, ...]:
        gone = [self.dims[axis] for axis in without]
        return tuple(dim for dim in self.dims if dim not in gone)
