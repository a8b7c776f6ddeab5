"""Dates of NumPy, pandas and cftime, to the library's numbers and back."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from .._native import native
from ._development import MissingDaysWarning

GREGORIAN = "proleptic_gregorian"
EPOCH = "days since 1970-01-01"
Form = native.weather.Form


def dates_in(labels: Any) -> Any:
    """`labels` as a DatetimeIndex if they are dates of any kind, text such as 2024-01-31 too; else None."""
    if isinstance(labels, pd.DatetimeIndex):
        return labels
    if isinstance(labels, pd.PeriodIndex):
        return labels.to_timestamp()
    if labels.inferred_type in ("date", "datetime", "string"):
        for form in (
            "%Y-%m-%d",
            "%Y-%m-%d %H:%M:%S",
            "%Y-%m-%dT%H:%M:%S",
            "%Y-%m-%d %H:%M",
            "%Y-%m-%dT%H:%M",
        ):
            with suppress(ValueError):
                return pd.to_datetime(labels, format=form)
    return None


def stamps_of(dates: Any) -> tuple[str, Any]:
    """The calendar, and a row of a day number and a second for each date. A time zone keeps its own day."""
    if getattr(dates[0], "calendar", None):
        import cftime

        calendar = dates[0].calendar
        days, seconds = np.divmod(
            cftime.date2num(list(dates), "microseconds since 1970-01-01"), 86_400_000_000
        )
        stamps = native.weather.decode_times(days, EPOCH, calendar)
        stamps[:, 1] = seconds / 1e6
        return calendar, stamps
    times = pd.DatetimeIndex(dates).tz_localize(None).to_numpy()
    if np.isnat(times).any():
        raise ValueError(f"step {np.isnat(times).argmax()} of the temperatures has no date")
    days = times.astype("datetime64[D]")
    return GREGORIAN, np.stack([days.astype(np.float64), (times - days) / np.timedelta64(1, "s")], axis=1)


def dates_of(days: Any, calendar: str) -> Any:
    """Midnight on these day numbers: as datetime64 in the Gregorian calendar, and else of cftime."""
    if calendar == GREGORIAN:
        return np.asarray(days).astype("datetime64[D]").astype("datetime64[s]")
    import cftime

    epoch = native.weather.decode_times(np.zeros(1), EPOCH, calendar)[0, 0]
    return cftime.num2date(days - int(epoch), EPOCH, calendar)


def warn_of(notes: Iterable[str]) -> None:
    for note in filter(None, notes):
        warnings.warn(note, MissingDaysWarning, stacklevel=4)


def season_numbers(value: Any, name: str) -> tuple[Any, Any]:
    """The form of a start or an end, and its numbers in that form, with NaN for none."""
    array: Any = np.ma.asarray(value)
    if array.dtype.kind in "biuf":
        return Form.day_of_year, array.astype(np.float64).filled(np.nan)
    if array.dtype.kind == "M":
        dates = pd.DatetimeIndex(array.filled(np.datetime64("NaT", "D")).ravel())
        numbers = 10_000.0 * dates.year + 100 * dates.month + dates.day
        return Form.date, numbers.to_numpy().reshape(array.shape)
    forms, numbers = set(), np.full(array.shape, np.nan)
    for place, item in np.ndenumerate(array.astype(object).filled(np.nan)):
        if pd.isna(item):
            continue
        if isinstance(item, str):
            parsed = native.weather.parse_season_day(str(item))
            form, numbers[place] = parsed.form, parsed.values[0]
        elif hasattr(item, "month"):
            form, numbers[place] = Form.date, 10_000 * item.year + 100 * item.month + item.day
        else:
            form, numbers[place] = Form.day_of_year, item
        forms.add(form)
    if len(forms) > 1:
        raise ValueError(f"{name} mixes dates, months with days and numbers; expected one kind")
    return forms.pop() if forms else Form.date, numbers
