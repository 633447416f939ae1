"""What holds of every tree, whatever the data: one test or a few for each promise."""

import numpy as np
import pytest
import run
from plain_trees import by_path, contents, without
from random_cases import LIMITS, LONE, METHODS, TAME, random_case

import sapwood
from sapwood import DecisionTreeClassifier as Classifier
from sapwood import DecisionTreeRegressor as Regressor

nan, inf = np.nan, np.inf
LARGEST = np.finfo(float).max

every_method = pytest.mark.parametrize("method", METHODS, ids="-".join)
every_cart_method = pytest.mark.parametrize(
    "method", [m for m in METHODS if m[1] != "multiway"], ids="-".join
)


def column(values):
    return np.array(values, dtype=float)[:, None]


def with_rules(case, **parameters):
    return case | {"parameters": case["parameters"] | parameters}


def take(case, rows):
    return case | {name: np.array(case[name])[rows] for name in case.keys() & {"X", "y", "weights"}}


# Thresholds are exact


@pytest.mark.parametrize(
    ("low", "high", "threshold"),
    [
        (2, 5, 3.5),
        (1_800_000_010, 1_800_000_020, 1_800_000_015),
        (2.0**-40, 3 * 2.0**-40, 2.0**-39),
        (1, 1 + 2.0**-52, 1),
        (1 + 2.0**-52, 1 + 2.0**-51, 1 + 2.0**-52),  # the midpoint would round up
        (-5e-324, 0, -5e-324),
        (0, 5e-324, 0),
        (2.0**1023, 1.5 * 2.0**1023, 1.25 * 2.0**1023),  # the sum would overflow
        (-LARGEST, LARGEST, 0),
        (3, inf, 3),
        (-inf, 3, -inf),
        (-inf, inf, -inf),
    ],
)
def test_any_two_values_are_told_apart(low, high, threshold):
    model = Classifier().fit(column([high, low]), [1, 0])
    assert model.tree_.threshold[0] == threshold
    probes = [-inf, low, threshold, np.nextafter(threshold, inf), high, inf]
    assert list(model.predict(column(probes))) == [0, 0, 0, 1, 1, 1]


def test_infinities_are_not_missing_and_the_zeros_are_one_value():
    X = column([-inf, 3, inf, nan])
    assert list(Classifier().fit(X, range(4)).predict(X)) == [0, 1, 2, 3]
    assert Classifier().fit(column([-0.0, 0.0]), [0, 1]).get_n_leaves() == 1


def test_float32_near_its_largest_is_told_apart():
    X = np.array([[2.9e38], [3.3e38]], dtype=np.float32)
    assert list(Classifier().fit(X, [0, 1]).predict(X)) == [0, 1]


# Impurity


@pytest.mark.parametrize("model", [Classifier(), Classifier(criterion="entropy"), Regressor()])
def test_children_count_by_their_weight(model):
    model.fit(column(range(5)), [0, 0, 1, 0, 1])
    assert model.tree_.threshold[0] == 1.5  # a plain sum of the two impurities prefers 3.5


@pytest.mark.parametrize("criterion", ["squared_error", "poisson", "absolute_error"])
@pytest.mark.parametrize("target", [0.7, 19.99, 1234.1, 1e-310, 1e149])
def test_a_node_is_pure_only_when_its_targets_are_equal(criterion, target):
    X, y, model = column(range(50)), np.full(50, target), Regressor(criterion=criterion)
    assert model.fit(X, y).get_n_leaves() == 1
    y[20] = np.nextafter(target, inf)
    assert list(model.fit(X, y).predict(X)) == list(y)


@pytest.mark.parametrize(
    "criterion", ["gini", "entropy", "squared_error", "poisson", "absolute_error"]
)
@pytest.mark.parametrize("max_leaf_nodes", [None, 8])
def test_splits_that_gain_nothing_are_taken(criterion, max_leaf_nodes):
    X = np.arange(8)[:, None] >> np.arange(3) & 1
    y = 1 + X.sum(axis=1) % 2
    kind = Classifier if criterion in ("gini", "entropy") else Regressor
    assert kind(criterion=criterion, max_leaf_nodes=max_leaf_nodes).fit(X, y).score(X, y) == 1


# Ties


@pytest.mark.parametrize("model", [Classifier(), Classifier(criterion="entropy"), Regressor()])
def test_the_lowest_threshold_of_the_first_column_wins_a_tie(model):
    x = np.arange(6)
    tree = model.fit(np.c_[-x, x, x], [0, 0, 1, 1, 0, 0]).tree_
    assert (tree.feature[0], tree.threshold[0]) == (0, -3.5)


def test_a_seed_or_a_forest_shares_ties_evenly_between_features():
    X, y = np.tile(column(range(4)), 3), [0, 0, 1, 1]
    forest = sapwood.RandomForestRegressor(300, bootstrap=False, random_state=0).fit(X, y)
    lone = [Regressor(random_state=seed).fit(X, y) for seed in range(300)]
    for models in forest.estimators_, lone:
        assert np.bincount([model.tree_.feature[0] for model in models], minlength=3).min() > 70


def test_of_equal_nodes_the_shallower_and_then_the_leftmost_is_split():
    X, y = column(range(6)), [0, 1, 10, 11, 100, 101]  # each pair gains as much as another
    fits = [Regressor(max_leaf_nodes=k).fit(X, y).predict(X).tolist() for k in (3, 4, 5)]
    assert fits[0] == [0.5, 0.5, 10.5, 10.5, 100.5, 100.5]
    assert fits[1] == [0.5, 0.5, 10.5, 10.5, 100, 101]
    assert fits[2] == [0, 1, 10.5, 10.5, 100, 101]


# Nothing incidental changes the model


@every_method
def test_the_order_of_rows_changes_nothing(method):
    for seed in range(60):
        case = random_case(*method, seed, n=[None, None, 300][seed % 3], **LONE)
        rows = np.random.default_rng(seed).permutation(len(case["X"]))
        assert contents(run.fit(take(case, rows))) == contents(run.fit(case)), seed


@every_method
def test_rows_of_weight_zero_are_as_if_absent(method):
    for seed in range(20):
        case = random_case(*method, seed, weights=["whole", "real"])
        kept = np.flatnonzero(case["weights"])
        if "classes" in case:  # rows of weight zero do count in `classes_`
            y = np.array(case["y"])
            case["y"] = np.where(np.array(case["weights"])[:, None] > 0, y, y[kept[0]])
        assert contents(run.fit(case)) == contents(run.fit(take(case, kept))), seed


@every_method
@pytest.mark.parametrize("weight", [5e-324, 0.3, 7, 1e280])
def test_equal_weights_act_as_none(method, weight):
    for seed in range(6):
        case = random_case(*method, seed, weights=["none"])
        weighted = run.grown(case | {"weights": [weight] * len(case["X"])})
        for plain, scaled in zip(run.grown(case), weighted, strict=True):
            assert without(scaled, "weight") == without(plain, "weight")
            assert scaled[0]["weight"] == plain[0]["weight"] * weight


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
@pytest.mark.parametrize("offset", [1e9, -(2.0**50)])
def test_an_exact_offset_moves_no_split(criterion, offset):
    for seed in range(30):
        case = random_case(criterion, "best", seed, targets=["whole"], monotonic_cst=None)
        shifted = run.grown(case | {"y": np.array(case["y"]) + offset})
        for plain, moved in zip(run.grown(case), shifted, strict=True):
            assert without(moved, "value") == without(plain, "value")


@every_method
def test_a_whole_weight_acts_as_copies(method):
    no_row_limits = dict.fromkeys(["min_samples_leaf", "min_samples_split"])
    for seed in range(30):
        case = random_case(*method, seed, **LONE, **no_row_limits)
        counts = np.random.default_rng(seed).integers(1, 5, len(case["X"]))
        counts[0] = 1  # equal weights would act as none
        case |= {"levels": [0] * len(case["levels"]), "weights": np.ones(len(counts))}
        copies = run.grown(take(case, np.arange(len(counts)).repeat(counts)))[0]
        assert without(run.grown(case | {"weights": counts})[0], "rows") == without(copies, "rows")


# Randomness belongs to the node


@every_cart_method
def test_a_smaller_forest_is_a_prefix_of_a_larger_one(method):
    case = random_case(*method, 0, n=60, random_state=5, max_features=1, bootstrap=True)
    small, large = (run.grown(with_rules(case, n_estimators=n)) for n in (2, 5))
    assert large[:2] == small


@every_method
@pytest.mark.parametrize(
    ("limit", "stops"),
    [
        ({"max_depth": 3}, lambda path, node: len(path) == 3),
        ({"min_samples_split": 10}, lambda path, node: node["rows"] < 10),
        ({"min_impurity_decrease": 0.0123}, lambda path, node: node["gain"] < 0.0123),
    ],
)
def test_a_tighter_limit_truncates_the_tree(method, limit, stops):
    for seed in range(6):
        case = random_case(*method, seed, n=80, **TAME, **dict.fromkeys(LIMITS))
        for full, tight in zip(run.grown(case), run.grown(with_rules(case, **limit)), strict=True):
            expected = {}
            for path, node in by_path(full).items():
                if not path or "feature" in expected.get(path[:-1], {}):
                    leaf = {name: node[name] for name in ("rows", "weight", "impurity", "value")}
                    expected[path] = leaf if "gain" in node and stops(path, node) else node
            assert by_path(tight) == expected


@every_method
def test_both_builders_grow_one_tree(method, engines):
    for seed in range(4):
        case = random_case(*method, seed, n=150, max_leaf_nodes=None)
        depth_first = contents(run.fit(case))
        for engine in engines():
            assert contents(run.fit(with_rules(case, max_leaf_nodes=10**6))) == depth_first, engine


# Sampling


def test_constant_features_count_and_drawing_goes_on_until_one_splits():
    strong, weak = np.arange(6), [0, 1, 3, 2, 4, 5]
    X, y = np.c_[strong, weak, np.zeros((6, 2))], [0, 0, 0, 1, 1, 1]
    forest = sapwood.RandomForestClassifier(1200, max_features=2, bootstrap=False, random_state=0)
    roots = np.array([member.tree_.feature[0] for member in forest.fit(X, y).estimators_])
    assert set(roots) == {0, 1}
    # Of the six pairs, two hold only the weak one; after the pair of constants it is next in half.
    assert np.mean(roots == 1) == pytest.approx(2.5 / 6, abs=0.04)


def test_a_bootstrap_draws_evenly_from_the_rows_of_positive_weight():
    weights = np.array([0, 1, 100, 0.01, 1] * 4)
    forest = sapwood.RandomForestRegressor(500, max_samples=0.5, random_state=0)
    forest.fit(column(range(20)), np.arange(20), weights)
    counts = np.array([np.bincount(rows, minlength=20) for rows in forest.estimators_samples_])
    assert (counts.sum(axis=1) == 8).all()
    assert counts.mean(axis=0) == pytest.approx(0.5 * (weights > 0), rel=0.25)
    roots = [member.tree_.weighted_n_node_samples[0] for member in forest.estimators_]
    assert roots == pytest.approx(counts @ weights)


# Missing values


@pytest.mark.parametrize(
    ("y", "threshold", "goes_left"),
    [
        ([0, 0, 1, 1, 0, 0], 1.5, True),
        ([0, 0, 1, 1, 1, 1], 1.5, False),
        ([0, 0, 0, 0, 1, 1], inf, False),
        ([0, 0, 1, 1, 0, 1], 1.5, False),  # a tie
    ],
)
def test_missing_values_go_to_the_side_that_scores_better(y, threshold, goes_left):
    for model in Classifier(), Classifier(criterion="entropy"), Regressor():
        tree = model.fit(column([0, 1, 2, 3, nan, nan]), y).tree_
        assert (tree.threshold[0], tree.missing_go_to_left[0]) == (threshold, goes_left)


@pytest.mark.parametrize(("weights", "side"), [([3, 1, 1], 0), ([1, 1, 1], 1), ([2, 1, 1], 1)])
def test_what_the_node_never_saw_follows_the_heavier_child(weights, side):
    model = Classifier().fit(column([0, 1, 1]), [0, 1, 1], weights)
    assert model.predict(column([nan])) == side
    model.fit([["a"], ["b"], ["b"]], [0, 1, 1], weights)
    assert list(model.predict([[None], ["c"]])) == [side, side]


# Subsets of levels


def test_levels_of_equal_mean_are_ordered_by_value():
    case = {"parameters": {"max_depth": 1, "min_samples_leaf": 2}, "levels": [4]}
    [root, *_] = run.grown(case | {"X": column([3, 2, 1, 0]), "y": column([9, 0, 0, 0])})[0]
    assert root["left_levels"] == [0, 1]


def test_the_allowance_ranks_features_but_leaves_the_gain_alone():
    y = np.array([0, 1, 0, 0, 0, 1, 1, 1] * 4)
    identifier, weak = np.arange(32), np.arange(32) % 8 // 4
    assert Regressor(categorical_features=[0]).fit(np.c_[identifier, weak], y).tree_.feature[0] == 1
    alone = Regressor(categorical_features=[0], min_impurity_decrease=y.var())
    assert alone.fit(column(identifier), y).tree_.gain[0] == y.var()


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_many_classes_are_grouped_by_their_levels(criterion):
    rng = np.random.default_rng(0)
    group = rng.permutation(40) % 2
    x = rng.integers(0, 40, 2000)
    y = 2 * rng.integers(0, 3, 2000) + group[x]
    model = Classifier(criterion=criterion, max_depth=1, categorical_features=[0]).fit(column(x), y)
    assert len(set(zip(model.apply(column(range(40))), group, strict=True))) == 2


# Monotonic constraints


@every_cart_method
def test_predictions_follow_the_constraint(method):
    rng = np.random.default_rng(0)
    for seed in range(12):
        X, direction = rng.integers(0, 8, (80, 3)).astype(float), [1, -1][seed % 2]
        X[rng.random(X.shape) < 0.1] = nan
        y = rng.integers(0, 2, (80, 1)) if method[0] in ("gini", "entropy") else rng.random((80, 1))
        rules = {"criterion": method[0], "splitter": method[1], "random_state": seed}
        rules |= {"monotonic_cst": [direction, 1, 0], "max_leaf_nodes": [None, None, 9][seed % 3]}
        case = {
            "parameters": rules,
            "X": X,
            "y": y,
            "weights": rng.random(80) if seed > 5 else None,
        }
        tree = run.fit(case | ({"classes": [2]} if y.dtype.kind == "i" else {})).tree_
        steps = [tree.predict(np.c_[np.full(80, x), X[:, 1:]])[:, -1] for x in range(8)]
        assert (direction * np.diff(steps, axis=0) >= 0).all()
