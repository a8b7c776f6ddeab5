"""Compiles the kernel with a user's own activations and loss inlined."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._native import native
from ._sources import Custom, Function

_BUILT_IN = native.neat.CustomKernel()

_SOURCE = """\
#include "hotloop/neat/custom.hpp"
{functors}
struct Functions {{
  static constexpr int activations = {count};
  static constexpr bool has_loss = {has_loss};
  template <class L>
  HOTLOOP_INLINE static L activation(int index, const L& z) {{
    {choices}
    return z;
  }}
  template <class L>
  HOTLOOP_INLINE static L loss(const L& output, const L& target) {{ return {loss}; }}
}};

extern "C" void hotloop_neat_kernel(hotloop::neat::CustomKernel* kernel) {{
  *kernel = hotloop::neat::custom_kernel<Functions, {real}>();
}}
"""

_compile = functools.lru_cache(maxsize=64)(native.neat.compile_kernel)


@functools.lru_cache(maxsize=64)
def _source_of(traced: Any, struct: str, dtype: np.dtype[Any]) -> str:
    return str(traced.functor_source(struct, dtype))


@contextlib.contextmanager
def _naming(what: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, NameError, NotImplementedError) as error:
        raise ValueError(f"{what} cannot be compiled: {error}") from error


def stored_activations(activations: Custom) -> dict[int, tuple[str, Any]]:
    """The functions as they stand now, in a form that pickles even for a lambda or a closure."""
    from .._formula import stored_form

    return {index: (name, stored_form(function)) for index, (name, function) in activations.items()}


def restored_activations(stored: dict[int, tuple[str, Any]]) -> dict[int, tuple[str, Any]]:
    from .._formula import Snapshot

    return {index: (name, Snapshot(*form)) for index, (name, form) in stored.items()}


def custom_kernel(activations: Custom, loss: Function | None, dtype: np.dtype[Any]) -> Any:
    """The functions are read anew on each call, as Python would, and compiled only when they have changed."""
    if not activations and loss is None:
        return _BUILT_IN
    from .._formula import of_numbers

    functors, choices = [], []
    for index, (name, function) in sorted(activations.items()):
        with _naming(f"the activation {name!r}"):
            functors.append(_source_of(of_numbers(function, 1), f"Activation{index}", dtype))
        choices.append(f"if (index == {index}) return Activation{index}()(z);")
    if loss is not None:
        with _naming(f"the loss {getattr(loss, '__name__', loss)!r}"):
            functors.append(_source_of(of_numbers(loss, 2), "RowLoss", dtype))
    source = _SOURCE.format(
        functors="".join(functors),
        count=max(activations, default=-1) + 1,
        choices=" ".join(choices),
        has_loss="false" if loss is None else "true",
        loss="output" if loss is None else "RowLoss()(output, target)",
        real="float" if dtype == np.float32 else "double",
    )
    return _compile(source)
