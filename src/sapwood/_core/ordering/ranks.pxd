"""The rank route: collects the ranks of a node's rows in one column, touching no other."""

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from sapwood._core._presort cimport NO_RANK, Column, rank_in
from sapwood._core._simd cimport (
    WORDS, Words, and_words, choose_words, count_bits, equal_bits, first_bits, gather_items,
    greater_bits, greatest_word, larger_words, least_word, load_items, load_words, pack_words,
    prefetch, shift_right, smaller_words, splat_word, store_words,
)
from sapwood._core.ordering.planes cimport Field
from sapwood._core.ordering.runs cimport NodeRows, find_stored
from sapwood._core.scoring.targets cimport Word

cdef enum:
    BISECTION_COST = 8  # against a step along a sparse column
    AHEAD_BYTES = 2048


ctypedef fused Source:
    Column
    Field


cdef struct Ranks:
    # What was collected: `count` ranks from `low` to `high`, and whose they are. The index that
    # is one past the node's rows is the hole's.
    uint32_t* ranks
    const uint32_t* indices  # `identity` or `found`
    Py_ssize_t count
    uint32_t low
    uint32_t high
    Py_ssize_t hole_rows

    double cells_per_row  # the most that a tally may use
    Word* cells
    size_t n_cleared      # so many words of `cells` are zero between tallies
    Word* merged
    uint32_t* merged_ranks
    uint32_t* merged_rows
    uint64_t* keys
    uint32_t* spare
    uint32_t* identity
    uint32_t* found


cdef inline void collect(
    Ranks* r, const Column* column, uint32_t feature, const NodeRows* node, bint with_hole
) noexcept nogil:
    """Collect the node's ranks: all in order, or `with_hole` for the column's common rank."""
    if column.stored != NULL:
        find_stored_ranks(r, column, node)
        if not with_hole:
            fill_hole(r, column, node)
    else:
        r.count, r.indices = node.count, r.identity
        if node.fields != NULL and node.fields[feature].plane != NULL:
            read_ranks(node.fields[feature], r, node)
        elif node.members != NULL:
            keep_members(column, r, node)
        else:
            read_ranks(column[0], r, node)
        if with_hole and column.common != NO_RANK:
            leave_out(r, column.common)
    r.hole_rows = node.count - r.count
    if r.hole_rows:
        r.ranks[r.count], r.found[r.count] = column.common, node.count
        r.low, r.high = min(r.low, column.common), max(r.high, column.common)
        r.count += 1


cdef inline void read_ranks(Source source, Ranks* r, const NodeRows* node) noexcept nogil:
    cdef const uint32_t* words = node.rows
    if Source is Field:
        words = source.plane + node.start
    cdef uint32_t* ranks = r.ranks
    cdef Py_ssize_t i, last = (node.count - 1) & -WORDS
    cdef Words block = ranks_of(source, choose_words(
        first_bits(node.count - last), load_words(words + last), splat_word(words[0])
    ))
    cdef Words low = block, high = block
    store_words(ranks + last, block)
    for i from 0 <= i < last by WORDS:
        block = ranks_of(source, load_words(words + i))
        low, high = smaller_words(low, block), larger_words(high, block)
        store_words(ranks + i, block)
    r.low, r.high = least_word(low), greatest_word(high)


cdef inline Words ranks_of(Source source, Words words) noexcept nogil:
    """From the words of a plane, or the numbers of rows."""
    if Source is Field:
        return and_words(shift_right(words, source.shift), splat_word(source.mask))
    else:
        return gather_items(source.ranks, source.width, words)


cdef inline void mark_members(uint32_t* members, const NodeRows* node) noexcept nogil:
    """For each vector of the table's rows, set the bits of the node's. Its rows must rise."""
    cdef const uint32_t* rows = node.rows
    cdef size_t i, row, vector = 0, count = node.count
    cdef uint32_t bits = 0
    memset(members, 0, rows[count - 1] // WORDS * sizeof(uint32_t))
    for i in range(count):
        row = rows[i]
        bits = bits & -<uint32_t>(row // WORDS == vector) | 1u << row % WORDS
        vector = row // WORDS
        members[vector] = bits


cdef inline void keep_members(const Column* column, Ranks* r, const NodeRows* node) noexcept nogil:
    """Read the whole column in order, which is quicker than gathering much of it."""
    cdef const char* table = <const char*>column.ranks
    cdef const uint32_t* members = node.members
    cdef uint32_t* ranks = r.ranks
    cdef size_t i, count = 0, width = column.width
    cdef Words block, low = splat_word(NO_RANK), high = splat_word(0)
    cdef unsigned kept
    for i in range(node.rows[0] // WORDS, node.rows[node.count - 1] // WORDS + 1):
        prefetch(table + i * WORDS * width + AHEAD_BYTES)
        block, kept = load_items(table + i * WORDS * width, width), members[i]
        low = choose_words(kept, smaller_words(low, block), low)
        high = choose_words(kept, larger_words(high, block), high)
        store_words(ranks + count, pack_words(block, kept))
        count += count_bits(kept)
    r.low, r.high = least_word(low), greatest_word(high)


cdef inline void find_span(Ranks* r) noexcept nogil:
    """Set `low` and `high`."""
    cdef Words block, first = splat_word(r.ranks[0]), low = first, high = first
    cdef Py_ssize_t i
    for i from 0 <= i < r.count by WORDS:
        block = choose_words(first_bits(r.count - i), load_words(r.ranks + i), first)
        low, high = smaller_words(low, block), larger_words(high, block)
    r.low, r.high = least_word(low), greatest_word(high)


cdef inline void leave_out(Ranks* r, uint32_t rank) noexcept nogil:
    cdef uint32_t* ranks = r.ranks
    cdef uint32_t* found = r.found
    cdef const uint32_t* identity = r.identity
    cdef Py_ssize_t i, count = 0, n = r.count
    cdef Words block
    cdef unsigned kept
    for i from 0 <= i < n by WORDS:
        block = load_words(ranks + i)
        kept = first_bits(n - i) & ~equal_bits(block, splat_word(rank))
        store_words(found + count, pack_words(load_words(identity + i), kept))
        store_words(ranks + count, pack_words(block, kept))
        count += count_bits(kept)
    r.count, r.indices = count, found


cdef inline void fill_hole(Ranks* r, const Column* column, const NodeRows* node) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(node.count):
        r.spare[i] = column.common
    for i in range(r.count):
        r.spare[r.found[i]] = r.ranks[i]
    if r.count < node.count:
        r.low, r.high = min(r.low, column.common), max(r.high, column.common)
    r.ranks, r.spare, r.indices, r.count = r.spare, r.ranks, r.identity, node.count


cdef inline void prefetch_stored(const Column* column) noexcept nogil:
    prefetch(column.stored)
    prefetch(column.stored + min(column.n_stored, 16))
    prefetch(column.ranks)


cdef inline void find_stored_ranks(
    Ranks* r, const Column* column, const NodeRows* node
) noexcept nogil:
    """Walk a sparse column's stored cells or the node's rows, whichever is less work."""
    cdef Py_ssize_t i, cell, count = 0
    cdef size_t index
    cdef uint32_t rank
    if column.n_stored < BISECTION_COST * node.count:
        for cell in range(column.n_stored):
            index = node.places[column.stored[cell]] - node.start
            r.ranks[count], r.found[count] = cell, index
            count += index < <size_t>node.count
    else:
        for i in range(node.count):
            cell = find_stored(column, node.rows[i])
            r.ranks[count], r.found[count] = cell, i
            count += cell >= 0
    r.indices, r.count, r.low, r.high = r.found, 0, NO_RANK, 0
    for i in range(count):
        rank = rank_in(column, r.ranks[i])
        r.ranks[r.count], r.found[r.count] = rank, r.found[i]
        r.count += rank != column.common
        r.low, r.high = min(r.low, rank), max(r.high, rank)


cdef inline (uint32_t, uint32_t) ranks_around(const Ranks* r, uint32_t limit) noexcept nogil:
    """The greatest collected rank up to the limit, and the least above it."""
    cdef Words block, below = splat_word(0), above = splat_word(NO_RANK)
    cdef Py_ssize_t i
    cdef unsigned live, is_above
    for i from 0 <= i < r.count by WORDS:
        block, live = load_words(r.ranks + i), first_bits(r.count - i)
        is_above = greater_bits(block, splat_word(limit))
        below = choose_words(live & ~is_above, larger_words(block, below), below)
        above = choose_words(live & is_above, smaller_words(block, above), above)
    return greatest_word(below), least_word(above)
