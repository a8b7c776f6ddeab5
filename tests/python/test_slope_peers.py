"""Published cases, and the two open programs for the same job."""

import json
from pathlib import Path

import pytest
from slope_peers import pyslope_pair, xslope_factor, xslope_model

import hotloop as hl

LEVEE = json.loads((Path(__file__).parents[2] / "apps/examples/levee.json").read_text())
SEARCHES = ["acads_1a", "acads_1c", "acads_1d_seismic", "arai_tagyo_1985_ex3_water"]
GIVEN = ["fredlund_krahn_1977_dry", "fredlund_krahn_1977_ru"]


@pytest.mark.parametrize("name", SEARCHES)
def test_published_searches(reference_dir, name):
    path = reference_dir / "slope" / f"{name}.json"
    case = json.loads(path.read_text())
    for method, expected in case["recomputed"].items():
        result = hl.slope.analyze(path, method)
        assert result.factor_of_safety == pytest.approx(expected["fos"], abs=1e-3), method
        assert result.ends_x == pytest.approx(expected["ends_x"], abs=0.5), method
        given = hl.slope.analyze(case, method, circle=expected["circle"])
        assert given.factor_of_safety == pytest.approx(expected["fos"], abs=1e-3), method
    for method, published in case["published"].get("Slide2", {}).items():
        assert hl.slope.analyze(path, method).factor_of_safety == pytest.approx(published, rel=0.01), method


@pytest.mark.parametrize("name", GIVEN)
def test_published_circles(reference_dir, name):
    path = reference_dir / "slope" / f"{name}.json"
    expected = json.loads(path.read_text())["recomputed"]
    bishop, spencer = hl.slope.analyze(path), hl.slope.analyze(path, "spencer")
    assert bishop.ends_x == pytest.approx(expected.pop("ends_x"), abs=1e-3)
    assert bishop.min_m_alpha == pytest.approx(expected.pop("min_m_alpha"), abs=2e-3)
    assert spencer.interslice_angle_deg == pytest.approx(expected.pop("spencer_theta_deg"), abs=0.05)
    for method, factor in expected.items():
        assert hl.slope.analyze(path, method).factor_of_safety == pytest.approx(factor, rel=5e-4), method


@pytest.mark.parametrize("exit_range", [(0, 30), (40, 76)], ids=["into the pond", "landward"])
def test_xslope_agrees_on_the_same_circles(exit_range):
    pytest.importorskip("xslope")
    section = LEVEE | {"seismic_kh": 0.05}
    model = xslope_model(section)
    for method in ("ordinary", "bishop", "janbu_corrected", "spencer"):
        if method == "ordinary" and exit_range[0] == 0:
            continue  # xslope refuses it under a pond
        ours = hl.slope.analyze(section, method, exit=exit_range, min_depth=2, circles_only=True)
        assert ours.factor_of_safety == pytest.approx(xslope_factor(model, ours.circle, method), rel=3e-3), (
            method
        )


@pytest.mark.parametrize(
    ("soils", "pressure"),
    [([(19, 28, 8, 20)], 0), ([(18, 32, 4, 3), (20, 18, 15, 9), (21, 35, 30, 20)], 30)],
)
def test_pyslope_agrees_on_the_same_circle_and_finds_none_lower(soils, pressure):
    pytest.importorskip("pyslope")
    model, section = pyslope_pair(8, 12, soils, pressure)
    ours = hl.slope.analyze(section)
    model.update_analysis_options(slices=100, iterations=500, tolerance=1e-5, max_iterations=100)
    model.analyse_slope()
    assert ours.factor_of_safety * 0.995 < model.get_min_FOS() < ours.factor_of_safety * 1.15

    circle = model.get_min_FOS_circle()
    model.update_analysis_options(slices=500)
    model.add_single_circular_plane(*circle)
    model.analyse_slope()
    assert hl.slope.analyze(section, circle=circle).factor_of_safety == pytest.approx(
        model.get_min_FOS(), rel=3e-3
    )
