"""Crop development: a running index from daily temperatures, and the day on which it passes a threshold."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from .._arrays import AnyArray, Device
from .._kinds import PLAIN, is_pandas
from .._labels import axes_of, check_axes
from .._lazy import is_xarray
from .._native import native
from ._daily import with_gaps_filled
from ._dask import develop_series
from ._development import OUTPUTS, Development, MissingDaysWarning, Settings, refuse_dates
from ._memory import develop_in_memory

__all__ = ["CULTIVARS", "MISSING", "NEVER", "Development", "MissingDaysWarning", "develop"]

#: ``first_day`` of a cell that does not reach the threshold.
NEVER = -1
#: ``first_day`` of a cell that lacks a day before it reaches the threshold.
MISSING = -2
#: The parameters of the built-in rice cultivars.
CULTIVARS: dict[str, dict[str, float]] = {
    name: dict(zip(("g", "a", "th", "b", "lc", "dvi_star"), values, strict=True))
    for name, values in native.crop.cultivars.items()
}
_PLAIN_UNIT: str = native.crop.plain_unit
_PARAMETERS = (
    "a",
    "th",
    "g",
    "b",
    "lc",
    "dvi_star",
    "latitude",
    "base",
    "cutoff",
    "start",
    "end",
    "threshold",
)
_EVERYTHING = (True,) * len(OUTPUTS)


def develop(
    tmean: AnyArray = None,
    *,
    tmin: AnyArray = None,
    tmax: AnyArray = None,
    model: str = "logistic",
    cultivar: str = "Koshihikari",
    a: AnyArray = None,
    th: AnyArray = None,
    g: AnyArray = None,
    b: AnyArray = None,
    lc: AnyArray = None,
    dvi_star: AnyArray = None,
    latitude: AnyArray = None,
    base: AnyArray = None,
    cutoff: AnyArray = None,
    start: AnyArray = None,
    end: AnyArray = None,
    threshold: AnyArray = None,
    stages: Mapping[str, AnyArray] | Sequence[AnyArray] | None = None,
    fill_gaps: int = 0,
    axis: int | str | None = None,
    units: str | None = None,
    outputs: str | Collection[str] = OUTPUTS,
    day: int = 0,
    after: Development | None = None,
    out: AnyArray = None,
    device: Device = None,
) -> Development:
    """Add up each cell's daily rate of development, and find the first day at the threshold.

    Every parameter from `a` to `threshold` is one number or one for each cell.

    Args:
        tmean: Daily mean temperatures. NaN or a mask marks a missing day. An xarray object with dates gives
            one season a year. A Dataset or a DataFrame may hold the daily minimum and maximum instead.
            Several readings a day, with their times, give daily values.
        tmin: With `tmax`, in place of `tmean`.
        tmax: The daily maximum.
        model: "logistic", "staged" or "degree_days"; or from the extremes, "maize" or "single_sine".
        cultivar: One of `CULTIVARS`. It gives the parameters that are left out.
        a: The steepness of the response to temperature, per degree.
        th: The temperature of half the greatest rate, in Celsius.
        g: The fewest days to heading.
        b: For "staged", the response to day length, per hour.
        lc: For "staged", the day length from which development stops, in hours.
        dvi_star: For "staged", the index from which day length matters.
        latitude: For "staged", degrees north; by default that of an xarray object.
        base: For degree days, the temperature above which degrees count; 10 Celsius by default.
        cutoff: For degree days, the temperature above which more heat adds nothing; 30 for "maize".
        start: The first day whose rate is added, counted from 0; by default the first day given.
            With dates, days count from 1 January, and "05-01" or a date will do too. Beside an xarray
            object, a further dimension gives each cell a date for each season.
        end: The last day whose rate is added, in the same forms.
        threshold: The index whose first day is wanted; 1 by default.
        stages: In place of `threshold`, one for each stage of the crop, as ``{"heading": 1, "ripe": 2}``.
            `first_day` then has an axis of stages before those of the cells.
        fill_gaps: The longest run of missing days to fill with a straight line between its neighbours.
        axis: That of time: by default 0, or the dimension that has dates.
        units: "Celsius", "kelvin" or "Fahrenheit"; by default those of an xarray object, or else Celsius.
            Parameters and degree days are in Celsius all the same.
        outputs: Any of "index", "final" and "first_day". The others take no memory.
        day: The number of the first day given. The staged model takes day 0 for 1 January.
        after: The result for the days before these, to go on from with the same parameters.
        out: An array to hold the index.
        device: "cpu" or "cuda"; by default where the data is.

    Raises:
        ValueError: If a temperature is none that air has, as when kelvin is taken for Celsius.

    >>> import hotloop as hl
    >>> result = hl.crop.develop([12.0, 15.0, 9.0, 14.0], model="degree_days", threshold=10)
    >>> result.index.tolist(), int(result.first_day)
    ([2.0, 7.0, 7.0, 11.0], 3)
    """
    if (tmin is None) != (tmax is None) or (tmean is None) == (tmin is None):
        raise TypeError("develop takes tmean, or else both tmin and tmax")
    series = [tmin, tmax] if tmean is None else [tmean]
    values = a, th, g, b, lc, dvi_star, latitude, base, cutoff, start, end, threshold
    parameters = {name: value for name, value in zip(_PARAMETERS, values) if value is not None}  # noqa: B905
    named = {} if stages is None else _named(stages)
    wanted = _EVERYTHING if outputs is OUTPUTS else _wanted(outputs)
    number = 0 if axis is None or isinstance(axis, str) else axis
    settings = Settings(model, cultivar, wanted, device, number, units or _PLAIN_UNIT)

    is_plain = PLAIN.issuperset(map(type, (*series, *parameters.values(), *named.values())))
    if not is_plain and all(map(is_xarray, series)):
        from ._xarray import develop_labelled

        if after is not None or out is not None or day != 0:
            raise TypeError("after, out and day are for plain arrays; pass tmean.data to use them")
        return develop_labelled(
            series, parameters, named, settings, dimension=axis, units=units, fill_gaps=fill_gaps
        )
    if isinstance(axis, str):
        raise TypeError("a name for axis needs an xarray object with dates")
    if not is_plain and all(map(is_pandas, series)):
        from ._pandas import develop_frame

        return develop_frame(
            series,
            parameters,
            named,
            settings,
            units=units,
            fill_gaps=fill_gaps,
            day=day,
            after=after,
            out=out,
        )
    if fill_gaps:
        series = with_gaps_filled(series, fill_gaps, settings)
    if not is_plain or after is not None:
        if any(map(axes_of, series)):
            raise TypeError("tmin and tmax must be of one kind: both of xarray, of pandas or of neither")
        refuse_dates(parameters)
        by_cell = parameters | {f"stage {name}": value for name, value in named.items()}
        by_cell |= {"after.final": after.final} if after else {}
        check_axes({name: axes_of(value) for name, value in by_cell.items()})
    run = develop_in_memory if is_plain else develop_series
    return run(series, parameters, [*named.values()], settings, day, after, out)


def _named(stages: Mapping[str, AnyArray] | Sequence[AnyArray]) -> dict[str | int, AnyArray]:
    named: dict[str | int, AnyArray] = dict(stages.items() if hasattr(stages, "items") else enumerate(stages))
    if not named:
        raise ValueError("stages is empty; expected a threshold for each stage")
    return named


def _wanted(outputs: str | Collection[str]) -> tuple[bool, ...]:
    names = {outputs} if isinstance(outputs, str) else set(outputs)
    if not names or not names.issubset(OUTPUTS):
        raise ValueError(f"outputs is {outputs!r}; expected any of {', '.join(map(repr, OUTPUTS))}")
    return tuple(name in names for name in OUTPUTS)
