"""What `scoring` may be, and the scores that it gives a model."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from inspect import signature
from typing import Any

from sapwood._estimators import Classifier, Estimator
from sapwood._tuning.samples import Sample

Scorer = Callable[..., Any]

# The name of the score when there is only one.
SOLE = "score"


def make_scorers(scoring: Any, estimator: Estimator) -> Scorer | dict[str, Scorer]:
    """One scorer, or several by name."""
    if not isinstance(scoring, Mapping | list | tuple | set):
        scorer: Scorer = _make_scorer(scoring, estimator)
        return scorer
    if not scoring or not all(isinstance(name, str) for name in scoring):
        raise ValueError(
            "For several scores, scoring must be a list of names or a dict from names to "
            f"scorers, not {scoring!r}."
        )
    named = scoring if isinstance(scoring, Mapping) else {name: name for name in scoring}
    return {name: _make_scorer(each, estimator) for name, each in named.items()}


def _make_scorer(scoring: Any, estimator: Estimator) -> Any:
    if callable(scoring):
        try:
            signature(scoring).bind("estimator", "X", "y")
        except TypeError:
            raise ValueError(
                f"scoring is called with (estimator, X, y), which {scoring!r} does not take. "
                "Wrap a metric(y, predicted) in scikit-learn's make_scorer."
            ) from None
        return scoring
    if not (scoring is None or isinstance(scoring, str)):
        raise ValueError(f"scoring must be None, a name or a function, not {scoring!r}.")
    own = "accuracy" if isinstance(estimator, Classifier) else "r2"
    if scoring in (None, own):
        return _own_score
    try:
        from sklearn.metrics import get_scorer
    except ImportError:
        raise ValueError(
            f"scoring={scoring!r} needs scikit-learn. Install it, or pass {own!r} or a "
            "function(estimator, X, y)."
        ) from None
    return get_scorer(scoring)


def _own_score(estimator: Estimator, X: Any, y: Any, sample_weight: Any = None) -> float:
    return estimator.score(X, y, sample_weight)


def apply_scorer(scorer: Scorer, name: str, model: Estimator, sample: Sample) -> dict[str, float]:
    """The score under `name`, or the several that a sole scorer may return in a dict."""
    weighted = sample.weights is not None and _takes_weights(scorer)
    extra = {"sample_weight": sample.weights} if weighted else {}
    found = scorer(model, sample.X, sample.y, **extra)
    scores = found if name == SOLE and isinstance(found, Mapping) else {name: found}
    return {name: float(score) for name, score in scores.items()}


def _takes_weights(scorer: Scorer) -> bool:
    # scikit-learn's scorers all have the argument, but not all the metrics behind them do.
    if hasattr(scorer, "_accept_sample_weight"):
        return bool(scorer._accept_sample_weight())
    return "sample_weight" in signature(scorer).parameters
