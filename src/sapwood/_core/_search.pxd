"""Tries features at one node, and keeps the best split.

For each feature: make a run (_lists.pxd or _ranks.pxd), find its best cut (_scan.pxd), and let the
cut compete. The order in which features are tried has no effect on the winner.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t, uint64_t

from sapwood._core._branches cimport Branching, keep_best_threshold, score_branches
from sapwood._core._builder cimport Bud, Split
from sapwood._core._chance cimport Chance, chance_score, measure_chance
from sapwood._core._node cimport (
    GOES_LEFT,
    GOES_RIGHT,
    MULTIWAY,
    OWN_BRANCH,
    SAW_MISSING,
    STOPS,
    THRESHOLD,
)
from sapwood._core._presort cimport Column
from sapwood._core._random cimport RANDOM_SPLIT, TIE_BREAK, below, draw
from sapwood._core._ranks cimport Ranks, collect, collect_all, order_ranks
from sapwood._core._runs cimport (
    NodeRows,
    Run,
    count_missing,
    limit_cuts,
    put_missing_first,
    rank_at,
)
from sapwood._core._scan cimport Constraints, Cut, best_cut, best_cuts_in_lockstep, constrains
from sapwood._core._simd cimport LANES, PADDING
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
from sapwood._core._thresholds cimport cut_at_random, find_neighbours, midpoint, note_gap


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

    # Of the tree
    double min_weight
    Span* constant_in      # by feature: no node within these rows needs to try it

    # Of the node
    Targets targets
    NodeRows node
    uint64_t seed
    Constraints constraints
    Chance chance          # zero until it is needed
    Candidate best

    Ranks ranks
    Levels levels
    uint32_t* entries      # room for 2 * LANES runs
    Run waiting[LANES]     # for a scan in lockstep
    Py_ssize_t n_waiting


cdef inline void begin(Search* s, const Bud* bud) noexcept nogil:
    s.seed, s.chance.per_freedom, s.n_waiting = bud.seed, 0, 0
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
    if is_constant(s, feature, s.node.start, s.node.start + s.node.count):
        return
    cdef const Column* column = &s.columns[feature]
    cdef bint has_levels = column.values == NULL
    cdef Run run
    run.feature, run.column, run.units = feature, column, s.targets.units
    if s.monotonic != NULL:
        s.constraints.direction = s.monotonic[feature]

    if s.lists[feature] != NULL and s.node.count >= s.list_rows:
        run.entries, run.merged_ranks = s.lists[feature] + s.node.start, NULL
        run.count = run.hole = s.node.count
    else:
        if has_levels or s.targets.multiway:
            collect_all(&s.ranks, column, &s.node)
        else:
            collect(&s.ranks, column, &s.node)
        if s.ranks.low == s.ranks.high:
            mark_constant(s, feature)
            return
        run.entries = free_entries(s, False)
        if s.random and not has_levels:
            try_random_threshold(s, &run)
            return
        order_ranks(&s.ranks, &s.targets, &s.node, s.min_rows > 1, &run)

    count_missing(&run, &s.node)
    if s.targets.multiway:
        try_branches(s, &run)
    elif has_levels:
        try_subsets(s, &run)
    else:
        try_thresholds(s, &run)
        if 0 < run.n_missing < run.count:
            put_missing_first(&run, free_entries(s, True))
            try_thresholds(s, &run)


cdef inline void try_thresholds(Search* s, Run* run) noexcept nogil:
    limit_cuts(run, s.min_rows)
    if (
        s.targets.scorer == SQUARES
        and run.merged_ranks == NULL
        and run.hole == run.count
        and not constrains(&s.constraints)
    ):
        s.waiting[s.n_waiting] = run[0]
        s.n_waiting += 1
        if s.n_waiting == LANES:
            finish_waiting(s)
    else:
        offer_threshold(s, run, best_cut(&s.targets, run, &s.constraints))


cdef inline void finish_waiting(Search* s) noexcept nogil:
    cdef double[LANES] scores, positions
    cdef Py_ssize_t lane
    if not s.n_waiting:
        return
    best_cuts_in_lockstep(&s.targets, s.waiting, s.n_waiting, scores, positions)
    for lane in range(s.n_waiting):
        offer_threshold(s, &s.waiting[lane], Cut(scores[lane], <Py_ssize_t>positions[lane], 0))
    s.n_waiting = 0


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
        if not run.missing_first and rank_at(run, &s.node, 0) == rank_at(run, &s.node, run.count - 1):
            mark_constant(s, run.feature)
        return
    # A feature's cuts with missing values left come second, and win a tie by a lower threshold.
    if takes_lead(s, run.feature, cut.score, cut.score) or (
        run.missing_first
        and cut.score == s.best.merit
        and run.feature == split.feature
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
    return best_cut(&s.targets, run, &s.constraints)


cdef inline void try_random_threshold(Search* s, Run* run) noexcept nogil:
    cdef Split split
    cdef uint64_t drawn = draw(s.seed, RANDOM_SPLIT, run.feature)
    cdef Cut cut = score_one_cut(s, run, cut_at_random(&s.ranks, run.column, drawn, run, &split))
    if takes_lead(s, run.feature, cut.score, cut.score):
        s.best.split.threshold, s.best.split.missing = split.threshold, split.missing
        s.best.split.notes, s.best.split.middle = split.notes, cut.middle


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
            cut = best_cut(t, &run, &s.constraints)
        if takes_lead(s, run.feature, cut.score, cut.score - allowance):
            describe_subset(levels, t, by_rank, &s.node, cut.position, &s.best.split)


cdef inline void try_branches(Search* s, Run* run) noexcept nogil:
    cdef Split* split = &s.best.split
    cdef bint has_levels = run.column.values == NULL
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
    """The best split, with its threshold and gain."""
    cdef Split* split = &s.best.split
    cdef const Column* column = &s.columns[split.feature]
    cdef const Targets* t = &s.targets
    if split.kind == THRESHOLD:
        if s.random:
            collect(&s.ranks, column, &s.node)
            find_neighbours(&s.ranks, column, split)
        else:
            split.threshold = midpoint(split, column)
        note_gap(split, column)
    split.gain = max(s.best.score, 0.0) / t.score_per_gain * t.weight_unit * t.impurity_unit
    if t.n_outputs > 1:
        split.gain /= t.n_outputs
    return split[0]
