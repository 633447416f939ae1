"""Tries the columns that have only a few values, under squared error or two-class gini.

Such a column has few cuts, and they are the same in every node. So each cut is a flag: one bit of a
plane, set for the rows on its left. One pass over a plane sums the left sides of many flags.
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t
from libc.string cimport memset

from sapwood._core._bud cimport BY_RANK
from sapwood._core._math cimport bit_length, real_of
from sapwood._core._node cimport GOES_RIGHT
from sapwood._core._presort cimport NO_RANK
from sapwood._core._simd cimport (
    LANES, Mask, Reals, add, add_if, choose, has_bit, is_at_most, larger, load, mask_bits, smaller,
    splat, splat_bits, store, subtract,
)
from sapwood._core.ordering.planes cimport FLAGS_PER_PLANE, Flags
from sapwood._core.scoring.criteria cimport separation
from sapwood._core.scoring.labels cimport make_units
from sapwood._core.search.contest cimport Contest, leading_lane, takes_lead

cdef enum:
    MAX_VECTORS = 4  # of flags in one pass
    AT_ONCE = MAX_VECTORS * LANES


cdef struct Chosen:  # flags of one plane
    const uint32_t* plane
    Py_ssize_t count
    double bits[AT_ONCE]  # as whole numbers
    uint32_t features[AT_ONCE]
    uint32_t ranks[AT_ONCE]


cdef struct LeftSums:
    Reals weights[MAX_VECTORS]
    Reals sums[MAX_VECTORS]


cdef inline void try_flags(Contest* c, const Flags* flags) noexcept nogil:
    cdef Chosen chosen
    cdef Py_ssize_t first, flag
    cdef uint32_t varied
    make_units(&c.targets)
    for first from 0 <= first < flags.count by FLAGS_PER_PLANE:
        chosen.plane = flags.planes + first // FLAGS_PER_PLANE * flags.pitch + c.node.start
        varied = varied_bits(chosen.plane, c.node.count)
        while varied:
            chosen.count = 0
            memset(chosen.bits, 0, sizeof(chosen.bits))
            while varied and chosen.count < AT_ONCE:
                flag = first + bit_length(varied & -varied) - 1
                chosen.bits[chosen.count], varied = real_of(varied & -varied), varied & (varied - 1)
                chosen.features[chosen.count] = flags.features[flag]
                chosen.ranks[chosen.count] = flags.ranks[flag]
                chosen.count += 1
            try_chosen(c, &chosen)


cdef inline uint32_t varied_bits(const uint32_t* plane, Py_ssize_t count) noexcept nogil:
    """The flags that have rows on both sides. Deep in a tree they are few."""
    cdef uint32_t varied = 0
    cdef Py_ssize_t i
    for i in range(count):
        varied |= plane[i] ^ plane[0]
    return varied


cdef inline void try_chosen(Contest* c, const Chosen* chosen) noexcept nogil:
    cdef Reals weight = splat(c.targets.weight), sum = splat(c.targets.outputs[0].sum), score, fewer
    cdef LeftSums left, rows
    cdef Py_ssize_t i, n_rows = c.node.count, n_vectors = (chosen.count + LANES - 1) // LANES
    cdef const double* units = <double*>c.targets.units
    cdef double ones[2]
    ones[0] = ones[1] = 1
    if n_vectors == 1:  # with a constant, each call keeps its sums in registers
        sum_left(&left, chosen, 1, n_rows, units, 2)
    elif n_vectors == 2:
        sum_left(&left, chosen, 2, n_rows, units, 2)
    elif n_vectors == 3:
        sum_left(&left, chosen, 3, n_rows, units, 2)
    else:
        sum_left(&left, chosen, MAX_VECTORS, n_rows, units, 2)
    if c.min_rows > 1:
        sum_left(&rows, chosen, MAX_VECTORS, n_rows, ones, 0)
    for i in range(n_vectors):
        # With a side empty the score is NaN, as it is in the lanes past the last flag.
        score = larger(separation(left.weights[i], left.sums[i], weight, sum), splat(-INFINITY))
        if c.min_rows > 1:
            fewer = smaller(rows.sums[i], subtract(splat(n_rows), rows.sums[i]))
            score = choose(is_at_most(splat(c.min_rows), fewer), score, splat(-INFINITY))
        if mask_bits(is_at_most(splat(max(c.lead.merit, 0.0)), score)):
            offer_flags(c, chosen, i * LANES, score)


cdef inline void sum_left(
    LeftSums* left,
    const Chosen* chosen,
    Py_ssize_t n_vectors,
    Py_ssize_t n_rows,
    const double* units,
    Py_ssize_t stride,
) noexcept nogil:
    """With few vectors, rows take turns in banks, so that one need not wait for the one before."""
    cdef LeftSums sums
    cdef const double* unit
    cdef Py_ssize_t i, row, bank, n_banks = 1 + (n_vectors <= MAX_VECTORS // 2)
    for i in range(MAX_VECTORS):
        sums.weights[i] = sums.sums[i] = splat(0)
    if n_rows % n_banks:
        add_row(&sums, 0, n_vectors, chosen, 0, units)
    for row from n_rows % n_banks <= row < n_rows by n_banks:
        for bank in range(n_banks):
            unit = units + stride * (row + bank)
            add_row(&sums, bank * n_vectors, n_vectors, chosen, row + bank, unit)
    for i in range(n_vectors * (n_banks - 1)):
        sums.weights[i] = add(sums.weights[i], sums.weights[n_vectors + i])
        sums.sums[i] = add(sums.sums[i], sums.sums[n_vectors + i])
    left[0] = sums


cdef inline void add_row(
    LeftSums* left,
    Py_ssize_t first,
    Py_ssize_t n_vectors,
    const Chosen* chosen,
    Py_ssize_t row,
    const double* unit,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef Mask is_left
    cdef Reals word = splat_bits(chosen.plane[row])
    for i in range(first, first + n_vectors):
        is_left = has_bit(word, load(chosen.bits + (i - first) * LANES))
        left.weights[i] = add_if(is_left, left.weights[i], splat(unit[0]))
        left.sums[i] = add_if(is_left, left.sums[i], splat(unit[1]))


cdef inline void offer_flags(
    Contest* c, const Chosen* chosen, Py_ssize_t first, Reals lane_scores
) noexcept nogil:
    """A column's flags come in rising order, so of its equal scores the first one stays."""
    cdef double scores[LANES]
    cdef Py_ssize_t n_lanes = min(chosen.count - first, <Py_ssize_t>LANES)
    cdef Py_ssize_t lane = leading_lane(c, lane_scores, chosen.features + first, n_lanes)
    store(scores, lane_scores)
    if takes_lead(c, chosen.features[first + lane], scores[lane], scores[lane]):
        c.split.basis, c.split.low, c.split.high = BY_RANK, chosen.ranks[first + lane], NO_RANK
        c.split.missing = GOES_RIGHT
