"""The columns that a model was fitted on, and the coding of any table to match them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._limits import MAX_COLUMNS, MAX_ROWS
from sapwood._table.cells import read_cells
from sapwood._table.choice import choose_roles
from sapwood._table.column import NUMBERS, Column
from sapwood._table.containers import Table, check_shape, is_sequence, one_row, read_table
from sapwood._table.inference import Role, check_distinct, learn_column, may_merge
from sapwood._table.sparse import canonical, densified, is_sparse, with_float64
from sapwood._table.values import CellError, is_instance, shown

_FLOAT64 = np.dtype(np.float64)


class Schema:
    """The names, kinds and levels of a model's columns. It never changes.

    A coded table is a float64 array in any layout, or a canonical SciPy matrix for sparse input.
    NaN is missing, and a category column holds each level's place, or -1 for an unseen level. It
    may be the caller's own array, so nothing may write to it.

    Attributes
    ----------
    columns : a `Column` for each feature.
    labels : what columns are matched by: all text, all integers (a pandas default) or None.
    names : the labels if they are text, or else None.
    n_levels : each column's number of levels as int32; 0 for an ordered column.
    """

    def __init__(self, columns: Iterable[Column], labels: Iterable[Any] | None = None) -> None:
        self.columns = tuple(columns)
        self.labels = None if labels is None else list(labels)
        self.n_features = len(self.columns)
        named = self.labels and type(self.labels[0]) is str
        self.names: tuple[str, ...] | None = tuple(self.labels or ()) if named else None
        self.n_levels = np.zeros(self.n_features, np.int32)
        self._needs_coding = False  # whether numbers are anything but their own codes
        self._needs_nanoseconds = False
        for at, column in enumerate(self.columns):
            if column.is_categorical or column.is_temporal:
                self.n_levels[at] = len(column.levels)
                self._needs_coding = True
                self._needs_nanoseconds |= column.tick == 1

    def __repr__(self) -> str:
        return f"<Schema of {self.n_features} columns>"

    def __eq__(self, other: object) -> bool:
        """Equal schemas code every table alike."""
        if not isinstance(other, Schema):
            return False
        return self.labels == other.labels and self.columns == other.columns

    def __reduce__(self) -> tuple[Any, ...]:
        return Schema.from_plain, (self.to_plain(),)

    @property
    def is_categorical(self) -> NDArray[np.bool_]:
        return np.array([column.is_categorical for column in self.columns])

    def name_of(self, feature: int) -> str | int:
        """A column's name, or its index in a table without names."""
        return self.names[feature] if self.names else feature

    @cached_property
    def _name_set(self) -> frozenset[str]:
        return frozenset(self.names or ())

    # Fitting

    @classmethod
    def learn(
        cls,
        X: Any,
        categorical_features: Any = "from_dtype",
        small_integers_are_levels: bool = False,
        counted: NDArray[np.bool_] | None = None,
    ) -> tuple[Schema, Any]:
        """The schema of a training table, and all its rows coded; sparse input gives CSC.

        Only rows in the mask `counted` decide kinds and levels. `small_integers_are_levels` is
        ID3's rule that a few distinct whole numbers are a category.
        """
        if not isinstance(X, np.ndarray) and is_sparse(X):
            check_shape(X.shape)
            role, listed = choose_roles(
                categorical_features, None, X.shape[1], small_integers_are_levels
            )
            if role is not Role.BY_COUNT and not listed:
                return cls([NUMBERS] * X.shape[1]), _learn_sparse(canonical(X, "csc"), counted)
            X = densified(X)
        table = read_table(X)
        labels = _matchable(table.labels)
        if labels is not None:
            _check_unique(labels, labels)
        width = table.shape[1]
        role, listed = choose_roles(categorical_features, labels, width, small_integers_are_levels)

        places: Iterable[int] = range(width)
        if table.numbers is None or listed or role is Role.BY_COUNT:
            coded, fill = np.empty(table.shape, order="F"), True
        else:
            coded, fill = table.as_float64(), False
            places = _places_to_inspect(table, coded, counted)
        columns = [NUMBERS] * width
        for at in places:
            try:
                cells = read_cells(table.column(at))
                columns[at], cells = learn_column(cells, listed.get(at, role), counted)
                if fill:
                    columns[at].code(cells, coded[:, at], strict=False)
            except CellError as error:
                raise _about_column(error, labels, at) from None
        return cls(columns, labels), coded

    # Predicting

    def encode(self, X: Any) -> Any:
        """Code a table, or one row given as a dict or a pandas Series. Sparse input gives CSR."""
        if type(X) is np.ndarray:
            if X.dtype is _FLOAT64 and X.ndim == 2 and not self._needs_coding:
                n_rows, width = X.shape
                if width == self.n_features and 0 < n_rows <= MAX_ROWS and X.flags.aligned:
                    return X
        elif isinstance(X, dict) and self.names and X.keys() > self._name_set:
            return self.encode({name: X[name] for name in self.names})  # the rest may be anything
        elif not self._needs_nanoseconds and (row := one_row(X)):  # polars' rows drop them
            return self._encode_cells(*row)
        elif is_sparse(X):
            check_shape(X.shape)
            self._locate(None, X.shape[1])
            if not self._needs_coding:
                return with_float64(canonical(X, "csr"))
            X = densified(X)
        elif self.names and is_instance(X, "pandas", "Series") and self.names[0] in X.index:
            return self._encode_cells(X.index.tolist(), X.tolist())

        table = read_table(X)
        places = self._locate(table.labels, table.shape[1])
        if table.numbers is not None and not self._needs_coding:
            numbers = table.as_float64()
            return numbers if isinstance(places, range) else numbers[:, places]
        coded = np.empty((table.shape[0], self.n_features), order="F")
        for at, place in enumerate(places):
            try:
                self.columns[at].code(read_cells(table.column(place)), coded[:, at])
            except CellError as error:
                raise _about_column(error, self.labels, at) from None
        return coded

    def encode_row(self, row: Any) -> Any:
        """Code one row in any form, a flat list or array among them, as 1 x n_features."""
        if isinstance(row, np.ndarray) and row.ndim == 1 and not row.dtype.names:
            row = row[np.newaxis]
        elif is_instance(row, "pandas", "Series") or (
            isinstance(row, list | tuple) and not any(map(is_sequence, row))
        ):
            row = [row]
        coded = self.encode(row)
        if coded.shape[0] != 1:
            raise ValueError(f"row must be a single row, but it has {coded.shape[0]}. Pass one.")
        return coded.toarray() if is_sparse(coded) else coded

    def _encode_cells(self, labels: list[Any] | None, cells: Sequence[Any]) -> NDArray[np.float64]:
        codes: list[float] = []
        try:
            for column, place in zip(self.columns, self._locate(labels, len(cells)), strict=True):
                codes.append(column.code_of(cells[place]))
        except CellError as error:
            raise _about_column(error, self.labels, len(codes)) from None
        return np.array([codes])

    def _locate(self, labels: list[Any] | None, width: int) -> Sequence[int]:
        """Where each of our columns is in a table; a range if it has just those, in order."""
        if self.labels and labels and labels != self.labels:
            labels = _matchable(labels)
            if labels and type(labels[0]) is type(self.labels[0]):
                return _find_labels(self.labels, labels)
        if width != self.n_features:
            raise ValueError(
                f"X has {width} features, but sapwood is expecting {self.n_features} features as "
                "input. Pass the columns that the model was fitted on."
            )
        return range(width)

    # Plain data

    def to_plain(self) -> dict[str, Any]:
        """The schema as dicts, lists and scalars.

        "layout" has a character for each column, so a short file cannot claim a huge width: "n"
        for plain numbers, and "*" for the next of the descriptions in "columns".
        """
        return {
            "layout": "".join(["n" if column is NUMBERS else "*" for column in self.columns]),
            "columns": [column.to_plain() for column in self.columns if column is not NUMBERS],
            "labels": self.labels,
        }

    @classmethod
    def from_plain(cls, data: Any) -> Schema:
        """The inverse of `to_plain`. Raises ValueError unless the data describes a schema."""
        try:
            layout, labels = data["layout"], data["labels"]
            described = list(map(Column.from_plain, data["columns"]))
            valid = (
                type(layout) is str
                and 0 < len(layout) <= MAX_COLUMNS
                and layout.replace("n", "") == "*" * len(described)
                and (labels is None or _are_labels(labels, len(layout)))
            )
        except (KeyError, TypeError, OverflowError):
            valid = False
        if not valid:
            raise ValueError("The description of the model's columns is malformed.")
        others = iter(described)
        return cls([NUMBERS if mark == "n" else next(others) for mark in layout], labels)


def _places_to_inspect(
    table: Table, numbers: NDArray[np.float64], counted: NDArray[np.bool_] | None
) -> Iterable[int]:
    """The columns of a table of numbers that may be boolean, empty or merged by float64."""
    for dtype in table.dtypes:
        if dtype.kind == "b" or may_merge(dtype, numbers):
            return range(table.shape[1])
    first = numbers[0 if counted is None else counted.argmax()]
    places: list[int] = np.isnan(first).nonzero()[0].tolist()
    return places


def _learn_sparse(matrix: Any, counted: NDArray[np.bool_] | None) -> Any:
    coded = with_float64(matrix)
    if may_merge(matrix.dtype, coded.data):
        for at in np.flatnonzero(np.diff(matrix.indptr)).tolist():
            stored = slice(*matrix.indptr[at : at + 2])
            rows = None if counted is None else counted[matrix.indices[stored]]
            try:
                check_distinct(np.unique(read_cells(matrix.data[stored]).only(rows).values))
            except CellError as error:
                raise _about_column(error, None, at) from None
    return coded


def _about_column(error: CellError, labels: list[Any] | None, at: int) -> CellError:
    return error.about(f"Column {labels[at]!r} of X" if labels else f"Column {at} of X")


def _matchable(labels: list[Any] | None) -> list[Any] | None:
    """A table's labels as all `int` or all `str`."""
    if labels is None or set(map(type, labels)) == {str}:
        return labels
    whole = all(isinstance(label, int | np.integer) for label in labels)
    return list(map(int if whole else str, labels))


def _are_labels(labels: Any, width: int) -> bool:
    uniform = type(labels) is list and set(map(type, labels)) in ({str}, {int})
    return uniform and len(labels) == len(set(labels)) == width


def _check_unique(wanted: list[Any], labels: list[Any]) -> None:
    if len(set(labels)) < len(labels):
        counts = Counter(labels)
        for label in wanted:
            if counts[label] > 1:
                raise ValueError(f"X has {counts[label]} columns named {label!r}. Keep just one.")


def _find_labels(wanted: list[Any], labels: list[Any]) -> list[int]:
    _check_unique(wanted, labels)
    places = {label: at for at, label in enumerate(labels)}
    if absent := [label for label in wanted if label not in places]:
        raise ValueError(
            f"X lacks columns that the model was fitted on: {shown(absent)}. It has "
            f"{shown(labels)}. Add or rename them, with None where a value is not known."
        )
    return [places[label] for label in wanted]
