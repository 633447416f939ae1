"""From coded columns to a Tree: what the engine is given, and the calls that run it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood._model.tree import Tree


class Rules(NamedTuple):
    """How to grow a tree, with every parameter checked and every fraction of rows resolved."""

    criterion: Literal[
        "gini", "entropy", "gain_ratio", "squared_error", "poisson", "absolute_error"
    ]
    splitter: Literal["best", "random", "multiway"]
    max_features: int
    column_order: bool  # ties between features go to the first column, not to a drawn one
    max_depth: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_weight_fraction_leaf: float = 0.0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    monotonic: tuple[int, ...] | None = None  # of the prediction, or of the second class's share


class TrainingSet:
    """Sorted columns with their targets, shared by every tree of a fit. It can be pickled.

    X is float64, dense in any layout or SciPy sparse; NaN is missing. A column with
    `n_levels > 0` holds codes below that number. y is rows x outputs: float64 targets, or int32
    class numbers when `class_counts` is not empty. Rows of weight zero must be left out.
    `each` is the `map` that shares the sorting between threads.
    """

    def __init__(
        self,
        X: Any,
        n_levels: NDArray[np.int32],
        y: NDArray[Any],
        class_counts: tuple[int, ...],
        rules: Rules,
        each: Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]] = map,
    ) -> None: ...


class Grower:
    """Grows one tree after another, reusing its working memory. Each thread needs its own.

    `check` is called with the GIL every few milliseconds of work; what it raises ends the growth.
    """

    def __init__(
        self, data: TrainingSet, rules: Rules, check: Callable[[], object] | None = None
    ) -> None: ...

    def grow(
        self,
        seed: int,
        weights: NDArray[np.float64] | None = None,
        counts: NDArray[np.int32] | None = None,
    ) -> Tree:
        """Grow a tree on rows weighted by positive `weights` times a bootstrap's `counts`."""

    def root_splits(
        self, weights: NDArray[np.float64] | None = None
    ) -> list[tuple[int, float, list[int], float]]:
        """Each feature's best split of the root, best first: (feature, threshold, listed, gain).

        The threshold is NaN for a split on levels; `listed` is the codes on a subset's left side.
        """


def grow_tree(data: TrainingSet, rules: Rules, seed: int, weights: Any) -> Tree:
    """Grow a lone tree, using up `data` to save memory."""


def tree_seed(forest_seed: int, index: int) -> int:
    """The 64-bit seed of a forest's tree."""


def draw_counts(seed: int, n_rows: int, n_draws: int) -> NDArray[np.int32]:
    """The bootstrap of the tree with this seed: how often each row is drawn."""
