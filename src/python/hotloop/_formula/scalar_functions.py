"""Library functions of numbers that are plain enough to be written in the compiled subset itself."""

import math
from typing import Any

import numpy as np


def _isclose(a: Any, b: Any, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> Any:
    return a == b or (math.isfinite(a - b) and abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


def _numpy_isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    return a == b or (math.isfinite(b) and abs(a - b) <= atol + rtol * abs(b))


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
    return x * 2.0 ** (n // 2) * 2.0 ** (n - n // 2)


def _ulp(size: Any) -> Any:
    above = math.nextafter(size, math.inf)
    return size - math.nextafter(size, 0) if math.isinf(above) else above - size


def _perm(n: int, k: Any = None) -> Any:
    return _factorial(n) if k is None else 0 if k > n >= 0 else _comb(n, k) * _factorial(k)


def _logaddexp(a: Any, b: Any) -> Any:
    return a + math.log(2) if a == b else np.maximum(a, b) + math.log1p(math.exp(-abs(a - b)))


def _bit_length(n: int) -> int:
    length, rest = 0, abs(n)
    while rest:
        length, rest = length + 1, rest >> 1
    return length


def _truth(a: Any) -> Any:
    return np.asarray(a) != 0 if isinstance(a, (list, tuple, np.ndarray)) else bool(a)


# A unary plus refuses a list, which Python would compare as a whole and NumPy item by item.
FUNCTIONS: dict[str, Any] = {
    "_operator.add": lambda a, b: a + b,
    "_operator.mul": lambda a, b: a * b,
    "_operator.sub": lambda a, b: a - b,
    "_operator.truediv": lambda a, b: a / b,
    "math.comb": _comb,
    "math.factorial": _factorial,
    "math.frexp": _frexp,
    "math.gcd": _gcd,
    "math.isclose": _isclose,
    "math.isqrt": _isqrt,
    "math.lcm": _lcm,
    "math.ldexp": _ldexp,
    "math.perm": _perm,
    "math.ulp": lambda x: abs(x) if not math.isfinite(x) else _ulp(abs(x)),
    "numpy.bitwise_and": lambda a, b: a & b,
    "numpy.bitwise_or": lambda a, b: a | b,
    "numpy.bitwise_xor": lambda a, b: a ^ b,
    "numpy.equal": lambda a, b: +a == +b,
    "numpy.fix": np.trunc,
    "numpy.frexp": _frexp,
    "numpy.gcd": _gcd,
    "numpy.greater": lambda a, b: +a > +b,
    "numpy.greater_equal": lambda a, b: +a >= +b,
    "numpy.heaviside": lambda x, at_zero: x if math.isnan(x) else float(at_zero if x == 0 else x > 0),
    "numpy.invert": lambda a: not a if isinstance(a, bool) else ~a,
    "numpy.isclose": _numpy_isclose,
    "numpy.isscalar": lambda a: isinstance(a, (int, float, str)),
    "numpy.lcm": _lcm,
    "numpy.ldexp": _ldexp,
    "numpy.less": lambda a, b: +a < +b,
    "numpy.less_equal": lambda a, b: +a <= +b,
    "numpy.logaddexp": _logaddexp,
    "numpy.logical_and": lambda a, b: _truth(a) & _truth(b),
    "numpy.logical_not": lambda a: _truth(a) ^ True,
    "numpy.logical_or": lambda a, b: _truth(a) | _truth(b),
    "numpy.logical_xor": lambda a, b: _truth(a) ^ _truth(b),
    "numpy.nan_to_num": _nan_to_num,
    "numpy.not_equal": lambda a, b: +a != +b,
    "numpy.reciprocal": lambda x: 1 / x if isinstance(x, float) else int(x) * (abs(x) == 1),
    "numpy.signbit": lambda x: math.copysign(1.0, x) < 0,
    "numpy.sinc": lambda x: 1.0 if x == 0 else math.sin(math.pi * x) / (math.pi * x),
    "scipy.special.expit": lambda x: 1 / (1 + math.exp(-x)),
    "scipy.special.logit": lambda p: math.log(p / (1 - p)),
    "scipy.special.ndtr": lambda x: math.erfc(-x * math.sqrt(0.5)) / 2,
    "scipy.special.xlogy": lambda x, y: 0.0 if x == 0 and not math.isnan(y) else x * math.log(y),
}
METHODS: dict[str, Any] = {
    "bit_length": _bit_length,
    "conjugate": lambda x: +x,
    "is_integer": lambda x: x % 1 == 0,
    "item": lambda x: x.real,
}
