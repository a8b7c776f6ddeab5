"""What the labels of a pandas object mean to `develop`."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from .._native import native

_DAY = np.timedelta64(1, "D")


def dates_in(labels: Any) -> Any:
    """`labels` as a DatetimeIndex if they are dates of any kind, text such as 2024-01-31 too; else None."""
    if isinstance(labels, pd.DatetimeIndex):
        return labels
    if isinstance(labels, pd.PeriodIndex):
        return labels.to_timestamp()
    if labels.inferred_type in ("date", "datetime", "string"):
        with suppress(ValueError):
            return pd.to_datetime(labels, format="%Y-%m-%d")
    return None


def _as_days(dates: Any) -> Any:
    return dates.tz_localize(None).to_numpy().astype("datetime64[D]")


def first_day_of(labels: Any, next_day: int | None) -> int:
    """The day of the year of the first row, or 0 without dates. It must follow on from any `next_day`."""
    dates = dates_in(labels)
    if dates is None or dates.empty:
        return 0
    if len(dates) > 366:
        raise ValueError(
            "tmean spans more than a year; to_xarray() gives a season a year, to_numpy() one long one"
        )
    days = _as_days(dates)
    if (jumps := np.flatnonzero(np.diff(days) != _DAY)).size:
        raise ValueError(
            f"tmean goes from {days[jumps[0]]} to {days[jumps[0] + 1]}; expected one row a day, in order. "
            "asfreq('D') on a DatetimeIndex marks absent days as missing"
        )
    day = int(dates[0].day_of_year) - 1
    if next_day is not None and abs(math.remainder(next_day - day, 365.25)) >= 1:
        raise ValueError(f"tmean begins on {days[0]}, day {day}; after goes on with day {next_day}")
    return day


def day_of_start(labels: Any, day: int, start: str, is_resumed: bool) -> int:
    """The number of a date such as "05-01", where the first row is `day`.

    It lies in the year of day 0, unless the rows begin after it and reach it in the next.
    """
    dates = dates_in(labels)
    if dates is None or dates.empty:
        raise TypeError("a date for start needs an xarray or pandas object with dates")
    day_zero = _as_days(dates)[0] - day * _DAY

    def in_year(year: int) -> int:
        season = native.crop.seasons("standard", np.array([[year, 12, 31]]), start, None, "12-31")[1][-1]
        return int(season.new_year + season.start - day_zero.astype(int))

    first, second = in_year(day_zero.item().year), in_year(day_zero.item().year + 1)
    return second if first < day and second < day + len(dates) and not is_resumed else first


def dates_of_days(labels: Any, day: int, first_day: Any) -> Any:
    """`first_day` as dates, with NaT where it is a code; None without dates. The first row is `day`."""
    dates = dates_in(labels)
    if dates is None or dates.empty:
        return None
    found = np.where(first_day < 0, np.datetime64("NaT", "D"), _as_days(dates)[0] + (first_day - day) * _DAY)
    return found.astype("datetime64[s]")
