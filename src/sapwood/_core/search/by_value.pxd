"""Tries features by their values, one in each lane, where no order is needed: in a node so small
that its rows can be compared in pairs, and for the random splitter.
"""

from libc.stdint cimport int64_t, uint32_t, uint64_t

from sapwood._core._bud cimport BY_VALUE
from sapwood._core._node cimport GOES_LEFT, GOES_RIGHT
from sapwood._core._random cimport RANDOM_SPLIT, draw
from sapwood._core._simd cimport LANES, TOP_BIT, Reals, load_fields, splat, store
from sapwood._core.ordering.ranks cimport Ranks, collect
from sapwood._core.ordering.runs cimport Run
from sapwood._core.scoring.classes cimport make_units
from sapwood._core.scoring.targets cimport GINI_COUNTS, SQUARES, Targets, Word
from sapwood._core.search.contest cimport (
    Contest, constraints_on, leading_lane, mark_constant, start_run, takes_lead,
)
from sapwood._core.search.draws cimport (
    Draws, draw_thresholds, forbid_small_sides, run_of_draw, score_draws, weigh_classes,
)
from sapwood._core.search.scan cimport Cut, score_cut


cdef inline void try_values(Contest* c, Py_ssize_t n_lanes) noexcept nogil:
    cdef const char* cells = c.cells
    cdef const uint32_t* rows = c.node.rows
    cdef double* block = c.block
    cdef Py_ssize_t i, stride = c.row_stride
    for i in range(c.node.count):
        store(block + i * LANES, load_fields(cells + rows[i] * stride, c.offsets, n_lanes))
    try_draws(c, c.unread, n_lanes, c.node.count, c.ranks.identity, 0)


cdef inline void try_sparse_draw(Contest* c, uint32_t feature) noexcept nogil:
    cdef Ranks* r = &c.ranks
    cdef Py_ssize_t i
    collect(r, &c.columns[feature], feature, &c.node, True)
    if r.low == r.high:
        mark_constant(c, feature)
        return
    for i in range(r.count):
        store(c.block + i * LANES, splat(c.columns[feature].values[r.ranks[i]]))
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
    cdef uint64_t drawn[LANES]
    for lane in range(LANES):
        drawn[lane] = draw(c.seed, RANDOM_SPLIT, features[min(lane, n_lanes - 1)])
    draw_thresholds(&draws, c.block, count, drawn)
    if not by_class:
        make_units(&c.targets)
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
        c.split.basis = BY_VALUE
        c.split.missing = GOES_LEFT if draws.missing[lane] < 0 else GOES_RIGHT
