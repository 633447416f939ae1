"""to_sklearn: scikit-learn's own code must predict from the twin what we predict."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier

from sapwood import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    RandomForestClassifier,
    RandomForestRegressor,
    to_sklearn,
)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_the_twin_predicts_alike_on_float32(cart, n_outputs):
    rng = np.random.default_rng(0)
    X, new = (
        pd.DataFrame(rng.normal(size=(150, 3)), columns=list("abc")).mask(
            rng.random((150, 3)) < 0.1
        )
        for _ in range(2)
    )
    y = np.column_stack([rng.choice([3, 5, 8], 150), X["a"] > 0])[:, :n_outputs].squeeze()
    twin = pickle.loads(pickle.dumps(to_sklearn(cart.set_params(min_samples_leaf=3).fit(X, y))))
    assert type(twin).__module__.startswith("sklearn.")
    assert type(twin).__name__ == type(cart).__name__
    rounded = new.astype(np.float32)
    assert_array_equal(twin.apply(new), cart.apply(rounded))
    assert_allclose(twin.predict(new), cart.predict(rounded))
    if is_classifier(cart):
        assert_allclose(np.hstack(twin.predict_proba(new)), np.hstack(cart.predict_proba(rounded)))
    assert_allclose(twin.feature_importances_, cart.feature_importances_, atol=1e-9)
    assert clone(twin).fit(X, y).min_samples_leaf == 3


@pytest.mark.parametrize(
    ("model", "X", "why"),
    [
        (DecisionTreeClassifier(), {"soil": ["clay", "sand"]}, "'soil' on its categories"),
        (DecisionTreeClassifier(), {"day": np.array([0, 9], "datetime64[D]")}, "'day'.*times"),
        (RandomForestRegressor(2, bootstrap=False), {"t": [1e9, 1e9 + 1]}, "'t'.*float32"),
        (ID3Classifier(), [[0.5], [1.5]], "multiway"),
    ],
)
def test_what_scikit_learn_cannot_express_is_refused(model, X, why):
    with pytest.raises(ValueError, match=why):
        to_sklearn(model.fit(X, [0, 1]))


def test_shap_values_add_up_to_our_predictions(table, grid):
    shap = pytest.importorskip("shap")
    for model in DecisionTreeRegressor(), RandomForestRegressor(4), RandomForestClassifier(4):
        model.set_params(random_state=0).fit(*table)
        explainer = shap.TreeExplainer(to_sklearn(model))
        total = explainer.shap_values(grid[:20]).sum(axis=1) + explainer.expected_value
        predict = model.predict_proba if is_classifier(model) else model.predict
        assert_allclose(total, predict(grid[:20]), atol=1e-9)
