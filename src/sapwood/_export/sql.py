"""A tree as one SQL CASE expression.

Parsers limit nesting (SQLite to 15 CASEs), so the nesting must not follow the tree's depth. At
each split the branch with the most leaves needs no test and no CASE of its own: it is what remains
after the WHENs of the others. That halves the leaves at each level of nesting, and past
`MAX_NESTING` the remaining tests are joined by AND.
"""

from __future__ import annotations

from collections import Counter

from sapwood._estimators import Estimator
from sapwood._export.arguments import Names, chosen_output
from sapwood._export.description import Description
from sapwood._export.sql_terms import literal, quote, sql_test

MAX_NESTING = 8  # leaves room for the query around the expression
MAX_ZONED_NESTING = 2  # a test of a time with a zone nests too


def export_sql(
    model: Estimator,
    *,
    feature_names: Names = None,
    class_names: Names = None,
    table: str | None = None,
    output: int | None = None,
) -> str:
    """Return a standard SQL `CASE` expression that computes a fitted tree's `predict`.

    Thresholds are exact, NULL, NaN and empty text are missing, and unseen levels go the model's
    way. The expression nests only a few levels, however deep the tree.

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
    _check_names(tree)
    prefix = "" if table is None else quote(str(table), '"') + "."
    has_zones = any(column.zoned for column in tree.fitted.schema.columns)
    deepest = MAX_ZONED_NESTING if has_zones else MAX_NESTING

    def result(node: int) -> str:
        return literal(tree.predictions(node)[output])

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
        elif tests and nesting < deepest:
            lines.append(f"{head} CASE")
            waiting += [f"{indent}END", (node, False, (), nesting + 1)]
        else:
            *others, (_, rest) = sorted(
                tree.branches(node),
                key=lambda branch: 1 if branch.node == node else tree.leaves_below[branch.node],
            )
            waiting.append((rest, rest == node, tests, nesting))
            for condition, child in reversed(others):
                waiting.append(
                    (child, child == node, (*tests, sql_test(condition, prefix)), nesting)
                )
    return "\n".join(lines)


def _check_names(tree: Description) -> None:
    """SQLite and DuckDB ignore case even in quotes, and would read another column."""
    counts = Counter(name.lower() for name in tree.features)
    for feature in set(tree.tree.feature[~tree.tree.is_leaf].tolist()):
        if counts[(name := tree.features[feature]).lower()] > 1:
            raise ValueError(
                f"SQL cannot tell the column {name!r} from another of that name but for its case. "
                "Give distinct feature_names."
            )
