"""Slopes of the ACADS review (Giam and Donald, 1989), with 50 slices, iterated to 1e-6."""

from __future__ import annotations

import contextlib
import functools
import io
import math
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import hotloop as hl

from .harness import Race, on_host, row

GROUND = np.array([[0.0, 25], [30, 25], [50, 35], [90, 35]])
UNIT_WEIGHT, COHESION, FRICTION = 20.0, 3.0, 19.6
SECTION = {
    "ground": GROUND,
    "base_elevation": 20,
    "layers": [{"unit_weight": UNIT_WEIGHT, "cohesion": COHESION, "friction_angle_deg": FRICTION}],
}
WEAK_LAYER = {
    "ground": [[20, 27.75], [43, 27.75], [67.5, 40], [84, 40]],
    "base_elevation": 20,
    "layers": [
        {"unit_weight": 18.84, "cohesion": 28.5, "friction_angle_deg": 20},
        {"unit_weight": 18.84, "cohesion": 0, "friction_angle_deg": 10, "top": [[20, 27], [84, 27]]},
        {"unit_weight": 18.84, "cohesion": 28.5, "friction_angle_deg": 20, "top": [[20, 26.5], [84, 26.5]]},
    ],
    "piezometric_line": [[20, 26.5], [84, 26.5]],
    "water_unit_weight": 9.81,
}
TAN_PHI = math.tan(math.radians(FRICTION))
SLICES = 50


def valid_circles(count: int) -> Any:
    """In random order. Their centres are right of the toe, so that each cuts off one mass."""
    random = np.random.default_rng(0)
    xc, yc, bottom = random.uniform((30, 38, 20.5), (44, 58, 28.5), (2 * count, 3)).T
    circles = np.column_stack([xc, yc, yc - bottom])
    return circles[hl.slope.factors_of_safety(SECTION, circles) < 10][:count]


def ends_of(xc: float, yc: float, radius: float, ground: Any) -> tuple[float, float]:
    left, right = 1e30, -1e30
    for k in range(len(ground) - 1):
        slope = (ground[k + 1, 1] - ground[k, 1]) / (ground[k + 1, 0] - ground[k, 0])
        drop = yc - ground[k, 1] - slope * (xc - ground[k, 0])
        root = math.sqrt(max(radius * radius * (1 + slope * slope) - drop * drop, 0.0))
        a = max(xc + (slope * drop - root) / (1 + slope * slope), ground[k, 0])
        b = min(xc + (slope * drop + root) / (1 + slope * slope), ground[k + 1, 0])
        if a < b:
            left, right = min(left, a), max(right, b)
    return left, right


def numba_bishop() -> Callable[[Any], Any]:
    """An expert's version for one dry soil: no trigonometry, loops that vectorize, Newton's method."""
    import numba

    @numba.njit(fastmath=True, error_model="numpy")
    def factors(circles: Any, ground: Any) -> Any:
        out = np.empty(len(circles))
        height, strength, cos, sin_tan = (
            np.empty(SLICES),
            np.empty(SLICES),
            np.empty(SLICES),
            np.empty(SLICES),
        )
        for c in range(len(circles)):
            xc, yc, radius = circles[c, 0], circles[c, 1], circles[c, 2]
            left, right = find_ends(xc, yc, radius, ground)
            width = (right - left) / SLICES
            height[:] = ground[0, 1] - yc
            for k in range(len(ground) - 1):
                x0, run = ground[k, 0], ground[k + 1, 0] - ground[k, 0]
                slope = (ground[k + 1, 1] - ground[k, 1]) / run
                for i in range(SLICES):
                    height[i] += slope * min(max(left + (i + 0.5) * width - x0, 0.0), run)
            drive = resistance = 0.0
            for i in range(SLICES):
                sin = (left + (i + 0.5) * width - xc) / radius
                cos[i] = math.sqrt(1 - sin * sin)
                weight = UNIT_WEIGHT * width * (height[i] + radius * cos[i])
                strength[i], sin_tan[i] = COHESION * width + weight * TAN_PHI, sin * TAN_PHI
                drive += weight * sin
                resistance += strength[i]
            factor = resistance / drive
            for _ in range(50):
                total = fall = 0.0
                for i in range(SLICES):
                    reciprocal = 1 / (factor * cos[i] + sin_tan[i])
                    total += strength[i] * reciprocal
                    fall += strength[i] * reciprocal * reciprocal * cos[i]
                step = total * (total - drive) / (drive * fall)
                factor += step
                if abs(step) < 1e-6 * factor:
                    break
            out[c] = factor
        return out

    find_ends = numba.njit(fastmath=True, error_model="numpy", inline="always")(ends_of)
    return lambda circles: factors(circles, GROUND)


def textbook_numba_bishop() -> Callable[[Any], Any]:
    """The equations as printed, for the same one soil: angles, and substitution until F settles."""
    import numba

    @numba.njit(fastmath=True, error_model="numpy")
    def factors(circles: Any, xs: Any, ys: Any) -> Any:
        out = np.empty(len(circles))
        for c in range(len(circles)):
            xc, yc, radius = circles[c, 0], circles[c, 1], circles[c, 2]
            left, right = find_ends(xc, yc, radius, GROUND)
            width = (right - left) / SLICES
            x = left + (np.arange(SLICES) + 0.5) * width
            alpha = np.arcsin((x - xc) / radius)
            sin, cos = np.sin(alpha), np.cos(alpha)
            weight = UNIT_WEIGHT * width * (np.interp(x, xs, ys) - yc + radius * cos)
            drive = (weight * sin).sum()
            factor, before = 1.0, 0.0
            while abs(factor - before) > 1e-6 * factor:
                total = 0.0
                for i in range(SLICES):
                    total += (COHESION * width + weight[i] * TAN_PHI) / (cos[i] + sin[i] * TAN_PHI / factor)
                factor, before = total / drive, factor
            out[c] = factor
        return out

    find_ends = numba.njit(fastmath=True, error_model="numpy")(ends_of)
    return lambda circles: factors(circles, *GROUND.T.copy())


def pyslope_model() -> tuple[Any, Callable[[Any], Any]]:
    """The same slope facing right, and a function that moves a circle there."""
    from pyslope import Material, Slope

    model = Slope(height=10, angle=None, length=20)
    model.set_materials(Material(UNIT_WEIGHT, FRICTION, COHESION, 50))
    toe_x, toe_y = model.get_bottom_coordinates()
    return model, lambda circle: (toe_x + 30 - circle[0], toe_y - 25 + circle[1], circle[2])


def pyslope_factors(circles: Any) -> Any:
    model, moved = pyslope_model()
    model.update_analysis_options(slices=SLICES, tolerance=1e-6, max_iterations=100)
    return np.array([model._analyse_circular_failure_bishop(*moved(circle)) for circle in circles], float)


@row("slope, Bishop, 100,000 circles, one core")
def circles_on_one_core(race: Race) -> None:
    circles = valid_circles(100_000)
    expected = hl.slope.factors_of_safety(SECTION, circles, slices=500)
    numba_factors, textbook_factors = numba_bishop(), textbook_numba_bishop()

    def ours() -> Any:
        with hl.threads(1):
            return hl.slope.factors_of_safety(SECTION, circles)

    race.check(lambda factors: np.allclose(factors, expected[: len(factors)], rtol=5e-3))
    race.ours(ours)
    race.peer("expert Numba", lambda: numba_factors(circles))
    race.peer("textbook Numba", lambda: textbook_factors(circles))
    race.peer("pyslope", lambda: pyslope_factors(circles[:500]), scale=len(circles) / 500, once=True)
    race.measured("2 M circles/s", len(circles) / 2e6, "limit")
    race.target(2, "expert Numba")
    race.target(2, "textbook Numba")
    race.target(1, "2 M circles/s")


@row("slope, Bishop, search of circles")
def circle_search(race: Race) -> None:
    model, _ = pyslope_model()

    def pyslope_search() -> float:
        with contextlib.redirect_stderr(io.StringIO()):  # its progress bar
            model.analyse_slope()
        race.note(f"pyslope stops at {model.get_min_FOS():.3f}, where the minimum is 0.985")
        return float(model.get_min_FOS())

    race.expect(0.985, rtol=1e-3)
    race.ours(lambda: hl.slope.analyze(SECTION, circles_only=True).factor_of_safety)
    race.peer("pyslope", pyslope_search, check=lambda factor: 0.98 < factor < 1.1, once=True)
    race.measured("20 ms", 0.02, "limit")
    race.target(1, "20 ms")


@row("slope, default search of circles and polylines, weak layer")
def default_search(race: Race) -> None:
    """xslope sets out from the circles and the polyline that it proposes itself."""
    ours = hl.slope.analyze(WEAK_LAYER).factor_of_safety
    race.check(lambda factor: 1.205 < factor < 1.26)
    race.ours(lambda: hl.slope.analyze(WEAK_LAYER).factor_of_safety)
    with race.unless_broken("xslope"):
        from xslope import generators, search

        adapters = runpy.run_path(str(Path(__file__).parents[2] / "tests" / "python" / "slope_peers.py"))
        model = adapters["xslope_model"](WEAK_LAYER)
        model["circles"] = generators.generate_starting_circles(model)
        model["non_circ"] = generators.generate_noncircular_surface(model)

        def xslope_search() -> float:
            with contextlib.redirect_stdout(io.StringIO()):
                found = search.circular_search(model, "bishop"), search.noncircular_search(model, "spencer")
            lowest = float(min(ranked[0]["FS"] for ranked, *_ in found))
            race.note(f"xslope stops at {lowest:.3f}, and hotloop at {ours:.3f}")
            return lowest

        race.peer("xslope", xslope_search, check=lambda factor: ours <= factor < 1.3, once=True)
    race.measured("50 ms", 0.05, "limit")
    race.target(50, "xslope")
    race.target(1, "50 ms")


@row("slope, Bishop, search on 200 surveyed points")
def surveyed_search(race: Race) -> None:
    x = np.linspace(0, 90, 200)
    y = np.interp(x, *GROUND.T) + np.random.default_rng(0).normal(0, 0.02, len(x))
    section = SECTION | {"ground": np.column_stack([x, y])}
    race.expect(0.985, rtol=1e-2)
    race.ours(lambda: hl.slope.analyze(section, circles_only=True).factor_of_safety)
    race.measured("20 ms", 0.02, "limit")
    race.target(1, "20 ms")


@row("slope, Bishop, 10,000,000 circles", gpu=True)
def circles_on_a_gpu(race: Race) -> None:
    import cupy

    circles = valid_circles(100_000)
    expected = hl.slope.factors_of_safety(SECTION, circles)
    resident = cupy.tile(cupy.asarray(circles), (100, 1))
    race.check(lambda factors: np.allclose(on_host(factors[-len(circles) :]), expected, rtol=1e-6))
    race.ours(functools.partial(hl.slope.factors_of_safety, SECTION, resident))
    race.measured("1e9 circles/s", len(resident) / 1e9, "limit")
    race.target(1, "1e9 circles/s")
