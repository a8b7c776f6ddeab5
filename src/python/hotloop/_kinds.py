"""The array libraries that hotloop exchanges memory with. None is imported before its user has done so."""

from __future__ import annotations

import importlib
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

_DLPACK_CUDA, _DLPACK_CUDA_MANAGED = 2, 13


class Kind:
    """How one library's arrays are read, and how a result becomes one of them. This one is NumPy."""

    def gpu(self, array: Any) -> int | None:
        """The number of the GPU that holds `array`, or None for host memory."""
        return None

    def is_writable(self, array: Any) -> bool:
        """Whether writing to the memory of `array` is a whole and proper way to change it."""
        return isinstance(array, np.ndarray) and not is_a(array, "numpy.ma", "MaskedArray")

    def on_host(self, array: Any) -> NDArray[Any]:
        """The same memory if `array` is on the host, else a copy."""
        return np.asarray(array)

    def on_gpu(self, array: Any, dtype: np.dtype[Any] | None) -> Any:
        """`array`, on its GPU and fit for DLPack, as `dtype` or else as a type that kernels take."""
        return array

    def adopt(self, result: Any) -> Any:
        """Wrap a NumPy or device array that hotloop made, sharing its memory."""
        return result[()] if result.ndim == 0 else result


class _DLPack(Kind):
    """Any other producer of DLPack. Its results are hotloop's own arrays, which export DLPack in turn."""

    def gpu(self, array: Any) -> int | None:
        memory, number = array.__dlpack_device__()
        return int(number) if memory in (_DLPACK_CUDA, _DLPACK_CUDA_MANAGED) else None

    def on_host(self, array: Any) -> NDArray[Any]:
        return np.from_dlpack(array, device="cpu")

    def adopt(self, result: Any) -> Any:
        return super().adopt(result) if isinstance(result, np.ndarray) else result


class _CuPy(_DLPack):
    def is_writable(self, array: Any) -> bool:
        return True

    def on_host(self, array: Any) -> NDArray[Any]:
        return np.asarray(array.get())

    def on_gpu(self, array: Any, dtype: np.dtype[Any] | None) -> Any:
        return array.astype(dtype or (np.float32 if array.dtype == np.float16 else array.dtype), copy=False)

    def adopt(self, result: Any) -> Any:
        cupy = sys.modules["cupy"]
        return cupy.asarray(result) if isinstance(result, np.ndarray) else cupy.from_dlpack(result)


class _Torch(Kind):
    def is_writable(self, array: Any) -> bool:
        return not array.requires_grad and not array.is_neg()

    def gpu(self, array: Any) -> int | None:
        return int(array.device.index) if array.is_cuda else None

    def on_host(self, array: Any) -> NDArray[Any]:
        return np.asarray(self.on_gpu(array, None).numpy(force=True))

    def on_gpu(self, array: Any, dtype: np.dtype[Any] | None) -> Any:
        array = array.detach().resolve_neg()
        if dtype is not None:
            return array.to(getattr(sys.modules["torch"], dtype.name))
        return array.float() if array.is_floating_point() and array.element_size() < 4 else array

    def adopt(self, result: Any) -> Any:
        return sys.modules["torch"].from_dlpack(result)


class _Jax(Kind):
    def gpu(self, array: Any) -> int | None:
        device = next(iter(array.devices()))
        return int(device.local_hardware_id) if device.platform == "gpu" else None

    def on_gpu(self, array: Any, dtype: np.dtype[Any] | None) -> Any:
        if dtype is None and array.dtype.name in ("float16", "bfloat16"):
            dtype = np.dtype(np.float32)
        if dtype is None:
            return array
        with _jax_in_64_bits():
            return array.astype(dtype)

    def adopt(self, result: Any) -> Any:
        jax = sys.modules["jax"]
        with _jax_in_64_bits():
            exact = jax.numpy.from_dlpack(result)
            usual = exact.dtype if exact.dtype.itemsize < 8 else np.dtype(f"{exact.dtype.kind}4")
        if usual == exact.dtype or jax.config.jax_enable_x64:
            return exact
        # JAX works in 32 bits unless told otherwise, but a wide integer must not wrap on the way there.
        with _jax_in_64_bits():
            narrow = exact.astype(usual)
            return narrow if usual.kind == "f" or (narrow == exact).all() else exact


def _jax_in_64_bits() -> Any:
    jax = sys.modules["jax"]
    home = jax if hasattr(jax, "enable_x64") else importlib.import_module("jax.experimental")  # before 0.8
    return home.enable_x64()


NUMPY = Kind()
_OTHER = _DLPack()
_LIBRARIES = (("torch", "Tensor", _Torch()), ("jax", "Array", _Jax()), ("cupy", "ndarray", _CuPy()))
PLAIN = frozenset({np.ndarray, np.float32, np.float64, np.int64, float, int, bool, list, tuple, type(None)})


def is_a(value: object, module: str, *classes: str) -> bool:
    """``isinstance`` for classes, none of them `PLAIN`, of a module that may not even be installed."""
    if type(value) in PLAIN or (library := sys.modules.get(module)) is None:
        return False
    return any(isinstance(value, getattr(library, name, ())) for name in classes)


def is_pandas(value: object) -> bool:
    return is_a(value, "pandas", "Series", "DataFrame")


def as_half_bits(array: Any) -> tuple[str, Any]:
    """The name "float16" or "bfloat16" and an int16 view of such an array; or else "" and the array."""
    name = str(getattr(array, "dtype", "")).removeprefix("torch.")
    if name in ("float16", "bfloat16"):
        if is_a(array, "torch", "Tensor"):
            return name, array.detach().resolve_neg().view(sys.modules["torch"].int16)
        if (
            type(array) in (np.ndarray, np.memmap)
            or is_a(array, "cupy", "ndarray")
            or is_a(array, "jax", "Array")
        ):
            return name, array.view(np.int16)
    return "", array


def kind_of(value: object) -> Kind:
    if type(value) in PLAIN:
        return NUMPY
    for module, name, kind in _LIBRARIES:
        if is_a(value, module, name):
            return kind
    if hasattr(value, "__dlpack_device__") and not isinstance(value, np.ndarray):
        return _OTHER if _OTHER.gpu(value) is not None or not hasattr(value, "__array__") else NUMPY
    return NUMPY
