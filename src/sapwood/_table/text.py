"""What plain text stands for: numbers, numbers gone wrong, instants, or levels."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from datetime import datetime, time
from typing import Any

from sapwood._table.values import CellError, plain, shown

# Patterns are compiled on first use, which spares numeric tables the cost.
_MARK = r"(?i)[?.*_/\-–—]+|#.+[!?]|#?n[./]?a\.?|<na>|null|none|\\n|missing|unknown|error"
_COMMAS = r"[+-]?(\d+,\d+(?i:e[+-]?\d+)?|\d{1,3}([,.'’ \xa0\u202f]\d{3})*(,\d{3}\.|,)\d+)"
_DECORATED = r"[-+−(]?[$€£¥₹]? ?-?\d[\d,.'’\xa0\u202f]*(\s?[%$€£¥₹])?\)?"
_CODE = r"(?=.*\d)([A-Za-z][\w ./-]*|\d[A-Z\d ./-]*[a-z]?)"
_INSTANT = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?"


def read_number(text: str) -> int | float | None:
    """The number that the text spells, NaN for a blank, and otherwise None."""
    text = text.strip()
    try:
        number = float(text or "nan")
    except ValueError:
        return None
    if "_" in text:  # Python's digit grouping, which in data marks a code
        return None
    return int(text) if len(text) < 300 and text.lstrip("+-").isdecimal() else number


def is_padded(text: str) -> bool:
    """Whether the text is a code with leading zeros, such as "007"."""
    text = text.strip()
    return len(text) > 1 and text[0] == "0" and text.isdecimal()


def read_value(text: str) -> Any:
    """The plain number, truth value or ISO 8601 time that the text spells, or else the text."""
    if (number := read_number(text)) is not None:
        return plain(number)
    word = text.strip()
    if word.lower() in ("true", "false"):
        return word.lower() == "true"
    try:
        return plain((time if word[2:3] == ":" else datetime).fromisoformat(word))
    except ValueError:
        return text


def as_instants(values: Collection[Any]) -> list[datetime] | None:
    """The instants that a column of text stands for, or None unless all are ISO 8601 dates."""
    is_instant, is_mark = (re.compile(pattern).fullmatch for pattern in (_INSTANT, _MARK))
    instants, marks = [], []
    try:
        for value in map(str, values):
            if is_instant(value):
                instants.append(datetime.fromisoformat(value))
            elif value.isspace() or is_mark(value):
                marks.append(value)
            else:
                return None
    except ValueError:  # a code that only looks like a date
        return None
    if marks and len(instants) > 1:
        raise _spoiled("dates", marks[0], "na_values and parse_dates")
    return None if marks else instants


def _spoiled(things: str, fault: str, options: str) -> CellError:
    return CellError(
        f"looks like {things}, but holds {shown(fault)}. If it is meant to hold {things}, convert "
        f"it, with None or NaN for missing values (read_csv has {options}). If it is categorical, "
        "name it in categorical_features."
    )


def as_numbers(values: Sequence[Any], rows: Sequence[int]) -> list[Any] | None:
    """The plain numbers that a column of text stands for, or None if it holds levels.

    `values` are distinct texts and numbers, and `rows` says how many rows hold each.
    """
    if any(type(value) is str and is_padded(value) for value in values):
        return None
    read = [read_number(value) if type(value) is str else value for value in values]
    numbers = [plain(number) for number in read if number is not None and number == number]
    if None not in read:
        return numbers
    strays = [at for at, number in enumerate(read) if number is None]
    share = sum(rows[at] for at in strays) / sum(rows)
    if fault := _find_fault(set(numbers), [values[at].strip() for at in strays], share):
        raise _spoiled("numbers", fault, "na_values, decimal and thousands")
    return None


def _find_fault(numbers: set[Any], strays: list[str], stray_share: float) -> str | None:
    """A stray text that spoils what is evidently a column of numbers. docs/tables.md has why."""
    is_mark, has_commas, is_decorated, is_code = (
        re.compile(pattern).fullmatch for pattern in (_MARK, _COMMAS, _DECORATED, _CODE)
    )
    words = [text for text in strays if not is_mark(text)]
    if not words:
        return strays[0] if len(numbers) > 1 else None
    if all(map(has_commas, words)):
        return words[0]
    if all(map(is_decorated, words)) and not any(map(is_code, words)):
        return words[0] if len(words) + len(numbers) > 10 else None
    counting = all(type(number) is int and number >= 0 for number in numbers)
    if len(words) > len(numbers) / 4 or (counting and any(map(is_code, words))):
        return None
    enough = 5 if not all(type(n) is int for n in numbers) else 11 if stray_share <= 0.05 else 31
    return words[0] if len(numbers) >= enough else None
