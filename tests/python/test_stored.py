"""What an earlier release stored still opens, and gives what it gave.

The files in stored/ never change. To add those of a new format, run in this folder::

    python -c "import runpy; runpy.run_path('test_stored.py')['write']()"
"""

import math
import pickle
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import hotloop as hl
from hotloop import _pickles

STORED = Path(__file__).with_name("stored")
X = np.array([[0.5, -1.25], [2.0, 0.75], [-0.25, 1.5]])
KNOTS = np.array([1.0, 4.0, 9.0])


@dataclass
class Soil:
    depth: float

    def holds(self, rain):
        return min(rain, self.depth)


def water(rain, soil=Soil(1.5)):  # noqa: B008
    total = 0.0
    for day, share in enumerate((0.5, 0.25)):
        total += soil.holds(rain) * share if rain > 0 else -KNOTS[day]
    while total > 1:
        total /= 2
    return total + sum(math.sqrt(knot) for knot in KNOTS), int(rain) % 2


def soft(z):
    return z / (1 + abs(z))


def export(kind, activation, aggregation="sum"):
    def node(key, name):
        functions = {"activation": name, "aggregation": aggregation}
        described = {role: {"name": name, "custom": name == "soft"} for role, name in functions.items()}
        return described | {"id": key, "bias": 0.25 * key, "response": 1}

    links = [(-1, 7), (-2, 7), (-2, 3), (7, 3), (3, 0), (7, 0), (-1, 0)]
    return {
        "network_type": kind,
        "topology": {"input_keys": [-1, -2], "output_keys": [0]},
        "nodes": [node(0, "identity"), node(7, activation), node(3, "tanh")],
        "connections": [{"from": a, "to": b, "weight": 0.1 * (a - b)} for a, b in links],
    }


def make_objects():
    from hotloop.neat._sources import ACTIVATIONS, AGGREGATIONS

    exports = [export("feedforward", name) for name in ACTIVATIONS]
    exports += [export("feedforward", "sin", name) for name in AGGREGATIONS]
    recurrent, state = hl.neat.Population.from_json(export("recurrent", "sigmoid")), hl.neat.State()
    recurrent.activate(X, state=state)
    soil = {"unit_weight": 19, "cohesion": 10, "friction_angle_deg": 25}
    section = {"ground": [[0, 0], [20, 0], [35, 10], [60, 10]], "layers": [soil]}
    ratings = ["ann", "ann", "bob", "cy"], [1, 2, 1, 3], [5, 1, 4, 3]
    return {
        "function": hl.vectorize(water, otypes="dd"),
        "formula": hl.vectorize("max(0, t - 1)"),
        "population": hl.neat.Population.from_json(exports),
        "custom": hl.neat.Population.from_json(export("feedforward", "soft"), {"soft": soft}),
        "recurrent": recurrent,
        "state": state,
        "fitness": hl.neat.fitness(X, X[:, 0], "mae", weights=[1, 2, 3]),
        "model": hl.MatrixFactorization(rank=2, epochs=2).fit(*ratings),
        "clicks": hl.MatrixFactorization(rank=2).fit(*ratings[:2], weights=ratings[2]),
        "development": hl.crop.develop([12.0, 15.0], model="degree_days"),
        "slip": hl.slope.analyze(section),
        "sweep": hl.slope.sweep(section, cohesion=[5, 10]),
        "samples": hl.slope.monte_carlo(section, cohesion=("uniform", 1, 9), samples=3),
    }


def fitness_of_a_genome(fitness):
    from test_neat import make_config, mutated

    config = make_config(input_keys=[-1, -2])
    genome = mutated(config, rounds=0)[0]
    genome.nodes[0].bias, genome.nodes[0].activation, genome.connections = 0.5, "identity", {}
    fitness([(0, genome)], config)
    return genome.fitness


def answers_of(objects):
    since_format_2 = {"clicks": objects["clicks"].recommend("bob").scores} if "clicks" in objects else {}
    return since_format_2 | {
        "function": objects["function"](X),
        "formula": objects["formula"](X),
        "population": objects["population"].activate(X),
        "custom": objects["custom"].activate(X),
        "state": objects["recurrent"].activate(X, state=objects["state"]),
        "fitness": fitness_of_a_genome(objects["fitness"]),
        "model": objects["model"].predict("bob", [1, 2, 3]),
        "history": objects["model"].history[-1].training_rmse,
        "development": hl.crop.develop([14.0], model="degree_days", after=objects["development"]).final,
        "slip": [objects["slip"].factor_of_safety, objects["slip"].circle.radius],
        "sweep": objects["sweep"].factor_of_safety,
        "samples": objects["samples"].parameters["cohesion"],
    }


def write():
    stored = pickle.dumps(make_objects(), protocol=4)
    answers = {name: np.asarray(value).tolist() for name, value in answers_of(make_objects()).items()}
    with open(STORED / f"format{_pickles.FORMAT}.pickle", "xb") as file:
        file.write(stored + pickle.dumps(answers, protocol=4))


@pytest.mark.parametrize("version", range(1, _pickles.FORMAT + 1))
def test_pickles_of_every_format_open(version):
    with open(STORED / f"format{version}.pickle", "rb") as file:
        objects, answers = pickle.load(file), pickle.load(file)
    for name, value in answers_of(objects).items():
        np.testing.assert_allclose(value, answers[name], rtol=1e-6, err_msg=name)
    np.testing.assert_allclose(answers["function"], np.vectorize(water)(X))
    assert objects["model"].recommend("bob").items.tolist() in ([2, 3], [3, 2])
    assert objects["model"].get_params()["confidence"] is None
    assert all("<svg" in objects[name].svg() for name in ("slip", "sweep", "samples"))
    slip = objects["slip"]
    assert (slip.shape, slip.polyline_factor, objects["sweep"].shape.tolist()) == (
        "circle",
        None,
        ["circle"] * 2,
    )
    assert (slip.surface[0][0], slip.surface[-1][0]) == pytest.approx(slip.ends_x)
    assert slip.slices["width"].sum() == pytest.approx(slip.ends_x[1] - slip.ends_x[0], rel=1e-4)


def test_a_section_of_the_first_release_opens_whole():
    """It has every field that release 0.1.0 read."""
    given = hl.slope.analyze(STORED / "section1.json", "spencer")
    assert given.factor_of_safety == pytest.approx(1.421804, rel=1e-5)
    assert all(text in given.svg() for text in ("A levee", "Fill", "Clay"))


def test_a_pickle_from_a_later_release_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_pickles, "FORMAT", _pickles.FORMAT + 1)
        later = [pickle.dumps(value) for value in make_objects().values()]
    for stored in later:
        with pytest.raises(ValueError, match="upgrade hotloop"):
            pickle.loads(stored)


def test_a_model_file_from_a_later_release_is_refused(tmp_path):
    first = (Path(__file__).parents[1] / "factorize" / "version1.model").read_bytes()
    (tmp_path / "later.model").write_bytes(first[:8] + (99).to_bytes(8, "little") + first[16:])
    with pytest.raises(ValueError, match=r"format version 99.*upgrade"):
        hl.MatrixFactorization.load(tmp_path / "later.model")


@pytest.mark.parametrize("load", [hl.MatrixFactorization.load, hl.neat.load, hl.slope.analyze])
def test_an_absent_file_is_told_from_a_damaged_one(load, tmp_path):
    with pytest.raises(FileNotFoundError):
        load(tmp_path / "absent")
