"""What compiled code leaves to Python: text, exceptions, and NumPy's own compiled routines."""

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


def _own(result: Any, arguments: tuple[Any, ...] = ()) -> Any:
    """Compiled code counts on an array of its own, in C order."""
    array = np.asarray(result)
    if array.dtype.kind == "c":
        return np.array(array, order="C")[..., None].view(array.real.dtype)
    is_own = array.flags.c_contiguous and array.flags.owndata and not any(array is x for x in arguments)
    return array if is_own else array.copy()


def _run_by_numpy(name: str, arguments: tuple[Any, ...], keywords: Any = ()) -> Any:
    result = operator.attrgetter(name.removeprefix("numpy."))(np)(*arguments, **dict(keywords))
    if isinstance(result, tuple):
        return [_own(part, (*arguments, *dict(keywords).values())) for part in result]
    return _own(result, arguments)


_FUNCTIONS: dict[str, Any] = {
    "raise": _raise,
    "part": operator.getitem,
    "matches": isinstance,
    "formatted": _formatted,
    "print": lambda values, sep, end, flush: print(*values, sep=sep, end=end, flush=flush),
    "method": lambda name, text, *arguments: getattr(text, name)(*arguments),
    "operator": lambda name, *operands: getattr(operator, name)(*operands),
    "sort": lambda array, axis: array.sort(axis),
    **{function.__name__: function for function in (str, repr, format, int, float, ord, chr, bin, hex, list)},
}


def call(name: str, arguments: tuple[Any, ...]) -> Any:
    return _FUNCTIONS[name](*arguments) if name in _FUNCTIONS else _run_by_numpy(name, *arguments)
