"""What the loaded variant is, and how its work is watched and shared out."""

from __future__ import annotations

import contextlib
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any

from . import _variants
from ._native import native, variant

__version__: str = native.runtime.version

Listener = Callable[[str, float, str], object]


def info() -> dict[str, Any]:
    """The back ends, threads, vector width and GPU in use, and the variants that the package holds.

    >>> import hotloop as hl
    >>> hl.info()["threads"] >= 1
    True
    """
    about = native.runtime.info()
    return about | {
        "backends": ["cuda", "openmp"] if about["backend"] == "cuda" else [about["backend"]],
        "variant": variant.__name__.rpartition(".")[2],
        "variants": {name: _variants.obstacle(v) or "usable" for name, v in _variants.installed().items()},
    }


@contextlib.contextmanager
def threads(count: int) -> Iterator[None]:
    """Use at most `count` CPU threads for the work that this thread starts in the block.

    >>> import hotloop as hl
    >>> with hl.threads(1):
    ...     hl.info()["threads"]
    1
    """
    if operator.index(count) < 1:
        raise ValueError(f"the number of threads is {count}; expected 1 or more")
    outer = native.runtime.exchange_thread_limit(count)
    try:
        yield
    finally:
        native.runtime.exchange_thread_limit(outer)


@contextlib.contextmanager
def progress(listener: Listener | None = None) -> Iterator[None]:
    """Show the progress of long work that this thread starts in the block, on standard error.

    Or have ``listener(task, fraction, note)`` called about 20 times a second; it cancels by raising.

    >>> import hotloop as hl
    >>> with hl.progress():
    ...     total = hl.sum([1, 2, 3])
    """
    with contextlib.ExitStack() as stack:
        if listener is None:
            listener = stack.enter_context(contextlib.closing(_ProgressLine()))
        stack.callback(native.runtime.exchange_listener, native.runtime.exchange_listener(listener))
        yield


class _ProgressLine:
    """One line that is redrawn in place, and wiped at the end. Notes stay."""

    def __init__(self) -> None:
        self._shown = ""

    def __call__(self, task: str, fraction: float, note: str) -> None:
        task = task.removeprefix("hotloop::").replace("::", ".")
        if note:
            self._draw("")
            print(f"{task}: {note}", file=sys.stderr)
        self._draw(f"{task} [{'#' * round(20 * fraction):<20}] {fraction:4.0%}")

    def close(self) -> None:
        self._draw("")

    def _draw(self, line: str) -> None:
        if line != self._shown:
            print(f"\r{line:<{len(self._shown)}}", end="" if line else "\r", file=sys.stderr, flush=True)
            self._shown = line
