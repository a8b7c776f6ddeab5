"""The mean squared error of a population of networks over a table."""

from __future__ import annotations

import functools
import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import hotloop as hl

from .harness import Race, close_to, row

INPUTS = 8
GAIN = 2.5  # neat-python's tanh is tanh(2.5 z), and its sigmoid half of one more than that.
TILE = 256
TILES_PER_TASK = 16
EXAMPLES = Path(__file__).parents[2] / "apps" / "examples"

Floats = NDArray[Any]


@dataclass
class Unit:
    """A node. Sources count the inputs, then the nodes before it; a network's last node is its output."""

    bias: float
    sources: list[int]
    weights: list[float]


def random_network(rng: np.random.Generator) -> list[Unit]:
    """About 21 nodes and 80 links, all of which lead to the output, so that nobody can prune any."""
    count = max(2, round(rng.normal(21, 4)))
    links = {(node, int(rng.integers(INPUTS + node))) for node in range(count)}
    links |= {(int(rng.integers(node + 1, count)), INPUTS + node) for node in range(count - 1)}
    while len(links) < round(count * 80 / 21):
        node = int(rng.integers(count))
        links.add((node, int(rng.integers(INPUTS + node))))
    sources = [sorted(source for target, source in links if target == node) for node in range(count)]
    return [Unit(rng.normal(0, 0.2), s, rng.normal(0, 0.5 / len(s) ** 0.5, len(s)).tolist()) for s in sources]


def neat_config() -> Any:
    import neat

    kinds = neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
    return neat.Config(*kinds, EXAMPLES / "neat_regression.ini")


@functools.cache
def evolved_networks(generations: int = 60) -> list[list[Unit]]:
    """A real run's last generation, with tanh and sums only, as the Numba kernel has no others."""
    import neat

    config = neat_config()
    config.genome_config.activation_options, config.genome_config.aggregation_options = ["tanh"], ["sum"]
    _, columns, y = workload(0, 1000, np.float32)
    random.seed(0)
    run = neat.Population(config)
    run.run(hl.neat.fitness(columns.T, y), generations)
    networks = []
    for genome in run.population.values():
        nodes = neat.nn.FeedForwardNetwork.create(genome, config).node_evals
        place = {key: i for i, key in enumerate([*config.genome_config.input_keys, *(n[0] for n in nodes)])}
        links = [(bias, terms or [(-1, 0.0)]) for _, _, _, bias, _, terms in nodes]
        networks.append([Unit(bias, [place[k] for k, _ in t], [w for _, w in t]) for bias, t in links])
    return networks


def as_genomes(networks: list[list[Unit]], activation: str = "tanh") -> tuple[list[Any], Any]:
    import neat

    config = neat_config()
    genomes = []
    for number, units in enumerate(networks):
        keys = [*config.genome_config.input_keys, *reversed(range(len(units)))]
        genome = neat.DefaultGenome(number)
        for key, unit in zip(keys[INPUTS:], units, strict=True):
            node = genome.nodes[key] = neat.genes.DefaultNodeGene(key)
            node.bias, node.response, node.activation, node.aggregation = unit.bias, 1.0, activation, "sum"
            for source, weight in zip(unit.sources, unit.weights, strict=True):
                link = neat.genes.DefaultConnectionGene((keys[source], key), len(genome.connections))
                link.weight, link.enabled = weight, True
                genome.connections[link.key] = link
        genomes.append(genome)
    return genomes, config


def workload(count: int, rows: int, dtype: Any) -> tuple[list[list[Unit]], Floats, Floats]:
    """Networks, inputs as (columns, rows), and targets."""
    rng = np.random.default_rng(1)
    columns = rng.normal(size=(INPUTS, rows))
    y = np.tanh(columns[0] * columns[-1] + 0.1 * rng.normal(size=rows))
    return [random_network(rng) for _ in range(count)], columns.astype(dtype), y.astype(dtype)


def neat_python_mse(genomes: list[Any], config: Any, x: list[list[float]], y: list[float]) -> list[float]:
    import neat

    networks = (neat.nn.FeedForwardNetwork.create(genome, config) for genome in genomes)
    return [sum((n.activate(a)[0] - b) ** 2 for a, b in zip(x, y, strict=True)) / len(y) for n in networks]


def numpy_mse(networks: list[list[Unit]], columns: Floats, y: Floats, run: int = 16384) -> Floats:
    """In-place ufuncs over runs of rows that stay in cache."""
    totals = np.zeros(len(networks))
    room = np.empty((max(map(len, networks)) + 1, run), y.dtype)
    for start in range(0, len(y), run):
        wanted = y[start : start + run]
        *values, term = [*columns[:, start : start + run], *room[:, : len(wanted)]]
        for number, units in enumerate(networks):
            for z, unit in zip(values[INPUTS:], units, strict=False):
                z.fill(GAIN * unit.bias)
                for source, weight in zip(unit.sources, unit.weights, strict=True):
                    np.add(z, np.multiply(values[source], GAIN * weight, out=term), out=z)
                np.tanh(z, out=z)
            totals[number] += np.square(np.subtract(z, wanted, out=z), out=z).sum(dtype=np.float64)
    return totals / len(y)


def numba_tanh(real: Any) -> Callable[[float], float]:
    """A Padé approximant, because libm's tanh would keep Numba from vectorising the loop around it."""
    import numba

    degree, saturated = (12, real(8.5)) if real is np.float32 else (28, real(18.5))
    terms = [math.comb(degree, k) * 2**k / math.perm(2 * degree, k) for k in range(degree + 1)]
    even, odd = (tuple(real(c) for c in terms[first::2][::-1]) for first in (0, 1))

    @numba.njit(fastmath=True, error_model="numpy")
    def horner(coefficients: tuple[float, ...], x: float) -> float:
        value = coefficients[0]
        for k in range(1, len(coefficients)):
            value = value * x + coefficients[k]
        return value

    @numba.njit(fastmath=True, error_model="numpy")
    def tanh(x: float) -> float:
        x = max(-saturated, min(saturated, x))
        return x * horner(odd, x * x) / horner(even, x * x)

    return tanh


def numba_activation(real: Any, name: str) -> Callable[[float], float]:
    import numba

    tanh, zero, half = numba_tanh(real), real(0), real(0.5)
    functions = {"sigmoid": lambda x: half + half * tanh(x), "relu": lambda x: max(x, zero)}
    return tanh if name == "tanh" else numba.njit(functions[name], fastmath=True, error_model="numpy")


@functools.cache
def numba_kernel(real: Any, activation: str) -> Callable[..., Floats]:
    """Tiles of rows in L1, aligned; several links a pass; unsigned indices, which cannot wrap around."""
    import numba

    activate, u, tile = numba_activation(real, activation), np.uint64, np.uint64(TILE)
    jit = functools.partial(numba.njit, fastmath=True, error_model="numpy")

    @jit(inline="always")
    def evaluate(v: Floats, z: Floats, at: Floats, w: Floats, k: int, end: int, bias: float, to: Any) -> None:
        a, wa = at[k], w[k]
        if (end - k) % 2:
            for r in range(tile):
                z[r] = bias + wa * v[a + r]
            k += 1
        else:
            b, wb = at[k + 1], w[k + 1]
            for r in range(tile):
                z[r] = bias + wa * v[a + r] + wb * v[b + r]
            k += 2
        if (end - k) % 4:
            a, b, wa, wb = at[k], at[k + 1], w[k], w[k + 1]
            for r in range(tile):
                z[r] += wa * v[a + r] + wb * v[b + r]
            k += 2
        for j in range(k, end, 4):
            a, b, c, d = at[j], at[j + 1], at[j + 2], at[j + 3]
            wa, wb, wc, wd = w[j], w[j + 1], w[j + 2], w[j + 3]
            for r in range(tile):
                z[r] += wa * v[a + r] + wb * v[b + r] + wc * v[c + r] + wd * v[d + r]
        for r in range(tile):
            v[to + r] = activate(z[r])

    @jit
    def aligned(size: int) -> Floats:
        room = np.zeros(size + 16, real)
        return room[-np.int64(room.ctypes.data) % 64 // room.itemsize :]

    @jit
    def squared_error(
        starts: Floats, at: Floats, w: Floats, biases: Floats, x: Floats, y: Floats, first: int
    ) -> float:
        v, z, total = aligned((INPUTS + len(biases)) * TILE), aligned(TILE), 0.0
        for start in range(first, min(len(y), first + TILES_PER_TASK * TILE), TILE):
            rows = u(min(TILE, len(y) - start))
            for column in range(u(INPUTS)):
                for r in range(rows):
                    v[column * tile + r] = x[column, u(start) + r]
            for node in range(len(biases)):
                to = u(INPUTS + node) * tile
                evaluate(v, z, at, w, starts[node], starts[node + 1], biases[node], to)
            part = real(0)
            for r in range(rows):
                part += (v[to + r] - y[u(start) + r]) ** 2
            total += part
        return total

    @jit(parallel=True)
    def mse(
        nodes: Floats, starts: Floats, at: Floats, w: Floats, biases: Floats, x: Floats, y: Floats
    ) -> Floats:
        count, task_rows = len(nodes) - 1, TILES_PER_TASK * TILE
        parts = np.empty(((len(y) + task_rows - 1) // task_rows, count))
        for task in numba.prange(parts.size):
            run, n = divmod(np.int64(task), count)
            own = slice(nodes[n], nodes[n + 1])
            parts[run, n] = squared_error(starts[own.start :], at, w, biases[own], x, y, run * task_rows)
        return parts.sum(axis=0) / len(y)

    return mse


def flat_arrays(networks: list[list[Unit]], dtype: Any, gain: float) -> tuple[Floats, ...]:
    """Where each network's nodes and each node's links start, then sources, weights and biases."""
    units = [unit for network in networks for unit in network]
    return (
        np.cumsum([0, *map(len, networks)]),
        np.cumsum([0, *(len(unit.sources) for unit in units)]),
        np.array([source for unit in units for source in unit.sources], np.uint32),
        np.array([gain * weight for unit in units for weight in unit.weights], dtype),
        np.array([gain * unit.bias for unit in units], dtype),
    )


def numba_mse(
    networks: list[list[Unit]], columns: Floats, y: Floats, activation: str = "tanh"
) -> Callable[[], Floats]:
    nodes, starts, sources, *numbers = flat_arrays(networks, y.dtype, 1 if activation == "relu" else GAIN)
    kernel = numba_kernel(y.dtype.type, activation)
    return functools.partial(kernel, nodes, starts, sources * TILE, *numbers, columns, y)


def jax_mse(networks: list[list[Unit]], columns: Floats, y: Floats) -> Callable[[], Any]:
    """Genomes padded to one size and mapped with vmap, as TensorNEAT has them, in batches that fit memory."""
    import jax
    import jax.numpy as jnp

    most = max(map(len, networks))
    weights = np.zeros((len(networks), most, INPUTS + most), y.dtype)
    biases = np.zeros((len(networks), most), y.dtype)
    for n, units in enumerate(networks):
        for node, unit in enumerate(units):
            weights[n, node, unit.sources] = np.multiply(GAIN, unit.weights)
            biases[n, node] = GAIN * unit.bias
    last = np.array([INPUTS + len(units) - 1 for units in networks])

    @jax.jit
    def mse(genomes: Any, x: Any, targets: Any) -> Any:
        def of_one(genome: Any) -> Any:
            w, b, output = genome

            def evaluate(node: Any, values: Any) -> Any:
                return values.at[INPUTS + node].set(jnp.tanh(b[node] + (w[node][:, None] * values).sum(0)))

            values = jax.lax.fori_loop(0, most, evaluate, jnp.pad(x, ((0, most), (0, 0))))
            return jnp.mean((values[output] - targets) ** 2)

        return jax.lax.map(of_one, genomes, batch_size=min(len(networks), 50_000_000 // len(y)))

    return functools.partial(mse, *jax.device_put(((weights, biases, last), columns, y)))


def cpu_race(race: Race, dtype: Any, order: str, slow_peers: bool) -> None:
    networks, columns, y = workload(150, 100_000, dtype)
    genomes, config = as_genomes(networks)
    population = hl.neat.Population.from_genomes(genomes, config)
    x = np.asarray(columns.T, order=order)
    race.ours(lambda: population.loss(x, y, "mse"))
    race.peer("expert Numba", numba_mse(networks, columns, y))
    race.target(2, "expert Numba")
    if slow_peers:
        race.peer("NumPy", lambda: numpy_mse(networks, columns, y), once=True)
        few = 200
        run = functools.partial(neat_python_mse, genomes, config, x[:few].tolist(), y[:few].tolist())
        check = close_to(population.loss(x[:few], y[:few]))
        race.peer("neat-python", run, check=check, scale=len(y) / few, once=True)


for _dtype in (np.float32, np.float64):
    for _order, _layout in (("C", "row-major"), ("F", "column-major")):
        _title = f"NEAT mse, {_dtype.__name__}, 150 genomes x 100,000 rows, {_layout}"
        row(_title)(functools.partial(cpu_race, dtype=_dtype, order=_order, slow_peers=_order == "C"))


def other_race(race: Race, kind: str, rows: int) -> None:
    networks, columns, y = workload(150, rows, np.float32)
    networks, activation = (evolved_networks(), "tanh") if kind == "evolved" else (networks, kind)
    population = hl.neat.Population.from_genomes(*as_genomes(networks, activation))
    x = np.ascontiguousarray(columns.T)
    race.note(f"{population.nodes / len(networks):.0f} nodes, {population.links / len(networks):.0f} links")
    race.ours(lambda: population.loss(x, y, "mse"))
    race.peer("expert Numba", numba_mse(networks, columns, y, activation))
    race.target(2, "expert Numba")


for _kind, _rows in (
    ("sigmoid", 100_000),
    ("relu", 100_000),
    ("evolved", 100_000),
    ("tanh", 300),
    ("tanh", 3000),
    ("tanh", 1_000_000),
):
    _title = f"NEAT mse, float32, 150 {_kind} genomes x {_rows:,} rows"
    row(_title)(functools.partial(other_race, kind=_kind, rows=_rows))


def numba_sequence_mse(networks: list[list[Unit]], x: Floats, y: Floats) -> Callable[[], Floats]:
    """All sums of a step, then all activations in one loop that vectorises."""
    import numba

    tanh = numba_tanh(np.float32)

    @numba.njit(fastmath=True, error_model="numpy", parallel=True)
    def mse(nodes: Floats, starts: Floats, at: Floats, w: Floats, biases: Floats) -> Floats:
        losses = np.zeros(len(nodes) - 1)
        for n in numba.prange(len(losses)):
            first, count = nodes[n], nodes[n + 1] - nodes[n]
            z = np.zeros((count + 15) // 16 * 16, np.float32)
            v = np.zeros(INPUTS + len(z), np.float32)
            for step in range(len(y)):
                for column in range(INPUTS):
                    v[column] = x[step, column]
                for node in range(count):
                    total = biases[first + node]
                    for k in range(starts[first + node], starts[first + node + 1]):
                        total += w[k] * v[at[k]]
                    z[node] = total
                for node in range(len(z)):
                    v[INPUTS + node] = tanh(z[node])
                losses[n] += (v[INPUTS + count - 1] - y[step]) ** 2
        return losses / len(y)

    nodes, starts, at, weights, biases = flat_arrays(networks, np.float32, GAIN)
    return functools.partial(mse, nodes, starts.astype(np.uint64), at, weights, biases)


@row("NEAT mse, float32, 150 recurrent genomes x one sequence of 10,000")
def lone_sequence(race: Race) -> None:
    networks, columns, y = workload(150, 10_000, np.float32)
    for units in networks:
        units[0].sources.append(INPUTS + len(units) - 1)
        units[0].weights.append(0.2)
    genomes, config = as_genomes(networks)
    config.genome_config.feed_forward = False
    population = hl.neat.Population.from_genomes(genomes, config)
    x = np.ascontiguousarray(columns.T)
    race.ours(lambda: population.loss(x, y, "mse"))
    race.peer("expert Numba", numba_sequence_mse(networks, x, y))
    race.target(2, "expert Numba")


@row("NEAT, flatten 150 genomes")
def flatten(race: Race) -> None:
    import neat

    networks, _, _ = workload(150, 1, np.float32)
    genomes, config = as_genomes(networks)
    links = sum(len(genome.connections) for genome in genomes)
    race.check(lambda population: population.links == links)
    race.ours(lambda: hl.neat.Population.from_genomes(genomes, config))
    race.peer(
        "neat-python",
        lambda: [neat.nn.FeedForwardNetwork.create(genome, config) for genome in genomes],
        check=lambda built: sum(len(node[-1]) for net in built for node in net.node_evals) == links,
    )
    race.measured("5 ms", 5e-3, "limit")
    race.target(1, "5 ms")


def gpu_race(race: Race, count: int, rows: int) -> None:
    import jax

    networks, columns, y = workload(count, rows, np.float32)
    population = hl.neat.Population.from_genomes(*as_genomes(networks))
    x, targets = jax.device_put((np.ascontiguousarray(columns.T), y))
    race.ours(lambda: population.loss(x, targets, "mse"))
    race.peer("JAX vmap", jax_mse(networks, columns, y))
    race.target(10, "JAX vmap")
    if count >= 1000:
        race.measured("3e12 links/s", population.links * rows / 3e12, "limit")
        race.target(1, "3e12 links/s")


for _count, _rows in ((150, 100_000), (1000, 1_000_000)):
    _title = f"NEAT mse, float32, {_count:,} genomes x {_rows:,} rows"
    row(_title, gpu=True)(functools.partial(gpu_race, count=_count, rows=_rows))
