"""Takes neat-python's config, as an object or a file, to the library."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from typing import Any, NamedTuple

import neat

from .._native import native
from ._fitness import direction_of
from ._sources import ACTIVATIONS, AGGREGATIONS, Custom, built_in_number, installed_pruning

# The class, by the config's attribute for it less "_type".
_CLASSES = {
    "genome": neat.DefaultGenome,
    "reproduction": neat.DefaultReproduction,
    "species_set": neat.DefaultSpeciesSet,
    "stagnation": neat.DefaultStagnation,
}
_GENES = {"node_gene": neat.genes.DefaultNodeGene, "connection_gene": neat.genes.DefaultConnectionGene}


class Settings(NamedTuple):
    config: Any  # neat-python's
    checked: Any  # the library's
    activations: Custom


def _read(path: str | os.PathLike[str]) -> Any:
    """The library reads it first, as it takes more forms of a file and its errors name the line."""
    os.stat(path)  # for Python's own FileNotFoundError
    with tempfile.NamedTemporaryFile("w") as tidied:
        tidied.write(native.evolution.tidied_config(os.fsencode(path)))
        tidied.flush()
        return neat.Config(*_CLASSES.values(), tidied.name)


def _refuse_other_classes(owner: Any, classes: dict[str, type]) -> None:
    for role, expected in classes.items():
        if (found := getattr(owner, f"{role}_type")) is not expected:
            raise ValueError(
                f"the config's {role}_type is {found.__name__}, and evolve knows only {expected.__name__}; "
                "use neat-python's own loop with hotloop.neat.fitness"
            )


def _settings_as_text(config: Any) -> Iterator[tuple[str, str, str]]:
    sections = {"NEAT": (config, config._Config__params)}
    for role, kind in _CLASSES.items():
        section = getattr(config, f"{role}_config")
        sections[kind.__name__] = section, section._params
    for title, (section, parameters) in sections.items():
        for parameter in parameters:
            name, value = parameter.name, getattr(section, parameter.name)
            if parameter.value_type is bool:
                value = bool(value)  # One default is the text "false", which neat-python takes for true.
            if name == "initial_connection" and value in ("partial", "partial_direct", "partial_nodirect"):
                value = [value, section.connection_fraction]
            yield title, name, " ".join(map(str, value)) if isinstance(value, (list, tuple)) else str(value)


def _custom_functions(kind: str, options: list[str], registered: Any, names: list[str]) -> Custom:
    """Those of the options that are not the built-in of that name."""
    own = {name: registered.functions[name] for name in options if name in registered.functions}
    customs = [
        (name, function)
        for name, function in own.items()
        if name not in names or built_in_number(function, kind, names) != names.index(name)
    ]
    return dict(enumerate(customs))


def settings_of(config: Any) -> Settings:
    if isinstance(config, (str, bytes, os.PathLike)):
        config = _read(os.fsdecode(config))
    if not hasattr(config, "genome_config"):
        raise TypeError(
            f"config is a {type(config).__name__}; expected a neat.Config or the path of its file"
        )
    genome = config.genome_config
    _refuse_other_classes(config, _CLASSES)
    _refuse_other_classes(genome, _GENES)
    keys = [-1 - i for i in range(genome.num_inputs)], list(range(genome.num_outputs))
    if (list(genome.input_keys), list(genome.output_keys)) != keys:
        raise ValueError(
            "the config's input_keys and output_keys are not those of its num_inputs and num_outputs"
        )
    if direction_of(config) < 0:
        raise ValueError(
            "fitness_criterion = min makes this neat-python minimise, and evolve only maximises; "
            "use max, and change the sign of the fitness"
        )
    registered = genome.aggregation_function_defs
    for name, _ in _custom_functions(
        "aggregation", genome.aggregation_options, registered, AGGREGATIONS
    ).values():
        raise ValueError(f"{name!r} is a custom aggregation; only the built-in ones are supported")
    activations = _custom_functions(
        "activation", genome.activation_options, genome.activation_defs, ACTIVATIONS
    )
    names = [name for name, _ in activations.values()]
    checked = native.evolution.Config(list(_settings_as_text(config)), names, installed_pruning().value)
    return Settings(config, checked, activations)
