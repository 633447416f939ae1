"""Tries features at one node, and keeps the best split.

For each feature: make a run (_lists.pxd or _ranks.pxd), find its best cut (_scan.pxd), and let the
cut compete. The order in which features are tried has no effect on the winner.
"""

from libc.math cimport INFINITY
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport UINT64_MAX, int32_t, int64_t, uint32_t, uint64_t

from sapwood._core._branches cimport Branching, keep_best_threshold, score_branches
from sapwood._core._builder cimport Bud, Split
from sapwood._core._chance cimport Chance, chance_score, measure_chance
from sapwood._core._classes cimport make_units
from sapwood._core._extra cimport Draws, draw_thresholds, run_of_draw, score_draws, weigh_classes
from sapwood._core._lanes cimport Bests, compare_pairs, scan_lists
from sapwood._core._node cimport (
    GOES_LEFT,
    GOES_RIGHT,
    MULTIWAY,
    OWN_BRANCH,
    SAW_MISSING,
    STOPS,
    THRESHOLD,
    Missing,
)
from sapwood._core._presort cimport NO_RANK, Column
from sapwood._core._random cimport RANDOM_SPLIT, TIE_BREAK, below, draw
from sapwood._core._ranks cimport Ranks, collect, collect_all, find_range, order_ranks
from sapwood._core._runs cimport (
    NodeRows,
    Run,
    count_missing,
    limit_cuts,
    put_missing_first,
    rank_at,
)
from sapwood._core._scan cimport Constraints, Cut, best_cut
from sapwood._core._simd cimport LANES, PADDING, TOP_BIT, Reals, count_bits, greatest, is_equal, load_fields, mask_bits, splat, store
from sapwood._core._subsets cimport (
    Levels,
    describe_subset,
    find_class_axis,
    find_levels,
    key_at_random,
    key_by_mean,
    order_by_key,
    position_after,
)
from sapwood._core._targets cimport GINI_COUNTS, SQUARES, Targets


cdef struct Candidate:
    double merit  # what features compete on: the score, less any allowance for chance
    double score
    double split_info
    uint64_t priority  # of equal merits, the lowest wins
    Split split


cdef struct Span:
    int32_t start
    int32_t end


cdef struct Search:
    # Of the fit
    const Column* columns
    const signed char* monotonic
    bint random
    bint column_order
    Py_ssize_t min_rows    # in a child
    uint32_t** lists       # by feature; NULL where it has none
    Py_ssize_t list_rows   # a smaller node does not use them
    Py_ssize_t pair_rows   # a node no larger may compare pairs
    Py_ssize_t row_stride  # of X

    # Of the tree
    double root_weight
    double min_weight
    Span* constant_in      # by feature: no node within these rows needs to try it

    # Of the node
    Targets targets
    NodeRows node
    uint64_t seed
    Constraints constraints
    Chance chance          # zero until it is needed
    bint reads_values      # for ordered, dense features
    Candidate best

    Ranks ranks
    Levels levels
    uint32_t* entries      # room for 2 * LANES runs
    double* block          # values of X: a vector for each row
    double* class_lanes    # a vector for each class

    # Features wait here until there is one for every lane: as runs, or to be read from X.
    Run waiting[LANES + 1]
    Py_ssize_t n_waiting
    uint32_t unread[LANES]
    Py_ssize_t n_unread


cdef inline void begin(Search* s, const Bud* bud) noexcept nogil:
    s.seed, s.chance.per_freedom, s.n_waiting, s.n_unread = bud.seed, 0, 0, 0
    s.reads_values = s.random or s.node.count <= s.pair_rows and s.targets.scorer == SQUARES
    s.constraints = Constraints(0, 0, bud.lower, bud.upper)
    if s.min_weight:
        s.constraints.min_weight = s.min_weight / s.targets.weight_unit
    forget_best(s)


cdef inline void forget_best(Search* s) noexcept nogil:
    s.best.merit, s.best.priority = -INFINITY, 0


cdef inline bint is_constant(const Search* s, uint32_t feature, int32_t start, int32_t end) noexcept nogil:
    return (s.constant_in[feature].start <= start) & (end <= s.constant_in[feature].end)


cdef inline void mark_constant(Search* s, uint32_t feature) noexcept nogil:
    cdef Span* span = &s.constant_in[feature]
    # Two neighbours share a span: no node that is still to come lies across both.
    if span.end != s.node.start:
        span.start = s.node.start
    span.end = s.node.start + s.node.count


cdef inline uint32_t* free_entries(const Search* s, bint second) noexcept nogil:
    """Room for a run, that no waiting run uses."""
    return s.entries + (2 * s.n_waiting + second) * (s.node.count + PADDING)


cdef inline void try_feature(Search* s, uint32_t feature) noexcept nogil:
    """Let a feature compete, now or at the next `finish_waiting`."""
    if s.reads_values and s.columns[feature].cells != NULL and (s.random or is_free(s, feature)):
        s.unread[s.n_unread] = feature
        s.n_unread += not is_constant(s, feature, s.node.start, s.node.start + s.node.count)
        if s.n_unread == LANES:
            try_unread(s)
    elif not is_constant(s, feature, s.node.start, s.node.start + s.node.count):
        try_ranks(s, feature)


cdef inline void finish_waiting(Search* s) noexcept nogil:
    if s.n_unread:
        try_unread(s)
    if s.n_waiting:
        try_waiting(s)


cdef inline bint is_free(const Search* s, uint32_t feature) noexcept nogil:
    """Whether only the number of rows limits a feature's cuts."""
    return s.min_weight == 0 and (s.monotonic == NULL or s.monotonic[feature] == 0)


cdef inline Run* start_run(Search* s, uint32_t feature) noexcept nogil:
    cdef Run* run = &s.waiting[s.n_waiting]
    run.feature, run.column = feature, &s.columns[feature]
    run.entries, run.merged_ranks = free_entries(s, False), NULL
    if s.monotonic != NULL:
        s.constraints.direction = s.monotonic[feature]
    return run


cdef inline void try_ranks(Search* s, uint32_t feature) noexcept nogil:
    cdef Run* run = start_run(s, feature)
    cdef const Column* column = run.column
    if s.lists[feature] != NULL and s.node.count >= s.list_rows:
        make_units(&s.targets)
        run.entries, run.units = s.lists[feature] + s.node.start, s.targets.units
        run.count = run.hole = s.node.count
    else:
        if column.has_levels or s.targets.multiway:
            collect_all(&s.ranks, column, &s.node)
            find_range(&s.ranks)
        else:
            collect(&s.ranks, column, &s.node)
        if s.ranks.low == s.ranks.high:
            mark_constant(s, feature)
            return
        if s.random and not column.has_levels:
            try_sparse_draw(s, feature)
            return
        order_ranks(&s.ranks, &s.targets, &s.node, s.min_rows > 1, run)

    count_missing(run, &s.node)
    if s.targets.multiway:
        try_branches(s, run)
    elif column.has_levels:
        try_subsets(s, run)
    else:
        try_thresholds(s, run)
        if 0 < run.n_missing < run.count:
            s.waiting[s.n_waiting] = run[0]
            run = &s.waiting[s.n_waiting]
            put_missing_first(run, free_entries(s, True))
            try_thresholds(s, run)


cdef inline void try_thresholds(Search* s, Run* run) noexcept nogil:
    if (
        s.targets.scorer == SQUARES
        and run.merged_ranks == NULL
        and run.hole == run.count
        and is_free(s, run.feature)
    ):
        s.n_waiting += 1
        if s.n_waiting == LANES:
            try_waiting(s)
    else:
        limit_cuts(run, s.min_rows)
        offer_threshold(s, run, best_cut(&s.targets, run, &s.constraints, s.best.merit))


cdef inline void try_waiting(Search* s) noexcept nogil:
    cdef const uint32_t* lists[LANES]
    cdef uint32_t features[LANES]
    cdef double scores[LANES]
    cdef double positions[LANES]
    cdef Py_ssize_t lane, n_lanes = s.n_waiting
    cdef const Run* run
    for lane in range(LANES):
        run = &s.waiting[lane if lane < n_lanes else 0]
        lists[lane], features[lane] = run.entries, run.feature
    cdef Bests bests
    if n_lanes > LANES // 2:  # with a constant, each call compiles to its own loop
        bests = scan_lists(&s.targets, lists, LANES, s.min_rows)
    else:
        bests = scan_lists(&s.targets, lists, LANES // 2, s.min_rows)
    store(scores, bests.scores)
    store(positions, bests.places)
    cdef uint32_t leader = features[leading_lane(s, bests.scores, features, n_lanes)]
    cdef unsigned lanes = mask_bits(is_equal(bests.scores, splat(-INFINITY)))
    for lane in range(LANES):
        lanes |= (features[lane] == leader) << lane
    lanes &= (1 << n_lanes) - 1
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
        offer_threshold(s, &s.waiting[lane], Cut(scores[lane], <Py_ssize_t>positions[lane], 0))
    s.n_waiting = 0


cdef inline Py_ssize_t lowest_bit(unsigned bits) noexcept nogil:
    return count_bits(~bits & (bits - 1))


cdef inline Py_ssize_t leading_lane(
    const Search* s, Reals scores, const uint32_t* features, Py_ssize_t n_lanes
) noexcept nogil:
    """The lane whose score would beat the others'. Spare lanes repeat one that is in use."""
    cdef unsigned tied = mask_bits(is_equal(scores, splat(greatest(scores)))) & ((1 << n_lanes) - 1)
    cdef Py_ssize_t lane, leader = 0
    cdef uint64_t priority, lowest = UINT64_MAX
    for lane in range(LANES):
        priority = priority_of(s, features[lane]) | (<uint64_t>(tied >> lane & 1) - 1)
        leader = lane if priority < lowest else leader
        lowest = min(lowest, priority)
    return leader


cdef inline void try_unread(Search* s) noexcept nogil:
    """Read the waiting features' values from X, and try them without sorting."""
    cdef ptrdiff_t offsets[LANES]
    cdef const char* first = s.columns[s.unread[0]].cells
    cdef const uint32_t* rows = s.node.rows
    cdef double* block = s.block
    cdef Py_ssize_t i, n_lanes = s.n_unread, stride = s.row_stride
    cdef bint has_missing = False
    for i in range(LANES):
        s.unread[i] = s.unread[i if i < n_lanes else 0]
        offsets[i] = s.columns[s.unread[i]].cells - first
        has_missing |= s.columns[s.unread[i]].has_missing
    for i in range(s.node.count):
        store(block + i * LANES, load_fields(first + rows[i] * stride, offsets, n_lanes))
    if s.random:
        try_draws(s, s.unread, n_lanes, s.node.count, s.ranks.identity, 0)
    else:
        make_units(&s.targets)
        offer_value(s, compare_pairs(&s.targets, block, False), n_lanes, GOES_RIGHT)
        if has_missing:
            offer_value(s, compare_pairs(&s.targets, block, True), n_lanes, GOES_LEFT)
    s.n_unread = 0


cdef inline void offer_value(Search* s, Bests bests, Py_ssize_t n_lanes, Missing missing) noexcept nogil:
    cdef double scores[LANES]
    cdef double values[LANES]
    cdef Py_ssize_t lane = leading_lane(s, bests.scores, s.unread, n_lanes)
    cdef Split* split = &s.best.split
    store(scores, bests.scores)
    store(values, bests.places)
    if takes_lead(s, s.unread[lane], scores[lane], scores[lane]) or (
        ties_own_lead(s, s.unread[lane], scores[lane]) and values[lane] < split.threshold
    ):
        split.threshold, split.low_rank, split.missing = values[lane], NO_RANK, missing


cdef inline bint ties_own_lead(const Search* s, uint32_t feature, double score) noexcept nogil:
    """A feature's cuts with missing values left come second, and win a tie by a lower threshold."""
    return score == s.best.merit > -INFINITY and feature == s.best.split.feature


cdef inline uint64_t priority_of(const Search* s, uint32_t feature) noexcept nogil:
    return feature if s.column_order else draw(s.seed, TIE_BREAK, feature)


cdef inline bint takes_lead(Search* s, uint32_t feature, double score, double merit) noexcept nogil:
    """Whether this beats the best so far. If so, the caller describes the split."""
    if merit < s.best.merit or merit == -INFINITY:
        return False
    cdef uint64_t priority = priority_of(s, feature)
    if merit == s.best.merit and priority >= s.best.priority:
        return False
    s.best.merit, s.best.score, s.best.priority = merit, score, priority
    s.best.split.feature, s.best.split.kind, s.best.split.margin = feature, THRESHOLD, 0
    return True


cdef inline void offer_threshold(Search* s, const Run* run, Cut cut) noexcept nogil:
    cdef Split* split = &s.best.split
    if cut.position == 0:
        if run.entries == s.lists[run.feature] + s.node.start and (
            rank_at(run, &s.node, 0) == rank_at(run, &s.node, run.count - 1)
        ):
            mark_constant(s, run.feature)
        return
    if takes_lead(s, run.feature, cut.score, cut.score) or (
        ties_own_lead(s, run.feature, cut.score)
        and rank_at(run, &s.node, cut.position - 1) < split.low_rank
    ):
        split.low_rank = rank_at(run, &s.node, cut.position - 1)
        split.high_rank = rank_at(run, &s.node, cut.position)
        split.missing = GOES_LEFT if run.missing_first else GOES_RIGHT
        split.notes, split.middle = SAW_MISSING * (run.n_missing > 0), cut.middle


cdef inline Cut score_one_cut(Search* s, Run* run, Py_ssize_t position) noexcept nogil:
    limit_cuts(run, s.min_rows)
    if not run.first <= position <= run.last:
        return Cut(-INFINITY, 0, 0)
    run.first = run.last = position
    return best_cut(&s.targets, run, &s.constraints, -INFINITY)


cdef inline void try_sparse_draw(Search* s, uint32_t feature) noexcept nogil:
    cdef const Ranks* r = &s.ranks
    cdef Py_ssize_t i
    for i in range(r.count):
        store(s.block + i * LANES, splat(s.columns[feature].values[r.ranks[i]]))
    s.unread[0] = feature
    for i in range(LANES):
        s.unread[i] = feature
    try_draws(s, s.unread, 1, r.count, r.indices, r.hole_rows)


cdef inline void try_draws(
    Search* s,
    const uint32_t* features,
    Py_ssize_t n_lanes,
    Py_ssize_t count,
    const uint32_t* indices,
    Py_ssize_t hole_rows,
) noexcept nogil:
    """Draw and score a threshold for each lane of the block, whose rows are those of `indices`."""
    cdef Targets* t = &s.targets
    cdef Draws draws
    cdef Py_ssize_t lane, c, position
    cdef double scores[LANES]
    cdef Reals lane_scores
    cdef Run* run
    cdef Cut cut
    draw_thresholds(&draws, s.block, count, features, n_lanes, s.seed)
    cdef bint is_plain = indices == s.ranks.identity and s.min_rows == 1 and t.n_outputs == 1
    make_units(t)
    if is_plain and t.scorer == SQUARES and s.min_weight == 0 and s.monotonic == NULL:
        lane_scores = score_draws(&draws, s.block, t)
        lane = leading_lane(s, lane_scores, features, n_lanes)
        store(scores, lane_scores)
        offer_draw(s, features[lane], &draws, lane, Cut(scores[lane], 1, 0))
        return
    cdef bint by_class = is_plain and t.scorer >= GINI_COUNTS
    if by_class:
        weigh_classes(&draws, s.block, t, s.class_lanes)
    for lane in range(n_lanes):
        run = start_run(s, features[lane])
        if by_class:
            position = 0
            for c in range(t.n_classes):
                s.ranks.merged[2 * c].whole = <int64_t>s.class_lanes[c * LANES + lane]
                s.ranks.merged[2 * c + 1].whole = run.entries[c] = c
                position += s.ranks.merged[2 * c].whole
            if position == 0 or position == <int64_t>t.weight:
                continue
            position, run.entries[t.n_classes] = t.n_classes, TOP_BIT
            run.units, run.count, run.hole = s.ranks.merged, position + 1, position + 1
        else:
            run.units, run.count, run.hole_rows = t.units, count, hole_rows
            position = run_of_draw(&draws, lane, s.block, indices, run)
        offer_draw(s, features[lane], &draws, lane, score_one_cut(s, run, position))


cdef inline void offer_draw(
    Search* s, uint32_t feature, const Draws* draws, Py_ssize_t lane, Cut cut
) noexcept nogil:
    cdef Split* split = &s.best.split
    if takes_lead(s, feature, cut.score, cut.score):
        split.threshold, split.low_rank, split.middle = draws.thresholds[lane], NO_RANK, cut.middle
        split.missing = GOES_LEFT if draws.missing[lane] < 0 else GOES_RIGHT


cdef inline void try_subsets(Search* s, const Run* by_rank) noexcept nogil:
    cdef Levels* levels = &s.levels
    cdef const Targets* t = &s.targets
    cdef bint of_classes = t.scorer >= GINI_COUNTS
    cdef double allowance = 0
    cdef uint64_t drawn = draw(s.seed, RANDOM_SPLIT, by_rank.feature)
    cdef Py_ssize_t output
    cdef Run run
    cdef Cut cut
    find_levels(levels, by_rank)
    if levels.count > 2 and not s.random:
        if not s.chance.per_freedom:
            s.chance = measure_chance(t)
        allowance = chance_score(s.chance, levels.count, s.node.count)
    for output in range(1 if of_classes or s.random else t.n_outputs):
        if s.random:
            key_at_random(levels, t, by_rank, &s.node, drawn)
        else:
            if of_classes:
                find_class_axis(levels, t, by_rank)
            key_by_mean(levels, t, by_rank, output)
        run = order_by_key(levels, by_rank, free_entries(s, True))
        if s.random:
            cut = score_one_cut(s, &run, position_after(levels, 1 + below(drawn, levels.count - 1)))
        else:
            limit_cuts(&run, s.min_rows)
            cut = best_cut(t, &run, &s.constraints, s.best.merit + allowance * (1 - 1e-9))
        if takes_lead(s, run.feature, cut.score, cut.score - allowance):
            describe_subset(levels, t, by_rank, &s.node, cut.position, &s.best.split)


cdef inline void try_branches(Search* s, Run* run) noexcept nogil:
    cdef Split* split = &s.best.split
    cdef bint has_levels = run.column.has_levels
    cdef Py_ssize_t cut = 0
    if not has_levels:
        cut = keep_best_threshold(&s.targets, run, s.min_rows, &s.constraints)
        if cut == 0:
            return
    cdef Branching branching = score_branches(&s.targets, run, s.min_rows, s.constraints.min_weight)
    if not takes_lead(s, run.feature, branching.score, branching.score):
        return
    s.best.split_info, split.notes = branching.split_info, SAW_MISSING * (run.n_missing > 0)
    split.missing = OWN_BRANCH if run.column.has_missing else STOPS
    if has_levels:
        split.kind, split.threshold = MULTIWAY, run.column.missing
    else:
        split.low_rank, split.high_rank = rank_at(run, &s.node, cut - 1), rank_at(run, &s.node, cut)


cdef inline Split conclude(Search* s) noexcept nogil:
    """The best split, with its gain."""
    cdef Split* split = &s.best.split
    cdef const Targets* t = &s.targets
    # The unit comes last, because it alone can be huge or tiny.
    split.gain = max(s.best.score, 0.0) / t.score_per_gain * t.weight_unit
    if t.n_outputs > 1:
        split.gain /= t.n_outputs
    split.gain = split.gain / s.root_weight * t.impurity_unit
    return split[0]
