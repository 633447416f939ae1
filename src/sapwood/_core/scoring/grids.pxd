"""Rounds weights and targets to power-of-two grids on which no partial sum can round.

So a sum is the same in any order, and neither the order of rows nor the route nor the vector width
can change a tree. The steps here serve one node whose rows run along the lanes, and twigs that have
a lane each. Either way an array has `size` numbers, and is filled up with rows that weigh nothing.
"""

from sapwood._core._math cimport power_of_two, rounder
from sapwood._core._simd cimport (
    LANES, Reals, add, choose, divide, greatest, is_greater, larger, leading_power, least, load,
    multiply, smaller, splat, store, store_pairs, subtract, total,
)

cdef enum:
    TARGET_BITS = 44  # the finest grid of targets; heavy nodes need a coarser one


# These only select a specialisation.
cdef struct OneNode:
    char unused
cdef struct NodeInEachLane:
    char unused

ctypedef fused Layout:
    OneNode
    NodeInEachLane


cdef struct Weighing:
    Reals total
    Reals unit  # what a weight of 1 on the grid stands for


# For summing weight * x exactly, with x in [0, 1]. What the first grid rounds off is summed too.
cdef struct Grids:
    Reals value  # these three are rounders
    Reals rest
    Reals term
    Reals step   # of the grid of values
    Reals per_step
    bint counted


cdef struct Sum:
    Reals coarse
    Reals rest


cdef struct Moments:
    Reals scale  # targets less the least are divided by this power of two, to lie in [0, 1]
    Reals sum    # of the terms: the scaled targets, weighted
    Reals mean   # of the scaled targets
    Reals value  # of the targets


cdef inline Reals summed(Layout* _layout, Reals a) noexcept nogil:
    return splat(total(a)) if Layout is OneNode else a


cdef inline Reals highest(Layout* _layout, Reals a) noexcept nogil:
    return splat(greatest(a)) if Layout is OneNode else a


cdef inline Reals lowest(Layout* _layout, Reals a) noexcept nogil:
    return splat(least(a)) if Layout is OneNode else a


cdef inline Reals power_above(Reals x) noexcept nogil:
    return multiply(leading_power(x), splat(2))


cdef inline Reals snap(Reals x, Reals grid) noexcept nogil:
    """Round to the grid that a `rounder` stands for."""
    return subtract(add(x, grid), grid)


cdef inline Weighing round_weights(
    Layout* layout, double* weights, Py_ssize_t size, Reals n_rows
) noexcept nogil:
    """Make a node's weights whole and positive, with a sum of about 2**50."""
    cdef Reals whole = splat(rounder(0)), heaviest = splat(0), sum = splat(0), weight
    cdef Py_ssize_t i
    for i from 0 <= i < size by LANES:
        heaviest = larger(load(weights + i), heaviest)
    # A first, coarse sum that is exact tells how fine the grid may be.
    cdef Reals scale = divide(
        splat(power_of_two(50)),
        multiply(power_above(n_rows), power_above(highest(layout, heaviest))),
    )
    for i from 0 <= i < size by LANES:
        sum = add(sum, snap(multiply(load(weights + i), scale), whole))
    sum = power_above(add(summed(layout, sum), n_rows))
    scale, sum = multiply(scale, divide(splat(power_of_two(50)), sum)), splat(0)
    for i from 0 <= i < size by LANES:
        weight = load(weights + i)
        weight = choose(
            is_greater(weight, splat(0)),
            larger(snap(multiply(weight, scale), whole), splat(1)),
            weight,
        )
        store(weights + i, weight)
        sum = add(sum, weight)
    return Weighing(summed(layout, sum), divide(splat(1), scale))


cdef inline Grids grids_for(Reals weight, bint counted) noexcept nogil:
    cdef Reals term = multiply(power_above(weight), splat(power_of_two(-51)))
    # A whole weight times a value must land on the grid of terms, for a weight to act as copies.
    cdef Reals finest = term if counted else splat(power_of_two(-51))
    cdef Reals step = larger(finest, splat(power_of_two(-TARGET_BITS))), whole = splat(rounder(0))
    return Grids(
        multiply(step, whole),
        multiply(finest, whole),
        multiply(term, whole),
        step,
        divide(splat(1), step),
        counted,
    )


cdef inline Reals add_term(Sum* sum, const Grids* g, Reals weight, Reals x) noexcept nogil:
    """Add to the two parts of a sum, and return what the coarse one got."""
    cdef Reals value = snap(x, g.value), term = multiply(weight, value)
    cdef Reals rest = multiply(weight, snap(multiply(subtract(x, value), g.per_step), g.rest))
    if not g.counted:  # or they are on the grid already
        term, rest = snap(term, g.term), snap(rest, g.term)
    sum.coarse, sum.rest = add(sum.coarse, term), add(sum.rest, rest)
    return term


cdef inline Reals exact_sum(Layout* layout, const Sum* sum, const Grids* g) noexcept nogil:
    return add(summed(layout, sum.coarse), multiply(summed(layout, sum.rest), g.step))


cdef inline Moments lay_terms(
    Layout* layout,
    const Grids* g,
    const double* weights,
    double* plane,
    Py_ssize_t size,
    Reals weight,
    Reals low,
    Reals high,
    double* terms,
) noexcept nogil:
    """Scale the targets to [0, 1] and write their terms; for one node, each after its weight."""
    cdef Reals scale = larger(power_above(subtract(high, low)), splat(power_of_two(-1000)))
    cdef Reals shrink = divide(splat(1), scale), scaled, term
    cdef Sum sum = Sum(splat(0), splat(0))
    cdef Py_ssize_t i
    for i from 0 <= i < size by LANES:
        scaled = multiply(subtract(load(plane + i), low), shrink)
        term = add_term(&sum, g, load(weights + i), scaled)
        if Layout is OneNode:
            store_pairs(terms + 2 * i, load(weights + i), term)
        else:
            store(terms + i, term)
        store(plane + i, scaled)
    cdef Reals mass = exact_sum(layout, &sum, g)
    cdef Reals value = divide(add(multiply(low, weight), multiply(mass, scale)), weight)
    return Moments(
        scale, summed(layout, sum.coarse), divide(mass, weight), smaller(larger(value, low), high)
    )


cdef inline Reals variance(
    Layout* layout,
    const Grids* g,
    const double* weights,
    const double* plane,
    Py_ssize_t size,
    Reals weight,
    Reals mean,
) noexcept nogil:
    cdef Sum sum = Sum(splat(0), splat(0))
    cdef Reals residual
    cdef Py_ssize_t i
    for i from 0 <= i < size by LANES:
        residual = subtract(load(plane + i), mean)
        add_term(&sum, g, load(weights + i), multiply(residual, residual))
    return divide(exact_sum(layout, &sum, g), weight)
