"""The rank route: makes a run from a column's ranks, touching only that column.

It collects the ranks of the node's rows. Where there are many rows to a rank it tallies them into
one unit for each rank and class; otherwise it sorts them. Both are exact.
"""

from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from sapwood._core._math cimport bit_length
from sapwood._core._presort cimport NO_RANK, Column, Rank, rank_in
from sapwood._core._runs cimport NodeRows, Run, find_stored, rank_at
from sapwood._core._simd cimport (
    LOW_BITS,
    TOP_BIT,
    WORDS,
    Words,
    count_greater,
    load_words,
    splat_word,
    store_words,
)
from sapwood._core._targets cimport GINI_COUNTS, SQUARES, Targets, Word

cdef enum:
    MAX_DIGIT_BITS = 11
    FEW = 16 + 6 * WORDS   # so many ranks are sorted by comparing every pair
    BISECTION_COST = 8     # against a step along a sparse column


cdef struct Ranks:
    # What was collected: `count` ranks from `low` to `high`, and whose they are. The index that
    # is one past the node's rows is the hole's.
    uint32_t* ranks
    uint32_t* indices
    Py_ssize_t count
    uint32_t low
    uint32_t high
    Py_ssize_t hole_rows

    double cells_per_row  # the most that a tally may use
    Word* cells           # all zero between tallies
    Word* merged
    uint32_t* merged_ranks
    uint32_t* merged_rows
    uint64_t* keys
    uint64_t* spare_keys
    uint32_t* spare


cdef inline void collect(Ranks* r, const Column* column, const NodeRows* node) noexcept nogil:
    """Collect the node's ranks, with a hole for the column's common rank."""
    if column.stored != NULL:
        collect_stored(r, column, node)
    else:
        collect_dense(r, column, node, column.common)
    r.hole_rows = node.count - r.count
    if r.hole_rows:
        r.ranks[r.count], r.indices[r.count] = column.common, node.count
        r.low, r.high = min(r.low, column.common), max(r.high, column.common)
        r.count += 1


cdef inline void collect_all(Ranks* r, const Column* column, const NodeRows* node) noexcept nogil:
    """Collect every row's rank, in the node's order."""
    cdef Py_ssize_t i
    if column.stored == NULL:
        collect_dense(r, column, node, NO_RANK)
    else:
        collect(r, column, node)
        for i in range(node.count):
            r.spare[i] = column.common
        for i in range(r.count):
            r.spare[r.indices[i]] = r.ranks[i]
        for i in range(node.count):
            r.ranks[i], r.indices[i] = r.spare[i], i
    r.count, r.hole_rows = node.count, 0


cdef inline void collect_dense(
    Ranks* r, const Column* column, const NodeRows* node, uint32_t skipped
) noexcept nogil:
    if column.width == 1:
        gather(r, <const uint8_t*>column.ranks, node, skipped)
    elif column.width == 2:
        gather(r, <const uint16_t*>column.ranks, node, skipped)
    else:
        gather(r, <const uint32_t*>column.ranks, node, skipped)


cdef inline void gather(
    Ranks* r, const Rank* column, const NodeRows* node, uint32_t skipped
) noexcept nogil:
    cdef const uint32_t* rows = node.rows
    cdef uint32_t* ranks = r.ranks
    cdef uint32_t* indices = r.indices
    cdef uint32_t rank, low = NO_RANK, high = 0
    cdef Py_ssize_t i, count = 0
    for i in range(node.count):
        ranks[count] = rank = column[rows[i]]
        indices[count] = i
        count += rank != skipped
        low, high = min(low, rank), max(high, rank)
    r.count, r.low, r.high = count, low, high


cdef inline void collect_stored(Ranks* r, const Column* column, const NodeRows* node) noexcept nogil:
    """Walk the column's stored cells or the node's rows, whichever is less work."""
    cdef Py_ssize_t i, cell, n_found = 0
    cdef size_t index
    cdef uint32_t rank
    if column.n_stored < BISECTION_COST * node.count:
        for cell in range(column.n_stored):
            index = node.places[column.stored[cell]] - node.start
            r.spare[n_found], r.indices[n_found] = cell, index
            n_found += index < <size_t>node.count
    else:
        for i in range(node.count):
            cell = find_stored(column, node.rows[i])
            r.spare[n_found], r.indices[n_found] = cell, i
            n_found += cell >= 0
    r.count, r.low, r.high = 0, NO_RANK, 0
    for i in range(n_found):
        rank = rank_in(column, r.spare[i])
        r.ranks[r.count], r.indices[r.count] = rank, r.indices[i]
        r.count += rank != column.common
        r.low, r.high = min(r.low, rank), max(r.high, rank)


cdef inline void order_ranks(
    Ranks* r, const Targets* t, const NodeRows* node, bint count_rows, Run* run
) noexcept nogil:
    """Make the collected ranks a run, in the `entries` that `run` brings."""
    cdef bint mergeable = t.n_outputs == 1 and (t.scorer == SQUARES or t.scorer >= GINI_COUNTS)
    cdef int class_bits = 0 if t.scorer < GINI_COUNTS else bit_length(t.n_classes - 1)
    run.units, run.count, run.merged_ranks = t.units, r.count, NULL
    if mergeable and (<uint64_t>(r.high - r.low + 1) << class_bits) <= r.cells_per_row * r.count:
        tally(r, t, class_bits, run)
        if count_rows:
            tally_rows(r, run)
    elif r.count <= FEW:
        sort_few(r, run.entries)
    else:
        sort_by_radix(r, run.entries)

    run.hole, run.hole_rows = run.count, r.hole_rows
    if r.hole_rows:
        run.hole = 0
        if r.low != run.column.common:
            while rank_at(run, node, run.hole) != run.column.common:
                run.hole += 1


cdef inline void tally(Ranks* r, const Targets* t, int class_bits, Run* run) noexcept nogil:
    cdef const uint32_t* ranks = r.ranks
    cdef const uint32_t* indices = r.indices
    cdef Word* cells = r.cells
    cdef uint32_t* filled = r.spare
    cdef const Word* units = t.units
    cdef const Word* unit
    cdef bint of_classes = t.scorer != SQUARES
    cdef uint32_t low = r.low, rank, previous = NO_RANK
    cdef Py_ssize_t i, cell, n_filled = 0, words = 1 if of_classes else 2
    # Any weight will make the hole's cell show.
    t.units[2 * t.n_rows].whole, t.units[2 * t.n_rows + 1].whole = <uint64_t>1 << 61, 0
    if of_classes:
        for i in range(r.count):
            unit = units + 2 * <size_t>indices[i]
            cells[(<size_t>(ranks[i] - low) << class_bits) + unit[1].whole].whole += unit[0].whole
    else:
        for i in range(r.count):
            unit, cell = units + 2 * <size_t>indices[i], 2 * <size_t>(ranks[i] - low)
            cells[cell].real, cells[cell + 1].real = (
                cells[cell].real + unit[0].real, cells[cell + 1].real + unit[1].real
            )

    for cell in range(<Py_ssize_t>(r.high - low + 1) << class_bits):
        filled[n_filled] = cell
        n_filled += cells[cell * words].whole != 0
    for i in range(n_filled):
        cell = filled[i]
        r.merged[2 * i], cells[cell * words].whole = cells[cell * words], 0
        if of_classes:
            r.merged[2 * i + 1].whole = cell & ((1 << class_bits) - 1)
        else:
            r.merged[2 * i + 1], cells[2 * cell + 1].whole = cells[2 * cell + 1], 0
        r.merged_ranks[i] = rank = low + (cell >> class_bits)
        run.entries[i], previous = i | <uint32_t>(rank != previous) << 31, rank
    run.units, run.count = r.merged, n_filled
    run.merged_ranks, run.merged_rows = r.merged_ranks, r.merged_rows


cdef inline void tally_rows(Ranks* r, const Run* run) noexcept nogil:
    """Credit each rank's rows to the first of its merged units."""
    cdef Word* cell
    cdef Py_ssize_t i
    for i in range(r.count):
        r.cells[r.ranks[i] - r.low].whole += 1
    for i in range(run.count):
        cell = &r.cells[r.merged_ranks[i] - r.low]
        r.merged_rows[i], cell.whole = cell.whole, 0


cdef inline void sort_few(const Ranks* r, uint32_t* entries) noexcept nogil:
    """A rank's place is the number of lower ranks, plus the number of equal ones placed so far."""
    cdef uint32_t[FEW + WORDS] n_lower
    cdef uint8_t[FEW] n_placed
    cdef const uint32_t* ranks = r.ranks
    cdef Py_ssize_t i, j, count = r.count
    cdef Words block, counts
    cdef uint32_t place, before
    memset(n_placed, 0, FEW)
    for i from 0 <= i < count by WORDS:
        block, counts = load_words(ranks + i), splat_word(0)
        for j in range(count):
            counts = count_greater(counts, block, splat_word(ranks[j]))
        store_words(n_lower + i, counts)
    for i in range(count):
        place = n_lower[i]
        before = n_placed[place]
        n_placed[place] = before + 1
        entries[place + before] = r.indices[i] | <uint32_t>(before == 0) << 31


cdef inline void sort_by_radix(const Ranks* r, uint32_t* entries) noexcept nogil:
    cdef uint32_t[1 << MAX_DIGIT_BITS] starts
    cdef uint64_t* keys = r.keys
    cdef uint64_t* sorted_keys = r.spare_keys
    cdef Py_ssize_t i, count = r.count
    cdef int bits = bit_length(r.high - r.low), widest = min(bit_length(count) + 1, MAX_DIGIT_BITS)
    cdef int shift, n_passes = (bits + widest - 1) // widest
    cdef int digit_bits = (bits + n_passes - 1) // n_passes
    cdef uint32_t mask = (1 << digit_bits) - 1, running, low = r.low, previous = NO_RANK
    cdef uint64_t key
    for i in range(count):
        keys[i] = <uint64_t>(r.ranks[i] - low) << 32 | r.indices[i]
    for shift from 32 <= shift < 32 + bits by digit_bits:
        memset(starts, 0, sizeof(uint32_t) << digit_bits)
        for i in range(count):
            starts[keys[i] >> shift & mask] += 1
        running = 0
        for i in range(mask + 1):
            starts[i], running = running, running + starts[i]
        for i in range(count):
            key = keys[i]
            sorted_keys[starts[key >> shift & mask]] = key
            starts[key >> shift & mask] += 1
        keys, sorted_keys = sorted_keys, keys
    for i in range(count):
        entries[i] = <uint32_t>keys[i] | <uint32_t>(keys[i] >> 32 != previous) << 31
        previous = keys[i] >> 32
