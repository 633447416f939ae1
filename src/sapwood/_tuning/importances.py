"""Permutation importance on the rows that each tree of a forest left out."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._estimators import Forest, draw_seed
from sapwood._estimators.parameters import PARAMETERS, check_parameters
from sapwood._model.tree import Tree
from sapwood._parallel import in_threads, thread_count
from sapwood._tuning.samples import Sample


def oob_importances(
    forest: Forest, X: Any, y: Any, sample_weight: Any = None, *, random_state: Any = 0
) -> NDArray[np.float64]:
    """How far a tree's score falls when a feature is shuffled among the rows that it left out.

    The result has one value a feature: the fall in accuracy or R², averaged over the trees. Noise
    comes out near zero, even if it has the many distinct values that `feature_importances_`
    rewards. X and y must be the rows that the forest was fitted on, in the same order.
    `sample_weight` weighs the rows in the score, and `random_state` seeds the shuffles. The work
    runs on the forest's `n_jobs` threads.
    """
    if not isinstance(forest, Forest):
        raise ValueError(
            f"forest must be a sapwood forest, not {type(forest).__name__}. For other models, "
            "use scikit-learn's permutation_importance on held-out rows."
        )
    check_parameters({"random_state": random_state, "n_jobs": forest.n_jobs}, PARAMETERS)
    fitted = forest._fitted
    sampling = fitted.known_sampling()
    held_out = Sample.of(X, y, sample_weight).coded_for(fitted)
    if len(held_out.y) != sampling.n_rows or not _grew_from(
        fitted.trees[0], held_out.X[sampling.counts(fitted.seeds[0]) > 0]
    ):
        raise ValueError(
            f"X must be the {sampling.n_rows} rows that the forest was fitted on, in the same "
            "order. For other rows, use scikit-learn's permutation_importance."
        )
    seed = draw_seed(random_state)

    def costs_in(index: int) -> NDArray[np.float64] | None:
        rows = np.flatnonzero((sampling.counts(fitted.seeds[index]) == 0) & (held_out.weights > 0))
        if len(rows) < 2:
            return None
        donors = np.random.default_rng([seed, index]).permutation(rows)
        return held_out.shuffling_costs(fitted.trees[index], rows, donors)

    costs = in_threads(costs_in, range(len(fitted.trees)), thread_count(forest.n_jobs))
    if not (measured := [of_tree for of_tree in costs if of_tree is not None]):
        raise ValueError(
            "No tree left out two rows to shuffle. Fit the forest with bootstrap=True, and with "
            "more rows or a smaller max_samples if it has that already."
        )
    return np.asarray(sum(measured) / len(measured))


def _grew_from(tree: Tree, X: Any) -> bool:
    """Whether these rows fill the tree's leaves as its training rows did."""
    arrivals = np.bincount(tree.apply(X), minlength=tree.node_count)
    return np.array_equal(arrivals, tree.stats["rows"] * tree.is_leaf)
