"""Evolves NEAT networks, and evaluates them on tables and in control loops, by neat-python's rules."""

from ._environment import Environment
from ._evolution import Evolution, evolve
from ._fitness import Fitness, fitness
from ._population import Population, State, load

__all__ = ["Environment", "Evolution", "Fitness", "Population", "State", "evolve", "fitness", "load"]
