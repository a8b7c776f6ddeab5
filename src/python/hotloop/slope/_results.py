from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._native import native
from .._pickles import Versioned

Floats = NDArray[np.float64]


class Circle(NamedTuple):
    xc: float
    yc: float
    radius: float


class CircleCounts(NamedTuple):
    """How many circles gave a factor, and how many were rejected and why."""

    valid: int
    low_m_alpha: int
    not_converged: int


class _Drawn(Versioned):
    def svg(self) -> str:
        """The picture, as the text of an SVG file."""
        raise NotImplementedError

    def save_svg(self, path: str | os.PathLike[str]) -> None:
        native.slope.write_file(os.fsencode(path), self.svg())


@dataclass(frozen=True)
class Result(_Drawn):
    """A sliding mass and its factor of safety. `warnings` has any reasons to distrust it."""

    method: str
    factor_of_safety: float
    circle: Circle
    entry: tuple[float, float]  # (x, y) at the head of the slide
    exit: tuple[float, float]  # and at its toe
    ends_x: tuple[float, float]  # the same two x, left first
    depth: float
    min_m_alpha: float
    circles: CircleCounts
    warnings: tuple[str, ...]
    _section: bytes = field(repr=False, compare=False)
    interslice_angle_deg: float | None = None
    janbu_correction: float | None = None
    bishop_factor: float | None = None  # Bishop's minimum, beside a search by Spencer's method

    def svg(self) -> str:
        """The section with its layers, water, loads and this circle."""
        slip = [self.factor_of_safety, *self.circle, *self.entry, *self.exit]
        return str(native.slope.section_svg(self._section, self.method, slip))

    def _repr_svg_(self) -> str:
        return self.svg()


@dataclass(frozen=True, eq=False)
class _Study(_Drawn):
    method: str
    parameters: dict[str, Floats] = field(repr=False)
    factor_of_safety: Floats = field(repr=False)  # NaN where no circle is valid
    circle: Floats = field(repr=False)  # xc, yc and radius along a last axis
    entry_x: Floats = field(repr=False)
    exit_x: Floats = field(repr=False)
    bishop_factor: Floats = field(repr=False)  # Bishop's minimum beside a search by Spencer's, else NaN
    _status: NDArray[np.uint8] = field(repr=False)
    circles: CircleCounts
    warnings: tuple[str, ...]

    @property
    def status(self) -> NDArray[np.str_]:
        """For each trial "ok", or why it has no factor."""
        names = [native.slope.status_name(code) for code in range(self._status.max(initial=0) + 1)]
        return np.array(names)[self._status]


@dataclass(frozen=True, eq=False)
class Sweep(_Study):
    """Arrays with an axis for each of `parameters`, in order."""

    def svg(self) -> str:
        """A curve for one parameter, a heat map for two."""
        axes = [(name, values.tolist()) for name, values in self.parameters.items()]
        return str(native.slope.sweep_svg(axes, self.factor_of_safety, self.method))


@dataclass(frozen=True, eq=False)
class MonteCarlo(_Study):
    """Arrays with an element for each sample, and their summary. `unresolved` samples count as failures."""

    probability_of_failure: float
    standard_error: float
    samples: int
    failures: int
    unresolved: int
    mean: float
    standard_deviation: float
    reliability_index: float

    def svg(self) -> str:
        """A histogram of the factors."""
        return str(native.slope.samples_svg(self.factor_of_safety, self.method))
