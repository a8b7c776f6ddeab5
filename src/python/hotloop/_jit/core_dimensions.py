"""`vectorize(signature=...)`: a function of whole rows, over the leading axes of its arguments."""

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hotloop.loops import Jitted

_SIDE = r"\((?:\w+(?:,\w+)*)?\)(?:,\((?:\w+(?:,\w+)*)?\))*"


@Jitted
def _fill(function: Any, shape: Any, inputs: Any, outputs: Any) -> None:
    for i in np.ndindex(shape):
        function(*(a[i] for a in inputs), *(a[i] for a in outputs))


@Jitted
def _collect(function: Any, shape: Any, inputs: Any, outputs: Any) -> None:
    for i in np.ndindex(shape):
        result = function(*(a[i] for a in inputs))
        results = result if len(outputs) > 1 else (result,)
        tuple(_store(outputs[k], i, results[k]) for k in range(len(outputs)))


def _store(output: Any, i: Any, result: Any) -> Any:
    if np.shape(result) != output.shape[len(i) :]:
        raise ValueError("a result does not have the shape that the signature gives it")
    output[i] = result


class CoreFunction:
    """It returns its results, as under `numpy.vectorize`, or takes arrays to fill, as under `guvectorize`."""

    def __init__(self, function: Callable[..., Any], signature: str, otypes: Sequence[str]) -> None:
        text = signature.replace(" ", "")
        if not re.fullmatch(f"{_SIDE}->{_SIDE}", text):
            raise ValueError(f"signature is {signature!r}; expected one like '(n),()->(n)'")
        self._inputs, self._outputs = (
            [tuple(filter(None, names.split(","))) for names in re.findall(r"\((.*?)\)", side)]
            for side in text.split("->")
        )
        if otypes and len(otypes) != len(self._outputs):
            raise ValueError(
                f"otypes has {len(otypes)} types, but the signature has {len(self._outputs)} results"
            )
        functools.update_wrapper(self, function, updated=())
        self.signature, self._otypes, self._function = signature, otypes, function
        self._compiled = Jitted(function)
        self._fills = len(inspect.signature(function).parameters) == len(self._inputs) + len(self._outputs)

    def __call__(self, *args: Any) -> Any:
        if len(args) != len(self._inputs):
            raise TypeError(f"the signature has {len(self._inputs)} arguments, but there are {len(args)}")
        arrays = [np.asarray(argument) for argument in args]
        sizes: dict[str, int] = {}
        loops = [_bind(array.shape, names, sizes) for array, names in zip(arrays, self._inputs, strict=True)]
        shape = np.broadcast_shapes(*loops)
        inputs = tuple(
            np.broadcast_to(a, shape + a.shape[len(own) :]) for a, own in zip(arrays, loops, strict=True)
        )
        dtypes: Sequence[Any] = self._otypes or [
            np.result_type(*(x if np.isscalar(x) else a for x, a in zip(args, arrays, strict=True)))
        ] * len(self._outputs)
        if not self._fills and 0 not in shape:
            first = self._compiled(*(a[(0,) * len(shape)] for a in inputs))
            examples = [np.asarray(part) for part in (first if len(self._outputs) > 1 else (first,))]
            dtypes = self._otypes or [example.dtype for example in examples]
            for example, names in zip(examples, self._outputs, strict=True):
                _bind(example.shape, names, sizes)
        if unknown := {name for names in self._outputs for name in names} - sizes.keys():
            raise ValueError(f"no argument gives the size of the core dimension {min(unknown)!r}")
        outputs = [
            np.zeros(shape + tuple(sizes[name] for name in names), dtype)
            for names, dtype in zip(self._outputs, dtypes, strict=True)
        ]
        if self._fills:
            # As in Numba, a single number goes into result[0].
            _fill(
                self._function,
                shape,
                inputs,
                tuple(a if a.ndim > len(shape) else a[..., None] for a in outputs),
            )
        else:
            _collect(self._function, shape, inputs, tuple(outputs))
        return tuple(a[()] for a in outputs) if len(outputs) > 1 else outputs[0][()]


def _bind(shape: tuple[int, ...], names: tuple[str, ...], sizes: dict[str, int]) -> tuple[int, ...]:
    """Notes the sizes of the last axes under their names, and returns the others."""
    if len(shape) < len(names):
        raise ValueError(f"an array of shape {shape} lacks the core dimensions ({','.join(names)})")
    rank = len(shape) - len(names)
    for name, size in zip(names, shape[rank:], strict=True):
        if sizes.setdefault(name, size) != size:
            raise ValueError(f"the core dimension {name!r} is both {sizes[name]} and {size}")
    return shape[:rank]
