from __future__ import annotations

import copy
import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import AnyArray, Call, Device, Operand, to_numpy
from .._labels import axes_of, check_axes
from .._native import native
from .._pickles import Versioned
from ._custom import compiled_environment, custom_kernel, restored_activations, stored_activations
from ._environment import Environment
from ._sources import Custom, Function, flatten_genomes, flatten_networks

LOSSES: list[str] = native.neat.loss_names


def inputs_of(call: Call, X: AnyArray, name: str = "X") -> Operand:
    """NaN cannot stand for a missing input, since tanh and sigmoid turn it into 1."""
    inputs, mask = call.input_and_mask(X, name)
    if mask is not None:
        raise ValueError(f"{name} has {mask.sum()} missing values; fill them in, or drop their rows")
    return inputs


def targets_and_weights(
    call: Call, inputs: Operand, X: AnyArray, Y: AnyArray, weights: AnyArray
) -> tuple[Operand, Operand]:
    """All three share their rows, or in a batch their sequences and steps. Their columns do not meet."""
    shared = max(inputs.ndim - 1, 1)
    check_axes({"X": axes_of(X)[:shared], "Y": axes_of(Y)[:shared], "weights": axes_of(weights)[:shared]})
    return call.input(Y, "Y"), None if weights is None else call.input(weights, "weights")


def precision_of(inputs: Operand) -> np.dtype[Any]:
    return np.dtype(np.float32 if inputs.dtype == np.float32 else np.float64)


def loss_number(loss: str | Function) -> int:
    if callable(loss):
        return len(LOSSES)
    if (name := str(loss).replace("-", "_")) not in LOSSES:
        raise ValueError(
            f"loss is {loss!r}; expected one of {', '.join(LOSSES)}, or a function of output and target"
        )
    return LOSSES.index(name)


class State(Versioned):
    """The values of a population's recurrent networks, kept from one call to the next. It starts at zero."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Return to zero, ready for any population and number of sequences."""
        self._kept: tuple[Population, NDArray[np.float64]] | None = None

    def _values_for(self, population: Population, sequences: int) -> NDArray[np.float64]:
        if self._kept is None:
            return np.zeros((population.nodes, sequences))
        owner, values = self._kept
        if owner is not population and owner._tuples() != population._tuples():
            raise ValueError("the state holds the values of other networks; reset it, or use a new State")
        return values


class Population(Versioned):
    """Networks of any shapes, flattened for evaluation. Make one with `load` or a ``from_`` method.

    ``X`` is (rows, inputs). For recurrent networks its rows are the steps of one sequence, and
    (sequences, steps, inputs) is a batch. float32 is computed in float32, and all else in float64.
    """

    def __init__(self, flat: Any, activations: Custom) -> None:
        self._flat = flat
        self._activations = activations
        self._values: NDArray[Any] | None = None  # The recurrent state of `step`.

    @classmethod
    def from_genomes(cls, genomes: Any, config: Any) -> Population:
        """From a genome, a list or dict of them, or ``(id, genome)`` pairs."""
        return cls(*flatten_genomes(genomes, config))

    @classmethod
    def from_networks(cls, networks: Any) -> Population:
        """From one or more built ``FeedForwardNetwork`` or ``RecurrentNetwork`` objects, less their state."""
        return cls(*flatten_networks(networks))

    @classmethod
    def from_json(cls, export: Any, activations: Mapping[str, Function] | None = None) -> Population:
        """From neat-python's export, or a list of them, as text or parsed. See `load`."""
        parts = export if isinstance(export, (list, tuple)) else [export]
        texts = [part if isinstance(part, str) else json.dumps(part) for part in parts]
        text = f"[{','.join(texts)}]" if parts is export else texts[0]
        return cls(native.neat.parse(text, list(activations or ())), _numbered(activations))

    @property
    def inputs(self) -> int:
        return int(self._flat.inputs)

    @property
    def outputs(self) -> int:
        return int(self._flat.outputs)

    @property
    def recurrent(self) -> bool:
        return bool(self._flat.recurrent)

    @property
    def nodes(self) -> int:
        """In all networks together, after pruning."""
        return int(self._flat.nodes)

    @property
    def links(self) -> int:
        """In all networks together, after pruning."""
        return int(self._flat.links)

    @property
    def names(self) -> list[str]:
        return [self._flat.name(position) for position in range(len(self))]

    def __len__(self) -> int:
        return int(self._flat.size)

    def __getitem__(self, chosen: Any) -> Population:
        """The population of some of these networks: by a position, a slice, positions or a mask."""
        positions = np.atleast_1d(np.arange(len(self))[chosen]).tolist()
        return Population(native.neat.from_tuples(self._tuples(positions)), self._activations)

    def _stored(self) -> dict[str, Any]:
        activations = stored_activations(self._activations)
        return {"networks": self._tuples(), "activations": activations, "values": copy.copy(self._values)}

    def _restore(self, stored: dict[str, Any]) -> None:
        self._flat = native.neat.from_tuples(stored["networks"])
        self._activations = restored_activations(stored["activations"])
        self._values = stored.get("values")

    def __repr__(self) -> str:
        kind = "recurrent" if self.recurrent else "feed-forward"
        return f"<Population of {len(self)} {kind} networks: {self.inputs} inputs, {self.outputs} outputs>"

    def activate(self, X: AnyArray, *, state: State | None = None, device: Device = None) -> AnyArray:
        """The outputs, as (networks, rows, outputs), or for a batch (networks, sequences, steps, outputs).

        Recurrent networks start from zero, or from `state`, which they update.
        A single row, as neat-python takes it, is a `step` in which all networks see that row.
        """
        is_plain = state is None and device is None
        if is_plain and (outputs := self._flat.step_if_plain(X, True, self._values)) is not None:
            return outputs
        call = Call(X, device=device)
        inputs = inputs_of(call, X)
        if inputs.ndim == 1 and (self.inputs > 1 or (inputs.size == 1 and isinstance(X, (list, tuple)))):
            return self._step(call, inputs, state)
        outputs = call.empty(self._flat.output_shape(inputs), precision_of(inputs))
        self._run(native.neat.activate, call, (inputs, outputs), state)
        return call.result(outputs)

    def loss(
        self,
        X: AnyArray,
        Y: AnyArray,
        loss: str | Function = "mse",
        *,
        weights: AnyArray = None,
        state: State | None = None,
        device: Device = None,
    ) -> AnyArray:
        """Each network's mean loss against the targets `Y`, without storing any output.

        `loss` is "mse", "mae", "cross_entropy", "accuracy", or a function of one output and its target.
        """
        call = Call(X, Y, weights, device=device)
        inputs = inputs_of(call, X)
        losses = call.empty((len(self),), precision_of(inputs))
        targets, row_weights = targets_and_weights(call, inputs, X, Y, weights)
        self._run(native.neat.loss, call, (inputs, targets, losses), state, loss, row_weights)
        return call.result(losses)

    def step(self, observations: AnyArray, *, device: Device = None) -> AnyArray:
        """Give each network its own row: (networks, inputs) becomes (networks, outputs).

        Or its own batch, (networks, rows, inputs); or one row, (inputs,), to all. Recurrent networks keep
        their values for the next step, until `reset`.
        """
        if (
            device is None
            and (actions := self._flat.step_if_plain(observations, False, self._values)) is not None
        ):
            return actions
        call = Call(observations, device=device)
        return self._step(call, inputs_of(call, observations, "observations"), None)

    def reset(self, where: AnyArray = None) -> None:
        """Return the values that `step` keeps to zero: all, or where a mask is true.

        The mask has the observations' shape without the inputs, or is one for each network.
        """
        if where is None:
            self._values = None
        elif self._values is not None:
            mask = to_numpy(Call(where).input(where, "where"))
            shapes = (len(self),), (len(self), self._values.shape[1])
            if mask.dtype != bool or mask.shape not in shapes:
                raise ValueError(
                    f"where is {mask.dtype} of shape {mask.shape}; "
                    f"expected bools of {shapes[0]} or {shapes[1]}"
                )
            if mask.any():
                self._values[np.repeat(mask, self._flat.node_counts(), axis=0)] = 0

    def play(self, environment: Environment, *, seed: Any = 0, device: Device = None) -> AnyArray:
        """The total reward of each network in each of the environment's episodes: (networks, episodes).

        If the environment draws its starts, it does so from ``numpy.random.default_rng(seed)``.
        """
        given = environment._starts(seed)
        call = Call(given, device=device)
        starts = inputs_of(call, given, "start")
        episodes, size = starts.shape
        if environment.observe is None and size != self.inputs:
            raise ValueError(
                f"the state has {size} numbers, but the networks have {self.inputs} inputs; "
                "give the Environment a function to observe with"
            )
        sizes = size, self.inputs, self.outputs
        rules = compiled_environment(
            environment.step, environment.observe, self._activations, sizes, call.device
        )
        rewards = call.empty((len(self), episodes), np.float64)
        native.neat.play(call.device, self._flat, rules, starts, rewards, environment.steps)
        return call.result(rewards)

    def _step(self, call: Call, observations: Operand, state: State | None) -> AnyArray:
        dtype = precision_of(observations)
        actions = call.empty(self._flat.action_shape(observations), dtype)
        if state is not None:
            self._run(native.neat.step, call, (observations, actions), state)
            return call.result(actions)
        rows = observations.shape[1] if observations.ndim == 3 else 1
        if self.recurrent:
            kept = np.zeros((self.nodes, rows)) if self._values is None else self._values
            if kept.shape[1] != rows:
                raise ValueError(
                    f"each network was stepping {kept.shape[1]} rows, not {rows}; reset them first"
                )
            self._values = kept.astype(dtype, copy=False)
        native.neat.step(
            call.device, self._flat, observations, actions, self._options(dtype, "mse", None, self._values)
        )
        return call.result(actions)

    def _run(
        self,
        verb: Function,
        call: Call,
        arrays: tuple[Operand, ...],
        state: State | None,
        loss: str | Function = "mse",
        weights: Operand = None,
    ) -> None:
        inputs = arrays[0]
        if state is None:
            values = None
        else:
            values = state._values_for(self, inputs.shape[0] if inputs.ndim == 3 else 1)
        verb(call.device, self._flat, *arrays, self._options(precision_of(inputs), loss, weights, values))
        if state is not None and values is not None:
            state._kept = self, values

    def _options(self, dtype: np.dtype[Any], loss: str | Function, weights: Operand, state: Operand) -> Any:
        kernel = custom_kernel(self._activations, loss if callable(loss) else None, dtype)
        return native.neat.Options(loss_number(loss), weights, state, kernel)

    def _tuples(self, positions: list[int] | None = None) -> list[Any]:
        return [self._flat.as_tuple(i) for i in (range(len(self)) if positions is None else positions)]


def _numbered(activations: Mapping[str, Function] | None) -> Custom:
    return dict(enumerate((activations or {}).items()))


def load(path: str | os.PathLike[str], activations: Mapping[str, Function] | None = None) -> Population:
    """Read neat-python's JSON export: one network, a list of them, or one a line.

    The file holds only the names of custom activations; `activations` gives the function for each.
    """
    os.stat(path)  # for Python's own FileNotFoundError
    return Population(native.neat.read(os.fsencode(path), list(activations or ())), _numbered(activations))
