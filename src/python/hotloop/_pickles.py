"""Pickles carry a format version, so that every later release can open them.

They name their classes by module, so a class that moves must leave its name behind. tests/python/stored holds
pickles of each format.
"""

from typing import Any

FORMAT = 2


class Versioned:
    """Pickles the plain values that `_stored` gives, by default the attributes."""

    def _stored(self) -> dict[str, Any]:
        return vars(self)

    def _restore(self, stored: dict[str, Any]) -> None:
        vars(self).update(stored)

    def __getstate__(self) -> tuple[int, dict[str, Any]]:
        return FORMAT, self._stored()

    def __setstate__(self, state: tuple[int, dict[str, Any]]) -> None:
        version, stored = state
        if version > FORMAT:
            raise ValueError(
                f"this {type(self).__name__} was pickled in format {version}, and this hotloop reads "
                f"formats up to {FORMAT}; upgrade hotloop"
            )
        self._restore(stored)
