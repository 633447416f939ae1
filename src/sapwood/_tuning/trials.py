"""Scoring every cell of a grid on every fold, or on a forest's out-of-bag rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood._estimators import Estimator, Fitted, Forest, out_of_bag_values
from sapwood._parallel import (
    checkpoint,
    even_slices,
    executor_in_use,
    in_threads,
    on_executor,
    thread_count,
)
from sapwood._table import take_rows
from sapwood._tuning.families import (
    Family,
    Grown,
    Nursery,
    Task,
    grow_batch,
    threads_for,
    with_threads,
)
from sapwood._tuning.grid import Outcome
from sapwood._tuning.samples import Sample
from sapwood._tuning.scoring import Scorer, apply_scorer
from sapwood._tuning.splitting import Rows


class Trials(NamedTuple):
    """What a search tries its cells on, and how it scores them."""

    sample: Sample
    folds: list[tuple[Rows, Rows]] | None  # None for out-of-bag rows
    scorers: dict[str, Scorer]
    score_training_rows: bool
    stop_at_error: bool
    n_jobs: int | None
    advance: Callable[[int], object]

    def run(self, families: list[Family]) -> list[Outcome]:
        trains = [None] if self.folds is None else [train for train, _ in self.folds]
        tasks = [Task(k, train, family) for k, train in enumerate(trains) for family in families]
        if isinstance(families[0].first, Forest):
            # One forest at a time, whose own trees go to the threads or the executor.
            return self._run_in_turn(tasks)
        if executor_in_use():
            grown = on_executor(partial(grow_batch, self.sample), tasks, lambda _: None)
            return [
                outcome for pair in zip(tasks, grown, strict=True) for outcome in self._try(*pair)
            ]
        batches = [tasks[part] for part in even_slices(len(tasks), thread_count(self.n_jobs))]
        of_batches = in_threads(self._run_in_turn, batches, len(batches))
        return [outcome for of_batch in of_batches for outcome in of_batch]

    def _run_in_turn(self, tasks: Sequence[Task]) -> list[Outcome]:
        nursery = Nursery(self.sample, self.n_jobs)
        return [outcome for task in tasks for outcome in self._try(task, nursery.grow(task))]

    def run_afresh(self, estimators: list[Estimator]) -> list[Outcome]:
        """Fit each cell on each fold by its own `fit`."""

        def one(pair: tuple[int, int]) -> Outcome:
            cell, fold = pair
            start, (train, test) = perf_counter(), folds[fold]
            rows = self.sample.take(train)
            try:
                model = rows.fit(estimators[cell])
            except Exception as error:
                return self._failure(cell, fold, error)
            score_test = partial(self._score, model, self.sample.take(test))
            return self._outcome(cell, fold, perf_counter() - start, score_test, model, rows)

        folds = self.folds or []
        pairs = product(range(len(estimators)), range(len(folds)))
        return in_threads(one, pairs, thread_count(self.n_jobs))

    def _try(self, task: Task, grown: Grown | ValueError) -> Iterator[Outcome]:
        members = task.family.members
        if isinstance(grown, ValueError):
            yield from (self._failure(cell, task.fold, grown) for cell in members)
            return

        test = None if self.folds is None else self.sample.take(self.folds[task.fold][1])
        train = self.sample.take(task.train if self.score_training_rows else None)
        n_threads = threads_for(task.family.first, self.n_jobs)
        start = perf_counter()
        for cell, fitted in grown.cut(task.family, n_threads):
            checkpoint()
            model = complete(with_threads(members[cell], self.n_jobs), fitted, grown.training)
            fit_time = grown.seconds / len(members) + perf_counter() - start
            if test is None:
                score_test = partial(self._score_out_of_bag, model, grown.training, n_threads)
            else:
                score_test = partial(self._score, model, test)
            yield self._outcome(cell, task.fold, fit_time, score_test, model, train)
            start = perf_counter()

    def _outcome(
        self,
        cell: int,
        fold: int,
        fit_time: float,
        score_test: Callable[[list[Exception]], dict[str, float]],
        model: Estimator,
        train: Sample,
    ) -> Outcome:
        errors: list[Exception] = []
        start = perf_counter()
        scores = {"test": score_test(errors)}
        score_time = perf_counter() - start
        if self.score_training_rows:
            scores["train"] = self._score(model, train, errors)
        self.advance(1)
        return Outcome(cell, fold, fit_time, score_time, scores, errors)

    def _failure(self, cell: int, fold: int, error: Exception) -> Outcome:
        if self.stop_at_error:
            raise error
        self.advance(1)
        parts = ["test", "train"] if self.score_training_rows else ["test"]
        return Outcome(cell, fold, 0.0, 0.0, {part: {} for part in parts}, [error])

    def _score(self, model: Estimator, sample: Sample, errors: list[Exception]) -> dict[str, float]:
        scores: dict[str, float] = {}
        for name, scorer in self.scorers.items():
            try:
                scores |= apply_scorer(scorer, name, model, sample)
            except Exception as error:
                if self.stop_at_error:
                    raise
                errors.append(error.with_traceback(None))  # whose frames would keep the model
        return scores

    def _score_out_of_bag(
        self, model: Estimator, training: Any, n_threads: int, errors: list[Exception]
    ) -> dict[str, float]:
        """Score a copy of the forest that predicts each row by the trees that left it out."""
        values = out_of_bag_values(model._fitted, training.X, n_threads)
        rows = np.flatnonzero(~np.isnan(values[:, 0]))
        sample, fitted = self.sample.take(rows), model._fitted._replace()
        vars(fitted)["predictor"] = _Recalled(take_rows(training.X, rows), values[rows])
        return self._score(model._twin(n_jobs=None)._adopt(fitted), sample, errors)


def complete(model: Estimator, fitted: Fitted, training: Any) -> Estimator:
    """Finish a fit as `fit` does, given its trees."""
    if isinstance(model, Forest) and model.oob_score:
        fitted = fitted._replace(out_of_bag=model._out_of_bag(fitted, training))
    return model._adopt(fitted)


class _Recalled(NamedTuple):
    """Takes the place of a Predictor, with out-of-bag values for just these coded rows."""

    X: Any
    values: NDArray[np.float64]

    def predict(self, X: Any) -> NDArray[np.float64]:
        asked, known = (a if isinstance(a, np.ndarray) else a.tocsr().data for a in (X, self.X))
        if X.shape != self.X.shape or not np.array_equal(asked, known, equal_nan=True):
            raise ValueError("With cv='oob', a scorer must predict just the X that it is given.")
        return self.values.copy()
