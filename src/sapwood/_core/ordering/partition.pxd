"""Keeps each node's rows together, and divides them at a split."""

from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy, memset

from sapwood._core._bud cimport Split
from sapwood._core._presort cimport Column
from sapwood._core._simd cimport TOP_BIT, WORDS, count_bits, first_bits, number, store_words
from sapwood._core.ordering.planes cimport Planes, divide_plane, keep_items
from sapwood._core.ordering.ranks cimport Ranks
from sapwood._core.ordering.runs cimport NodeRows
from sapwood._core.ordering.sides cimport Sides, find_sides
from sapwood._core.scoring.targets cimport Targets


cdef struct Partition:
    Planes planes
    Py_ssize_t plane_rows  # a smaller node needs only the first plane
    uint32_t* rows         # that plane
    int32_t* places        # each row's index in `rows`; kept only for sparse columns
    int32_t* bounds        # of the children of the last division
    Sides sides
    uint32_t* moves        # see lists.pxd
    uint32_t* spare


cdef inline Py_ssize_t admit_rows(Partition* p, const Targets* t, Py_ssize_t n_rows) noexcept nogil:
    """Start a tree with the rows that have weight, and set `moves` to send the others right."""
    cdef Py_ssize_t row, plane, count = 0
    cdef uint32_t is_out
    cdef uint32_t* words
    for row in range(n_rows):
        is_out = t.row_units[row * (1 + t.n_outputs)].real == 0
        p.rows[count], p.moves[row] = row, count | is_out << 31
        count += 1 - is_out
    for plane in range(1, p.planes.count if count < n_rows else 0):
        words = p.rows + plane * p.planes.pitch
        keep_items(words, words, sizeof(uint32_t), n_rows, p.moves)
    for row in range(n_rows if p.places != NULL else 0):
        p.places[row] = -1 if p.moves[row] & TOP_BIT else p.moves[row]
    return count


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
    cdef Py_ssize_t i, n_branches = find_sides(&p.sides, r, node, column, entries, split, subset)
    if n_branches:
        divide_in_many(p, node, r.ranks, n_branches)
    else:
        divide_in_two(p, node)
    if p.places != NULL:
        for i in range(node.start, node.start + node.count):
            p.places[p.rows[i]] = i


cdef inline void divide_in_two(Partition* p, const NodeRows* node) noexcept nogil:
    cdef uint32_t* words = p.rows + node.start
    cdef size_t last = (node.count - 1) // WORDS
    p.sides.bits[last] &= first_bits(node.count - last * WORDS)
    cdef Py_ssize_t plane, n_left = divide_plane(words, node.count, p.sides.bits, p.spare)
    if max(n_left, node.count - n_left) >= p.plane_rows:
        for plane in range(1, p.planes.count):
            divide_plane(words + plane * p.planes.pitch, node.count, p.sides.bits, p.spare)
    p.bounds[0], p.bounds[1], p.bounds[2] = node.start, node.start + n_left, node.start + node.count


cdef inline void number_moves(Partition* p, Py_ssize_t count) noexcept nogil:
    """Set `moves` from the last division in two."""
    cdef uint32_t* moves = p.moves
    cdef uint32_t goes_right, n_right = 0
    cdef Py_ssize_t i
    for i from 0 <= i < count by WORDS:
        goes_right = p.sides.bits[<size_t>i // WORDS]
        store_words(moves + i, number(goes_right, i - n_right, n_right | TOP_BIT))
        n_right += count_bits(goes_right)


cdef inline void divide_in_many(
    Partition* p, const NodeRows* node, uint32_t* branches, Py_ssize_t n_branches
) noexcept nogil:
    """Each row's branch is replaced by its new place."""
    cdef int32_t* next_place = p.bounds + 1  # when the rows are placed, these are the ends
    cdef int32_t place = node.start
    cdef uint32_t* words
    cdef Py_ssize_t i, plane, branch, count = node.count
    memset(next_place, 0, n_branches * sizeof(int32_t))
    for i in range(count):
        next_place[branches[i]] += 1
    for i in range(n_branches):
        next_place[i], place = place, place + next_place[i]
    for i in range(count):
        branch = branches[i]
        branches[i], next_place[branch] = next_place[branch], next_place[branch] + 1
    for plane in range(p.planes.count):
        words = p.rows + plane * p.planes.pitch
        memcpy(p.spare, words + node.start, count * sizeof(uint32_t))
        for i in range(count):
            words[branches[i]] = p.spare[i]
    p.bounds[0] = node.start
