"""Compiles the kernel with a user's own activations and loss."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._native import native
from ._sources import Function

_BUILT_IN = native.neat.CustomKernel()


def custom_kernel(
    activations: Mapping[str, Function], loss: Function | None, dtype: np.dtype[Any], device: str
) -> Any:
    if not activations and loss is None:
        return _BUILT_IN
    raise ValueError(f"custom functions are not supported: {', '.join(activations) or loss}")
