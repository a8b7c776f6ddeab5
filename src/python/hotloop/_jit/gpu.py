"""The arrays of a call with a GPU, on their way in and out of a whole function."""

import copy
from typing import Any

import numpy as np

from hotloop._arrays import Call
from hotloop._host import KERNEL_DTYPES
from hotloop._kinds import is_a, kind_of

# In nanoseconds: a launch with the wait for it, and a byte's way between the memories. Then how many times
# slower one thread of a GPU is than a core with its lanes. They decide where a loop runs.
COSTS = 20_000.0, 0.1, 256.0

_DTYPES = frozenset(map(str, KERNEL_DTYPES))


def problem_with(array: Any) -> str | None:
    """Why an array of another library than NumPy cannot be used."""
    name = type(array).__name__
    if kind_of(array).gpu(array) is None:
        return f"a {name} in the host's memory is not supported; convert it with numpy.asarray"
    if is_a(array, "torch", "Tensor") and array.requires_grad:
        return f"a {name} that requires a gradient is not supported, as none is recorded; detach it"
    if (dtype := str(getattr(array, "dtype", "bool")).removeprefix("torch.")) not in _DTYPES:
        return f"a GPU array of {dtype} is not supported; use bools, ints, float32 or float64"
    return None


def access_to(array: Any) -> str:
    if is_a(array, "jax", "Array"):
        return "immutable"
    return "writable" if kind_of(array).is_writable(array) else "read-only"


def operand_for(array: Any) -> Any:
    """The same memory, which is ready for hotloop's stream."""
    return Call(array).input(array, "an array")


def result_like(model: Any, operand: Any) -> Any:
    return kind_of(model).adopt(operand)


def with_numpy_arrays(value: Any) -> Any:
    """A deep copy that has NumPy's arrays in the place of those on a GPU."""
    memo: dict[int, Any] = {}
    copy.deepcopy(value, memo)
    met = (x for x in memo.get(id(memo), ()) if not isinstance(x, type) and kind_of(x).gpu(x) is not None)
    return copy.deepcopy(value, {id(array): np.array(kind_of(array).on_host(array)) for array in met})
