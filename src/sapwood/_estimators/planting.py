"""Growing a forest's trees side by side, and predicting the rows that each left out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood._estimators.fitted import Fitted
from sapwood._model.growth import Grower, Rules, TrainingSet, draw_counts
from sapwood._model.pruning import prune_to_alpha
from sapwood._model.tree import Tree
from sapwood._parallel import checkpoint, even_slices, in_threads, thread_count
from sapwood._table import Targets, class_weights

# Rows times trees that repay the start of a thread.
_WALKS_PER_THREAD = 20_000
# A thread notices Ctrl-C only between blocks, but each block reads every tree anew.
_ROWS_PER_BLOCK = 1 << 16


class Planting(NamedTuple):
    """All that turns a seed into a tree of one forest. It travels to an executor's workers."""

    data: TrainingSet
    rules: Rules
    n_rows: int
    n_draws: int | None  # None without a bootstrap
    weights: NDArray[np.float64] | None
    balanced: tuple[Targets, NDArray[np.int32]] | None  # the classes to even in each bootstrap
    ccp_alpha: float
    n_jobs: int | None

    def grow(
        self, seeds: Sequence[int], advance: Callable[[int], object] | None = None
    ) -> list[Tree]:
        # A thread takes a grower and puts it back, so there are never more growers than threads.
        idle: list[Grower] = []

        def grow_one(seed: int) -> Tree:
            try:
                grower = idle.pop()
            except IndexError:
                grower = Grower(self.data, self.rules, checkpoint)
            tree = grower.grow(seed, *self._sample(seed))
            idle.append(grower)
            if advance:
                advance(1)
            return prune_to_alpha(tree, self.ccp_alpha)

        return in_threads(grow_one, seeds, thread_count(self.n_jobs))

    def _sample(self, seed: int) -> tuple[NDArray[np.float64] | None, NDArray[np.int32] | None]:
        """The weights and the counts of one tree's rows."""
        if self.n_draws is None:
            return self.weights, None
        counts = draw_counts(seed, self.n_rows, self.n_draws)
        if self.balanced is None:
            return self.weights, counts
        drawn: Any = counts * (1.0 if self.weights is None else self.weights)
        evened: Any = class_weights("balanced", *self.balanced, drawn)
        # These weights hold the counts already, and the engine wants every one positive.
        return np.where(evened > 0, evened, evened.max()), (evened > 0).astype(np.int32)


def in_row_blocks(
    function: Callable[[slice], NDArray[Any]], n_rows: int, n_trees: int, n_threads: int
) -> NDArray[Any]:
    """Share rows, not trees, between threads: each row's sum then has one order."""
    n_threads = min(n_threads, n_rows * n_trees // _WALKS_PER_THREAD)
    if n_threads <= 1:
        return function(slice(n_rows))
    blocks = even_slices(n_rows, n_threads * ceil(n_rows / n_threads / _ROWS_PER_BLOCK))
    return np.concatenate(in_threads(function, blocks, n_threads))


def out_of_bag_values(fitted: Fitted, X: Any, n_threads: int = 1) -> NDArray[np.float64]:
    """Each coded training row's mean over the trees that did not draw it; NaN if all did."""
    sampling = fitted.known_sampling()
    rows = X if isinstance(X, np.ndarray) else X.tocsr()
    voters = np.empty((len(fitted.trees), sampling.n_rows), dtype=np.bool_)

    def mark(tree: int) -> None:
        np.equal(sampling.counts(fitted.seeds[tree]), 0, out=voters[tree])

    def predict(block: slice) -> NDArray[np.float64]:
        return fitted.predictor.predict(rows[block], voters[:, block])

    in_threads(mark, range(len(voters)), n_threads)
    return in_row_blocks(predict, sampling.n_rows, len(voters), n_threads)
