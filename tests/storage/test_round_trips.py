"""All of a model returns from a file, a pickle or a deep copy."""

import copy
import enum
import json
import pickle
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from uuid import UUID

import numpy as np
import pytest
from kept_models import KEPT, answers, field_table, fit_models, new_rows
from numpy.testing import assert_array_equal, assert_equal

import sapwood

MODELS = fit_models()
X, CROP = field_table()


@pytest.fixture
def through_file(tmp_path):
    def through(model):
        sapwood.save(model, tmp_path / "model")
        return sapwood.load(tmp_path / "model")

    return through


@pytest.fixture(params=["file", "pickle", "deepcopy"])
def restored(request, through_file):
    ways = {"pickle": lambda model: pickle.loads(pickle.dumps(model)), "deepcopy": copy.deepcopy}
    return ways.get(request.param, through_file)


def assert_same_tree(tree, other):
    assert (tree.n_features, tree.class_counts) == (other.n_features, other.class_counts)
    for name in "nodes", "stats", "values", "shares", "share_start", "subsets":
        ours, theirs = getattr(tree, name), getattr(other, name)
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), name
        assert ours.tobytes() == theirs.tobytes(), name


def assert_same_fit(model, other):
    ours, theirs = model._fitted, other._fitted
    for pair in zip(ours.trees, theirs.trees, strict=True):
        assert_same_tree(*pair)
    assert_equal(ours.schema.to_plain(), theirs.schema.to_plain())
    assert_equal(ours.targets.to_plain(), theirs.targets.to_plain())
    assert_equal(ours[3:], theirs[3:])


@pytest.mark.parametrize("name", MODELS)
def test_every_kind_of_model_returns_whole(name, restored):
    model, loaded = MODELS[name], restored(MODELS[name])
    assert answers(loaded, new_rows()) == answers(model, new_rows())
    assert_equal(getattr(loaded, "cv_results_", None), getattr(model, "cv_results_", None))
    assert {key for key in vars(model) if key.endswith("_")} <= set(vars(loaded))
    model, loaded = (getattr(each, "best_estimator_", each) for each in (model, loaded))
    assert_same_fit(model, loaded)
    for key, value in model.get_params().items():
        assert isinstance(value, np.random.RandomState) or getattr(loaded, key) == value


def test_every_public_estimator_is_among_the_models():
    classes = {name for name in sapwood.__all__ if hasattr(getattr(sapwood, name), "fit")}
    assert {type(model).__name__ for model in MODELS.values()} == classes


@pytest.mark.parametrize("seed", range(60))
def test_generated_trees_return_bit_for_bit(seed, through_file):
    random = np.random.default_rng(seed)
    n_rows = int(random.choice([1, 2, 30, 300]))
    table = random.integers(0, random.choice([2, 7, 300]), (n_rows, 4)).astype(float)
    table[:, 0] = random.choice([-np.inf, -1e308, 0, 1e-310, 1, 1 + 1e-15, np.inf], n_rows)
    table[random.random(table.shape) < random.choice([0, 0.3])] = np.nan
    scale = random.choice([1, 100, 70_000, 2.0**32, 0.1, 1e-300, 1e280])
    weights = random.integers(1, 4, n_rows) * scale
    if seed % 5 == 0:
        weights = 10.0 ** random.uniform(-30, 30, n_rows)
    y = random.integers(0, 5, (n_rows, 2))
    model, y = [
        (sapwood.ID3Classifier(), y[:, 0]),
        (sapwood.DecisionTreeClassifier(criterion="entropy", ccp_alpha=0.002), y),
        (sapwood.DecisionTreeRegressor(max_leaf_nodes=20), y * 1e149),
        (sapwood.DecisionTreeRegressor(criterion="absolute_error"), y[:, 0]),
        (sapwood.ExtraTreesRegressor(3, criterion="poisson", random_state=seed), y + 1),
        (
            sapwood.RandomForestClassifier(3, monotonic_cst=[1, 0, 0, -1], random_state=seed),
            y[:, 0] > 2,
        ),
    ][seed % 6]
    model.set_params(categorical_features=[1, 2]).fit(table, y, weights)
    assert_same_fit(through_file(model), model)
    tree = model._fitted.trees[0]
    assert_same_tree(pickle.loads(pickle.dumps(tree)), tree)
    assert_same_tree(copy.deepcopy(tree), tree)


@pytest.mark.parametrize(
    "labels",
    [
        [False, True],
        np.array([-3, 7], np.int8),
        np.array([1, 2], ">i4"),
        np.array([0, 2**64 - 1], np.uint64),
        np.array([1, 2], np.float32),
        [1, 10**30],
        ["", '好 "$\n\ud800'],
        np.array(["a\0", "b"], object),
        [b"a", b"\xff"],
        np.array(["2024-01-01", "2024-01-02"], "M8[ns]"),
        np.array([1, 2], "m8[D]"),
        [date(2024, 1, 1), date(2025, 1, 1)],
        [datetime(2024, 1, 1, 5, tzinfo=UTC), datetime(2025, 1, 1, 0, 0, 0, 1, tzinfo=UTC)],
        [time(1), time(2, 3, 4, 5)],
        [timedelta(-1, 2, 3), timedelta(10**8)],
        [Decimal("1.10"), Decimal(2)],
        [Fraction(1, 3), Fraction(1, 2)],
        [UUID(int=1), UUID(int=2)],
        np.fromiter([(1, "a"), (2, "b")], object),
    ],
    ids=lambda labels: ascii(labels[0]),
)
def test_labels_keep_their_type(labels, through_file):
    model = sapwood.DecisionTreeClassifier().fit([[0], [1]], labels)
    want, got = model.predict([[1], [0]]), through_file(model).predict([[1], [0]])
    assert np.can_cast(got.dtype, want.dtype, "equiv")
    assert list(map(repr, got)) == list(map(repr, want))


def test_labels_from_pandas_keep_their_type(through_file):
    pd = pytest.importorskip("pandas")
    instants = pd.Series(pd.to_datetime(["2024-01-01 00:00:00.000000001", "2025-06-01 00:00:00.5"]))
    for labels in (
        pd.cut([0.5, 7], 2),
        pd.cut([0, 7], [-np.inf, 3, np.inf], right=False),
        pd.cut(instants, 2),
        pd.cut(instants - instants[0], 2),
        instants.dt.tz_localize("Asia/Shanghai"),
        instants.dt.to_period("Q"),
    ):
        model = sapwood.DecisionTreeClassifier().fit([[0], [1]], labels)
        got = through_file(model).predict([[0], [1]])
        assert [(type(each), each) for each in got] == [(type(each), each) for each in labels]


@pytest.mark.parametrize(
    "levels",
    [
        [True, False],
        [1, 2.5, float("inf"), 10**30, "$x"],
        [date(2024, 1, 1), time(3), timedelta(1), datetime(2024, 1, 1, 5)],
        np.array([1, 2, 3], "M8[ns]"),
    ],
    ids=repr,
)
def test_levels_are_still_matched(levels, restored):
    table, y = {"$level": levels}, np.arange(len(levels))
    model = sapwood.DecisionTreeRegressor(categorical_features=["$level"]).fit(table, y)
    assert_array_equal(restored(model).predict(table), y)


def test_labels_that_are_code_are_refused_but_pickle(tmp_path):
    class Grade(enum.Enum):
        LOW, HIGH = 1, 2

        def __lt__(self, other):
            return self.value < other.value

    model = sapwood.DecisionTreeClassifier().fit([[0], [1]], list(Grade))
    with pytest.raises(ValueError, match=r"Grade\.LOW.*classes.*pickle"):
        sapwood.save(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())
    assert list(copy.deepcopy(model).predict([[0], [1]])) == list(Grade)


@pytest.mark.parametrize(
    "value",
    [
        np.int16(3),
        np.float32(0.1),
        np.float64("inf"),
        np.True_,
        2**64 - 1,
        float("nan"),
        -0.0,
        (1, [2, (3,)]),
        {3},
        range(0),
        range(9, 1, -2),
        {"$array": "seeds.npy"},
        [{0: 1.5, None: 2, (1, 2): 3}, {np.int64(1): np.float64(2)}],
        np.arange(6).reshape(2, 3).T,
        np.array(3),
        np.empty((0, 2)),
        np.array([["a", None]], object),
        np.ma.MaskedArray([1, 2], [True, False]),
    ],
    ids=repr,
)
def test_parameters_keep_their_type(value, through_file):
    model = sapwood.DecisionTreeClassifier().fit([[0], [1]], [0, 1]).set_params(class_weight=value)
    got = through_file(model).class_weight
    assert type(got) is type(value)
    assert got == value if isinstance(value, range) else repr(got) == repr(value)


@pytest.mark.parametrize("make", [np.random.RandomState, np.random.default_rng])
def test_a_generator_goes_on_where_it_was(make, through_file):
    model = sapwood.RandomForestRegressor(2, random_state=make(5)).fit(X, CROP)
    loaded = through_file(model)
    assert_same_fit(loaded.fit(X, CROP), model.fit(X, CROP))


def worst_error(y, predicted):
    return -abs(y - predicted).max()


def test_a_callable_is_asked_for_again(through_file):
    model = sapwood.RandomForestRegressor(5, max_samples=9, oob_score=worst_error, random_state=0)
    model.fit(X, CROP)
    assert pickle.loads(pickle.dumps(model)).oob_score is worst_error
    loaded = through_file(through_file(model))
    assert loaded.oob_score_ == worst_error(CROP, loaded.oob_prediction_)
    with pytest.raises(ValueError, match=r"oob_score.*worst_error.*set_params"):
        loaded.fit(X, CROP)
    assert_same_fit(loaded.set_params(oob_score=worst_error).fit(X, CROP), model)


def test_a_search_returns_with_its_grid(through_file):
    grid = {"max_depth": range(1, 4), "ccp_alpha": np.linspace(0, 0.1, 2)}
    search = sapwood.GridSearchCV(sapwood.DecisionTreeRegressor(min_samples_leaf=2), grid, cv=3)
    loaded = through_file(search.fit(X, CROP))
    assert repr(loaded) == repr(search)
    assert loaded.best_params_ == search.best_params_
    assert loaded.score(X, CROP) == search.score(X, CROP)
    assert loaded.fit(X, CROP).best_score_ == search.best_score_


def test_a_search_with_code_in_it_still_predicts(through_file):
    from sklearn.model_selection import KFold

    search = sapwood.GridSearchCV(
        sapwood.DecisionTreeRegressor(),
        {"max_depth": [1, 2]},
        cv=KFold(3),
        scoring=lambda model, X, y: worst_error(y, model.predict(X)),
    )
    table = X["depth"][:, None]
    loaded = through_file(search.fit(table, CROP))
    assert_array_equal(loaded.predict(table), search.predict(table))
    with pytest.raises(ValueError, match="set_params"):
        loaded.score(table, CROP)
    with pytest.raises(ValueError, match=r"KFold.*set_params"):
        loaded.set_params(scoring=None).fit(table, CROP)


def test_a_loaded_forest_goes_on_growing(restored):
    small = sapwood.RandomForestRegressor(2, warm_start=True, random_state=0).fit(X, CROP)
    grown = restored(small).set_params(n_estimators=5).fit(X, CROP)
    assert_same_fit(grown, sapwood.RandomForestRegressor(5, random_state=0).fit(X, CROP))


def test_a_forest_is_saved_as_edited_and_its_trees_alone(restored):
    forest = sapwood.RandomForestRegressor(4, random_state=0).fit(X, CROP)
    del forest.estimators_[1]
    assert_same_fit(restored(forest), forest)
    assert_same_fit(restored(forest[2]), forest[2])


def test_deep_tree_returns(restored):
    line, y = np.arange(5000.0)[:, None], np.arange(5000) % 2
    model = sapwood.DecisionTreeClassifier().fit(line, y)
    assert model.get_depth() > 1000
    assert_array_equal(restored(model).predict(line), y)


def test_model_loads_from_read_only_memory(tmp_path):
    joblib = pytest.importorskip("joblib")
    for name in "forest-classifier", "forest-regressor":
        joblib.dump(MODELS[name], tmp_path / name)
        assert_same_fit(joblib.load(tmp_path / name, mmap_mode="r"), MODELS[name])


def test_many_classes_model_stays_small():
    bits = (np.arange(1024)[:, None] >> np.arange(10)) & 1
    model = sapwood.DecisionTreeClassifier().fit(bits.repeat(2, axis=0), np.arange(1024).repeat(2))
    assert len(pickle.dumps(model)) < 200 * model.tree_.node_count


def test_file_is_at_most_half_of_scikit_learns_pickle(tmp_path):
    from sklearn.ensemble import RandomForestRegressor

    data = sapwood.datasets.load_california_housing(return_X_y=True)
    sapwood.save(sapwood.RandomForestRegressor(2, random_state=0).fit(*data), tmp_path / "model")
    theirs = pickle.dumps(RandomForestRegressor(2, random_state=0).fit(*data))
    assert (tmp_path / "model").stat().st_size <= len(theirs) / 2


@pytest.mark.parametrize("suffix", [".sapwood", ".pickle"])
@pytest.mark.parametrize("folder", sorted(KEPT.iterdir()), ids=lambda folder: folder.name)
def test_files_of_every_format_still_open(folder, suffix):
    expected = json.loads((folder / "expected.json").read_text())
    for name, said in expected["models"].items():
        path = folder / f"{name}{suffix}"
        model = sapwood.load(path) if suffix == ".sapwood" else pickle.loads(path.read_bytes())
        assert answers(model, expected["rows"]) == said, name
    bare = pickle.loads((folder / "bare-tree.pickle").read_bytes())
    assert_same_tree(bare, sapwood.load(folder / "id3.sapwood").tree_)


@pytest.mark.parametrize("forest", [sapwood.RandomForestClassifier, sapwood.RandomForestRegressor])
def test_the_batches_of_trees_leave_no_mark(forest, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    X = {"x": rng.random(400), "soil": rng.choice(list("abcde"), 400)}
    y = (X["x"] * 9).astype(int) % 3 + (X["soil"] < "c")
    model = forest(9, random_state=0).fit(X, y, rng.integers(1, 3, 400))
    sapwood.save(model, tmp_path / "whole")
    monkeypatch.setattr("sapwood._model.packing._NODES_PER_BATCH", 50)
    sapwood.save(sapwood.load(tmp_path / "whole"), tmp_path / "batched")
    assert (tmp_path / "batched").read_bytes() == (tmp_path / "whole").read_bytes()
