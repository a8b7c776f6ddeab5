import csv
import functools
import json
import math
import pickle
import random
import sys
import types
from pathlib import Path

import numpy as np
import pytest

import hotloop as hl

neat = pytest.importorskip("neat")
pytest.importorskip("neat.export")

EXAMPLES = Path(__file__).parents[2] / "apps" / "examples"
RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 8))
Y = np.tanh(X[:, 0] * X[:, 1])


def make_config(**genome_settings):
    kinds = neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
    config = neat.Config(*kinds, EXAMPLES / "neat_regression.ini")
    config.pop_size = 20
    for name, value in genome_settings.items():
        setattr(config.genome_config, name, value)
    return config


def mutated(config, rounds=25):
    random.seed(1)
    genomes = list(neat.Population(config).population.values())
    for genome in genomes * rounds:
        genome.mutate(config.genome_config)
    return genomes


def built(genomes, config):
    kind = neat.nn.FeedForwardNetwork if config.genome_config.feed_forward else neat.nn.RecurrentNetwork
    return [kind.create(genome, config) for genome in genomes]


def in_python(genomes, config, x=X):
    return np.array([[network.activate(row) for row in x.tolist()] for network in built(genomes, config)])


def assert_close(got, want, tolerance=1e-11):
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)


@pytest.fixture(scope="module", params=[True, False], ids=["feed-forward", "recurrent"])
def evolved(request):
    config = make_config(feed_forward=request.param, conn_delete_prob=0.6, node_delete_prob=0.1)
    config.genome_config.activation_options[:] = ["tanh", "sigmoid", "gauss", "hat", "clamped"]
    config.genome_config.aggregation_options[:] = list(
        config.genome_config.aggregation_function_defs.functions
    )
    config.genome_config.aggregation_mutate_rate = 0.1
    return mutated(config), config


def test_every_source_gives_neat_pythons_numbers(evolved, tmp_path):
    genomes, config = evolved
    networks = built(genomes, config)
    exports = [neat.export.export_network_json(network) for network in networks]
    (tmp_path / "all.json").write_text(f"[{','.join(exports)}]")
    expected = in_python(genomes, config)
    for population in (
        hl.neat.Population.from_genomes(genomes, config),
        hl.neat.Population.from_genomes(dict(enumerate(genomes)), config),
        hl.neat.Population.from_networks(networks),
        hl.neat.Population.from_json([json.loads(export) for export in exports]),
        hl.neat.load(tmp_path / "all.json"),
    ):
        assert_close(population.activate(X), expected)
        assert_close(population.loss(X, Y), ((expected[..., 0] - Y) ** 2).mean(axis=1))
    assert_close(hl.neat.Population.from_genomes(genomes[3], config).activate(X.tolist()), expected[3:4])


def test_precision_follows_the_inputs(evolved):
    population = hl.neat.Population.from_genomes(*evolved)
    single = population.activate(np.asfortranarray(X, np.float32))
    assert single.dtype == population.loss(X.astype(np.float32), Y).dtype == np.float32
    assert_close(single, population.activate(X), 1e-3)
    assert population.activate(X > 0).dtype == np.float64


def test_a_masked_input_is_refused(evolved):
    genomes, config = evolved
    population, gappy = hl.neat.Population.from_genomes(genomes, config), np.ma.masked_equal(X, X[3, 3])
    for use in (
        lambda: population.activate(gappy),
        lambda: population.loss(gappy, Y),
        lambda: hl.neat.fitness(gappy, Y)(list(enumerate(genomes)), config),
    ):
        with pytest.raises(ValueError, match="X has 1 missing"):
            use()


def test_populations_pickle_and_index(evolved):
    population = hl.neat.Population.from_genomes(*evolved)
    outputs = population.activate(X)
    copy = pickle.loads(pickle.dumps(population))
    assert copy.names == [f"genome_{genome.key}" for genome in evolved[0]]
    np.testing.assert_array_equal(copy.activate(X), outputs)
    np.testing.assert_array_equal(population[-1].activate(X), outputs[-1:])
    np.testing.assert_array_equal(population[[4, 2]].activate(X), outputs[[4, 2]])
    assert len(list(population)) == len(population)


def test_state_is_kept_and_reset():
    config = make_config(feed_forward=False)
    genomes = mutated(config)
    population, state = hl.neat.Population.from_genomes(genomes, config), hl.neat.State()
    expected = in_python(genomes, config)
    steps = [population.activate(X[i : i + 1], state=state) for i in range(len(X))]
    assert_close(np.concatenate(steps, axis=1), expected)
    state.reset()
    batch = population.activate(np.stack([X[::-1], X]), state=state)
    assert_close(batch[:, 1], expected)
    with pytest.raises(ValueError, match="state has the shape"):
        population.activate(X, state=state)


def test_a_state_serves_only_its_own_networks():
    config = make_config(feed_forward=False)
    population, state = hl.neat.Population.from_genomes(mutated(config), config), hl.neat.State()
    population.activate(X[:9], state=state)
    with pytest.raises(ValueError, match="values of other networks"):
        population[::-1].activate(X, state=state)
    resumed = population[:].activate(X[9:], state=pickle.loads(pickle.dumps(state)))
    assert np.array_equal(resumed, population.activate(X)[:, 9:])


def test_a_list_of_export_texts():
    config = make_config()
    genomes = mutated(config, rounds=3)
    texts = [neat.export.export_network_json(network) for network in built(genomes, config)]
    assert_close(hl.neat.Population.from_json(texts).activate(X), in_python(genomes, config))


def test_medians_with_nan_are_pythons():
    activation, median = neat.activations.identity_activation, neat.aggregations.median_aggregation
    for n in range(2, 12):
        keys = list(range(-1, -n - 1, -1))
        network = neat.nn.FeedForwardNetwork(
            keys, [0], [(0, activation, median, 0, 1, [(k, 1.0) for k in keys])]
        )
        x = np.where(RNG.random((200, n)) < 0.2, np.nan, RNG.normal(size=(200, n)))
        got = hl.neat.Population.from_networks(network).activate(x)[0]
        same = np.isclose(got, [network.activate(row) for row in x.tolist()], equal_nan=True)[:, 0]
        # From 3.13 Python's sort makes other comparisons.
        assert same.all() if sys.version_info < (3, 13) else same[~np.isnan(x).any(axis=1)].all()


def reference_population(folder):
    records = [json.loads(line) for line in (folder / "genomes.jsonl").read_text().splitlines()]
    fields = "bias", "response", "activation", "aggregation"
    genomes = [
        types.SimpleNamespace(
            key=record["name"],
            nodes={
                key: types.SimpleNamespace(**dict(zip(fields, rest, strict=True)))
                for key, *rest in record["nodes"]
            },
            connections={
                (a, b): types.SimpleNamespace(weight=w, enabled=on) for a, b, w, on in record["connections"]
            },
        )
        for record in records
    ]
    config = make_config(**{key: records[0][key] for key in ("input_keys", "output_keys", "feed_forward")})
    return hl.neat.Population.from_genomes(genomes, config)


def assert_matches(folder, expected):
    x, want = (
        np.loadtxt(folder / name, delimiter=",", skiprows=1, ndmin=2) for name in ("inputs.csv", expected)
    )
    assert_close(reference_population(folder).activate(x).transpose(1, 0, 2).reshape(want.shape), want)


def test_reference_genomes(reference_dir):
    folders = [path.parent for path in (reference_dir / "neat").glob("*/genomes.jsonl")]
    assert len(folders) >= 9
    for folder in folders:
        assert_matches(folder, "expected.csv")


@pytest.mark.parametrize("case", ["edge_cases", "sparse_population"])
def test_the_installed_release_sets_the_pruning_rule(reference_dir, monkeypatch, case):
    monkeypatch.setattr(neat.graphs, "feed_forward_layers", lambda *_: [])  # What 0.92 says of an orphan.
    assert_matches(reference_dir / "neat" / case, "expected_v0.92.csv")


def test_evolution_is_that_of_neat_python_with_checkpoints_and_reporters(tmp_path, capsys):
    def by_hand(genomes, config):
        outputs = in_python([genome for _, genome in genomes], config)
        for (_, genome), output in zip(genomes, outputs, strict=True):
            genome.fitness = -float(np.mean((output[:, 0] - Y) ** 2))

    histories = []
    for fitness in (by_hand, hl.neat.fitness(X, Y)):
        random.seed(2)
        population, statistics = neat.Population(make_config()), neat.StatisticsReporter()
        checkpoints = neat.Checkpointer(2, filename_prefix=f"{tmp_path}/checkpoint-")
        for reporter in (statistics, neat.StdOutReporter(True), checkpoints):
            population.add_reporter(reporter)
        population.run(fitness, 5)
        histories.append(statistics.get_fitness_mean())
    assert_close(*histories)
    restored = neat.Checkpointer.restore_checkpoint(max(tmp_path.glob("checkpoint-*")))
    assert type(restored.run(pickle.loads(pickle.dumps(fitness)), 2).fitness) is float
    assert "Best fitness" in capsys.readouterr().out


def test_fitness_is_always_finite():
    config = make_config()
    genomes = mutated(config, rounds=0)
    genomes[0].nodes[0].activation, genomes[0].nodes[0].bias = "identity", math.nan
    genomes[1].nodes[0].activation, genomes[1].nodes[0].bias = "identity", 1e200
    genomes[2].nodes[0].activation, genomes[2].nodes[0].bias = "identity", 1e100
    fitness = hl.neat.fitness(X, Y)
    fitness(list(enumerate(genomes)), config)
    scores = [genome.fitness for genome in genomes]
    assert np.isnan(fitness.losses[0])
    assert scores[0] == scores[1] < scores[2] < min(scores[3:])
    assert math.isfinite(neat.math_util.stdev(scores))
    fitness([(0, genomes[0])], config)
    assert math.isfinite(genomes[0].fitness)


@pytest.mark.parametrize("minimises", [False, True])
@pytest.mark.parametrize(
    "transform", [None, lambda loss: loss.mean() - loss, lambda loss: -np.fmin(loss, 99)]
)
def test_fitness_ranks_by_loss_in_the_direction_of_the_config(minimises, transform):
    config, sign = make_config(), -1 if minimises else 1
    config.is_better_fitness = lambda a, b: sign * a > sign * b  # As neat-python 2.1 has it.
    genomes = mutated(config, rounds=0)
    genomes[0].nodes[0].activation, genomes[0].nodes[0].bias = "identity", math.nan
    fitness = hl.neat.fitness(X, Y, transform=transform and (lambda loss: sign * transform(loss)))
    fitness(list(enumerate(genomes)), config)
    best_first = np.argsort([-sign * genome.fitness for genome in genomes], kind="stable")
    assert np.array_equal(best_first, np.argsort(fitness.losses, kind="stable"))


def test_fitness_options():
    config = make_config(activation_default="sigmoid")
    genomes = mutated(config, rounds=0)
    outputs, weights = in_python(genomes, config)[..., 0], RNG.random(len(X))
    for fitness, expected in (
        (hl.neat.fitness(X, Y > 0, "accuracy"), ((outputs > 0.5) == (Y > 0)).mean(axis=1)),
        (
            hl.neat.fitness(X, Y > 0, "cross_entropy"),
            np.log(np.where(Y > 0, outputs, 1 - outputs)).mean(axis=1),
        ),
        (
            hl.neat.fitness(X, Y, "mae", weights=weights, transform=lambda loss: 4 - loss),
            4 - np.average(abs(outputs - Y), axis=1, weights=weights),
        ),
    ):
        fitness(list(enumerate(genomes)), config)
        assert_close([genome.fitness for genome in genomes], expected)


def test_what_is_not_supported_is_refused_by_name():
    config = make_config()
    genome = mutated(config, rounds=0)[0]

    @functools.wraps(neat.aggregations.sum_aggregation)
    def impostor(terms):
        return 2 * sum(terms)

    config.genome_config.add_aggregation("sum", impostor)
    with pytest.raises(
        ValueError, match=r"network 0 \(genome_1\): nodes\[0\]: 'sum' is a custom aggregation"
    ):
        hl.neat.Population.from_genomes([genome], config)
    with pytest.raises(ValueError, match="'sum_aggregation' is a custom aggregation"):
        hl.neat.Population.from_networks(built([genome], config))
    with pytest.raises(ValueError, match="CTRNN"):
        hl.neat.Population.from_networks(neat.ctrnn.CTRNN([-1], [0], {}))
    with pytest.raises(ValueError, match="Izhikevich"):
        hl.neat.Population.from_networks([neat.iznn.IZNN({}, [-1], [0])])
    with pytest.raises(ValueError, match="Izhikevich"):
        hl.neat.Population.from_genomes([neat.iznn.IZGenome(1)], config)


def test_errors_name_the_network_and_the_field():
    config = make_config()
    genomes = mutated(config, rounds=0)
    with pytest.raises(
        ValueError, match=r"inputs have 7 columns, but network 0 \(genome_1\) has 8 input_keys"
    ):
        hl.neat.Population.from_genomes(genomes, config).activate(X[:, 1:])
    with pytest.raises(ValueError, match="loss is 'rmse'; expected one of mse"):
        hl.neat.fitness(X, Y, "rmse")
    genomes[2].connections[-1, 0].weight = None
    with pytest.raises(TypeError, match=r"network 2 \(genome_3\): connections\[\(-1, 0\)\]"):
        hl.neat.Population.from_genomes(genomes, config)
    genomes[1].nodes[0].activation = "swish"
    with pytest.raises(ValueError, match=r"network 1 \(genome_2\): nodes\[0\]: unknown activation 'swish'"):
        hl.neat.Population.from_genomes(genomes, config)


def tanh_activation(z):
    return z / (1 + abs(z)) if z < 0 else math.sin(z)


def huber(output, target):
    error = abs(output - target)
    return 0.5 * error * error if error < 0.3 else 0.3 * (error - 0.15)


def test_own_activation_and_loss_compile():
    config = make_config()
    config.genome_config.add_activation("unused", lambda z: float(input()))
    genomes = mutated(config)
    config.genome_config.add_activation("tanh", tanh_activation)
    outputs = in_python(genomes, config)[..., 0]
    expected = np.vectorize(huber)(outputs, Y).mean(axis=1)

    hl.neat.fitness(X, Y, huber)(list(enumerate(genomes)), config)
    assert_close([-genome.fitness for genome in genomes], expected)
    population = pickle.loads(pickle.dumps(hl.neat.Population.from_networks(built(genomes, config))))
    assert_close(population.loss(X, Y, huber), expected)

    exports = [json.loads(neat.export.export_network_json(network)) for network in built(genomes, config)]
    with pytest.raises(ValueError, match="'tanh' is a custom activation"):
        hl.neat.Population.from_json(exports)
    population = hl.neat.Population.from_json(exports, {"tanh": lambda z: tanh_activation(z)})  # noqa: PLW0108
    assert_close(pickle.loads(pickle.dumps(population)).loss(X, Y, huber), expected)

    genomes[0].nodes[0].activation = "unused"
    with pytest.raises(ValueError, match="the activation 'unused' cannot be compiled"):
        hl.neat.Population.from_genomes(genomes, config).activate(X)


def test_the_example_runs_and_its_winner_too(fresh_python, command, tmp_path):
    winner = tmp_path / "winner.json"
    arguments = [
        sys.executable,
        EXAMPLES / "neat_regression.py",
        "--rows=100",
        "--generations=2",
        "--workers=2",
        "--winner",
        winner,
    ]
    report = fresh_python(
        f"import subprocess; subprocess.run({list(map(str, arguments))}, check=True)"
    ).stdout
    assert "with the same scores" in report
    np.save(tmp_path / "x.npy", X)
    rows = list(csv.reader(command("neat", winner, tmp_path / "x.npy").stdout.splitlines()))
    np.testing.assert_array_equal(np.array(rows[1:], float), hl.neat.load(winner).activate(X)[0])
