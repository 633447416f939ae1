"""Reads a classification node's labels and weights, counts its classes, and lays out its units.

A *tag* is a row's whole weight above its label, in one word. Where a tree has tags they travel with
the rows (planes.pxd); otherwise each node gathers its labels.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from sapwood._core._math cimport bit_length
from sapwood._core._simd cimport (
    LANES, LOW_BITS, TOP_BIT, WORDS, Words, add_words, and_words, keep_equal, load_words, look_up,
    shift_right, splat, splat_word, store, store_words, sum_words,
)
from sapwood._core.scoring.targets cimport SQUARES, Targets, Word, settle_weights


cdef inline bint make_tags(
    Targets* t, Py_ssize_t n_rows, double root_weight, uint32_t* tags
) noexcept nogil:
    """Return whether the tree can have them."""
    cdef int label_bits = bit_length(t.n_labels - 1)
    cdef const Word* units = t.row_units
    cdef uint64_t tag, all_bits = 0
    cdef Py_ssize_t row
    if not t.counted or root_weight >= TOP_BIT:
        return False
    for row in range(n_rows):
        tag = <int64_t>units[2 * row].real << label_bits | <int64_t>units[2 * row + 1].real
        tags[row], all_bits = tag, all_bits | tag
    return all_bits < TOP_BIT


cdef inline void count_classes(Targets* t) noexcept nogil:
    """Set the rows' weights and labels, and list the classes that are present."""
    cdef Py_ssize_t i, n_classes = 0
    cdef int32_t label
    cdef int64_t weight = 0
    if t.tags != NULL:
        read_tags(t)
    else:
        gather_labels(t)
    for label in range(t.n_labels):
        t.class_of_label[label], t.shares[n_classes].label = n_classes, label
        t.totals[n_classes], t.label_totals[label] = t.label_totals[label], 0
        weight += t.totals[n_classes]
        n_classes += t.totals[n_classes] != 0
    t.n_classes = n_classes
    if t.counted:
        t.weight, t.weight_unit = <double>weight / t.n_outputs, 1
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
    if 4 * t.n_labels <= t.n_rows and t.n_labels <= WORDS:
        sum_by_key(t, labels, t.n_labels, t.label_totals)
    else:
        for i in range(t.n_rows):
            t.label_totals[labels[i]] += weights[i]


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
    cdef const Word* unit
    cdef uint32_t* labels = t.classes
    cdef int64_t* totals = t.label_totals
    cdef int64_t weight, label
    cdef Py_ssize_t i, k, n = t.n_rows, n_outputs = t.n_outputs
    cdef bint counted = t.counted
    if not counted:
        for i in range(n):
            t.weights[i] = row_units[rows[i] * (1 + n_outputs)].real
        store(t.weights + n, splat(0))
        settle_weights(t, 0)
    for i in range(n):
        unit = row_units + rows[i] * (1 + n_outputs)
        t.whole_weights[i] = weight = <int64_t>(unit[0].real if counted else t.weights[i])
        for k in range(n_outputs):
            labels[i * n_outputs + k] = label = <int64_t>unit[1 + k].real
            totals[label] += weight


cdef inline void number_classes(Targets* t) noexcept nogil:
    """Replace one output's labels by their places among the classes that are present."""
    cdef uint32_t* classes = t.classes
    cdef Py_ssize_t i, count = t.n_rows
    if t.n_outputs == 1 and t.shares[t.n_classes - 1].label >= t.n_classes:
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
        for i from 0 <= i < n by LANES:  # in this form the compiler makes vectors of it
            for j in range(i, i + LANES):
                units[2 * j].real = weights[j]
                units[2 * j + 1].real = weights[j] & -<int64_t>classes[j]
    elif t.n_outputs == 1:
        for i from 0 <= i < n by LANES:
            for j in range(i, i + LANES):
                units[2 * j].whole, units[2 * j + 1].whole = weights[j], classes[j]
    else:
        for i in range(n):
            units[i * stride].whole = weights[i]
            for k in range(t.n_outputs):
                units[i * stride + 1 + k].whole = t.class_of_label[classes[i * t.n_outputs + k]]
