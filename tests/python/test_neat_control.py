"""Networks that act in a loop, beside neat-python's networks in a loop of plain Python."""

import math
import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest

import hotloop as hl

neat = pytest.importorskip("neat")

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "apps" / "examples" / "neat_cart_pole.py"))
RNG = np.random.default_rng(0)
STARTS = RNG.uniform(-0.05, 0.05, (5, 4))


def networks_of(genomes, config):
    kind = neat.nn.FeedForwardNetwork if config.genome_config.feed_forward else neat.nn.RecurrentNetwork
    return [kind.create(genome, config) for genome in genomes]


def grown(config):
    config.pop_size, config.no_fitness_termination = 11, True
    config.species_set_config.compatibility_threshold = 1e9
    config.genome_config.node_add_prob = 0.6
    return list(hl.neat.evolve(config, lambda p: np.arange(len(p)), generations=12).population.values())


@pytest.fixture(params=[True, False], ids=["feed-forward", "recurrent"])
def evolved(request):
    config = EXAMPLE["cart_pole_config"]()
    genes = config.genome_config
    genes.feed_forward = request.param
    genes.activation_options, genes.aggregation_options = ["sigmoid", "tanh", "hat"], ["sum", "median"]
    genes.activation_mutate_rate = genes.aggregation_mutate_rate = 0.2
    genomes = grown(config)
    return hl.neat.Population.from_genomes(genomes, config), lambda: networks_of(genomes, config)


def test_each_network_steps_through_its_own_rows_and_resets_where_told(evolved):
    population, networks = evolved
    twins = list(zip(*(networks() for _ in range(5)), strict=True))
    for _ in range(4):
        rows = RNG.normal(size=(len(population), 5, 4))
        expected = [
            [n.activate(row) for n, row in zip(*pair, strict=True)] for pair in zip(twins, rows, strict=True)
        ]
        np.testing.assert_allclose(population.step(rows), expected, atol=1e-12)
        population.reset(over := RNG.random(rows.shape[:2]) < 0.3)
        for network, row in np.argwhere(over) if population.recurrent else ():
            twins[network][row].reset()
    copy = pickle.loads(pickle.dumps(population))
    assert (copy.step(rows.tolist()) == population.step(rows)).all()
    if population.recurrent:
        with pytest.raises(ValueError, match="stepping 5 rows, not 1; reset"):
            population.step(rows[:, 0])
        with pytest.raises(ValueError, match="expected bools"):
            population.reset([0, 1])
    with pytest.raises(ValueError, match=r"shape \(3, 4\); expected \(11, 4\)"):
        population.step(rows[:3, 0])


def test_activate_takes_one_row_as_neat_python_does(evolved):
    population, networks = evolved
    twins = networks()
    for row in ([0.5, 1, 0, -2.0], (1, 0, 0, 1), np.array([0.1, 0.2, 0.3, 0.4]), [np.int8(1), 0, 0, 0]):
        expected = [network.activate([float(x) for x in row]) for network in twins]
        np.testing.assert_allclose(population.activate(row), expected, atol=1e-12)
    population.reset()
    table = RNG.standard_normal((3, 4), np.float32)
    assert (np.stack([population.step(row) for row in table], axis=1) == population.activate(table)).all()
    state = hl.neat.State() if population.recurrent else None
    assert (
        np.stack([population.activate(row, state=state) for row in table], 1) == population.activate(table)
    ).all()


def test_with_one_input_a_list_of_one_number_is_a_row_and_a_vector_is_a_table():
    node = (
        0,
        neat.activations.identity_activation,
        neat.aggregations.sum_aggregation,
        0.0,
        1.0,
        [(-1, 1.0), (0, 1.0)],
    )
    adder = hl.neat.Population.from_networks(neat.nn.RecurrentNetwork([-1], [0], [node]))
    assert [adder.activate([2]).tolist(), adder.activate([3.0]).tolist()] == [[[2]], [[5]]]
    assert adder.activate([1.0, 2.0]).tolist() == [[[1], [3]]]
    assert adder.activate(np.ones(1)).tolist() == [[[1]]]


def played_in_python(network, environment, start):
    state, total = tuple(start), 0.0
    getattr(network, "reset", tuple)()
    for _ in range(environment.steps):
        action = network.activate(environment.observe(state) if environment.observe else state)
        state, reward, done = environment.step(state, tuple(action))
        total += reward
        if done:
            break
    return total


@pytest.mark.parametrize("episodes", [1, 5])
def test_compiled_episodes_last_as_long_as_pythons(evolved, episodes):
    population, networks = evolved
    task = hl.neat.Environment(EXAMPLE["cart_pole"], STARTS[:episodes], steps=60)
    expected = [[played_in_python(network, task, start) for start in task.start] for network in networks()]
    assert population.play(task).tolist() == expected
    assert len(np.unique(expected)) > 1


def test_an_environment_may_observe_fail_and_change_and_networks_have_their_own_activations():
    world = {"drag": 0.9}

    def drift(state, action):
        position, speed = state
        speed = world["drag"] * speed + action[0] - 0.5
        return [position + speed, speed], math.sqrt(position + 10), speed > 2

    config = EXAMPLE["cart_pole_config"]()
    config.genome_config.add_activation("sigmoid", lambda z: z / (1 + abs(z)))
    genomes = grown(config)
    population = hl.neat.Population.from_genomes(genomes, config)
    task = hl.neat.Environment(drift, [1, 0], steps=6, observe=lambda s: (s[0], s[1], abs(s[0]), 1))

    def outcome(network):
        try:
            return [played_in_python(network, task, task.start)]
        except ValueError:
            return [math.nan]

    for world["drag"] in (0.9, 1.5):
        expected = [outcome(network) for network in networks_of(genomes, config)]
        np.testing.assert_allclose(population.play(task), expected, rtol=1e-12)
    assert 0 < np.isnan(expected).sum() < len(expected)


def test_evolution_balances_the_pole_in_gymnasium_too():
    pytest.importorskip("gymnasium")
    task = hl.neat.Environment(EXAMPLE["cart_pole"], lambda random: random.uniform(-0.05, 0.05, (8, 4)), 500)
    first, second = (hl.neat.evolve(EXAMPLE["cart_pole_config"](), task, generations=12) for _ in range(2))
    assert first.history.tolist() == second.history.tolist()
    assert EXAMPLE["rewards_in_gymnasium"](first.network[[0] * 10]).mean() > 400


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((lambda state, action: (state[:3], 1, False), STARTS), "state as long as"),
        ((lambda state, action: (state, action[1], False), STARTS), "action of 1.*cannot be compiled"),
        ((lambda state, action: (state, input(), False), STARTS), "cannot be compiled"),
        ((EXAMPLE["cart_pole"], STARTS, 9, lambda state: state[:2]), "returns 2 numbers; expected 4"),
        ((EXAMPLE["cart_pole"], STARTS[:, :3]), "state has 3 numbers, but the networks have 4 inputs"),
        ((EXAMPLE["cart_pole"], 0.0), r"start has the shape \(\)"),
        ((EXAMPLE["cart_pole"], STARTS, 0), "steps is 0"),
    ],
)
def test_a_wrong_environment_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        hl.neat.evolve(EXAMPLE["cart_pole_config"](), hl.neat.Environment(*arguments))
