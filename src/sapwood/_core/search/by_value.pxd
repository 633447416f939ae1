"""The random splitter on the values of X, which needs no order: a feature in each lane."""

from libc.math cimport INFINITY
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int64_t, uint32_t, uint64_t

from sapwood._core._bud cimport BY_VALUE
from sapwood._core._node cimport GOES_LEFT, GOES_RIGHT
from sapwood._core._random cimport RANDOM_SPLIT, draw
from sapwood._core._simd cimport LANES, TOP_BIT, Reals, larger, load_fields, smaller, splat, store
from sapwood._core.ordering.runs cimport Run
from sapwood._core.scoring.labels cimport make_units
from sapwood._core.scoring.targets cimport GINI_COUNTS, SQUARES, Targets, Word
from sapwood._core.search.contest cimport (
    Contest, constraints_on, leading_lane, start_run, takes_lead,
)
from sapwood._core.search.draws cimport (
    Draws, draw_thresholds, forbid_small_sides, run_of_draw, score_draws, weigh_classes,
)
from sapwood._core.search.scan cimport Cut, score_cut


cdef inline void try_values(Contest* c, Py_ssize_t n_lanes) noexcept nogil:
    """Draw and score a threshold for each of the features that are `unread`."""
    cdef const char* cells = c.cells
    cdef const uint32_t* rows = c.node.rows
    cdef double* block = c.block
    cdef Py_ssize_t i, stride = c.row_stride, n_rows = c.node.count
    cdef uint64_t drawn[LANES]
    cdef Draws draws
    cdef Reals x, low = splat(INFINITY), high = splat(-INFINITY)
    cdef ptrdiff_t offsets[LANES]  # a copy that stores cannot alias
    for i in range(LANES):
        offsets[i] = c.offsets[i]
    for i in range(n_rows):
        x = load_fields(cells + rows[i] * stride, offsets, n_lanes)
        store(block + i * LANES, x)
        low, high = smaller(x, low), larger(x, high)
    for i in range(LANES):
        drawn[i] = draw(c.seed, RANDOM_SPLIT, c.unread[min(i, n_lanes - 1)])
    draw_thresholds(&draws, low, high, drawn)
    if c.min_rows > 1:
        forbid_small_sides(&draws, block, n_rows, c.min_rows)
    if c.targets.scorer == SQUARES and c.min_weight == 0 and c.monotonic == NULL:
        offer_best_lane(c, &draws, n_lanes)
    else:
        offer_each_lane(c, &draws, n_lanes)


cdef inline void offer_best_lane(Contest* c, const Draws* draws, Py_ssize_t n_lanes) noexcept nogil:
    cdef double scores[LANES]
    make_units(&c.targets)
    cdef Reals lane_scores = score_draws(draws, c.block, &c.targets)
    cdef Py_ssize_t lane = leading_lane(c, lane_scores, c.unread, n_lanes)
    store(scores, lane_scores)
    offer_draw(c, c.unread[lane], draws, lane, Cut(scores[lane], 1, 0))


cdef inline void offer_each_lane(Contest* c, const Draws* draws, Py_ssize_t n_lanes) noexcept nogil:
    cdef Targets* t = &c.targets
    cdef bint by_class = t.n_outputs == 1 and t.scorer >= GINI_COUNTS
    cdef Py_ssize_t lane, position
    cdef Run* run
    cdef Cut cut
    if by_class:
        weigh_classes(draws, c.block, t, c.class_lanes)
    else:
        make_units(t)
    for lane in range(n_lanes):
        run = start_run(c, c.unread[lane])
        if by_class:
            position = run_of_classes(t, c.class_lanes + lane, c.ranks.merged, run)
        else:
            position = run_of_draw(draws, lane, c.block, t, run)
        cut = score_cut(t, run, constraints_on(c, run.feature), 1, position)
        offer_draw(c, run.feature, draws, lane, cut)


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


cdef inline bint offer_draw(
    Contest* c, uint32_t feature, const Draws* draws, Py_ssize_t lane, Cut cut
) noexcept nogil:
    """Return whether it takes the lead."""
    if not takes_lead(c, feature, cut.score, cut.score):
        return False
    c.split.basis, c.split.threshold, c.split.middle = BY_VALUE, draws.thresholds[lane], cut.middle
    c.split.missing = GOES_LEFT if draws.missing[lane] < 0 else GOES_RIGHT
    return True
