"""Degenerate tables, extreme magnitudes, and sizes at which the engine's integers widen."""

import numpy as np
import pytest
import reference
import run
from random_cases import METHODS, NUMBERS, REGRESSION, TARGETS, WEIGHTS, random_case

import sapwood

nan = np.nan
every_method = pytest.mark.parametrize("method", METHODS, ids="-".join)


def assert_sound(case):
    trees = run.grown(case)
    assert trees == reference.grow(case), case
    for node in (node for nodes in trees for node in nodes):
        sizes = [node["weight"], node["impurity"], node.get("gain", 0)]
        assert np.isfinite([*sizes, *node["value"]]).all() and min(sizes) >= 0, case
    return trees


@every_method
def test_one_row(method):
    for seed in range(20):
        assert all(len(nodes) == 1 for nodes in assert_sound(random_case(*method, seed, n=1)))


@every_method
def test_one_class_or_target(method):
    for seed in range(20):
        case = random_case(*method, seed)
        n_outputs, target = len(case["y"][0]), 0 if "classes" in case else 0.1
        case["y"] = [[target] * n_outputs] * len(case["y"])
        if "classes" in case:
            case["classes"], target = [1] * n_outputs, 1
        for [root] in assert_sound(case):
            assert root["value"] == [target] * n_outputs


@every_method
def test_only_constant_and_empty_columns(method):
    for seed in range(20):
        case = random_case(*method, seed)
        case["X"] = [[[nan, 0.0][(seed + f) % 2] for f in range(len(x))] for x in case["X"]]
        assert all(len(nodes) == 1 for nodes in assert_sound(case))


@every_method
@pytest.mark.parametrize("weights", WEIGHTS)
def test_every_kind_of_weight_with_every_kind_of_target_and_column(method, weights):
    kinds = [{"numbers": [kind]} for kind in NUMBERS]
    kinds += [{"targets": [kind]} for kind in TARGETS if method[0] in REGRESSION]
    for seed, kind in enumerate(kinds):
        assert_sound(random_case(*method, seed, n=11, weights=[weights], **kind))


@pytest.mark.parametrize("criterion", REGRESSION)
@pytest.mark.parametrize("target", [1e-120, 1, 1e150])
@pytest.mark.parametrize("weight", [1e-300, 1e-90, 1e10, 1e90, 1e280])
def test_gain_does_not_depend_on_the_size_of_the_weights(criterion, target, weight):
    model = sapwood.DecisionTreeRegressor(criterion=criterion)
    tree = model.fit([[0], [1]], [target / 4, target], [weight, 2 * weight]).tree_
    assert tree.gain[0] == pytest.approx(tree.impurity[0], rel=1e-9, abs=0)
    assert model.feature_importances_ == [1]


def test_a_row_of_negligible_weight_is_still_fitted():
    X, y = np.arange(6)[:, None], [0, 0.2, 0.5, 0.4, 0.1, 0.3]
    model = sapwood.DecisionTreeRegressor().fit(X, y, [1] * 5 + [1e-20])
    assert model.predict(X).tolist() == y
    assert model.feature_importances_ == [1]


def test_a_tree_as_deep_as_the_table_is_long(engines):
    X, y = np.arange(1200)[:, None], np.arange(1200) % 2
    for engine in engines():
        model = sapwood.DecisionTreeClassifier().fit(X, y)
        assert (model.get_depth(), model.score(X, y)) == (1199, 1), engine


WIDTHS = [255, 256, 257, 65_535, 65_536, 65_537]


def every_value_and_missing(n_values, n_missing):
    return np.random.default_rng(0).permutation(np.r_[np.arange(n_values), [nan] * n_missing])


@pytest.mark.parametrize("n_missing", [0, 2])
@pytest.mark.parametrize("n_values", WIDTHS)
def test_numbers_of_distinct_values(n_values, n_missing, engines):
    x = every_value_and_missing(n_values, n_missing)
    y = np.select([np.isnan(x), x == n_values - 1, x >= 100], [3, 2, 1], 0)
    for engine in engines():
        for model in sapwood.DecisionTreeClassifier(), sapwood.DecisionTreeRegressor():
            tree = model.fit(x[:, None], y).tree_
            assert sorted(tree.n_node_samples[tree.is_leaf]) == sorted(np.bincount(y)), engine
            assert (model.predict(x[:, None]) == y).all(), engine


@pytest.mark.parametrize("n_missing", [0, 2])
@pytest.mark.parametrize("n_levels", WIDTHS)
@pytest.mark.parametrize(
    "kind", ["DecisionTreeClassifier", "DecisionTreeRegressor", "ID3Classifier"]
)
def test_numbers_of_levels(kind, n_levels, n_missing):
    x = every_value_and_missing(n_levels, n_missing)
    y = np.random.default_rng(1).integers(0, 2, len(x))
    y[x == 0], y[(x >= n_levels - 2) | np.isnan(x)] = 0, 1  # a code that wrapped round would show
    model = getattr(sapwood, kind)(categorical_features=[0]).fit(x[:, None], y)
    assert model.get_n_leaves() == (n_levels + bool(n_missing) if kind == "ID3Classifier" else 2)
    assert (model.predict(x[:, None]) == y).all()


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("n_classes", WIDTHS[:3])
def test_numbers_of_classes(criterion, n_classes, engines):
    y = np.random.default_rng(0).permutation(n_classes).repeat(3)
    X = np.arange(len(y))[:, None] // 3
    for engine in engines():
        model = sapwood.DecisionTreeClassifier(criterion=criterion).fit(X, y)
        assert (model.get_n_leaves(), model.score(X, y)) == (n_classes, 1), engine


@every_method
@pytest.mark.parametrize("total", [2**26 - 1, 2**26, 2**26 + 1])
def test_whole_weights_around_the_most_that_are_counted(method, total):
    for seed in range(4):
        case = random_case(*method, seed, n=12, weights=["none"])
        weights = np.random.default_rng(seed).multinomial(total, [1 / 12] * 12)
        assert_sound(case | {"weights": weights.astype(float).tolist()})
