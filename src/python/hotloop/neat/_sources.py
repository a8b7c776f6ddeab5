"""Takes neat-python's genomes and built networks apart."""

from __future__ import annotations

import enum
import importlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .._native import native

Function = Callable[..., Any]
# The name and function of each custom activation in use, by its index.
Custom = dict[int, tuple[str, Function]]

ACTIVATIONS: list[str] = native.neat.activation_names
AGGREGATIONS: list[str] = native.neat.aggregation_names


class Pruning(enum.IntEnum):
    """As in hotloop/neat/network.hpp."""

    BUILT = 0
    KEEP_ORPHANS = 1
    DROP_ORPHANS = 2
    SPREAD_ORPHANS = 3


def installed_pruning() -> Pruning:
    """Asks neat-python what becomes of an orphan, as its version numbers are missing or wrong in places."""
    answer = importlib.import_module("neat.graphs").feed_forward_layers([-1], [0], [(-1, 0), (1, 0)])
    evaluated = set().union(*(answer[0] if isinstance(answer, tuple) else answer))
    if 1 in evaluated:
        return Pruning.KEEP_ORPHANS
    return Pruning.DROP_ORPHANS if 0 in evaluated else Pruning.SPREAD_ORPHANS


def built_in_number(function: Function, kind: str, names: list[str]) -> int | None:
    """Goes by where the code was written, since names can be reused and ``functools.wraps`` copies them."""
    if getattr(function, "__globals__", {}).get("__name__") != f"neat.{kind}s":
        return None
    name = function.__code__.co_name.removesuffix(f"_{kind}")
    return names.index(name) if name in names else None


class Numbering(dict[Any, int | str]):
    """Maps a name or function to its number in the kernel, or to the reason why it is refused."""

    def __init__(self, kind: str, registered: Mapping[str, Function] | None = None) -> None:
        self.custom: Custom = {}
        self._kind = kind
        self._names = ACTIVATIONS if kind == "activation" else AGGREGATIONS
        self._registered = registered
        # Numbers in the config's order stay the same between generations, and so does the compiled kernel.
        self._customs = [
            f for f in (registered or {}).values() if built_in_number(f, kind, self._names) is None
        ]

    def __missing__(self, key: Any) -> int | str:
        self[key] = self._number(key)
        return self[key]

    def _number(self, key: Any) -> int | str:
        if self._registered is None:
            name, function = getattr(key, "__name__", repr(key)), key
        elif key in self._registered:
            name, function = key, self._registered[key]
        else:
            return f"unknown {self._kind} {key!r}; the config has {', '.join(self._registered)}"
        if (number := built_in_number(function, self._kind, self._names)) is not None:
            return number
        if self._names is AGGREGATIONS:
            return f"{name!r} is a custom aggregation; only the built-in ones are supported"
        if function not in self._customs:
            self._customs.append(function)
        index = self._customs.index(function)
        self.custom[index] = name, function
        return len(ACTIVATIONS) + index


def flatten_genomes(genomes: Any, config: Any) -> tuple[Any, Custom]:
    """The native population, and the custom activations that it uses."""
    if isinstance(genomes, Mapping):
        genomes = genomes.values()
    elif hasattr(genomes, "connections"):
        genomes = [genomes]
    genomes = [item[1] if isinstance(item, tuple) else item for item in genomes]
    for position, genome in enumerate(genomes):
        if not hasattr(genome, "connections"):
            raise TypeError(f"network {position} is a {type(genome).__name__}; expected a genome")
    if any(kind.__name__ == "IZGenome" for found in set(map(type, genomes)) for kind in found.__mro__):
        raise ValueError("Izhikevich genomes (IZGenome) are not supported")
    settings = config.genome_config
    activations = Numbering("activation", settings.activation_defs.functions)
    flat = native.neat.from_genomes(
        genomes,
        [f"genome_{genome.key}" for genome in genomes],
        not settings.feed_forward,
        installed_pruning().value,
        settings.input_keys,
        settings.output_keys,
        activations,
        Numbering("aggregation", settings.aggregation_function_defs.functions),
    )
    return flat, activations.custom


def _is_recurrent(network: Any, position: int) -> bool:
    kinds = {kind.__name__ for kind in type(network).__mro__}
    for kind, name in (("CTRNN", "CTRNN"), ("IZNN", "Izhikevich (IZNN)")):
        if kind in kinds:
            raise ValueError(f"network {position}: {name} networks are not supported")
    if not kinds & {"FeedForwardNetwork", "RecurrentNetwork"}:
        found = type(network).__name__
        raise TypeError(f"network {position} is a {found}; expected a FeedForwardNetwork or RecurrentNetwork")
    return "RecurrentNetwork" in kinds


def flatten_networks(networks: Any) -> tuple[Any, Custom]:
    activations, aggregations = Numbering("activation"), Numbering("aggregation")
    tuples = []
    for position, network in enumerate(networks if isinstance(networks, Iterable) else [networks]):
        recurrent = _is_recurrent(network, position)
        nodes, links = [], []
        for key, activation, aggregation, bias, response, sources in network.node_evals:
            if isinstance(problem := aggregations[aggregation], str):
                raise ValueError(f"network {position}: nodes[{key}]: {problem}")
            nodes.append((key, bias, response, activations[activation], aggregations[aggregation]))
            links += [(source, key, weight, True) for source, weight in sources]
        keys = network.input_nodes, network.output_nodes
        tuples.append(("", recurrent, Pruning.BUILT.value, *keys, nodes, links))
    return native.neat.from_tuples(tuples), activations.custom
