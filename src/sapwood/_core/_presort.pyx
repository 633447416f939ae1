"""Turns each column into ranks, distinct values and a sorted order, once for all trees of a fit.

Whole numbers of a small range are counted. For the others, NumPy's vectorised sort of integers does
the work: each cell becomes one 64-bit word, the leading bits of its value above its row. Cells
whose leading bits tie are then sorted on the rest.
"""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from sapwood._core._math cimport bit_length, key_of, value_of
from sapwood._core._memory cimport address_of
from sapwood._core._simd cimport LOW_BITS, PADDING, TOP_BIT

cdef uint64_t MISSING_KEY = key_of(INFINITY) + 1  # its value is a NaN

cdef enum:
    SHORT_RUN = 24
    CACHED_CELLS = 1 << 19  # a larger table is read several columns at a time
    BATCH_KEYS = 1 << 21


@cython.final
cdef class Columns:
    """The columns of X, dense or canonical CSC. `prepare` must be called on each of them once."""

    def __init__(self, X, n_levels, bint rank, bint keep_order):
        cdef Arena arena = Arena()
        self.X, self.n_levels = X, n_levels
        self.n_rows, self.n_features = X.shape
        if self.n_rows == 0 or self.n_features == 0 or len(n_levels) != self.n_features:
            raise ValueError("X needs rows and columns, and a number of levels for each column.")
        self.is_sparse = not isinstance(X, np.ndarray)
        self.has_ranks = rank or self.is_sparse
        self.has_order = keep_order and not self.is_sparse
        self.columns = <Column*>arena.take_zeroed(self.n_features, sizeof(Column))
        self.arenas = [arena]

    def prepare(self, Py_ssize_t first, Py_ssize_t end):
        """Sort a range of the columns. Threads may do so at once, each with its own."""
        cdef Py_ssize_t n_keys = self.n_rows + 1
        cdef Py_ssize_t batch = 1
        if self.has_ranks and not self.is_sparse and n_keys * self.n_features > CACHED_CELLS:
            batch = min(max(BATCH_KEYS // n_keys, 1), 8)
        cdef Arena scratch = Arena()
        cdef uint64_t* keys = <uint64_t*>scratch.take(batch * n_keys, sizeof(uint64_t))
        cdef Ranker ranker = Ranker(n_keys)
        self.arenas.append(ranker.arena)
        if self.is_sparse:
            prepare_sparse(self, ranker, keys, first, end)
        else:
            prepare_dense(self, ranker, keys, first, end, batch)


cdef prepare_dense(
    Columns table, Ranker ranker, uint64_t* keys, Py_ssize_t first, Py_ssize_t end, Py_ssize_t batch
):
    """Read neighbouring columns together, since in a table by rows they share cache lines."""
    cdef const double[:, :] X = table.X
    cdef Py_ssize_t start, row, i, count, n_rows = table.n_rows
    table.cells, table.row_stride = <const char*>&X[0, 0], X.strides[0]
    for start from first <= start < end by batch:
        count = min(batch, end - start)
        for i in range(start, start + count):
            if not table.n_levels[i]:
                table.columns[i].cells = <const char*>&X[0, i]
        if not (table.has_ranks or table.n_levels[start]):
            continue
        with nogil:
            for row in range(n_rows):
                for i in range(count):
                    keys[i * n_rows + row] = key_or_missing(X[row, start + i])
        for i in range(count):
            ranker.rank(
                &table.columns[start + i],
                keys + i * n_rows,
                n_rows,
                table.n_levels[start + i],
                table.has_order,
            )


cdef prepare_sparse(Columns table, Ranker ranker, uint64_t* keys, Py_ssize_t first, Py_ssize_t end):
    cdef const int64_t[:] starts = table.X.indptr[first : end + 1].astype(np.int64)
    cdef const int32_t[:] rows = table.X.indices[starts[0] : starts[end - first]].astype(np.int32)
    cdef const double[:] data = table.X.data
    cdef Column* column
    cdef Py_ssize_t i, cell, count
    for i in range(end - first):
        column, count = &table.columns[first + i], starts[i + 1] - starts[i]
        column.stored = <int32_t*>ranker.arena.take(count, sizeof(int32_t))
        for cell in range(count):
            column.stored[cell] = rows[starts[i] - starts[0] + cell]
            keys[cell] = key_or_missing(data[starts[i] + cell])
        keys[count] = key_of(0)  # one more cell stands for the zeros, so that they get a rank
        ranker.rank(column, keys, count + 1, table.n_levels[first + i], False)
        column.common, column.n_stored = rank_in(column, count), count


cdef inline uint64_t key_or_missing(double x) noexcept nogil:
    return key_of(x) if x == x else MISSING_KEY


cdef inline void put_rank(
    void* ranks, uint8_t width, Py_ssize_t cell, uint32_t rank
) noexcept nogil:
    if width == 1:
        (<uint8_t*>ranks)[cell] = rank
    elif width == 2:
        (<uint16_t*>ranks)[cell] = rank
    else:
        (<uint32_t*>ranks)[cell] = rank


@cython.final
cdef class Ranker:
    """Fills in a Column from the keys of its cells."""

    cdef Arena arena, scratch
    cdef object word_array
    cdef uint64_t* words
    cdef uint32_t* counts
    cdef uint64_t* keys
    cdef Py_ssize_t n_cells
    cdef int cell_bits

    def __init__(self, Py_ssize_t capacity):
        self.arena, self.scratch = Arena(), Arena()
        self.counts = <uint32_t*>self.scratch.take(capacity + 1, sizeof(uint32_t))
        self.word_array = np.empty(capacity + 1, np.uint64)
        self.words = <uint64_t*>address_of(self.word_array)

    cdef int rank(
        self, Column* column, uint64_t* keys, Py_ssize_t n_cells, uint32_t n_levels, bint keep_order
    ) except -1:
        self.keys, self.n_cells, self.cell_bits = keys, n_cells, bit_length(n_cells)
        if n_levels:
            self.rank_levels(column, n_levels)
            return PyErr_CheckSignals()
        if keep_order:
            column.order = <uint32_t*>self.arena.take_zeroed(n_cells + PADDING, sizeof(uint32_t))
        if not self.rank_by_counting(column):
            self.rank_by_sorting(column)
        return PyErr_CheckSignals()

    cdef int make_room(self, Column* column, uint32_t n_values) except -1:
        cdef uint32_t n_ranks = n_values + column.has_missing
        column.missing, column.common = n_values, NO_RANK
        column.width = 1 if n_ranks <= 1 << 8 else 2 if n_ranks <= 1 << 16 else 4
        column.ranks = self.arena.take(self.n_cells + 4, column.width)  # vectors read whole words
        return 0

    cdef int rank_levels(self, Column* column, uint32_t n_levels) except -1:
        cdef const uint64_t* keys = self.keys
        cdef Py_ssize_t cell
        cdef double code
        cdef bint has_missing = False, has_strays = False
        with nogil:
            for cell in range(self.n_cells):
                code = value_of(keys[cell])
                has_missing |= code != code
                has_strays |= (code < 0) | (code >= n_levels)
        if has_strays:
            raise ValueError(f"A column of {n_levels} levels holds a code outside them.")
        column.has_missing, column.has_levels = has_missing, True
        self.make_room(column, n_levels)
        with nogil:
            for cell in range(self.n_cells):
                code = value_of(keys[cell])
                put_rank(
                    column.ranks, column.width, cell, <uint32_t>code if code == code else n_levels
                )
        return 0

    cdef bint rank_by_counting(self, Column* column) except -1:
        """Rank whole numbers that span less than there are cells, or else return False."""
        cdef uint32_t* counts = self.counts  # by value less the lowest, and then of the missing
        cdef uint32_t* rank_of = <uint32_t*>self.words
        cdef uint64_t* keys = self.keys
        cdef Py_ssize_t cell, i, n_values = 0, n_cells = self.n_cells
        cdef double x, low = INFINITY, high = -INFINITY
        with nogil:
            for cell in range(n_cells):
                x = value_of(keys[cell])
                if x == x and not (-1e15 < x < 1e15 and x == <int64_t>x):
                    return False
                low, high = x if x < low else low, x if x > high else high
            if not 0 <= high - low < n_cells:
                return False
        cdef Py_ssize_t span = <Py_ssize_t>(high - low) + 1
        with nogil:
            memset(counts, 0, (span + 1) * sizeof(uint32_t))
            for cell in range(n_cells):
                x = value_of(keys[cell])
                keys[cell] = <Py_ssize_t>(x - low) if x == x else span
                counts[keys[cell]] += 1
            for i in range(span + 1):
                rank_of[i], n_values = n_values, n_values + (counts[i] > 0)
        column.has_missing = counts[span] > 0
        self.make_room(column, rank_of[span])
        column.values = <double*>self.arena.take(n_values + 1, sizeof(double))
        with nogil:
            for i in range(span + 1):
                column.values[rank_of[i]] = low + i if i < span else NAN
                if 2 * <Py_ssize_t>counts[i] > n_cells and i < span:
                    column.common = rank_of[i]
            for cell in range(n_cells):
                put_rank(column.ranks, column.width, cell, rank_of[keys[cell]])
            if column.order != NULL:
                self.order_by_counting(column.order, span + 1)
        return True

    cdef void order_by_counting(self, uint32_t* order, Py_ssize_t n_counts) noexcept nogil:
        cdef uint32_t* places = self.counts
        cdef const uint64_t* keys = self.keys
        cdef Py_ssize_t i, running = 0
        for i in range(n_counts):
            places[i], running = running, running + places[i]
        for i in range(self.n_cells):
            order[places[keys[i]]] = i
            places[keys[i]] += 1
        for i in range(n_counts):  # each value's end is the next one's start
            order[places[i]] |= TOP_BIT

    cdef int rank_by_sorting(self, Column* column) except -1:
        cdef Py_ssize_t n_ranks
        self.sort()
        with nogil:
            n_ranks = self.flag_new_values()
        column.has_missing = self.keys[self.words[self.n_cells - 1] & LOW_BITS] == MISSING_KEY
        self.make_room(column, n_ranks - column.has_missing)
        if column.order == NULL or n_ranks < max(self.n_cells // 2, 1 << 16):
            column.values = <double*>self.arena.take(n_ranks + 1, sizeof(double))
        else:
            column.holders = <uint32_t*>self.arena.take(n_ranks, sizeof(uint32_t))
        with nogil:
            self.write_ranks(column)
        return 0

    cdef int sort(self) except -1:
        """Order `words` by key, each with its cell in the low `cell_bits` bits."""
        cdef uint64_t* words = self.words
        cdef const uint64_t* keys = self.keys
        cdef uint64_t low = (1ULL << self.cell_bits) - 1
        cdef Py_ssize_t cell, start = 0, end
        with nogil:
            for cell in range(self.n_cells):
                words[cell] = keys[cell] & ~low | cell
        self.sort_words(0, self.n_cells)
        with nogil:
            for end in range(1, self.n_cells + 1):
                if end == self.n_cells or (words[end] ^ words[start]) > low:
                    if end - start > 1:
                        self.settle_ties(start, end)
                    start = end
        return 0

    cdef int settle_ties(self, Py_ssize_t start, Py_ssize_t end) except -1 nogil:
        cdef uint64_t low = (1ULL << self.cell_bits) - 1, cell, previous = 0
        cdef bint in_order = True
        cdef Py_ssize_t i
        for i in range(start, end):
            cell = self.words[i] & low
            self.words[i] = (self.keys[cell] & low) << self.cell_bits | cell
            in_order &= self.words[i] >= previous
            previous = self.words[i]
        return 0 if in_order else self.sort_words(start, end)

    cdef int sort_words(self, Py_ssize_t start, Py_ssize_t end) except -1 nogil:
        cdef Py_ssize_t i, slot
        cdef uint64_t word
        if end - start > SHORT_RUN:
            with gil:
                self.word_array[start:end].sort()
            return 0
        for i in range(start + 1, end):
            word, slot = self.words[i], i
            while slot > start and self.words[slot - 1] > word:
                self.words[slot] = self.words[slot - 1]
                slot -= 1
            self.words[slot] = word
        return 0

    cdef Py_ssize_t flag_new_values(self) noexcept nogil:
        """Turn the sorted words into entries, and count the distinct keys."""
        cdef uint64_t* words = self.words
        cdef const uint64_t* keys = self.keys
        cdef uint64_t low = (1ULL << self.cell_bits) - 1, cell, previous = 0, is_new
        cdef Py_ssize_t i, n_distinct = 0
        for i in range(self.n_cells):
            cell = words[i] & low
            is_new, previous = keys[cell] != previous, keys[cell]
            words[i] = is_new << 31 | cell
            n_distinct += is_new
        return n_distinct

    cdef void write_ranks(self, Column* column) noexcept nogil:
        cdef const uint64_t* entries = self.words
        cdef const uint64_t* keys = self.keys
        cdef double* values = column.values
        cdef void* ranks = column.ranks
        cdef uint8_t width = column.width
        cdef Py_ssize_t i, cell, rank = -1, count = self.n_cells
        for i in range(count):
            cell = entries[i] & LOW_BITS
            rank += entries[i] >> 31
            put_rank(ranks, width, cell, rank)
            if values == NULL:
                column.holders[rank] = cell
            else:
                values[rank] = value_of(keys[cell])
        if column.order != NULL:
            for i in range(count):
                column.order[i] = entries[i]
        # A value that fills over half of the column is its median.
        cdef uint64_t median = keys[entries[count // 2] & LOW_BITS]
        cdef Py_ssize_t n_equal = 0
        for i in range(count):
            n_equal += keys[i] == median
        if 2 * n_equal > count and median != MISSING_KEY:
            column.common = rank_in(column, entries[count // 2] & LOW_BITS)
