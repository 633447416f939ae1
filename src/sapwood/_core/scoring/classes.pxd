"""Measures a classification node, and lays out its units.

Gini and entropy are both built on a sum over classes of one term of each class's weight: its
square, or x log2 x. Terms are whole numbers, so their sum can be updated a row at a time, exactly.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from sapwood._core._math cimport bit_length, exponent_above, log2, power_of_two
from sapwood._core._memory cimport reserve
from sapwood._core._simd cimport (
    LANES, LOW_BITS, TOP_BIT, WORDS, Words, add_words, and_words, keep_equal, load_words, look_up,
    shift_right, splat, splat_word, store, store_words, sum_words,
)
from sapwood._core.scoring.targets cimport (
    CLASSES, ENTROPY_COUNTS, GINI, GINI_COUNTS, SQUARES, EntropyTable, Impurity, Output, Targets,
    Word, settle_weights,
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


cdef inline bint make_tags(Targets* t, Py_ssize_t n_rows, uint32_t* tags) noexcept nogil:
    """Put each row's whole weight and its one label in a word, and return whether they all fit."""
    cdef int label_bits = bit_length(t.n_labels - 1)
    cdef const Word* units = t.row_units
    cdef uint64_t tag, all_bits = 0
    cdef Py_ssize_t row
    for row in range(n_rows if t.counted else 0):
        tag = <int64_t>units[2 * row].real << label_bits | <int64_t>units[2 * row + 1].real
        tags[row], all_bits = tag, all_bits | tag
    return t.counted and all_bits < TOP_BIT


cdef inline void count_classes(Targets* t) noexcept nogil:
    """Set the rows' weights and labels, and list the classes that are present."""
    cdef Py_ssize_t i, n_classes = 0
    cdef int32_t label
    cdef int64_t weight = 0
    if t.tags != NULL:
        read_tags(t)
    else:
        gather_labels(t)
    if t.tags != NULL and 4 * t.n_labels <= t.n_rows and t.n_labels <= WORDS:
        sum_by_key(t, t.classes, t.n_labels, t.label_totals)
    else:
        total_labels(t)
    for label in range(t.n_labels):
        t.class_of_label[label], t.shares[n_classes].label = n_classes, label
        t.totals[n_classes], t.label_totals[label] = t.label_totals[label], 0
        weight += t.totals[n_classes]
        n_classes += t.totals[n_classes] != 0
    t.n_classes = n_classes
    if t.counted:
        t.weight, t.weight_unit = weight // t.n_outputs, 1
    for i in range(n_classes):
        t.shares[i].share = t.totals[i] / t.weight


cdef inline void read_tags(Targets* t) noexcept nogil:
    cdef int label_bits = bit_length(t.n_labels - 1)
    cdef const uint32_t* tags = t.tags
    cdef uint32_t* labels = t.classes
    cdef int64_t* weights = t.whole_weights
    cdef Py_ssize_t i, j
    for i from 0 <= i < t.n_rows by WORDS:
        store_words(labels + i, and_words(load_words(tags + i), splat_word((1u << label_bits) - 1)))
        for j in range(WORDS):
            weights[i + j] = tags[i + j] >> label_bits


cdef inline void sum_by_key(
    const Targets* t, uint32_t* keys, Py_ssize_t n_keys, int64_t* sums
) noexcept nogil:
    """Sum the tags' weights by their rows' keys, two keys in each pass."""
    cdef int label_bits = bit_length(t.n_labels - 1)
    cdef const uint32_t* tags = t.tags
    cdef Py_ssize_t i, key, n = t.n_rows
    cdef Words weights, block, first, second
    store_words(keys + n, splat_word(LOW_BITS))
    for key from 0 <= key < n_keys by 2:
        first = second = splat_word(0)
        for i from 0 <= i < n by WORDS:
            block, weights = load_words(keys + i), shift_right(load_words(tags + i), label_bits)
            first = add_words(first, keep_equal(block, splat_word(key), weights))
            second = add_words(second, keep_equal(block, splat_word(key + 1), weights))
        sums[key], sums[key + 1] = sum_words(first), sum_words(second)


cdef inline void gather_labels(Targets* t) noexcept nogil:
    cdef const uint32_t* rows = t.rows
    cdef const Word* row_units = t.row_units
    cdef double* weights = t.weights
    cdef uint32_t* labels = t.classes
    cdef Py_ssize_t i, k, n = t.n_rows, n_outputs = t.n_outputs
    for i in range(n):
        weights[i] = row_units[rows[i] * (1 + n_outputs)].real
    for k in range(n_outputs):
        for i in range(n):
            labels[k * n + i] = <int32_t>row_units[rows[i] * (1 + n_outputs) + 1 + k].real
    store(weights + n, splat(0))
    settle_weights(t, 0)
    for i in range(n):
        t.whole_weights[i] = <int64_t>weights[i]


cdef inline void total_labels(Targets* t) noexcept nogil:
    cdef const uint32_t* labels = t.classes
    cdef const int64_t* weights = t.whole_weights
    cdef int64_t* totals = t.label_totals
    cdef Py_ssize_t i, k, n = t.n_rows
    for k in range(t.n_outputs):
        for i in range(n):
            totals[labels[k * n + i]] += weights[i]


cdef inline void number_classes(Targets* t) noexcept nogil:
    """Replace the labels by their places among the classes that are present."""
    cdef uint32_t* classes = t.classes
    cdef Py_ssize_t i, count = t.n_rows * t.n_outputs
    if t.shares[t.n_classes - 1].label >= t.n_classes:
        store_words(classes + count, splat_word(0))
        for i from 0 <= i < count by WORDS:
            store_words(classes + i, look_up(t.class_of_label, t.n_labels, load_words(classes + i)))


cdef inline void make_units(Targets* t) noexcept nogil:
    """Call before reading `units`."""
    cdef const int64_t* weights = t.whole_weights
    cdef const uint32_t* classes = t.classes
    cdef Word* units = t.units
    cdef Py_ssize_t i, j, k, n = t.n_rows, stride = 1 + t.n_outputs
    if not t.units_are_due:
        return
    t.units_are_due = False
    if t.scorer == SQUARES:
        for i from 0 <= i < n by LANES:
            for j in range(i, i + LANES):
                units[2 * j].real, units[2 * j + 1].real = weights[j], weights[j] & -<int64_t>classes[j]
    elif t.n_outputs == 1:
        for i from 0 <= i < n by LANES:
            for j in range(i, i + LANES):
                units[2 * j].whole, units[2 * j + 1].whole = weights[j], classes[j]
    else:
        for i in range(n):
            units[i * stride].whole = weights[i]
            for k in range(t.n_outputs):
                units[i * stride + 1 + k].whole = classes[k * n + i]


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
