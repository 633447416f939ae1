"""The contest between features at one node. The order in which they enter has no effect."""

from libc.math cimport INFINITY
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport UINT64_MAX, int32_t, uint32_t, uint64_t

from sapwood._core._bud cimport Bud, Split
from sapwood._core._node cimport THRESHOLD
from sapwood._core._pace cimport Pace
from sapwood._core._presort cimport Column
from sapwood._core._random cimport TIE_BREAK, draw
from sapwood._core._simd cimport (
    LANES, PADDING, Real, Reals, choose, first_lanes, greatest, is_equal, lowest_bit, mask_bits,
    over, splat, times,
)
from sapwood._core.ordering.buckets cimport Buckets, Edges
from sapwood._core.ordering.ranks cimport Ranks
from sapwood._core.ordering.runs cimport NodeRows, Run
from sapwood._core.scoring.chance cimport Chance
from sapwood._core.scoring.targets cimport Targets
from sapwood._core.search.scan cimport Constraints, constrains
from sapwood._core.search.subsets cimport Levels

cdef enum:
    MAX_SIEVED = 8  # features at a time


cdef struct Lead:
    double merit  # what features compete on: the score, less any allowance for chance
    double score
    double split_info


cdef struct Span:
    int32_t start
    int32_t end


cdef struct Sieve:  # see sieve.pxd
    Py_ssize_t min_rows  # these two as in Routes
    double fineness
    Buckets waiting[MAX_SIEVED]
    Py_ssize_t n_waiting
    uint32_t* collected  # the ranks of a feature that has no plane
    uint32_t* offsets
    Edges edges
    double* ceilings


cdef struct Contest:
    # Of the fit
    Pace pace
    const Column* columns
    const char* cells      # X, if it is dense
    Py_ssize_t row_stride
    Py_ssize_t column_stride
    bint has_levels        # in any column
    const signed char* monotonic
    bint random
    bint column_order
    Py_ssize_t min_rows    # in a child
    uint32_t** lists       # by feature; NULL where it has none. See lists.pxd

    # Of the tree
    double root_weight
    double min_weight      # of a child
    Span* constant_in      # by feature: no node within these rows needs to try it

    # Of the node
    Targets targets
    NodeRows node
    uint64_t seed
    Constraints constraints
    Chance chance          # zero until it is needed
    Lead lead
    Split* split           # the leader's

    Ranks ranks
    Levels levels
    Sieve sieve
    uint32_t* entries      # room for 2 * LANES runs
    double* block          # values of X: a vector for each row
    double* class_lanes    # vectors for each class

    # Features wait here until there is one for every lane: as runs, or to be read from X.
    Run waiting[LANES]
    Py_ssize_t n_waiting
    uint32_t unread[LANES]
    ptrdiff_t offsets[LANES]


cdef inline void begin(Contest* c, Bud* bud) noexcept nogil:
    c.seed, c.split, c.chance.per_freedom, c.lead.merit = bud.site.seed, &bud.split, 0, -INFINITY
    c.n_waiting = c.sieve.n_waiting = 0
    c.constraints.lower, c.constraints.upper = bud.allowed.lower, bud.allowed.upper
    if c.min_weight:
        c.constraints.min_weight = c.min_weight / c.targets.weight_unit


cdef inline Real gain_of(
    Real score,
    Real score_per_gain,
    Real weight_unit,
    Real n_outputs,
    Real root_weight,
    Real impurity_unit,
) noexcept nogil:
    cdef Real gain = over(times(over(score, score_per_gain), weight_unit), n_outputs)
    return times(over(gain, root_weight), impurity_unit)  # only the unit can be huge or tiny


cdef inline void conclude(Contest* c) noexcept nogil:
    cdef const Targets* t = &c.targets
    cdef double score = max(c.lead.score, 0.0)
    c.split.gain = gain_of[double](
        score, t.score_per_gain, t.weight_unit, t.n_outputs, c.root_weight, t.impurity_unit
    )


cdef inline uint64_t priority_of(const Contest* c, uint32_t feature) noexcept nogil:
    """Of equal merits, the lowest priority wins."""
    return feature if c.column_order else draw(c.seed, TIE_BREAK, feature)


cdef inline bint takes_lead(
    Contest* c, uint32_t feature, double score, double merit
) noexcept nogil:
    """Whether this beats the lead so far. If so, the caller describes the split."""
    if merit < c.lead.merit or merit == -INFINITY:
        return False
    if merit == c.lead.merit and priority_of(c, feature) >= priority_of(c, c.split.feature):
        return False
    c.lead.merit, c.lead.score = merit, score
    c.split.feature, c.split.kind, c.split.margin = feature, THRESHOLD, 0
    return True


cdef inline bint ties_own_lead(const Contest* c, uint32_t feature, double score) noexcept nogil:
    """A feature's cuts with missing values left come second, and win a tie by a lower threshold."""
    return score == c.lead.merit > -INFINITY and feature == c.split.feature


cdef inline Py_ssize_t leading_lane(
    const Contest* c, Reals scores, const uint32_t* features, Py_ssize_t n_lanes
) noexcept nogil:
    """The first lane whose score would beat the others'."""
    scores = choose(first_lanes(n_lanes), scores, splat(-INFINITY))
    cdef unsigned tied = mask_bits(is_equal(scores, splat(greatest(scores))))
    cdef Py_ssize_t lane, leader = 0
    cdef uint64_t priority, lowest = UINT64_MAX
    if c.node.count > 5 and not tied & (tied - 1):
        return lowest_bit(tied)
    for lane in range(n_lanes):  # ties are the rule in tiny nodes, so this has no branches
        priority = priority_of(c, features[lane]) | <uint64_t>(tied >> lane & 1) - 1
        leader += (lane - leader) * (priority < lowest)
        lowest = min(lowest, priority)
    return leader


cdef inline const Constraints* constraints_on(Contest* c, uint32_t feature) noexcept nogil:
    if c.monotonic != NULL:
        c.constraints.direction = c.monotonic[feature]
    return &c.constraints


cdef inline bint is_free(Contest* c, uint32_t feature) noexcept nogil:
    """Whether only the number of rows limits a feature's cuts."""
    return not constrains(constraints_on(c, feature))


cdef inline bint has_list(const Contest* c, uint32_t feature) noexcept nogil:
    return c.lists[feature] != NULL and c.node.has_lists


cdef inline bint covers(Span span, int32_t start, int32_t end) noexcept nogil:
    return (span.start <= start) & (end <= span.end)


cdef inline bint is_constant(const Contest* c, uint32_t feature) noexcept nogil:
    return covers(c.constant_in[feature], c.node.start, c.node.start + c.node.count)


cdef inline void mark_constant(Contest* c, uint32_t feature) noexcept nogil:
    cdef Span* span = &c.constant_in[feature]
    # Two neighbours share a span: no node that is still to come lies across both.
    if span.end != c.node.start:
        span.start = c.node.start
    span.end = c.node.start + c.node.count


cdef inline uint32_t* free_entries(const Contest* c, bint second) noexcept nogil:
    """Room for a run, that no waiting run uses."""
    return c.entries + (2 * c.n_waiting + second) * (c.node.count + PADDING)


cdef inline Run* start_run(Contest* c, uint32_t feature) noexcept nogil:
    cdef Run* run = &c.waiting[c.n_waiting]
    run.feature, run.column = feature, &c.columns[feature]
    run.entries, run.merged_ranks, run.is_list = free_entries(c, False), NULL, False
    return run
