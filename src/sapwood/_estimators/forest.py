"""What the estimators of many trees share."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from sapwood._estimators.base import Estimator
from sapwood._estimators.fitted import Fitted, OutOfBag, Sampling
from sapwood._estimators.parameters import WHOLE, draw_seed
from sapwood._estimators.planting import Planting, in_row_blocks, out_of_bag_values
from sapwood._estimators.protocol import learned, not_fitted
from sapwood._estimators.single_tree import SingleTree
from sapwood._estimators.training import Training, check_nothing_is_new, resolve_rules
from sapwood._limits import MAX_ROWS, check_limit
from sapwood._model.growth import Rules, TrainingSet, tree_seed
from sapwood._parallel import executor_in_use, on_executor, progress, thread_count
from sapwood._table import ColumnKind, Schema, count_rows
from sapwood._table.column import NUMBERS


class Forest(Estimator):
    n_estimators: int
    bootstrap: bool
    max_samples: float | None
    oob_score: bool | Callable[[Any, Any], float]
    n_jobs: int | None
    verbose: int
    warm_start: bool

    # The parameters that a forest hands down to its trees.
    estimator_params = (
        *("criterion", "max_depth", "min_samples_split", "min_samples_leaf"),
        *("min_weight_fraction_leaf", "max_features", "max_leaf_nodes", "min_impurity_decrease"),
        *("random_state", "ccp_alpha", "monotonic_cst", "categorical_features"),
    )

    _tree_class: ClassVar[Callable[..., SingleTree]]
    _members: list[SingleTree] | None = None  # `estimators_`, once it has been asked for

    # Fitting

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees, and return the estimator.

        X is an array, a data frame, a list of rows, a dict of columns or a sparse matrix, and may
        hold text, dates and gaps. Bootstraps draw evenly from the rows of positive weight, and
        each draw counts with its row's weight.
        """
        if self.warm_start and self._is_fitted:
            self._check_parameters()
            fitted = self._fitted
            if self._n_missing(fitted) == 0 and not self.oob_score:
                return self
            training = self._prepare_like(fitted, X, y, sample_weight)
            fitted = self._extend(fitted, training)
        else:
            training = self._prepare(X, y, sample_weight)
            fitted = self._grow(training, draw_seed(self.random_state))
        if self.oob_score:
            fitted = fitted._replace(out_of_bag=self._out_of_bag(fitted, training))
        return self._adopt(fitted)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not self.bootstrap and self.oob_score:
            raise ValueError("oob_score needs bootstrap=True, or no row is ever out of bag.")
        if not self.bootstrap and self.max_samples is not None:
            raise ValueError("max_samples needs bootstrap=True; otherwise leave it at None.")

    def _rules(self, training: Training) -> Rules:
        return resolve_rules(self, training, lone=False)

    def _grow(
        self, training: Training, seed: int, data: TrainingSet | None = None, first: int = 0
    ) -> Fitted:
        """The forest's trees from number `first` on."""
        rules, n_draws = self._rules(training), self._n_draws(training.n_kept)
        balanced = (training.targets, training.only_kept(training.y))
        planting = Planting(
            data or training.sort(rules, self.n_estimators, thread_count(self.n_jobs)),
            rules,
            training.n_kept,
            n_draws,
            training.only_kept(training.weights),
            balanced if self._balances_each_tree() else None,
            self.ccp_alpha,
            self.n_jobs,
        )
        seeds = tuple([tree_seed(seed, index) for index in range(first, self.n_estimators)])
        with progress(len(seeds), self.verbose, "tree") as advance:
            if executor_in_use():
                trees = on_executor(planting.grow, seeds, advance)
            else:
                trees = planting.grow(seeds, advance)
        sampling = Sampling(len(training.y), training.kept, n_draws)
        return Fitted(
            training.schema, training.targets, tuple(trees), seeds, rules.max_features, sampling
        )

    def _n_draws(self, n_rows: int) -> int | None:
        if not self.bootstrap:
            return None
        size = 1.0 if self.max_samples is None else self.max_samples
        n_draws = size if isinstance(size, WHOLE) else max(1, int(min(size, 2.0**64) * n_rows))
        check_limit(n_draws, MAX_ROWS, "rows drawn through max_samples")
        return int(n_draws)

    def _balances_each_tree(self) -> bool:
        return False

    def _out_of_bag(self, fitted: Fitted, training: Training) -> OutOfBag:
        values = out_of_bag_values(fitted, training.X, thread_count(self.n_jobs))
        y, seen = training.only_kept(training.y), training.only_kept(values)
        scored = ~np.isnan(seen[:, 0])
        if not scored.all():
            warnings.warn(
                f"oob_score_ leaves out {np.count_nonzero(~scored)} of {len(y)} rows, which every "
                "tree drew; raise n_estimators to score them all.",
                stacklevel=3,
            )
        if not scored.any():
            return OutOfBag(values, np.nan)
        y, predicted = y[scored], self._decide(fitted, seen[scored])
        if y.shape[1] == 1:
            y, predicted = y[:, 0], predicted[:, 0]
        metric = self.oob_score if callable(self.oob_score) else self._metric
        return OutOfBag(values, float(metric(y, predicted)))

    # Warm start

    def _n_missing(self, earlier: Fitted) -> int:
        n_missing = self.n_estimators - len(earlier.trees)
        if n_missing < 0:
            raise ValueError(
                f"n_estimators={self.n_estimators} is fewer than the {len(earlier.trees)} trees "
                "that warm_start keeps; raise it, or set warm_start=False."
            )
        if n_missing == 0:
            warnings.warn("warm_start grew no trees: raise n_estimators first.", stacklevel=3)
        return n_missing

    def _prepare_like(self, earlier: Fitted, X: Any, y: Any, sample_weight: Any) -> Training:
        """Code the data as the earlier trees read it."""
        # A column that was all missing may have values now, and no earlier tree reads it.
        columns = (NUMBERS if c.kind is ColumnKind.EMPTY else c for c in earlier.schema.columns)
        schema, targets = Schema(columns, earlier.schema.labels), earlier.targets
        coded = schema.encode(X)
        codes = targets.encode(y, count_rows(coded))
        if targets.classes and codes.min() < 0:
            raise ValueError(
                "y has a class that the trees kept by warm_start never saw; set warm_start=False."
            )
        weights, kept = self._weigh(targets, codes, sample_weight)
        training = Training(schema, targets, coded, codes, weights, kept)
        check_nothing_is_new(training)
        return training

    def _extend(self, earlier: Fitted, training: Training) -> Fitted:
        added = self._grow(training, draw_seed(self.random_state), first=len(earlier.trees))
        alike = added.known_sampling().matches(earlier.sampling)
        return added._replace(
            trees=earlier.trees + added.trees,
            seeds=earlier.seeds + added.seeds,
            sampling=added.sampling if alike else None,
        )

    # The trees as estimators

    @property
    def estimator(self) -> SingleTree:
        """An unfitted tree of the kind that the forest grows."""
        return type(self)._tree_class()

    @property
    def estimator_(self) -> SingleTree:
        """The same as `estimator`, once the forest is fitted."""
        if not self._is_fitted:
            raise not_fitted(self)
        return self.estimator

    @property
    def estimators_(self) -> list[SingleTree]:
        """The trees, as fitted estimators. The forest follows any change made to this list."""
        if self._members is None:
            fitted = self._fitted
            self._members = [
                self._member(fitted._replace(trees=(tree,), seeds=(seed,), out_of_bag=None))
                for tree, seed in zip(fitted.trees, fitted.seeds, strict=True)
            ]
        return self._members

    @estimators_.setter
    def estimators_(self, trees: list[SingleTree]) -> None:
        members = trees if isinstance(trees, list) else list(trees)
        if members:
            self._record = self._gather(members)
        self._members = members

    def _member(self, fitted: Fitted) -> SingleTree:
        shared = {name: getattr(self, name) for name in self.estimator_params}
        return type(self)._tree_class(**shared | {"random_state": fitted.seeds[0]})._adopt(fitted)

    @property
    def _fitted(self) -> Fitted:
        fitted, members = self._record, self._members
        if members is not None and (fitted is None or not _holds(members, fitted)):
            fitted = self._record = self._gather(members)
        if fitted is None:
            raise not_fitted(self)
        return fitted

    @property
    def _is_fitted(self) -> bool:
        return self._record is not None if self._members is None else len(self._members) > 0

    def _gather(self, members: list[SingleTree]) -> Fitted:
        """The record of a forest made of these trees."""
        if not members or not all(
            isinstance(member, SingleTree) and member._estimator_type == self._estimator_type
            for member in members
        ):
            raise ValueError(f"estimators_ must hold sapwood {self._estimator_type} trees.")
        first, *_ = records = [member._fitted for member in members]
        if any(each.schema != first.schema or each.targets != first.targets for each in records):
            raise ValueError(
                "The trees in estimators_ must have been fitted on the same columns, levels and "
                "classes."
            )
        alike = first.sampling and all(first.sampling.matches(each.sampling) for each in records)
        return first._replace(
            trees=tuple(each.trees[0] for each in records),
            seeds=tuple(each.seeds[0] for each in records),
            sampling=first.sampling if alike else None,
        )

    def _adopt(self, fitted: Fitted) -> Self:
        self._members = None
        return super()._adopt(fitted)

    def __len__(self) -> int:
        return len(self._fitted.trees)

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[SingleTree]:
        return iter(self.estimators_)

    @property
    def estimators_samples_(self) -> list[NDArray[np.int32]]:
        """For each tree, the training rows that it drew: rising, and repeated as often as drawn."""
        fitted = self._fitted
        if fitted.sampling is None:
            raise AttributeError("The trees drew from different rows: no estimators_samples_.")
        rows = np.arange(fitted.sampling.n_rows, dtype=np.int32)
        return [rows.repeat(fitted.sampling.counts(seed)) for seed in fitted.seeds]

    # Out of bag

    @property
    def _oob(self) -> OutOfBag:
        if (out_of_bag := self._fitted.out_of_bag) is None:
            raise AttributeError("There are no out-of-bag results: fit with oob_score=True.")
        return out_of_bag

    @learned
    def oob_score_(self) -> float:
        """The score of the training rows, each predicted by the trees that did not draw it."""
        return self._oob.score

    # Predicting

    def _by_rows(self, function: Callable[[Any], NDArray[Any]], coded: Any) -> NDArray[Any]:
        if self.n_jobs is None or (n_rows := coded.shape[0]) == 1:
            return function(coded)
        n_threads = thread_count(self.n_jobs)
        return in_row_blocks(lambda block: function(coded[block]), n_rows, len(self), n_threads)

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Rows x trees: the index of the node at which each row ends in each tree."""
        fitted = self._fitted
        return self._by_rows(fitted.predictor.apply, fitted.schema.encode(X))

    def decision_path(self, X: Any) -> tuple[Any, NDArray[np.intp]]:
        """The trees' decision paths side by side, and the columns at which each starts and ends."""
        from scipy.sparse import hstack

        fitted = self._fitted
        coded = fitted.schema.encode(X)
        paths = hstack([tree.decision_path(coded) for tree in fitted.trees], format="csr")
        return paths, np.cumsum([0, *(tree.node_count for tree in fitted.trees)])


def _holds(members: list[Any], fitted: Fitted) -> bool:
    """Whether the estimators have just the record's trees."""
    try:
        return tuple([member._record.trees[0] for member in members]) == fitted.trees
    except AttributeError:
        return False
