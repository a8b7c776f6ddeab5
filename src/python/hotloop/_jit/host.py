"""What compiled code leaves to Python: text, exceptions, and NumPy's own compiled routines."""

import functools
import operator
from typing import Any

import numpy as np


def _raise(exception: Any, *arguments: Any) -> None:
    raise exception(*arguments) if isinstance(exception, type) else exception


def _formatted(*pieces: Any) -> str:
    convert: dict[str, Any] = {"": lambda value: value, "s": str, "r": repr, "a": ascii}
    return "".join(
        piece if isinstance(piece, str) else format(convert[piece[1]](piece[0]), piece[2]) for piece in pieces
    )


_FUNCTIONS: dict[str, Any] = {
    "raise": _raise,
    "matches": isinstance,
    "formatted": _formatted,
    "print": lambda values, sep, end, flush: print(*values, sep=sep, end=end, flush=flush),
    "method": lambda name, text, *arguments: getattr(text, name)(*arguments),
    "operator": lambda name, *operands: getattr(operator, name)(*operands),
    "sort": lambda array, axis: array.sort(axis),
    **{function.__name__: function for function in (str, repr, format, int, float, ord, chr, bin, hex, list)},
}


def call(name: str, arguments: tuple[Any, ...]) -> Any:
    if name in _FUNCTIONS:
        return _FUNCTIONS[name](*arguments)
    # "numpy.histogram 1" is the second result. Compiled code counts on an array of its own, in C order.
    path, _, part = name.partition(" ")
    result = functools.reduce(getattr, path.split(".")[1:], np)(*arguments)  # type: ignore[operator]
    result = np.asarray(result[int(part)] if part else result)
    if result.dtype.kind == "c":
        return np.ascontiguousarray(result)[..., None].view(result.real.dtype)
    is_own = (
        result.flags.c_contiguous and result.flags.owndata and not any(result is given for given in arguments)
    )
    return result if is_own else result.copy()
