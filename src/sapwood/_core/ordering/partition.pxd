"""Keeps each node's rows together and in rising order, and divides them at a split."""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from sapwood._core._bud cimport BY_LIST, BY_VALUE, Split
from sapwood._core._math cimport bits_of
from sapwood._core._node cimport (
    GOES_LEFT, GOES_RIGHT, LISTED_RIGHT, MULTIWAY, NEEDS_FLOAT64, OWN_BRANCH, SAW_MISSING,
    THRESHOLD,
)
from sapwood._core._presort cimport NO_RANK, Column
from sapwood._core._simd cimport (
    ALL_WORDS, LANES, LOW_BITS, TOP_BIT, WORDS, Mask, Reals, Words, both, choose, count_bits,
    first_lanes, greater_bits, greatest, is_at_most, is_greater, is_nan, larger, least, load_cells,
    load_words, mask_bits, number, smaller, splat, splat_word, store_words,
)
from sapwood._core.ordering.planes cimport Planes, divide_plane
from sapwood._core.ordering.ranks cimport Ranks, collect, ranks_around
from sapwood._core.ordering.runs cimport NodeRows, cell_of


cdef struct Partition:
    Planes planes
    Py_ssize_t plane_rows  # a smaller node has only the first plane
    uint32_t* rows         # that plane
    int32_t* places     # each row's index in `rows`; kept only for sparse columns
    int32_t* bounds     # of the children of the last division
    uint32_t* sides     # for each vector of the node's rows, the bits of those that go right
    uint32_t* moves     # see lists.pxd
    uint32_t* spare
    uint8_t* is_listed  # by level; all zero between divisions
    bint draws_thresholds


cdef inline void divide_node(
    Partition* p,
    Ranks* r,
    const NodeRows* node,
    const Column* column,
    const uint32_t* entries,
    Split* split,
    const int32_t* subset,
) noexcept nogil:
    """Group the node's rows by child, and fix the split's threshold."""
    cdef Py_ssize_t i, n_branches = find_sides(p, r, node, column, entries, split, subset)
    if n_branches:
        divide_in_many(p, node, r.ranks, n_branches)
    else:
        divide_in_two(p, node)
    if p.places != NULL:
        for i in range(node.start, node.start + node.count):
            p.places[p.rows[i]] = i


cdef inline Py_ssize_t find_sides(
    Partition* p,
    Ranks* r,
    const NodeRows* node,
    const Column* column,
    const uint32_t* entries,
    Split* split,
    const int32_t* subset,
) noexcept nogil:
    """Set `sides` and return 0, or leave each row's branch in `r.ranks` and return their number."""
    cdef uint32_t end_of_right = column.missing if split.missing == GOES_LEFT else NO_RANK
    cdef Py_ssize_t i
    if split.kind == THRESHOLD and split.basis == BY_LIST:
        read_list(p, split, column, node, entries + node.start)
        return 0
    if split.kind == THRESHOLD and split.basis == BY_VALUE:
        compare_values(p, split, column, node)
        return 0
    collect(r, column, split.feature, node, False)
    if split.kind == MULTIWAY:
        return column.missing + column.has_missing
    if split.kind != THRESHOLD:
        look_up_levels(p, split, column, subset, r.ranks, node.count)
        compare_ranks(p, r.ranks, node.count, 0, NO_RANK)
        return 0
    if p.draws_thresholds:
        split.low, split.high = ranks_around(r, split.low)
        note_missing(split, r.high == column.missing)
    fix_threshold(split, column.values[split.low], column.values[split.high], p.draws_thresholds)
    if split.missing == OWN_BRANCH:
        for i in range(node.count):
            r.ranks[i] = (r.ranks[i] > split.low) + (r.ranks[i] == column.missing)
        return 3
    compare_ranks(p, r.ranks, node.count, split.low, end_of_right)
    return 0


cdef inline void read_list(
    Partition* p, Split* split, const Column* column, const NodeRows* node, const uint32_t* entries
) noexcept nogil:
    """Set `sides` to that of most rows, and then mark the others."""
    cdef Py_ssize_t end = split.high if split.missing == GOES_LEFT else node.count
    cdef bint mostly_right = 2 * (end - split.low) > node.count
    cdef Py_ssize_t i
    for i from 0 <= i < node.count by WORDS * WORDS:
        store_words(p.sides + i // WORDS, splat_word(ALL_WORDS * mostly_right))
    if mostly_right:
        flip_sides(p.sides, entries, 0, split.low)
        flip_sides(p.sides, entries, end, node.count)
    else:
        flip_sides(p.sides, entries, split.low, end)
    cdef double low = cell_of(column, node, entries[split.low - 1])[0]
    fix_threshold(split, low + 0.0, cell_of(column, node, entries[split.low])[0] + 0.0, False)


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
    Partition* p, Split* split, const Column* column, const NodeRows* node
) noexcept nogil:
    """Set `sides` for a threshold that was drawn without ranks, and complete its description."""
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
        p.sides[i // WORDS] = bits
        any_missing, any_greater = any_missing | missing, any_greater | mask_bits(greater)
    note_missing(split, any_missing != 0)
    fix_threshold(split, greatest(lows) + 0.0, least(highs) + 0.0 if any_greater else NAN, True)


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
    cdef uint32_t* words = p.rows + node.start
    cdef Py_ssize_t plane, n_left = divide_plane(words, node.count, p.sides, p.spare)
    if max(n_left, node.count - n_left) >= p.plane_rows:
        for plane in range(1, p.planes.count):
            divide_plane(words + plane * p.planes.pitch, node.count, p.sides, p.spare)
    p.bounds[0], p.bounds[1], p.bounds[2] = node.start, node.start + n_left, node.start + node.count


cdef inline Py_ssize_t divide_twig(
    uint32_t* rows, Py_ssize_t count, const uint32_t* copy, uint64_t sides
) noexcept nogil:
    """Return the number of rows on the left. `copy` is a lane of a column."""
    cdef Py_ssize_t i, goes_right, n_left = 0, end = count
    for i in range(count):
        goes_right = sides >> i & 1
        rows[n_left] = rows[end - 1] = copy[i * LANES]
        n_left, end = n_left + 1 - goes_right, end - goes_right
    return n_left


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
