"""Measures a classification node, and lays out its units.

Gini and entropy are both built on a sum over classes of one term of each class's weight: its
square, or x log2 x. Terms are whole numbers, so their sum can be updated a row at a time, exactly.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t

from sapwood._core._math cimport bit_length, exponent_above, log2, power_of_two
from sapwood._core._memory cimport reserve
from sapwood._core._simd cimport splat, store
from sapwood._core.scoring.targets cimport (
    CLASSES, ENTROPY_COUNTS, GINI, GINI_COUNTS, SQUARES, EntropyTable, Output, Targets, Word,
    settle_weights,
)


cdef inline int64_t entropy_term(const Targets* t, int64_t weight) noexcept nogil:
    cdef double scaled_log = log2(max(<double>weight, 1.0)) * power_of_two(t.log_bits)
    if t.counted:  # rounding only the logarithm keeps term(2x) = 2 term(x) + 2x, and so ties
        return weight * <int64_t>(scaled_log + 0.5)
    return <int64_t>(weight * scaled_log)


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
        (<int64_t*>table.memory.data)[table.count] = entropy_term(t, table.count)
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
    return entropy_term(t, weight)


cdef inline void sum_terms(Targets* t) noexcept nogil:
    cdef Py_ssize_t c
    t.terms = 0
    for c in range(t.n_classes):
        t.terms += term_of(t, t.totals[c])


cdef inline bint measure_classes(Targets* t) noexcept nogil:
    """Set the node's weight, shares and impurity, and return whether it is pure."""
    cdef Py_ssize_t c
    cdef double share
    t.impurity, t.impurity_unit = 0, 1
    count_classes(t)
    if t.n_classes == t.n_outputs:
        return True

    for c in range(t.n_classes):
        share = t.shares[c].share
        t.impurity += share * (1 - share) if t.kind == GINI else -share * log2(share)
    number_classes(t)
    t.reals_are_due = t.kind == GINI and t.n_classes == 2 and t.n_outputs == 1 and not t.multiway
    if t.reals_are_due:  # their gini is twice the variance of "is the second", which scans faster
        t.outputs[0] = Output(0, 1, 1, t.totals[1], 0)
        t.units, t.scorer, t.score_per_gain = t.real_units, SQUARES, t.weight / 2
    else:
        choose_class_scorer(t)
    return False


cdef inline void count_classes(Targets* t) noexcept nogil:
    """Write units of weights and labels, and list the classes that are present."""
    cdef Py_ssize_t i, n_classes = 0
    cdef int32_t label
    if not t.counted:
        for i in range(t.n_rows):
            t.weights[i] = t.row_units[t.rows[i] * (1 + t.n_outputs)].real
        store(t.weights + t.n_rows, splat(0))
        settle_weights(t, 0)
    if t.counted and t.n_outputs == 1:  # with constants, this call compiles to a far tighter loop
        gather_labels(t, True, 1)
    else:
        gather_labels(t, t.counted, t.n_outputs)
    for label in range(t.n_labels):
        t.class_of_label[label], t.shares[n_classes].label = n_classes, label
        t.totals[n_classes], t.label_totals[label] = t.label_totals[label], 0
        n_classes += t.totals[n_classes] != 0
    t.n_classes = n_classes
    for i in range(n_classes):
        t.shares[i].share = t.totals[i] / t.weight


cdef inline void gather_labels(Targets* t, bint counted, Py_ssize_t n_outputs) noexcept nogil:
    cdef const uint32_t* rows = t.rows
    cdef const Word* row_units = t.row_units
    cdef const Word* source
    cdef Word* unit = t.class_units
    cdef int64_t* label_totals = t.label_totals
    cdef int64_t weight, label, sum = 0
    cdef Py_ssize_t i, k
    for i in range(t.n_rows):
        source = row_units + rows[i] * (1 + n_outputs)
        unit[0].whole = weight = <int64_t>(source[0].real if counted else t.weights[i])
        sum += weight
        for k in range(1, 1 + n_outputs):
            unit[k].whole = label = source[k].whole
            label_totals[label] += weight
        unit += 1 + n_outputs
    if counted:
        t.weight, t.weight_unit = sum, 1


cdef inline void number_classes(Targets* t) noexcept nogil:
    """Replace the units' labels by their places among the classes that are present."""
    cdef Py_ssize_t i, k, stride = 1 + t.n_outputs
    cdef Word* units = t.class_units
    if t.shares[t.n_classes - 1].label >= t.n_classes:
        for k in range(1, stride):
            for i in range(t.n_rows):
                units[i * stride + k].whole = t.class_of_label[units[i * stride + k].whole]


cdef inline void make_units(Targets* t) noexcept nogil:
    """Call before reading `units`."""
    cdef const Word* source = t.class_units
    cdef double* units = <double*>t.units
    cdef Py_ssize_t i
    if t.reals_are_due:
        for i in range(t.n_rows):
            units[2 * i] = source[2 * i].whole
            units[2 * i + 1] = source[2 * i].whole * source[2 * i + 1].whole
        t.reals_are_due = False


cdef inline void choose_class_scorer(Targets* t) noexcept nogil:
    cdef int excess_bits = 2 * bit_length(<int64_t>t.weight) + bit_length(t.n_outputs - 1) - 62
    t.square_scale = power_of_two(-max(excess_bits, 0))
    t.score_per_gain = t.square_scale if t.kind == GINI else power_of_two(t.log_bits)
    t.units, t.scorer = t.class_units, CLASSES
    if t.kind == GINI and excess_bits <= -10:  # the terms fit a float64
        t.scorer = GINI_COUNTS
    elif t.n_outputs == 1 and t.entropy_terms != NULL:
        t.scorer = ENTROPY_COUNTS
    sum_terms(t)
