"""Walks of held-out rows through one tree, which total their errors by split or by feature."""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, uint32_t

from sapwood._core._memory cimport address_of
from sapwood._core._node cimport Node, feature_of
from sapwood._core.walking.step cimport AnySplits, TreeView, step


@cython.final
cdef class Judge:
    """Compares the nodes' predictions with the rows' targets. Both have a column an output."""

    cdef const double[:, ::1] predictions
    cdef const double[:, ::1] y
    cdef const double[::1] weights
    cdef bint classify

    def __init__(self, predictions, y, weights, classify):
        self.predictions, self.y, self.weights, self.classify = predictions, y, weights, classify

    cdef inline double error(self, Py_ssize_t node, Py_ssize_t row) noexcept nogil:
        """The row's weight times its squared error or, of class numbers, whether any is wrong."""
        cdef double miss, squares = 0
        cdef Py_ssize_t output
        for output in range(self.y.shape[1]):
            miss = self.predictions[node, output] - self.y[row, output]
            squares += miss * miss
        return self.weights[row] * (<double>(squares > 0) if self.classify else squares)


def errors_saved(const int32_t[::1] parent, const Py_ssize_t[::1] ends, Judge judge not None):
    """How much error each split saves the rows that end at `ends`, and their total error."""
    savings = np.zeros(parent.shape[0])
    cdef double[::1] saved = savings
    cdef Py_ssize_t row, node
    cdef double below, here, total = 0
    with nogil:
        for row in range(ends.shape[0]):
            node = ends[row]
            below = judge.error(node, row)
            total += below
            while node:
                node = parent[node]
                here = judge.error(node, row)
                saved[node] += here - below
                below = here
    return savings, total


@cython.final
cdef class RowReader:
    """Gives one row at a time of a C-ordered array or a CSR matrix, as a dense row."""

    cdef const double[:, ::1] dense
    cdef const Py_ssize_t[::1] starts
    cdef const Py_ssize_t[::1] columns
    cdef const double[::1] stored
    cdef double[::1] spread_out  # holds the sparse row that was read last
    cdef Py_ssize_t last
    cdef bint is_dense

    def __init__(self, X):
        self.is_dense = isinstance(X, np.ndarray)
        if self.is_dense:
            self.dense = X
        else:
            self.starts, self.columns = X.indptr.astype(np.intp), X.indices.astype(np.intp)
            self.stored, self.spread_out = X.data, np.zeros(X.shape[1])

    cdef inline const double* read(self, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t cell
        if self.is_dense:
            return &self.dense[row, 0]
        for cell in range(self.starts[self.last], self.starts[self.last + 1]):
            self.spread_out[self.columns[cell]] = 0
        for cell in range(self.starts[row], self.starts[row + 1]):
            self.spread_out[self.columns[cell]] = self.stored[cell]
        self.last = row
        return &self.spread_out[0]


def errors_added(
    tree, X, const Py_ssize_t[::1] rows, const Py_ssize_t[::1] donors, Judge judge not None
):
    """For each feature, how much error `rows` gain when they take its value from `donors`.

    A row keeps its own path until the donor's value first sends it another way, so only the
    rest is walked again, and the work does not grow with the number of features.
    """
    cdef TreeView view
    view.nodes, view.subsets = <Node*>address_of(tree.nodes), <int32_t*>address_of(tree.subsets)
    costs = np.zeros(tree.n_features)
    cdef double[::1] added = costs
    cdef Py_ssize_t[::1] last_turned = np.full(tree.n_features, -1, np.intp)
    cdef int32_t[::1] turned = np.empty(tree.n_features, np.int32)
    cdef RowReader own_rows = RowReader(X), donor_rows = RowReader(X)
    cdef const double* own
    cdef const double* donor
    cdef Py_ssize_t at, turn, n_turned
    cdef int32_t node, child, other, feature
    cdef double own_error
    with nogil:
        for at in range(rows.shape[0]):
            own, donor = own_rows.read(rows[at]), donor_rows.read(donors[at])
            node = n_turned = 0
            while True:
                feature = feature_of(&view.nodes[node])
                child, other = next_node(&view, node, own), next_node(&view, node, donor)
                if other != child and last_turned[feature] != at:
                    last_turned[feature], turned[n_turned] = at, feature
                    n_turned += 1
                    other = end_with(&view, other, own, donor, feature)
                    added[feature] += judge.error(other, rows[at])
                if child == node:
                    break
                node = child
            own_error = judge.error(node, rows[at])
            for turn in range(n_turned):
                added[turned[turn]] -= own_error
    return costs


cdef inline int32_t next_node(const TreeView* tree, int32_t node, const double* row) noexcept nogil:
    return step(<AnySplits*>NULL, tree, node, <const char*>row, sizeof(double))


cdef inline int32_t end_with(
    const TreeView* tree, int32_t node, const double* own, const double* donor, uint32_t swapped
) noexcept nogil:
    """Where a row ends, from `node` on, if it has the donor's value for one feature."""
    cdef int32_t previous = -1
    while node != previous:
        previous = node
        node = next_node(tree, node, donor if feature_of(&tree.nodes[node]) == swapped else own)
    return node
