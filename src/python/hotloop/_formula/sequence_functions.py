"""Library functions of lists and small arrays, written in the compiled subset itself."""

import math
from typing import Any

import numpy as np

from hotloop._formula.markers import Refusal, reduced

_NOT_FLOATS = Refusal("a local NumPy array holds floats; use a list for other types")
_NOT_A_LIST = Refusal("only a list can be sorted; wrap the array in list()")
_NOT_A_VECTOR = Refusal("this function takes an array of one dimension here")


def merged(first: Any, second: Any) -> Any:
    result = dict(first)
    for key in second:
        result[key] = second[key]
    return result


def _map(function: Any, *sequences: Any) -> Any:
    return (function(*items) for items in zip(*sequences, strict=False))


def _next(iterator: Any, *default: Any) -> Any:
    for item in iterator:
        return item
    if not default:
        raise ValueError("the iterator is empty")
    return default[0]


def _sorted(values: Any, key: Any = None, reverse: bool = False) -> Any:
    items = [(value if key is None else key(value), value) for value in reduced(values)]
    for end in range(len(items) - 1, 0, -1):
        for i in range(end):
            if items[i][0] < items[i + 1][0] if reverse else items[i + 1][0] < items[i][0]:
                items[i], items[i + 1] = items[i + 1], items[i]
    return [value for _, value in items]


def _dist(p: Any, q: Any) -> float:
    return math.hypot(0.0, *[a - b for a, b in zip(p, q, strict=True)])


def bisect(values: Any, x: Any, right: bool, low: Any = 0, end: Any = None) -> Any:
    high = len(values) if end is None else end
    while low < high:
        middle = (low + high) // 2
        if not x < values[middle] if right else values[middle] < x:
            low = middle + 1
        else:
            high = middle
    return low


def _searchsorted(a: Any, v: Any, side: str = "left") -> int:
    return len(a) if math.isnan(v) else bisect(a, v, side == "right")


def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    x = float(x)
    if math.isnan(x):
        return x
    if x < xp[0]:
        return float(fp[0] if left is None else left)
    if x >= xp[-1]:
        return float(fp[-1] if right is None or x == xp[-1] else right)
    i = bisect(xp, x, True) - 1
    x0, y0 = float(xp[i]), float(fp[i])
    with np.errstate(all="ignore"):
        return y0 if x == x0 else (fp[i + 1] - y0) / (xp[i + 1] - x0) * (x - x0) + y0


def _polyval(p: Any, x: Any) -> Any:
    total = 0
    for coefficient in p:
        total = total * x + coefficient
    return total


def _reduce(function: Any, values: Any, *initial: Any) -> Any:
    items = [*initial, *values]
    result = items[0]
    for item in items[1:]:
        result = function(result, item)
    return result


def _is_number(x: Any) -> bool:
    return isinstance(x, (int, float))


def _linspace(start: Any, stop: Any, num: int = 50) -> Any:
    step = (stop - start) / max(num - 1, 1)
    return np.array([float(stop) if 0 < i == num - 1 else i * step + start for i in range(num)])


def _position_of_best(values: Any, sign: int) -> int:
    best = 0
    for i in range(1, len(values)):
        is_better = values[i] > values[best] if sign > 0 else values[i] < values[best]
        if not math.isnan(values[best]) and (is_better or math.isnan(values[i])):
            best = i
    return best


def _fold(function: Any, values: Any) -> Any:
    result = values[0]
    for value in values:
        result = function(result, value)
    return result


def _filled(shape: Any, value: float, dtype: Any = float) -> Any:
    if dtype not in (float, np.float64, "float", "float64"):
        return _NOT_FLOATS
    if isinstance(shape, int):
        return np.array([value] * shape)
    if len(shape) == 1:
        return _filled(shape[0], value)
    return np.array([_filled(shape[1:], value) for _ in range(shape[0])])


def _prod(values: Any, start: Any = 1) -> Any:
    for value in reduced(values):
        start = start * value
    return start


def _two_sum(a: float, b: float) -> tuple[float, float]:
    """The rounded sum and its rounding error."""
    total = a + b
    return total, (a - total + b if abs(a) >= abs(b) else b - total + a)


def _fsum(values: Any) -> float:
    """In three times the precision. Python's is exact, so a sum that cancels beyond that is an error."""
    high = middle = low = error = 0.0
    for value in reduced(values):
        high, lost = _two_sum(high, float(value))
        middle, lost = _two_sum(middle, lost)
        low, lost = _two_sum(low, lost)
        error += abs(lost)
    if not math.isfinite(high):
        return high
    high, middle = _two_sum(high, middle)
    total = high + (middle + low)
    if error > 1e-17 * abs(total):
        raise ValueError("the terms of fsum cancel in more digits than compiled code keeps")
    return total


def _flat(a: Any) -> Any:
    a = reduced(a)
    is_flat = a.ndim == 1 if isinstance(a, np.ndarray) else len(a) == 0 or _is_number(a[0])
    return a if is_flat else [x for row in a for x in _flat(row)]


def _vector(a: Any) -> Any:
    """For functions that would go along one axis of a matrix."""
    return np.asarray(a) if _is_number(a[0]) else _NOT_A_VECTOR


def _shape(a: Any) -> Any:
    return np.asarray(a).shape if isinstance(_flat(a)[0], float) else _NOT_FLOATS


def _arange(start: Any, stop: Any = None, step: Any = 1) -> Any:
    if stop is None:
        start, stop = 0, start
    if isinstance(start + stop + step, int):
        return np.array(range(start, stop, step))
    return np.array(
        [start + i * ((start + step) - start) + 0.0 for i in range(math.ceil((stop - start) / step))]
    )


def _mean(a: Any) -> Any:
    return np.sum(a) / len(_flat(a))


def _variance(a: Any, *, ddof: int = 0) -> Any:
    mean = _mean(a)
    return sum((x - mean) ** 2 for x in _flat(a)) / (len(_flat(a)) - ddof)


def _running_sums(a: Any) -> Any:
    sums = [np.int64(0)]
    for x in _flat(a):
        sums.append(sums[-1] + x)
    return np.array(sums[1:])


def _cross(a: Any, b: Any) -> Any:
    (a0, a1, a2), (b0, b1, b2) = _vector(a), _vector(b)
    return np.array([a1 * b2 - a2 * b1, a2 * b0 - a0 * b2, a0 * b1 - a1 * b0])


def _product(*sequences: Any) -> Any:
    if not sequences:
        return [()]
    others = _product(*sequences[1:])
    return [(x, *rest) for x in sequences[0] for rest in others]


def _put(values: Any, others: Any) -> None:
    for i in range(len(values)):
        values[i] = others[i]


OF_ARRAYS: dict[str, Any] = {
    "all": lambda a: bool(a) if _is_number(a) else all(_flat(a)),
    "any": lambda a: bool(a) if _is_number(a) else any(_flat(a)),
    "argmax": lambda a: _position_of_best(_flat(a), 1),
    "argmin": lambda a: _position_of_best(_flat(a), -1),
    "cumsum": _running_sums,
    "max": lambda a: _fold(np.maximum, _flat(a)),
    "mean": _mean,
    "min": lambda a: _fold(np.minimum, _flat(a)),
    "prod": lambda a: _prod(_flat(a), np.int64(1)),
    "std": lambda a, *, ddof=0: math.sqrt(_variance(a, ddof=ddof)),
    "var": _variance,
}
METHODS: dict[str, Any] = {
    "reverse": lambda values: _put(values, values[::-1]),
    "sort": lambda values, *, key=None, reverse=False: _put(
        values, _sorted(values, key, reverse) if isinstance(values, list) else _NOT_A_LIST
    ),
    "tolist": lambda a: [x.item() for x in _vector(a)],
}
FUNCTIONS: dict[str, Any] = {
    **{f"numpy.{name}": function for name, function in OF_ARRAYS.items()},
    "map": _map,
    "next": _next,
    "sorted": _sorted,
    "_bisect.bisect_left": lambda a, x: bisect(a, x, False),
    "_bisect.bisect_right": lambda a, x: bisect(a, x, True),
    "_functools.reduce": _reduce,
    "itertools.count": lambda start=0: iter(range(start, 2**62)),
    "itertools.pairwise": lambda a: zip(a, a[1:], strict=False),  # noqa: RUF007
    "itertools.product": lambda *sequences: iter(_product(*sequences)),
    "math.dist": _dist,
    "math.fsum": _fsum,
    "math.prod": _prod,
    "numpy.amax": OF_ARRAYS["max"],
    "numpy.amin": OF_ARRAYS["min"],
    "numpy.arange": _arange,
    "numpy.asarray": lambda a: a if isinstance(a, (int, float, np.ndarray)) else np.array(a),
    "numpy.cross": _cross,
    "numpy.diff": lambda a: _vector(a)[1:] - _vector(a)[:-1],
    "numpy.empty": lambda shape, dtype=float: _filled(shape, 0.0, dtype),
    "numpy.empty_like": lambda a: _filled(_shape(a), 0.0),
    "numpy.full": lambda shape, value: _filled(shape, value) if isinstance(value, float) else _NOT_FLOATS,
    "numpy.interp": _interp,
    "numpy.linalg.norm": lambda a: math.sqrt(sum(float(x) * x for x in _flat(a))),
    "numpy.linspace": _linspace,
    "numpy.ones": lambda shape, dtype=float: _filled(shape, 1.0, dtype),
    "numpy.ones_like": lambda a: _filled(_shape(a), 1.0),
    "numpy.polyval": _polyval,
    "numpy.searchsorted": _searchsorted,
    "numpy.zeros": lambda shape, dtype=float: _filled(shape, 0.0, dtype),
    "numpy.zeros_like": lambda a: _filled(_shape(a), 0.0),
}
