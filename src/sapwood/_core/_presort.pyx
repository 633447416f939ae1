"""Turns each column into ranks, distinct values and a sorted order, once for all trees of a fit.

NumPy's vectorised sort of plain integers does the work. Each cell becomes one 64-bit word: the
leading bits of its value above its row. Cells whose leading bits tie are then sorted on the rest.
"""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from sapwood._core._math cimport bit_length, key_of, value_of
from sapwood._core._simd cimport LOW_BITS, PADDING

cdef uint64_t MISSING_KEY = key_of(INFINITY) + 1  # its value is a NaN

cdef enum:
    SHORT_RUN = 24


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

    def prepare(self, features):
        """Sort some of the columns. Threads may do so at once, each with its own."""
        cdef ColumnSorter sorter = ColumnSorter(self.n_rows + 1)
        self.arenas.append(sorter.arena)
        if self.is_sparse:
            return prepare_sparse(self, sorter, features)
        cdef const double[:, :] X = self.X
        cdef Py_ssize_t feature
        self.cells, self.row_stride = <const char*>&X[0, 0], X.strides[0]
        for feature in features:
            if not self.n_levels[feature]:
                self.columns[feature].cells = <const char*>&X[0, feature]
            if self.n_levels[feature] or self.has_ranks:
                sorter.read(&X[0, feature], X.strides[0], self.n_rows)
                sorter.describe(&self.columns[feature], self.n_levels[feature], self.has_order)


cdef inline void put_rank(void* ranks, uint8_t width, Py_ssize_t place, uint32_t rank) noexcept nogil:
    if width == 1:
        (<uint8_t*>ranks)[place] = rank
    elif width == 2:
        (<uint16_t*>ranks)[place] = rank
    else:
        (<uint32_t*>ranks)[place] = rank


cdef prepare_sparse(Columns columns, ColumnSorter sorter, features):
    cdef const int64_t[:] starts = columns.X.indptr.astype(np.int64, copy=False)
    cdef const int32_t[::1] rows = np.ascontiguousarray(columns.X.indices, np.int32)
    cdef const double[:] data = columns.X.data
    cdef Column* column
    cdef Py_ssize_t feature, count
    for feature in features:
        column, count = &columns.columns[feature], starts[feature + 1] - starts[feature]
        sorter.read(&data[starts[feature]], data.strides[0], count)
        # One more cell stands for the zeros, so that they get a rank.
        sorter.keys[count], sorter.count = key_of(0), count + 1
        sorter.describe(column, columns.n_levels[feature], False)
        column.common, column.n_stored = rank_in(column, count), count
        column.stored = <int32_t*>sorter.arena.take(count, sizeof(int32_t))
        if count:
            memcpy(column.stored, &rows[starts[feature]], count * sizeof(int32_t))


@cython.final
cdef class ColumnSorter:
    cdef Arena arena, scratch
    cdef object word_array
    cdef uint64_t* words
    cdef uint64_t* keys  # by cell
    cdef uint32_t* starts
    cdef Py_ssize_t count
    cdef int cell_bits

    def __init__(self, Py_ssize_t capacity):
        self.arena, self.scratch = Arena(), Arena()
        self.keys = <uint64_t*>self.scratch.take(capacity, sizeof(uint64_t))
        self.starts = <uint32_t*>self.scratch.take(capacity, sizeof(uint32_t))
        self.word_array = np.empty(capacity, np.uint64)
        cdef uint64_t[::1] words = self.word_array
        self.words = &words[0]

    cdef int read(self, const double* first, Py_ssize_t stride, Py_ssize_t count) except -1:
        cdef uint64_t* keys = self.keys
        cdef Py_ssize_t cell
        cdef double x
        self.count = count
        with nogil:
            for cell in range(count):
                x = (<const double*>(<const char*>first + cell * stride))[0]
                keys[cell] = key_of(x) if x == x else MISSING_KEY
        return PyErr_CheckSignals()

    cdef int describe(self, Column* column, uint32_t n_levels, bint keep_order) except -1:
        if n_levels:
            return self.describe_levels(column, n_levels)
        cdef Py_ssize_t n_ranks
        self.cell_bits = bit_length(self.count)
        if not self.sort_by_counting():
            self.sort()
        with nogil:
            n_ranks = self.flag_new_values()
        column.has_missing = self.keys[self.words[self.count - 1] & LOW_BITS] == MISSING_KEY
        self.make_room(column, n_ranks - column.has_missing)
        if not keep_order or n_ranks < max(self.count // 2, 1 << 16):
            column.values = <double*>self.arena.take(n_ranks + 1, sizeof(double))
        else:
            column.holders = <uint32_t*>self.arena.take(n_ranks, sizeof(uint32_t))
        if keep_order:
            column.order = <uint32_t*>self.arena.take_zeroed(self.count + PADDING, sizeof(uint32_t))
        with nogil:
            self.write_ranks(column)
        return 0

    cdef int make_room(self, Column* column, uint32_t n_values) except -1:
        cdef uint32_t n_ranks = n_values + column.has_missing
        column.missing, column.common = n_values, NO_RANK
        column.width = 1 if n_ranks <= 1 << 8 else 2 if n_ranks <= 1 << 16 else 4
        column.ranks = self.arena.take(self.count + 4, column.width)  # vectors read whole words
        return 0

    cdef int describe_levels(self, Column* column, uint32_t n_levels) except -1:
        cdef Py_ssize_t cell
        cdef double code
        cdef uint64_t* codes = self.keys
        for cell in range(self.count):
            if codes[cell] == MISSING_KEY:
                column.has_missing, codes[cell] = True, n_levels
                continue
            code = value_of(codes[cell])
            if not 0 <= code < n_levels:
                raise ValueError(f"A column of {n_levels} levels holds the code {code}.")
            codes[cell] = <uint32_t>code
        self.make_room(column, n_levels)
        column.has_levels = True
        for cell in range(self.count):
            put_rank(column.ranks, column.width, cell, codes[cell])
        return 0

    cdef bint sort_by_counting(self) noexcept:
        """Do what `sort` does if the values are whole, and span no more than their number."""
        cdef const uint64_t* keys = self.keys
        cdef uint32_t* starts = self.starts
        cdef uint64_t lowest = keys[0], highest = keys[0]
        cdef Py_ssize_t cell, place, running = 0, count = self.count
        cdef double x, low
        with nogil:
            for cell in range(count):
                x = value_of(keys[cell])
                if not (-1e15 < x < 1e15 and x == <int64_t>x):
                    return False
                lowest, highest = min(lowest, keys[cell]), max(highest, keys[cell])
            low = value_of(lowest)
            if value_of(highest) - low >= count:
                return False
            memset(starts, 0, <size_t>(value_of(highest) - low + 1) * sizeof(uint32_t))
            for cell in range(count):
                starts[<Py_ssize_t>(value_of(keys[cell]) - low)] += 1
            for place in range(<Py_ssize_t>(value_of(highest) - low + 1)):
                starts[place], running = running, running + starts[place]
            for cell in range(count):
                place = <Py_ssize_t>(value_of(keys[cell]) - low)
                self.words[starts[place]] = cell
                starts[place] += 1
        return True

    cdef int sort(self) except -1:
        """Order `words` by key, each with its cell in the low `cell_bits` bits."""
        cdef uint64_t* words = self.words
        cdef const uint64_t* keys = self.keys
        cdef uint64_t low = (1ULL << self.cell_bits) - 1
        cdef Py_ssize_t cell, start = 0, end
        with nogil:
            for cell in range(self.count):
                words[cell] = keys[cell] & ~low | cell
        self.sort_words(0, self.count)
        with nogil:
            for end in range(1, self.count + 1):
                if end == self.count or (words[end] ^ words[start]) > low:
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
        for i in range(self.count):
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
        cdef Py_ssize_t i, cell, rank = -1, count = self.count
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
