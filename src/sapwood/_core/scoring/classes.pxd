"""Measures a classification node.

Gini and entropy are both built on a sum over classes of one term of each class's weight: its
square, or x log2 x. Terms are whole numbers, so their sum can be updated a row at a time, exactly.
"""

from libc.stdint cimport int64_t

from sapwood._core._math cimport bit_length, exponent_above, log2, power_of_two
from sapwood._core._memory cimport reserve
from sapwood._core.scoring.labels cimport count_classes, number_classes
from sapwood._core.scoring.targets cimport (
    CLASSES, ENTROPY_COUNTS, GINI, GINI_COUNTS, SQUARES, EntropyTable, Impurity, Output, Targets,
)


cdef inline int64_t entropy_term(int64_t weight, int log_bits, bint counted) noexcept nogil:
    cdef double scaled_log = log2(<double>max(weight, 1)) * power_of_two(log_bits)
    if counted:  # rounding only the logarithm keeps term(2x) = 2 term(x) + 2x, and so ties
        return weight * <int64_t>(scaled_log + 0.5)
    return <int64_t>(weight * scaled_log)


cdef inline void to_entropy_terms(const Targets* t, int64_t* weights, size_t count) noexcept nogil:
    """For a tree that is not counted. The compiler makes vectors of this loop."""
    cdef int log_bits = t.log_bits
    cdef size_t i
    for i in range(count):
        weights[i] = entropy_term(weights[i], log_bits, False)


cdef inline int prepare_entropy(Targets* t, double root_weight, Py_ssize_t n_rows) except -1 nogil:
    """Choose the scale of a tree's terms, and tabulate them unless the weights dwarf the rows."""
    cdef EntropyTable* table = &t.entropy_table
    t.log_bits = min(57 - exponent_above(root_weight), 47) if t.counted else 5
    t.log_bits -= bit_length(t.n_outputs - 1)
    t.entropy_terms = NULL
    if not t.counted or root_weight > 16 * n_rows:
        return 0
    if table.log_bits != t.log_bits:
        table.count, table.log_bits = 0, t.log_bits
    reserve(&table.memory, (<size_t>root_weight + 1) * sizeof(int64_t))
    while table.count <= root_weight:
        (<int64_t*>table.memory.data)[table.count] = entropy_term(table.count, t.log_bits, True)
        table.count += 1
    t.entropy_terms = <int64_t*>table.memory.data
    return 0


cdef inline int64_t term_of(const Targets* t, int64_t weight) noexcept nogil:
    if t.kind == GINI:
        if t.square_scale == 1:
            return weight * weight
        return <int64_t>(<double>weight * <double>weight * t.square_scale)
    if t.entropy_terms != NULL:
        return t.entropy_terms[weight]
    return entropy_term(weight, t.log_bits, t.counted)


cdef inline void sum_terms(Targets* t) noexcept nogil:
    cdef Py_ssize_t c
    t.terms = 0
    for c in range(t.n_classes):
        t.terms += term_of(t, t.totals[c])


cdef inline double impurity_term(Impurity kind, double share) noexcept nogil:
    return share * (1 - share) if kind == GINI else -share * log2(share)


cdef inline bint measure_classes(Targets* t) noexcept nogil:
    """Set the node's weight, shares and impurity, and return whether it is pure."""
    cdef Py_ssize_t c
    t.impurity, t.impurity_unit = 0, 1
    count_classes(t)
    if t.n_classes == t.n_outputs:
        return True

    for c in range(t.n_classes):
        t.impurity += impurity_term(t.kind, t.shares[c].share)
    number_classes(t)
    t.units_are_due = True
    if t.kind == GINI and t.n_classes == 2 and t.n_outputs == 1 and not t.multiway:
        # Their gini is twice the variance of "is the second", which scans faster.
        t.outputs[0] = Output(0, 1, 1, t.totals[1], 0)
        t.scorer, t.score_per_gain = SQUARES, t.weight / 2
    else:
        choose_class_scorer(t)
    return False


cdef inline void choose_class_scorer(Targets* t) noexcept nogil:
    cdef int excess_bits = 2 * bit_length(<int64_t>t.weight) + bit_length(t.n_outputs - 1) - 62
    t.square_scale = power_of_two(-max(excess_bits, 0))
    t.score_per_gain = t.square_scale if t.kind == GINI else power_of_two(t.log_bits)
    t.scorer = CLASSES
    if t.kind == GINI and excess_bits <= -10:  # the terms fit a float64
        t.scorer = GINI_COUNTS
    elif t.n_outputs == 1 and t.entropy_terms != NULL:
        t.scorer = ENTROPY_COUNTS
    sum_terms(t)
