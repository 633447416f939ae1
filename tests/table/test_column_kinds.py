"""Which columns are numbers and which are categories, and how levels are matched."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from sapwood._table import Schema

nan = np.nan


def learn(values, **options):
    schema, coded = Schema.learn({"x": values}, **options)
    return schema.columns[0], coded[:, 0]


def texts(numbers):
    return [str(number) for number in numbers]


def test_text_that_is_all_numbers_is_numeric():
    column, coded = learn(["1", " 2.5 ", "-3e2", "0", "0.5", "", "nan", "inf", None, 7, "+4"])
    assert column.is_numeric and column.from_text
    assert_array_equal(coded, [1, 2.5, -300, 0, 0.5, nan, nan, np.inf, nan, 7, 4])


LEVELS = {
    "padded": ["007", "120", "5"],
    "padded with a mark": ["02134", "90210", "10001", "?"],
    "tickets": [*texts(range(113_000, 113_200)), "PC 17599", "A/5 21171", "LINE"],
    "postcodes": [*texts(range(10_001, 10_300)), "10001-1234"],
    "foreign postcodes": [*texts(range(10_001, 10_300)), "SW1A 1AA", "1012 AB"],
    "subjects": [*texts(range(100, 300)), "207a"],
    "doors": ["2", "3", "4", "5more"],
    "dependants": ["0", "1", "2", "3+"],
    "cards": [*texts(range(2, 11)), "J", "Q", "K", "A"],
    "grades": [*texts(range(1, 13)), "K"],
    "doses": ["0.5", "1", "placebo"],
    "votes": ["y", "n", "?"],
    "plans": ["$10", "$20"],
    "underscores": ["1_1", "1_2"],
    "like dates": ["2024-01-01", "1234-56-78"],
    "dates and words": ["2024-01-01", "never"],
}
SPOILT = {
    "?": ["1", "2", "?"],
    "N/A": [*texts(range(50)), *["N/A"] * 80],
    "-": [1.5, 2.5, "-"],
    "#DIV/0!": ["0.1", "0.2", "#DIV/0!"],
    "1,5": ["1,5", "2,25", "3"],
    "1.234,5": ["1.234,5", "17,0", "?"],
    "1,234": ["999", "1,234"],
    "$1.50": [f"${n}.50" for n in range(1, 20)],
    "1%": [f"{n}%" for n in range(1, 20)],
    "<0.1": [*texts(np.arange(8) / 4), "<0.1"],
    "12kg": [*texts(range(40)), "12kg"],
    "refused": [*texts(range(12)) * 5, "refused"],
}


@pytest.mark.parametrize("name", LEVELS)
def test_codes_and_labels_are_categories(name):
    column, coded = learn(LEVELS[name])
    assert [column.levels[int(code)] for code in coded] == LEVELS[name]


@pytest.mark.parametrize("stray", SPOILT)
def test_numbers_gone_wrong_are_refused_unless_declared(stray):
    with pytest.raises(ValueError, match=r"Column 'x'.*convert.*categorical_features") as error:
        learn(SPOILT[stray])
    assert repr(stray) in str(error.value)
    assert learn(SPOILT[stray], categorical_features=["x"])[0].is_categorical
    assert learn(pd.Categorical(SPOILT[stray]))[0].is_categorical


def test_text_in_a_numeric_column_is_named_at_predict():
    schema, _ = Schema.learn({"x": [1.0, 2.0]})
    for X in {"x": "?"}, {"x": ["1", "?"]}:
        with pytest.raises(ValueError, match=r"Column 'x' of X holds '\?'"):
            schema.encode(X)
    unused = pd.Categorical(["1", "3"], categories=["?", "3", "1"])
    assert_array_equal(schema.encode({"x": unused}), [[1], [3]])


def test_levels_are_matched_by_value():
    schema, _ = Schema.learn(pd.DataFrame({"x": pd.Categorical(["sand", "clay", "loam"])}))
    values = ["sand", "peat", None]
    for column in pd.Categorical(values), pl.Series(values, dtype=pl.Categorical), values:
        assert_array_equal(schema.encode({"x": column})[:, 0], [2, -1, nan])
    schema, _ = Schema.learn({"x": [10, 1.0, 1, 2.5]}, ["x"])
    assert schema.n_levels.tolist() == [3]
    for column in [1, 10], np.array([1.0, 10.0]), ["1.0", "10"], pd.Categorical([True, 10.0]):
        assert_array_equal(schema.encode({"x": column})[:, 0], [0, 2])


def test_levels_survive_a_csv_readers_guess_of_types():
    text = "doors,zip\n2,02134\n4,90210\n5more,10001"
    schema, coded = Schema.learn(pd.read_csv(io.StringIO(text), dtype=str))
    assert_array_equal(schema.encode(pd.read_csv(io.StringIO(text), nrows=2)), coded[:2])
    assert_array_equal(learn([3, "3", "x", "03"])[1], [0, 0, 2, 1])


def test_distinct_texts_are_distinct_levels():
    schema, coded = Schema.learn({"x": pd.Categorical(["1.1", "1.10", "10", "2"])})
    assert_array_equal(coded[:, 0], [0, 1, 3, 2])
    assert_array_equal(schema.encode({"x": [1.1, 2]})[:, 0], [-1, 2])


@pytest.mark.parametrize(
    ("choice", "want"),
    [
        ("from_dtype", [0, 1, 0]),
        (None, [0, 0, 0]),
        (["a"], [1, 0, 0]),
        (np.array([2, 0]), [1, 0, 1]),
        (np.array([False, True, True]), [0, 1, 1]),
        (pd.Index(["c"]), [0, 0, 1]),
    ],
)
def test_categorical_features(choice, want):
    frame = pd.DataFrame({"a": [7, 5], "b": pd.Categorical([7, 5]), "c": ["7", "5"]})
    schema, coded = Schema.learn(frame, choice)
    assert_array_equal(schema.is_categorical, want)
    assert_array_equal(coded, np.where(want, [[1], [0]], [[7], [5]]))


def test_text_stays_categorical_unless_it_is_ruled_out():
    X = {"zip": [1, 2], "word": ["a", "b"]}
    assert Schema.learn(X, ["zip"])[0].is_categorical.all()
    for choice in None, [True, False]:
        with pytest.raises(ValueError, match=r"'word'.*categorical_features"):
            Schema.learn(X, choice)


@pytest.mark.parametrize("choice", ["a", 1, ["z"], [2], [-1], [0.5], [True], ["a", 0]], ids=str)
def test_bad_categorical_features(choice):
    with pytest.raises(ValueError, match="categorical_features"):
        Schema.learn({"a": [1], "b": [2]}, choice)


@pytest.mark.parametrize("make", [list, np.array, lambda v: np.array(v, "f4"), texts, pa.array])
@pytest.mark.parametrize("step", [1, 3, 10_000])
def test_id3_takes_up_to_ten_whole_numbers_as_levels(make, step):
    ten = [step * (n % 10 - 3) for n in range(300)]
    column, coded = learn(make(ten), small_integers_are_levels=True)
    assert repr(column.levels) == repr(tuple(ten[:10]))
    assert_array_equal(coded, np.arange(300) % 10)
    for values in [*ten, 99], [*ten[:5], 0.5]:
        column, coded = learn(make(values), small_integers_are_levels=True)
        assert column.is_numeric
        assert_array_equal(coded, values)
    assert learn(make(ten), small_integers_are_levels=True, categorical_features=[])[0].is_numeric


def test_gaps_among_id3s_whole_numbers_stay_missing():
    for values in [1, nan, 0], ["1", "", "0"], [True, None, False]:
        assert_array_equal(learn(values, small_integers_are_levels=True)[1], [1, nan, 0])


@pytest.mark.parametrize(
    ("kept", "dropped"),
    [
        (["a", "c"], ["b"]),
        (["1", "2.5"], ["?"]),
        (["1", "2.5"], ["007"]),
        ([1, 2], [0.5]),
        ([0.5, 2**60], [2**60 + 1]),
        ([nan, nan], [3.5]),
        (list(range(10)), [10]),
    ],
)
def test_rows_of_weight_zero_decide_nothing(kept, dropped):
    counted = np.arange(len(kept) + 1) > 0
    for id3 in False, True:
        column, coded = learn(dropped + kept, counted=counted, small_integers_are_levels=id3)
        want, want_coded = learn(kept, small_integers_are_levels=id3)
        assert column.to_plain() == want.to_plain()
        assert_array_equal(coded[1:], want_coded)


@pytest.mark.parametrize(
    "make",
    [
        lambda v: np.array(v).reshape(-1, 1),
        lambda v: np.array(v, np.uint64).reshape(-1, 1),
        lambda v: [[n, 0.5] for n in v],
        lambda v: {"x": [*v, None]},
        lambda v: {"x": texts(v)},
        lambda v: pd.DataFrame({"x": v, "real": 0.5}),
        lambda v: pd.DataFrame({"x": pd.array([*v, None], "Int64")}),
        lambda v: pl.DataFrame({"x": [*v, None]}),
        lambda v: pa.table({"x": [*v, None]}),
    ],
)
def test_integers_that_float64_would_merge(make):
    close, apart = make([2**60, 2**60 + 1]), make([2**60, 2**61])
    with pytest.raises(ValueError, match=f"{2**60 + 1}, which float64 would merge"):
        Schema.learn(close)
    assert_array_equal(Schema.learn(apart)[1][:2, 0], [2.0**60, 2.0**61])
    schema, coded = Schema.learn(close, [0])
    assert_array_equal(coded[:2, 0], [0, 1])
    assert_array_equal(schema.encode(close), coded)


def test_too_many_levels(monkeypatch):
    monkeypatch.setattr("sapwood._table.inference.MAX_LEVELS", 2)
    with pytest.raises(ValueError, match="3 levels"):
        learn(["a", "b", "c"])


@pytest.mark.parametrize("mark", ["NA", "?", " "])
def test_dates_in_text_with_a_mark_for_gaps_are_refused(mark):
    with pytest.raises(ValueError, match=r"'sown'.*looks like dates.*categorical_features"):
        Schema.learn({"sown": ["2024-03-01", mark, "2024-04-01"]})
