"""Arrays cross to C++ and back without a copy, whatever library or layout they come from."""

import gc
import weakref

import numpy as np
import pytest

from hotloop import _arrays
from hotloop._arrays import Call
from hotloop._native import native

DTYPES = "bool int8 int16 int32 int64 longlong uint8 uint16 uint32 uint64 float32 float64".split()


def through_cpp(value):
    call = Call(value)
    return call.elementwise(native.interop.move(call.device, call.input(value, "x")))


def layouts(dtype):
    grid = np.arange(60).astype(dtype).reshape(3, 4, 5)
    return [grid, grid.T, grid[::-1, 1:, ::2], grid[:0], np.broadcast_to(grid[0, 0], (2, 5))]


@pytest.mark.parametrize("dtype", DTYPES)
def test_numpy_memory_is_shared(dtype):
    for array in layouts(dtype):
        back = through_cpp(array)
        np.testing.assert_array_equal(back, array, strict=True)
        assert array.size == 0 or (back.ctypes.data, back.strides) == (array.ctypes.data, array.strides)
        assert back.flags.writeable == array.flags.writeable


def test_cpp_keeps_an_array_alive_and_then_lets_go():
    array = np.arange(5.0)
    alive, held = weakref.ref(array), through_cpp(array)
    del array
    gc.collect()
    assert alive() is not None
    del held
    assert alive() is None


def test_results_are_aligned_and_writable():
    result = Call().empty((3, np.int64(7)), np.float32)
    assert (result.shape, result.dtype, result.ctypes.data % 64) == ((3, 7), np.float32, 0)
    assert result.flags.writeable
    assert result.flags.c_contiguous


def test_none_is_no_array():
    assert native.interop.move("cpu", None) is None


def test_errors_become_python_exceptions():
    with pytest.raises(MemoryError, match="MB"):
        Call().empty((2**57,), np.float64)
    with pytest.raises(ValueError, match="17 dimensions"):
        through_cpp(np.zeros((1,) * 17))
    with pytest.raises(ValueError, match="expected 'cpu' or 'cuda'"):
        Call(device="tpu")


@pytest.mark.parametrize(
    ("out", "error", "message"),
    [
        ([0.0], TypeError, "is a list"),
        (np.ma.zeros(1), TypeError, "is a MaskedArray"),
        (np.zeros(1, ">f8"), TypeError, "holds >f8"),
        (np.broadcast_to(0.0, 1), ValueError, "read-only"),
        (np.zeros(9, "u1")[1:].view("f8"), ValueError, "not aligned"),
    ],
)
def test_an_output_is_refused_rather_than_copied(out, error, message):
    with pytest.raises(error, match=message):
        Call().output(out)


class PretendGpuArray:
    """Host memory that claims to be on a GPU, and records the stream that it is asked to wait for."""

    def __init__(self, array, gpu=0):
        self.array, self.gpu, self.streams = array, gpu, []

    def __dlpack_device__(self):
        return 2, self.gpu

    def __dlpack__(self, *, stream):
        self.streams.append(stream)
        return self.array.__dlpack__()


@pytest.fixture
def pretend_gpu(monkeypatch):
    monkeypatch.setattr(_arrays.native.runtime, "has_gpu", True)
    monkeypatch.setattr(_arrays.native.runtime, "gpu_and_stream", lambda: (0, 77))


def test_gpu_input_is_ordered_before_our_stream(pretend_gpu):
    given = PretendGpuArray(np.zeros((4, 6), np.float32)[::-1, ::2])
    call = Call(np.zeros(3), given)
    operand = call.input(given, "x")
    assert (call.device, given.streams) == ("cuda", [77])
    assert (operand.shape, operand.dtype, operand.size) == ((4, 3), np.float32, 12)
    again = native.interop.DeviceArray(call.result(operand).__dlpack__(stream=5))
    assert (again.shape, again.__dlpack_device__()) == ((4, 3), (2, 0))


def test_an_array_on_another_gpu_is_refused(pretend_gpu):
    given = PretendGpuArray(np.zeros(3), gpu=1)
    with pytest.raises(ValueError, match="x is on GPU 1"):
        Call(given).input(given, "x")


@pytest.mark.skipif(native.runtime.has_gpu, reason="the cuda variant is loaded")
def test_gpu_work_without_the_variant_says_what_to_install():
    with pytest.raises(RuntimeError, match="HOTLOOP_CUDA=ON"):
        Call(PretendGpuArray(np.zeros(3)))
