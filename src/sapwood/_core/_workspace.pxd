"""Allocates a search's working memory. A page that a fit never touches costs it nothing."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from sapwood._core._math cimport bit_length
from sapwood._core._memory cimport Arena
from sapwood._core._node cimport Share
from sapwood._core._partition cimport Partition
from sapwood._core._ranks cimport Ranks
from sapwood._core._simd cimport PADDING, Reals
from sapwood._core._sort cimport Keyed
from sapwood._core._subsets cimport Level, Levels
from sapwood._core._targets cimport ABSOLUTE_ERROR, Cell, Output, Targets, Word


cdef inline uint32_t* take_words(Arena arena, size_t count) except NULL:
    # Zeroed, because vectors read past the words in use and may follow them as indices.
    return <uint32_t*>arena.take_zeroed(count + PADDING, sizeof(uint32_t))


cdef inline int equip_targets(Targets* t, Arena arena, size_t n_rows) except -1:
    cdef size_t padded = n_rows + PADDING, n_labels = t.n_labels + 1
    t.row_units = <Word*>arena.take(n_rows * (1 + t.n_outputs), sizeof(Word))
    t.weights = <double*>arena.take(padded, sizeof(double))
    t.units = <Word*>arena.take(2 * padded * t.n_outputs, sizeof(Word))
    t.outputs = <Output*>arena.take(t.n_outputs, sizeof(Output))
    if t.n_labels:
        t.class_units = <Word*>arena.take(padded * (1 + t.n_outputs), sizeof(Word))
        t.real_units = t.units
        t.shares = <Share*>arena.take(n_labels, sizeof(Share))
        t.totals = <int64_t*>arena.take(n_labels, sizeof(int64_t))
        t.left_totals = <int64_t*>arena.take(n_labels, sizeof(int64_t))
        t.class_terms = <int64_t*>arena.take(2 * n_labels, sizeof(int64_t))
        t.label_totals = <int64_t*>arena.take_zeroed(n_labels, sizeof(int64_t))
        t.class_of_label = <int32_t*>arena.take(n_labels, sizeof(int32_t))
    else:
        t.values = <double*>arena.take(t.n_outputs, sizeof(double))
        t.left_sums = <double*>arena.take(t.n_outputs, sizeof(Reals))
        t.plane = <double*>arena.take(padded, sizeof(double))
    cdef size_t n_cells = <size_t>t.n_outputs << bit_length(n_rows)
    if t.kind == ABSOLUTE_ERROR:
        t.medians.places = take_words(arena, n_cells)
        t.medians.targets = <double*>arena.take(n_cells, sizeof(double))
        t.medians.all = <Cell*>arena.take_zeroed(2 * n_cells, sizeof(Cell))
        t.medians.left = <Cell*>arena.take(2 * n_cells, sizeof(Cell))
        t.medians.keyed = <Keyed*>arena.take(2 * n_rows, sizeof(Keyed))
    return 0


cdef inline int equip_ranks(Ranks* r, Arena arena, size_t n_rows) except -1:
    cdef size_t i, padded = n_rows + PADDING
    r.ranks, r.found = take_words(arena, n_rows), take_words(arena, n_rows)
    r.merged_ranks, r.merged_rows = take_words(arena, n_rows), take_words(arena, n_rows)
    r.spare, r.identity = take_words(arena, n_rows), take_words(arena, n_rows)
    for i in range(padded):
        r.identity[i] = i
    r.cells = <Word*>arena.take_zeroed(<size_t>(r.cells_per_row * padded), 2 * sizeof(Word))
    r.merged = <Word*>arena.take(padded, 2 * sizeof(Word))
    r.keys = <uint64_t*>arena.take(2 * padded, sizeof(uint64_t))
    return 0


cdef inline int equip_levels(Levels* l, Arena arena, size_t n_levels, size_t n_labels) except -1:
    l.levels = <Level*>arena.take(n_levels + 2, sizeof(Level))
    l.order = <Keyed*>arena.take(2 * (n_levels + 1), sizeof(Keyed))
    l.subset = <int32_t*>arena.take(n_levels + 2, sizeof(int32_t))
    l.axis = <int64_t*>arena.take(n_labels, sizeof(int64_t))
    l.next_axis = <int64_t*>arena.take(n_labels, sizeof(int64_t))
    return 0


cdef inline int equip_partition(
    Partition* p, Arena arena, size_t n_rows, size_t n_levels, bint sparse
) except -1:
    p.rows, p.moves = take_words(arena, n_rows), take_words(arena, n_rows)
    p.spare, p.sides = take_words(arena, n_rows), take_words(arena, n_rows)
    p.bounds = <int32_t*>take_words(arena, n_levels)
    p.is_listed = <uint8_t*>arena.take_zeroed(n_levels + 1, sizeof(uint8_t))
    p.places = <int32_t*>take_words(arena, n_rows) if sparse else NULL
    return 0
