"""Reports a compiled function's division by zero, overflow or invalid value as NumPy would its own."""

import inspect
import sys
import warnings
from typing import Any

import numpy as np

# What a callback of numpy.seterrcall is told.
_NAMES_AND_FLAGS = {"divide": ("divide by zero", 1), "over": ("overflow", 2), "invalid": ("invalid value", 8)}


def report(kind: str, mode: str, message: str) -> None:
    """`mode` is from an ``errstate`` inside the function. Without one, the caller's settings decide."""
    settings: Any = np.geterr()
    handler: Any = np.geterrcall()
    match mode or settings[kind]:
        case "warn":
            warnings.warn(message, RuntimeWarning, stacklevel=_level_of_caller())
        case "raise":
            raise FloatingPointError(message)
        case "print":
            print(f"Warning: {message}", file=sys.stderr)
        case "call":
            handler(*_NAMES_AND_FLAGS[kind])
        case "log":
            handler.write(f"Warning: {message}\n")


def _level_of_caller() -> int:
    frame, level = inspect.currentframe(), 0
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "hotloop":
        frame, level = frame.f_back, level + 1
    return level
