"""A fitted record as versioned plain data, which both model files and pickles hold."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from sapwood._estimators.fitted import Fitted, OutOfBag, Sampling
from sapwood._limits import MAX_ROWS
from sapwood._model.damage import check_text, checking, require, whole_number, widened
from sapwood._model.packing import FORMAT_VERSION, check_version, narrowed, pack_trees, unpack_trees
from sapwood._model.tree import Tree
from sapwood._table import Schema, Targets

Content = Mapping[str, Any]


def to_content(fitted: Fitted, pack: Callable[[Sequence[Tree]], Any] = pack_trees) -> Content:
    content = {
        "version": FORMAT_VERSION,
        "schema": fitted.schema.to_plain(),
        "targets": fitted.targets.to_plain(),
        "trees": pack(fitted.trees),
        "seeds": np.array(fitted.seeds, np.uint64),
        "max_features": int(fitted.max_features),
        "sampling": None,
        "out_of_bag": None,
    }
    if fitted.sampling:
        n_rows, kept, n_draws = fitted.sampling
        kept = None if kept is None else narrowed(kept)
        content["sampling"] = {"n_rows": n_rows, "kept": kept, "n_draws": n_draws}
    if fitted.out_of_bag:
        values, score = fitted.out_of_bag
        content["out_of_bag"] = {"oob_value": values.ravel(), "score": score}
    return content


@checking()
def from_content(content: Content) -> Fitted:
    """The record, with each part checked against the others."""
    check_version(content["version"])
    schema, targets = Schema.from_plain(content["schema"]), Targets.from_plain(content["targets"])
    for labels in targets.classes:
        check_text(labels)
    trees = unpack_trees(
        content["trees"],
        schema.n_features,
        targets.n_outputs,
        targets.class_counts,
        schema.n_levels,
    )
    _check_times(content["trees"], schema)
    seeds = widened(content, "seeds", "u8", len(trees)).tolist()
    max_features = whole_number(content["max_features"], "max_features", 1, schema.n_features)
    sampling = out_of_bag = None
    if content["sampling"] is not None:
        sampling = _sampling(content["sampling"])
        if content["out_of_bag"] is not None:
            width = sum(targets.class_counts) or targets.n_outputs
            values = widened(content["out_of_bag"], "oob_value", "f8", sampling.n_rows * width)
            out_of_bag = OutOfBag(
                values.reshape(-1, width).copy(), float(content["out_of_bag"]["score"])
            )
    return Fitted(schema, targets, tuple(trees), tuple(seeds), max_features, sampling, out_of_bag)


def _check_times(trees: Content, schema: Schema) -> None:
    if temporal := [at for at, column in enumerate(schema.columns) if column.is_temporal]:
        seconds = widened(trees, "threshold", "f8")[np.isin(trees["feature"], temporal)]
        require(((abs(seconds) <= 2.0**64) | (seconds == np.inf)).all(), "a time is out of range")


def _sampling(content: Content) -> Sampling:
    n_rows, kept, n_draws = whole_number(content["n_rows"], "n_rows", 1, MAX_ROWS), None, None
    if content["kept"] is not None:
        kept = widened(content, "kept", "i4").astype(np.intp)
        require(len(kept) and (np.diff(kept, append=n_rows) > 0).all(), "kept is out of order")
    if content["n_draws"] is not None:
        n_draws = whole_number(content["n_draws"], "n_draws", 1, MAX_ROWS)
    return Sampling(n_rows, kept, n_draws)
