import datetime as dt
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from view_cases import MODELS, case, chain

from sapwood import DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier, export_sql


def in_sqlite(expression, columns):
    names = ", ".join('"' + name.replace('"', '""') + '"' for name in columns)
    rows = [
        [str(value) if isinstance(value, dt.date | dt.time) else value for value in row]
        for row in zip(*columns.values(), strict=True)
    ]
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE t ({names})")
        database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(columns))})", rows)
        query = f"{'SELECT * FROM (' * 6}SELECT {expression} FROM t{')' * 6}"
        return [row[0] for row in database.execute(query)]


def in_duckdb(expression, columns):
    with duckdb.connect(config={"threads": 1}) as database:
        database.register("t", pa.table(columns))
        return [row[0] for row in database.execute(f"SELECT {expression} FROM t").fetchall()]


both = pytest.mark.parametrize("run", [in_sqlite, in_duckdb])


@both
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", MODELS)
def test_the_sql_equals_predict(run, kind, seed):
    model, _, new = case(kind, seed, awkward=True)
    assert run(export_sql(model, table="t" if seed else None), new) == model.predict(new).tolist()


@both
def test_a_deep_tree(run):
    model, X, y = chain()
    assert run(export_sql(model, feature_names=["x"]), {"x": X[::7, 0].tolist()}) == y[::7].tolist()


def test_a_balanced_tree_nests_no_deeper_than_sqlite_allows():
    X = {"x": np.arange(2.0**13).tolist()}
    model = DecisionTreeRegressor().fit(X, X["x"])
    assert in_sqlite(export_sql(model), {"x": X["x"][::7]}) == X["x"][::7]


@both
def test_every_float_is_read_back_exactly(run):
    rng = np.random.default_rng(0)
    any_bits = rng.integers(0x7FF0 << 48, size=250).view(float)
    values = np.concatenate([any_bits, [5e-324, 0.2635315478341341, 0, np.inf, -np.inf]])
    x = np.concatenate([values, np.nextafter(values, np.inf)])
    y = np.where(np.abs(x) < 1e100, x, rng.random(len(x)))
    model = DecisionTreeClassifier().fit({"x": x}, np.arange(len(x)) % 3)
    new = {"x": [*x.tolist(), None]}
    assert run(export_sql(model), new) == model.predict(new).tolist()
    model = DecisionTreeRegressor(max_depth=12).fit({"x": x}, y)
    assert run(export_sql(model), new) == model.predict(new).tolist()


START = dt.datetime(2024, 2, 28, 22, 59, 58)
STEPS = [dt.timedelta(days=1), dt.timedelta(seconds=1), dt.timedelta(microseconds=1)]


@both
@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize(
    "form", [lambda t: t, lambda t: t.replace(tzinfo=dt.UTC), dt.datetime.time]
)
def test_times(run, step, form):
    model = DecisionTreeClassifier().fit(
        {"t": [form(START + i * step) for i in (0, 2, 3, 8)]}, [0, 1] * 2
    )
    new = {"t": [None] + [form(START + i * step / 2) for i in range(-1, 18)]}
    assert run(export_sql(model), new) == model.predict(new).tolist()


@pytest.mark.parametrize("step", [*STEPS, dt.timedelta(minutes=97)])
@pytest.mark.parametrize("minutes", [0, 60, -30, 345, -720, 840])
@pytest.mark.parametrize("as_levels", [False, True])
def test_times_stored_with_any_offset(step, minutes, as_levels):
    start, zone = START.replace(tzinfo=dt.UTC), dt.timezone(dt.timedelta(minutes=minutes))
    model = DecisionTreeClassifier(categorical_features=[as_levels])
    model.fit({"t": [start + i * step for i in (0, 2, 3, 8)]}, [0, 1] * 2)
    times = [(start + i * step / 2).astimezone(zone) for i in range(-7, 24)]
    sql, expected = export_sql(model), model.predict({"t": [None, *times]}).tolist()
    assert in_duckdb(sql, {"t": [None, *times]}) == expected
    for spell in (
        str,
        lambda t: t.isoformat().replace("+00:00", "Z"),
        lambda t: t.strftime("%Y-%m-%d %H:%M:%S.%f%z"),
        lambda t: str(t).removesuffix(":00"),
    ):
        assert in_sqlite(sql, {"t": [None, *map(spell, times)]}) == expected


@both
def test_many_levels_with_a_zone_over_centuries(run):
    start = dt.datetime(1890, 1, 1, tzinfo=dt.timezone(dt.timedelta(hours=-5)))
    X = {"t": [start + i * dt.timedelta(days=37, hours=7) for i in range(2400)]}
    model = DecisionTreeClassifier(categorical_features=[0]).fit(X, [0, 1] * 1200)
    assert run(export_sql(model), X) == [0, 1] * 1200


def test_a_deep_tree_of_times_with_a_zone():
    zone = dt.timezone(dt.timedelta(hours=2))
    X = {"t": [START.replace(tzinfo=zone) + i * STEPS[1] for i in range(2**10)]}
    model = DecisionTreeRegressor().fit(X, range(2**10))
    assert in_sqlite(export_sql(model), {"t": X["t"][::50]}) == list(range(0, 2**10, 50))


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_timestamps_of_each_unit(unit):
    X = {"t": np.datetime64(START, unit) + np.arange(12)}
    model = DecisionTreeClassifier().fit(X, np.arange(12) % 2)
    assert in_duckdb(export_sql(model), X) == [0, 1] * 6


@pytest.mark.parametrize("step", STEPS)
def test_durations(step):
    X = {"wait": [i * step for i in range(-4, 4)]}
    model = DecisionTreeClassifier().fit(X, [0, 1] * 4)
    assert in_duckdb(export_sql(model), X) == [0, 1] * 4


@both
def test_numbers_stored_as_text(run):
    X = {"x": ["9", "10", "100", "2.5", None, " "]}
    model = DecisionTreeClassifier().fit(X, list("abcdee"))
    assert run(export_sql(model), X) == list("abcdee")


@both
@pytest.mark.parametrize(
    "levels", [[True, False], [1.5, -2.25], [dt.date(2024, 1, 1), dt.date(2024, 1, 2)]]
)
def test_levels_that_are_not_text(run, levels):
    model = ID3Classifier(categorical_features=[0]).fit(pd.DataFrame({"x": levels}), [False, True])
    assert run(export_sql(model), {"x": [*levels, None]}) == [False, True, False]


@both
def test_several_outputs_and_a_lone_leaf(run):
    X = {"x": [0, 1]}
    model = DecisionTreeClassifier().fit(X, [["a", "d"], ["b", "c"]])
    assert run(export_sql(model, output=1), X) == ["d", "c"]
    with pytest.raises(ValueError, match="output"):
        export_sql(model)
    assert run(export_sql(DecisionTreeRegressor().fit(X, [0.1, 0.1])), X) == [0.1, 0.1]


def test_nul_is_refused():
    with pytest.raises(ValueError, match="NUL"):
        export_sql(DecisionTreeClassifier().fit({"a\0": [0, 1]}, [0, 1]))


@both
@pytest.mark.parametrize("kind", MODELS)
def test_nan_and_empty_text_are_missing(run, kind):
    model, _, new = case(kind, 1)
    gaps = {"real": np.nan, "tenths": -np.nan, "grade": np.nan, "sparse": np.nan, "soil": ""}
    stored = {
        name: [gaps.get(name) if value is None else value for value in column]
        for name, column in new.items()
    }
    assert run(export_sql(model), stored) == model.predict(new).tolist()


@pytest.mark.parametrize("categorical", [None, [0]])
@pytest.mark.parametrize("spelling", ["%F", "%F %T", "%FT%T", "%F %R", "%F %T.%f", "%FT%T.%f000"])
def test_every_spelling_of_a_date_in_sqlite(spelling, categorical):
    days = [dt.date(2020, 10, 1) + dt.timedelta(i) for i in range(0, 30, 3)]
    model = DecisionTreeClassifier(categorical_features=categorical).fit({"d": days}, [0, 1] * 5)
    new = [days[0] + dt.timedelta(i) for i in range(-1, 31)]
    stored = {"d": [day.strftime(spelling) for day in new]}
    assert in_sqlite(export_sql(model), stored) == model.predict({"d": new}).tolist()


@both
def test_dates_stored_as_text(run):
    X = {"d": ["2024-01-09", "2024-01-09T10:30", "2024-01-09 11:00:00.5", "2024-02-01", "", None]}
    assert run(export_sql(DecisionTreeClassifier().fit(X, list("abcdee"))), X) == list("abcdee")


def test_nanoseconds_beside_a_threshold_of_coarser_times():
    X = {"t": np.datetime64(START, "s") + np.array([0, 2])}
    model = DecisionTreeClassifier().fit(X, [0, 1])
    new = {"t": np.datetime64(START, "ns") + 10**9 + np.array([-1, 0, 1, 999, 1000])}
    assert in_duckdb(export_sql(model), new) == model.predict(new).tolist()


@both
def test_levels_with_a_time_zone(run):
    X = {"t": [dt.datetime(2024, 1, 1, hour, tzinfo=dt.UTC) for hour in (0, 5, 10)]}
    model = ID3Classifier(categorical_features=[0]).fit(X, [0, 1, 2])
    assert run(export_sql(model), X) == [0, 1, 2]


@pytest.mark.parametrize(
    "column",
    [
        pd.date_range("2024-01-01", periods=2, freq="ns", tz="UTC"),
        np.array([1, 2], "m8[ns]"),
        ["2024-01-01T10:00+05:00", "2024-01-01T09:00Z"],
    ],
)
def test_times_that_sql_cannot_order_are_refused(column):
    with pytest.raises(ValueError, match="'when'"):
        export_sql(DecisionTreeClassifier().fit({"when": column}, [0, 1]))


def test_names_that_differ_only_in_case_are_refused():
    model = DecisionTreeClassifier().fit({"a": [0, 0], "A": [0, 1]}, [0, 1])
    with pytest.raises(ValueError, match="feature_names"):
        export_sql(model)
    assert in_duckdb(export_sql(model, feature_names=["a", "b"]), {"b": [0, 1]}) == [0, 1]
