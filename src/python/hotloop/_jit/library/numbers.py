"""Built-in functions of numbers, and `math`, which raises where NumPy would give an infinity or NaN."""

import math
from typing import Any

from hotloop._formula import complex_numbers, scalar_functions
from hotloop._formula.markers import Builtin
from hotloop._jit import primitives as p
from hotloop._jit.library.registry import FUNCTIONS, defines

_DOMAIN = "math domain error"


def _number(x: Any) -> Any:
    if p.kind(x) == "number":
        return x
    p.require(p.kind(x) == "ndarray" and x.ndim == 0, "TypeError", "expected a real number")
    return p.at(x, ())


def _require(condition: Any, exception: str, message: str) -> None:
    if not p.is_vectorized():
        p.require(condition, exception, message)


def _real(x: Any) -> Any:
    return p.to_float(_number(x))


@defines("float")
def _float(x: Any = 0.0) -> Any:
    if p.kind(x) != "str":
        return _real(x)
    if p.is_constant(x) and x in ("inf", "-inf", "nan"):
        return math.nan if x == "nan" else math.inf if x == "inf" else -math.inf
    return p.host("float", 0.0, x)


@defines("int")
def _int(x: Any = 0, base: int = 10) -> Any:
    return p.host("int", 0, x, base) if p.kind(x) == "str" else p.to_int(_number(x), "trunc")


@defines("round")
def _round(x: Any, ndigits: Any = None) -> Any:
    return p.to_int(_number(x), "rint") if ndigits is None else p.rounded(_number(x), ndigits)


@defines("pow")
def _pow(base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None:
        return base**exp
    p.require(exp >= 0, "NotImplementedError", "a modular inverse is not supported")
    p.require(mod != 0, "ValueError", "pow() 3rd argument cannot be 0")
    result, square, rest = 1 % p.index(mod), p.index(base) % p.index(mod), p.index(exp)
    while rest > 0:
        result, rest = result * square % p.index(mod) if rest & 1 else result, rest >> 1
        square = square * square % p.index(mod) if rest > 0 else square
    return result


@defines("isinstance")
def _isinstance(value: Any, kinds: Any) -> Any:
    if p.kind(kinds) != "tuple":
        return p.is_instance(value, kinds)
    found = False
    for kind in kinds:
        found = found or _isinstance(value, kind)
    return found


@defines("number.item", "number.tolist")
def as_python(x: Any) -> Any:
    if not p.is_numpy(x):
        return p.plain_text(x) if p.kind(x) == "str" else x
    return bool(x) if x.dtype.kind == "b" else p.to_float(x) if x.dtype.kind == "f" else p.to_int(x, "trunc")


def _of_one(name: str, is_valid: Any = None, may_overflow: bool = False) -> Any:
    def function(number: Any) -> Any:
        x = _real(number)
        if is_valid is not None:
            _require(is_valid(x), "ValueError", _DOMAIN)
        result = p.math(name, x)
        if may_overflow:
            _require((abs(result) != math.inf) | (abs(x) == math.inf), "OverflowError", "math range error")
        return result

    return function


def _is_not_infinite(x: float) -> bool:
    return abs(x) != math.inf


def _is_no_pole(x: Any) -> Any:
    return not ((x <= 0) & (p.math("floor", x) == x))


_plain_log = _of_one("log", lambda x: not x <= 0)  # NaN passes each of these tests.


@defines("math.log")
def _log(x: Any, base: Any = None) -> Any:
    return _plain_log(x) if base is None else _plain_log(x) / _plain_log(base)


@defines("math.pow")
def _math_pow(base: Any, exponent: Any) -> Any:
    x, y = _real(base), _real(exponent)
    is_undefined = ((x == 0) & (y < 0)) | ((x < 0) & (p.math("floor", y) != y))
    _require(not (is_undefined & math.isfinite(x) & math.isfinite(y)), "ValueError", _DOMAIN)
    return x**y


def _remainder(name: str) -> Any:
    def function(a: Any, b: Any) -> Any:
        x, y = _real(a), _real(b)
        _require(not ((math.isinf(x) | (y == 0)) & (x == x) & (y == y)), "ValueError", _DOMAIN)
        return p.math(name, x, y)

    return function


@defines("math.hypot")
def _hypot(first: Any = 0.0, *others: Any) -> Any:
    length = abs(_real(first))
    for other in others:
        length = p.math("hypot", length, _real(other))
    return length


@defines("math.modf")
def _modf(number: Any) -> Any:
    x = _real(number)
    return p.math("copysign", 0.0 if math.isinf(x) else x - p.math("trunc", x), x), p.math("trunc", x)


def _of_two(name: str) -> Any:
    return lambda a, b: p.math(name, _real(a), _real(b))


def _rounding(name: str) -> Any:
    return lambda x: p.to_int(_number(x), name)


FUNCTIONS |= {
    name: function
    for name, function in (scalar_functions.FUNCTIONS | complex_numbers.FUNCTIONS).items()
    if name.startswith(("math.", "cmath.", "complex")) and name != "math.ldexp"
}
FUNCTIONS |= {
    f"number.{name}": scalar_functions.METHODS[name]
    for name in ("bit_count", "bit_length", "conjugate", "is_integer")
}
FUNCTIONS |= {f"math.{name}": _of_one(name) for name in "atan asinh cbrt erf erfc tanh".split()}
FUNCTIONS |= {f"math.{name}": _of_one(name, None, True) for name in "exp exp2 expm1 sinh cosh".split()}
FUNCTIONS |= {f"math.{name}": _of_one(name, _is_not_infinite) for name in "sin cos tan".split()}
FUNCTIONS |= {f"math.{name}": _of_one(name, lambda x: not abs(x) > 1) for name in ("asin", "acos")}
FUNCTIONS |= {f"math.{name}": _of_one(name, lambda x: not x <= 0) for name in ("log2", "log10")}
FUNCTIONS |= {f"math.{name}": _of_two(name) for name in ("atan2", "copysign", "nextafter")}
FUNCTIONS |= {f"math.{name}": _remainder(name) for name in ("fmod", "remainder")}
FUNCTIONS |= {f"math.{name}": _rounding(name) for name in ("floor", "ceil", "trunc")}
_SYMBOLS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "lt": "<",
    "gt": ">",
}
FUNCTIONS |= {f"_operator.{name}": Builtin(symbol) for name, symbol in _SYMBOLS.items()}
FUNCTIONS |= {
    "abs": lambda x: p.sign("abs", x),
    "bool": lambda x=False: not not x,  # noqa: SIM208
    "divmod": lambda a, b: (a // b, a % b),
    "type": p.type_of,
    "get number.real": lambda x: x,
    "get number.imag": lambda x: type(x)(0),
    "math.acosh": _of_one("acosh", lambda x: not x < 1),
    "math.atanh": _of_one("atanh", lambda x: not abs(x) >= 1),
    "math.degrees": lambda x: _real(x) * (180 / math.pi),
    "math.fabs": _of_one("abs"),
    "math.gamma": _of_one("tgamma", _is_no_pole, True),
    "math.isfinite": lambda x: abs(_real(x)) < math.inf,
    "math.isinf": lambda x: abs(_real(x)) == math.inf,
    "math.isnan": lambda x: _real(x) != _real(x),
    "math.lgamma": _of_one("lgamma", lambda x: _is_no_pole(x) | math.isinf(x), True),
    "math.log1p": _of_one("log1p", lambda x: not x <= -1),
    "math.radians": lambda x: _real(x) * (math.pi / 180),
    "math.sqrt": _of_one("sqrt", lambda x: not x < 0),
    "_operator.itemgetter": lambda key: lambda items: items[key],
}
