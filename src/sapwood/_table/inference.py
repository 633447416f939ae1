"""Deciding from a column's training values what kind it is, and which levels it has."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from datetime import datetime
from enum import Enum, auto
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._limits import MAX_LEVELS, check_limit
from sapwood._table.cells import Cells, may_round
from sapwood._table.column import NUMBERS, Column, order_of, to_float
from sapwood._table.text import as_instants, as_numbers, is_padded, read_number
from sapwood._table.times import DAY, SECOND, Clock, nanoseconds_of, split_seconds
from sapwood._table.values import KIND_OF_TYPE, CellError, ColumnKind, plain, shown

FEW_INTEGERS = 10  # ID3 takes up to this many distinct whole numbers as levels

EMPTY = Column(ColumnKind.EMPTY)
_BOOLEANS = Column(ColumnKind.BOOLEAN)
_NUMBERS_IN_TEXT = Column(ColumnKind.NUMBER, from_text=True)


class Role(Enum):
    """What the estimator and its `categorical_features` ask of a column."""

    BY_DTYPE = auto()  # levels if the dtype is a category or the values are text
    BY_COUNT = auto()  # the same, and also for a few whole numbers
    UNLISTED = auto()  # levels only for text, which can be nothing else
    LEVELS = auto()
    ORDERED = auto()


def learn_column(
    cells: Cells, role: Role, counted: NDArray[np.bool_] | None
) -> tuple[Column, Cells]:
    """Describe the counted rows. Also returns all cells, in the form that is quickest to code."""
    if role is Role.LEVELS or (cells.declared and role in (Role.BY_DTYPE, Role.BY_COUNT)):
        role = Role.LEVELS
    elif cells.picks is None:
        sample = cells.only(counted)
        if role is not Role.BY_COUNT or not _may_be_few_integers(sample.values):
            return _learn_typed(sample), cells
    cells = Cells(*cells.listed(), zoned=cells.zoned)
    return _learn_listed(cells.only(counted), role), cells


def _may_be_few_integers(values: NDArray[Any]) -> bool:
    head = values[:256]
    return values.dtype.kind in "biuf" and len(np.unique(head[head == head])) <= FEW_INTEGERS


def _learn_typed(cells: Cells) -> Column:
    values = cells.values
    if values[0] != values[0] and (values != values).all():
        return EMPTY
    if values.dtype.kind in "mM":
        present = values[~np.isnat(values)]
        return _learn_times(order_of(cells), split_seconds(present), cells.zoned)
    if may_merge(values.dtype, values):
        check_distinct(np.unique(values))
    return _BOOLEANS if values.dtype.kind == "b" else NUMBERS


def may_merge(dtype: np.dtype[Any], numbers: NDArray[Any]) -> bool:
    """Whether numbers that came in this dtype need `check_distinct`."""
    return dtype.itemsize > 8 or (dtype.kind in "iu" and may_round(numbers))


def check_distinct(rising: NDArray[Any]) -> None:
    """Refuse distinct numbers that are one float64."""
    rounded = rising.astype(np.float64)
    for at in np.flatnonzero(rounded[1:] == rounded[:-1])[:1]:
        raise CellError(
            f"holds {rising[at]!s} and {rising[at + 1]!s}, which float64 would merge. Subtract an "
            "offset, convert it to float64 yourself, or name it in categorical_features."
        )


def _learn_listed(cells: Cells, role: Role) -> Column:
    values, picks = cells.listed()
    rows: Counter[Any] = Counter()
    zoned = cells.zoned
    for value, count in zip(values, np.bincount(picks + 1).tolist()[1:], strict=False):
        if count and (level := plain(value)) is not None:
            rows[level] = rows.get(level, 0) + count
            zoned = zoned or (isinstance(value, datetime) and value.tzinfo is not None)
    if role is Role.LEVELS:
        return _learn_levels(rows, zoned)
    if not rows:
        return EMPTY
    examples = {KIND_OF_TYPE[type(value)]: value for value in rows}
    if examples.keys() <= {ColumnKind.NUMBER, ColumnKind.CATEGORY}:
        if ColumnKind.CATEGORY not in examples:
            return _learn_numbers(rows, role, from_text=False)
        return _learn_text(rows, role)
    if len(examples) > 1:
        first, second, *_ = map(shown, examples.values())
        raise CellError(
            f"mixes values that have no common order, such as {first} and {second}. Convert them "
            "to one type, with None for missing values, or name it in categorical_features."
        )
    return _learn_times(next(iter(examples)), _seconds_of(rows), zoned)


def _seconds_of(times: Collection[Any]) -> NDArray[np.int64]:
    """Two rows, as `split_seconds` gives them."""
    return np.array([divmod(nanoseconds_of(value), SECOND) for value in times]).T


def _learn_text(rows: dict[Any, int], role: Role) -> Column:
    if instants := as_instants(rows):
        zoned = any(instant.tzinfo for instant in instants)
        return _learn_times(ColumnKind.DATETIME, _seconds_of(instants), zoned, from_text=True)
    if role is Role.ORDERED:
        numbers = [plain(read_number(v)) if type(v) is str else v for v in rows]
        for value in rows:
            if type(value) is str and read_number(value) is None:
                raise CellError(
                    f"holds {shown(value)}, but categorical_features says that it is not "
                    "categorical. Convert it to numbers, or include it in categorical_features."
                )
    elif (read := as_numbers(list(rows), list(rows.values()))) is not None:
        numbers = read
    else:
        return _learn_levels(rows)
    return _learn_numbers(set(numbers) - {None}, role, from_text=True)


def _learn_numbers(numbers: Collection[Any], role: Role, from_text: bool) -> Column:
    if not numbers:
        return EMPTY
    types = set(map(type, numbers))
    if role is Role.BY_COUNT and len(numbers) <= FEW_INTEGERS and float not in types:
        return Column(ColumnKind.CATEGORY, tuple(sorted(numbers)), from_text=from_text)
    if len(set(map(to_float, numbers))) < len(numbers):
        check_distinct(np.array(sorted(numbers), dtype=object))
    return _NUMBERS_IN_TEXT if from_text else _BOOLEANS if types == {bool} else NUMBERS


def _learn_times(kind: ColumnKind, times: Any, zoned: bool, from_text: bool = False) -> Column:
    seconds, rest = times
    clock = Clock.separating(seconds, rest)
    if clock is None:
        raise CellError(
            "holds distinct times that float64 would merge, because they span so long a period. "
            "Round them to microseconds or milliseconds."
        )
    whole_days = not (rest.any() or (seconds % (DAY // SECOND)).any())
    if kind is ColumnKind.DATETIME and whole_days and not zoned:
        kind = ColumnKind.DATE
    return Column(kind, from_text=from_text, zoned=zoned, whole_days=whole_days, **clock._asdict())


def _learn_levels(values: Collection[Any], zoned: bool = False) -> Column:
    check_limit(len(values), MAX_LEVELS, "levels in one column of X")
    texts = sorted(value for value in values if type(value) is str)
    others = sorted((value for value in values if type(value) is not str), key=_rank)
    if others:
        # A reader that guesses types chunk by chunk gives both 3 and "3".
        texts = [text for text in texts if is_padded(text) or read_number(text) not in values]
    elif all((number := read_number(text)) is not None and number == number for text in texts):
        texts.sort(key=float)
    return Column(ColumnKind.CATEGORY, (*others, *texts), zoned=zoned)


def _rank(value: Any) -> tuple[str, Any]:
    kind = KIND_OF_TYPE[type(value)]
    return kind, value if kind is ColumnKind.NUMBER else nanoseconds_of(value)
