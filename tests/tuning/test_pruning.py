"""Pruning, against recursive and brute-force versions of each definition."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GroupKFold, LeaveOneOut, check_cv
from tuning_tables import mixed_frame, numeric_table, same_trees

import sapwood
from sapwood import DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier, prune, prune_cv

TREES = [
    DecisionTreeClassifier(),
    DecisionTreeClassifier(criterion="entropy", class_weight="balanced"),
    DecisionTreeRegressor(),
    DecisionTreeRegressor(criterion="absolute_error", max_features=2, random_state=1),
    ID3Classifier(),
    ID3Classifier(criterion="gain_ratio"),
]
each_tree = pytest.mark.parametrize("estimator", TREES, ids=repr)


def children(tree, node):
    return range(tree.first_child[node], tree.first_child[node] + tree.n_children[node])


def weakest_link_path(tree, costs, tolerance):
    """(alpha, cost, leaves) after each step of the textbook's quadratic algorithm."""
    cut = set(np.flatnonzero(tree.is_leaf).tolist())

    def visit(node, links):
        if node in cut:
            return costs[node], 1
        below = [visit(child, links) for child in children(tree, node)]
        cost, leaves = map(sum, zip(*below, strict=True))
        links[node] = (costs[node] - cost) / (leaves - 1)
        return cost, leaves

    alpha, path = 0, []
    while True:
        links = {}
        cost, leaves = visit(0, links)
        if links and min(links.values()) <= alpha + tolerance:
            cut |= {node for node, link in links.items() if link <= alpha + tolerance}
            continue
        path.append((alpha, cost, leaves))
        if not links:
            return path
        alpha = min(links.values())


@each_tree
@pytest.mark.parametrize("seed", range(4))
def test_path_is_the_weakest_link_sequence(estimator, seed):
    X, y, weights = mixed_frame(seed, is_classifier(estimator))
    weights = weights if seed % 2 else None
    model = clone(estimator).fit(X, y, weights)
    tree = model.tree_
    costs = tree.impurity * tree.weighted_n_node_samples / tree.weighted_n_node_samples[0]
    alphas, impurities, leaves = zip(*weakest_link_path(tree, costs, 1e-12), strict=True)

    path = estimator.cost_complexity_pruning_path(X, y, weights)
    assert_allclose(path.ccp_alphas, alphas, atol=1e-11)
    assert_allclose(path.impurities, impurities, atol=1e-11)
    assert (np.diff(path.ccp_alphas) > 0).all()
    for step in range(1, len(alphas)):
        alpha = path.ccp_alphas[step]
        assert prune(model, ccp_alpha=alpha).get_n_leaves() == leaves[step]
        assert prune(model, ccp_alpha=alpha * (1 - 1e-7)).get_n_leaves() == leaves[step - 1]


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("scale", [1, 2.0**-200])
def test_links_that_tie_on_paper_make_one_step(offset, scale):
    rng = np.random.default_rng(0)
    X, y = rng.random((150, 2)), rng.integers(0, 4, 150)
    targets = (y + offset) * scale
    model = DecisionTreeRegressor().fit(X, targets)
    members = [y[rows] for rows in model.decision_path(X).toarray().T.astype(bool)]
    costs = [(int(v @ v) - Fraction(int(v.sum()) ** 2, len(v))) / len(y) for v in members]
    exact = [float(alpha) for alpha, _, _ in weakest_link_path(model.tree_, costs, 0)]
    assert_allclose(model.cost_complexity_pruning_path(X, targets).ccp_alphas / scale**2, exact)


def test_pruning_path_describes_refitted_trees():
    X, y = np.arange(4.0).reshape(-1, 1), np.array([0.0, 2, 20, 22])
    path = DecisionTreeRegressor().cost_complexity_pruning_path(X, y)
    assert_allclose(path.ccp_alphas, [0, 0.5, 100])
    for alpha, impurity in zip(path.ccp_alphas, path.impurities, strict=True):
        refit = DecisionTreeRegressor(ccp_alpha=alpha).fit(X, y)
        assert np.mean((refit.predict(X) - y) ** 2) == pytest.approx(impurity)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_a_split_without_gain_stays_only_at_alpha_zero_or_above_a_gain(criterion):
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 3, [0, 1, 1, 0] * 3
    stump = DecisionTreeClassifier(criterion=criterion, max_depth=1).fit(X, y)
    assert [prune(stump, ccp_alpha=alpha).get_n_leaves() for alpha in (0, 1e-300)] == [2, 1]
    xor = DecisionTreeClassifier(criterion=criterion).fit(X, y)
    assert [prune(xor, ccp_alpha=alpha).get_n_leaves() for alpha in (0.1, np.inf)] == [4, 1]


def test_a_lone_leaf_and_a_long_chain_can_be_pruned():
    X, y = np.arange(3000.0).reshape(-1, 1), np.arange(3000) % 2
    chain = DecisionTreeClassifier().fit(X, y)
    assert chain.get_depth() > 2000
    assert same_trees(prune(chain, X, y), chain)
    last = chain.cost_complexity_pruning_path(X, y).ccp_alphas[-1]
    assert prune(chain, ccp_alpha=last).get_n_leaves() == 1

    leaf = prune_cv(DecisionTreeRegressor(), X[:20], np.full(20, 0.7))
    assert {name: list(column) for name, column in leaf.cv_results_.items()} == {
        "ccp_alpha": [0],
        "n_leaves": [1],
        "mean_score": [1],
        "standard_error": [0],
    }


@pytest.mark.parametrize(
    "estimator",
    [*TREES, sapwood.RandomForestRegressor(4, random_state=0)],
    ids=repr,
)
def test_pruning_by_alpha_gives_the_model_of_a_fit_and_spares_the_original(estimator):
    X, y, weights = mixed_frame(5, is_classifier(estimator))
    model = clone(estimator).fit(X, y, weights)
    direct = clone(estimator).set_params(ccp_alpha=0.03).fit(X, y, weights)
    once = prune(model, ccp_alpha=0.03)
    for pruned in (
        once,
        prune(prune(model, ccp_alpha=0.01), ccp_alpha=0.03),
        prune(once, ccp_alpha=0),
    ):
        assert same_trees(pruned, direct)
        assert pruned.get_params() == direct.get_params()
    assert not same_trees(model, direct)
    assert same_trees(model, clone(estimator).fit(X, y, weights))


def test_a_pruned_forest_drops_its_stale_out_of_bag_results():
    X, y = numeric_table(0, classify=False)
    forest = sapwood.RandomForestRegressor(30, oob_score=True, random_state=0).fit(X, y)
    pruned = prune(forest, *numeric_table(1, classify=False))
    assert not hasattr(pruned, "oob_score_")
    for tree, smaller in zip(forest, pruned, strict=True):
        assert same_trees(smaller, prune(tree, *numeric_table(1, classify=False)))


def least_error(model, X, y, weights):
    """The least error of any subtree and the fewest leaves that have it, by recursion."""
    tree, passes = model.tree_, model.decision_path(X).toarray().astype(bool)
    ends = model.apply(X)

    def best(node):
        value = tree.value[node, 0]
        misses = y != model.classes_[value.argmax()] if is_classifier(model) else (y - value) ** 2
        as_leaf = (weights * misses)[passes[:, node]].sum(), 1
        if tree.is_leaf[node]:
            return as_leaf
        error, leaves = map(sum, zip(*map(best, children(tree, node)), strict=True))
        error += (weights * misses)[ends == node].sum()
        return (error, leaves) if error < as_leaf[0] - 1e-9 else as_leaf

    return best(0)


@each_tree
@pytest.mark.parametrize("seed", range(3))
def test_reduced_error_pruning_finds_the_smallest_best_subtree(estimator, seed):
    classify = is_classifier(estimator)
    model = clone(estimator).fit(*mixed_frame(seed, classify))
    X, y, weights = mixed_frame(seed + 10, classify, 200)
    X.loc[:20, "soil"], weights = "chalk", weights / 10
    if classify:
        y[-5:] = "new"
    pruned = prune(model, X, y, weights)
    misses = pruned.predict(X) != y if classify else (pruned.predict(X) - y) ** 2
    error, leaves = least_error(model, X, y, weights)
    assert weights @ misses == pytest.approx(error)
    assert pruned.get_n_leaves() == leaves


def check_table(estimator, X, y, weights=None, cv=3, groups=None):
    """Compare the table of prune_cv with a refit at every alpha on every fold."""
    table = prune_cv(estimator, X, y, cv, sample_weight=weights, groups=groups).cv_results_
    folds = list(check_cv(cv, y, classifier=is_classifier(estimator)).split(X, y, groups))
    weights = np.ones(len(y)) if weights is None else weights
    rows = getattr(X, "iloc", X)
    assert (np.diff(table["n_leaves"]) < 0).all()
    assert len(table["n_leaves"]) == len(
        estimator.cost_complexity_pruning_path(X, y, weights).ccp_alphas
    )
    parts = [[(rows[part], y[part], weights[part]) for part in fold] for fold in folds]
    for row in np.linspace(0, len(table["ccp_alpha"]) - 1, 6).astype(int):
        model = clone(estimator).set_params(ccp_alpha=table["ccp_alpha"][row])
        scores = [model.fit(*train).score(*test) for train, test in parts]
        assert table["mean_score"][row] == pytest.approx(np.mean(scores))
        assert table["standard_error"][row] == pytest.approx(np.std(scores, ddof=1) / 3**0.5)
        assert table["n_leaves"][row] == model.fit(X, y, weights).get_n_leaves()


@each_tree
def test_prune_cv_scores_each_alpha_as_a_refit_would(estimator):
    check_table(estimator, *mixed_frame(3, is_classifier(estimator)))


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier(), DecisionTreeRegressor()], ids=repr)
def test_prune_cv_with_groups_several_outputs_and_sparse_rows(estimator):
    from scipy.sparse import csr_array

    X, y = numeric_table(0, is_classifier(estimator), n_outputs=2)
    check_table(estimator, csr_array(X), y, cv=GroupKFold(3), groups=np.arange(len(y)) % 7)


@pytest.mark.parametrize("seed", range(4))
def test_prune_cv_rules(seed):
    X, y = numeric_table(seed, classify=False, n_rows=150)
    estimator = DecisionTreeRegressor(ccp_alpha=5.0)
    best, simple = prune_cv(estimator, X, y, rule="best"), prune_cv(estimator, X, y)
    alphas, leaves, means, errors = best.cv_results_.values()
    top = list(alphas).index(best.ccp_alpha)
    assert means[top] == pytest.approx(means.max())
    assert simple.get_n_leaves() == leaves[means >= means[top] - errors[top]].min()
    assert same_trees(simple, clone(simple).fit(X, y))
    assert_array_equal(pickle.loads(pickle.dumps(simple)).cv_results_["n_leaves"], leaves)
    assert not hasattr(estimator, "tree_")
    assert not hasattr(simple.fit(X[:50], y[:50]), "cv_results_")


def test_prune_cv_keeps_a_split_that_every_fold_finds_a_little_stronger():
    X, y = sapwood.datasets.load_iris(return_X_y=True)
    assert prune_cv(DecisionTreeClassifier(), X, y).score(X, y) > 0.9


def test_prune_cv_can_leave_one_row_out():
    X = np.arange(30.0).reshape(-1, 1)
    y = 5.0 * (X[:, 0] > 14) + np.random.default_rng(0).normal(0, 0.1, 30)
    assert prune_cv(DecisionTreeRegressor(), X, y, LeaveOneOut()).get_n_leaves() == 2


def test_pruning_california_helps_on_held_out_rows():
    X, y = sapwood.datasets.load_california_housing(return_X_y=True)
    X, X_test, y, y_test = sapwood.train_test_split(X, y, test_size=0.1, random_state=42)
    assert prune_cv(DecisionTreeRegressor(), X, y).score(X_test, y_test) >= 0.68


def test_bad_arguments_are_named():
    X, y = numeric_table(0, classify=True)
    model = DecisionTreeClassifier().fit(X, y)
    for call, message in [
        (lambda: prune(model), "either ccp_alpha or held-out"),
        (lambda: prune(model, 0.01), "either ccp_alpha or held-out"),
        (lambda: prune(model, X, y, ccp_alpha=0.1), "either ccp_alpha or held-out"),
        (lambda: prune(model, ccp_alpha=-1), "ccp_alpha must be"),
        (lambda: prune(model, ccp_alpha=np.nan), "ccp_alpha must be"),
        (lambda: prune(model, X, y[1:]), "rows"),
        (lambda: prune(model, X[:, 1:], y), "features"),
        (lambda: prune(model, X, y + 10), "none of the model's classes"),
        (lambda: prune(clone(model), ccp_alpha=0.1), "not fitted"),
        (lambda: prune("tree", ccp_alpha=0.1), "model must be"),
        (lambda: prune_cv(sapwood.RandomForestClassifier(), X, y), "GridSearchCV"),
        (lambda: prune_cv(model, X, y, rule="min"), "rule must be"),
        (lambda: prune_cv(model, X, y, cv="oob"), "cv must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
