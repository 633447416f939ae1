"""The grid search, against scikit-learn's search around our estimators, which fits every cell."""

import multiprocessing
import pickle
import sys
import weakref
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn import metrics, model_selection
from sklearn.base import clone, is_classifier
from sklearn.linear_model import Ridge
from tuning_tables import mixed_frame, mixed_table, numeric_table, same_trees

import sapwood
from sapwood import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    GridSearchCV,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sapwood._model.growth import Grower, TrainingSet

NESTED = {
    "max_depth": [1, 2, 4, None],
    "min_samples_split": [2, 7, 0.2, 1.0],
    "min_impurity_decrease": [0.0, 0.005, 0.03],
    "max_leaf_nodes": [2, 4, 7, 12, None],
    "ccp_alpha": [0.0, 0.004, 0.02],
    "n_estimators": [1, 2, 4],
}
UNSHARED = {
    "min_samples_leaf": [1, 4],
    "max_features": [1, 1.0],
    "class_weight": [None, "balanced"],
    "categorical_features": ["from_dtype", ["steps", "soil", "shade"]],
    "bootstrap": [True, False],
    "random_state": [3, np.random.RandomState(1)],
}
ESTIMATORS = [
    DecisionTreeClassifier(),
    DecisionTreeClassifier(criterion="entropy", max_features=2, random_state=0),
    DecisionTreeRegressor(criterion="absolute_error", random_state=0),
    DecisionTreeRegressor(monotonic_cst=[0, 1, 0, 0], max_leaf_nodes=9, ccp_alpha=0.01),
    sapwood.ExtraTreeRegressor(random_state=0),
    sapwood.ID3Classifier(),
    sapwood.ID3Classifier(criterion="gain_ratio"),
    RandomForestClassifier(3, class_weight="balanced_subsample", random_state=0),
    RandomForestRegressor(3, max_samples=0.7, random_state=0),
    sapwood.ExtraTreesClassifier(3, random_state=0),
]


def assert_same_search(ours, theirs):
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for name, column in theirs.cv_results_.items():
        if name.startswith("param"):
            assert repr(ours.cv_results_[name]) == repr(column)
        elif not name.endswith("_time"):
            assert_allclose(ours.cv_results_[name], column, rtol=1e-12, atol=1e-14, err_msg=name)
    for name in "best_index_", "best_params_", "n_splits_", "multimetric_":
        assert getattr(ours, name, None) == getattr(theirs, name, None)
    assert getattr(ours, "best_score_", 0) == pytest.approx(getattr(theirs, "best_score_", 0))
    if theirs.refit:
        assert same_trees(ours.best_estimator_, theirs.best_estimator_)


def both_searches(estimator, grid, X, y, fit=None, **options):
    kinds = GridSearchCV, model_selection.GridSearchCV
    return [kind(estimator, grid, **options).fit(X, y, **fit or {}) for kind in kinds]


def random_grid(estimator, rng, n_nested, n_unshared):
    params = estimator.get_params()
    unfit = ["bootstrap"] if params.get("max_samples") else []
    unfit += ["max_features"] if params.get("random_state") is None else []

    def draw(table, count):
        names = [name for name in table if name in params and name not in unfit]
        return {
            str(name): [table[name][at] for at in rng.permutation(len(table[name]))[:2]]
            for name in rng.permutation(names)[:count]
        }

    return draw(NESTED, n_nested) | draw(UNSHARED, n_unshared)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_every_scored_model_is_the_one_that_its_own_fit_gives(estimator):
    rng = np.random.default_rng(0)
    for seed in range(12):
        X, y, weights = mixed_table(seed, is_classifier(estimator))
        weights = weights if seed % 2 else np.ones(len(y))
        train, test = np.arange(70), np.arange(70, 90)
        rows = {name: column[train] for name, column in X.items()}

        def is_its_own_fit(model, X_test, y_test):
            return same_trees(model, clone(model).fit(rows, y[train], weights[train]))  # noqa: B023

        grid = random_grid(estimator, rng, 1 + seed % 4, seed % 3 == 0)
        search = GridSearchCV(estimator, grid, is_its_own_fit, [(train, test)], error_score="raise")
        assert search.fit(X, y, weights).cv_results_["mean_test_score"].all(), grid


@pytest.mark.parametrize("seed", range(len(ESTIMATORS)))
def test_results_equal_scikit_learns_search(seed):
    estimator, rng = ESTIMATORS[seed], np.random.default_rng(seed)
    X, y, weights = mixed_frame(seed, is_classifier(estimator))
    grid = [random_grid(estimator, rng, 2, 1), random_grid(estimator, rng, 1, 0), {}]
    fit = {"sample_weight": weights} if seed % 2 else {}
    assert_same_search(*both_searches(estimator, grid, X, y, fit, cv=3, return_train_score=True))


def test_a_gain_equal_to_the_limit_is_cut_as_a_fit_cuts_it():
    X, y = numeric_table(0, classify=True)
    rows, gains = np.arange(len(y)), np.unique(DecisionTreeClassifier().fit(X, y).tree_.gain)
    grid = {"min_impurity_decrease": np.concatenate([gains, np.nextafter(gains, 1)])}
    count_leaves = {"cv": [(rows, rows)], "scoring": lambda model, X, y: model.get_n_leaves()}
    assert_same_search(*both_searches(DecisionTreeClassifier(), grid, X, y, **count_leaves))


def two_scores(model, X, y):
    return {"leaves": -model.get_n_leaves(), "right": model.score(X, y)}


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": "neg_log_loss"},
        {"scoring": "accuracy", "refit": False},
        {"scoring": ["f1_macro", "roc_auc_ovr"], "refit": "roc_auc_ovr"},
        {"scoring": {"a": "accuracy", "b": metrics.make_scorer(metrics.r2_score)}, "refit": False},
        {"scoring": two_scores, "refit": "right", "return_train_score": True},
        {"refit": lambda results: int(results["std_test_score"].argmax())},
        {"cv": model_selection.ShuffleSplit(2, random_state=0)},
        {"cv": [(list(range(50)), list(range(50, 80))), (np.arange(80) > 30, np.arange(80) < 9)]},
    ],
)
def test_options_mean_what_they_do_in_scikit_learn(options):
    X, y = numeric_table(1, classify=True)
    grid = {"max_depth": [1, 3, None]}
    ours, theirs = both_searches(DecisionTreeClassifier(), grid, X, y, **{"cv": 2} | options)
    assert_same_search(ours, theirs)
    if theirs.refit:
        assert ours.score(X, y) == pytest.approx(theirs.score(X, y))


@pytest.mark.filterwarnings("ignore:The scoring")
def test_groups_sparse_rows_several_outputs_and_scorers_without_weights():
    X, y = numeric_table(2, classify=False, n_outputs=2)
    fit = {"groups": np.arange(80) % 6, "sample_weight": np.arange(80) % 3 + 0.5}
    unweighted = metrics.make_scorer(lambda y, predicted: -np.abs(y - predicted).max())
    options = {
        "cv": model_selection.GroupKFold(3),
        "scoring": {"r2": "r2", "worst": unweighted, "mse": "neg_mean_squared_error"},
        "refit": "mse",
    }
    forest, grid = RandomForestRegressor(random_state=0), {"n_estimators": [1, 3]}
    assert_same_search(*both_searches(forest, grid, csr_array(X), y, fit, **options))


@pytest.mark.parametrize("splitters", [["random", "best"], ["best", "random"]])
def test_a_grid_over_the_splitter_scores_each_as_it_would_alone(splitters):
    X, y = numeric_table(0, classify=False)

    def scores(values):
        search = GridSearchCV(DecisionTreeRegressor(random_state=0), {"splitter": values}, cv=3)
        return search.fit(X, y).cv_results_["mean_test_score"].tolist()

    assert scores(splitters) == scores(splitters[:1]) + scores(splitters[1:])


def count_calls(monkeypatch, owner, name):
    calls, method = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: calls.append(name) or method(*args))
    return calls


def test_each_fold_is_sorted_once_and_each_tree_grown_once(monkeypatch):
    X, y = numeric_table(0, classify=False)
    sorts = count_calls(monkeypatch, TrainingSet, "__init__")
    trees = count_calls(monkeypatch, Grower, "grow")
    grid = {name: values[-2:] for name, values in NESTED.items()} | {"max_features": [1, 2]}
    GridSearchCV(RandomForestRegressor(), grid, cv=3, refit=False).fit(X, y)
    assert (len(sorts), len(trees)) == (3, 3 * 2 * 4)


def test_one_forest_is_held_at_a_time(monkeypatch):
    grown, most_alive, grow = [], [], Grower.grow

    def watched(*args):
        tree = grow(*args)
        grown.append(weakref.ref(tree))
        most_alive.append(sum(each() is not None for each in grown))
        return tree

    monkeypatch.setattr(Grower, "grow", watched)
    grid = {"n_estimators": [2, 5], "max_features": [1, 2]}
    GridSearchCV(RandomForestRegressor(), grid, cv=3).fit(*numeric_table(0, classify=False))
    assert max(most_alive) == 5


def test_without_a_seed_all_cells_and_the_refit_share_one():
    X, y = numeric_table(0, classify=False)
    grid = {"max_depth": [50, None], "min_weight_fraction_leaf": [0.0, 1e-9]}
    search = GridSearchCV(RandomForestRegressor(30, oob_score=True), grid, cv="oob").fit(X, y)
    assert set(search.cv_results_["mean_test_score"]) == {search.best_estimator_.oob_score_}
    assert search.best_estimator_.random_state is None


@pytest.mark.filterwarnings("ignore:oob_score_ leaves out")
@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_oob_scores_are_those_of_each_cell_fitted_alone(kind):
    forest = kind(random_state=0, n_jobs=2)
    X, y, _ = mixed_frame(0, is_classifier(forest))
    grid = {"n_estimators": [2, 12], "max_depth": [2, None], "max_features": [1, 3]}
    results = GridSearchCV(forest, grid, cv="oob").fit(X, y).cv_results_
    for cell, score in zip(results["params"], results["mean_test_score"], strict=True):
        alone = clone(forest).set_params(oob_score=True, **cell).fit(X, y)
        assert score == pytest.approx(alone.oob_score_)


def test_oob_serves_any_scorer_with_weights():
    X, y = numeric_table(0, classify=True)
    weights = np.arange(len(y)) % 3
    forest = RandomForestClassifier(40, oob_score=True, random_state=0)
    search = GridSearchCV(forest, {}, "neg_log_loss", "oob", return_train_score=True)
    results = search.fit(csr_array(X), y, weights).cv_results_
    forest.fit(X, y, weights)
    for part, shares in ("test", forest.oob_decision_function_), ("train", forest.predict_proba(X)):
        loss = metrics.log_loss(y, shares, sample_weight=weights)
        assert results[f"mean_{part}_score"] == pytest.approx([-loss])
    with pytest.raises(ValueError, match="just the X that it is given"):
        search.set_params(scoring=lambda model, X, y: model.score(X[::-1], y[::-1])).fit(X, y)


@pytest.mark.parametrize("estimator", [ESTIMATORS[0], ESTIMATORS[7]], ids=repr)
def test_threads_and_executors_change_nothing(estimator):
    X, y, weights = mixed_table(0, classify=True)
    grid = {"max_depth": [2, None], "criterion": ["gini", "entropy"]}
    search = GridSearchCV(estimator, grid, lambda model, X, y: model.score(X, y), cv=3)
    local = clone(search).fit(X, y, weights)
    threaded = clone(search).set_params(n_jobs=2).fit(X, y, weights)
    assert_same_search(threaded, local)
    assert threaded.best_estimator_.get_params() == local.best_estimator_.get_params()
    processes = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    for executor in ThreadPoolExecutor(3), processes:
        with executor, sapwood.use_executor(executor, n_batches=3):
            assert_same_search(search.fit(X, y, weights), local)
    with sapwood.use_executor(processes), pytest.raises(RuntimeError, match="shutdown"):
        search.set_params(refit=False).fit(X, y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning", "ignore:One or more")
@pytest.mark.parametrize("error_score", [np.nan, -5])
def test_a_failed_fit_gets_the_error_score(error_score):
    X, y = numeric_table(0, classify=False)
    y[0] = -1  # which the first fold does not train on
    grid = {"criterion": ["poisson", "squared_error"], "max_depth": [1, 2]}
    with pytest.warns(UserWarning, match="4 of 12 fits.*poisson"):
        searches = both_searches(DecisionTreeRegressor(), grid, X, y, cv=3, error_score=error_score)
    assert_same_search(*searches)
    with pytest.raises(ValueError, match=r"^criterion='poisson' needs"):
        searches[0].set_params(error_score="raise").fit(X, y)


def test_a_failed_scorer_spoils_only_its_own_score():
    X, y = numeric_table(0, classify=False)
    scoring = {"r2": "r2", "odd": lambda model, X, y: 1 / (model.max_depth - 1)}
    search = GridSearchCV(DecisionTreeRegressor(), {"max_depth": [1, 2]}, scoring, refit="odd")
    with pytest.warns(UserWarning, match="ZeroDivisionError"):
        results = search.fit(X, y).cv_results_
    assert_array_equal(results["mean_test_odd"], [np.nan, 1])
    assert np.isfinite(results["mean_test_r2"]).all()

    with pytest.raises(ValueError, match="No cell has a score"):
        search.set_params(param_grid={"max_depth": [1]}).fit(X, y)
    assert search.cv_results_ is results


def test_data_that_no_fold_can_fit_raises_its_own_error():
    X, y = numeric_table(0, classify=False)
    with pytest.raises(ValueError, match=r"^criterion='poisson' needs"):
        GridSearchCV(DecisionTreeRegressor(criterion="poisson"), {}).fit(X, -y)


def test_the_search_is_an_estimator_to_scikit_learn():
    X, y, _ = mixed_frame(0, classify=True)
    estimator, grid = RandomForestClassifier(3, random_state=0), {"max_depth": [1, 3]}
    ours, theirs = both_searches(estimator, grid, X, y, cv=2)
    assert not hasattr(estimator, "classes_")
    assert is_classifier(ours)
    restored = pickle.loads(pickle.dumps(ours))
    for method in "predict", "predict_proba", "predict_log_proba":
        assert_array_equal(getattr(restored, method)(X), getattr(theirs, method)(X))
    for name in "classes_", "n_features_in_", "feature_names_in_":
        assert_array_equal(getattr(restored, name), getattr(theirs, name))
    nested = [
        model_selection.cross_val_score(search, X, y, cv=2, scoring="neg_log_loss")
        for search in (ours, theirs)
    ]
    assert_array_equal(*nested)

    unfitted = clone(ours).set_params(estimator__n_estimators=2)
    assert (unfitted.estimator.n_estimators, estimator.n_estimators) == (2, 3)
    with pytest.raises(ValueError, match="not fitted"):
        unfitted.predict_proba(X)
    assert not hasattr(GridSearchCV(DecisionTreeRegressor(), {}), "predict_proba")
    with pytest.raises(AttributeError, match="refit=False"):
        ours.set_params(refit=False).fit(X, y).predict(X)


def test_verbose_shows_one_bar(capsys):
    forest = RandomForestRegressor(2, verbose=1)
    GridSearchCV(forest, {"max_depth": [1, 2]}, cv=3, verbose=1).fit(*numeric_table(0, False))
    shown = capsys.readouterr().err
    assert "7/7" in shown
    assert shown.count("\n") == 1


def test_only_other_scorer_names_need_scikit_learn(monkeypatch):
    X, y = numeric_table(0, classify=False)
    monkeypatch.setitem(sys.modules, "sklearn.metrics", None)
    assert GridSearchCV(DecisionTreeRegressor(), {}, "r2").fit(X, y).best_score_ < 1
    with pytest.raises(ValueError, match="needs scikit-learn"):
        GridSearchCV(DecisionTreeRegressor(), {}, "neg_max_error").fit(X, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": Ridge()}, "sklearn.model_selection.GridSearchCV"),
        ({"param_grid": {"depth": [1]}}, "Invalid parameter 'depth'"),
        ({"param_grid": {"max_depth": [1, 2, 0]}}, "max_depth must be"),
        ({"param_grid": {"max_depth": 3}}, "list of at least one value"),
        ({"param_grid": {"max_depth": []}}, "list of at least one value"),
        ({"param_grid": {"criterion": "poisson"}}, "list of at least one value"),
        ({"param_grid": []}, "param_grid must be"),
        ({"param_grid": {"bootstrap": [True, False]}, "cv": "oob"}, "bootstrap=True"),
        ({"estimator": DecisionTreeRegressor(), "cv": "oob"}, "needs a forest"),
        ({"scoring": "r3"}, "r3"),
        ({"scoring": metrics.r2_score}, "make_scorer"),
        ({"scoring": 3}, "scoring must be"),
        ({"scoring": []}, "scoring must be"),
        ({"scoring": ["r2", "neg_max_error"]}, "refit must name"),
        ({"refit": 0.5}, "refit must be"),
        ({"cv": 1}, "cv must be from 2"),
        ({"cv": 81}, "cv must be from 2"),
        ({"cv": 2.5}, "cv must be a number of folds"),
        ({"cv": [([0, 1], [99])]}, "pairs of row indices"),
        ({"cv": [1, 2]}, "pairs of row indices"),
        ({"cv": [([0], [1], [2])]}, "pairs of row indices"),
        ({"cv": iter([])}, "at least one fold"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"error_score": "skip"}, "error_score must be"),
    ],
)
def test_bad_arguments_fail_before_any_fit(options, message, monkeypatch):
    trees = count_calls(monkeypatch, Grower, "grow")
    search = GridSearchCV(**{"estimator": RandomForestRegressor(2), "param_grid": {}} | options)
    with pytest.raises(ValueError, match=message):
        search.fit(*numeric_table(0, classify=False))
    assert not trees


@pytest.mark.parametrize("cv", [3, "oob"])
def test_groups_are_never_silently_ignored(cv):
    X, y = numeric_table(0, classify=False)
    with pytest.raises(ValueError, match="splitter"):
        GridSearchCV(RandomForestRegressor(2), {}, cv=cv).fit(X, y, groups=np.arange(80) % 4)


class Renamed(DecisionTreeRegressor):
    pass


class FitsOnLogs(DecisionTreeRegressor):
    def fit(self, X, y):
        return super().fit(X, np.log1p(np.abs(y)))


class Shallow(RandomForestRegressor):
    def __init__(self, max_depth=1):
        super().__init__(3, max_depth=max_depth, random_state=0)


@pytest.mark.parametrize("subclass", [Renamed, FitsOnLogs, Shallow])
def test_a_subclass_is_searched_as_it_fits(subclass):
    X = np.random.default_rng(0).random((60, 3))
    ours, theirs = (
        search(subclass(), {"max_depth": [1, 3]}, cv=3, pre_dispatch=1, return_train_score=True)
        for search in (GridSearchCV, model_selection.GridSearchCV)
    )
    assert_same_search(ours.fit(X, X.sum(axis=1)), theirs.fit(X, X.sum(axis=1)))
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert type(ours.best_estimator_) is subclass
