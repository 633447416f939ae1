"""What a row must satisfy, on one feature, to take a branch or a whole path."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from sapwood._export.wording import exact_threshold, one_line, quoted
from sapwood._table import Column


class Condition(NamedTuple):
    """The values of one feature that are let through. `str` gives it in words.

    Attributes
    ----------
    feature : the feature's name.
    column : how the model codes the feature.
    missing : whether a missing value passes. A value that is present must pass the other four.
    above, at_most : bounds, or None. `column.value_at(bound)` gives that of a date or time.
    levels : the only levels that pass, or None. If it is empty, no value that is present passes.
    excluded : levels that do not pass. All others do, also those that training never saw.
    """

    feature: str
    column: Column
    missing: bool
    above: float | None = None
    at_most: float | None = None
    levels: tuple[Any, ...] | None = None
    excluded: tuple[Any, ...] = ()

    def __repr__(self) -> str:
        name = one_line(self.feature)
        if self.above is None or self.at_most is None or self.levels is not None:
            return f"{name} {self.predicate()}"
        return f"{exact_threshold(self.column, self.above)} < {name} {self.predicate()}"

    @property
    def can_be_met(self) -> bool:
        return self.missing or self.levels != ()

    def predicate(
        self, bound: str = "", level_text: Callable[[Any], str] = quoted, show_missing: bool = True
    ) -> str:
        """The words after the feature's name. They give the upper of two bounds, or `bound`."""
        if self.levels:
            words = _among(self.levels, level_text, "=", "in")
        elif self.levels is not None:
            return "is missing" if self.missing else "in {}"
        elif self.at_most is not None:
            sign = "=" if self.at_most == -math.inf else "<="
            words = f"{sign} {bound or exact_threshold(self.column, self.at_most)}"
        elif self.above is not None:
            words = f"> {bound or exact_threshold(self.column, self.above)}"
        elif self.excluded:
            words = _among(self.excluded, level_text, "!=", "not in")
        else:
            return "is anything" if self.missing else "is not missing"
        return f"{words} or missing" if self.missing and show_missing else words

    def narrowed(self, other: Condition) -> Condition:
        """What passes both this and another condition on the same feature."""
        excluded = dict.fromkeys(self.excluded + other.excluded)
        levels = other.levels if self.levels is None else self.levels
        if levels is not None:
            allowed = set(levels if other.levels is None else other.levels) - excluded.keys()
            levels, excluded = tuple(level for level in levels if level in allowed), {}
        elif self.excluded and other.excluded:
            excluded = dict.fromkeys(level for level in self.column.levels if level in excluded)
        return self._replace(
            missing=self.missing and other.missing,
            above=_tighter(max, self.above, other.above),
            at_most=_tighter(min, self.at_most, other.at_most),
            levels=levels,
            excluded=tuple(excluded),
        )


def _among(levels: tuple[Any, ...], text: Callable[[Any], str], one: str, many: str) -> str:
    if len(levels) == 1:
        return f"{one} {text(levels[0])}"
    return f"{many} {{{', '.join(map(text, levels))}}}"


def _tighter(
    pick: Callable[[float, float], float], first: float | None, second: float | None
) -> float | None:
    return second if first is None else first if second is None else pick(first, second)
