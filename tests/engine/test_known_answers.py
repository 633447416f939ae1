"""Published answers on real tables, and what a useless column may cost."""

import numpy as np
import pytest

import sapwood
from sapwood.datasets import load_california_housing, load_iris

HOUSING = load_california_housing()


def leaf_sizes(tree):
    return tree.n_node_samples[tree.is_leaf].tolist()


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_iris_petals(criterion, engines):
    X, y = load_iris(return_X_y=True)
    for _ in engines():
        model = sapwood.DecisionTreeClassifier(criterion=criterion, max_depth=2).fit(X[:, 2:], y)
        tree = model.tree_
        assert tree.feature[~tree.is_leaf].tolist() == [0, 1]
        assert tree.threshold[~tree.is_leaf] == pytest.approx([2.45, 1.75])
        assert leaf_sizes(tree) == [50, 54, 46]
        assert model.score(X[:, 2:], y) == 0.96


def test_california_by_latitude_and_longitude(engines):
    for _ in engines():
        tree = (
            sapwood.DecisionTreeRegressor(max_depth=2)
            .fit(HOUSING.data[:, 6:], HOUSING.target)
            .tree_
        )
        assert tree.threshold[:3] == pytest.approx([37.935, -121.865, 38.915])
        assert leaf_sizes(tree) == [3225, 13881, 2439, 1095]


def test_california_held_out():
    X, X_test, y, y_test = sapwood.train_test_split(
        HOUSING.data, HOUSING.target, test_size=0.1, random_state=42
    )
    tree = sapwood.DecisionTreeRegressor().fit(X, y)
    assert tree.score(X_test, y_test) == pytest.approx(0.64, abs=0.02)
    forest = sapwood.RandomForestRegressor(min_samples_split=3, random_state=0).fit(X, y)
    assert forest.score(X_test, y_test) == pytest.approx(0.81, abs=0.01)
    importances = dict(zip(HOUSING.feature_names, forest.feature_importances_, strict=True))
    expected = {"MedInc": 0.52, "AveOccup": 0.14, "Latitude": 0.09, "Longitude": 0.09}
    assert {name: importances[name] for name in expected} == pytest.approx(expected, abs=0.012)


@pytest.mark.parametrize("family", ["DecisionTree", "RandomForest"])
@pytest.mark.parametrize(
    ("criterion", "n_classes"),
    [("squared_error", 0), ("gini", 2), ("entropy", 2), ("gini", 30), ("entropy", 30)],
)
def test_a_noise_column_or_a_row_identifier_costs_nothing(family, criterion, n_classes):
    kind = getattr(sapwood, family + ("Classifier" if n_classes else "Regressor"))
    size = {"n_estimators": 8} if family == "RandomForest" else {}
    scores = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        rows = rng.permutation(len(HOUSING.target))[:8000]
        X, y = HOUSING.data[rows], HOUSING.target[rows]
        if n_classes:
            y = np.searchsorted(np.sort(y), y) * n_classes // len(y)
        model = kind(criterion=criterion, categorical_features=[8], random_state=seed, **size)
        # The yardstick has a constant column, so that max_features comes to the same number.
        for extra in np.zeros(8000), rng.integers(0, 250, 8000), np.arange(8000):
            table = np.c_[X, extra]
            scores.append(model.fit(table[:3000], y[:3000]).score(table[3000:], y[3000:]))
    constant, noise, identifier = np.reshape(scores, (3, 3)).mean(axis=0)
    assert min(noise, identifier) > constant - 0.01
