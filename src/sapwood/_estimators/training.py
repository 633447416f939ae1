"""A fit's coded data, and the rules that an estimator's parameters come to on that data."""

from __future__ import annotations

from functools import partial
from math import ceil, isqrt
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood._estimators.parameters import WHOLE
from sapwood._limits import MAX_NODES
from sapwood._model.growth import Rules, TrainingSet
from sapwood._parallel import in_threads
from sapwood._table import Schema, Targets

if TYPE_CHECKING:
    from sapwood._estimators.base import Estimator

ALIASES = {"log_loss": "entropy", "friedman_mse": "squared_error"}


class Training(NamedTuple):
    """Every row that `fit` was given, coded. Trees grow on the `kept` ones."""

    schema: Schema
    targets: Targets
    X: Any
    y: NDArray[Any]  # rows x outputs
    weights: NDArray[np.float64] | None  # sample weights times class weights
    kept: NDArray[np.intp] | None  # the rows of positive weight; None for all

    @property
    def n_kept(self) -> int:
        return len(self.y if self.kept is None else self.kept)

    def only_kept(self, rows: Any) -> Any:
        """X, y or the weights without the rows of weight zero."""
        if self.kept is None:
            return rows
        return (rows if isinstance(rows, np.ndarray) else rows.tocsr())[self.kept]

    def sort(self, rules: Rules, n_trees: int = 1, n_threads: int = 1) -> TrainingSet:
        X, y = self.only_kept(self.X), self.only_kept(self.y)
        each = map if n_threads == 1 else partial(in_threads, n_threads=n_threads)
        n_levels, class_counts = self.schema.n_levels, self.targets.class_counts
        return TrainingSet(X, n_levels, y, class_counts, rules, n_trees, each)


def resolve_rules(model: Estimator, training: Training, lone: bool) -> Rules:
    """Turn checked parameters into counts that fit the engine's integers."""
    n_rows, n_features = training.n_kept, training.schema.n_features
    criterion: Any = ALIASES.get(model.criterion, model.criterion)
    if criterion == "poisson":
        _check_counts(training.only_kept(training.y))
    max_features = _feature_count(model.max_features, n_features)
    return Rules(
        criterion,
        model.splitter,
        max_features,
        column_order=lone and model.random_state is None and max_features == n_features,
        max_depth=_at_most(model.max_depth, MAX_NODES),
        min_samples_split=max(2, min(_row_count(model.min_samples_split, n_rows), n_rows + 1)),
        min_samples_leaf=min(_row_count(model.min_samples_leaf, n_rows), n_rows),
        min_weight_fraction_leaf=float(model.min_weight_fraction_leaf),
        max_leaf_nodes=_at_most(model.max_leaf_nodes, MAX_NODES),
        min_impurity_decrease=float(model.min_impurity_decrease),
        monotonic=_directions(model.monotonic_cst, training),
    )


def _at_most(limit: int | None, most: int) -> int | None:
    return None if limit is None else min(int(limit), most)


def _row_count(limit: float, n_rows: int) -> int:
    return int(limit) if isinstance(limit, WHOLE) else ceil(limit * n_rows)


def _feature_count(max_features: float | str | None, n_features: int) -> int:
    if max_features is None:
        return n_features
    if isinstance(max_features, str):
        return isqrt(n_features) if max_features == "sqrt" else max(1, n_features.bit_length() - 1)
    if isinstance(max_features, WHOLE):
        return min(int(max_features), n_features)
    return max(1, int(max_features * n_features))


def _check_counts(y: NDArray[np.float64]) -> None:
    if y.min() < 0 or not y.any(axis=0).all():
        raise ValueError(
            "criterion='poisson' needs a y that is never negative and not all zero; "
            "use 'squared_error' for other targets."
        )


def _directions(monotonic_cst: Any, training: Training) -> tuple[int, ...] | None:
    if monotonic_cst is None:
        return None
    schema, targets = training.schema, training.targets
    directions = tuple(map(int, monotonic_cst))
    if len(directions) != schema.n_features:
        raise ValueError(
            f"monotonic_cst has {len(directions)} entries, but X has {schema.n_features} "
            "features; give -1, 0 or 1 for each."
        )
    if targets.n_outputs > 1 or sum(targets.class_counts) > 2:
        raise ValueError(
            "monotonic_cst needs a y with one output and at most two classes; set it to None."
        )
    for feature in np.flatnonzero(schema.n_levels).tolist():
        if directions[feature]:
            raise ValueError(
                f"monotonic_cst must be 0 for column {schema.name_of(feature)!r}, "
                "because its levels have no order."
            )
    return directions if any(directions) else None


def check_nothing_is_new(training: Training) -> None:
    """Refuse levels that a schema from an earlier fit has no code for."""
    for feature in np.flatnonzero(training.schema.n_levels).tolist():
        if (training.only_kept(training.X[:, [feature]]) < 0).sum():
            raise ValueError(
                f"Column {training.schema.name_of(feature)!r} has a level that the trees kept "
                "by warm_start never saw; set warm_start=False."
            )
