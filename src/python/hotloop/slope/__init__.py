"""Slope stability by the method of slices.

>>> import hotloop as hl
>>> section = {
...     "ground": [[0, 0], [20, 0], [35, 10], [60, 10]],
...     "layers": [{"unit_weight": 19, "cohesion": 10, "friction_angle_deg": 25}],
... }
>>> round(hl.slope.analyze(section).factor_of_safety, 1)
1.4
"""

from ._analysis import analyze, factors_of_safety, monte_carlo, sweep
from ._results import Circle, CircleCounts, MonteCarlo, Result, Sweep

__all__ = [
    "Circle",
    "CircleCounts",
    "MonteCarlo",
    "Result",
    "Sweep",
    "analyze",
    "factors_of_safety",
    "monte_carlo",
    "sweep",
]
