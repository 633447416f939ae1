"""The targets and weights of the node at hand, in a form whose sums are exact (grids.pxd).

Each row becomes a unit. For numbers it is the weight and the weighted target, in one stretch of
units for each output (numbers.pxd). For classes it is the weight and then the class of each output
(labels.pxd).
"""

from libc.stdint cimport int32_t, int64_t, uint32_t

from sapwood._core._bud cimport Measure, Range
from sapwood._core._memory cimport Buffer
from sapwood._core._node cimport Share
from sapwood._core._simd cimport first_lane, splat
from sapwood._core.scoring.grids cimport OneNode, Weighing, round_weights
from sapwood._core.scoring.keyed cimport Keyed


cdef enum:
    MAX_COUNTED_WEIGHT = 1 << 26  # beyond it, whole weights would leave the targets too few bits

cdef enum Impurity:
    SQUARED_ERROR
    POISSON
    ABSOLUTE_ERROR
    GINI
    ENTROPY

# Which of the criteria in criteria.pxd scores the node. Those from GINI_COUNTS on have whole units.
cdef enum Scorer:
    SQUARES
    MANY_SQUARES
    DEVIANCE
    MEDIANS
    GINI_COUNTS
    ENTROPY_COUNTS
    CLASSES


cdef union Word:
    double real
    int64_t whole


cdef struct Output:  # of a regression
    double low       # targets are shifted by this,
    double scale     # and divided by this power of two, to lie in [0, 1]; 0 if they are all equal
    double relative  # scale over the greatest scale among the outputs
    double sum       # of the weighted, scaled targets
    double impurity  # of the scaled targets


cdef struct Cell:
    int64_t weight
    int64_t sum


cdef struct Medians:  # one stretch of each array for each output
    Py_ssize_t size   # a power of two
    double sum_scale  # makes a weighted target whole
    uint32_t* places  # each row's place in the order of the targets
    double* targets   # scaled, in order
    Cell* all         # binary trees of 2 * size cells
    Cell* left
    Keyed* keyed


cdef struct EntropyTable:  # kept from tree to tree
    Buffer memory
    int64_t count
    int log_bits


cdef struct Targets:
    # Of the fit
    Impurity kind
    bint multiway
    Py_ssize_t n_outputs
    Py_ssize_t n_labels
    EntropyTable entropy_table

    # Of the tree
    Word* row_units          # by row, as reals: the weight, then each output's target or label
    bint counted             # the weights are small whole numbers, and need no grid
    bint has_tags
    Py_ssize_t tag_pitch     # words from one plane of them to the next
    int log_bits             # an entropy term is x * log2(x) * 2**log_bits
    const int64_t* entropy_terms  # for every weight up to the root's, or NULL

    # Of the node
    const uint32_t* rows
    const uint32_t* tags     # of the rows, or NULL
    Py_ssize_t n_rows
    double* weights
    double weight
    double weight_unit       # what a weight of 1 on the grid stands for
    Word* units
    Py_ssize_t stretch       # words from one numeric output's units to the next's
    Scorer scorer
    double impurity          # summed over outputs, in units of `impurity_unit`
    double impurity_unit
    double score_per_gain    # score = fall in `impurity` * weight * this

    Output* outputs
    double* values
    double* plane            # one output's targets
    double* left_sums
    Medians medians

    Py_ssize_t n_classes     # present in the node; units and the arrays below number only those
    uint32_t* classes        # of each row; with several outputs, its labels
    int64_t* whole_weights
    bint units_are_due       # they are made of the last two only when a scan needs them
    Share* shares
    int64_t* totals
    int64_t* left_totals
    int64_t* class_terms     # each class's left and right terms added
    int64_t terms            # summed over `totals`
    double square_scale      # keeps a sum of squares within 63 bits
    int64_t* label_totals    # all zero between nodes
    uint32_t* class_of_label


cdef inline double weigh_rows(
    Targets* t, Py_ssize_t n_rows, const double* weights, const int32_t* counts
) noexcept nogil:
    """Give the rows of a new tree their weights, and return the total. Either array may be NULL."""
    cdef Py_ssize_t row
    cdef double weight, sum = 0
    cdef bint whole = True
    for row in range(n_rows):
        weight = 1 if counts == NULL else counts[row]
        if weights != NULL:
            weight *= weights[row]
            whole = whole and weight <= MAX_COUNTED_WEIGHT and weight == <int64_t>weight
        t.row_units[row * (1 + t.n_outputs)].real, sum = weight, sum + weight
    t.counted = weights == NULL or whole and sum <= MAX_COUNTED_WEIGHT
    return sum


cdef inline double measure_row(Targets* t, size_t row) noexcept nogil:
    """Set the values or shares of a node of one row, and return its weight."""
    cdef const Word* unit = t.row_units + row * (1 + t.n_outputs)
    cdef Py_ssize_t k = 0
    while True:
        if t.n_labels:
            t.shares[k].share, t.shares[k].label, t.n_classes = 1, <int32_t>unit[1 + k].real, k + 1
        else:
            t.values[k] = unit[1 + k].real
        k += 1
        if k == t.n_outputs:
            return unit[0].real


cdef inline void settle_weights(Targets* t, double weight) noexcept nogil:
    """Finish the `weights` just gathered, whose sum in any order is `weight`."""
    cdef Weighing weighing
    t.weight, t.weight_unit = weight, 1
    if not t.counted:
        weighing = round_weights(<OneNode*>NULL, t.weights, t.n_rows, splat(t.n_rows))
        t.weight, t.weight_unit = first_lane(weighing.total), first_lane(weighing.unit)


cdef inline void clip(Targets* t, Range allowed, Measure* measure) noexcept nogil:
    """Hold the node's value, or its share of the second class, within the range."""
    if not t.n_labels:
        t.values[0] = min(max(t.values[0], allowed.lower), allowed.upper)
        return
    cdef Share last = t.shares[t.n_classes - 1]
    cdef double share = last.share * last.label
    cdef double held = min(max(share, allowed.lower), allowed.upper)
    if held != share:
        t.shares[0], t.shares[1], measure.n_shares = Share(1 - held, 0), Share(held, 1), 2
