"""Your own scalar functions, compiled and run over arrays and parameter grids."""

from __future__ import annotations

import functools
import operator
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ._arrays import AnyArray, Call, Device, Operand
from ._formula import Slot, native_function, snapshot_of
from ._lazy import any_lazy_or_labelled, is_xarray
from ._native import native

__all__ = ["Vectorized", "scan", "sweep", "vectorize"]

# A Python function, or a formula as text.
Formula = Callable[..., Any] | str

_formula_of_text = functools.lru_cache(maxsize=64)(native.formula.Function)


def _is_rectangular(values: Sequence[Any]) -> bool:
    """Judges by the ends, which is enough to tell numbers from a record or a list of objects."""
    ends = [values[0], values[-1]] if values else []
    lengths = {len(end) if isinstance(end, list | tuple) else None for end in ends}
    return len(lengths) <= 1 and all(map(_is_data, ends))


def _is_data(value: object) -> bool:
    """Whether an argument is numbers to run over. Anything else is passed to every element as it is."""
    if isinstance(value, int | float | range | np.ndarray):
        return True
    if isinstance(value, list | tuple):
        return not hasattr(value, "_fields") and _is_rectangular(value)
    return not isinstance(value, str | type) and (hasattr(value, "__array__") or hasattr(value, "__dlpack__"))


def _is_labels(value: Any) -> bool:
    """Whether an argument lists single things other than numbers: strings, None, instances or functions."""
    if isinstance(value, np.ndarray):
        return value.dtype.kind == "U" and value.size > 0
    if type(value) not in (list, tuple) or _is_data(value):
        return False
    return not any(isinstance(item, list | tuple | dict | np.ndarray) for item in value)


def _numbered(labels: Any) -> tuple[tuple[object, ...], AnyArray]:
    """The different labels, and each one's index among them."""
    if isinstance(labels, np.ndarray):
        options, indices = np.unique(labels, return_inverse=True)
        return tuple(options.tolist()), indices.reshape(labels.shape)
    keys = [label if isinstance(label, str) else id(label) for label in labels]
    distinct = dict(zip(keys, labels, strict=True))
    index_of = {key: index for index, key in enumerate(distinct)}
    return tuple(distinct.values()), np.array([index_of[key] for key in keys])


class _Application:
    """A function with its arguments, ready for one of the library's patterns."""

    def __init__(
        self,
        function: Any,
        arguments: Sequence[object],
        keywords: Mapping[str, object],
        out: AnyArray,
        device: Device,
        state: object = None,
    ) -> None:
        self._out = () if out is None else out if isinstance(out, tuple) else (out,)
        self._constants: set[str] = set()
        self._labels: set[str] = set()
        self._is_text = isinstance(function, str)
        self._on_trial: str | None = None
        bind = functools.partial(self._bind, function, arguments, keywords, device, state)
        refusal = self._settle(bind)
        if refusal and self.runs_over_labels():
            self._constants |= self._labels
            refusal = self._settle(bind) and refusal
        if refusal:
            raise refusal
        self.outputs = [None if array is None else self._call.output(array) for array in self._out]

    def _settle(self, bind: Callable[[], None]) -> NotImplementedError | None:
        """Makes arguments constants until the function is accepted. Returns the refusal if it never is."""
        while True:
            bind()
            if self.runs_over_labels():
                while any(
                    self._finds_sequence(bind, name) for name in sorted(self._labels - self._constants)
                ):
                    pass
                bind()
            try:
                self._is_tuple = self.function.results(self.in_order())[1]
            except NotImplementedError as refusal:
                if self._is_text or not (more := self._needed_as_constants()):
                    return refusal
                self._constants |= more
            else:
                return None

    def _finds_sequence(self, bind: Callable[[], None], name: str) -> bool:
        """Makes labels a constant if the function loops over them, which a number in their place shows."""
        self._on_trial = name
        bind()
        self._on_trial = None
        position = self.function.parameter_used_as_sequence(self.inputs)
        if position is not None and self._data[position][0] == name:
            self._constants.add(name)
        return name in self._constants

    def _bind(
        self,
        function: Any,
        arguments: Sequence[object],
        keywords: Mapping[str, object],
        device: Device,
        state: Any,
    ) -> None:
        self._data: list[tuple[str, object]] = []
        slots = [] if state is None else [self._state_slots(state)]
        self._state_size = len(self._data)
        slots += [self._slot(f"argument {i + 1}", value) for i, value in enumerate(arguments)]
        keyword_slots = {name: self._slot(name, value) for name, value in keywords.items()}
        self._call = Call(*(value for _, value in self._data), *self._out, device=device)
        self.device = self._call.device
        self.inputs = [self._call.input(value, name) for name, value in self._data]
        # For a formula, the position of each of its parameters among the arguments.
        self.order = range(len(self.inputs))
        if isinstance(function, str):
            self.function = _formula_of_text(function)
            self.order = self._formula_order([*slots, *keyword_slots.values()], keywords)
        else:
            self.function = native_function(function, [name for name, _ in self._data], slots, keyword_slots)

    def _needed_as_constants(self) -> set[str]:
        """After a refusal: an array that the function indexes, or else the ints, which may set a length."""
        position = self.function.parameter_used_as_sequence(self.inputs)
        if position is not None:
            is_array = position >= self._state_size and self.inputs[position].ndim > 0
            return {self._data[position][0]} if is_array else set()
        return {name for name, value in self._data[self._state_size :] if isinstance(value, int | np.integer)}

    def _slot(self, name: str, value: object) -> object:
        options: tuple[object, ...] = ()
        if name in self._constants:
            return value
        if not self._is_text and _is_labels(value):
            self._labels.add(name)
            options, value = _numbered(value)
        elif not _is_data(value):
            return value
        self._data.append((name, value))
        return Slot(len(self._data) - 1, () if name == self._on_trial else options)

    def _state_slots(self, state: Any) -> object:
        if not isinstance(state, tuple):
            return self._slot("the initial state", state)
        slots = [self._slot("the initial state", part) for part in state]
        return state._make(slots) if hasattr(state, "_make") else tuple(slots)

    def _formula_order(self, slots: list[object], keywords: Iterable[str]) -> Any:
        parameters = self.function.parameters
        given = [*parameters[: len(self._data) - len(list(keywords))], *keywords]
        if (
            sorted(given) != sorted(parameters)
            or len(given) != len(self._data)
            or not all(map(_has_slots, slots))
        ):
            raise TypeError(f"the formula takes numbers or arrays for {', '.join(parameters)}")
        return [given.index(name) for name in parameters]

    def runs_over_labels(self) -> bool:
        return bool(self._labels - self._constants)

    def passes_whole(self, place: int | str) -> bool:
        """Whether the argument at this position or keyword is a constant although it is numbers."""
        return (place if isinstance(place, str) else f"argument {place + 1}") in self._constants

    def in_order(self, inputs: Sequence[Operand] | None = None) -> list[Operand]:
        return [(inputs or self.inputs)[position] for position in self.order]

    def finish(
        self, arrays: list[Operand], *, elementwise: bool = False, is_tuple: bool | None = None
    ) -> AnyArray:
        wrap = self._call.elementwise if elementwise else self._call.result
        given = self._out or [None] * len(arrays)
        results = tuple(wrap(array) if out is None else out for array, out in zip(arrays, given, strict=True))
        return results if (self._is_tuple if is_tuple is None else is_tuple) else results[0]


def _has_slots(value: object) -> bool:
    return isinstance(value, Slot) or (isinstance(value, tuple) and all(map(_has_slots, value)))


class Vectorized:
    """What `vectorize` returns. It pickles, with the values that the function refers to at that time."""

    def __init__(self, function: Formula) -> None:
        if isinstance(function, str):
            _formula_of_text(function)
        elif callable(function):
            functools.update_wrapper(self, function, updated=())
        else:
            raise TypeError(f"vectorize got a {type(function).__name__}; expected a function or a formula")
        self.__wrapped__: Any = function

    def __call__(self, /, *args: Any, out: AnyArray = None, device: Device = None, **kwargs: Any) -> AnyArray:
        """The function of each element. Arrays broadcast; several results come as a tuple."""
        if any_lazy_or_labelled((*args, *kwargs.values())):
            return _run_indirectly("map", self, None, args, kwargs, None, out, device)
        job = _Application(self.__wrapped__, args, kwargs, out, device)
        return job.finish(
            native.formula.map(job.device, job.function, job.in_order(), job.outputs), elementwise=True
        )

    def accumulate(
        self, /, *args: Any, axis: int | str = 0, out: AnyArray = None, device: Device = None, **kwargs: Any
    ) -> AnyArray:
        """``numpy.cumsum(self(...), axis)``, in one pass.

        >>> vectorize(lambda t: max(t - 10, 0)).accumulate([8.0, 12.0, 15.0])
        array([0., 2., 7.])
        """
        if any_lazy_or_labelled((*args, *kwargs.values())):
            return _run_indirectly("accumulate", self, None, args, kwargs, axis, out, device)
        return self._accumulate(args, kwargs, axis, out, device)

    def _accumulate(
        self,
        args: Sequence[object],
        kwargs: Mapping[str, object],
        axis: Any,
        out: AnyArray,
        device: Device,
        totals: Sequence[AnyArray] = (),
    ) -> AnyArray:
        """The same, going on from the `totals` of the steps before."""
        job = _Application(self.__wrapped__, args, kwargs, out, device)
        initial = [job._call.input(total, "totals") for total in totals]
        sums = native.formula.accumulate(
            job.device, job.function, job.in_order(), job.outputs, operator.index(axis), initial
        )
        return job.finish(sums, elementwise=True)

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
        if any_lazy_or_labelled((*args, *kwargs.values())):
            return _run_indirectly("sum", self, None, args, kwargs, axis, out, device)
        axes = (
            None
            if axis is None
            else tuple(map(operator.index, axis if isinstance(axis, Sequence) else [axis]))
        )
        job = _Application(self.__wrapped__, args, kwargs, out, device)
        return job.finish(native.formula.sum(job.device, job.function, job.in_order(), job.outputs, axes))

    def __get__(self, instance: object, owner: type | None = None) -> Vectorized:
        return self if instance is None else Vectorized(types.MethodType(self.__wrapped__, instance))

    def __getstate__(self) -> dict[str, Any]:
        function = self.__wrapped__
        names = {name: value for name, value in vars(self).items() if name in ("__name__", "__doc__")}
        return names | {"__wrapped__": function if isinstance(function, str) else snapshot_of(function)}

    def __repr__(self) -> str:
        return f"hotloop.vectorize({getattr(self, '__name__', None) or repr(self.__wrapped__)})"


def _plain(function: Formula) -> Any:
    return function.__wrapped__ if isinstance(function, Vectorized) else function


def vectorize(function: Formula) -> Vectorized:
    """Compile a function of numbers into one of arrays. It also serves as a decorator.

    The function is plain Python (docs/python-subset.md), or a formula as text. It is compiled at its first
    call with each mix of types, and again whenever a global or helper that it uses has changed.

    >>> @vectorize
    ... def leaky(x, slope=0.01):
    ...     return x if x > 0 else slope * x
    >>> leaky([-100.0, 2.0])
    array([-1.,  2.])
    """
    return Vectorized(_plain(function))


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
    parts = _parts_of(initial)
    if not parts or not all(map(_is_data, parts)):
        raise TypeError("initial must be a number or an array, or a tuple of them")
    if any_lazy_or_labelled((*parts, *args, *kwargs.values())):
        return _run_indirectly("scan", vectorize(step), initial, args, kwargs, axis, out, device)
    job = _Application(_plain(step), args, kwargs, out, device, state=initial)
    inputs = job.in_order()
    states = native.formula.scan(
        job.device,
        job.function,
        inputs[: len(parts)],
        inputs[len(parts) :],
        job.outputs,
        operator.index(axis),
    )
    result = job.finish(states, elementwise=True, is_tuple=isinstance(initial, tuple))
    return type(initial)(*result) if hasattr(initial, "_fields") else result


def _parts_of(initial: Any) -> tuple[Any, ...]:
    return () if initial is None else initial if isinstance(initial, tuple) else (initial,)


def _like_initial(initial: Any, parts: Sequence[Any]) -> Any:
    """`parts` in the form that `initial` has: alone, a tuple or a named tuple."""
    if not isinstance(initial, tuple):
        return parts[0] if parts else None
    return initial._make(parts) if hasattr(initial, "_make") else tuple(parts)


def _run_indirectly(
    pattern: str,
    function: Vectorized,
    initial: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    axis: Any,
    out: AnyArray,
    device: Device,
) -> AnyArray:
    """For xarray arguments, whose names come off and go back on, and Dask arrays, which stay lazy."""
    if out is not None:
        raise TypeError("out cannot be used with Dask or xarray arguments")
    if any(map(is_xarray, (*_parts_of(initial), *args, *kwargs.values()))):
        from ._lazy.labels import run_labelled as run
    else:
        from ._lazy.formula import run_lazily as run
    result = run(pattern, function, initial, args, kwargs, axis, device)
    return _like_initial(initial, result) if isinstance(initial, tuple) else result


def sweep(
    function: Formula, /, *, out: AnyArray = None, device: Device = None, **parameters: Any
) -> AnyArray:
    """The function at every combination of the parameters' values.

    Each list or array of values is an axis of the result, in the order given. Other parameters are fixed.

    >>> sweep(lambda a, b, c: a * b + c, a=[1, 2], b=[10, 20, 30], c=1)
    array([[11, 21, 31],
           [21, 41, 61]])
    """
    job = _Application(_plain(function), (), parameters, out, device)
    grid = native.formula.spread_over_grid(job.inputs)
    return job.finish(native.formula.map(job.device, job.function, job.in_order(grid), job.outputs))
