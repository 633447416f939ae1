"""Tries the columns that have only a few values, under squared error or two-class gini.

Such a column has few cuts, and they are the same in every node. So each cut is a flag: one bit of a
plane, set for the rows on its left. One pass over a plane sums the left sides of many flags.
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t

from sapwood._core._bud cimport BY_RANK
from sapwood._core._math cimport real_of
from sapwood._core._node cimport GOES_RIGHT
from sapwood._core._presort cimport NO_RANK
from sapwood._core._simd cimport (
    LANES, Mask, Reals, add_if, choose, has_bit, is_at_most, larger, load, mask_bits, smaller,
    splat, store, subtract,
)
from sapwood._core.ordering.planes cimport FLAGS_PER_PLANE, Flags
from sapwood._core.scoring.criteria cimport separation
from sapwood._core.scoring.labels cimport make_units
from sapwood._core.search.contest cimport Contest, leading_lane, takes_lead

cdef enum:
    AT_ONCE = 4  # vectors of flags in one pass


cdef struct LeftSums:
    Reals weights[AT_ONCE]
    Reals sums[AT_ONCE]


cdef inline void try_flags(Contest* c, const Flags* flags) noexcept nogil:
    cdef Reals weight = splat(c.targets.weight), sum = splat(c.targets.outputs[0].sum), score, fewer
    cdef LeftSums left, rows
    cdef Py_ssize_t first, i, n_vectors, n_rows = c.node.count
    cdef const uint32_t* plane
    cdef double ones[2]
    ones[0] = ones[1] = 1
    make_units(&c.targets)
    for first from 0 <= first < flags.count by AT_ONCE * LANES:
        plane = flags.planes + first // FLAGS_PER_PLANE * flags.pitch + c.node.start
        n_vectors = min((flags.count - first + LANES - 1) // LANES, <Py_ssize_t>AT_ONCE)
        for i in range(1, AT_ONCE + 1):  # unrolled, so that each call has a constant
            if i == n_vectors:
                sum_left(&left, plane, first, i, n_rows, <double*>c.targets.units, 2)
        if c.min_rows > 1:
            sum_left(&rows, plane, first, AT_ONCE, n_rows, ones, 0)
        for i in range(n_vectors):
            # With a side empty the score is NaN, as it is for the flags past the last.
            score = larger(separation(left.weights[i], left.sums[i], weight, sum), splat(-INFINITY))
            if c.min_rows > 1:
                fewer = smaller(rows.sums[i], subtract(splat(n_rows), rows.sums[i]))
                score = choose(is_at_most(splat(c.min_rows), fewer), score, splat(-INFINITY))
            if mask_bits(is_at_most(splat(max(c.lead.merit, 0.0)), score)):
                offer_flags(c, flags, first + i * LANES, score)


cdef inline void sum_left(
    LeftSums* left,
    const uint32_t* plane,
    Py_ssize_t first_flag,
    Py_ssize_t n_vectors,
    Py_ssize_t n_rows,
    const double* units,
    Py_ssize_t stride,
) noexcept nogil:
    cdef double lane_bits[AT_ONCE * LANES]
    cdef LeftSums sums
    cdef Py_ssize_t i, row
    cdef Reals word
    cdef Mask is_left
    for i in range(AT_ONCE * LANES):
        lane_bits[i] = real_of(1u << first_flag % FLAGS_PER_PLANE + i)
    for i in range(AT_ONCE):
        sums.weights[i] = sums.sums[i] = splat(0)
    for row in range(n_rows):
        word = splat(real_of(plane[row]))
        for i in range(n_vectors):
            is_left = has_bit(word, load(lane_bits + i * LANES))
            sums.weights[i] = add_if(is_left, sums.weights[i], splat(units[stride * row]))
            sums.sums[i] = add_if(is_left, sums.sums[i], splat(units[stride * row + 1]))
    left[0] = sums


cdef inline void offer_flags(
    Contest* c, const Flags* flags, Py_ssize_t first, Reals lane_scores
) noexcept nogil:
    """A column's flags come in rising order, so of its equal scores the first one stays."""
    cdef double scores[LANES]
    cdef Py_ssize_t n_lanes = min(flags.count - first, <Py_ssize_t>LANES)
    cdef Py_ssize_t lane = leading_lane(c, lane_scores, flags.features + first, n_lanes)
    store(scores, lane_scores)
    if takes_lead(c, flags.features[first + lane], scores[lane], scores[lane]):
        c.split.basis, c.split.low, c.split.high = BY_RANK, flags.ranks[first + lane], NO_RANK
        c.split.missing = GOES_RIGHT
