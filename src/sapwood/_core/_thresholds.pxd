"""Fixes a threshold between the two values of a node that it must separate."""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport uint32_t

from sapwood._core._builder cimport Split
from sapwood._core._math cimport bits_of
from sapwood._core._node cimport GOES_LEFT, GOES_RIGHT, NEEDS_FLOAT64, OWN_BRANCH, SAW_MISSING
from sapwood._core._presort cimport Column
from sapwood._core._simd cimport (
    LANES,
    Reals,
    choose,
    greatest,
    is_at_most,
    is_greater,
    larger,
    load,
    splat,
    store,
    subtract,
)


# `high` is NaN where the split is "present or missing".
cdef struct Gap:
    double low
    double high


cdef inline void fix_threshold(Split* split, Gap gap, bint is_drawn) noexcept nogil:
    """Set the threshold, and record how precisely it must be kept."""
    cdef double middle = gap.low / 2 + gap.high / 2
    if gap.high != gap.high:
        split.threshold = gap.low if split.missing == OWN_BRANCH else INFINITY
    elif not is_drawn:
        split.threshold = middle if gap.low <= middle < gap.high else gap.low
    cdef double below = split.threshold - gap.low, above = gap.high - split.threshold
    cdef double margin = above if above < below else below
    split.margin = bits_of(margin) >> 48 if margin > 0 else 0
    split.notes |= NEEDS_FLOAT64 * (<float>gap.low == <float>gap.high)


cdef inline Gap gap_of_ranks(const Split* split, const Column* column) noexcept nogil:
    return Gap(column.values[split.low_rank], column.values[split.high_rank])


cdef inline Gap compare_values(
    Split* split, double* values, Py_ssize_t count, uint32_t* sides
) noexcept nogil:
    """Set each row's side of a split that has only a threshold, and find the gap around it."""
    cdef double x, threshold = split.threshold
    cdef bint missing_right = split.missing != GOES_LEFT, any_missing = False, any_greater = False
    cdef Py_ssize_t i
    for i in range(count):
        x = values[i]
        sides[i] = (x > threshold) | (x != x) & missing_right
        any_missing |= x != x
        any_greater |= x > threshold
    split.notes = SAW_MISSING * any_missing
    if not any_missing:
        split.missing = GOES_RIGHT

    cdef Reals block, lows = splat(-INFINITY), negated_highs = splat(-INFINITY)
    store(values + count, splat(values[0]))
    for i from 0 <= i < count by LANES:
        block = load(values + i)
        lows = choose(is_at_most(block, splat(threshold)), larger(block, lows), lows)
        negated_highs = choose(
            is_greater(block, splat(threshold)),
            larger(subtract(splat(0), block), negated_highs),
            negated_highs,
        )
    return Gap(greatest(lows) + 0.0, 0.0 - greatest(negated_highs) if any_greater else NAN)
