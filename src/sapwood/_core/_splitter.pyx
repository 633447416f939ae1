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
from sapwood._core._node cimport LISTED_LEFT, THRESHOLD, is_subset
from sapwood._core._pace cimport Pace, spend
from sapwood._core._presort cimport ALL_RANKS, ROUGH_RANKS, Column, Columns
from sapwood._core._simd cimport LANES, WORDS, prepare_primitives
from sapwood._core._workspace cimport (
    BYTES_PER_ROW, count_gathered, equip_contest, equip_features, equip_partition, equip_planes,
    equip_sieve, list_flags, take_trunk_fields, take_twig_search, take_words,
)
from sapwood._core.ordering.lists cimport divide_list, sort_list
from sapwood._core.ordering.partition cimport Partition, admit_rows, divide_node, number_moves
from sapwood._core.ordering.planes cimport (
    Field, Planes, divide_plane, fill_flags, fill_planes, keep_items,
)
from sapwood._core.ordering.ranks cimport mark_members
from sapwood._core.ordering.runs cimport NodeRows
from sapwood._core.ordering.sides cimport find_sides
from sapwood._core.scoring.classes cimport measure_classes, prepare_entropy
from sapwood._core.scoring.labels cimport make_tags
from sapwood._core.scoring.numbers cimport NUMBER_TAGS, make_number_tags, measure_numbers
from sapwood._core.scoring.targets cimport (
    ABSOLUTE_ERROR, ENTROPY, GINI, POISSON, SQUARED_ERROR, Targets, clip, measure_row, weigh_rows,
)
from sapwood._core.search.abreast cimport MAX_ABREAST_ROWS
from sapwood._core.search.contest cimport Contest, Span, begin, conclude, covers
from sapwood._core.search.features cimport Features, gain_ratio, search_features, try_alone
from sapwood._core.twigs.columns cimport fetch_rows
from sapwood._core.twigs.leads cimport Outcome, describe_split, divide_twig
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
    cdef TwigSearch* twig_search
    cdef Field* trunk_fields  # for the nodes that are too large for lists
    cdef uint32_t* members    # room for a node's
    cdef Py_ssize_t n_tags    # planes
    cdef Py_ssize_t pair_rows, list_rows, member_rows  # as in Routes
    cdef double min_weight_fraction
    cdef bint depth_first, lists_are_due

    def __init__(self, Columns columns not None, y, n_labels, rules, routes, check, bint consume):
        # y is rows x outputs. With `consume`, the one tree to come may overwrite the ranks.
        cdef Contest* c = &self.c
        self.arena, self.columns, self.check = Arena(), columns, check
        self.arena.open_slab(columns.n_rows * BYTES_PER_ROW)
        c.pace = Pace(0, <PyObject*>check)
        c.targets.n_outputs, c.targets.n_labels = y.shape[1], n_labels
        self.n_values = 0 if n_labels else y.shape[1]
        self.read_rules(rules)
        c.ranks.cells_per_row = routes.cells_per_row
        equip_contest(c, self.arena, columns, consume)
        equip_features(&self.features, self.arena, columns, rules.criterion == "gain_ratio")
        self.open_routes(routes)
        equip_partition(&self.partition, self.arena, columns)
        self.copy_targets(y)

    def __dealloc__(self):
        free(self.c.targets.entropy_table.memory.data)

    cdef read_rules(self, rules):
        cdef Contest* c = &self.c
        cdef signed char* monotonic
        cdef Py_ssize_t feature
        c.targets.kind = IMPURITIES[rules.criterion]
        c.targets.multiway = rules.splitter == "multiway"
        c.random = self.partition.sides.are_drawn = rules.splitter == "random"
        c.column_order, c.min_rows = rules.column_order, min(rules.min_samples_leaf, INT32_MAX)
        self.min_weight_fraction = rules.min_weight_fraction_leaf
        self.features.n_tried, self.depth_first = rules.max_features, rules.max_leaf_nodes is None
        if rules.monotonic is not None:
            monotonic = <signed char*>self.arena.take(self.columns.n_features, 1)
            for feature in range(self.columns.n_features):
                monotonic[feature] = rules.monotonic[feature]
            self.monotonic = c.monotonic = monotonic

    cdef open_routes(self, routes):
        """Of the routes that were chosen for speed, open those that the rules and columns allow."""
        cdef const Contest* c = &self.c
        cdef const Targets* t = &c.targets
        cdef Features* f = &self.features
        cdef bint has_ranks = self.columns.effort == ALL_RANKS, is_dense = c.cells != NULL
        if not c.random and self.columns.effort < ROUGH_RANKS:
            raise ValueError("These columns were prepared for the random splitter.")
        f.ranked_rows = routes.ranked_rows
        if has_ranks and is_dense and not (c.random or t.multiway):
            f.abreast_rows = min(routes.abreast_rows, MAX_ABREAST_ROWS)

        cdef bint is_plain = t.n_outputs == 1 and not t.multiway
        cdef bint has_flags = (
            is_plain and self.columns.has_lists
            and (t.kind == SQUARED_ERROR or t.kind == GINI and t.n_labels == 2)
            and f.n_tried == f.count
            and not (c.random or c.monotonic != NULL or self.min_weight_fraction)
        )
        cdef Planes* planes = &self.partition.planes
        list_flags(&planes.flags, f, self.arena, self.columns, routes.flag_ranks * has_flags)
        if t.n_outputs == 1 and (t.n_labels or routes.carries_numbers):
            self.n_tags = 1 if t.n_labels else NUMBER_TAGS
        equip_planes(planes, f, self.arena, self.columns, self.n_tags, routes.planes)
        self.c.targets.tag_pitch = planes.pitch
        self.trunk_fields = take_trunk_fields(self.arena, c, planes, f.count)

        self.member_rows = INT32_MAX
        if is_dense and count_gathered(c, f, planes) * f.n_tried >= routes.member_columns * f.count:
            self.members = take_words(self.arena, self.columns.n_rows // WORDS)
            self.member_rows = routes.member_rows

        is_plain &= t.kind != POISSON and t.kind != ABSOLUTE_ERROR
        self.c.sieve.min_rows = self.list_rows = INT32_MAX - 1
        if is_plain and is_dense and not c.random and 0 < routes.sieve_rows <= self.columns.n_rows:
            equip_sieve(&self.c.sieve, self.arena, self.columns.n_rows, t.n_labels, routes)
            self.list_rows = max(routes.list_rows, routes.sieve_rows)

        if (
            is_plain and is_dense and self.depth_first and c.monotonic == NULL
            and not (c.has_levels and (c.random or t.kind == ENTROPY))
        ):
            self.pair_rows, self.n_lanes = min(routes.pair_rows, MAX_TWIG_ROWS), LANES
            self.twig_search = take_twig_search(self.arena, c, f, routes.reads_whole_rows)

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
        cdef Py_ssize_t feature, n_rows = self.columns.n_rows
        cdef const Column* column
        cdef uint32_t* tags = p.rows + p.planes.pitch
        cdef double total = weigh_rows(t, n_rows, weights, counts)
        if t.kind == ENTROPY:
            prepare_entropy(t, total, n_rows)
        self.twig_rows = 0 if t.kind == ENTROPY and t.entropy_terms == NULL else self.pair_rows
        p.plane_rows = self.twig_rows + 1
        if self.n_tags and t.n_labels:
            t.has_tags = make_tags(t, n_rows, total, tags)
        elif self.n_tags:
            t.has_tags = make_number_tags(t, n_rows, tags)
        fill_planes(&p.planes, c.columns, self.features.count, n_rows)
        fill_flags(&p.planes.flags, c.columns, n_rows)
        cdef Py_ssize_t count = admit_rows(p, t, n_rows)
        for feature in range(self.features.count):
            column = &c.columns[feature]
            if column.has_list and (count < n_rows or c.lists[feature] != column.ranks):
                keep_items(c.lists[feature], column.ranks, column.width, n_rows, p.moves)
                spend(&c.pace, n_rows)
        memset(c.constant_in, 0, self.features.count * sizeof(Span))
        self.lists_are_due = False
        return count

    cdef inline void enter(self, const Bud* bud) noexcept nogil:
        cdef Partition* p = &self.partition
        cdef Py_ssize_t start = bud.site.start, count = bud.site.end - start
        cdef bint has_lists = count <= self.list_rows and not bud.is_twig
        cdef const Field* fields = NULL
        if not bud.is_twig:
            fields = p.planes.fields if has_lists else self.trunk_fields
        self.c.node = NodeRows(p.rows + start, count, start, p.places, fields, has_lists, NULL)

    cdef void measure(self, const Bud* bud, Measure* measure) noexcept nogil:
        cdef Targets* t = &self.c.targets
        measure[0] = Measure(0, 0, t.values, t.shares, 0, True, False)
        self.enter(bud)
        t.rows, t.n_rows = self.c.node.rows, self.c.node.count
        t.tags = t.rows + self.partition.planes.pitch if t.has_tags and not bud.is_twig else NULL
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
            clip(t, bud.allowed, measure)

    cdef int search(self, Bud* bud) except -1 nogil:
        self.open_node(bud)
        search_features(&self.c, &self.features)
        if self.c.lead.merit == -INFINITY:
            return False
        conclude(&self.c)
        self.subsets[0] = self.c.levels.subset
        return True

    cdef inline int open_node(self, Bud* bud) except -1 nogil:
        """Make ready to search the node last measured. Lists wait until now: leaves need none."""
        if self.lists_are_due:
            self.divide_lists()
        if self.c.node.has_lists and bud.parent_rows > self.list_rows:
            self.sort_lists()
        if self.c.node.count >= self.member_rows and not bud.is_twig:
            mark_members(self.members, &self.c.node)
            self.c.node.members = self.members
        begin(&self.c, bud)
        return 0

    cdef void measure_twigs(
        self, const Site* twigs, Py_ssize_t count, Measure* measures
    ) noexcept nogil:
        cdef Contest* c = &self.c
        cdef Twigs* g = &self.twig_search.twigs
        lay_twigs(
            g, &c.targets, self.partition.rows, twigs, count, measures != NULL or c.has_levels
        )
        if measures != NULL:
            report_twigs(g, &c.targets, c.has_levels, count, measures)

    cdef int split_twigs(
        self, const Site* twigs, Py_ssize_t count, int wanted, Split* splits, int32_t* cuts
    ) except -1 nogil:
        cdef TwigSearch* w = self.twig_search
        cdef Outcome outcome
        cdef Py_ssize_t lane, start
        cdef int32_t* subset
        wanted = search_twigs(w, &self.c, twigs, count, wanted, &outcome)
        for lane in range(count):
            if wanted >> lane & 1:
                self.subsets[lane] = subset = w.subsets + lane * (MAX_TWIG_ROWS + 1)
                describe_split(&outcome, &w.twigs, &self.c, lane, &splits[lane], subset)
                start = twigs[lane].start
                cuts[lane] = start + divide_twig(
                    &outcome, &w.reader, lane, self.partition.rows + start, twigs[lane].end - start
                )
        return wanted

    cdef const int32_t* divide_rows(self, Bud* bud, const int32_t* subset) except NULL nogil:
        cdef Contest* c = &self.c
        cdef Partition* p = &self.partition
        cdef Py_ssize_t side, size, feature = bud.split.feature
        self.enter(bud)
        divide_node(p, &c.ranks, &c.node, &c.columns[feature], c.lists[feature], &bud.split, subset)
        self.lists_are_due = False
        for side in range(0 if c.targets.multiway else 2):
            size = p.bounds[side + 1] - p.bounds[side]
            if size > self.twig_rows:
                self.lists_are_due = self.columns.has_lists
            else:
                fetch_rows(&self.twig_search.reader, c, p.rows + p.bounds[side], size)
        return p.bounds

    cdef int divide_lists(self) except -1 nogil:
        """Follow the last division of rows."""
        cdef Partition* p = &self.partition
        cdef Py_ssize_t feature, start = p.bounds[0], end = p.bounds[2]
        cdef Py_ssize_t n_left = p.bounds[1] - start
        self.lists_are_due = False
        cdef bint are_sorted = end - start <= self.list_rows
        if are_sorted:
            number_moves(p, end - start)
        for feature in range(self.features.count):
            if not self.needs_list(feature, start, end):
                continue
            if are_sorted:
                divide_list(self.c.lists[feature] + start, end - start, n_left, p.moves, p.spare)
            else:
                divide_plane(self.c.lists[feature] + start, end - start, p.sides.bits, p.spare)
            spend(&self.c.pace, (end - start) // 4)
        return 0

    cdef int sort_lists(self) except -1 nogil:
        cdef Contest* c = &self.c
        cdef Py_ssize_t feature, start = c.node.start
        for feature in range(self.features.count):
            if self.needs_list(feature, start, start + c.node.count):
                sort_list(c.lists[feature] + start, &c.columns[feature], &c.node, &c.ranks)
                spend(&c.pace, c.node.count)
        return 0

    cdef inline bint needs_list(
        self, Py_ssize_t feature, int32_t start, int32_t end
    ) noexcept nogil:
        # Depth-first, a feature stays marked constant until the node's subtree is done.
        return self.c.lists[feature] != NULL and not (
            self.depth_first and covers(self.c.constant_in[feature], start, end)
        )

    def root_splits(self, const double[::1] weights, seed):
        """(feature, threshold, codes on the left, gain, merit) of each feature that can split."""
        cdef Bud root
        cdef Measure measure
        cdef const int32_t* subset = self.c.levels.subset
        cdef Split* split = &root.split
        cdef Py_ssize_t feature, i
        n_rows = self.start_tree(NULL if weights is None else <double*>&weights[0], NULL)
        root.site, root.allowed = Site(seed, 0, n_rows, 0, 0), Range(-INFINITY, INFINITY)
        root.is_twig, root.parent_rows = False, INT32_MAX
        self.measure(&root, &measure)
        self.open_node(&root)
        found = []
        for feature in range(0 if measure.is_pure else self.features.count):
            if not try_alone(&self.c, &self.features, feature):
                continue
            conclude(&self.c)
            threshold, codes = NAN, []
            if split.kind == THRESHOLD:
                find_sides(
                    &self.partition.sides,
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
