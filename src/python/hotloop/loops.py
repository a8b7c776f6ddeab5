"""Your own function with its loops, compiled as it is and run on all cores and vector lanes."""

from __future__ import annotations

import functools
import os
import sys
import threading
import types
from collections.abc import Callable
from typing import Any, NamedTuple

from ._formula.capture import Observations, Program, Slot
from ._jit.capture import Style, WholeCapture
from ._jit.comparison import compare_with_python
from ._jit.objects import RefusalError, UnknownCodeError, is_code
from ._native import native

__all__ = ["Explanation", "Jitted", "Loop", "jit", "prange"]

_MISSING = Observations.missing
_MOST_CAPTURES = 16
_NUMBA_OPTIONS = {"nopython", "parallel", "cache", "fastmath", "nogil", "boundscheck", "inline"}
_compiled: list[tuple[Program, Any]] = []
_lock = threading.Lock()


class Loop(NamedTuple):
    """How one loop runs. Threads start only if the sizes of a call make them pay."""

    file: str
    line: int
    is_yours: bool  # or else it is inside an operation on arrays or containers
    on_threads: bool
    on_lanes: bool
    reason: str  # for what it is not
    on_gpu: bool  # in a call with GPU arrays; the rest then says how it runs if that does not pay
    gpu_obstacle: str  # what keeps a loop on threads from the GPU, in such a call

    def __str__(self) -> str:
        how = " and ".join(["on threads"] * self.on_threads + ["on lanes"] * self.on_lanes) or "in order"
        what = "loop" if self.is_yours else "operation"
        lack = " but not on lanes" if self.on_threads else " but not on threads" if self.on_lanes else ""
        why = self.reason and f"{lack}, as {self.reason}"
        why += self.gpu_obstacle and f"; not on the GPU, as {self.gpu_obstacle}"
        where = "on the GPU" if self.on_gpu else how + why
        return f"{os.path.basename(self.file)}, line {self.line}: {what} {where}"


class Explanation(list[Loop]):
    """What `explain` returns: the loops in the order of the source, which print one to a line."""

    def __repr__(self) -> str:
        return "\n".join(map(str, self)) or "no loops"


class _Inspection(NamedTuple):
    """What the compiler has made for one form of arguments."""

    source: str
    gpu_source: str
    loops: list[tuple[Any, ...]]
    draws_numbers: bool
    has_gpu: bool
    launches: int  # on the GPU, in all calls so far


class _Attempt(NamedTuple):
    """A capture, and the form of the calls that it is for."""

    capture: Any
    form: tuple[Any, ...]
    settles: bool  # whether ints and strings among the arguments are constants
    style: Style


def _function_for(program: Program) -> Any:
    with _lock:
        known = next((function for other, function in _compiled if other == program), None)
        if known is None:
            known = native.jit.Function(*program)
            _compiled.insert(0, (program, known))
            del _compiled[64:]
    return known


class Jitted:
    """What `jit` returns."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise TypeError(f"jit got a {type(function).__name__}; expected a function")
        functools.update_wrapper(self, function, updated=())
        self.__wrapped__ = function
        self._attempts: list[_Attempt] = []

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._apply("call", args, kwargs)

    def explain(self, /, *args: Any, **kwargs: Any) -> Explanation:
        """For each loop, whether it would run on threads, lanes or a GPU, and if not, why. Nothing is run."""
        loops = map(Loop._make, self._inspect(*args, **kwargs).loops)
        return Explanation(sorted(dict.fromkeys(loops), key=lambda loop: loop[:2]))

    def source(self, /, *args: Any, **kwargs: Any) -> str:
        """The C++ for these arguments. With GPU arrays, a second unit follows for the loops there."""
        found = self._inspect(*args, **kwargs)
        return found.source + found.gpu_source

    def check(self, /, *args: Any, **kwargs: Any) -> None:
        """Runs it and the plain function on copies of the arguments. Raises AssertionError if they differ."""
        found = self._inspect(*args, **kwargs)
        if found.draws_numbers:
            raise ValueError("the function draws random numbers, so no two runs can be compared")
        function, first = self._unbound()
        compare_with_python(
            Jitted(function) if first else self, function, (*first, *args), kwargs, found.has_gpu
        )

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        bound = Jitted(types.MethodType(self.__wrapped__, instance))
        bound._attempts = self._attempts
        return bound

    def __reduce__(self) -> Any:
        """By its name if it has taken that of its function, as a decorator does."""
        name = getattr(self, "__qualname__", "")
        module: Any = sys.modules.get(self.__module__)
        found = functools.reduce(lambda owner, part: getattr(owner, part, None), name.split("."), module)
        return name if found is self else (jit, (self.__wrapped__,))

    def __repr__(self) -> str:
        return f"hotloop.jit({getattr(self, '__name__', None) or repr(self.__wrapped__)})"

    def _unbound(self) -> tuple[Any, tuple[Any, ...]]:
        function = self.__wrapped__
        if isinstance(function, types.MethodType):
            return function.__func__, (function.__self__,)
        return function, ()

    def _inspect(self, /, *args: Any, **kwargs: Any) -> _Inspection:
        return _Inspection._make(self._apply("inspect", args, kwargs))

    def _apply(self, action: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        function, first = self._unbound()
        values = (*first, *args, *kwargs.values())
        style = Style()
        for attempt in self._attempts:
            form, roots, data = _split(function, values, kwargs, attempt.settles)
            if form != attempt.form:
                continue
            try:
                if (result := getattr(attempt.capture, action)(roots, data)) is not _MISSING:
                    return result
                style = style._replace(passed=(float, int))
            except (UnknownCodeError, RefusalError):
                pass
            style = style._replace(code=style.code or attempt.style.code[:64])
        attempt = self._capture(function, values, kwargs, style)
        self._attempts[:] = [attempt, *self._attempts[: _MOST_CAPTURES - 1]]
        return getattr(attempt.capture, action)(*_split(function, values, kwargs, attempt.settles)[1:])

    def _capture(
        self, function: Any, values: tuple[Any, ...], kwargs: dict[str, Any], style: Style
    ) -> _Attempt:
        """One that compiles. An axis or a dtype must be a constant, so a refusal has those tried."""
        settles, refusal = False, None
        while True:
            form, roots, data = _split(function, values, kwargs, settles)
            slots = iter(map(Slot, range(len(data))))
            given = [value if is_root else next(slots) for value, is_root in zip(values, form, strict=False)]
            positional = len(values) - len(kwargs)
            capture = WholeCapture(roots, len(data), style)
            named = dict(zip(kwargs, given[positional:], strict=True))
            try:
                program = capture.program(function, given[:positional], named)
                made = native.jit.Capture(_function_for(program), capture.observations, capture.objects)
                if made.inspect(roots, data) is _MISSING:
                    raise NotImplementedError(
                        "what the function refers to changes each time that it is looked at"
                    )
            except UnknownCodeError as unknown:
                style = style._replace(code=(*style.code, unknown.args[0]))
            except RefusalError as error:
                if settles:
                    raise NotImplementedError(str(refusal)) from None
                settles, refusal, style = True, error, style._replace(passed=())
            else:
                return _Attempt(made, form, settles, style)


def _split(
    function: Any, values: tuple[Any, ...], kwargs: dict[str, Any], settles: bool
) -> tuple[tuple[Any, ...], list[Any], list[Any]]:
    """The form of a call, the objects that go into its program, and its data."""
    are_roots = [_is_root(value, settles) for value in values]
    roots = [function, *(value for value, is_root in zip(values, are_roots, strict=True) if is_root)]
    return (
        (*are_roots, *kwargs),
        roots,
        [value for value, is_root in zip(values, are_roots, strict=True) if not is_root],
    )


def _is_root(value: Any, settles: bool) -> bool:
    if type(value) is tuple:
        return settles and all(_is_root(item, settles) for item in value)
    return settles if type(value) in (int, bool, str) else is_code(value)


def jit(function: Any = None, /, **options: Any) -> Any:
    """Compile a function that loops over arrays, lists or dicts. It also serves as a decorator.

    Calling the result does what calling `function` does (docs/jit.md). Independent loops run on
    all cores and lanes. Numba's options are accepted, and change nothing.

    >>> @jit
    ... def squares_below(limit):
    ...     return [n * n for n in range(limit) if n * n < limit]
    >>> squares_below(30)
    [0, 1, 4, 9, 16, 25]
    """
    if unknown := options.keys() - _NUMBA_OPTIONS:
        raise TypeError(f"jit has no option {min(unknown)!r}")
    if function is None:
        return jit
    return function if isinstance(function, Jitted) else Jitted(function)


def prange(*bounds: int) -> range:
    """`range`, with a promise to `jit` that no pass touches an element that another writes.

    >>> list(prange(3))
    [0, 1, 2]
    """
    return range(*bounds)
