"""Single cells: every library's scalars as a few plain types, equal when their values are."""

from __future__ import annotations

import reprlib
import sys
from datetime import date, datetime, time, timedelta
from enum import Enum, StrEnum
from numbers import Number
from typing import Any

import numpy as np

from sapwood._table.times import nanoseconds_of, numpy_time

EXACT_INTEGERS = 2**53  # float64 tells all smaller integers apart


class ColumnKind(StrEnum):
    """What a column holds. All kinds but CATEGORY are ordered, and split at a threshold."""

    NUMBER = "number"
    BOOLEAN = "boolean"
    DATE = "date"  # instants that all fell on midnight
    DATETIME = "datetime"
    TIME = "time"
    DURATION = "duration"
    CATEGORY = "category"
    EMPTY = "empty"  # no value in training, so no tree asks for it


# The plain types. Values of one kind can be compared; text has only its own order.
KIND_OF_TYPE: dict[type, ColumnKind] = {
    bool: ColumnKind.NUMBER,
    int: ColumnKind.NUMBER,
    float: ColumnKind.NUMBER,
    str: ColumnKind.CATEGORY,
    date: ColumnKind.DATETIME,
    datetime: ColumnKind.DATETIME,
    np.datetime64: ColumnKind.DATETIME,
    time: ColumnKind.TIME,
    timedelta: ColumnKind.DURATION,
    np.timedelta64: ColumnKind.DURATION,
}


class CellError(ValueError, TypeError):
    """A column's values cannot be used. The message continues a sentence that names the column."""

    def about(self, subject: str) -> CellError:
        return CellError(f"{subject} {self}")


def shown(value: object) -> str:
    """A value as a message quotes it."""
    return reprlib.repr(value) if isinstance(value, str | list | dict | tuple) else str(value)


def is_instance(value: object, module: str, *class_names: str) -> bool:
    """`isinstance` for an optional library, which has been imported if it made the value."""
    library = sys.modules.get(module)
    return isinstance(value, tuple([getattr(library, name, ()) for name in class_names]))


def is_missing(value: Any) -> bool:
    """Whether the value is None, NaN, NaT, pandas' NA or a masked cell."""
    if value is None or type(value).__name__ in ("NAType", "MaskedConstant"):
        return True
    return isinstance(value, Number | date | np.datetime64) and bool(value != value)


def plain(value: Any) -> Any:
    """The value as one of the types in KIND_OF_TYPE, or None if it is missing or empty text."""
    if type(value) is str:
        return value or None
    if type(value) in (int, bool):
        return value
    if isinstance(value, float):
        return None if value != value else int(value) if _is_small_whole(value) else float(value)
    if is_missing(value):
        return None
    if isinstance(value, date | time | timedelta | np.datetime64 | np.timedelta64):
        return _plain_time(value)
    if isinstance(value, Enum):
        return plain(value.value) if isinstance(value, str | int) else value.name
    if isinstance(value, str):
        return str(value) or None
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace") or None
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, complex | np.complexfloating):
        raise CellError("holds complex numbers. Complex data not supported: pass real parts.")
    if isinstance(value, Number):
        number: Any = value
        return int(number) if abs(number) < np.inf and number == int(number) else float(number)
    if is_instance(value, "pandas", "Period"):
        return plain(value.start_time)
    if is_instance(value, "pandas", "Interval") or is_instance(value, "uuid", "UUID"):
        return str(value)
    if is_instance(value, "pyarrow", "Scalar"):
        return plain(value.as_py())
    raise CellError(
        f"holds {shown(value)}, a {type(value).__name__}. Each cell of the argument must be a "
        "string, a number, a date, a time, a duration or missing: convert or drop the column."
    )


def _is_small_whole(value: float) -> bool:
    return value.is_integer() and abs(value) < EXACT_INTEGERS


def _plain_time(value: Any) -> Any:
    """Instants become naive UTC, or dates at midnight. NumPy holds what Python's types cannot."""
    nanoseconds = nanoseconds_of(value)
    if isinstance(value, time):
        return (datetime.min + timedelta(microseconds=nanoseconds // 1000)).time()
    exact = numpy_time(nanoseconds, instant=isinstance(value, date | np.datetime64))
    item = exact.item()
    return exact if isinstance(item, int) else item
