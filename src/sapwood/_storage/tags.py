"""The types that JSON lacks and a model file holds, each as `{"$tag": simpler values}`.

Nothing but these, arrays and sapwood's estimators is ever built from a file.
"""

from __future__ import annotations

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from sapwood._model.packing import require, whole_number
from sapwood._storage.archive import ARRAY_TYPE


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


# A value takes the first tag that suits it.
TAGS = {
    "$scalar": Tag(np.generic, _scalar_parts, _scalar, lambda s: _is_scalar_type(s.dtype.str)),
    "$float": Tag(float, float.__repr__, float),
    "$bytes": Tag(bytes, bytes.hex, bytes.fromhex),
    "$tuple": Tag(tuple, list, tuple),
    "$set": Tag(set, list, set),
    "$range": Tag(range, lambda r: [r.start, r.stop, r.step], lambda parts: range(*parts)),
    "$dict": Tag(dict, lambda d: [list(item) for item in d.items()], dict),
    # The subclasses of pandas may hold nanoseconds, which would be lost.
    "$datetime": Tag(
        datetime,
        datetime.isoformat,
        datetime.fromisoformat,
        lambda d: not getattr(d, "nanosecond", 0),
    ),
    "$date": Tag(date, date.isoformat, date.fromisoformat, lambda d: not isinstance(d, datetime)),
    "$time": Tag(time, time.isoformat, time.fromisoformat),
    "$timedelta": Tag(
        timedelta,
        lambda t: [t.days, t.seconds, t.microseconds],
        lambda parts: timedelta(*parts),
        lambda t: not getattr(t, "nanoseconds", 0),
    ),
    "$decimal": Tag(Decimal, str, Decimal),
    "$fraction": Tag(
        Fraction,
        lambda f: [f.numerator, f.denominator],
        lambda parts: Fraction(parts[0], int(parts[1])),
    ),
    "$uuid": Tag(UUID, str, UUID),
    "$masked": Tag(
        np.ma.MaskedArray,
        lambda array: [array.data, np.ma.getmaskarray(array)],
        lambda parts: np.ma.MaskedArray(parts[0], parts[1]),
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
