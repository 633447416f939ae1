"""Works out which side of a split each row of a node goes to, and fixes the threshold."""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, uint8_t, uint32_t

from sapwood._core._bud cimport BY_LIST, BY_ROUGH_RANK, BY_VALUE, Split
from sapwood._core._math cimport bits_of
from sapwood._core._node cimport (
    GOES_LEFT, GOES_RIGHT, LISTED_RIGHT, MULTIWAY, NEEDS_FLOAT64, OWN_BRANCH, SAW_MISSING,
    THRESHOLD,
)
from sapwood._core._presort cimport NO_RANK, Column
from sapwood._core._simd cimport (
    ALL_WORDS, LANES, LOW_BITS, WORDS, Mask, Reals, Words, both, choose, equal_bits, first_lanes,
    greater_bits, greatest, is_at_most, is_greater, is_nan, larger, least, load_cells, load_words,
    mask_bits, smaller, splat, splat_word, store_words,
)
from sapwood._core.ordering.ranks cimport Ranks, collect, ranks_around
from sapwood._core.ordering.runs cimport NodeRows, cell_of


cdef struct Sides:
    uint32_t* bits      # for each vector of the node's rows, those that go right
    uint8_t* is_listed  # by level; all zero between divisions
    bint are_drawn      # the thresholds


cdef inline Py_ssize_t find_sides(
    Sides* s,
    Ranks* r,
    const NodeRows* node,
    const Column* column,
    const uint32_t* entries,
    Split* split,
    const int32_t* subset,
) noexcept nogil:
    """Set `bits` and return 0, or leave each row's branch in `r.ranks` and return their number."""
    cdef uint32_t end_of_right = column.missing if split.missing == GOES_LEFT else NO_RANK
    cdef Py_ssize_t i
    if split.kind == THRESHOLD and split.basis == BY_LIST:
        read_list(s, split, column, node, entries + node.start)
        return 0
    if split.kind == THRESHOLD and split.basis == BY_VALUE:
        compare_values(s, split, column, node)
        return 0
    collect(r, column, split.feature, node, False)
    if split.kind == THRESHOLD and split.basis == BY_ROUGH_RANK:
        compare_ranks(s, r.ranks, node.count, split.high, end_of_right)
        compare_ties(s, split, column, node, r.ranks)
        return 0
    if split.kind == MULTIWAY:
        return column.missing + column.has_missing
    if split.kind != THRESHOLD:
        look_up_levels(s, split, column, subset, r.ranks, node.count)
        compare_ranks(s, r.ranks, node.count, 0, NO_RANK)
        return 0
    if split.high == NO_RANK:
        split.low, split.high = ranks_around(r, split.low)
        note_missing(split, r.high == column.missing)
    fix_threshold(split, column.values[split.low], column.values[split.high], s.are_drawn)
    if split.missing == OWN_BRANCH:
        for i in range(node.count):
            r.ranks[i] = (r.ranks[i] > split.low) + (r.ranks[i] == column.missing)
        return 3
    compare_ranks(s, r.ranks, node.count, split.low, end_of_right)
    return 0


cdef inline void read_list(
    Sides* s, Split* split, const Column* column, const NodeRows* node, const uint32_t* entries
) noexcept nogil:
    """Set `bits` to that of most rows, and then mark the others."""
    cdef Py_ssize_t end = split.high if split.missing == GOES_LEFT else node.count
    cdef bint mostly_right = 2 * (end - split.low) > node.count
    cdef Py_ssize_t i
    for i from 0 <= i < node.count by WORDS * WORDS:
        store_words(s.bits + i // WORDS, splat_word(ALL_WORDS * mostly_right))
    if mostly_right:
        flip_sides(s.bits, entries, 0, split.low)
        flip_sides(s.bits, entries, end, node.count)
    else:
        flip_sides(s.bits, entries, split.low, end)
    fix_between(split, column, node, entries + split.low)


cdef inline void fix_between(
    Split* split, const Column* column, const NodeRows* node, const uint32_t* entry
) noexcept nogil:
    """Set the threshold between an entry's value and that of the one before."""
    cdef double low = cell_of(column, node, (entry - 1)[0])[0]
    cdef double high = cell_of(column, node, entry[0])[0]
    fix_threshold(split, low + 0.0, high + 0.0, False)


cdef inline void flip_sides(
    uint32_t* sides, const uint32_t* entries, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(start, end):
        sides[(entries[i] & LOW_BITS) // WORDS] ^= 1u << entries[i] % WORDS


cdef inline void fix_threshold(Split* split, double low, double high, bint is_drawn) noexcept nogil:
    """Set the threshold between two values, the second NaN for "missing", and note their gap."""
    cdef double middle = low / 2 + high / 2
    if high != high:
        split.threshold = low if split.missing == OWN_BRANCH else INFINITY
    elif not is_drawn:
        split.threshold = middle if low <= middle < high else low
    cdef double below = split.threshold - low, above = high - split.threshold
    cdef double margin = above if above < below else below
    split.margin = bits_of(margin) >> 48 if margin > 0 else 0
    split.notes |= NEEDS_FLOAT64 * (<float>low == <float>high)


cdef inline void note_missing(Split* split, bint saw_missing) noexcept nogil:
    split.notes = SAW_MISSING * saw_missing
    split.missing = split.missing if saw_missing else GOES_RIGHT


cdef inline void compare_values(
    Sides* s, Split* split, const Column* column, const NodeRows* node
) noexcept nogil:
    """Set `bits` for a threshold that was drawn without ranks, and complete its description."""
    cdef const char* first = column.cells
    cdef const uint32_t* rows = node.rows
    cdef Py_ssize_t stride = column.stride, count = node.count
    cdef Reals x, threshold = splat(split.threshold)
    cdef Reals lows = splat(-INFINITY), highs = splat(INFINITY)
    cdef unsigned bits = 0, missing, any_missing = 0, any_greater = 0
    cdef unsigned missing_right = -<unsigned>(split.missing != GOES_LEFT)
    cdef Mask live, greater
    cdef size_t i
    for i from 0 <= i < <size_t>count by LANES:
        x, live = load_cells(first, rows + i, stride), first_lanes(count - i)
        greater, missing = both(live, is_greater(x, threshold)), mask_bits(both(live, is_nan(x)))
        lows = choose(both(live, is_at_most(x, threshold)), larger(x, lows), lows)
        highs = choose(greater, smaller(x, highs), highs)
        bits = bits * (i % WORDS != 0) | (mask_bits(greater) | missing & missing_right) << i % WORDS
        s.bits[i // WORDS] = bits
        any_missing, any_greater = any_missing | missing, any_greater | mask_bits(greater)
    note_missing(split, any_missing != 0)
    fix_threshold(split, greatest(lows) + 0.0, least(highs) + 0.0 if any_greater else NAN, True)


cdef inline void compare_ties(
    Sides* s, const Split* split, const Column* column, const NodeRows* node, const uint32_t* ranks
) noexcept nogil:
    """Send right those rows at the split's rough rank whose values are above its threshold."""
    cdef size_t i, j
    for i from 0 <= i < <size_t>node.count by WORDS:
        if not equal_bits(load_words(ranks + i), splat_word(split.high)):
            continue
        for j in range(i, min(i + WORDS, <size_t>node.count)):
            if ranks[j] == split.high and cell_of(column, node, j)[0] > split.threshold:
                s.bits[i // WORDS] |= 1u << j - i


cdef inline void look_up_levels(
    Sides* s,
    const Split* split,
    const Column* column,
    const int32_t* subset,
    uint32_t* ranks,
    Py_ssize_t count,
) noexcept nogil:
    """Replace each rank by the side that its level goes to."""
    cdef bint listed_side = split.kind == LISTED_RIGHT
    cdef uint8_t* is_listed = s.is_listed
    cdef Py_ssize_t i
    for i in range(subset[0]):
        is_listed[subset[1 + i]] = True
    is_listed[column.missing] = (split.missing == GOES_RIGHT) == listed_side
    for i in range(count):
        ranks[i] = is_listed[ranks[i]] == listed_side
    for i in range(subset[0]):
        is_listed[subset[1 + i]] = False
    is_listed[column.missing] = False


cdef inline void compare_ranks(
    Sides* s, const uint32_t* ranks, size_t count, uint32_t low, uint32_t high
) noexcept nogil:
    """Set `bits` to send right the ranks above `low` and below `high`."""
    cdef uint32_t* sides = s.bits
    cdef Words block, lows = splat_word(low), highs = splat_word(high)
    cdef size_t i
    for i from 0 <= i < count by WORDS:
        block = load_words(ranks + i)
        sides[i // WORDS] = greater_bits(block, lows) & greater_bits(highs, block)
