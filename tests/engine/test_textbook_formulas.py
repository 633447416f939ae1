"""Every node against the textbook's formulas, which know nothing of the engine's grids."""

from itertools import combinations
from math import log2

import numpy as np
import pytest
import run
from plain_trees import path_of
from random_cases import LONE, METHODS, TAME, random_case
from reference import arithmetic

import sapwood

SLACK = 1e-9


class Table:
    def __init__(self, case):
        self.X, self.y = np.array(case["X"]), np.array(case["y"])
        self.w = np.array(case.get("weights", np.ones(len(self.X))))
        self.classes, self.levels = case.get("classes"), case["levels"]
        self.rules, self.criterion = case["parameters"], case["parameters"]["criterion"]

    def shares(self, rows):
        y, w = self.y[rows], self.w[rows]
        return np.hstack([np.bincount(y[:, o], w, k) for o, k in enumerate(self.classes)]) / w.sum()

    def loss(self, rows, value=None):
        """Weight times impurity, over the table's weight; of `value`, or else of the best one."""
        y, w = self.y[rows], self.w[rows]
        if self.classes:
            p = self.shares(rows)
            p = p[p > 0]
            total = w.sum() * (p * (1 - p) if self.criterion == "gini" else -p * np.log2(p)).sum()
        elif self.criterion == "absolute_error":
            centres = y if value is None else np.array([value])
            total = (w @ abs(y - centres[:, None])).min(axis=0).sum()
        elif self.criterion == "poisson":
            mean = np.maximum(w @ y / w.sum(), 1e-300)
            total = (w @ (y * np.log(np.maximum(y, 1e-300) / mean))).sum()
        else:
            total = (w @ (y - w @ y / w.sum()) ** 2).sum()
        return total / y.shape[1] / self.w.sum()

    def gain(self, branches):
        return self.loss(np.concatenate(branches)) - sum(map(self.loss, branches))

    def allows(self, rows, branches, slack):
        least_weight = self.rules.get("min_weight_fraction_leaf", 0) * self.w.sum() * (1 + slack)
        varying = np.ptp(self.y[rows], axis=0) > 0
        return all(
            len(side) >= self.rules.get("min_samples_leaf", 1)
            and self.w[side].sum() >= least_weight
            and (self.criterion != "poisson" or self.y[side].any(axis=0)[varying].all())
            for side in branches
        )

    def best_gain(self, rows, feature):
        """Over every threshold with missing values on either side, or over every subset."""
        x = self.X[rows, feature]
        if self.levels[feature]:
            x = np.nan_to_num(x, nan=-1)
            seen = np.unique(x)
            lefts = [np.isin(x, s) for k in range(1, len(seen)) for s in combinations(seen[1:], k)]
        else:
            lefts = [x <= value for value in np.unique(x)]
            lefts += [left | np.isnan(x) for left in lefts if np.isnan(x).any()]
        cuts = [(rows[left], rows[~left]) for left in lefts]
        return max((self.gain(c) for c in cuts if self.allows(rows, c, SLACK)), default=-np.inf)

    def reach(self, nodes):
        """The rows that come to each node."""
        paths = {i: path_of(nodes, self.X[i]) for i in np.flatnonzero(self.w)}
        return [np.array([i for i in paths if at in paths[i]], int) for at in range(len(nodes))]

    def may_split(self, rows, depth):
        return (
            np.ptp(self.y[rows], axis=0).any()
            and depth < self.rules.get("max_depth", np.inf)
            and len(rows) >= self.rules.get("min_samples_split", 2)
        )


def lone_tree(method, seed, **fixed):
    case = random_case(*method, seed, monotonic_cst=None, **TAME, **LONE, **fixed)
    return Table(case), run.grown(case)[0]


def close(expected):
    return pytest.approx(expected, rel=SLACK, abs=SLACK)


@pytest.mark.parametrize("method", METHODS, ids="-".join)
def test_statistics_are_those_of_the_rows_that_reach_the_node(method):
    for seed in range(25):
        table, nodes = lone_tree(method, seed)
        reach = table.reach(nodes)
        for node, rows in zip(nodes, reach, strict=True):
            w = table.w[rows]
            assert (node["rows"], node["weight"]) == (len(rows), close(w.sum()))
            if not len(rows):
                continue
            assert node["impurity"] * w.sum() / table.w.sum() == close(table.loss(rows))
            if table.classes:
                assert node["value"] == close(table.shares(rows))
            elif table.criterion == "absolute_error":
                assert table.loss(rows, node["value"]) == close(table.loss(rows))
            else:
                assert node["value"] == close(w @ table.y[rows] / w.sum())
            if branches := [reach[i] for i in node.get("children", []) if len(reach[i])]:
                assert node["gain"] == close(table.gain(branches))
                assert node["gain"] >= table.rules.get("min_impurity_decrease", 0) - SLACK
                assert len(branches) > 1 and table.allows(rows, branches, -SLACK)


@pytest.mark.parametrize("method", METHODS, ids="-".join)
def test_a_split_records_the_gap_around_its_threshold(method):
    numbers = ["continuous", "tied", "mostly zero", "neighbours"]
    for seed in range(15):
        case = random_case(*method, seed, numbers=numbers, **LONE)
        table, tree = Table(case), run.fit(case).tree_
        reach = table.reach(run.nodes_of(tree))
        for i in np.flatnonzero(~tree.is_leaf):
            x, threshold = table.X[reach[i], tree.feature[i]], tree.threshold[i]
            assert tree.saw_missing[i] == np.isnan(x).any()
            if (x > threshold).any():
                low, high = x[x <= threshold].max(), x[x > threshold].min()
                nearest = min(threshold - low, high - threshold)
                assert 0.93 * nearest <= tree.margin[i] <= nearest
                assert tree.needs_float64[i] == (np.float32(low) == np.float32(high))


@pytest.mark.parametrize("method", [m for m in METHODS if m[1] == "best"], ids="-".join)
def test_no_threshold_beats_the_split_and_no_leaf_could_split(method):
    for seed in range(30):
        table, nodes = lone_tree(method, seed, max_features=None, max_leaf_nodes=None)
        numeric = [f for f, n_levels in enumerate(table.levels) if not n_levels]
        for i, rows in enumerate(table.reach(nodes)):
            if not table.may_split(rows, path_of(nodes, table.X[rows[0]]).index(i)):
                assert "children" not in nodes[i]
                continue
            best = max((table.best_gain(rows, f) for f in numeric), default=-np.inf)
            if "children" in nodes[i]:
                assert nodes[i]["gain"] >= best - SLACK, (seed, i)
            else:
                assert best < table.rules.get("min_impurity_decrease", -1), (seed, i)


@pytest.mark.parametrize("criterion", ["squared_error", "poisson", "gini", "entropy"])
def test_the_order_of_levels_finds_the_best_of_all_subsets(criterion):
    rng = np.random.default_rng(0)
    for _ in range(25):
        x = rng.permutation(np.r_[np.arange(7), rng.integers(0, 7, 23)])
        case = {
            "parameters": {"criterion": criterion, "max_depth": 1},
            "X": np.where(x == 6, np.nan, x)[:, None],
            "levels": [6],
            "y": rng.gamma(1, size=(30, 1)),
            "weights": rng.random(30),
        }
        if criterion in ("gini", "entropy"):
            case |= {"y": (case["y"] > 0.7).astype(int), "classes": [2]}
        assert run.grown(case)[0][0]["gain"] == close(Table(case).best_gain(np.arange(30), 0))


@pytest.mark.parametrize("criterion", ["gini", "entropy", "gain_ratio"])
def test_id3_takes_the_best_attribute(criterion):
    rng = np.random.default_rng(0)
    for _ in range(10):
        X, y = rng.integers(0, [2, 3, 4, 5], (60, 4)).astype(float), rng.integers(0, 3, (60, 1))
        X[rng.random(X.shape) < 0.05] = np.nan
        rules = {"criterion": criterion, "splitter": "multiway"}
        case = {"parameters": rules, "X": X, "y": y, "levels": [2, 3, 4, 5], "classes": [3]}
        table, nodes = Table(case), run.grown(case)[0]
        for node, rows in zip(nodes, table.reach(nodes), strict=True):
            gains, information = {}, {}
            for f, x in enumerate(np.nan_to_num(X[rows], nan=-1).T):
                values, counts = np.unique(x, return_counts=True)
                if len(values) > 1:
                    gains[f] = table.gain([rows[x == value] for value in values])
                    information[f] = -sum(p * log2(p) for p in counts / len(rows))
            assert ("children" in node) == bool(gains and table.may_split(rows, 0))
            if "children" in node:
                if criterion == "gain_ratio":
                    mean = np.mean(list(gains.values()))
                    gains = {f: g / information[f] for f, g in gains.items() if g > mean - SLACK}
                assert gains[node["feature"]] == close(max(gains.values()))


def test_entropy_is_as_accurate_as_with_the_librarys_logarithm(engines):
    rng = np.random.default_rng(0)
    weights = [*2.0 ** rng.uniform(-45, 0, 100), *(2**0.5 - 1 + np.arange(-3, 4) * 2.0**-50)]
    for engine in engines():
        for weight in weights:
            model = sapwood.DecisionTreeClassifier(criterion="entropy")
            tree = model.fit([[0], [1]], [0, 1], [1, weight]).tree_
            bits = -sum(p * log2(p) for p in tree.value[0, 0])
            assert tree.impurity[0] == pytest.approx(bits, rel=2e-15, abs=0), engine
            assert tree.gain[0] == pytest.approx(bits, rel=0, abs=3e-14), engine


def test_the_entropy_of_equal_classes_is_whole():
    for bits in range(1, 11):
        y = np.arange(2**bits).repeat(3)
        model = sapwood.DecisionTreeClassifier(criterion="entropy", max_depth=1).fit(y[:, None], y)
        assert list(model.tree_.impurity) == [bits, bits - 1, bits - 1]
        assert model.tree_.gain[0] == 1


def test_the_documented_logarithm_over_all_magnitudes():
    rng = np.random.default_rng(0)
    for x in [*2.0 ** rng.uniform(-1000, 1000, 2000), *rng.uniform(0.5, 2, 2000), *range(1, 2000)]:
        assert arithmetic.log2(x) == pytest.approx(log2(x), rel=1e-15, abs=0)
