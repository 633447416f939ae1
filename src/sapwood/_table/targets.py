"""What a model predicts: y as float64 values or as class numbers, with one column an output."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._limits import MAX_CLASSES, MAX_COLUMNS, MAX_TARGET, check_limit
from sapwood._table.cells import Cells, factorize, read_cells
from sapwood._table.column import NUMBERS
from sapwood._table.containers import is_sequence, read_table
from sapwood._table.sparse import is_sparse
from sapwood._table.values import CellError, is_missing, plain, shown


class Targets:
    """A model's outputs. `classes` has each one's sorted labels, and is empty for regression."""

    def __init__(self, n_outputs: int, classes: Iterable[NDArray[Any]] = ()) -> None:
        self.n_outputs = n_outputs
        self.classes = tuple(classes)
        self.class_counts = tuple(map(len, self.classes))

    def __repr__(self) -> str:
        return f"<Targets of {self.n_outputs} outputs>"

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Targets)
            and (self.n_outputs, self.class_counts) == (other.n_outputs, other.class_counts)
            and all(map(np.array_equal, self.classes, other.classes))
        )

    @classmethod
    def learn(
        cls,
        y: Any,
        n_rows: int,
        classify: bool,
        several_outputs: bool = True,
    ) -> tuple[Targets, NDArray[Any]]:
        """The targets of y, and y as rows x outputs: int32 class numbers, or float64 values."""
        columns, flat = _read_outputs(y, n_rows)
        if not (flat or several_outputs):
            if len(columns) > 1:
                raise ValueError(f"y should be a 1d array, but it has {len(columns)} columns.")
            _warn_of_column()
        coded = np.empty((n_rows, len(columns)), np.int32 if classify else np.float64)
        classes = []
        for at, column in enumerate(columns):
            try:
                if classify:
                    labels, coded[:, at] = _read_labels(column)
                    classes.append(labels)
                else:
                    coded[:, at] = _read_values(column)
            except CellError as error:
                raise error.about("y" if len(columns) == 1 else f"Column {at} of y") from None
        targets = cls(len(columns), classes)
        check_limit(sum(targets.class_counts), MAX_CLASSES, "classes in y")
        return targets, coded

    def encode(self, y: Any, n_rows: int) -> NDArray[Any]:
        """Code y as `learn` did. A class that training did not see is -1."""
        found, coded = Targets.learn(y, n_rows, classify=bool(self.classes))
        if found.n_outputs != self.n_outputs:
            raise ValueError(
                f"y has {found.n_outputs} outputs, but the model was fitted on {self.n_outputs}."
            )
        for at, (known, labels) in enumerate(zip(self.classes, found.classes, strict=True)):
            if isinstance(known[0], str) != isinstance(labels[0], str):
                raise ValueError(
                    f"y has labels such as {shown(_keys(labels)[0])}, but the model's classes are "
                    f"{shown(_keys(known))}. Convert y to the type that it had in fit."
                )
            places = {label: place for place, label in enumerate(_keys(known))}
            coded[:, at] = np.array([places.get(key, -1) for key in _keys(labels)])[coded[:, at]]
        return coded

    def to_plain(self) -> dict[str, Any]:
        """The number of outputs, and each one's array of classes."""
        return {"n_outputs": self.n_outputs, "classes": list(self.classes)}

    @classmethod
    def from_plain(cls, data: Any) -> Targets:
        """The inverse of `to_plain`. Raises ValueError unless the data describes targets."""
        try:
            n_outputs, classes = data["n_outputs"], list(data["classes"])
            valid = (
                type(n_outputs) is int
                and 0 < n_outputs <= MAX_COLUMNS
                and len(classes) in (0, n_outputs)
                and all(isinstance(labels, np.ndarray) and labels.ndim == 1 for labels in classes)
                and sum(map(len, classes)) <= MAX_CLASSES
                and all(len(labels) and (labels[:-1] < labels[1:]).all() for labels in classes)
            )
        except (KeyError, TypeError, ArithmeticError):
            valid = False
        if not valid:
            raise ValueError("The description of the model's targets is malformed.")
        return cls(n_outputs, classes)


def _keys(labels: NDArray[Any]) -> list[Any]:
    """Labels as objects that are equal, and hash alike, whatever their dtype or time unit."""
    return list(map(plain, labels)) if labels.dtype.kind in "mM" else labels.tolist()


def _read_outputs(y: Any, n_rows: int) -> tuple[list[Any], bool]:
    """The columns of y, and whether it came as one flat sequence."""
    if y is None:
        raise ValueError("The model requires y to be passed, but the target y is None.")
    if not isinstance(y, np.ndarray) and is_sparse(y):
        raise ValueError("y is sparse, which only X may be. Pass y.toarray().")
    if hasattr(y, "__array__") and not hasattr(y, "__len__"):
        y = np.asarray(y)
    if not is_sequence(y) or isinstance(y, set | frozenset):
        raise ValueError(f"y must hold a target for each row of X, but it is {shown(y)}.")
    if isinstance(y, list | tuple):
        flat = not (y and is_sequence(y[0]))
    else:
        flat = not isinstance(y, Mapping) and len(getattr(y, "shape", ())) < 2
    if flat:
        columns, length = [y], len(y)
    else:
        table = read_table(y, "y")
        columns, length = [table.column(at) for at in range(table.shape[1])], table.shape[0]
    if length != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has {length}. Give one target for each row.")
    if not n_rows:
        raise ValueError("X and y are empty: they have 0 sample(s). Pass at least one row.")
    return columns, flat


def _warn_of_column() -> None:
    category = getattr(sys.modules.get("sklearn.exceptions"), "DataConversionWarning", UserWarning)
    message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
    warnings.warn(message, category, stacklevel=4)


def read_numbers(column: Any) -> NDArray[np.float64]:
    """A column of numbers as float64, with NaN where one is missing."""
    cells = read_cells(column)
    if cells.picks is None and cells.values.dtype.kind in "biuf":
        return np.require(cells.values, np.float64, ["C", "A"])
    numbers = np.empty(len(column))
    NUMBERS.code(cells, numbers)
    return numbers


def _read_values(column: Any) -> NDArray[np.float64]:
    values = read_numbers(column)
    worst = int(abs(values).argmax())  # the first NaN, if there is one
    if np.isnan(values[worst]):
        raise _missing_target(worst)
    if abs(values[worst]) > MAX_TARGET:
        raise CellError(
            f"holds {values[worst]} in row {worst}, but targets must be finite and at most "
            f"{MAX_TARGET} in magnitude. Drop such rows, or scale y down."
        )
    return values


def _missing_target(row: Any) -> CellError:
    return CellError(f"contains NaN or another missing value, first in row {row}. Drop such rows.")


def _read_labels(column: Any) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The sorted classes of one output, and each row's place among them."""
    cells = read_cells(column)
    if cells.zoned or cells.time_of_day:  # NumPy has no dtype for these labels
        cells = Cells.of_each(column.to_pylist() if hasattr(column, "to_pylist") else column)
    if cells.picks is None:
        classes, picks = factorize(cells.values)
        if classes[-1] != classes[-1]:
            raise _missing_target((cells.values != cells.values).argmax())
    else:
        classes, picks = _sort_labels(cells.values, cells.picks, column)
    if classes.dtype.kind in "fc" and not cells.declared:
        _check_discrete(classes)
    return classes, picks


def _sort_labels(
    values: list[Any], picks: NDArray[np.intp], column: Any
) -> tuple[NDArray[Any], NDArray[np.intp]]:
    missing = np.array([*map(is_missing, values), True])[picks]
    if missing.any():
        raise _missing_target(missing.argmax())
    used = np.bincount(picks).nonzero()[0].tolist()
    try:
        labels = sorted(dict.fromkeys(values[at] for at in used))
        sortable = all(low < high for low, high in pairwise(labels))
    except TypeError:
        sortable = False
    if not sortable:
        types = " and ".join(sorted({type(values[at]).__name__ for at in used}))
        complex_note = " Complex data not supported." if "complex" in types else ""
        raise CellError(
            f"holds labels that cannot be sorted. Unknown label type: {types}.{complex_note} "
            "Convert them all to text, or all to integers."
        )
    places = {label: place for place, label in enumerate(labels)}
    codes = np.zeros(len(values), np.intp)
    codes[used] = [places[values[at]] for at in used]
    return _label_array(labels, column), codes.take(picks)


def _label_array(labels: list[Any], column: Any) -> NDArray[Any]:
    """The labels in the dtype that NumPy would give the column, but numbers never as objects."""
    if isinstance(column, np.ndarray) and column.dtype != object:
        return np.array(labels, column.dtype)
    types = set(map(type, labels))
    numeric = all(kind in (bool, int, float) or issubclass(kind, np.generic) for kind in types)
    if numeric or (isinstance(column, list | tuple) and types <= {str, bytes}):
        typed = np.array(labels)
        if typed.dtype.kind in "mM" or typed.tolist() == labels:
            return typed
    return np.fromiter(labels, object, len(labels))


def _check_discrete(classes: NDArray[Any]) -> None:
    if classes.dtype.kind == "c":
        raise CellError("holds complex numbers. Complex data not supported: pass real labels.")
    whole = np.isfinite(classes) & (classes == np.floor(classes))
    if not whole.all():
        raise CellError(
            f"holds {classes[whole.argmin()]}. Unknown label type: continuous. Use a regressor, "
            "or convert the labels to text or integers."
        )
