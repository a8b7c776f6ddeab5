from __future__ import annotations

import functools
import inspect
import operator
import os
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import AnyArray, Call, Device, to_numpy
from .._native import native
from .._pickles import Versioned
from ._environment import Environment
from ._fitness import Fitness, Transform
from ._population import Population
from ._sources import Function

if TYPE_CHECKING:  # These import neat-python, which the rest of hotloop.neat does without.
    from ._config import Settings
    from ._mirror import Mirror

Path = str | os.PathLike[str]

_HISTORY = np.dtype(
    [*((name, float) for name in "best median mean stdev nodes links".split()), ("species", int)]
)


class Evolution(Versioned):
    """What `evolve` found. `solved` says whether it reached the config's ``fitness_threshold``."""

    def __init__(self, settings: Settings, run: Any, solved: bool) -> None:
        self._settings = settings
        self._run = run
        self.solved = solved

    @property
    def config(self) -> Any:
        """The ``neat.Config``, also where a file was given."""
        return self._settings.config

    @property
    def seed(self) -> int:
        return int(self._run.seed)

    @property
    def generations(self) -> int:
        """How many were scored."""
        return int(self._run.generations)

    @functools.cached_property
    def best(self) -> Any:
        """The fittest genome of all generations, a ``neat.DefaultGenome``."""
        from ._mirror import scored_genome

        return scored_genome(self._run.best, self._settings)

    @functools.cached_property
    def network(self) -> Population:
        """That genome's network, as a population of one."""
        return _networks_of(self._settings, [self._run.best])

    @functools.cached_property
    def population(self) -> dict[int, Any]:
        """The genomes of the last generation, with their fitness, by key."""
        from ._mirror import scored_genome

        return {genome.key: scored_genome(genome, self._settings) for genome in self._run.last.genomes}

    @functools.cached_property
    def species(self) -> dict[int, list[int]]:
        """The keys of the last generation's genomes, by the key of their species."""
        keys = [genome.key for genome in self._run.last.genomes]
        return {species.key: [keys[i] for i in species.members] for species in self._run.last.species}

    @functools.cached_property
    def history(self) -> NDArray[np.void]:
        """A row for each generation, which ``pandas.DataFrame`` takes.

        Its fields are the "best", "median", "mean" and "stdev" of the fitness, the mean numbers of "nodes"
        and enabled "links", and the number of "species".
        """
        return np.array(self._run.history(), _HISTORY)

    def svg(self, inputs: Sequence[str] = (), outputs: Sequence[str] = ()) -> str:
        """A picture of the fitness, the species and the best network, with these names at its two ends."""
        names = ([str(name) for name in side] for side in (inputs, outputs))
        return str(native.evolution.svg(self._settings.checked, self._run, *names))

    def save_svg(self, path: Path, inputs: Sequence[str] = (), outputs: Sequence[str] = ()) -> None:
        """Write `svg` to a file."""
        native.evolution.write_file(os.fsencode(path), self.svg(inputs, outputs))

    def save_network(self, path: Path) -> None:
        """Write the best network as neat-python's JSON export, which `load` and ``hotloop neat`` read."""
        native.evolution.write_file(os.fsencode(path), self._run.best.exported(self._settings.checked))

    def __repr__(self) -> str:
        return f"<Evolution of {self.generations} generations: best fitness {self._run.best.fitness:.6g}>"

    def _stored(self) -> dict[str, Any]:
        text = native.evolution.checkpoint_text(self._settings.checked, self._run)
        return {"config": self.config, "checkpoint": text, "solved": self.solved}

    def _restore(self, stored: dict[str, Any]) -> None:
        from ._config import settings_of

        self._settings, self.solved = settings_of(stored["config"]), stored["solved"]
        self._run = native.evolution.parse_checkpoint(
            stored["checkpoint"], "the pickle", self._settings.checked
        )


def _networks_of(settings: Settings, genomes: list[Any]) -> Population:
    return Population(settings.checked.population_of(genomes), settings.activations)


def _takes_genomes(function: Function) -> bool:
    """Whether it has neat-python's form, with two arguments."""
    try:
        inspect.signature(function).bind(None)
    except TypeError:
        return True
    return False


def _by_neat_python(function: Function, mirror: Mirror, genomes: list[Any]) -> list[float]:
    mirror.show_genomes(genomes)
    function(list(mirror.population.items()), mirror.config)
    for genome in mirror.population.values():
        if genome.fitness is None:
            raise ValueError(f"the fitness function set no fitness for genome {genome.key}")
    return [genome.fitness for genome in mirror.population.values()]


def _scorer(task: Any, settings: Settings, run: Any, mirror: Mirror, device: Device) -> Any:
    """The library's own fitness, or a function of its genomes that returns an array."""
    if isinstance(task, Fitness) and task._transform is None:
        like = Population(settings.checked.like(), settings.activations)
        where, _, *data = task._arguments_for(like)
        return native.evolution.loss_fitness(where, settings.checked, *data)

    networks_of = functools.partial(_networks_of, settings)
    score: Callable[[list[Any]], Any]
    if isinstance(task, Fitness):

        def score(genomes: list[Any]) -> Any:
            return task._scores(task._losses_of(networks_of(genomes)), 1)
    elif isinstance(task, Environment):

        def score(genomes: list[Any]) -> Any:
            return networks_of(genomes).play(task, seed=[run.seed, run.generations], device=device).mean(1)
    elif _takes_genomes(task):
        score = functools.partial(_by_neat_python, task, mirror)
    else:

        def score(genomes: list[Any]) -> Any:
            return task(networks_of(genomes))

    def checked(genomes: list[Any]) -> NDArray[np.float64]:
        if (given := score(genomes)) is None:
            raise TypeError("the fitness function returned None; expected a number for each network")
        fitnesses = to_numpy(Call(given).input(given, "the fitness", np.float64))
        if fitnesses.shape != (len(genomes),):
            raise ValueError(
                f"the fitness function gave the shape {fitnesses.shape}; expected ({len(genomes)},), "
                "a number for each network"
            )
        return fitnesses

    return checked


def evolve(
    config: Any,
    X: AnyArray | Environment | Function,
    Y: AnyArray = None,
    loss: str | Function = "mse",
    *,
    generations: int | None = 100,
    seed: int | None = None,
    weights: AnyArray = None,
    transform: Transform | None = None,
    reporters: Iterable[Any] = (),
    checkpoint: Path | None = None,
    resume: bool = False,
    checkpoint_seconds: float = 10,
    device: Device = None,
) -> Evolution:
    """Run NEAT by neat-python's rules and its `config`, an object or a file, with all the work in C++.

    The fitness is what `fitness` makes of `X`, `Y`, `loss`, `weights` and `transform`. In place of the data,
    `X` may be an `Environment`, whose mean reward is the fitness; or ``function(population)``, which returns
    a number for each network of a `Population`; or neat-python's ``function(genomes, config)``.

    The run ends at the config's ``fitness_threshold``, or when it has `generations` in all. The `seed` is by
    default the config's, or 0, and gives one run at any number of threads. `reporters` are neat-python's.

    The run is saved in the file `checkpoint` as it goes, at most every `checkpoint_seconds`, and however it
    ends. With `resume` it goes on from that file, if it exists. An exception that ends a run after its first
    generation, such as Ctrl-C, has the `Evolution` so far as its ``result``.
    """
    import neat

    from ._config import settings_of
    from ._mirror import Mirror

    if not isinstance(X, Environment) and not callable(X):
        if Y is None:
            raise TypeError(
                "Y is missing; expected targets for X, or an Environment or a function in its place"
            )
        X = Fitness(X, Y, loss, weights, transform, device)
    elif Y is not None or weights is not None or transform is not None or loss != "mse":
        raise TypeError("Y, loss, weights and transform go with data, not with an Environment or a function")
    if seed is not None and not 0 <= (seed := operator.index(seed)) < 2**64:
        raise ValueError(f"seed is {seed}; expected 0 to 2**64 - 1")
    limit = None if generations is None else operator.index(generations)

    settings = settings_of(config)
    saving = native.evolution.CheckpointOptions(
        os.fsencode(checkpoint or ""), bool(resume), checkpoint_seconds
    )
    run = native.evolution.open_run(settings.checked, seed, saving)
    mirror = Mirror(settings, reporters)
    scorer = _scorer(X, settings, run, mirror, device)
    try:
        listener = mirror if mirror.reporters.reporters else None
        ending = native.evolution.evolve(settings.checked, scorer, run, saving, limit, listener)
        if ending == "extinct":
            raise neat.CompleteExtinctionException(
                f"all species were stagnant after {run.generations} generations; "
                "set species_elitism or reset_on_extinction"
            )
    except BaseException as error:
        if run.generations > 0:
            vars(error).setdefault("result", Evolution(settings, run, False))
            error.add_note(f"This exception's `result` holds the {run.generations} generations so far.")
        raise
    result = Evolution(settings, run, ending == "solved")
    if listener and (result.solved or settings.config.no_fitness_termination):
        mirror.reporters.found_solution(mirror.config, run.generations - result.solved, result.best)
    return result
