"""Every workload, with who runs it and what sapwood aims for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import log
from typing import Any, NamedTuple

from bench import actions
from bench.actions import Task

OURS, SKLEARN, BEST_PEER = "sapwood", "scikit-learn", "the best peer"
PEERS = (SKLEARN, "oneDAL", "oneDAL-unbinned", "YDF", "biosphere")

FOREST_R, FOREST_C = "RandomForestRegressor", "RandomForestClassifier"
TREE_R, TREE_C = "DecisionTreeRegressor", "DecisionTreeClassifier"


class Target(NamedTuple):
    """A bound on one of sapwood's figures, or on how it compares with another contender's.

    Against another, "at least" bounds theirs over ours, and "at most" ours over theirs.
    """

    figure: str
    against: str | None
    at_least: bool
    bound: float


def faster(times: float, than: str = SKLEARN) -> Target:
    return Target("seconds", than, True, times)


def at_most(bound: float, figure: str = "seconds", of: str | None = None) -> Target:
    return Target(figure, of, False, bound)


@dataclass
class Workload:
    name: str
    title: str
    tasks: dict[str, Task]  # by contender; sapwood's is first
    targets: Sequence[Target]
    min_rounds: int


def workload(
    name: str,
    title: str,
    task: Task,
    *targets: Target,
    peers: Sequence[str] = (SKLEARN,),
    also: dict[str, dict[str, Any]] | None = None,
    min_rounds: int = 1,
) -> Workload:
    """`peers` do the same task; `also` names further contenders by what differs in theirs."""
    changes = {peer: {"library": peer} for peer in peers} | (also or {})
    tasks = {OURS: task} | {who: replace(task, **change) for who, change in changes.items()}
    return Workload(name, title, tasks, targets, min_rounds)


def fit(table: str, estimator: str, trees: int = 100, form: str = "codes", **params: Any) -> Task:
    return Task(table, estimator, actions.fit, trees, params, form)


def race(name: str, title: str, task: Task, *targets: Target, **options: Any) -> Workload:
    """A workload for all peers, where the aim is also to be twice as fast as the best."""
    return workload(name, title, task, *targets, faster(2, BEST_PEER), peers=PEERS, **options)


def addition(name: str, title: str, task: Task) -> Workload:
    return workload(name, title, task, faster(4))


def threads(name: str, title: str, task: Task) -> Workload:
    task = replace(task, params={"n_jobs": 2})
    also = {"one thread": {"params": {"n_jobs": 1}}, "32 threads": {"params": {"n_jobs": 32}}}
    return workload(name, title, task, faster(1.8, "one thread"), peers=(), also=also, min_rounds=5)


def scaling(name: str, rows: int, table: str, smaller: str) -> Workload:
    tenth, reusing = "a tenth of the rows", {"table": smaller, "fresh_pages": False}
    return workload(
        name,
        f"{rows:,} x 8, tree fit",
        replace(fit(table, TREE_R), fresh_pages=True),
        at_most(round(10 * log(rows) / log(rows / 10), 1), of=tenth),  # n log n
        at_most(10, "peak MiB", of=tenth),
        at_most(3, "working memory / X"),
        peers=(),
        also={tenth: {"table": smaller}, "the same, reusing pages": reusing},
        min_rounds=5,
    )


def scores(table: str, task: str) -> list[Workload]:
    coded = {form: {"library": SKLEARN, "form": form} for form in ("codes", "one-hot")}
    trees = 10 if table == "diamonds" else 30
    return [
        workload(
            f"scores-{table}-{kind}",
            f"{table.capitalize()}, {kind}",
            Task(table, family + task, actions.cross_validate, trees, form="raw"),
            peers=(),
            also=coded,
        )
        for kind, family in [("tree", "DecisionTree"), ("forest", "RandomForest")]
    ]


FOREST, TREE = fit("california", FOREST_R), fit("california", TREE_R)
PREDICT = Task("california-whole", FOREST_R, actions.predict)
CLASSIFY = Task("continuous", FOREST_C, actions.predict)
ONE_FRAME_ROW = replace(FOREST, action=actions.predict_row, form="frame")

# One workload to a line or two reads better than the formatter's one argument to a line.
# fmt: off
FIT = [
    race("california-forest", "California, forest", FOREST,
         faster(20), at_most(1, "peak MiB", of=SKLEARN), min_rounds=3),
    race("california-tree", "California, tree", TREE, faster(15)),
    race("diamonds", "Diamonds as codes, forest", fit("diamonds", FOREST_R, 20), faster(15)),
    race("one-hot", "Diamonds with one-hot columns, forest",
         fit("diamonds", FOREST_R, 20, form="one-hot")),
    race("continuous-gini", "50,000 x 20, 4 classes, gini forest",
         fit("continuous", FOREST_C, 20), faster(10)),
    race("continuous-entropy", "50,000 x 20, 4 classes, entropy forest",
         fit("continuous", FOREST_C, 20, criterion="entropy"), faster(10)),
    race("rare", "60,000 x 74, 1% positives, forest", fit("rare", FOREST_C, 20),
         faster(2, "oneDAL")),
    race("flights", "Flights, late or not, forest", fit("flights", FOREST_C, 10), faster(8)),
    race("mnist", "MNIST 5,000 x 784, forest", fit("mnist", FOREST_C), faster(6)),
    race("million", "1,000,000 x 8, tree", fit("uniform-1m", TREE_R), faster(12)),
    race("tall-forest", "1,000,000 x 20, 2 classes, forest", fit("clouds-1m", FOREST_C, 4)),
    race("gaps", "California with 20% NaN, tree", fit("california-gaps", TREE_R), faster(10)),
    race("weights", "California with weights, tree", fit("california-weighted", TREE_R),
         faster(10)),
    race("shallow", "California, tree of depth 3", fit("california", TREE_R, max_depth=3),
         faster(8)),
    race("many-classes", "2,000 x 60, 30 classes, forest", fit("many-classes", FOREST_C),
         faster(10)),
    race("iris-tree", "Iris, tree", fit("iris", TREE_C), faster(5)),
    race("iris-forest", "Iris, forest", fit("iris", FOREST_C), faster(30)),
]

PREDICTION = [
    race("predict-regression", "California, predict 20,640 rows", PREDICT, faster(7)),
    race("predict-classes", "4 classes, predict 20,000 rows", CLASSIFY, faster(7)),
    race("predict-proba", "4 classes, predict_proba of 20,000 rows",
         replace(CLASSIFY, action=actions.predict_proba), faster(7)),
    race("predict-wide", "74 columns, 1% positives, predict 20,000 rows",
         replace(fit("rare", FOREST_C, 50), action=actions.predict), faster(7)),
    race("predict-tall", "150,000 x 60, 4 classes, predict the training rows",
         Task("clouds-150k", FOREST_C, actions.predict_training, 10)),
    race("predict-batch", "California, predict 500 rows",
         replace(FOREST, action=actions.predict_batch)),
    workload("predict-row", "California, predict one row of an array",
             replace(FOREST, action=actions.predict_row), faster(200)),
    workload("predict-frame-row", "California, predict one row of a frame", ONE_FRAME_ROW,
             faster(50)),
    workload("predict-dict", "California, predict a dict (scikit-learn: a frame)",
             replace(ONE_FRAME_ROW, action=actions.predict_dict), faster(50), peers=(),
             also={SKLEARN: {"library": SKLEARN, "action": actions.predict_row}}),
]

THREADS = [
    threads("threads-fit", "California, forest fit on two threads", FOREST),
    threads("threads-predict", "California, predict on two threads", PREDICT),
    threads("threads-predict-1m", "California 50 times over, predict on two threads",
            replace(PREDICT, table="california-repeated")),
]

SCALING = [
    scaling("scaling-1m", 1_000_000, "uniform-1m", "uniform-100k"),
    scaling("scaling-10m", 10_000_000, "uniform-10m", "uniform-1m"),
    workload("fresh-pages", "California, tree, mapping all its memory anew",
             replace(TREE, fresh_pages=True)),
    workload("mae-split", "One absolute-error split of 60,000 rows",
             fit("noise", TREE_R, criterion="absolute_error", max_depth=1), at_most(1)),
    workload("duplicates", "200,000 rows of three distinct values, tree",
             fit("duplicates", TREE_C), at_most(1)),
]

FRAMES = [
    workload("frame", "California as a frame, forest", replace(FOREST, form="frame"),
             at_most(1.1, of="array"), peers=(), also={"array": {"form": "codes"}}),
    workload("raw-diamonds", "Raw diamonds, forest (scikit-learn: codes)",
             fit("diamonds", FOREST_R, 20, form="raw"), faster(10), peers=(),
             also={SKLEARN: {"library": SKLEARN, "form": "codes"}}),
    workload("predict-levels", "Raw diamonds, predict 5,394 rows (scikit-learn: codes)",
             Task("diamonds", FOREST_R, actions.predict, 20, form="raw"), peers=(),
             also={SKLEARN: {"library": SKLEARN, "form": "codes"}}),
    workload("id3-million", "ID3 on 1,000,000 x 10 categories",
             fit("categories-1m", "ID3Classifier", form="raw"), faster(1, "CART on codes"),
             peers=(), also={"CART on codes": {"estimator": TREE_C, "form": "codes"}}),
    workload("id3-peer", "ID3 on 5,000 x 10 words",
             fit("categories-5k", "ID3Classifier", form="text"), peers=["id3"]),
]

OPTIONS = [
    addition("absolute-error", "California, absolute error, tree",
             fit("california", TREE_R, criterion="absolute_error")),
    addition("poisson", "California, Poisson, tree",
             fit("california", TREE_R, criterion="poisson")),
    addition("random-splitter", "California, random splitter, tree",
             fit("california", TREE_R, splitter="random", random_state=0)),
    addition("extra-regressor", "California, extra trees",
             fit("california", "ExtraTreesRegressor", 20)),
    addition("extra-classifier", "50,000 x 20, 4 classes, extra trees",
             fit("continuous", "ExtraTreesClassifier", 20)),
    addition("extra-discrete", "60,000 x 74, 1% positives, extra trees",
             fit("rare", "ExtraTreesClassifier", 50)),
    addition("outputs-regressor", "California, 3 numeric outputs, forest",
             fit("california-outputs", FOREST_R, 10)),
    addition("outputs-classifier", "California, 3 outputs of 3 classes, forest",
             fit("california-class-outputs", FOREST_C, 10)),
    addition("monotonic", "California, rising with income, forest",
             fit("california", FOREST_R, 10, monotonic_cst=[1] + [0] * 7)),
    addition("balanced-subsample", "60,000 x 74, balanced subsamples, forest",
             fit("rare", FOREST_C, 10, class_weight="balanced_subsample")),
    addition("weighted-entropy", "50,000 x 20, 4 classes, balanced subsamples, entropy forest",
             fit("continuous", FOREST_C, 5, criterion="entropy",
                 class_weight="balanced_subsample")),
    addition("best-first", "California, 1,000 leaves best first, tree",
             fit("california", TREE_R, max_leaf_nodes=1000)),
    workload("sparse", "10,000 x 50,000 at 0.2% density, forest",
             fit("sparse", FOREST_C, 10, form="raw"), faster(1), at_most(1024, "peak MiB")),
]

TUNING = [
    workload("grid-search", "California, 9 forests x 5 folds and a refit",
             replace(FOREST, action=actions.grid_search), faster(50)),
    workload("prune-cv", "California, prune_cv", replace(TREE, action=actions.prune_cv),
             at_most(2 * 6, of="one fit"), Target("score", None, True, 0.68),
             peers=(), also={"one fit": {"action": actions.fit}}),
    workload("oob-importances", "California, oob_importances",
             replace(FOREST, action=actions.oob_importances), at_most(2, of="one fit"),
             peers=(), also={"one fit": {"action": actions.fit}}),
]

SHIPPING = [
    workload("model-file", "California forest, save and load (scikit-learn: pickle)",
             replace(FOREST, action=actions.save_and_load),
             at_most(0.5, "file MiB", of=SKLEARN), at_most(1, of="one fit"),
             also={"one fit": {"action": actions.fit}}),
    workload("export-text", "Whole California tree as text",
             replace(TREE, action=partial(actions.export, function="export_text", max_depth=100)),
             faster(1)),
    workload("export-dot", "Whole California tree as DOT",
             replace(TREE, action=partial(actions.export, function="export_graphviz")), faster(1)),
    workload("import", "Start Python and import sapwood",
             Task("iris", TREE_C, partial(actions.start_python, ours="import sapwood")), faster(8)),
    workload("import-forest", "Start Python and import a forest",
             Task("iris", TREE_C, partial(actions.start_python,
                                          ours="from sapwood import RandomForestRegressor")),
             faster(8)),
]

SCORES = [
    *(each for table in ("ames", "diamonds", "sacramento", "salaries")
      for each in scores(table, "Regressor")),
    *(each for table in ("attrition", "churn", "credit", "jobs")
      for each in scores(table, "Classifier")),
]
# fmt: on

GROUPS = {
    "fit": FIT,
    "predict": PREDICTION,
    "threads": THREADS,
    "scaling": SCALING,
    "frames": FRAMES,
    "options": OPTIONS,
    "tuning": TUNING,
    "shipping": SHIPPING,
    "scores": SCORES,
}
