"""Takes a user's arrays to the bindings, and results back as the kind of array that came.

Every public function that takes arrays goes like this::

    check_axes({"tmean": axes_of(tmean), "a": axes_of(a)})  # from _labels, if their elements meet
    call = Call(tmean, a, device=device)            # settles where the work runs
    tmean = call.input(tmean, "tmean")              # no copy, unless kernels could not read it
    index = call.empty(tmean.shape, np.float32)     # or call.output(out), or let the binding return one
    native.model.run(call.device, tmean, call.input(a, "a"), index)
    return call.result(index)
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike, NDArray

from ._host import KERNEL_DTYPES, LISTS, values_and_mask
from ._kinds import NUMPY, PLAIN, Kind, is_a, is_pandas, kind_of
from ._labels import axes_of, check_axes
from ._native import native

# What users pass and get back: an array of NumPy, CuPy, PyTorch, JAX or pandas, a list or a number.
AnyArray: TypeAlias = Any
# What bindings take and return: a NumPy array, or on a GPU a DeviceArray, which has only shape, dtype, ndim
# and size. Move axes and broadcast in C++, then; `to_numpy` serves for what Python has to look at.
Operand: TypeAlias = Any
# "cpu" or "cuda"; None means where the data is.
Device: TypeAlias = str | None

_interop = native.interop
_MAX_RANK: int = _interop.max_rank
_TORCH_DTYPES = frozenset(f"torch.{dtype}" for dtype in KERNEL_DTYPES)


class Call:
    """Where one call runs, and which kind of array it returns.

    The work runs on the GPU if any of `arrays` is there, unless `device` says otherwise. Host arrays stay on
    the host even then, since the library moves them itself, in pieces. Results lie where the inputs did.
    """

    __slots__ = ("_has_gaps", "_kind", "_masked", "_on_gpu", "_special", "device")

    def __init__(self, *arrays: AnyArray, device: Device = None) -> None:
        self._special = [array for array in arrays if type(array) not in PLAIN]
        self._kind = NUMPY
        self._on_gpu = self._masked = self._has_gaps = False
        self.device = "cpu"  # Pass this for a binding's Executor.
        for array in self._special:
            self._masked |= is_a(array, "numpy.ma", "MaskedArray")
            if not self._on_gpu and (kind := kind_of(array)) is not NUMPY:
                self._on_gpu = kind.gpu(array) is not None
                if self._on_gpu or self._kind is NUMPY:
                    self._kind = kind
        if device is not None or self._on_gpu:
            self.device = _checked_device("cuda" if device is None else device)
            self._on_gpu &= self.device == "cuda"

    def input(self, value: AnyArray, name: str, dtype: DTypeLike | None = None) -> Operand:
        """`value` as an array of bool, integers, float32 or float64, cast to `dtype` if that is given.

        Missing elements (masked, or pandas' ``NA``) become NaN, and are refused if `dtype` has none.
        """
        array, mask = self.input_and_mask(value, name, dtype)
        if mask is None:
            return array
        if dtype is not None and array.dtype.kind != "f":
            raise ValueError(f"{name} has {mask.sum()} missing values; expected none")
        self._has_gaps = True
        return np.where(mask, np.nan, array)

    def input_and_mask(
        self, value: AnyArray, name: str, dtype: DTypeLike | None = None
    ) -> tuple[Operand, NDArray[np.bool_] | None]:
        """The same for a caller that deals with missing elements itself; the mask is None if none is."""
        mask = None
        if type(value) is float or type(value) is int:
            value = np.array(value)
        if type(value) is not np.ndarray or value.dtype not in KERNEL_DTYPES or not value.flags.aligned:
            kind = kind_of(value)
            if self.device == "cuda" and kind.gpu(value) is not None:
                wanted = None if dtype is None else np.dtype(dtype)
                return _import_from_gpu(kind, kind.on_gpu(value, wanted), name), None
            is_list = isinstance(value, LISTS)
            value, mask = values_and_mask(value, name)
            self._masked |= is_list and mask is not None
        if value.ndim > _MAX_RANK:
            raise ValueError(f"{name} has {value.ndim} dimensions; at most {_MAX_RANK} are supported")
        # NumPy takes any byte but 0 for True, and Pillow's is 255. Kernels count on 1.
        if value.dtype.kind == "b" and value.size and (stored := value.view(np.uint8)).max() > 1:
            value = np.asarray(stored != 0)
        return value if dtype is None else value.astype(dtype, copy=False), mask

    def output(self, value: AnyArray, name: str = "out") -> Operand:
        """The memory of an array that the user wants written. It is never a copy."""
        kind = kind_of(value)
        if not kind.is_writable(value):
            raise TypeError(f"{name} is a {type(value).__name__}; expected a NumPy, CuPy or PyTorch array")
        if value.dtype not in KERNEL_DTYPES and str(value.dtype) not in _TORCH_DTYPES:
            raise TypeError(f"{name} holds {value.dtype}; expected bool, integers, float32 or float64")
        if kind.gpu(value) is not None:
            if self.device != "cuda":
                raise ValueError(f"{name} is on the GPU, but the work is on the CPU")
            return _import_from_gpu(kind, kind.on_gpu(value, None), name)
        array = kind.on_host(value)
        if not array.flags.writeable or not array.flags.aligned:
            raise ValueError(f"{name} is {'not aligned' if array.flags.writeable else 'read-only'}")
        return array

    def empty(self, shape: Sequence[int], dtype: DTypeLike) -> Operand:
        """Room for a result, aligned to a cache line."""
        return (_interop.empty_on_gpu if self._on_gpu else _interop.empty)(shape, np.dtype(dtype))

    def result(self, array: Operand, missing: NDArray[np.bool_] | None = None) -> AnyArray:
        """`array` as the kind that came in; a NumPy one of no dimensions becomes a scalar.

        If a masked array came in, what is `missing` is masked, or by default any NaN that `input` caused.
        Other kinds get NaN there.
        """
        is_masked = self._masked and self._kind is NUMPY
        if missing is not None and (not is_masked or array.dtype.kind == "f"):
            array = np.where(missing, np.nan, array)
        if isinstance(array, np.ndarray) == self._on_gpu:
            array = _interop.move("cuda" if self._on_gpu else "cpu", array)
        if not is_masked:
            return self._kind.adopt(array)
        if missing is not None:
            return np.ma.MaskedArray(array, mask=missing.copy())[()]
        return np.ma.MaskedArray(array, mask=np.isnan(array) if self._has_gaps else np.ma.nomask)[()]

    def elementwise(self, array: Operand, missing: NDArray[np.bool_] | None = None) -> AnyArray:
        """A result whose elements stand for the inputs' elements, so it also takes their pandas labels."""
        result = self.result(array, missing)
        for given in self._special if self._kind is NUMPY else ():
            if is_pandas(given) and given.shape == result.shape:
                return type(given)(result, *given.axes, copy=False)
        return result


def check_labels(arrays: Sequence[AnyArray], states: Sequence[AnyArray] = (), axis: Any = 0) -> None:
    """For the arguments of a user's function, which broadcast. `states` lack the `axis` of the others."""
    series = {f"array {number}": axes_of(array) for number, array in enumerate(arrays, 1)}
    cells = {f"initial state {number}": axes_of(state) for number, state in enumerate(states, 1)}
    check_axes(series)
    if any(cells.values()):
        rank = max(map(np.ndim, arrays), default=1)
        from_end = normalize_axis_index(axis, max(rank, 1)) - rank
        for axes in series.values():
            if len(axes) >= -from_end:
                del axes[from_end]
        check_axes(series | cells)


def to_numpy(array: Operand) -> NDArray[Any]:
    """An operand on the host; a copy if it was on the GPU."""
    return array if isinstance(array, np.ndarray) else _interop.move("cpu", array)


def _checked_device(device: object) -> str:
    name = str(device)  # torch.device prints as its name
    if name == "cpu":
        return name
    if name.partition(":")[0] not in ("cuda", "gpu"):
        raise ValueError(f"device is {device!r}; expected 'cpu' or 'cuda'")
    if not native.runtime.has_gpu:
        raise RuntimeError(
            "the work is on a GPU, but hotloop's cuda variant is not loaded (see hotloop.info()). "
            "Install with HOTLOOP_CUDA=ON on a machine that has a GPU, or pass device='cpu'"
        )
    ours, _ = native.runtime.gpu_and_stream()
    if name.partition(":")[2] not in ("", str(ours)):
        raise ValueError(f"device is {name}, but hotloop runs on GPU {ours}; set CUDA_VISIBLE_DEVICES")
    return "cuda"


def _import_from_gpu(kind: Kind, array: AnyArray, name: str) -> Operand:
    ours, stream = native.runtime.gpu_and_stream()
    if (theirs := kind.gpu(array)) != ours:
        raise ValueError(
            f"{name} is on GPU {theirs}, but hotloop runs on GPU {ours}; set CUDA_VISIBLE_DEVICES"
        )
    # Naming our stream has the producer order its pending work before ours.
    return _interop.DeviceArray(array.__dlpack__(stream=stream))
