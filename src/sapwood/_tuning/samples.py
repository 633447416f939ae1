"""The caller's rows, kept in the caller's containers until a model codes them."""

from __future__ import annotations

from copy import deepcopy
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from sapwood._estimators import Estimator, Fitted
from sapwood._model.held_out import HeldOut, error_units
from sapwood._table import count_rows, sample_weights, take_rows

Model = TypeVar("Model", bound=Estimator)


class Sample(NamedTuple):
    """The arguments of `fit`, in their order."""

    X: Any
    y: Any
    weights: NDArray[np.float64] | None

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any) -> Sample:
        return cls(X, y, sample_weights(sample_weight, count_rows(X)))

    def take(self, rows: NDArray[np.intp] | None) -> Sample:
        """These rows, or for None all."""
        if rows is None:
            return self
        weights = None if self.weights is None else self.weights[rows]
        return Sample(take_rows(self.X, rows), take_rows(self.y, rows), weights)

    def fit(self, estimator: Model) -> Model:
        """A copy of the estimator, with its own generator, fitted on these rows."""
        extra = {} if self.weights is None else {"sample_weight": self.weights}
        model = deepcopy(estimator)
        model.fit(self.X, self.y, **extra)
        return model

    def coded_for(self, fitted: Fitted, unit_if_constant: Any = 1.0) -> HeldOut:
        """These rows as a model's trees read them."""
        X = fitted.schema.encode(self.X)
        y = fitted.targets.encode(self.y, X.shape[0])
        weights = sample_weights(self.weights, len(y))
        units = None if fitted.targets.classes else error_units(y, weights, unit_if_constant)
        return HeldOut(X, y, weights, units)
