"""The rank route: makes a run from a column's ranks, touching only that column.

It collects the ranks of the node's rows. Where there are many rows to a rank it tallies them into
one unit for each rank and class; otherwise it sorts them. Both are exact.
"""

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memset

from sapwood._core._math cimport bit_length
from sapwood._core._presort cimport NO_RANK, Column, rank_in
from sapwood._core._simd cimport (
    ALL_WORDS, LOW_BITS, TOP_BIT, WORDS, Words, add_words, and_words, choose_words, count_bits,
    equal_bits, first_bits, gather_items, greater_bits, greatest_word, larger_words, least_word,
    load_words, pack_words, prefetch, shift_left, shift_right, smaller_words, splat_word,
    store_words,
)
from sapwood._core.ordering.planes cimport Field
from sapwood._core.ordering.runs cimport NodeRows, Run, find_stored
from sapwood._core.ordering.sort_ranks cimport sort_ranks
from sapwood._core.scoring.classes cimport make_units, sum_by_key
from sapwood._core.scoring.targets cimport SQUARES, Targets, Word

cdef enum:
    BANKS = 4
    BISECTION_COST = 8  # against a step along a sparse column


ctypedef fused Source:
    Column
    Field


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
    Word* cells
    size_t n_cleared      # so many words of `cells` are zero between tallies
    Word* merged
    uint32_t* merged_ranks
    uint32_t* merged_rows
    uint64_t* keys
    uint32_t* spare
    uint32_t* identity
    uint32_t* found


cdef inline void collect(
    Ranks* r, const Column* column, uint32_t feature, const NodeRows* node, bint with_hole
) noexcept nogil:
    """Collect the node's ranks: all in order, or `with_hole` for the column's common rank."""
    cdef uint32_t skipped = column.common if with_hole else NO_RANK
    if column.stored != NULL:
        find_stored_ranks(r, column, node)
        if not with_hole:
            fill_hole(r, column, node)
    elif node.fields != NULL and node.fields[feature].plane != NULL:
        gather(&node.fields[feature], r, node, skipped)
    else:
        gather(column, r, node, skipped)
    r.hole_rows = node.count - r.count
    if r.hole_rows:
        r.ranks[r.count], r.found[r.count] = column.common, node.count
        r.low, r.high = min(r.low, column.common), max(r.high, column.common)
        r.count += 1


cdef inline void gather(
    const Source* source, Ranks* r, const NodeRows* node, uint32_t skipped
) noexcept nogil:
    cdef Source own = source[0]  # a copy that stores cannot alias
    if Source is Field:
        own.plane += node.start
    cdef const uint32_t* rows = node.rows
    cdef uint32_t* ranks = r.ranks
    cdef uint32_t* found = r.found
    cdef const uint32_t* identity = r.identity
    cdef Py_ssize_t i, count = 0, n = node.count
    cdef Words block, low = splat_word(NO_RANK), high = splat_word(0)
    cdef unsigned kept
    for i from 0 <= i < n by WORDS:
        kept = first_bits(n - i)
        if Source is Field:
            block = choose_words(kept, load_words(own.plane + i), splat_word(own.plane[0]))
            block = and_words(shift_right(block, own.shift), splat_word(own.mask))
        else:
            block = choose_words(kept, load_words(rows + i), splat_word(rows[0]))
            block = gather_items(own.ranks, own.width, block)
        low, high = smaller_words(low, block), larger_words(high, block)
        if skipped == NO_RANK:
            store_words(ranks + i, block)
        else:
            kept &= ALL_WORDS ^ equal_bits(block, splat_word(skipped))
            store_words(found + count, pack_words(load_words(identity + i), kept))
            store_words(ranks + count, pack_words(block, kept))
        count += count_bits(kept)
    r.count, r.low, r.high = count, least_word(low), greatest_word(high)
    r.indices = r.identity if skipped == NO_RANK else found


cdef inline void fill_hole(Ranks* r, const Column* column, const NodeRows* node) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(node.count):
        r.spare[i] = column.common
    for i in range(r.count):
        r.spare[r.found[i]] = r.ranks[i]
    if r.count < node.count:
        r.low, r.high = min(r.low, column.common), max(r.high, column.common)
    r.ranks, r.spare, r.indices, r.count = r.spare, r.ranks, r.identity, node.count


cdef inline void prefetch_stored(const Column* column) noexcept nogil:
    prefetch(column.stored)
    prefetch(column.stored + min(column.n_stored, 16))
    prefetch(column.ranks)


cdef inline void find_stored_ranks(
    Ranks* r, const Column* column, const NodeRows* node
) noexcept nogil:
    """Walk a sparse column's stored cells or the node's rows, whichever is less work."""
    cdef Py_ssize_t i, cell, count = 0
    cdef size_t index
    cdef uint32_t rank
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
    r.indices, r.count, r.low, r.high = r.found, 0, NO_RANK, 0
    for i in range(count):
        rank = rank_in(column, r.ranks[i])
        r.ranks[r.count], r.found[r.count] = rank, r.found[i]
        r.count += rank != column.common
        r.low, r.high = min(r.low, rank), max(r.high, rank)


cdef inline (uint32_t, uint32_t) ranks_around(const Ranks* r, uint32_t limit) noexcept nogil:
    """The greatest collected rank up to the limit, and the least above it."""
    cdef Words block, below = splat_word(0), above = splat_word(NO_RANK)
    cdef Py_ssize_t i
    cdef unsigned live, is_above
    for i from 0 <= i < r.count by WORDS:
        block, live = load_words(r.ranks + i), first_bits(r.count - i)
        is_above = greater_bits(block, splat_word(limit))
        below = choose_words(live & ~is_above, larger_words(block, below), below)
        above = choose_words(live & is_above, smaller_words(block, above), above)
    return greatest_word(below), least_word(above)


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
    # With few cells, rows take turns in several banks, so that none waits for the one before.
    cdef bint has_banks = n_words <= 32 and r.count >= 4 * BANKS * n_words
    if n_words * (BANKS if has_banks else 1) > r.n_cleared:
        memset(
            r.cells + r.n_cleared,
            0,
            (n_words * (BANKS if has_banks else 1) - r.n_cleared) * sizeof(Word),
        )
        r.n_cleared = n_words * (BANKS if has_banks else 1)
    cdef bint by_vectors = has_banks and n_words <= WORDS and t.tags != NULL and r.indices == r.identity
    has_banks &= not by_vectors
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
    cdef const Word* unit
    cdef Word* cell
    cdef Py_ssize_t i, count = r.count
    units[2 * t.n_rows].real, units[2 * t.n_rows + 1].real = 1, 0
    for i in range(count):
        unit, cell = units + 2 * <size_t>indices[i], cells + places[i]
        cell[0].real, cell[1].real = cell[0].real + unit[0].real, cell[1].real + unit[1].real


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
