"""Functions that make or consume iterables."""

import math
from typing import Any

from hotloop._jit import primitives as p
from hotloop._jit.library.registry import FUNCTIONS, defines


def by_position(items: Any) -> Any:
    """Something with the same items, which has a length and takes an index."""
    return p.keep(items) if p.kind(items) in ("list", "tuple", "ndarray", "range") else list(items)


def _range_maker(flavour: str) -> Any:
    def make(start: Any, stop: Any = None, step: Any = 1) -> Any:
        return (
            p.make_range(0, start, 1, flavour) if stop is None else p.make_range(start, stop, step, flavour)
        )

    return make


@defines("range.__getitem__")
def _range_item(numbers: Any, index: Any) -> Any:
    if p.kind(index) == "slice":
        first, count, step = p.bounds(index, len(numbers))
        start = numbers.start + first * numbers.step
        return range(start, start + count * step * numbers.step, step * numbers.step)
    position = p.index(index) + len(numbers) if index < 0 else p.index(index)
    p.require(0 <= position < len(numbers), "IndexError", "range object index out of range")
    return numbers.start + position * numbers.step


@defines("range.__contains__")
def _in_range(numbers: Any, x: Any) -> Any:
    is_within = numbers.start <= x < numbers.stop if numbers.step > 0 else numbers.stop < x <= numbers.start
    return is_within and (x - numbers.start) % numbers.step == 0


@defines("contains")
def _contains(items: Any, x: Any) -> bool:
    for item in items:  # noqa: SIM110
        if item == x:
            return True
    return False


@defines("enumerate")
def _enumerate(items: Any, start: Any = 0) -> Any:
    def numbered(kept: Any, position: int) -> Any:
        for item in kept:
            yield position, item
            position += 1

    return numbered(p.keep(items), p.index(start))


@defines("zip")
def _zip(*iterables: Any, strict: bool = False) -> Any:
    def zipped(sequences: Any) -> Any:
        lengths = tuple(len(items) for items in sequences)
        for i in range(min(lengths)):
            for k in p.static(range(len(sequences))):
                p.require(
                    len(sequences[k]) == lengths[k],
                    "NotImplementedError",
                    "a list must keep its length in zip",
                )
            yield tuple(items[i] for items in sequences)
        p.require(
            not strict or min(lengths) == max(lengths), "ValueError", "the arguments of zip differ in length"
        )

    def led_by(leader: int, sequences: Any) -> Any:
        """An iterator is asked for no more items than Python would ask for."""
        before, after = sequences[:leader], sequences[leader:]
        i = 0
        if any(len(items) == 0 for items in before):
            return
        for item in iterables[leader]:
            if any(len(items) <= i for items in after):
                return
            yield *(items[i] for items in before), item, *(items[i] for items in after)
            i += 1  # noqa: SIM113
            if any(len(items) <= i for items in before):
                return

    if p.static(iterables) is None:
        p.refuse("zip needs a constant number of arguments")
    for k in p.static(range(len(iterables))):
        if p.kind(iterables[k]) == "iterator" and p.is_constant(strict) and not strict:
            return led_by(k, tuple(by_position(items) for items in iterables[:k] + iterables[k + 1 :]))
    sequences = tuple(by_position(items) for items in iterables)
    return zipped(sequences)


@defines("reversed")
def _reversed(items: Any) -> Any:
    if p.kind(items) == "range":
        return (x for x in items[::-1])
    sequence = by_position(items)
    return (sequence[i] for i in range(len(sequence) - 1, -1, -1) if i < len(sequence))


@defines("map")
def _map(function: Any, first: Any, *others: Any) -> Any:
    if len(others) == 0:
        return (function(item) for item in first)
    return (function(*items) for items in zip(first, *others, strict=False))


@defines("sum")
def _sum(items: Any, start: Any = 0) -> Any:
    for item in items:
        start = start + item
    return start


@defines("math.prod")
def _prod(items: Any, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start


@defines("math.fsum")
def _fsum(items: Any) -> float:
    total = lost = 0.0
    for item in items:
        term = p.to_float(item)
        after = total + term
        lost += total - after + term if abs(total) >= abs(term) else term - after + total
        total = after
    return total + lost if math.isfinite(total) else total


@defines("any")
def _any(items: Any) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


_NOT_GIVEN = "no default"


def _extreme(is_better: Any) -> Any:
    def find(first: Any, *others: Any, key: Any = None, default: Any = _NOT_GIVEN) -> Any:
        items = p.keep(first) if len(others) == 0 else (first, *others)
        found, best, best_key = False, p.unbound(), p.unbound()
        if key is None and p.kind(items) in ("list", "tuple", "ndarray") and len(items) > 0:
            leader = items[0]
            for item in items:
                if is_better(item, leader):
                    leader = item
            return leader
        for item in () if key is None and p.kind(items) in ("list", "tuple", "ndarray") else items:
            own = item if key is None else key(item)
            if not found or is_better(own, best_key):
                best, best_key = item, own
            found = True
        if not found and not (p.kind(default) == "str" and default == _NOT_GIVEN):
            return default
        p.require(found, "ValueError", "the argument of min or max is empty")
        return best

    return find


@defines("next")
def _next(items: Any, *default: Any) -> Any:
    for item in items:
        return item
    if len(default) == 0:
        raise StopIteration
    return default[0]


@defines("_functools.reduce")
def _reduce(function: Any, items: Any, *initial: Any) -> Any:
    found, result = (True, initial[0]) if len(initial) > 0 else (False, p.unbound())
    for item in items:
        result, found = function(result, item) if found else item, True
    p.require(found, "TypeError", "reduce() of empty iterable with no initial value")
    return result


@defines("itertools.accumulate")
def _accumulate(items: Any, func: Any = None) -> Any:
    found, total = False, p.unbound()
    for item in items:
        total, found = item if not found else total + item if func is None else func(total, item), True
        yield total


@defines("itertools.count")
def _count(start: Any = 0, step: Any = 1) -> Any:
    while True:
        yield start
        start = start + step


@defines("itertools.islice")
def _islice(items: Any, *bounds: Any) -> Any:
    part, position = slice(*bounds), 0
    start, step = part.start or 0, part.step or 1
    p.require(
        start >= 0 and (part.stop or 0) >= 0 and step > 0, "ValueError", "islice takes no negative index"
    )
    for item in () if part.stop == 0 else items:
        if position >= start and (position - start) % step == 0:
            yield item
        position += 1  # noqa: SIM113
        if position == part.stop:
            return


@defines("itertools.chain")
def _chain(*iterables: Any) -> Any:
    for items in iterables:
        yield from items


@defines("itertools.product")
def _product(*iterables: Any, repeat: int = 1) -> Any:
    sequences = tuple(by_position(items) for items in iterables) * p.constant(repeat, "repeat")
    shape = tuple(len(items) for items in sequences)
    return (tuple(sequences[k][positions[k]] for k in range(len(shape))) for positions in p.indices(shape))


def _choices(items: Any, r: int, gap: int) -> Any:
    pool = list(items)
    p.require(r >= 0, "ValueError", "r must be non-negative")
    picks = [k * gap for k in range(r)]
    is_over = r > 0 and picks[-1] >= len(pool)
    while not is_over:
        yield tuple(pool[picks[k]] for k in range(r))
        last = r - 1
        while last >= 0 and picks[last] == len(pool) - 1 - (r - 1 - last) * gap:
            last -= 1
        is_over = last < 0
        for k in range(0 if is_over else r - last):
            picks[last + k] = picks[last] + (1 if k == 0 else k * gap)


@defines("itertools.permutations")
def _permutations(items: Any, r: Any = None) -> Any:
    pool = list(items)
    length = len(pool) if r is None else r
    order = list(range(len(pool)))
    is_over = length > len(pool)
    while not is_over:
        yield tuple(pool[order[k]] for k in range(length))
        # The next in lexical order, after the last of those that start alike.
        order[length:] = order[length:][::-1]
        pivot = len(order) - 2
        while pivot >= 0 and order[pivot] > order[pivot + 1]:
            pivot -= 1
        is_over = pivot < 0
        if not is_over:
            successor = len(order) - 1
            while order[successor] < order[pivot]:
                successor -= 1
            order[pivot], order[successor] = order[successor], order[pivot]
            order[pivot + 1 :] = order[pivot + 1 :][::-1]


@defines("itertools.pairwise")
def _pairwise(items: Any) -> Any:
    sequence = by_position(items)
    return ((sequence[i], sequence[i + 1]) for i in range(len(sequence) - 1))


FUNCTIONS |= {
    "all": lambda items: not any(not item for item in items),
    "filter": lambda function, items: (
        item for item in items if (item if function is None else function(item))
    ),
    "iter": lambda items: (item for item in items),
    "len": lambda items: items.__len__(),
    "max": _extreme(lambda a, b: a > b),
    "min": _extreme(lambda a, b: a < b),
    "prange": _range_maker("prange"),
    "range": _range_maker(""),
    "range.__eq__": lambda a, b: len(a) == len(b) and all(x == y for x, y in zip(a[:2], b[:2], strict=False)),
    "range.__len__": p.size,
    "slice": lambda *parts: p.make_slice(
        *((None, parts[0], None) if len(parts) == 1 else (*parts, None)[:3])
    ),
    "itertools.chain.from_iterable": lambda rows: (item for row in rows for item in row),
    "itertools.combinations": lambda items, r: _choices(items, p.index(r), 1),
    "itertools.combinations_with_replacement": lambda items, r: _choices(items, p.index(r), 0),
    "math.dist": lambda a, b: math.sqrt(sum((float(x) - float(y)) ** 2 for x, y in zip(a, b, strict=True))),
}
