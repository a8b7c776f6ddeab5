"""Compares what hotloop's evolution and neat-python's learn, over many seeds: python perf/neat/learning.py

Both score genomes with hotloop, so only the evolution differs. Each line has the quartiles on both sides, and
the p-value of a Kolmogorov-Smirnov test that they are one distribution.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import neat
import numpy as np
from scipy import stats

import hotloop as hl

EXAMPLES = Path(__file__).parents[2] / "apps" / "examples"
XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
X = np.random.default_rng(0).normal(size=(300, 8))
REGRESSION = X, np.tanh(X[:, 0] * X[:, 1]) + 0.3 * X[:, 2]
SIGNAL = np.random.default_rng(0).uniform(size=(60, 2))
DELAY = SIGNAL, np.roll(SIGNAL[:, 0], 1)


class Measures(neat.reporting.BaseReporter):
    """Those of the last generation that was scored."""

    def __init__(self) -> None:
        self.generations = 0

    def post_evaluate(self, config: Any, population: Any, species: Any, best_genome: Any) -> None:
        self.generations += 1
        self.last = list(population.values()), len(species.species), best_genome.fitness

    def values(self) -> dict[str, float]:
        genomes, species, fitness = self.last
        nodes, links = np.mean([genome.size() for genome in genomes], axis=0)
        return {
            "generations": self.generations,
            "mse": -fitness,
            "species": species,
            "nodes": nodes,
            "links": links,
        }


def config_of(file: str, **genome_settings: Any) -> Any:
    kinds = neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
    config = neat.Config(*kinds, EXAMPLES / file)
    vars(config.genome_config).update(genome_settings)
    return config


def recurrent_config() -> Any:
    """It has the settings that the other two leave alone."""
    config = config_of(
        "neat_xor.ini",
        feed_forward=False,
        num_hidden=1,
        initial_connection="partial_direct",
        connection_fraction=0.5,
        single_structural_mutation=True,
        weight_init_type="uniform",
        enabled_default="random",
        enabled_rate_to_true_add=0.1,
    )
    config.pop_size, config.no_fitness_termination = 60, True
    config.species_set_config.compatibility_threshold = 3.5
    config.stagnation_config.species_fitness_func, config.stagnation_config.max_stagnation = "median", 5
    config.reproduction_config.elitism = config.reproduction_config.min_species_size = 1
    return config


def compare(title: str, make_config: Callable[[], Any], data: Any, generations: int, seeds: int) -> None:
    def in_hotloop(seed: int, measures: Measures) -> None:
        hl.neat.evolve(make_config(), *data, generations=generations, seed=seed, reporters=[measures])

    def in_neat_python(seed: int, measures: Measures) -> None:
        population = neat.Population(make_config(), seed=seed)
        population.add_reporter(measures)
        population.run(hl.neat.fitness(*data), generations)

    sides = []
    for run in (in_hotloop, in_neat_python):
        sides.append([])
        for seed in range(seeds):
            try:
                run(seed, measures := Measures())
                sides[-1].append(measures.values())
            except (RuntimeError, ValueError) as error:  # Either may find no room for its species.
                print(f"{run.__name__}, seed {seed}, is left out: {error}")
    for name in sides[0][0]:
        samples = [[values[name] for values in side] for side in sides]
        if np.ptp(np.concatenate(samples)) > 0:
            quartiles = [" / ".join(f"{q:.3g}" for q in np.percentile(s, [25, 50, 75])) for s in samples]
            p = stats.ks_2samp(*samples, method="asymp").pvalue
            print(f"| {title} | {name} | {quartiles[0]} | {quartiles[1]} | {p:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=60)
    seeds = parser.parse_args().seeds
    print("| Task | Measure | hotloop | neat-python | p |\n|---|---|---|---|--:|")
    compare("XOR", lambda: config_of("neat_xor.ini"), XOR, 300, seeds)
    compare("Regression", lambda: config_of("neat_regression.ini"), REGRESSION, 40, seeds)
    compare("Recurrent", recurrent_config, DELAY, 40, seeds)


if __name__ == "__main__":
    main()
