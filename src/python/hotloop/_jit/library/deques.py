"""`collections.deque`. It lies in memory as a list does, whose start can move."""

from typing import Any

from hotloop._jit import primitives as p
from hotloop._jit.library import sequences
from hotloop._jit.library.registry import FUNCTIONS, defines

_DEQUE = "collections.deque"


@defines(_DEQUE)
def _deque(iterable: Any = (), maxlen: Any = None) -> Any:
    made = p.new(_DEQUE)
    if maxlen is not None:
        p.require(maxlen >= 0, "ValueError", "maxlen must be non-negative")
        p.limit(made, maxlen)
    for item in iterable:
        _append(made, item)
    return made


@defines(f"get {_DEQUE}.maxlen")
def _maxlen(items: Any) -> Any:
    return p.living(items) - 1 if p.living(items) > 0 else None


@defines(f"{_DEQUE}.append")
def _append(items: Any, item: Any) -> None:
    p.append(items, item)
    if len(items) == p.living(items):
        p.splice(items, 0, 1, 0)


@defines(f"{_DEQUE}.appendleft")
def _append_left(items: Any, item: Any) -> None:
    sequences.insert(items, 0, item)
    if len(items) == p.living(items):
        p.splice(items, len(items) - 1, 1, 0)


def _position(items: Any, index: Any) -> Any:
    position = p.index(index) + len(items) if index < 0 else p.index(index)
    p.require(0 <= position < len(items), "IndexError", "deque index out of range")
    return position


@defines(f"{_DEQUE}.__iter__")
def _items(items: Any) -> Any:
    count = len(items)
    for position in range(count):
        yield p.item(items, position)
        p.require(len(items) == count, "RuntimeError", "deque mutated during iteration")


@defines(f"{_DEQUE}.rotate")
def _rotate(items: Any, n: Any = 1) -> None:
    steps = p.index(n) % max(len(items), 1)
    if 2 * steps <= len(items):
        for _ in range(steps):
            _append_left(items, items.pop())
    else:
        for _ in range(len(items) - steps):
            _append(items, items.popleft())


def _each(add: Any) -> Any:
    def extend(items: Any, others: Any) -> None:
        for item in list(others) if p.kind(others) == _DEQUE else others:
            add(items, item)

    return extend


FUNCTIONS |= {
    f"{_DEQUE}.{name}": FUNCTIONS[f"list.{name}"]
    for name in ("__len__", "__eq__", "__order__", "count", "index", "remove", "reverse")
}
FUNCTIONS |= {
    f"{_DEQUE}.__delitem__": lambda items, index: p.splice(items, _position(items, index), 1, 0),
    f"{_DEQUE}.__getitem__": lambda items, index: p.item(items, _position(items, index)),
    f"{_DEQUE}.__setitem__": lambda items, index, item: p.put_item(items, _position(items, index), item),
    f"{_DEQUE}.clear": lambda items: p.splice(items, 0, len(items), 0),
    f"{_DEQUE}.copy": lambda items: _deque(items, _maxlen(items)),
    f"{_DEQUE}.extend": _each(_append),
    f"{_DEQUE}.extendleft": _each(_append_left),
    f"{_DEQUE}.pop": lambda items: sequences.pop(items, -1),
    f"{_DEQUE}.popleft": lambda items: sequences.pop(items, 0),
}
