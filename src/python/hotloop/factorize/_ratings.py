"""Turns the forms that ids and ratings come in into the library's columns."""

from __future__ import annotations

import numbers
import re
import reprlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._arrays import AnyArray, Call, Operand, to_numpy
from .._host import LISTS, with_mask
from .._kinds import is_a, kind_of
from .._labels import axes_of, check_axes
from .._native import native

_ROLES = ("user", "item", "rating")
# Ids from a file in another encoding keep their bytes.
_ENCODING = ("utf-8", "surrogateescape")


class Column(NamedTuple):
    """Integer ids, or with `labels` positions in those."""

    values: Operand
    labels: Any = None

    def native(self) -> Any:
        return native.factorize.IdColumn(*(self if self.labels is not None else self[:1]))

    def flat(self) -> Column:
        return Column(self.values.reshape(-1), self.labels) if isinstance(self.values, np.ndarray) else self

    def pick(self, index: Any) -> Column:
        return Column(self.values[index], self.labels)


def id_array(ids: Any) -> NDArray[Any]:
    if ids.are_text:
        return np.array([text.decode(*_ENCODING) for text in ids.bytes()], dtype=object)
    return np.asarray(ids.integers())


def id_column(call: Call, ids: AnyArray, role: str) -> Column:
    is_integers = type(ids) is int or (type(ids) is np.ndarray and ids.dtype.kind in "iu")
    if is_integers or kind_of(ids).gpu(ids) is not None:
        return Column(call.input(ids, f"{role}s"))
    if isinstance(ids, LISTS):
        ids = with_mask(ids, f"{role}s")
    if is_a(ids, "numpy.ma", "MaskedArray"):
        if np.ma.is_masked(ids):
            raise ValueError(f"the {role} id at index {ids.mask.argmax()} is missing")
        ids = ids.data
    if is_a(ids, "pandas", "Series", "Index", "Categorical") and ids.dtype.kind == "O":
        codes, distinct = ids.factorize()
        if len(codes) and codes.min() < 0:
            raise ValueError(f"the {role} id at index {codes.argmin()} is missing")
        return id_column(call, distinct.tolist(), role).pick(codes)
    if isinstance(ids, np.ndarray) and ids.dtype.kind == "U" and ids.size > 1:
        flat = ids.ravel()
        codes, first = map(np.asarray, native.factorize.code_rows(flat.view(np.uint8).reshape(len(flat), -1)))
        return _object_column(flat[first], role).pick(codes.reshape(ids.shape))
    if isinstance(ids, (set, frozenset, dict)):
        raise TypeError(f"the {role} ids are a {type(ids).__name__}; expected a sequence")
    # NumPy would turn [31, "a"] into text without a word.
    array = np.array(ids, dtype=object) if isinstance(ids, (list, tuple, str)) else ids
    if isinstance(array, np.ndarray) and array.dtype.kind in "OUST":
        return _object_column(array, role)
    return Column(_whole_numbers(call.input(array, f"{role}s"), role))


def _object_column(array: Any, role: str) -> Column:
    ids = array.ravel().tolist()
    types = set(map(type, ids))
    if ids and all(issubclass(kind, str) for kind in types):
        positions = {name: position for position, name in enumerate(sorted(set(ids)))}
        codes = np.fromiter(map(positions.__getitem__, ids), np.int32, len(ids))
        labels = native.factorize.Ids.of_bytes([name.encode(*_ENCODING) for name in positions])
        return Column(codes.reshape(array.shape), labels)
    if not all(issubclass(kind, numbers.Real) for kind in types):
        found = " and ".join(sorted(kind.__name__ for kind in types))
        raise TypeError(f"the {role} ids are {found}; expected all integers or all str")
    values = np.array(ids, dtype=None if ids else np.int64).reshape(array.shape)
    if values.dtype == object:
        raise ValueError(f"a {role} id does not fit 64 bits; give such ids as text")
    return Column(_whole_numbers(values, role))


def _whole_numbers(values: Any, role: str) -> Any:
    """Tables often hold integer ids as floats. Those that a float cannot have kept exactly are refused."""
    if values.dtype.kind != "f":
        return values
    exact = (np.abs(values) < 2.0 ** (np.finfo(values.dtype).nmant + 1)) & (values == np.rint(values))
    if not exact.all():
        at = int(np.argmin(exact))
        raise ValueError(
            f"the {role} id at index {at} is {values.flat[at]}; expected an exact integer or text"
        )
    return values.astype(np.int64)


class Table(NamedTuple):
    """Ratings, or without `values` pairs."""

    users: Column
    items: Column
    values: Operand = None
    are_weights: bool = False


def ratings_from(
    call: Call,
    data: AnyArray,
    items: AnyArray = None,
    ratings: AnyArray = None,
    weights: AnyArray = None,
    *,
    implicit: bool = False,
) -> Any:
    """The library's Ratings from sequences, or from one table or matrix. NaN values are left out."""
    if ratings is not None and (items is None or weights is not None):
        raise TypeError("expected users and items with ratings or with weights, or one DataFrame or matrix")
    if items is not None and ratings is None and weights is None and is_two_dimensional(data):
        (data, items), ratings = columns_of_pairs(data), items  # scikit-learn's X and y
    if items is None and weights is not None:
        data, items = columns_of_pairs(data)
    values = ratings if weights is None else weights
    table = _from_one(call, data, implicit) if items is None else _from_columns(call, data, items, values)
    return _joined(table, implicit or weights is not None or table.are_weights)


def is_two_dimensional(data: AnyArray) -> bool:
    if isinstance(data, (list, tuple)):
        return bool(data) and isinstance(data[0], (list, tuple, np.ndarray))
    return getattr(data, "ndim", 0) == 2


def columns_of_pairs(pairs: AnyArray) -> tuple[AnyArray, AnyArray]:
    """The users and the items of a table with a row for each pair."""
    if is_a(pairs, "pandas", "DataFrame"):
        users, items = _columns_of_frame(pairs, _named_columns(pairs)[:2])
        return users, items
    if isinstance(pairs, (list, tuple)):
        pairs = np.array(pairs, dtype=object) if pairs else np.empty((0, 2), int)
    if hasattr(pairs, "tocoo") or np.shape(pairs)[1:] != (2,):
        raise ValueError(f"the pairs have the shape {np.shape(pairs)}; expected n x 2, or users and items")
    return pairs[:, 0], pairs[:, 1]


def _from_one(call: Call, data: AnyArray, implicit: bool) -> Table:
    if is_a(data, "pandas", "DataFrame"):
        return _from_frame(call, data, implicit)
    if hasattr(data, "tocoo"):
        entries = data.tocoo(copy=False)
        rated = entries.data != 0 if data.format == "bsr" else slice(None)  # Its blocks are padded with 0.
        return _from_columns(call, entries.row[rated], entries.col[rated], entries.data[rated])
    if isinstance(data, (tuple, list)) and data:
        if _is_record(data[0], in_list=type(data) is list):
            return _from_columns(call, *[*zip(*data, strict=True)][:3])
        if len(data) in (2, 3) if type(data) is tuple else len(data) == 3 and hasattr(data[0], "ndim"):
            return _from_columns(call, *data)
    if isinstance(data, np.ndarray) and data.dtype.kind in "OUT" and data.shape[1:] == (2,):
        return _from_columns(call, *data.T)
    return _from_matrix(call, data, implicit)


def _is_record(first: Any, in_list: bool) -> bool:
    """Whether this is a user, an item, and perhaps a rating and a time, rather than a row or a column."""
    if isinstance(first, tuple) and (len(first) == 3 or (in_list and len(first) == 2)):
        return True
    if not in_list or not isinstance(first, (tuple, list)) or len(first) not in (2, 3, 4):
        return False
    if any(isinstance(value, str) for value in first[:2]):
        return True
    return len(first) == 4 and (not isinstance(first[3], numbers.Real) or float(first[3]) > 100)


def _from_columns(call: Call, users: AnyArray, items: AnyArray, ratings: AnyArray = None) -> Table:
    check_axes({"users": axes_of(users), "items": axes_of(items), "ratings": axes_of(ratings)})
    values = None if ratings is None else call.input(ratings, "ratings")
    return Table(id_column(call, users, "user"), id_column(call, items, "item"), values)


def _joined(table: Table, are_weights: bool) -> Any:
    users, items, values, _ = table
    shapes = [tuple(array.shape) for array in (users.values, items.values, values) if array is not None]
    if len(set(shapes)) > 1 or len(shapes[0]) != 1:
        names, count = ("users and items", "two") if values is None else ("users, items and ratings", "three")
        raise ValueError(f"{names} have the shapes {shapes}; expected {count} of one length")
    if values is not None and (values := to_numpy(values)).size and np.isnan(values.min()):
        rated = ~np.isnan(values)
        users, items = (Column(to_numpy(ids.values)[rated], ids.labels) for ids in (users, items))
        values = values[rated]
    return native.factorize.Ratings(users.native(), items.native(), values, are_weights)


def _plain_names(frame: Any) -> list[str]:
    return [re.sub(r"[\W_]", "", str(name).lower()) for name in frame.columns]


def _named_columns(frame: Any) -> list[int | None]:
    """Those with a usual name for users, items, ratings and weights."""
    plain = _plain_names(frame)
    roles = [*native.factorize.usual_names(), native.factorize.usual_weight_names()]
    return [next((plain.index(name) for name in names if name in plain), None) for names in roles]


def _columns_of_frame(frame: Any, named: list[int | None]) -> list[Any]:
    """Roles without a name take the other columns in order. With none left for ratings, it has pairs."""
    spare = [
        column
        for column, name in enumerate(_plain_names(frame))
        if column not in named and not native.factorize.is_beside_ratings(name)
    ]
    if named[2:] == [None] and len(spare) == named[:2].count(None):
        named = named[:2]
    if None in named and len(spare) != named.count(None):
        raise ValueError(
            f"cannot tell which of {reprlib.repr(list(frame.columns))} is the {_ROLES[named.index(None)]}; "
            "pass the columns as separate arguments"
        )
    return [frame.iloc[:, spare.pop(0) if at is None else at] for at in named]


def _from_frame(call: Call, frame: Any, implicit: bool) -> Table:
    *named, weights = _named_columns(frame)
    are_weights = named[2] is None and weights is not None
    if are_weights:
        named[2] = weights
    if None in named and _is_pivot_table(frame, named):
        return _from_matrix(call, frame, implicit)
    return _from_columns(call, *_columns_of_frame(frame, named))._replace(are_weights=are_weights)


def _is_pivot_table(frame: Any, named: list[int | None]) -> bool:
    if frame.columns.name is not None and frame.index.name is not None:
        return True  # Even with a film called "Book".
    if any(column is not None for column in named):
        return False
    if frame.shape[1] not in (2, 3) or frame.columns.name is not None:
        return True
    labelled = frame.index.name is not None or frame.index.dtype.kind not in "iu"
    return labelled and not frame.iloc[:, :2].notna().all(axis=None)


def _from_matrix(call: Call, data: AnyArray, implicit: bool) -> Table:
    """The ids are the labels of the rows and columns, or without labels their numbers."""
    matrix = to_numpy(call.input(data, "the ratings"))
    if matrix.ndim != 2:
        raise ValueError(
            f"the ratings have the shape {matrix.shape}; expected a matrix, or users, items and ratings"
        )
    rated = ~np.isnan(matrix)
    # Fitting any of these as a matrix would fail silently.
    looks_like_triples = native.factorize.looks_like_triples
    pivoted = is_a(data, "pandas", "DataFrame") and data.columns.name is not None
    if not pivoted and native.factorize.looks_like_pairs(matrix):
        return _from_columns(call, *matrix.T)
    if not pivoted and (looks_like_triples(matrix) or (rated.all() and looks_like_triples(matrix.T))):
        raise ValueError("the matrix looks like rows of user, item and rating; pass those as three arguments")
    if not pivoted and native.factorize.looks_like_pairs(matrix.T) and matrix.max() > 10:
        raise ValueError(
            "the matrix looks like a row of users above a row of items; pass those as two arguments"
        )
    if implicit or ((matrix == 0) | (matrix == 1)).all():  # Here 0 can only mean no interaction.
        rated &= matrix != 0
    elif rated.all() and not matrix.all():
        raise ValueError(
            "the matrix holds 0 but no NaN. If 0 means not rated, pass np.where(R == 0, np.nan, R); "
            "if it is a rating, pass users, items and ratings; for counts, set implicit=True"
        )
    rows, columns = np.nonzero(rated)
    row_labels, column_labels = [axis.labels for axis in axes_of(data)] or (None, None)
    return Table(
        Column(rows) if row_labels is None else id_column(call, row_labels, "user").pick(rows),
        Column(columns) if column_labels is None else id_column(call, column_labels, "item").pick(columns),
        matrix[rated],
    )
