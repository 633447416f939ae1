"""The splitter: weighs a tree's rows, measures nodes, draws features and finds the best split.

This file is compiled once for each set of vector instructions. The steps that it takes are inline
functions in the .pxd files, so that they are compiled with it; docs/architecture.md maps them.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memset

from sapwood._core._builder cimport Bud, Range, Split, Splitter
from sapwood._core._by_rank cimport try_ranks, try_waiting
from sapwood._core._by_value cimport try_sparse_draw, try_values
from sapwood._core._classes cimport entropy_term, measure_classes
from sapwood._core._contest cimport Contest, Lead, Span, begin, conclude, covers, is_constant
from sapwood._core._extra cimport BANKS
from sapwood._core._lists cimport divide_list, select_rows
from sapwood._core._math cimport bit_length
from sapwood._core._memory cimport Arena, Buffer, reserve
from sapwood._core._node cimport LISTED_LEFT, THRESHOLD, Share, Stats, is_subset
from sapwood._core._numbers cimport measure_numbers
from sapwood._core._partition cimport Partition, divide_rows, find_sides, number_moves
from sapwood._core._presort cimport Columns
from sapwood._core._random cimport FEATURE_DRAW, below, draw
from sapwood._core._runs cimport NodeRows
from sapwood._core._simd cimport LANES, PADDING, TOP_BIT, Reals, prefetch, prepare_primitives
from sapwood._core._targets cimport (
    ABSOLUTE_ERROR,
    ENTROPY,
    GINI,
    POISSON,
    SQUARED_ERROR,
    SQUARES,
    Targets,
    measure_row,
)
from sapwood._core._workspace cimport (
    equip_levels,
    equip_partition,
    equip_ranks,
    equip_targets,
    take_words,
)

cdef enum:
    MAX_COUNTED_WEIGHT = 1 << 26  # beyond it, whole weights would leave the targets too few bits
    NO_OFFSET = 1  # no double of an aligned array lies there
    WORK_BETWEEN_CHECKS = 1 << 21

cdef dict IMPURITIES = {
    "squared_error": SQUARED_ERROR,
    "poisson": POISSON,
    "absolute_error": ABSOLUTE_ERROR,
    "gini": GINI,
    "entropy": ENTROPY,
    "gain_ratio": ENTROPY,
}

prepare_primitives()


cdef struct Candidate:
    Lead lead
    Split split


@cython.final
cdef class ExactSplitter(Splitter):
    cdef Arena arena
    cdef Columns columns
    cdef object check
    cdef Contest c
    cdef Partition partition
    cdef Py_ssize_t n_features, max_features, pair_rows, row_bytes, work
    cdef uint32_t* features      # in order between nodes
    cdef uint32_t* swapped_with  # to undo the draws
    cdef Candidate* candidates   # for gain ratio, or NULL
    cdef double min_weight_fraction
    cdef uint32_t* deferred
    cdef uint32_t* ranked
    cdef ptrdiff_t* offsets  # of the features that can be tried by value, within a row of X
    cdef bint depth_first, reads_values, lists_are_due
    cdef Buffer entropy_terms
    cdef int64_t n_entropy_terms
    cdef int entropy_log_bits

    def __init__(self, Columns columns not None, y, n_labels, rules, routes, check, bint consume):
        # y is rows x outputs. With `consume`, the one tree to come overwrites the columns' order.
        cdef Py_ssize_t feature, n_rows = columns.n_rows, n_levels = 0
        cdef Contest* c = &self.c
        self.arena, self.columns, self.check = Arena(), columns, check
        self.n_features, self.max_features = columns.n_features, rules.max_features
        self.min_weight_fraction = rules.min_weight_fraction_leaf
        self.depth_first = rules.max_leaf_nodes is None
        c.columns, c.column_order = columns.columns, rules.column_order
        c.random, c.min_rows = rules.splitter == "random", min(rules.min_samples_leaf, INT32_MAX)
        c.list_rows, c.ranks.cells_per_row = routes.list_rows if columns.has_order else INT32_MAX, routes.cells_per_row
        self.pair_rows = routes.pair_rows if c.min_rows == 1 and not self.min_weight_fraction else 0
        self.row_bytes = columns.row_stride if columns.row_stride >= 8 * self.n_features else 0
        c.cells, c.row_stride = columns.cells, columns.row_stride
        self.partition.row_stride, self.partition.draws_thresholds = c.row_stride, c.random
        c.targets.kind = IMPURITIES[rules.criterion]
        c.targets.multiway = rules.splitter == "multiway"
        c.targets.n_outputs, c.targets.n_labels = y.shape[1], n_labels
        self.n_values = 0 if n_labels else c.targets.n_outputs
        if not (columns.has_ranks or c.random):
            raise ValueError("These columns were prepared for the random splitter.")

        c.entries = take_words(self.arena, 2 * LANES * (n_rows + PADDING))
        c.constant_in = <Span*>self.arena.take(self.n_features, sizeof(Span))
        c.lists = <uint32_t**>self.arena.take(self.n_features, sizeof(uint32_t*))
        self.features = take_words(self.arena, self.n_features)
        self.deferred = take_words(self.arena, self.n_features)
        self.ranked = take_words(self.arena, self.n_features)
        self.swapped_with = take_words(self.arena, self.n_features)
        for feature in range(self.n_features):
            self.features[feature], c.lists[feature] = feature, c.columns[feature].order
            if c.lists[feature] != NULL and not consume:
                c.lists[feature] = take_words(self.arena, n_rows)
            n_levels = max(n_levels, columns.n_levels[feature])
        equip_targets(&c.targets, self.arena, n_rows)
        self.copy_targets(y)
        c.block = <double*>self.arena.take(n_rows + PADDING, sizeof(Reals))
        c.class_lanes = <double*>self.arena.take(BANKS * n_labels, sizeof(Reals))
        equip_ranks(&c.ranks, self.arena, n_rows)
        equip_levels(&c.levels, self.arena, n_levels, n_labels)
        equip_partition(&self.partition, self.arena, n_rows, n_levels, columns.is_sparse)
        self.values, self.shares, self.subset = c.targets.values, c.targets.shares, c.levels.subset
        if rules.criterion == "gain_ratio":
            self.candidates = <Candidate*>self.arena.take(self.n_features, sizeof(Candidate))
        if rules.monotonic is not None:
            self.set_monotonic(rules.monotonic)
        self.offsets = <ptrdiff_t*>self.arena.take(self.n_features, sizeof(ptrdiff_t))
        for feature in range(self.n_features):
            self.offsets[feature] = NO_OFFSET
            if c.columns[feature].cells != NULL and (c.random or c.monotonic == NULL or not c.monotonic[feature]):
                self.offsets[feature] = c.columns[feature].cells - c.cells

    def __dealloc__(self):
        free(self.entropy_terms.data)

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

    cdef set_monotonic(self, directions):
        cdef signed char* monotonic = <signed char*>self.arena.take(self.n_features, 1)
        cdef Py_ssize_t feature
        for feature in range(self.n_features):
            monotonic[feature] = directions[feature]
        self.monotonic = self.c.monotonic = monotonic

    cdef Py_ssize_t start_tree(self, const double* weights, const int32_t* counts) except -1 nogil:
        cdef Targets* t = &self.c.targets
        cdef Partition* p = &self.partition
        cdef Py_ssize_t row, feature, count = 0, n_rows = self.columns.n_rows
        cdef double weight, total = 0
        cdef bint whole = True
        for row in range(n_rows):
            weight = 1 if counts == NULL else counts[row]
            if weights != NULL:
                weight *= weights[row]
                whole = whole and weight <= MAX_COUNTED_WEIGHT and weight == <int64_t>weight
            t.row_units[row * (1 + t.n_outputs)].real, total = weight, total + weight
            p.rows[count], p.moves[row] = row, count | <uint32_t>(weight == 0) << 31
            count += weight != 0
        t.counted = weights == NULL or whole and total <= MAX_COUNTED_WEIGHT

        if p.places != NULL:
            for row in range(n_rows):
                p.places[row] = -1 if p.moves[row] & TOP_BIT else p.moves[row]
        for feature in range(self.n_features):
            if self.c.lists[feature] != NULL:
                if count < n_rows or self.c.lists[feature] != self.c.columns[feature].order:
                    select_rows(self.c.lists[feature], self.c.columns[feature].order, n_rows, p.moves)
                self.spend(n_rows)
        self.lists_are_due = False
        memset(self.c.constant_in, 0, self.n_features * sizeof(Span))
        if t.kind == ENTROPY:
            self.prepare_entropy(<int64_t>total if t.counted else 0)
        return count

    cdef int prepare_entropy(self, int64_t root_weight) except -1 nogil:
        """Choose the terms' scale, and tabulate them unless the weights far exceed the rows."""
        cdef Targets* t = &self.c.targets
        cdef int64_t weight
        t.log_bits = min(57 - bit_length(root_weight), 47) if t.counted else 5
        t.log_bits -= bit_length(t.n_outputs - 1)
        t.entropy_terms = NULL
        if not t.counted or root_weight > 16 * self.columns.n_rows:
            return 0
        if t.log_bits != self.entropy_log_bits:
            self.n_entropy_terms, self.entropy_log_bits = 0, t.log_bits
        reserve(&self.entropy_terms, (root_weight + 1) * sizeof(int64_t))
        for weight in range(self.n_entropy_terms, root_weight + 1):
            (<int64_t*>self.entropy_terms.data)[weight] = entropy_term(t, weight)
        self.n_entropy_terms = max(self.n_entropy_terms, root_weight + 1)
        t.entropy_terms = <int64_t*>self.entropy_terms.data
        return 0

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
            stats.weight, stats.impurity = t.weight * t.weight_unit, max(t.impurity, 0.0) * t.impurity_unit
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
        self.begin(bud)
        if self.lists_are_due:
            self.divide_lists()
        if self.pair_rows < self.c.node.count <= 3 * self.pair_rows and 0 < self.row_bytes <= 256:
            self.prefetch_rows()
        if self.candidates != NULL:
            self.choose_by_gain_ratio()
        elif self.max_features < self.n_features:
            self.try_drawn_features()
        else:
            self.try_features(self.features, self.n_features)
        if self.c.lead.merit == -INFINITY:
            return False
        conclude(&self.c)
        return True

    cdef inline void prefetch_rows(self) noexcept nogil:
        """The nodes below this one will read its rows of X, which nothing has touched for long."""
        cdef const char* row
        cdef Py_ssize_t i, offset
        for i in range(self.c.node.count):
            row = self.c.cells + self.c.node.rows[i] * self.c.row_stride
            for offset from 0 <= offset < self.row_bytes by 64:
                prefetch(row + offset)
            prefetch(row + self.row_bytes - 1)

    cdef inline void begin(self, Bud* bud) noexcept nogil:
        begin(&self.c, bud)
        self.reads_values = self.c.random or (
            self.c.node.count <= self.pair_rows and self.c.targets.scorer == SQUARES
        )

    cdef int try_features(self, const uint32_t* features, Py_ssize_t count) except -1 nogil:
        cdef Contest* c = &self.c
        cdef Py_ssize_t i, n_deferred = 0
        if self.reads_values:
            features, count = self.ranked, self.try_by_value(features, count)
        for i in range(count):
            if is_constant(c, features[i]):
                continue
            if c.columns[features[i]].has_levels:  # these come last, when most need no scan
                self.deferred[n_deferred], n_deferred = features[i], n_deferred + 1
            elif c.random:
                try_sparse_draw(c, features[i])
            else:
                try_ranks(c, features[i])
            self.spend(c.node.count)
        if c.n_waiting:
            try_waiting(c)
        for i in range(n_deferred):
            try_ranks(c, self.deferred[i])
            self.spend(c.node.count)
        return self.spend(count)

    cdef inline Py_ssize_t try_by_value(self, const uint32_t* features, Py_ssize_t count) except -1 nogil:
        """Try those that can be, and return how many are left in `ranked`."""
        cdef Contest* c = &self.c
        cdef const ptrdiff_t* offsets = self.offsets
        cdef const Span* spans = c.constant_in
        cdef int32_t start = c.node.start, end = start + c.node.count
        cdef Py_ssize_t i, n_lanes = 0, n_left = 0
        cdef uint32_t feature
        for i in range(count):
            feature = features[i]
            if offsets[feature] == NO_OFFSET:
                self.ranked[n_left], n_left = feature, n_left + 1
                continue
            c.unread[n_lanes], c.offsets[n_lanes] = feature, offsets[feature]
            n_lanes += not covers(spans[feature], start, end)
            if n_lanes == LANES:
                try_values(c, LANES)
                self.spend(c.node.count)
                n_lanes = 0
        if n_lanes:
            try_values(c, n_lanes)
            self.spend(c.node.count)
        return n_left

    cdef int try_drawn_features(self) except -1 nogil:
        """Try `max_features` features, and then more until one splits no worse than chance."""
        cdef uint32_t* features = self.features
        cdef const Lead* lead = &self.c.lead
        cdef Py_ssize_t i, other, n_tried = 0, n_drawn = self.max_features
        while True:
            for i in range(n_tried, n_drawn):
                other = i + below(draw(self.c.seed, FEATURE_DRAW, i), self.n_features - i)
                features[i], features[other] = features[other], features[i]
                self.swapped_with[i] = other
            self.try_features(features + n_tried, n_drawn - n_tried)
            if n_drawn == self.n_features or lead.merit > -INFINITY and lead.merit >= min(lead.score, 0.0):
                break
            n_tried, n_drawn = n_drawn, n_drawn + 1
        for i in range(n_drawn):
            features[i], features[self.swapped_with[i]] = i, self.swapped_with[i]
        return 0

    cdef int choose_by_gain_ratio(self) except -1 nogil:
        """Of the features with at least the average gain, take the best gain ratio."""
        cdef Contest* c = &self.c
        cdef Py_ssize_t i, count = 0
        cdef double total = 0, greatest = -INFINITY, best_ratio = -INFINITY
        cdef const Candidate* candidate
        for i in range(self.n_features):
            if self.try_alone(i):
                self.candidates[count], count = Candidate(c.lead, c.split[0]), count + 1
                total, greatest = total + c.lead.score, max(greatest, c.lead.score)
        cdef double average = min(total / count * (1 - 1e-12), greatest) if count else 0
        for i in range(count):
            candidate = &self.candidates[i]
            if candidate.lead.score >= average and gain_ratio(&candidate.lead) > best_ratio:
                c.lead, c.split[0], best_ratio = candidate.lead, candidate.split, gain_ratio(&candidate.lead)
        return 0

    cdef int try_alone(self, uint32_t feature) except -1 nogil:
        self.c.lead.merit = -INFINITY
        self.try_features(&feature, 1)
        return self.c.lead.merit > -INFINITY

    cdef const int32_t* divide_rows(self, Bud* bud, const int32_t* subset) except NULL nogil:
        cdef Contest* c = &self.c
        cdef const int32_t* bounds = self.partition.bounds
        self.enter(bud)
        divide_rows(&self.partition, &c.ranks, &c.node, &c.columns[bud.split.feature], &bud.split, subset)
        self.lists_are_due = self.columns.has_order and (
            max(bounds[1] - bounds[0], bounds[2] - bounds[1]) >= c.list_rows
        )
        return bounds

    cdef int divide_lists(self) except -1 nogil:
        """Follow the last division of rows. It waits for a search, since leaves need no lists."""
        cdef Partition* p = &self.partition
        cdef Py_ssize_t feature, start = p.bounds[0], end = p.bounds[2], n_left = p.bounds[1] - start
        self.lists_are_due = False
        number_moves(p, end - start)
        for feature in range(self.n_features):
            # Depth-first, a feature stays marked constant until the node's subtree is done.
            if self.c.lists[feature] != NULL and not (
                self.depth_first and covers(self.c.constant_in[feature], start, end)
            ):
                divide_list(self.c.lists[feature] + start, end - start, n_left, p.moves, p.spare)
                self.spend((end - start) // 4)
        return 0

    cdef inline int spend(self, Py_ssize_t work) except -1 nogil:
        self.work += work + 8
        return 0 if self.work < WORK_BETWEEN_CHECKS else self.allow_interruption()

    cdef int allow_interruption(self) except -1 with gil:
        self.work = 0
        if self.check is not None:
            self.check()
        return PyErr_CheckSignals()

    def root_splits(self, const double[::1] weights, seed):
        """(feature, threshold, codes on the left, gain, merit) of each feature that can split."""
        cdef Bud root
        cdef Stats stats
        cdef Split* split = &root.split
        cdef Py_ssize_t feature, i
        root.seed, root.start, root.depth, root.allowed = seed, 0, 0, Range(-INFINITY, INFINITY)
        root.end = self.start_tree(NULL if weights is None else <double*>&weights[0], NULL)
        is_pure = self.measure(&root, &stats)
        self.begin(&root)
        found = []
        for feature in range(0 if is_pure else self.n_features):
            if not self.try_alone(feature):
                continue
            conclude(&self.c)
            threshold, codes = NAN, []
            if split.kind == THRESHOLD:
                find_sides(&self.partition, &self.c.ranks, &self.c.node, &self.c.columns[feature], split, NULL)
                threshold = split.threshold
            elif is_subset(split.kind):
                codes = [self.subset[1 + i] for i in range(self.subset[0])]
                if split.kind != LISTED_LEFT:
                    codes = sorted(set(range(self.c.columns[feature].missing)) - set(codes))
            merit = self.c.lead.merit if self.candidates == NULL else gain_ratio(&self.c.lead)
            found.append((feature, threshold, codes, split.gain, merit))
        return found


cdef inline double gain_ratio(const Lead* lead) noexcept nogil:
    return max(lead.score, 0.0) / max(lead.split_info, 1.0)
