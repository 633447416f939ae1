"""Dates, times and durations: one code for one moment, and thresholds that read back exactly."""

from datetime import UTC, date, datetime, time, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from sapwood._table import Schema


def spellings(values):
    """One datetime64[ms] or timedelta64[ms] array in many units, zones and libraries."""
    for unit in "ms", "us", "ns":
        array = values.astype(f"{values.dtype.kind}8[{unit}]")
        yield from (array, list(array), pd.Series(array), pl.Series(array), pa.array(array))
    yield from (
        values.tolist(),
        pd.Series(values).tolist(),
        values.astype(values.dtype.newbyteorder()),
    )
    if values.dtype.kind == "M":
        zoned = pd.Series(values).dt.tz_localize("UTC").dt.tz_convert("Asia/Kathmandu")
        yield from (zoned, zoned.tolist(), pl.from_pandas(zoned), pa.array(zoned))
        yield from ([stamp.to_pydatetime() for stamp in zoned], values.astype(str))


@pytest.mark.parametrize("dtype", ["M8[ms]", "m8[ms]"])
def test_unit_zone_and_library_do_not_change_the_code(dtype):
    values = np.random.default_rng(0).integers(-2 * 10**11, 2 * 10**12, 20).astype(dtype)
    schema, coded = Schema.learn({"t": values})
    np.testing.assert_allclose(coded[:, 0], values.astype(np.int64) / 1000, rtol=1e-15)
    for column in spellings(values):
        assert_array_equal(schema.encode({"t": column}), coded)
    for frame in pd.DataFrame({"t": values[:1]}), pl.DataFrame({"t": values[:1]}):
        assert_array_equal(schema.encode(frame), coded[:1])


def test_dates_are_their_midnights():
    schema, coded = Schema.learn({"t": [date(1, 1, 1), date(2024, 3, 1), date(9999, 12, 1)]})
    months = np.array(["0001-01", "2024-03", "9999-12"], "M8[M]")
    assert_array_equal(schema.encode({"t": months}), coded)
    assert schema.columns[0].whole_days


def test_the_repeated_autumn_hour_is_two_hours():
    first = datetime(2023, 10, 29, 2, 30, tzinfo=ZoneInfo("Europe/Berlin"))
    for gap in None, np.nan:
        schema, coded = Schema.learn({"t": [first, first.replace(fold=1), gap]})
        assert coded[1, 0] - coded[0, 0] == 3600
        assert schema.columns[0].zoned


def test_times_of_day_with_an_offset_are_utc():
    noon = [time(12), time(12, tzinfo=UTC), time(14, tzinfo=timezone(timedelta(hours=2)))]
    assert_array_equal(Schema.learn({"t": noon})[1], [[12 * 3600]] * 3)
    seconds = pa.array([12 * 3600], pa.time32("s"))
    assert_array_equal(Schema.learn({"t": seconds})[1], [[12 * 3600]])


@pytest.mark.parametrize("make", [np.array, list, pd.Series, pl.Series])
def test_nanoseconds_stay_apart(make):
    values = np.datetime64("2024-03-01T12:00", "ns") + np.array([0, 1, 2, 10**15], "m8[ns]")
    schema, coded = Schema.learn({"t": make(values)})
    assert (np.diff(coded[:, 0]) > 0).all()
    assert_array_equal(schema.encode(pl.DataFrame({"t": values[1:2]})), coded[1:2])
    assert_array_equal(Schema.from_plain(schema.to_plain()).encode({"t": values}), coded)


def test_times_that_must_merge_are_refused():
    years = np.array(["1980", "2000", "2020"], "M8[ns]")
    with pytest.raises(ValueError, match=r"Column 't'.*merge.*Round"):
        Schema.learn({"t": np.concatenate([years, years + np.timedelta64(1, "ns")])})


@pytest.mark.parametrize("dtype", ["M8[D]", "M8[s]", "M8[us]", "M8[ns]", "m8[ms]", "m8[ns]"])
def test_a_threshold_reads_back_as_the_latest_value_that_goes_left(dtype):
    values = np.unique(np.random.default_rng(1).integers(-300, 300, 40)).astype(dtype)
    schema, coded = Schema.learn({"t": values})
    column = schema.columns[0]
    for at, threshold in enumerate((coded[:-1, 0] + coded[1:, 0]) / 2):
        latest = column.value_at(threshold)
        assert values[at] <= latest < values[at + 1]
        after = latest + np.timedelta64(1, "ns" if column.tick == 1 else "us")
        assert column.code_of(latest) <= threshold < column.code_of(after)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (date(2024, 3, 1), "2024-03-01"),
        (datetime(2024, 3, 1, 12, 30), "2024-03-01 12:30:00"),
        (time(0), "00:00:00"),
        (time(7, 5, 1, 250_000), "07:05:01.250"),
        (timedelta(2, hours=3), "2 days 03:00:00"),
        (-timedelta(1), "-1 day"),
    ],
)
def test_thresholds_as_text(value, text):
    schema, coded = Schema.learn({"t": [value]})
    assert schema.columns[0].text_at(coded[0, 0]) == text


def test_kinds_of_value_do_not_mix():
    for values in [date(2024, 1, 1), "soon"], [date(2024, 1, 1), timedelta(1)], [time(1), 5]:
        with pytest.raises(ValueError, match="Column 't' of X mixes"):
            Schema.learn({"t": values})
    dates, numbers = np.array([1, 2], "M8[D]"), np.array([1.0, 2.0])
    for fitted, given in (dates, numbers), (numbers, dates), (dates, dates - dates):
        with pytest.raises(ValueError, match="Column 't' of X holds"):
            Schema.learn({"t": fitted})[0].encode({"t": given})
