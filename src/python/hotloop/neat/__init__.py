"""Evaluates neat-python's genomes and networks on whole tables, with neat-python's results."""

from ._fitness import Fitness, fitness
from ._population import Population, State, load

__all__ = ["Fitness", "Population", "State", "fitness", "load"]
