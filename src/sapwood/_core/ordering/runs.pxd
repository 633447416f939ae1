"""A run: a node's units in the order of one feature. Every route makes runs; every scan reads them.

An entry of a run is a unit's index, with TOP_BIT set if its value differs from the one before.
The cut at position p sends the entries before p to the left. It is a candidate if entry p is
flagged and p is between `first` and `last`.
"""

from libc.math cimport isnan
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy

from sapwood._core._presort cimport Column, rank_in
from sapwood._core._simd cimport LOW_BITS, TOP_BIT
from sapwood._core.ordering.planes cimport Field, read_field
from sapwood._core.scoring.targets cimport Word


cdef struct NodeRows:
    const uint32_t* rows
    Py_ssize_t count
    Py_ssize_t start      # in the tree's array of rows
    const int32_t* places  # for sparse columns: each row's place in that array, or -1
    const Field* fields    # by feature; NULL if the node has no planes
    bint has_lists
    const uint32_t* members  # see `mark_members`; NULL unless the node has much of the table


cdef struct Run:
    uint32_t* entries
    const Word* units
    const Column* column
    uint32_t feature
    bint is_list  # the list route's own, whose column may have no ranks
    bint missing_first
    Py_ssize_t count
    Py_ssize_t first
    Py_ssize_t last
    Py_ssize_t n_missing  # entries: the last ones, unless `missing_first`
    Py_ssize_t n_skipped  # added to a position, this gives the place in a list
    # One entry, the hole, may stand for all rows of the column's common rank. It has no unit.
    Py_ssize_t hole  # its position, or `count`
    Py_ssize_t hole_rows
    # Units are rows, unless a tally has merged them. Then these hold one number for each unit.
    const uint32_t* merged_ranks
    const uint32_t* merged_rows


cdef inline Py_ssize_t find_stored(const Column* column, int32_t row) noexcept nogil:
    """The index of a row among a sparse column's stored cells, or -1."""
    cdef Py_ssize_t half, cell = 0, remaining = column.n_stored
    while remaining > 1:
        half = remaining // 2
        cell += half * (column.stored[cell + half] <= row)
        remaining -= half
    return cell if remaining and column.stored[cell] == row else -1


cdef inline uint32_t rank_at(
    const Run* run, const NodeRows* node, Py_ssize_t position
) noexcept nogil:
    cdef Py_ssize_t index = run.entries[position] & LOW_BITS
    if run.merged_ranks != NULL:
        return run.merged_ranks[index]
    if index == node.count:
        return run.column.common
    if run.column.stored != NULL:
        index = find_stored(run.column, node.rows[index])
        return run.column.common if index < 0 else rank_in(run.column, index)
    if node.fields != NULL and node.fields[run.feature].plane != NULL:
        return read_field(&node.fields[run.feature], node.start + index)
    return rank_in(run.column, node.rows[index])


cdef inline const double* cell_of(
    const Column* column, const NodeRows* node, uint32_t entry
) noexcept nogil:
    return <const double*>(column.cells + node.rows[entry & LOW_BITS] * column.stride)


cdef inline bint ends_in_missing(const Run* run, const NodeRows* node) noexcept nogil:
    if run.is_list:
        return isnan(cell_of(run.column, node, run.entries[run.count - 1])[0])
    return rank_at(run, node, run.count - 1) == run.column.missing


cdef inline Py_ssize_t rows_at(const Run* run, Py_ssize_t position) noexcept nogil:
    if position == run.hole:
        return run.hole_rows
    if run.merged_ranks != NULL:
        return run.merged_rows[run.entries[position] & LOW_BITS]
    return 1


cdef inline void limit_cuts(Run* run, Py_ssize_t min_rows) noexcept nogil:
    """Allow only the cuts that leave `min_rows` on each side."""
    limit_sides(run, min_rows, min_rows)


cdef inline void limit_sides(Run* run, Py_ssize_t min_left, Py_ssize_t min_right) noexcept nogil:
    run.first, run.last = max(min_left, 1), run.count - max(min_right, 1)
    if max(min_left, min_right) <= 1 or run.merged_ranks == NULL and run.hole == run.count:
        return
    run.first, run.last = 1, run.count - 1
    min_left, min_right = min_left - rows_at(run, 0), min_right - rows_at(run, run.last)
    while min_left > 0 and run.first < run.count:
        min_left -= rows_at(run, run.first)
        run.first += 1
    while min_right > 0 and run.last > 0:
        run.last -= 1
        min_right -= rows_at(run, run.last)


cdef inline void count_missing(Run* run, const NodeRows* node) noexcept nogil:
    cdef Py_ssize_t position = run.count - 1
    run.n_missing, run.missing_first, run.n_skipped = 0, False, 0
    if run.column.has_missing and ends_in_missing(run, node):
        while position > 0 and not run.entries[position] & TOP_BIT:
            position -= 1
        run.n_missing = run.count - position


cdef inline void put_missing_first(Run* run, uint32_t* entries) noexcept nogil:
    """Copy the run into `entries` so that its cuts send missing values left."""
    cdef Py_ssize_t n_present = run.count - run.n_missing
    memcpy(entries, run.entries + n_present, run.n_missing * sizeof(uint32_t))
    memcpy(entries + run.n_missing, run.entries, n_present * sizeof(uint32_t))
    entries[run.n_missing] &= LOW_BITS  # "missing or not" was a candidate in the other order
    run.entries, run.missing_first, run.n_skipped = entries, True, -run.n_missing
    if run.hole < run.count:
        run.hole += run.n_missing
