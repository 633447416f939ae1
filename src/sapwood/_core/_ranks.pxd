"""The rank route: makes a run from a column's ranks, touching only that column.

It collects the ranks of the node's rows. Where there are many rows to a rank it tallies them into
one unit for each rank and class; otherwise it sorts them. Both are exact.
"""

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from sapwood._core._classes cimport make_units
from sapwood._core._math cimport bit_length
from sapwood._core._presort cimport NO_RANK, Column, Rank, rank_in
from sapwood._core._runs cimport NodeRows, Run, find_stored, rank_at
from sapwood._core._simd cimport (
    ALL_WORDS,
    TOP_BIT,
    WORDS,
    Words,
    count_bits,
    count_greater,
    equal_bits,
    first_bits,
    greatest_word,
    larger_words,
    least_word,
    load_words,
    pack,
    smaller_words,
    splat_word,
    store_words,
)
from sapwood._core._targets cimport SQUARES, Targets, Word

cdef enum:
    MAX_DIGIT_BITS = 11
    FEW = 16 + 6 * WORDS   # so many ranks are sorted by comparing every pair
    BISECTION_COST = 8     # against a step along a sparse column


cdef struct Ranks:
    # What was collected: `count` ranks from `low` to `high`, and whose they are. The index that
    # is one past the node's rows is the hole's.
    uint32_t* ranks
    const uint32_t* indices  # `identity` or `found`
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
    uint32_t* identity
    uint32_t* found


cdef inline void collect(Ranks* r, const Column* column, const NodeRows* node) noexcept nogil:
    """Collect the node's ranks, with a hole for the column's common rank."""
    if column.stored != NULL:
        find_stored_ranks(r, column, node)
    else:
        gather(r, column, node)
    if column.common != NO_RANK:
        drop_rank(r, column.common)
    r.hole_rows = node.count - r.count
    if r.hole_rows:
        r.ranks[r.count], r.found[r.count] = column.common, node.count
        r.count += 1
    find_range(r)


cdef inline void collect_all(Ranks* r, const Column* column, const NodeRows* node) noexcept nogil:
    """Collect every row's rank, in the node's order. This does not find their range."""
    cdef Py_ssize_t i
    r.hole_rows = 0
    if column.stored == NULL:
        gather(r, column, node)
        return
    find_stored_ranks(r, column, node)
    for i in range(node.count):
        r.spare[i] = column.common
    for i in range(r.count):
        r.spare[r.found[i]] = r.ranks[i]
    r.ranks, r.spare, r.indices, r.count = r.spare, r.ranks, r.identity, node.count


cdef inline void gather(Ranks* r, const Column* column, const NodeRows* node) noexcept nogil:
    if column.width == 1:
        gather_from(<const uint8_t*>column.ranks, node.rows, node.count, r.ranks)
    elif column.width == 2:
        gather_from(<const uint16_t*>column.ranks, node.rows, node.count, r.ranks)
    else:
        gather_from(<const uint32_t*>column.ranks, node.rows, node.count, r.ranks)
    r.indices, r.count = r.identity, node.count


cdef inline void gather_from(
    const Rank* column, const uint32_t* rows, Py_ssize_t count, uint32_t* ranks
) noexcept nogil:
    cdef Py_ssize_t i, j
    for i from 0 <= i < count by 4:  # any word past the node's rows is a valid row too
        for j in range(i, i + 4):
            ranks[j] = column[rows[j]]


cdef inline void find_stored_ranks(Ranks* r, const Column* column, const NodeRows* node) noexcept nogil:
    """Walk a sparse column's stored cells or the node's rows, whichever is less work."""
    cdef Py_ssize_t i, cell, count = 0
    cdef size_t index
    if column.n_stored < BISECTION_COST * node.count:
        for cell in range(column.n_stored):
            index = node.places[column.stored[cell]] - node.start
            r.ranks[count], r.found[count] = cell, index
            count += index < <size_t>node.count
    else:
        for i in range(node.count):
            cell = find_stored(column, node.rows[i])
            r.ranks[count], r.found[count] = cell, i
            count += cell >= 0
    for i in range(count):
        r.ranks[i] = rank_in(column, r.ranks[i])
    r.indices, r.count = r.found, count


cdef inline void drop_rank(Ranks* r, uint32_t rank) noexcept nogil:
    cdef uint32_t* ranks = r.ranks
    cdef uint32_t* found = r.found
    cdef const uint32_t* indices = r.indices
    cdef Py_ssize_t i, n_kept = 0, count = r.count
    cdef Words block
    cdef unsigned kept
    for i from 0 <= i < count by WORDS:
        block = load_words(ranks + i)
        kept = first_bits(count - i) & (ALL_WORDS ^ equal_bits(block, splat_word(rank)))
        store_words(found + n_kept, pack(load_words(indices + i), kept))
        store_words(ranks + n_kept, pack(block, kept))
        n_kept += count_bits(kept)
    r.indices, r.count = found, n_kept


cdef inline void find_range(Ranks* r) noexcept nogil:
    cdef const uint32_t* ranks = r.ranks
    cdef Words low = splat_word(ranks[0]), high = low
    cdef Py_ssize_t i
    store_words(r.ranks + r.count, low)
    for i from 0 <= i < r.count by WORDS:
        low, high = smaller_words(low, load_words(ranks + i)), larger_words(high, load_words(ranks + i))
    r.low, r.high = least_word(low), greatest_word(high)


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
        if r.count <= FEW:
            sort_few(r, run.entries)
        else:
            sort_by_radix(r, run.entries)

    run.hole, run.hole_rows = run.count, r.hole_rows
    if r.hole_rows:
        run.hole = 0
        if r.low != run.column.common:
            while rank_at(run, node, run.hole) != run.column.common:
                run.hole += 1


cdef inline void tally(Ranks* r, Targets* t, int class_bits, Run* run) noexcept nogil:
    """Sum the units into a cell for each rank and class, and make a run of the filled cells."""
    cdef Word* units = t.class_units if t.n_labels else t.units
    cdef Word* cells = r.cells
    cdef const uint32_t* ranks = r.ranks
    cdef const uint32_t* indices = r.indices
    cdef const Word* unit
    cdef Word* cell
    cdef uint32_t low = r.low
    cdef Py_ssize_t i
    # Any weight will make the hole's cell show.
    units[2 * t.n_rows].whole, units[2 * t.n_rows + 1].whole = <uint64_t>1 << 61, 0
    if t.n_labels:
        for i in range(r.count):
            unit = units + 2 * <size_t>indices[i]
            cells[(<size_t>(ranks[i] - low) << class_bits) + unit[1].whole].whole += unit[0].whole
    else:
        for i in range(r.count):
            unit, cell = units + 2 * <size_t>indices[i], cells + 2 * <size_t>(ranks[i] - low)
            cell[0].real, cell[1].real = cell[0].real + unit[0].real, cell[1].real + unit[1].real
    if t.scorer == SQUARES:
        run.count = merge_pairs(r, t.n_labels, run.entries)
    else:
        run.count = merge_classes(r, class_bits, run.entries)
    run.units, run.merged_ranks, run.merged_rows = r.merged, r.merged_ranks, r.merged_rows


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
