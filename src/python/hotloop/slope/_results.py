from __future__ import annotations

import math
import os
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._arrays import Call
from .._native import native
from .._pickles import Versioned

Floats = NDArray[np.float64]
Points = tuple[tuple[float, float], ...]

_SHAPES = ("circle", "cut_circle", "polyline")


class Circle(NamedTuple):
    xc: float
    yc: float
    radius: float


class CircleCounts(NamedTuple):
    """How many circles, or polylines, gave a factor, and how many were rejected and why."""

    valid: int
    low_m_alpha: int
    not_converged: int


_NONE_TRIED = CircleCounts(0, 0, 0)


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
    circle: Circle | None  # the critical or given one, even where a polyline governs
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
    bishop_factor: float | None = (
        None  # Bishop's minimum, beside a search by a method that balances everything
    )
    shape: str = "circle"  # of `surface`; or "cut_circle" or "polyline"
    circle_factor: float | None = None  # after a search of both kinds, that of the critical circle
    polyline_factor: float | None = None  # and that of the critical polyline
    squeezing_factor: float | None = None  # that of a block on a seam that is pressed out, if over 3% lower
    interslice_lambda: float | None = None
    crack_depth: float | None = None  # if a tension crack ends the surface
    polylines: CircleCounts = _NONE_TRIED
    other_surface: Points = field(default=(), repr=False)  # the critical one of the kind that does not govern
    _polyline: Points = field(default=(), repr=False)
    _slices: int = field(default=50, repr=False)

    @property
    def surface(self) -> Points:
        """The (x, y) along the slip surface that governs, from left to right."""
        return self._polyline or tuple(self._finding().surface())

    @property
    def slices(self) -> NDArray[np.void]:
        """A structured array of the slices and their forces, from the toe. `pandas.DataFrame` takes it."""
        rows = self._finding().slices(Call(device="cpu").device, self._slices)
        columns = [("kind", "U21"), ("layer", "i4"), *((name, "f8") for name in native.slope.slice_columns)]
        return np.array([(kind, layer, *numbers) for kind, layer, numbers in rows], columns)

    def svg(self) -> str:
        """The section with its layers, water, loads, reinforcement, slip surfaces and warnings."""
        return str(self._finding().svg())

    def _finding(self) -> Any:
        numbers = [self.factor_of_safety, *(self.circle or [None] * 3), *self.entry, *self.exit]
        numbers += [self.interslice_angle_deg, self.interslice_lambda, self.janbu_correction]
        numbers += [self.crack_depth, self.circle_factor, self.polyline_factor]
        return native.slope.Finding(
            self._section,
            self.method,
            _SHAPES.index(self.shape),
            [math.nan if number is None else number for number in numbers],
            self._polyline,
            self.other_surface,
            self.warnings,
        )

    def _repr_svg_(self) -> str:
        return self.svg()


@dataclass(frozen=True, eq=False)
class _Study(_Drawn):
    method: str  # "bishop+spencer" if each governs some trials
    parameters: dict[str, Floats] = field(repr=False)
    factor_of_safety: Floats = field(repr=False)  # NaN where no surface is valid
    circle: Floats = field(repr=False)  # xc, yc and radius along a last axis
    entry_x: Floats = field(repr=False)
    exit_x: Floats = field(repr=False)
    bishop_factor: Floats = field(repr=False)  # Bishop's minimum beside a rigorous search, else NaN
    _status: NDArray[np.uint8] = field(repr=False)
    circles: CircleCounts
    warnings: tuple[str, ...]
    circle_factor: Floats = field(repr=False)  # NaN unless both kinds were searched, as is the next
    polyline_factor: Floats = field(repr=False)
    polyline: Floats = field(repr=False)  # the critical one: points and (x, y) on two last axes, then NaN
    _shape: NDArray[np.uint8] = field(repr=False)
    polylines: CircleCounts

    def _restore(self, stored: dict[str, Any]) -> None:
        trials = stored["factor_of_safety"].shape
        of_circles_alone = {
            "circle_factor": np.full(trials, np.nan),
            "polyline_factor": np.full(trials, np.nan),
            "polyline": np.empty((*trials, 0, 2)),
            "_shape": np.zeros(trials, np.uint8),
            "polylines": _NONE_TRIED,
        }
        super()._restore(of_circles_alone | stored)

    @property
    def shape(self) -> NDArray[np.str_]:
        """For each trial, that of the surface that governs: "circle", "cut_circle" or "polyline"."""
        return np.array(_SHAPES)[self._shape]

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
