"""The one account of a tree's nodes and conditions. No format reads the node records itself."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sapwood._estimators import Estimator, Forest
from sapwood._export.arguments import Names, fitted_record, names_of_classes, names_of_features
from sapwood._export.conditions import Condition
from sapwood._export.wording import counted, level_text, number_text, short_threshold
from sapwood._model.tree import Kind, Missing
from sapwood._table import ColumnKind


class Branch(NamedTuple):
    """One way on from a split. `node` is the split itself for the rows that stop there."""

    condition: Condition
    node: int


class Step(NamedTuple):
    """A node as a walk meets it."""

    node: int
    depth: int
    parent: int  # -1 for the root
    condition: Condition | None  # of the branch from the parent
    hidden: int  # how many of the node's children the walk leaves out


class Description:
    """A fitted tree in its user's terms: names, levels and labels in place of codes.

    Numbers are worded at `digits` decimals, with trailing zeros if `padded`.
    """

    def __init__(
        self,
        model: Estimator,
        feature_names: Names = None,
        class_names: Names = None,
        *,
        digits: int = 3,
        padded: bool = False,
        unnamed: str = "feature_{}",
    ) -> None:
        self.fitted = fitted_record(model)
        if isinstance(model, Forest):
            raise ValueError(
                f"This view shows one tree, and {type(model).__name__} is a forest. "
                "Pass one of its trees, such as model.estimators_[0]."
            )
        self.tree = self.fitted.trees[0]
        self.features = names_of_features(self.fitted, feature_names, unnamed)
        self.classes = names_of_classes(self.fitted, class_names)
        self._digits, self._padded = digits, padded
        self._bounds: dict[int, str] = {}  # each split's threshold in words, once it is needed
        self._first_child = self.tree.first_child
        self._margin = self.tree.margin
        self._saw_missing = self.tree.saw_missing

    # Shape

    def is_leaf(self, node: int) -> bool:
        return not self.tree.n_children.item(node)

    def children(self, node: int) -> range:
        first = self._first_child.item(node)
        return range(first, first + self.tree.n_children.item(node))

    @cached_property
    def leaves_below(self) -> list[int]:
        leaves: list[int] = self.tree.is_leaf.astype(np.intp).tolist()
        for node, parent in self._upwards():
            leaves[parent] += leaves[node]
        return leaves

    @cached_property
    def levels_below(self) -> list[int]:
        levels = [0] * self.tree.node_count
        for node, parent in self._upwards():
            if levels[parent] <= levels[node]:
                levels[parent] = levels[node] + 1
        return levels

    def _upwards(self) -> Iterator[tuple[int, int]]:
        """Every node but the root with its parent, children before parents."""
        nodes = range(self.tree.node_count - 1, 0, -1)
        return zip(nodes, self.tree.parent[:0:-1].tolist(), strict=True)

    def walk(self, max_depth: int | None = None, max_branches: int | None = None) -> Iterator[Step]:
        """The nodes, depth first. Of too many branches, those with the most rows are taken."""
        waiting: list[tuple[int, int, int, Condition | None]] = [(0, 0, -1, None)]
        while waiting:
            node, depth, parent, condition = waiting.pop()
            n_children = self.tree.n_children.item(node)
            if not n_children or depth == max_depth:
                yield Step(node, depth, parent, condition, n_children)
                continue
            taken = self.branches(node)[:n_children]
            if max_branches is not None and n_children > max_branches:
                largest = sorted(taken, key=lambda branch: -self.rows(branch.node))[:max_branches]
                taken = sorted(largest, key=lambda branch: branch.node)
            yield Step(node, depth, parent, condition, n_children - len(taken))
            for way, child in reversed(taken):
                waiting.append((child, depth + 1, node, way))

    def omitted(self, step: Step) -> str:
        """What a walk leaves out below a node, in words."""
        if step.hidden < len(self.children(step.node)):
            return f"… {counted(step.hidden, 'smaller branch', 'smaller branches')}"
        return f"… {self.leaves_below[step.node]:,} leaves"

    def depth_within(self, max_nodes: int) -> int:
        """The greatest depth, but at least 1, down to which there are at most so many nodes."""
        return max(1, int(np.count_nonzero(np.bincount(self.tree.depth).cumsum() <= max_nodes)) - 1)

    # Splits

    def branches(self, node: int) -> list[Branch]:
        """A split's children in order, then any stop. Every row meets exactly one condition."""
        tree = self.tree
        index, missing = tree.feature.item(node), tree.missing.item(node)
        kind, threshold = tree.kind.item(node), tree.threshold.item(node)
        name, column = self.features[index], self.fitted.schema.columns[index]
        left = name, column, missing == Missing.GOES_LEFT
        right = name, column, missing == Missing.GOES_RIGHT
        if kind == Kind.MULTIWAY:
            ways = [Condition(name, column, False, levels=(level,)) for level in column.levels]
        elif kind != Kind.THRESHOLD:
            levels = tuple(column.levels[code] for code in tree.listed_levels(node).tolist())
            if kind == Kind.LISTED_LEFT:
                ways = [Condition(*left, levels=levels), Condition(*right, excluded=levels)]
            else:
                ways = [Condition(*left, excluded=levels), Condition(*right, levels=levels)]
        elif threshold == math.inf:
            ways = [Condition(*left), Condition(*right, levels=())]
        elif column.kind == ColumnKind.BOOLEAN:
            ways = [Condition(*left, levels=(False,)), Condition(*right, levels=(True,))]
        else:
            ways = [Condition(*left, None, threshold), Condition(*right, threshold)]
        if missing == Missing.OWN_BRANCH:
            ways.append(Condition(name, column, True, levels=()))
        branches = list(map(Branch, ways, self.children(node)))
        if kind == Kind.MULTIWAY:
            unseen = Condition(name, column, missing == Missing.STOPS, excluded=column.levels)
            branches.append(Branch(unseen, node))
        elif missing == Missing.STOPS:
            branches.append(Branch(Condition(name, column, True, levels=()), node))
        return branches

    def is_multiway(self, node: int) -> bool:
        return bool(self.tree.kind.item(node) == Kind.MULTIWAY)

    def shows_missing(self, node: int, condition: Condition) -> bool:
        """Whether training rows without a value took this branch, beside rows with one."""
        return condition.missing and self._saw_missing.item(node) and condition.levels != ()

    def predicate(self, node: int, condition: Condition, show_missing: bool = True) -> str:
        """One of a split's conditions, as briefly as is true of all its training rows."""
        bound = condition.above if condition.at_most is None else condition.at_most
        if bound is not None and node not in self._bounds:
            self._bounds[node] = short_threshold(
                condition.column, bound, self._margin.item(node), self._digits, self._padded
            )
        show_missing = show_missing and self.shows_missing(node, condition)
        return condition.predicate(self._bounds.get(node, ""), level_text, show_missing)

    # Statistics

    def numbers(self, values: list[float]) -> list[str]:
        return [number_text(value, self._digits, self._padded) for value in values]

    def rows(self, node: int) -> int:
        return int(self.tree.n_node_samples.item(node))

    def means(self, node: int) -> list[float]:
        means: list[float] = self.tree.values[node].tolist()
        return means

    def positions(self, node: int) -> list[float]:
        """For each output, where the node's mean lies in `mean_ranges`, from 0 to 1."""
        return [
            (mean - low) / (high - low) if high > low else 0.5
            for mean, (low, high) in zip(self.means(node), self.mean_ranges, strict=True)
        ]

    @cached_property
    def mean_ranges(self) -> list[tuple[float, float]]:
        """For each output, the least and the greatest mean of any node."""
        return [(float(means.min()), float(means.max())) for means in self.tree.values.T]

    def shares(self, node: int) -> list[dict[int, float]]:
        """For each output, the share of each class in the node, by the class's number."""
        tree = self.tree
        shares: list[dict[int, float]] = [{} for _ in tree.class_counts]
        records = tree.shares[tree.share_start.item(node) : tree.share_start.item(node + 1)]
        for share, label in records.tolist():
            output, number = self._labels[label]
            shares[output][number] = share
        return shares

    @cached_property
    def _labels(self) -> list[tuple[int, int]]:
        counts = enumerate(self.tree.class_counts)
        return [(output, number) for output, count in counts for number in range(count)]

    def class_table(self, node: int, weighted: bool) -> list[list[float]]:
        """For each output, every class's weight in the node, or its share."""
        scale = self.tree.weighted_n_node_samples.item(node) if weighted else 1.0
        return [
            [scale * shares.get(number, 0.0) for number in range(len(labels))]
            for shares, labels in zip(self.shares(node), self.classes, strict=True)
        ]

    def predictions(self, node: int) -> list[Any]:
        """For each output, what a row that ends at the node is given."""
        if not self.classes:
            return self.means(node)
        outputs = zip(self.classes, self.shares(node), strict=True)
        return [labels[commonest(shares)] for labels, shares in outputs]

    def prediction(self, node: int) -> Any:
        """What `predict` gives at the node: one value, or a list of them for several outputs."""
        predictions = self.predictions(node)
        return predictions[0] if len(predictions) == 1 else predictions


def commonest(shares: dict[int, float]) -> int:
    """The class with the greatest share; the first of equals, as in `predict`."""
    return max(shares, key=shares.__getitem__)
