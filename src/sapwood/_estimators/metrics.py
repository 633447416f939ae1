"""The default scores. Targets and predictions are arrays of one shape, with or without outputs."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def accuracy(y: NDArray[Any], predicted: Any, weights: NDArray[np.float64] | None = None) -> float:
    """The share of rows in which every output is right."""
    return float(np.average((y == predicted).reshape(len(y), -1).all(axis=1), weights=weights))


def r2(
    y: NDArray[Any], predicted: NDArray[Any], weights: NDArray[np.float64] | None = None
) -> float:
    """The share of variance explained, averaged over outputs; NaN for fewer than two rows.

    A constant output scores 1 if it is predicted exactly, and otherwise 0.
    """
    if len(y) < 2:
        return np.nan
    y, predicted = y.reshape(len(y), -1), predicted.reshape(len(y), -1)
    if weights is not None:
        counted = weights > 0
        y, predicted, weights = y[counted], predicted[counted], weights[counted] / weights.max()
    # The shift leaves a constant output exactly zero; the scale keeps tiny squares from vanishing.
    shifted = y - y[0]
    varies = shifted.any(axis=0)
    scale = np.where(varies, np.abs(shifted).max(axis=0), 1)
    spread, error = shifted / scale, (y - predicted) / scale
    spread -= np.average(spread, axis=0, weights=weights)
    unexplained, total = (np.average(v**2, axis=0, weights=weights) for v in (error, spread))
    return float(np.mean(1 - np.divide(unexplained, total, out=error.any(0) * 1.0, where=varies)))
