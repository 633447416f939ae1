"""Each parameter once: the values that it takes and what it means. Checks and help read this."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from math import inf
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import ArrayLike

    Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
    ClassWeight: TypeAlias = str | Mapping[Any, float] | Sequence[Mapping[Any, float]] | None
    Columns: TypeAlias = str | ArrayLike | None

WHOLE = (int, np.integer)
_REAL = (float, int, np.floating, np.integer)


class Parameter(NamedTuple):
    accepts: Callable[[Any], object]
    values: str  # completes "It must be ..."
    meaning: str


def choice(*words: str, meaning: str) -> Parameter:
    *others, last = map(repr, words)
    return Parameter(lambda v: _among(v, *words), f"{', '.join(others)} or {last}", meaning)


def class_weight(*words: str, meaning: str) -> Parameter:
    return Parameter(
        lambda v: v is None or _among(v, *words) or isinstance(v, Mapping | list | tuple),
        f"None, {', '.join(map(repr, words))}, a dict or a list of dicts, one an output",
        meaning,
    )


def _among(value: object, *words: str) -> bool:
    return isinstance(value, str) and value in words


def _whole(value: Any, least: float) -> bool:
    return isinstance(value, WHOLE) and bool(value >= least)


def _real(value: Any, least: float, most: float) -> bool:
    return isinstance(value, _REAL) and bool(least <= value <= most)


def _share(value: object) -> bool:
    return isinstance(value, float | np.floating) and bool(0 < value <= 1)


def _flag(value: object) -> bool:
    return isinstance(value, bool | np.bool_)


def _seed(value: Any) -> bool:
    if isinstance(value, WHOLE):
        return 0 <= int(value) < 2**64
    return value is None or isinstance(value, np.random.RandomState | np.random.Generator)


def _listing(value: object) -> bool:
    sized = hasattr(value, "__len__") and getattr(value, "ndim", 1) == 1
    return sized and not isinstance(value, str | Mapping)


def _directions(value: Any) -> bool:
    return _listing(value) and all(_real(step, -1, 1) and step % 1 == 0 for step in value)


PARAMETERS = {
    "splitter": choice(
        "best", "random", meaning="Try every threshold of a feature, or one drawn at random."
    ),
    "max_depth": Parameter(
        lambda v: v is None or _whole(v, 1),
        "None or a whole number from 1",
        "The most splits between the root and a leaf.",
    ),
    "min_samples_split": Parameter(
        lambda v: _whole(v, 2) or _share(v),
        "a whole number from 2 or a float in (0, 1]",
        "The fewest rows in a node that may split; a float is a share of all rows.",
    ),
    "min_samples_leaf": Parameter(
        lambda v: _whole(v, 1) or (_share(v) and v < 1),
        "a whole number from 1 or a float in (0, 1)",
        "The fewest rows in a leaf; a float is a share of all rows.",
    ),
    "min_weight_fraction_leaf": Parameter(
        lambda v: _real(v, 0, 0.5),
        "a number in [0, 0.5]",
        "The least share of the total weight in a leaf.",
    ),
    "max_features": Parameter(
        lambda v: v is None or _among(v, "sqrt", "log2") or _whole(v, 1) or _share(v),
        "None, 'sqrt', 'log2', a whole number from 1 or a float in (0, 1]",
        "How many features each node draws and tries; a float is a share, and None is all.",
    ),
    "max_leaf_nodes": Parameter(
        lambda v: v is None or _whole(v, 2),
        "None or a whole number from 2",
        "Take the most gainful split first, up to this many leaves.",
    ),
    "min_impurity_decrease": Parameter(
        lambda v: _real(v, 0, inf),
        "a number from 0",
        "The least gain of a split: its fall in impurity times its node's share of the weight.",
    ),
    "ccp_alpha": Parameter(
        lambda v: _real(v, 0, inf),
        "a number from 0",
        "The price of a leaf in cost-complexity pruning; 0 prunes nothing.",
    ),
    "class_weight": class_weight(
        "balanced", meaning="A factor for each class's rows; 'balanced' evens the classes' weights."
    ),
    "monotonic_cst": Parameter(
        lambda v: v is None or _directions(v),
        "None or a list with -1, 0 or 1 for each feature",
        "Make the prediction, or the second class's share, fall (-1) or rise (1) with a feature.",
    ),
    "categorical_features": Parameter(
        lambda v: v is None or _among(v, "from_dtype") or _listing(v),
        "'from_dtype', None, or a list of names, of indices or of booleans",
        "The columns that hold unordered levels; 'from_dtype' takes category and text columns.",
    ),
    "random_state": Parameter(
        _seed,
        "None, a whole number in [0, 2**64), a RandomState or a Generator",
        "Seeds every draw. None takes a seed from NumPy's global generator, if one is needed.",
    ),
    "n_estimators": Parameter(
        lambda v: _whole(v, 1), "a whole number from 1", "The number of trees."
    ),
    "bootstrap": Parameter(
        _flag, "True or False", "Grow each tree on rows drawn with replacement, not on all rows."
    ),
    "max_samples": Parameter(
        lambda v: v is None or (_real(v, 0, inf) and 0 < v < inf),
        "None or a positive number",
        "The draws in a bootstrap; a float is a multiple of the rows, and None is 1.0.",
    ),
    "oob_score": Parameter(
        lambda v: _flag(v) or callable(v),
        "True, False or a function(y, predicted)",
        "Score each row by the trees that did not draw it. A function sees classes as 0, 1, ...",
    ),
    "n_jobs": Parameter(
        lambda v: v is None or (_whole(v, -inf) and v != 0),
        "None or a whole number other than 0",
        "Threads for fitting and predicting; -1 is one a core. The results do not depend on it.",
    ),
    "verbose": Parameter(
        lambda v: _flag(v) or _whole(v, 0),
        "True, False or a whole number from 0",
        "Show a progress bar while fitting.",
    ),
    "warm_start": Parameter(
        _flag, "True or False", "Keep the fitted trees, and have `fit` add up to `n_estimators`."
    ),
}


def check_parameters(values: dict[str, Any], table: dict[str, Parameter]) -> None:
    for name, value in values.items():
        if name in table and not table[name].accepts(value):
            raise ValueError(f"{name} must be {table[name].values}; got {value!r}.")


def describe_parameters(constructor: Any, table: dict[str, Parameter]) -> str:
    """The section of a class's docstring that lists its parameters."""
    code = constructor.__code__
    positional = code.co_varnames[1 : code.co_argcount]
    defaults = dict(zip(positional, constructor.__defaults__ or (), strict=True))
    return "Parameters\n----------\n" + "".join(
        f"{name} : {table[name].values}; default {default!r}\n    {table[name].meaning}\n"
        for name, default in (defaults | constructor.__kwdefaults__).items()
    )


def draw_seed(random_state: Seed) -> int:
    """The engine's seed. A whole number is its own; a generator moves on by one draw."""
    if isinstance(random_state, WHOLE):
        return int(random_state)
    source = np.random if random_state is None else random_state
    return int.from_bytes(source.bytes(8), "little")
