from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import AnyArray, Call, Device, Operand
from .._native import native
from .._pickles import Versioned
from ._population import Population, inputs_of, loss_number, precision_of, targets_and_weights
from ._sources import Function

Transform = Callable[[NDArray[np.float64]], Any]


class Fitness(Versioned):
    """A fitness function for ``neat.Population.run``; see `fitness`.

    `losses` holds the last generation's losses as they were, NaN included.
    """

    def __init__(
        self,
        X: AnyArray,
        Y: AnyArray,
        loss: str | Function,
        weights: AnyArray,
        transform: Transform | None,
        device: Device,
    ) -> None:
        loss_number(loss)
        self.losses: NDArray[np.float64] = np.empty(0)
        self._arrays = X, Y, weights
        self._loss = loss
        self._transform = transform
        self._device = device
        self._resident: tuple[str, np.dtype[Any], Any] | None = None

    def _stored(self) -> dict[str, Any]:
        return {**vars(self), "_resident": None}

    def __call__(self, genomes: Any, config: Any) -> None:
        genomes = [genome for _, genome in genomes]
        if not genomes:
            return
        losses = self._losses_of(Population.from_genomes(genomes, config))
        for genome, score in zip(genomes, self._scores(losses, direction_of(config)).tolist(), strict=True):
            genome.fitness = score

    def _losses_of(self, population: Population) -> NDArray[np.float64]:
        if self._resident is None:
            device, dtype, *data = self._arguments_for(population)
            self._resident = device, dtype, native.neat.Dataset(device, population._flat, *data)
        device, dtype, dataset = self._resident
        losses = np.empty(len(population))
        options = population._options(dtype, self._loss, None, None)
        native.neat.dataset_loss(device, population._flat, dataset, losses, options)
        self.losses = losses
        return losses

    def _arguments_for(self, like: Population) -> tuple[str, np.dtype[Any], Operand, Operand, Any]:
        """The device, the precision, the inputs, the targets and the options."""
        X, Y, weights = self._arrays
        call = Call(X, Y, weights, device=self._device)
        inputs = inputs_of(call, X)
        dtype = precision_of(inputs)
        targets, row_weights = targets_and_weights(call, inputs, X, Y, weights)
        options = like._options(dtype, self._loss, row_weights, None)
        return call.device, dtype, inputs, targets, options

    def _scores(self, losses: NDArray[np.float64], direction: int) -> NDArray[np.float64]:
        failed = ~np.isfinite(losses)
        if self._transform is None:
            merits = losses if self._loss == "accuracy" else -losses
        else:
            # One NaN would spoil a transform that compares the losses with each other.
            finite = np.where(failed, 0 if failed.all() else losses[~failed].max(), losses)
            with np.errstate(all="ignore"):
                merits = direction * np.asarray(self._transform(finite), np.float64)
            if merits.shape != losses.shape:
                raise ValueError(
                    f"transform gave the shape {merits.shape}; expected {losses.shape}, one a genome"
                )
        merits = np.where(failed, np.nan, merits)
        native.evolution.rank_failures_last(merits)
        return direction * merits


def direction_of(config: Any) -> int:
    """-1 where a lower fitness is better: from neat-python 2.1, with ``fitness_criterion = min``."""
    return -1 if hasattr(config, "is_better_fitness") and config.is_better_fitness(0, 1) else 1


def fitness(
    X: AnyArray,
    Y: AnyArray,
    loss: str | Function = "mse",
    *,
    weights: AnyArray = None,
    transform: Transform | None = None,
    device: Device = None,
) -> Fitness:
    """A fitness function for neat-python: ``population.run(hl.neat.fitness(X, Y), 100)``.

    A genome's fitness is minus its loss, or its accuracy, or what `transform` makes of the array of losses.
    Where neat-python minimises, the first two change sign.
    One whose loss is NaN or infinite ranks behind all others, with a finite fitness.
    The data is copied to the device at the first generation and stays there.
    """
    return Fitness(X, Y, loss, weights, transform, device)
