"""What every estimator shares, and what classifiers and regressors each add."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from sapwood._estimators.fitted import Fitted
from sapwood._estimators.metrics import accuracy, r2
from sapwood._estimators.parameters import (
    PARAMETERS,
    Parameter,
    check_parameters,
    choice,
    describe_parameters,
)
from sapwood._estimators.protocol import Parameterized, learned, not_fitted, sklearn_tags
from sapwood._estimators.training import Training
from sapwood._model.growth import Rules, TrainingSet
from sapwood._table import Schema, Targets, class_weights, count_rows, sample_weights

if TYPE_CHECKING:
    from sapwood._estimators.parameters import ClassWeight, Columns, Seed

Public = TypeVar("Public", bound="type[Estimator]")

ESTIMATORS: dict[str, type[Estimator]] = {}


def public(cls: Public) -> Public:
    """List a class among the ESTIMATORS, and add its parameters to its docstring."""
    prose = "\n".join(line.strip() for line in (cls.__doc__ or "").splitlines())
    cls.__doc__ = f"{prose.strip()}\n\n{describe_parameters(cls.__init__, cls._parameters)}"
    cls.__module__ = "sapwood"  # so that pickles outlive the package's layout
    ESTIMATORS[cls.__name__] = cls
    return cls


class Estimator(Parameterized):
    """Parameters, and after `fit` one `Fitted` record from which every attribute derives.

    A fit builds its record aside and adopts it in one step, so a failure leaves the old one.
    """

    criterion: str
    splitter: Any
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: float | str | None
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    ccp_alpha: float
    monotonic_cst: Any
    categorical_features: Columns
    random_state: Seed
    class_weight: ClassWeight = None  # a parameter of classifiers only

    _estimator_type: ClassVar[str]
    _parameters: ClassVar[dict[str, Parameter]]
    _several_outputs: ClassVar[bool] = True
    _small_integers_are_levels: ClassVar[bool] = False
    _record: Fitted | None = None

    if TYPE_CHECKING:
        # A task (Classifier or Regressor) and a shape (SingleTree or Forest) supply these.
        def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self: ...
        def predict(self, X: Any) -> NDArray[Any]: ...
        def score(self, X: Any, y: Any, sample_weight: Any = None) -> float: ...
        def _metric(self, y: Any, predicted: Any, weights: Any = None) -> float: ...
        def _decide(self, fitted: Fitted, values: NDArray[np.float64]) -> NDArray[Any]: ...
        def _labels(self, fitted: Fitted, values: NDArray[np.float64]) -> NDArray[Any]: ...
        def _rules(self, training: Training) -> Rules: ...
        def _grow(
            self, training: Training, seed: int, data: TrainingSet | None = None
        ) -> Fitted: ...

    # Fitting

    def _check_parameters(self) -> None:
        check_parameters(vars(self), self._parameters)

    def _prepare(self, X: Any, y: Any, sample_weight: Any = None) -> Training:
        """Check the parameters and the data, and code the data."""
        self._check_parameters()
        n_rows = count_rows(X)
        classify = self._estimator_type == "classifier"
        targets, codes = Targets.learn(
            y, n_rows, classify=classify, several_outputs=self._several_outputs
        )
        weights, kept = self._weigh(targets, codes, sample_weight)
        schema, coded = Schema.learn(
            X,
            categorical_features=self.categorical_features,
            small_integers_are_levels=self._small_integers_are_levels,
            counted=None if weights is None or kept is None else weights > 0,
        )
        return Training(schema, targets, coded, codes, weights, kept)

    def _weigh(
        self, targets: Targets, codes: NDArray[Any], sample_weight: Any
    ) -> tuple[NDArray[np.float64] | None, NDArray[np.intp] | None]:
        """Each row's weight, and the rows for which it is positive if that is not all."""
        weights = sample_weights(sample_weight, len(codes))
        if (class_weight := self._class_weight()) is not None:
            weights = class_weights(class_weight, targets, codes, weights)
        return weights, None if weights is None or weights.all() else np.flatnonzero(weights)

    def _class_weight(self) -> ClassWeight:
        """The class weights that hold for every tree of a fit."""
        return self.class_weight

    # State

    def _adopt(self, fitted: Fitted) -> Self:
        for name in [name for name in vars(self) if name.endswith("_")]:
            if isinstance(getattr(type(self), name, None), learned):
                delattr(self, name)
        self._record = fitted
        return self

    @property
    def _fitted(self) -> Fitted:
        if self._record is None:
            raise not_fitted(self)
        return self._record

    @property
    def _is_fitted(self) -> bool:
        return self._record is not None

    def __sklearn_is_fitted__(self) -> bool:
        return self._is_fitted

    def __sklearn_tags__(self) -> Any:
        return sklearn_tags(self._estimator_type, self._several_outputs)

    def __getstate__(self) -> dict[str, Any]:
        from sapwood._estimators.content import to_content

        state = {key: v for key, v in vars(self).items() if key not in ("_record", "_members")}
        if self._is_fitted:
            state["_record"] = to_content(self._fitted)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        from sapwood._estimators.content import from_content

        if "_record" in state:
            state = state | {"_record": from_content(state["_record"])}
        super().__setstate__(state)

    # Attributes

    @learned
    def n_features_in_(self) -> int:
        """The number of columns in `fit`."""
        return self._fitted.schema.n_features

    @learned
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The names of the columns in `fit`, if they had any."""
        if (names := self._fitted.schema.names) is None:
            raise AttributeError("There is no feature_names_in_: X had no column names in fit.")
        return np.array(names, dtype=object)

    @feature_names_in_.setter
    def feature_names_in_(self, names: Any) -> object:
        fitted = self._fitted
        if np.shape(names) != (fitted.schema.n_features,):
            return False
        if len(set(names := list(map(str, names)))) < len(names):
            raise ValueError("feature_names_in_ must give each column a name of its own.")
        self._adopt(fitted._replace(schema=Schema(fitted.schema.columns, names)))
        return True

    @property
    def is_categorical_(self) -> NDArray[np.bool_] | None:
        """Which columns hold unordered levels; None if none does."""
        mask = self._fitted.schema.is_categorical
        return mask if mask.any() else None

    @learned
    def n_outputs_(self) -> int:
        """The number of columns of y."""
        return self._fitted.targets.n_outputs

    @learned
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each feature's share of a tree's fall in impurity, averaged over the trees that split.

        This favours features with many values; `sapwood.oob_importances` does not.
        """
        shares = np.zeros(self._fitted.schema.n_features)
        for tree in self._fitted.trees:
            shares += tree.compute_feature_importances()
        return shares / shares.sum() if shares.any() else shares

    # Predicting

    def _by_rows(self, function: Callable[[Any], NDArray[Any]], coded: Any) -> NDArray[Any]:
        """Apply a function that treats each row by itself."""
        return function(coded)


class Classifier(Estimator):
    """Predicts the class with the greatest share; of equal ones, the first in `classes_`."""

    _estimator_type = "classifier"
    _parameters = PARAMETERS | {
        "criterion": choice(
            "gini", "entropy", "log_loss", meaning="The impurity; 'log_loss' is 'entropy'."
        )
    }
    _metric = staticmethod(accuracy)

    @learned
    def classes_(self) -> Any:
        """The sorted labels; with several outputs, a list with those of each."""
        return _one_or_all(self._fitted.targets.classes)

    @classes_.setter
    def classes_(self, labels: Any) -> object:
        fitted = self._fitted
        counts = fitted.targets.class_counts
        given = [np.array(own) for own in (labels if counts[1:] else [labels])]
        if [own.shape for own in given] != [(count,) for count in counts]:
            return False
        if not all((own[:-1] < own[1:]).all() for own in given):
            raise ValueError("classes_ must be sorted. For other labels, fit on those labels.")
        self._adopt(fitted._replace(targets=Targets(len(given), given)))
        return True

    @learned
    def n_classes_(self) -> Any:
        """The number of classes; with several outputs, a list with that of each."""
        return _one_or_all(self._fitted.targets.class_counts)

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """Each row's likeliest class. X is always checked, whatever `check_input` says."""
        fitted = self._fitted
        return self._by_rows(
            lambda rows: self._labels(fitted, fitted.predictor.predict(rows)),
            fitted.schema.encode(X),
        )

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Rows x classes of probabilities, in the order of `classes_`; a list for several outputs.

        A tree gives the classes' shares of its leaf's weight, and a forest its trees' mean.
        """
        fitted = self._fitted
        shares = self._by_rows(fitted.predictor.predict, fitted.schema.encode(X))
        return _one_or_all(by_output(fitted, shares))

    def predict_log_proba(self, X: Any) -> Any:
        """The natural logarithm of `predict_proba`."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return list(map(np.log, shares)) if isinstance(shares, list) else np.log(shares)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on these rows; with several outputs, a row is right if all of them are."""
        predicted, targets = self.predict(X), self._fitted.targets
        codes = targets.encode(y, len(predicted))
        agree = _name_classes(targets, codes) == predicted.reshape(codes.shape)
        return accuracy(agree & (codes >= 0), np.True_, sample_weights(sample_weight, len(codes)))

    def _decide(self, fitted: Fitted, values: NDArray[np.float64]) -> NDArray[Any]:
        """Predictions coded as y is, rows x outputs."""
        return np.column_stack([shares.argmax(axis=1) for shares in by_output(fitted, values)])

    def _labels(self, fitted: Fitted, values: NDArray[np.float64]) -> NDArray[Any]:
        classes = fitted.targets.classes
        if len(classes) == 1:
            labels: NDArray[Any] = classes[0].take(values.argmax(1))
            return labels
        return _name_classes(fitted.targets, self._decide(fitted, values))


class Regressor(Estimator):
    """Predicts a leaf's weighted mean, or under `absolute_error` its weighted median."""

    _estimator_type = "regressor"
    _parameters = PARAMETERS | {
        "criterion": choice(
            *("squared_error", "absolute_error", "poisson", "friedman_mse"),
            meaning="The loss that splits reduce; 'friedman_mse' is 'squared_error'.",
        )
    }
    _metric = staticmethod(r2)

    def predict(self, X: Any, check_input: bool = True) -> NDArray[np.float64]:
        """Each row's value, or values. X is always checked, whatever `check_input` says."""
        fitted = self._fitted
        values = self._by_rows(fitted.predictor.predict, fitted.schema.encode(X))
        return self._labels(fitted, values)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² on these rows, averaged over the outputs: 1 is perfect, and the mean of y gets 0."""
        predicted = self.predict(X)
        values = self._fitted.targets.encode(y, len(predicted))
        return r2(values, predicted, sample_weights(sample_weight, len(values)))

    def _decide(self, fitted: Fitted, values: NDArray[np.float64]) -> NDArray[Any]:
        return values

    def _labels(self, fitted: Fitted, values: NDArray[np.float64]) -> NDArray[Any]:
        return values.ravel() if fitted.targets.n_outputs == 1 else values


def by_output(fitted: Fitted, shares: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    """Cut rows x labels into one table for each output."""
    counts = fitted.targets.class_counts
    return [shares] if len(counts) == 1 else np.split(shares, np.cumsum(counts[:-1]), axis=1)


def _name_classes(targets: Targets, codes: NDArray[Any]) -> NDArray[Any]:
    columns = [labels[output] for labels, output in zip(targets.classes, codes.T, strict=True)]
    # Stacking numbers with text would make text of them all.
    mixed = len({column.dtype.kind for column in columns}) > 1
    return np.stack(columns, axis=1, dtype=object if mixed else None)


def _one_or_all(of_each_output: Any) -> Any:
    return of_each_output[0] if len(of_each_output) == 1 else list(of_each_output)
