"""Trees as plain named columns, which files and pickles hold, and the checks on the way back.

Traversal trusts a Tree, so nothing from outside becomes one except through `unpack_trees`.
docs/model-format.md defines the columns.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._core import _node, _packing
from sapwood._limits import MAX_CLASSES, MAX_COLUMNS, MAX_LEVELS
from sapwood._model.damage import (
    Columns,
    UnreadableModelError,
    checking,
    require,
    whole_number,
    widened,
)
from sapwood._model.tree import Kind, Missing, Tree

FORMAT_VERSION = 1

# The types that columns have in memory. Packed, whole numbers take the smallest that holds them.
_OF_NODES = {"children": "i4", "rows": "i4", "weight": "f8", "impurity": "f8"}
_OF_SPLITS = {
    "feature": "i4",
    "kind": "u1",
    "missing": "u1",
    "threshold": "f8",
    "gain": "f8",
    "margin": "u2",
    "saw_missing": "u1",
    "needs_float64": "u1",
    "level_count": "i4",
}
_INFINITE_MARGIN = 0x7FF0
_NODES_PER_BATCH = 1 << 15


def check_version(version: object) -> None:
    require(type(version) is int and version >= 1, "its format version is not a positive integer")
    if version != FORMAT_VERSION:
        raise UnreadableModelError(
            f"The model was saved in format {version} by a newer sapwood, and this one reads "
            f"formats up to {FORMAT_VERSION}. Upgrade sapwood."
        )


def narrowed(column: NDArray[Any]) -> NDArray[Any]:
    """A column of non-negative numbers in the smallest type that holds them exactly."""
    largest = column.max(initial=0)
    if largest >= 2**32:
        return column
    narrow = column.astype(np.min_scalar_type(int(largest)), copy=False)
    return narrow if column.dtype.kind != "f" or np.array_equal(narrow, column) else column


class Pieces:
    """A column in consecutive parts. A file takes them one by one, which spares a large copy."""

    def __init__(self, parts: list[NDArray[Any]]) -> None:
        self.parts = parts


def pack_trees(trees: Sequence[Tree]) -> dict[str, NDArray[Any]]:
    """The columns of trees that share their features and outputs, tree after tree."""
    return {name: np.concatenate(column.parts) for name, column in pack_in_pieces(trees).items()}


def pack_in_pieces(trees: Sequence[Tree]) -> dict[str, Pieces]:
    """`pack_trees`, with views of the trees' own arrays where those serve."""
    batches = [_pack_batch(trees[batch]) for batch in _batches([t.node_count for t in trees])]
    columns = {name: [batch[name] for batch in batches] for name in batches[0]}
    columns["impurity"] = [tree.impurity for tree in trees]
    if trees[0].class_counts:
        columns["share"] = [tree.shares["share"] for tree in trees]
    else:
        columns["value"] = [tree.values.ravel() for tree in trees]
    return {name: Pieces(parts) for name, parts in columns.items()}


def _batches(node_counts: Any) -> list[slice]:
    """Runs of trees that are small enough for each to reuse the scratch memory of the last."""
    batch = np.cumsum(node_counts, dtype=np.int64) // _NODES_PER_BATCH
    edges = [*np.flatnonzero(np.diff(batch, prepend=-1)).tolist(), len(batch)]
    return [slice(start, end) for start, end in pairwise(edges)]


def _pack_batch(trees: Sequence[Tree]) -> dict[str, NDArray[Any]]:
    node_count = np.array([tree.node_count for tree in trees])
    n_nodes = node_count.sum()
    columns = {name: np.empty(n_nodes, dtype) for name, dtype in (_OF_NODES | _OF_SPLITS).items()}
    level = np.empty(sum(len(tree.subsets) for tree in trees), np.int32)
    n_splits, n_listed = _packing.take_apart(trees, level=level, **columns)
    del columns["impurity"]
    columns |= {name: columns[name][:n_splits].copy() for name in _OF_SPLITS}
    columns |= {"level": level[:n_listed], "node_count": node_count}
    if trees[0].class_counts:
        columns["label_count"] = np.concatenate([np.diff(tree.share_start) for tree in trees])
        columns["label"] = np.concatenate([tree.shares["label"] for tree in trees])
    return {
        name: narrowed(column) if column.dtype.kind != "f" or name == "weight" else column
        for name, column in columns.items()
    }


def unpack_trees(
    packed: Columns,
    n_features: int,
    n_outputs: int,
    class_counts: tuple[int, ...],
    n_levels: NDArray[np.int32] | None = None,
) -> list[Tree]:
    """The trees in these columns, checked. `n_levels`, where known, is each feature's count."""
    node_count = widened(packed, "node_count", "i4")
    require(len(node_count) and node_count.all(), "a tree is empty")
    reader, trees = _Reader(packed), []
    for batch in _batches(node_count):
        trees += _unpack_batch(
            reader, node_count[batch], n_features, n_outputs, class_counts, n_levels
        )
    reader.finish()
    return trees


class _Reader:
    """Hands out the columns stretch by stretch, in the types that they have in memory."""

    def __init__(self, packed: Columns) -> None:
        self._packed = packed
        self._read: dict[str, int] = {}

    def take(self, name: str, dtype: str, length: Any) -> NDArray[Any]:
        start = self._read.get(name, 0)
        end = self._read[name] = start + int(length)
        return widened({name: self._packed[name][start:end]}, name, dtype, length)

    def finish(self) -> None:
        for name, length in self._read.items():
            require(len(self._packed[name]) == length, f"{name} has the wrong shape")


def _unpack_batch(
    reader: _Reader,
    node_count: NDArray[np.int32],
    n_features: int,
    n_outputs: int,
    class_counts: tuple[int, ...],
    n_levels: NDArray[np.int32] | None,
) -> list[Tree]:
    starts = _starts(node_count)
    columns = {name: reader.take(name, dtype, starts[-1]) for name, dtype in _OF_NODES.items()}
    splits = np.flatnonzero(columns["children"] != 0)
    columns |= {name: reader.take(name, dtype, len(splits)) for name, dtype in _OF_SPLITS.items()}
    columns["level"] = reader.take("level", "i4", columns["level_count"].sum(dtype=np.int64))
    _check_statistics(columns, splits, starts[:-1])
    _check_tests(columns, columns["children"].take(splits), n_features, n_levels)
    if class_counts:
        predictions = _unpack_shares(reader, starts, class_counts)
    else:
        predictions = _unpack_values(reader, starts, n_outputs)
    records = _packing.put_together(node_count.tolist(), **columns)
    return [
        Tree(nodes, stats, *prediction, subsets, n_features, class_counts)
        for (nodes, stats, subsets), prediction in zip(records, predictions, strict=True)
    ]


def _starts(counts: NDArray[Any]) -> NDArray[np.int64]:
    """Where each run of these lengths starts, and where the last ends."""
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, dtype=np.int64, out=starts[1:])
    return starts


def _rises_within(column: NDArray[Any], starts: NDArray[np.int64]) -> bool:
    """Whether the column rises strictly within each of its runs."""
    rises = np.ones(len(column) + 1, np.bool_)
    rises[1:-1] = column[1:] > column[:-1]
    rises[starts] = True
    return bool(rises.all())


def _check_statistics(columns: Columns, splits: NDArray[np.intp], roots: NDArray[np.int64]) -> None:
    for name in "weight", "impurity", "gain":
        require(np.isfinite(columns[name]).all(), f"{name} is not finite")
    require(columns["weight"].min() >= 0, "a weight is negative")
    for name in "weight", "rows":
        filled = columns[name] > 0
        require(filled[roots].all() and filled[splits].all(), "a root or a split has no rows")
    require(columns["margin"].max(initial=0) <= _INFINITE_MARGIN, "margin is out of range")


def _check_tests(
    columns: Columns,
    children: NDArray[np.int32],
    n_features: int,
    n_levels: NDArray[np.int32] | None,
) -> None:
    for name, count in [
        ("feature", n_features),
        ("kind", len(Kind)),
        ("missing", len(Missing)),
        ("saw_missing", 2),
        ("needs_float64", 2),
        ("level", MAX_LEVELS),
    ]:
        require(columns[name].max(initial=0) < count, f"{name} is out of range")
    require(not np.isnan(columns["threshold"]).any(), "a threshold is NaN")

    kind, missing, level_count = columns["kind"], columns["missing"], columns["level_count"]
    multiway, on_levels = kind == Kind.MULTIWAY.value, kind != Kind.THRESHOLD.value
    by_value = children - (missing == Missing.OWN_BRANCH.value)
    require(
        children.min(initial=2) >= 2 and ((by_value == 2) | multiway).all(),
        "a split has the wrong number of children",
    )
    require((missing[multiway] >= Missing.OWN_BRANCH).all(), "a multiway split has sides")
    require(not (level_count.astype(bool) & (multiway | ~on_levels)).any(), "a split has no subset")
    level_count = level_count[on_levels]
    require(_rises_within(columns["level"], _starts(level_count)), "a subset is out of order")
    if n_levels is None:
        feature = columns["feature"]
        is_mixed = np.isin(feature[~on_levels], feature[on_levels]).any()
        require(not is_mixed, "a column is split both as numbers and as levels")
        return
    levels = n_levels.take(columns["feature"])
    require(np.array_equal(levels > 0, on_levels), "a split does not suit its column")
    require((by_value[multiway] == levels[multiway]).all(), "a split's branches are not its levels")
    known = columns["level"] < levels[on_levels].repeat(level_count)
    require(known.all(), "a subset lists a level that its column lacks")


_Predictions = Iterator[tuple[NDArray[np.float64], NDArray[np.void], NDArray[np.uint32]]]


def _unpack_values(reader: _Reader, starts: NDArray[np.int64], n_outputs: int) -> _Predictions:
    value = reader.take("value", "f8", int(starts[-1]) * n_outputs)
    require(np.isfinite(value).all(), "value is not finite")
    for values in np.split(value.reshape(-1, n_outputs), starts[1:-1]):
        yield values.copy(), np.empty(0, _node.SHARE), np.empty(0, np.uint32)


def _unpack_shares(
    reader: _Reader, starts: NDArray[np.int64], class_counts: tuple[int, ...]
) -> _Predictions:
    label_count = reader.take("label_count", "i4", starts[-1])
    require(label_count.min() >= len(class_counts), "a node lacks class shares")
    share_start = _starts(label_count)
    label = reader.take("label", "i4", share_start[-1])
    share = reader.take("share", "f8", share_start[-1])
    require(label.max() < sum(class_counts), "label is out of range")
    require(_rises_within(label, share_start), "a node's labels are out of order")
    require(share.min() >= 0 and share.max() <= 1, "share is out of range")
    output = np.searchsorted(np.cumsum(class_counts), label, side="right")
    first_output = np.arange(starts[-1]).repeat(label_count) * len(class_counts)
    totals = np.bincount(first_output + output, share, starts[-1] * len(class_counts))
    require((abs(totals - 1) < 1e-6).all(), "a node's class shares do not add up to 1")
    for first, end in pairwise(starts):
        within = share_start[first : end + 1]
        require(within[-1] - within[0] < 2**32, "a tree has too many class shares")
        shares = np.empty(within[-1] - within[0], _node.SHARE)
        shares["label"] = label[within[0] : within[-1]]
        shares["share"] = share[within[0] : within[-1]]
        yield np.empty((end - first, 0)), shares, (within - within[0]).astype(np.uint32)


def pack_tree(tree: Tree) -> dict[str, Any]:
    """What the pickle of a bare tree holds."""
    return {
        "version": FORMAT_VERSION,
        "n_features": int(tree.n_features),
        "n_outputs": tree.n_outputs,
        "class_counts": [int(count) for count in tree.class_counts],
        "trees": pack_trees([tree]),
    }


def unpack_tree(content: Mapping[str, Any]) -> Tree:
    """The inverse of `pack_tree`. Pickles name this function, so it must stay where it is."""
    with checking():
        check_version(content["version"])
        class_counts = tuple(
            whole_number(count, "a class count", 1, MAX_CLASSES)
            for count in content["class_counts"]
        )
        require(sum(class_counts) <= MAX_CLASSES, "it has too many classes")
        n_features = whole_number(content["n_features"], "n_features", 1, MAX_COLUMNS)
        n_outputs = whole_number(content["n_outputs"], "n_outputs", 1, MAX_COLUMNS)
        (tree,) = unpack_trees(content["trees"], n_features, n_outputs, class_counts)
    return tree
