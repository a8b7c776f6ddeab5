"""Settles which of a call's arguments are data to run over, and which are constants of the function."""

from __future__ import annotations

import atexit
import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from hotloop._arrays import AnyArray, Call, Device, Operand, check_labels, to_numpy
from hotloop._formula import Slot, gaps, native_function
from hotloop._formula.capture import Observations
from hotloop._formula.options import Options, parameter_names
from hotloop._kinds import NUMPY, kind_of
from hotloop._native import native
from hotloop._reductions import reduce

formula_of_text = functools.lru_cache(maxsize=64)(native.formula.Function)
PATTERNS: tuple[str, ...] = native.formula_calls.patterns
REDUCTIONS = PATTERNS[PATTERNS.index("sum") :]

# Earlier calls, which one like them can follow without any Python. They refer to users' classes, and through
# those to their modules' open files, where the garbage collector cannot see.
precedents = native.formula_calls.Precedents()
atexit.register(precedents.clear)


def follow_with_imports(
    pattern: int,
    function: Any,
    options: Options | None,
    state: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    axis: Any,
    device: Device,
) -> AnyArray:
    """Follows a precedent with arrays of CuPy, PyTorch or JAX. None if there is no precedent."""
    call = Call(*parts_of(state), *args, *kwargs.values(), device=device)

    def imported(value: Any, name: str) -> Any:
        return value if kind_of(value) is NUMPY else call.input(value, name)

    def wrapped(result: Operand) -> AnyArray:
        return call.result(np.asarray(result) if isinstance(result, np.generic) else result)

    state = like_initial(state, [imported(part, "the initial state") for part in parts_of(state)])
    args = tuple(imported(value, f"argument {i}") for i, value in enumerate(args, 1))
    kwargs = {name: imported(value, name) for name, value in kwargs.items()}
    result = precedents.follow(pattern, function, options, state, args, kwargs, axis, None, call.device)
    if result is None:
        return None
    return tuple(map(wrapped, result)) if isinstance(result, tuple) else wrapped(result)


def _is_rectangular(values: Sequence[Any]) -> bool:
    """Judges by the ends, which is enough to tell numbers from a record or a list of objects."""
    ends = [values[0], values[-1]] if values else []
    lengths = {len(end) if isinstance(end, list | tuple) else None for end in ends}
    return len(lengths) <= 1 and all(map(is_data, ends))


def is_data(value: object) -> bool:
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
    if type(value) not in (list, tuple) or is_data(value):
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


def parts_of(initial: Any) -> tuple[Any, ...]:
    return () if initial is None else initial if isinstance(initial, tuple) else (initial,)


def like_initial(initial: Any, parts: Sequence[Any]) -> Any:
    """`parts` in the form that `initial` has: alone, a tuple or a named tuple."""
    if not isinstance(initial, tuple):
        return parts[0] if parts else None
    return initial._make(parts) if hasattr(initial, "_make") else tuple(parts)


class Application:
    """A function with its arguments, ready for one of the library's patterns."""

    def __init__(
        self,
        function: Any,
        options: Options | None,
        arguments: Sequence[object],
        keywords: Mapping[str, object],
        out: AnyArray,
        device: Device,
        state: Any = None,
    ) -> None:
        self._function, self._options, self._device = function, options, device
        self._state, self._arguments, self._keywords = state, tuple(arguments), dict(keywords)
        self._out = () if out is None else out if isinstance(out, tuple) else (out,)
        self._constants = self._excluded()
        self._reduced: set[str] = set()  # the constants that are so only because the function reduces them
        self._labels: set[str] = set()
        self._is_text = isinstance(function, str)
        refusal = self._settle()
        if refusal and self.runs_over_labels():
            self._constants |= self._labels
            refusal = self._settle() and refusal
        if refusal:
            raise refusal
        self._check_reduced()

    def run(self, pattern: int, axis: Any, totals: Sequence[AnyArray] | None = None) -> AnyArray:
        """A result, or a tuple of them.

        Given a list of `totals`, a running sum or scan goes on from any in it, and leaves its own unrounded
        in `self.totals`.
        """
        call, name = self._call, PATTERNS[pattern]
        if name != "sweep":
            given = [value for _, value in self._data]
            check_labels(given[self._state_size :], given[: self._state_size], axis)
        carried = [call.input_and_mask(total, "totals") for total in totals or ()]
        initial = None if totals is None else [values for values, _ in carried]
        carried_masks = [mask for _, mask in carried]
        if any(mask is not None for mask in (*self._masks, *carried_masks)):
            results = self._results_with_gaps(name, axis, initial, carried_masks)
        else:
            arrays = self._compute(name, axis, initial)
            wrap = call.result if name in (*REDUCTIONS, "sweep") else call.elementwise
            outs = self._out or [None] * len(arrays)
            results = [wrap(array) if out is None else out for array, out in zip(arrays, outs, strict=True)]
        return tuple(results) if self._gives_tuple else results[0]

    @property
    def _gives_tuple(self) -> bool:
        return bool(self._is_tuple) if self._state is None else isinstance(self._state, tuple)

    def _compute(
        self, name: str, axis: Any, totals: Sequence[Operand] | None, missing: gaps.Mask | None = None
    ) -> list[Operand]:
        outputs = [None if array is None else self._call.output(array) for array in self._out]
        wiring = native.formula_calls.Wiring(self._native, self._order, self._state_size)
        arrays, final_totals = wiring.run(
            PATTERNS.index(name), self._call.device, self._inputs, outputs, axis, self._seen, totals, missing
        )
        self.totals = [self._call.result(total) for total in final_totals]
        if not self.runs_over_labels():
            given = self._is_data, self._inputs, self._state, self._arguments, self._keywords
            precedents.add(wiring, self._gives_tuple, self._seen, self._options, *given)
        return list(arrays)

    def _results_with_gaps(
        self,
        name: str,
        axis: Any,
        totals: Sequence[Operand] | None,
        carried_masks: Sequence[gaps.Mask | None],
    ) -> list[AnyArray]:
        if self._out:
            raise TypeError("out cannot mark missing elements; leave it out, or fill them in the arguments")
        masks, parts, shapes = self._masks, self._state_size, [values.shape for values in self._inputs]
        if name == "sweep":
            missing = gaps.of_grid(masks, [*map(len, shapes)], sum(shapes, ()))
        elif name in ("accumulate", "scan"):
            steps = np.broadcast_shapes(*shapes[parts:])
            axis = normalize_axis_index(axis, len(steps))
            cells = np.broadcast_shapes(steps[:axis] + steps[axis + 1 :], *shapes[:parts])
            shape = (*cells[:axis], steps[axis], *cells[axis:])
            missing = gaps.of_series(masks[parts:], [*masks[:parts], *carried_masks], shape, axis)
        else:
            missing = gaps.of_elements(masks, np.broadcast_shapes(*shapes))
        arrays = [*map(to_numpy, self._compute("map" if name in REDUCTIONS else name, axis, totals, missing))]
        if name in REDUCTIONS:
            return [reduce(name, np.ma.array(terms, mask=missing), axis, False, None) for terms in arrays]
        wrap = self._call.result if name == "sweep" else self._call.elementwise
        return [wrap(array, missing) for array in arrays]

    def _settle(self) -> NotImplementedError | None:
        """Makes arguments constants until the function is accepted. Returns the refusal if it never is."""
        while True:
            self._bind()
            if self.runs_over_labels():
                while any(map(self._finds_sequence, sorted(self._labels - self._constants))):
                    pass
                self._bind()
            try:
                self._is_tuple = self._lender().returns_tuple([self._inputs[i] for i in self._order])
            except NotImplementedError as refusal:
                if self._is_text or not (more := self._needed_as_constants()):
                    return refusal
                self._constants |= more
            else:
                return None

    def _lender(self) -> Any:
        return self._native.lending(self._seen)

    def _finds_sequence(self, name: str) -> bool:
        """Makes labels a constant if the function loops over them, which a number in their place shows."""
        self._bind(on_trial=name)
        if self._used_as_sequence()[0] == name:
            self._constants.add(name)
        return name in self._constants

    def _used_as_sequence(self) -> tuple[str | None, bool]:
        """The data that the function needs whole, or "" if that is no array, and if it only reduces it."""
        found = self._lender().parameter_used_as_sequence(self._inputs)
        if found is None:
            return None, False
        position, only_reduced = found
        is_array = position >= self._state_size and self._inputs[position].ndim > 0
        return self._data[position][0] if is_array else "", only_reduced

    def _check_reduced(self) -> None:
        """``np.sum((x - x.mean()) * w)`` would take x whole and w by elements, and is seldom meant so."""
        if not self._reduced:
            return
        data = zip(self._data[self._state_size :], self._inputs[self._state_size :], strict=True)
        split = [name for (name, _), values in data if values.ndim > 0]
        for name in sorted(self._reduced) if split else ():
            # With all else settled, the function may turn out to index it as well.
            self._constants.remove(name)
            self._bind()
            if self._used_as_sequence() != (name, False):
                whole, other = self._as_written(name), self._as_written(split[0])
                raise ValueError(
                    f"the function reduces {whole!r}, so it takes that array whole, but it would run over "
                    f"the elements of {other!r}. If that is meant, pass excluded={{{whole!r}}} to vectorize"
                )
            self._constants.add(name)
            self._bind()

    def _places(self) -> dict[str, tuple[Any, ...]]:
        """For each argument, its position or keyword, and then the name of its parameter if that is known."""
        names = list(itertools.takewhile(str.isidentifier, parameter_names(self._function)))
        positions = enumerate(range(len(self._arguments)), start=self._state is not None)
        by_position = {f"argument {i + 1}": (place, *names[place : place + 1]) for place, i in positions}
        return by_position | {name: (name,) for name in self._keywords}

    def _as_written(self, name: str) -> int | str:
        return self._places()[name][-1]

    def _excluded(self) -> set[str]:
        """A single number is the same for every element anyway, and as data it can change for free."""
        if self._options is None or not self._options.excluded:
            return set()
        given = zip(self._places().items(), (*self._arguments, *self._keywords.values()), strict=True)
        return {
            name
            for (name, places), value in given
            if not (self._options.excluded.isdisjoint(places) or isinstance(value, int | float | np.number))
        }

    def _bind(self, on_trial: str | None = None) -> None:
        self._on_trial = on_trial
        self._data: list[tuple[str, object]] = []
        state = [self._slot("the initial state", part) for part in parts_of(self._state)]
        self._state_size = len(self._data)
        slots = [self._slot(f"argument {i + 1}", value) for i, value in enumerate(self._arguments)]
        keyword_slots = {name: self._slot(name, value) for name, value in self._keywords.items()}
        in_a_row = [*state, *slots, *keyword_slots.values()]
        self._is_data = [isinstance(value, Slot) for value in in_a_row]
        self._seen = Observations(
            [self._function, *(value for value in in_a_row if not isinstance(value, Slot))], lends=True
        )

        self._call = Call(*(value for _, value in self._data), *self._out, device=self._device)
        read = [self._call.input_and_mask(value, name) for name, value in self._data]
        self._masks = [mask for _, mask in read]
        self._inputs = [values for values, _ in read]
        if self._is_text:
            self._native = formula_of_text(self._function)
            self._order = self._formula_order()
        else:
            slots = [like_initial(self._state, state), *slots] if state else slots
            names = [name for name, _ in self._data]
            self._native = native_function(self._function, names, slots, keyword_slots, self._seen)
            self._order = list(range(len(names)))
        precision, otypes, _ = self._options or Options()
        is_typed = [type(self._data[i][1]) not in (int, float) for i in self._order]
        self._native = self._native.with_options(
            precision and np.dtype(precision), [*map(np.dtype, otypes)], is_typed
        )

    def _needed_as_constants(self) -> set[str]:
        """After a refusal: an array that the function indexes, or else the ints, which may set a length."""
        needed, only_reduced = self._used_as_sequence()
        if needed is not None:
            self._reduced |= {needed} if only_reduced else set()
            return {needed} if needed else set()
        return {name for name, value in self._data[self._state_size :] if isinstance(value, int | np.integer)}

    def _slot(self, name: str, value: object) -> object:
        options: tuple[object, ...] = ()
        if name in self._constants:
            return value
        if not self._is_text and _is_labels(value):
            self._labels.add(name)
            options, value = _numbered(value)
        elif not is_data(value):
            return value
        self._data.append((name, value))
        return Slot(len(self._data) - 1, () if name == self._on_trial else options)

    def _formula_order(self) -> list[int]:
        """The position among the data of each of a formula's parameters."""
        parameters = self._native.parameters
        given = [*parameters[: len(self._data) - len(self._keywords)], *self._keywords]
        if sorted(given) != sorted(parameters) or len(given) != len(self._data) or not all(self._is_data):
            raise TypeError(f"the formula takes numbers or arrays for {', '.join(parameters)}")
        return [given.index(name) for name in parameters]

    def runs_over_labels(self) -> bool:
        return bool(self._labels - self._constants)

    def passes_whole(self, place: int | str) -> bool:
        """Whether the argument at this position or keyword is a constant although it is numbers."""
        return (place if isinstance(place, str) else f"argument {place + 1}") in self._constants
