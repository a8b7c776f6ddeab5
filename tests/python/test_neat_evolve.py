"""Evolution follows neat-python's rules: exactly where they draw no random number, else in distribution."""

import collections
import copy
import functools
import json
import math
import os
import pickle
import random
import signal
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import hotloop as hl

neat = pytest.importorskip("neat")
pytest.importorskip("neat.export")

XOR_FILE = Path(__file__).parents[2] / "apps" / "examples" / "neat_xor.ini"
STORED = Path(__file__).parent / "stored" / "checkpoint1.jsonl"
KINDS = neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
X, Y = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0.0, 1, 1, 0])


def make_config(**settings):
    config = neat.Config(*KINDS, XOR_FILE)
    sections = [config, *(value for name, value in vars(config).items() if name.endswith("_config"))]
    for name, value in ({"pop_size": 40, "no_fitness_termination": True} | settings).items():
        (section,) = [section for section in sections if hasattr(section, name)]
        setattr(section, name, value)
    return config


def evolve(generations=10, config=None, **options):
    return hl.neat.evolve(config or make_config(), X, Y, generations=generations, **options)


def whole(result):
    return result.history.tolist(), str(result.best), [str(genome) for genome in result.population.values()]


@pytest.mark.parametrize("feed_forward", [True, False])
def test_the_winner_is_a_genome_with_the_fitness_that_neat_python_finds(feed_forward, tmp_path):
    config = make_config(pop_size=150, feed_forward=feed_forward, no_fitness_termination=False)
    result = evolve(400, config)
    assert result.solved
    assert type(result.best) is neat.DefaultGenome
    kind = neat.nn.FeedForwardNetwork if feed_forward else neat.nn.RecurrentNetwork
    for genome in [result.best, *result.population.values()]:
        network = kind.create(genome, config)
        outputs = np.array([network.activate(row)[0] for row in X.tolist()])
        assert genome.fitness == pytest.approx(-np.mean((outputs - Y) ** 2), abs=1e-12)
    fitnesses = [genome.fitness for genome in result.population.values()]
    sizes = np.mean([genome.size() for genome in result.population.values()], axis=0)
    statistics = [f(fitnesses) for f in (max, np.median, np.mean, np.std)]
    assert result.history[-1].tolist() == pytest.approx((*statistics, *sizes, len(result.species)))
    assert (result.history["best"][:-1] < -0.025).all()

    result.save_network(tmp_path / "winner.json")
    neat.export.json_format.validate_json(json.loads((tmp_path / "winner.json").read_text()))
    assert (hl.neat.load(tmp_path / "winner.json").activate(X) == result.network.activate(X)).all()
    assert whole(pickle.loads(pickle.dumps(result))) == whole(result)
    assert "a<b" in "".join(ElementTree.fromstring(result.svg(outputs=["a<b"])).itertext())


class Referee(neat.reporting.BaseReporter):
    """Has neat-python breed from each generation, and divide our offspring into species."""

    def __init__(self):
        self.stagnant = []

    def post_evaluate(self, config, population, species, best_genome):
        self.config, self.parents, self.old = copy.deepcopy((config, population, species))

    def start_generation(self, generation):
        self.generation = generation

    def species_stagnant(self, sid, species):
        self.stagnant.append(sid)

    def end_generation(self, config, population, species_set):
        reporters, theirs, species_of = neat.reporting.ReporterSet(), self.old, self.old.genome_to_species
        ranked = {
            key: sorted(species.members, key=lambda k: (self.parents[k].fitness, k), reverse=True)
            for key, species in theirs.species.items()
        }
        stagnation = neat.DefaultStagnation(config.stagnation_config, reporters)
        breeder = neat.DefaultReproduction(config.reproduction_config, reporters, stagnation)
        breeder.genome_indexer = iter(range(10**9, 2 * 10**9))
        bred = breeder.reproduce(self.config, theirs, config.pop_size, self.generation)
        assert set(ranked) - set(theirs.species) == set(ranked) & set(self.stagnant)
        assert set(population) & set(self.parents) == set(bred) & set(self.parents)

        children = [genome for key, genome in population.items() if key not in self.parents]
        broods = collections.Counter(species_of[mother] for mother, _ in breeder.ancestors.values())
        assert collections.Counter(species_of[child.parents[0]] for child in children) == broods
        for child in children:
            members = ranked[species_of[child.parents[0]]]
            survivors = math.ceil(config.reproduction_config.survival_threshold * len(members))
            assert set(child.parents) <= set(members[: max(2, survivors)])

        theirs.speciate(config, population, self.generation)
        assert theirs.genome_to_species == species_set.genome_to_species
        for key, ours in species_set.species.items():
            expected = theirs.species[key]
            assert ours.representative.key == expected.representative.key
            assert (ours.created, ours.last_improved) == (expected.created, expected.last_improved)
            assert ours.fitness_history == pytest.approx(expected.fitness_history)
            assert ours.adjusted_fitness == pytest.approx(expected.adjusted_fitness)


@pytest.mark.parametrize(
    "settings",
    [
        {"species_fitness_func": "max", "elitism": 2},
        {"species_fitness_func": "mean", "elitism": 0, "min_species_size": 1, "feed_forward": False},
        {"species_fitness_func": "median", "elitism": 1, "min_species_size": 3, "survival_threshold": 0.7},
        {"species_fitness_func": "median2", "time_constant_init_stdev": 0.5, "response_mutate_rate": 0.5},
        {
            "species_fitness_func": "min",
            "activation_options": ["sigmoid", "relu"],
            "activation_mutate_rate": 0.2,
        },
    ],
)
def test_stagnation_offspring_and_species_are_exactly_neat_pythons(settings):
    referee = Referee()
    config = make_config(pop_size=60, max_stagnation=3, compatibility_threshold=2.2, **settings)
    noise = np.random.default_rng(0)
    result = hl.neat.evolve(
        config, lambda networks: noise.normal(size=len(networks)), generations=12, reporters=[referee]
    )
    assert referee.stagnant
    assert result.history["species"].max() > 3


def assert_same_distribution(ours, theirs):
    """The columns have the same means and mean squares, within 4.5 standard errors."""
    for a, b in ((np.array(ours, float) ** power, np.array(theirs, float) ** power) for power in (1, 2)):
        error = np.sqrt(a.var(axis=0) / len(a) + b.var(axis=0) / len(b))
        assert (abs(a.mean(axis=0) - b.mean(axis=0)) <= 4.5 * error + 1e-12).all(), (a.mean(0), b.mean(0))


def traits(genome):
    links, nodes = genome.connections.values(), genome.nodes.values()
    sums = [sum(getattr(gene, name) for gene in nodes) for name in ("bias", "response", "time_constant")]
    ends = [
        sum(test(*key) for key in genome.connections)
        for test in (lambda a, b: a == b, lambda a, b: a < 0 == b)
    ]
    functions = [sum(n.activation == "relu" for n in nodes), sum(n.aggregation == "max" for n in nodes)]
    return [*genome.size(), len(links), sum(link.weight for link in links), *sums, *ends, *functions]


VARIED = {
    "activation_default": "random",
    "activation_options": ["sigmoid", "relu"],
    "activation_mutate_rate": 0.3,
    "aggregation_options": ["sum", "max"],
    "aggregation_mutate_rate": 0.3,
    "enabled_default": "random",
    "enabled_rate_to_true_add": 0.3,
    "weight_init_type": "uniform",
    "weight_max_value": 1.0,
    "bias_min_value": -0.5,
    "response_mutate_rate": 0.3,
    "response_mutate_power": 0.2,
    "compatibility_threshold": 1e9,
}


@pytest.mark.parametrize("feed_forward", [True, False])
@pytest.mark.parametrize("connection", neat.genome.DefaultGenomeConfig.allowed_connectivity)
def test_founders_are_drawn_as_neat_python_draws_them(connection, feed_forward):
    wiring = {"initial_connection": connection, "connection_fraction": 0.5, "feed_forward": feed_forward}
    config = make_config(pop_size=150, num_hidden=2, **wiring, **VARIED)
    ours = evolve(1, config).population.values()
    theirs = neat.Population(config, seed=0).population.values()
    assert_same_distribution(list(map(traits, ours)), list(map(traits, theirs)))


@pytest.mark.parametrize(
    "settings",
    [
        {"num_hidden": 1},
        {"feed_forward": False, "structural_mutation_surer": "true"},
        {"single_structural_mutation": True, "initial_connection": "unconnected", "node_add_prob": 0.6},
    ],
)
def test_children_differ_from_their_parents_as_neat_pythons_do(settings):
    config = make_config(pop_size=2000, elitism=0, survival_threshold=1.0, **VARIED, **settings)
    parents, children = evolve(4, config).population, evolve(5, config).population
    random.seed(0)
    genes = config.genome_config
    genes.innovation_tracker, genes.node_indexer = (
        neat.InnovationTracker(10**9),
        iter(range(10**9, 2 * 10**9)),
    )

    def changes(child, mother, father):
        fitter = mother if mother.fitness > father.fitness else father
        shared = [
            (link, fitter.connections[k]) for k, link in child.connections.items() if k in fitter.connections
        ]
        moves = [
            sum(a.weight == b.weight for a, b in shared),
            sum(abs(a.weight - b.weight) for a, b in shared),
        ]
        return [
            *np.subtract(traits(child), traits(fitter)),
            *moves,
            sum(a.enabled > b.enabled for a, b in shared),
        ]

    ours, theirs = [], []
    for child in children.values():
        couple = [parents[key] for key in child.parents]
        twin = neat.DefaultGenome(0)
        twin.configure_crossover(*couple, genes)
        twin.mutate(genes)
        ours.append(changes(child, *couple))
        theirs.append(changes(twin, *couple))
    assert_same_distribution(ours, theirs)


def test_a_seed_gives_one_run_at_any_thread_count_from_an_object_or_a_file(tmp_path):
    config = make_config(pop_size=600, seed=7)
    config.save(tmp_path / "saved.ini")
    with hl.threads(1):
        alone = whole(evolve(8, config))
    assert whole(evolve(8, tmp_path / "saved.ini")) == whole(evolve(8, config, seed=7)) == alone
    assert whole(evolve(8, config, seed=0)) != alone


def test_a_setting_that_is_left_out_means_what_it_means_to_neat_python(tmp_path):
    (path := tmp_path / "short.ini").write_text(XOR_FILE.read_text().replace("single_structural", "#"))
    theirs = neat.Config(*KINDS, path)
    spelt_out = neat.Config(*KINDS, XOR_FILE)
    spelt_out.genome_config.single_structural_mutation = bool(theirs.genome_config.single_structural_mutation)
    assert whole(evolve(3, path)) == whole(evolve(3, theirs)) == whole(evolve(3, spelt_out))


def test_every_form_of_fitness_gives_the_same_run():
    def by_genomes(genomes, config):
        for _, genome in genomes:
            genome.fitness = -hl.neat.Population.from_genomes(genome, config).loss(X, Y)[0]

    expected = whole(evolve(5))
    for function in (lambda population: -population.loss(X, Y), by_genomes, hl.neat.fitness(X, Y)):
        assert whole(hl.neat.evolve(make_config(), function, generations=5)) == expected
    assert whole(evolve(5, transform=np.negative)) == expected
    assert evolve(5, loss="accuracy", weights=[1, 1, 1, 0]).best.fitness == 1


def test_a_failed_genome_ranks_last_with_a_finite_fitness():
    result = hl.neat.evolve(make_config(pop_size=4), lambda _: [np.nan, 3, -np.inf, np.inf], generations=1)
    assert [genome.fitness for genome in result.population.values()] == [0, 3, 0, 1e150]


@pytest.mark.parametrize(("criterion", "generations"), [("max", 1), ("mean", 2), ("min", 3)])
def test_the_criterion_is_held_against_the_threshold(criterion, generations):
    scores = iter([[0, 0, 1], [0, 2, 2], [1, 1, 1]])
    config = make_config(
        pop_size=3, fitness_criterion=criterion, fitness_threshold=1, no_fitness_termination=False
    )
    config.species_set_config.compatibility_threshold = 1e9
    result = hl.neat.evolve(config, lambda _: next(scores), generations=None)
    assert (result.solved, result.generations) == (True, generations)


def test_species_that_outgrow_the_population_give_way():
    config = make_config(compatibility_threshold=0.3, weight_init_stdev=0, bias_init_stdev=0)
    result = evolve(6, config)
    assert result.history["species"][:-1].max() > config.pop_size / 2
    assert len(result.population) == config.pop_size


def test_extinction_raises_with_the_result_or_starts_anew():
    settings = {"max_stagnation": 2, "species_elitism": 0, "compatibility_threshold": 1e9}
    with pytest.raises(neat.CompleteExtinctionException) as caught:
        hl.neat.evolve(make_config(**settings), lambda networks: [0] * len(networks))
    assert caught.value.result.generations == 3
    printer = neat.StdOutReporter(True)
    config = make_config(reset_on_extinction=True, **settings)
    result = hl.neat.evolve(config, lambda networks: [0] * len(networks), generations=4, reporters=[printer])
    assert printer.num_extinctions == 1
    assert {genome.parents for genome in result.population.values()} == {(0, 0)}


def test_neat_pythons_reporters_work_and_it_can_go_on_from_its_own_checkpoint(tmp_path, capsys):
    statistics, saver = neat.StatisticsReporter(), neat.Checkpointer(5, None, str(tmp_path / "saved"))
    result = evolve(10, reporters=[statistics, saver, neat.StdOutReporter(True)])
    assert whole(result) == whole(evolve(10))
    assert statistics.get_fitness_mean() == pytest.approx(result.history["mean"])
    assert str(statistics.best_genome()) == str(result.best)
    assert "Running generation 9" in capsys.readouterr().out
    assert b"hotloop" not in pickle.dumps(statistics)
    state = random.getstate()
    later = neat.Checkpointer.restore_checkpoint(saver.filename_prefix + "10").run(hl.neat.fitness(X, Y), 5)
    random.setstate(state)
    assert later.fitness >= result.best.fitness


def test_ctrl_c_keeps_the_run_and_resuming_gives_what_no_stop_would(tmp_path):
    path = tmp_path / "run.jsonl"

    def interrupt(task, fraction, note):
        assert task == "evolve"
        os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt) as caught, hl.progress(interrupt):
        evolve(10**6, checkpoint=path, seed=3)
    done = caught.value.result.generations
    with pytest.raises(ValueError, match="exists; resume from it"):
        evolve(checkpoint=path)
    with pytest.raises(ValueError, match="of the seed 3, not 4"):
        evolve(checkpoint=path, resume=True, seed=4)
    assert whole(evolve(1, checkpoint=path, resume=True)) == whole(caught.value.result)
    assert whole(evolve(done + 5, checkpoint=path, resume=True)) == whole(evolve(done + 5, seed=3))
    assert os.listdir(tmp_path) == [path.name]


def test_a_checkpoint_of_format_1_opens_whole(tmp_path):
    path = tmp_path / "run.jsonl"
    path.write_text(STORED.read_text())
    config = make_config(pop_size=8, min_species_size=1, elitism=1)
    result = evolve(1, config, checkpoint=path, resume=True)
    assert (result.seed, result.generations, len(result.population)) == (5, 6, 8)
    for genome in [result.best, *result.population.values()]:
        assert genome.fitness == pytest.approx(-hl.neat.Population.from_genomes(genome, config).loss(X, Y)[0])
    assert result.__getstate__()[1]["checkpoint"].splitlines()[1:] == STORED.read_text().splitlines()[1:]
    assert evolve(12, config, checkpoint=path, resume=True).best.fitness >= result.best.fitness


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.replace('"version":1', '"version":2'), "format 2.*upgrade hotloop"),
        (
            lambda text: text.replace('"num_inputs":2', '"num_inputs":3'),
            "num_inputs = .3., but the config has 2",
        ),
        (lambda text: text[: text.rindex("{")], "damaged"),
        (lambda text: text[: len(text) // 2], "line"),
        (lambda text: text.replace("sigmoid", "swish"), "line 2.*no activation .swish."),
        (lambda text: "{}", "no hotloop NEAT checkpoint"),
        (lambda text: "", "is empty"),
    ],
)
def test_a_bad_checkpoint_is_refused_and_left_alone(damage, message, tmp_path):
    path = tmp_path / "run.jsonl"
    path.write_text(text := damage(STORED.read_text()))
    with pytest.raises(ValueError, match=message):
        evolve(checkpoint=path, resume=True)
    assert path.read_text() == text


def test_what_cannot_be_honoured_is_refused_by_name():
    class Mine(neat.DefaultStagnation):
        pass

    summing = make_config(aggregation_options=["sum"])
    summing.genome_config.add_aggregation("sum", lambda terms: sum(terms) + 1)
    for config, message in {
        make_config(stagnation_type=Mine): "stagnation_type is Mine",
        make_config(genome_type=neat.iznn.IZGenome): "genome_type is IZGenome",
        make_config(num_inputs=3): "input_keys and output_keys",
        summing: "'sum' is a custom aggregation",
        make_config(activation_options=["sigmoid", "swish"]): "activation_options is .sigmoid swish.",
        make_config(weight_max_value=-40): "weight_max_value is .-40.; expected -30 or more",
        make_config(compatibility_threshold=0): "40 species, and pop_size 40 has no room",
    }.items():
        with pytest.raises(ValueError, match=message):
            evolve(2, config)


def test_bad_arguments_are_refused():
    run = functools.partial(hl.neat.evolve, make_config())
    for call, message in {
        lambda: run(X): "Y is missing",
        lambda: run(X[:, :1], Y): "1 columns, but .*config.* has 2",
        lambda: run(X, Y, generations=0): "generations is 0",
        lambda: run(X, Y, generations=None): "need a limit",
        lambda: run(X, Y, seed=-1): "seed is -1",
        lambda: run(X, Y, resume=True): "name a checkpoint",
        lambda: run(lambda networks: [1.0]): r"shape \(1,\); expected \(40,\)",
        lambda: run(lambda networks: None): "returned None",
        lambda: run(lambda genomes, config: None): "set no fitness for genome 1",
        lambda: run(len, Y): "go with data",
        lambda: hl.neat.evolve({}, X, Y): "config is a dict",
    }.items():
        with pytest.raises((TypeError, ValueError), match=message):
            call()


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("xor.csv").write_text("a,y,b\n0,0,0\n0,1,1\n1,1,0\n1,0,1\n")
    return "evolve", XOR_FILE, "xor.csv", "--target", "y", "--device", "cpu"


def test_the_command_gives_the_run_of_python(table, command):
    expected = evolve(12, XOR_FILE, seed=2)
    expected.save_network("expected.json")
    saving = "--seed", 2, "--checkpoint", "run.jsonl", "--resume"
    assert json.loads(command(*table, *saving, "--generations", 5).stdout)["network_type"] == "feedforward"
    done = command(*table, *saving, "--generations", 12, "-o", "winner.json", "--plot", "run.svg", "--json")
    summary = json.loads(done.stdout)
    assert (summary["generations"], summary["ending"], summary["best"]) == (
        12,
        "generations",
        -expected.best.fitness,
    )
    assert summary["winner"] == json.loads(Path("winner.json").read_text())
    assert Path("winner.json").read_text() == Path("expected.json").read_text()
    assert Path("run.svg").read_text() == expected.svg(["a", "b"], ["y"])
    assert "would replace the checkpoint" in command(*table, *saving, "-o", "./run.jsonl", status=2).stderr
    assert "needs --target" in command(*table[:3], status=2).stderr


def test_ranks_give_the_run_of_one_process(table, command, mpirun):
    command(*table, "--generations", 9, "--checkpoint", "one.jsonl")
    command(*table, "--generations", 4, "--checkpoint", "ranks.jsonl")
    command(*table, "--generations", 9, "--checkpoint", "ranks.jsonl", "--resume", launcher=mpirun(3))
    assert Path("ranks.jsonl").read_text() == Path("one.jsonl").read_text()
