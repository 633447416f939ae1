"""Keeps each twig's best split so far, and in the end makes it."""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, uint32_t, uint64_t

from sapwood._core._bud cimport Split
from sapwood._core._math cimport Bits
from sapwood._core._node cimport GOES_LEFT, GOES_RIGHT, THRESHOLD
from sapwood._core._random cimport TIE_BREAK, draw
from sapwood._core._simd cimport (
    LANES, Mask, Reals, add, add_if, both, choose, either, has_lower_bits, is_at_most, is_equal,
    is_greater, is_nan, larger, load, mask_bits, smaller, splat, store,
)
from sapwood._core.ordering.sides cimport fix_threshold, note_missing
from sapwood._core.search.contest cimport Contest, gain_of
from sapwood._core.twigs.columns cimport Reader
from sapwood._core.twigs.levels cimport list_levels
from sapwood._core.twigs.measure cimport COLUMN, Twigs


cdef struct Entry:  # one feature's best cut, in each lane
    Reals merit
    Reals score
    Reals value    # the greatest on the left, or the one that was drawn
    Reals missing  # what a missing value counts as: -INFINITY to go left, NaN to go right


cdef struct Leads:
    Entry entry
    Reals feature
    Reals priority  # its bits are a whole number
    double column[COLUMN]


cdef struct Outcome:
    double sides[LANES]  # a bit for each row that goes right
    double lows[LANES]   # the values on either side of the cut
    double highs[LANES]
    double gains[LANES]
    double values[LANES]
    double features[LANES]
    unsigned saw_missing
    unsigned missing_right


cdef inline void clear_leads(Leads* leads) noexcept nogil:
    leads.entry = Entry(splat(-INFINITY), splat(0), splat(0), splat(NAN))
    leads.feature = leads.priority = splat(0)  # so a feature without a cut cannot win the tie


cdef inline void enter(
    Leads* leads,
    const Contest* c,
    const uint64_t* seeds,
    const uint32_t* features,
    const double* column,
    Py_ssize_t size,
    Mask is_open,
    Entry entry,
) noexcept nogil:
    """As `takes_lead` does for one node."""
    cdef Bits priorities[LANES]
    cdef double numbers[LANES]
    cdef Py_ssize_t i
    for i in range(LANES):
        priorities[i].word, numbers[i] = draw(
            seeds[i], TIE_BREAK, features[i]
        ), <int32_t>features[i]
    cdef Reals priority = load(&numbers[0] if c.column_order else &priorities[0].real)
    cdef Entry* lead = &leads.entry
    cdef Mask wins = both(
        is_equal(entry.merit, lead.merit), has_lower_bits(priority, leads.priority)
    )
    wins = both(is_open, either(is_greater(entry.merit, lead.merit), wins))
    lead.merit = choose(wins, entry.merit, lead.merit)
    lead.score = choose(wins, entry.score, lead.score)
    lead.value = choose(wins, entry.value, lead.value)
    lead.missing = choose(wins, entry.missing, lead.missing)
    leads.feature = choose(wins, load(numbers), leads.feature)
    leads.priority = choose(wins, priority, leads.priority)
    for i from 0 <= i < size by LANES:
        store(leads.column + i, choose(wins, load(column + i), load(leads.column + i)))


cdef inline void find_outcome(
    Outcome* outcome, const Leads* leads, const Twigs* g, const Contest* c, Reals score_per_gain
) noexcept nogil:
    cdef Reals x, value = leads.entry.value, bit = splat(1), sides = splat(0)
    cdef Reals low = splat(-INFINITY), high = splat(INFINITY)
    cdef Mask is_above, any_above = is_nan(bit), any_missing = any_above
    cdef Mask missing_right = is_nan(leads.entry.missing)
    cdef Py_ssize_t i
    for i from 0 <= i < g.size by LANES:
        x = load(leads.column + i)
        is_above = is_greater(x, value)
        sides = add_if(either(is_above, both(is_nan(x), missing_right)), sides, bit)
        low = choose(is_at_most(x, value), larger(x, low), low)
        high = choose(is_above, smaller(x, high), high)
        any_above, any_missing = either(any_above, is_above), either(any_missing, is_nan(x))
        bit = add(bit, bit)
    store(outcome.sides, sides)
    store(outcome.lows, add(low, splat(0)))
    store(outcome.highs, choose(any_above, add(high, splat(0)), splat(NAN)))
    store(outcome.values, value)
    store(outcome.features, leads.feature)
    store(outcome.gains, gain_of(
        larger(leads.entry.score, splat(0)),
        score_per_gain,
        load(g.weight_unit),
        splat(1),
        splat(c.root_weight),
        load(g.impurity_unit),
    ))
    outcome.saw_missing, outcome.missing_right = mask_bits(any_missing), mask_bits(missing_right)


cdef inline void describe_split(
    const Outcome* outcome,
    const Twigs* g,
    const Contest* c,
    Py_ssize_t lane,
    Split* split,
    int32_t* subset,
) noexcept nogil:
    split.feature, split.gain = <uint32_t>outcome.features[lane], outcome.gains[lane]
    if c.has_levels and c.columns[split.feature].has_levels:
        list_levels(g, c, lane, <Py_ssize_t>outcome.sides[lane], split, subset)
        return
    split.kind, split.threshold = THRESHOLD, outcome.values[lane]
    split.missing = GOES_RIGHT if outcome.missing_right >> lane & 1 else GOES_LEFT
    note_missing(split, outcome.saw_missing >> lane & 1)
    fix_threshold(split, outcome.lows[lane], outcome.highs[lane], c.random)


cdef inline Py_ssize_t divide_twig(
    const Outcome* outcome, const Reader* reader, Py_ssize_t lane, uint32_t* rows, Py_ssize_t count
) noexcept nogil:
    """Put the left side's rows first, and return their number."""
    cdef uint64_t sides = <Py_ssize_t>outcome.sides[lane]
    cdef Py_ssize_t i, goes_right, n_left = 0, end = count
    for i in range(count):
        goes_right = sides >> i & 1
        rows[n_left] = rows[end - 1] = reader.rows[i * LANES + lane]
        n_left, end = n_left + 1 - goes_right, end - goes_right
    return n_left
