"""Shows the library's genomes and species as neat-python's objects."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterable
from typing import Any

import neat

from ._config import Settings

_NODE = "key", "bias", "response", "activation", "aggregation", "time_constant"
_CONNECTION = "key", "innovation", "weight", "enabled"


def _genes(kind: type, names: tuple[str, ...], rows: list[tuple[Any, ...]]) -> dict[Any, Any]:
    genes: dict[Any, Any] = {}
    for row in rows:
        genes[row[0]] = object.__new__(kind)  # The constructors differ between releases.
        genes[row[0]].__dict__ = dict(zip(names, row, strict=True))
    return genes


class _PendingGenome(neat.DefaultGenome):  # type: ignore[misc]
    """Becomes a plain DefaultGenome when its genes are wanted: they are slow to make, and seldom read."""

    def __init__(self, source: Any, settings: Settings) -> None:
        self.key, self.parents, self.fitness = source.key, source.parents, None
        self._source = source, settings.checked

    def complete(self) -> Any:
        source, config = self.__dict__.pop("_source")
        nodes, connections = source.genes(config)
        self.nodes = _genes(neat.genes.DefaultNodeGene, _NODE, nodes)
        self.connections = _genes(neat.genes.DefaultConnectionGene, _CONNECTION, connections)
        self.__class__ = neat.DefaultGenome
        return self

    def __getattr__(self, name: str) -> Any:
        return (
            getattr(self.complete(), name)
            if name in ("nodes", "connections")
            else super().__getattribute__(name)
        )

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.complete().__reduce_ex__(protocol)


def scored_genome(source: Any, settings: Settings) -> Any:
    genome = _PendingGenome(source, settings).complete()
    genome.fitness = source.fitness
    return genome


class Mirror:
    """The current generation, for reporters and fitness functions. Elites and species keep their objects."""

    def __init__(self, settings: Settings, reporters: Iterable[Any] = ()) -> None:
        self._settings = settings
        self.config = copy.copy(settings.config)
        self.config.genome_config = copy.copy(settings.config.genome_config)
        self.reporters = neat.reporting.ReporterSet()
        for reporter in reporters:
            self.reporters.add(reporter)
        self.population: dict[int, Any] = {}
        self.species_set = neat.DefaultSpeciesSet(
            self.config.species_set_config, neat.reporting.ReporterSet()
        )

    def show_genomes(self, sources: list[Any]) -> None:
        known = self.population
        self.population = {g.key: known.get(g.key) or _PendingGenome(g, self._settings) for g in sources}

    def show(self, generation: Any) -> None:
        self.show_genomes(generation.genomes)
        genomes = list(self.population.values())
        known, self.species_set.species = self.species_set.species, {}
        for source in generation.species:
            species = known.get(source.key) or neat.species.Species(source.key, source.created)
            members = [genomes[position] for position in source.members]
            species.update(members[0], {genome.key: genome for genome in members})
            species.last_improved, species.fitness_history = source.last_improved, source.fitness_history
            if species.fitness_history:
                species.fitness, species.adjusted_fitness = (
                    species.fitness_history[-1],
                    source.adjusted_fitness,
                )
            self.species_set.species[source.key] = species
        self.species_set.genome_to_species = {
            key: species.key for species in self.species_set.species.values() for key in species.members
        }
        # With these, neat-python can go on from what its Checkpointer saves.
        next_species, next_node, next_innovation = generation.next
        self.species_set.indexer = itertools.count(next_species)
        self.config.genome_config.node_indexer = itertools.count(next_node)
        if hasattr(neat, "innovation"):
            self.config.genome_config.innovation_tracker = neat.innovation.InnovationTracker(
                next_innovation - 1
            )

    # The library calls these three.
    def before_scoring(self, number: int, generation: Any) -> None:
        if not self.species_set.species:
            self.show(generation)
        self.reporters.start_generation(number)

    def after_scoring(self, generation: Any) -> None:
        for genome, source in zip(self.population.values(), generation.genomes, strict=True):
            genome.fitness = source.fitness
        best = max(self.population.values(), key=lambda genome: genome.fitness)
        self.reporters.post_evaluate(self.config, self.population, self.species_set, best)

    def after_breeding(self, offspring: Any, all_were_stagnant: bool) -> None:
        survivors = {
            source.key: source.adjusted_fitness for source in offspring.species if source.fitness_history
        }
        for key, species in self.species_set.species.items():
            if key not in survivors:
                self.reporters.species_stagnant(key, species)
        if all_were_stagnant:
            self.reporters.complete_extinction()
        else:
            self.reporters.info(f"Average adjusted fitness: {sum(survivors.values()) / len(survivors):.3f}")
        self.show(offspring)
        if self.population:
            self.reporters.end_generation(self.config, self.population, self.species_set)
