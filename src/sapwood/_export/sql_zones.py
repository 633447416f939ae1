"""Compares a time that has a zone, in SQL that suits typed databases and SQLite alike.

SQLite stores such a time as text with any offset, so there the text is taken apart. Its own date
functions would do that, but other databases refuse a query that names them.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

IS_TYPED = "1 = '1'"  # SQLite does not convert one constant to the other's type
DAY_ZERO = np.datetime64("0000-02-29", "us")


def zoned_test(name: str, relation: str, instants: Sequence[np.datetime64]) -> str:
    """`instants` are in UTC and in microseconds. `relation` is a comparison, IN or NOT IN."""
    typed = ", ".join(f"'{str(instant).replace('T', ' ')}+00:00'" for instant in instants)
    counts = ", ".join(str((instant - DAY_ZERO).astype(np.int64)) for instant in instants)
    return (
        f"({IS_TYPED} AND {name} {relation} ({typed}) OR NOT {IS_TYPED} AND "
        f"{_microseconds(f'CAST({name} AS VARCHAR)')} {relation} ({counts}))"
    )


def _microseconds(text: str) -> str:
    """Since DAY_ZERO in UTC. SQLite's casts read as far as there is a number, and `/` truncates."""

    def whole(source: str, start: int, length: int) -> str:
        return f"CAST(SUBSTR({source}, {start}, {length}) AS INTEGER)"

    # Years start in March here, so that a leap day comes last.
    months = f"(12 * {whole(text, 1, 4)} + {whole(text, 6, 2)} - 3)"
    days = (
        f"{months} / 12 * 365 + {months} / 48 - {months} / 1200 + {months} / 4800"
        f" + ({months} % 12 * 153 + 2) / 5 + {whole(text, 9, 2)}"
    )
    offset = f"REPLACE(LTRIM(SUBSTR({text}, 17), ':.0123456789 '), ':', '')"
    minutes = (
        f"({days}) * 1440 + {whole(text, 12, 2)} * 60 + {whole(text, 15, 2)}"
        f" - {whole(offset, 1, 3)} * 60"
        f" - CAST(SUBSTR({offset}, 1, 1) || SUBSTR({offset}, 4, 2) AS INTEGER)"
    )
    seconds = f"CAST(SUBSTR({text}, 18, 9) AS DOUBLE PRECISION)"
    return (
        f"({minutes}) * 60000000 + CASE WHEN SUBSTR({text}, 17, 1) = ':'"
        f" THEN CAST(ROUND(1e6 * {seconds}) AS INTEGER) ELSE 0 END"
    )
