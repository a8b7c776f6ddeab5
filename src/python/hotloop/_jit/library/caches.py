"""`functools.cache` and `lru_cache`. What they remember lasts for one call of the compiled function."""

from typing import Any

from hotloop._jit import primitives as p
from hotloop._jit.library.registry import FUNCTIONS, defines

_FEWEST_TO_FORGET = 1 << 20


def remembered(function: Any, memo: Any, maxsize: Any, typed: Any, arguments: Any, named: Any) -> Any:
    if typed:
        p.refuse("lru_cache with typed=True is not supported; leave that out")
    key = (arguments, tuple((name, named[name]) for name in named)) if named else (arguments,)
    position = p.find(memo, key)
    if position >= 0:
        return p.item(memo, position)
    result = p.keep(function(*arguments, **named))
    if maxsize is not None and len(memo) >= max(maxsize, _FEWEST_TO_FORGET):
        memo.clear()
    memo[key] = result
    return result


def _cached(function: Any, maxsize: Any, typed: Any) -> Any:
    memo = p.new("dict")
    return lambda *arguments, **named: remembered(function, memo, maxsize, typed, arguments, named)


@defines("functools.lru_cache")
def _lru_cache(maxsize: Any = 128, typed: Any = False) -> Any:
    if p.kind(maxsize) in ("number", "None"):
        return lambda function: _cached(function, maxsize, typed)
    return _cached(maxsize, 128, typed)


FUNCTIONS["functools.cache"] = lambda function: _cached(function, None, False)
