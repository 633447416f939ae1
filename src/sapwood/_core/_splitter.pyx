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

from sapwood._core._bud cimport MAX_TWIG_ROWS, Bud, Measure, Range, Site, Split
from sapwood._core._builder cimport Splitter
from sapwood._core._memory cimport Arena
from sapwood._core._node cimport LISTED_LEFT, THRESHOLD, Share, is_subset
from sapwood._core._pace cimport Pace, spend
from sapwood._core._presort cimport ALL_RANKS, Columns
from sapwood._core._simd cimport LANES, TOP_BIT, prefetch, prepare_primitives
from sapwood._core.ordering.lists cimport divide_list, select_rows
from sapwood._core.ordering.partition cimport (
    Partition, divide_node, divide_twig, find_sides, number_moves,
)
from sapwood._core.ordering.planes cimport Field, drop_rows, fill_planes
from sapwood._core.ordering.runs cimport NodeRows
from sapwood._core.scoring.classes cimport make_tags, measure_classes, prepare_entropy
from sapwood._core.scoring.numbers cimport measure_numbers
from sapwood._core.scoring.targets cimport (
    ABSOLUTE_ERROR, ENTROPY, GINI, POISSON, SQUARED_ERROR, Targets, measure_row, weigh_rows,
)
from sapwood._core.search.abreast cimport MAX_ABREAST_ROWS
from sapwood._core.search.contest cimport Contest, Span, begin, conclude, covers
from sapwood._core.search.features cimport Features, gain_ratio, search_features, try_alone
from sapwood._core.search.workspace cimport (
    equip_contest, equip_features, equip_partition, equip_planes, take_twig_search, take_twigs,
)
from sapwood._core.twigs.measure cimport Twigs, lay_twigs, report_twigs
from sapwood._core.twigs.search cimport TwigSearch, search_twigs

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
    lanes = LANES

    cdef Arena arena
    cdef Columns columns
    cdef object check
    cdef Contest c
    cdef Features features
    cdef Partition partition
    cdef Twigs* twigs
    cdef TwigSearch* twig_search
    cdef Py_ssize_t list_rows  # a smaller node leaves the lists
    cdef Py_ssize_t pair_rows
    cdef double min_weight_fraction
    cdef bint depth_first, lists_are_due, may_tag, reads_whole_rows

    def __init__(self, Columns columns not None, y, n_labels, rules, routes, check, bint consume):
        # y is rows x outputs. With `consume`, the one tree to come overwrites the columns' order.
        self.arena, self.columns, self.check = Arena(), columns, check
        self.c.pace = Pace(0, <PyObject*>check)
        self.c.targets.n_outputs, self.c.targets.n_labels = y.shape[1], n_labels
        self.n_values = 0 if n_labels else y.shape[1]
        self.read_rules(rules, routes)
        equip_contest(&self.c, self.arena, columns, consume)
        equip_features(
            &self.features, self.arena, columns, rules.criterion == "gain_ratio"
        )
        self.may_tag = n_labels and y.shape[1] == 1 and not self.c.targets.multiway
        equip_planes(
            &self.partition.planes, self.arena, columns, self.may_tag,
            0 if self.c.targets.multiway else routes.planes,
        )
        equip_partition(&self.partition, self.arena, columns)
        self.copy_targets(y)
        if routes.pair_rows and self.suits_twigs():
            self.equip_twigs(min(routes.pair_rows, MAX_TWIG_ROWS))

    def __dealloc__(self):
        free(self.c.targets.entropy_table.memory.data)

    cdef read_rules(self, rules, routes):
        cdef Contest* c = &self.c
        cdef signed char* monotonic
        cdef Py_ssize_t feature
        cdef bint has_ranks = self.columns.effort == ALL_RANKS
        c.targets.kind = IMPURITIES[rules.criterion]
        c.targets.multiway = rules.splitter == "multiway"
        c.random = self.partition.draws_thresholds = rules.splitter == "random"
        if not (c.random or has_ranks or self.columns.has_order):
            raise ValueError("These columns were prepared for the random splitter.")
        c.column_order, c.min_rows = rules.column_order, min(rules.min_samples_leaf, INT32_MAX)
        self.min_weight_fraction = rules.min_weight_fraction_leaf
        self.features.n_tried, self.depth_first = rules.max_features, rules.max_leaf_nodes is None
        if rules.monotonic is not None:
            monotonic = <signed char*>self.arena.take(self.columns.n_features, 1)
            for feature in range(self.columns.n_features):
                monotonic[feature] = rules.monotonic[feature]
            self.monotonic = c.monotonic = monotonic

        self.list_rows = routes.list_rows if has_ranks else 0
        self.reads_whole_rows = routes.reads_whole_rows
        self.features.ranked_rows = routes.ranked_rows
        if has_ranks and not (self.columns.is_sparse or c.random):
            self.features.abreast_rows = min(routes.abreast_rows, MAX_ABREAST_ROWS)
        c.ranks.cells_per_row = routes.cells_per_row

    cdef bint suits_twigs(self) noexcept:
        cdef const Contest* c = &self.c
        return (
            c.targets.kind != POISSON and c.targets.kind != ABSOLUTE_ERROR
            and c.targets.n_outputs == 1
            and self.depth_first
            and not (c.targets.multiway or self.columns.is_sparse or c.monotonic != NULL)
            and not (c.has_levels and (c.random or c.targets.kind == ENTROPY))
        )

    cdef equip_twigs(self, Py_ssize_t twig_rows):
        cdef Contest* c = &self.c
        self.pair_rows, self.n_lanes = twig_rows, LANES
        self.twigs = take_twigs(self.arena, c.targets.n_labels)
        self.twig_search = take_twig_search(self.arena, c.targets.n_labels, self.features.count)
        self.twig_search.cuts.has_limits = c.min_rows > 1 or self.min_weight_fraction > 0
        self.twig_search.reads_ranks = not self.reads_whole_rows
        self.twig_search.cuts.min_rows = c.min_rows
        self.twig_search.cuts.targets = &c.targets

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
                        t.row_units[row * stride + 1 + k].real = labels[row, k]
                    else:
                        t.row_units[row * stride + 1 + k].real = numbers[row, k] + 0.0

    cdef Py_ssize_t start_tree(self, const double* weights, const int32_t* counts) except -1 nogil:
        cdef Contest* c = &self.c
        cdef Targets* t = &c.targets
        cdef Partition* p = &self.partition
        cdef Py_ssize_t row, feature, plane, count = 0, n_rows = self.columns.n_rows
        cdef double total = weigh_rows(t, n_rows, weights, counts)
        cdef uint32_t is_out
        if t.kind == ENTROPY:
            prepare_entropy(t, total, n_rows)
        self.twig_rows = 0 if t.kind == ENTROPY and t.entropy_terms == NULL else self.pair_rows
        p.plane_rows = self.twig_rows + 1
        for row in range(n_rows):
            is_out = t.row_units[row * (1 + t.n_outputs)].real == 0
            p.rows[count], p.moves[row] = row, count | is_out << 31
            count += 1 - is_out
        t.has_tags = self.may_tag and total < TOP_BIT and make_tags(
            t, n_rows, p.rows + p.planes.pitch
        )
        fill_planes(&p.planes, c.columns, self.features.count, n_rows)
        for plane in range(1, p.planes.count if count < n_rows else 0):
            drop_rows(p.rows + plane * p.planes.pitch, n_rows, p.moves)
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
        cdef const Partition* p = &self.partition
        cdef Py_ssize_t start = bud.site.start, count = bud.site.end - start
        cdef const Field* fields = NULL if bud.is_twig else p.planes.fields
        cdef bint has_lists = count >= self.list_rows and not bud.is_twig
        self.c.node = NodeRows(p.rows + start, count, start, p.places, fields, has_lists)

    cdef void measure(self, const Bud* bud, Measure* measure) noexcept nogil:
        cdef Targets* t = &self.c.targets
        measure[0] = Measure(0, 0, t.values, t.shares, 0, True, False)
        self.enter(bud)
        t.rows, t.n_rows = self.c.node.rows, self.c.node.count
        t.tags = NULL
        if t.has_tags and self.c.node.fields != NULL:
            t.tags = t.rows + self.partition.planes.pitch
        if t.n_rows == 1:
            measure.weight = measure_row(t, t.rows[0])
        else:
            measure.is_pure = measure_classes(t) if t.n_labels else measure_numbers(t)
            measure.weight = t.weight * t.weight_unit
            measure.impurity = max(t.impurity, 0.0) * t.impurity_unit / t.n_outputs
            if bud.site.depth == 0:
                self.c.root_weight = measure.weight
                self.c.min_weight = self.min_weight_fraction * measure.weight
        measure.n_shares = t.n_classes
        if self.monotonic != NULL:
            self.clip(bud.allowed, measure)

    cdef void clip(self, Range allowed, Measure* measure) noexcept nogil:
        """Hold the node's value, or its share of the second class, within the range."""
        cdef Targets* t = &self.c.targets
        if not t.n_labels:
            t.values[0] = min(max(t.values[0], allowed.lower), allowed.upper)
            return
        cdef Share last = t.shares[t.n_classes - 1]
        cdef double share = last.share * last.label
        cdef double held = min(max(share, allowed.lower), allowed.upper)
        if held != share:
            t.shares[0], t.shares[1], measure.n_shares = Share(1 - held, 0), Share(held, 1), 2

    cdef int search(self, Bud* bud) except -1 nogil:
        if self.lists_are_due:
            self.divide_lists()
        begin(&self.c, bud)
        search_features(&self.c, &self.features)
        if self.c.lead.merit == -INFINITY:
            return False
        conclude(&self.c)
        self.subsets[0] = self.c.levels.subset
        return True

    cdef void measure_twigs(
        self, const Site* twigs, Py_ssize_t count, Measure* measures
    ) noexcept nogil:
        cdef Contest* c = &self.c
        cdef bint with_impurity = measures != NULL or c.has_levels
        lay_twigs(self.twigs, &c.targets, self.partition.rows, twigs, count, with_impurity)
        if measures != NULL:
            report_twigs(self.twigs, &c.targets, c.has_levels, count, measures)

    cdef int split_twigs(
        self, const Site* twigs, Py_ssize_t count, int wanted, Split* splits, int32_t* cuts
    ) except -1 nogil:
        cdef TwigSearch* w = self.twig_search
        cdef Py_ssize_t lane
        cdef int found = wanted & search_twigs(
            w, self.twigs, &self.c, &self.features, twigs, count, splits
        )
        for lane in range(count):
            if not found >> lane & 1:
                continue
            self.subsets[lane] = w.subsets + lane * (MAX_TWIG_ROWS + 1)
            cuts[lane] = twigs[lane].start + divide_twig(
                self.partition.rows + twigs[lane].start,
                twigs[lane].end - twigs[lane].start,
                w.rows + lane,
                <Py_ssize_t>w.sides[lane],
            )
        return found

    cdef const int32_t* divide_rows(self, Bud* bud, const int32_t* subset) except NULL nogil:
        cdef Contest* c = &self.c
        cdef const int32_t* bounds = self.partition.bounds
        cdef Py_ssize_t side, i, j
        cdef const char* row
        cdef uint32_t feature = bud.split.feature
        self.enter(bud)
        divide_node(
            &self.partition,
            &c.ranks,
            &c.node,
            &c.columns[feature],
            c.lists[feature],
            &bud.split,
            subset,
        )
        if self.twig_rows and self.reads_whole_rows and c.column_stride == 8 and self.features.count <= 32:
            for side in range(2):
                if bounds[side + 1] - bounds[side] <= self.twig_rows:
                    for i in range(bounds[side], bounds[side + 1]):
                        row = c.cells + self.partition.rows[i] * c.row_stride
                        for j in range((self.features.count + 7) // 8):
                            prefetch(row + 64 * j)
                        prefetch(row + 8 * self.features.count - 1)
        self.lists_are_due = self.columns.has_order and (
            max(bounds[1] - bounds[0], bounds[2] - bounds[1]) >= max(self.list_rows, self.twig_rows + 1)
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
        cdef Measure measure
        cdef const int32_t* subset = self.c.levels.subset
        cdef Split* split = &root.split
        cdef Py_ssize_t feature, i
        n_rows = self.start_tree(NULL if weights is None else <double*>&weights[0], NULL)
        root.site, root.allowed = Site(seed, 0, n_rows, 0, 0), Range(-INFINITY, INFINITY)
        root.is_twig = False
        self.measure(&root, &measure)
        begin(&self.c, &root)
        found = []
        for feature in range(0 if measure.is_pure else self.features.count):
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
                    self.c.lists[feature],
                    split,
                    NULL,
                )
                threshold = split.threshold
            elif is_subset(split.kind):
                codes = [subset[1 + i] for i in range(subset[0])]
                if split.kind != LISTED_LEFT:
                    codes = sorted(set(range(self.c.columns[feature].missing)) - set(codes))
            merit = gain_ratio(&self.c.lead) if self.features.candidates else self.c.lead.merit
            found.append((feature, threshold, codes, split.gain, merit))
        return found
