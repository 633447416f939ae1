"""How numbers, times and users' text are spelled for a reader."""

from __future__ import annotations

import math
from collections.abc import Iterable

from sapwood._table import Column, ColumnKind

DAY = 86_400
ROUND_TIMES = (DAY, 3600, 60, 1)  # in seconds
LARGE = 1e16  # from here on, numbers are written with an exponent


def one_line(text: str) -> str:
    """The text with line breaks and other control characters spelled out."""
    if text.isprintable():
        return text
    return "".join(char if _is_visible(char) else repr(char)[1:-1] for char in text)


def _is_visible(char: str) -> bool:
    # Python calls wide spaces and joiners unprintable, but they are part of many scripts.
    return char.isprintable() or char in "\xa0\u200c\u200d\u3000"


def level_text(level: object) -> str:
    """A level, in quotes only if it could be misread without them."""
    text = str(level)
    unclear = not text or text != text.strip() or "," in text or text == "missing"
    return repr(text) if unclear else text


def with_signs(predicate: str) -> str:
    """A condition's words with the typeset form of its sign."""
    return {"<=": "≤", "!=": "≠"}.get(predicate[:2], predicate[:2]) + predicate[2:]


def quoted(value: object) -> str:
    return repr(value) if isinstance(value, str) else str(value)


def bracketed(items: Iterable[str]) -> str:
    return f"[{', '.join(items)}]"


def one_or_all(outputs: list[str]) -> str:
    """The text for a lone output, or a list of those for several."""
    return outputs[0] if len(outputs) == 1 else bracketed(outputs)


def counted(number: int, one: str, many: str = "") -> str:
    return f"1 {one}" if number == 1 else f"{number:,} {many or one + 's'}"


def number_text(value: float, digits: int, padded: bool) -> str:
    """A statistic at `digits` decimals, or at as many figures if it would read as zero."""
    if abs(value) >= LARGE:
        return repr(value)
    text = f"{value + 0.0:.{digits}f}"  # adding zero drops the sign of -0.0
    if value and not text.strip("-0."):
        return f"{value:.{digits}g}"
    return text if padded or not digits else text.rstrip("0").rstrip(".")


def exact_threshold(column: Column, threshold: float) -> str:
    if not column.is_temporal:
        return repr(threshold + 0.0).removesuffix(".0")
    text = column.text_at(threshold)
    if column.kind == ColumnKind.DATETIME and ":" not in text and not column.whole_days:
        text += " 00:00:00"  # or it would seem to take in that whole day
    return text + " UTC" * column.zoned


def short_threshold(
    column: Column, threshold: float, margin: float, digits: int, padded: bool
) -> str:
    """The threshold at `digits` decimals, or at the fewest more that stay inside its margin."""
    if column.is_temporal:
        for step in ROUND_TIMES:
            earlier = math.floor(threshold) - (math.floor(threshold) + column.origin) % step
            if threshold - earlier < margin or column.whole_days:
                return exact_threshold(column, earlier)
        return exact_threshold(column, threshold)
    more = digits
    while (near := round(threshold, more)) != threshold and abs(near - threshold) >= margin:
        more += 1
    if padded and more == digits:
        return number_text(near, digits, padded)
    return exact_threshold(column, near)
