"""Evolves a regression with neat-python, then times a generation beside ParallelEvaluator."""

from __future__ import annotations

import argparse
import copy
import multiprocessing
import os
import random
import time
from pathlib import Path
from typing import Any

import neat
import numpy as np

import hotloop as hl

TABLE: list[tuple[list[float], float]] = []  # Each worker process holds a copy.


def make_table(rows: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (rows, 8))
    return x, 0.5 * x[:, 0] * x[:, 1] + 0.3 * np.sin(2 * x[:, 2]) - 0.2 * x[:, 3] + rng.normal(0, 0.02, rows)


def load_table(rows: int) -> None:
    x, y = make_table(rows)
    TABLE[:] = zip(x.tolist(), y.tolist(), strict=True)


def score_in_python(genome: Any, config: Any) -> float:
    network = neat.nn.FeedForwardNetwork.create(genome, config)
    return -float(sum((network.activate(x)[0] - y) ** 2 for x, y in TABLE)) / len(TABLE)


def time_generation(population: Any, fitness: Any) -> tuple[float, list[float]]:
    """Seconds to score, breed and speciate a copy of the population once, and the scores."""
    twin = copy.deepcopy(population)
    genomes = list(twin.population.values())
    start = time.perf_counter()
    twin.run(fitness, 1)
    return time.perf_counter() - start, [genome.fitness for genome in genomes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--generations", type=int, default=50)
    parser.add_argument("--workers", type=int, default=os.cpu_count(), help="for ParallelEvaluator")
    parser.add_argument("--winner", help="export the best network to this JSON file")
    options = parser.parse_args()

    random.seed(0)
    kinds = neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
    config = neat.Config(*kinds, Path(__file__).with_suffix(".ini"))
    population = neat.Population(config)
    x, y = make_table(options.rows)

    fitness = hl.neat.fitness(x, y)
    winner = population.run(fitness, options.generations)
    print(
        f"mse after {options.generations} generations: {-winner.fitness:.4f} (variance of y: {y.var():.4f})"
    )
    if options.winner:
        from neat.export import export_network_json

        export_network_json(neat.nn.FeedForwardNetwork.create(winner, config), options.winner)

    ours, our_scores = time_generation(population, fitness)
    multiprocessing.set_start_method("spawn")  # A process that has run threads cannot safely fork.
    with neat.ParallelEvaluator(
        options.workers, score_in_python, initializer=load_table, initargs=(options.rows,)
    ) as pool:
        pool.evaluate(
            list(copy.deepcopy(population.population).items())[: options.workers], config
        )  # Warm up.
        theirs, their_scores = time_generation(population, pool.evaluate)
    np.testing.assert_allclose(our_scores, their_scores, rtol=1e-10)
    print(f"one generation on {options.rows:,} rows, with the same scores:")
    print(f"  hl.neat.fitness    {ours:8.3f} s")
    print(f"  ParallelEvaluator  {theirs:8.3f} s on {options.workers} workers, {theirs / ours:.0f}x as long")


if __name__ == "__main__":
    main()
