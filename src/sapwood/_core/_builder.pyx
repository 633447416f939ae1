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
from sapwood._core._memory cimport Buffer, Slabs, extend
from sapwood._core._node cimport (
    GOES_LEFT,
    GOES_RIGHT,
    SAW_MISSING,
    THRESHOLD,
    Node,
    Stats,
    branches_of,
    gains_enough,
    is_subset,
    leaf_at,
    test_of,
)
from sapwood._core._random cimport CHILD_SEED, draw

from sapwood._core._node import NODE, SHARE, STATS

cdef object FLOAT64 = np.dtype(np.float64), INT32 = np.dtype(np.int32), UINT32 = np.dtype(np.uint32)


cdef class Splitter:
    """Keeps a tree's rows in order and finds splits. `_splitter.pyx` fills these in."""

    cdef Py_ssize_t start_tree(self, const double* weights, const int32_t* counts) except -1 nogil:
        """Weigh the rows, and return how many take part. Either array may be NULL."""

    cdef void measure(self, const Bud* bud, Measures* measures) noexcept nogil:
        """Describe a node that has rows."""

    cdef int search(self, Bud* bud) except -1 nogil:
        """Set the best split of the impure node last measured, and return whether it has one."""

    cdef const int32_t* divide_rows(
        self, Bud* bud, const int32_t* subset
    ) except NULL nogil:
        """Group a bud's rows by child, fix its threshold, and return the groups' bounds."""

    cdef int prepare_children(self, const Bud* bud) except -1 nogil:
        """Finish the last division, before any of its children is searched."""


cdef struct Output:
    Buffer nodes
    Buffer stats
    Buffer values
    Buffer shares
    Buffer share_start
    Buffer subsets


@cython.final
cdef class Builder:
    """Grows trees one after another. `finish` copies out the last one."""

    cdef public Splitter splitter
    cdef Output tree
    cdef Slabs slabs
    cdef Buffer buds, heap
    cdef Py_ssize_t max_depth, min_rows, max_leaves, n_values
    cdef double min_gain

    def __init__(self, Splitter splitter not None, rules):
        self.splitter, self.n_values, self.slabs = splitter, splitter.n_values, Slabs()
        self.max_depth = min(rules.max_depth or INT32_MAX, INT32_MAX)
        self.min_rows = min(max(rules.min_samples_split, 2 * rules.min_samples_leaf), INT32_MAX)
        self.max_leaves = min(rules.max_leaf_nodes or 0, INT32_MAX)
        self.min_gain = rules.min_impurity_decrease

    def __dealloc__(self):
        cdef size_t i
        for i in range(sizeof(Output) // sizeof(Buffer)):
            free((<Buffer*>&self.tree)[i].data)
        free(self.buds.data)
        free(self.heap.data)

    def grow(self, uint64_t seed, const double[::1] weights, const int32_t[::1] counts):
        """Grow a tree. `weights` and `counts` have an entry for each row, or are None."""
        cdef const double* row_weights = NULL if weights is None else <double*>&weights[0]
        cdef const int32_t* row_counts = NULL if counts is None else <int32_t*>&counts[0]
        cdef Bud root
        cdef size_t i
        for i in range(sizeof(Output) // sizeof(Buffer)):
            (<Buffer*>&self.tree)[i].used = 0
        self.buds.used = self.heap.used = 0
        root.seed, root.start, root.depth, root.lower, root.upper = seed, 0, 0, -INFINITY, INFINITY
        with nogil:
            root.end = self.splitter.start_tree(row_weights, row_counts)
            if not self.n_values:
                self.end_shares()
            if self.add_node(&root):
                self.search(&root)
            if self.max_leaves:
                self.grow_best_first()
            else:
                self.grow_depth_first()

    def finish(self):
        """The arrays of the tree last grown."""
        nodes = self.slabs.copy(&self.tree.nodes, NODE)
        return (
            nodes,
            self.slabs.copy(&self.tree.stats, STATS),
            self.slabs.copy(&self.tree.values, FLOAT64).reshape(len(nodes), self.n_values),
            self.slabs.copy(&self.tree.shares, SHARE),
            self.slabs.copy(&self.tree.share_start, UINT32),
            self.slabs.copy(&self.tree.subsets, INT32),
        )

    cdef int grow_depth_first(self) except -1 nogil:
        cdef Py_ssize_t first, last
        while self.n_buds():
            first = self.n_buds() - 1
            self.buds.used -= sizeof(Bud)
            self.expand(self.bud(first)[0])
            last = self.n_buds() - 1
            while first < last:  # puts the leftmost child on top
                self.bud(first)[0], self.bud(last)[0] = self.bud(last)[0], self.bud(first)[0]
                first, last = first + 1, last - 1
        return 0

    cdef int grow_best_first(self) except -1 nogil:
        cdef Py_ssize_t n_leaves = 1, n_queued = 0, n_waiting = 0, n_more, item
        cdef const Bud* bud
        cdef Node node
        while n_leaves < self.max_leaves:
            for item in range(n_queued, self.n_buds()):
                bud = self.bud(item)
                extend(&self.heap, sizeof(Ranked))
                push(<Ranked*>self.heap.data, n_waiting, Ranked(bud.split.gain, bud.depth, bud.start, item))
                n_waiting += 1
            n_queued = self.n_buds()
            if not n_waiting:
                break
            bud = self.bud(pop(<Ranked*>self.heap.data, n_waiting).item)
            n_waiting -= 1
            node = node_of(&bud.split, 0)
            n_more = branches_of(&node) - 1
            if n_leaves + n_more <= self.max_leaves:
                n_leaves += n_more
                self.expand(bud[0])
        return 0

    cdef int expand(self, Bud parent) except -1 nogil:
        """Take a bud's split. Children that can split join the end of `buds`, left to right."""
        cdef const Split* split = &parent.split
        cdef const int32_t* subset = NULL
        if is_subset(split.kind):
            subset = <int32_t*>self.tree.subsets.data + <Py_ssize_t>split.threshold
        cdef const int32_t* bounds = self.splitter.divide_rows(&parent, subset)
        cdef Node node = node_of(split, self.n_nodes())
        cdef bint prepared = False
        cdef int32_t branch
        cdef Bud child
        child.depth = parent.depth + 1
        for branch in range(branches_of(&node)):
            child.start, child.end = bounds[branch], bounds[branch + 1]
            if child.start == child.end:
                self.add_empty_node(parent.node)
                continue
            self.inherit_bounds(&child, &parent, branch)
            if self.add_node(&child):
                if not prepared:
                    self.splitter.prepare_children(&parent)
                    prepared = True
                child.seed = draw(parent.seed, CHILD_SEED, branch)
                self.search(&child)

        cdef Stats* stats = <Stats*>self.tree.stats.data
        if split.kind == THRESHOLD and split.missing == GOES_RIGHT and not split.notes & SAW_MISSING:
            if stats[node.first_child].weight > stats[node.first_child + 1].weight:
                node.test = test_of(split.feature, THRESHOLD, GOES_LEFT)
        (<Node*>self.tree.nodes.data)[parent.node] = node
        stats += parent.node
        stats.gain, stats.margin, stats.notes = split.gain, split.margin, split.notes
        return 0

    cdef inline void inherit_bounds(self, Bud* child, const Bud* parent, int branch) noexcept nogil:
        child.lower, child.upper = parent.lower, parent.upper
        if self.splitter.monotonic == NULL or not self.splitter.monotonic[parent.split.feature]:
            return
        if (self.splitter.monotonic[parent.split.feature] > 0) == (branch == 0):
            child.upper = parent.split.middle
        else:
            child.lower = parent.split.middle

    cdef inline int add_node(self, Bud* bud) except -1 nogil:
        """Append a leaf for these rows, and return whether the limits let it split."""
        cdef Measures measures
        cdef int32_t n_rows = bud.end - bud.start
        self.splitter.measure(bud, &measures)
        bud.node = self.append(&measures, n_rows)
        return not measures.is_pure and n_rows >= self.min_rows and bud.depth < self.max_depth

    cdef int add_empty_node(self, int32_t parent) except -1 nogil:
        """Append a leaf that predicts as its parent does. Only classifiers have them."""
        cdef const uint32_t* start = <uint32_t*>self.tree.share_start.data + parent
        cdef Measures measures = Measures(0, 0, True, NULL, NULL, start[1] - start[0])
        extend(&self.tree.shares, measures.n_shares * sizeof(Share))  # so that the source stays put
        self.tree.shares.used -= measures.n_shares * sizeof(Share)
        measures.shares = <Share*>self.tree.shares.data + start[0]
        return self.append(&measures, 0)

    cdef inline int32_t append(self, const Measures* measures, int32_t n_rows) except -1 nogil:
        cdef Py_ssize_t i, node = self.n_nodes()
        cdef double* values
        cdef Share* shares
        if node == INT32_MAX:
            raise ValueError("A tree is limited to 2**31 - 1 nodes. Limit its depth or leaves.")
        (<Node*>extend(&self.tree.nodes, sizeof(Node)))[0] = leaf_at(node)
        (<Stats*>extend(&self.tree.stats, sizeof(Stats)))[0] = Stats(
            measures.weight, measures.impurity, 0, n_rows, 0, 0
        )
        if self.n_values:
            values = <double*>extend(&self.tree.values, self.n_values * sizeof(double))
            values[0] = measures.values[0]
            for i in range(1, self.n_values):
                values[i] = measures.values[i]
        else:
            shares = <Share*>extend(&self.tree.shares, measures.n_shares * sizeof(Share))
            for i in range(measures.n_shares):
                shares[i] = measures.shares[i]
            self.end_shares()
        return node

    cdef inline int end_shares(self) except -1 nogil:
        cdef size_t n_shares = self.tree.shares.used // sizeof(Share)
        if n_shares > UINT32_MAX:
            raise ValueError("A tree is limited to 2**32 class shares. Limit its depth or leaves.")
        (<uint32_t*>extend(&self.tree.share_start, sizeof(uint32_t)))[0] = n_shares
        return 0

    cdef inline int search(self, Bud* bud) except -1 nogil:
        """Add the node last measured to `buds` if it has a split that gains enough."""
        cdef size_t size
        if not self.splitter.search(bud):
            return 0
        if not gains_enough(bud.split.gain, self.min_gain):
            return 0
        if is_subset(bud.split.kind):
            bud.split.threshold = self.tree.subsets.used // sizeof(int32_t)
            size = (1 + self.splitter.subset[0]) * sizeof(int32_t)
            memcpy(extend(&self.tree.subsets, size), self.splitter.subset, size)
        (<Bud*>extend(&self.buds, sizeof(Bud)))[0] = bud[0]
        return 0

    cdef inline Py_ssize_t n_nodes(self) noexcept nogil:
        return self.tree.nodes.used // sizeof(Node)

    cdef inline Py_ssize_t n_buds(self) noexcept nogil:
        return self.buds.used // sizeof(Bud)

    cdef inline Bud* bud(self, Py_ssize_t index) noexcept nogil:
        return <Bud*>self.buds.data + index


cdef inline Node node_of(const Split* split, int32_t first_child) noexcept nogil:
    return Node(split.threshold, first_child, test_of(split.feature, split.kind, split.missing))
