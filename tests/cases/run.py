"""Check that sapwood grows the trees of the cases in this folder: `python tests/cases/run.py`."""

import json
import sys
from math import isnan
from pathlib import Path

import numpy as np

import sapwood
from sapwood._model.tree import Kind, Missing

FILES = sorted(Path(__file__).parent.glob("*.json"))

NOT_FINITE = {"nan", "inf", "-inf"}
SIDES = {Kind.LISTED_LEFT: "left_levels", Kind.LISTED_RIGHT: "right_levels"}
WAYS = {
    Missing.GOES_LEFT: "left",
    Missing.GOES_RIGHT: "right",
    Missing.OWN_BRANCH: "last",
    Missing.STOPS: "stops",
}


def read(path):
    def with_floats(item):
        if isinstance(item, dict):
            return {key: with_floats(value) for key, value in item.items()}
        if isinstance(item, list):
            return [with_floats(value) for value in item]
        return float(item) if item in NOT_FINITE else item

    return with_floats(json.loads(path.read_text(encoding="utf-8")))


def fit(case):
    """The public estimator that a case describes, fitted."""
    parameters = dict(case["parameters"])
    parameters["categorical_features"] = np.flatnonzero(case.get("levels", [])).tolist()
    splitter = parameters.pop("splitter", "best")
    task = "Classifier" if "classes" in case else "Regressor"
    if splitter == "multiway":
        model = sapwood.ID3Classifier(**parameters)
    elif "n_estimators" in parameters:
        family = "RandomForest" if splitter == "best" else "ExtraTrees"
        model = getattr(sapwood, family + task)(
            **{"max_features": None, "bootstrap": False} | parameters
        )
    else:
        model = getattr(sapwood, "DecisionTree" + task)(splitter=splitter, **parameters)
    y = np.asarray(case["y"])
    return model.fit(case["X"], y[:, 0] if y.shape[1] == 1 else y, case.get("weights"))


def trees_of(model):
    return [member.tree_ for member in getattr(model, "estimators_", [model])]


def nodes_of(tree):
    """A tree in the form that the cases use."""
    values = np.hstack([tree.value[:, o, :count] for o, count in enumerate(tree.n_classes)])
    fields = {
        "rows": tree.n_node_samples.tolist(),
        "weight": tree.weighted_n_node_samples.tolist(),
        "impurity": tree.impurity.tolist(),
        "value": values.tolist(),
    }
    nodes = [{name: field[i] for name, field in fields.items()} for i in range(tree.node_count)]
    for i in np.flatnonzero(~tree.is_leaf).tolist():
        nodes[i] |= {
            "feature": int(tree.feature[i]),
            "missing": WAYS[tree.missing[i]],
            "children": list(range(tree.children_left[i], tree.children_right[i] + 1)),
            "gain": float(tree.gain[i]),
        }
        if not isnan(tree.threshold[i]):
            nodes[i]["threshold"] = float(tree.threshold[i])
        elif tree.kind[i] in SIDES:
            nodes[i][SIDES[tree.kind[i]]] = tree.listed_levels(i).tolist()
    return nodes


def grown(case):
    return [nodes_of(tree) for tree in trees_of(fit(case))]


def main():
    failed = not FILES
    for path in FILES:
        case = read(path)
        same = grown(case) == case["trees"]
        print("ok  " if same else "FAIL", path.stem)
        failed |= not same
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
