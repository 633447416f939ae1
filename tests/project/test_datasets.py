import hashlib

import numpy as np
import pytest
import sklearn.datasets
from numpy.testing import assert_array_equal, assert_equal

import sapwood
from sapwood.datasets import load_california_housing, load_iris, load_watermelon

# Of the source table, parsed into little-endian float64, row after row with the target last.
CALIFORNIA_SHA256 = "dfc7196b549ceb93965f28d3f7ccebe691dd64f824df83055fad5dd58e1c15cd"


def test_california_is_its_source_bit_for_bit():
    table = np.column_stack(load_california_housing(return_X_y=True))
    assert hashlib.sha256(table.astype("<f8").tobytes()).hexdigest() == CALIFORNIA_SHA256


def test_iris_is_scikit_learns():
    ours, theirs = load_iris(), sklearn.datasets.load_iris()
    for name in "data", "target", "feature_names", "target_names":
        assert_array_equal(getattr(ours, name), theirs[name])


def test_watermelon_goes_straight_into_id3_with_its_names():
    melons = load_watermelon()
    model = sapwood.ID3Classifier().fit(melons.data, melons.target)
    assert list(model.feature_names_in_) == melons.feature_names
    assert list(model.classes_) == list(melons.target_names)
    assert_array_equal(model.predict(melons.data), melons.target)


@pytest.mark.parametrize("load", [load_california_housing, load_iris, load_watermelon])
def test_each_call_gives_a_fresh_copy_of_the_same_table(load):
    dataset, (X, y) = load(), load(return_X_y=True)
    assert_equal((dataset.data, dataset.target), (X, y))
    assert not np.shares_memory(dataset.target, y)
    assert "Source:" in dataset.DESCR


def test_iris_serves_the_idioms_of_scikit_learns_tutorials():
    ours, theirs = load_iris(as_frame=True), sklearn.datasets.load_iris(as_frame=True)
    for name in "data", "target", "frame":
        assert ours[name].equals(theirs[name])
    assert_array_equal(ours.target_names[ours.target], theirs.target_names[theirs.target])
    assert set(ours.keys()) <= set(theirs)
