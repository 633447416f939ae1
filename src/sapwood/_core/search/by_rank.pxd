"""Tries a feature by its ranks: makes a run, finds its best cut, and enters that in the contest."""

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint64_t

from sapwood._core._bud cimport BY_RANK, Split
from sapwood._core._node cimport MULTIWAY, OWN_BRANCH, SAW_MISSING, STOPS
from sapwood._core._random cimport RANDOM_SPLIT, below, draw
from sapwood._core._simd cimport LANES, is_equal, lowest_bit, mask_bits, splat, store
from sapwood._core.ordering.ranks cimport collect
from sapwood._core.ordering.runs cimport Run, count_missing, limit_cuts, put_missing_first, rank_at
from sapwood._core.ordering.tally cimport order_ranks
from sapwood._core.scoring.chance cimport allowance_for, measure_chance
from sapwood._core.scoring.labels cimport make_units
from sapwood._core.scoring.targets cimport GINI_COUNTS, MANY_SQUARES, POISSON, Targets
from sapwood._core.search.branches cimport Branching, keep_best_threshold, score_branches
from sapwood._core.search.contest cimport (
    Contest, constraints_on, free_entries, has_list, is_free, leading_lane, mark_constant,
    start_run, takes_lead,
)
from sapwood._core.search.lanes cimport (
    AllLanes, Bests, HalfLanes, ManyOutputs, MostLanes, scan_lists,
)
from sapwood._core.search.offers cimport offer_threshold
from sapwood._core.search.scan cimport Constraints, Cut, best_cut, score_cut
from sapwood._core.search.subsets cimport (
    Levels, describe_subset, find_class_axis, find_levels, key_at_random, key_by_mean, order_by_key,
    position_after,
)


cdef inline void try_ranks(Contest* c, uint32_t feature) noexcept nogil:
    cdef Run* run = start_run(c, feature)
    if has_list(c, feature):
        make_units(&c.targets)
        run.entries, run.units = c.lists[feature] + c.node.start, c.targets.units
        run.count, run.hole, run.is_list = c.node.count, c.node.count, True
    else:
        collect(
            &c.ranks,
            run.column,
            feature,
            &c.node,
            not (run.column.has_levels or c.targets.multiway),
        )
        if c.ranks.low == c.ranks.high:
            mark_constant(c, feature)
            return
        order_ranks(&c.ranks, &c.targets, &c.node, c.min_rows > 1, run)

    count_missing(run, &c.node)
    if c.targets.multiway:
        try_branches(c, run)
    elif run.column.has_levels:
        try_subsets(c, run)
    else:
        try_thresholds(c, run)
        if 0 < run.n_missing < run.count:
            c.waiting[c.n_waiting] = run[0]
            run = &c.waiting[c.n_waiting]
            put_missing_first(run, free_entries(c, True))
            try_thresholds(c, run)


cdef inline void try_thresholds(Contest* c, Run* run) noexcept nogil:
    if (
        c.targets.scorer <= MANY_SQUARES
        and run.merged_ranks == NULL
        and run.hole == run.count
        and is_free(c, run.feature)
    ):
        c.n_waiting += 1
        if c.n_waiting == LANES:
            try_waiting(c)
    else:
        scan_alone(c, run)


cdef inline void scan_alone(Contest* c, Run* run) noexcept nogil:
    limit_cuts(run, c.min_rows)
    offer_threshold(c, run, best_cut(&c.targets, run, constraints_on(c, run.feature), c.lead.merit))


cdef inline void try_waiting(Contest* c) noexcept nogil:
    cdef const uint32_t* lists[LANES]
    cdef uint32_t features[LANES]
    cdef double scores[LANES]
    cdef double positions[LANES]
    cdef Py_ssize_t lane, n_lanes = c.n_waiting
    cdef const Run* run
    cdef Bests bests
    if n_lanes == 1 and LANES > 2:  # a vector would cost more than it saves
        c.n_waiting = 0
        scan_alone(c, &c.waiting[0])
        return
    for lane in range(LANES):
        run = &c.waiting[lane * (lane < n_lanes)]
        lists[lane], features[lane] = run.entries, run.feature
    if c.targets.n_outputs > 1:
        bests = scan_lists(<ManyOutputs*>NULL, &c.targets, lists, c.min_rows)
    elif n_lanes > LANES - LANES // 4:
        bests = scan_lists(<AllLanes*>NULL, &c.targets, lists, c.min_rows)
    elif n_lanes > LANES // 2:
        bests = scan_lists(<MostLanes*>NULL, &c.targets, lists, c.min_rows)
    else:
        bests = scan_lists(<HalfLanes*>NULL, &c.targets, lists, c.min_rows)
    store(scores, bests.scores)
    store(positions, bests.places)

    # Offer the leader, with the lane after it in case that is its twin, and those without a cut.
    lane = leading_lane(c, bests.scores, features, n_lanes)
    cdef unsigned lanes = (3 if c.waiting[lane].n_missing else 1) << lane
    lanes = (lanes | mask_bits(is_equal(bests.scores, splat(-INFINITY)))) & ((1 << n_lanes) - 1)
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
        offer_threshold(c, &c.waiting[lane], Cut(scores[lane], <Py_ssize_t>positions[lane], 0))
    c.n_waiting = 0


cdef inline void try_subsets(Contest* c, const Run* by_rank) noexcept nogil:
    cdef Levels* levels = &c.levels
    cdef const Targets* t = &c.targets
    cdef bint of_classes = t.scorer >= GINI_COUNTS
    cdef double purity, allowance = 0
    cdef uint64_t drawn
    cdef Py_ssize_t output
    cdef Run run
    cdef const Constraints* constraints = constraints_on(c, by_rank.feature)
    cdef Cut cut
    find_levels(levels, by_rank)
    if levels.count > 2 and not c.random:
        if not c.chance.per_freedom:
            c.chance = measure_chance(t)
        allowance = allowance_for(c.chance, levels.count, c.node.count)
        purity = (t.impurity + 1e-6) * t.weight * t.score_per_gain  # the score of pure children
        if purity - allowance < c.lead.merit and t.kind != POISSON:  # whose rounding has no bound
            return
    for output in range(1 if of_classes or c.random else t.n_outputs):
        if c.random:
            drawn = draw(c.seed, RANDOM_SPLIT, by_rank.feature)
            key_at_random(levels, t, by_rank, &c.node, drawn)
            run = order_by_key(levels, by_rank, free_entries(c, True))
            cut.position = position_after(levels, 1 + below(drawn, levels.count - 1))
            cut = score_cut(t, &run, constraints, c.min_rows, cut.position)
        else:
            if of_classes:
                find_class_axis(levels, t, by_rank)
            key_by_mean(levels, t, by_rank, output)
            run = order_by_key(levels, by_rank, free_entries(c, True))
            limit_cuts(&run, c.min_rows)
            cut = best_cut(t, &run, constraints, c.lead.merit + allowance * (1 - 1e-9))
        if takes_lead(c, run.feature, cut.score, cut.score - allowance):
            describe_subset(levels, t, by_rank, &c.node, cut.position, c.split)


cdef inline void try_branches(Contest* c, Run* run) noexcept nogil:
    cdef Split* split = c.split
    cdef Py_ssize_t cut = 0
    if not run.column.has_levels:
        cut = keep_best_threshold(&c.targets, run, c.min_rows, &c.constraints)
        if cut == 0:
            return
    cdef Branching branching = score_branches(&c.targets, run, c.min_rows, c.constraints.min_weight)
    if not takes_lead(c, run.feature, branching.score, branching.score):
        return
    c.lead.split_info, split.notes = branching.split_info, SAW_MISSING * (run.n_missing > 0)
    split.missing = OWN_BRANCH if run.column.has_missing else STOPS
    if run.column.has_levels:
        split.kind, split.threshold = MULTIWAY, run.column.missing
    else:
        split.basis = BY_RANK
        split.low, split.high = rank_at(run, &c.node, cut - 1), rank_at(run, &c.node, cut)
