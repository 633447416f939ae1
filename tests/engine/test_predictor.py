"""The predictor against a walk in plain Python."""

from importlib import import_module
from math import nextafter

import numpy as np
import pytest
import run
from plain_trees import path_of
from random_cases import METHODS, random_case

from sapwood._core._cpu import runnable_builds

nan, inf = np.nan, np.inf


@pytest.fixture(params=runnable_builds(), ids="_predictor{}".format)
def build(request):
    return import_module(f"sapwood._core._predictor{request.param}").Predictor


def probes(case, trees, n, rng):
    """Coded rows of training values, thresholds and their neighbours, gaps and unseen levels."""
    columns = []
    for f, n_levels in enumerate(case["levels"]):
        cuts = [node.get("threshold", nan) for t in trees for node in t if node.get("feature") == f]
        others = [-1] if n_levels else [-inf, inf, 0, *cuts, *(nextafter(cut, inf) for cut in cuts)]
        columns.append(rng.choice([nan, *others, *(x[f] for x in case["X"][:40])], n))
    return np.column_stack(columns).astype(float)


def walk(trees, X):
    """The node at which each row ends in each tree, and the mean of those nodes' values."""
    ends = np.array([[path_of(nodes, x)[-1] for nodes in trees] for x in X.tolist()])
    total = 0
    for nodes, at in zip(trees, ends.T, strict=True):
        total = total + np.array([node["value"] for node in nodes])[at]
    return ends, total / len(trees)


def fitted(build, case, n_probes):
    trees = run.trees_of(run.fit(case))
    plain = [run.nodes_of(tree) for tree in trees]
    X = probes(case, plain, n_probes, np.random.default_rng(0))
    return build(trees), X, *walk(plain, X)


@pytest.mark.parametrize("method", METHODS, ids="-".join)
def test_every_kind_of_split(method, build):
    for seed in range(25):
        predictor, X, ends, means = fitted(build, random_case(*method, seed, n=60), 50)
        for rows in slice(None), slice(1), slice(3):
            assert np.array_equal(predictor.apply(X[rows]), ends[rows]), seed
            assert np.array_equal(predictor.predict(X[rows]), means[rows]), seed


FOREST = {"n_estimators": 9, "random_state": 0, "max_depth": None, "max_leaf_nodes": None}
AROUND_POWERS_OF_TWO = sorted({2**k + step for k in range(1, 16) for step in (-1, 0, 1)})


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize("categories", [0, 0.5])
def test_any_number_of_rows_in_any_layout(criterion, categories, build):
    case = random_case(criterion, "best", 3, n=300, width=6, categories=categories, **FOREST)
    predictor, X, ends, means = fitted(build, case, 300)
    rng = np.random.default_rng(0)
    for n in AROUND_POWERS_OF_TWO:
        rows = rng.integers(0, 300, n)
        strided = X[rows[::-1]].repeat(2, axis=1)[::-1, ::2]
        for table in X[rows], np.asfortranarray(X[rows]), strided:
            assert np.array_equal(predictor.apply(table), ends[rows]), n
            assert np.array_equal(predictor.predict(table), means[rows]), n


@pytest.mark.parametrize("width", [40, 300, 9000])
@pytest.mark.parametrize("n_trees", [1, 9])
def test_long_rows_in_several_blocks(width, n_trees, build):
    rng = np.random.default_rng(0)
    X, parameters = rng.random((100, width)), FOREST | {"n_estimators": n_trees, "max_features": 5}
    case = {"X": X, "y": rng.random((100, 1)), "levels": [0] * width, "parameters": parameters}
    trees = run.trees_of(run.fit(case))
    ends, _ = walk(list(map(run.nodes_of, trees)), X)
    rows = rng.integers(100, size=129 + 300_000 // width)
    for table in X[rows], np.asfortranarray(X[rows]):
        assert np.array_equal(build(trees).apply(table), ends[rows])


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize("gap_at", [None, 0, 1000, 1999])
def test_many_rows_with_at_most_one_gap(criterion, gap_at, build):
    case = random_case(criterion, "best", 3, n=300, width=3, categories=0, **FOREST)
    predictor, X, _, means = fitted(build, case, 300)
    has_gap = np.isnan(X).any(axis=1)
    rows = np.random.default_rng(0).choice(np.flatnonzero(~has_gap), 2000)
    if gap_at is not None:
        rows[gap_at] = np.flatnonzero(has_gap)[0]
    assert np.array_equal(predictor.predict(X[rows]), means[rows])


@pytest.mark.parametrize("n_trees", [1, 2, 7, 8, 9, 63, 64, 65, 257])
def test_one_row_in_any_number_of_trees(n_trees, build):
    case = random_case("gini", "best", 3, n=40, width=4, **FOREST | {"n_estimators": n_trees})
    predictor, X, _, means = fitted(build, case, 10)
    assert np.array_equal(np.vstack([predictor.predict(x[None]) for x in X]), means)


def test_few_rows_in_a_forest_too_large_for_the_cache(build):
    case = random_case("squared_error", "best", 3, n=300, width=6, categories=0, **FOREST)
    trees = run.trees_of(run.fit(case))
    _, X, ends, _ = fitted(build, case, 70)
    copies = 2**20 // sum(len(tree.nodes) for tree in trees)
    predictor = build(trees * copies)
    for n in 7, 8, 63, 64, 70:
        assert np.array_equal(predictor.apply(X[:n]), np.tile(ends[:n], copies)), n


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_sparse_rows(criterion, build):
    sparse = pytest.importorskip("scipy.sparse")
    case = random_case(criterion, "best", 3, n=300, width=6, categories=0, **FOREST)
    predictor, X, ends, means = fitted(build, case, 300)
    assert np.array_equal(predictor.apply(sparse.csr_array(X)), ends)
    assert np.array_equal(predictor.predict(sparse.csr_array(X)), means)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize("n", [1, 3, 10, 300, 9000, 40_000])
def test_only_the_voters_count(criterion, n, build):
    case = random_case(criterion, "best", 3, n=300, width=6, **FOREST)
    trees = run.trees_of(run.fit(case))
    rng = np.random.default_rng(0)
    X, voters = probes(case, [], n, rng), rng.random((len(trees), n)) < 0.2
    total = sum(build([t]).predict(X) * v[:, None] for t, v in zip(trees, voters, strict=True))
    n_voters = np.where(voters.any(axis=0), voters.sum(axis=0), nan)
    np.testing.assert_array_equal(build(trees).predict(X, voters), total / n_voters[:, None])


@pytest.mark.parametrize("n_levels", [3, 70, 600])
def test_many_rows_through_subsets_of_many_levels(n_levels, build):
    rng = np.random.default_rng(0)
    codes = rng.permutation(1200) % n_levels
    X = np.column_stack([codes, rng.random(1200), codes % 3])
    X[rng.random(X.shape) < 0.02] = nan
    levels = [len(np.unique(x[x == x])) for x in X.T]
    y = rng.normal(size=n_levels)[codes] + rng.normal(size=1200) / 10
    case = {"X": X, "y": y[:, None], "levels": [levels[0], 0, 3], "parameters": FOREST}
    trees = run.trees_of(run.fit(case))
    X[:, 0] = rng.choice([nan, -1, *range(levels[0])], len(X))
    predictor, (ends, means) = build(trees), walk(list(map(run.nodes_of, trees)), X)
    assert np.array_equal(predictor.apply(X), ends)
    assert np.array_equal(predictor.predict(X), means)


@pytest.mark.parametrize("gaps", [slice(0), slice(None), slice(700, 720), slice(-1, None)])
@pytest.mark.parametrize("classes", [None, [3]])
def test_many_blocks_of_a_wide_table_through_long_spines(gaps, classes, build):
    """Each split peels off one row, so there are more crowded splits than a crown holds."""
    X, y = np.eye(400) * (-1) ** np.arange(400), np.arange(400)[:, None] % 3
    case = {"X": X, "y": y, "levels": [0] * 400, "parameters": FOREST | {"n_estimators": 25}}
    case["parameters"] |= {"criterion": "gini" if classes else "squared_error", "max_features": 400}
    trees = run.trees_of(run.fit(case | ({"classes": classes} if classes else {})))
    plain = list(map(run.nodes_of, trees))
    with_gaps = np.where(X, X, nan)
    ends, means = walk(plain, np.vstack([X[:60], with_gaps[:60]]))
    assert min(tree.max_depth for tree in trees) > 255

    rows = np.random.default_rng(0).integers(60, size=1500)
    rows[gaps] += 60
    table = np.vstack([X[:60], with_gaps[:60]])[rows]
    assert np.array_equal(build(trees).apply(table), ends[rows])
    assert np.array_equal(build(trees).predict(table), means[rows])


@pytest.mark.parametrize(
    "values",
    [
        [-1.7e308, -1e308, -1, 0, 1, 1e308, 1.7e308],
        [0, 5e-324, 1e-323, 2e-323, 1e-310, 1e-300],
        [1e16 + 2 * step for step in range(40)],
        [*range(40), 1e12],
        [-inf, 0, 1, inf],
        [1, nan],
        [0, 1],
    ],
)
def test_many_rows_at_and_beside_thresholds_of_any_scale(values, build):
    """Many rows are first compared in 16 bits, where these values tie or are out of range."""
    rng = np.random.default_rng(0)
    case = {"X": rng.choice(values, (300, 2)), "y": rng.random((300, 1)), "levels": [0, 0]}
    predictor, X, ends, _ = fitted(build, case | {"parameters": FOREST}, 600)
    has_gap = np.isnan(X).any(axis=1)
    assert np.array_equal(predictor.apply(X), ends)
    assert np.array_equal(predictor.apply(X[~has_gap]), ends[~has_gap])
