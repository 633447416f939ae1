"""Allocates the splitter's working memory. A page that a fit never touches costs it nothing."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from sapwood._core._bud cimport MAX_TWIG_ROWS
from sapwood._core._math cimport bit_length
from sapwood._core._memory cimport Arena
from sapwood._core._node cimport Share
from sapwood._core._presort cimport ROUGH_RANKS, Column, Columns
from sapwood._core._simd cimport LANES, LOW_BITS, PADDING, Reals
from sapwood._core.ordering.buckets cimport BLOCK_ROWS, MAX_CLASSES, count_buckets
from sapwood._core.ordering.partition cimport Partition
from sapwood._core.ordering.planes cimport FLAGS_PER_PLANE, Field, Flags, Planes
from sapwood._core.ordering.ranks cimport Ranks
from sapwood._core.ordering.tally cimport BANKS
from sapwood._core.scoring.ceilings cimport CEILING_ARRAYS
from sapwood._core.scoring.keyed cimport Keyed
from sapwood._core.scoring.targets cimport ABSOLUTE_ERROR, Cell, Output, Targets, Word
from sapwood._core.search.abreast cimport Block
from sapwood._core.search.contest cimport MAX_SIEVED, Contest, Sieve, Span
from sapwood._core.search.features cimport Candidate, Features
from sapwood._core.search.subsets cimport Level, Levels
from sapwood._core.twigs.columns cimport MAX_FETCHED_BYTES
from sapwood._core.twigs.measure cimport COLUMN
from sapwood._core.twigs.search cimport TwigSearch

cdef enum:
    BYTES_PER_ROW = 400  # about what all the blocks below come to


cdef inline uint32_t* take_words(Arena arena, size_t count) except NULL:
    return <uint32_t*>arena.take(count + PADDING, sizeof(uint32_t))


cdef inline uint32_t* take_indices(Arena arena, size_t count) except NULL:
    # Zeroed, because vectors read past the indices in use and follow them.
    return <uint32_t*>arena.take_zeroed(count + PADDING, sizeof(uint32_t))


cdef inline int equip_targets(Targets* t, Arena arena, size_t n_rows) except -1:
    cdef size_t padded = n_rows + PADDING, n_labels = t.n_labels + 1
    t.row_units = <Word*>arena.take(n_rows * (1 + t.n_outputs), sizeof(Word))
    t.weights = <double*>arena.take(padded, sizeof(double))
    t.units = <Word*>arena.take(2 * padded * t.n_outputs, sizeof(Word))
    t.outputs = <Output*>arena.take(t.n_outputs, sizeof(Output))
    if t.n_labels:
        t.classes = take_indices(arena, padded * t.n_outputs)
        t.whole_weights = <int64_t*>arena.take(padded, sizeof(int64_t))
        t.shares = <Share*>arena.take(n_labels, sizeof(Share))
        t.totals = <int64_t*>arena.take(n_labels, sizeof(int64_t))
        t.left_totals = <int64_t*>arena.take(n_labels, sizeof(int64_t))
        t.class_terms = <int64_t*>arena.take(2 * n_labels, sizeof(int64_t))
        t.label_totals = <int64_t*>arena.take_zeroed(n_labels, sizeof(int64_t))
        t.class_of_label = take_words(arena, n_labels)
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
    r.cells = <Word*>arena.take(<size_t>(r.cells_per_row * padded), 2 * sizeof(Word))
    r.merged = <Word*>arena.take(padded, 2 * sizeof(Word))
    r.keys = <uint64_t*>arena.take(2 * padded, sizeof(Keyed))  # see `settle_ties`
    return 0


cdef inline int equip_levels(Levels* l, Arena arena, size_t n_levels, size_t n_labels) except -1:
    l.levels = <Level*>arena.take(n_levels + 2, sizeof(Level))
    l.order = <Keyed*>arena.take(2 * (n_levels + 1), sizeof(Keyed))
    l.subset = <int32_t*>arena.take(n_levels + 2, sizeof(int32_t))
    l.axis = <int64_t*>arena.take(n_labels, sizeof(int64_t))
    l.next_axis = <int64_t*>arena.take(n_labels, sizeof(int64_t))
    return 0


cdef inline size_t most_levels(Columns columns) noexcept:
    cdef size_t n_levels = 0
    cdef Py_ssize_t feature
    for feature in range(columns.n_features):
        if columns.columns[feature].has_levels:
            n_levels = max(n_levels, columns.columns[feature].missing)
    return n_levels


cdef inline int equip_contest(Contest* c, Arena arena, Columns columns, bint consume) except -1:
    cdef size_t feature, n_rows = columns.n_rows, n_features = columns.n_features
    cdef const Column* column
    consume &= columns.effort == ROUGH_RANKS  # then only its list reads a column's ranks
    c.columns, c.cells, c.row_stride = columns.columns, columns.cells, columns.row_stride
    c.column_stride, c.has_levels = columns.column_stride, most_levels(columns) > 0
    c.entries = take_words(arena, 2 * LANES * (n_rows + PADDING))
    c.block = <double*>arena.take(n_rows + PADDING, sizeof(Reals))
    c.class_lanes = <double*>arena.take(BANKS * c.targets.n_labels, sizeof(Reals))
    c.constant_in = <Span*>arena.take(n_features, sizeof(Span))
    c.lists = <uint32_t**>arena.take(n_features, sizeof(uint32_t*))
    for feature in range(n_features):
        column, c.lists[feature] = &c.columns[feature], NULL
        if column.has_list and column.width == sizeof(uint32_t) and consume:
            c.lists[feature] = <uint32_t*>column.ranks
        elif column.has_list:
            c.lists[feature] = take_words(arena, n_rows)
    equip_targets(&c.targets, arena, n_rows)
    equip_ranks(&c.ranks, arena, n_rows)
    return equip_levels(&c.levels, arena, most_levels(columns), c.targets.n_labels)


cdef inline int equip_sieve(
    Sieve* s, Arena arena, Py_ssize_t n_rows, Py_ssize_t n_labels, routes
) except -1:
    s.min_rows, s.fineness = routes.sieve_rows, routes.fineness
    cdef size_t pitch = count_buckets(s.fineness, n_rows, 2) // 64 * 64 + 88  # odd in cache lines
    cdef size_t i, size = max(min(n_labels, <Py_ssize_t>MAX_CLASSES), 4) * pitch
    s.edges.pitch = pitch
    for i in range(MAX_SIEVED):
        s.waiting[i].cells = <Word*>arena.take_zeroed(size, sizeof(Word))
    s.offsets, s.collected = take_indices(arena, BLOCK_ROWS), take_words(arena, n_rows)
    s.edges.weights = <double*>arena.take_zeroed(pitch, sizeof(double))
    s.edges.sums = <double*>arena.take_zeroed(size, sizeof(double))
    s.ceilings = <double*>arena.take_zeroed(CEILING_ARRAYS * pitch, sizeof(double))
    return 0


cdef inline Field* take_trunk_fields(
    Arena arena, const Contest* c, const Planes* p, Py_ssize_t count
) except NULL:
    """Until a list is sorted, it is a plane of its column's ranks."""
    cdef Field* fields = <Field*>arena.take(count, sizeof(Field))
    cdef Py_ssize_t i
    for i in range(count):
        fields[i] = p.fields[i] if c.lists[i] == NULL else Field(c.lists[i], 0, LOW_BITS)
    return fields


cdef inline int equip_features(
    Features* f, Arena arena, Columns columns, bint by_gain_ratio
) except -1:
    cdef Py_ssize_t feature
    f.count = columns.n_features
    f.order, f.swapped_with = take_words(arena, f.count), take_words(arena, f.count)
    f.by_rank, f.with_levels = take_words(arena, f.count), take_words(arena, f.count)
    f.block = <Block*>arena.take(1, sizeof(Block))
    f.candidates = <Candidate*>arena.take(f.count, sizeof(Candidate)) if by_gain_ratio else NULL
    for feature in range(f.count):
        f.order[feature] = feature
    return 0


cdef inline TwigSearch* take_twig_search(
    Arena arena, const Contest* c, const Features* f, bint reads_whole_rows
) except NULL:
    cdef TwigSearch* w = <TwigSearch*>arena.take(1, sizeof(TwigSearch))
    cdef size_t n_channels = min(c.targets.n_labels, <Py_ssize_t>MAX_TWIG_ROWS) + 2
    cdef Py_ssize_t i, row_bytes = f.count * sizeof(double)
    w.twigs.channels = <double*>arena.take(n_channels, COLUMN * sizeof(double))
    w.twigs.totals = <double*>arena.take(n_channels, sizeof(Reals))
    w.twigs.labels = <double*>arena.take(n_channels, sizeof(Reals))
    w.twigs.shares = <Share*>arena.take(n_channels * LANES, sizeof(Share))
    w.cuts.sums = <double*>arena.take(n_channels, COLUMN * sizeof(double))
    w.cuts.targets, w.cuts.min_rows, w.n_tried = &c.targets, c.min_rows, f.n_tried
    w.reader.orders = take_words(arena, LANES * f.count)
    w.reader.swapped_with = take_words(arena, LANES * f.count)
    for i in range(LANES * f.count):
        w.reader.orders[i] = i // LANES
    w.reader.n_features, w.reader.through_ranks = f.count, not reads_whole_rows
    w.reader.fetched_bytes = row_bytes * (
        reads_whole_rows and c.column_stride == sizeof(double) and row_bytes <= MAX_FETCHED_BYTES
    )
    w.reader.all_columns = NULL
    if w.reader.fetched_bytes and f.n_tried == f.count > 1:
        w.reader.all_columns = <double*>arena.take(f.count, COLUMN * sizeof(double))
    w.may_miss = False
    for i in range(f.count):
        w.may_miss |= c.columns[i].has_missing or c.columns[i].ranks == NULL
    return w


cdef inline int list_flags(
    Flags* flags, Features* f, Arena arena, Columns columns, Py_ssize_t flag_ranks
) except -1:
    """Give flags to the columns that have no list, no gaps and no more than so many values."""
    cdef Py_ssize_t feature, rank
    cdef const Column* column
    cdef bint is_plain
    f.flags, f.unflagged = flags, take_words(arena, f.count)
    flags.features = take_words(arena, f.count * flag_ranks)
    flags.ranks = take_words(arena, f.count * flag_ranks)
    for feature in range(f.count):
        column = &columns.columns[feature]
        is_plain = not (column.has_list or column.has_levels or column.has_missing)
        if not (is_plain and 0 < column.missing <= flag_ranks):
            f.unflagged[f.n_unflagged], f.n_unflagged = feature, f.n_unflagged + 1
            continue
        for rank in range(<Py_ssize_t>column.missing - 1):
            flags.features[flags.count], flags.ranks[flags.count] = feature, rank
            flags.count += 1
    return 0


cdef inline int equip_planes(
    Planes* p, const Features* f, Arena arena, Columns columns, Py_ssize_t n_tags, Py_ssize_t most
) except -1:
    """Carry the ranks of the columns without a list or flags, if `most` planes hold them."""
    cdef Py_ssize_t i, feature, n_planes = 0
    cdef int bits, used = 32
    cdef const Column* column
    cdef uint32_t* plane_of = take_indices(arena, columns.n_features)
    p.fields = <Field*>arena.take_zeroed(columns.n_features, sizeof(Field))
    for i in range(0 if columns.is_sparse else f.n_unflagged):
        feature = f.unflagged[i]
        column = &columns.columns[feature]
        if column.ranks != NULL and not column.has_list:
            bits = max(bit_length(column.missing + column.has_missing - 1), 1)
            if used + bits > 32:
                n_planes, used = n_planes + 1, 0
            p.fields[feature], plane_of[feature] = Field(NULL, used, (1u << bits) - 1), n_planes
            used += bits
    if n_planes > most:
        n_planes = 0
    p.count = 1 + n_tags + n_planes + (p.flags.count + FLAGS_PER_PLANE - 1) // FLAGS_PER_PLANE
    p.pitch = p.flags.pitch = columns.n_rows // 16 * 16 + 2 * PADDING
    p.words = take_indices(arena, p.count * p.pitch)
    p.flags.planes = p.words + (1 + n_tags + n_planes) * p.pitch
    for feature in range(columns.n_features if n_planes else 0):
        if plane_of[feature]:
            p.fields[feature].plane = p.words + (n_tags + plane_of[feature]) * p.pitch
    return 0


cdef inline Py_ssize_t count_gathered(
    const Contest* c, const Features* f, const Planes* p
) noexcept:
    """How many columns have their ranks fetched from the table whenever they are tried."""
    cdef Py_ssize_t i, count = 0
    cdef const Column* column
    for i in range(f.n_unflagged):
        column = &c.columns[f.unflagged[i]]
        if column.ranks != NULL and not column.has_list:
            count += p.fields[f.unflagged[i]].plane == NULL
    return count


cdef inline int equip_partition(Partition* p, Arena arena, Columns columns) except -1:
    cdef size_t n_rows = columns.n_rows, n_levels = most_levels(columns)
    p.rows, p.moves = p.planes.words, take_indices(arena, n_rows)
    p.spare, p.sides.bits = take_words(arena, n_rows), take_words(arena, n_rows)
    p.bounds = <int32_t*>take_words(arena, n_levels)
    p.sides.is_listed = <uint8_t*>arena.take_zeroed(n_levels + 1, sizeof(uint8_t))
    p.places = <int32_t*>take_words(arena, n_rows) if columns.is_sparse else NULL
    return 0
