"""NumPy's functions of each element. They give expressions, which fuse."""

import math
from typing import Any

import numpy as np

from hotloop._formula import scalar_functions
from hotloop._formula.markers import Builtin
from hotloop._jit import primitives as p
from hotloop._jit.library.arrays import asarray
from hotloop._jit.library.indexing import nonzero
from hotloop._jit.library.registry import FUNCTIONS, defines
from hotloop._jit.library.sequences import bisect_left, bisect_right


def into(out: Any, result: Any) -> Any:
    if out is None:
        return result
    is_castable = p.result_type(out, result).kind == out.dtype.kind
    p.require(
        is_castable, "TypeError", "cannot cast the result to the dtype of out with casting rule 'same_kind'"
    )
    out[...] = result
    return out


def _ufunc(rule: Any, arity: int) -> Any:
    def apply(*operands: Any, out: Any = None) -> Any:
        return into(operands[arity] if len(operands) > arity else out, p.fused(rule, *operands[:arity]))

    return apply


def _float_type(*numbers: Any) -> Any:
    if p.kind(numbers[0]) == "instance":
        p.refuse("NumPy's functions take real numbers here; for a complex one, use cmath")
    dtype = p.result_type(*numbers)
    if dtype.itemsize == 1:
        p.refuse("NumPy gives float16 for 8 bits, which is not supported; convert with astype")
    return p.result_type(dtype, np.float32)


def _of_floats(name: str) -> Any:
    def rule(*numbers: Any) -> Any:
        dtype = _float_type(*numbers)
        return p.math(name, *tuple(p.cast(x, dtype) for x in numbers))

    return rule


def _rounding(name: str) -> Any:
    return lambda x: p.math(name, x) if x.dtype.kind == "f" else x


def _extreme(is_better: Any, keeps_nan: bool) -> Any:
    def rule(first: Any, second: Any) -> Any:
        dtype = p.result_type(first, second)
        a, b = dtype.type(first), dtype.type(second)
        better = p.select(is_better(a, b), a, b)
        return p.select(a != a if keeps_nan else b != b, a, better) if dtype.kind == "f" else better

    return rule


maximum, minimum = _extreme(lambda a, b: a > b, True), _extreme(lambda a, b: a < b, True)


def _choose(condition: Any, a: Any, b: Any) -> Any:
    dtype = p.result_type(a, b)
    return p.select(condition, p.cast(a, dtype), p.cast(b, dtype))


@defines("numpy.where")
def _where(condition: Any, *options: Any) -> Any:
    if len(options) == 0:
        return nonzero(condition)
    return asarray(p.fused(_choose, condition, *options))


def _may_be_out_of_range(x: Any, limit: Any) -> Any:
    """A Python int may lie beyond the dtype of what it limits."""
    return p.is_numpy(x) and x.dtype.kind in ("i", "u") and type(limit) is int


def _at_least(x: Any, low: Any) -> Any:
    return maximum(x, max(low, np.iinfo(x.dtype).min) if _may_be_out_of_range(x, low) else low)


def _at_most(x: Any, high: Any) -> Any:
    is_narrow = _may_be_out_of_range(x, high) and x.dtype.itemsize < 8
    return minimum(x, min(high, np.iinfo(x.dtype).max) if is_narrow else high)


@defines("numpy.clip", "ndarray.clip", "number.clip")
def _clip(
    a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, *, min: Any = None, max: Any = None
) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    above = a if low is None else p.fused(_at_least, a, low)
    return into(out, above if high is None else p.fused(_at_most, above, high))


def _sinc(x: Any) -> Any:
    angle = math.pi * np.where(x == 0, 1e-20, x)
    return np.sin(angle) / angle


def _heaviside(x: Any, at_zero: Any) -> Any:
    return p.cast(x if x != x else at_zero if x == 0 else x > 0, _float_type(x, at_zero))


@defines("numpy.round", "numpy.around", "ndarray.round", "number.round")
def _round(a: Any, decimals: Any = 0) -> Any:
    return p.fused(lambda x: p.rounded(x, decimals), a)


@defines("numpy.isclose")
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    def rule(x: Any, y: Any) -> Any:
        return (
            (x == y)
            | ((abs(1.0 * x - y) <= atol + rtol * abs(y)) & (abs(y) < math.inf))
            | ((x != x) & (y != y) & equal_nan)
        )

    return p.fused(rule, a, b)


@defines("numpy.nan_to_num")
def _nan_to_num(a: Any, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    def rule(x: Any) -> Any:
        if x.dtype.kind != "f" or math.isfinite(x):
            return x
        largest = np.finfo(x.dtype).max
        high, low = largest if posinf is None else posinf, -largest if neginf is None else neginf
        return p.cast(nan if x != x else high if x > 0 else low, x.dtype)

    return into(None if p.kind(a) != "ndarray" or copy else a, p.fused(rule, a))


def _sign(x: Any) -> Any:
    return p.select(
        x > 0,
        p.cast(1, x.dtype),
        p.select(x < 0, p.cast(-1, x.dtype), p.select(x == 0, p.cast(0, x.dtype), x)),
    )


@defines("numpy.searchsorted", "ndarray.searchsorted")
def _searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    items = p.keep(asarray(a))

    def rule(x: Any) -> Any:
        end = len(items)
        while end > 0 and items[end - 1] != items[end - 1]:
            end -= 1
        if x != x:
            return end if side == "left" else len(items)
        return bisect_left(items, x, 0, end) if side == "left" else bisect_right(items, x, 0, end)

    return p.keep(p.fused(rule, v))


@defines("numpy.interp")
def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    knots, heights = p.keep(asarray(xp, float)), p.keep(asarray(fp, float))
    p.require(len(knots) == len(heights) > 0, "ValueError", "xp and fp must have the same length, above 0")

    def rule(point: Any) -> Any:
        at = np.float64(point)
        if at != at:
            return at
        if at < knots[0]:
            return heights[0] if left is None else np.float64(left)
        if at >= knots[-1]:
            return heights[-1] if right is None or at == knots[-1] else np.float64(right)
        i = bisect_right(knots, at) - 1
        slope = (heights[i + 1] - heights[i]) / (knots[i + 1] - knots[i])
        return heights[i] if at == knots[i] else slope * (at - knots[i]) + heights[i]

    return p.keep(p.fused(rule, x))


@defines("numpy.polyval")
def _polyval(coefficients: Any, x: Any) -> Any:
    terms = p.keep(asarray(coefficients))

    def rule(at: Any) -> Any:
        total = p.cast(0, p.result_type(terms, at))
        for term in terms:
            total = total * at + term
        return total

    return p.keep(p.fused(rule, x))


def _expit(x: Any) -> Any:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-x))


def _logaddexp(first: Any, second: Any) -> Any:
    dtype = _float_type(first, second)
    a, b = p.cast(first, dtype), p.cast(second, dtype)
    gap = p.select(a == b, p.cast(0, dtype), -abs(a - b))
    return maximum(a, b) + p.math("log1p", p.math("exp", gap))


def _outer(rule: Any) -> Any:
    return lambda a, b: p.fused(rule, asarray(a)[(..., *(None,) * asarray(b).ndim)], b)


_ONE = "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh rint".split()
_SYMBOLS = {
    "add": "+", "subtract": "-", "multiply": "*", "divide": "/", "floor_divide": "//", "remainder": "%",
    "power": "**", "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^", "left_shift": "<<",
    "right_shift": ">>", "equal": "==", "not_equal": "!=", "less": "<", "less_equal": "<=", "greater": ">",
    "greater_equal": ">=",
}  # fmt: skip
_OF_ONE: dict[str, Any] = {
    **{name: _of_floats(name) for name in _ONE},
    **{f"arc{name}": _of_floats(f"a{name}") for name in "sin cos tan sinh cosh tanh".split()},
    **{name: _rounding(name) for name in ("floor", "ceil", "trunc")},
    **dict.fromkeys(("radians", "deg2rad"), lambda x: p.cast(x, _float_type(x)) * (math.pi / 180)),
    **dict.fromkeys(("degrees", "rad2deg"), lambda x: p.cast(x, _float_type(x)) * (180 / math.pi)),
    **dict.fromkeys(("conjugate", "real"), lambda x: x),
    "absolute": Builtin("unary abs"),
    "fabs": _of_floats("abs"),
    "invert": Builtin("unary ~"),
    "isfinite": lambda x: abs(p.to_float(x)) < math.inf,
    "isinf": lambda x: abs(p.to_float(x)) == math.inf,
    "isnan": lambda x: x != x,
    "isneginf": lambda x: p.to_float(x) == -math.inf,
    "isposinf": lambda x: p.to_float(x) == math.inf,
    "logical_not": lambda x: not x,
    "negative": Builtin("unary -"),
    "sign": _sign,
    "signbit": scalar_functions.FUNCTIONS["numpy.signbit"],
    "square": lambda x: x**2,
}
OF_TWO: dict[str, Any] = {
    **{name: Builtin(symbol) for name, symbol in _SYMBOLS.items()},
    **{name: _of_floats(name) for name in ("hypot", "copysign", "nextafter")},
    "arctan2": _of_floats("atan2"),
    "float_power": lambda a, b: np.float64(a) ** np.float64(b),
    "fmax": _extreme(lambda a, b: a > b, False),
    "fmin": _extreme(lambda a, b: a < b, False),
    "gcd": lambda a, b: p.cast(math.gcd(a, b), p.result_type(a, b)),
    "heaviside": _heaviside,
    "logaddexp": _logaddexp,
    "logical_and": lambda a, b: bool(a) & bool(b),
    "logical_or": lambda a, b: bool(a) | bool(b),
    "logical_xor": lambda a, b: bool(a) ^ bool(b),
    "maximum": maximum,
    "minimum": minimum,
}
FUNCTIONS |= {f"numpy.{name}": _ufunc(rule, 1) for name, rule in _OF_ONE.items()}
FUNCTIONS |= {f"numpy.{name}": _ufunc(rule, 2) for name, rule in OF_TWO.items()}
FUNCTIONS |= {f"numpy.{name}.outer": _outer(rule) for name, rule in OF_TWO.items()}
FUNCTIONS |= {f"scipy.special.{name}": _ufunc(_of_floats(name), 1) for name in ("erf", "erfc")}
FUNCTIONS |= {
    "numpy.allclose": lambda *arguments, **named: bool(np.all(_isclose(*arguments, **named))),
    "numpy.array_equal": lambda a, b: (
        asarray(a).shape == asarray(b).shape and bool(np.all(asarray(a) == asarray(b)))
    ),
    "numpy.logspace": lambda start, stop, num=50, endpoint=True, base=10.0: (
        base ** np.linspace(start, stop, num, endpoint)
    ),
    "numpy.sinc": lambda x: _sinc(asarray(x)),
    "scipy.special.expit": _ufunc(_expit, 1),
}
