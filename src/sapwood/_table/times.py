"""Dates, times and durations as float64 seconds, and back.

Every value is first made an exact count of nanoseconds, so its code does not depend on the unit,
time zone or library that it came in. Instants count from 1970 in UTC, times from midnight.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

SECOND = 10**9
DAY = 86_400 * SECOND
MICROSECOND = 1000

_UNITS: dict[Any, int] = {"D": DAY, "s": SECOND, "ms": 10**6, "us": MICROSECOND, "ns": 1}
_EPOCH = datetime(1970, 1, 1)
_ZONED_EPOCH = _EPOCH.replace(tzinfo=UTC)

Integers = NDArray[np.int64]


def split_seconds(values: NDArray[Any]) -> tuple[Integers, Integers]:
    """datetime64 or timedelta64 values as whole seconds and the nanoseconds after them."""
    unit = np.datetime_data(values.dtype)[0]
    if unit not in ("ms", "us", "ns"):
        unit = "ns" if unit in ("ps", "fs", "as") else "s"
    counts = values.astype(f"{values.dtype.kind}8[{unit}]", copy=False).view(np.int64)
    seconds, rest = np.divmod(counts, SECOND // _UNITS[unit])
    return seconds, rest * _UNITS[unit]


def nanoseconds_of(value: Any) -> int:
    """The exact count of one date, datetime, time or duration. A naive instant is taken as UTC."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        seconds, rest = split_seconds(np.array([value]))
        return int(seconds[0]) * SECOND + int(rest[0])
    # pandas' subclasses keep their nanoseconds beside the fields of the standard types.
    if isinstance(value, timedelta):
        return _span(value) + getattr(value, "nanoseconds", 0)
    if isinstance(value, datetime):
        epoch = _EPOCH if value.utcoffset() is None else _ZONED_EPOCH
        return _span(datetime.__sub__(value, epoch)) + getattr(value, "nanosecond", 0)
    if isinstance(value, time):
        return nanoseconds_of(datetime.combine(_EPOCH, value)) % DAY
    return _span(date.__sub__(value, _EPOCH.date()))


def _span(span: timedelta) -> int:
    return span.days * DAY + span.seconds * SECOND + span.microseconds * MICROSECOND


class Clock(NamedTuple):
    """Codes a time as the seconds after `origin`, counted in whole ticks of `tick` nanoseconds."""

    origin: int = 0
    tick: int = MICROSECOND

    @classmethod
    def separating(cls, seconds: Integers, rest: Integers) -> Clock | None:
        """A clock that gives distinct times distinct codes, if float64 allows one."""
        # Within 2**32 seconds of the origin, float64 steps by less than a microsecond.
        exact = not rest.any() or (not (rest % MICROSECOND).any() and abs(seconds).max() < 2**32)
        if exact:
            return cls()
        order = np.lexsort((rest, seconds))
        seconds, rest = seconds[order], rest[order]
        differs = (np.diff(seconds) != 0) | (np.diff(rest) != 0)
        for clock in cls(), cls(origin=int(seconds[len(seconds) // 2]), tick=1):
            if np.diff(clock.code(seconds, rest))[differs].all():
                return clock
        return None

    def code(self, seconds: Any, rest: Any) -> Any:
        """The code of times split by `split_seconds`: arrays and Python integers round alike."""
        return seconds - self.origin + (rest - rest % self.tick) / SECOND

    def latest(self, threshold: float) -> int:
        """The nanoseconds of the last tick whose code is at most `threshold`."""
        numerator, denominator = threshold.as_integer_ratio()
        near = (numerator * SECOND // denominator + self.origin * SECOND) // self.tick
        slack = 2 + math.ceil(math.ulp(threshold) * SECOND)
        ticks = range((near - slack) * self.tick, (near + slack) * self.tick, self.tick)
        passing = bisect_right(ticks, threshold, key=lambda tick: self.code(*divmod(tick, SECOND)))
        return ticks[passing - 1]


def numpy_time(nanoseconds: int, instant: bool) -> Any:
    """A datetime64 for an instant, else a timedelta64, in the coarsest unit that is exact."""
    in_range = [unit for unit, size in _UNITS.items() if abs(nanoseconds // size) < 2**63]
    unit = next((unit for unit in in_range if nanoseconds % _UNITS[unit] == 0), in_range[-1])
    return (np.datetime64 if instant else np.timedelta64)(nanoseconds // _UNITS[unit], unit)


def span_text(nanoseconds: int) -> str:
    """A duration or a time of day, such as "12:30:00", "3 days" or "-1 day 00:00:01.500"."""
    days, rest = divmod(abs(nanoseconds), DAY)
    parts = [f"{days} day{'s' * (days != 1)}"] if days else []
    if rest or not days:
        parts.append(str(numpy_time(rest, instant=True)).partition("T")[2] or "00:00:00")
    return "-" * (nanoseconds < 0) + " ".join(parts)
