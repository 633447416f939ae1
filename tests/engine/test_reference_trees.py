"""The engine grows the reference's trees, bit for bit, on every route and in every build."""

import numpy as np
import pytest
import reference
import run
from plain_trees import contents
from random_cases import METHODS, random_case


def assert_agree(case, engines):
    expected = reference.grow(case)
    assert run.grown(case) == expected, case
    shipped = contents(run.fit(case))
    for engine in engines():
        assert contents(run.fit(case)) == shipped, (engine, case)


@pytest.mark.parametrize("method", METHODS, ids="-".join)
def test_small_tables(method, engines):
    for seed in range(100):
        assert_agree(random_case(*method, seed), engines)


@pytest.mark.parametrize("method", METHODS, ids="-".join)
def test_row_counts_around_the_vector_widths(method, engines):
    for n in [*range(1, 19), 31, 32, 33, 40, 41, 63, 64, 65]:
        assert_agree(random_case(*method, seed=1000 + n, n=n, max_depth=2), engines)


@pytest.mark.parametrize("criterion", ["squared_error", "gini"])
def test_column_counts_around_the_vector_widths(criterion, engines):
    for width in range(1, 19):
        assert_agree(random_case(criterion, "best", seed=width, n=14, width=width), engines)


@pytest.mark.parametrize("method", METHODS, ids="-".join)
def test_larger_tables_give_one_tree_on_every_route_and_build(method, engines):
    for seed, n in enumerate([111, 112, 113, 255, 256, 257, 700, 1500, 4000]):
        case = random_case(*method, seed, n=n, width=2 + 3 * seed % 11)
        case |= {name: np.array(case[name]) for name in case.keys() & {"X", "y", "weights"}}
        shipped = contents(run.fit(case))
        for engine in engines():
            assert contents(run.fit(case)) == shipped, (engine, n)


@pytest.mark.parametrize("method", METHODS, ids="-".join)
def test_sparse_tables_give_the_dense_tree(method, engines):
    sparse = pytest.importorskip("scipy.sparse")
    for seed in range(16):
        case = random_case(*method, seed, n=[None, None, 60, 400][seed % 4])
        X = np.array(case["X"])
        X[np.random.default_rng(seed).random(X.shape) < [0, 0.5, 0.9][seed % 3]] = 0
        case |= {"X": X, "levels": [0] * X.shape[1]}
        dense = contents(run.fit(case))
        stored = [sparse.csc_array, sparse.csr_array][seed % 2](X)
        for engine in engines():
            assert contents(run.fit(case | {"X": stored})) == dense, (engine, seed)


@pytest.mark.parametrize("method", METHODS, ids="-".join)
def test_the_layout_of_the_table_changes_nothing(method, engines):
    for seed in range(3):
        case = random_case(*method, seed, n=50, width=9, categories=0)
        X, expected = np.array(case["X"]), contents(run.fit(case))
        backwards = X[::-1, ::-1].repeat(2, axis=1)[::-1, ::-2]
        for engine in engines():
            for table in np.asfortranarray(X), backwards:
                assert contents(run.fit(case | {"X": table})) == expected, engine


@pytest.mark.parametrize("path", run.FILES, ids=lambda path: path.stem)
def test_the_published_cases(path, engines):
    case = run.read(path)
    assert reference.grow(case) == case["trees"]
    for engine in engines():
        assert run.grown(case) == case["trees"], engine


def test_the_runner_of_the_cases_tells_right_from_wrong(tmp_path, monkeypatch):
    assert run.main() == 0
    wrong = tmp_path / "wrong.json"
    wrong.write_text(run.FILES[0].read_text().replace('"rows": ', '"rows": 1'))
    monkeypatch.setattr(run, "FILES", [*run.FILES, wrong])
    assert run.main() == 1
