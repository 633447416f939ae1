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


cdef struct Ends:  # of the two children's lists so far
    uint32_t* left
    uint32_t* right
    unsigned left_carry  # the value has changed since this side's last entry
    unsigned right_carry


cdef inline void append(Ends* s, Words moved, unsigned flags, unsigned live) noexcept nogil:
    """Append each entry to its side. An entry passes its flag on to the other side's next."""
    # Added to a stretch of ones, a flag carries into the first zero after it.
    cdef unsigned right = top_bits(moved), left = right ^ ALL_WORDS
    cdef unsigned to_left = right + (flags & right) + s.left_carry
    cdef unsigned to_right = left + (flags & left) + s.right_carry
    moved = with_top_bits(moved, flags | to_left & left | to_right & right)
    store_words(s.left, pack_words(moved, left & live))
    store_words(s.right, pack_words(moved, right & live))
    s.left, s.right = s.left + count_bits(left), s.right + count_bits(right)
    s.left_carry, s.right_carry = to_left >> WORDS, to_right >> WORDS


cdef inline void divide_list(
    uint32_t* entries, Py_ssize_t count, Py_ssize_t n_left, const uint32_t* moves, uint32_t* spare
) noexcept nogil:
    """Put the left child's entries before the right's, keeping their order."""
    cdef Words beyond = load_words(entries + count), block
    cdef Ends s = Ends(entries, spare, 0, 0)
    cdef Py_ssize_t i, last = (count - 1) & -WORDS
    for i from 0 <= i < last by WORDS:
        block = load_words(entries + i)
        append(&s, look_up(moves, count, block), top_bits(block), ALL_WORDS)
    cdef unsigned live = first_bits(count - last)
    block = choose_words(live, load_words(entries + last), splat_word(0))  # ranks may follow
    append(&s, look_up(moves, count, block), top_bits(block), live)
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
