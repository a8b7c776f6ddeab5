"""Library functions of numbers that are plain enough to be written in the compiled subset itself."""

import math
from typing import Any

import numpy as np


def _isclose(a: Any, b: Any, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> Any:
    return a == b or (math.isfinite(a - b) and abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


def _numpy_isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    return a == b or (math.isfinite(b) and abs(a - b) <= atol + rtol * abs(b))


def _index(n: int) -> int:
    """One of Python's own ints. The bit operation refuses a float."""
    return int(n | 0)


def _factorial(n: int) -> Any:
    if n < 0:
        raise ValueError("factorial of a negative number")
    return math.prod(range(2, n + 1))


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
    # In three steps, as 2**n itself may be out of range.
    n = max(-2200, min(int(n), 2200))
    result = x * 2.0 ** (n // 3) * 2.0 ** (n // 3) * 2.0 ** (n - 2 * (n // 3))
    # This power overflows too, and reports it.
    return x * 2.0**1024 if math.isinf(result) else result


def _ulp(size: Any) -> Any:
    above = math.nextafter(size, math.inf)
    return size - math.nextafter(size, 0) if math.isinf(above) else above - size


def _perm(n: int, k: Any = None) -> Any:
    return _factorial(n) if k is None else 0 if k > n >= 0 else _comb(_index(n), _index(k)) * _factorial(k)


def _logaddexp(a: Any, b: Any) -> Any:
    return a + math.log(2) if a == b else np.maximum(a, b) + math.log1p(math.exp(-abs(1.0 * a - b)))


def _logaddexp2(a: Any, b: Any) -> Any:
    return a + 1.0 if a == b else np.maximum(a, b) + math.log1p(math.exp2(-abs(1.0 * a - b))) / math.log(2)


def _spacing(x: Any) -> Any:
    return math.nextafter(x, -math.inf if x < 0 else math.inf) - x


def _bit_count(n: int) -> int:
    count, rest = 0, abs(int(n))
    while rest:
        count, rest = count + 1, rest & (rest - 1)
    return count


def _quietly(function: Any) -> Any:
    """SciPy's special functions report no errors."""

    def call(*numbers: Any) -> Any:
        with np.errstate(all="ignore"):
            return function(*numbers)

    return call


def _bit_length(n: int) -> int:
    length, rest = 0, abs(int(n))
    while rest:
        length, rest = length + 1, rest >> 1
    return length


# Those that are ufuncs go item by item, and take and give NumPy's scalars.
FUNCTIONS: dict[str, Any] = {
    "_operator.add": lambda a, b: a + b,
    "_operator.mul": lambda a, b: a * b,
    "_operator.sub": lambda a, b: a - b,
    "_operator.truediv": lambda a, b: a / b,
    "math.comb": lambda n, k: _comb(_index(n), _index(k)),
    "math.factorial": _factorial,
    "math.frexp": _frexp,
    "math.gcd": lambda a, b: _gcd(_index(a), _index(b)),
    "math.isclose": _isclose,
    "math.isqrt": lambda n: _isqrt(_index(n)),
    "math.lcm": lambda a, b: _lcm(_index(a), _index(b)),
    "math.ldexp": _ldexp,
    "math.perm": _perm,
    "math.ulp": lambda x: abs(x) if not math.isfinite(x) else _ulp(abs(float(x))),
    "numpy.bitwise_and": lambda a, b: a & b,
    "numpy.bitwise_count": _bit_count,
    "numpy.bitwise_or": lambda a, b: a | b,
    "numpy.bitwise_xor": lambda a, b: a ^ b,
    "numpy.equal": lambda a, b: a == b,
    "numpy.fix": np.trunc,
    "numpy.frexp": _frexp,
    "numpy.gcd": lambda a, b: _gcd(a | 0, b | 0),
    "numpy.greater": lambda a, b: a > b,
    "numpy.greater_equal": lambda a, b: a >= b,
    "numpy.heaviside": lambda x, at_zero: 1.0 * np.where(x == 0, at_zero, np.sign(x) / 2 + 0.5),
    "numpy.isclose": _numpy_isclose,
    "numpy.isscalar": lambda a: isinstance(a, (int, float, str)),
    "numpy.lcm": lambda a, b: _lcm(a | 0, b | 0),
    "numpy.ldexp": _ldexp,
    "numpy.left_shift": lambda a, b: a << b,
    "numpy.less": lambda a, b: a < b,
    "numpy.less_equal": lambda a, b: a <= b,
    "numpy.logaddexp": _logaddexp,
    "numpy.logaddexp2": _logaddexp2,
    "numpy.logical_and": lambda a, b: bool(a) & bool(b),
    "numpy.logical_not": lambda a: not a,
    "numpy.logical_or": lambda a, b: bool(a) | bool(b),
    "numpy.logical_xor": lambda a, b: bool(a) ^ bool(b),
    "numpy.nan_to_num": _nan_to_num,
    "numpy.not_equal": lambda a, b: a != b,
    "numpy.positive": lambda x: +x,
    "numpy.reciprocal": lambda x: 1 / x if isinstance(x, float) else int(1 / x),
    "numpy.right_shift": lambda a, b: a >> b,
    "numpy.signbit": lambda x: math.copysign(1.0, x) < 0,
    "numpy.sinc": lambda x: 1.0 if x == 0 else math.sin(math.pi * x) / (math.pi * x),
    "numpy.spacing": _spacing,
    "scipy.special.erf": math.erf,
    "scipy.special.erfc": math.erfc,
    "scipy.special.expit": _quietly(lambda x: 1 / (1 + math.exp(-x))),
    "scipy.special.gamma": _quietly(math.gamma),
    "scipy.special.gammaln": _quietly(math.lgamma),
    "scipy.special.logit": _quietly(lambda p: math.log(p / (1 - p))),
    "scipy.special.ndtr": lambda x: math.erfc(-x * math.sqrt(0.5)) / 2,
    "scipy.special.xlogy": _quietly(lambda x, y: 0.0 if x == 0 and not math.isnan(y) else x * math.log(y)),
}
METHODS: dict[str, Any] = {
    "bit_count": _bit_count,
    "bit_length": _bit_length,
    "conjugate": lambda x: +x,
    "is_integer": lambda x: math.isfinite(x) and bool(x == np.floor(x)),
    "item": lambda x: bool(x) if isinstance(x, bool) else int(x) if isinstance(x, int) else float(x),
}
