"""Tries a feature in a large node without putting most of its rows in order.

One pass sums the rows in buckets, and each bucket gets a ceiling on the scores of its cuts. Only
the stretches of buckets whose ceilings reach the best score are sorted and swept. Each is a short
run, which starts with lumps that stand for the rows on its left.
"""

from libc.math cimport sqrt
from libc.stdint cimport int64_t, uint32_t

from sapwood._core._math cimport bit_length
from sapwood._core._presort cimport Column, rank_in
from sapwood._core._simd cimport (
    LANES, LOW_BITS, Reals, add_if, both, first_lanes, is_at_most, load, prefetch_far, splat,
    subtract, total,
)
from sapwood._core.ordering.buckets cimport (
    MAX_BUCKETS, MAX_CLASSES, PITCH, Buckets, Edges, find_edges, pick_rows, rank_at_edge,
    send_missing_left,
)
from sapwood._core.ordering.planes cimport Field, read_field
from sapwood._core.ordering.ranks cimport collect
from sapwood._core.ordering.rough cimport sort_rows
from sapwood._core.ordering.runs cimport Run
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
    if sample.high - sample.low < few_ranks or 4 * sample.n_common > N_SAMPLED:
        return False

    # The buckets reach past the sample's range, so that the outermost ones stay light.
    cdef uint32_t margin = (sample.high - sample.low) // 4
    cdef uint32_t low = sample.low - min(margin, sample.low)
    cdef uint32_t span = min(sample.high + margin, column.missing - 1) - low
    cdef Py_ssize_t most = <Py_ssize_t>(c.sieve.fineness * sqrt(n_rows // n_classes)) + 1
    cdef Buckets* b = &c.sieve.waiting[c.sieve.n_waiting]
    b.feature, b.low, b.missing = feature, low, column.missing
    b.shift = bit_length(span // min(most, <Py_ssize_t>MAX_BUCKETS))
    b.count, c.sieve.n_waiting = (span >> b.shift) + 1, c.sieve.n_waiting + 1
    c.sieve.is_full = ranks.plane == NULL or c.sieve.n_waiting == MAX_SIEVED
    if ranks.plane == NULL:  # there is room for only one such feature
        collect(&c.ranks, column, feature, &c.node, False)
        ranks.plane = c.ranks.ranks
    b.ranks = ranks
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


cdef inline bint sieve(Contest* c, const Buckets* b) noexcept nogil:
    """Try a feature whose buckets are filled. Return false if too many rows get through."""
    cdef Edges* e = &c.sieve.edges
    cdef Run run = start_run(c, b.feature)[0]
    find_edges(e, b, &c.targets)
    run.count, run.n_missing, run.missing_first = c.node.count, 0, False
    if e.weights[b.count] < c.targets.weight:
        run.n_missing = run.count - pick_rows(b.ranks, run.count, b.missing, b.missing, &c.ranks)[0]
    if not sift(c, b, &run):
        return False
    if not run.n_missing:
        return True
    send_missing_left(e, &c.targets)
    run.missing_first = True
    return sift(c, b, &run)


cdef inline bint sift(Contest* c, const Buckets* b, const Run* run) noexcept nogil:
    """The best edge sets the bar. If it proves to be no cut that is allowed, the lead does."""
    cdef double floor = find_ceilings(&c.sieve.edges, &c.targets, c.sieve.ceilings)
    if not sweep_above(c, b, run, max(floor, c.lead.merit)):
        return False
    return c.lead.merit >= floor or sweep_above(c, b, run, c.lead.merit)


cdef inline bint sweep_above(
    Contest* c, const Buckets* b, const Run* run, double bar
) noexcept nogil:
    """Offer the best cut if it reaches the bar.

    Both neighbours of an edge that reaches it do so too, so the cut lies within a stretch.
    """
    cdef const double* ceilings = c.sieve.ceilings
    cdef const double* weights = c.sieve.edges.weights
    cdef Py_ssize_t j, first = 0, end = 0, n_buckets = c.sieve.edges.n_buckets
    cdef double widest_gap = c.targets.weight / 128  # costs as much as a new stretch
    cdef Reals sifted = splat(0)
    for j from 0 <= j < n_buckets by LANES:
        sifted = add_if(
            both(first_lanes(n_buckets - j), is_at_most(splat(bar), load(ceilings + j))),
            sifted,
            subtract(load(weights + j + 1), load(weights + j)),
        )
    if total(sifted) > c.sieve.most_sifted * c.targets.weight and not run.column.is_rough:
        return False
    for j in range(n_buckets if total(sifted) else 0):
        if ceilings[j] < bar:
            continue
        if end and weights[j] - weights[end] > widest_gap:
            sweep_stretch(c, b, run[0], first, end)
            end = 0
        first, end = first if end else j, j + 1
    if end:
        sweep_stretch(c, b, run[0], first, end)
    return True


cdef inline void sweep_stretch(
    Contest* c, const Buckets* b, Run run, Py_ssize_t first_edge, Py_ssize_t end_edge
) noexcept nogil:
    cdef uint32_t low = rank_at_edge(b, first_edge), end = rank_at_edge(b, end_edge)
    cdef Py_ssize_t i, start, count
    if c.sieve.edges.weights[first_edge] == c.sieve.edges.weights[end_edge] or low == b.missing:
        return
    start, count = pick_rows(b.ranks, run.count, low, end, &c.ranks)
    cdef Py_ssize_t n_lumps = lump_left(c, first_edge, run.entries)
    sort_rows(
        c.ranks.spare, c.ranks.found, count, run.column, &c.node, &c.ranks, run.entries + n_lumps
    )
    for i in range(count):
        prefetch_far(c.targets.units + 2 * <size_t>c.ranks.found[i])
    run.units, run.n_skipped = c.targets.units, start - n_lumps
    start += run.missing_first * run.n_missing
    run.first = n_lumps + max(c.min_rows - start, 1)
    run.last = run.hole = n_lumps + min(run.count - c.min_rows - start, count - 1)
    cdef Cut cut = best_cut(&c.targets, &run, constraints_on(c, run.feature), c.lead.merit)
    if cut.position:
        offer_threshold(c, &run, cut)


cdef inline Py_ssize_t lump_left(Contest* c, Py_ssize_t edge, uint32_t* entries) noexcept nogil:
    """Put units for all that is left of an edge after the node's own, and return their number."""
    cdef const Edges* e = &c.sieve.edges
    cdef Targets* t = &c.targets
    cdef Word* lumps = t.units + 2 * t.n_rows
    cdef Py_ssize_t i
    make_units(t)
    if t.scorer == SQUARES:
        lumps[0].real, lumps[1].real = e.weights[edge], e.sums[edge + PITCH * (t.n_labels > 0)]
        entries[0] = t.n_rows
        return 1
    for i in range(t.n_classes):
        lumps[2 * i].whole, lumps[2 * i + 1].whole = <int64_t>e.sums[i * PITCH + edge], i
        entries[i] = t.n_rows + i
    return t.n_classes
