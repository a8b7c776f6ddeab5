"""Kernels pair elements by position, so pandas and xarray arguments must agree on what each position is.

A function takes the `axes_of` its arguments, keeps those along which they meet, and calls `check_axes`.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from ._kinds import is_a, is_pandas


class Axis(NamedTuple):
    dimension: Hashable | None  # xarray's name for it
    labels: Any  # a pandas Index, or None


def axes_of(value: Any) -> list[Axis]:
    """One for each axis of a pandas or xarray object. Anything else has none, and agrees with all."""
    if is_pandas(value):
        return [Axis(None, labels) for labels in value.axes]
    if is_a(value, "xarray", "DataArray"):
        return [Axis(dimension, value.indexes.get(dimension)) for dimension in value.dims]
    return []


def check_axes(arguments: Mapping[str, Sequence[Axis]]) -> None:
    """Refuses axes that meet but differ. They meet from the last backwards, as in broadcasting."""
    dimensions: dict[int, tuple[str, Hashable]] = {}
    indexes: dict[int, tuple[str, Any]] = {}
    for name, axes in arguments.items():
        for place, (dimension, labels) in enumerate(reversed(axes)):
            if dimension is not None:
                other, expected = dimensions.setdefault(place, (name, dimension))
                if dimension != expected:
                    raise ValueError(
                        f"{name} has the dimension {dimension!r} where {other} has {expected!r}; "
                        "transpose or rename it, or pass .to_numpy() to pair them by position"
                    )
            if labels is not None:
                other, index = indexes.setdefault(place, (name, labels))
                if not labels.equals(index):
                    raise ValueError(
                        f"{other} and {name} have different labels, {_difference(index, labels)}; "
                        "align them, or pass .to_numpy() to pair them by position"
                    )


def in_order(value: Any, name: str, labels: Any) -> Any:
    """A Series with its values for these `labels`, in their order; anything else as it is."""
    if not is_a(value, "pandas", "Series") or value.index.equals(labels):
        return value
    if not value.index.is_unique or not labels.isin(value.index).all():
        raise ValueError(
            f"{name} does not have one value for each label of {_shown(labels)}; "
            "align it, or pass .to_numpy()"
        )
    return value.reindex(labels)


def _difference(ours: Any, theirs: Any) -> str:
    pairs = enumerate(zip(ours, theirs, strict=False))
    start = next((place for place, (a, b) in pairs if repr(a) != repr(b)), 0)
    return f"{_shown(ours, start)} and {_shown(theirs, start)}"


def _shown(labels: Any, start: int = 0) -> str:
    some = [*map(repr, labels[start : start + 3])]
    return f"[{', '.join(['...'] * (start > 0) + some + ['...'] * (len(labels) > start + 3))}]"
