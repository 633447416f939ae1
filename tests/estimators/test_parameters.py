"""What each parameter comes to, and how a bad one is refused."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import tree

from sapwood import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

BAD = {
    "criterion": ["mse", None],
    "splitter": ["multiway"],
    "max_depth": [0, 2.5, "3"],
    "min_samples_split": [1, 0.0, 1.5, np.nan],
    "min_samples_leaf": [0, 1.0],
    "min_weight_fraction_leaf": [-0.1, 0.6, np.nan],
    "max_features": [0, 1.5, "auto"],
    "max_leaf_nodes": [1],
    "min_impurity_decrease": [-1, np.nan],
    "ccp_alpha": [-1, None],
    "class_weight": ["even", 3],
    "monotonic_cst": [[2, 0, 0, 0], [1], 1, [[1], [1, 0]], {"a": 1}],
    "categorical_features": ["all", 3],
    "random_state": [-1, 2**64, 0.5],
    "n_estimators": [0, 10.0],
    "bootstrap": ["no"],
    "max_samples": [0, -0.5, np.inf, 1e300, 10**30],
    "oob_score": ["r2"],
    "n_jobs": [0, 1.5],
    "verbose": [-1],
    "warm_start": [None],
}


def test_a_bad_value_is_refused_by_name(model, table):
    for name, good in model.get_params().items():
        for value in BAD[name]:
            with pytest.raises(ValueError, match=name):
                model.set_params(**{name: value}).fit(*table)
        model.set_params(**{name: good})


@pytest.mark.parametrize(
    ("model", "y", "named"),
    [
        (RandomForestRegressor(bootstrap=False, oob_score=True), [0, 1, 2], "oob_score"),
        (RandomForestRegressor(bootstrap=False, max_samples=2), [0, 1, 2], "max_samples"),
        (DecisionTreeRegressor(criterion="poisson"), [1, -1, 2], "poisson"),
        (DecisionTreeRegressor(criterion="poisson"), [0, 0, 0], "poisson"),
        (DecisionTreeClassifier(monotonic_cst=[1]), [0, 1, 2], "two classes"),
        (DecisionTreeRegressor(monotonic_cst=[1]), np.eye(3), "one output"),
        (DecisionTreeRegressor(monotonic_cst=[1], categorical_features=[0]), [0, 1, 2], "order"),
        (DecisionTreeClassifier(class_weight="balanced_subsample"), [0, 1, 2], "class_weight"),
    ],
)
def test_what_does_not_go_together_is_refused(model, y, named):
    with pytest.raises(ValueError, match=named):
        model.fit([[0], [1], [2]], y)


@pytest.mark.parametrize(
    "params",
    [
        {"max_depth": np.int8(3)},
        {"min_samples_split": 0.13},
        {"min_samples_leaf": 0.033},
        {"min_samples_leaf": 7, "criterion": "poisson"},
        {"min_weight_fraction_leaf": 0.07},
        {"max_leaf_nodes": 9},
        {"min_impurity_decrease": 0.002},
        {"ccp_alpha": 0.002},
        {"max_depth": 3, "monotonic_cst": [1, 0, -1]},
    ],
    ids=str,
)
def test_limits_mean_what_they_mean_in_scikit_learn(params):
    rng = np.random.default_rng(0)
    X, weights = rng.random((200, 3), dtype=np.float32), rng.random(200) + 0.5
    y = X[:, 0] + rng.random(200)
    ours = DecisionTreeRegressor(**params).fit(X, y, weights)
    theirs = tree.DecisionTreeRegressor(**params, random_state=0).fit(X, y, weights)
    assert_allclose(ours.predict(X), theirs.predict(X))
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())


def test_max_features_counts_as_in_scikit_learn():
    for n_features in 1, 3, 4, 15, 16, 17:
        X = np.eye(2, n_features)
        for rule in None, "sqrt", "log2", 1, 0.01, 0.3, 1.0:
            ours = DecisionTreeClassifier(max_features=rule).fit(X, [0, 1])
            theirs = tree.DecisionTreeClassifier(max_features=rule).fit(X, [0, 1])
            assert ours.max_features_ == theirs.max_features_


def test_huge_limits_do_not_overflow(table):
    full = DecisionTreeClassifier().fit(*table).get_n_leaves()
    for name in "max_depth", "max_leaf_nodes", "max_features":
        assert DecisionTreeClassifier(**{name: 10**30}).fit(*table).get_n_leaves() == full
    for name in "min_samples_split", "min_samples_leaf":
        assert DecisionTreeClassifier(**{name: 10**30}).fit(*table).get_n_leaves() == 1


def test_other_names_of_criteria(table):
    for cls, names in [
        (DecisionTreeClassifier, ("entropy", "log_loss")),
        (DecisionTreeRegressor, ("squared_error", "friedman_mse")),
    ]:
        first, second = (cls(criterion=name).fit(*table).tree_ for name in names)
        assert_array_equal(first.impurity, second.impurity)


@pytest.mark.parametrize("generator", [int, np.random.RandomState, np.random.default_rng])
def test_every_kind_of_seed_repeats(table, grid, generator):
    first, again, other = (
        RandomForestRegressor(3, random_state=generator(seed)).fit(*table).predict(grid)
        for seed in (0, 0, 1)
    )
    assert_array_equal(first, again)
    assert (first != other).any()


@pytest.mark.parametrize("model", [RandomForestRegressor(3), ExtraTreeRegressor()], ids=repr)
def test_no_seed_follows_numpys_global_generator(model, table, grid):
    np.random.seed(0)
    first, second = (model.fit(*table).predict(grid) for _ in range(2))
    np.random.seed(0)
    assert_array_equal(model.fit(*table).predict(grid), first)
    assert (first != second).any()


def test_the_default_tree_breaks_ties_by_column_order(table):
    X, y = table
    features = DecisionTreeClassifier().fit(np.hstack([X, X]), y).tree_.feature
    assert features.max() < X.shape[1]


def test_rows_of_weight_zero_are_dropped(model, table, grid):
    X, y = table
    weights = np.random.default_rng(0).integers(0, 3, 200)
    kept = weights > 0
    model.set_params(min_samples_leaf=0.03)
    expected = model.fit(X[kept], y[kept], weights[kept]).predict(grid)
    assert_array_equal(model.fit(X, y, weights).predict(grid), expected)


def test_integer_weights_equal_repeated_rows(table, grid):
    X, y = table
    weights = np.random.default_rng(2).integers(0, 4, 200)
    weighted = DecisionTreeClassifier(random_state=0).fit(X, y, weights)
    repeated = DecisionTreeClassifier(random_state=0).fit(X.repeat(weights, 0), y.repeat(weights))
    assert_allclose(weighted.predict_proba(grid), repeated.predict_proba(grid))


def test_scaling_all_weights_changes_nothing(model, table, grid):
    plain = model.fit(*table).predict(grid)
    assert_array_equal(model.fit(*table, np.full(200, 0.3)).predict(grid), plain)


def test_weights_whose_sum_could_overflow_are_refused():
    with pytest.raises(ValueError, match=r"sample_weight.*Divide"):
        DecisionTreeRegressor().fit([[0], [1]], [0, 1], [1e308, 1e308])


def test_class_weights_multiply_sample_weights(table, grid):
    X, y = table
    factors, weights = np.array([2, 0, 5]), np.arange(200) % 3 + 1
    model = RandomForestClassifier(4, random_state=0)
    expected = model.fit(X, y, weights * factors[y]).predict_proba(grid)
    model.set_params(class_weight=dict(enumerate(factors))).fit(X, y, weights)
    assert_array_equal(model.predict_proba(grid), expected)
    assert_array_equal(model.classes_, [0, 1, 2])


def test_balanced_class_weight_counts_sample_weight():
    model = DecisionTreeClassifier(class_weight="balanced")
    model.fit([[0], [0], [0]], [0, 1, 1], sample_weight=[6, 1, 1])
    assert_allclose(model.predict_proba([[0]]), [[0.5, 0.5]])


def test_monotonic_cst_constrains_the_second_class(table):
    X, y = table
    model = RandomForestClassifier(5, monotonic_cst=[-1, 0, 0, 0], random_state=0).fit(
        X, X[:, 0] + 9 * y < 30
    )
    line = np.column_stack([np.arange(40), np.full((40, 3), 20)])
    steps = np.diff(model.predict_proba(line)[:, 1])
    assert steps.max() <= 0
    assert steps.min() < 0


@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_input_gives_the_dense_model(cart, table, container):
    X, y = table
    X, weights = np.where(X % 3 > 0, 0, X - 20), np.arange(200) % 4
    expected = cart.fit(X, y, weights).apply(X)
    assert_array_equal(cart.fit(container(X), y, weights).apply(container(X)), expected)


def test_several_outputs_keep_their_own_labels(table):
    X, y = table
    Y = np.column_stack([np.array(["a", "b", "c"], dtype=object)[y], y > 0])
    model = RandomForestClassifier(3, bootstrap=False).fit(X, Y)
    assert (model.n_outputs_, model.n_classes_) == (2, [3, 2])
    assert model.predict(X).tolist() == Y.tolist()
    assert [shares.shape for shares in model.predict_log_proba(X)] == [(200, 3), (200, 2)]
    assert model.score(X, Y) == 1


def test_read_only_inputs_are_accepted_and_unchanged(model, table):
    arrays = (*table, np.arange(200.0) % 3)
    expected = model.fit(*(array.copy() for array in arrays)).predict(arrays[0])
    for array in arrays:
        array.setflags(write=False)
    assert_array_equal(model.fit(*arrays).predict(arrays[0]), expected)


def test_pruning_path_describes_the_next_fit(table):
    X, y = table
    model = ExtraTreeRegressor(max_depth=4, ccp_alpha=9, random_state=np.random.RandomState(0))
    path = model.cost_complexity_pruning_path(X, y)
    assert not hasattr(model, "tree_")
    model.set_params(ccp_alpha=path.ccp_alphas[3]).fit(X, y)
    assert np.mean((model.predict(X) - y) ** 2) == pytest.approx(path["impurities"][3])


def test_decision_path_runs_from_the_root_to_the_leaf(table, grid):
    model = DecisionTreeClassifier(max_depth=5).fit(*table)
    nodes = model.tree_
    for row, passed, leaf in zip(grid, model.decision_path(grid), model.apply(grid), strict=True):
        path = [0]
        while nodes.children_left[node := path[-1]] >= 0:
            left = row[nodes.feature[node]] <= nodes.threshold[node]
            path.append((nodes.children_left if left else nodes.children_right)[node])
        assert (passed.indices.tolist(), leaf) == (path, path[-1])
