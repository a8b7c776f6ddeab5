from __future__ import annotations

import json
import math
import numbers
import operator
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from .._arrays import AnyArray, Call, Device
from .._host import values_and_mask
from .._labels import axes_of
from .._native import native
from ._results import Circle, CircleCounts, Floats, MonteCarlo, Result, Sweep

Section: TypeAlias = Mapping[str, Any] | str | os.PathLike[str]
Range: TypeAlias = tuple[float, float] | None

_OPTIONS = (
    "circle",
    "surface",
    "circles_only",
    "slices",
    "min_m_alpha",
    "min_depth",
    "entry",
    "exit",
    "device",
)
_MAX_FILE_BYTES = 128 << 20  # The reader refuses more.


def analyze(
    section: Section,
    method: str | None = None,
    *,
    circle: Sequence[float] | Mapping[str, float] | None = None,
    surface: AnyArray | None = None,
    circles_only: bool = False,
    slices: int = 50,
    min_m_alpha: float = 0.2,
    min_depth: float = 0,
    entry: Range = None,
    exit: Range = None,
    device: Device = None,
) -> Result:
    """The factor of safety of `section`, a dict or the path of a JSON file.

    It is that of `circle` (xc, yc, radius), of the polyline `surface` (rows of x and y), or of the one that
    the section's task gives. Otherwise a search finds the least safe circle or polyline that is at least
    `min_depth` deep, with its head within the x range `entry` and its toe within `exit`. `circles_only` is
    far quicker, but unsafe where there is a weak layer.

    With no `method`, circles go by Bishop's and polylines by Spencer's. "spencer", "morgenstern_price",
    "janbu_simplified" and "janbu_corrected" serve both. "bishop", "ordinary" and "ordinary_effective_weight"
    give the factor of a circle, and warn if a polyline is less safe. "janbu_sheared" serves a given
    `surface`, and a searched one whose Spencer's root is missing, false or too high. With no `method`,
    "squeezing" governs where a soft seam is pressed out from under stiff soil. Raises ValueError, with the
    reason, if no surface is valid.
    """
    job = _Job(
        section,
        method,
        circle=circle,
        surface=surface,
        circles_only=circles_only,
        slices=slices,
        min_m_alpha=min_m_alpha,
        min_depth=min_depth,
        entry=entry,
        exit=exit,
        device=device,
    )
    found = json.loads(job.native.analyze(job.device), parse_int=float)
    found |= {name: tuple(found[name]) for name in ("entry", "exit", "ends_x", "warnings")}
    found["circle"] = found["circle"] and Circle(**found["circle"])
    found |= {name: CircleCounts(*map(int, found[name].values())) for name in ("circles", "polylines")}
    found["other_surface"] = tuple(map(tuple, found["other_surface"]))
    found["_polyline"] = tuple(map(tuple, found.pop("surface")))
    _warn(found["warnings"], stacklevel=2)
    return Result(**found, _section=job.json, _slices=int(slices))


def factors_of_safety(
    section: Section,
    circles: AnyArray,
    method: str = "bishop",
    *,
    slices: int = 50,
    min_m_alpha: float = 0.2,
    device: Device = None,
) -> AnyArray:
    """The factor of each row (xc, yc, radius) of `circles`; NaN for a circle that has no valid one."""
    call = Call(circles, device=device)
    circles = call.input(_by_name(circles), "circles", np.float64)
    factors = call.empty(circles.shape[:1], np.float64)
    _Job(section, method, slices=slices, min_m_alpha=min_m_alpha).native.factors(
        call.device, circles, factors
    )
    return call.result(factors)


def sweep(
    section: Section,
    parameters: Mapping[str, AnyArray] | None = None,
    *,
    method: str | None = None,
    fixed_circle: bool = False,
    **keywords: Any,
) -> Sweep:
    """`analyze` for every combination of the values of some parameters.

    `parameters` maps names such as "layers[1].cohesion" or "strip_loads[0].pressure" to values. Plain names
    may be keywords, as may the options of `analyze`: ``sweep(section, cohesion=cs, ru=rus, min_depth=1)``.
    Each point gets its own search. `fixed_circle` keeps the section's critical circle or polyline instead,
    which is far quicker but errs on the unsafe side.
    """
    job, named = _study_job(section, method, fixed_circle, parameters, keywords)
    axes = {name: _values_of(name, values) for name, values in named.items()}
    study = job.native.sweep(job.device, [(name, values.tolist()) for name, values in axes.items()])
    return Sweep(*_study_fields(job, study, axes, tuple(map(len, axes.values()))))


def monte_carlo(
    section: Section,
    variables: Mapping[str, tuple[str, float, float]] | None = None,
    *,
    samples: int = native.slope.default_samples,
    seed: int = 0,
    method: str | None = None,
    fixed_circle: bool = False,
    **keywords: Any,
) -> MonteCarlo:
    """The probability that the factor of safety is under 1, when some parameters are independent and random.

    `variables` maps names to ("normal", mean, sd), ("lognormal", mean, sd) or ("uniform", low, high).
    Names, keywords and `fixed_circle` are as for `sweep`.
    """
    job, named = _study_job(section, method, fixed_circle, variables, keywords)
    laws = []
    for name, law in named.items():
        if not (isinstance(law, Sequence) and len(law) == 3 and isinstance(law[0], str)):
            raise TypeError(f"{name} is {law!r}; expected a distribution such as ('normal', mean, sd)")
        laws.append((name, law[0], *_numbers(law[1:], 2, name)))
    if not 0 <= _integer(seed, "seed", 2**64) < 2**64:
        raise ValueError(f"seed is {seed}; expected 0 or more")
    study, draws, text = job.native.sample(job.device, laws, _integer(samples, "samples"), int(seed))
    summary: dict[str, Any] = {
        key: math.nan if value is None else value for key, value in json.loads(text).items()
    }
    for key in ("method", "circles", "polylines", "warnings"):
        del summary[key]
    drawn = dict(zip(named, draws.reshape(-1, len(named)).T, strict=True))
    return MonteCarlo(*_study_fields(job, study, drawn, (summary["samples"],)), **summary)


class _Job:
    """A section and its options, checked by the same reader as the command's."""

    def __init__(self, section: Section, method: str | None, **options: Any) -> None:
        if isinstance(section, Mapping):
            name, self.json = "section", json.dumps(_plain(section)).encode()
        elif isinstance(section, str | os.PathLike):
            name = os.fsencode(section).decode(errors="replace")
            with open(section, "rb") as file:
                self.json = file.read(_MAX_FILE_BYTES + 1)
        else:
            raise TypeError(
                f"section is a {type(section).__name__}; expected a dict or the path of a JSON file"
            )
        self.warnings: list[str] = []  # About a fixed circle.
        self.device = Call(device=options.get("device")).device
        entry, exit = (
            None if options.get(end) is None else _numbers(options[end], 2, end) for end in ("entry", "exit")
        )
        self.native = native.slope.Job(
            self.json,
            None if method is None else str(method),
            _integer(options.get("slices", 50), "slices"),
            *_numbers([options.get("min_m_alpha", 0.2)], 1, "min_m_alpha"),
            *_numbers([options.get("min_depth") or 0], 1, "min_depth"),
            entry,
            exit,
            bool(options.get("circles_only")),
            name,
        )
        if (circle := options.get("circle")) is not None:
            self.native.set_circle(
                *_numbers(Circle(**circle) if isinstance(circle, Mapping) else _by_name(circle), 3, "circle")
            )
        if (surface := options.get("surface")) is not None:
            if circle is not None:
                raise ValueError("circle and surface are both given; expected one of them")
            self.native.set_surface(_points_of(surface))


def _study_job(
    section: Section,
    method: str | None,
    fixed_circle: bool,
    parameters: Mapping[str, Any] | None,
    keywords: dict[str, Any],
) -> tuple[_Job, dict[str, Any]]:
    job = _Job(section, method, **{name: keywords.pop(name) for name in _OPTIONS if name in keywords})
    if twice := keywords.keys() & (parameters or {}).keys():
        raise ValueError(f"parameter {twice.pop()!r} is varied twice")
    if fixed_circle:
        job.warnings = job.native.fix_circle(job.device)
    return job, {**(parameters or {}), **keywords}


def _values_of(name: str, given: AnyArray) -> Floats:
    values, mask = values_and_mask(given, name)
    if mask is not None:
        raise ValueError(f"{name} has {mask.sum()} missing values; expected none")
    if values.ndim > 1:
        raise ValueError(f"{name} has the shape {values.shape}; expected a list of values")
    return np.array(values, np.float64, ndmin=1)


def _points_of(surface: AnyArray) -> list[tuple[float, ...]]:
    rows = _plain(surface)
    if not isinstance(rows, list) or len(rows) < 2:
        raise ValueError(f"surface is {surface!r}; expected 2 or more points (x, y)")
    axes = axes_of(surface)
    swapped = bool(axes) and axes[-1].labels is not None and list(axes[-1].labels) == ["y", "x"]
    return [_numbers(row, 2, f"surface[{i}]")[:: -1 if swapped else 1] for i, row in enumerate(rows)]


def _by_name(circles: AnyArray) -> AnyArray:
    """Puts xc, yc and radius in that order, if they are the labels of the last axis."""
    axes = axes_of(circles)
    labels = [] if not axes or axes[-1].labels is None else list(axes[-1].labels)
    if set(labels) == set(Circle._fields):
        order = [labels.index(field) for field in Circle._fields]
        return circles.take(order, axis=len(axes) - 1) if axes[-1].dimension is None else circles[..., order]
    if any(label in Circle._fields and Circle._fields.index(label) != at for at, label in enumerate(labels)):
        raise ValueError(f"a circle has the labels {labels}; expected xc, yc and radius")
    return circles


def _study_fields(
    job: _Job, study: tuple[Any, ...], parameters: dict[str, Floats], shape: tuple[int, ...]
) -> tuple[Any, ...]:
    method, table, polyline, circles, polylines, notes = study
    messages = (*job.warnings, *notes)
    _warn(messages, stacklevel=3)
    table = table.reshape(len(table), *shape)
    factor, _, _, _, entry_x, exit_x, bishop, status, circle_factor, polyline_factor, shapes = table
    circle = np.moveaxis(table[1:4], 0, -1)
    return (
        *(method, parameters, factor, circle, entry_x, exit_x, bishop, status.astype(np.uint8)),
        *(CircleCounts(*circles), messages, circle_factor, polyline_factor),
        *(polyline.reshape(*shape, *polyline.shape[1:]), shapes.astype(np.uint8), CircleCounts(*polylines)),
    )


def _warn(messages: Sequence[str], stacklevel: int) -> None:
    for message in messages:
        warnings.warn(message, RuntimeWarning, stacklevel=stacklevel + 1)


def _plain(value: Any) -> Any:
    """`value` in JSON's types. What JSON cannot hold becomes text, so that the reader can name its field."""
    if isinstance(value, Circle):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, numbers.Real):
        return float(value) if math.isfinite(value) else str(value)
    return _plain(np.ma.asarray(value).tolist()) if hasattr(value, "__array__") else str(value)


def _numbers(values: Any, count: int, name: str) -> tuple[float, ...]:
    try:
        converted = tuple(float(value) for value in values)
    except (TypeError, ValueError):
        converted = ()
    if len(converted) != count or isinstance(values, str):
        raise ValueError(f"{name} is {values!r}; expected {'a number' if count == 1 else f'{count} numbers'}")
    return converted


def _integer(value: Any, name: str, limit: int = 2**31) -> int:
    whole = int(value) if isinstance(value, float) and value.is_integer() else operator.index(value)
    if abs(whole) >= limit:
        raise ValueError(f"{name} is {value}, which is too large")
    return whole
