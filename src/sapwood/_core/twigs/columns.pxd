"""Draws each twig's own features, and reads their values into columns."""

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from sapwood._core._bud cimport Site
from sapwood._core._memory cimport LINE_BYTES
from sapwood._core._presort cimport Column
from sapwood._core._simd cimport LANES, Reals, load_each, load_pairs, prefetch_far, store
from sapwood._core.search.contest cimport Contest
from sapwood._core.search.features cimport place_to_swap
from sapwood._core.twigs.measure cimport COLUMN, Twigs

cdef enum:
    MAX_FETCHED_BYTES = 4 * LINE_BYTES


cdef struct Reader:
    ptrdiff_t row_offsets[COLUMN]  # in X
    uint32_t rows[COLUMN]
    uint64_t seeds[LANES]
    uint32_t* orders  # as in Features, but with a number for each lane, like the next
    uint32_t* swapped_with
    Py_ssize_t n_features
    Py_ssize_t fetched_bytes  # of each row of X; 0 if rows are too long, or not contiguous
    bint through_ranks
    double* all_columns  # if every feature is tried and whole rows are fetched; else NULL


cdef inline void fetch_rows(
    const Reader* r, const Contest* c, const uint32_t* rows, Py_ssize_t count
) noexcept nogil:
    """Call when a twig is made, so that its rows are at hand when its turn comes."""
    cdef const char* row
    cdef Py_ssize_t i, byte
    for i in range(count):
        prefetch_far(c.targets.row_units + 2 * <size_t>rows[i])
    for i in range(count if r.fetched_bytes else 0):
        row = c.cells + rows[i] * c.row_stride
        for byte from 0 <= byte < r.fetched_bytes by LINE_BYTES:
            prefetch_far(row + byte)
        prefetch_far(row + r.fetched_bytes - 1)


cdef inline void open_reader(
    Reader* r, const Twigs* g, const Contest* c, const Site* sites, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i, lane, last, longest = g.size // LANES, row_stride = c.row_stride
    cdef const uint32_t* rows
    cdef uint32_t row
    for lane in range(LANES):
        r.seeds[lane] = sites[min(lane, count - 1)].seed
        rows, last = g.rows[lane], <Py_ssize_t>g.n_rows[lane] - 1
        for i in range(longest):
            r.rows[i * LANES + lane] = row = rows[min(i, last)]
            r.row_offsets[i * LANES + lane] = row * row_stride
    if r.all_columns != NULL:
        read_all_columns(r, c.cells, g.size)


cdef inline void read_all_columns(Reader* r, const char* cells, Py_ssize_t size) noexcept nogil:
    cdef const char* rows[LANES]
    cdef double* columns
    cdef Py_ssize_t i, lane, step, feature, n_features = r.n_features
    cdef Reals first, second
    for i from 0 <= i < size by LANES:
        columns = r.all_columns + i
        for lane in range(LANES):
            rows[lane] = cells + r.row_offsets[i + lane]
        for step from 0 <= step < n_features by 2:
            feature = min(step, n_features - 2)
            load_pairs(rows, feature * sizeof(double), &first, &second)
            store(columns + feature * size, first)
            store(columns + (feature + 1) * size, second)


cdef inline void draw_features(Reader* r, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
    """Take these steps of every lane's shuffle."""
    cdef uint32_t* orders = r.orders
    cdef uint32_t* swapped_with = r.swapped_with
    cdef Py_ssize_t step, lane, here, there, n_features = r.n_features
    for step in range(first, end):
        for lane in range(LANES):
            swapped_with[step * LANES + lane] = place_to_swap(r.seeds[lane], step, n_features)
    for step in range(first, end):
        for lane in range(LANES):
            here = step * LANES + lane
            there = swapped_with[here] * LANES + lane
            orders[here], orders[there] = orders[there], orders[here]


cdef inline void undo_draws(Reader* r, Py_ssize_t n_steps) noexcept nogil:
    cdef Py_ssize_t step, lane, other
    for step in range(n_steps):
        for lane in range(LANES):
            other = r.swapped_with[step * LANES + lane]
            r.orders[step * LANES + lane], r.orders[other * LANES + lane] = step, other


cdef inline double* read_column(
    const Reader* r, const Contest* c, const uint32_t* features, Py_ssize_t size, double* values
) noexcept nogil:
    """Return where the column is: in `values`, unless it has been read already."""
    cdef const char* cells[LANES]
    cdef const Column* column
    cdef Py_ssize_t i, lane
    if r.all_columns != NULL:
        return r.all_columns + features[0] * size
    for lane in range(LANES):
        cells[lane] = c.cells + features[lane] * c.column_stride
    if not r.through_ranks:
        for i from 0 <= i < size by LANES:
            store(values + i, load_each(cells, r.row_offsets + i))
        return values
    for lane in range(LANES):
        column = &c.columns[features[lane]]
        if column.width == 1 and column.values != NULL:  # an eighth of the memory to pick from
            for i from lane <= i < size by LANES:
                values[i] = column.values[(<const uint8_t*>column.ranks)[r.rows[i]]]
        else:
            for i from lane <= i < size by LANES:
                values[i] = (<const double*>(cells[lane] + r.row_offsets[i]))[0]
    return values
