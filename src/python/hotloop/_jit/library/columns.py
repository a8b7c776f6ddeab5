"""What stands in for a pandas Series or DataFrame: its columns as arrays, which compiled code only reads.

pandas has rules of its own for labels and missing values, so its operators and other methods are refused.
"""

import collections
import functools
from typing import Any

import numpy as np

from hotloop._jit import primitives as p
from hotloop._jit.library.numbers import as_python
from hotloop._jit.library.registry import defines

_ADVICE = "this is not supported for a pandas object; take the .to_numpy() of a column first"
_OPERATORS = "add sub mul truediv floordiv mod pow matmul and or xor".split()
_OTHERS = "setitem neg abs invert eq ne lt le gt ge".split()


def _refuse(*operands: Any) -> None:
    p.refuse(_ADVICE)


def _plain(cell: Any) -> Any:
    return p.plain_text(cell) if p.kind(cell) == "str" else as_python(cell)


class _Reading:
    shape: tuple[int, ...]

    @staticmethod
    def original(parts: Any) -> Any:
        return parts[-1][0]

    def __len__(self) -> int:
        return self.shape[0]


class _Cells(collections.namedtuple("_Cells", "frame")):
    """What `loc` and `at` of a DataFrame give."""

    __setitem__ = _refuse

    def __getitem__(self, place: Any) -> Any:
        if p.kind(place) != "tuple":
            p.refuse(_ADVICE)
        label, name = place
        return self.frame[name][label]


class PandasSeries(
    _Reading, collections.namedtuple("PandasSeries", "values iloc has_positions shape holder")
):
    loc = at = property(lambda series: series)

    def to_numpy(self) -> Any:
        return self.values

    def tolist(self) -> Any:
        return self.values.tolist()

    def __getitem__(self, label: Any) -> Any:
        if p.kind(label) != "number":
            p.refuse(_ADVICE)
        p.require(self.has_positions, "NotImplementedError", "this Series has labels of its own; use .iloc")
        if not 0 <= label < len(self.values):
            raise KeyError(label)
        value = self.values[label]
        return p.plain_text(value) if p.kind(value) == "str" else value


class PandasFrame(_Reading, collections.namedtuple("PandasFrame", "parts shape holder")):
    names: tuple[Any, ...] = ()
    row_types: tuple[Any, ...] = ()  # without the index, and with it

    @property
    def loc(self) -> _Cells:
        return _Cells(self)

    at = loc

    def iterrows(self) -> None:
        p.refuse("iterrows makes a Series of each row; loop over itertuples()")

    def itertuples(self, index: bool = True) -> Any:
        has_index = p.constant(index, "index")
        p.require(
            not has_index or self.parts[0].has_positions,
            "NotImplementedError",
            "this DataFrame has labels of its own; pass index=False",
        )
        for i in range(len(self)):
            cells = tuple(_plain(part.values[i]) for part in self.parts)
            yield self.row_types[has_index](*(i,) * has_index, *cells)

    def __getitem__(self, name: Any) -> Any:
        if p.kind(name) != "str":
            p.refuse(_ADVICE)
        for k in p.static(range(len(self.names))):
            if self.names[k] == name:
                return self.parts[k]
        raise KeyError(name)


PandasSeries.__name__ = "pandas Series"
for _name in (*_OPERATORS, *(f"{prefix}{name}" for name in _OPERATORS for prefix in "ri"), *_OTHERS):
    setattr(_Reading, f"__{_name}__", _refuse)


@defines("pandas.__iter__")
def _items(table: Any) -> Any:
    if table.shape[1:]:
        return table.names
    return (_plain(x) for x in table.values)


def _column_at(position: int) -> property:
    return property(lambda frame: frame.parts[position])


@functools.lru_cache(maxsize=64)
def _frame_class(names: tuple[Any, ...]) -> Any:
    columns = {
        name: _column_at(k)
        for k, name in enumerate(names)
        if isinstance(name, str) and not hasattr(PandasFrame, name)
    }
    row_types = tuple(
        collections.namedtuple("Pandas", fields, rename=True) for fields in (names, ("Index", *names))
    )
    return type("pandas DataFrame", (PandasFrame,), {"names": names, "row_types": row_types, **columns})


def stand_in(table: Any) -> Any:
    holder = collections.deque([table])  # which compiled code does not look into
    if table.ndim == 2:
        parts = tuple(stand_in(table.iloc[:, k]) for k in range(table.shape[1]))
        return _frame_class(tuple(table.columns))(parts, table.shape, holder)
    values = table.to_numpy().view()
    if values.dtype == object and all(type(x) is str for x in values):
        values = values.astype(str)
    values.flags.writeable = False
    index = table.index
    has_positions = index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))
    return PandasSeries(values, values, bool(has_positions), table.shape, holder)
