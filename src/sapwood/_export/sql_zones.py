"""Compares a time that has a zone, in SQL that suits typed databases and SQLite alike.

SQLite stores such a time as text with any offset, so there the text is taken apart. Its own date
functions would do that, but other databases refuse a query that names them.
"""

from __future__ import annotations

import numpy as np

IS_TYPED = "1 = '1'"  # SQLite does not convert one constant to the other's type


def zoned_test(name: str, sign: str, instant: np.datetime64) -> str:
    """`sign` is <=, > or =, and `instant` is in UTC and in microseconds."""
    day = instant.astype("M8[D]")
    since = f"ROUND(1e6 * {_seconds_after(f'CAST({name} AS VARCHAR)', day)})"
    typed = f"{name} {sign} '{str(instant).replace('T', ' ')}+00:00'"
    as_text = f"{since} {sign} {(instant - day).astype(np.int64)}"
    return f"({IS_TYPED} AND {typed} OR NOT {IS_TYPED} AND {as_text})"


def _seconds_after(text: str, day: np.datetime64) -> str:
    """From the start of a day in UTC. No offset is a day long, so far days may count as two."""

    def number(part: str) -> str:
        return f"CAST({part} AS DOUBLE PRECISION)"  # SQLite reads as far as there is a number

    def field(start: int, length: int) -> str:
        return f"SUBSTR({text}, {start}, {length})"

    days = " ".join(f"WHEN {field(1, 10)} <= '{day + n}' THEN {n}" for n in range(-2, 2))
    offset = f"60 * {number(field(-6, 3))} + {number(f'{field(-6, 1)} || {field(-2, 2)}')}"
    minutes = (
        f"1440 * CASE {days} ELSE 2 END + 60 * {number(field(12, 2))} + {number(field(15, 2))}"
        f" - CASE WHEN {text} LIKE '%+__:__' OR {text} LIKE '%:%-__:__' THEN {offset} ELSE 0 END"
    )
    seconds = f"CASE WHEN {field(17, 1)} = ':' THEN {number(field(18, 9))} ELSE 0 END"
    return f"(60 * ({minutes}) + {seconds})"
