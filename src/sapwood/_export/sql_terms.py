"""Conditions and values in SQL that databases read alike, however they store a column."""

from __future__ import annotations

import datetime as dt
import math
import sys
from decimal import Decimal
from typing import Any

import numpy as np

from sapwood._export.conditions import Condition
from sapwood._export.sql_zones import zoned_test
from sapwood._table import ColumnKind

TINY = 2.0**-500


def sql_test(condition: Condition, prefix: str) -> str:
    """True for the rows that meet one branch's condition; false or NULL for all others."""
    _check_expressible(condition)
    column, missing = condition.column, condition.missing
    name = prefix + quote(condition.feature, '"')
    if column.from_text and column.is_temporal:
        name = f"NULLIF({name}, '')"
    elif column.from_text:
        name = f"CAST(NULLIF(NULLIF(LOWER(TRIM({name})), ''), 'nan') AS DOUBLE PRECISION)"

    if condition.levels == ():
        test = "1 = 0"
    elif condition.at_most is not None:
        test = _comparison(name, condition, "<=", condition.at_most)
    elif condition.above is not None:
        test = _comparison(name, condition, ">", condition.above)
    elif condition.levels or condition.excluded:
        test = _membership(name, condition)
    else:
        test = f"{name} IS NOT NULL"

    # NaN and empty text are gaps that are not NULL. They pass a test as an unseen level or the
    # greatest number would.
    passes_gap = condition.levels is None and condition.at_most is None
    gap = _gap(name, condition) if passes_gap != missing else None
    if not missing:
        return f"{test} AND NOT {gap}" if gap else test
    ways = [test] * (condition.levels != ()) + [f"{name} IS NULL"] + ([gap] if gap else [])
    return f"({' OR '.join(ways)})"


def _check_expressible(condition: Condition) -> None:
    column, levels = condition.column, condition.levels or condition.excluded
    nanoseconds = column.tick == 1 and (column.zoned or column.kind == ColumnKind.DURATION)
    if nanoseconds or any(isinstance(level, np.generic) for level in levels):
        problem = "needs nanoseconds, which SQL would drop. Round it to microseconds"
    elif column.zoned and column.from_text:
        problem = "is text with time zones, which SQL cannot order. Convert it to datetimes"
    else:
        return
    raise ValueError(f"Column {condition.feature!r} {problem}, and fit again.")


def _gap(name: str, condition: Condition) -> str | None:
    """A test for the missing values that are not NULL, if the column can hold any."""
    column = condition.column
    # Text sorts last among levels.
    last = type(column.levels[-1]) if column.levels else None
    if last is str:
        return f"CAST({name} AS VARCHAR) = ''"
    if (column.kind == ColumnKind.NUMBER or last in (int, float)) and not column.from_text:
        # Standard SQL has no word for NaN, but a database that stores it ranks it above all.
        return f"-ABS(1e0 * {name}) > 0"
    return None


def _membership(name: str, condition: Condition) -> str:
    levels = condition.levels or condition.excluded
    texts = list(map(literal, levels))
    if all(isinstance(level, dt.date | dt.time) for level in levels):
        if condition.column.zoned:
            instants = [np.datetime64(level, "us") for level in levels]
            return zoned_test(name, "IN" if condition.levels else "NOT IN", instants)
        # The spellings of one time differ only in their trailing zeros.
        name, *texts = (f"RTRIM({text}, ' :.0')" for text in (_as_text(name), *texts))
    equals, among = ("=", "IN") if condition.levels else ("<>", "NOT IN")
    return f"{name} {among} ({', '.join(texts)})" if texts[1:] else f"{name} {equals} {texts[0]}"


def _comparison(name: str, condition: Condition, sign: str, bound: float) -> str:
    column = condition.column
    if not column.is_temporal:
        if bound == -math.inf:  # which has no standard literal
            sign, bound = "<" if sign == "<=" else ">=", -sys.float_info.max
        return f"{name} {sign} {double(bound)}"
    value = column.value_at(bound)
    if column.kind == ColumnKind.DURATION:
        return f"{name} {sign} {literal(value.astype('m8[us]').item())}"
    is_clock = column.kind == ColumnKind.TIME
    instant = np.datetime64(0, "s") + value if is_clock else value
    if column.zoned:
        return zoned_test(name, sign, [instant.astype("M8[us]")])
    day, time = str(instant.astype("M8[us]")).split("T")
    text = time if is_clock else f"{day} {time}"
    # SQLite has only text, and DuckDB would round the bound to the column's unit. So text is
    # compared, with every digit that a stored value may have.
    nanoseconds = str(instant.astype("M8[ns]"))[-3:] if column.tick == 1 else "999"
    return f"{_as_text(name)} {sign} '{text}{nanoseconds}'"


def _as_text(name: str) -> str:
    return f"REPLACE(CAST({name} AS VARCHAR), 'T', ' ')"


def literal(value: Any) -> str:
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, int | Decimal):
        return str(value)
    if isinstance(value, float):
        return double(value)
    if isinstance(value, bytes):
        return f"X'{value.hex()}'"
    if isinstance(value, dt.timedelta):
        seconds = Decimal(value // dt.timedelta(microseconds=1)).scaleb(-6)
        return f"INTERVAL '{seconds:f}' SECOND"
    return quote(str(value), "'")


def double(value: float) -> str:
    """A literal that is read back as the very same float64."""
    if math.isinf(value):
        return "9e999" if value > 0 else "-9e999"
    if 0 < abs(value) < TINY:  # SQLite misreads the tiniest numbers; this product is exact
        return f"({double(value / TINY * 2**100)} * {double(TINY)} / {double(2.0**100)})"
    text = repr(value)
    # SQLite rounds twice, so it may misread a decimal that is nearly halfway between two floats.
    if abs(Decimal(text) - Decimal(value)) > Decimal(0.49 * math.ulp(value)):
        return f"{value:.17e}"
    return text if "e" in text else f"{text}e0"  # without an exponent it would be a DECIMAL


def quote(text: str, mark: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}; remove it and refit.")
    return mark + text.replace(mark, mark * 2) + mark
