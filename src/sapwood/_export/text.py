"""A tree as indented text, and as the textbook's nested dict."""

from __future__ import annotations

from typing import Any

from sapwood._estimators import Estimator
from sapwood._export.arguments import Names, check_count
from sapwood._export.description import Description
from sapwood._export.wording import bracketed, one_line, one_or_all


def export_text(
    decision_tree: Estimator,
    *,
    feature_names: Names = None,
    class_names: Names = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int = 2,
    show_weights: bool = False,
) -> str:
    """Return a fitted tree as indented text, one line a branch or leaf.

    Parameters
    ----------
    decision_tree : a fitted tree, or one of a forest's `estimators_`.
    feature_names : one name a feature; by default the fitted column names.
    class_names : one name a class, in the order of `classes_`; for several outputs, a list of
        such lists. By default the labels themselves.
    max_depth : the depth of the deepest split to print, with the root at 0. None prints all.
    spacing : the width of one level of indentation.
    decimals : decimals of the numbers. A threshold gets more where it needs them to divide the
        training rows as the model does.
    show_weights : also print the weight of each class in a leaf.
    """
    check_count("max_depth", max_depth, optional=True)
    check_count("spacing", spacing, least=1)
    check_count("decimals", decimals)
    tree = Description(decision_tree, feature_names, class_names, digits=decimals, padded=True)

    def outcome(node: int) -> str:
        if not tree.classes:
            return f"value: {bracketed(tree.numbers(tree.means(node)))}"
        text = f"class: {one_line(one_or_all([str(label) for label in tree.predictions(node)]))}"
        if show_weights:
            table = tree.class_table(node, weighted=True)
            return f"weights: {one_or_all([bracketed(tree.numbers(row)) for row in table])} {text}"
        return text

    lines = []
    indent, twig = "|" + " " * spacing, "|" + "-" * spacing
    deepest = None if max_depth is None else max_depth + 1
    for node, depth, parent, condition, hidden in tree.walk(deepest):
        if condition:
            words = tree.predicate(parent, condition)
            if condition.above is not None:  # line the threshold up with the one after "<="
                words = "> " + words[1:]
            lines.append(f"{indent * (depth - 1)}{twig} {one_line(f'{condition.feature} {words}')}")
        if hidden:
            levels = tree.levels_below[node] + 1
            lines.append(f"{indent * depth}{twig} truncated branch of depth {levels}")
        elif tree.is_leaf(node):
            lines.append(f"{indent * depth}{twig} {outcome(node)}")
    return "\n".join(lines) + "\n"


def export_dict(model: Estimator, feature_names: Names = None) -> Any:
    """Return a fitted tree as nested dicts of plain Python values.

    A split is `{feature: {branch: subtree, ...}}` and a leaf is its prediction. In a multiway
    split each branch is a level. Elsewhere it is a condition with the exact threshold, such as
    "<= 2.45" or "in {'clay', 'loam'}", followed by "or missing" where training rows without a
    value went that way. The branch for missing values alone is None.

    Parameters
    ----------
    model : a fitted tree, or one of a forest's `estimators_`.
    feature_names : one name a feature; by default the fitted column names.
    """
    tree = Description(model, feature_names)
    subtrees: dict[int, Any] = {}
    for node in reversed(range(tree.tree.node_count)):
        children = tree.children(node)
        if not children:
            subtrees[node] = tree.prediction(node)
            continue
        branches: dict[Any, Any] = {}
        for condition, child in tree.branches(node)[: len(children)]:
            if condition.levels == () and condition.missing:
                key = None
            elif condition.levels and tree.is_multiway(node):
                key = condition.levels[0]
            else:
                key = condition.predicate(show_missing=tree.shows_missing(node, condition))
            branches[key] = subtrees.pop(child)
        subtrees[node] = {condition.feature: branches}
    return subtrees[0]
