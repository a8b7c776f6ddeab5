"""The default factor against limit analysis. HOTLOOP_SLOPE_SECTIONS=300 gives the manual's figures."""

import os

import numpy as np
import pytest

import hotloop as hl

pytest.importorskip("clarabel")
pytest.importorskip("triangle")
limit_analysis = pytest.importorskip("limit_analysis")

KINDS = ("uniform", "layered", "soft_foundation", "weak_seam", "stiff_cover")


def soil(unit_weight, cohesion, friction, **more):
    return {"unit_weight": unit_weight, "cohesion": cohesion, "friction_angle_deg": friction, **more}


def slope_of(degrees, *layers):
    crest = 30 + 10 / np.tan(np.radians(degrees))
    ground = [[0, 0], [30, 0], [crest, 10], [crest + 45, 10]]
    return {"ground": ground, "base_elevation": -12, "layers": list(layers)}


def random_section(kind, seed):
    draw = np.random.default_rng([KINDS.index(kind), seed]).uniform

    def any_soil(**more):
        strength = (draw(25, 70), 0) if draw() < 0.35 else (draw(8, 35), draw(12, 36))
        return soil(draw(17, 22), *strength, **more)

    section = slope_of(draw(18, 70), any_soil())
    crest, end = section["ground"][2][0], section["ground"][3][0]

    def line(level):
        dip = draw(-0.08, 0.25) * (draw() < 0.6)
        return [[x, max(level + dip * (x - 32) + draw(-1, 1), -9)] for x in (0, draw(25, crest + 10), end)]

    if kind == "layered":
        section["layers"].append(any_soil(top=line(draw(-2, 7))))
    if kind == "soft_foundation":
        section["layers"].append(soil(17, draw(15, 40), 0, top=[[0, 0], [end, 0]]))
        section["base_elevation"] = -draw(1, 9)
    if kind == "weak_seam":
        roof, thickness = line(draw(-4, 3)), draw(0.3, 1.2)
        strength = (draw(2, 8), draw(6, 16)) if draw() < 0.65 else (draw(10, 22), 0)
        floor = [[x, y - thickness] for x, y in roof]
        section["layers"] += [soil(18, *strength, top=roof), any_soil(top=floor)]
    if kind == "stiff_cover":
        section["layers"][0]["cohesion"] *= draw(1.5, 2.5)
        roof, thickness = line(draw(-1.5, 5)), np.exp(draw(-1, 1.5))
        strength = (draw(1, 10), draw(4, 16)) if draw() < 0.5 else (draw(8, 30), 0)
        floor = [[x, max(y - thickness, -11)] for x, y in roof]
        section["layers"] += [soil(18, *strength, top=roof), section["layers"][0] | {"top": floor}]
    if draw() < 0.35:
        pond, share = draw(-4, 4), draw(0, 0.6)
        water = [[x, pond + share * max(0, y - pond)] for x, y in section["ground"]]
        section |= {"piezometric_line": water, "water_unit_weight": 9.81}
    if draw() < 0.2:
        section["seismic_kh"] = draw(0, 0.15)
    if draw() < 0.2:
        section["strip_loads"] = [
            {"x_from": crest + draw(0, 3), "x_to": crest + 10, "pressure": draw(10, 50)}
        ]
    return section


def test_the_reference_has_the_known_height_of_a_vertical_cut():
    # Its stability number is known to lie between 3.77 and 3.79.
    factor = limit_analysis.factor_of_safety(slope_of(89.9, soil(20, 200 / 3.78, 0)), guess=1)
    assert 0.998 < factor < 1.025


@pytest.mark.parametrize("degrees", [30, 45, 60])
def test_undrained_clay_is_not_far_too_low(degrees):
    section = slope_of(degrees, soil(20, 40, 0))
    found = hl.slope.analyze(section).factor_of_safety
    assert 0.94 < found / limit_analysis.factor_of_safety(section, found) < 1


@pytest.mark.parametrize(("roof", "floor", "seam"), [(4, 2.7, (10, 0)), (-0.3, -2, (3, 8))])
def test_a_seam_that_is_squeezed_out(roof, floor, seam):
    def level(y):
        return [[0, y], [80, y]]

    clay = soil(20, 110, 0)
    section = slope_of(65, clay, soil(18, *seam, top=level(roof)), clay | {"top": level(floor)})
    result = hl.slope.analyze(section)
    bound = limit_analysis.factor_of_safety(section, result.factor_of_safety)
    assert (result.method, result.factor_of_safety) == ("squeezing", pytest.approx(bound, rel=0.07))
    with pytest.warns(RuntimeWarning, match="squeezed out"):
        named = hl.slope.analyze(section, "janbu_corrected")
    assert named.factor_of_safety > 1.1 * bound
    assert named.squeezing_factor == pytest.approx(result.factor_of_safety, rel=0.005)


@pytest.mark.filterwarnings("ignore:.*reaches an end of the section")
@pytest.mark.parametrize("kind", KINDS)
def test_random_sections_agree(kind):
    errors = []
    for seed in range(int(os.environ.get("HOTLOOP_SLOPE_SECTIONS", "5")) // len(KINDS)):
        section = random_section(kind, seed)
        result = hl.slope.analyze(section)
        # The reference cannot slide through a side of the section.
        if not any("reaches an end" in warning for warning in result.warnings):
            bound = limit_analysis.factor_of_safety(section, result.factor_of_safety)
            errors.append(100 * (result.factor_of_safety / bound - 1))
    print(kind, len(errors), "sections; percent:", np.percentile(errors, [0, 5, 50, 95, 100]).round(1))
    assert -7 < np.median(errors) < 1
