import copy
import csv
import json
import pickle
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import hotloop as hl

LEVEE = Path(__file__).parents[2] / "apps/examples/levee.json"
CUTTING = {
    "ground": [[0, 0], [20, 0], [35, 10], [60, 10]],
    "layers": [{"unit_weight": 19, "cohesion": 10, "friction_angle_deg": 25}],
}


def with_soil(**fields):
    return CUTTING | {"layers": [CUTTING["layers"][0] | fields]}


def texts_in(svg):
    return " ".join(ElementTree.fromstring(svg).itertext())


def test_a_path_a_dict_and_the_command_agree(command):
    result = hl.slope.analyze(LEVEE, method="spencer")
    assert hl.slope.analyze(json.loads(LEVEE.read_text()), "spencer") == result
    printed = json.loads(command("slope", LEVEE, "--method", "spencer", "--json").stdout)
    assert printed["factor_of_safety"] == result.factor_of_safety
    assert printed["circle"] == result.circle._asdict()
    assert printed["circles"] == result.circles._asdict()


def test_a_section_may_hold_numpy_values_and_is_left_alone():
    section = with_soil(cohesion=np.float32(10), unit_weight=np.int64(19)) | {
        "ground": np.array(CUTTING["ground"])
    }
    before = copy.deepcopy(section["layers"])
    assert hl.slope.analyze(section) == hl.slope.analyze(CUTTING)
    assert section["layers"] == before


def test_a_found_circle_can_be_given_back():
    found = hl.slope.analyze(CUTTING)
    expected = pytest.approx(found.factor_of_safety, rel=1e-6)
    assert hl.slope.analyze(CUTTING, circle=found.circle).factor_of_safety == expected
    assert (
        hl.slope.analyze(CUTTING | {"task": "given_circle", "circle": found.circle}).factor_of_safety
        == expected
    )
    factors = hl.slope.factors_of_safety(CUTTING, [found.circle, (0, 100, 1)])
    assert factors[0] == expected
    assert np.isnan(factors[1])


def test_a_sweep_has_an_axis_for_each_parameter():
    grid = hl.slope.sweep(
        CUTTING, {"layers[0].cohesion": [5, 10]}, friction_angle_deg=range(20, 35, 5), min_depth=1
    )
    assert grid.factor_of_safety.shape == (2, 3)
    assert (grid.status == "ok").all()
    alone = hl.slope.analyze(with_soil(cohesion=5, friction_angle_deg=30), min_depth=1)
    assert grid.factor_of_safety[0, 2] == alone.factor_of_safety
    assert tuple(grid.circle[0, 2]) == alone.circle


def test_a_fixed_circle_is_never_on_the_safe_side():
    cohesions = [1, 10, 50]
    searched = hl.slope.sweep(CUTTING, cohesion=cohesions).factor_of_safety
    fixed = hl.slope.sweep(CUTTING, cohesion=cohesions, fixed_circle=True).factor_of_safety
    assert fixed[1] == pytest.approx(searched[1])
    assert (fixed[::2] > 1.01 * searched[::2]).all()


def test_monte_carlo_matches_its_samples_and_the_command(command, tmp_path):
    laws = {"cohesion": ("lognormal", 4, 2), "friction_angle_deg": ("normal", 25, 3)}
    study = hl.slope.monte_carlo(CUTTING, laws, samples=60, seed=4)
    assert 0 < study.probability_of_failure == (study.factor_of_safety < 1).mean() < 1
    assert study.standard_error == pytest.approx((study.factor_of_safety < 1).std() / np.sqrt(60))
    drawn = {name: values[7] for name, values in study.parameters.items()}
    assert study.factor_of_safety[7] == hl.slope.analyze(with_soil(**drawn)).factor_of_safety

    (tmp_path / "a.json").write_text(json.dumps(CUTTING))
    options = "--random cohesion=lognormal:4:2 --random friction_angle_deg=normal:25:3 --samples 60 --seed 4"
    printed = command("slope", "a.json", *options.split(), "-o", "a.csv", "--json", cwd=tmp_path).stdout
    assert json.loads(printed)["probability_of_failure"] == study.probability_of_failure
    rows = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert [float(row["factor_of_safety"]) for row in rows] == list(study.factor_of_safety)


def test_a_factor_that_may_be_too_high_is_never_silent(command, tmp_path):
    cut = {
        "ground": [[0, 0], [30, 0], [33, 10], [70, 10]],
        "layers": [{"unit_weight": 20, "cohesion": 20, "friction_angle_deg": 30}],
    }
    for run in (
        lambda: hl.slope.analyze(cut, "spencer"),
        lambda: hl.slope.monte_carlo(cut, cohesion=("normal", 20, 2), samples=3, method="spencer"),
        lambda: hl.slope.sweep(cut, cohesion=[20], method="spencer", fixed_circle=True),
        lambda: hl.slope.sweep(cut, cohesion=[20], method="spencer"),
    ):
        with pytest.warns(
            RuntimeWarning,
        ) as caught:
            result = run()
        assert "bishop finds a lower factor" in result.warnings[0]
        assert caught[0].filename == __file__
        assert [str(warning.message) for warning in caught] == list(result.warnings)
    assert result.bishop_factor == [hl.slope.analyze(cut).factor_of_safety]

    (tmp_path / "cut.json").write_text(json.dumps(cut))
    printed = command("slope", tmp_path / "cut.json", "-m", "spencer", "--sweep", "cohesion=20", "--json")
    grid = json.loads(printed.stdout)
    assert (grid["bishop_factor"], grid["warnings"]) == (list(result.bishop_factor), list(result.warnings))


def test_pictures_are_xml_and_keep_text_as_text(tmp_path):
    result = hl.slope.analyze(with_soil(name="<b>&clay") | {"title": "</text><script/>"})
    result.save_svg(tmp_path / "a.svg")
    shown = texts_in((tmp_path / "a.svg").read_text("utf-8"))
    assert all(text in shown for text in ("<b>&clay", "</text><script/>", f"{result.factor_of_safety:.3f}"))
    assert "ru" in texts_in(hl.slope.sweep(CUTTING, cohesion=[1, 9], ru=[0, 0.3]).svg())
    assert "cohesion" in texts_in(hl.slope.sweep(CUTTING, cohesion=3).svg())
    assert "0 of 3 samples" in texts_in(hl.slope.monte_carlo(CUTTING, ru=("uniform", 0, 0), samples=3).svg())


def test_a_heavier_load_does_not_hide_the_label_of_a_lighter_one():
    loads = [{"x_from": 36, "x_to": 46, "pressure": 17}, {"x_from": 40, "x_to": 42, "pressure": 53}]
    picture = ElementTree.fromstring(hl.slope.analyze(CUTTING | {"strip_loads": loads}).svg())
    x = {node.text: float(node.attrib["x"]) for node in picture.iter() if node.text in ("17", "53")}
    assert abs(x["53"] - x["17"]) > 20


def test_results_pickle():
    for result in (hl.slope.analyze(LEVEE), hl.slope.sweep(CUTTING, cohesion=[1, 9])):
        assert pickle.loads(pickle.dumps(result)).svg() == result.svg()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: hl.slope.analyze(with_soil(cohesion=float("nan"))), ValueError, r"layers\[0\].cohesion is"),
        (lambda: hl.slope.analyze(with_soil(cohesoin=3)), ValueError, "did you mean 'cohesion'"),
        (lambda: hl.slope.analyze(CUTTING, "janbu"), ValueError, "janbu_simplified, janbu_corrected"),
        (lambda: hl.slope.analyze(CUTTING, circle=(1, 2)), ValueError, "expected 3 numbers"),
        (lambda: hl.slope.analyze(CUTTING, slices=2), ValueError, "slices is 2"),
        (lambda: hl.slope.analyze(CUTTING, entry=(9, 1)), ValueError, "lower x first"),
        (lambda: hl.slope.analyze("no such file.json"), FileNotFoundError, "no such file"),
        (lambda: hl.slope.analyze([1]), TypeError, "expected a dict"),
        (lambda: hl.slope.factors_of_safety(CUTTING, [1, 2, 3]), ValueError, r"\(n, 3\)"),
        (lambda: hl.slope.sweep(CUTTING, cohesoin=[1]), ValueError, "unknown parameter"),
        (lambda: hl.slope.sweep(CUTTING, ru=range(10**4), cohesion=range(10**4)), ValueError, "the limit"),
        (lambda: hl.slope.monte_carlo(CUTTING, cohesion=(5, 1)), TypeError, "expected a distribution"),
        (lambda: hl.slope.monte_carlo(CUTTING), ValueError, "no parameter"),
    ],
)
def test_bad_input_names_its_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()
