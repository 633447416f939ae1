"""Sorts rows by ranks that may be rough: in the right order, but shared by some unequal values."""

from libc.stdint cimport uint32_t

from sapwood._core._math cimport bit_length
from sapwood._core._presort cimport NO_RANK, Column
from sapwood._core._simd cimport (
    LOW_BITS, TOP_BIT, WORDS, Words, choose_words, count_bits, equal_bits, first_bits,
    greatest_word, larger_words, least_word, load_words, lowest_bit, shift_right, smaller_words,
    splat_word, store_words, subtract_words, top_bits,
)
from sapwood._core.ordering.ranks cimport Ranks
from sapwood._core.ordering.runs cimport NodeRows, cell_of
from sapwood._core.ordering.sort_ranks cimport sort_ranks
from sapwood._core.scoring.keyed cimport Keyed, sort_keyed

cdef enum:
    SPARE_BITS = 7  # beyond those that count the rows; few enough to leave under 2% of them tied


cdef inline void sort_rows(
    const uint32_t* ranks,
    const uint32_t* indices,
    Py_ssize_t count,
    const Column* column,
    const NodeRows* node,
    Ranks* r,
    uint32_t* entries,
) noexcept nogil:
    """Make the entries of a run of some of the node's rows. `r.spare` is used for their keys."""
    cdef Words block, lows = splat_word(NO_RANK), highs = splat_word(0)
    cdef Words missing = splat_word(column.missing)
    cdef uint32_t* keys = r.spare
    cdef Py_ssize_t i, n_present = 0
    cdef unsigned present
    for i from 0 <= i < count by WORDS:
        block = load_words(ranks + i)
        present = first_bits(count - i) & ~equal_bits(block, missing)
        lows = choose_words(present, smaller_words(block, lows), lows)
        highs = choose_words(present, larger_words(block, highs), highs)
        n_present += count_bits(present)
    cdef uint32_t low = least_word(lows), span = (greatest_word(highs) - low) * (n_present > 0)
    cdef int shift = max(bit_length(span) - bit_length(count) - SPARE_BITS, 0) * column.is_rough
    cdef uint32_t last = max((span >> shift) + (n_present < count), 1)
    for i from 0 <= i < count by WORDS:
        block = load_words(ranks + i)
        store_words(keys + i, choose_words(
            equal_bits(block, missing),
            splat_word(last),
            shift_right(subtract_words(block, splat_word(low)), shift),
        ))
    sort_ranks(keys, indices, count, 0, last, node.count, r.keys, entries)
    if column.is_rough:
        settle_ties(entries, n_present, column, node, <Keyed*>r.keys)


cdef inline void settle_ties(
    uint32_t* entries, Py_ssize_t count, const Column* column, const NodeRows* node, Keyed* keyed
) noexcept nogil:
    """Sort the entries that share a key by their values. `keyed` has room for twice `count`."""
    cdef Py_ssize_t i, start, end = 1
    cdef unsigned tied
    while end < count:
        tied = first_bits(count - end) & ~top_bits(load_words(entries + end))
        if not tied:
            end += WORDS
            continue
        start = end = end + lowest_bit(tied) - 1
        while end == start or end < count and not entries[end] & TOP_BIT:
            keyed[end - start].key = cell_of(column, node, entries[end])[0]
            keyed[end - start].index = entries[end] & LOW_BITS
            end += 1
        sort_keyed(keyed, end - start)
        entries[start] = keyed[0].index | TOP_BIT
        for i in range(1, end - start):
            entries[start + i] = keyed[i].index | <uint32_t>(keyed[i].key > keyed[i - 1].key) << 31
