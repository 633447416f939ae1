"""The grid search as an estimator: its checks, its choice of the best cell, and the refit."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from numbers import Integral, Real
from time import perf_counter
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sapwood._estimators import Classifier, Estimator, Parameterized, not_fitted
from sapwood._estimators.parameters import PARAMETERS, check_parameters
from sapwood._parallel import progress
from sapwood._tuning.families import Family, can_be_cut, find_families, with_threads
from sapwood._tuning.grid import Outcome, list_cells, tabulate
from sapwood._tuning.samples import Sample
from sapwood._tuning.scoring import SOLE, Scorer, apply_scorer, make_scorers
from sapwood._tuning.splitting import Rows, make_folds
from sapwood._tuning.trials import Trials, complete


def _best_attribute(name: str) -> Any:
    return property(lambda search: getattr(search._best, name), doc=f"The best model's `{name}`.")


def _best_classifier_method(name: str) -> Any:
    """A method that exists only if the estimator has it, which is how callers test for it."""

    def bind(search: GridSearchCV) -> Callable[[Any], Any]:
        def method(X: Any) -> Any:
            return getattr(search._best, name)(X)

        method.__name__, method.__doc__ = name, getattr(search.estimator, name).__doc__
        return method

    return property(bind, doc=f"`{name}(X)` of the best model, if it is a classifier.")


class GridSearchCV(Parameterized):
    """Score every combination of parameters by cross-validation, and refit the best.

    Cells that differ only in `n_estimators`, `max_depth`, `min_samples_split`,
    `min_impurity_decrease`, `max_leaf_nodes` or `ccp_alpha` are cut from one model a fold. Each
    scores exactly as it would if it were fitted alone.

    Parameters
    ----------
    estimator : a sapwood tree or forest. If its `random_state` is None, all cells share one seed.
        A subclass with its own `__init__` or `fit` is fitted afresh for every cell.
    param_grid : a dict from parameter names to lists of values, or a list of such dicts.
    scoring : None for accuracy or R², a scikit-learn scorer's name, or a function(estimator, X, y)
        for which greater is better. A list of names or a dict gives several scores.
    cv : a number of folds (None is 5), a splitter, or (train, test) pairs of row indices. For a
        forest, "oob" scores each row by the trees that did not draw it, and needs no folds.
    n_jobs : threads; -1 is one a core. None leaves a forest's own `n_jobs` in force.
    refit : whether to fit the best cell on all rows. With several scores, the name of the one that
        decides. A function(cv_results_) may return the index of the cell instead.
    verbose : show a progress bar.
    pre_dispatch : has no effect, since threads share the data and no copies wait in a queue.
    error_score : the score of a fit or a scorer that fails, or "raise".
    return_train_score : also score each fold's training rows.

    Attributes
    ----------
    cv_results_ : a dict of columns with a row for each cell, ready for a data frame.
    best_index_, best_params_, best_score_ : the best cell's row, parameters and mean test score.
    best_estimator_, refit_time_ : the refitted model, and the seconds that it took.
    n_splits_, multimetric_, scorer_ : the number of folds, whether there are several scores, and
        the scorer or a dict of them.
    """

    cv_results_: dict[str, Any]
    best_index_: int
    best_params_: dict[str, Any]
    best_score_: float
    best_estimator_: Estimator
    refit_time_: float
    n_splits_: int
    multimetric_: bool

    def __init__(
        self,
        estimator: Estimator,
        param_grid: Mapping[str, Any] | Sequence[Mapping[str, Any]],
        scoring: Any = None,
        cv: Any = None,
        n_jobs: int | None = None,
        refit: bool | str | Callable[[dict[str, Any]], int] = True,
        verbose: int = 0,
        *,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.scoring = scoring
        self.cv = cv
        self.n_jobs = n_jobs
        self.refit = refit
        self.verbose = verbose
        self.pre_dispatch = pre_dispatch
        self.error_score = error_score
        self.return_train_score = return_train_score

    # Fitting

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Run the search, and return it.

        `sample_weight` weighs the rows in each fit, and in each scorer that takes weights.
        `groups` goes to a splitter that was given as `cv`.
        """
        self._check_parameters()
        cells = list_cells(self.param_grid)
        candidates = [self.estimator._twin(**cell) for cell in cells]
        for candidate in candidates:
            candidate._check_parameters()
        scorers = self._scorers()
        if isinstance(self.scorer_, dict):
            self._deciding_score(list(scorers))
        sample = Sample.of(X, y, sample_weight)
        folds = self._folds(sample, groups, candidates)
        n_splits = len(folds) if folds else 1
        families = find_families(candidates) if can_be_cut(self.estimator) else []

        with progress(len(cells) * n_splits + bool(self.refit), self.verbose, "fit") as advance:
            strict = self.error_score == "raise"
            trials = Trials(
                sample, folds, scorers, self.return_train_score, strict, self.n_jobs, advance
            )
            outcomes = trials.run(families) if families else trials.run_afresh(candidates)
            found = self._judge(cells, n_splits, outcomes)
            if self.refit:
                found |= self._refit(candidates, found["best_index_"], families, sample)
                advance(1)

        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        vars(self).update(found)
        return self

    def _check_parameters(self) -> None:
        if not isinstance(self.estimator, Estimator):
            raise ValueError(
                f"estimator must be one of sapwood's trees or forests, not {self.estimator!r}. "
                "sklearn.model_selection.GridSearchCV takes any estimator, pipelines included."
            )
        check_parameters({"n_jobs": self.n_jobs, "verbose": self.verbose}, PARAMETERS)
        if not (isinstance(self.refit, bool | np.bool_ | str) or callable(self.refit)):
            raise ValueError(
                f"refit must be True, False, a score's name or a function, not {self.refit!r}."
            )
        if not (isinstance(self.error_score, Real) or self.error_score == "raise"):
            raise ValueError(f"error_score must be a number or 'raise', not {self.error_score!r}.")

    def _folds(
        self, sample: Sample, groups: Any, candidates: list[Estimator]
    ) -> list[tuple[Rows, Rows]] | None:
        if not (isinstance(self.cv, str) and self.cv == "oob"):
            classify = isinstance(self.estimator, Classifier)
            return make_folds(self.cv, sample.X, sample.y, groups, classify)
        if not all(getattr(candidate, "bootstrap", False) for candidate in candidates):
            raise ValueError(
                "cv='oob' needs a forest with bootstrap=True in every cell; otherwise use folds."
            )
        if not can_be_cut(self.estimator):
            raise ValueError("cv='oob' would bypass this subclass's own way to fit: use folds.")
        if groups is not None:
            raise ValueError("cv='oob' cannot keep groups apart: pass a splitter as cv instead.")
        return None

    def _judge(
        self, cells: list[dict[str, Any]], n_splits: int, outcomes: list[Outcome]
    ) -> dict[str, Any]:
        """The attributes that say how each cell did, and which did best."""
        errors = [outcome.errors[0] for outcome in outcomes if outcome.errors]
        scored = dict.fromkeys(name for outcome in outcomes for name in outcome.scores["test"])
        if errors and not scored:
            errors[0].add_note("Every fit of the search, or its scorer, failed. This is the first.")
            raise errors[0]
        scorers = self.scorer_
        names = list(scorers if isinstance(scorers, dict) else scored)
        several = isinstance(scorers, dict) or names != [SOLE]
        failed = np.nan if self.error_score == "raise" else float(self.error_score)
        results = tabulate(cells, outcomes, names, failed)

        found = {"cv_results_": results, "n_splits_": n_splits, "multimetric_": several}
        deciding = self._deciding_score(names) if several else SOLE
        if callable(self.refit):
            found |= _chosen(self.refit(results), cells)
        elif deciding:
            means = results[f"mean_test_{deciding}"]
            if np.isnan(means).all():
                cause = errors[0] if errors else "Are there enough test rows in each fold?"
                raise ValueError(f"No cell has a score on every fold, so none is best. {cause}")
            best = np.nanargmax(means)
            found |= _chosen(best, cells) | {"best_score_": float(means[best])}
        if errors:
            warnings.warn(
                f"{len(errors)} of {len(outcomes)} fits or their scorers failed, and score "
                f"{failed}; error_score='raise' stops at the first, which was: {errors[0]!r}",
                stacklevel=3,
            )
        return found

    def _deciding_score(self, names: list[str]) -> str | None:
        """Which of several scores picks the best cell, if one does."""
        if not self.refit or callable(self.refit):
            return None
        if self.refit not in names:
            raise ValueError(
                f"With several scores, refit must name the one that decides ({', '.join(names)}), "
                f"or be a function or False; not {self.refit!r}."
            )
        return str(self.refit)

    def _refit(
        self, candidates: list[Estimator], cell: int, families: list[Family], sample: Sample
    ) -> dict[str, Any]:
        """Fit with the search's own seed and threads, which leave no mark on the parameters."""
        start = perf_counter()
        if families:
            seed = next(family.seed for family in families if cell in family.members)
            worker = with_threads(candidates[cell], self.n_jobs)
            training = worker._prepare(*sample)
            fitted = complete(worker, worker._grow(training, seed), training)._fitted
            best = deepcopy(candidates[cell])._adopt(fitted)
        else:
            best = sample.fit(candidates[cell])
        return {"best_estimator_": best, "refit_time_": perf_counter() - start}

    # Using the best model

    @property
    def _best(self) -> Estimator:
        if not self.__sklearn_is_fitted__():
            raise not_fitted(self)
        if "best_estimator_" not in vars(self):
            raise AttributeError(
                "This search ran with refit=False, so it has no model. Set refit, or fit an "
                "estimator with best_params_."
            )
        return self.best_estimator_

    def predict(self, X: Any) -> NDArray[Any]:
        """The best model's predictions."""
        return self._best.predict(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The best model's score on these rows, by the scorer that chose it."""
        best, scorers = self._best, self._scorers()
        name = self.refit if self.multimetric_ else SOLE
        if not isinstance(name, str):
            raise ValueError("With several scores, score needs refit to name the one to use.")
        key = name if name in scorers else SOLE
        return apply_scorer(scorers[key], key, best, Sample.of(X, y, sample_weight))[name]

    predict_proba = _best_classifier_method("predict_proba")
    predict_log_proba = _best_classifier_method("predict_log_proba")
    classes_ = _best_attribute("classes_")
    n_features_in_ = _best_attribute("n_features_in_")
    feature_names_in_ = _best_attribute("feature_names_in_")

    @property
    def scorer_(self) -> Scorer | dict[str, Scorer]:
        """The function(estimator, X, y) that `scoring` stands for, or a dict of several."""
        return make_scorers(self.scoring, self.estimator)

    def _scorers(self) -> dict[str, Scorer]:
        scorers = self.scorer_
        return scorers if isinstance(scorers, dict) else {SOLE: scorers}

    def __sklearn_is_fitted__(self) -> bool:
        return "cv_results_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        return self.estimator.__sklearn_tags__()


def _chosen(index: Any, cells: list[dict[str, Any]]) -> dict[str, Any]:
    if not (isinstance(index, Integral) and 0 <= int(index) < len(cells)):
        raise ValueError(f"refit must return an index from 0 to {len(cells) - 1}, not {index!r}.")
    return {"best_index_": int(index), "best_params_": cells[int(index)]}
