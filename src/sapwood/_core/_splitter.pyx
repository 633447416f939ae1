"""The splitter: weighs a tree's rows, measures nodes, draws features and finds the best split.

This file is compiled once for each set of vector instructions. The steps that it takes are inline
functions in the .pxd files, so that they are compiled with it; docs/architecture.md maps them.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memset

from sapwood._core._builder cimport Bud, Measures, Split, Splitter
from sapwood._core._classes cimport entropy_term, measure_classes
from sapwood._core._lists cimport divide_list, select_rows
from sapwood._core._math cimport bit_length
from sapwood._core._memory cimport Arena, Buffer, extend
from sapwood._core._node cimport LISTED_LEFT, THRESHOLD, Share, is_subset
from sapwood._core._numbers cimport measure_numbers
from sapwood._core._partition cimport Partition, divide_rows, number_moves
from sapwood._core._presort cimport NO_RANK, Column, Columns
from sapwood._core._random cimport FEATURE_DRAW, below, draw
from sapwood._core._ranks cimport collect_all
from sapwood._core._runs cimport NodeRows
from sapwood._core._search cimport (
    Candidate,
    Search,
    Span,
    begin,
    conclude,
    finish_waiting,
    forget_best,
    is_constant,
    try_feature,
)
from sapwood._core._simd cimport LANES, PADDING, TOP_BIT, Reals, prepare_primitives
from sapwood._core._targets cimport ABSOLUTE_ERROR, ENTROPY, GINI, POISSON, SQUARED_ERROR, Targets
from sapwood._core._thresholds cimport Gap, compare_values, fix_threshold, gap_of_ranks
from sapwood._core._workspace cimport (
    equip_levels,
    equip_partition,
    equip_ranks,
    equip_targets,
    take_words,
)

cdef enum:
    MAX_COUNTED_WEIGHT = 1 << 26  # beyond it, whole weights would leave the targets too few bits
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


@cython.final
cdef class ExactSplitter(Splitter):
    cdef Arena arena
    cdef Columns columns
    cdef object check
    cdef Search s
    cdef Partition partition
    cdef Py_ssize_t n_features, max_features, work
    cdef uint32_t* features      # in order between nodes
    cdef uint32_t* swapped_with  # to undo the draws
    cdef Candidate* candidates   # for gain ratio, or NULL
    cdef double min_weight_fraction
    cdef bint depth_first
    cdef Buffer entropy_terms
    cdef int entropy_log_bits

    def __init__(self, Columns columns not None, y, n_labels, rules, routes, check, bint consume):
        # y is rows x outputs. With `consume`, the one tree to come overwrites the columns' order.
        cdef Py_ssize_t feature, n_rows = columns.n_rows, n_levels = 0
        cdef Search* s = &self.s
        self.arena, self.columns, self.check = Arena(), columns, check
        self.n_features, self.max_features = columns.n_features, rules.max_features
        self.min_weight_fraction = rules.min_weight_fraction_leaf
        self.depth_first = rules.max_leaf_nodes is None
        s.columns, s.column_order = columns.columns, rules.column_order
        s.random, s.min_rows = rules.splitter == "random", min(rules.min_samples_leaf, INT32_MAX)
        s.list_rows, s.ranks.cells_per_row = routes.list_rows, routes.cells_per_row
        s.row_stride, s.pair_rows = columns.row_stride, routes.pair_rows if s.min_rows == 1 else 0
        s.targets.kind = IMPURITIES[rules.criterion]
        s.targets.multiway = rules.splitter == "multiway"
        s.targets.n_outputs, s.targets.n_labels = y.shape[1], n_labels
        self.n_values = 0 if n_labels else s.targets.n_outputs
        if not (columns.has_ranks or s.random):
            raise ValueError("These columns were prepared for the random splitter.")

        s.entries = take_words(self.arena, 2 * LANES * (n_rows + PADDING))
        s.constant_in = <Span*>self.arena.take(self.n_features, sizeof(Span))
        s.lists = <uint32_t**>self.arena.take(self.n_features, sizeof(uint32_t*))
        self.features = take_words(self.arena, self.n_features)
        self.swapped_with = take_words(self.arena, self.n_features)
        for feature in range(self.n_features):
            self.features[feature], s.lists[feature] = feature, s.columns[feature].order
            if s.lists[feature] != NULL and not consume:
                s.lists[feature] = take_words(self.arena, n_rows)
            n_levels = max(n_levels, columns.n_levels[feature])
        equip_targets(&s.targets, self.arena, n_rows)
        self.copy_targets(y)
        s.block = <double*>self.arena.take(n_rows + PADDING, sizeof(Reals))
        s.class_lanes = <double*>self.arena.take(n_labels, sizeof(Reals))
        equip_ranks(&s.ranks, self.arena, n_rows)
        equip_levels(&s.levels, self.arena, n_levels, n_labels)
        equip_partition(&self.partition, self.arena, n_rows, n_levels, columns.is_sparse)
        self.subset = s.levels.subset
        if rules.criterion == "gain_ratio":
            self.candidates = <Candidate*>self.arena.take(self.n_features, sizeof(Candidate))
        if rules.monotonic is not None:
            self.set_monotonic(rules.monotonic)

    def __dealloc__(self):
        free(self.entropy_terms.data)

    cdef copy_targets(self, y):
        cdef Targets* t = &self.s.targets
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
        self.monotonic = self.s.monotonic = monotonic

    cdef Py_ssize_t start_tree(self, const double* weights, const int32_t* counts) except -1 nogil:
        cdef Targets* t = &self.s.targets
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
            if self.s.lists[feature] != NULL:
                if count < n_rows or self.s.lists[feature] != self.s.columns[feature].order:
                    select_rows(self.s.lists[feature], self.s.columns[feature].order, n_rows, p.moves)
                self.spend(n_rows)
        memset(self.s.constant_in, 0, self.n_features * sizeof(Span))
        if t.kind == ENTROPY:
            self.prepare_entropy(<int64_t>total if t.counted else 0)
        return count

    cdef int prepare_entropy(self, int64_t root_weight) except -1 nogil:
        """Choose the terms' scale, and tabulate them unless the weights far exceed the rows."""
        cdef Targets* t = &self.s.targets
        cdef int64_t weight
        t.log_bits = min(57 - bit_length(root_weight), 47) if t.counted else 5
        t.log_bits -= bit_length(t.n_outputs - 1)
        t.entropy_terms = NULL
        if not t.counted or root_weight > 16 * self.columns.n_rows:
            return 0
        if t.log_bits != self.entropy_log_bits:
            self.entropy_terms.used, self.entropy_log_bits = 0, t.log_bits
        for weight in range(<int64_t>(self.entropy_terms.used // sizeof(int64_t)), root_weight + 1):
            (<int64_t*>extend(&self.entropy_terms, sizeof(int64_t)))[0] = entropy_term(t, weight)
        t.entropy_terms = <int64_t*>self.entropy_terms.data
        return 0

    cdef inline void enter(self, const Bud* bud) noexcept nogil:
        self.s.node = NodeRows(
            self.partition.rows + bud.start, bud.end - bud.start, bud.start, self.partition.places
        )

    cdef void measure(self, const Bud* bud, Measures* measures) noexcept nogil:
        cdef Targets* t = &self.s.targets
        self.enter(bud)
        t.rows, t.n_rows = self.s.node.rows, self.s.node.count
        measures.is_pure = measure_classes(t) if t.n_labels else measure_numbers(t)
        measures.weight = t.weight * t.weight_unit
        measures.impurity = 0 if measures.is_pure else t.impurity * t.impurity_unit / t.n_outputs
        measures.values, measures.shares, measures.n_shares = t.values, t.shares, t.n_classes
        if bud.depth == 0:
            self.s.root_weight = measures.weight
            self.s.min_weight = self.min_weight_fraction * measures.weight
        if self.monotonic != NULL:
            self.clip(bud, measures)

    cdef void clip(self, const Bud* bud, Measures* measures) noexcept nogil:
        """Hold the node's value, or its share of the second class, within the bud's bounds."""
        cdef Targets* t = &self.s.targets
        if not t.n_labels:
            t.values[0] = min(max(t.values[0], bud.lower), bud.upper)
            return
        cdef Share last = t.shares[t.n_classes - 1]
        cdef double share = last.share * last.label, held = min(max(share, bud.lower), bud.upper)
        if held != share:
            t.shares[0], t.shares[1], measures.n_shares = Share(1 - held, 0), Share(held, 1), 2

    cdef int search(self, Bud* bud) except -1 nogil:
        cdef Py_ssize_t feature
        begin(&self.s, bud)
        if self.candidates != NULL:
            self.choose_by_gain_ratio()
        elif self.max_features < self.n_features:
            self.try_drawn_features()
        else:
            for feature in range(self.n_features):
                try_feature(&self.s, feature)
                self.spend(self.s.node.count)
            finish_waiting(&self.s)
        if self.s.best.merit == -INFINITY:
            return False
        bud.split = conclude(&self.s)
        return True

    cdef int try_drawn_features(self) except -1 nogil:
        """Try `max_features` features, and then more until one splits no worse than chance."""
        cdef uint32_t* features = self.features
        cdef Py_ssize_t i, other, n_drawn = 0
        while n_drawn < self.n_features:
            other = n_drawn + below(draw(self.s.seed, FEATURE_DRAW, n_drawn), self.n_features - n_drawn)
            features[n_drawn], features[other] = features[other], features[n_drawn]
            self.swapped_with[n_drawn] = other
            try_feature(&self.s, features[n_drawn])
            self.spend(self.s.node.count)
            n_drawn += 1
            if n_drawn >= self.max_features:
                finish_waiting(&self.s)
                if self.s.best.merit > -INFINITY and self.s.best.merit >= min(self.s.best.score, 0.0):
                    break
        for i in range(n_drawn):
            features[i], features[self.swapped_with[i]] = i, self.swapped_with[i]
        return 0

    cdef int choose_by_gain_ratio(self) except -1 nogil:
        """Of the features with at least the average gain, take the best gain ratio."""
        cdef Py_ssize_t i, count = 0
        cdef double total = 0, greatest = -INFINITY, ratio, best_ratio = -INFINITY
        for i in range(self.n_features):
            if self.try_alone(i):
                self.candidates[count], count = self.s.best, count + 1
                total, greatest = total + self.s.best.score, max(greatest, self.s.best.score)
        for i in range(count):
            ratio = gain_ratio(&self.candidates[i])
            if self.candidates[i].score >= min(total / count * (1 - 1e-12), greatest) and ratio > best_ratio:
                self.s.best, best_ratio = self.candidates[i], ratio
        return 0

    cdef int try_alone(self, uint32_t feature) except -1 nogil:
        forget_best(&self.s)
        try_feature(&self.s, feature)
        finish_waiting(&self.s)
        self.spend(self.s.node.count)
        return self.s.best.merit > -INFINITY

    cdef const int32_t* divide_rows(self, Bud* bud, const int32_t* subset) except NULL nogil:
        cdef const Column* column = &self.s.columns[bud.split.feature]
        self.enter(bud)
        self.read_sides(&bud.split)
        divide_rows(&self.partition, bud.start, bud.end, &bud.split, column, subset, self.s.ranks.ranks)
        return self.partition.bounds

    cdef inline void read_sides(self, Split* split) noexcept nogil:
        """Collect the ranks, or else the sides, that a division needs. Fixes the threshold."""
        cdef Search* s = &self.s
        cdef const Column* column = &s.columns[split.feature]
        cdef Py_ssize_t i
        if split.kind != THRESHOLD or split.low_rank != NO_RANK:
            collect_all(&s.ranks, column, &s.node)
            if split.kind == THRESHOLD:
                fix_threshold(split, gap_of_ranks(split, column), False)
            return
        if column.cells != NULL:
            for i in range(s.node.count):
                s.block[i] = (<const double*>(column.cells + s.node.rows[i] * s.row_stride))[0]
        else:
            collect_all(&s.ranks, column, &s.node)
            for i in range(s.node.count):
                s.block[i] = column.values[s.ranks.ranks[i]]
        fix_threshold(split, compare_values(split, s.block, s.node.count, s.ranks.ranks), s.random)

    cdef int prepare_children(self, const Bud* bud) except -1 nogil:
        cdef Partition* p = &self.partition
        cdef Py_ssize_t feature, count = bud.end - bud.start, n_left = p.bounds[1] - bud.start
        if not self.columns.has_order or max(n_left, count - n_left) < self.s.list_rows:
            return 0
        number_moves(p, count)
        for feature in range(self.n_features):
            # Depth-first, a feature stays marked constant until the node's subtree is done.
            if self.s.lists[feature] != NULL and not (
                self.depth_first and is_constant(&self.s, feature, bud.start, bud.end)
            ):
                divide_list(self.s.lists[feature] + bud.start, count, n_left, p.moves, p.spare)
                self.spend(count // 4)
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
        cdef Measures measures
        cdef Split split
        cdef Py_ssize_t feature, i
        root.seed, root.start, root.depth, root.lower, root.upper = seed, 0, 0, -INFINITY, INFINITY
        root.end = self.start_tree(NULL if weights is None else <double*>&weights[0], NULL)
        self.measure(&root, &measures)
        begin(&self.s, &root)
        found = []
        for feature in range(0 if measures.is_pure else self.n_features):
            if not self.try_alone(feature):
                continue
            split, codes = conclude(&self.s), []
            self.read_sides(&split)
            if is_subset(split.kind):
                codes = [self.subset[1 + i] for i in range(self.subset[0])]
                if split.kind != LISTED_LEFT:
                    codes = sorted(set(range(self.s.columns[feature].missing)) - set(codes))
            threshold = split.threshold if split.kind == THRESHOLD else NAN
            merit = self.s.best.merit if self.candidates == NULL else gain_ratio(&self.s.best)
            found.append((feature, threshold, codes, split.gain, merit))
        return found


cdef inline double gain_ratio(const Candidate* candidate) noexcept nogil:
    return max(candidate.score, 0.0) / max(candidate.split_info, 1.0)
