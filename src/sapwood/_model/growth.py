"""From coded columns to a Tree: what the engine is given, and the calls that run it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import accumulate
from math import frexp
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._core._builder import Builder
from sapwood._core._presort import Columns
from sapwood._core._random import draw_counts, tree_seed
from sapwood._core.fastest import ExactSplitter
from sapwood._model.routes import Shape, choose_routes
from sapwood._model.rules import Rules
from sapwood._model.tree import Tree

__all__ = ["Grower", "Rules", "TrainingSet", "draw_counts", "tree_seed"]

Weights = NDArray[np.float64] | None

_CELLS_PER_SORTING_TASK = 1 << 16


class TrainingSet:
    """Sorted columns with their targets, shared by every tree of a fit. It can be pickled.

    X is float64, dense in any layout or SciPy sparse; NaN is missing. A column with
    `n_levels > 0` holds codes below that number. y is rows x outputs: float64 targets, or int32
    class numbers when `class_counts` is not empty. Rows of weight zero must be left out.
    `rules` and `n_trees` only guide the preparation: any others with the same splitter may grow
    from it too. `each` is the `map` that shares the sorting between threads.
    """

    def __init__(
        self,
        X: Any,
        n_levels: NDArray[np.int32],
        y: NDArray[Any],
        class_counts: tuple[int, ...],
        rules: Rules,
        n_trees: int = 1,
        each: Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]] = map,
    ) -> None:
        self._arguments = X, n_levels, y, class_counts, rules, n_trees
        self.n_rows, self.n_features = X.shape
        if len(y) != self.n_rows:
            raise ValueError(f"X has {self.n_rows} rows, but y has {len(y)}.")
        if len(class_counts) > 1:
            y = y + np.array([0, *accumulate(class_counts[:-1])], np.int32)
        self.y, self.class_counts = np.ascontiguousarray(y), class_counts

        n_labels, lanes = sum(class_counts), ExactSplitter.lanes
        shape = Shape(self.n_rows, self.n_features, y.shape[1], n_labels, n_trees, lanes)
        routes = choose_routes(rules, shape)
        if isinstance(X, np.ndarray):
            X = np.require(X, requirements=["A", "C"] if routes.copies_by_rows else ["A"])
        else:
            X = X.tocsc()
        self.columns = Columns(X, n_levels, routes)
        width = self.n_features
        if each is map or X.size <= _CELLS_PER_SORTING_TASK:
            self.columns.prepare(0, width)
        else:
            step = -(-width * _CELLS_PER_SORTING_TASK // X.size)
            starts = range(0, width, step)
            list(each(lambda first: self.columns.prepare(first, min(first + step, width)), starts))
        self.shape = shape._replace(n_unlisted=self.columns.count_unlisted())

    def __reduce__(self) -> tuple[type[TrainingSet], tuple[Any, ...]]:
        return TrainingSet, self._arguments


class Grower:
    """Grows one tree after another, reusing its working memory. Each thread needs its own.

    `check` is called with the GIL every few milliseconds of work; what it raises ends the growth.
    With `consume` it grows only one tree, and uses up `data` to save memory.
    """

    def __init__(
        self,
        data: TrainingSet,
        rules: Rules,
        check: Callable[[], object] | None = None,
        consume: bool = False,
    ) -> None:
        routes, n_labels = choose_routes(rules, data.shape), data.shape.n_labels
        splitter = ExactSplitter(data.columns, data.y, n_labels, rules, routes, check, consume)
        self._splitter, self._builder, self._rules = splitter, Builder(splitter, rules), rules
        self._shape = data.n_features, data.class_counts
        self._n_rows = data.n_rows
        if consume:
            del data.columns

    def grow(
        self, seed: int, weights: Weights = None, counts: NDArray[np.int32] | None = None
    ) -> Tree:
        """Grow a tree on rows weighted by `weights` times a bootstrap's `counts`."""
        if any(
            per_row is not None and len(per_row) != self._n_rows for per_row in (weights, counts)
        ):
            raise ValueError("weights and counts need one entry for each row.")
        weights, unit = _normalise(weights)
        self._builder.grow(seed, weights, counts)
        tree = Tree(*self._builder.finish(), *self._shape)
        if unit != 1:
            tree.stats["weight"] *= unit
        if self._rules.max_leaf_nodes is None:
            return tree
        return tree.cut(~tree.is_leaf)  # for the depth-first order of nodes

    def root_splits(self, weights: Weights = None) -> list[tuple[int, float, list[int], float]]:
        """Each feature's best split of the root, best first: (feature, threshold, listed, gain).

        The threshold is NaN for a split on levels; `listed` is the codes on a subset's left side.
        Under gain ratio the gain is that ratio, and features below the average gain come last.
        """
        splits = self._splitter.root_splits(_normalise(weights)[0], 0)
        splits.sort(key=lambda split: -split[4])
        if self._rules.criterion != "gain_ratio" or not splits:
            return [split[:4] for split in splits]
        average = sum(split[3] for split in splits) / len(splits)
        splits.sort(key=lambda split: split[3] < average * (1 - 1e-12))
        return [
            (feature, threshold, codes, ratio) for feature, threshold, codes, _, ratio in splits
        ]


def _normalise(weights: Weights) -> tuple[Weights, float]:
    """Weights that the engine's sums cannot overflow or lose, and what 1 of them stands for."""
    if weights is None:
        return None, 1.0
    lightest, heaviest = float(weights.min()), float(weights.max())
    if lightest == heaviest:
        return None, heaviest
    if lightest > 1e-100 and heaviest < 1e100:
        return np.ascontiguousarray(weights), 1.0
    unit = 1.0 if 1e-100 < heaviest < 1e100 else 2.0 ** (frexp(heaviest)[1] - 1)
    return np.where(weights > 0, np.maximum(weights / unit, 1e-250), 0.0), unit
