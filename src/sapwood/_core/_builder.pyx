"""Grows a tree into one array of nodes, depth-first or best-first.

Each new node is measured and searched at once. If it has a split worth taking it joins the
frontier as a bud. `expand` takes a split and appends its children side by side. The two builders
differ only in the frontier: a stack, or a heap by gain.

Most nodes of a full tree are twigs, with too few rows to fill a vector. So the depth-first builder
grows one bough of a few thousand rows at a time, apart from the tree. It lets the bough's twigs
wait, has them measured and searched several at once, and then grafts the bough on in order.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, int32_t, uint32_t, uint64_t
from libc.stdlib cimport free

from sapwood._core._bud cimport MAX_TWIGS, Bud, Measure, Range, Site, Split
from sapwood._core._draft cimport (
    Draft, Sizes, append_nodes, append_subset, copy_shares, free_draft, nodes_of, reserve_nodes,
    send_missing_to_heavier, set_leaf, set_shares, set_values, stats_of, subset_at,
)
from sapwood._core._graft cimport graft
from sapwood._core._heap cimport Ranked, pop, push
from sapwood._core._memory cimport Buffer, reserve, to_array
from sapwood._core._node cimport Node, Stats, branches_of, gains_enough, is_subset, test_of
from sapwood._core._random cimport CHILD_SEED, draw
from sapwood._core._twig_queue cimport TwigQueue, open_queue, put_twig, take_twigs

from sapwood._core._node import NODE, SHARE, STATS

cdef enum:
    NO_NODE = -1       # marks a bud that is not to be expanded
    BOUGH_ROWS = 2048  # enough twigs to fill the lanes, and few enough to stay in the cache

cdef object FLOAT64 = np.dtype(np.float64), INT32 = np.dtype(np.int32), UINT32 = np.dtype(np.uint32)


cdef class Splitter:
    """Keeps a tree's rows in order and finds splits. `_splitter.pyx` fills these in."""

    cdef Py_ssize_t start_tree(self, const double* weights, const int32_t* counts) except -1 nogil:
        """Weigh the rows, and return how many take part. Either array may be NULL."""

    cdef void measure(self, const Bud* bud, Measure* measure) noexcept nogil:
        """Measure a node that has rows."""

    cdef int search(self, Bud* bud) except -1 nogil:
        """Set the best split of the impure node last measured, and return whether it has one."""

    cdef void measure_twigs(
        self, const Site* twigs, Py_ssize_t count, Measure* measures
    ) noexcept nogil:
        """Take up to `n_lanes` twigs in hand, and measure them unless `measures` is NULL."""

    cdef int split_twigs(
        self, const Site* twigs, Py_ssize_t count, int wanted, Split* splits, int32_t* cuts
    ) except -1 nogil:
        """Search and divide the twigs in hand whose bits are `wanted`, and return those that split.

        `cuts` gets the places at which their right sides start.
        """

    cdef const int32_t* divide_rows(self, Bud* bud, const int32_t* subset) except NULL nogil:
        """Group a node's rows by child, fix its threshold, and return the groups' bounds."""


@cython.final
cdef class Builder:
    """Grows trees one after another."""

    cdef Splitter splitter
    cdef Draft tree, bough
    cdef Draft* draft  # the one that is growing
    cdef TwigQueue twigs
    cdef Buffer buds, scratch
    cdef Py_ssize_t n_buds
    cdef Py_ssize_t twig_rows  # the splitter's within a bough, and otherwise 0
    cdef Py_ssize_t max_depth, min_rows, max_leaves
    cdef double min_gain

    def __init__(self, Splitter splitter not None, rules):
        self.splitter = splitter
        self.tree.n_values = self.bough.n_values = splitter.n_values
        self.max_depth = min(rules.max_depth or INT32_MAX, INT32_MAX)
        self.min_rows = min(max(rules.min_samples_split, 2 * rules.min_samples_leaf), INT32_MAX)
        self.max_leaves = min(rules.max_leaf_nodes or 0, INT32_MAX)
        self.min_gain = rules.min_impurity_decrease

    def __dealloc__(self):
        free_draft(&self.tree)
        free_draft(&self.bough)
        free(self.twigs.memory.data)
        free(self.buds.data)
        free(self.scratch.data)

    def grow(self, uint64_t seed, const double[::1] weights, const int32_t[::1] counts):
        """Grow a tree. `weights` and `counts` have an entry for each row, or are None."""
        cdef const double* row_weights = NULL if weights is None else <double*>&weights[0]
        cdef const int32_t* row_counts = NULL if counts is None else <int32_t*>&counts[0]
        cdef Py_ssize_t n_rows
        cdef Bud* root
        self.draft, self.tree.used, self.n_buds, self.twig_rows = &self.tree, Sizes(0, 0, 0), 0, 0
        with nogil:
            n_rows = self.splitter.start_tree(row_weights, row_counts)
            reserve_nodes(&self.tree, min(2 * n_rows, 1 << 20))  # unused pages cost nothing
            root = self.push_buds(1)
            root.site = Site(seed, 0, n_rows, append_nodes(&self.tree, 1), 0)
            root.allowed, root.is_twig = Range(-INFINITY, INFINITY), False
            root.parent_rows = INT32_MAX
            self.examine(root)
            if self.max_leaves:
                self.grow_best_first()
            else:
                self.grow_depth_first(0)

    def finish(self):
        """Hand over the arrays of the tree just grown."""
        cdef Draft* d = &self.tree
        cdef Py_ssize_t n = d.used.nodes
        d.capacity = 0
        if not d.n_values:
            (<uint32_t*>d.share_start.data)[n] = d.used.shares
        return (
            to_array(&d.nodes, n, NODE),
            to_array(&d.stats, n, STATS),
            to_array(&d.values, n * d.n_values, FLOAT64).reshape(n, d.n_values),
            to_array(&d.shares, d.used.shares, SHARE),
            to_array(&d.share_start, 0 if d.n_values else n + 1, UINT32),
            to_array(&d.subsets, d.used.subset_words, INT32),
        )

    cdef int grow_depth_first(self, Py_ssize_t n_kept) except -1 nogil:
        """Expand the buds above the first `n_kept`, and all that come of them."""
        cdef Bud bud
        cdef bint may_start
        while self.n_buds > n_kept:
            self.n_buds -= 1
            if self.bud(self.n_buds).site.node == NO_NODE:
                continue
            bud = self.bud(self.n_buds)[0]
            may_start = self.splitter.twig_rows and self.draft == &self.tree
            if may_start and bud.site.end - bud.site.start <= BOUGH_ROWS:
                self.grow_bough(&bud)
            else:
                self.expand(&bud)
        return 0

    cdef int grow_best_first(self) except -1 nogil:
        cdef Py_ssize_t n_leaves = 1, n_queued = 0, n_waiting = 0, n_more, item
        cdef Bud bud
        cdef Ranked entry
        while n_leaves < self.max_leaves:
            for item in range(n_queued, self.n_buds):
                bud = self.bud(item)[0]
                if bud.site.node != NO_NODE:
                    reserve(&self.scratch, (n_waiting + 1) * sizeof(Ranked))
                    entry = Ranked(bud.split.gain, bud.site.depth, bud.site.start, item)
                    push(<Ranked*>self.scratch.data, n_waiting, entry)
                    n_waiting += 1
            n_queued = self.n_buds
            if not n_waiting:
                break
            bud = self.bud(pop(<Ranked*>self.scratch.data, n_waiting).item)[0]
            n_more, n_waiting = count_branches(&bud.split) - 1, n_waiting - 1
            if n_leaves + n_more <= self.max_leaves:
                n_leaves += n_more
                self.expand(&bud)
        return 0

    cdef int grow_bough(self, Bud* bud) except -1 nogil:
        """Grow all that comes of a bud in `bough`, whose root is a copy of its node."""
        cdef int32_t stem = bud.site.node
        cdef Py_ssize_t n_kept = self.n_buds
        cdef double threshold = bud.split.threshold
        self.draft, self.twig_rows = &self.bough, self.splitter.twig_rows
        self.bough.used = Sizes(0, 0, 0)
        reserve_nodes(&self.bough, 2 * (bud.site.end - bud.site.start))
        open_queue(&self.twigs, bud.site.end - bud.site.start, self.twig_rows)
        bud.site.node = append_nodes(&self.bough, 1)
        stats_of(&self.bough)[0] = stats_of(&self.tree)[stem]
        if is_subset(bud.split.kind):
            bud.split.threshold = append_subset(&self.bough, subset_at(&self.tree, threshold))
        self.expand(bud)
        self.grow_depth_first(n_kept)
        self.grow_twigs()
        send_missing_to_heavier(&self.bough, 0, self.bough.used.nodes)
        graft(&self.tree, stem, &self.bough, &self.scratch)
        if is_subset(bud.split.kind):
            nodes_of(&self.tree)[stem].threshold = threshold
        self.draft, self.twig_rows = &self.tree, 0
        return 0

    cdef int grow_twigs(self) except -1 nogil:
        """Measure the waiting twigs, and split those that may be once they fill the lanes."""
        cdef Site twigs[MAX_TWIGS]
        cdef Site ready[2 * MAX_TWIGS]
        cdef Measure measures[MAX_TWIGS]
        cdef Py_ssize_t i, n_before, count = 1, n_ready = 0, n_lanes = self.splitter.n_lanes
        cdef int may_split, wanted
        while count or n_ready:
            count, n_before, wanted = take_twigs(&self.twigs, twigs, n_lanes), n_ready, 0
            if count:
                self.splitter.measure_twigs(twigs, count, measures)
            for i in range(count):
                may_split = self.record(&twigs[i], &measures[i])
                if measures[i].is_awkward and may_split:
                    self.grow_alone(&twigs[i])
                    continue
                ready[n_ready], n_ready = twigs[i], n_ready + may_split
                wanted |= may_split << i
            if 8 * (n_ready - n_before) >= 7 * n_lanes:  # an idle lane costs less than regrouping
                self.split_twigs(twigs, count, wanted)
                n_ready = n_before
            elif n_ready >= n_lanes or n_ready and not count:
                count = min(n_ready, n_lanes)
                n_ready -= count
                self.splitter.measure_twigs(ready + n_ready, count, NULL)
                self.split_twigs(ready + n_ready, count, (1 << count) - 1)
        return 0

    cdef int split_twigs(self, const Site* twigs, Py_ssize_t count, int wanted) except -1 nogil:
        cdef Split splits[MAX_TWIGS]
        cdef int32_t cuts[MAX_TWIGS]
        cdef Py_ssize_t i
        cdef int32_t left
        wanted = self.splitter.split_twigs(twigs, count, wanted, splits, cuts)
        for i in range(count):
            if wanted >> i & 1 and self.accept(&splits[i], self.splitter.subsets[i]):
                left = self.branch_out(twigs[i].node, &splits[i], 2)
                put_twig(&self.twigs, child_of(&twigs[i], left, 0, twigs[i].start, cuts[i]))
                put_twig(&self.twigs, child_of(&twigs[i], left, 1, cuts[i], twigs[i].end))
        return 0

    cdef int grow_alone(self, const Site* twig) except -1 nogil:
        """Split an awkward twig as any other node."""
        cdef Py_ssize_t n_kept = self.n_buds
        cdef Bud* bud = self.push_buds(1)
        bud.site, bud.allowed, bud.is_twig = twig[0], Range(-INFINITY, INFINITY), True
        bud.parent_rows = 0
        self.examine(bud)
        return self.grow_depth_first(n_kept)

    cdef int expand(self, Bud* parent) except -1 nogil:
        """Take a split. Its children join the end of `buds`, the leftmost last."""
        cdef Split* split = &parent.split
        cdef const int32_t* subset = NULL
        if is_subset(split.kind):
            subset = subset_at(self.draft, split.threshold)
        cdef const int32_t* bounds = self.splitter.divide_rows(parent, subset)
        cdef int32_t branch, n_branches = count_branches(split)
        cdef int32_t first_child = self.branch_out(parent.site.node, split, n_branches)
        cdef Range left = parent.allowed, right = parent.allowed
        if self.splitter.monotonic != NULL:
            narrow(&left, &right, self.splitter.monotonic[split.feature], split.middle)
        cdef Bud* bud = self.push_buds(n_branches)
        cdef Site child
        for branch in range(n_branches):
            child = child_of(&parent.site, first_child, branch, bounds[branch], bounds[branch + 1])
            bud.site.node = NO_NODE
            if child.start == child.end:  # only a classifier has such a leaf
                set_leaf(self.draft, child.node, 0, 0, 0)
                copy_shares(self.draft, child.node, self.draft, parent.site.node)
            elif child.end - child.start <= self.twig_rows:
                put_twig(&self.twigs, child)
            else:
                bud.site, bud.allowed, bud.is_twig = child, right if branch else left, False
                bud.parent_rows = parent.site.end - parent.site.start
                self.examine(bud)
            bud -= 1
        if self.draft == &self.tree:
            send_missing_to_heavier(&self.tree, parent.site.node, parent.site.node + 1)
        return 0

    cdef inline int32_t branch_out(
        self, int32_t node, const Split* split, int32_t n_branches
    ) except -1 nogil:
        """Turn a leaf into a split, and return its first child."""
        cdef int32_t first_child = append_nodes(self.draft, n_branches)
        cdef Stats* stats = stats_of(self.draft) + node
        nodes_of(self.draft)[node] = node_of(split, first_child)
        stats.gain, stats.margin, stats.notes = split.gain, split.margin, split.notes
        return first_child

    cdef int examine(self, Bud* bud) except -1 nogil:
        """Make a node a leaf. It stays a bud if the limits allow a split, and one gains enough."""
        cdef Measure measure
        self.splitter.measure(bud, &measure)
        if not (
            self.record(&bud.site, &measure)
            and self.splitter.search(bud)
            and self.accept(&bud.split, self.splitter.subsets[0])
        ):
            bud.site.node = NO_NODE
        return 0

    cdef inline int record(self, const Site* site, const Measure* measure) except -1 nogil:
        """Write a leaf, and return whether the limits let it split."""
        cdef int32_t n_rows = site.end - site.start
        set_leaf(self.draft, site.node, n_rows, measure.weight, measure.impurity)
        if self.draft.n_values:
            set_values(self.draft, site.node, measure.values)
        else:
            set_shares(self.draft, site.node, measure.shares, measure.n_shares)
        return (not measure.is_pure) & (n_rows >= self.min_rows) & (site.depth < self.max_depth)

    cdef inline int accept(self, Split* split, const int32_t* subset) except -1 nogil:
        if self.min_gain and not gains_enough(split.gain, self.min_gain):
            return False
        if is_subset(split.kind):
            split.threshold = append_subset(self.draft, subset)
        return True

    cdef inline Bud* push_buds(self, Py_ssize_t count) except NULL nogil:
        """Add room to the frontier, and return its last place."""
        self.n_buds += count
        reserve(&self.buds, self.n_buds * sizeof(Bud))
        return self.bud(self.n_buds - 1)

    cdef inline Bud* bud(self, Py_ssize_t index) noexcept nogil:
        return <Bud*>self.buds.data + index


cdef inline void narrow(Range* left, Range* right, int direction, double middle) noexcept nogil:
    if direction > 0:
        left.upper = right.lower = middle
    elif direction < 0:
        left.lower = right.upper = middle


cdef inline Site child_of(
    const Site* parent, int32_t first_child, int32_t branch, int32_t start, int32_t end
) noexcept nogil:
    cdef uint64_t seed = draw(parent.seed, CHILD_SEED, branch)
    return Site(seed, start, end, first_child + branch, parent.depth + 1)


cdef inline int32_t count_branches(const Split* split) noexcept nogil:
    cdef Node node = node_of(split, 0)
    return branches_of(&node)


cdef inline Node node_of(const Split* split, int32_t first_child) noexcept nogil:
    return Node(split.threshold, first_child, test_of(split.feature, split.kind, split.missing))
