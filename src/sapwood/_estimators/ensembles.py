"""The public estimators of many trees."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sapwood._estimators.base import Classifier, Regressor, by_output, public
from sapwood._estimators.forest import Forest
from sapwood._estimators.parameters import class_weight
from sapwood._estimators.protocol import learned
from sapwood._estimators.trees import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from sapwood._estimators.parameters import ClassWeight, Columns, Seed


class ForestClassifier(Forest, Classifier):
    _parameters = Classifier._parameters | {
        "class_weight": class_weight(
            *("balanced", "balanced_subsample"),
            meaning="A factor for each class's rows; the words even them in all rows or each draw.",
        )
    }

    def _balances_each_tree(self) -> bool:
        return self.bootstrap and self.class_weight == "balanced_subsample"

    def _class_weight(self) -> ClassWeight:
        if self.class_weight == "balanced_subsample":
            return None if self.bootstrap else "balanced"
        return self.class_weight

    @learned
    def oob_decision_function_(self) -> NDArray[np.float64]:
        """Out-of-bag probabilities, rows x classes (x outputs); NaN for a row that all drew."""
        tables = by_output(self._fitted, self._oob.values)
        if len(tables) == 1:
            return tables[0]
        width = max(table.shape[1] for table in tables)
        return np.dstack([np.pad(table, [(0, 0), (0, width - table.shape[1])]) for table in tables])


class ForestRegressor(Forest, Regressor):
    @learned
    def oob_prediction_(self) -> NDArray[np.float64]:
        """Out-of-bag predictions; NaN for a row that every tree drew."""
        return self._labels(self._fitted, self._oob.values)


@public
class RandomForestClassifier(ForestClassifier):
    """Classification trees grown on bootstraps of the rows, with their probabilities averaged.

    Each node tries a few features drawn at random. After `fit`, see `estimators_`, `classes_`,
    `feature_importances_` and, with `oob_score`, `oob_score_` and `oob_decision_function_`.
    """

    splitter = "best"
    _tree_class = DecisionTreeClassifier

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[[Any, Any], float] = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: ClassWeight = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: Columns = "from_dtype",
    ) -> None:
        self._keep(locals())


@public
class RandomForestRegressor(ForestRegressor):
    """Regression trees grown on bootstraps of the rows, with their predictions averaged.

    After `fit`, see `estimators_`, `feature_importances_` and, with `oob_score`, `oob_score_` and
    `oob_prediction_`.
    """

    splitter = "best"
    _tree_class = DecisionTreeRegressor

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[[Any, Any], float] = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: Columns = "from_dtype",
    ) -> None:
        self._keep(locals())


@public
class ExtraTreesClassifier(ForestClassifier):
    """A forest of classification trees whose thresholds are drawn at random.

    By default every tree sees every row. The attributes are those of `RandomForestClassifier`.
    """

    splitter = "random"
    _tree_class = ExtraTreeClassifier

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | Callable[[Any, Any], float] = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: ClassWeight = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: Columns = "from_dtype",
    ) -> None:
        self._keep(locals())


@public
class ExtraTreesRegressor(ForestRegressor):
    """A forest of regression trees whose thresholds are drawn at random.

    By default every tree sees every row. The attributes are those of `RandomForestRegressor`.
    """

    splitter = "random"
    _tree_class = ExtraTreeRegressor

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | Callable[[Any, Any], float] = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: Columns = "from_dtype",
    ) -> None:
        self._keep(locals())
