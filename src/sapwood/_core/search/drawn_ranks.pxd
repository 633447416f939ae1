"""The random splitter on a column's ranks. Each rank becomes its side, so the run has one cut."""

from libc.stdint cimport uint32_t, uint64_t

from sapwood._core._bud cimport BY_RANK
from sapwood._core._presort cimport NO_RANK, Column
from sapwood._core._random cimport RANDOM_SPLIT, draw
from sapwood._core._simd cimport (
    LANES, WORDS, Words, choose_words, greater_bits, load_words, prefetch, splat, splat_word,
    store_words,
)
from sapwood._core.ordering.ranks cimport Ranks, collect, ranks_around
from sapwood._core.ordering.runs cimport Run, limit_cuts
from sapwood._core.ordering.tally cimport order_ranks
from sapwood._core.search.by_value cimport offer_draw
from sapwood._core.search.contest cimport Contest, constraints_on, mark_constant, start_run
from sapwood._core.search.draws cimport Draws, draw_thresholds
from sapwood._core.search.scan cimport Constraints, Cut, best_cut, score_cut


cdef inline void try_drawn_rank(Contest* c, uint32_t feature) noexcept nogil:
    cdef Ranks* r = &c.ranks
    cdef Run* run = start_run(c, feature)
    cdef const Column* column = run.column
    collect(r, column, feature, &c.node, True)
    if r.low == r.high:
        mark_constant(c, feature)
        return
    cdef uint32_t high = r.high
    if high == column.missing:
        high = ranks_around(r, high - 1)[0]

    cdef uint64_t drawn[LANES]
    cdef Draws draws
    cdef Py_ssize_t lane
    for lane in range(LANES):
        drawn[lane] = draw(c.seed, RANDOM_SPLIT, feature)
    draw_thresholds(&draws, splat(column.values[r.low]), splat(column.values[high]), drawn)
    cdef uint32_t last_left = rank_of_value(column, r.low, high, draws.thresholds[0])
    rank_by_side(r, last_left, column.missing if draws.missing[0] < 0 else NO_RANK)
    order_ranks(r, &c.targets, &c.node, c.min_rows > 1, run)

    cdef const Constraints* constraints = constraints_on(c, feature)
    cdef Cut cut
    if r.hole_rows:
        cut = score_cut(
            &c.targets, run, constraints, c.min_rows, run.hole + (column.common <= last_left)
        )
    else:
        limit_cuts(run, c.min_rows)
        cut = best_cut(&c.targets, run, constraints, c.lead.merit)
    if offer_draw(c, feature, &draws, 0, cut):
        c.split.basis, c.split.low, c.split.high = BY_RANK, last_left, NO_RANK


cdef inline uint32_t rank_of_value(
    const Column* column, uint32_t low, uint32_t high, double value
) noexcept nogil:
    """The highest rank from `low` to `high` whose value is no greater."""
    cdef const double* first = column.values + low
    cdef size_t half, remaining = high - low + 1
    while remaining > 1:
        half = remaining // 2
        prefetch(first + half // 2)
        prefetch(first + half + half // 2)
        first += half * (first[half] <= value)
        remaining -= half
    return first - column.values


cdef inline void rank_by_side(Ranks* r, uint32_t last_left, uint32_t end_of_right) noexcept nogil:
    """A hole gets a rank of its own, between the two sides."""
    cdef uint32_t* ranks = r.ranks
    cdef Words block, lows = splat_word(last_left), highs = splat_word(end_of_right)
    cdef Py_ssize_t i
    cdef unsigned goes_right
    r.low, r.high = 0, 2 if r.hole_rows else 1
    cdef Words right = splat_word(r.high)
    for i from 0 <= i < r.count by WORDS:
        block = load_words(ranks + i)
        goes_right = greater_bits(block, lows) & greater_bits(highs, block)
        store_words(ranks + i, choose_words(goes_right, right, splat_word(0)))
    if r.hole_rows:
        ranks[r.count - 1] = 1
