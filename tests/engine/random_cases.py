"""Seeded cases, in the form of tests/cases/README.md, that mix every option with awkward data."""

import numpy as np

nan, inf = np.nan, np.inf

CLASSIFICATION = ["gini", "entropy"]
REGRESSION = ["squared_error", "poisson", "absolute_error"]
# Every criterion with every way to split.
METHODS = [
    *[(c, splitter) for splitter in ("best", "random") for c in CLASSIFICATION + REGRESSION],
    *[(c, "multiway") for c in [*CLASSIFICATION, "gain_ratio"]],
]

NUMBERS = {
    "continuous": lambda rng, n: rng.normal(size=n),
    "tied": lambda rng, n: rng.integers(-2, 3, n),
    "rounded": lambda rng, n: rng.normal(size=n).round(1 + (n > 500)),
    "binary": lambda rng, n: rng.integers(0, 2, n),
    "mostly zero": lambda rng, n: rng.integers(-3, 9, n) * (rng.random(n) < 0.2),
    "mostly least": lambda rng, n: np.where(rng.random(n) < 0.8, -1, rng.random(n)),
    "infinite": lambda rng, n: rng.choice([-inf, -1, -0.0, 0, 2.5, inf], n),
    "huge": lambda rng, n: rng.choice([-1.7e308, -1e300, 1, 1e308, 1.79e308], n),
    "tiny": lambda rng, n: rng.integers(-3, 4, n) * 5e-324,
    "neighbours": lambda rng, n: 1 + rng.integers(0, 6, n) * 2.0**-52,
    "constant": lambda rng, n: np.full(n, 3),
    "empty": lambda rng, n: np.full(n, nan),
}
WEIGHTS = {
    "none": lambda rng, n: None,
    "equal": lambda rng, n: np.full(n, 0.3),
    "whole": lambda rng, n: rng.integers(0, 5, n),
    "large whole": lambda rng, n: rng.integers(1, 2**26 // n * 2 + 2, n),
    "real": lambda rng, n: rng.random(n) * (rng.random(n) < 0.9),
    "few real": lambda rng, n: rng.choice([0.1, 0.7, 1.3], n),
    "far apart": lambda rng, n: 10.0 ** rng.integers(-20, 20, n),
    "huge": lambda rng, n: rng.uniform(1, 9, n) * 1e280,
    "tiny": lambda rng, n: rng.uniform(1, 9, n) * 1e-300,
}
TARGETS = {
    "real": lambda rng, signal: np.exp(signal),
    "whole": lambda rng, signal: np.floor(abs(2 * signal)),
    "tenths": lambda rng, signal: abs(signal).round(1),
    "offset": lambda rng, signal: 1e9 + signal.round(1),
    "far apart": lambda rng, signal: 10.0 ** np.round(6 * signal),
    "huge": lambda rng, signal: abs(signal) * 1e148,
    "tiny": lambda rng, signal: abs(signal) * 1e-305,
}
LIMITS = {
    "max_depth": [1, 2, 4],
    "min_samples_split": [3, 5, 9],
    "min_samples_leaf": [2, 3, 5],
    "min_weight_fraction_leaf": [0.05, 0.1, 0.25],
    "max_leaf_nodes": [2, 4, 7, 1000],
    "min_impurity_decrease": [1e-9, 0.004, 0.02],
}
LONE = dict.fromkeys(["n_estimators", "bootstrap", "max_samples"])  # one tree, not a forest
# What plain float64 formulas can check to a tolerance.
TAME = {
    "weights": ["none", "equal", "whole", "real", "few real"],
    "targets": ["real", "whole", "tenths"],
}


def pick(rng, options):
    return list(options)[rng.integers(len(options))]


def codes_of(values, kept):
    """Number the values that the kept rows have; other values become missing."""
    levels = np.unique(values[kept & ~np.isnan(values)])
    return np.where(np.isin(values, levels), np.searchsorted(levels, values), nan), len(levels)


def random_case(
    criterion,
    splitter,
    seed,
    *,
    n=None,
    width=None,
    categories=None,
    numbers=(*NUMBERS, *["continuous", "tied", "rounded"] * 2),
    weights=WEIGHTS,
    targets=TARGETS,
    **fixed,
):
    """n rows of `width` columns, of which the share `categories` have levels; None is drawn.

    `numbers`, `weights` and `targets` name the kinds to draw from. `fixed` replaces drawn
    parameters, and None there means the default.
    """
    rng = np.random.default_rng([seed, METHODS.index((criterion, splitter))])
    n = n or int(rng.integers(4, 36))
    case = {}
    kept = np.ones(n, dtype=bool)
    if (w := WEIGHTS[pick(rng, weights)](rng, n)) is not None:
        w[0] = w[0] or 1
        case["weights"], kept = w.astype(float).tolist(), w > 0

    columns, case["levels"] = [], []
    categories = pick(rng, [0, 0, 0.3, 0.7]) if categories is None else categories
    for _ in range(width or rng.integers(1, 6)):
        is_category = rng.random() < categories
        if is_category:
            column = rng.integers(0, pick(rng, [2, 3, 5, 7, n // 3 + 1]), n).astype(float)
        else:
            column = NUMBERS[pick(rng, numbers)](rng, n).astype(float)
        column[rng.random(n) < pick(rng, [0, 0, 0, 0.15, 0.6])] = nan
        column, n_levels = codes_of(column, kept) if is_category else (column, 0)
        if columns and rng.random() < 0.15:  # a twin, so that features tie
            column, n_levels = columns[-1], case["levels"][-1]
        columns.append(column)
        case["levels"].append(n_levels)
    case["X"] = np.column_stack(columns).tolist()

    outputs = []
    for _ in range(1 if splitter == "multiway" else pick(rng, [1, 1, 1, 2, 3])):
        ranks = np.unique(pick(rng, columns), return_inverse=True)[1]
        signal = ranks / (1 + ranks.max()) * pick(rng, [0, 2, -2]) + rng.normal(size=n) * 0.7
        if criterion in REGRESSION:
            y = TARGETS[pick(rng, targets)](rng, signal)
            y[0] = y[0] or y.max() or 1  # Poisson refuses a y that is all zero
            outputs.append(y if criterion == "poisson" else y * pick(rng, [1, -1]))
        else:
            n_classes = pick(rng, [2, 2, 2, 3, 4, 9, 40])
            y = np.floor(signal * n_classes / 3) % n_classes
            classes, y = np.unique(y, return_inverse=True)
            outputs.append(y)
            case["classes"] = [*case.get("classes", []), len(classes)]
    case["y"] = np.column_stack(outputs).tolist()

    parameters = {"criterion": criterion, "splitter": splitter} | random_parameters(
        rng, case, splitter
    )
    case["parameters"] = {k: v for k, v in (parameters | fixed).items() if v is not None}
    return case


def random_parameters(rng, case, splitter):
    n, n_features = len(case["X"]), len(case["levels"])
    chosen = {name: pick(rng, values) for name, values in LIMITS.items() if rng.random() < 0.2}
    if splitter == "multiway":
        return chosen
    if rng.random() < 0.4:
        chosen["max_features"] = int(rng.integers(1, n_features + 1))
    if rng.random() < 0.2:
        chosen |= {"n_estimators": 2, "bootstrap": bool(rng.random() < 0.8)}
        if chosen["bootstrap"] and rng.random() < 0.4:
            chosen["max_samples"] = int(rng.integers(1, 2 * n))
    if (
        splitter == "random"
        or chosen.keys() & {"max_features", "n_estimators"}
        or rng.random() < 0.3
    ):
        chosen["random_state"] = int(rng.integers(2**32))
    if len(case["y"][0]) == 1 and sum(case.get("classes", [])) <= 2 and rng.random() < 0.3:
        chosen["monotonic_cst"] = [0 if k else pick(rng, [-1, 0, 1]) for k in case["levels"]]
    return chosen
