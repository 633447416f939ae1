"""Tables that are large, wide or odd enough to reach the limits of each route."""

import numpy as np
import pytest
import run
from plain_trees import contents
from random_cases import random_case

from sapwood import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreesClassifier

TWIG_METHODS = [
    (criterion, splitter)
    for criterion in ("squared_error", "gini", "entropy")
    for splitter in ("best", "random")
]
UNLIMITED = dict.fromkeys(["max_depth", "max_leaf_nodes", "min_impurity_decrease", "monotonic_cst"])


def assert_one_tree(fit, engines):
    shipped = contents(fit())
    for engine in engines():
        assert contents(fit()) == shipped, engine


def as_arrays(case):
    return case | {name: np.array(case[name]) for name in case.keys() & {"X", "y", "weights"}}


@pytest.mark.parametrize("method", TWIG_METHODS, ids="-".join)
def test_a_tree_of_several_boughs(method, engines):
    for seed, categories in enumerate([0, 0.5]):
        case = random_case(*method, seed, n=9000, width=3, categories=categories, **UNLIMITED)
        case = as_arrays(case)
        assert_one_tree(lambda case=case: run.fit(case), engines)


@pytest.mark.parametrize("method", TWIG_METHODS, ids="-".join)
@pytest.mark.parametrize("numbers", [["binary", "tied"], ["mostly least", "rounded", "constant"]])
def test_wide_tables(method, numbers, engines):
    for seed, n in enumerate([60, 140, 600]):
        case = random_case(
            *method, seed, n=n, width=70, categories=0, numbers=numbers, weights=["none", "whole"]
        )
        case = as_arrays(case)
        assert_one_tree(lambda case=case: run.fit(case), engines)


@pytest.mark.parametrize("n_classes", [2, 3, 20, 300])
@pytest.mark.parametrize("heaviest", [1, 60, 3000, 100_000])
def test_whole_weights_up_to_and_past_what_a_word_holds(n_classes, heaviest, engines):
    rng = np.random.default_rng(n_classes)
    X, y = rng.integers(9, size=(520, 40)), rng.integers(n_classes, size=520)
    weights = rng.integers(1, heaviest + 1, 520)
    model = DecisionTreeClassifier(max_features=35, max_depth=9, random_state=0)
    assert_one_tree(lambda: model.fit(X, y, weights), engines)


def test_extra_trees_with_ranks_for_only_some_columns(engines):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 9))
    X[:, ::2] = X[:, ::2].round(1)
    X[rng.random(X.shape) < 0.05] = np.nan
    y = (X[:, 0] > 0) + 2 * (X[:, 1] > 0)
    assert_one_tree(lambda: ExtraTreesClassifier(4, random_state=0).fit(X, y), engines)


def test_weights_far_apart_give_no_negative_impurity(engines):
    rng = np.random.default_rng(0)
    X, y, weights = rng.random((2000, 2)), rng.random(2000), 10.0 ** rng.integers(-30, 30, 2000)
    for engine in engines():
        assert not np.signbit(DecisionTreeRegressor().fit(X, y, weights).tree_.impurity).any(), (
            engine
        )


@pytest.mark.parametrize("n_values", [900, 16_384, 16_385])
def test_every_value_is_told_apart_however_a_column_is_ranked(n_values):
    values = np.random.default_rng(0).normal(size=n_values)
    x = np.concatenate([values.repeat(2), [0.0, -0.0, np.nan, -np.nan]])
    y = np.nan_to_num(x, nan=9)
    model = DecisionTreeRegressor().fit(x[:, None], y)
    assert model.get_n_leaves() == n_values + 2
    assert (model.predict(x[:, None]) == y).all()


def test_a_large_table_by_columns_gives_the_same_tree():
    rng = np.random.default_rng(0)
    X, y = rng.random((70_000, 8)), rng.integers(2, size=70_000)
    y[X[:, 0] > 0.05] = 0
    model = DecisionTreeClassifier()
    assert contents(model.fit(np.asfortranarray(X), y)) == contents(model.fit(X, y))


SELDOM_REPEATED = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy tails": lambda rng, n: rng.standard_cauchy(n) ** 9,
    "clusters of neighbours": lambda rng, n: (
        rng.integers(1, 700, n) + rng.integers(99, size=n) / 2**42
    ),
    "few repeats": lambda rng, n: np.where(
        rng.random(n) < 0.03, rng.choice([-np.inf, -0.0, 0.0, np.inf], n), rng.normal(size=n)
    ),
    "gaps": lambda rng, n: np.where(rng.random(n) < 0.3, np.nan, rng.random(n)),
    "rising": lambda rng, n: np.arange(n) + 1e15,
}


@pytest.mark.parametrize("kind", SELDOM_REPEATED)
@pytest.mark.parametrize("criterion", ["squared_error", "gini", "entropy"])
def test_values_that_share_a_rough_rank_are_told_apart(kind, criterion, engines):
    rng = np.random.default_rng(0)
    X = np.column_stack([SELDOM_REPEATED[kind](rng, 3000) for _ in range(2)])
    y = X[:, 0].argsort().argsort() // 7 % 2  # which only the exact order of values can learn
    estimator = DecisionTreeRegressor if criterion == "squared_error" else DecisionTreeClassifier
    model = estimator(criterion=criterion, max_depth=25)
    assert_one_tree(lambda: model.fit(X, y), engines)


@pytest.mark.parametrize("criterion", ["squared_error", "gini", "entropy"])
@pytest.mark.parametrize("seed", range(12))
def test_no_ceiling_hides_the_best_cut_of_a_large_node(criterion, seed, engines):
    numbers = ["continuous", "continuous", "rounded", "mostly least"]
    fixed = {"max_depth": 5, "max_leaf_nodes": None, "min_impurity_decrease": None}
    case = random_case(criterion, "best", seed, n=2500, categories=0, numbers=numbers, **fixed)
    case = as_arrays(case)
    case["y"] = case["y"][:, :1] if criterion == "squared_error" else case["y"]
    assert_one_tree(lambda: run.fit(case), engines)


@pytest.mark.parametrize("n_classes", [0, 2, 5, 32, 33])
def test_a_tall_table(n_classes, engines):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(70_000, 3))
    y = X[:, 0] * X[:, 1] + rng.normal(size=len(X))
    if n_classes:
        model, y = DecisionTreeClassifier(max_depth=4), np.floor(3 * y) % n_classes
    else:
        model = DecisionTreeRegressor(max_depth=4)
    assert_one_tree(lambda: model.fit(X, y), engines)
