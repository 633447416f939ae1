"""The estimators: thin classes that check parameters, code a table and call the engine."""

from sapwood._estimators.arithmetic import best_splits, entropy, gini
from sapwood._estimators.base import ESTIMATORS, Classifier, Estimator, Regressor
from sapwood._estimators.ensembles import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sapwood._estimators.fitted import Fitted, OutOfBag, Sampling
from sapwood._estimators.forest import Forest
from sapwood._estimators.parameters import draw_seed
from sapwood._estimators.planting import out_of_bag_values
from sapwood._estimators.protocol import NotFittedError, Parameterized, not_fitted
from sapwood._estimators.single_tree import SingleTree
from sapwood._estimators.training import Training
from sapwood._estimators.trees import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
    ID3Classifier,
)
from sapwood._estimators.twin import to_sklearn

__all__ = [
    "ESTIMATORS",
    "Classifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "Estimator",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "Fitted",
    "Forest",
    "ID3Classifier",
    "NotFittedError",
    "OutOfBag",
    "Parameterized",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "Regressor",
    "Sampling",
    "SingleTree",
    "Training",
    "best_splits",
    "draw_seed",
    "entropy",
    "gini",
    "not_fitted",
    "out_of_bag_values",
    "to_sklearn",
]
