"""Dicts, with `defaultdict` and `Counter`."""

from typing import Any

from hotloop._jit import primitives as p
from hotloop._jit.library.registry import FUNCTIONS, defines

_DEFAULTDICT, _COUNTER = "collections.defaultdict", "collections.Counter"


def _positions(table: Any) -> Any:
    count = len(table)
    for position in range(p.size(table)):
        if p.is_living(table, position):
            yield position
            p.require(len(table) == count, "RuntimeError", "a dict or set changed size during iteration")
            p.require(position < p.size(table), "RuntimeError", "the keys changed during iteration")


def _view(pick: Any, is_of_keys: bool = False) -> Any:
    def make(table: Any) -> Any:
        def run(consumer: Any) -> None:
            for position in _positions(table):
                p.yield_to(consumer, pick(table, position))

        return p.view(run, table, is_of_keys)

    return make


@defines("view.__contains__")
def _is_in_view(view: Any, x: Any) -> Any:
    table, is_of_keys = p.viewed(view)
    return x in table if is_of_keys else any(item == x for item in view)


def _position(table: Any, key: Any) -> Any:
    position = p.find(table, key)
    if position < 0:
        raise KeyError(key)
    return position


@defines("dict.__delitem__", "set.remove")
def _remove(table: Any, key: Any) -> None:
    p.remove(table, _position(table, key))


@defines("set.discard", f"{_COUNTER}.__delitem__")
def discard(table: Any, key: Any) -> None:
    position = p.find(table, key)
    if position >= 0:
        p.remove(table, position)


@defines("dict.__setitem__")
def _set_item(table: Any, key: Any, value: Any) -> None:
    kept = p.keep(value)
    p.put_item(table, p.insert(table, key), kept)


@defines("dict.get")
def _get(table: Any, key: Any, default: Any = None) -> Any:
    position = p.find(table, key)
    return default if position < 0 else p.item(table, position)


def _get_or_make(table: Any, key: Any, make: Any) -> Any:
    position = p.find(table, key)
    if position < 0:
        value = p.keep(make())
        position = p.insert(table, key)
        p.put_item(table, position, value)
    return p.item(table, position)


@defines("dict.pop")
def _pop(table: Any, key: Any, *default: Any) -> Any:
    if len(default) > 0 and key not in table:
        return default[0]
    position = _position(table, key)
    p.remove(table, position)
    return p.item(table, position)


@defines("dict.popitem")
def _pop_last(table: Any) -> Any:
    if len(table) == 0:
        raise KeyError("popitem(): dictionary is empty")
    position = p.size(table) - 1
    while not p.is_living(table, position):
        position -= 1
    p.remove(table, position)
    return p.key(table, position), p.item(table, position)


@defines("dict.update")
def _update(table: Any, others: Any = (), /, **named: Any) -> None:
    for key, value in others.items() if p.kind(others) == "dict" else others:
        table[key] = value
    for name in named:
        table[name] = named[name]


@defines("dict.__ior__")
def _updated(table: Any, others: Any = (), /, **named: Any) -> Any:
    _update(table, others, **named)
    return table


@defines("dict.copy")
def _copy(table: Any) -> Any:
    name = p.class_name(table)
    return _updated(p.new_defaultdict(p.factory(table)) if name == _DEFAULTDICT else p.new(name), table)


def _counting(sign: int) -> Any:
    def count(counter: Any, items: Any = ()) -> None:
        for key, amount in items.items() if p.kind(items) == "dict" else ((key, 1) for key in items):
            counter[key] = counter[key] + amount if sign > 0 else counter[key] - amount

    return count


@defines(_COUNTER)
def _counter(items: Any = ()) -> Any:
    made = p.new(_COUNTER)
    _counting(1)(made, items)
    return made


@defines(f"{_COUNTER}.most_common")
def _most_common(counter: Any, n: Any = None) -> Any:
    ordered = sorted(counter.items(), key=lambda entry: entry[1], reverse=True)
    return ordered if n is None else ordered[: max(n, 0)]


def _combining(rule: Any) -> Any:
    def combine(a: Any, b: Any) -> Any:
        made = p.new(_COUNTER)
        for key in (key for counter in (a, b) for key in counter):
            if (count := rule(a[key], b[key])) > 0:
                made[key] = count
        return made

    return combine


def _in_place(combine: Any) -> Any:
    def change(a: Any, b: Any) -> Any:
        result = combine(a, b)
        a.clear()
        return _updated(a, result)

    return change


def _are_equal(a: Any, b: Any) -> Any:
    if p.class_name(a) == p.class_name(b) == _COUNTER:
        return all(a[key] == b[key] for counter in (a, b) for key in counter)
    return len(a) == len(b) and all(key in b and a[key] == b[key] for key in a)


for _kind in ("dict", "set"):
    FUNCTIONS[f"{_kind}.__len__"] = p.living
    FUNCTIONS[f"{_kind}.__contains__"] = lambda table, key: p.find(table, key) >= 0
    FUNCTIONS[f"{_kind}.__iter__"] = lambda table: (p.key(table, position) for position in _positions(table))
    FUNCTIONS[f"{_kind}.clear"] = p.clear
for _name, _rule in {"add": lambda a, b: a + b, "sub": lambda a, b: a - b, "or": max, "and": min}.items():
    FUNCTIONS[f"{_COUNTER}.__{_name}__"] = _combining(_rule)
    FUNCTIONS[f"{_COUNTER}.__i{_name}__"] = _in_place(_combining(_rule))
FUNCTIONS |= {
    "dict": lambda others=(), /, **named: _updated(p.new("dict"), others, **named),
    "dict.__eq__": _are_equal,
    "dict.__getitem__": lambda table, key: p.item(table, _position(table, key)),
    "dict.__or__": lambda table, other: _updated(_copy(table), other),
    "dict.fromkeys": lambda keys, value=None: {key: value for key in keys},  # noqa: C420
    "dict.items": _view(lambda table, position: (p.key(table, position), p.item(table, position))),
    "dict.keys": _view(p.key, True),
    "dict.setdefault": lambda table, key, default=None: _get_or_make(table, key, lambda: default),
    "dict.values": _view(p.item),
    "view.__len__": lambda view: len(p.viewed(view)[0]),
    _DEFAULTDICT: lambda factory, others=(): _updated(p.new_defaultdict(factory), others),
    f"{_DEFAULTDICT}.__getitem__": lambda table, key: _get_or_make(table, key, p.factory(table)),
    f"{_COUNTER}.__getitem__": lambda counter, key: _get(counter, key, 0),
    f"{_COUNTER}.__order__": lambda a, b, relation: p.refuse(
        "Counters cannot be ordered; compare their counts"
    ),
    f"{_COUNTER}.elements": lambda counter: (key for key, count in counter.items() for _ in range(count)),
    f"{_COUNTER}.subtract": _counting(-1),
    f"{_COUNTER}.total": lambda counter: sum(counter.values()),
    f"{_COUNTER}.update": _counting(1),
}
