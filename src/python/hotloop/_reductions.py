"""sum, mean, min, max, argmin, argmax and their nan forms."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import NDArray

from ._arrays import AnyArray, Call, Device, Operand, to_numpy
from ._kinds import as_half_bits, is_a
from ._lazy import is_dask, is_xarray
from ._native import native

Axis: TypeAlias = int | str | Sequence[int | str] | None  # Names are for xarray.

_reductions = native.reductions

_ARGUMENTS = """

Args:
    x: An array of bool, integers or floats: NumPy, CuPy, PyTorch, JAX or Dask, a pandas column or a list.
        Masked elements and pandas' ``NA`` are left out.
    axis: An axis, a tuple of axes, or None for all. An index counts through them in C order.
    keepdims: Leave the reduced axes in the result, with length 1.
    device: "cpu" or "cuda"; by default, where `x` is.

"""


class Reduction(Protocol):
    def __call__(
        self, x: AnyArray, axis: Axis = None, *, keepdims: bool = False, device: Device = None
    ) -> AnyArray: ...


def reduce(name: str, x: AnyArray, axis: Any, keepdims: bool, device: Device) -> AnyArray:
    """The reduction called `name`, of any kind of array."""
    if is_xarray(x):
        return _reduce_labelled(name, x, axis, keepdims, device)
    if is_dask(x):
        return _reduce_lazily(name, x, axis, keepdims, device)
    call = Call(x, device=device)
    half_format, x = as_half_bits(x)
    values, mask = call.input_and_mask(x, "x")
    axes = None if axis is None else normalize_axis_tuple(axis, values.ndim)
    if mask is not None:

        def run(reduction: str, array: Operand) -> NDArray[Any]:
            operand = call.input(array, "x")
            return to_numpy(_reductions.reduce(call.device, reduction, operand, axes, True, ""))

        masked = np.ma.MaskedArray(*_reduce_present(run, name, values, mask))
        return (masked if keepdims else masked.squeeze(axes))[()]
    result = _reductions.reduce(call.device, name, values, axes, bool(keepdims), half_format)
    may_warn = isinstance(result, np.ndarray) and (values.size == 0 or name in _NAN_IF_NO_NUMBERS)
    if may_warn and np.isnan(result).any():
        _warn_of_nan(name, stacklevel=4)
    return call.result(result)


_NAN_IF_NO_NUMBERS = frozenset({"nanmean", "nanmin", "nanmax"})


def warn_of_no_numbers(name: str, result: AnyArray) -> None:
    """For the caller of the function that calls this."""
    if name in _NAN_IF_NO_NUMBERS and isinstance(result, np.ndarray | np.generic) and np.isnan(result).any():
        _warn_of_nan(name, stacklevel=4)


def _warn_of_nan(name: str, stacklevel: int) -> None:
    message = "Mean of empty slice" if name.endswith("mean") else "All-NaN slice encountered"
    warnings.warn(message, RuntimeWarning, stacklevel=stacklevel)


def _reduce_labelled(name: str, x: AnyArray, axis: Any, keepdims: bool, device: Device) -> AnyArray:
    def of_data(data: AnyArray, axis: Axis = None) -> AnyArray:
        return reduce(name, data, axis, False, device)

    given = axis if isinstance(axis, (tuple, list)) else [axis]
    dims = ... if axis is None else [one if isinstance(one, str) else list(x.dims)[one] for one in given]
    only_numbers = {"numeric_only": True} if is_a(x, "xarray", "Dataset") else {}
    return x.reduce(of_data, dims, keepdims=keepdims, keep_attrs=False, **only_numbers)


def _reduce_lazily(name: str, x: AnyArray, axis: Any, keepdims: bool, device: Device) -> AnyArray:
    import dask.array as da

    from ._lazy import reductions

    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    if not isinstance(da.utils.meta_from_array(x), np.ma.MaskedArray):
        return reductions.reduce(name, x, axes, keepdims, device)
    run = functools.partial(reductions.reduce, axes=axes, keepdims=True, device=device)
    masked = da.ma.masked_array(*_reduce_present(run, name, da.ma.getdata(x), da.ma.getmaskarray(x)))
    return masked if keepdims else masked.squeeze(axes)


def _reduce_present(
    run: Callable[[str, AnyArray], AnyArray], name: str, values: AnyArray, mask: AnyArray
) -> tuple[AnyArray, AnyArray]:
    """The result without the masked elements, and where it had no others. `run` reduces, keeping the axes."""
    plain = name.removeprefix("nan")
    present = ~mask if name == plain else ~mask & (values == values)
    count = run("sum", present)
    if plain == "sum":
        result = run("sum", np.where(present, values, values.dtype.type(0)))
        count = run("sum", ~mask)
    elif plain == "mean":
        result = run("sum", np.where(present, values, np.float64(0))) / np.maximum(count, 1)
        result = result.astype(_reductions.result_dtype(name, values.dtype))
    else:
        extreme = plain.removeprefix("arg")
        result = run(extreme, np.where(present, values, _never_beats(extreme, values.dtype)))
        if plain != extreme:
            result = run("argmax", present & ((values == result) | (values != values)))
    return result, count == 0


def _never_beats(extreme: str, dtype: np.dtype[Any]) -> Any:
    if dtype.kind == "f":
        ends: tuple[Any, Any] = (-np.inf, np.inf)
    else:
        ends = (False, True) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return dtype.type(ends[extreme == "min"])


def _define(name: str, summary: str, example: str, answer: str) -> Reduction:
    number = _reductions.number_of(name)
    reduce_plain = _reductions.reduce_plain
    warn = functools.partial(_warn_of_nan, name, stacklevel=3) if name in _NAN_IF_NO_NUMBERS else None

    def function(
        x: AnyArray, axis: Axis = None, *, keepdims: bool = False, device: Device = None
    ) -> AnyArray:
        if device is None and (result := reduce_plain(number, warn, x, axis, keepdims)) is not None:
            return result
        return reduce(name, x, axis, keepdims, device)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = (
        f"{summary}{_ARGUMENTS}>>> import hotloop as hl\n>>> print(hl.{name}({example}))\n{answer}"
    )
    return function


_WITH_NAN = '[3.0, float("nan"), 1.0]'

sum = _define(
    "sum",
    "The sum: compensated for floats; for integers exact, in 64 bits, or an OverflowError.",
    "[[1, 2], [3, 4]], axis=0",
    "[4 6]",
)
mean = _define("mean", "The mean: float32 for float32, else float64.", "[1, 2, 6]", "3.0")
min = _define("min", "The least element, or NaN if there is one.", "[3, 1, 2]", "1")
max = _define("max", "The greatest element, or NaN if there is one.", "[3, 1, 2]", "3")
argmin = _define("argmin", "The index of the first least element, or of the first NaN.", "[3, 1, 1]", "1")
argmax = _define("argmax", "The index of the first greatest element, or of the first NaN.", "[1, 3, 3]", "1")
nansum = _define("nansum", "The sum of the elements other than NaN.", _WITH_NAN, "4.0")
nanmean = _define("nanmean", "The mean of the elements other than NaN; NaN if none.", _WITH_NAN, "2.0")
nanmin = _define("nanmin", "The least element other than NaN; NaN if none.", _WITH_NAN, "1.0")
nanmax = _define("nanmax", "The greatest element other than NaN; NaN if none.", _WITH_NAN, "3.0")
nanargmin = _define("nanargmin", "The index of `nanmin`; a ValueError if all are NaN.", _WITH_NAN, "2")
nanargmax = _define("nanargmax", "The index of `nanmax`; a ValueError if all are NaN.", _WITH_NAN, "0")
