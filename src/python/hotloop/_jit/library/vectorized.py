"""Vectorized functions, called on arrays inside a whole function. Their elements fuse like any others."""

from typing import Any

import numpy as np

from hotloop._jit import primitives as p
from hotloop._jit.library.arrays import asarray
from hotloop._jit.library.numbers import as_python
from hotloop._jit.library.registry import defines


def apply(function: Any, *arguments: Any) -> Any:
    """By the rules of `hotloop.vectorize`: ints are Python's, floats never raise, and float32 stays so."""
    dtypes = tuple(a.dtype for a in arguments if p.kind(a) == "ndarray")
    is_single = np.float32 in dtypes and np.float64 not in dtypes

    def operand(x: Any) -> Any:
        if p.kind(x) != "number" or x.dtype.kind != "f":
            return as_python(x)
        return p.cast(x, np.float32 if is_single else np.float64)

    def rule(*numbers: Any) -> Any:
        return p.call_vectorized(function, *tuple(operand(x) for x in numbers))

    result = p.fused(rule, *arguments)
    return p.keep(
        p.fused(lambda x: p.cast(x, np.float32), result) if is_single and result.dtype.kind == "f" else result
    )


@defines("numpy.vectorize")
def _vectorize(pyfunc: Any, otypes: Any = None, others: Any = None) -> Any:
    if others is not None:
        p.refuse("numpy.vectorize with a signature or excluded arguments is not supported; write the loop")

    def with_type(dtype: Any, arrays: Any, shape: Any) -> Any:
        made = p.allocate(shape, dtype, False, False)
        for i in p.indices(shape):
            p.put(made, i, pyfunc(*tuple(as_python(p.at(a, i)) for a in arrays)))
        return made

    def call(*arguments: Any) -> Any:
        given = tuple(p.keep(asarray(a)) for a in arguments)
        shape = p.common_shape(*given)
        arrays = tuple(p.broadcast(a, shape) for a in given)
        if otypes is not None:
            return with_type(otypes[0], arrays, shape)
        p.require(
            0 not in shape, "ValueError", "cannot call `vectorize` on size 0 inputs unless `otypes` is set"
        )
        # NumPy takes the dtype of all results from the first.
        first = pyfunc(*tuple(p.at(a, (0,) * len(shape)) for a in arrays))
        if p.kind(first) != "number":
            p.refuse("a function under numpy.vectorize must return one number here")
        return with_type(first.dtype, arrays, shape)

    return call
