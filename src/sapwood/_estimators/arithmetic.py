"""The sums behind a split, for checking a tree by hand."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf, isnan, log
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood._estimators.base import Estimator
from sapwood._model.growth import Grower

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def entropy(counts: ArrayLike, base: float = 2) -> float:
    """The entropy, -sum(p * log(p)), of classes with these counts or shares; in bits by default.

    For a list of labels, pass `collections.Counter(labels)`.
    """
    if not (isinstance(base, Real) and 1 < float(base) < inf):
        raise ValueError(f"base must be greater than 1, such as 2 or math.e; got {base!r}.")
    shares = _positive_shares(counts)
    return abs(float(shares @ np.log2(shares))) * (log(2) / log(base))


def gini(counts: ArrayLike) -> float:
    """The gini impurity, 1 - sum(p * p), of classes with these counts or shares."""
    shares = _positive_shares(counts)
    return float(shares @ (1 - shares))


def _positive_shares(counts: Any) -> NDArray[np.float64]:
    remedy = "counts must give each class's count or share: finite, not negative, not all zero."
    try:
        # A Counter is the natural way to count labels.
        values = np.fromiter(counts.values() if isinstance(counts, dict) else counts, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(remedy) from error
    if not (values.any() and np.isfinite(values).all() and values.min() >= 0):
        raise ValueError(remedy)
    shares: NDArray[np.float64] = values / values.max()
    shares /= shares.sum()
    return shares[shares > 0]


class Split(NamedTuple):
    """One feature's best split.

    `threshold` is None for a split on levels. `levels` then lists those on one side of a binary
    split, and is empty where each level has its own branch.
    """

    feature: str | int
    threshold: Any
    gain: float
    levels: tuple[Any, ...] = ()

    def _test(self) -> str:
        if self.levels:
            return f"in {{{', '.join(map(str, self.levels))}}}"
        if self.threshold is None:
            return "by value"
        if not isinstance(self.threshold, float):
            return f"<= {self.threshold}"
        return "present or missing" if self.threshold == inf else f"<= {self.threshold:.15g}"


class Splits(list[Split]):
    """A list of splits that prints as a table."""

    def __repr__(self) -> str:
        rows = [("feature", "split", "gain")]
        rows += [(str(split.feature), split._test(), _digits(split.gain)) for split in self]
        widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
        padded = (
            [cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
            for row in rows
        )
        return "\n".join("  ".join(cells).rstrip() for cells in padded)


def _digits(gain: float) -> str:
    return f"{gain:.2e}" if 0 < gain < 1e-4 else f"{gain:.6f}"


def _width(text: str) -> int:
    """The columns that a terminal gives the text; a Chinese character takes two."""
    from unicodedata import east_asian_width

    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)


def best_splits(
    estimator: Estimator,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    feature_names: Sequence[str] | None = None,
) -> Splits:
    """List each feature's best split of the whole table, best first. The list prints as a table.

    The records have `feature` (a name, or else an index), `threshold`, `gain` and `levels`. The
    estimator gives the criterion, the limits and the kind of split; it need not be fitted, and is
    not changed. A feature that allows no split is left out.
    """
    if not isinstance(estimator, Estimator):
        raise ValueError(
            f"estimator must be one of sapwood's, such as ID3Classifier(); got {estimator!r}."
        )
    training = estimator._prepare(X, y, sample_weight)
    schema = training.schema
    names = list(map(schema.name_of, range(schema.n_features)))
    if feature_names is not None:
        if len(feature_names) != len(names):
            raise ValueError(f"feature_names must have one name for each of {len(names)} columns.")
        names = list(feature_names)
    rules = estimator._rules(training)._replace(max_features=len(names), column_order=True)
    if rules.splitter == "random":
        rules = rules._replace(splitter="best")

    grower, splits = Grower(training.sort(rules), rules), Splits()
    for feature, cut, listed, gain in grower.root_splits(training.only_kept(training.weights)):
        column = schema.columns[feature]
        threshold: Any = None if isnan(cut) else cut
        if column.is_temporal and cut < inf:
            threshold = column.value_at(cut)
        levels = tuple(column.levels[code] for code in listed)
        splits.append(Split(names[feature], threshold, gain, levels))
    return splits
