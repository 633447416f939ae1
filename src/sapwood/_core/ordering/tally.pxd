"""Makes collected ranks a run.

Where there are many rows to a rank it tallies them into one unit for each rank and class; otherwise
it sorts them. Both are exact.
"""

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memset

from sapwood._core._math cimport bit_length
from sapwood._core._presort cimport NO_RANK
from sapwood._core._simd cimport (
    LOW_BITS, TOP_BIT, WORDS, Words, add_pair, add_words, load_words, shift_left, store_words,
)
from sapwood._core.ordering.ranks cimport Ranks
from sapwood._core.ordering.runs cimport NodeRows, Run
from sapwood._core.ordering.sort_ranks cimport sort_ranks
from sapwood._core.scoring.labels cimport make_units, sum_by_key
from sapwood._core.scoring.targets cimport SQUARES, Targets, Word

cdef enum:
    BANKS = 4
    FEW_WORDS = 256  # of cells


cdef inline void order_ranks(
    Ranks* r, Targets* t, const NodeRows* node, bint count_rows, Run* run
) noexcept nogil:
    """Make the collected ranks a run, in the `entries` that `run` brings."""
    cdef bint mergeable = t.n_outputs == 1 and (t.scorer == SQUARES or t.n_labels)
    cdef int class_bits = bit_length(t.n_classes - 1) if t.n_labels else 0
    if mergeable and (<uint64_t>(r.high - r.low + 1) << class_bits) <= r.cells_per_row * r.count:
        tally(r, t, class_bits, run)
        if count_rows:
            tally_rows(r, run)
    else:
        make_units(t)
        run.units, run.count, run.merged_ranks = t.units, r.count, NULL
        sort_ranks(r.ranks, r.indices, r.count, r.low, r.high, node.count, r.keys, run.entries)

    run.hole, run.hole_rows = 0 if r.hole_rows else run.count, r.hole_rows
    if r.hole_rows and run.merged_ranks == NULL:
        while run.entries[run.hole] & LOW_BITS != <size_t>node.count:
            run.hole += 1
    elif r.hole_rows:
        while run.merged_ranks[run.hole] != r.ranks[r.count - 1]:
            run.hole += 1


cdef inline void tally(Ranks* r, Targets* t, int class_bits, Run* run) noexcept nogil:
    """Sum the units into a cell for each rank and class, and make a run of the filled cells."""
    cdef int rank_shift = max(class_bits, 1)
    cdef size_t n_words = <size_t>(r.high - r.low + 1) << rank_shift
    # With few cells a row would often wait for the one before. So vectors sum them, where there are
    # tags and no hole; or else the rows take turns in several banks.
    cdef bint is_crowded = n_words <= FEW_WORDS and r.count >= 4 * BANKS * n_words
    cdef bint by_vectors = is_crowded and n_words <= WORDS
    by_vectors &= t.n_labels > 0 and t.tags != NULL and r.indices == r.identity
    cdef bint has_banks = is_crowded and not by_vectors
    cdef size_t n_used = n_words * (BANKS if has_banks else 1)
    if n_used > r.n_cleared:
        memset(r.cells + r.n_cleared, 0, (n_used - r.n_cleared) * sizeof(Word))
        r.n_cleared = n_used
    find_cells(r, t, rank_shift, n_words * has_banks)
    if by_vectors:
        sum_by_key(t, r.spare, n_words, &r.cells.whole)
    elif t.n_labels:
        add_weights(r, t)
    else:
        add_units(r, t)
    if has_banks:
        join_banks(r.cells, n_words, t.n_labels)
    if t.scorer == SQUARES:
        run.count = merge_pairs(r, t.n_labels, run.entries)
    else:
        run.count = merge_classes(r, class_bits, run.entries)
    run.units, run.merged_ranks, run.merged_rows = r.merged, r.merged_ranks, r.merged_rows


cdef inline void find_cells(
    Ranks* r, Targets* t, int rank_shift, uint32_t bank_size
) noexcept nogil:
    """Put each collected row's cell in `spare`."""
    cdef uint32_t banks[WORDS]
    cdef uint32_t* cells = r.spare
    cdef const uint32_t* ranks = r.ranks
    cdef const uint32_t* classes = t.classes
    cdef bint adds_classes = t.n_labels and r.indices == r.identity
    cdef Py_ssize_t i
    cdef Words block
    for i in range(WORDS):
        banks[i] = i % BANKS * bank_size - (r.low << rank_shift)
    cdef Words offsets = load_words(banks)
    for i from 0 <= i < r.count by WORDS:
        block = add_words(shift_left(load_words(ranks + i), rank_shift), offsets)
        if adds_classes:
            block = add_words(block, load_words(classes + i))
        store_words(cells + i, block)


cdef inline void add_weights(Ranks* r, Targets* t) noexcept nogil:
    cdef Word* cells = r.cells
    cdef const uint32_t* places = r.spare
    cdef const uint32_t* indices = r.indices
    cdef const int64_t* weights = t.whole_weights
    cdef Py_ssize_t i, count = r.count
    t.whole_weights[t.n_rows], t.classes[t.n_rows] = 1, 0  # any weight makes the hole's cell show
    if indices == r.identity:
        for i in range(count):
            cells[places[i]].whole += weights[i]
    else:
        for i in range(count):
            cells[places[i] + t.classes[indices[i]]].whole += weights[indices[i]]


cdef inline void add_units(Ranks* r, Targets* t) noexcept nogil:
    cdef Word* cells = r.cells
    cdef const uint32_t* places = r.spare
    cdef const uint32_t* indices = r.indices
    cdef Word* units = t.units
    cdef Py_ssize_t i, count = r.count
    units[2 * t.n_rows].real, units[2 * t.n_rows + 1].real = 1, 0
    if indices == r.identity:
        add_pairs(cells, places, units, count)
    else:
        for i in range(count):
            add_pair(&cells[places[i]].real, &units[2 * <size_t>indices[i]].real)


cdef inline void add_pairs(
    Word* cells, const uint32_t* places, const Word* units, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i, j
    for i from 0 <= i < count - 3 by 4:
        for j in range(4):
            add_pair(&cells[places[i + j]].real, &units[2 * (i + j)].real)
    for i in range(count & -4, count):
        add_pair(&cells[places[i]].real, &units[2 * i].real)


cdef inline void join_banks(Word* cells, size_t n_words, bint are_whole) noexcept nogil:
    cdef size_t i, bank
    for bank in range(1, BANKS):
        for i in range(n_words):
            if are_whole:
                cells[i].whole += cells[bank * n_words + i].whole
            else:
                cells[i].real += cells[bank * n_words + i].real
            cells[bank * n_words + i].whole = 0


cdef inline Py_ssize_t merge_pairs(Ranks* r, bint of_classes, uint32_t* entries) noexcept nogil:
    """Make a unit of reals from the two cells of each rank that has any weight."""
    cdef Word* cell = r.cells
    cdef Word* merged = r.merged
    cdef uint32_t* merged_ranks = r.merged_ranks
    cdef Py_ssize_t rank, count = 0
    for rank in range(r.low, r.high + 1):
        if of_classes:
            merged[2 * count].real = cell[0].whole + cell[1].whole
            merged[2 * count + 1].real = cell[1].whole
        else:
            merged[2 * count], merged[2 * count + 1] = cell[0], cell[1]
        merged_ranks[count], entries[count] = rank, count | TOP_BIT
        count += (cell[0].whole | cell[1].whole) != 0
        cell[0].whole = cell[1].whole = 0
        cell += 2
    return count


cdef inline Py_ssize_t merge_classes(Ranks* r, int class_bits, uint32_t* entries) noexcept nogil:
    cdef Word* cells = r.cells
    cdef Word* merged = r.merged
    cdef uint32_t* filled = r.spare
    cdef uint32_t rank, low = r.low, previous = NO_RANK
    cdef Py_ssize_t i, cell, count = 0
    for cell in range(<Py_ssize_t>(r.high - low + 1) << class_bits):
        filled[count] = cell
        count += cells[cell].whole != 0
    for i in range(count):
        cell = filled[i]
        merged[2 * i], cells[cell].whole = cells[cell], 0
        merged[2 * i + 1].whole = cell & ((1 << class_bits) - 1)
        r.merged_ranks[i] = rank = low + (cell >> class_bits)
        entries[i], previous = i | <uint32_t>(rank != previous) << 31, rank
    return count


cdef inline void tally_rows(Ranks* r, const Run* run) noexcept nogil:
    """Credit each rank's rows to the first of its merged units."""
    cdef Word* cell
    cdef Py_ssize_t i
    for i in range(r.count):
        r.cells[r.ranks[i] - r.low].whole += 1
    for i in range(run.count):
        cell = &r.cells[r.merged_ranks[i] - r.low]
        r.merged_rows[i], cell.whole = cell.whole, 0
