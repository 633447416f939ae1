"""Smaller trees from a larger one: by tighter limits, by cost-complexity and by held-out error."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood._core import _pruning
from sapwood._model.growth import Rules
from sapwood._model.tree import Tree

# Alphas that differ by less than this share differ by rounding alone.
_TIED = 1e-9
# A gain below this share of the sums that it comes from is zero, but for rounding.
_NO_GAIN = 1e-14


def cut_to_limits(tree: Tree, rules: Rules) -> Tree:
    """The tree that `rules` would grow, from one grown under looser limits and no others."""
    keep = _pruning.within_limits(
        tree.nodes,
        tree.stats,
        rules.max_depth or tree.node_count,
        rules.min_samples_split,
        rules.min_impurity_decrease,
    )
    if rules.max_leaf_nodes is not None:
        keep = _pruning.best_first(tree.nodes, tree.stats, keep, rules.max_leaf_nodes)
    return tree.cut(keep)


def prune_to_alpha(tree: Tree, alpha: float) -> Tree:
    """The smallest subtree of least impurity + alpha x leaves. An alpha of zero prunes nothing."""
    if alpha == 0:
        return tree
    # No split gains more than all do, so the cap changes nothing but keeps the profits finite.
    gain = _gains(tree)
    price = _highest_tie(float(min(alpha, gain.sum())))
    return tree.cut(_pruning.profitable(tree.parent, gain - price * _added_leaves(tree)))


def pruning_path(tree: Tree) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The rising alphas at which the pruned tree changes, and its leaves' impurity at each."""
    links = WeakestLinks.of(tree)
    alphas = links.steps()
    whole = _weighted_impurities(tree)[tree.is_leaf].sum()
    return alphas, whole + links.pruned_total(_gains(tree), alphas)


class WeakestLinks(NamedTuple):
    """A tree's splits in the order in which a rising alpha prunes them."""

    tree: Tree
    splits: NDArray[np.intp]
    alphas: NDArray[np.float64]

    @classmethod
    def of(cls, tree: Tree) -> WeakestLinks:
        splits = np.flatnonzero(~tree.is_leaf)
        alphas = _pruning.critical_alphas(tree.parent, _gains(tree), _added_leaves(tree))[splits]
        order = np.argsort(alphas)
        return cls(tree, splits[order], alphas[order])

    def steps(self) -> NDArray[np.float64]:
        """Zero, then the alpha of each group of tied links."""
        alphas = np.append(0.0, self.alphas)
        return alphas.compress(np.append(np.diff(alphas) > _TIED * alphas[1:], True))

    def pruned_total(self, amounts: NDArray[Any], alphas: NDArray[np.float64]) -> NDArray[Any]:
        """For each alpha, the sum of the nodes' `amounts` over the splits that it prunes."""
        n_pruned = np.searchsorted(self.alphas, _highest_tie(alphas), side="right")
        return np.append(0, np.cumsum(amounts[self.splits]))[np.where(alphas > 0, n_pruned, 0)]

    def n_leaves(self, alphas: NDArray[np.float64]) -> NDArray[np.intp]:
        lost: NDArray[np.intp] = self.pruned_total(_added_leaves(self.tree), alphas)
        return self.tree.n_leaves - lost


def prune_to_least_error(tree: Tree, saved: NDArray[np.float64]) -> Tree:
    """The smallest subtree of least error, given the error that each split saves."""
    return tree.cut(_pruning.profitable(tree.parent, saved - _NO_GAIN * np.abs(saved).sum()))


def _highest_tie(alpha: Any) -> Any:
    # Halfway to the nearest that another step of the path can be, so rounding moves no link.
    return alpha * (1 + _TIED / 2)


def _added_leaves(tree: Tree) -> NDArray[np.int32]:
    return np.maximum(tree.n_children - 1, 0)


def _weighted_impurities(tree: Tree) -> NDArray[np.float64]:
    weights = tree.weighted_n_node_samples
    impurities: NDArray[np.float64] = tree.impurity * (weights / weights[0])
    return impurities


def _gains(tree: Tree) -> NDArray[np.float64]:
    return np.where(tree.gain > _NO_GAIN * _weighted_impurities(tree), tree.gain, 0.0)
