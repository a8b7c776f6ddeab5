"""Library functions that are plain enough to be written in the compiled subset itself."""

import dataclasses
import functools
import math
import os
import sys
import types
from typing import Any

import numpy as np

_STANDARD = os.path.dirname(os.__file__)
_LIBRARIES = sys.stdlib_module_names | {"numpy", "scipy", "pandas", "xarray", "dask", "jax", "torch", "cupy"}
_SCIPY_SPECIAL = {"erf": "math.erf", "erfc": "math.erfc", "gamma": "math.gamma", "gammaln": "math.lgamma"}
_WRAPPERS = {"numba": "py_func", "numpy": "pyfunc", "hotloop": "__wrapped__"}
_CACHED = type(functools.cache(len))


FLOAT_INFO = types.SimpleNamespace(
    epsilon=sys.float_info.epsilon, min=sys.float_info.min, max=sys.float_info.max
)


@dataclasses.dataclass
class Refusal:
    """Code that can reach one of these is refused."""

    advice: str


_NOT_FLOATS = Refusal("a local NumPy array holds floats; use a list for other types")


def is_from_library(thing: Any) -> bool:
    module = getattr(thing, "__module__", None) or "__main__"
    package = module.partition(".")[0]
    # Before Python 3.12, make_dataclass puts its classes in `types`.
    if package not in _LIBRARIES or (module == "types" and dataclasses.is_dataclass(thing)):
        return False
    # A user's own file may have the name of a standard module.
    return getattr(sys.modules.get(package), "__file__", _STANDARD).startswith(_STANDARD) or (
        package not in sys.stdlib_module_names
    )


def wrapped_attribute(function: Any) -> str | None:
    """Where the plain function is, in a decorator that only makes it faster or applies it to arrays."""
    if isinstance(function, _CACHED):
        return "__wrapped__"
    attribute = _WRAPPERS.get(type(function).__module__.partition(".")[0])
    return attribute if attribute and hasattr(function, attribute) else None


def name_of(function: Any) -> str:
    """Such as "abs", "math.exp" or "numpy.exp"."""
    name = getattr(function, "__name__", type(function).__name__)
    if isinstance(function, np.ufunc):
        if vars(np).get(name) is function:
            return f"numpy.{name}"
        is_scipys = getattr(sys.modules.get("scipy.special"), name, None) is function
        return _SCIPY_SPECIAL.get(name, f"scipy.special.{name}") if is_scipys else f"ufunc {name}"
    owner = getattr(function, "__self__", None)
    if not isinstance(function, type) and not isinstance(owner, types.ModuleType | types.NoneType):
        return f"{type(owner).__name__}.{name}"
    module = getattr(function, "__module__", None)
    return name if module == "builtins" else f"{module}.{name}"


def merged(first: Any, second: Any) -> Any:
    result = dict(first)
    for key in second:
        result[key] = second[key]
    return result


def _map(function: Any, *sequences: Any) -> Any:
    return [function(*items) for items in zip(*sequences, strict=False)]


def _sorted(values: Any, key: Any = None, reverse: bool = False) -> Any:
    items = [(value if key is None else key(value), value) for value in values]
    for end in range(len(items) - 1, 0, -1):
        for i in range(end):
            if items[i][0] < items[i + 1][0] if reverse else items[i + 1][0] < items[i][0]:
                items[i], items[i + 1] = items[i + 1], items[i]
    return [value for _, value in items]


def _isclose(a: Any, b: Any, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> Any:
    return a == b or (math.isfinite(a - b) and abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


def _numpy_isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    return a == b or (math.isfinite(b) and abs(a - b) <= atol + rtol * abs(b))


def _prod(values: Any, start: Any = 1) -> Any:
    for value in values:
        start = start * value
    return start


def _fsum(values: Any) -> float:
    total = lost = 0.0
    for value in values:
        after = total + value
        lost += total - after + value if abs(total) >= abs(value) else value - after + total
        total = after
    return total + lost if math.isfinite(total) else total


def _factorial(n: int) -> Any:
    if n < 0:
        raise ValueError("factorial of a negative number")
    return _prod(range(2, n + 1))


def _gcd(a: int, b: int) -> int:
    while b:
        a, b = b, a % b
    return abs(a)


def _lcm(a: int, b: int) -> int:
    return abs(a // _gcd(a, b) * b) if a and b else 0


def _comb(n: int, k: int) -> int:
    if n < 0 or k < 0:
        raise ValueError("comb of a negative number")
    ways = 1 if k <= n else 0
    for i in range(1, min(k, n - k) + 1):
        shared = _gcd(ways, i)
        ways = ways // shared * ((n - i + 1) // (i // shared))
    return ways


def _isqrt(n: int) -> int:
    if n < 0:
        raise ValueError("isqrt of a negative number")
    root, lower = n, n // 2 + n % 2
    while lower < root:
        root, lower = lower, (lower + n // lower) // 2
    return root


def _dist(p: Any, q: Any) -> float:
    return math.hypot(0.0, *[a - b for a, b in zip(p, q, strict=True)])


def _bisect(values: Any, x: Any, right: bool) -> int:
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) // 2
        if not x < values[middle] if right else values[middle] < x:
            low = middle + 1
        else:
            high = middle
    return low


def _searchsorted(a: Any, v: Any, side: str = "left") -> int:
    return len(a) if math.isnan(v) else _bisect(a, v, side == "right")


def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    if math.isnan(x):
        return x
    if x < xp[0]:
        return float(fp[0] if left is None else left)
    if x >= xp[-1]:
        return float(fp[-1] if right is None or x == xp[-1] else right)
    i = _bisect(xp, x, True) - 1
    return float(fp[i]) if x == xp[i] else (fp[i + 1] - fp[i]) / (xp[i + 1] - xp[i]) * (x - xp[i]) + fp[i]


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


def _nan_to_num(x: Any, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if math.isfinite(x):
        return x
    if math.isnan(x):
        return float(nan)
    limit = posinf if x > 0 else neginf
    # The largest float of the width in use: 1e39 is infinite in float32.
    largest = 3.4028234663852886e38 if math.isinf(math.copysign(1e39, x)) else 1.7976931348623157e308
    return math.copysign(largest, x) if limit is None else float(limit)


def _frexp(x: Any) -> Any:
    exponent = 0
    while math.isfinite(x) and x != 0 and not 0.5 <= abs(x) < 1:
        x, exponent = (x / 2, exponent + 1) if abs(x) >= 1 else (x * 2, exponent - 1)
    return float(x), exponent


def _ldexp(x: Any, n: int) -> Any:
    return x * 2.0 ** (n // 2) * 2.0 ** (n - n // 2)


def _ulp(size: Any) -> Any:
    above = math.nextafter(size, math.inf)
    return size - math.nextafter(size, 0) if math.isinf(above) else above - size


def _perm(n: int, k: Any = None) -> Any:
    return _factorial(n) if k is None else 0 if k > n >= 0 else _comb(n, k) * _factorial(k)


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


def _logaddexp(a: Any, b: Any) -> Any:
    return a + math.log(2) if a == b else np.maximum(a, b) + math.log1p(math.exp(-abs(a - b)))


def _filled(shape: Any, value: float, dtype: Any = float) -> Any:
    if dtype not in (float, np.float64, "float", "float64"):
        return _NOT_FLOATS
    if isinstance(shape, int):
        return np.array([value] * shape)
    if len(shape) == 1:
        return _filled(shape[0], value)
    return np.array([_filled(shape[1:], value) for _ in range(shape[0])])


# A unary plus refuses a sequence, which Python would compare as a whole and NumPy item by item.
WRITTEN_IN_PYTHON: dict[str, Any] = {
    "map": _map,
    "sorted": _sorted,
    "_bisect.bisect_left": lambda a, x: _bisect(a, x, False),
    "_bisect.bisect_right": lambda a, x: _bisect(a, x, True),
    "_functools.reduce": _reduce,
    "math.comb": _comb,
    "math.dist": _dist,
    "math.factorial": _factorial,
    "math.frexp": _frexp,
    "math.fsum": _fsum,
    "math.gcd": _gcd,
    "math.isclose": _isclose,
    "math.isqrt": _isqrt,
    "math.lcm": _lcm,
    "math.ldexp": _ldexp,
    "math.perm": _perm,
    "math.prod": _prod,
    "math.ulp": lambda x: abs(x) if not math.isfinite(x) else _ulp(abs(x)),
    "numpy.all": lambda a: bool(a) if _is_number(a) else all(a),
    "numpy.amax": lambda a: _fold(np.maximum, a),
    "numpy.amin": lambda a: _fold(np.minimum, a),
    "numpy.any": lambda a: bool(a) if _is_number(a) else any(a),
    "numpy.argmax": lambda a: _position_of_best(a, 1),
    "numpy.argmin": lambda a: _position_of_best(a, -1),
    "numpy.asarray": lambda a: a if isinstance(a, (int, float, np.ndarray)) else np.array(a),
    "numpy.bitwise_and": lambda a, b: a & b,
    "numpy.bitwise_or": lambda a, b: a | b,
    "numpy.bitwise_xor": lambda a, b: a ^ b,
    "numpy.dot": lambda a, b: sum(x * y for x, y in zip(a, b, strict=True)),
    "numpy.empty": lambda shape, dtype=float: _filled(shape, 0.0, dtype),
    "numpy.equal": lambda a, b: +a == +b,
    "numpy.fix": np.trunc,
    "numpy.frexp": _frexp,
    "numpy.gcd": _gcd,
    "numpy.greater": lambda a, b: +a > +b,
    "numpy.greater_equal": lambda a, b: +a >= +b,
    "numpy.heaviside": lambda x, at_zero: x if math.isnan(x) else float(at_zero if x == 0 else x > 0),
    "numpy.interp": _interp,
    "numpy.invert": lambda a: not a if isinstance(a, bool) else ~a,
    "numpy.isclose": _numpy_isclose,
    "numpy.isscalar": lambda a: isinstance(a, (int, float, str)),
    "numpy.lcm": _lcm,
    "numpy.ldexp": _ldexp,
    "numpy.less": lambda a, b: +a < +b,
    "numpy.less_equal": lambda a, b: +a <= +b,
    "numpy.linspace": _linspace,
    "numpy.logaddexp": _logaddexp,
    "numpy.logical_and": lambda a, b: bool(a) and bool(b),
    "numpy.logical_not": lambda a: not a,
    "numpy.logical_or": lambda a, b: bool(a) or bool(b),
    "numpy.logical_xor": lambda a, b: bool(a) != bool(b),
    "numpy.max": lambda a: _fold(np.maximum, a),
    "numpy.mean": lambda a: sum(a) / len(a),
    "numpy.min": lambda a: _fold(np.minimum, a),
    "numpy.nan_to_num": _nan_to_num,
    "numpy.not_equal": lambda a, b: +a != +b,
    "numpy.ones": lambda shape, dtype=float: _filled(shape, 1.0, dtype),
    "numpy.polyval": _polyval,
    "numpy.prod": _prod,
    "numpy.reciprocal": lambda x: 1 / x if isinstance(x, float) else x * (abs(x) == 1),
    "numpy.searchsorted": _searchsorted,
    "numpy.signbit": lambda x: math.copysign(1.0, x) < 0,
    "numpy.sinc": lambda x: 1.0 if x == 0 else math.sin(math.pi * x) / (math.pi * x),
    "numpy.zeros": lambda shape, dtype=float: _filled(shape, 0.0, dtype),
    "scipy.special.expit": lambda x: 1 / (1 + math.exp(-x)),
    "scipy.special.logit": lambda p: math.log(p / (1 - p)),
}
