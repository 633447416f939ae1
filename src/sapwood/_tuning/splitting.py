"""Dividing rows between training and testing: once, or in folds."""

from __future__ import annotations

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._table import Targets, count_rows, take_rows

Rows = NDArray[np.intp]


def train_test_split(
    *arrays: Any,
    test_size: float | None = None,
    train_size: float | None = None,
    random_state: Any = None,
    shuffle: bool = True,
    stratify: Any = None,
) -> list[Any]:
    """Divide tables and targets alike into training rows and test rows.

    Parameters
    ----------
    arrays : tables, targets or weights of one length. Each part keeps its container.
    test_size, train_size : a number of rows, or a share between 0 and 1. One that is left out
        takes the remaining rows; with neither, a quarter is for testing.
    random_state : a seed, or a NumPy random generator. Without `stratify`, a seed gives the split
        that scikit-learn gives.
    shuffle : if false, the first rows are for training and the next for testing.
    stratify : labels, such as y. Each keeps its share in both parts, to the nearest row.

    Returns
    -------
    The training part and the test part of each array: `X_train, X_test, y_train, y_test`.
    """
    if not arrays:
        raise ValueError("train_test_split needs something to split: pass X and y.")
    n_rows = _common_length(
        **{f"array {place}": array for place, array in enumerate(arrays, 1)}, stratify=stratify
    )
    n_train, n_test = _part_sizes(n_rows, train_size, test_size)
    if not shuffle:
        if stratify is not None:
            raise ValueError("stratify draws rows at random, so it needs shuffle=True.")
        train, test = np.arange(n_train), np.arange(n_train, n_train + n_test)
    else:
        order = _generator(random_state).permutation(n_rows)
        if stratify is None:
            test, train = order[:n_test], order[n_test : n_test + n_train]
        else:
            strata = _strata(stratify, n_rows)
            test, rest = _take_in_proportion(order, strata, n_test)
            train, _ = _take_in_proportion(rest, strata, n_train)
    return [take_rows(array, rows) for array in arrays for rows in (train, test)]


def _common_length(**arrays: Any) -> int:
    """The number of rows in each of the arrays that are given, refusing any disagreement."""
    lengths = {name: count_rows(array) for name, array in arrays.items() if array is not None}
    if len(set(lengths.values())) != 1:
        found = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise ValueError(
            f"Pass the same number of rows in each argument: {found or 'all are None'}."
        )
    return max(lengths.values())


def _part_sizes(n_rows: int, train_size: Any, test_size: Any) -> tuple[int, int]:
    def in_rows(name: str, size: Any, rounded: Any) -> int:
        if size is None:
            return 0
        if isinstance(size, Integral) and int(size) > 0:
            return int(size)
        if isinstance(size, Real) and 0 < float(size) < 1:
            return int(rounded(size * n_rows))
        raise ValueError(
            f"{name} must be a number of rows or a share between 0 and 1, not {size!r}."
        )

    if train_size is None and test_size is None:
        test_size = 0.25
    n_train = in_rows("train_size", train_size, math.floor)
    n_test = in_rows("test_size", test_size, math.ceil)
    if train_size is None:
        n_train = n_rows - n_test
    if test_size is None:
        n_test = n_rows - n_train
    if min(n_train, n_test) < 1 or n_train + n_test > n_rows:
        raise ValueError(
            f"{n_rows} rows cannot be divided with train_size={train_size} and "
            f"test_size={test_size}. Choose sizes that fit and leave each part a row."
        )
    return n_train, n_test


def _generator(random_state: Any) -> Any:
    if random_state is None:
        return np.random  # so that np.random.seed applies
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return random_state
    if isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32:
        return np.random.RandomState(int(random_state))
    raise ValueError(
        "random_state must be None, a whole number from 0 to 2**32 - 1 or a NumPy random "
        f"generator, not {random_state!r}."
    )


def _strata(labels: Any, n_rows: int) -> Rows:
    """A number for each row's label, or combination of labels."""
    if (values := np.asarray(labels)).dtype.kind == "f" and values.ndim == 1:
        # Fractions that repeat, such as ratings, are no classes but serve as strata.
        _, strata, sizes = np.unique(values, return_inverse=True, return_counts=True)
        if sizes.min() > 1:
            return strata
    try:
        _, codes = Targets.learn(labels, n_rows, classify=True)
    except ValueError as error:
        raise ValueError(f"stratify must hold class labels, as y would. {error}") from None
    if codes.shape[1] > 1:
        codes = np.unique(codes, axis=0, return_inverse=True)[1]
    return codes.ravel().astype(np.intp)


def _take_in_proportion(rows: Rows, strata: Rows, count: int) -> tuple[Rows, Rows]:
    """The first few of `rows` from each stratum, `count` in all, and the others."""
    _, first, strata, sizes = np.unique(
        strata[rows], return_index=True, return_inverse=True, return_counts=True
    )
    quotas, remainders = np.divmod(sizes * count, len(rows))
    # The greatest remainders round up. Rows are shuffled, so `first` settles ties by chance.
    quotas[np.lexsort((first, -remainders))[: count - quotas.sum()]] += 1
    by_stratum = np.argsort(strata, kind="stable")
    is_taken = np.empty(len(rows), dtype=np.bool_)
    is_taken[by_stratum] = np.arange(len(rows)) < np.repeat(sizes.cumsum() - sizes + quotas, sizes)
    return rows[is_taken], rows[~is_taken]


def make_folds(cv: Any, X: Any, y: Any, groups: Any, classify: bool) -> list[tuple[Rows, Rows]]:
    """The training rows and test rows of each fold that `cv` describes."""
    n_rows = count_rows(X)
    _, codes = Targets.learn(y, n_rows, classify=classify)
    if cv is None or isinstance(cv, Integral):
        if groups is not None:
            raise ValueError(
                "A number of folds would put rows of one group on both sides. With groups, "
                "pass a splitter as cv, such as scikit-learn's GroupKFold."
            )
        n_folds = 5 if cv is None else int(cv)
        if not 2 <= n_folds <= n_rows:
            raise ValueError(f"cv must be from 2 to n_samples={n_rows} folds, not {n_folds}.")
        fold = _assign_folds(n_folds, codes, classify)
        return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(n_folds)]
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise ValueError(
            "cv must be a number of folds, a splitter, (train, test) pairs of row indices or, "
            f"in a grid search over a forest, 'oob'; not {cv!r}."
        )
    pairs = list(cv.split(X, y, groups) if hasattr(cv, "split") else cv)
    try:
        every_row = np.arange(n_rows)
        folds = [(every_row[np.asarray(a)], every_row[np.asarray(b)]) for a, b in pairs]
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(f"cv must give (train, test) pairs of row indices: {error}.") from error
    if not folds or not all(rows.ndim == 1 and len(rows) for fold in folds for rows in fold):
        raise ValueError(
            "cv must give at least one fold, with training rows and test rows in each. "
            "A generator serves only one fit: make it a list."
        )
    return folds


def _assign_folds(n_folds: int, codes: NDArray[Any], classify: bool) -> Rows:
    """Each row's fold, as in scikit-learn: runs of rows, within each class if there are classes."""
    n_rows = len(codes)
    stratum = np.zeros(n_rows, dtype=np.intp)
    if classify and codes.shape[1] == 1:
        _, first_rows, classes = np.unique(codes[:, 0], return_index=True, return_inverse=True)
        stratum = first_rows[classes]
    # Dealing the rows out like cards, class after class, sets how many each fold gets of each.
    by_stratum = np.argsort(stratum, kind="stable")
    dealt = np.arange(n_rows) % n_folds
    fold = np.empty(n_rows, dtype=np.intp)
    fold[by_stratum] = dealt[np.lexsort((dealt, stratum[by_stratum]))]
    return fold
