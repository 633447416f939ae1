"""A tree's error on rows that it has not seen, and what splits and features do to that error."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._core import _held_out
from sapwood._model.tree import Tree


class HeldOut:
    """Coded rows, with their targets (rows x outputs) and weights, to judge trees by.

    An error is one less the score: the share of weight misclassified, or the share of variance
    left unexplained. `units` is what `error_units` gives, or None for classification.
    """

    def __init__(
        self,
        X: Any,
        y: NDArray[Any],
        weights: NDArray[np.float64] | None,
        units: NDArray[np.float64] | None,
    ) -> None:
        self.X = np.ascontiguousarray(X) if isinstance(X, np.ndarray) else X.tocsr()
        self.y = np.ascontiguousarray(y if units is None else y / units, dtype=np.float64)
        self.weights = np.ones(len(y)) if weights is None else weights / weights.max()
        self.units = units

    def savings(self, tree: Tree) -> tuple[NDArray[np.float64], float]:
        """How much error each split saves, and how much the whole tree leaves."""
        ends = np.ascontiguousarray(tree.apply(self.X))
        saved, left = _held_out.errors_saved(tree.parent, ends, self._judge(tree))
        total = self.weights.sum()
        return saved / total, left / total

    def shuffling_costs(
        self, tree: Tree, rows: NDArray[np.intp], donors: NDArray[np.intp]
    ) -> NDArray[np.float64]:
        """For each feature, the rise in error on `rows` when they take its values from `donors`."""
        costs = _held_out.errors_added(tree, self.X, rows, donors, self._judge(tree))
        return costs / float(self.weights[rows].sum())

    def _judge(self, tree: Tree) -> _held_out.Judge:
        if self.units is None:
            classes = _likeliest_classes(tree).astype(np.float64)
            return _held_out.Judge(classes, self.y, self.weights, classify=True)
        return _held_out.Judge(tree.values / self.units, self.y, self.weights, classify=False)


def error_units(
    y: NDArray[np.float64], weights: NDArray[np.float64] | None, if_constant: Any = 1.0
) -> NDArray[np.float64]:
    """For each output, the unit in which squared errors add up to one less the R² on y."""
    if weights is not None:
        y, weights = y[weights > 0], weights[weights > 0] / weights.max()
    shifted = y - y[0]
    reach = np.abs(shifted).max(axis=0)
    shifted /= np.where(reach > 0, reach, 1.0)  # so that tiny squares do not vanish
    shifted -= np.average(shifted, axis=0, weights=weights)
    spread = reach * np.sqrt(np.average(shifted**2, axis=0, weights=weights) * y.shape[1])
    units: NDArray[np.float64] = np.where(spread > 0, spread, if_constant)
    return units


def _likeliest_classes(tree: Tree) -> NDArray[np.int32]:
    """Nodes x outputs: the first class of greatest share, found without a dense table of shares."""
    labels, shares = tree.shares["label"], tree.shares["share"]
    first_labels = np.cumsum((0, *tree.class_counts[:-1]), dtype=np.int32)
    node = np.repeat(np.arange(tree.node_count), np.diff(tree.share_start))
    cell = node * tree.n_outputs + np.searchsorted(first_labels, labels, side="right") - 1
    starts = np.flatnonzero(np.diff(cell, prepend=-1))
    is_greatest = shares == np.maximum.reduceat(shares, starts)[cell]
    likeliest = np.minimum.reduceat(np.where(is_greatest, labels, labels.max()), starts)
    return np.subtract(likeliest.reshape(-1, tree.n_outputs), first_labels)
