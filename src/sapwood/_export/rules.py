"""A tree as if-then rules, exact for new rows."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

from sapwood._estimators import Estimator
from sapwood._export.arguments import Names
from sapwood._export.conditions import Condition
from sapwood._export.description import Description
from sapwood._export.wording import counted, one_or_all, quoted

# The conditions met so far, by the feature's number: names given by the user may repeat.
Path = dict[int, Condition]


class Rule(NamedTuple):
    """The rows that end at one node, and what they are given. It prints as an if-then sentence.

    Attributes
    ----------
    conditions : at most one a feature; a row must meet them all.
    prediction : a label or a number; for several outputs, a list of them.
    rows : how many training rows met the rule.
    node : where those rows end, as `apply` numbers it.
    """

    conditions: tuple[Condition, ...]
    prediction: Any
    rows: int
    node: int

    def __repr__(self) -> str:
        terms = [
            f"({condition})" if condition.missing and condition.levels != () else str(condition)
            for condition in self.conditions
        ]
        outputs = self.prediction if isinstance(self.prediction, list) else [self.prediction]
        outcome = (
            f"{one_or_all([quoted(value) for value in outputs])} ({counted(self.rows, 'row')})"
        )
        return f"if {' and '.join(terms)} then {outcome}" if terms else f"always {outcome}"


class RuleList(list[Rule]):
    """A list of rules that prints one a line."""

    def __repr__(self) -> str:
        return "\n".join(map(str, self))


def export_rules(
    model: Estimator, *, feature_names: Names = None, class_names: Names = None
) -> RuleList:
    """Return a fitted tree as a list of if-then rules, which prints one a line.

    Every possible row meets exactly one rule. There is one for each leaf that a row can reach,
    and one for each ID3 split at which unseen or missing values stop. Thresholds are exact, and
    a missing value passes only a condition that says so. A rule has `conditions`, `prediction`,
    `rows` and `node`.

    Parameters
    ----------
    model : a fitted tree, or one of a forest's `estimators_`.
    feature_names, class_names : as in `export_text`.
    """
    tree = Description(model, feature_names, class_names)
    rules = RuleList()
    waiting: list[tuple[int, Path, bool]] = [(0, {}, False)]
    while waiting:
        node, path, stops = waiting.pop()
        if stops or tree.is_leaf(node):
            rules.append(_rule(tree, node, path.values()))
        else:
            for condition, child in reversed(tree.branches(node)):
                longer = _extended(tree, path, node, condition)
                if longer[tree.tree.feature.item(node)].can_be_met:
                    waiting.append((child, longer, child == node))
    return rules


def explain(
    model: Estimator, row: Any, *, feature_names: Names = None, class_names: Names = None
) -> Rule:
    """Return the one rule of `export_rules` that a row meets.

    Parameters
    ----------
    model : a fitted tree, or one of a forest's `estimators_`.
    row : a dict, a pandas Series, a flat list or array, or a table of one row.
    feature_names, class_names : as in `export_text`.
    """
    tree = Description(model, feature_names, class_names)
    end = int(tree.tree.apply(tree.fitted.schema.encode_row(row))[0])
    nodes = [end, end] if tree.children(end) else [end]
    while nodes[-1]:
        nodes.append(int(tree.tree.parent[nodes[-1]]))
    path: Path = {}
    for node, child in pairwise(reversed(nodes)):
        taken = next(branch for branch in tree.branches(node) if branch.node == child)
        path = _extended(tree, path, node, taken.condition)
    return _rule(tree, end, path.values())


def _extended(tree: Description, path: Path, node: int, condition: Condition) -> Path:
    feature = tree.tree.feature.item(node)
    return path | {feature: path[feature].narrowed(condition) if feature in path else condition}


def _rule(tree: Description, node: int, conditions: Iterable[Condition]) -> Rule:
    rows = tree.rows(node) - sum(map(tree.rows, tree.children(node)))
    return Rule(tuple(conditions), tree.prediction(node), rows, node)
