"""Out-of-bag permutation importance, against shuffling whole columns and predicting again."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csc_array
from sklearn.base import is_classifier
from tuning_tables import mixed_frame, numeric_table

from sapwood import (
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    oob_importances,
)


def shuffle_and_predict(forest, X, y, weights):
    falls = []
    table = np.asarray(X)
    if not is_classifier(forest):
        centred = y - np.average(y, axis=0, weights=weights)
        variance = np.average(centred**2, axis=0, weights=weights)
    for index, (tree, drawn) in enumerate(zip(forest, forest.estimators_samples_, strict=True)):
        rows = np.setdiff1d(np.flatnonzero(weights), drawn)
        donors = np.random.default_rng([0, index]).permutation(rows)
        errors = []
        for feature in [[], *range(X.shape[1])]:
            shuffled = table[rows]
            shuffled[:, feature] = table[donors][:, feature]
            predicted, actual = (
                v.reshape(len(rows), -1) for v in (tree.predict(shuffled), y[rows])
            )
            if is_classifier(forest):
                misses = (predicted != actual).any(axis=1)
            else:
                misses = ((predicted - actual) ** 2 / variance).mean(axis=1)
            errors.append(np.average(misses, weights=weights[rows]))
        falls.append(np.subtract(errors[1:], errors[0]))
    return np.mean(falls, axis=0)


@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_equals_shuffling_each_column(kind):
    forest = kind(4, random_state=0)
    X, y, weights = mixed_frame(0, is_classifier(forest), 150)
    found = oob_importances(forest.fit(X, y, weights), X, y, weights)
    assert_allclose(found, shuffle_and_predict(forest, X, y, weights), atol=1e-12)
    assert_array_equal(oob_importances(forest.set_params(n_jobs=2), X, y, weights), found)
    assert not np.allclose(oob_importances(forest, X, y, weights, random_state=1), found)

    X, y = numeric_table(1, is_classifier(forest), n_outputs=2)
    found = oob_importances(forest.fit(X, y), X, y)
    assert_allclose(found, shuffle_and_predict(forest, X, y, np.ones(len(y))), atol=1e-12)
    assert_array_equal(oob_importances(forest, csc_array(X), y), found)


def test_a_real_binary_feature_outranks_continuous_noise():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(0, 2, 1000), rng.random((1000, 3))])
    y = (X[:, 0] == 1) ^ (rng.random(1000) < 0.3)
    forest = RandomForestClassifier(30, random_state=0).fit(X, y)
    assert forest.feature_importances_.argmin() == 0
    importances = oob_importances(forest, X, y)
    assert importances[0] > 4 * np.abs(importances[1:]).max()


def test_what_cannot_be_measured_is_refused():
    X, y = numeric_table(0, classify=False)
    forest = RandomForestRegressor(3, random_state=0).fit(X, y)
    for arguments, message in [
        ((forest, X[1:], y[1:]), "rows that the forest was fitted on"),
        ((forest, X[::-1], y[::-1]), "in the same order"),
        ((RandomForestRegressor(3), X, y), "not fitted"),
        ((RandomForestRegressor(3, bootstrap=False).fit(X, y), X, y), "bootstrap=True"),
        ((DecisionTreeRegressor().fit(X, y), X, y), "must be a sapwood forest"),
    ]:
        with pytest.raises(ValueError, match=message):
            oob_importances(*arguments)
