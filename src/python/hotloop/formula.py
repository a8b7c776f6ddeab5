"""Your own scalar functions, compiled and run over arrays and parameter grids."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, overload

from numpy.typing import DTypeLike

from ._arrays import AnyArray, Device
from ._formula import Snapshot, stored_form
from ._formula.application import (
    PATTERNS,
    Application,
    follow_with_imports,
    formula_of_text,
    is_data,
    like_initial,
    parts_of,
    precedents,
)
from ._formula.options import NAMES, Options, parameter_names, split_keywords
from ._kinds import NUMPY, kind_of
from ._lazy import any_lazy_or_labelled, is_xarray
from ._pickles import Versioned
from ._reductions import reduce, warn_of_no_numbers

__all__ = ["Vectorized", "scan", "sweep", "vectorize"]

# A Python function, or a formula as text.
Formula = Callable[..., Any] | str

_MAP, _SWEEP, _ACCUMULATE, _SUM, _SCAN = map(PATTERNS.index, ("map", "sweep", "accumulate", "sum", "scan"))
_follow_precedent = precedents.follow
_BAD_INITIAL = "initial must be a number or an array, or a tuple of them"


def _reduction(name: str) -> Callable[..., AnyArray]:
    def method(
        self: Vectorized, /, *args: Any, axis: Any = None, device: Device = None, **kwargs: Any
    ) -> AnyArray:
        if any_lazy_or_labelled((*args, *kwargs.values())):
            values = self(*args, device=device, **kwargs)
            if isinstance(values, tuple):
                return tuple(reduce(name, part, axis, False, device) for part in values)
            return reduce(name, values, axis, False, device)
        result = _run(
            PATTERNS.index(name), self.__wrapped__, self.options, None, args, kwargs, axis, None, device
        )
        for part in result if isinstance(result, tuple) else (result,):
            warn_of_no_numbers(name, part)
        return result

    method.__name__, method.__doc__ = (
        name,
        f"``hotloop.{name}(self(...), axis)``, without storing the values.",
    )
    return method


class Vectorized(Versioned):
    """What `vectorize` returns. It pickles, with the values that the function refers to at that time."""

    def __init__(self, function: Formula, options: Options | None = None) -> None:
        if isinstance(function, str):
            formula_of_text(function)
        elif callable(function):
            functools.update_wrapper(self, function, updated=())
        else:
            raise TypeError(f"vectorize got a {type(function).__name__}; expected a function or a formula")
        self.__wrapped__: Any = function
        self._set_options(options or Options())

    def _set_options(self, options: Options) -> None:
        self.otypes = options.otypes
        self.excluded = set(options.excluded)  # As with numpy.vectorize, users may add to it.
        self._fixed = options._replace(excluded=frozenset()) if options.precision or options.otypes else None

    @property
    def options(self) -> Options | None:
        """`precision`, `otypes` and `excluded` as they stand, or None if none is set."""
        return (
            (self._fixed or Options()).updated({"excluded": self.excluded}) if self.excluded else self._fixed
        )

    def __call__(self, /, *args: Any, out: AnyArray = None, device: Device = None, **kwargs: Any) -> AnyArray:
        """The function of each element. Arrays broadcast; several results come as a tuple."""
        return _run(_MAP, self.__wrapped__, self.options, None, args, kwargs, None, out, device)

    def accumulate(
        self, /, *args: Any, axis: int | str = 0, out: AnyArray = None, device: Device = None, **kwargs: Any
    ) -> AnyArray:
        """``numpy.cumsum(self(...), axis)``, in one pass.

        >>> vectorize(lambda t: max(t - 10, 0)).accumulate([8.0, 12.0, 15.0])
        array([0., 2., 7.])
        """
        return _run(_ACCUMULATE, self.__wrapped__, self.options, None, args, kwargs, axis, out, device)

    def sum(
        self,
        /,
        *args: Any,
        axis: Any = None,
        out: AnyArray = None,
        device: Device = None,
        **kwargs: Any,
    ) -> AnyArray:
        """``hotloop.sum(self(...), axis)``, without storing the terms.

        >>> float(vectorize(lambda x, y: (x - y) ** 2).sum([1.0, 2.0], [0.0, 4.0]))
        5.0
        """
        return _run(_SUM, self.__wrapped__, self.options, None, args, kwargs, axis, out, device)

    mean, min, max, argmin, argmax = map(_reduction, ("mean", "min", "max", "argmin", "argmax"))
    nansum, nanmean, nanmin, nanmax = map(_reduction, ("nansum", "nanmean", "nanmin", "nanmax"))
    nanargmin, nanargmax = map(_reduction, ("nanargmin", "nanargmax"))

    def __get__(self, instance: object, owner: type | None = None) -> Vectorized:
        if instance is None:
            return self
        # As with numpy.vectorize, positions count the instance.
        excluded = {place - 1 if isinstance(place, int) else place for place in self.excluded}
        options = (self._fixed or Options()).updated({"excluded": excluded})
        return Vectorized(types.MethodType(self.__wrapped__, instance), options)

    def _stored(self) -> dict[str, Any]:
        function = self.__wrapped__
        names = {name: value for name, value in vars(self).items() if name in ("__name__", "__doc__")}
        # A snapshot has no names of parameters, so the positions of the excluded ones go along.
        excluded = self.excluded | {
            i for i, name in enumerate(parameter_names(function)) if name in self.excluded
        }
        return {
            "names": names,
            "function": function if isinstance(function, str) else stored_form(function, lends=True),
            "options": tuple((self._fixed or Options()).updated({"excluded": excluded})),
        }

    def _restore(self, stored: dict[str, Any]) -> None:
        function = stored["function"]
        vars(self).update(stored["names"])
        self.__wrapped__ = function if isinstance(function, str) else Snapshot(*function)
        self._set_options(Options(*stored.get("options", ())))  # Format 1 has none.

    def __repr__(self) -> str:
        return f"hotloop.vectorize({getattr(self, '__name__', None) or repr(self.__wrapped__)})"


def _plain(function: Formula) -> tuple[Any, Options | None]:
    return (function.__wrapped__, function.options) if isinstance(function, Vectorized) else (function, None)


@overload
def vectorize(function: Formula, **options: Any) -> Vectorized: ...
@overload
def vectorize(function: None = None, **options: Any) -> Callable[[Formula], Vectorized]: ...
def vectorize(  # type: ignore[misc]
    function: Formula | None = None,
    otypes: str | Sequence[DTypeLike] | None = None,
    *,
    excluded: Iterable[int | str] | None = None,
    precision: DTypeLike | None = None,
    signature: str | None = None,
) -> Any:
    """Compile a function of numbers into one of arrays. It also serves as a decorator.

    The function is plain Python (docs/python-subset.md), or a formula as text. It is compiled at its first
    call with each mix of types, and again whenever a helper that it uses has changed.

    As with `numpy.vectorize`, `otypes` has a type for each result, and `excluded` the positions or names of
    arguments that every element gets whole. ``precision="float32"`` does all arithmetic in float32.
    With a `signature` such as "(n),()->(n)", the function gets whole rows, and is compiled as by `jit`.

    >>> @vectorize
    ... def leaky(x, slope=0.01):
    ...     return x if x > 0 else slope * x
    >>> leaky([-100.0, 2.0])
    array([-1.,  2.])
    """
    if function is None:
        settings = {"excluded": excluded, "precision": precision, "signature": signature}
        return functools.partial(vectorize, otypes=otypes, **settings)
    if signature is not None:
        from ._jit.core_dimensions import CoreFunction

        if isinstance(function, str) or excluded or precision:
            raise TypeError("a signature goes with a Python function, and not with excluded or precision")
        return CoreFunction(function, signature, Options().updated({"otypes": otypes}).otypes)
    plain, options = _plain(function)
    given = {"otypes": otypes, "excluded": excluded, "precision": precision}
    return Vectorized(plain, (options or Options()).updated(given))


def scan(
    step: Formula,
    initial: AnyArray,
    /,
    *args: Any,
    axis: Any = 0,
    out: AnyArray = None,
    device: Device = None,
    **kwargs: Any,
) -> AnyArray:
    """The state after each ``state = step(state, ...)`` along `axis` of the broadcast arguments.

    `initial` has their shape without that axis, or broadcasts to it. A tuple is a state of several values.

    >>> scan(lambda level, rain: min(level + rain, 10), 0.0, [4.0, 4.0, 4.0])
    array([ 4.,  8., 10.])
    """
    if initial is None:
        raise TypeError(_BAD_INITIAL)
    result = _run(_SCAN, *_plain(step), initial, args, kwargs, axis, out, device)
    return like_initial(initial, result) if isinstance(initial, tuple) else result


def sweep(
    function: Formula, /, *, out: AnyArray = None, device: Device = None, **parameters: Any
) -> AnyArray:
    """The function at every combination of the parameters' values.

    Each list or array of values is an axis of the result, in the order given. Other parameters are fixed.

    >>> sweep(lambda a, b, c: a * b + c, a=[1, 2], b=[10, 20, 30], c=1)
    array([[11, 21, 31],
           [21, 41, 61]])
    """
    return _run(_SWEEP, *_plain(function), None, (), parameters, None, out, device)


def _run(
    pattern: int,
    function: Any,
    options: Options | None,
    initial: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    axis: Any,
    out: AnyArray,
    device: Device,
) -> AnyArray:
    if kwargs and not NAMES.isdisjoint(kwargs):
        options, kwargs = split_keywords(function, options or Options(), kwargs)
    if device is None or device == "cpu":
        result = _follow_precedent(pattern, function, options, initial, args, kwargs, axis, out, None)
        if result is not None:
            return result
    parts = parts_of(initial)
    if pattern == _SCAN and not (parts and all(map(is_data, parts))):
        raise TypeError(_BAD_INITIAL)
    given = (*parts, *args, *kwargs.values())
    if out is None and any(kind_of(value) is not NUMPY for value in given):
        result = follow_with_imports(pattern, function, options, initial, args, kwargs, axis, device)
        if result is not None:
            return result
    if pattern == _SWEEP or not any_lazy_or_labelled(given):
        return Application(function, options, args, kwargs, out, device, initial).run(pattern, axis)

    # The names of xarray arguments come off and go back on, and Dask arrays stay lazy.
    if out is not None:
        raise TypeError("out cannot be used with Dask or xarray arguments")
    if any(map(is_xarray, given)):
        from ._lazy.labels import run_labelled

        run = functools.partial(_run, pattern, function, options, out=None, device=device)
        return run_labelled(PATTERNS[pattern], run, initial, args, kwargs, axis)
    from ._lazy.formula import run_lazily

    return run_lazily(PATTERNS[pattern], Vectorized(function, options), initial, args, kwargs, axis, device)
