"""Keeps each node's rows together and in rising order, and divides them at a split."""

from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from sapwood._core._builder cimport Split
from sapwood._core._node cimport GOES_LEFT, GOES_RIGHT, LISTED_RIGHT, MULTIWAY, THRESHOLD
from sapwood._core._presort cimport NO_RANK, Column
from sapwood._core._simd cimport (
    TOP_BIT,
    WORDS,
    Words,
    count_bits,
    first_bits,
    greater_bits,
    load_words,
    pack,
    splat_word,
    store_words,
)


cdef struct Partition:
    uint32_t* rows
    int32_t* places    # each row's index in `rows`; kept only for sparse columns
    int32_t* bounds    # of the children of the last division
    uint32_t* sides    # of the last division in two: for each vector of rows, who went right
    uint32_t* moves    # see _lists.pxd
    uint32_t* spare
    uint8_t* is_listed  # by level; all zero between divisions


cdef inline void divide_rows(
    Partition* p,
    int32_t start,
    int32_t end,
    const Split* split,
    const Column* column,
    const int32_t* subset,
    uint32_t* ranks,
) noexcept nogil:
    """Divide a node whose rows have these `ranks` in the split's column. Overwrites them."""
    cdef Py_ssize_t i, count = end - start
    if split.kind == MULTIWAY:
        divide_in_many(p, start, count, ranks, column.missing + column.has_missing)
    elif split.kind != THRESHOLD:
        ranks_to_sides(p, split, column, subset, ranks, count)
        divide_in_two(p, start, count, ranks, 0, NO_RANK)
    elif split.low_rank == NO_RANK:  # the ranks are sides already
        divide_in_two(p, start, count, ranks, 0, NO_RANK)
    elif split.missing == GOES_LEFT:
        divide_in_two(p, start, count, ranks, split.low_rank, column.missing)
    elif split.missing == GOES_RIGHT or not column.has_missing:
        divide_in_two(p, start, count, ranks, split.low_rank, NO_RANK)
    else:
        for i in range(count):
            ranks[i] = (ranks[i] > split.low_rank) + (ranks[i] == column.missing)
        divide_in_many(p, start, count, ranks, 3)
    if p.places != NULL:
        for i in range(start, end):
            p.places[p.rows[i]] = i


cdef inline void ranks_to_sides(
    Partition* p,
    const Split* split,
    const Column* column,
    const int32_t* subset,
    uint32_t* ranks,
    Py_ssize_t count,
) noexcept nogil:
    cdef bint listed_side = split.kind == LISTED_RIGHT
    cdef Py_ssize_t i
    for i in range(subset[0]):
        p.is_listed[subset[1 + i]] = True
    p.is_listed[column.missing] = (split.missing == GOES_RIGHT) == listed_side
    for i in range(count):
        ranks[i] = p.is_listed[ranks[i]] == listed_side
    for i in range(subset[0]):
        p.is_listed[subset[1 + i]] = False
    p.is_listed[column.missing] = False


cdef inline void divide_in_two(
    Partition* p, int32_t start, Py_ssize_t count, const uint32_t* ranks, uint32_t low, uint32_t high
) noexcept nogil:
    """Send right the rows with ranks above `low` and below `high`."""
    cdef uint32_t* rows = p.rows + start
    cdef uint32_t* spare = p.spare
    cdef Words beyond = load_words(rows + count), block
    cdef Py_ssize_t i, n_left = 0, n_right = 0
    cdef unsigned live, goes_right
    for i from 0 <= i < count by WORDS:
        block, live = load_words(ranks + i), first_bits(count - i)
        goes_right = greater_bits(block, splat_word(low)) & greater_bits(splat_word(high), block)
        p.sides[i // WORDS], block = goes_right, load_words(rows + i)
        store_words(rows + n_left, pack(block, live & ~goes_right))
        store_words(spare + n_right, pack(block, live & goes_right))
        n_left += count_bits(live & ~goes_right)
        n_right += count_bits(live & goes_right)
    for i from 0 <= i < n_right by WORDS:
        store_words(rows + n_left + i, load_words(spare + i))
    store_words(rows + count, beyond)
    p.bounds[0], p.bounds[1], p.bounds[2] = start, start + n_left, start + count


cdef inline void number_moves(Partition* p, Py_ssize_t count) noexcept nogil:
    """Set `moves` from the last division in two."""
    cdef uint32_t* moves = p.moves
    cdef uint32_t sides, goes_right, left = 0, right = TOP_BIT
    cdef Py_ssize_t block, i
    for block in range((count + WORDS - 1) // WORDS):
        sides = p.sides[block]
        for i in range(WORDS):
            goes_right = sides >> i & 1
            moves[block * WORDS + i] = left ^ ((left ^ right) & -goes_right)
            left, right = left + 1 - goes_right, right + goes_right


cdef inline void divide_in_many(
    Partition* p, int32_t start, Py_ssize_t count, const uint32_t* branches, Py_ssize_t n_branches
) noexcept nogil:
    cdef int32_t* next_place = p.bounds + 1  # when the rows are placed, these are the ends
    cdef int32_t place = start
    cdef Py_ssize_t i
    memset(next_place, 0, n_branches * sizeof(int32_t))
    for i in range(count):
        next_place[branches[i]] += 1
    for i in range(n_branches):
        next_place[i], place = place, place + next_place[i]
    memcpy(p.spare, p.rows + start, count * sizeof(uint32_t))
    for i in range(count):
        p.rows[next_place[branches[i]]] = p.spare[i]
        next_place[branches[i]] += 1
    p.bounds[0] = start
