"""The same values give the same codes from every container, at fit and at predict."""

import copy
import csv
import io
import pickle
import subprocess
import sys
from collections import namedtuple
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
from numpy.testing import assert_array_equal

from sapwood._table import ColumnKind, Schema, count_rows, take_rows

nan = np.nan
EPOCH = datetime(1970, 1, 1)


def mixed_columns(seed, n=40, gaps=0.2):
    rng = np.random.default_rng(seed)
    draws = {
        "real": lambda: rng.normal(),
        "whole": lambda: int(rng.integers(-50, 50)),
        "few": lambda: int(rng.integers(3)),
        "flag": lambda: bool(rng.integers(2)),
        "word": lambda: ["oak", "ash", "榆", "a b", ""][rng.integers(5)],
        "day": lambda: date(1965, 1, 1) + timedelta(int(rng.integers(20_000))),
        "instant": lambda: EPOCH + timedelta(microseconds=int(rng.integers(-(10**15), 10**15))),
        "clock": lambda: time(*map(int, rng.integers(24, size=4))),
        "span": lambda: timedelta(milliseconds=int(rng.integers(-(10**9), 10**9))),
        "void": lambda: None,
    }
    return {
        name: [None if rng.random() < gaps else draw() for _ in range(n)]
        for name, draw in draws.items()
    }


def naive_code(value, training):
    if value in (None, "") or all(known is None for known in training):
        return nan
    if isinstance(value, str):
        levels = sorted(set(training) - {None, ""})
        return levels.index(value) if value in levels else -1
    if isinstance(value, time):
        value = datetime.combine(EPOCH, value)
    if isinstance(value, date):
        value = (value if type(value) is datetime else datetime.combine(value, time())) - EPOCH
    return value.total_seconds() if isinstance(value, timedelta) else float(value)


def rows_of(columns):
    return [list(row) for row in zip(*columns.values(), strict=True)]


def masked(columns):
    cells = np.array(rows_of(columns), dtype=object)
    gaps = np.equal(cells, None)
    return np.ma.array(np.where(gaps, "hidden", cells), mask=gaps)


def chunked(columns):
    halves = [pa.table(columns).slice(0, 7), pa.table(columns).slice(7)]
    coded = [half.set_column(4, "word", half["word"].dictionary_encode()) for half in halves]
    return pa.concat_tables(coded)


NAMED = {
    "dict": dict,
    "dict of arrays": lambda c: {k: np.array(v, dtype=object) for k, v in c.items()},
    "dict of series": lambda c: {k: pl.Series(v) for k, v in c.items()},
    "records": lambda c: [dict(zip(c, row, strict=True)) for row in rows_of(c)],
    "pandas": pd.DataFrame,
    "pandas objects": lambda c: pd.DataFrame(c, dtype=object),
    "pandas nullable": lambda c: pd.DataFrame(c).convert_dtypes(),
    "pandas category": lambda c: pd.DataFrame(c).astype({"word": "category"}),
    "pandas arrow": lambda c: pa.table(c).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "polars category": lambda c: pl.DataFrame(c).cast({"word": pl.Categorical}),
    "polars enum": lambda c: pl.DataFrame(c).cast(
        {"word": pl.Enum(["榆", "unused", "oak", "", "a b", "ash"])}
    ),
    "arrow": pa.table,
    "arrow batch": pa.record_batch,
    "arrow chunks": chunked,
}
UNNAMED = {
    "lists": rows_of,
    "named tuples": lambda c: [namedtuple("Row", c)(*row) for row in rows_of(c)],
    "objects": lambda c: np.array(rows_of(c), dtype=object),
    "masked": masked,
}
CONTAINERS = NAMED | UNNAMED
every_container = pytest.mark.parametrize("container", CONTAINERS)


@every_container
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_codes_match_a_naive_coder(container, gaps):
    columns = mixed_columns(0, gaps=gaps)
    schema, coded = Schema.learn(CONTAINERS[container](columns))
    want = np.array([[naive_code(x, values) for x in values] for values in columns.values()]).T
    np.testing.assert_allclose(coded, want, rtol=1e-12)
    assert_array_equal(coded, Schema.learn(columns)[1])
    assert schema.names == (tuple(columns) if container in NAMED else None)
    assert " ".join(column.kind for column in schema.columns) == (
        "number number number boolean category date datetime time duration empty"
    )


@every_container
@pytest.mark.parametrize("options", [{}, {"small_integers_are_levels": True}, "all"], ids=str)
def test_every_container_and_each_lone_row_encode_alike(container, options):
    training, fresh = mixed_columns(1, n=12), mixed_columns(2, n=12)
    fresh = {name: [*values, *training[name]] for name, values in fresh.items()}
    options = {"categorical_features": [True] * 10} if options == "all" else options
    schema, coded = Schema.learn(training, **options)
    assert Schema.learn(CONTAINERS[container](training), **options)[0].columns == schema.columns
    table = CONTAINERS[container](fresh)
    want = schema.encode(fresh)
    assert_array_equal(want[12:], coded)
    assert_array_equal(schema.encode(table), want)
    for row in range(0, 24, 3):
        assert_array_equal(schema.encode(take_rows(table, np.array([row]))), want[[row]])


@every_container
def test_taking_rows_keeps_the_container(container):
    table = CONTAINERS[container](mixed_columns(3))
    schema, coded = Schema.learn(table)
    rows = np.array([5, 39, 5, 0])
    taken = take_rows(table, rows)
    assert (type(taken), count_rows(table), count_rows(taken)) == (type(table), 40, 4)
    assert_array_equal(schema.encode(taken), coded[rows])


@pytest.mark.parametrize("make", [list, np.array, pd.Series, pd.Categorical, pl.Series, pa.array])
def test_taking_rows_of_a_column(make):
    taken = take_rows(make(["a", "b", "c"]), np.array([2, 0]))
    assert (count_rows(taken), [str(value) for value in taken]) == (2, ["c", "a"])


@pytest.mark.parametrize("container", ["dict", "records", "lists", "objects", "pandas"])
def test_the_callers_data_is_not_changed(container):
    table = CONTAINERS[container](mixed_columns(4))
    before = repr(copy.deepcopy(table))
    Schema.learn(table, small_integers_are_levels=True)[0].encode(table)
    assert repr(table) == before


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u2", ">i4", "i8", "f2", "f4", ">f8", "g", "U3", "S3"]
)
def test_arrays_of_any_dtype_and_layout(dtype):
    numbers = np.random.default_rng(0).integers(0, 2 if dtype == "?" else 100, (9, 6))
    array = numbers.astype(dtype)
    array.flags.writeable = False
    for view in np.s_[:], np.s_[::-2, 1::2]:
        for X in array[view], np.asfortranarray(array[view]):
            schema, coded = Schema.learn(X)
            assert coded.dtype == schema.encode(X).dtype == np.float64
            assert_array_equal(coded, numbers[view])
            assert_array_equal(schema.encode(X), numbers[view])


def test_float64_is_not_copied_unless_it_is_misaligned():
    X = np.arange(12.0).reshape(4, 3)
    schema, coded = Schema.learn(X)
    assert coded is X and schema.encode(X) is X
    assert np.shares_memory(Schema.learn(pd.DataFrame(X, copy=False))[1], X)
    shifted = np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(4, 3)
    for coded in Schema.learn(shifted)[1], schema.encode(shifted):
        assert coded.flags.aligned
        assert_array_equal(coded, X)


def test_structured_arrays_have_names():
    X = np.array([(1.5, "b"), (2.5, "a")], dtype=[("size", "f8"), ("sort", "U1")])
    schema, coded = Schema.learn(X)
    assert schema.names == ("size", "sort")
    assert_array_equal(coded, [[1.5, 1], [2.5, 0]])


@pytest.mark.parametrize(
    "gap",
    [
        None,
        nan,
        np.float32(nan),
        pd.NA,
        pd.NaT,
        np.datetime64("NaT", "s"),
        np.ma.masked,
        Decimal("NaN"),
    ],
    ids=repr,
)
def test_every_spelling_of_missing(gap):
    rows = [[gap] * 3, [1.5, "a", date(1970, 1, 2)]]
    schema, coded = Schema.learn(rows)
    assert_array_equal(coded, [[nan] * 3, [1.5, 0, 86_400]])
    assert_array_equal(schema.encode(rows[:1]), coded[:1])


def test_masked_numbers_are_missing():
    X = np.ma.array([[1, 2**62], [3, 4]], mask=[[0, 1], [1, 0]])
    for table in X, list(X):
        assert_array_equal(Schema.learn(table)[1], [[1, nan], [nan, 4]])


def test_rarer_column_types():
    frame = pd.DataFrame(
        {
            "money": [Decimal("1.25"), Decimal(2)],
            "month": pd.period_range("1970-01", periods=2, freq="M"),
            "band": pd.cut([1, 7], [0, 5, 9]),
            "thin": pd.arrays.SparseArray([0.0, 3.0]),
            "bytes": [b"y", b"x"],
        }
    )
    schema, coded = Schema.learn(frame)
    assert_array_equal(coded, [[1.25, 0, 0, 0, 1], [2, 31 * 86_400, 1, 3, 0]])
    assert_array_equal(schema.encode(frame[1:]), coded[1:])
    for make in pl.DataFrame, pa.table:
        assert_array_equal(Schema.learn(make({"money": list(frame.money)}))[1], coded[:, :1])


@pytest.mark.parametrize("empty", [[None] * 2, [nan] * 2, pl.Series([None] * 2, dtype=pl.String)])
def test_a_column_without_training_values_takes_anything(empty):
    schema, _ = Schema.learn({"note": empty})
    assert schema.columns[0].kind is ColumnKind.EMPTY
    assert np.isnan(schema.encode({"note": ["late", "news"]})).all()


@pytest.mark.parametrize("container", NAMED)
def test_columns_are_matched_by_name(container):
    columns = mixed_columns(5)
    schema, coded = Schema.learn(dict(reversed(columns.items())))
    assert_array_equal(schema.encode(NAMED[container](columns | {"more": [[1]] * 40})), coded)
    del columns["span"]
    with pytest.raises(ValueError, match=r"lacks.*'span'"):
        schema.encode(NAMED[container](columns))


@pytest.mark.parametrize("labels", [["up", "down"], [0, 1], [7, "down"], [("a", 1), ("a", 2)]])
def test_reordered_numeric_frames_are_realigned(labels):
    frame = pd.DataFrame([[1, 4], [2, 3]], columns=labels)
    schema, coded = Schema.learn(frame)
    assert_array_equal(schema.encode(frame.iloc[:, ::-1]), coded)
    assert_array_equal(schema.encode(frame.iloc[:1, ::-1]), coded[:1])
    assert (schema.names is None) == (labels == [0, 1])


def test_duplicated_columns_are_named():
    schema, _ = Schema.learn({"a": [1, 2]})
    twice = pd.DataFrame([[1, 2], [3, 4]], columns=["a", "a"])
    for table in twice, twice[:1], pa.table([[1], [2]], names=["a", "a"]):
        for read in Schema.learn, schema.encode:
            with pytest.raises(ValueError, match="'a'"):
                read(table)
    assert_array_equal(schema.encode(pd.DataFrame([[1, 2, 3]], columns=list("bab"))), [[2]])


def test_one_row_in_every_form():
    schema, _ = Schema.learn({"size": [1.0, 2.0], "sort": ["a", "b"]})
    record = {"sort": "b", "tags": ["x", "y"], "size": 7}
    for row in record, [record], pd.Series(record):
        assert_array_equal(schema.encode(row), [[7, 1]])
    for row in record, pd.Series(record), [7, "b"], (7, "b"), np.array(["7", "b"]), [[7, "b"]]:
        assert_array_equal(schema.encode_row(row), [[7, 1]])
    with pytest.raises(ValueError, match="single row"):
        schema.encode_row([[7, "b"]] * 2)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (None, "must be an array"),
        ("data.csv", "must be an array"),
        (iter([[1]]), "must be an array"),
        ([1, 2], "Reshape your data"),
        (np.ones(3), "Reshape your data"),
        (pd.Series([1, 2]), "Reshape your data"),
        (np.ones((2, 2, 2)), "rows and columns"),
        ([], "empty"),
        (np.ones((0, 2)), "empty"),
        (pd.DataFrame(), "empty"),
        (np.ones((3, 0)), r"0 feature\(s\)"),
        ([[1, 2], [3]], "Row 1"),
        ([[1, 2], "ab"], "Row 1"),
        ({"a": [1, 2], "b": [1]}, "'b' has 1"),
        ({"a": [1, 2], "b": 1}, "'b' has a lone value"),
        ({"a": [1, 2], "b": np.ones((2, 2))}, "'b' of X has the shape"),
        ([{"a": 1, "b": 2}, {"a": 1}], "Row 1 of X lacks the column 'b'"),
        ([{"a": 1, "b": 2}, [1, 2]], "same form"),
        (np.ones((2, 2), complex), "Complex data not supported"),
        ([[1, {}], [2, 3]], "of X holds {}"),
        (pl.DataFrame({"a": [1, 2], "b": [[1], [2]]}), "Column 'b'"),
        (pl.LazyFrame({"a": [1]}), "Collect"),
        ([[10**400, 1], [1, 1]], "too large"),
        (np.broadcast_to(np.int8(0), (2**31, 2)), "rows in X"),
    ],
)
def test_bad_tables_are_refused(X, message):
    for read in Schema.learn, Schema.learn({"a": [1], "b": [1]})[0].encode:
        with pytest.raises(ValueError, match=message):
            read(X)


def test_wrong_widths_are_refused():
    with pytest.raises(ValueError, match="columns in X"):
        Schema.learn(np.broadcast_to(np.int8(0), (2, 2**28)))
    schema, _ = Schema.learn(np.ones((2, 2)))
    for X in np.ones((2, 3)), [[1, 2, 3]]:
        with pytest.raises(ValueError, match=r"X has 3 features.*expecting 2"):
            schema.encode(X)


@pytest.mark.parametrize("choice", ["from_dtype", [True] * 10], ids=str)
def test_schemas_survive_plain_data_and_pickling(choice):
    columns = mixed_columns(6)
    schema, coded = Schema.learn(columns, choice)
    for twin in Schema.from_plain(schema.to_plain()), pickle.loads(pickle.dumps(schema)):
        assert twin == schema
        assert repr(twin.to_plain()) == repr(schema.to_plain())
        assert_array_equal(twin.encode(columns), coded)
    assert schema != Schema.learn(mixed_columns(6, n=2), choice)[0]


@pytest.mark.parametrize(
    "change",
    [
        {"layout": "n"},
        {"layout": "*x"},
        {"layout": 2},
        {"labels": ["a"]},
        {"labels": ["a", "a"]},
        {"labels": ["a", 1]},
        {"columns": None},
        {"columns": [{}]},
        {"columns": [{"kind": "colour"}]},
        {"columns": [{"kind": "number", "levels": (1,)}]},
        {"columns": [{"kind": "category", "levels": (1, 1.0)}]},
        {"columns": [{"kind": "category", "levels": (nan,)}]},
        {"columns": [{"kind": "category", "levels": ([],)}]},
        {"columns": [{"kind": "date", "tick": 0}]},
        {"columns": [{"kind": "date", "origin": 10**30}]},
        {"columns": [{"kind": "date", "size": 1}]},
    ],
    ids=str,
)
def test_malformed_plain_data_is_refused(change):
    data = Schema.learn({"a": ["x"], "b": [1]})[0].to_plain()
    with pytest.raises(ValueError):
        Schema.from_plain(data | change)


def test_plain_containers_import_no_frame_library():
    script = """if True:
        import sys, numpy as np
        from sapwood._table import *
        for X in np.ones((2, 1)), [["a"], ["b"]], {"a": ["1", None]}, [{"a": 1}] * 2:
            Schema.learn(X)[0].encode(take_rows(X, np.array([0])))
            Targets.learn(["a", "b"], count_rows(X), True), sample_weights([1, 2], 2)
        assert not {"narwhals", "pandas", "scipy", "sklearn"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script], check=True)


def test_every_reader_of_one_csv_file_gives_the_same_codes():
    text = (
        "word,number,day,instant,zoned\n"
        "oak,1.5,2024-03-01,2024-03-01 12:30:00,2024-03-01T12:30:00Z\n"
        ",,,,\n"
        "ash,2,1999-12-31,2024-03-01 12:30:00.250,2024-03-01T12:30:00+05:30\n"
    )
    expected, codes = Schema.learn(pyarrow.csv.read_csv(io.BytesIO(text.encode())))
    assert np.isnan(codes[1]).all()
    for X in (
        pd.read_csv(io.StringIO(text)),
        pl.read_csv(text.encode()),
        list(csv.DictReader(io.StringIO(text))),
    ):
        schema, coded = Schema.learn(X)
        assert schema == expected
        assert_array_equal(coded, codes)
        assert_array_equal(expected.encode(X), codes)
