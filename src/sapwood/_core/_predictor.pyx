"""Walks rows down trees.

A walk is a chain of dependent loads, so many walkers take turns, one step each, and their loads
overlap. With many rows the walkers are a block of rows in one tree; with few, they are one row
in every tree. A step has no branches, and a walker at a leaf steps on the spot until it is retired.
Where there are enough rows to repay recasting them, they walk as tiles.
"""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t

from sapwood._core._math cimport bit_length
from sapwood._core._memory cimport Arena, address_of
from sapwood._core._node cimport (
    GOES_RIGHT, MULTIWAY, THRESHOLD, Node, Share, Stats, kind_of, missing_of,
)
from sapwood._core.walking.crown cimport Crown, find_crown, grade_crown
from sapwood._core.walking.grades cimport Scale, Span, no_span, scale_for
from sapwood._core.walking.levels cimport count_slots, lay_levels, lay_subsets
from sapwood._core.walking.step cimport WALKERS, AnySplits, Rows, Thresholds, TreeView
from sapwood._core.walking.tile_walk cimport Foresight, plan_fetch, walk_tiles
from sapwood._core.walking.tiles cimport (
    GROUP, LaidTree, Link, Tiles, lay_tiles, lay_tree, mark_sole_labels, sole_label,
)
from sapwood._core.walking.walkers cimport ManyRows, ManyTrees, Walker, touch_rows, walk

cdef enum:
    FEW_ROWS = 8
    NEAR_BYTES = 1 << 19       # so many stay in a core's own cache,
    FAR_BYTES = 1 << 22        # and so many in the shared one,
    CACHED_NODES = 1 << 19     # as does a forest of so many nodes,
    CACHED_FEATURES = 1 << 13  # or a block of rows so long

cdef object asarray = np.asarray, zeros = np.zeros, ndarray = np.ndarray, float64 = np.float64


# One call's working memory and results.
cdef struct Visit:
    Walker* walkers
    uint32_t* chosen    # the walkers' indices
    uint32_t* ends      # by index
    const char* voters  # trees x rows, or NULL if every tree sees every row
    Py_ssize_t voter_stride
    double* sums        # of predictions; if NULL, `leaves` gets the nodes at which rows end
    Py_ssize_t* leaves
    char touched        # keeps the compiler from dropping `touch_rows`

    # Where rows walk as tiles
    Tiles tiles
    LaidTree room       # for one tree; or, if they are kept, for all in a row
    bint keeps_trees    # from block to block
    int64_t laid_twins  # those of the tiles that the kept trees were laid for; at first -1
    Foresight foresight


@cython.final
cdef class Predictor:
    cdef Arena arena
    cdef list arrays  # keeps alive what the views point to
    cdef TreeView* trees
    cdef Crown* crowns  # NULL if rows will never walk as tiles
    cdef Scale* scales  # by feature
    cdef Py_ssize_t* sizes
    cdef Py_ssize_t n_trees, n_features, width, largest, n_nodes
    cdef Py_ssize_t n_steps  # roughly, of one row through all trees
    cdef Py_ssize_t block_rows, tiled_rows  # in a block, as they are and as tiles
    cdef uint32_t* n_slots  # by feature; see levels.pxd
    cdef size_t most_tables, table_bytes  # in one tree
    cdef bint classifies, only_thresholds, is_binary

    def __init__(self, trees):
        cdef TreeView* view
        cdef Py_ssize_t index
        first = trees[0]
        shape = first.n_features, first.class_counts, first.n_outputs
        self.n_trees, self.n_features = len(trees), first.n_features
        self.classifies = len(first.class_counts) > 0
        self.width = sum(first.class_counts) or first.n_outputs
        self.arena, self.arrays, self.only_thresholds, self.is_binary = Arena(), [], True, True
        self.n_slots = <uint32_t*>self.arena.take_zeroed(self.n_features, sizeof(uint32_t))
        self.trees = <TreeView*>self.arena.take(self.n_trees, sizeof(TreeView))
        self.sizes = <Py_ssize_t*>self.arena.take(self.n_trees, sizeof(Py_ssize_t))
        for index, tree in enumerate(trees):
            if (tree.n_features, tree.class_counts, tree.n_outputs) != shape:
                raise ValueError("The trees of a forest must share their features and classes.")
            self.arrays += tree.nodes, tree.subsets, tree.values, tree.shares, tree.share_start
            view, self.sizes[index] = &self.trees[index], len(tree.nodes)
            self.n_nodes += self.sizes[index]
            self.largest = max(self.largest, self.sizes[index])
            view.nodes = <Node*>address_of(tree.nodes)
            view.subsets = <int32_t*>address_of(tree.subsets)
            view.values = <double*>address_of(tree.values)
            view.shares = <Share*>address_of(tree.shares)
            view.share_start = <uint32_t*>address_of(tree.share_start)
            self.survey(view, self.sizes[index])
        for index in range(0 if self.only_thresholds else self.n_features):
            self.table_bytes = max(self.table_bytes, 1 + self.most_tables * self.n_slots[index])
        self.n_steps = self.n_trees * bit_length(self.largest)
        if self.is_binary and self.n_features <= min(3 * self.n_steps, <int>CACHED_FEATURES):
            self.find_crowns(trees)
        self.size_blocks()

    cdef void size_blocks(self) noexcept:
        """Each tree rereads a block unless it stays cached, but each block recasts every tree."""
        cdef Py_ssize_t row_bytes = sizeof(double) * self.n_features
        cdef Py_ssize_t tree_bytes = sizeof(Node) * self.largest
        cdef Py_ssize_t size = max(min(16 * tree_bytes, FAR_BYTES), 3 * tree_bytes, NEAR_BYTES)
        self.tiled_rows = max(size // row_bytes // WALKERS, 1) * WALKERS
        self.block_rows = max(NEAR_BYTES // 2 // row_bytes, WALKERS // 2)

    cdef find_crowns(self, trees):
        cdef Span* spans = <Span*>self.arena.take(self.n_features, sizeof(Span))
        cdef Py_ssize_t i
        self.crowns = <Crown*>self.arena.take(self.n_trees, sizeof(Crown))
        self.scales = <Scale*>self.arena.take(self.n_features, sizeof(Scale))
        for i in range(self.n_features):
            spans[i] = no_span()
        for i, tree in enumerate(trees):
            find_crown(&self.crowns[i], self.trees[i].nodes, <Stats*>address_of(tree.stats), spans)
        for i in range(self.n_features):
            self.scales[i] = scale_for(spans[i])
        for i in range(self.n_trees):
            grade_crown(&self.crowns[i], self.trees[i].nodes, self.scales)

    cdef void survey(self, const TreeView* tree, Py_ssize_t n_nodes) noexcept:
        """Note which kinds of split a tree has."""
        if has_only_thresholds(tree.nodes, n_nodes):
            return
        self.only_thresholds = False
        self.is_binary &= is_binary(tree.nodes, n_nodes)
        self.most_tables = max(self.most_tables, count_slots(tree, n_nodes, self.n_slots))

    def predict(self, X, voters=None):
        cdef Py_ssize_t i, n_rows = self.count_rows(X)
        cdef const unsigned char[:, :] marks
        cdef Visit visit
        means = zeros((n_rows, self.width))
        visit.sums, visit.voters = <double*>address_of(means), NULL
        if voters is None:
            self.visit(X, &visit)
            for i in range(n_rows * self.width):
                visit.sums[i] /= self.n_trees
            return means
        if voters.shape != (self.n_trees, n_rows) or n_rows > 1 and voters.strides[1] != 1:
            raise ValueError("voters must be trees x rows, with each tree's rows contiguous.")
        marks = voters.view(np.uint8)
        visit.voters, visit.voter_stride = <const char*>&marks[0, 0], marks.strides[0]
        self.visit(X, &visit)
        with np.errstate(invalid="ignore"):
            return means / np.count_nonzero(voters, axis=0)[:, np.newaxis]

    def apply(self, X):
        cdef Visit visit
        leaves = zeros((self.count_rows(X), self.n_trees), np.intp)
        visit.sums, visit.voters, visit.leaves = NULL, NULL, <Py_ssize_t*>address_of(leaves)
        self.visit(X, &visit)
        return leaves

    cdef Py_ssize_t count_rows(self, X) except -1:
        shape = getattr(X, "shape", ())
        if len(shape) != 2 or shape[1] != self.n_features:
            raise ValueError(f"X must be an array of rows with {self.n_features} columns.")
        return shape[0]

    cdef int visit(self, X, Visit* visit) except -1:
        cdef Py_ssize_t i, n_walkers = max(self.n_trees, min(X.shape[0], self.block_rows + WALKERS))
        cdef Arena arena = Arena()
        visit.walkers = <Walker*>arena.take(n_walkers, sizeof(Walker) + 2 * sizeof(uint32_t))
        visit.chosen = <uint32_t*>(visit.walkers + n_walkers)
        visit.ends = visit.chosen + n_walkers
        for i in range(n_walkers):
            visit.chosen[i] = i
        if isinstance(X, ndarray):
            return self.visit_dense(asarray(X, float64), visit)
        return self.visit_sparse(X.tocsr(), visit)

    cdef int visit_dense(self, const double[:, :] X, Visit* visit) except -1:
        cdef Py_ssize_t start, n_rows = X.shape[0], size = even_size(n_rows, self.tiled_rows)
        cdef Rows rows
        cdef Arena arena = None
        visit.keeps_trees = (
            n_rows > 2 * self.tiled_rows and self.only_thresholds and self.n_nodes <= CACHED_NODES
        )
        if not self.blocks_pay(n_rows):
            size = 1
        elif self.tiles_pay(n_rows // 2 if visit.keeps_trees else size):
            arena = self.make_room_for_tiles(size, visit)
        else:
            size = self.block_rows
        for start from 0 <= start < n_rows by size:
            rows = Rows(
                <const char*>&X[start, 0], min(size, n_rows - start), X.strides[0], X.strides[1]
            )
            with nogil:
                if arena is not None:
                    self.visit_tiles(rows, start, visit)
                elif rows.count == 1:
                    self.visit_row(rows, start, visit)
                else:
                    self.visit_block(rows, start, visit)
            PyErr_CheckSignals()
        return 0

    cdef bint blocks_pay(self, Py_ssize_t n_rows) noexcept:
        """Past the cache it takes dozens of walkers, rows or else trees, to keep memory busy."""
        cdef bint is_cached = self.n_nodes <= CACHED_NODES
        return n_rows >= FEW_ROWS and (is_cached or n_rows >= min(self.n_trees, 64))

    cdef bint tiles_pay(self, Py_ssize_t n_rows) noexcept:
        """Whether so many rows have enough steps to take to repay recasting them and the trees."""
        return (
            self.crowns != NULL
            and self.largest < (24 if self.only_thresholds else 48) * n_rows
            and self.table_bytes < <size_t>min(1024 * n_rows, 1 << 30)
        )

    cdef Arena make_room_for_tiles(self, Py_ssize_t n_rows, Visit* visit):
        cdef Arena arena = Arena()
        cdef Py_ssize_t n_nodes = self.n_nodes if visit.keeps_trees else self.largest
        visit.tiles.keys = <uint64_t*>arena.take(n_rows + GROUP, 16 * self.n_features)
        visit.tiles.grades = <int16_t*>arena.take(n_rows + WALKERS, 4 * self.n_features)
        visit.room.thresholds = <uint64_t*>arena.take(n_nodes, sizeof(uint64_t))
        visit.room.links = <Link*>arena.take(n_nodes, sizeof(Link))
        if not self.only_thresholds:
            visit.room.masks = <uint32_t*>arena.take(2 * n_nodes + 1, sizeof(uint32_t))
            visit.room.sides = <uint8_t*>arena.take(self.table_bytes, sizeof(uint8_t))
        visit.laid_twins, visit.foresight.blind_steps = -1, bit_length(self.sizes[0]) // 2
        visit.foresight.fetches_keys = 8 * n_rows * self.n_features > NEAR_BYTES
        return arena

    cdef void visit_tiles(self, Rows rows, Py_ssize_t start, Visit* visit) noexcept nogil:
        cdef LaidTree laid = visit.room
        cdef Py_ssize_t tree, size
        lay_tiles(&visit.tiles, rows, self.n_features, self.scales, False)
        if not self.only_thresholds:
            lay_levels(&visit.tiles, rows, self.n_features, self.n_slots)
        for tree in range(self.n_trees):
            size = self.sizes[tree]
            if visit.keeps_trees and visit.laid_twins == visit.tiles.twins:
                # The next one follows, and is about as large.
                visit.foresight.fetches[0] = plan_fetch(laid.links + size, 8 * size, rows.count)
                visit.foresight.fetches[1] = plan_fetch(
                    laid.thresholds + size, 8 * size, rows.count
                )
            else:
                self.lay(tree, &laid, visit)
                self.plan_fetches(&visit.foresight, (tree + 1) % self.n_trees, rows.count)
            self.visit_laid(tree, laid, start, rows.count, visit)
            if visit.keeps_trees:
                laid.thresholds, laid.links = laid.thresholds + size, laid.links + size
        visit.laid_twins = visit.tiles.twins

    cdef void lay(self, Py_ssize_t tree, LaidTree* laid, const Visit* visit) noexcept nogil:
        lay_tree(laid, self.trees[tree].nodes, self.sizes[tree], visit.tiles.twins)
        if not self.only_thresholds:
            lay_subsets(laid, &self.trees[tree], self.sizes[tree], self.n_slots)
        if self.classifies and visit.sums != NULL and visit.voters == NULL:
            mark_sole_labels(laid, &self.trees[tree], self.sizes[tree])

    cdef void plan_fetches(self, Foresight* f, Py_ssize_t tree, size_t n_rows) noexcept nogil:
        cdef const TreeView* view = &self.trees[tree]
        cdef size_t n_nodes = self.sizes[tree]
        f.fetches[0] = plan_fetch(view.nodes, n_nodes * sizeof(Node), n_rows)
        if self.classifies:
            f.fetches[1] = plan_fetch(
                view.shares, view.share_start[n_nodes] * sizeof(Share), n_rows
            )
        else:
            f.fetches[1] = plan_fetch(view.values, n_nodes * sizeof(double), n_rows)

    cdef void visit_laid(
        self, Py_ssize_t tree, LaidTree laid, Py_ssize_t start, Py_ssize_t n_rows, Visit* visit
    ) noexcept nogil:
        cdef uint32_t ends[WALKERS]
        cdef Py_ssize_t first, n
        cdef const Crown* crown = &self.crowns[tree]
        cdef const Tiles* tiles = &visit.tiles
        for first from 0 <= first < n_rows by WALKERS:
            n = min(n_rows - first, <Py_ssize_t>WALKERS)
            if self.only_thresholds:
                walk_tiles(<Thresholds*>NULL, laid, crown, tiles, first, n, &visit.foresight, ends)
            else:
                walk_tiles(<AnySplits*>NULL, laid, crown, tiles, first, n, &visit.foresight, ends)
            self.record_laid(tree, &laid, start + first, n, ends, visit)

    cdef inline void record_laid(
        self,
        Py_ssize_t tree,
        const LaidTree* laid,
        Py_ssize_t start,
        Py_ssize_t count,
        const uint32_t* ends,
        Visit* visit,
    ) noexcept nogil:
        cdef const double* values = self.trees[tree].values
        cdef double* sums = visit.sums
        cdef Py_ssize_t i, label, width = self.width
        cdef bint counts_votes = self.classifies and sums != NULL
        if visit.voters != NULL:
            for i in range(choose_voters(visit, tree * visit.voter_stride + start, 1, count)):
                self.record(visit, start + visit.chosen[i], tree, ends[visit.chosen[i]])
            return
        if sums != NULL and width == 1 and not self.classifies:
            for i in range(count):
                sums[start + i] += values[ends[i]]
            return
        for i in range(count):
            label = sole_label(laid, ends[i]) if counts_votes else -1
            if label >= 0:
                sums[(start + i) * width + label] += 1
            else:
                self.record(visit, start + i, tree, ends[i])

    cdef int visit_sparse(self, X, Visit* visit) except -1:
        cdef const int64_t[:] starts = X.indptr.astype(np.int64, copy=False)
        cdef const int32_t[:] columns = X.indices.astype(np.int32, copy=False)
        cdef const double[:] stored = X.data.astype(float, copy=False)
        cdef double[::1] dense = zeros(self.n_features)
        cdef Rows rows = Rows(<const char*>&dense[0], 1, 0, sizeof(double))
        cdef Py_ssize_t first, row, i, n_rows = starts.shape[0] - 1
        for first from 0 <= first < n_rows by WALKERS:
            with nogil:
                for row in range(first, min(first + WALKERS, n_rows)):
                    for i in range(starts[row], starts[row + 1]):
                        dense[columns[i]] += stored[i]
                    self.visit_row(rows, row, visit)
                    for i in range(starts[row], starts[row + 1]):
                        dense[columns[i]] = 0
            PyErr_CheckSignals()
        return 0

    cdef void visit_block(self, Rows rows, Py_ssize_t start, Visit* visit) noexcept nogil:
        cdef Py_ssize_t tree, first, i, n, count = rows.count
        cdef const TreeView* view
        cdef const uint32_t* chosen
        cdef Walker* walkers = visit.walkers
        cdef uint32_t* ends = visit.ends
        if self.n_features <= min(16 * self.n_steps, <int>CACHED_FEATURES):
            visit.touched ^= touch_rows(rows, self.n_features)
        for tree in range(self.n_trees):
            if visit.voters != NULL:
                count = choose_voters(visit, tree * visit.voter_stride + start, 1, rows.count)
            view = &self.trees[tree]
            for first from 0 <= first < count by WALKERS:
                chosen, n = visit.chosen + first, min(count - first, <Py_ssize_t>WALKERS)
                if not self.only_thresholds:
                    walk(<ManyRows*>NULL, <AnySplits*>NULL, view, rows, chosen, n, walkers, ends)
                else:
                    walk(<ManyRows*>NULL, <Thresholds*>NULL, view, rows, chosen, n, walkers, ends)
                for i in range(n):
                    self.record(visit, start + chosen[i], tree, ends[chosen[i]])

    cdef void visit_row(self, Rows row, Py_ssize_t index, Visit* visit) noexcept nogil:
        cdef Py_ssize_t i, count = self.n_trees
        cdef const TreeView* trees = self.trees
        cdef const uint32_t* chosen = visit.chosen
        cdef Walker* walkers = visit.walkers
        cdef uint32_t* ends = visit.ends
        if visit.voters != NULL:
            count = choose_voters(visit, index, visit.voter_stride, self.n_trees)
        if self.only_thresholds:
            walk(<ManyTrees*>NULL, <Thresholds*>NULL, trees, row, chosen, count, walkers, ends)
        else:
            walk(<ManyTrees*>NULL, <AnySplits*>NULL, trees, row, chosen, count, walkers, ends)
        for i in range(count):
            self.record(visit, index, chosen[i], ends[chosen[i]])

    cdef inline void record(
        self, const Visit* visit, Py_ssize_t row, Py_ssize_t tree, uint32_t node
    ) noexcept nogil:
        cdef const TreeView* view = &self.trees[tree]
        cdef Py_ssize_t i
        if visit.sums == NULL:
            visit.leaves[row * self.n_trees + tree] = node
        elif self.classifies:
            for i in range(view.share_start[node], view.share_start[node + 1]):
                visit.sums[row * self.width + view.shares[i].label] += view.shares[i].share
        elif self.width == 1:
            visit.sums[row] += view.values[node]
        else:
            for i in range(self.width):
                visit.sums[row * self.width + i] += view.values[node * self.width + i]


cdef inline Py_ssize_t even_size(Py_ssize_t n_rows, Py_ssize_t most) noexcept:
    """Of the fewest blocks that hold the rows. Like `most`, several are multiples of WALKERS."""
    cdef Py_ssize_t n_blocks = (n_rows - 1) // most + 1
    return min(((n_rows - 1) // (n_blocks * WALKERS) + 1) * WALKERS, n_rows)


cdef Py_ssize_t choose_voters(
    Visit* visit, Py_ssize_t first, Py_ssize_t stride, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i, n_chosen = 0
    for i in range(count):
        visit.chosen[n_chosen] = i
        n_chosen += visit.voters[first + i * stride] != 0
    return n_chosen


cdef bint has_only_thresholds(const Node* nodes, Py_ssize_t count) noexcept nogil:
    """Whether every split is at a threshold and sends missing values left or right."""
    cdef Node merged = Node(0, 0, 0)
    cdef Py_ssize_t i
    for i in range(count):
        merged.test |= nodes[i].test
    return kind_of(&merged) == THRESHOLD and missing_of(&merged) <= GOES_RIGHT


cdef bint is_binary(const Node* nodes, Py_ssize_t count) noexcept nogil:
    cdef bint has_others = False
    cdef Py_ssize_t i
    for i in range(count):
        has_others |= (kind_of(&nodes[i]) == MULTIWAY) | (missing_of(&nodes[i]) > GOES_RIGHT)
    return not has_others
