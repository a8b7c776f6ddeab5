"""Settles which of a call's arguments are data to run over, and which are constants of the function."""

from __future__ import annotations

import atexit
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hotloop._arrays import AnyArray, Call, Device, Operand, check_labels, to_numpy
from hotloop._formula import Slot, gaps, native_function
from hotloop._formula.capture import Observations
from hotloop._native import native
from hotloop._reductions import reduce

formula_of_text = functools.lru_cache(maxsize=64)(native.formula.Function)
PATTERNS: tuple[str, ...] = native.formula_calls.patterns

# Earlier calls, which one like them can follow without any Python. They refer to users' classes, and through
# those to their modules' open files, where the garbage collector cannot see.
precedents = native.formula_calls.Precedents()
atexit.register(precedents.clear)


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
        arguments: Sequence[object],
        keywords: Mapping[str, object],
        out: AnyArray,
        device: Device,
        state: Any = None,
    ) -> None:
        self._function, self._device = function, device
        self._state, self._arguments, self._keywords = state, tuple(arguments), dict(keywords)
        self._out = () if out is None else out if isinstance(out, tuple) else (out,)
        self._constants: set[str] = set()
        self._labels: set[str] = set()
        self._is_text = isinstance(function, str)
        refusal = self._settle()
        if refusal and self.runs_over_labels():
            self._constants |= self._labels
            refusal = self._settle() and refusal
        if refusal:
            raise refusal

    def run(self, pattern: int, axis: Any, totals: Sequence[AnyArray] | None = None) -> AnyArray:
        """A result, or a tuple of them.

        Given a list of `totals`, a running sum goes on from any in it, and leaves its own in `self.totals`.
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
            wrap = call.result if name in ("sum", "sweep") else call.elementwise
            outs = self._out or [None] * len(arrays)
            results = [wrap(array) if out is None else out for array, out in zip(arrays, outs, strict=True)]
        return tuple(results) if self._gives_tuple else results[0]

    @property
    def _gives_tuple(self) -> bool:
        return bool(self._is_tuple) if self._state is None else isinstance(self._state, tuple)

    def _compute(self, name: str, axis: Any, totals: Sequence[Operand] | None) -> list[Operand]:
        outputs = [None if array is None else self._call.output(array) for array in self._out]
        wiring = native.formula_calls.Wiring(self._native, self._order, self._state_size)
        arrays, final_totals = wiring.run(
            PATTERNS.index(name), self._call.device, self._inputs, outputs, axis, self._seen.loans, totals
        )
        self.totals = [self._call.result(total) for total in final_totals]
        if not self.runs_over_labels():
            given = self._state, self._arguments, self._keywords
            precedents.add(wiring, self._gives_tuple, self._seen, self._is_data, *given)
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
        arrays = [to_numpy(array) for array in self._compute("map" if name == "sum" else name, axis, totals)]
        shape, masks, parts = arrays[0].shape, self._masks, self._state_size
        if name == "sweep":
            missing = gaps.of_grid(masks, [values.ndim for values in self._inputs], shape)
        elif name in ("accumulate", "scan"):
            missing = gaps.of_series(masks[parts:], [*masks[:parts], *carried_masks], shape, axis)
        else:
            missing = gaps.of_elements(masks, shape)
        if name == "sum":
            return [reduce("sum", np.ma.array(terms, mask=missing), axis, False, None) for terms in arrays]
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
        return self._native.lending(self._seen.loans)

    def _finds_sequence(self, name: str) -> bool:
        """Makes labels a constant if the function loops over them, which a number in their place shows."""
        self._bind(on_trial=name)
        position = self._lender().parameter_used_as_sequence(self._inputs)
        if position is not None and self._data[position][0] == name:
            self._constants.add(name)
        return name in self._constants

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
            [self._function, *(value for value in in_a_row if not isinstance(value, Slot))]
        )

        self._call = Call(*(value for _, value in self._data), *self._out, device=self._device)
        read = [self._call.input_and_mask(value, name) for name, value in self._data]
        self._masks = [mask for _, mask in read]
        self._inputs = [gaps.with_stand_ins(values, mask) for values, mask in read]
        if self._is_text:
            self._native = formula_of_text(self._function)
            self._order = self._formula_order()
        else:
            slots = [like_initial(self._state, state), *slots] if state else slots
            names = [name for name, _ in self._data]
            self._native = native_function(self._function, names, slots, keyword_slots, self._seen)
            self._order = list(range(len(names)))

    def _needed_as_constants(self) -> set[str]:
        """After a refusal: an array that the function indexes, or else the ints, which may set a length."""
        position = self._lender().parameter_used_as_sequence(self._inputs)
        if position is not None:
            is_array = position >= self._state_size and self._inputs[position].ndim > 0
            return {self._data[position][0]} if is_array else set()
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
