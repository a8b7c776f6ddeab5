"""Sets and frozensets. Each operation takes the steps that CPython does, as those decide the order."""

from typing import Any

from hotloop._jit import primitives as p
from hotloop._jit.library.registry import FUNCTIONS, defines
from hotloop._jit.library.tables import discard


def _is_table(items: Any) -> Any:
    return p.kind(items) == "set" or (p.kind(items) == "dict" and p.class_name(items) == "dict")


@defines("set.add")
def _add(table: Any, key: Any) -> None:
    p.insert(table, key)


@defines("set.update")
def _update(table: Any, *others: Any) -> None:
    for items in others:
        is_new = p.filled(table) == 0
        if (
            _is_table(items)
            and len(items) > 0
            and 5 * (p.filled(table) + len(items)) >= 3 * (p.size(table) - 1)
        ):
            p.resize_set(table, 2 * (len(table) + len(items)))
        for key in items:
            p.insert(table, key)
        if (
            p.kind(items) == "set"
            and is_new
            and p.size(items) == p.size(table)
            and p.filled(items) == len(items)
        ):
            p.arrange_like(table, items)


def _made(name: str, *others: Any) -> Any:
    table = p.new(name)
    _update(table, *others)
    return table


@defines("set.copy", "set.union", "set.__or__")
def _union(table: Any, *others: Any) -> Any:
    made = _made(p.class_name(table), table)
    for items in others:
        if items is not table:
            _update(made, items)
    return made


@defines("set.pop")
def _pop(table: Any) -> Any:
    if len(table) == 0:
        raise KeyError("pop from an empty set")
    slot = p.slot_to_pop(table)
    p.remove(table, slot)
    return p.key(table, slot)


def _common(table: Any, other: Any) -> Any:
    made = p.new(p.class_name(table))
    if other is table:
        _update(made, table)
    elif p.kind(other) == "set" and len(other) > len(table):
        _update(made, (key for key in table if key in other))
    else:
        _update(made, (key for key in other if key in table))
    return made


@defines("set.intersection", "set.__and__")
def _intersection(table: Any, *others: Any) -> Any:
    if len(others) == 0:
        return _union(table)
    for other in others:
        table = _common(table, other)
    return table


@defines("set.intersection_update")
def _keep_common(table: Any, *others: Any) -> None:
    common = _intersection(table, *others)
    p.clear(table)
    _update(table, common)
    p.arrange_like(table, common)


@defines("set.difference_update")
def _remove_all(table: Any, *others: Any) -> None:
    for other in others:
        if other is table:
            p.clear(table)
        for key in other:
            discard(table, key)
        if p.filled(table) - len(table) > (p.size(table) - 1) // 4:
            p.resize_set(table, len(table) * (2 if len(table) > 50000 else 4))


@defines("set.difference", "set.__sub__")
def _difference(table: Any, first: Any = (), *others: Any) -> Any:
    made = p.new(p.class_name(table))
    if _is_table(first) and len(table) >> 2 <= len(first):
        _update(made, (key for key in table if key not in first))
    else:
        _update(made, table)
        _remove_all(made, first)
    _remove_all(made, *others)
    return made


@defines("set.symmetric_difference_update")
def _toggle(table: Any, other: Any) -> None:
    if other is table:
        p.clear(table)
    for key in other if _is_table(other) else set(other):
        if key in table:
            discard(table, key)
        else:
            p.insert(table, key)


@defines("set.symmetric_difference", "set.__xor__")
def _symmetric_difference(table: Any, other: Any) -> Any:
    made = _made(p.class_name(table), other)
    _toggle(made, table)
    return made


@defines("set.issubset")
def _is_subset(table: Any, other: Any) -> Any:
    test = other if _is_table(other) else set(other)
    return all(key in test for key in table)


@defines("set.__order__")
def _are_ordered(a: Any, b: Any, relation: Any) -> Any:
    return relation(len(a), len(b)) and (_is_subset(a, b) if len(a) <= len(b) else _is_subset(b, a))


def _in_place(change: Any) -> Any:
    def apply(table: Any, other: Any) -> Any:
        change(table, other)
        return table

    return apply


def _is_frozen(*arguments: Any) -> None:
    p.require(False, "AttributeError", "a frozenset cannot be changed")


_CHANGES = {"or": _update, "and": _keep_common, "sub": _remove_all, "xor": _toggle}
for _name, _change in _CHANGES.items():
    FUNCTIONS[f"set.__i{_name}__"] = _in_place(_change)
    FUNCTIONS[f"frozenset.__i{_name}__"] = FUNCTIONS[f"set.__{_name}__"]
for _name in "add clear discard pop remove update".split():
    FUNCTIONS[f"frozenset.{_name}"] = _is_frozen
for _name in ("difference", "intersection", "symmetric_difference"):
    FUNCTIONS[f"frozenset.{_name}_update"] = _is_frozen
FUNCTIONS |= {
    "frozenset": lambda items=(): _made("frozenset", items),
    "set": lambda items=(): _made("set", items),
    "set.__eq__": lambda a, b: len(a) == len(b) and _is_subset(a, b),
    "set.isdisjoint": lambda table, other: not any(key in table for key in other),
    "set.issuperset": lambda table, other: all(key in table for key in other),
}
