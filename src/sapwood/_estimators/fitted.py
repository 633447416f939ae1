"""All that a fit learns, in one record. A fitted estimator is its parameters and one of these."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood._core.fastest import Predictor
from sapwood._model.growth import draw_counts
from sapwood._model.tree import Tree
from sapwood._table import Schema, Targets


class Sampling(NamedTuple):
    """How a forest's trees draw from the training rows."""

    n_rows: int
    kept: NDArray[np.intp] | None  # the rows of positive weight, rising; None for all
    n_draws: int | None  # None without a bootstrap

    def counts(self, seed: int) -> NDArray[np.int32]:
        """How often the tree with this seed drew each training row; 0 is out of bag."""
        n_kept = self.n_rows if self.kept is None else len(self.kept)
        if self.n_draws is None:
            drawn = np.ones(n_kept, dtype=np.int32)
        else:
            drawn = draw_counts(seed, n_kept, self.n_draws)
        if self.kept is None:
            return drawn
        counts = np.zeros(self.n_rows, dtype=np.int32)
        counts[self.kept] = drawn
        return counts

    def matches(self, other: Sampling | None) -> bool:
        return other is not None and all(map(np.array_equal, self, other))  # type: ignore[arg-type]


class OutOfBag(NamedTuple):
    """What the trees that did not draw a training row make of it."""

    values: NDArray[np.float64]  # as `Predictor.predict` gives them; NaN if every tree drew the row
    score: float


class _Fields(NamedTuple):
    schema: Schema
    targets: Targets
    trees: tuple[Tree, ...]
    seeds: tuple[int, ...]  # 64 bits, one a tree
    max_features: int
    sampling: Sampling | None = None  # of a forest, and its members, if all drew in one way
    out_of_bag: OutOfBag | None = None


class Fitted(_Fields):
    """It never changes: `_replace` makes another."""

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.trees)

    def known_sampling(self) -> Sampling:
        if self.sampling is None:
            raise ValueError(
                "This forest's trees drew from different rows, or in different ways (through "
                "warm_start, or trees added to estimators_), so their out-of-bag rows are "
                "unknown. Fit it afresh, with warm_start=False."
            )
        return self.sampling
