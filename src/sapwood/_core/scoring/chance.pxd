"""What the best subset of a column's levels would score if the column were noise.

Choosing among 2**k subsets finds gain in anything, so without this allowance a column of many
levels would beat real features. docs/algorithm.md gives the reasoning behind the formula.
"""

from libc.math cimport sqrt
from libc.stdint cimport int64_t

from sapwood._core._math cimport bit_length, power_of_two
from sapwood._core._simd cimport Real, like, minus, over, plus, times
from sapwood._core.scoring.targets cimport ABSOLUTE_ERROR, ENTROPY, GINI, Targets, Word


cdef struct Chance:
    double per_freedom  # the score of one degree of freedom
    double dimensions   # beyond the first, in which the levels' class shares can differ


cdef inline double effective_rows(
    const Word* weights, Py_ssize_t stride, Py_ssize_t count, bint are_whole, double total
) noexcept nogil:
    """(sum of w)**2 / sum of w**2"""
    cdef int shift = max(0, bit_length(<int64_t>total) - 31)
    cdef int64_t weight, squares = 0
    cdef Py_ssize_t i
    for i in range(count):
        weight = weights[i * stride].whole if are_whole else <int64_t>weights[i * stride].real
        weight >>= shift
        squares += weight * weight
    return total * total / (max(squares, 1) * power_of_two(2 * shift))


cdef inline Chance measure_chance(const Targets* t) noexcept nogil:
    cdef double unit = t.impurity, dimensions = 0, squares = 0, top = 0
    cdef Py_ssize_t c
    for c in range(t.n_classes):
        squares += t.shares[c].share * t.shares[c].share
        top = max(top, t.shares[c].share)
    if t.kind == ABSOLUTE_ERROR:
        unit *= 0.75
    elif t.kind == ENTROPY:
        unit, dimensions = t.n_outputs, t.n_outputs / squares - 2
    elif t.kind == GINI and t.n_outputs == 1 and t.n_classes > 2 and top < 0.999:
        # The most that two sides can gain, which is by setting the largest class apart.
        unit = top * (1 - top) + (squares - top * top) * top / (1 - top)
        dimensions = t.impurity / unit - 1
    cdef double n_rows
    if t.n_labels:
        n_rows = effective_rows(<const Word*>t.whole_weights, 1, t.n_rows, True, t.weight)
    else:
        n_rows = effective_rows(<const Word*>t.weights, 1, t.n_rows, False, t.weight)
    return Chance(unit * t.weight * t.score_per_gain / n_rows, max(dimensions, 0.0))


cdef inline double allowance_for(Chance chance, double n_levels, double n_rows) noexcept nogil:
    cdef double choice = 2 * sqrt((n_levels - 2) * chance.dimensions)
    return chance_score[double](chance.per_freedom, n_levels, n_rows, choice)


cdef inline Real chance_score(
    Real per_freedom, Real n_levels, Real n_rows, Real choice
) noexcept nogil:
    """`choice` is what the freedom to order the levels in other directions adds."""
    cdef double two_over_pi = 0.6366197723675814
    cdef Real captured = times(like(n_rows, 1 - two_over_pi), over(n_levels, n_rows))
    captured = plus(like(n_rows, two_over_pi), captured)
    return times(times(per_freedom, captured), plus(minus(n_levels, like(n_rows, 2)), choice))
