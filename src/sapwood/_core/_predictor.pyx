"""Walks rows down trees.

A walk is a chain of dependent loads, so many walkers take turns, one step each, and their loads
overlap. With many rows the walkers are a block of rows in one tree; with few, they are one row
in every tree. A step has no branches, and a walker at a leaf steps on the spot until it is retired.
"""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint32_t

from sapwood._core._memory cimport Arena, address_of
from sapwood._core._node cimport (
    GOES_RIGHT,
    LISTED_RIGHT,
    MULTIWAY,
    OWN_BRANCH,
    STOPS,
    THRESHOLD,
    Node,
    Share,
    branches_of,
    feature_of,
    kind_of,
    missing_of,
)

cdef enum:
    BLOCK_ROWS = 8192
    FEW_ROWS = 8
    STEPS_BETWEEN_RETIRING = 3

cdef object asarray = np.asarray, zeros = np.zeros, ndarray = np.ndarray, float64 = np.float64

cdef struct TreeView:
    const Node* nodes
    const int32_t* subsets
    const double* values
    const Share* shares
    const uint32_t* share_start

cdef struct Rows:
    const char* first
    Py_ssize_t count
    Py_ssize_t row_stride
    Py_ssize_t column_stride

cdef struct Walker:
    uint32_t node
    uint32_t index  # of its row or of its tree

# Where results go: sums of predictions or, if that is NULL, the nodes at which rows end.
cdef struct Results:
    double* sums
    Py_ssize_t* ends

# These only select a specialisation: what the walkers are, and which splits they may meet.
cdef struct ManyRows:
    char unused
cdef struct ManyTrees:
    char unused
cdef struct Thresholds:
    char unused
cdef struct AnySplits:
    char unused

ctypedef fused Walkers:
    ManyRows
    ManyTrees

ctypedef fused Splits:
    Thresholds
    AnySplits


cdef inline bint is_listed(const int32_t* subset, double code) noexcept nogil:
    cdef const int32_t* level = subset + 1
    cdef int32_t half, remaining = subset[0]
    while remaining > 1:
        half = remaining // 2
        level += half * (level[half] <= code)
        remaining -= half
    return remaining and level[0] == code


cdef inline uint32_t step(
    Splits* _splits, const TreeView* tree, uint32_t at, const char* row, Py_ssize_t stride
) noexcept nogil:
    cdef const Node* node = tree.nodes + at
    cdef double x = (<const double*>(row + feature_of(node) * stride))[0]
    if Splits is AnySplits:
        if x != x and missing_of(node) == STOPS:
            return at
        if x != x and missing_of(node) == OWN_BRANCH:
            return node.first_child + branches_of(node) - 1
        if x == x and kind_of(node) == MULTIWAY:
            return node.first_child + <uint32_t>x if 0 <= x < node.threshold else at
        if x == x and kind_of(node) != THRESHOLD:
            return node.first_child + (
                is_listed(tree.subsets + <Py_ssize_t>node.threshold, x)
                == (kind_of(node) == LISTED_RIGHT)
            )
    return node.first_child + ((x > node.threshold) | ((x != x) & node.test & GOES_RIGHT))


cdef inline uint32_t advance(
    Walkers* _walkers, Splits* splits, const TreeView* trees, const Rows* rows, Walker walker
) noexcept nogil:
    cdef const char* row = rows.first
    if Walkers is ManyRows:
        row += walker.index * rows.row_stride
    else:
        trees += walker.index
    return step(splits, trees, walker.node, row, rows.column_stride)


cdef void walk(
    Walkers* kind,
    Splits* splits,
    const TreeView* trees,
    Rows rows,
    Py_ssize_t count,
    Walker* walkers,
    uint32_t* ends,
) noexcept nogil:
    """Set `ends` to the node at which each of `count` walkers stops."""
    cdef TreeView only_tree = trees[0]  # a copy that stores cannot alias
    cdef Py_ssize_t i, n_walking
    cdef Walker walker
    cdef uint32_t node
    if Walkers is ManyRows:
        trees = &only_tree
    for i in range(count):
        walkers[i] = Walker(0, i)
    while count:
        for _ in range(STEPS_BETWEEN_RETIRING):
            for i in range(count):
                walkers[i].node = advance(kind, splits, trees, &rows, walkers[i])
        n_walking = 0
        for i in range(count):
            walker = walkers[i]
            ends[walker.index] = node = advance(kind, splits, trees, &rows, walker)
            walkers[n_walking] = Walker(node, walker.index)
            n_walking += node != walker.node
        count = n_walking


@cython.final
cdef class Predictor:
    cdef Arena arena
    cdef list arrays  # keeps alive what the views point to
    cdef TreeView* trees
    cdef Py_ssize_t n_trees, n_features, width
    cdef bint classifies, only_thresholds

    def __init__(self, trees):
        cdef TreeView* view
        cdef Py_ssize_t index
        first = trees[0]
        shape = first.n_features, first.class_counts, first.n_outputs
        self.n_trees, self.n_features = len(trees), first.n_features
        self.classifies = len(first.class_counts) > 0
        self.width = sum(first.class_counts) or first.n_outputs
        self.arena, self.arrays, self.only_thresholds = Arena(), [], True
        self.trees = <TreeView*>self.arena.take(self.n_trees, sizeof(TreeView))
        for index, tree in enumerate(trees):
            if (tree.n_features, tree.class_counts, tree.n_outputs) != shape:
                raise ValueError("The trees of a forest must share their features and classes.")
            self.arrays += tree.nodes, tree.subsets, tree.values, tree.shares, tree.share_start
            view = &self.trees[index]
            view.nodes = <Node*>address_of(tree.nodes)
            view.subsets = <int32_t*>address_of(tree.subsets)
            view.values = <double*>address_of(tree.values)
            view.shares = <Share*>address_of(tree.shares)
            view.share_start = <uint32_t*>address_of(tree.share_start)
            self.only_thresholds &= has_only_thresholds(view.nodes, len(tree.nodes))

    def predict(self, X):
        cdef Py_ssize_t i, n_rows = self.count_rows(X)
        means = zeros((n_rows, self.width))
        cdef double* sums = <double*>address_of(means)
        self.visit(X, Results(sums, NULL))
        for i in range(n_rows * self.width):
            sums[i] /= self.n_trees
        return means

    def apply(self, X):
        ends = zeros((self.count_rows(X), self.n_trees), np.intp)
        self.visit(X, Results(NULL, <Py_ssize_t*>address_of(ends)))
        return ends

    cdef Py_ssize_t count_rows(self, X) except -1:
        shape = getattr(X, "shape", ())
        if len(shape) != 2 or shape[1] != self.n_features:
            raise ValueError(f"X must be an array of rows with {self.n_features} columns.")
        return shape[0]

    cdef int visit(self, X, Results results) except -1:
        cdef Py_ssize_t n_walkers = max(self.n_trees, min(X.shape[0], BLOCK_ROWS))
        cdef Arena arena = Arena()
        cdef Walker* walkers = <Walker*>arena.take(n_walkers, sizeof(Walker))
        cdef uint32_t* ends = <uint32_t*>arena.take(n_walkers, sizeof(uint32_t))
        if isinstance(X, ndarray):
            return self.visit_dense(asarray(X, float64), results, walkers, ends)
        return self.visit_sparse(X.tocsr(), results, walkers, ends)

    cdef int visit_dense(
        self, const double[:, :] X, Results results, Walker* walkers, uint32_t* ends
    ) except -1:
        cdef Py_ssize_t n_rows = X.shape[0], n_blocks = (n_rows + BLOCK_ROWS - 1) // BLOCK_ROWS
        cdef Py_ssize_t block, start, end
        cdef Rows rows
        if n_rows < FEW_ROWS:
            n_blocks = n_rows
        for block in range(n_blocks):
            start, end = n_rows * block // n_blocks, n_rows * (block + 1) // n_blocks
            rows = Rows(<const char*>&X[start, 0], end - start, X.strides[0], X.strides[1])
            with nogil:
                if rows.count == 1:
                    self.visit_row(rows, start, results, walkers, ends)
                else:
                    self.visit_block(rows, start, results, walkers, ends)
            PyErr_CheckSignals()
        return 0

    cdef int visit_sparse(self, X, Results results, Walker* walkers, uint32_t* ends) except -1:
        cdef const int64_t[:] starts = X.indptr.astype(np.int64, copy=False)
        cdef const int32_t[:] columns = X.indices.astype(np.int32, copy=False)
        cdef const double[:] stored = X.data.astype(float, copy=False)
        cdef double[::1] dense = zeros(self.n_features)
        cdef Rows rows = Rows(<const char*>&dense[0], 1, 0, sizeof(double))
        cdef Py_ssize_t row, i
        with nogil:
            for row in range(starts.shape[0] - 1):
                for i in range(starts[row], starts[row + 1]):
                    dense[columns[i]] += stored[i]
                self.visit_row(rows, row, results, walkers, ends)
                for i in range(starts[row], starts[row + 1]):
                    dense[columns[i]] = 0
        return 0

    cdef void visit_block(
        self, Rows rows, Py_ssize_t start, Results results, Walker* walkers, uint32_t* ends
    ) noexcept nogil:
        cdef Py_ssize_t tree, i
        cdef const TreeView* view
        for tree in range(self.n_trees):
            view = &self.trees[tree]
            if self.only_thresholds:
                walk(<ManyRows*>NULL, <Thresholds*>NULL, view, rows, rows.count, walkers, ends)
            else:
                walk(<ManyRows*>NULL, <AnySplits*>NULL, view, rows, rows.count, walkers, ends)
            for i in range(rows.count):
                self.record(results, start + i, tree, ends[i])

    cdef void visit_row(
        self, Rows row, Py_ssize_t index, Results results, Walker* walkers, uint32_t* ends
    ) noexcept nogil:
        cdef Py_ssize_t tree
        if self.only_thresholds:
            walk(<ManyTrees*>NULL, <Thresholds*>NULL, self.trees, row, self.n_trees, walkers, ends)
        else:
            walk(<ManyTrees*>NULL, <AnySplits*>NULL, self.trees, row, self.n_trees, walkers, ends)
        for tree in range(self.n_trees):
            self.record(results, index, tree, ends[tree])

    cdef inline void record(
        self, Results results, Py_ssize_t row, Py_ssize_t tree, uint32_t node
    ) noexcept nogil:
        cdef const TreeView* view = &self.trees[tree]
        cdef Py_ssize_t i
        if results.sums == NULL:
            results.ends[row * self.n_trees + tree] = node
        elif self.classifies:
            for i in range(view.share_start[node], view.share_start[node + 1]):
                results.sums[row * self.width + view.shares[i].label] += view.shares[i].share
        else:
            for i in range(self.width):
                results.sums[row * self.width + i] += view.values[node * self.width + i]


cdef bint has_only_thresholds(const Node* nodes, Py_ssize_t count) noexcept nogil:
    """Whether every split is at a threshold and sends missing values left or right."""
    cdef Node merged = Node(0, 0, 0)
    cdef Py_ssize_t i
    for i in range(count):
        merged.test |= nodes[i].test
    return kind_of(&merged) == THRESHOLD and missing_of(&merged) <= GOES_RIGHT
