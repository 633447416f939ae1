"""The parameters that decide how a tree grows."""

from typing import Literal, NamedTuple


class Rules(NamedTuple):
    """How to grow a tree, with every parameter checked and every fraction of rows resolved."""

    criterion: Literal[
        "gini", "entropy", "gain_ratio", "squared_error", "poisson", "absolute_error"
    ]
    splitter: Literal["best", "random", "multiway"]
    max_features: int
    column_order: bool  # ties between features go to the first column, not to a drawn one
    max_depth: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_weight_fraction_leaf: float = 0.0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    monotonic: tuple[int, ...] | None = None  # of the prediction, or of the second class's share
