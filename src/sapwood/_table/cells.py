"""One column of any library as Cells: a typed array, or row numbers into a list of values."""

from __future__ import annotations

import sys
from datetime import datetime
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood._table.times import MICROSECOND, nanoseconds_of
from sapwood._table.values import EXACT_INTEGERS, CellError, is_instance

_NUMBER_TYPES = frozenset({int, float, np.int32, np.int64, np.float32, np.float64})


class Cells(NamedTuple):
    """Row i holds `values[picks[i]]`, or nothing where the pick is -1.

    `values` is then a list of the library's own scalars, which may repeat or go unused. Without
    picks it is an array of numbers, datetime64 or timedelta64, with one value a row.
    """

    values: Any
    picks: NDArray[np.intp] | None = None
    declared: bool = False  # the dtype is a category or an enum
    zoned: bool = False  # the datetime64 values had a time zone, and are now UTC
    time_of_day: bool = False  # the timedelta64 values count from midnight

    @classmethod
    def of_each(cls, objects: Any) -> Cells:
        """The listed form with a value of its own for every row."""
        return cls(list(objects), np.arange(len(objects)))

    def only(self, rows: NDArray[np.bool_] | None) -> Cells:
        """The cells in a mask of rows, or all of them."""
        if rows is None:
            return self
        if self.picks is None:
            return self._replace(values=self.values[rows])
        return self._replace(picks=self.picks[rows])

    def listed(self) -> tuple[list[Any], NDArray[np.intp]]:
        """`values` and `picks` in the listed form."""
        if self.picks is not None:
            return self.values, self.picks
        distinct, picks = factorize(self.values)
        if self.time_of_day:
            instants = (np.datetime64(0, "us") + distinct).astype("M8[us]").tolist()
            return [instant and instant.time() for instant in instants], picks
        return list(distinct) if distinct.dtype.kind in "mM" else distinct.tolist(), picks


def factorize(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The sorted distinct values of a typed array, and each row's place among them."""
    if values.dtype.kind in "biuf" and len(values):
        low, high = values[values.argmin()].item(), values[values.argmax()].item()
        # Whole numbers in a short range are counted, which is quicker than sorting. NaN fails this.
        if -(2**31) < low <= high < min(low + 2**12, 2**31):
            offsets = values.astype(np.intp)
            if values.dtype.kind != "f" or (offsets == values).all():
                if low:
                    offsets -= int(low)
                present = np.bincount(offsets).nonzero()[0]
                if len(present) <= high - low:
                    offsets = present.searchsorted(np.arange(present[-1] + 1)).take(offsets)
                return (present + int(low) if low else present).astype(values.dtype), offsets
    return np.unique(values, return_inverse=True)


def may_round(numbers: NDArray[Any]) -> bool:
    """Whether the numbers reach a magnitude at which float64 skips integers."""
    low, high = (extreme.reduce(numbers, None, initial=0) for extreme in (np.fmin, np.fmax))
    return max(-float(low), float(high)) >= EXACT_INTEGERS


def read_cells(column: Any) -> Cells:
    """Read a one-dimensional array, sequence or series."""
    if isinstance(column, np.ndarray):
        return _from_array(column)
    if isinstance(column, list | tuple | range):
        return _from_objects(column)
    if is_instance(column, "pandas", "Series", "Index"):
        return _from_pandas(column.array)
    if is_instance(column, "pandas.api.extensions", "ExtensionArray"):
        return _from_pandas(column)
    series = as_narwhals(column)
    return _from_narwhals(series) if series is not None else _from_array(np.asarray(column))


def as_narwhals(data: Any) -> Any:
    """The narwhals frame or series that wraps the data, or None."""
    import narwhals as nw

    if is_instance(data, "pyarrow", "Array", "RecordBatch"):
        pa = sys.modules["pyarrow"]
        data = pa.table(data) if isinstance(data, pa.RecordBatch) else pa.chunked_array([data])
    wrapped = nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise ValueError(f"A {type(data).__name__} is lazy. Collect it into a data frame first.")
    return wrapped if isinstance(wrapped, nw.DataFrame | nw.Series) else None


def _from_array(array: NDArray[Any]) -> Cells:
    if array.ndim != 1:
        raise CellError(f"has the shape {array.shape}. Give it one value for each row.")
    if type(array) is not np.ndarray and hasattr(array, "mask"):
        return _with_gaps(np.asarray(array), np.ma.getmaskarray(array))
    if array.dtype.kind in "biufmM":
        return Cells(np.asarray(array))
    return _from_objects(array.tolist())


def _with_gaps(values: NDArray[Any], missing: NDArray[np.bool_]) -> Cells:
    kind = values.dtype.kind
    if not missing.any():
        return _from_array(values)
    if kind in "mM":
        return Cells(np.where(missing, values.dtype.type("NaT"), values))
    if kind == "f" or (kind in "iu" and not may_round(values)):
        return Cells(np.where(missing, np.nan, values))
    distinct, places = _from_array(values[~missing]).listed()
    picks = np.full(len(values), -1)
    picks[~missing] = places
    return Cells(distinct, picks)


def _from_objects(objects: Any) -> Cells:
    if len(objects) and type(objects[0]) is not str:
        types = set(map(type, objects))
        if types - {NoneType} <= _NUMBER_TYPES:
            filled = [np.nan if x is None else x for x in objects] if NoneType in types else objects
            numbers = np.array(filled)
            if numbers.dtype.kind in "iu" or (numbers.dtype.kind == "f" and not may_round(numbers)):
                return Cells(numbers)
        if types - {NoneType} == {datetime}:
            counts = [x and nanoseconds_of(x) // MICROSECOND for x in objects]
            return Cells(np.array(counts, "M8[us]"), zoned=any(x and x.tzinfo for x in objects))
        if any(issubclass(kind, datetime) for kind in types):
            # The hour that a clock repeats in autumn compares equal to its first passing.
            return Cells.of_each(objects)
    try:
        places = {value: place for place, value in enumerate(dict.fromkeys(objects))}
    except TypeError:  # an unhashable cell, which its reader will name
        return Cells.of_each(objects)
    return Cells(list(places), np.fromiter(map(places.__getitem__, objects), np.intp, len(objects)))


def _from_pandas(array: Any) -> Cells:
    pd, dtype = sys.modules["pandas"], array.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return Cells(dtype.categories.tolist(), array.codes.astype(np.intp), declared=True)
    if isinstance(dtype, pd.ArrowDtype):
        return read_cells(array.__arrow_array__())
    if isinstance(dtype, pd.DatetimeTZDtype):
        return Cells(np.asarray(array.tz_convert(None)), zoned=True)
    if isinstance(array, pd.arrays.IntegerArray | pd.arrays.FloatingArray | pd.arrays.BooleanArray):
        return _with_gaps(array.to_numpy(dtype.numpy_dtype, na_value=0), array.isna())
    if dtype.kind != "O" or (
        dtype.name == "object" and pd.api.types.infer_dtype(np.asarray(array)) != "string"
    ):
        return _from_array(np.asarray(array))
    picks, distinct = array.factorize()
    return Cells(distinct.tolist(), picks.astype(np.intp, copy=False))


def _from_narwhals(series: Any) -> Cells:
    import narwhals as nw

    dtype = series.dtype
    if dtype.is_float():
        return Cells(series.to_numpy())
    if dtype == nw.Boolean or (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)):
        if not series.null_count():
            return Cells(series.to_numpy())
        filled = series.fill_null(False if dtype == nw.Boolean else 0)
        return _with_gaps(filled.to_numpy(), series.is_null().to_numpy())
    if dtype in (nw.Date, nw.Datetime, nw.Duration):
        return Cells(series.to_numpy(), zoned=getattr(dtype, "time_zone", None) is not None)
    if dtype == nw.Time:
        native = series.to_native()
        if series.implementation.is_pyarrow():
            series = nw.from_native(native.cast("time64[ns]"), series_only=True)
        counts = series.cast(nw.Int64).cast(nw.Duration("ns"))
        return Cells(counts.to_numpy(), time_of_day=True)
    declared = dtype in (nw.Categorical, nw.Enum)
    if declared or dtype == nw.String:
        if series.implementation.is_pyarrow():
            return _from_arrow_text(series.to_native(), declared)
        if series.implementation.is_polars():
            return _from_polars_text(series.to_native(), declared)
    return _from_objects(series.to_list())._replace(declared=declared)


def _from_polars_text(series: Any, declared: bool) -> Cells:
    pl = sys.modules["polars"]
    if not declared:
        series = series.cast(pl.Enum(series.unique().drop_nulls()))
    # A Categorical's codes are shared between columns, so only some of them occur.
    distinct = series.unique().drop_nulls()
    codes = distinct.to_physical().to_numpy()
    places = np.full(int(codes.max(initial=0)) + 2, -1)
    places[codes] = np.arange(len(codes))
    rows = series.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    return Cells(distinct.to_list(), places.take(rows), declared)


def _from_arrow_text(chunks: Any, declared: bool) -> Cells:
    # Each chunk may have its own dictionary, so they are laid end to end.
    values: list[Any] = []
    picks = [np.empty(0, np.intp)]
    dictionary = None
    for chunk in (chunks if declared else chunks.dictionary_encode()).chunks:
        if dictionary is None or not chunk.dictionary.equals(dictionary):
            dictionary, start = chunk.dictionary, len(values)
            values += dictionary.to_pylist()
        picks.append(chunk.indices.cast("int64").fill_null(-1 - start).to_numpy() + start)
    return Cells(values, np.concatenate(picks), declared)
