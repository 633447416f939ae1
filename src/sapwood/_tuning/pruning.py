"""Pruning a fitted model, and choosing how far to prune by cross-validation."""

from __future__ import annotations

from copy import deepcopy
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from sapwood._estimators import Classifier, Estimator, SingleTree
from sapwood._estimators.parameters import PARAMETERS, check_parameters
from sapwood._model.held_out import error_units
from sapwood._model.pruning import WeakestLinks, prune_to_alpha, prune_to_least_error
from sapwood._table import count_rows
from sapwood._tuning.samples import Model, Sample
from sapwood._tuning.splitting import make_folds

LoneTree = TypeVar("LoneTree", bound=SingleTree)

# Mean scores this close differ by rounding alone.
_SAME_SCORE = 1e-12


def prune(
    model: Model,
    X_val: Any = None,
    y_val: Any = None,
    sample_weight: Any = None,
    *,
    ccp_alpha: float | None = None,
) -> Model:
    """A pruned copy of a fitted tree, or of a forest with each of its trees pruned.

    `prune(model, ccp_alpha=0.01)` is cost-complexity pruning: it gives the model that a fit with
    that `ccp_alpha` would, without the data.

    `prune(model, X_val, y_val)` is reduced-error pruning: it keeps the smallest subtree that has
    the best accuracy or R² on those held-out rows, weighted by `sample_weight`. The leaves still
    predict from the training rows.

    A pruned forest has no `oob_*` attributes, since those describe the trees as they were.
    """
    if not isinstance(model, Estimator):
        raise ValueError(f"model must be a sapwood tree or forest, not {type(model).__name__}.")
    fitted, pruned = model._fitted, deepcopy(model._twin())
    if ccp_alpha is not None and X_val is None and y_val is None and sample_weight is None:
        check_parameters({"ccp_alpha": ccp_alpha}, PARAMETERS)
        pruned.ccp_alpha = max(model.ccp_alpha, ccp_alpha)
        trees = [prune_to_alpha(tree, ccp_alpha) for tree in fitted.trees]
    elif ccp_alpha is None and X_val is not None and y_val is not None:
        held_out = Sample(X_val, y_val, sample_weight).coded_for(fitted)
        if fitted.targets.classes and (held_out.y < 0).any(axis=1).all():
            raise ValueError("y_val has none of the model's classes. Use the labels of classes_.")
        trees = [prune_to_least_error(tree, held_out.savings(tree)[0]) for tree in fitted.trees]
    else:
        raise ValueError(
            "Give either ccp_alpha or held-out rows: prune(model, ccp_alpha=0.01) or "
            "prune(model, X_val, y_val)."
        )
    return pruned._adopt(fitted._replace(trees=tuple(trees), out_of_bag=None))


def prune_cv(
    estimator: LoneTree,
    X: Any,
    y: Any,
    cv: Any = 5,
    rule: Literal["1se", "best"] = "1se",
    *,
    sample_weight: Any = None,
    groups: Any = None,
) -> LoneTree:
    """Fit a copy of a tree estimator, with the `ccp_alpha` that cross-validation chooses.

    Every tree on the cost-complexity path is a candidate, and one tree a fold scores them all.

    Parameters
    ----------
    cv : a number of folds, a splitter (which is given `groups`), or (train, test) index pairs.
    rule : "best" takes the tree with the best mean accuracy or R². "1se" takes the smallest tree
        within one standard error of that.
    sample_weight : weighs the rows in fitting and in scoring.

    Returns
    -------
    The pruned, fitted tree. Its `cv_results_` is a dict of arrays with an entry for each
    candidate, largest first: "ccp_alpha", "n_leaves", "mean_score" and "standard_error".
    """
    if not isinstance(estimator, SingleTree):
        raise ValueError(
            f"estimator must be a sapwood tree, not {type(estimator).__name__}. To prune a "
            "forest, put ccp_alpha in the grid of a GridSearchCV."
        )
    if rule not in ("1se", "best"):
        raise ValueError(f"rule must be '1se' or 'best', not {rule!r}.")

    sample, unpruned = Sample.of(X, y, sample_weight), estimator._twin(ccp_alpha=0.0)
    classify = isinstance(estimator, Classifier)
    folds = make_folds(cv, X, y, groups, classify)
    whole = sample.fit(unpruned)
    links = WeakestLinks.of(whole.tree_)
    alphas = _midpoints(links.steps())
    # A fold whose targets are all equal has no R² of its own, and borrows the whole's variance.
    codes = whole._fitted.targets.encode(y, count_rows(X))
    units = None if classify else error_units(codes, sample.weights)

    scores = np.empty((len(folds), len(alphas)))
    for of_fold, (train, test) in zip(scores, folds, strict=True):
        model = sample.take(train).fit(unpruned)
        saved, error = sample.take(test).coded_for(model._fitted, units).savings(model.tree_)
        of_fold[:] = 1 - error - WeakestLinks.of(model.tree_).pruned_total(saved, alphas)

    means = scores.mean(axis=0)
    errors = scores.std(axis=0) / np.sqrt(max(len(folds) - 1, 1))
    chosen = _smallest_within(means, 0.0)
    if rule == "1se":
        chosen = _smallest_within(means, errors[chosen])
    pruned = prune(whole, ccp_alpha=float(alphas[chosen]))
    pruned.cv_results_ = {
        "ccp_alpha": alphas,
        "n_leaves": links.n_leaves(alphas),
        "mean_score": means,
        "standard_error": errors,
    }
    return pruned


def _midpoints(steps: NDArray[np.float64]) -> NDArray[np.float64]:
    """An alpha well inside the range that gives each tree of a path.

    At the very start of the range, a fold whose link is a little stronger would keep the split,
    and lend the smaller tree the score of the larger.
    """
    return np.sqrt(steps) * np.sqrt(np.append(steps[1:], 4 * steps[-1]))


def _smallest_within(means: NDArray[np.float64], margin: float) -> int:
    return int(np.flatnonzero(means >= means.max() - margin - _SAME_SCORE)[-1])
