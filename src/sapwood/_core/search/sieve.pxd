"""Tries a feature in a large node without putting most of its rows in order.

One pass sums the rows in buckets, and each bucket gets a ceiling on the scores of its cuts. Only
the stretches of buckets whose ceilings reach the best score are sorted and swept. Each is a short
run, which starts with lumps that stand for the rows on its left.
"""

from libc.stdint cimport int64_t, uint32_t

from sapwood._core._math cimport bit_length
from sapwood._core._presort cimport Column, rank_in
from sapwood._core._simd cimport LANES, LOW_BITS, is_at_most, load, mask_bits, prefetch_far, splat
from sapwood._core.ordering.buckets cimport (
    MAX_CLASSES, Buckets, Edges, count_buckets, count_rank, fill_buckets, find_edges, pick_rows,
    rank_at_edge, send_missing_left,
)
from sapwood._core.ordering.planes cimport Field, read_field
from sapwood._core.ordering.ranks cimport Ranks, collect, find_span
from sapwood._core.ordering.rough cimport sort_rows
from sapwood._core.ordering.runs cimport Run, limit_sides
from sapwood._core.ordering.tally cimport order_ranks
from sapwood._core.scoring.ceilings cimport find_ceilings
from sapwood._core.scoring.labels cimport make_units
from sapwood._core.scoring.targets cimport SQUARES, Targets, Word
from sapwood._core.search.contest cimport MAX_SIEVED, Contest, constraints_on, has_list, start_run
from sapwood._core.search.offers cimport offer_threshold
from sapwood._core.search.scan cimport Cut, best_cut

cdef enum:
    N_SAMPLED = 64
    ROWS_PER_CELL = 4  # with more, a tally is quicker


cdef struct Sample:  # of a node's ranks
    uint32_t low
    uint32_t high
    Py_ssize_t n_common


cdef inline bint joins_sieve(Contest* c, uint32_t feature) noexcept nogil:
    """Let the feature wait, unless a tally or a hole serves better. Rough ranks have neither."""
    cdef const Column* column = &c.columns[feature]
    cdef Py_ssize_t n_rows = c.node.count, n_classes = max(c.targets.n_classes, 2)
    cdef double few_ranks = 0 if column.is_rough else <double>n_rows / (ROWS_PER_CELL * n_classes)
    if column.has_levels or column.missing <= few_ranks:
        return False
    if has_list(c, feature) or n_classes > MAX_CLASSES:
        return False
    cdef Field ranks = Field(NULL, 0, LOW_BITS)
    if c.node.fields != NULL and c.node.fields[feature].plane != NULL:
        ranks = c.node.fields[feature]
        ranks.plane += c.node.start
    cdef Sample sample = take_sample(c, column, &ranks)
    if sample.high - sample.low < few_ranks or 2 * sample.n_common > N_SAMPLED:
        return False

    # The buckets reach past the sample's range, so that the outermost ones stay light.
    cdef uint32_t margin = (sample.high - sample.low) // 4
    cdef uint32_t low = sample.low - min(margin, sample.low)
    cdef uint32_t span = min(sample.high + margin, column.missing - 1) - low
    cdef Buckets* b = &c.sieve.waiting[c.sieve.n_waiting]
    b.feature, b.low, b.missing = feature, low, column.missing
    b.shift = bit_length(span // count_buckets(c.sieve.fineness, n_rows, n_classes))
    b.count, c.sieve.n_waiting = (span >> b.shift) + 1, c.sieve.n_waiting + 1
    if ranks.plane == NULL:  # its ranks are set aside, where there is room for one such feature
        collect(&c.ranks, column, feature, &c.node, False)
        c.sieve.collected, c.ranks.ranks = c.ranks.ranks, c.sieve.collected
        ranks.plane = c.sieve.collected
    b.ranks = ranks
    if ranks.plane == c.sieve.collected or c.sieve.n_waiting == MAX_SIEVED:
        try_sieved(c)
    return True


cdef inline Sample take_sample(
    const Contest* c, const Column* column, const Field* ranks
) noexcept nogil:
    cdef Sample sample = Sample(column.missing - 1, 0, 0)
    cdef uint32_t rank
    cdef Py_ssize_t i, row
    for i in range(N_SAMPLED):
        row = <size_t>(i * c.node.count) // N_SAMPLED
        rank = rank_in(column, c.node.rows[row]) if ranks.plane == NULL else read_field(ranks, row)
        sample.low = min(sample.low, rank)
        sample.high = max(sample.high, rank * (rank != column.missing))
        sample.n_common += rank == column.common
    sample.high = max(sample.low, sample.high)
    return sample


cdef inline void try_sieved(Contest* c) noexcept nogil:
    """Try the features that wait."""
    cdef Py_ssize_t i
    fill_buckets(
        c.sieve.waiting, c.sieve.n_waiting, &c.targets, c.sieve.edges.pitch, c.sieve.offsets
    )
    for i in range(c.sieve.n_waiting):
        sieve(c, &c.sieve.waiting[i])
    c.sieve.n_waiting = 0


cdef inline void sieve(Contest* c, const Buckets* b) noexcept nogil:
    cdef Edges* e = &c.sieve.edges
    cdef Run run = start_run(c, b.feature)[0]
    find_edges(e, b, &c.targets)
    run.n_missing, run.missing_first = 0, False
    if e.weights[b.count] < c.targets.weight:
        run.n_missing = count_rank(b.ranks, c.node.count, b.missing)
    sift(c, b, &run)
    if run.n_missing:
        send_missing_left(e, &c.targets)
        run.missing_first = True
        sift(c, b, &run)


cdef inline void sift(Contest* c, const Buckets* b, const Run* run) noexcept nogil:
    """The best edge sets the bar. If it proves to be no cut that is allowed, the lead does."""
    cdef double floor = find_ceilings(&c.sieve.edges, &c.targets, c.sieve.ceilings)
    sweep_above(c, b, run, max(floor, c.lead.merit))
    if c.lead.merit < floor:
        sweep_above(c, b, run, c.lead.merit)


cdef inline void sweep_above(
    Contest* c, const Buckets* b, const Run* run, double bar
) noexcept nogil:
    """Offer the best cut if it reaches the bar.

    Both neighbours of an edge that reaches it do so too, so the cut lies within a stretch.
    """
    cdef const double* ceilings = c.sieve.ceilings
    cdef const double* weights = c.sieve.edges.weights
    cdef Py_ssize_t j = 0, first = 0, end = 0, n_buckets = c.sieve.edges.n_buckets
    cdef double widest_gap = c.targets.weight / 64  # costs as much as a new stretch
    while j < n_buckets:
        if not mask_bits(is_at_most(splat(bar), load(ceilings + j))):
            j += LANES
            continue
        if ceilings[j] >= bar:
            if end and weights[j] - weights[end] > widest_gap:
                sweep_stretch(c, b, run[0], first, end)
                end = 0
            first, end = first if end else j, j + 1
        j += 1
    if end:
        sweep_stretch(c, b, run[0], first, end)


cdef inline void sweep_stretch(
    Contest* c, const Buckets* b, Run run, Py_ssize_t first_edge, Py_ssize_t end_edge
) noexcept nogil:
    cdef uint32_t low = rank_at_edge(b, first_edge), end = rank_at_edge(b, end_edge)
    if c.sieve.edges.weights[first_edge] == c.sieve.edges.weights[end_edge] or low == b.missing:
        return
    cdef Py_ssize_t n_lower = pick_rows(b.ranks, c.node.count, low, end, &c.ranks)
    cdef Py_ssize_t n_left = n_lower + run.missing_first * run.n_missing
    cdef Py_ssize_t n_right = c.node.count - n_left - c.ranks.count
    cdef Py_ssize_t n_lumps = 1 if c.targets.scorer == SQUARES else c.targets.n_classes
    run.entries += n_lumps
    if not order_picked(c, &run):
        return
    limit_sides(&run, c.min_rows - n_left, c.min_rows - n_right)
    run.entries, run.n_skipped = run.entries - n_lumps, n_lower - n_lumps
    run.first, run.last, run.hole = run.first + n_lumps, run.last + n_lumps, run.hole + n_lumps
    lump_left(c, first_edge, &run)
    cdef Cut cut = best_cut(&c.targets, &run, constraints_on(c, run.feature), c.lead.merit)
    if cut.position:
        offer_threshold(c, &run, cut)


cdef inline bint order_picked(Contest* c, Run* run) noexcept nogil:
    """Make a run of the rows that were picked. Return false if they are known to be one value."""
    cdef Ranks* r = &c.ranks
    cdef Py_ssize_t i
    if run.column.is_rough:
        make_units(&c.targets)
        sort_rows(r.ranks, r.found, r.count, run.column, &c.node, r, run.entries)
        run.units, run.count, run.hole = c.targets.units, r.count, r.count
    else:
        find_span(r)
        if r.low == r.high:
            return False
        order_ranks(r, &c.targets, &c.node, c.min_rows > 1, run)
    for i in range(r.count if run.merged_ranks == NULL else 0):
        prefetch_far(run.units + 2 * <size_t>r.found[i])
    return True


cdef inline void lump_left(Contest* c, Py_ssize_t edge, Run* run) noexcept nogil:
    """Start a run with units for all that is left of an edge. They lie after the others."""
    cdef const Edges* e = &c.sieve.edges
    cdef const Targets* t = &c.targets
    cdef Py_ssize_t i, first = t.n_rows if run.merged_ranks == NULL else run.count
    cdef Word* lumps = <Word*>run.units + 2 * first
    if t.scorer == SQUARES:
        lumps[0].real, lumps[1].real = e.weights[edge], e.sums[edge + e.pitch * (t.n_labels > 0)]
        run.entries[0] = first
        return
    for i in range(t.n_classes):
        lumps[2 * i].whole, lumps[2 * i + 1].whole = <int64_t>e.sums[i * e.pitch + edge], i
        run.entries[i] = first + i
