"""Small generated tables for the tuning tests."""

import numpy as np


def mixed_table(seed, classify, n_rows=90):
    """Columns with ties, gaps and levels (one of them rare), targets, and weights with zeros."""
    rng = np.random.default_rng(seed)
    steps = rng.integers(0, 5, n_rows).astype(float)
    smooth = rng.normal(size=n_rows)
    soil = rng.choice(["clay", "loam", "sand", "silt", "peat"], n_rows, p=[0.3] * 3 + [0.08, 0.02])
    shade = rng.choice(np.array(["dark", "light", "pale", None]), n_rows)
    signal = steps / 2 + smooth + 2 * (soil == "loam") + rng.normal(size=n_rows)
    smooth[rng.random(n_rows) < 0.15] = np.nan
    X = {"steps": steps, "smooth": smooth, "soil": soil, "shade": shade}
    y = np.array(["low", "mid", "high"])[np.digitize(signal, [1, 2.5])] if classify else signal
    return X, y, rng.choice([0, 0.5, 1, 3], n_rows, p=[0.1, 0.3, 0.3, 0.3])


def mixed_frame(seed, classify, n_rows=90):
    import pandas as pd

    X, y, weights = mixed_table(seed, classify, n_rows)
    return pd.DataFrame(X), y, weights


def numeric_table(seed, classify, n_rows=80, n_outputs=1):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 12, (n_rows, 4)).astype(float)
    y = X[:, :n_outputs] // 4 + rng.integers(0, 2, (n_rows, n_outputs))
    y = y.astype(int) if classify else (y + rng.random(y.shape)) * 10.0 ** np.arange(n_outputs)
    return X, y[:, 0] if n_outputs == 1 else y


def same_trees(model, other):
    """Whether two fitted models have identical nodes and statistics."""
    arrays = "nodes", "stats", "values", "shares", "subsets"
    pairs = zip(model._fitted.trees, other._fitted.trees, strict=True)
    return all(np.array_equal(getattr(a, n), getattr(b, n)) for a, b in pairs for n in arrays)
