"""The splitter: weighs a tree's rows, measures nodes, and finds and makes their splits.

This file is compiled once for each set of vector instructions. The steps that it takes are inline
functions in the .pxd files, so that they are compiled with it; docs/architecture.md maps them.
"""

cimport cython
from cpython.object cimport PyObject
from libc.math cimport INFINITY, NAN
from libc.stdint cimport INT32_MAX, int32_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memset

from sapwood._core._builder cimport Bud, Range, Split, Splitter
from sapwood._core._memory cimport Arena
from sapwood._core._node cimport LISTED_LEFT, THRESHOLD, Share, Stats, is_subset
from sapwood._core._pace cimport Pace, spend
from sapwood._core._presort cimport Columns
from sapwood._core._simd cimport TOP_BIT, prepare_primitives
from sapwood._core.ordering.lists cimport divide_list, select_rows
from sapwood._core.ordering.partition cimport Partition, divide_node, find_sides, number_moves
from sapwood._core.ordering.runs cimport NodeRows
from sapwood._core.scoring.classes cimport measure_classes, prepare_entropy
from sapwood._core.scoring.numbers cimport measure_numbers
from sapwood._core.scoring.targets cimport (
    ABSOLUTE_ERROR, ENTROPY, GINI, POISSON, SQUARED_ERROR, Targets, measure_row, weigh_rows,
)
from sapwood._core.search.contest cimport Contest, Span, begin, conclude, covers
from sapwood._core.search.features cimport Features, gain_ratio, search_features, try_alone
from sapwood._core.search.workspace cimport equip_contest, equip_features, equip_partition

cdef dict IMPURITIES = {
    "squared_error": SQUARED_ERROR,
    "poisson": POISSON,
    "absolute_error": ABSOLUTE_ERROR,
    "gini": GINI,
    "entropy": ENTROPY,
    "gain_ratio": ENTROPY,
}

prepare_primitives()


@cython.final
cdef class ExactSplitter(Splitter):
    cdef Arena arena
    cdef Columns columns
    cdef object check
    cdef Contest c
    cdef Features features
    cdef Partition partition
    cdef double min_weight_fraction
    cdef bint depth_first, lists_are_due

    def __init__(self, Columns columns not None, y, n_labels, rules, routes, check, bint consume):
        # y is rows x outputs. With `consume`, the one tree to come overwrites the columns' order.
        self.arena, self.columns, self.check = Arena(), columns, check
        self.c.pace = Pace(0, <PyObject*>check)
        self.c.targets.n_outputs, self.c.targets.n_labels = y.shape[1], n_labels
        self.n_values = 0 if n_labels else y.shape[1]
        self.read_rules(rules, routes)
        equip_contest(&self.c, self.arena, columns, consume)
        equip_features(
            &self.features, self.arena, &self.c, columns, rules.criterion == "gain_ratio"
        )
        equip_partition(&self.partition, self.arena, columns)
        self.copy_targets(y)
        self.values, self.shares = self.c.targets.values, self.c.targets.shares
        self.subset = self.c.levels.subset

    def __dealloc__(self):
        free(self.c.targets.entropy_table.memory.data)

    cdef read_rules(self, rules, routes):
        cdef Contest* c = &self.c
        cdef signed char* monotonic
        cdef Py_ssize_t feature
        c.targets.kind = IMPURITIES[rules.criterion]
        c.targets.multiway = rules.splitter == "multiway"
        c.random = self.partition.draws_thresholds = rules.splitter == "random"
        if not (c.random or self.columns.has_ranks):
            raise ValueError("These columns were prepared for the random splitter.")
        c.column_order, c.min_rows = rules.column_order, min(rules.min_samples_leaf, INT32_MAX)
        self.min_weight_fraction = rules.min_weight_fraction_leaf
        self.features.n_tried, self.depth_first = rules.max_features, rules.max_leaf_nodes is None
        if rules.monotonic is not None:
            monotonic = <signed char*>self.arena.take(self.columns.n_features, 1)
            for feature in range(self.columns.n_features):
                monotonic[feature] = rules.monotonic[feature]
            self.monotonic = c.monotonic = monotonic

        c.list_rows = routes.list_rows if self.columns.has_order else INT32_MAX
        c.ranks.cells_per_row = routes.cells_per_row
        if c.min_rows == 1 and not self.min_weight_fraction:  # pairs check no limits
            self.features.pair_rows = routes.pair_rows

    cdef copy_targets(self, y):
        cdef Targets* t = &self.c.targets
        cdef Py_ssize_t row, k, stride = 1 + t.n_outputs
        cdef const double[:, :] numbers
        cdef const int32_t[:, :] labels
        if t.n_labels:
            labels = y
        else:
            numbers = y
        with nogil:
            for row in range(self.columns.n_rows):
                for k in range(t.n_outputs):
                    if t.n_labels:
                        t.row_units[row * stride + 1 + k].whole = labels[row, k]
                    else:
                        t.row_units[row * stride + 1 + k].real = numbers[row, k] + 0.0

    cdef Py_ssize_t start_tree(self, const double* weights, const int32_t* counts) except -1 nogil:
        cdef Contest* c = &self.c
        cdef Targets* t = &c.targets
        cdef Partition* p = &self.partition
        cdef Py_ssize_t row, feature, count = 0, n_rows = self.columns.n_rows
        cdef double total = weigh_rows(t, n_rows, weights, counts)
        cdef uint32_t is_out
        if t.kind == ENTROPY:
            prepare_entropy(t, total, n_rows)
        for row in range(n_rows):
            is_out = t.row_units[row * (1 + t.n_outputs)].real == 0
            p.rows[count], p.moves[row] = row, count | is_out << 31
            count += 1 - is_out
        if p.places != NULL:
            for row in range(n_rows):
                p.places[row] = -1 if p.moves[row] & TOP_BIT else p.moves[row]
        for feature in range(self.features.count):
            if c.lists[feature] != NULL:
                if count < n_rows or c.lists[feature] != c.columns[feature].order:
                    select_rows(c.lists[feature], c.columns[feature].order, n_rows, p.moves)
                spend(&c.pace, n_rows)
        memset(c.constant_in, 0, self.features.count * sizeof(Span))
        self.lists_are_due = False
        return count

    cdef inline void enter(self, const Bud* bud) noexcept nogil:
        self.c.node = NodeRows(
            self.partition.rows + bud.start, bud.end - bud.start, bud.start, self.partition.places
        )

    cdef bint measure(self, const Bud* bud, Stats* stats) noexcept nogil:
        cdef Targets* t = &self.c.targets
        cdef bint is_pure = True
        if bud.end - bud.start == 1:
            stats.weight = measure_row(t, self.partition.rows[bud.start])
        else:
            self.enter(bud)
            t.rows, t.n_rows = self.c.node.rows, self.c.node.count
            is_pure = measure_classes(t) if t.n_labels else measure_numbers(t)
            stats.weight = t.weight * t.weight_unit
            stats.impurity = max(t.impurity, 0.0) * t.impurity_unit
            if t.n_outputs > 1:
                stats.impurity /= t.n_outputs
            if bud.depth == 0:
                self.c.root_weight = stats.weight
                self.c.min_weight = self.min_weight_fraction * stats.weight
        self.n_shares = t.n_classes
        if self.monotonic != NULL:
            self.clip(bud.allowed)
        return is_pure

    cdef void clip(self, Range allowed) noexcept nogil:
        """Hold the node's value, or its share of the second class, within the range."""
        cdef Targets* t = &self.c.targets
        if not t.n_labels:
            t.values[0] = min(max(t.values[0], allowed.lower), allowed.upper)
            return
        cdef Share last = t.shares[t.n_classes - 1]
        cdef double share = last.share * last.label
        cdef double held = min(max(share, allowed.lower), allowed.upper)
        if held != share:
            t.shares[0], t.shares[1], self.n_shares = Share(1 - held, 0), Share(held, 1), 2

    cdef int search(self, Bud* bud) except -1 nogil:
        if self.lists_are_due:
            self.divide_lists()
        begin(&self.c, bud)
        search_features(&self.c, &self.features)
        if self.c.lead.merit == -INFINITY:
            return False
        conclude(&self.c)
        return True

    cdef const int32_t* divide_rows(self, Bud* bud, const int32_t* subset) except NULL nogil:
        cdef Contest* c = &self.c
        cdef const int32_t* bounds = self.partition.bounds
        self.enter(bud)
        divide_node(
            &self.partition, &c.ranks, &c.node, &c.columns[bud.split.feature], &bud.split, subset
        )
        self.lists_are_due = self.columns.has_order and (
            max(bounds[1] - bounds[0], bounds[2] - bounds[1]) >= c.list_rows
        )
        return bounds

    cdef int divide_lists(self) except -1 nogil:
        """Follow the last division of rows. It waits for a search, since leaves need no lists."""
        cdef Partition* p = &self.partition
        cdef Py_ssize_t feature, start = p.bounds[0], end = p.bounds[2]
        cdef Py_ssize_t n_left = p.bounds[1] - start
        self.lists_are_due = False
        number_moves(p, end - start)
        for feature in range(self.features.count):
            # Depth-first, a feature stays marked constant until the node's subtree is done.
            if self.c.lists[feature] != NULL and not (
                self.depth_first and covers(self.c.constant_in[feature], start, end)
            ):
                divide_list(self.c.lists[feature] + start, end - start, n_left, p.moves, p.spare)
                spend(&self.c.pace, (end - start) // 4)
        return 0

    def root_splits(self, const double[::1] weights, seed):
        """(feature, threshold, codes on the left, gain, merit) of each feature that can split."""
        cdef Bud root
        cdef Stats stats
        cdef Split* split = &root.split
        cdef Py_ssize_t feature, i
        root.seed, root.start, root.depth, root.allowed = seed, 0, 0, Range(-INFINITY, INFINITY)
        root.end = self.start_tree(NULL if weights is None else <double*>&weights[0], NULL)
        is_pure = self.measure(&root, &stats)
        begin(&self.c, &root)
        found = []
        for feature in range(0 if is_pure else self.features.count):
            if not try_alone(&self.c, &self.features, feature):
                continue
            conclude(&self.c)
            threshold, codes = NAN, []
            if split.kind == THRESHOLD:
                find_sides(
                    &self.partition,
                    &self.c.ranks,
                    &self.c.node,
                    &self.c.columns[feature],
                    split,
                    NULL,
                )
                threshold = split.threshold
            elif is_subset(split.kind):
                codes = [self.subset[1 + i] for i in range(self.subset[0])]
                if split.kind != LISTED_LEFT:
                    codes = sorted(set(range(self.c.columns[feature].missing)) - set(codes))
            merit = gain_ratio(&self.c.lead) if self.features.candidates else self.c.lead.merit
            found.append((feature, threshold, codes, split.gain, merit))
        return found
