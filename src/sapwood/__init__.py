"""Exact decision trees and random forests, with a fast Cython core.

Start with `DecisionTreeClassifier` or `RandomForestRegressor`, which work as scikit-learn's do and
also take frames with text and gaps. `python -m sapwood` fits some; `help()` describes each name.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sapwood import datasets
    from sapwood._estimators import (
        DecisionTreeClassifier,
        DecisionTreeRegressor,
        ExtraTreeClassifier,
        ExtraTreeRegressor,
        ExtraTreesClassifier,
        ExtraTreesRegressor,
        ID3Classifier,
        NotFittedError,
        RandomForestClassifier,
        RandomForestRegressor,
        best_splits,
        entropy,
        gini,
        to_sklearn,
    )
    from sapwood._export import (
        explain,
        export_dict,
        export_graphviz,
        export_html,
        export_rules,
        export_sql,
        export_text,
        plot_importances,
        plot_regions,
        plot_tree,
    )
    from sapwood._parallel import use_executor
    from sapwood._storage import load, save
    from sapwood._tuning import GridSearchCV, oob_importances, prune, prune_cv, train_test_split

__version__ = "0.1.0"

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GridSearchCV",
    "ID3Classifier",
    "NotFittedError",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "best_splits",
    "datasets",
    "entropy",
    "explain",
    "export_dict",
    "export_graphviz",
    "export_html",
    "export_rules",
    "export_sql",
    "export_text",
    "gini",
    "load",
    "oob_importances",
    "plot_importances",
    "plot_regions",
    "plot_tree",
    "prune",
    "prune_cv",
    "save",
    "to_sklearn",
    "train_test_split",
    "use_executor",
]

# Lowest layer first, so that a name costs only the imports that it needs.
_LAYERS = ("_parallel", "_estimators", "_export", "_tuning", "_storage")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "datasets":
            return import_module("sapwood.datasets")
        if name in __all__:
            for layer in _LAYERS:
                if found := getattr(import_module(f"sapwood.{layer}"), name, None):
                    globals()[name] = found
                    return found
        raise AttributeError(f"module 'sapwood' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
