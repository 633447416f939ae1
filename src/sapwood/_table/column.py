"""One column: what training made of it, and how its values become the engine's numbers."""

from __future__ import annotations

from functools import cached_property
from math import nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._limits import MAX_LEVELS
from sapwood._table.cells import Cells
from sapwood._table.text import read_value
from sapwood._table.times import (
    MICROSECOND,
    SECOND,
    Clock,
    nanoseconds_of,
    numpy_time,
    span_text,
    split_seconds,
)
from sapwood._table.values import KIND_OF_TYPE, CellError, ColumnKind, plain, shown

UNSEEN = -1.0

_ORDER_OF_KIND = {ColumnKind.BOOLEAN: ColumnKind.NUMBER, ColumnKind.DATE: ColumnKind.DATETIME}


class Column:
    """What a model knows of one feature. It never changes.

    Attributes
    ----------
    kind : a `ColumnKind`.
    levels : a category's plain values in rising order. A level's code is its place.
    from_text : the numbers or instants came as text.
    zoned : the instants came with a time zone. Levels and thresholds are in UTC.
    whole_days : every instant or duration was a whole number of days.
    origin, tick : times are coded as seconds after `origin`, in steps of `tick` nanoseconds.
    """

    def __init__(
        self,
        kind: ColumnKind,
        levels: tuple[Any, ...] = (),
        *,
        from_text: bool = False,
        zoned: bool = False,
        whole_days: bool = False,
        origin: int = 0,
        tick: int = MICROSECOND,
    ) -> None:
        self.kind = kind
        self.levels = levels
        self.from_text = from_text
        self.zoned = zoned
        self.whole_days = whole_days
        self.origin = origin
        self.tick = tick
        self._order = _ORDER_OF_KIND.get(kind, kind)
        self._clock = Clock(origin, tick)
        self.is_categorical = kind is ColumnKind.CATEGORY
        self.is_numeric = self._order is ColumnKind.NUMBER
        self.is_temporal = not (self.is_categorical or self.is_numeric or kind is ColumnKind.EMPTY)

    def __repr__(self) -> str:
        return f"<Column of {len(self.levels)} levels>" if self.levels else f"<Column: {self.kind}>"

    def __eq__(self, other: object) -> bool:
        """Equal columns give every value the same code."""
        return isinstance(other, Column) and self._coding() == other._coding()

    def __hash__(self) -> int:
        return hash(self._coding())

    def _coding(self) -> tuple[Any, ...]:
        return self._order, self.levels, self._clock

    # Values to codes

    def code(self, cells: Cells, out: NDArray[np.float64], strict: bool = True) -> None:
        """Write the cells' codes to `out`. Unless `strict`, an unreadable value is missing."""
        if self.kind is ColumnKind.EMPTY:
            out[:] = nan
        elif cells.picks is not None or self._order is not order_of(cells):
            values, picks = cells.listed()
            codes = np.full(len(values) + 1, nan)  # the last is for the pick -1
            try:
                codes[:-1] = [self.code_of(value) for value in values]
            except CellError:
                self._code_with_care(values, picks, codes, strict)
            codes.take(picks, out=out, mode="wrap")
        elif self.is_numeric:
            out[:] = cells.values
        else:
            out[:] = self._clock.code(*split_seconds(cells.values))
            out[np.isnat(cells.values)] = nan

    def _code_with_care(
        self, values: list[Any], picks: NDArray[np.intp], codes: NDArray[np.float64], strict: bool
    ) -> None:
        # A category dtype may list values that no row holds, and those are no fault.
        for place in np.unique(picks[picks >= 0]).tolist():
            try:
                codes[place] = self.code_of(values[place])
            except CellError:
                if strict:
                    raise

    def code_of(self, value: Any) -> float:
        """The code of one value: NaN if it is missing, -1 for an unseen level."""
        if self.is_numeric and type(value) is float:
            return value
        if self.kind is ColumnKind.EMPTY or (value := plain(value)) is None:
            return nan
        if self.is_categorical:
            code = self._codes.get(value)
            return self._code_respelled(value) if code is None else code
        read = read_value(value) if type(value) is str else value
        if read is None:
            return nan
        if KIND_OF_TYPE[type(read)] is not self._order:
            raise CellError(
                f"holds {shown(value)} where a {self.kind} is needed. Convert it, or pass None "
                "for a missing value."
            )
        if self.is_numeric:
            return to_float(read)
        return float(self._clock.code(*divmod(nanoseconds_of(read), SECOND)))

    @cached_property
    def _codes(self) -> dict[Any, float]:
        return {level: float(code) for code, level in enumerate(self.levels)}

    def _code_respelled(self, value: Any) -> float:
        # A CSV reader gives 3 for a file that lacks the "5more" which made "3" text in training.
        if type(value) is not str:
            return self._codes_of_readings.get(value, UNSEEN)
        if not self.levels or type(self.levels[0]) is str:  # text sorts last, so all are text
            return UNSEEN
        reading = read_value(value)
        return nan if reading is None else self._codes.get(reading, UNSEEN)

    @cached_property
    def _codes_of_readings(self) -> dict[Any, float]:
        """The code of each value that exactly one text level spells."""
        codes: dict[Any, float] = {}
        for level, code in self._codes.items():
            if type(level) is str:
                reading = read_value(level)
                codes[reading] = UNSEEN if reading in codes else code
        return codes

    # Thresholds to values

    def value_at(self, threshold: float) -> Any:
        """The latest value that a finite threshold on a temporal column sends left.

        It is a datetime64 in UTC, or a timedelta64 for a duration or the time since midnight.
        """
        instant = self._order is ColumnKind.DATETIME
        return numpy_time(self._clock.latest(float(threshold)), instant)

    def text_at(self, threshold: float) -> str:
        """`value_at` for reading: "2024-03-01", "2024-03-01 12:30:00", "12:30:00" or "2 days"."""
        if self._order is ColumnKind.DATETIME:
            return str(self.value_at(threshold)).replace("T", " ")
        return span_text(self._clock.latest(float(threshold)))

    # Plain data

    def to_plain(self) -> dict[str, Any]:
        """The kind, and the other arguments of the constructor that differ from their defaults."""
        changed = {k: v for k in _SETTINGS if (v := getattr(self, k)) != getattr(NUMBERS, k)}
        return {"kind": self.kind.value, **changed}

    @classmethod
    def from_plain(cls, data: dict[str, Any]) -> Column:
        """The inverse of `to_plain`. Raises ValueError unless the data describes a column."""
        settings = dict(data)
        kind = ColumnKind(settings.pop("kind", None))
        for name, value in settings.items():
            if name not in _SETTINGS or type(value) is not type(getattr(NUMBERS, name)):
                raise ValueError(f"A column cannot have {shown(value)} as its {shown(name)}.")
        column = cls(kind, **settings)
        levels = column.levels
        if (
            (levels and not column.is_categorical)
            or len(levels) > MAX_LEVELS
            or any(type(level) not in KIND_OF_TYPE or plain(level) != level for level in levels)
            or len(set(levels)) < len(levels)
        ):
            raise ValueError("Levels must be distinct plain values, and belong to a category.")
        if column.tick not in (1, MICROSECOND) or abs(column.origin) > 2**62:
            raise ValueError("A column's origin or tick is out of range.")
        return column


_SETTINGS = ("levels", "from_text", "zoned", "whole_days", "origin", "tick")
NUMBERS = Column(ColumnKind.NUMBER)


def order_of(cells: Cells) -> ColumnKind:
    """The kind of a typed array, as KIND_OF_TYPE gives it for one value."""
    if cells.time_of_day:
        return ColumnKind.TIME
    return KIND_OF_TYPE.get(cells.values.dtype.type, ColumnKind.NUMBER)


def to_float(number: float) -> float:
    try:
        return float(number)
    except OverflowError:
        raise CellError("holds an integer too large for float64. Scale it down.") from None
