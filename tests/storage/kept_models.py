"""Small models of every kind, and the files of them that each release must go on opening.

When the format's version rises, run this script once to add a folder. Never rewrite an old one.
"""

import json
import pickle
from pathlib import Path

import numpy as np

import sapwood
from sapwood._model.packing import FORMAT_VERSION

KEPT = Path(__file__).parent / "kept"
SOILS = ["clay", "loam", "sand", "peat", "黄土"]


def field_table(n_rows=60, seed=0):
    """Columns of numbers, text, dates and flags with gaps, and a target that needs them all."""
    random = np.random.RandomState(seed)
    depth, soil = random.rand(n_rows).round(3), random.randint(len(SOILS), size=n_rows)
    day, shade = random.randint(90, size=n_rows), random.rand(n_rows) < 0.5
    crop = 3 * depth + 2 * (soil % 3) + day / 45 + shade + random.rand(n_rows).round(2)
    X = {
        "depth": np.where(random.rand(n_rows) < 0.15, np.nan, depth),
        "soil": [None if random.rand() < 0.1 else SOILS[at] for at in soil],
        "slope": random.choice(["north", "south", "flat"], n_rows).tolist(),
        "sown": np.datetime64("2024-03-01") + day,
        "shade": shade,
    }
    return X, crop


def new_rows():
    """Rows in JSON's types, with unseen levels and gaps where training had none."""
    X = field_table(24, seed=1)[0] | {"slope": ["north", "south", "flat", "west", None, "flat"] * 4}
    X["depth"] = [None if np.isnan(depth) else depth for depth in X["depth"].tolist()]
    X["sown"], X["shade"] = [None, *X["sown"][1:].astype(str).tolist()], X["shade"].tolist()
    return [dict(zip(X, row, strict=True)) for row in zip(*X.values(), strict=True)]


def fit_models():
    X, crop = field_table()
    grade = np.array(["poor", "fair", "good"])[np.digitize(crop, [4.5, 6])]
    weights = np.arange(60) % 4 * 0.3
    small = {"n_estimators": 3, "max_depth": 3, "random_state": 0}
    bagged = small | {"n_estimators": 6, "max_samples": 15, "oob_score": True}
    search = sapwood.GridSearchCV(
        sapwood.DecisionTreeRegressor(), [{"max_depth": [1, 3]}, {"min_samples_leaf": [9]}], cv=3
    )
    return {
        "tree-classifier": sapwood.DecisionTreeClassifier(class_weight={"poor": 2.5}).fit(X, grade),
        "tree-regressor": sapwood.DecisionTreeRegressor(max_depth=5).fit(X, crop, weights),
        "extra-tree-classifier": sapwood.ExtraTreeClassifier(
            max_depth=4, random_state=np.random.RandomState(0)
        ).fit(X, np.c_[crop > 5, crop // 3].astype(int)),
        "extra-tree-regressor": sapwood.ExtraTreeRegressor(max_depth=4, random_state=0).fit(
            X, np.c_[crop, -crop]
        ),
        "id3": sapwood.ID3Classifier(criterion="gain_ratio").fit(X, grade),
        "forest-classifier": sapwood.RandomForestClassifier(**bagged).fit(X, grade, weights),
        "forest-regressor": sapwood.RandomForestRegressor(**bagged).fit(X, crop),
        "extra-trees-classifier": sapwood.ExtraTreesClassifier(**small).fit(X, crop > 5),
        "extra-trees-regressor": sapwood.ExtraTreesRegressor(**small).fit(X, crop),
        "pruned": sapwood.prune_cv(sapwood.DecisionTreeRegressor(), X, crop, cv=3),
        "search": search.fit(X, crop),
    }


def answers(model, rows):
    """What a model says, in JSON's types."""
    estimator = getattr(model, "best_estimator_", model)
    said = {
        "class": type(model).__name__,
        "predict": model.predict(rows).tolist(),
        "apply": estimator.apply(rows).tolist(),
    }
    if hasattr(estimator, "predict_proba"):
        shares = estimator.predict_proba(rows)
        said["predict_proba"] = (np.hstack(shares) if type(shares) is list else shares).tolist()
    return said


if __name__ == "__main__":
    folder = KEPT / f"format-{FORMAT_VERSION}"
    folder.mkdir(parents=True)
    rows, models = new_rows(), fit_models()
    for name, model in models.items():
        sapwood.save(model, folder / f"{name}.sapwood")
        if isinstance(model.get_params().get("random_state"), np.random.RandomState):
            model.set_params(random_state=0)  # NumPy 1 cannot unpickle NumPy 2's generators
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
    (folder / "bare-tree.pickle").write_bytes(pickle.dumps(models["id3"].tree_, protocol=4))
    expected = {name: answers(model, rows) for name, model in models.items()}
    (folder / "expected.json").write_text(json.dumps({"rows": rows, "models": expected}) + "\n")
