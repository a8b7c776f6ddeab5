"""Surfaces of any shape: which one governs, the published cases, the table of slices and the picture."""

import csv
import itertools
import json
import pickle
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from slope_peers import xslope_factor, xslope_model

import hotloop as hl

pytestmark = pytest.mark.filterwarnings("ignore:.*reaches an end of the section")

CUT = Path(__file__).parents[2] / "apps/examples/cutting.json"
SEAM = {
    "ground": [[0, 0], [25, 0], [49, 12], [70, 12]],
    "base_elevation": -12,
    "layers": [
        {"unit_weight": 19, "cohesion": 28, "friction_angle_deg": 20},
        {"unit_weight": 19, "cohesion": 0, "friction_angle_deg": 10, "top": [[0, -9], [70, 10]]},
        {"unit_weight": 19, "cohesion": 28, "friction_angle_deg": 20, "top": [[0, -9.6], [70, 9.4]]},
    ],
    "piezometric_line": [[0, 0], [25, 0], [48, 8], [70, 10.5]],
    "water_unit_weight": 9.81,
}
UNIFORM = SEAM | {"layers": SEAM["layers"][:1]}
ALONG_THE_SEAM = [(22, 0), (26, -2.443), (49, 3.8), (56, 12)]


@pytest.fixture
def published(reference_dir):
    return lambda name: json.loads((reference_dir / "slope/general" / f"{name}.json").read_text())


def test_a_weak_seam_governs_by_default(command, tmp_path):
    found, circles = hl.slope.analyze(SEAM), hl.slope.analyze(SEAM, circles_only=True)
    assert found.factor_of_safety == found.polyline_factor < 0.827
    assert (found.method, found.shape) == ("spencer", "polyline")
    assert (found.circle, found.circle_factor) == (circles.circle, circles.factor_of_safety)
    assert (circles.method, circles.polyline_factor) == ("bishop", None)
    assert circles.factor_of_safety == pytest.approx(1.137, abs=1e-3)
    assert hl.slope.analyze(SEAM | {"task": "critical_circle_search"}) == circles
    given = hl.slope.analyze(SEAM, surface=found.surface)
    assert given.factor_of_safety == pytest.approx(found.factor_of_safety, rel=1e-5)
    assert given.circle is None

    (tmp_path / "a.json").write_text(json.dumps(SEAM))
    printed = json.loads(command("slope", tmp_path / "a.json", "--json").stdout)
    assert printed["factor_of_safety"] == found.factor_of_safety
    assert printed["surface"] == [list(point) for point in found.surface]
    printed = json.loads(command("slope", tmp_path / "a.json", "--json", "--circles-only").stdout)
    assert printed["factor_of_safety"] == circles.factor_of_safety


@pytest.mark.parametrize("method", ["bishop", "ordinary", "ordinary_effective_weight"])
def test_a_method_for_circles_keeps_its_number_and_warns(method):
    with pytest.warns(RuntimeWarning, match="over 2% less safe"):
        found = hl.slope.analyze(SEAM, method)
    assert found.factor_of_safety == hl.slope.analyze(SEAM, method, circles_only=True).factor_of_safety
    assert (found.method, found.shape) == (method, "circle")
    assert found.polyline_factor < 0.827


def test_a_polyline_governs_only_if_it_is_over_two_percent_lower():
    grid = hl.slope.sweep(SEAM, {"layers[1].cohesion": [20, 30, 40]})
    lower = grid.polyline_factor < 0.98 * grid.circle_factor
    assert lower.any()
    assert (~lower & (grid.polyline_factor < grid.circle_factor)).any()
    assert (grid.factor_of_safety == np.where(lower, grid.polyline_factor, grid.circle_factor)).all()
    assert (grid.shape == np.where(lower, "polyline", "circle")).all()


def test_studies_search_both_kinds():
    law = {"layers[1].friction_angle_deg": ("normal", 10, 0.5)}
    assert hl.slope.monte_carlo(SEAM, law, samples=3).probability_of_failure == 1
    assert hl.slope.monte_carlo(SEAM, law, samples=3, circles_only=True).probability_of_failure == 0
    assert hl.slope.monte_carlo(SEAM, law, samples=100, fixed_circle=True).probability_of_failure == 1


@pytest.mark.filterwarnings("ignore:no interslice angle balances")
@pytest.mark.parametrize(
    "name",
    [
        "acads_1b_crack",
        "acads_3b_surface",
        "clouterre_wall_nails_line_load",
        "duncan_wright_2005_tieback_active",
        "fredlund_krahn_1977_weak_dry",
        "priest_1993_plane_crack",
    ],
)
def test_published_factors(published, name):
    case = published(name)
    for method, expected in case["published"]["Slide2"].items():
        if method != "bishop" or "surface" not in case:
            assert hl.slope.analyze(case, method).factor_of_safety == pytest.approx(expected, rel=0.01), (
                method
            )


def test_published_circles_with_the_base_and_a_passive_anchor(published):
    case = published("fredlund_krahn_1977_weak_dry")
    for method, expected in case["published"]["Slide2"].items():
        with pytest.warns(RuntimeWarning, match="follows the base"):
            cut = hl.slope.analyze(case, method, circle=(120, 90, 80))
        assert (cut.factor_of_safety, cut.shape) == (pytest.approx(expected, rel=0.01), "cut_circle")
    case = published("duncan_wright_2005_tieback_active")
    case["reinforcement"][0]["active"] = False
    passive = hl.slope.analyze(case, circle=(17.169, 34.48, 24.465))
    assert passive.factor_of_safety == pytest.approx(1.324, rel=0.01)


@pytest.mark.parametrize("name", ["acads_1b_crack", "acads_3a_search", "baker_1980_ru_search"])
def test_published_searches(published, name):
    case = published(name)
    low, high = case["_accept"]
    for method in (None, "spencer"):
        assert low <= hl.slope.analyze(case, method).factor_of_safety <= high


@pytest.mark.parametrize("method", ["spencer", "morgenstern_price", "janbu_corrected"])
def test_xslope_agrees_on_the_same_polyline(method):
    pytest.importorskip("xslope")
    section = SEAM | {"seismic_kh": 0.05, "strip_loads": [{"x_from": 49, "x_to": 54, "pressure": 30}]}
    ours = hl.slope.analyze(section, method, surface=ALONG_THE_SEAM)
    theirs = xslope_factor(xslope_model(section), ALONG_THE_SEAM, method)
    assert ours.factor_of_safety == pytest.approx(theirs, rel=5e-3)


CLAY = {
    "ground": [[0, 0], [30, 0], [40, 10], [90, 10]],
    "layers": [{"unit_weight": 20, "cohesion": 40, "friction_angle_deg": 0}],
}
WEDGES = [(27, 0), (31, -2.5), (38, -2), (50, 10)]


def test_a_root_that_leaves_the_shear_unused_is_warned_of():
    with pytest.warns(RuntimeWarning, match="compare janbu_sheared"):
        root = hl.slope.analyze(CLAY, surface=WEDGES)
    assert (
        root.factor_of_safety
        < 0.95 * hl.slope.analyze(CLAY, "janbu_sheared", surface=WEDGES).factor_of_safety
    )
    with pytest.raises(ValueError, match="only for a given surface"):
        hl.slope.analyze(CLAY, "janbu_sheared")


def test_the_sheared_factor_is_the_highest_that_an_optimizer_finds():
    optimize = pytest.importorskip("scipy.optimize")
    result = hl.slope.analyze(CLAY, "janbu_sheared", surface=WEDGES)
    rows, janbu = result.slices, result.factor_of_safety / result.janbu_correction
    weight, slope = rows["vertical"], np.tan(np.radians(rows["alpha_deg"]))
    cohesion = 40 * rows["width"] * (1 + slope**2)
    size = 2.3 * 40 / janbu * weight.sum() / 20 / rows["width"].sum()

    # The unknowns are the share of its weight that each slice gains, and the relative gain in F.
    def balance(unknowns):
        moved = weight * unknowns[:-1]
        push = (weight + moved) * slope - cohesion * (1 - unknowns[-1]) / janbu
        return np.array([moved.sum(), push.sum(), (moved @ rows["x"] + push @ rows["y"]) / 10]) / weight.sum()

    limit = {"type": "ineq", "fun": lambda u: (size**2 - weight.sum() * weight @ u[:-1] ** 2) / size**2}
    constraints = [{"type": "eq", "fun": balance}, limit]
    best = optimize.minimize(lambda u: -u[-1], np.zeros(len(rows) + 1), constraints=constraints, tol=1e-9)
    assert result.janbu_correction == pytest.approx(1 - best.fun, abs=1e-4)


def test_bishops_factor_follows_from_the_table_by_hand():
    result = hl.slope.analyze(UNIFORM)
    rows = result.slices
    strength = rows["cohesion"] * rows["width"]
    strength += (rows["vertical"] - rows["pore_pressure"] * rows["width"]) * np.tan(
        np.radians(rows["friction_angle_deg"])
    )
    drive = rows["vertical"] * np.sin(np.radians(rows["alpha_deg"]))
    assert (strength / rows["m_alpha"]).sum() / drive.sum() == pytest.approx(
        result.factor_of_safety, rel=1e-5
    )


def test_the_command_writes_the_same_table(command, tmp_path):
    command("slope", CUT, "--slice-table", tmp_path / "slices.csv")
    written = list(csv.DictReader((tmp_path / "slices.csv").read_text().splitlines()))
    rows = hl.slope.analyze(CUT).slices
    assert tuple(written[0]) == rows.dtype.names
    assert [float(row["normal"]) for row in written] == pytest.approx(rows["normal"], rel=1e-6, abs=1e-6)
    assert {"soil", "line_load", "active_reinforcement", "crack_water"} <= set(rows["kind"])


def test_a_polyline_survives_a_pickle():
    found = hl.slope.analyze(CUT)
    again = pickle.loads(pickle.dumps(found))
    assert (again, again.svg(), again.slices.tolist()) == (found, found.svg(), found.slices.tolist())


def test_a_picture_names_what_it_shows_and_its_labels_stay_apart():
    section = json.loads(CUT.read_text())
    section["line_loads"] = [{"x": 40 + 0.2 * i, "vertical": 21.5 + i} for i in range(6)]
    with pytest.warns(RuntimeWarning):
        picture = ElementTree.fromstring(hl.slope.analyze(section, "bishop").svg())
    shown = " ".join(picture.itertext())
    assert all(text in shown for text in ("tension crack", "active reinforcement", "polyline", "Warning: "))
    forces = [str(load["vertical"]) for load in section["line_loads"]]
    places = [(float(n.get("x")), float(n.get("y"))) for n in picture.iter() if n.text in forces]
    assert len(places) == len(forces)
    assert all(abs(a[0] - b[0]) > 30 or abs(a[1] - b[1]) > 12 for a, b in itertools.combinations(places, 2))


@pytest.mark.parametrize(
    ("fields", "options", "message"),
    [
        ({}, {"surface": [(22, 0), (30, -3), (28, -4), (56, 12)]}, r"surface\[2\].*cannot move"),
        ({}, {"surface": [(22, 0), (30,)]}, r"surface\[1\].*expected 2 numbers"),
        ({}, {"surface": ALONG_THE_SEAM, "method": "bishop"}, "holds only for circles"),
        ({}, {"surface": ALONG_THE_SEAM, "circle": (30, 20, 22)}, "both given"),
        ({"task": "given_surface"}, {}, "surface"),
        ({"tension_crack": {"depth": 1, "water_depth": 2}}, {}, "tension_crack.water_depth"),
        ({"line_loads": [{"x": 99, "vertical": 1}]}, {}, r"line_loads\[0\].x lies off"),
        ({"reinforcement": [{"from": [0, 9], "to": [9, 9], "capacity": 1}]}, {}, r"reinforcement\[0\] lies"),
        ({"ground": [[0, 0], [25, 0], [24, 12], [70, 12]]}, {}, r"ground\[2\]"),
    ],
)
def test_bad_geometry_names_its_field(fields, options, message):
    with pytest.raises(ValueError, match=message):
        hl.slope.analyze(SEAM | fields, **options)
