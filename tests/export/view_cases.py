"""Generated tables and fitted trees for the tests of the views, and a reader of conditions."""

import ast
import datetime as dt
import re
from functools import cache

import numpy as np

import sapwood

AWKWARD = [
    '3" pipe',
    "it's",
    "a\\b\\N\\",
    "$x_1^$",
    "R&D &lt; <b>",
    "two\nlines",
    "含糖率",
    "); --",
]
PLAIN_LEVELS = ["clay", "loam", "sand", "silt", "peat", "chalk", "marl"]

MODELS = {
    "classifier": lambda: sapwood.DecisionTreeClassifier(),
    "regressor": lambda: sapwood.DecisionTreeRegressor(min_samples_leaf=2),
    "random": lambda: sapwood.ExtraTreeRegressor(random_state=0),
    "id3": lambda: sapwood.ID3Classifier(),
    "gain_ratio": lambda: sapwood.ID3Classifier(criterion="gain_ratio", max_depth=4),
}


def table(seed, n, levels, gaps):
    """Columns of every ordinary kind, as lists. Only those named in `gaps` have missing values."""
    rng = np.random.default_rng(seed)
    columns = {
        "real": rng.normal(size=n).tolist(),
        "tenths": (rng.integers(-30, 30, n) / 10).tolist(),
        "tiny": (rng.random(n) * 1e-9).tolist(),
        "soil": [levels[i] for i in rng.integers(len(levels), size=n)],
        "grade": rng.integers(len(levels) // 2, size=n).tolist(),
        "flag": (rng.random(n) < 0.5).tolist(),
        "day": [dt.date(2024, 1, 1) + dt.timedelta(int(i)) for i in rng.integers(60, size=n)],
        "sparse": [1.0] * n,
    }
    for name in gaps:
        columns[name] = [None if rng.random() < 0.2 else value for value in columns[name]]
    return columns


@cache
def case(kind, seed, awkward=False):
    """A fitted tree, its training table, and new rows with gaps and unseen levels everywhere."""
    levels = AWKWARD if awkward else PLAIN_LEVELS
    train = table(seed, 160, levels[:-1], ["real", "sparse"] + ["soil", "flag", "day"] * (seed % 2))
    new = table(seed + 100, 300, [*levels, "new"], list(train))
    if awkward:
        train, new = ({AWKWARD[i]: v for i, v in enumerate(t.values())} for t in (train, new))
    rng = np.random.default_rng(seed)
    model = MODELS[kind]()
    if "Regressor" in type(model).__name__:
        y = rng.normal(size=160)
    else:
        y = rng.choice(AWKWARD[:6] if awkward else ["no", "yes", "maybe"], 160)
    model.fit(train, y)
    # Rows right on a threshold, and just past it.
    tree, names = model.tree_, list(new)
    ends = model.decision_path(new).tocsc()
    for node in np.flatnonzero(np.isin(tree.feature, [0, 1, 2]) & np.isfinite(tree.threshold)):
        edge = tree.threshold[node]
        for row, value in zip(ends[:, node].indices, [edge, np.nextafter(edge, 9)], strict=False):
            for name in names:
                new[name].append(
                    float(value) if name == names[tree.feature[node]] else new[name][row]
                )
    return model, train, new


def rows_of(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@cache
def chain(depth=5000):
    """Alternating labels on a line: each split peels off one row."""
    X, y = np.arange(depth + 1.0)[:, None], np.arange(depth + 1) % 2
    return sapwood.DecisionTreeClassifier().fit(X, y), X, y


def iris(**parameters):
    data = sapwood.datasets.load_iris()
    X = dict(zip(data.feature_names, data.data.T, strict=True))
    y = np.asarray(data.target_names)[data.target]
    return sapwood.DecisionTreeClassifier(**parameters).fit(X, y), X, y


def watermelon():
    data = sapwood.datasets.load_watermelon()
    X = {name: data.data[name] for name in list(data.data)[:6]}
    return sapwood.ID3Classifier().fit(X, data.target), X, data.target


def read_value(text):
    if re.match(r"\d{4}-\d\d-\d\d", text):
        return dt.datetime.fromisoformat(text)
    try:
        return ast.literal_eval(text)
    except ValueError:
        return text


@cache
def read_condition(text):
    """A printed condition as a test of one row, written from the words alone."""
    words = text.removesuffix(" or missing")
    low, name, sign, operand = re.fullmatch(
        r"(?:(.+) < )?(\w+) (<=|>|=|!=|in|not in|is) +(.+)", words
    ).groups()
    if sign == "is":
        return lambda row: (row[name] is None) == (operand == "missing")
    values = [read_value(item) for item in operand.strip("{}").split(", ")]
    least = low and read_value(low)

    def holds(row):
        value = row[name]
        if value is None:
            return words != text
        if isinstance(value, dt.date):
            value = dt.datetime.combine(value, dt.time())
        if sign == "<=":
            return value <= values[0] and (low is None or value > least)
        if sign == ">":
            return value > values[0]
        return (value in values) == (sign in ("=", "in"))

    return holds
