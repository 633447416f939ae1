"""What the estimators of one tree share."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sapwood._estimators.base import Estimator
from sapwood._estimators.fitted import Fitted
from sapwood._estimators.parameters import draw_seed
from sapwood._estimators.protocol import learned
from sapwood._estimators.training import Training, resolve_rules
from sapwood._model.growth import Grower, Rules, TrainingSet
from sapwood._model.pruning import prune_to_alpha, pruning_path
from sapwood._model.tree import Tree
from sapwood._parallel import checkpoint


class PruningPath(dict[str, NDArray[np.float64]]):
    """Two arrays, by key or by attribute, with an entry for each tree that pruning can give."""

    @property
    def ccp_alphas(self) -> NDArray[np.float64]:
        """The least `ccp_alpha` that gives each tree, rising."""
        return self["ccp_alphas"]

    @property
    def impurities(self) -> NDArray[np.float64]:
        """The weighted mean impurity of each tree's leaves."""
        return self["impurities"]


class SingleTree(Estimator):
    cv_results_: dict[str, NDArray[Any]]  # only on a tree that `prune_cv` returned

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree, and return the estimator.

        X is an array, a data frame, a list of rows, a dict of columns or a sparse matrix, and may
        hold text, dates and gaps. A row of weight k counts as k rows in every impurity and
        prediction. The data is always checked, whatever `check_input` says.
        """
        training = self._prepare(X, y, sample_weight)
        return self._adopt(self._grow(training, self._seed()))

    def _adopt(self, fitted: Fitted) -> Self:
        vars(self).pop("cv_results_", None)
        return super()._adopt(fitted)

    def _seed(self) -> int:
        # The default tree draws nothing, so it leaves NumPy's global generator alone.
        if self.random_state is None and self.max_features is None and self.splitter != "random":
            return 0
        return draw_seed(self.random_state)

    def _rules(self, training: Training) -> Rules:
        return resolve_rules(self, training, lone=True)

    def _grow(self, training: Training, seed: int, data: TrainingSet | None = None) -> Fitted:
        rules, weights = self._rules(training), training.only_kept(training.weights)
        grower = Grower(data or training.sort(rules), rules, checkpoint, consume=data is None)
        tree = prune_to_alpha(grower.grow(seed, weights), self.ccp_alpha)
        return Fitted(training.schema, training.targets, (tree,), (seed,), rules.max_features)

    def cost_complexity_pruning_path(
        self, X: Any, y: Any, sample_weight: Any = None
    ) -> PruningPath:
        """Grow an unpruned tree and list its `ccp_alphas` and `impurities`, down to the root alone.

        The estimator is left as it was.
        """
        from copy import deepcopy

        # The copy has its own generator, so a later fit grows the tree that is described here.
        unpruned = deepcopy(self._twin(ccp_alpha=0.0))
        alphas, impurities = pruning_path(unpruned.fit(X, y, sample_weight).tree_)
        return PruningPath(ccp_alphas=alphas, impurities=impurities)

    @property
    def tree_(self) -> Tree:
        """The nodes, as read-only arrays: `feature`, `threshold`, `children_left`, `value`, ..."""
        return self._fitted.trees[0]

    @learned
    def max_features_(self) -> int:
        """The number of features that `max_features` came to."""
        return self._fitted.max_features

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return self.tree_.n_leaves

    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.intp]:
        """The index in `tree_` of the node at which each row ends."""
        fitted = self._fitted
        return fitted.predictor.apply(fitted.schema.encode(X))[:, 0]

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """A SciPy CSR matrix, rows x nodes, with a 1 for each node that a row passes."""
        fitted = self._fitted
        return fitted.trees[0].decision_path(fitted.schema.encode(X))

    def _repr_html_(self) -> str | None:
        """A notebook draws a fitted tree, and falls back on `repr` for None."""
        from sapwood._export import notebook_html

        return notebook_html(self) if self._is_fitted else None
