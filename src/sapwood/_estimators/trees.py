"""The public estimators of one tree."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sapwood._estimators.base import Classifier, Regressor, public
from sapwood._estimators.parameters import PARAMETERS, choice
from sapwood._estimators.single_tree import SingleTree

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from sapwood._estimators.parameters import ClassWeight, Columns, Seed


@public
class DecisionTreeClassifier(SingleTree, Classifier):
    """A CART tree that predicts classes.

    Each node takes the binary split that most reduces impurity: a threshold on a number or a
    date, or a subset of a category's levels. Missing values go to the side that scores better.
    After `fit`, see `tree_`, `classes_`, `feature_importances_` and `sapwood.export_text`.
    """

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Seed = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: ClassWeight = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: Columns = "from_dtype",
    ) -> None:
        self._keep(locals())


@public
class DecisionTreeRegressor(SingleTree, Regressor):
    """A CART tree that predicts numbers.

    Each node takes the binary split that most reduces the loss, and a leaf predicts its rows'
    weighted mean, or their median under 'absolute_error'. After `fit`, see `tree_`,
    `feature_importances_` and `sapwood.export_text`.
    """

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Seed = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: Columns = "from_dtype",
    ) -> None:
        self._keep(locals())


@public
class ExtraTreeClassifier(DecisionTreeClassifier):
    """A classification tree whose nodes choose among splits drawn at random, one a feature.

    Alone it is a weak model; `ExtraTreesClassifier` averages many.
    """

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "random",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        random_state: Seed = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: ClassWeight = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: Columns = "from_dtype",
    ) -> None:
        self._keep(locals())


@public
class ExtraTreeRegressor(DecisionTreeRegressor):
    """A regression tree whose nodes choose among splits drawn at random, one a feature.

    Alone it is a weak model; `ExtraTreesRegressor` averages many.
    """

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "random",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        random_state: Seed = None,
        min_impurity_decrease: float = 0.0,
        max_leaf_nodes: int | None = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: Columns = "from_dtype",
    ) -> None:
        self._keep(locals())


@public
class ID3Classifier(SingleTree, Classifier):
    """The textbook's tree, with one branch for each value of an attribute.

    Text and category columns are attributes, and so are columns of whole numbers with at most 10
    distinct values; each is used once on a path. Other numbers and dates are split at a threshold
    and may be used again. Missing is a branch of its own. An empty branch and an unseen value
    predict as their parent does, and ties go to the first column. See `sapwood.export_dict`.
    """

    splitter = "multiway"
    max_features = random_state = monotonic_cst = None

    _several_outputs = False
    _small_integers_are_levels = True
    _parameters = PARAMETERS | {
        "criterion": choice(
            *("entropy", "gain_ratio", "gini"),
            meaning="Information gain, C4.5's ratio among gains of at least the mean, or gini.",
        )
    }

    def __init__(
        self,
        *,
        criterion: str = "entropy",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: ClassWeight = None,
        ccp_alpha: float = 0.0,
        categorical_features: Columns = "from_dtype",
    ) -> None:
        self._keep(locals())
