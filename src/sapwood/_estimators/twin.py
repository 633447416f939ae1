"""A fitted model as scikit-learn's own, for the tools that read nothing else."""

from __future__ import annotations

from typing import Any

import numpy as np

from sapwood._estimators.base import ESTIMATORS, Estimator
from sapwood._estimators.forest import Forest
from sapwood._estimators.parameters import WHOLE
from sapwood._estimators.training import ALIASES
from sapwood._estimators.trees import ID3Classifier
from sapwood._model.tree import Tree
from sapwood._table import Schema

_SHARED = (
    *("n_features_in_", "feature_names_in_", "n_outputs_", "classes_", "n_classes_"),
    *("max_features_", "oob_score_", "oob_prediction_", "oob_decision_function_"),
)


def to_sklearn(model: Estimator) -> Any:
    """The fitted scikit-learn estimator with the same trees, for SHAP, treelite, ONNX and the like.

    scikit-learn rounds X to float32, and the twin predicts what `model` predicts on those rounded
    values. A model that it cannot express is refused: ID3, a split on levels or on times, or a
    split between two values that float32 would merge.
    """
    from copy import copy

    if not isinstance(model, Estimator):
        raise ValueError(f"model must be a sapwood tree or forest; got {model!r}.")
    fitted = model._fitted
    members = model.estimators_ if isinstance(model, Forest) else [model]
    if any(isinstance(member, ID3Classifier) for member in members):
        raise ValueError(
            "scikit-learn has no multiway splits and no branch for missing values, so an "
            "ID3Classifier has no twin; fit a DecisionTreeClassifier on numeric columns."
        )
    for tree in fitted.trees:
        _check_expressible(tree, fitted.schema)

    twin = _blank(model)
    blank_tree = twin.estimators_[0] if isinstance(model, Forest) else twin
    _copy_attributes(model, twin)
    if not isinstance(model, Forest):
        twin.tree_ = _convert(fitted.trees[0], blank_tree.tree_)
        return twin

    twin.estimators_ = [copy(blank_tree) for _ in members]
    for member, tree, other in zip(members, fitted.trees, twin.estimators_, strict=True):
        _copy_attributes(member, other)
        other.tree_ = _convert(tree, blank_tree.tree_)
        # The trees of its forests know columns and classes only by number.
        vars(other).pop("feature_names_in_", None)
        if numbers := [np.arange(float(count)) for count in tree.class_counts]:
            other.classes_ = numbers if len(numbers) > 1 else numbers[0]
    # Without its row count, estimators_samples_ fails and does not list another generator's draws.
    del twin._n_samples
    return twin


def _check_expressible(tree: Tree, schema: Schema) -> None:
    splits = ~tree.is_leaf
    merged = set(tree.feature[splits & tree.needs_float64].tolist())
    for feature in np.unique(tree.feature[splits]).tolist():
        column = schema.columns[feature]
        if schema.n_levels[feature] or column.is_temporal:
            problem = "on its categories or times; encode it as numbers"
        elif feature in merged:
            problem = "between values that float32 would merge; centre it or round it to float32"
        else:
            continue
        raise ValueError(
            f"scikit-learn cannot express this model, which splits column "
            f"{schema.name_of(feature)!r} {problem}, and fit again."
        )


def _blank(model: Estimator) -> Any:
    """The namesake, fitted on two rows: it has whatever private state its release expects."""
    from sklearn import ensemble, tree

    name = next(cls.__name__ for cls in type(model).__mro__ if cls in ESTIMATORS.values())
    if isinstance(model, Forest):
        blank = getattr(ensemble, name)(n_estimators=1, bootstrap=False, random_state=0)
    else:
        blank = getattr(tree, name)(random_state=0)
    return blank.fit(np.repeat([[0.0], [1.0]], model.n_features_in_, axis=1), [0, 1])


def _copy_attributes(model: Estimator, twin: Any) -> None:
    from copy import deepcopy

    params = {name: getattr(model, name, value) for name, value in twin.get_params(False).items()}
    params.pop("categorical_features", None)
    params["criterion"] = ALIASES.get(model.criterion, model.criterion)
    seed = model.random_state
    params["random_state"] = int(seed) % 2**32 if isinstance(seed, WHOLE) else None
    learned = {name: getattr(model, name) for name in _SHARED if hasattr(model, name)}
    vars(twin).update(deepcopy(params | learned))


def _convert(tree: Tree, stump: Any) -> Any:
    """scikit-learn's Tree. Fields that we lack come from the stump's split and its first leaf."""
    cls, (_, _, _, *rest), state = stump.__reduce__()
    nodes = state["nodes"][tree.is_leaf.astype(np.intp)]
    nodes["left_child"], nodes["right_child"] = tree.children_left, tree.children_right
    for field in "feature", "threshold", "missing_go_to_left", "impurity":
        nodes[field] = getattr(tree, field)
    nodes["n_node_samples"] = tree.n_node_samples
    nodes["weighted_n_node_samples"] = tree.weighted_n_node_samples
    converted = cls(tree.n_features, tree.n_classes, tree.n_outputs, *rest)
    converted.__setstate__(
        {
            "max_depth": tree.max_depth,
            "node_count": tree.node_count,
            "nodes": nodes,
            "values": np.array(tree.value, order="C"),
        }
    )
    return converted
