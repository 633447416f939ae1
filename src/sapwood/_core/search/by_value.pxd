"""Tries features by their values, one in each lane, where no order is needed: in a node so small
that its rows can be compared in pairs, and for the random splitter.
"""

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport UINT64_MAX, int64_t, uint32_t, uint64_t

from sapwood._core._node cimport GOES_LEFT, GOES_RIGHT, Missing
from sapwood._core._presort cimport NO_RANK
from sapwood._core._simd cimport (
    LANES, TOP_BIT, Mask, Reals, either, is_nan, load_fields, mask_bits, splat, store,
)
from sapwood._core.ordering.ranks cimport Ranks, collect
from sapwood._core.ordering.runs cimport Run
from sapwood._core.scoring.classes cimport make_units
from sapwood._core.scoring.criteria cimport separation
from sapwood._core.scoring.targets cimport GINI_COUNTS, SQUARES, Targets, Word
from sapwood._core.search.contest cimport (
    Contest, constraints_on, leading_lane, mark_constant, priority_of, start_run, takes_lead,
    ties_own_lead,
)
from sapwood._core.search.draws cimport (
    Draws, draw_thresholds, forbid_small_sides, run_of_draw, score_draws, weigh_classes,
)
from sapwood._core.search.lanes cimport Bests, compare_pairs
from sapwood._core.search.scan cimport Cut, score_cut


cdef inline double cell(const char* row, ptrdiff_t offset) noexcept nogil:
    return (<const double*>(row + offset))[0]


cdef inline void try_values(Contest* c, Py_ssize_t n_lanes) noexcept nogil:
    cdef const char* cells = c.cells
    cdef const uint32_t* rows = c.node.rows
    cdef double* block = c.block
    cdef Py_ssize_t i, stride = c.row_stride
    cdef Mask missing = is_nan(splat(0))
    cdef Reals x
    make_units(&c.targets)
    if c.node.count == 2 and not c.random:
        try_two_rows(c, n_lanes)
        return
    for i in range(c.node.count):
        x = load_fields(cells + rows[i] * stride, c.offsets, n_lanes)
        store(block + i * LANES, x)
        missing = either(missing, is_nan(x))
    if c.random:
        try_draws(c, c.unread, n_lanes, c.node.count, c.ranks.identity, 0)
    else:
        offer_value(c, compare_pairs(&c.targets, block, False), n_lanes, GOES_RIGHT)
        if mask_bits(missing):
            offer_value(c, compare_pairs(&c.targets, block, True), n_lanes, GOES_LEFT)


cdef inline void try_two_rows(Contest* c, Py_ssize_t n_lanes) noexcept nogil:
    """A third of a full tree's splits. All features that tell the rows apart score the same."""
    cdef const char* first = c.cells + c.node.rows[0] * c.row_stride
    cdef const char* second = c.cells + c.node.rows[1] * c.row_stride
    cdef const Targets* t = &c.targets
    cdef uint64_t priority, lowest = UINT64_MAX
    cdef Py_ssize_t lane, leader = 0
    cdef double a, b, score
    for lane in range(n_lanes):
        a, b = cell(first, c.offsets[lane]), cell(second, c.offsets[lane])
        priority = priority_of(c, c.unread[lane]) | -<uint64_t>((a == b) | (a != a) & (b != b))
        leader += (lane - leader) * (priority < lowest)
        lowest = min(lowest, priority)
    score = separation(t.units[0].real, t.units[1].real, t.weight, t.outputs[0].sum)
    if lowest < UINT64_MAX and takes_lead(c, c.unread[leader], score, score):
        a, b = cell(first, c.offsets[leader]), cell(second, c.offsets[leader])
        c.split.threshold = b if a != a else b if b < a else a
        c.split.low_rank, c.split.missing = NO_RANK, GOES_RIGHT


cdef inline void offer_value(
    Contest* c, Bests bests, Py_ssize_t n_lanes, Missing missing
) noexcept nogil:
    cdef double scores[LANES]
    cdef double values[LANES]
    cdef Py_ssize_t lane = leading_lane(c, bests.scores, c.unread, n_lanes)
    store(scores, bests.scores)
    store(values, bests.places)
    if takes_lead(c, c.unread[lane], scores[lane], scores[lane]) or (
        ties_own_lead(c, c.unread[lane], scores[lane]) and values[lane] < c.split.threshold
    ):
        c.split.threshold, c.split.low_rank, c.split.missing = values[lane], NO_RANK, missing


cdef inline void try_sparse_draw(Contest* c, uint32_t feature) noexcept nogil:
    cdef Ranks* r = &c.ranks
    cdef Py_ssize_t i
    collect(r, &c.columns[feature], &c.node, True)
    if r.low == r.high:
        mark_constant(c, feature)
        return
    for i in range(r.count):
        store(c.block + i * LANES, splat(c.columns[feature].values[r.ranks[i]]))
    make_units(&c.targets)
    try_draws(c, &feature, 1, r.count, r.indices, r.hole_rows)


cdef inline void try_draws(
    Contest* c,
    const uint32_t* features,
    Py_ssize_t n_lanes,
    Py_ssize_t count,
    const uint32_t* indices,
    Py_ssize_t hole_rows,
) noexcept nogil:
    """Draw and score a threshold for each lane of the block, whose rows are those of `indices`."""
    cdef const Targets* t = &c.targets
    cdef bint is_plain = indices == c.ranks.identity and t.n_outputs == 1
    cdef bint by_class = is_plain and t.scorer >= GINI_COUNTS
    cdef double scores[LANES]
    cdef Py_ssize_t lane, cut
    cdef Reals lane_scores
    cdef Draws draws
    cdef Run* run
    draw_thresholds(&draws, c.block, count, features, n_lanes, c.seed)
    cdef Py_ssize_t min_rows = 1 if is_plain else c.min_rows
    if min_rows < c.min_rows:
        forbid_small_sides(&draws, c.block, count, c.min_rows)
    if is_plain and t.scorer == SQUARES and c.min_weight == 0 and c.monotonic == NULL:
        lane_scores = score_draws(&draws, c.block, t)
        lane = leading_lane(c, lane_scores, features, n_lanes)
        store(scores, lane_scores)
        offer_draw(c, features[lane], &draws, lane, Cut(scores[lane], 1, 0))
        return
    if by_class:
        weigh_classes(&draws, c.block, t, c.class_lanes)
    for lane in range(n_lanes):
        run = start_run(c, features[lane])
        if by_class:
            cut = run_of_classes(t, c.class_lanes + lane, c.ranks.merged, run)
        else:
            run.units, run.count, run.hole_rows = t.units, count, hole_rows
            cut = run_of_draw(&draws, lane, c.block, indices, run)
        offer_draw(
            c,
            features[lane],
            &draws,
            lane,
            score_cut(t, run, constraints_on(c, run.feature), min_rows, cut),
        )


cdef inline Py_ssize_t run_of_classes(
    const Targets* t, const double* left_totals, Word* units, Run* run
) noexcept nogil:
    """Fill a run with a unit for each class on the left, and return the cut after them, or 0."""
    cdef Py_ssize_t i, n = t.n_classes
    cdef int64_t weight = 0
    for i in range(n):
        units[2 * i].whole, units[2 * i + 1].whole = <int64_t>left_totals[i * LANES], i
        run.entries[i], weight = i, weight + units[2 * i].whole
    run.entries[n] = TOP_BIT  # the right side, which is never moved
    run.units, run.count, run.hole = units, n + 1, n + 1
    return n if 0 < weight < <int64_t>t.weight else 0


cdef inline void offer_draw(
    Contest* c, uint32_t feature, const Draws* draws, Py_ssize_t lane, Cut cut
) noexcept nogil:
    if takes_lead(c, feature, cut.score, cut.score):
        c.split.threshold, c.split.middle = draws.thresholds[lane], cut.middle
        c.split.low_rank = NO_RANK
        c.split.missing = GOES_LEFT if draws.missing[lane] < 0 else GOES_RIGHT
