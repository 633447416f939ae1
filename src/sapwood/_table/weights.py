"""`sample_weight` and `class_weight`, as one weight for each row."""

from __future__ import annotations

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._limits import MAX_WEIGHT
from sapwood._table.containers import is_sequence
from sapwood._table.targets import Targets, read_numbers
from sapwood._table.values import CellError, shown

Weights = NDArray[np.float64]


def sample_weights(sample_weight: Any, n_rows: int) -> Weights | None:
    """The checked weights as float64, which may be the caller's own array, or None for none."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = [sample_weight] * n_rows
    elif not hasattr(sample_weight, "__len__"):
        sample_weight = np.asarray(sample_weight)
    listed = is_sequence(sample_weight) and not isinstance(sample_weight, Mapping | set)
    shape = tuple(getattr(sample_weight, "shape", (len(sample_weight),) if listed else ()))
    if shape != (n_rows,):
        raise ValueError(
            f"sample_weight has the shape {shape}, but X has {n_rows} rows. Give it the shape "
            f"({n_rows},), with one weight for each row."
        )
    try:
        weights = read_numbers(sample_weight)
    except CellError as error:
        raise error.about("sample_weight") from None
    return _checked(weights, "sample_weight")


def _checked(weights: Weights, name: str) -> Weights:
    for row in weights.argmin(), weights.argmax():  # either finds the first NaN
        if not 0 <= weights[row] < math.inf:
            raise ValueError(
                f"{name} is {weights[row]} in row {row}. Negative values, infinite and missing "
                "ones are no weights: give 0 to leave a row out."
            )
    if weights[row] > MAX_WEIGHT:
        raise ValueError(
            f"{name} is {weights[row]} in row {row}, but at most {MAX_WEIGHT} is supported. "
            "Divide all the weights by one number."
        )
    if not weights[row]:
        raise ValueError(f"{name} is zero in every row. Give some row a weight above zero.")
    return weights


def class_weights(
    class_weight: Any, targets: Targets, codes: NDArray[Any], weights: Weights | None
) -> Weights | None:
    """`weights` times the weight of each row's class in every output.

    "balanced" gives the classes of an output equal totals, counting `weights`.
    """
    if class_weight is None:
        return weights
    if isinstance(class_weight, str) and class_weight == "balanced":
        factors = [_balancing(output, weights) for output in codes.T]
    else:
        tables = class_weight if isinstance(class_weight, list | tuple) else [class_weight]
        if len(tables) != targets.n_outputs or not all(isinstance(t, Mapping) for t in tables):
            raise ValueError(
                "class_weight must be None, 'balanced', or a dict from class to weight for each "
                f"of y's {targets.n_outputs} outputs, but it is {shown(class_weight)}."
            )
        factors = list(map(_looked_up, tables, targets.classes))
    product = np.ones(len(codes)) if weights is None else weights.copy()
    with np.errstate(over="ignore", invalid="ignore"):  # refused just below
        for factor, output in zip(factors, codes.T, strict=True):
            product *= factor[output]
    return _checked(product, "class_weight times sample_weight")


def _balancing(output: NDArray[Any], weights: Weights | None) -> Weights:
    if weights is not None and (weights.max() > 2**20 or (weights != np.floor(weights)).any()):
        # Such sums round: add in rising order, so that the order of rows cannot show in them.
        order = weights.argsort()
        output, weights = output[order], np.ldexp(weights[order], -math.frexp(weights.max())[1])
    totals = np.bincount(output, weights).astype(np.float64)
    shares = np.count_nonzero(totals) * totals
    factors: Weights = np.divide(totals.sum(), shares, out=np.zeros_like(totals), where=totals > 0)
    return factors


def _looked_up(table: Mapping[Any, Any], classes: NDArray[Any]) -> Weights:
    for label, weight in table.items():
        if not (isinstance(weight, Real) and 0 <= float(weight) < math.inf):
            raise ValueError(
                f"class_weight gives {shown(weight)} to the class {shown(label)}. Give it a finite "
                "number of at least 0."
            )
    labels = list(classes)
    # A fold may lack a class, so an unknown key is a mistake only beside a class with no weight.
    unweighted = [label for label in labels if label not in table]
    if unweighted and len(table) > len(labels) - len(unweighted):
        unknown = next(label for label in table if label not in set(labels))
        raise ValueError(
            f"class_weight has {shown(unknown)}, which is no class of y, and lacks "
            f"{shown(unweighted[0])}. Use the labels of y as its keys."
        )
    return np.array([table.get(label, 1) for label in labels], np.float64)
