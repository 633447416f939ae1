"""What the best subset of a column's levels would score if the column were noise.

Choosing among 2**k subsets finds gain in anything. Without this allowance, a column of many levels
would beat real features. docs/algorithm.md derives the formula.
"""

from libc.math cimport sqrt
from libc.stdint cimport int64_t

from sapwood._core._math cimport bit_length, power_of_two
from sapwood._core._targets cimport Targets


cdef inline double effective_rows(const Targets* t) noexcept nogil:
    """(sum of w)**2 / sum of w**2"""
    cdef int shift = max(0, bit_length(<int64_t>t.weight) - 31)
    cdef int64_t weight, squares = 0
    cdef Py_ssize_t i
    for i in range(t.n_rows):
        weight = <int64_t>t.weights[i] >> shift
        squares += weight * weight
    return t.weight * t.weight / (max(squares, 1) * power_of_two(2 * shift))


cdef inline double chance_score(const Targets* t, Py_ssize_t n_levels, double n_effective) noexcept nogil:
    cdef double crowding = <double>n_levels / t.n_rows
    cdef double freedom = (0.6366197723675814 + 0.3633802276324186 * crowding) * (n_levels - 2)
    return t.impurity * t.weight * t.score_per_gain * freedom / n_effective
