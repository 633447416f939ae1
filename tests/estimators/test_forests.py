"""A forest against its own trees: averages, bootstraps, out-of-bag rows and warm starts."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.metrics import accuracy_score, mean_absolute_error, r2_score

from sapwood import DecisionTreeRegressor, RandomForestClassifier, RandomForestRegressor


def values(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def mean_of(trees, X):
    return np.mean([values(tree, X) for tree in trees], axis=0)


def test_a_forest_is_the_mean_of_its_trees(forest, table, grid):
    forest.set_params(min_samples_leaf=5).fit(*table)
    assert_allclose(values(forest, grid), mean_of(forest, grid))
    assert_array_equal(forest.apply(grid).T, [tree.apply(grid) for tree in forest])
    assert_allclose(
        forest.feature_importances_, np.mean([t.feature_importances_ for t in forest], 0)
    )
    paths, starts = forest.decision_path(grid)
    assert (paths[:, starts[2] : starts[3]] != forest[2].decision_path(grid)).nnz == 0


def test_probabilities_sum_to_one_and_match_predict(table):
    X, y = table
    model = RandomForestClassifier(15, min_samples_leaf=7, random_state=0).fit(X, y.astype(str))
    shares = model.predict_proba(X)
    assert_allclose(shares.sum(axis=1), 1, rtol=1e-12)
    assert_array_equal(model.predict(X), model.classes_[shares.argmax(axis=1)])
    assert_array_equal(model[0].classes_, model.classes_)


def test_importances_without_splits():
    model = RandomForestClassifier(3).fit(np.ones((6, 2)), [0, 1] * 3)
    assert_array_equal(model.feature_importances_, [0, 0])


@pytest.mark.parametrize(("max_samples", "n_draws"), [(None, 150), (0.5, 75), (1.5, 225), (9, 9)])
def test_each_tree_is_its_sample_refitted(forest, table, grid, max_samples, n_draws):
    X, y = table
    weights = np.arange(200) % 4
    forest.set_params(max_samples=max_samples).fit(X, y, weights)
    for tree, rows in zip(forest, forest.estimators_samples_, strict=True):
        assert len(rows) == n_draws
        assert weights[rows].all()
        refitted = clone(tree).fit(X, y, weights * np.bincount(rows, minlength=200))
        assert_allclose(values(refitted, grid), values(tree, grid))


@pytest.mark.parametrize("bootstrap", [True, False])
def test_balanced_subsample_evens_each_trees_classes(table, bootstrap):
    model = RandomForestClassifier(4, class_weight="balanced_subsample", bootstrap=bootstrap)
    model.fit(*table, sample_weight=np.arange(200) % 4)
    for tree, rows in zip(model, model.estimators_samples_, strict=True):
        assert_allclose(tree.tree_.value[0], 1 / 3)
        assert tree.tree_.n_node_samples[0] == len(set(rows))


@pytest.mark.parametrize("container", [np.asarray, sparse.csc_array])
def test_out_of_bag_rows_are_predicted_by_the_trees_that_left_them_out(forest, table, container):
    X, y = table
    weights = np.arange(200) % 4
    with pytest.warns(UserWarning, match="n_estimators"):
        forest.set_params(oob_score=True).fit(container(X), y, weights)
    left_out = [~np.isin(np.arange(200), rows) for rows in forest.estimators_samples_]
    each = np.array([values(tree, X) for tree in forest])
    each[~np.array(left_out)] = np.nan
    expected = np.ma.masked_invalid(each).mean(axis=0).filled(np.nan)
    scored = np.any(left_out, axis=0) & (weights > 0)
    if is_classifier(forest):
        found = forest.oob_decision_function_
        score = accuracy_score(y[scored], expected[scored].argmax(axis=1))
    else:
        found, score = forest.oob_prediction_, r2_score(y[scored], expected[scored])
    assert_allclose(found, expected)
    assert forest.oob_score_ == pytest.approx(score)


def test_out_of_bag_with_a_function_and_several_outputs(table):
    X, y = table
    Y = np.column_stack([y, y > 0])
    model = RandomForestRegressor(30, oob_score=mean_absolute_error, random_state=0).fit(X, Y)
    assert model.oob_score_ == mean_absolute_error(Y, model.oob_prediction_)
    model = RandomForestClassifier(30, oob_score=True, random_state=0).fit(X, Y)
    assert model.oob_score_ == (model.oob_decision_function_.argmax(1) == Y).all(1).mean()
    assert not hasattr(model.set_params(oob_score=False).fit(X, Y), "oob_score_")


def test_warm_start_grows_the_same_forest(forest, table, grid):
    whole = clone(forest).set_params(n_estimators=30, oob_score=True).fit(*table)
    first = forest.set_params(warm_start=True).fit(*table)[0].tree_
    forest.set_params(n_estimators=30, oob_score=True).fit(*table)
    assert forest[0].tree_ is first
    assert_array_equal(values(forest, grid), values(whole, grid))
    assert forest.oob_score_ == whole.oob_score_
    with pytest.warns(UserWarning, match="n_estimators"):
        forest.fit(*table)
    with pytest.raises(ValueError, match="n_estimators"):
        forest.set_params(n_estimators=29).fit(*table)


def test_warm_start_on_other_rows_keeps_levels_and_classes():
    model = RandomForestClassifier(1, bootstrap=False, warm_start=True)
    model.fit({"soil": ["clay", "loam", "sand"]}, ["a", "b", "c"])
    model.set_params(n_estimators=2).fit({"soil": ["loam", "sand"]}, ["b", "c"])
    assert_array_equal(model.predict_proba({"soil": ["loam", "sand"]}), np.eye(3)[1:])
    assert not hasattr(model, "estimators_samples_")
    model.set_params(n_estimators=3)
    with pytest.raises(ValueError, match="class"):
        model.fit({"soil": ["clay"]}, ["d"])
    with pytest.raises(ValueError, match="soil"):
        model.fit({"soil": ["peat"]}, ["a"])
    with pytest.raises(ValueError, match="out-of-bag"):
        model.set_params(bootstrap=True, oob_score=True).fit({"soil": ["clay"]}, ["a"])
    assert len(model) == 2


def test_warm_start_uses_a_column_that_was_empty():
    model = RandomForestRegressor(1, bootstrap=False, warm_start=True)
    model.fit({"late": [None, None]}, [0, 0])
    model.set_params(n_estimators=2).fit({"late": [1, 2]}, [0, 8])
    assert_array_equal(model.predict({"late": [1, 2]}), [0, 4])


def test_predictions_follow_edits_of_the_list(forest, table, grid):
    X, y = table
    other = clone(forest).set_params(random_state=1).fit(X[:99], y[:99])
    samples = forest.fit(X, y).estimators_samples_
    trees = forest.estimators_
    forest.estimators_ = trees[1:3]
    assert_allclose(values(forest, grid), mean_of(trees[1:3], grid))
    assert_array_equal(forest.estimators_samples_, samples[1:3])
    forest.estimators_.extend(other.estimators_)
    del forest.estimators_[0]
    forest.estimators_[0].fit(X[:50], y[:50])
    expected = mean_of([trees[2], *other], grid)
    assert_allclose(values(forest, grid), expected)
    assert_allclose(values(pickle.loads(pickle.dumps(forest)), grid), expected)
    assert len(forest.fit(X, y).estimators_) == forest.n_estimators


def test_a_forest_can_be_made_of_fitted_trees(table, grid):
    trees = [DecisionTreeRegressor(max_depth=depth).fit(*table) for depth in (1, 2)]
    forest = RandomForestRegressor()
    forest.estimators_ = []
    forest.estimators_.extend(trees)
    assert_allclose(pickle.loads(pickle.dumps(forest)).predict(grid), mean_of(trees, grid))


def test_trees_that_do_not_belong_together_are_refused(table):
    X, y = table
    forest = RandomForestClassifier(2).fit(X, y)
    own = forest.estimators_[0]
    strangers = clone(own).fit(X[:, :2], y), clone(own).fit(X, y + 1), DecisionTreeRegressor(), None
    for stranger in strangers:
        with pytest.raises(ValueError, match="estimators_"):
            forest.estimators_ = [own, stranger]
    forest.estimators_.clear()
    with pytest.raises(ValueError, match="estimators_"):
        forest.predict(X)


def test_verbose_shows_a_bar(table, capsys):
    RandomForestRegressor(7).fit(*table)
    assert capsys.readouterr() == ("", "")
    RandomForestRegressor(7, verbose=1, n_jobs=2).fit(*table)
    assert "7/7" in capsys.readouterr().err
