"""Sparse input: the dense values, in one canonical form, with the caller's matrix untouched."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from sapwood._table import Schema, count_rows, take_rows

DENSE = np.random.default_rng(0).choice([0, 0, 0, -2, 5], (6, 4))


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
@pytest.mark.parametrize("family", ["matrix", "array"])
def test_every_format_gives_the_dense_values(layout, family):
    X = getattr(sparse, f"{layout}_{family}")(DENSE)
    schema, coded = Schema.learn(X)
    for matrix, want in (coded, "csc"), (schema.encode(X), "csr"):
        assert (matrix.format, matrix.dtype) == (want, np.float64)
        assert_array_equal(matrix.toarray(), DENSE)
    assert count_rows(X) == len(DENSE)
    assert_array_equal(take_rows(X, np.array([4, 1])).toarray(), DENSE[[4, 1]])


@pytest.mark.parametrize("make", [sparse.csr_array, sparse.csc_array])
def test_duplicates_disorder_and_zeros_are_mended_in_a_copy(make):
    arrays = np.array([1.0, 2, 3, 0]), np.array([1, 0, 1, 0]), np.array([0, 3, 4])
    X = make(tuple(array.copy() for array in arrays), shape=(2, 2))
    X.has_canonical_format = True  # as it stays after indices are changed in place
    schema, coded = Schema.learn(X)
    for matrix in coded, schema.encode(X):
        assert_array_equal(matrix.toarray(), X.toarray())
        assert matrix.data.tolist() == [2, 4]
    for now, before in zip((X.data, X.indices, X.indptr), arrays, strict=True):
        assert_array_equal(now, before)


@pytest.mark.parametrize("layout", ["csr", "csc", "bsr", "coo"])
@pytest.mark.parametrize("value", [-1, 10**6])
def test_malformed_indices_are_refused(layout, value):
    schema, _ = Schema.learn(DENSE)
    for name in ("row", "col") if layout == "coo" else ("indices", "indptr"):
        for place in 0, 1, -1:
            X = sparse.csr_array(DENSE).asformat(layout)
            getattr(X, name)[place] = value
            for read in Schema.learn, schema.encode:
                with pytest.raises(ValueError, match="malformed"):
                    read(X)


@pytest.mark.parametrize(
    "options", [{"categorical_features": [1]}, {"small_integers_are_levels": True}]
)
def test_categorical_columns_give_the_dense_model(options):
    schema, coded = Schema.learn(sparse.csr_array(DENSE), **options)
    want, want_coded = Schema.learn(DENSE, **options)
    assert schema == want
    assert_array_equal(coded, want_coded)
    assert_array_equal(schema.encode(sparse.coo_array(DENSE)), want_coded)
    with pytest.raises(ValueError, match="need it dense"):
        Schema.learn(sparse.coo_array((10**5, 10**5)), **options)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (sparse.csr_array([[1j]]), "Complex"),
        (sparse.csr_array([[0, 2**60], [1, 2**60 + 1]]), "Column 1.*merge"),
        (sparse.coo_array((0, 3)), "empty"),
        (sparse.coo_array((2**31, 3)), "rows in X"),
        (sparse.coo_array((3, 2**28)), "columns in X"),
    ],
)
def test_bad_matrices_are_refused(X, message):
    with pytest.raises(ValueError, match=message):
        Schema.learn(X)
