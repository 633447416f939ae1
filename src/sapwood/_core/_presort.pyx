"""Turns each column into ranks and distinct values, once for all trees of a fit.

A column that repeats its values is hashed, so that only the distinct ones are sorted. NumPy's
vectorised sort of integers does the sorting: each cell becomes one 64-bit word, the leading bits of
its value above its row. Cells whose leading bits tie are then sorted on the rest.

Rough ranks need no sort of the whole column. They are interpolated between a sample's quantiles.
"""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from sapwood._core._math cimport bit_length, bits_of, key_of, real_of, value_of
from sapwood._core._memory cimport address_of
from sapwood._core._simd cimport LOW_BITS, PADDING, TOP_BIT, prefetch

cdef uint64_t MISSING_KEY = key_of(INFINITY) + 1  # its value is a NaN

cdef dict EFFORTS = {"none": NO_RANKS, "cheap": CHEAP_RANKS, "rough": ROUGH_RANKS, "all": ALL_RANKS}

cdef enum:
    SHORT_RUN = 24
    SLOT_BITS = 16
    MAX_HASHED = 1 << SLOT_BITS - 2  # distinct values
    TRIAL_CELLS = 1024               # if nearly all of these differ, hashing is given up
    AHEAD = 32                       # cells between a prefetch and its use

cdef enum:  # for rough ranks
    N_SAMPLED = 1024
    SEARCH_STEPS = 7
    N_SEGMENTS = 1 << SEARCH_STEPS
    SEGMENT_BITS = 30 - SEARCH_STEPS
    AT_ONCE = 8  # searches, so that their loads overlap


cdef struct Cells:
    const char* first
    Py_ssize_t stride
    Py_ssize_t count


@cython.final
cdef class Columns:
    """The columns of X, dense or canonical CSC. `prepare` must be called on each of them once."""

    def __init__(self, X, n_levels, routes):
        cdef Arena arena = Arena()
        self.X, self.n_levels = X, n_levels
        self.n_rows, self.n_features = X.shape
        if self.n_rows == 0 or self.n_features == 0 or len(n_levels) != self.n_features:
            raise ValueError("X needs rows and columns, and a number of levels for each column.")
        self.is_sparse = not isinstance(X, np.ndarray)
        self.effort = ALL_RANKS if self.is_sparse else EFFORTS[routes.ranks]
        self.has_lists = routes.lists and not self.is_sparse
        self.unlisted_ranks = routes.unlisted_ranks
        self.columns = <Column*>arena.take_zeroed(self.n_features, sizeof(Column))
        self.arenas = [arena]

    def count_unlisted(self):
        """How many columns of numbers have too few values to get a list."""
        cdef Py_ssize_t i, count = 0
        for i in range(self.n_features if self.has_lists else 0):
            count += not (self.columns[i].has_list or self.columns[i].has_levels)
        return count

    def prepare(self, Py_ssize_t first, Py_ssize_t end):
        """Sort a range of the columns. Threads may do so at once, each with its own."""
        cdef Ranker ranker = Ranker(self)
        self.arenas.append(ranker.arena)
        if self.is_sparse:
            prepare_sparse(self, ranker, first, end)
        else:
            prepare_dense(self, ranker, first, end)


cdef prepare_dense(Columns table, Ranker ranker, Py_ssize_t first, Py_ssize_t end):
    cdef const double[:, :] X = table.X
    cdef Column* column
    cdef Cells cells
    cdef Py_ssize_t i
    table.cells = <const char*>&X[0, 0]
    table.row_stride, table.column_stride = X.strides[0], X.strides[1]
    for i in range(first, end):
        column, cells = &table.columns[i], Cells(<const char*>&X[0, i], X.strides[0], table.n_rows)
        if not table.n_levels[i]:
            column.cells, column.stride = cells.first, cells.stride
        if table.effort != NO_RANKS or table.n_levels[i]:
            ranker.rank(column, cells, table.n_levels[i])


cdef prepare_sparse(Columns table, Ranker ranker, Py_ssize_t first, Py_ssize_t end):
    cdef const int64_t[:] starts = table.X.indptr[first : end + 1].astype(np.int64)
    cdef const int32_t[:] rows = table.X.indices[starts[0] : starts[end - first]].astype(np.int32)
    cdef const double[:] data = table.X.data
    cdef double* values = <double*>ranker.scratch.take(table.n_rows + 1, sizeof(double))
    cdef Column* column
    cdef Py_ssize_t i, cell, count
    for i in range(end - first):
        column, count = &table.columns[first + i], starts[i + 1] - starts[i]
        column.stored = <int32_t*>ranker.arena.take(count, sizeof(int32_t))
        for cell in range(count):
            column.stored[cell] = rows[starts[i] - starts[0] + cell]
            values[cell] = data[starts[i] + cell]
        values[count] = 0  # one more cell stands for the zeros, so that they get a rank
        ranker.rank(
            column, Cells(<char*>values, sizeof(double), count + 1), table.n_levels[first + i]
        )
        column.common, column.n_stored = rank_in(column, count), count


cdef inline double read(Cells cells, Py_ssize_t cell) noexcept nogil:
    prefetch(cells.first + (cell + AHEAD) * cells.stride)
    return (<const double*>(cells.first + cell * cells.stride))[0]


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
    """Fills in a Column from its cells."""

    cdef Arena arena, scratch
    cdef Effort effort
    cdef bint gives_lists
    cdef uint32_t unlisted_ranks
    cdef uint64_t* keys     # what is to be sorted,
    cdef uint32_t* entries  # and their order (see runs.pxd)
    cdef object word_array
    cdef uint64_t* words
    cdef int index_bits
    cdef uint16_t* slots    # each holds a distinct value's number, plus 1
    cdef uint16_t* numbers  # by cell
    cdef uint32_t* rank_of  # by number

    def __init__(self, Columns table):
        cdef Py_ssize_t capacity = table.n_rows + 1
        cdef Py_ssize_t n_hashed = min(capacity, <Py_ssize_t>MAX_HASHED) + 1
        self.arena, self.scratch = Arena(), Arena()
        self.effort, self.gives_lists = table.effort, table.has_lists
        self.unlisted_ranks = table.unlisted_ranks
        self.keys = <uint64_t*>self.scratch.take(capacity, sizeof(uint64_t))
        self.entries = <uint32_t*>self.scratch.take(capacity, sizeof(uint32_t))
        self.word_array = np.empty(capacity, np.uint64)
        self.words = <uint64_t*>address_of(self.word_array)
        self.slots = <uint16_t*>self.scratch.take(8 * n_hashed, sizeof(uint16_t))
        self.numbers = <uint16_t*>self.scratch.take(capacity, sizeof(uint16_t))
        self.rank_of = <uint32_t*>self.scratch.take(n_hashed, sizeof(uint32_t))

    cdef int rank(self, Column* column, Cells cells, uint32_t n_levels) except -1:
        cdef Py_ssize_t n_hashed = 0
        if n_levels:
            self.rank_levels(column, cells, n_levels)
            return PyErr_CheckSignals()
        if self.effort == ROUGH_RANKS and self.gives_lists and self.rank_roughly(column, cells):
            return PyErr_CheckSignals()
        if cells.count > SHORT_RUN:
            with nogil:
                n_hashed = self.number_cells(cells)
        if n_hashed:
            self.rank_numbered(column, cells.count, n_hashed)
        elif self.effort != CHEAP_RANKS:
            self.rank_by_sorting(column, cells)
        return PyErr_CheckSignals()

    cdef int make_room(self, Column* column, Py_ssize_t n_cells, uint32_t n_ranks) except -1:
        column.missing, column.common = n_ranks - column.has_missing, NO_RANK
        column.width = 1 if n_ranks <= 1 << 8 else 2 if n_ranks <= 1 << 16 else 4
        if self.gives_lists and not column.has_levels:
            column.has_list = n_ranks > self.unlisted_ranks
        column.ranks = self.arena.take(n_cells + PADDING, column.width)
        if not (column.has_levels or column.is_rough):
            column.values = <double*>self.arena.take(n_ranks + 1, sizeof(double))
        return 0

    cdef int rank_roughly(self, Column* column, Cells cells) except -1:
        """Return false, with nothing done, if a sample often repeats its values."""
        cdef uint64_t* sample = self.words
        cdef Py_ssize_t i, n_sampled = 0, n_repeats = 0, step = (cells.count - 1) // N_SAMPLED + 1
        for i from 0 <= i < cells.count by step:
            sample[n_sampled] = key_or_missing(read(cells, i))
            n_sampled += sample[n_sampled] != MISSING_KEY
        self.sort_words(0, n_sampled)
        for i in range(1, n_sampled):
            n_repeats += sample[i] == sample[i - 1]
        if n_sampled <= 2 * self.unlisted_ranks or 20 * n_repeats > n_sampled:
            return False
        column.is_rough = True
        self.make_room(column, cells.count, N_SEGMENTS << SEGMENT_BITS)
        with nogil:
            interpolate(column, cells, sample, n_sampled)
        return True

    cdef int rank_levels(self, Column* column, Cells cells, uint32_t n_levels) except -1:
        cdef uint32_t* codes = self.entries
        cdef Py_ssize_t cell
        cdef double code
        cdef bint has_missing = False, has_strays = False
        with nogil:
            for cell in range(cells.count):
                code = read(cells, cell)
                has_missing |= code != code
                has_strays |= (code < 0) | (code >= n_levels)
                codes[cell] = <uint32_t>code if 0 <= code < n_levels else n_levels
        if has_strays:
            raise ValueError(f"A column of {n_levels} levels holds a code outside them.")
        column.has_missing, column.has_levels = has_missing, True
        self.make_room(column, cells.count, n_levels + has_missing)
        cdef void* ranks = column.ranks
        cdef uint8_t width = column.width
        with nogil:
            for cell in range(cells.count):
                put_rank(ranks, width, cell, codes[cell])
        return 0

    cdef Py_ssize_t number_cells(self, Cells cells) noexcept nogil:
        """Number the distinct bit patterns in `keys`, and return how many; 0 if it does not pay."""
        cdef int slot_bits = min(bit_length(cells.count) + 2, <int>SLOT_BITS)
        cdef uint16_t* slots = self.slots
        cdef uint16_t* numbers = self.numbers
        cdef uint64_t* keys = self.keys
        cdef uint64_t bits, slot
        cdef Py_ssize_t cell, number, n_distinct = 0, n_probes = cells.count
        memset(slots, 0, sizeof(uint16_t) << slot_bits)
        for cell in range(cells.count):
            bits = bits_of(read(cells, cell))
            slot = (bits ^ bits >> 32) * 0x9E3779B97F4A7C15ULL >> 64 - slot_bits
            number = slots[slot]
            while number and keys[number - 1] != bits:
                slot, n_probes = slot + 1 & (1 << slot_bits) - 1, n_probes - 1
                number = slots[slot]
                if n_probes == 0:
                    return 0
            if not number:
                if n_distinct == MAX_HASHED or TRIAL_CELLS <= cell < n_distinct * 1.1:
                    return 0
                keys[n_distinct] = bits
                n_distinct += 1
                slots[slot] = number = n_distinct
            numbers[cell] = number - 1
        return n_distinct

    cdef int rank_numbered(
        self, Column* column, Py_ssize_t n_cells, Py_ssize_t n_numbers
    ) except -1:
        cdef const uint16_t* numbers = self.numbers
        cdef uint32_t* rank_of = self.rank_of
        cdef Py_ssize_t i, cell
        for i in range(n_numbers):
            self.keys[i] = key_or_missing(real_of(self.keys[i]))
        cdef Py_ssize_t n_ranks = self.sort(n_numbers, self.entries, column)
        self.make_room(column, n_cells, n_ranks)
        cdef void* ranks = column.ranks
        cdef uint8_t width = column.width
        with nogil:
            self.write_ranks(self.entries, n_numbers, rank_of, sizeof(uint32_t), column.values)
            for cell in range(n_cells):
                put_rank(ranks, width, cell, rank_of[numbers[cell]])
            find_common(column, n_cells)
        return 0

    cdef int rank_by_sorting(self, Column* column, Cells cells) except -1:
        cdef uint64_t* keys = self.keys
        cdef Py_ssize_t cell
        with nogil:
            for cell in range(cells.count):
                keys[cell] = key_or_missing(read(cells, cell))
        self.make_room(column, cells.count, self.sort(cells.count, self.entries, column))
        with nogil:
            self.write_ranks(self.entries, cells.count, column.ranks, column.width, column.values)
            find_common(column, cells.count)
        return 0

    cdef Py_ssize_t sort(self, Py_ssize_t count, uint32_t* entries, Column* column) except -1:
        """Put the keys' order in `entries`, note if any is missing, and count the distinct ones."""
        cdef uint64_t* words = self.words
        cdef const uint64_t* keys = self.keys
        cdef uint64_t low = (1ULL << bit_length(count)) - 1
        cdef Py_ssize_t i, start = 0, n_distinct = 0
        self.index_bits = bit_length(count)
        with nogil:
            for i in range(count):
                words[i] = keys[i] & ~low | i
            self.sort_words(0, count)
            for i in range(1, count + 1):
                if i < count and (words[i] ^ words[start]) <= low:
                    prefetch(keys + (words[i] & low))
                    continue
                entries[start] = words[start] & low | TOP_BIT
                n_distinct += self.settle_ties(start, i, entries) if i - start > 1 else 1
                start = i
        column.has_missing = keys[entries[count - 1] & LOW_BITS] == MISSING_KEY
        return n_distinct

    cdef Py_ssize_t settle_ties(
        self, Py_ssize_t start, Py_ssize_t end, uint32_t* entries
    ) except -1 nogil:
        cdef uint64_t* words = self.words
        cdef uint64_t low = (1ULL << self.index_bits) - 1, index, is_new, previous = 0
        cdef bint in_order = True
        cdef Py_ssize_t i, n_distinct = 0
        for i in range(start, end):
            index = words[i] & low
            words[i] = (self.keys[index] & low) << self.index_bits | index
            in_order &= words[i] >= previous
            previous = words[i]
        if not in_order:
            self.sort_words(start, end)
        previous = ~words[start]
        for i in range(start, end):
            is_new, previous = (words[i] ^ previous) > low, words[i]
            entries[i], n_distinct = words[i] & low | is_new << 31, n_distinct + is_new
        return n_distinct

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

    cdef void write_ranks(
        self, const uint32_t* entries, Py_ssize_t count, void* ranks, uint8_t width, double* values
    ) noexcept nogil:
        cdef const uint64_t* keys = self.keys
        cdef Py_ssize_t i, index, rank = -1
        for i in range(count):
            index, rank = entries[i] & LOW_BITS, rank + (entries[i] >> 31)
            put_rank(ranks, width, index, rank)
            values[rank] = value_of(keys[index])


cdef void interpolate(
    Column* column, Cells cells, const uint64_t* sample, Py_ssize_t n_sampled
) noexcept nogil:
    """The sample's quantiles part the keys into segments, and each spreads over as many ranks."""
    cdef uint64_t starts[N_SEGMENTS + 1]
    cdef int shifts[N_SEGMENTS]
    cdef uint32_t* ranks = <uint32_t*>column.ranks
    cdef uint32_t missing = column.missing
    cdef uint64_t key
    cdef uint64_t keys[AT_ONCE]
    cdef size_t segments[AT_ONCE]
    cdef size_t segment, step, rank
    cdef Py_ssize_t i, j
    cdef bint has_missing = False
    starts[0], starts[N_SEGMENTS] = 0, MISSING_KEY
    for i in range(1, N_SEGMENTS):
        starts[i] = sample[(i - 1) * (n_sampled - 1) // (N_SEGMENTS - 2)]
    for i in range(N_SEGMENTS):
        shifts[i] = bit_length((starts[i + 1] - starts[i]) >> SEGMENT_BITS)
    for i from 0 <= i < cells.count by AT_ONCE:
        for j in range(AT_ONCE):
            keys[j], segments[j] = key_or_missing(read(cells, min(i + j, cells.count - 1))), 0
        for step in range(SEARCH_STEPS):
            for j in range(AT_ONCE):
                segment = segments[j] + (N_SEGMENTS // 2 >> step)
                segments[j] = segment if starts[segment] <= keys[j] else segments[j]
        for j in range(AT_ONCE):
            key, segment = keys[j], segments[j]
            rank = (segment << SEGMENT_BITS) + ((key - starts[segment]) >> shifts[segment])
            ranks[i + j] = missing if key == MISSING_KEY else rank
            has_missing |= key == MISSING_KEY
    column.has_missing = has_missing


cdef void find_common(Column* column, Py_ssize_t n_cells) noexcept nogil:
    """Note a rank that seems to fill over half of the column. A vote among a sample finds it."""
    cdef Py_ssize_t cell, step = n_cells // 255 + 1, lead = 0
    cdef uint32_t rank, leader = 0
    for cell from 0 <= cell < n_cells by step:
        rank = rank_in(column, cell)
        leader = leader if lead else rank
        lead += 2 * (rank == leader) - 1
    lead = 0
    for cell from 0 <= cell < n_cells by step:
        lead += 2 * (rank_in(column, cell) == leader) - 1
    if lead > 0 and leader != column.missing:
        column.common = leader
