"""Lists and tuples."""

from typing import Any

from hotloop._formula.sequence_functions import bisect
from hotloop._jit import primitives as p
from hotloop._jit.library.registry import FUNCTIONS, defines


def _filled(kind: str, items: Any) -> Any:
    made = p.new(kind)
    for item in items:
        p.append(made, item)
    return made


@defines("tuple")
def _tuple(items: Any = ()) -> Any:
    static = p.static(items)
    return _filled("tuple", items) if static is None else static


@defines("list.__getitem__", "tuple.__getitem__")
def _part(items: Any, index: Any) -> Any:
    start, count, step = p.bounds(index, len(items))
    return _filled(p.kind(items), (items[start + i * step] for i in range(count)))


@defines("list.__setitem__")
def _replace_part(items: Any, index: Any, others: Any) -> None:
    new = list(others)
    start, count, step = p.bounds(index, len(items))
    if step == 1:
        p.splice(items, start, count, len(new))
    else:
        p.require(count == len(new), "ValueError", "an extended slice takes as many items as it has")
    for i in range(len(new)):
        p.put_item(items, start + i * step, p.item(new, i))


@defines("list.pop")
def pop(items: Any, index: Any = -1) -> Any:
    item = items[p.index(index)]
    p.splice(items, index + len(items) if index < 0 else index, 1, 0)
    return item


@defines("list.__delitem__")
def _delete(items: Any, index: Any) -> None:
    if p.kind(index) != "slice":
        pop(items, index)
        return
    start, count, step = p.bounds(index, len(items))
    if step == 1:
        p.splice(items, start, count, 0)
        return
    for i in range(count):
        p.splice(items, start + (count - 1 - i if step > 0 else i) * step, 1, 0)


@defines("list.insert")
def insert(items: Any, index: Any, item: Any) -> None:
    kept = p.keep(item)
    position = max(p.index(index) + len(items), 0) if index < 0 else min(p.index(index), len(items))
    p.splice(items, position, 0, 1)
    p.put_item(items, position, kept)


@defines("list.extend")
def _extend(items: Any, others: Any) -> None:
    for item in others[:] if p.kind(others) == "list" and others is items else others:
        p.append(items, item)


@defines("list.__iadd__")
def _extended(items: Any, others: Any) -> Any:
    _extend(items, others)
    return items


@defines("list.__add__", "tuple.__add__")
def _joined(first: Any, second: Any) -> Any:
    p.require(
        p.kind(first) == p.kind(second),
        "TypeError",
        "can only concatenate a list to a list, or a tuple to a tuple",
    )
    return _filled(p.kind(first), (item for items in (first, second) for item in items))


@defines("list.__mul__", "list.__rmul__", "tuple.__mul__", "tuple.__rmul__")
def _repeated(items: Any, times: Any) -> Any:
    return _filled(p.kind(items), (item for _ in range(times) for item in items))


@defines("list.__imul__")
def _repeated_in_place(items: Any, times: Any) -> Any:
    items[:] = items * times
    return items


@defines("list.index", "tuple.index")
def _index(items: Any, x: Any) -> int:
    position = 0
    for item in items:
        if item == x:
            return position
        position += 1  # noqa: SIM113
    p.require(False, "ValueError", "the value is not in the sequence")
    return -1


@defines("list.reverse")
def _reverse(items: Any) -> None:
    for i in range(len(items) // 2):
        items[i], items[-1 - i] = items[-1 - i], items[i]


@defines("list.__eq__", "tuple.__eq__")
def _are_equal(a: Any, b: Any) -> Any:
    return len(a) == len(b) and all(a[i] == b[i] for i in range(len(a)))


@defines("list.__order__", "tuple.__order__")
def _are_ordered(a: Any, b: Any, relation: Any) -> Any:
    shorter = min(len(a), len(b))
    for i in p.static(range(shorter)) or range(shorter):
        if not a[i] == b[i]:  # noqa: SIM201
            return relation(a[i], b[i])
    return relation(len(a), len(b))


@defines("list.sort")
def _sort(items: Any, *, key: Any = None, reverse: Any = False) -> None:
    """A stable merge sort of positions."""
    keys = items if key is None else [key(item) for item in items]
    for own in keys:
        if p.kind(own) == "number":
            p.require(
                own == own, "NotImplementedError", "NaN has no place in a sorted list; leave it out first"
            )
    count, width = len(items), 1
    order, merged = list(range(count)), list(range(count))
    while width < count:
        for start in range(0, count, 2 * width):
            middle, end = min(start + width, count), min(start + 2 * width, count)
            left, right = start, middle
            for place in range(start, end):
                takes_right = left == middle
                if left < middle and right < end:
                    a, b = p.item(keys, p.item(order, left)), p.item(keys, p.item(order, right))
                    takes_right = bool(a < b if reverse else b < a)
                p.put_item(merged, place, p.item(order, right if takes_right else left))
                left, right = left + (not takes_right), right + takes_right
        for place in range(count):
            p.put_item(order, place, p.item(merged, place))
        width *= 2
    items[:] = (p.item(items, position) for position in order)


@defines("sorted")
def _sorted(items: Any, *, key: Any = None, reverse: Any = False) -> Any:
    made = list(items)
    _sort(made, key=key, reverse=reverse)
    return made


def bisect_left(items: Any, x: Any, lo: Any = 0, hi: Any = None) -> Any:
    return bisect(items, x, False, p.index(lo), hi if hi is None else p.index(hi))


def bisect_right(items: Any, x: Any, lo: Any = 0, hi: Any = None) -> Any:
    return bisect(items, x, True, p.index(lo), hi if hi is None else p.index(hi))


def _rise(heap: Any, item: Any, position: int, top: int) -> None:
    while position > top and item < heap[(position - 1) >> 1]:
        heap[position] = heap[(position - 1) >> 1]
        position = (position - 1) >> 1
    heap[position] = item


def _sink(heap: Any, item: Any, top: int) -> None:
    """Down to a leaf and up again, which leaves equal items where CPython does."""
    position = top
    while 2 * position + 1 < len(heap):
        child = 2 * position + 1
        if child + 1 < len(heap) and not heap[child] < heap[child + 1]:
            child += 1
        heap[position], position = heap[child], child
    _rise(heap, item, position, top)


@defines("_heapq.heappush")
def _heappush(heap: Any, item: Any) -> None:
    heap.append(item)
    _rise(heap, heap[-1], len(heap) - 1, 0)


@defines("_heapq.heapreplace")
def _heapreplace(heap: Any, item: Any) -> Any:
    least = heap[0]
    _sink(heap, p.keep(item), 0)
    return least


@defines("_heapq.heappop")
def _heappop(heap: Any) -> Any:
    last = heap.pop()
    return _heapreplace(heap, last) if len(heap) > 0 else last


@defines("_heapq.heappushpop")
def _heappushpop(heap: Any, item: Any) -> Any:
    return _heapreplace(heap, item) if len(heap) > 0 and heap[0] < item else item


@defines("_heapq.heapify")
def _heapify(heap: Any) -> None:
    for top in range(len(heap) // 2 - 1, -1, -1):
        _sink(heap, heap[top], top)


FUNCTIONS |= {f"{kind}.__len__": p.size for kind in ("list", "tuple")}
FUNCTIONS |= {
    f"{kind}.count": lambda items, x: sum(1 for item in items if item == x) for kind in ("list", "tuple")
}
FUNCTIONS |= {
    "list": lambda items=(): _filled("list", items),
    "list.append": p.append,
    "list.clear": p.clear,
    "list.copy": lambda items: items[:],
    "list.remove": lambda items, x: p.splice(items, _index(items, x), 1, 0),
    "tuple_of_any_length": lambda items: _filled("tuple", items),
    "heapq.nlargest": lambda n, iterable, key=None: _sorted(iterable, key=key, reverse=True)[: max(n, 0)],
    "heapq.nsmallest": lambda n, iterable, key=None: _sorted(iterable, key=key)[: max(n, 0)],
    "_bisect.bisect_left": bisect_left,
    "_bisect.bisect_right": bisect_right,
    "_bisect.insort_left": lambda items, x: items.insert(bisect_left(items, x), x),
    "_bisect.insort_right": lambda items, x: items.insert(bisect_right(items, x), x),
}
