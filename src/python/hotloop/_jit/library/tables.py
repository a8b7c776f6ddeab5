"""Dicts and sets. A set keeps the order of insertion too."""

from typing import Any

from hotloop._jit import primitives as p
from hotloop._jit.library.registry import FUNCTIONS, defines


def _positions(table: Any) -> Any:
    count = len(table)
    for position in range(p.size(table)):
        if p.is_living(table, position):
            yield position
            p.require(len(table) == count, "RuntimeError", "a dict or set changed size during iteration")
            p.require(position < p.size(table), "RuntimeError", "the keys changed during iteration")


@defines("dict.__iter__", "dict.keys", "set.__iter__")
def _keys(table: Any) -> Any:
    return (p.key(table, position) for position in _positions(table))


def _position(table: Any, key: Any) -> Any:
    position = p.find(table, key)
    if position < 0:
        raise KeyError(key)
    return position


@defines("dict.__setitem__")
def _set_item(table: Any, key: Any, value: Any) -> None:
    kept = p.keep(value)
    p.put_item(table, p.insert(table, key), kept)


@defines("dict.get")
def _get(table: Any, key: Any, default: Any = None) -> Any:
    position = p.find(table, key)
    return default if position < 0 else p.item(table, position)


@defines("dict.setdefault")
def _setdefault(table: Any, key: Any, default: Any = None) -> Any:
    if key not in table:
        table[key] = default
    return table[key]


@defines("dict.pop")
def _pop(table: Any, key: Any, *default: Any) -> Any:
    if len(default) > 0 and key not in table:
        return default[0]
    value = table[key]
    del table[key]
    return value


@defines("dict.update")
def _update(table: Any, others: Any = (), **named: Any) -> None:
    for key, value in others.items() if p.kind(others) == "dict" else others:
        table[key] = value
    for name in named:
        table[name] = named[name]


@defines("dict", "dict.copy")
def _dict(others: Any = (), **named: Any) -> Any:
    table = p.new("dict")
    _update(table, others, **named)
    return table


@defines("set.add")
def _add(table: Any, key: Any) -> None:
    p.insert(table, key)


@defines("set.discard")
def _discard(table: Any, key: Any) -> None:
    position = p.find(table, key)
    if position >= 0:
        p.remove(table, position)


@defines("set.update")
def _add_all(table: Any, *others: Any) -> None:
    for items in others:
        for key in items:
            p.insert(table, key)


@defines("set", "set.copy")
def _set(items: Any = ()) -> Any:
    table = p.new("set")
    _add_all(table, items)
    return table


@defines("set.pop")
def _pop_any(table: Any) -> Any:
    for position in range(p.size(table)):
        if p.is_living(table, position):
            p.remove(table, position)
            return p.key(table, position)
    raise KeyError("pop from an empty set")


@defines("set.union", "set.__or__")
def _union(table: Any, *others: Any) -> Any:
    made = set(table)
    for items in others:
        _add_all(made, items)
    return made


def _searchable(items: Any) -> Any:
    return items if p.kind(items) in ("set", "dict") else set(items)


def _filtered(is_wanted: bool) -> Any:
    def filtered(table: Any, *others: Any) -> Any:
        tests = tuple(_searchable(items) for items in others)
        return {key for key in table if all((key in test) == is_wanted for test in tests)}

    return filtered


def _in_place(operation: Any) -> Any:
    def change(table: Any, other: Any) -> Any:
        result = operation(table, other)
        p.clear(table)
        _add_all(table, result)
        return table

    return change


@defines("set.__ior__")
def _united(table: Any, other: Any) -> Any:
    _add_all(table, other)
    return table


@defines("set.issubset")
def _is_subset(table: Any, other: Any) -> Any:
    test = _searchable(other)
    return all(key in test for key in table)


@defines("set.__order__")
def _are_ordered(a: Any, b: Any, relation: Any) -> Any:
    return relation(len(a), len(b)) and (_is_subset(a, b) if len(a) <= len(b) else _is_subset(b, a))


_intersection, _difference = _filtered(True), _filtered(False)
for _kind in ("dict", "set"):
    FUNCTIONS[f"{_kind}.__len__"] = p.living
    FUNCTIONS[f"{_kind}.__contains__"] = lambda table, key: p.find(table, key) >= 0
    FUNCTIONS[f"{_kind}.clear"] = p.clear
FUNCTIONS |= dict.fromkeys(
    ("dict.__delitem__", "set.remove"), lambda table, key: p.remove(table, _position(table, key))
)
FUNCTIONS |= dict.fromkeys(("set.intersection", "set.__and__"), _intersection)
FUNCTIONS |= dict.fromkeys(("set.difference", "set.__sub__"), _difference)
FUNCTIONS |= dict.fromkeys(
    ("set.symmetric_difference", "set.__xor__"), lambda a, b: _union(_difference(a, b), _difference(b, a))
)
FUNCTIONS |= {
    "dict.__eq__": lambda a, b: len(a) == len(b) and all(key in b and a[key] == b[key] for key in a),
    "dict.__getitem__": lambda table, key: p.item(table, _position(table, key)),
    "dict.fromkeys": lambda keys, value=None: {key: value for key in keys},  # noqa: C420
    "dict.items": lambda table: ((p.key(table, i), p.item(table, i)) for i in _positions(table)),
    "dict.values": lambda table: (p.item(table, position) for position in _positions(table)),
    "set.__eq__": lambda a, b: len(a) == len(b) and _is_subset(a, b),
    "set.__iand__": _in_place(_intersection),
    "set.__isub__": _in_place(_difference),
    "set.__ixor__": _in_place(FUNCTIONS["set.__xor__"]),
    "set.isdisjoint": lambda table, other: not any(key in table for key in other),
    "set.issuperset": lambda table, other: all(key in table for key in other),
}
