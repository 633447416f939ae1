"""The criteria, as steps of a sweep: start, move a unit to the left side, score the cut.

A score is the fall in impurity times a factor that is the same for all of a node's cuts. It is one
float64 expression of exact sums, and is symmetric in the two sides.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memset

from sapwood._core._math cimport LN2, log2
from sapwood._core._simd cimport Real, minus, over, plus, times
from sapwood._core.scoring.classes cimport term_of
from sapwood._core.scoring.medians cimport absolute_error, add_row, cell_of, median
from sapwood._core.scoring.targets cimport GINI, POISSON, Cell, Output, Targets, Word


# Each criterion's running sums; those that are arrays live in Targets. `bar` is the score that a
# cut must reach to matter, in whatever form `may_reach` needs it.

cdef struct Squares:  # squared error of one output, and gini of two classes
    double weight
    double sum
    double bar

cdef struct Sums:  # Poisson deviance, and squared error of several outputs
    double weight
    double sum  # of the first output
    double bar

cdef struct Deviations:  # absolute error
    double weight
    double bar
    double ceiling  # the score is at most this

cdef struct GiniCounts:  # squares that need no scaling
    int64_t weight
    int64_t left_terms
    int64_t right_terms
    double bar

cdef struct EntropyCounts:  # one output, and a table of terms
    int64_t weight
    int64_t terms
    double bar

cdef struct Classes:  # either, with any weights and outputs
    int64_t weight
    int64_t left_terms
    int64_t right_terms
    double bar

ctypedef fused Criterion:
    Squares
    Sums
    Deviations
    GiniCounts
    EntropyCounts
    Classes


cdef inline void start(Criterion* left, const Targets* t) noexcept nogil:
    """Put every row on the right."""
    cdef Py_ssize_t c
    left.weight = 0
    if Criterion is Squares:
        left.sum = 0
    elif Criterion is Sums:
        left.sum = 0
        for c in range(1, t.n_outputs):
            t.left_sums[c] = 0
    elif Criterion is Deviations:
        memset(t.medians.left, 0, 2 * t.n_outputs * t.medians.size * sizeof(Cell))
        left.ceiling = INFINITY
    else:
        memset(t.left_totals, 0, t.n_classes * sizeof(int64_t))
        if Criterion is EntropyCounts:
            left.terms = t.terms
        else:
            left.left_terms, left.right_terms = 0, t.terms
        if Criterion is Classes:
            for c in range(t.n_classes):
                t.class_terms[2 * c], t.class_terms[2 * c + 1] = 0, term_of(t, t.totals[c])


cdef inline void move_left(
    Criterion* left, const Targets* t, const Word* units, size_t index
) noexcept nogil:
    cdef const Word* unit = units + 2 * index
    cdef const int64_t* terms = t.entropy_terms
    cdef int64_t weight, on_left, on_right
    cdef Py_ssize_t k
    if Criterion is Squares:
        left.weight += unit[0].real
        left.sum += unit[1].real
    elif Criterion is Sums:
        left.weight += unit[0].real
        left.sum += unit[1].real
        for k in range(1, t.n_outputs):
            t.left_sums[k] += unit[k * t.stretch + 1].real
    elif Criterion is Deviations:
        left.weight += unit[0].real
        left.ceiling += unit[0].real * t.n_outputs  # no target is further than 1 from a median
        for k in range(t.n_outputs):
            if t.outputs[k].scale:
                add_row(t, k, t.medians.left + 2 * k * t.medians.size, index)
    elif Criterion is Classes:
        unit = units + (1 + t.n_outputs) * index
        left.weight += unit[0].whole
        for k in range(1, 1 + t.n_outputs):
            set_left_total(left, t, unit[k].whole, t.left_totals[unit[k].whole] + unit[0].whole)
    elif Criterion is GiniCounts:
        count_left(left, t, units + (1 + t.n_outputs) * index, t.n_outputs)
    else:
        weight, k = unit[0].whole, unit[1].whole
        on_left = t.left_totals[k]
        on_right = t.totals[k] - on_left
        t.left_totals[k] = on_left + weight
        left.weight += weight
        left.terms += terms[on_left + weight] - terms[on_left]
        left.terms += terms[on_right - weight] - terms[on_right]


cdef inline void count_left(
    GiniCounts* left, const Targets* t, const Word* unit, Py_ssize_t n_outputs
) noexcept nogil:
    cdef int64_t weight = unit[0].whole, c, on_left, growth
    cdef Py_ssize_t k
    left.weight += weight
    for k in range(1, 1 + n_outputs):
        c = unit[k].whole
        on_left = t.left_totals[c]
        t.left_totals[c], growth = on_left + weight, 2 * on_left + weight
        left.left_terms += weight * growth
        left.right_terms += weight * (growth - 2 * t.totals[c])


cdef inline void set_left_total(
    Classes* left, const Targets* t, Py_ssize_t c, int64_t weight
) noexcept nogil:
    t.left_totals[c] = weight
    set_terms(left, t, c, term_of(t, weight), term_of(t, t.totals[c] - weight))


cdef inline void set_terms(
    Classes* left, const Targets* t, Py_ssize_t c, int64_t on_left, int64_t on_right
) noexcept nogil:
    left.left_terms += on_left - t.class_terms[2 * c]
    left.right_terms += on_right - t.class_terms[2 * c + 1]
    t.class_terms[2 * c], t.class_terms[2 * c + 1] = on_left, on_right


cdef inline void swap_sides(Criterion* left, const Targets* t) noexcept nogil:
    cdef Py_ssize_t i
    if Criterion is Squares:
        left.weight, left.sum = t.weight - left.weight, t.outputs[0].sum - left.sum
    elif Criterion is Sums:
        left.weight, left.sum = t.weight - left.weight, t.outputs[0].sum - left.sum
        for i in range(1, t.n_outputs):
            t.left_sums[i] = t.outputs[i].sum - t.left_sums[i]
    elif Criterion is Deviations:
        left.weight = t.weight - left.weight
        for i in range(2 * t.n_outputs * t.medians.size):
            t.medians.left[i] = cell_of(t.medians.all, t.medians.left, i)
    else:
        left.weight = <int64_t>t.weight - left.weight
        for i in range(t.n_classes):
            if Criterion is Classes:
                set_left_total(left, t, i, t.totals[i] - t.left_totals[i])
            else:
                t.left_totals[i] = t.totals[i] - t.left_totals[i]
        if Criterion is GiniCounts:
            left.left_terms, left.right_terms = left.right_terms, left.left_terms


cdef inline Real separation(Real left_weight, Real left_sum, Real weight, Real sum) noexcept nogil:
    """The node's weight W times the fall in its sum of squared errors.

    The fall is WL WR / W times the squared difference of the means SL / WL and SR / WR.
    """
    cdef Real right_weight = minus(weight, left_weight)
    cdef Real d = minus(times(left_sum, right_weight), times(minus(sum, left_sum), left_weight))
    return over(times(d, d), times(left_weight, right_weight))


cdef inline double poisson_gain(
    const Output* output, double left_weight, double left_sum, double weight
) noexcept nogil:
    """The sum over both sides of sum(y) ln(side's mean / node's mean). No mean may be zero."""
    cdef double offset = output.low / output.scale, right_weight = weight - left_weight
    cdef double mean = output.sum / weight + offset
    cdef double on_left = left_sum + offset * left_weight
    cdef double on_right = output.sum - left_sum + offset * right_weight
    if on_left < 1e-200 or on_right < 1e-200:
        return -INFINITY
    return LN2 * (
        on_left * log2(on_left / (left_weight * mean))
        + on_right * log2(on_right / (right_weight * mean))
    )


cdef inline Real purity(
    Real left_weight, Real left_terms, Real right_terms, Real weight
) noexcept nogil:
    """Both sides' weights times their sums of squared class shares.

    It is one division of whole numbers, so cuts that tie on paper tie here.
    """
    cdef Real right_weight = minus(weight, left_weight)
    cdef Real crossed = plus(times(left_terms, right_weight), times(right_terms, left_weight))
    return over(crossed, times(left_weight, right_weight))


cdef inline double gini_gain(
    const Targets* t, double left_weight, double left_terms, double right_terms
) noexcept nogil:
    return purity(left_weight, left_terms, right_terms, t.weight) - t.terms / t.weight


cdef inline double entropy_gain(
    const Targets* t, int64_t rise, int64_t side_terms, int64_t node_term
) noexcept nogil:
    """`rise` is the terms of the sides' classes less those of the node's."""
    return rise + t.n_outputs * (node_term - side_terms)


cdef inline void set_bar(Criterion* left, const Targets* t, double score) noexcept nogil:
    """The bar is set a little low, so that rounding in `may_reach` cannot hide a cut."""
    cdef const Output* output = &t.outputs[0]
    if Criterion is GiniCounts:
        left.bar = (score + t.terms / t.weight) * (1 - 1e-12)
    elif Criterion is Squares:
        left.bar = score * (1 - 1e-12)
    elif Criterion is Sums:
        left.bar = -INFINITY
        if t.n_outputs == 1 and output.low < 100 * output.scale:
            # Poisson's gain is at most the chi-squared of the two sides' sums.
            left.bar = score - 1e-12 * t.weight
            left.bar *= output.sum + output.low / output.scale * t.weight
    else:
        left.bar = score - 1e-12 * t.weight * t.n_outputs * t.score_per_gain


cdef inline bint may_reach(
    const Criterion* left, const Targets* t, int64_t node_term
) noexcept nogil:
    """A test that is cheaper than the score, and false for most cuts that score below the bar."""
    cdef double d, weight = left.weight, right_weight = t.weight - weight
    if Criterion is Squares or Criterion is Sums:
        d = left.sum * right_weight - (t.outputs[0].sum - left.sum) * weight
        return d * d >= left.bar * (weight * right_weight)
    elif Criterion is GiniCounts:
        d = left.left_terms * right_weight + left.right_terms * weight
        return d >= left.bar * (weight * right_weight)
    elif Criterion is EntropyCounts:
        return score(left, t, node_term) >= left.bar
    elif Criterion is Deviations:
        return left.ceiling >= left.bar
    else:
        return True


cdef inline double score(const Criterion* left, const Targets* t, int64_t node_term) noexcept nogil:
    """The score of a cut with rows on both sides. `node_term` is the term of the node's weight."""
    cdef double result = 0, gain, sum
    cdef const Output* output
    cdef const Cell* cells
    cdef Py_ssize_t k
    cdef int64_t side_terms
    if Criterion is Squares:
        return separation(left.weight, left.sum, t.weight, t.outputs[0].sum)
    elif Criterion is GiniCounts:
        return gini_gain(t, left.weight, left.left_terms, left.right_terms)
    elif Criterion is EntropyCounts:
        side_terms = t.entropy_terms[left.weight] + t.entropy_terms[<int64_t>t.weight - left.weight]
        return entropy_gain(t, left.terms - t.terms, side_terms, node_term)
    elif Criterion is Classes:
        if t.kind == GINI:
            return gini_gain(t, left.weight, left.left_terms, left.right_terms)
        side_terms = term_of(t, left.weight) + term_of(t, <int64_t>t.weight - left.weight)
        return entropy_gain(t, left.left_terms + left.right_terms - t.terms, side_terms, node_term)
    else:
        for k in range(t.n_outputs):
            output = &t.outputs[k]
            if output.relative == 0:
                continue
            if Criterion is Deviations:
                cells = t.medians.left + 2 * k * t.medians.size
                gain = output.impurity * t.weight - (
                    absolute_error(t, k, cells, NULL)
                    + absolute_error(t, k, t.medians.all + 2 * k * t.medians.size, cells)
                )
            else:
                sum = t.left_sums[k] if k else left.sum
                if t.kind == POISSON:
                    gain = poisson_gain(output, left.weight, sum, t.weight)
                else:
                    gain = output.relative * separation(left.weight, sum, t.weight, output.sum)
            result += output.relative * gain
        return result


cdef inline (double, double) predictions(const Criterion* left, const Targets* t) noexcept nogil:
    """The two sides' values, or shares of the second class, where there is one output."""
    cdef const Output* output = &t.outputs[0]
    cdef double right_weight = t.weight - left.weight, on_left, on_right
    if Criterion is GiniCounts or Criterion is EntropyCounts or Criterion is Classes:
        on_left, on_right = t.left_totals[1], t.totals[1] - t.left_totals[1]
        return on_left / left.weight, on_right / right_weight
    else:
        if Criterion is Deviations:
            on_left = median(&t.medians, t.medians.left, NULL)
            on_right = median(&t.medians, t.medians.all, t.medians.left)
        else:
            on_left, on_right = left.sum / left.weight, (output.sum - left.sum) / right_weight
        return output.low + on_left * output.scale, output.low + on_right * output.scale
