"""The estimators among scikit-learn's checks and meta-estimators."""

import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, tree
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import sapwood
from sapwood import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier

BOOTSTRAP = "a bootstrap draws a weighted row once where it draws copies separately"


def expected_failures(model):
    """Each is declared by scikit-learn for its own class too, or is input accepted on purpose."""
    if getattr(model, "bootstrap", False):
        kinds = "dense", "sparse"
        return {f"check_sample_weight_equivalence_on_{kind}_data": BOOTSTRAP for kind in kinds}
    return {}


@pytest.mark.filterwarnings("ignore")
def test_check_estimator(model):
    expected = expected_failures(model)
    results = check_estimator(model, expected_failed_checks=expected, on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert failed == {}
    assert sum(r["status"] == "passed" for r in results) > 40


def test_parameters_and_defaults_are_scikit_learns(cart):
    name = type(cart).__name__
    theirs = (getattr(tree, name, None) or getattr(ensemble, name))().get_params()
    assert type(cart)().get_params() == theirs | {"categorical_features": "from_dtype"}


def test_public_attributes_are_scikit_learns(cart, table):
    name = type(cart).__name__
    theirs = (getattr(tree, name, None) or getattr(ensemble, name))().fit(*table)
    cart.fit(*table)
    assert [n for n in dir(theirs) if not n.startswith("_") and not hasattr(cart, n)] == []


def test_help_describes_every_parameter(model):
    for name, parameter in inspect.signature(type(model)).parameters.items():
        assert parameter.annotation is not parameter.empty
        assert f"\n{name} : " in type(model).__doc__


def test_repr_shows_only_what_was_changed():
    assert (
        repr(RandomForestClassifier(5, max_depth=None)) == "RandomForestClassifier(n_estimators=5)"
    )
    assert repr(sapwood.ID3Classifier()) == "ID3Classifier()"


def test_an_unknown_parameter_changes_nothing():
    model = DecisionTreeClassifier()
    with pytest.raises(ValueError, match="'depth'"):
        model.set_params(max_depth=3, depth=3)
    assert model.max_depth is None


def test_the_unfitted_error_is_scikit_learns_and_pickles(model):
    with pytest.raises(NotFittedError, match="fit") as caught:
        model.predict([[0]])
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), NotFittedError)
    assert not hasattr(model, "feature_importances_")


def test_fitting_imports_nothing_optional():
    code = """if True:
        import sys, sapwood
        sapwood.RandomForestClassifier(2).fit([[0], [1]], [0, 1]).score([[0], [1]], [0, 1])
        print(*sys.modules)
    """
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sklearn", "scipy", "pandas", "narwhals", "tqdm", "concurrent"} & set(loaded)


def test_pickles_keep_the_model_and_what_users_attach(model, table, grid):
    model.fit(*table).note = "mine"
    back = pickle.loads(pickle.dumps(model))
    assert_array_equal(back.predict(grid), model.predict(grid))
    assert (back.note, back.get_params()) == ("mine", model.get_params())
    assert not hasattr(clone(model), "n_features_in_")


def test_a_parameter_newer_than_a_pickle_takes_its_default():
    older = DecisionTreeClassifier(max_depth=2)
    del older.ccp_alpha
    assert repr(pickle.loads(pickle.dumps(older))) == "DecisionTreeClassifier(max_depth=2)"


def test_a_subclass_may_have_its_own_parameters(table):
    class Stump(DecisionTreeClassifier):
        def __init__(self, levels=1):
            super().__init__(max_depth=levels)
            self.levels = levels

    assert clone(Stump(2)).fit(*table).get_depth() == 2
    assert repr(Stump(2)) == "Stump(levels=2)"


@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("weighted", [False, True])
def test_scores_are_scikit_learns(table, grid, n_outputs, weighted):
    rng = np.random.default_rng(2)
    y, held_out = (rng.integers(0, 3, (n, n_outputs)).squeeze() for n in (200, 300))
    weights = rng.integers(0, 4, 300) if weighted else None
    model = DecisionTreeRegressor().fit(table[0], y)
    expected = r2_score(held_out, model.predict(grid), sample_weight=weights)
    assert model.score(grid, held_out, weights) == pytest.approx(expected)
    model = DecisionTreeClassifier().fit(table[0], y % 2)
    expected = accuracy_score(held_out % 2, model.predict(grid), sample_weight=weights)
    assert model.score(grid, held_out % 2, weights) == pytest.approx(expected)


def test_r2_of_constant_and_tiny_targets(table):
    X, y = table
    model = DecisionTreeRegressor(max_depth=2)
    assert model.fit(X, y * 2.0**-600).score(X, y * 2.0**-600) == model.fit(X, y).score(X, y)
    constant = np.full(200, 0.7)
    assert model.score(X, constant) == 0
    assert model.fit(X, constant).score(X, constant) == 1


def test_pipeline_search_in_processes(table):
    X, y = table
    pipeline = make_pipeline(StandardScaler(), RandomForestClassifier(5, random_state=0))
    depths = {"randomforestclassifier__max_depth": [1, 4]}
    search = GridSearchCV(pipeline, depths, cv=2, n_jobs=2).fit(X, y)
    best = pipeline.set_params(**search.best_params_)
    assert search.best_score_ == cross_val_score(best, X, y, cv=2).mean()
    assert search.best_score_ == cross_val_score(best, X, y, cv=2, n_jobs=2).mean()


def test_metadata_routing(table):
    X, y = table
    weights = np.random.default_rng(0).random(200)
    model = DecisionTreeRegressor(max_depth=3)
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        model.set_fit_request(sample_weight=True)
    with sklearn.config_context(enable_metadata_routing=True):
        with pytest.raises(ValueError, match="sample_weight"):
            cross_validate(model, X, y, params={"sample_weight": weights})
        model.set_fit_request(sample_weight="w").set_score_request(sample_weight=False)
        scores = cross_validate(model, X, y, params={"w": weights})["test_score"]
    by_hand = [
        model.fit(X[train], y[train], weights[train]).score(X[test], y[test])
        for train, test in KFold().split(X)
    ]
    assert_array_equal(scores, by_hand)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner: ensemble.AdaBoostClassifier(inner, n_estimators=5, random_state=0),
        lambda inner: ensemble.BaggingClassifier(inner, n_estimators=5, random_state=0),
        lambda inner: ensemble.StackingClassifier([("tree", inner)], cv=2),
        lambda inner: CalibratedClassifierCV(inner, cv=2),
    ],
    ids=["AdaBoost", "Bagging", "Stacking", "calibration"],
)
def test_meta_estimators_give_what_they_give_with_their_own_tree(wrap):
    # One continuous feature leaves no ties for the two libraries to break differently.
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 1)).astype(np.float32)
    y = X[:, 0] + rng.normal(size=300) > 0
    ours, theirs = (
        wrap(library.DecisionTreeClassifier(max_depth=1)).fit(X, y) for library in (sapwood, tree)
    )
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))


def test_inspection(table):
    X = table[0]
    model = sapwood.RandomForestRegressor(5, random_state=0).fit(X, X[:, 2])
    assert permutation_importance(model, X, X[:, 2], n_repeats=1).importances_mean.argmax() == 2
    curve = partial_dependence(model, X, [2], grid_resolution=5)
    assert_allclose(curve["average"][0], curve["grid_values"][0], atol=1)


def test_predictions_follow_assigned_classes_and_names(table):
    X, y = table
    labels = np.array(["ash", "elm", "oak"])
    model = sapwood.RandomForestClassifier(5, random_state=0).fit(X, y)
    expected = labels[model.predict(X)]
    model.classes_, model.feature_names_in_ = labels, list("abcd")
    backwards = dict(zip("dcba", X.T[::-1], strict=True))
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(backwards), expected)
    assert_array_equal(model.estimators_[0].classes_, labels)
    with pytest.raises(ValueError, match="sorted"):
        model.classes_ = labels[::-1]


def test_a_subclass_may_set_fitted_attributes(table):
    class Validating(sapwood.DecisionTreeClassifier):
        def fit(self, X, y):
            X, y = sklearn.utils.validation.validate_data(self, X, y)
            self.classes_ = np.unique(y)
            return super().fit(X, y)

    X, y = table
    model = Validating().fit(X, y)
    model.feature_importances_ = "mine"
    assert model.feature_importances_ == "mine"
    model.fit(X[:, :2], y > 0)
    assert model.n_features_in_ == model.n_classes_ == len(model.feature_importances_) == 2


def test_scoring_labels_of_another_type_is_refused(table):
    X, y = table
    for fitted_on, scored_on in (y, y.astype(str)), (y.astype(str), y):
        with pytest.raises(ValueError, match="type that it had in fit"):
            sapwood.DecisionTreeClassifier().fit(X, fitted_on).score(X, scored_on)
