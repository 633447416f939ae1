"""One fitted tree: its node array, the statistics beside it, and what derives from them."""

from __future__ import annotations

from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._core import _node
from sapwood._core.fastest import Predictor

# scikit-learn's marks for what a leaf lacks.
NO_CHILD = -1
UNDEFINED = -2


class Kind(IntEnum):
    """How a split node chooses a child. The values are those of `_node.pxd`."""

    THRESHOLD = 0
    LISTED_LEFT = 1
    LISTED_RIGHT = 2
    MULTIWAY = 3


class Missing(IntEnum):
    """Where a split node sends a missing value. The values are those of `_node.pxd`."""

    GOES_LEFT = 0
    GOES_RIGHT = 1
    OWN_BRANCH = 2
    STOPS = 3


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    # Writing to a derived array would not change the model, so it must not seem to.
    array.flags.writeable = False
    return array


class Tree:
    """A fitted tree, which never changes. It has the attributes of scikit-learn's `tree_`.

    Node 0 is the root. A node's children lie side by side, and the groups of children come in
    the order in which a depth-first walk, left to right, meets their parents. Every node can
    predict; an empty branch weighs zero and repeats its parent's prediction.

    Attributes
    ----------
    nodes, stats : the `Node` and `Stats` records of `_node.pxd`, one of each a node.
    values : regression: one prediction a node and output. Classification: no columns.
    shares, share_start : classification: node i's classes, in rising order, are the `Share`
        records `shares[share_start[i]:share_start[i + 1]]`. Regression: empty.
    subsets : for each subset split in node order, a count and then that many rising level codes.
    class_counts : the number of classes of each output; empty for regression.
    """

    def __init__(
        self,
        nodes: NDArray[np.void],
        stats: NDArray[np.void],
        values: NDArray[np.float64],
        shares: NDArray[np.void],
        share_start: NDArray[np.uint32],
        subsets: NDArray[np.int32],
        n_features: int,
        class_counts: tuple[int, ...],
    ) -> None:
        self.nodes = nodes
        self.stats = stats
        self.values = values
        self.shares = shares
        self.share_start = share_start
        self.subsets = subsets
        self.n_features = n_features
        self.class_counts = class_counts

    def __repr__(self) -> str:
        return f"<Tree of {self.node_count} nodes, {self.n_leaves} leaves>"

    def __reduce__(self) -> tuple[Any, ...]:
        from sapwood._model.packing import pack_tree, unpack_tree

        return unpack_tree, (pack_tree(self),)

    # Shape

    @property
    def node_count(self) -> int:
        """The number of nodes, leaves included."""
        return len(self.nodes)

    capacity = node_count

    @property
    def n_outputs(self) -> int:
        return len(self.class_counts) or self.values.shape[1]

    @property
    def n_classes(self) -> NDArray[np.intp]:
        return np.array(self.class_counts or [1] * self.n_outputs, dtype=np.intp)

    @property
    def max_n_classes(self) -> int:
        return max(self.class_counts, default=1)

    @property
    def first_child(self) -> NDArray[np.int32]:
        """Each node's first child; a leaf names itself."""
        return _frozen(self.nodes["first_child"])

    @property
    def is_leaf(self) -> NDArray[np.bool_]:
        """Whether each node is a leaf."""
        return _frozen(self.first_child == np.arange(self.node_count, dtype=np.int32))

    @property
    def n_leaves(self) -> int:
        """The number of leaves."""
        return int(np.count_nonzero(self.is_leaf))

    @cached_property
    def n_children(self) -> NDArray[np.int32]:
        """Each node's number of children; a leaf has 0."""
        return _frozen(_node.count_children(self.nodes))

    @cached_property
    def parent(self) -> NDArray[np.int32]:
        """Each node's parent; the root has -1."""
        return _frozen(_node.find_parents(self.nodes))

    @property
    def depth(self) -> NDArray[np.int32]:
        """Each node's depth; the root has 0."""
        return _frozen(_node.find_depths(self.nodes))

    @property
    def max_depth(self) -> int:
        """The most splits between the root and a leaf."""
        return int(self.depth.max())

    def compute_node_depths(self) -> NDArray[np.int64]:
        """Each node's depth, with the root at 1."""
        return self.depth.astype(np.int64) + 1

    @cached_property
    def children_left(self) -> NDArray[np.intp]:
        """Each node's first child; a leaf has -1."""
        return _frozen(np.where(self.is_leaf, NO_CHILD, self.first_child).astype(np.intp))

    @cached_property
    def children_right(self) -> NDArray[np.intp]:
        """Each node's last child. In a multiway split the others lie between the two."""
        last = self.first_child + self.n_children - 1
        return _frozen(np.where(self.is_leaf, NO_CHILD, last).astype(np.intp))

    # Splits

    @cached_property
    def feature(self) -> NDArray[np.intp]:
        """The column that each split tests; a leaf has -2."""
        feature = (self.nodes["test"] >> _node.FEATURE_BIT).astype(np.intp)
        return _frozen(np.where(self.is_leaf, UNDEFINED, feature))

    @cached_property
    def kind(self) -> NDArray[np.uint8]:
        """Each split's `Kind`."""
        return _frozen((self.nodes["test"] >> _node.KIND_BIT & 3).astype(np.uint8))

    @cached_property
    def missing(self) -> NDArray[np.uint8]:
        """Each split's `Missing`."""
        return _frozen((self.nodes["test"] & 3).astype(np.uint8))

    @cached_property
    def threshold(self) -> NDArray[np.float64]:
        """NaN for a split on levels; infinity where the split is "present or missing"."""
        threshold = np.where(self.kind == Kind.THRESHOLD, self.nodes["threshold"], np.nan)
        return _frozen(np.where(self.is_leaf, UNDEFINED, threshold))

    @cached_property
    def missing_go_to_left(self) -> NDArray[np.uint8]:
        """1 for each split that sends missing values to its first child."""
        return _frozen(((self.missing == Missing.GOES_LEFT) & ~self.is_leaf).astype(np.uint8))

    @property
    def margin(self) -> NDArray[np.float64]:
        """How far each threshold is from the node's nearest training value, at most 7% short."""
        return (self.stats["margin"].astype(np.uint64) << np.uint64(48)).view(np.float64)

    @property
    def saw_missing(self) -> NDArray[np.bool_]:
        """Whether a training row came to the split without a value for its feature."""
        return self._noted(_node.SAW_MISSING_BIT)

    @property
    def needs_float64(self) -> NDArray[np.bool_]:
        """Whether float32 would merge the training values on either side of the threshold."""
        return self._noted(_node.NEEDS_FLOAT64_BIT)

    def _noted(self, bit: int) -> NDArray[np.bool_]:
        return _frozen(self.stats["notes"] & bit != 0)

    def listed_levels(self, node: int) -> NDArray[np.int32]:
        """The codes that a subset split sends to its lighter child, the side its `Kind` names."""
        start = int(self.nodes["threshold"][node]) + 1
        return self.subsets[start : start + self.subsets[start - 1]]

    # Statistics

    @cached_property
    def n_node_samples(self) -> NDArray[np.intp]:
        """The number of distinct training rows that reached each node."""
        return _frozen(self.stats["rows"].astype(np.intp))

    @property
    def weighted_n_node_samples(self) -> NDArray[np.float64]:
        """The total weight of the training rows that reached each node."""
        return _frozen(self.stats["weight"])

    @property
    def impurity(self) -> NDArray[np.float64]:
        """Each node's impurity under the criterion."""
        return _frozen(self.stats["impurity"])

    @property
    def gain(self) -> NDArray[np.float64]:
        """Each split's fall in impurity, times its share of the root's weight; 0 for a leaf."""
        return _frozen(self.stats["gain"])

    @cached_property
    def value(self) -> NDArray[np.float64]:
        """Predictions or class shares, as nodes x outputs x classes."""
        if not self.class_counts:
            return _frozen(self.values[:, :, np.newaxis])
        output = np.repeat(np.arange(self.n_outputs), self.class_counts)
        within = np.concatenate([np.arange(count) for count in self.class_counts])
        node = np.repeat(np.arange(self.node_count), np.diff(self.share_start))
        label = self.shares["label"]
        value = np.zeros((self.node_count, self.n_outputs, self.max_n_classes))
        value[node, output[label], within[label]] = self.shares["share"]
        return _frozen(value)

    def compute_feature_importances(self, normalize: bool = True) -> NDArray[np.float64]:
        """Each feature's total gain; with `normalize`, as a share of all gain."""
        feature = (self.nodes["test"] >> _node.FEATURE_BIT).astype(np.intp)
        gains = np.bincount(feature, self.gain, self.n_features).astype(np.float64)
        total = gains.sum()
        return gains / total if normalize and total > 0 else gains

    # Use

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor([self])

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The node at which each row of coded columns ends."""
        return self.predictor.apply(X)[:, 0]

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The `value` of the node at which each row of coded columns ends."""
        value = self.value[self.apply(X)]
        return value[:, 0] if self.n_outputs == 1 else value

    def decision_path(self, X: Any) -> Any:
        """A SciPy CSR matrix, rows x nodes, of the nodes that each row passes."""
        from scipy.sparse import csr_matrix

        starts, path = _node.trace_paths(self.nodes, self.apply(X))
        shape = (len(starts) - 1, self.node_count)
        return csr_matrix((np.ones(len(path), dtype=np.intp), path, starts), shape=shape)

    def cut(self, keep_split: NDArray[np.bool_]) -> Tree:
        """A new tree in which every node outside `keep_split` is a leaf."""
        return Tree(*_node.cut(self, keep_split), self.n_features, self.class_counts)
