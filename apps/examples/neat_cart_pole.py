"""Evolves a network that balances a pole on a cart, and tries it in Gymnasium if that is installed.

The equations and constants are those of Barto, Sutton and Anderson (1983), without friction.
"""

import importlib.util
import math
import time
from pathlib import Path

import neat
import numpy as np

import hotloop as hl

GRAVITY = 9.8  # m/s²
CART_MASS, POLE_MASS = 1.0, 0.1  # kg
HALF_POLE = 0.5  # m
PUSH = 10.0  # N
TIME_STEP = 0.02  # s
TRACK, STEEPEST = 2.4, math.radians(12)


def cart_pole(state, action):
    """One step: the network's output chooses between a push to the left and one to the right."""
    x, speed, angle, spin = state
    sin, cos = math.sin(angle), math.cos(angle)
    mass = CART_MASS + POLE_MASS
    force = PUSH if action[0] > 0.5 else -PUSH
    thrust = (force + POLE_MASS * HALF_POLE * spin * spin * sin) / mass
    spin_change = (GRAVITY * sin - cos * thrust) / (HALF_POLE * (4 / 3 - POLE_MASS * cos * cos / mass))
    speed_change = thrust - POLE_MASS * HALF_POLE * spin_change * cos / mass
    x, angle = x + TIME_STEP * speed, angle + TIME_STEP * spin
    speed, spin = speed + TIME_STEP * speed_change, spin + TIME_STEP * spin_change
    return (x, speed, angle, spin), 1.0, abs(x) > TRACK or abs(angle) > STEEPEST


def cart_pole_config():
    kinds = neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
    config = neat.Config(*kinds, Path(__file__).with_name("neat_xor.ini"))
    config.genome_config.num_inputs, config.genome_config.input_keys = 4, [-1, -2, -3, -4]
    config.fitness_criterion, config.fitness_threshold = "mean", 300
    return config


def rewards_in_gymnasium(population):
    """Each network plays one episode, in an environment of its own."""
    import gymnasium

    environments = gymnasium.make_vec("CartPole-v1", len(population))
    observations, _ = environments.reset(seed=0)
    rewards, playing = np.zeros(len(population)), np.ones(len(population), bool)
    while playing.any():
        pushes = (population.step(observations)[:, 0] > 0.5).astype(int)
        observations, reward, fell, timed_out, _ = environments.step(pushes)
        rewards += reward * playing
        playing &= ~(fell | timed_out)
    return rewards


def main():
    task = hl.neat.Environment(cart_pole, lambda random: random.uniform(-0.05, 0.05, (16, 4)), steps=500)
    start = time.perf_counter()
    result = hl.neat.evolve(cart_pole_config(), task, generations=50)
    print(f"{result.generations} generations in {time.perf_counter() - start:.2f} s, with any compiling")
    print(f"The winner lasts {result.network.play(task, seed=1).mean():.0f} of 500 steps from new starts")
    if importlib.util.find_spec("gymnasium"):
        print(f"In Gymnasium it lasts {rewards_in_gymnasium(result.network[[0] * 20]).mean():.0f}")


if __name__ == "__main__":
    main()
