"""The types that JSON lacks and a model file holds, each as `{"$tag": simpler values}`.

Nothing but these, arrays and sapwood's estimators is ever built from a file, and nothing that is
much larger than its text.
"""

from __future__ import annotations

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from importlib import import_module
from operator import index
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from sapwood._model.damage import require, whole_number
from sapwood._storage.archive import ARRAY_TYPE
from sapwood._table.values import is_instance


class Unsaved:
    """What a loaded model has for a parameter that was code. Parameter checks refuse it."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"<{self.name}, which a model file cannot hold: pass it to set_params again>"


class Tag(NamedTuple):
    kind: type
    simplify: Callable[[Any], Any]
    rebuild: Callable[[Any], Any]
    suits: Callable[[Any], object] = lambda value: True


def _scalar_parts(scalar: np.generic) -> list[Any]:
    number = scalar.astype(np.int64) if scalar.dtype.kind in "Mm" else scalar
    return [scalar.dtype.str, number.item()]


def _is_scalar_type(dtype: str) -> bool:
    return bool(ARRAY_TYPE.fullmatch(dtype)) and dtype[1] not in "SU"


def _scalar(parts: list[Any]) -> Any:
    dtype, number = parts
    require(_is_scalar_type(dtype), "a scalar is of an unknown type")
    return np.array(number, dtype)[()]


def _range(items: list[int]) -> range:
    start = items[0] if items else 0
    step = items[1] - start if len(items) > 1 else 1
    return range(start, start + step * len(items), step)


def _is_modest(number: Decimal) -> bool:
    return abs(number.adjusted()) < 1000


def _decimal(text: str) -> Decimal:
    require(_is_modest(number := Decimal(text)), "a decimal is out of range")
    return number


def _random_state(parts: list[Any]) -> np.random.RandomState:
    key, position, has_gauss, gauss = parts
    # NumPy indexes the key's 624 words by the position, unchecked.
    whole_number(position, "a RandomState's position", 0, 624)
    generator = np.random.RandomState(0)
    generator.set_state(("MT19937", key, position, has_gauss, gauss))
    return generator


def _generator(state: Any) -> np.random.Generator:
    bits = np.random.PCG64(0)
    bits.state = state
    return np.random.Generator(bits)


def _pandas_tag(name: str, arguments: Callable[[Any], list[Any]]) -> Tag:
    """One of pandas' scalars, which arrive as class labels, such as those of `pandas.cut`."""
    return Tag(
        object,
        arguments,
        lambda parts: getattr(import_module("pandas"), name)(*parts),
        lambda value: is_instance(value, "pandas", name),
    )


# A value takes the first tag that suits it.
TAGS = {
    "$scalar": Tag(np.generic, _scalar_parts, _scalar, lambda s: _is_scalar_type(s.dtype.str)),
    "$float": Tag(float, float.__repr__, float),
    "$bytes": Tag(bytes, bytes.hex, bytes.fromhex),
    "$tuple": Tag(tuple, list, tuple),
    "$set": Tag(set, list, set),
    "$range": Tag(range, list, _range),
    "$dict": Tag(dict, lambda d: [list(item) for item in d.items()], dict),
    "$pandas_timestamp": _pandas_tag("Timestamp", lambda t: [t.isoformat()]),
    "$pandas_timedelta": _pandas_tag("Timedelta", lambda t: [t.to_timedelta64()]),
    "$pandas_period": _pandas_tag("Period", lambda p: [p.start_time, p.freqstr]),
    "$pandas_interval": _pandas_tag("Interval", lambda i: [i.left, i.right, i.closed]),
    "$datetime": Tag(datetime, datetime.isoformat, datetime.fromisoformat),
    "$date": Tag(date, date.isoformat, date.fromisoformat),
    "$time": Tag(time, time.isoformat, time.fromisoformat),
    "$timedelta": Tag(
        timedelta, lambda t: [t.days, t.seconds, t.microseconds], lambda parts: timedelta(*parts)
    ),
    "$decimal": Tag(Decimal, str, _decimal, _is_modest),
    "$fraction": Tag(
        Fraction,
        lambda f: [f.numerator, f.denominator],
        lambda parts: Fraction(parts[0], index(parts[1])),
    ),
    "$uuid": Tag(UUID, str, UUID),
    "$masked": Tag(
        np.ma.MaskedArray,
        lambda array: [array.data, np.ma.getmaskarray(array)],
        lambda parts: np.ma.MaskedArray(parts[0].view(), parts[1].view()),
    ),
    "$objects": Tag(
        np.ndarray,
        lambda array: [list(array.shape), array.ravel().tolist()],
        lambda parts: np.fromiter(parts[1], object).reshape(parts[0]),
        lambda array: array.dtype.kind in "OT",
    ),
    "$random_state": Tag(
        np.random.RandomState,
        lambda r: list(r.get_state()[1:]),
        _random_state,
        lambda r: r.get_state(legacy=False)["bit_generator"] == "MT19937",
    ),
    "$generator": Tag(
        np.random.Generator,
        lambda g: g.bit_generator.state,
        _generator,
        lambda g: type(g.bit_generator) is np.random.PCG64,
    ),
    "$unsaved": Tag(Unsaved, lambda unsaved: unsaved.name, Unsaved),
}
