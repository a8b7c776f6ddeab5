"""`random` and `numpy.random`. All generators draw from one counter-based stream (core/random.hpp)."""

import math
from typing import Any

import numpy as np

from hotloop._formula.markers import Builtin
from hotloop._jit import primitives as p
from hotloop._jit.library.arrays import as_shape, asarray
from hotloop._jit.library.registry import FUNCTIONS, defines
from hotloop._jit.library.sequences import bisect_right

_MOST_COUNTED = 24  # events that are drawn one by one


def _uniform(low: Any = 0.0, high: Any = 1.0) -> Any:
    return float(low) + (float(high) - float(low)) * p.uniform()


def _normal(mean: Any = 0.0, deviation: Any = 1.0) -> Any:
    """Box and Muller's method."""
    radius = p.math("sqrt", -2.0 * p.math("log", 1.0 - p.uniform()))
    return float(mean) + float(deviation) * radius * p.math("cos", math.tau * p.uniform())


def _exponential(scale: Any = 1.0) -> Any:
    return -float(scale) * p.math("log", 1.0 - p.uniform())


def _below(end: int) -> Any:
    p.require(end > 0, "ValueError", "there is no number in this range")
    # Bits in the last, incomplete stretch would favour the low numbers.
    while True:
        bits = p.random_bits() & (2**63 - 1)
        if bits - bits % end <= 2**63 - 1 - (end - 1):
            return bits % end


def _scale(scale: Any) -> Any:
    p.require(not scale < 0, "ValueError", "scale < 0")
    return float(scale)


def _log_of_gamma(shape: Any) -> Any:
    """Marsaglia and Tsang's method. For a small shape, the draw itself may be too small for a float."""
    p.require(0 < shape < math.inf, "ValueError", "the shape of a gamma or beta draw must be above 0")
    d = float(shape) + (2 / 3 if shape < 1 else -1 / 3)
    while True:
        x = _normal()
        v = (1 + x / math.sqrt(9 * d)) ** 3
        if v > 0 and -_exponential() < x * x / 2 + d * (1 - v + math.log(v)):
            return math.log(d * v) - (_exponential() / float(shape) if shape < 1 else 0.0)


def _gamma(shape: Any) -> Any:
    return 0.0 if shape == 0 else math.exp(_log_of_gamma(shape))


def _beta(a: Any, b: Any) -> Any:
    return 1 / (1 + math.exp(min(_log_of_gamma(b) - _log_of_gamma(a), 709.0)))


def _binomial(trials: Any, chance: Any) -> int:
    """Counts the uniform draws below the chance. The middle one is a beta draw, and settles half of them."""
    p.require(trials >= 0 and 0 <= chance <= 1, "ValueError", "n < 0, or p is not from 0 to 1")
    count, left, edge = 0, int(trials), float(chance)
    while left > _MOST_COUNTED and 0 < edge < 1:
        rank = left // 2 + 1
        middle = _beta(rank, left + 1 - rank)
        if middle < edge:
            count, left, edge = count + rank, left - rank, (edge - middle) / (1 - middle)
        else:
            left, edge = rank - 1, edge / middle
    if not 0 < edge < 1:
        return count + int(edge) * left
    for _ in range(left):
        count += bool(p.uniform() < edge)
    return count


def _poisson(mean: Any = 1.0) -> int:
    """Counts the arrivals of a Poisson process. The time that many of them take is a gamma draw."""
    p.require(0 <= mean < 2.0**62, "ValueError", "lam is below 0, too large or NaN")
    count, left = 0, float(mean)
    while left > _MOST_COUNTED:
        arrivals = int(0.875 * left)
        time = _gamma(arrivals)
        if time >= left:
            return count + _binomial(arrivals - 1, left / time)
        count, left = count + arrivals, left - time
    time = _exponential()
    while time < left:
        count, time = count + 1, time + _exponential()
    return count


def _drawn(draw: Any, size: Any, dtype: Any, *parameters: Any) -> Any:
    shape = (
        p.common_shape(*tuple(asarray(x) for x in parameters if p.kind(x) != "number"))
        if size is None
        else as_shape(size)
    )
    if size is None and len(shape) == 0:
        return draw(*parameters)
    made = p.allocate(shape, dtype, False, False)
    spread = tuple(x if p.kind(x) == "number" else p.broadcast(p.keep(asarray(x)), shape) for x in parameters)
    for i in p.indices(shape):
        p.put(made, i, draw(*tuple(p.at(x, i) for x in spread)))
    return made


def _integer(low: Any, high: Any) -> Any:
    return p.index(low) + _below(p.index(high) - p.index(low))


@defines("RandomState.randint")
def _randint(low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
    return _drawn(_integer, size, dtype, *((0, low) if high is None else (low, high)))


@defines("Generator.integers")
def _integers(low: Any, high: Any = None, size: Any = None, dtype: Any = int, endpoint: Any = False) -> Any:
    drawn = (
        _randint(0, low + endpoint, size, dtype)
        if high is None
        else _randint(low, high + endpoint, size, dtype)
    )
    return p.cast(drawn, dtype) if p.kind(drawn) == "number" else drawn


def _shuffle(items: Any) -> None:
    for i in range(len(items) - 1, 0, -1):
        j = _below(i + 1)
        held = items[i].copy() if p.kind(items) == "ndarray" and items.ndim > 1 else items[i]
        items[i] = items[j]
        items[j] = held


def _permutation(source: Any) -> Any:
    made = np.arange(source) if p.kind(source) == "number" else np.array(source)
    _shuffle(made)
    return made


def _weighted(edges: Any) -> Any:
    return min(bisect_right(edges, p.uniform() * edges[-1]), len(edges) - 1)


def _choice(a: Any, size: Any = None, replace: Any = True, p: Any = None) -> Any:
    return _choice_by(a, size, replace, p)


def _choice_by(a: Any, size: Any, replace: Any, chances: Any) -> Any:
    count = a if p.kind(a) == "number" else len(a)
    if chances is not None:
        p.require(replace, "NotImplementedError", "weights need replace=True here")
        edges = np.cumsum(chances)
        p.require(
            len(edges) == count and abs(edges[-1] - 1) < 1e-6,
            "ValueError",
            "the probabilities do not suit the items",
        )
        picks = _drawn(lambda: _weighted(edges), size, int)
    elif size is None or replace:
        picks = _drawn(lambda: _below(count), size, int)
    else:
        wanted = np.empty(size, int)
        p.require(wanted.size <= count, "ValueError", "cannot take a larger sample than the population")
        picks = p.reshaped(_permutation(count)[: wanted.size], wanted.shape)
    return picks if p.kind(a) == "number" else asarray(a)[picks]


@defines("Random.sample")
def _sample(population: Any, k: Any) -> Any:
    pool = list(population)
    p.require(0 <= k <= len(pool), "ValueError", "Sample larger than population or is negative")
    for i in range(k):
        j = i + _below(len(pool) - i)
        pool[i], pool[j] = pool[j], pool[i]
    return pool[:k]


@defines("Random.choices")
def _choices(population: Any, weights: Any = None, *, k: Any = 1) -> Any:
    if weights is None:
        return [_pick(population) for _ in range(k)]
    edges = np.cumsum(weights)
    p.require(
        len(edges) == len(population) and edges[-1] > 0,
        "ValueError",
        "the weights do not suit the population",
    )
    return [population[_weighted(edges)] for _ in range(k)]


@defines("Random.choice")
def _pick(items: Any) -> Any:
    p.require(len(items) > 0, "IndexError", "Cannot choose from an empty sequence")
    return items[_below(len(items))]


@defines("Random.randrange")
def _randrange(*bounds: Any) -> Any:
    numbers = range(*bounds)
    return numbers[_below(len(numbers))]


def _seeding(kind: str) -> Any:
    """Python's own generator gets the seed too, so that it holds for later calls."""

    def apply(seed: Any = None) -> None:
        p.host("seed", None, kind, seed)
        if seed is not None:
            p.reseed(seed)

    return apply


def _seeded(generator: Any) -> Any:
    def make(seed: Any = None) -> Any:
        if seed is not None:
            p.reseed(seed)
        return generator

    return make


_OF_NUMPY = {
    "beta": lambda a, b, size=None: _drawn(_beta, size, float, a, b),
    "binomial": lambda n, p, size=None: _drawn(_binomial, size, int, n, p),
    "choice": _choice,
    "exponential": lambda scale=1.0, size=None: _drawn(
        lambda unit: _exponential(_scale(unit)), size, float, scale
    ),
    "gamma": lambda shape, scale=1.0, size=None: _drawn(
        lambda k, unit: _gamma(k) * _scale(unit), size, float, shape, scale
    ),
    "lognormal": lambda mean=0.0, sigma=1.0, size=None: _drawn(
        lambda a, b: math.exp(_normal(a, _scale(b))), size, float, mean, sigma
    ),
    "normal": lambda loc=0.0, scale=1.0, size=None: _drawn(
        lambda mean, unit: _normal(mean, _scale(unit)), size, float, loc, scale
    ),
    "permutation": _permutation,
    "poisson": lambda lam=1.0, size=None: _drawn(_poisson, size, int, lam),
    "random": lambda size=None: _drawn(p.uniform, size, float),
    "shuffle": _shuffle,
    "standard_normal": lambda size=None: _drawn(_normal, size, float),
    "uniform": lambda low=0.0, high=1.0, size=None: _drawn(_uniform, size, float, low, high),
}
FUNCTIONS |= {
    f"{owner}.{name}": function
    for name, function in _OF_NUMPY.items()
    for owner in ("Generator", "RandomState")
}
FUNCTIONS |= {f"{kind}.seed": _seeding(kind) for kind in ("Random", "RandomState")}
FUNCTIONS |= dict.fromkeys(
    ("Random.gauss", "Random.normalvariate"), lambda mu=0.0, sigma=1.0: _normal(mu, sigma)
)
FUNCTIONS |= {
    "Random.expovariate": lambda lambd=1.0: _exponential(1 / lambd),
    "Random.randint": lambda a, b: _integer(a, b + 1),
    "Random.random": p.uniform,
    "Random.shuffle": _shuffle,
    "Random.uniform": _uniform,
    "RandomState.rand": lambda *shape: _drawn(p.uniform, shape or None, float),
    "RandomState.randn": lambda *shape: _drawn(_normal, shape or None, float),
    "RandomState.random_sample": _OF_NUMPY["random"],
    "numpy.random.RandomState": _seeded(Builtin("RandomState")),
    "numpy.random.default_rng": _seeded(Builtin("Generator")),
    "random.Random": _seeded(Builtin("Random")),
}
