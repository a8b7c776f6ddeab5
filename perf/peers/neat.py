"""The mean squared error of a population of tanh networks over a table."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import hotloop as hl

from .harness import Race, close_to, row

INPUTS = 8
GAIN = 2.5  # neat-python's tanh is tanh(2.5 z).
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


def as_genomes(networks: list[list[Unit]]) -> tuple[list[Any], Any]:
    import neat

    kinds = neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
    config = neat.Config(*kinds, EXAMPLES / "neat_regression.ini")
    genomes = []
    for number, units in enumerate(networks):
        keys = [*config.genome_config.input_keys, *reversed(range(len(units)))]
        genome = neat.DefaultGenome(number)
        for key, unit in zip(keys[INPUTS:], units, strict=True):
            node = genome.nodes[key] = neat.genes.DefaultNodeGene(key)
            node.bias, node.response, node.activation, node.aggregation = unit.bias, 1.0, "tanh", "sum"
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


@functools.cache
def numba_kernel(real: Any) -> Callable[..., Floats]:
    """Tiles of rows in L1, aligned; several links a pass; unsigned indices, which cannot wrap around."""
    import numba

    tanh, u, tile = numba_tanh(real), np.uint64, np.uint64(TILE)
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
            v[to + r] = tanh(z[r])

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


def numba_mse(networks: list[list[Unit]], columns: Floats, y: Floats) -> Callable[[], Floats]:
    units = [unit for network in networks for unit in network]
    return functools.partial(
        numba_kernel(y.dtype.type),
        np.cumsum([0, *map(len, networks)]),
        np.cumsum([0, *(len(unit.sources) for unit in units)]),
        np.array([source * TILE for unit in units for source in unit.sources], np.uint32),
        np.array([GAIN * weight for unit in units for weight in unit.weights], y.dtype),
        np.array([GAIN * unit.bias for unit in units], y.dtype),
        columns,
        y,
    )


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
        race.measured("2e12 links/s", population.links * rows / 2e12, "limit")
        race.target(1, "2e12 links/s")


for _count, _rows in ((150, 100_000), (1000, 1_000_000)):
    _title = f"NEAT mse, float32, {_count:,} genomes x {_rows:,} rows"
    row(_title, gpu=True)(functools.partial(gpu_race, count=_count, rows=_rows))
