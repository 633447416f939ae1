"""Targets, sample weights and class weights."""

from datetime import UTC, date, datetime, time
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.class_weight import compute_sample_weight

from sapwood._table import Targets, class_weights, sample_weights

nan = np.nan
COLUMNS = [list, tuple, np.array, pd.Series, pd.Categorical, pl.Series, pa.array]


@pytest.mark.parametrize("make", COLUMNS)
@pytest.mark.parametrize(
    "labels",
    [
        [-3, 0, 9],
        [0, 2**60, 2**60 + 1],
        [1.0, 2.0, 5.0],
        [False, True],
        ["10", "9", "是"],
        [date(2020, 1, 1), date(2021, 1, 1)],
        [time(1), time(2)],
        [datetime(2020, 1, 1, hour, tzinfo=UTC) for hour in (1, 2)],
    ],
    ids=lambda labels: str(labels[-1]),
)
def test_classes_are_the_sorted_labels(make, labels):
    want = np.random.default_rng(0).integers(len(labels), size=30)
    y = [labels[code] for code in want]
    targets, codes = Targets.learn(make(y), 30, classify=True)
    assert targets.classes[0].tolist() == labels
    assert isinstance(targets.classes[0].tolist()[0], type(labels[0]))
    assert codes.dtype == np.int32
    assert_array_equal(codes[:, 0], want)
    assert_array_equal(targets.encode(y, 30), codes)
    assert Targets.from_plain(targets.to_plain()) == targets


@pytest.mark.parametrize("dtype", ["?", "i1", "u8", "f4", "U5", "S5", "M8[D]"])
def test_classes_keep_the_arrays_dtype(dtype):
    y = np.array([100, 0, 127, 0]).astype(dtype)
    targets, codes = Targets.learn(y, 4, classify=True)
    assert targets.classes[0].dtype == y.dtype
    assert_array_equal(targets.classes[0], np.unique(y))
    assert_array_equal(targets.classes[0][codes[:, 0]], y)


@pytest.mark.parametrize("labels", [[(2, "a"), (1, "b")], [Fraction(1, 2), Fraction(1, 3)]])
def test_labels_of_any_sortable_type(labels):
    assert Targets.learn(pd.Series(labels), 2, True)[0].classes[0].tolist() == sorted(labels)


def test_unused_categories_are_no_classes_and_unseen_classes_are_negative():
    targets, _ = Targets.learn(pd.Categorical(["b", "c"], categories=["c", "a", "b"]), 2, True)
    assert_array_equal(targets.encode(["c", "a", "b"], 3)[:, 0], [1, -1, 0])


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pa.table, "rows"])
def test_several_outputs(make):
    def build(columns):
        return list(zip(*columns.values(), strict=True)) if make == "rows" else make(columns)

    targets, codes = Targets.learn(build({"p": ["b", "a", "b"], "q": [7, 8, 9]}), 3, True)
    assert [classes.tolist() for classes in targets.classes] == [["a", "b"], [7, 8, 9]]
    assert_array_equal(codes, [[1, 0], [0, 1], [1, 2]])
    targets, values = Targets.learn(build({"p": [0.5, 1.5], "q": [7, 8]}), 2, False)
    assert (targets.n_outputs, targets.class_counts) == (2, ())
    assert_array_equal(values, [[0.5, 7], [1.5, 8]])


def test_models_of_one_output_warn_of_a_column_and_refuse_more():
    with pytest.warns(DataConversionWarning, match="column-vector"):
        Targets.learn([[0], [1]], 2, True, several_outputs=False)
    with pytest.raises(ValueError, match="1d array"):
        Targets.learn([[0, 1], [1, 0]], 2, True, several_outputs=False)


@pytest.mark.parametrize("classify", [False, True])
@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "y is None"),
        ("ab", "y must hold"),
        (3, "y must hold"),
        ([1, 2, 3], "2 rows, but y has 3"),
        (np.ones((2, 2, 2)), "y must have"),
        (np.ones((2, 0)), "y is empty"),
        ([1, nan], "y contains NaN.*row 1"),
        (["1", None], "y contains NaN.*row 1"),
        (np.ma.array([1, 2], mask=[0, 1]), "y contains NaN.*row 1"),
        (pd.array([1, None]), "y contains NaN.*row 1"),
        (pl.Series([True, None]), "y contains NaN.*row 1"),
        ([[1, 1], [1, nan]], "Column 1 of y contains NaN"),
        ([1, np.inf], "y holds inf"),
        (np.array([1j, 2j]), "Complex data not supported"),
        ([1, "a"], "y holds"),
        (sparse.csr_array([[1], [2]]), "y is sparse"),
    ],
)
def test_bad_targets(y, message, classify):
    with pytest.raises(ValueError, match=message):
        Targets.learn(y, 2, classify)


def test_targets_must_suit_the_task(monkeypatch):
    for y in [0.5, 1], np.array([0.5, 1], object):
        with pytest.raises(ValueError, match="continuous"):
            Targets.learn(y, 2, classify=True)
    for y in [0, 1e151], ["low", "high"], np.array([1, 2], "M8[D]"):
        with pytest.raises(ValueError, match="y holds"):
            Targets.learn(y, 2, classify=False)
    monkeypatch.setattr("sapwood._table.targets.MAX_CLASSES", 2)
    with pytest.raises(ValueError, match="3 classes"):
        Targets.learn([1, 2, 3], 3, classify=True)


@pytest.mark.parametrize(
    "classes", [None, [[1, 2]], [np.array([2, 1])], [np.array([])], [np.array([1])] * 2]
)
def test_malformed_plain_targets(classes):
    with pytest.raises(ValueError, match="malformed"):
        Targets.from_plain({"n_outputs": 1, "classes": classes})


@pytest.mark.parametrize("make", COLUMNS)
def test_sample_weights_from_any_column(make):
    weights = sample_weights(make([2, 0, 1]), 3)
    assert (weights.dtype, weights.tolist()) == (np.float64, [2, 0, 1])
    assert sample_weights(2, 3).tolist() == [2] * 3


@pytest.mark.parametrize(
    "weights",
    [
        [1, -1],
        [1, nan],
        [None, 1],
        [1, np.inf],
        [0, 0],
        [1],
        [[1], [1]],
        np.ones((2, 2)),
        "ab",
        ["a", "b"],
        -1,
    ],
    ids=str,
)
def test_bad_sample_weights(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        sample_weights(weights, 2)


@pytest.mark.parametrize("choice", ["balanced", [{0: 2, 2: 0.5, 1: 1}, {1: 3}]])
def test_class_weights_agree_with_scikit_learn(choice):
    y = np.random.default_rng(0).integers(3, size=(50, 2))
    weights = class_weights(choice, *Targets.learn(y, 50, True), None)
    assert_allclose(weights, compute_sample_weight(choice, y))


def test_balanced_counts_sample_weights_in_any_order():
    rng = np.random.default_rng(1)
    y, given, order = rng.integers(4, size=200), rng.random(200), rng.permutation(200)
    given[y == 3] = 0
    given.flags.writeable = False
    weights = class_weights("balanced", *Targets.learn(y, 200, True), given)
    assert_allclose(np.bincount(y, weights), [given.sum() / 3] * 3 + [0])
    shuffled = class_weights("balanced", *Targets.learn(y[order], 200, True), given[order])
    assert_array_equal(shuffled, weights[order])


def test_a_weight_for_an_absent_class_is_harmless():
    weights = class_weights({"a": 2, "b": 3, "c": 4}, *Targets.learn(["b", "a"], 2, True), None)
    assert weights.tolist() == [3, 2]


@pytest.mark.parametrize(
    "choice", ["even", 3, {0: -1}, {0: nan}, {0: "2"}, {"0": 2}, {0: 0, 1: 0}, [{}, {}]], ids=str
)
def test_bad_class_weights(choice):
    with pytest.raises(ValueError, match="class_weight"):
        class_weights(choice, *Targets.learn([0, 1], 2, True), None)
