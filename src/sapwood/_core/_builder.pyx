"""Grows a tree into one array of nodes, depth-first or best-first.

Each new node is measured and searched at once. If it has a split worth taking it joins the
frontier as a bud. `expand` takes a bud's split and appends its children side by side. The two
builders differ only in the frontier: a stack, or a heap by gain.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, UINT32_MAX
from libc.stdlib cimport free
from libc.string cimport memcpy

from sapwood._core._heap cimport Ranked, pop, push
from sapwood._core._memory cimport Buffer, reserve, to_array
from sapwood._core._node cimport (
    GOES_LEFT, GOES_RIGHT, SAW_MISSING, THRESHOLD, Node, Stats, branches_of, gains_enough,
    is_subset, leaf_at, test_of,
)
from sapwood._core._random cimport CHILD_SEED, draw

from sapwood._core._node import NODE, SHARE, STATS

cdef enum:
    NO_NODE = -1  # marks a bud that turned out to be a leaf

cdef object FLOAT64 = np.dtype(np.float64), INT32 = np.dtype(np.int32), UINT32 = np.dtype(np.uint32)


cdef class Splitter:
    """Keeps a tree's rows in order and finds splits. `_splitter.pyx` fills these in."""

    cdef Py_ssize_t start_tree(self, const double* weights, const int32_t* counts) except -1 nogil:
        """Weigh the rows, and return how many take part. Either array may be NULL."""

    cdef bint measure(self, const Bud* bud, Stats* stats) noexcept nogil:
        """Set the weight and impurity of a node that has rows, and return whether it is pure."""

    cdef int search(self, Bud* bud) except -1 nogil:
        """Set the best split of the impure node last measured, and return whether it has one."""

    cdef const int32_t* divide_rows(
        self, Bud* bud, const int32_t* subset
    ) except NULL nogil:
        """Group a bud's rows by child, fix its threshold, and return the groups' bounds."""


@cython.final
cdef class Builder:
    """Grows trees one after another."""

    cdef Splitter splitter
    cdef Buffer nodes, stats, values, shares, share_start, subsets, buds, heap
    cdef Py_ssize_t n_nodes, n_shares, n_subset_words, n_buds, capacity
    cdef Py_ssize_t max_depth, min_rows, max_leaves, n_values
    cdef double min_gain

    def __init__(self, Splitter splitter not None, rules):
        self.splitter, self.n_values = splitter, splitter.n_values
        self.max_depth = min(rules.max_depth or INT32_MAX, INT32_MAX)
        self.min_rows = min(max(rules.min_samples_split, 2 * rules.min_samples_leaf), INT32_MAX)
        self.max_leaves = min(rules.max_leaf_nodes or 0, INT32_MAX)
        self.min_gain = rules.min_impurity_decrease

    def __dealloc__(self):
        free(self.nodes.data)
        free(self.stats.data)
        free(self.values.data)
        free(self.shares.data)
        free(self.share_start.data)
        free(self.subsets.data)
        free(self.buds.data)
        free(self.heap.data)

    def grow(self, uint64_t seed, const double[::1] weights, const int32_t[::1] counts):
        """Grow a tree. `weights` and `counts` have an entry for each row, or are None."""
        cdef const double* row_weights = NULL if weights is None else <double*>&weights[0]
        cdef const int32_t* row_counts = NULL if counts is None else <int32_t*>&counts[0]
        self.n_nodes = self.n_shares = self.n_subset_words = self.n_buds = 0
        cdef Py_ssize_t n_rows
        cdef Bud* root
        with nogil:
            n_rows = self.splitter.start_tree(row_weights, row_counts)
            self.reserve_nodes(min(2 * n_rows, 1 << 20))  # pages that stay unused cost nothing
            self.make_room(1)
            root = self.bud(0)
            root.start, root.end, root.depth = 0, n_rows, 0
            root.seed, root.allowed = seed, Range(-INFINITY, INFINITY)
            self.add_node(root)
            if self.max_leaves:
                self.grow_best_first()
            else:
                self.grow_depth_first()

    def finish(self, bint is_last):
        """The arrays of the tree just grown."""
        cdef Py_ssize_t n = self.n_nodes
        if is_last:
            self.capacity = 0
        return (
            to_array(&self.nodes, n, NODE, is_last),
            to_array(&self.stats, n, STATS, is_last),
            to_array(&self.values, n * self.n_values, FLOAT64, is_last).reshape(n, self.n_values),
            to_array(&self.shares, self.n_shares, SHARE, is_last),
            to_array(&self.share_start, 0 if self.n_values else n + 1, UINT32, is_last),
            to_array(&self.subsets, self.n_subset_words, INT32, is_last),
        )

    cdef int grow_depth_first(self) except -1 nogil:
        while self.n_buds:
            self.n_buds -= 1
            if self.bud(self.n_buds).node != NO_NODE:
                self.expand(self.n_buds)
        return 0

    cdef int grow_best_first(self) except -1 nogil:
        cdef Py_ssize_t n_leaves = 1, n_queued = 0, n_waiting = 0, n_more, item
        cdef const Bud* bud
        cdef Node node
        cdef Ranked entry
        while n_leaves < self.max_leaves:
            for item in range(n_queued, self.n_buds):
                bud = self.bud(item)
                if bud.node != NO_NODE:
                    reserve(&self.heap, (n_waiting + 1) * sizeof(Ranked))
                    entry = Ranked(bud.split.gain, bud.depth, bud.start, item)
                    push(<Ranked*>self.heap.data, n_waiting, entry)
                    n_waiting += 1
            n_queued = self.n_buds
            if not n_waiting:
                break
            item, n_waiting = pop(<Ranked*>self.heap.data, n_waiting).item, n_waiting - 1
            node = node_of(&self.bud(item).split, 0)
            n_more = branches_of(&node) - 1
            if n_leaves + n_more <= self.max_leaves:
                n_leaves += n_more
                self.expand(item)
        return 0

    cdef int expand(self, Py_ssize_t index) except -1 nogil:
        """Take a bud's split. Its children join the end of `buds`, the leftmost last."""
        cdef Bud* bud = self.bud(index)
        cdef const int32_t* subset = NULL
        if is_subset(bud.split.kind):
            subset = <int32_t*>self.subsets.data + <Py_ssize_t>bud.split.threshold
        cdef const int32_t* bounds = self.splitter.divide_rows(bud, subset)
        cdef int32_t branch, parent = bud.node, first_child = self.n_nodes, depth = bud.depth + 1
        cdef Stats* stats = self.stats_of(parent)
        cdef Node* node = <Node*>self.nodes.data + parent
        node[0] = node_of(&bud.split, first_child)
        stats.gain, stats.margin, stats.notes = bud.split.gain, bud.split.margin, bud.split.notes
        cdef int32_t n_branches = branches_of(node)
        cdef bint follows_weight = node.test == test_of(bud.split.feature, THRESHOLD, GOES_RIGHT)
        follows_weight &= not stats.notes & SAW_MISSING

        # The children may overwrite the bud.
        cdef uint64_t seed = bud.seed
        cdef Range left = bud.allowed, right = bud.allowed
        if self.splitter.monotonic != NULL:
            narrow(&left, &right, self.splitter.monotonic[bud.split.feature], bud.split.middle)
        self.make_room(n_branches)
        for branch in range(n_branches):
            bud = self.bud(self.n_buds - 1 - branch)
            bud.start, bud.end, bud.depth = bounds[branch], bounds[branch + 1], depth
            bud.seed, bud.allowed = draw(seed, CHILD_SEED, branch), right if branch else left
            if bud.start < bud.end:
                self.add_node(bud)
            else:
                self.add_empty_node(bud, parent)

        if follows_weight:  # with no missing value to learn from, they go to the heavier child
            stats, node = self.stats_of(first_child), <Node*>self.nodes.data + parent
            node.test -= (GOES_RIGHT - GOES_LEFT) * (stats[0].weight > stats[1].weight)
        return 0

    cdef inline int make_room(self, Py_ssize_t n_children) except -1 nogil:
        cdef Py_ssize_t n_nodes = self.n_nodes + n_children
        self.n_buds += n_children
        reserve(&self.buds, self.n_buds * sizeof(Bud))
        if n_nodes <= self.capacity:
            return 0
        if n_nodes > INT32_MAX:
            raise ValueError("A tree is limited to 2**31 - 1 nodes. Limit its depth or leaves.")
        return self.reserve_nodes(min(2 * n_nodes, INT32_MAX))

    cdef int reserve_nodes(self, Py_ssize_t n_nodes) except -1 nogil:
        reserve(&self.nodes, n_nodes * sizeof(Node))
        reserve(&self.stats, n_nodes * sizeof(Stats))
        reserve(&self.values, n_nodes * self.n_values * sizeof(double))
        reserve(&self.share_start, 0 if self.n_values else (n_nodes + 1) * sizeof(uint32_t))
        self.capacity = max(self.capacity, n_nodes)
        return 0

    cdef inline int add_node(self, Bud* bud) except -1 nogil:
        """Append a leaf. It stays a bud if the limits allow a split, and one gains enough."""
        cdef int32_t n_rows = bud.end - bud.start, node = self.append_leaf(bud, n_rows)
        cdef bint is_pure = self.splitter.measure(bud, self.stats_of(node))
        cdef double* values = <double*>self.values.data + node * self.n_values
        cdef Py_ssize_t i
        if self.n_values:
            values[0] = self.splitter.values[0]
            for i in range(1, self.n_values):
                values[i] = self.splitter.values[i]
        else:
            self.append_shares(node, self.splitter.shares, self.splitter.n_shares)
        if is_pure or n_rows < self.min_rows or bud.depth >= self.max_depth:
            return 0
        if not self.splitter.search(bud):
            return 0
        if self.min_gain and not gains_enough(bud.split.gain, self.min_gain):
            return 0
        bud.node = node
        return self.append_subset(&bud.split) if is_subset(bud.split.kind) else 0

    cdef int add_empty_node(self, Bud* bud, int32_t parent) except -1 nogil:
        """Append a leaf that predicts as its parent does. Only classifiers have them."""
        cdef const uint32_t* start = <uint32_t*>self.share_start.data + parent
        cdef Py_ssize_t count = start[1] - start[0]
        reserve(&self.shares, (self.n_shares + count) * sizeof(Share))  # so the source stays put
        return self.append_shares(
            self.append_leaf(bud, 0), <Share*>self.shares.data + start[0], count
        )

    cdef inline int32_t append_leaf(self, Bud* bud, int32_t n_rows) noexcept nogil:
        cdef int32_t node = self.n_nodes
        self.n_nodes, bud.node = node + 1, NO_NODE
        (<Node*>self.nodes.data)[node] = leaf_at(node)
        self.stats_of(node)[0] = Stats(0, 0, 0, n_rows, 0, 0)
        return node

    cdef inline int append_shares(
        self, int32_t node, const Share* source, Py_ssize_t count
    ) except -1 nogil:
        cdef Py_ssize_t i, start = self.n_shares
        cdef uint32_t* starts = <uint32_t*>self.share_start.data + node
        if start + count > UINT32_MAX:
            raise ValueError("A tree is limited to 2**32 class shares. Limit its depth or leaves.")
        reserve(&self.shares, (start + count) * sizeof(Share))
        cdef Share* shares = <Share*>self.shares.data + start
        for i in range(count):
            shares[i].share, shares[i].label = source[i].share, source[i].label
        starts[0], starts[1], self.n_shares = start, start + count, start + count
        return 0

    cdef int append_subset(self, Split* split) except -1 nogil:
        cdef Py_ssize_t start = self.n_subset_words, count = 1 + self.splitter.subset[0]
        reserve(&self.subsets, (start + count) * sizeof(int32_t))
        memcpy(<int32_t*>self.subsets.data + start, self.splitter.subset, count * sizeof(int32_t))
        split.threshold, self.n_subset_words = start, start + count
        return 0

    cdef inline Stats* stats_of(self, Py_ssize_t node) noexcept nogil:
        return <Stats*>self.stats.data + node

    cdef inline Bud* bud(self, Py_ssize_t index) noexcept nogil:
        return <Bud*>self.buds.data + index


cdef inline void narrow(Range* left, Range* right, int direction, double middle) noexcept nogil:
    if direction > 0:
        left.upper = right.lower = middle
    elif direction < 0:
        left.lower = right.upper = middle


cdef inline Node node_of(const Split* split, int32_t first_child) noexcept nogil:
    return Node(split.threshold, first_child, test_of(split.feature, split.kind, split.missing))
