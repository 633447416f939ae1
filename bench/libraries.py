"""Each library behind scikit-learn's `fit` and `predict`, configured for the same work."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np


class Unsupported(Exception):
    """The library cannot do this work."""


def is_forest(estimator: str) -> bool:
    return estimator.startswith(("RandomForest", "ExtraTrees"))


def is_classifier(estimator: str) -> bool:
    return estimator.endswith("Classifier")


def sapwood(estimator: str, **params: Any) -> Any:
    return getattr(import_module("sapwood"), estimator)(**params)


def scikit_learn(estimator: str, **params: Any) -> Any:
    module = import_module("sklearn.ensemble" if is_forest(estimator) else "sklearn.tree")
    return getattr(module, estimator)(**params)


def id3(estimator: str) -> Any:
    return import_module("id3").Id3Estimator()


class Peer:
    """A library whose parameters have other names. A tree is its forest of one, on every row."""

    def __init__(self, estimator: str, **params: Any) -> None:
        self.classifier, self.forest = is_classifier(estimator), is_forest(estimator)
        self.params = params
        self.n_trees = params.get("n_estimators", 1)
        self.max_depth = params.get("max_depth")
        self.max_features = "sqrt" if self.classifier and self.forest else None
        self.model: Any = None

    def predict(self, X: Any) -> Any:
        return self.predict_proba(X).argmax(axis=1) if self.classifier else self.mean(X)

    def predict_proba(self, X: Any) -> Any:
        shares = self.mean(X)
        return np.column_stack([1 - shares, shares]) if shares.ndim == 1 else shares

    def mean(self, X: Any) -> Any:
        return self.model.predict(X)


class OneDAL(Peer):
    def __init__(self, estimator: str, binned: bool = True, **params: Any) -> None:
        super().__init__(estimator, **params)
        self.binned = binned

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> OneDAL:
        from sklearnex.ensemble import RandomForestClassifier, RandomForestRegressor

        self.model = (RandomForestClassifier if self.classifier else RandomForestRegressor)(
            **{"n_estimators": 1, "n_jobs": 1} | self.params,
            bootstrap=self.forest,
            max_features=self.max_features,
            max_bins=256 if self.binned else len(y),
        ).fit(X, y, sample_weight)
        if not hasattr(self.model, "_onedal_estimator"):
            raise Unsupported("falls back to scikit-learn")
        return self

    def predict(self, X: Any) -> Any:
        return self.model.predict(X)

    def predict_proba(self, X: Any) -> Any:
        return self.model.predict_proba(X)


class YDF(Peer):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> YDF:
        import ydf

        columns = {"x": X, "y": y} | ({} if sample_weight is None else {"w": sample_weight})
        self.model = ydf.RandomForestLearner(
            label="y",
            weights=None if sample_weight is None else "w",
            task=ydf.Task.CLASSIFICATION if self.classifier else ydf.Task.REGRESSION,
            num_trees=self.n_trees,
            bootstrap_training_dataset=self.forest,
            num_candidate_attributes=int(np.sqrt(X.shape[1])) if self.max_features else -1,
            max_depth=self.max_depth + 1 if self.max_depth else -1,  # it counts the root
            min_examples=1,
            winner_take_all=False,
            compute_oob_performances=False,
            num_threads=1,
        ).train(columns, verbose=0)
        return self

    def mean(self, X: Any) -> Any:
        try:
            return self.model.predict({"x": X}, num_threads=1)
        except ValueError:  # its quick engine refuses very large trees
            return self.model.predict({"x": X}, num_threads=1, use_slow_engine=True)


class Biosphere(Peer):
    """It only regresses, but on labels 0 and 1 squared error ranks splits as gini does."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Biosphere:
        from biosphere import DecisionTree, RandomForest

        if self.classifier and y.max() > 1:
            raise Unsupported("takes two classes at most")
        if sample_weight is not None or np.isnan(X[:1000]).any():
            raise Unsupported("takes no weights or gaps")
        kind = partial(RandomForest, self.n_trees, n_jobs=1) if self.forest else DecisionTree
        self.model = kind(max_depth=self.max_depth, max_features=self.max_features)
        self.model.fit(X, y.astype(np.float64, copy=False))
        return self


def count_nodes(model: Any) -> int | None:
    if isinstance(model, YDF):
        return model.model.num_nodes()
    model = model.model if isinstance(model, Peer) else model
    try:
        return sum(tree.tree_.node_count for tree in getattr(model, "estimators_", [model]))
    except AttributeError:  # biosphere and the ID3 package do not say
        return None


class Library(NamedTuple):
    distribution: str
    module: str
    make: Callable[..., Any]


LIBRARIES = {
    "sapwood": Library("sapwood", "sapwood", sapwood),
    "scikit-learn": Library("scikit-learn", "sklearn", scikit_learn),
    "oneDAL": Library("scikit-learn-intelex", "sklearnex", OneDAL),
    "oneDAL-unbinned": Library("scikit-learn-intelex", "sklearnex", partial(OneDAL, binned=False)),
    "YDF": Library("ydf", "ydf", YDF),
    "biosphere": Library("biosphere", "biosphere", Biosphere),
    "id3": Library("decision-tree-id-fork", "id3", id3),
}
