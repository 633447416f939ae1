"""What is timed. An action prepares, and returns the call to time and a judge of its outcome."""

from __future__ import annotations

import pickle
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import sklearn.model_selection
import sklearn.tree
from sklearn.metrics import r2_score, roc_auc_score

import sapwood
from bench.libraries import LIBRARIES, count_nodes, is_classifier, is_forest
from bench.tables import Data

Facts = dict[str, Any]
Job = tuple[Callable[[], Any], Callable[[Any], Facts]]


@dataclass(frozen=True)
class Task:
    """One contender's work."""

    table: str
    estimator: str
    action: Callable[[Task, Data], Job]
    trees: int = 100
    params: dict[str, Any] = field(default_factory=dict)
    form: str = "codes"
    library: str = "sapwood"
    fresh_pages: bool = False  # no call reuses memory that the one before it freed

    @property
    def ours(self) -> bool:
        return self.library == "sapwood"

    @property
    def parameters(self) -> dict[str, Any]:
        forest = {"n_estimators": self.trees, "random_state": 0}
        return forest | self.params if is_forest(self.estimator) else self.params

    def with_at_most(self, trees: int | None) -> Task:
        return replace(self, trees=min(self.trees, trees or self.trees))

    def model(self) -> Any:
        return LIBRARIES[self.library].make(self.estimator, **self.parameters)

    def fit(self, data: Data) -> Any:
        weights = {} if data.weights is None else {"sample_weight": data.weights}
        return self.model().fit(data.X, data.y, **weights)

    def score(self, model: Any, X: Any, y: Any) -> float:
        """R² in regression, ROC AUC for two classes, and accuracy for more."""
        if not is_classifier(self.estimator):
            return r2_score(y, model.predict(X))
        if y.max() == 1:
            return roc_auc_score(y, model.predict_proba(X)[:, 1])
        return np.mean(model.predict(X) == y)

    def judge(self, data: Data, model: Any) -> Facts:
        return {"score": self.score(model, data.X_test, data.y_test), "nodes": count_nodes(model)}


def nothing(outcome: Any) -> Facts:
    return {}


def fit(task: Task, data: Data) -> Job:
    return partial(task.fit, data), partial(task.judge, data)


def predict(
    task: Task, data: Data, method: str = "predict", rows: Callable[[Any], Any] = lambda X: X
) -> Job:
    model = task.fit(data)
    getattr(model, method)(data.X_test[:1])  # a library may lay out its trees on first use
    return partial(getattr(model, method), rows(data.X_test)), lambda _: task.judge(data, model)


def predict_proba(task: Task, data: Data) -> Job:
    return predict(task, data, method="predict_proba")


def predict_row(task: Task, data: Data) -> Job:
    return predict(task, data, rows=lambda X: X[:1])


def predict_batch(task: Task, data: Data) -> Job:
    return predict(task, data, rows=lambda X: X[:500])


def predict_training(task: Task, data: Data) -> Job:
    return predict(task, data, rows=lambda _: data.X)


def predict_dict(task: Task, data: Data) -> Job:
    return predict(task, data, rows=lambda X: X.iloc[0].to_dict())


def cross_validate(task: Task, data: Data) -> Job:
    take = getattr(data.X, "iloc", data.X)
    folds = sklearn.model_selection.KFold(5, shuffle=True, random_state=0)

    def score(seed: int, train: Any, test: Any) -> float:
        model = task.model()
        if is_forest(task.estimator):  # so that the folds' spread includes the forest's own luck
            model.set_params(random_state=seed)
        return task.score(model.fit(take[train], data.y[train]), take[test], data.y[test])

    def scores() -> list[float]:
        return [score(seed, *fold) for seed, fold in enumerate(folds.split(data.y))]

    return scores, lambda found: {"score": np.mean(found), "folds": found}


def grid_search(task: Task, data: Data) -> Job:
    sizes = [max(1, task.trees // part) for part in (10, 2, 1)]
    grid = {"min_samples_split": [3, 6, 9], "n_estimators": sizes}
    search = (sapwood if task.ours else sklearn.model_selection).GridSearchCV

    def judge(found: Any) -> Facts:
        best = f"best {found.best_params_}, mean score in the folds {found.best_score_:.3f}"
        return task.judge(data, found.best_estimator_) | {"note": best}

    return lambda: search(task.model(), grid, cv=5).fit(data.X, data.y), judge


def prune_cv(task: Task, data: Data) -> Job:
    return partial(sapwood.prune_cv, task.model(), data.X, data.y), partial(task.judge, data)


def oob_importances(task: Task, data: Data) -> Job:
    return partial(sapwood.oob_importances, task.fit(data), data.X, data.y), nothing


def save_and_load(task: Task, data: Data) -> Job:
    model, folder = task.fit(data), TemporaryDirectory()

    def round_trip() -> Any:
        path = Path(folder.name, "model")
        if task.ours:
            sapwood.save(model, path)
            return sapwood.load(path), path
        path.write_bytes(pickle.dumps(model))
        return pickle.loads(path.read_bytes()), path

    def judge(outcome: Any) -> Facts:
        loaded, path = outcome
        size = path.stat().st_size / 2**20
        return task.judge(data, loaded) | {"file MiB": size, "note": f"a file of {size:.1f} MiB"}

    return round_trip, judge


def export(task: Task, data: Data, function: str, **options: Any) -> Job:
    render = getattr(sapwood if task.ours else sklearn.tree, function)
    return partial(render, task.fit(data), **options), nothing


def start_python(task: Task, data: Data, ours: str) -> Job:
    code = ours if task.ours else "import sklearn.ensemble"
    return partial(subprocess.run, [sys.executable, "-c", code], check=True), nothing
