"""ID3 and the arithmetic for learners, against sums done by hand."""

import math
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sapwood import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    RandomForestClassifier,
    best_splits,
    entropy,
    export_dict,
    gini,
)
from sapwood.datasets import load_iris, load_watermelon

ROWS, LABELS = [[1, 1], [1, 1], [1, 0], [0, 1], [0, 1]], ["yes", "yes", "no", "no", "no"]


@pytest.mark.parametrize(
    ("shares", "nats", "impurity"),
    [([1 / 3] * 3, 1.0986, 0.6667), ([0.1, 0.2, 0.7], 0.8018, 0.46), ([1, 0, 0], 0, 0)],
)
def test_impurities_of_shares_and_counts(shares, nats, impurity):
    for counts in shares, np.multiply(shares, 30), np.multiply(shares, 1.7e308):
        assert entropy(counts, base=math.e) == pytest.approx(nats, abs=5e-5)
        assert entropy(counts) == pytest.approx(stats.entropy(shares, base=2))
        assert gini(counts) == pytest.approx(impurity, abs=5e-5)


@pytest.mark.parametrize("counts", [[], [0, 0], [2, -1], [1, np.nan], ["a"], [[1, 2]], 3])
def test_bad_counts_are_refused(counts):
    for function in entropy, gini:
        with pytest.raises(ValueError, match="counts"):
            function(counts)


def test_the_five_row_example():
    names = ["Tree", "leaves"]
    splits = best_splits(ID3Classifier(), ROWS, LABELS, feature_names=names)
    assert [(s.feature, round(s.gain, 6)) for s in splits] == [
        ("Tree", 0.419973),
        ("leaves", 0.170951),
    ]
    tree = export_dict(ID3Classifier().fit(ROWS, LABELS), names)
    assert tree == {"Tree": {0: "no", 1: {"leaves": {0: "no", 1: "yes"}}}}


def test_the_watermelon_gains():
    X, y = load_watermelon(return_X_y=True)
    assert round(entropy(Counter(y)), 4) == 0.9975
    splits = best_splits(ID3Classifier(), X, y)
    assert [(split.feature, round(split.gain, 4)) for split in splits] == [
        *[("纹理", 0.3806), ("含糖率", 0.3493), ("脐部", 0.2892), ("密度", 0.2624)],
        *[("根蒂", 0.1427), ("敲声", 0.1408), ("色泽", 0.1081), ("触感", 0.0060)],
    ]
    assert [split.threshold for split in splits[:4]] == pytest.approx([None, 0.126, None, 0.3815])
    assert str(splits).splitlines()[:3] == [
        "feature  split      gain",
        "纹理     by value   0.380592",
        "含糖率   <= 0.126   0.349294",
    ]


def test_the_watermelon_tree_is_the_books():
    X, y = load_watermelon(return_X_y=True)
    model = ID3Classifier().fit({name: X[name] for name in list(X)[:6]}, y)
    by_colour = {"青绿": "是", "乌黑": {"触感": {"硬滑": "是", "软粘": "否"}}, "浅白": "是"}
    assert export_dict(model) == {
        "纹理": {
            "清晰": {"根蒂": {"蜷缩": "是", "稍蜷": {"色泽": by_colour}, "硬挺": "否"}},
            "稍糊": {"触感": {"硬滑": "否", "软粘": "是"}},
            "模糊": "否",
        }
    }


@pytest.mark.parametrize("criterion", ["entropy", "gain_ratio", "gini"])
def test_xor_is_learned(criterion):
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert_array_equal(ID3Classifier(criterion=criterion).fit(X, y).predict(X), y)


def test_the_majority_wins_wherever_it_sorts():
    for labels in "aab", "abb":
        assert ID3Classifier().fit([["x"]] * 3, list(labels)).predict([["x"]])[0] == labels[1]


def test_missing_is_a_branch_and_an_unseen_value_stops():
    model = ID3Classifier().fit({"sky": ["sun", "sun", "rain", None]}, [0, 0, 1, 2])
    assert_allclose(model.predict_proba({"sky": [None, "fog"]}), [[0, 0, 1], [0.5, 0.25, 0.25]])


def test_which_columns_are_attributes():
    X = {"ten": np.arange(22.0) % 10, "eleven": np.arange(22) % 11, "half": np.arange(22) % 2 / 2}
    y = np.arange(22) % 2
    assert ID3Classifier().fit(X, y).is_categorical_.tolist() == [True, False, False]
    chosen = ID3Classifier(categorical_features=["half"]).fit(X, y)
    assert chosen.is_categorical_.tolist() == [False, False, True]
    assert DecisionTreeClassifier().fit(X, y).is_categorical_ is None


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_the_iris_petal_tree(criterion):
    X, y = load_iris(return_X_y=True)
    model = DecisionTreeClassifier(criterion=criterion, max_depth=2).fit(X[:, 2:], y)
    tree = model.tree_
    assert_array_equal(tree.feature[~tree.is_leaf], [0, 1])
    assert_allclose(tree.threshold[~tree.is_leaf], [2.45, 1.75])
    assert_array_equal(tree.n_node_samples[tree.is_leaf], [50, 54, 46])
    assert model.score(X[:, 2:], y) == 0.96


def test_best_splits_are_the_stumps_of_each_column(table):
    X, y = table
    weights = np.arange(200) % 4
    estimator = RandomForestClassifier(min_samples_leaf=9)
    splits = best_splits(estimator, X, y, weights)
    assert not hasattr(estimator, "classes_")
    assert sorted(splits, key=lambda split: -split.gain) == splits
    assert len(splits) == 4
    for split in splits:
        stump = DecisionTreeClassifier(max_depth=1, min_samples_leaf=9)
        tree = stump.fit(X[:, [split.feature]], y, weights).tree_
        assert (split.threshold, split.gain) == pytest.approx((tree.threshold[0], tree.gain[0]))


def test_best_splits_speak_of_levels_dates_and_gaps():
    X = {
        "soil": ["clay", "sand", "loam", "loam"],
        "day": np.array(["2024-01-01", "2024-01-02", "2024-01-04", "2024-01-05"], "datetime64[D]"),
        "gap": [1, 1, None, None],
        "same": [1, 1, 1, 1],
    }
    splits = best_splits(DecisionTreeRegressor(), X, [0, 0, 1, 1])
    found = {split.feature: split for split in splits}
    assert found.keys() == {"soil", "day", "gap"}
    assert found["soil"].levels in [("clay", "sand"), ("loam",)]
    assert found["day"].threshold == np.datetime64("2024-01-03")
    assert "inf" not in str(splits)
