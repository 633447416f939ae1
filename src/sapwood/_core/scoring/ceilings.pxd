"""Bounds the scores of the cuts in each bucket, its edges included, from the bucket's sums alone.

A ceiling is never too low, whatever the order of the bucket's rows; its slack exceeds what it and
the scores can lose to rounding. What is returned is a little less than the best score at an edge.
"""

from libc.math cimport INFINITY

from sapwood._core._math cimport log2
from sapwood._core._simd cimport (
    LANES, Reals, add, choose, divide, first_lane, first_lanes, greatest, is_greater, larger, load,
    multiply, smaller, splat, store, subtract,
)
from sapwood._core.ordering.buckets cimport Edges
from sapwood._core.scoring.targets cimport ENTROPY, Targets

cdef enum:
    CEILING_ARRAYS = 5  # of `pitch` each; those after the ceilings are for working


cdef inline double find_ceilings(
    const Edges* e, const Targets* t, double* ceilings
) noexcept nogil:
    return bound_entropy(e, t, ceilings) if t.kind == ENTROPY else bound_squares(e, t, ceilings)


cdef inline double bound_squares(
    const Edges* e, const Targets* t, double* ceilings
) noexcept nogil:
    """`separation` is d**2 / (WL WR), where the lean d is linear in the left side's sums.

    Rows above the mean raise it and the others lower it, so it is furthest out when all of one kind
    come first. Gini is the sum of the classes' separations.
    """
    cdef Reals weight = splat(t.weight), slack = splat(1e-14 * t.weight * t.weight)
    cdef Reals before, after, sides, least_sides, sum, start, end, rise, lean, furthest
    cdef Reals ceiling, floor, best = splat(0), scale = splat(t.score_per_gain / t.weight)
    cdef const double* sums
    cdef Py_ssize_t j, c
    for j from 0 <= j < e.n_buckets by LANES:
        before, after = load(e.weights + j), load(e.weights + j + 1)
        sides = multiply(before, subtract(weight, before))
        least_sides = smaller(sides, multiply(after, subtract(weight, after)))
        ceiling = floor = furthest = splat(0)
        for c in range(t.n_classes if t.n_labels else 1):
            sums = e.sums + c * e.pitch + j
            sum = splat(t.totals[c] if t.n_labels else t.outputs[0].sum)
            start = lean_of(before, load(sums), weight, sum)
            end = lean_of(after, load(sums + 1), weight, sum)
            if t.n_labels:
                rise = multiply(subtract(load(sums + 1), load(sums)), subtract(weight, sum))
            else:
                rise = lean_of(load(sums + 2 * e.pitch), load(sums + e.pitch), weight, sum)
            lean = add(larger(add(start, rise), subtract(rise, end)), slack)
            ceiling, furthest = add(ceiling, multiply(lean, lean)), add(furthest, lean)
            floor = add(floor, multiply(start, start))
        # No lean exceeds WL WR, which keeps the ceilings of the outermost buckets finite.
        ceiling = smaller(divide(ceiling, least_sides), furthest)
        store(ceilings + j, multiply(add(ceiling, slack), scale))
        floor = divide(floor, choose(is_greater(sides, splat(0)), sides, splat(INFINITY)))
        best = larger(choose(first_lanes(e.n_buckets - j), floor, splat(0)), best)
    return (greatest(best) * (1 - 1e-6) - first_lane(slack)) * first_lane(scale)


cdef inline Reals lean_of(
    Reals left_weight, Reals left_sum, Reals weight, Reals sum
) noexcept nogil:
    return subtract(multiply(left_sum, weight), multiply(sum, left_weight))


cdef inline double bound_entropy(
    const Edges* e, const Targets* t, double* ceilings
) noexcept nogil:
    """The score is the classes' terms less the sides', and all of those are convex.

    So within a bucket a class's terms lie under their chord, and the sides' sag only so far below
    theirs. What is left is linear, and highest when the classes that raise it come first.
    """
    cdef double* side_terms = ceilings + e.pitch
    cdef double* terms = ceilings + 2 * e.pitch
    cdef double* scores = ceilings + 3 * e.pitch
    cdef double* slopes = ceilings + 4 * e.pitch
    cdef const double* sums
    cdef Reals weight = splat(t.weight), before, after, within, least_sides, rise, best = splat(0)
    cdef double slack = 1e-8 * t.weight
    cdef Py_ssize_t j, c
    find_terms(e.weights, t.weight, e.n_buckets + 1, side_terms)
    for j from 0 <= j < e.n_buckets by LANES:
        before, after = load(e.weights + j), load(e.weights + j + 1)
        within = subtract(after, before)
        least_sides = smaller(
            multiply(before, subtract(weight, before)), multiply(after, subtract(weight, after))
        )
        # The sag is an eighth of within**2 times the curvature, log2(e) W / (WL WR), at the most.
        store(ceilings + j, multiply(within, smaller(
            divide(multiply(within, splat(0.181 * t.weight)), least_sides), splat(1.07)
        )))
        rise = subtract(load(side_terms + j + 1), load(side_terms + j))
        store(slopes + j, divide(rise, larger(within, splat(1))))
        store(scores + j, splat(t.impurity * t.weight))
    for c in range(t.n_classes):
        sums = e.sums + c * e.pitch
        find_terms(sums, t.totals[c], e.n_buckets + 1, terms)
        for j from 0 <= j < e.n_buckets by LANES:
            rise = subtract(
                subtract(load(terms + j + 1), load(terms + j)),
                multiply(load(slopes + j), subtract(load(sums + j + 1), load(sums + j))),
            )
            store(ceilings + j, add(load(ceilings + j), larger(rise, splat(0))))
            store(scores + j, add(load(scores + j), load(terms + j)))
    for j from 0 <= j < e.n_buckets by LANES:
        before = subtract(load(scores + j), load(side_terms + j))
        best = larger(choose(first_lanes(e.n_buckets - j), before, splat(0)), best)
        after = add(add(before, load(ceilings + j)), splat(slack))
        store(ceilings + j, multiply(after, splat(t.score_per_gain)))
    return (greatest(best) - slack) * t.score_per_gain


cdef inline void find_terms(
    const double* lefts, double total, Py_ssize_t count, double* terms
) noexcept nogil:
    """x log2(x) of the weight on the left, plus that of the rest. The compiler makes vectors."""
    cdef Py_ssize_t j
    cdef double left, right
    for j in range(count):
        left, right = lefts[j], total - lefts[j]
        terms[j] = left * log2(left + 1e-300) + right * log2(right + 1e-300)
