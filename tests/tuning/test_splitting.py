"""train_test_split and folds, against scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import model_selection

from sapwood import train_test_split
from sapwood._tuning.splitting import make_folds


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize(
    "sizes",
    [
        {},
        {"test_size": 0.1},
        {"test_size": 7},
        {"train_size": 0.7},
        {"train_size": np.int64(5), "test_size": 0.3},
    ],
)
def test_a_seed_gives_scikit_learns_split(sizes, shuffle):
    for n_rows in 13, 30, 101:
        X, y = np.arange(2 * n_rows).reshape(-1, 2), list(range(n_rows))
        options = sizes | {"random_state": n_rows, "shuffle": shuffle}
        expected = model_selection.train_test_split(X, y, **options)
        for part, wanted in zip(train_test_split(X, y, **options), expected, strict=True):
            assert type(part) is type(wanted)
            assert_array_equal(part, wanted)


def test_generators_and_the_global_seed_apply():
    rows = np.arange(40)
    wanted = train_test_split(rows, random_state=3)[1]
    assert_array_equal(train_test_split(rows, random_state=np.random.RandomState(3))[1], wanted)
    np.random.seed(3)
    assert_array_equal(train_test_split(rows)[1], wanted)
    assert len(train_test_split(rows, random_state=np.random.default_rng(3))[1]) == 10


def test_each_container_is_kept_and_split_alike():
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    from scipy.sparse import csr_array

    rows = np.arange(20)
    frame = pd.DataFrame({"a": rows}, index=rows[::-1])
    tables = [frame, pl.DataFrame({"a": rows}), pa.table({"a": rows}), {"a": rows.tolist()}]
    wanted, _, sparse, _, series, _, *parts = train_test_split(
        rows, csr_array(rows[:, None]), frame["a"], *tables
    )
    assert_array_equal(sparse.toarray()[:, 0], wanted)
    assert_array_equal(series, wanted)
    for table, train in zip(tables, parts[::2], strict=True):
        assert type(train) is type(table)
        assert_array_equal(np.asarray(train["a"]), wanted)


@pytest.mark.parametrize("seed", range(10))
def test_stratifying_keeps_each_share_to_the_nearest_row(seed):
    rng = np.random.default_rng(seed)
    labels = rng.choice(list("abcd"), 83, p=[0.6, 0.3, 0.08, 0.02])
    both = np.column_stack([labels, rng.choice(list("xy"), 83)])
    for stratify, strata in (labels, labels), (both, np.char.add(*both.T)):
        train, test = train_test_split(np.arange(83), stratify=stratify, random_state=seed)
        assert sorted([*train, *test]) == list(range(83))
        assert len(test) == 21
        for label in set(strata):
            assert abs(np.sum(strata[test] == label) - np.mean(strata == label) * 21) < 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test_size": 1.0}, "test_size must be"),
        ({"test_size": "half"}, "test_size must be"),
        ({"train_size": -2}, "train_size must be"),
        ({"test_size": 10}, "cannot be divided"),
        ({"test_size": 0.6, "train_size": 0.6}, "cannot be divided"),
        ({"random_state": -1}, "random_state"),
        ({"stratify": [0, 1]}, "stratify has 2"),
        ({"stratify": np.linspace(0, 1, 10)}, "stratify must hold class labels"),
        ({"stratify": [0, 1] * 5, "shuffle": False}, "shuffle=True"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        train_test_split(np.arange(10), **options)


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("seed", range(20))
def test_a_number_of_folds_gives_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_folds = rng.integers(30, 60), rng.integers(2, 7)
    X, y = np.zeros((n_rows, 1)), rng.choice(4, (n_rows, 2), p=[0.05, 0.5, 0.15, 0.3])
    for targets in y[:, 0], y[:, :1], y:
        for classify in True, False:
            splitter = model_selection.check_cv(n_folds, targets, classifier=classify)
            ours = make_folds(n_folds, X, targets, None, classify)
            for fold, wanted in zip(ours, splitter.split(X, targets), strict=True):
                assert list(map(list, fold)) == list(map(list, wanted))


def test_ratings_serve_as_strata():
    stars = np.repeat([0.5, 1.0, 4.5], [4, 8, 12])
    _, test = train_test_split(stars, stratify=stars, random_state=0)
    assert sorted(test) == sorted(stars[::4])
