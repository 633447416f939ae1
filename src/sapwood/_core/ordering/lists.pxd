"""The list route: keeps one run of all rows for each feature, and divides them at each split.

An entry names its row by its index within the node, so a small node's work stays in the cache.
A division renumbers the rows through `moves`: each one's index in its child, with TOP_BIT set if
that child is the right one.

Large nodes, the *trunk*, are quicker to sieve. There a list's memory holds the rows' ranks, as a
plane, until a node is small enough to sort them.
"""

from libc.stdint cimport uint32_t

from sapwood._core._presort cimport Column
from sapwood._core._simd cimport (
    ALL_WORDS, WORDS, Words, choose_words, count_bits, first_bits, load_words, look_up, pack_words,
    splat_word, store_words, top_bits, with_top_bits,
)
from sapwood._core.ordering.ranks cimport Ranks
from sapwood._core.ordering.rough cimport sort_rows
from sapwood._core.ordering.runs cimport NodeRows


cdef struct Side:
    uint32_t* end
    unsigned pending_flag  # the value has changed since this side's last entry


cdef inline void append(Side* side, Words entries, unsigned chosen, unsigned flags) noexcept nogil:
    """Append the chosen entries. An entry that is left out passes its flag on to the next."""
    # Added to a stretch of ones, a flag carries into the first zero after it.
    cdef unsigned others = chosen ^ ALL_WORDS
    cdef unsigned carried = others + (flags & others) + side.pending_flag
    store_words(side.end, pack_words(with_top_bits(entries, carried | flags), chosen))
    side.end += count_bits(chosen)
    side.pending_flag = carried >> WORDS


cdef inline void divide_list(
    uint32_t* entries, Py_ssize_t count, Py_ssize_t n_left, const uint32_t* moves, uint32_t* spare
) noexcept nogil:
    """Put the left child's entries before the right's, keeping their order."""
    cdef Words beyond = load_words(entries + count), block, moved
    cdef Side left = Side(entries, 0), right = Side(spare, 0)
    cdef unsigned live, goes_right
    cdef Py_ssize_t i
    for i from 0 <= i < count by WORDS:
        block, live = load_words(entries + i), first_bits(count - i)
        moved = look_up(moves, count, choose_words(live, block, splat_word(0)))  # ranks may follow
        goes_right = top_bits(moved)
        append(&left, moved, live & ~goes_right, top_bits(block))
        append(&right, moved, live & goes_right, top_bits(block))
    for i from 0 <= i < count - n_left by WORDS:
        store_words(entries + n_left + i, load_words(spare + i))
    store_words(entries + count, beyond)


cdef inline void sort_list(
    uint32_t* entries, const Column* column, const NodeRows* node, Ranks* r
) noexcept nogil:
    """Replace the node's ranks, in the order of its rows, by its list."""
    cdef Words beyond = load_words(entries + node.count)
    sort_rows(entries, r.identity, node.count, column, node, r, entries)
    store_words(entries + node.count, beyond)
