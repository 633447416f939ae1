"""Every container of rows as a Table, whose columns are fetched when they are asked for."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood._limits import MAX_COLUMNS, MAX_ROWS, check_limit
from sapwood._table.cells import as_narwhals, may_round
from sapwood._table.sparse import canonical, is_sparse
from sapwood._table.values import is_instance, shown

_SCALARS = frozenset({float, int, str, bool, type(None)})


class Table(NamedTuple):
    """A view of the user's container."""

    shape: tuple[int, int]
    labels: list[Any] | None
    column: Callable[[int], Any]  # a column in the container's own form
    numbers: Any = None  # the array or pandas frame itself, if it has only NumPy's number dtypes
    dtypes: Sequence[np.dtype[Any]] = ()  # those dtypes, in no order

    def as_float64(self) -> NDArray[np.float64]:
        """All of `numbers`, copied only if that is needed."""
        if isinstance(self.numbers, np.ndarray):
            return aligned_float64(self.numbers)
        return aligned_float64(self.numbers.to_numpy(np.float64))


def aligned_float64(array: NDArray[Any]) -> NDArray[np.float64]:
    """The array itself if compiled code can read it as doubles, and otherwise a copy."""
    return array.astype(np.float64, copy=not array.flags.aligned)


def check_shape(shape: tuple[int, ...], name: str = "X") -> None:
    """Refuse a shape that is not that of a table within the limits."""
    if len(shape) != 2:
        raise ValueError(
            f"{name} must have rows and columns, but its shape is {shape}. Reshape your data: "
            f"{name}.reshape(-1, 1) makes it one column, and {name}.reshape(1, -1) one row."
        )
    if 0 in shape:
        raise ValueError(
            f"{name} is empty: it has 0 {'feature' if shape[0] else 'sample'}(s) (shape={shape}) "
            "while a minimum of 1 is required. Pass at least one row and one column."
        )
    check_limit(shape[0], MAX_ROWS, f"rows in {name}")
    check_limit(shape[1], MAX_COLUMNS, f"columns in {name}")


def is_sequence(value: Any) -> bool:
    """Whether the value is a row or a column of cells, not a single cell."""
    if type(value) in _SCALARS or isinstance(value, str | bytes):
        return False
    is_arrow_scalar = hasattr(value, "as_py")
    return hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0 and not is_arrow_scalar


def read_table(data: Any, name: str = "X") -> Table:
    """Read any dense container with rows and columns."""
    if isinstance(data, np.ndarray):
        return _from_array(data, name)
    if isinstance(data, list | tuple):
        return _from_rows(data, name)
    if isinstance(data, Mapping):
        return _from_columns(data, name)
    if is_instance(data, "pandas", "DataFrame"):
        check_shape(data.shape, name)
        dtypes = list(set(data.dtypes.tolist()))
        table = Table(data.shape, data.columns.tolist(), lambda at: data.iloc[:, at])
        if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
            return table._replace(numbers=data, dtypes=dtypes)
        return table
    if (frame := as_narwhals(data)) is not None:
        check_shape(frame.shape, name)
        labels = frame.columns
        return Table(frame.shape, labels, lambda at: frame.get_column(labels[at]))
    return _from_array(_as_array(data, name), name)


def _as_array(data: Any, name: str) -> NDArray[Any]:
    array = np.asarray(data)
    if array.ndim == 0:
        raise ValueError(
            f"{name} must be an array, a data frame, a list or a dict of columns, but it is "
            f"{shown(data)}, of type {type(data).__name__}."
        )
    return array


def _from_array(array: Any, name: str) -> Table:
    if array.dtype.names and array.ndim == 1:
        return _from_columns({field: array[field] for field in array.dtype.names}, name)
    check_shape(array.shape, name)
    values = np.asarray(array)
    if type(array) is not np.ndarray and hasattr(array, "mask") and array.mask.any():
        mask = array.mask
        return Table(array.shape, None, lambda at: np.ma.array(values[:, at], mask=mask[:, at]))
    numbers = values if values.dtype.kind in "biuf" else None
    return Table(array.shape, None, values.T.__getitem__, numbers, [values.dtype])


def _from_columns(columns: Mapping[Any, Any], name: str) -> Table:
    if not any(map(is_sequence, columns.values())):
        return _from_rows([columns], name)
    lengths = {key: len(value) if is_sequence(value) else None for key, value in columns.items()}
    first, n_rows = next((key, length) for key, length in lengths.items() if length is not None)
    for key, length in lengths.items():
        if length != n_rows:
            raise ValueError(
                f"Column {first!r} of {name} has {n_rows} rows, but column {key!r} has "
                f"{'a lone value' if length is None else length}. Give all columns one length."
            )
    check_shape((n_rows, len(columns)), name)
    return Table((n_rows, len(columns)), list(columns), list(columns.values()).__getitem__)


def _from_rows(rows: Sequence[Any], name: str) -> Table:
    if not rows or not is_sequence(rows[0]):
        check_shape((len(rows),) if rows else (0, 0), name)
    if _is_record(rows[0]):
        return _from_records(rows, name)
    width = len(rows[0])
    if not set(map(type, rows)) <= {list, tuple} or set(map(len, rows)) != {width}:
        for at, row in enumerate(rows):
            if not is_sequence(row) or isinstance(row, Mapping | set) or len(row) != width:
                raise ValueError(
                    f"Row {at} of {name} is {shown(row)}, but the first row has {width} values. "
                    "Give every row as a list of that length, with None for missing values."
                )
    check_shape((len(rows), width), name)
    if set(map(type, chain.from_iterable(rows))) <= {int, float, np.float64}:
        array = np.array(rows)
        if array.dtype.kind == "i" or (array.dtype.kind == "f" and not may_round(array)):
            return _from_array(array, name)
    return Table((len(rows), width), None, lambda at: list(map(itemgetter(at), rows)))


def _is_record(row: Any) -> bool:
    return isinstance(row, Mapping) or is_instance(row, "pandas", "Series")


def _from_records(records: Sequence[Any], name: str) -> Table:
    if not all(map(_is_record, records)):
        raise ValueError(f"Only some rows of {name} are dicts. Give every row in the same form.")
    labels = list(dict.fromkeys(chain.from_iterable(record.keys() for record in records)))
    check_shape((len(records), len(labels)), name)

    def column(at: int) -> list[Any]:
        label = labels[at]
        for row, record in enumerate(records):
            if label not in record:
                raise ValueError(
                    f"Row {row} of {name} lacks the column {label!r}. Give None for a gap."
                )
        return [record[label] for record in records]

    return Table((len(records), len(labels)), labels, column)


def one_row(data: Any) -> tuple[list[Any] | None, Sequence[Any]] | None:
    """The labels and cells of a container that holds one row, where those are quick to get."""
    if type(data) is list and len(data) == 1:
        if type(data[0]) in (list, tuple):
            return None, data[0]
        if type(data[0]) is dict:
            return list(data[0]), list(data[0].values())
    elif type(data) is dict:
        cells = list(data.values())
        if set(map(type, cells)) <= _SCALARS or not any(map(is_sequence, cells)):
            return list(data), cells
    elif is_instance(data, "pandas", "DataFrame"):
        if len(data) == 1:
            return data.columns.tolist(), data.to_numpy(object)[0].tolist()
    elif is_instance(data, "polars", "DataFrame") and len(data) == 1:
        return data.columns, data.row(0)
    elif is_instance(data, "pyarrow", "Table", "RecordBatch") and len(data) == 1:
        with suppress(ValueError):  # without pandas, nanoseconds have no Python type
            return data.schema.names, [column[0].as_py() for column in data.columns]
    return None


def count_rows(data: Any) -> int:
    """The number of rows in a table, or of values in a column."""
    if isinstance(data, list | tuple | range):
        count = len(data)
    elif isinstance(data, np.ndarray) or is_sparse(data):
        count = int((data.shape or _as_array(data, "X").shape)[0])
    elif isinstance(data, Mapping):
        count = _from_columns(data, "X").shape[0]
    elif is_instance(data, "pandas", "DataFrame", "Series") or as_narwhals(data) is not None:
        count = len(data)
    else:
        count = len(_as_array(data, "X"))
    check_limit(count, MAX_ROWS, "rows in X")
    return count


def take_rows(data: Any, indices: NDArray[np.integer[Any]]) -> Any:
    """The rows at these positions of a table or a column, in the same kind of container."""
    if isinstance(data, np.ndarray):
        return data[indices]
    if isinstance(data, list | tuple | range):
        return [data[at] for at in np.asarray(indices).tolist()]
    if is_sparse(data):
        return canonical(data, "csr")[indices]
    if isinstance(data, Mapping):
        return {label: take_rows(column, indices) for label, column in data.items()}
    if is_instance(data, "polars", "DataFrame", "Series"):
        return data[np.asarray(indices)]
    return data.take(indices) if hasattr(data, "take") else np.asarray(data)[indices]
