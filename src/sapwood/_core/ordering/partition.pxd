"""Keeps each node's rows together and in rising order, and divides them at a split."""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from sapwood._core._builder cimport Split
from sapwood._core._math cimport bits_of
from sapwood._core._node cimport (
    GOES_LEFT, GOES_RIGHT, LISTED_RIGHT, MULTIWAY, NEEDS_FLOAT64, OWN_BRANCH, SAW_MISSING,
    THRESHOLD,
)
from sapwood._core._presort cimport NO_RANK, Column, value_at
from sapwood._core._simd cimport (
    LANES, TOP_BIT, WORDS, Mask, Reals, Words, both, choose, count_bits, first_bits, first_lanes,
    greater_bits, greatest, is_at_most, is_greater, is_nan, larger, least, load_cells, load_words,
    mask_bits, number, pack_words, smaller, splat, splat_word, store_words,
)
from sapwood._core.ordering.ranks cimport Ranks, collect
from sapwood._core.ordering.runs cimport NodeRows


cdef struct Partition:
    uint32_t* rows
    int32_t* places     # each row's index in `rows`; kept only for sparse columns
    int32_t* bounds     # of the children of the last division
    uint32_t* sides     # for each vector of the node's rows, the bits of those that go right
    uint32_t* moves     # see lists.pxd
    uint32_t* spare
    uint8_t* is_listed  # by level; all zero between divisions
    Py_ssize_t row_stride
    bint draws_thresholds


cdef inline void divide_node(
    Partition* p,
    Ranks* r,
    const NodeRows* node,
    const Column* column,
    Split* split,
    const int32_t* subset,
) noexcept nogil:
    """Group the node's rows by child, and fix the split's threshold."""
    if node.count == 2 and is_by_value(split) and column.cells != NULL and not p.draws_thresholds:
        divide_two_rows(p, node, column, split)
        return
    cdef Py_ssize_t i, n_branches = find_sides(p, r, node, column, split, subset)
    if n_branches:
        divide_in_many(p, node, r.ranks, n_branches)
    else:
        divide_in_two(p, node)
    if p.places != NULL:
        for i in range(node.start, node.start + node.count):
            p.places[p.rows[i]] = i


cdef inline bint is_by_value(const Split* split) noexcept nogil:
    return split.kind == THRESHOLD and split.low_rank == NO_RANK


cdef inline void divide_two_rows(
    Partition* p, const NodeRows* node, const Column* column, Split* split
) noexcept nogil:
    """The threshold is still the value of the row that goes left."""
    cdef uint32_t* rows = p.rows + node.start
    cdef bint swap = (<const double*>(column.cells + rows[0] * p.row_stride))[0] != split.threshold
    rows[0], rows[1] = rows[swap], rows[1 - swap]
    cdef double high = (<const double*>(column.cells + rows[1] * p.row_stride))[0]
    split.notes = SAW_MISSING * (high != high)
    fix_threshold(split, split.threshold + 0.0, high + 0.0, False)
    p.bounds[0], p.bounds[1], p.bounds[2] = node.start, node.start + 1, node.start + 2


cdef inline Py_ssize_t find_sides(
    Partition* p,
    Ranks* r,
    const NodeRows* node,
    const Column* column,
    Split* split,
    const int32_t* subset,
) noexcept nogil:
    """Set `sides` and return 0, or leave each row's branch in `r.ranks` and return their number."""
    cdef uint32_t end_of_right = column.missing if split.missing == GOES_LEFT else NO_RANK
    cdef Py_ssize_t i
    cdef double low
    if is_by_value(split) and column.cells != NULL:
        compare_values(p, split, column.cells, node.rows, p.row_stride, node.count)
        return 0
    collect(r, column, node, False)
    if split.kind == MULTIWAY:
        return column.missing + column.has_missing
    if split.kind != THRESHOLD:
        look_up_levels(p, split, column, subset, r.ranks, node.count)
        compare_ranks(p, r.ranks, node.count, 0, NO_RANK)
    elif is_by_value(split):
        memset(r.ranks + node.count, 0, LANES * sizeof(uint32_t))
        compare_values(p, split, <const char*>column.values, r.ranks, sizeof(double), node.count)
    else:
        low = value_at(column, split.low_rank, p.row_stride)
        fix_threshold(split, low, value_at(column, split.high_rank, p.row_stride), False)
        if split.missing == OWN_BRANCH:
            for i in range(node.count):
                r.ranks[i] = (r.ranks[i] > split.low_rank) + (r.ranks[i] == column.missing)
            return 3
        compare_ranks(p, r.ranks, node.count, split.low_rank, end_of_right)
    return 0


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


cdef inline void compare_values(
    Partition* p,
    Split* split,
    const char* first,
    const uint32_t* rows,
    Py_ssize_t stride,
    Py_ssize_t count,
) noexcept nogil:
    """Set `sides` for a split that was found without ranks, and complete its description."""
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
        p.sides[i // WORDS] = bits
        any_missing, any_greater = any_missing | missing, any_greater | mask_bits(greater)
    split.notes = SAW_MISSING * (any_missing != 0)
    if not any_missing:
        split.missing = GOES_RIGHT
    fix_threshold(
        split, greatest(lows) + 0.0, least(highs) + 0.0 if any_greater else NAN, p.draws_thresholds
    )


cdef inline void look_up_levels(
    Partition* p,
    const Split* split,
    const Column* column,
    const int32_t* subset,
    uint32_t* ranks,
    Py_ssize_t count,
) noexcept nogil:
    """Replace each rank by the side that its level goes to."""
    cdef bint listed_side = split.kind == LISTED_RIGHT
    cdef uint8_t* is_listed = p.is_listed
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
    Partition* p, const uint32_t* ranks, size_t count, uint32_t low, uint32_t high
) noexcept nogil:
    """Set `sides` to send right the ranks above `low` and below `high`."""
    cdef uint32_t* sides = p.sides
    cdef Words block, lows = splat_word(low), highs = splat_word(high)
    cdef size_t i
    for i from 0 <= i < count by WORDS:
        block = load_words(ranks + i)
        sides[i // WORDS] = greater_bits(block, lows) & greater_bits(highs, block)


cdef inline void divide_in_two(Partition* p, const NodeRows* node) noexcept nogil:
    cdef uint32_t* rows = p.rows + node.start
    cdef uint32_t* spare = p.spare
    cdef const uint32_t* sides = p.sides
    cdef Py_ssize_t i, n_left = 0, n_right = 0, count = node.count
    cdef Words beyond = load_words(rows + count), block
    cdef unsigned goes_left, goes_right
    for i from 0 <= i < count by WORDS:
        block, goes_right = load_words(rows + i), first_bits(count - i) & sides[<size_t>i // WORDS]
        goes_left = first_bits(count - i) ^ goes_right
        store_words(rows + n_left, pack_words(block, goes_left))
        store_words(spare + n_right, pack_words(block, goes_right))
        n_left, n_right = n_left + count_bits(goes_left), n_right + count_bits(goes_right)
    for i from 0 <= i < n_right by WORDS:
        store_words(rows + n_left + i, load_words(spare + i))
    store_words(rows + count, beyond)
    p.bounds[0], p.bounds[1], p.bounds[2] = node.start, node.start + n_left, node.start + count


cdef inline void number_moves(Partition* p, Py_ssize_t count) noexcept nogil:
    """Set `moves` from the last division in two."""
    cdef uint32_t* moves = p.moves
    cdef uint32_t goes_right, n_right = 0
    cdef Py_ssize_t i
    for i from 0 <= i < count by WORDS:
        goes_right = p.sides[<size_t>i // WORDS]
        store_words(moves + i, number(goes_right, i - n_right, n_right | TOP_BIT))
        n_right += count_bits(goes_right)


cdef inline void divide_in_many(
    Partition* p, const NodeRows* node, const uint32_t* branches, Py_ssize_t n_branches
) noexcept nogil:
    cdef int32_t* next_place = p.bounds + 1  # when the rows are placed, these are the ends
    cdef int32_t place = node.start
    cdef Py_ssize_t i
    memset(next_place, 0, n_branches * sizeof(int32_t))
    for i in range(node.count):
        next_place[branches[i]] += 1
    for i in range(n_branches):
        next_place[i], place = place, place + next_place[i]
    memcpy(p.spare, node.rows, node.count * sizeof(uint32_t))
    for i in range(node.count):
        p.rows[next_place[branches[i]]] = p.spare[i]
        next_place[branches[i]] += 1
    p.bounds[0] = node.start
