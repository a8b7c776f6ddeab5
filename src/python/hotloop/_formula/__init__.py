"""Turns a Python callable into the tree that the C++ library compiles (hotloop/formula/tree.hpp)."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hotloop._formula.capture import Program, Slot, Snapshot, program_of, stored_form
from hotloop._native import native

__all__ = ["Slot", "Snapshot", "native_function", "of_numbers", "stored_form"]

_MOST_REMEMBERED = 64
_recent: list[tuple[Program, Any]] = []
_lock = threading.Lock()


def native_function(
    function: Any,
    names: Sequence[str],
    arguments: Iterable[object],
    keywords: Mapping[str, object],
    seen: Any = None,
) -> Any:
    """The library's `Function` for a call, as things stand now. `names` are those of the call's slots."""
    program = program_of(function, arguments, keywords, seen)
    with _lock:
        position = next((i for i, (known, _) in enumerate(_recent) if known == program), None)
        entry = (
            (program, native.formula.Function(*program, names)) if position is None else _recent.pop(position)
        )
        _recent.insert(0, entry)
        del _recent[_MOST_REMEMBERED:]
    return entry[1]


def of_numbers(function: Any, count: int, seen: Any = None) -> Any:
    """The same for a plain call with `count` numbers, such as an activation or a loss."""
    return native_function(
        function, [f"argument {i + 1}" for i in range(count)], map(Slot, range(count)), {}, seen
    )
