"""A tree as one SQL CASE expression.

Parsers limit nesting (SQLite to 15 CASEs), so the nesting must not follow the tree's depth. At
each split the branch with the most leaves needs no test and no CASE of its own: it is what remains
after the WHENs of the others. That halves the leaves at each level of nesting, and past
`MAX_NESTING` the remaining tests are joined by AND.
"""

from __future__ import annotations

import datetime as dt
import math
import sys
from decimal import Decimal
from typing import Any

import numpy as np

from sapwood._estimators import Estimator
from sapwood._export.arguments import Names, chosen_output
from sapwood._export.conditions import Condition
from sapwood._export.description import Description
from sapwood._table import Column, ColumnKind

MAX_NESTING = 8  # leaves room for the query around the expression
TINY = 2.0**-500


def export_sql(
    model: Estimator,
    *,
    feature_names: Names = None,
    class_names: Names = None,
    table: str | None = None,
    output: int | None = None,
) -> str:
    """Return a standard SQL `CASE` expression that computes a fitted tree's `predict`.

    Thresholds are exact, NULL is a missing value, and unseen levels go the model's way. The
    expression nests only a few levels, however deep the tree.

    Parameters
    ----------
    model : a fitted tree, or one of a forest's `estimators_`.
    feature_names : the SQL column of each feature; by default the fitted column names.
    class_names : as in `export_text`.
    table : a table name or alias to put before each column.
    output : which output to compute, for a tree with several.
    """
    tree = Description(model, feature_names, class_names)
    output = chosen_output(tree.fitted, output)
    prefix = "" if table is None else _quote(str(table), '"') + "."

    def result(node: int) -> str:
        return _literal(tree.predictions(node)[output])

    if tree.is_leaf(0):
        return f"CASE WHEN 1 = 1 THEN {result(0)} END"

    # A finished line, or (node, whether rows end there, tests still to be written, nesting).
    waiting: list[str | tuple[int, bool, tuple[str, ...], int]] = ["END", (0, False, (), 1)]
    lines = ["CASE"]
    while waiting:
        item = waiting.pop()
        if isinstance(item, str):
            lines.append(item)
            continue
        node, stops, tests, nesting = item
        indent = "  " * nesting
        head = f"{indent}WHEN {' AND '.join(tests)} THEN" if tests else f"{indent}ELSE"
        if stops or tree.is_leaf(node):
            lines.append(f"{head} {result(node)}")
        elif tests and nesting < MAX_NESTING:
            lines.append(f"{head} CASE")
            waiting += [f"{indent}END", (node, False, (), nesting + 1)]
        else:
            *others, (_, rest) = sorted(
                tree.branches(node),
                key=lambda branch: 1 if branch.node == node else tree.leaves_below[branch.node],
            )
            waiting.append((rest, rest == node, tests, nesting))
            for condition, child in reversed(others):
                waiting.append((child, child == node, (*tests, _test(condition, prefix)), nesting))
    return "\n".join(lines)


def _test(condition: Condition, prefix: str) -> str:
    """True for the rows that meet one branch's condition; false or NULL for all others."""
    name = prefix + _quote(condition.feature, '"')
    if condition.column.from_text:
        name = f"CAST(NULLIF(NULLIF(LOWER(TRIM({name})), ''), 'nan') AS DOUBLE PRECISION)"
    if condition.levels == ():
        return f"{name} IS NULL" if condition.missing else "1 = 0"
    if condition.at_most is not None:
        test = _comparison(name, condition.column, "<=", condition.at_most)
    elif condition.above is not None:
        test = _comparison(name, condition.column, ">", condition.above)
    elif not (condition.levels or condition.excluded):
        test = f"{name} IS NOT NULL"
    else:
        levels = [_literal(level) for level in condition.levels or condition.excluded]
        equals, among = ("=", "IN") if condition.levels else ("<>", "NOT IN")
        test = (
            f"{name} {among} ({', '.join(levels)})"
            if levels[1:]
            else f"{name} {equals} {levels[0]}"
        )
    return f"({test} OR {name} IS NULL)" if condition.missing else test


def _comparison(name: str, column: Column, sign: str, bound: float) -> str:
    if not column.is_temporal:
        if bound == -math.inf:  # which has no standard literal
            sign, bound = "<" if sign == "<=" else ">=", -sys.float_info.max
        return f"{name} {sign} {_double(bound)}"
    value = column.value_at(bound)
    if column.kind == ColumnKind.DURATION:
        return f"{name} {sign} {_literal(value.astype('m8[us]').item())}"
    # SQLite compares times as text, so the bound has every digit that a stored value may have.
    is_clock = column.kind == ColumnKind.TIME
    instant = np.datetime64(0, "s") + value if is_clock else value
    day, time = str(instant.astype("M8[us]")).split("T")
    text = time if is_clock else f"{day} {time}"
    if column.zoned:
        return f"{name} {sign} '{text}+00:00'"
    if instant == instant.astype("M8[s]"):
        return f"{name} {sign} '{text}'"
    # DuckDB would round a fraction of a second to the column's unit, so it must compare text too.
    nanoseconds = str(instant.astype("M8[ns]"))[-3:] if column.tick == 1 else "999"
    return f"CAST({name} AS VARCHAR) {sign} '{text}{nanoseconds}'"


def _literal(value: Any) -> str:
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, int | Decimal):
        return str(value)
    if isinstance(value, float):
        return _double(value)
    if isinstance(value, bytes):
        return f"X'{value.hex()}'"
    if isinstance(value, dt.timedelta):
        seconds = Decimal(value // dt.timedelta(microseconds=1)).scaleb(-6)
        return f"INTERVAL '{seconds:f}' SECOND"
    return _quote(str(value), "'")


def _double(value: float) -> str:
    """A literal that is read back as the very same float64."""
    if math.isinf(value):
        return "9e999" if value > 0 else "-9e999"
    if 0 < abs(value) < TINY:  # SQLite misreads the tiniest numbers; this product is exact
        return f"({_double(value / TINY * 2**100)} * {_double(TINY)} / {_double(2.0**100)})"
    text = repr(value)
    # SQLite rounds twice, so it may misread a decimal that is nearly halfway between two floats.
    if abs(Decimal(text) - Decimal(value)) > Decimal(0.49 * math.ulp(value)):
        return f"{value:.17e}"
    return text if "e" in text else f"{text}e0"  # without an exponent it would be a DECIMAL


def _quote(text: str, mark: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}; remove it and refit.")
    return mark + text.replace(mark, mark * 2) + mark
