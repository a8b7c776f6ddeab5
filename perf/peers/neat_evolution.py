"""Whole NEAT runs, and networks in a control loop."""

from __future__ import annotations

import contextlib
import functools
import io
import math
import runpy
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import hotloop as hl

from .harness import Race, row
from .neat import EXAMPLES, Floats, neat_config, workload

XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], np.float32), np.array([0, 1, 1, 0], np.float32)


def whole_run(race: Race, dtype: Any) -> None:
    """Runs differ in the size of their genomes, and so in their work. Each side gets several seeds."""
    import neat

    _, columns, y = workload(0, 5000, dtype)
    x, seeds = np.ascontiguousarray(columns.T), range(3)

    def in_neat_python(seed: int) -> Any:
        return neat.Population(neat_config(), seed=seed).run(hl.neat.fitness(x, y), 100)

    race.check(lambda winners: all(-winner.fitness < 0.9 * y.var() for winner in winners))
    config = neat_config()
    race.ours(lambda: [hl.neat.evolve(config, x, y, generations=100, seed=seed).best for seed in seeds])
    race.peer("neat-python", lambda: [in_neat_python(seed) for seed in seeds], once=True)
    race.note("neat-python scores with hl.neat.fitness")
    race.target(8)


for _dtype in (np.float32, np.float64):
    _title = f"NEAT, 3 runs of 100 generations, {_dtype.__name__}, 150 x 5,000 rows"
    row(_title)(functools.partial(whole_run, dtype=_dtype))


def xor_config(size: int) -> Any:
    config = hl.neat.evolve(EXAMPLES / "neat_xor.ini", *XOR, generations=1).config
    config.pop_size, config.no_fitness_termination = size, True
    return config


@row("NEAT, a generation of 1,000 on XOR")
def xor_generation(race: Race) -> None:
    """The mean of the first 50. TensorNEAT has its defaults, but for room for only 10 nodes and 20 links.

    It is not on PyPI: install it from its repository, EMI-Group/tensorneat.
    """
    import jax
    from tensorneat import algorithm, common, genome, pipeline, problem

    generations = 50
    kind = genome.DefaultGenome(2, 1, max_nodes=10, max_conns=20, output_transform=common.ACT.sigmoid)
    peer = pipeline.Pipeline(algorithm.NEAT(pop_size=1000, genome=kind), problem.XOR())
    with contextlib.redirect_stdout(io.StringIO()):
        first = peer.setup()
    step = jax.jit(peer.step).lower(first).compile()
    config = xor_config(1000)

    def in_tensorneat() -> float:
        state = first
        for _ in range(generations):
            state, _, fitnesses = step(state)
        return float(fitnesses.max())

    def in_hotloop() -> float:
        return hl.neat.evolve(config, *XOR, generations=generations).best.fitness

    for name, run in {"hotloop": in_hotloop, "TensorNEAT": in_tensorneat}.items():
        assert run() > -0.2, f"{name} has learnt nothing"
        start = time.perf_counter()
        run()
        race.measured(name, (time.perf_counter() - start) / generations)
    race.target(5)


def numba_episodes(networks: list[Any], starts: Floats, parallel: bool) -> Callable[[], Floats]:
    """The example's own step function, with networks of sigmoid nodes in flat arrays."""
    import numba

    step = numba.njit(runpy.run_path(str(EXAMPLES / "neat_cart_pole.py"))["cart_pole"], inline="always")
    nodes, first_link, sources, weights, biases, outputs = [0], [0], [], [], [], []
    for network in networks:
        place = {key: i for i, key in enumerate([*network.input_nodes, *(n[0] for n in network.node_evals)])}
        for _, _, _, bias, _, links in network.node_evals:
            sources += [place[key] for key, _ in links]
            weights += [weight for _, weight in links]
            biases.append(bias)
            first_link.append(len(sources))
        nodes.append(len(biases))
        outputs.append(place[0])

    @numba.njit(error_model="numpy")
    def episode(first_link: Floats, at: Floats, w: Floats, b: Floats, output: int, start: Floats) -> float:
        v = np.empty(4 + len(b))
        state, total = (start[0], start[1], start[2], start[3]), 0.0
        for _ in range(500):
            v[0], v[1], v[2], v[3] = state
            for node in range(len(b)):
                z = b[node]
                for k in range(first_link[node], first_link[node + 1]):
                    z += w[k] * v[at[k]]
                v[4 + node] = 1 / (1 + math.exp(-max(-60.0, min(60.0, 5 * z))))
            state, reward, done = step(state, (v[output],))
            total += reward
            if done:
                break
        return total

    @numba.njit(parallel=parallel)
    def play(nodes: Floats, first_link: Floats, at: Floats, w: Floats, b: Floats, outputs: Floats) -> Floats:
        totals = np.empty((len(outputs), len(starts)))
        for n in numba.prange(len(outputs)):
            own = slice(nodes[n], nodes[n + 1])
            for i in range(len(starts)):
                totals[n, i] = episode(first_link[own.start :], at, w, b[own], outputs[n], starts[i])
        return totals

    places = (np.array(values, np.uint32) for values in (first_link, sources))
    return functools.partial(play, np.array(nodes), *places, *map(np.array, (weights, biases, outputs)))


def cart_poles(race: Race, episodes: int, only_survivors: bool) -> None:
    import neat

    example = runpy.run_path(str(EXAMPLES / "neat_cart_pole.py"))
    starts = np.random.default_rng(0).uniform(-0.05, 0.05, (episodes, 4))
    task = hl.neat.Environment(example["cart_pole"], starts, steps=500)
    config = example["cart_pole_config"]()
    config.no_fitness_termination = True
    genomes = list(hl.neat.evolve(config, task, generations=40).population.values())
    if only_survivors:
        genomes = ([genome for genome in genomes if genome.fitness == 500] * 150)[:150]
    population = hl.neat.Population.from_genomes(genomes, config)
    networks = [neat.nn.FeedForwardNetwork.create(genome, config) for genome in genomes]
    expected = population.play(task)
    race.note(
        f"{expected.mean():.0f} steps, {population.nodes / 150:.1f} nodes, {population.links / 150:.1f} links"
    )
    race.check(lambda totals: np.mean(totals == expected) > 0.95)  # A last bit can tip a pole sooner.
    race.ours(lambda: population.play(task))
    race.peer("Numba", numba_episodes(networks, starts, False))
    race.peer("parallel Numba", numba_episodes(networks, starts, True))
    race.target(2, "Numba")


for _title, _episodes, _survivors in (
    ("NEAT, 150 cart-poles of 500 steps", 1, True),
    ("NEAT, 150 cart-poles, some of which fall", 1, False),
    ("NEAT, 150 x 16 cart-poles, some of which fall", 16, False),
):
    row(_title)(functools.partial(cart_poles, episodes=_episodes, only_survivors=_survivors))


@row("NEAT, one step of 150 networks, each on its own row")
def one_step(race: Race) -> None:
    import neat

    config = xor_config(150)
    genomes = hl.neat.evolve(config, *XOR, generations=50).population.values()
    population = hl.neat.Population.from_genomes(genomes, config)
    networks = [neat.nn.FeedForwardNetwork.create(genome, config) for genome in genomes]
    rows = np.random.default_rng(0).normal(size=(150, 2))
    race.expect(population.step(rows), atol=1e-12)
    race.ours(lambda: population.step(rows))
    race.peer("neat-python", lambda: [n.activate(x) for n, x in zip(networks, rows.tolist(), strict=True)])
    race.target(2)


def one_row(race: Race, generations: int, feed_forward: bool) -> None:
    import neat

    config = xor_config(150)
    config.genome_config.feed_forward = feed_forward
    result = hl.neat.evolve(config, *XOR, generations=generations)
    ours = result.network
    theirs = (neat.nn.FeedForwardNetwork if feed_forward else neat.nn.RecurrentNetwork).create(
        result.best, config
    )
    race.note(f"{ours.nodes} nodes, {ours.links} links")
    race.expect(ours.activate([[0.0, 1.0]]).item())
    race.ours(lambda: ours.activate([0.0, 1.0]))
    race.peer("neat-python", lambda: theirs.activate([0.0, 1.0]))
    race.target(1)


for _kind, _generations, _feed_forward in (
    ("the smallest", 1, True),
    ("an XOR", 80, True),
    ("a recurrent", 80, False),
):
    _title = f"NEAT, one row through {_kind} network"
    row(_title)(functools.partial(one_row, generations=_generations, feed_forward=_feed_forward))
