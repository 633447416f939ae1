"""Measures a regression node, and lays out its units."""

from libc.stdint cimport uint32_t

from sapwood._core._math cimport LN2, exponent_above, log2, power_of_two
from sapwood._core._simd cimport (
    LANES, Reals, add, choose, first_lane, first_lanes, greatest, larger, least, load, load_cells,
    load_halves, load_rows, load_wholes, multiply, smaller, splat, store, total,
)
from sapwood._core.scoring.grids cimport (
    Grids, Moments, OneNode, Sum, add_term, exact_sum, grids_for, lay_terms, variance,
)
from sapwood._core.scoring.medians cimport measure_medians
from sapwood._core.scoring.targets cimport (
    ABSOLUTE_ERROR, DEVIANCE, MANY_SQUARES, MEDIANS, POISSON, SQUARED_ERROR, SQUARES, Output,
    Targets, Word, settle_weights,
)

cdef enum:
    NUMBER_TAGS = 3


cdef inline bint measure_numbers(Targets* t) noexcept nogil:
    """Set the node's weight, values and impurity, and return whether it is pure."""
    cdef Py_ssize_t k
    cdef double scale = 0
    cdef Output* output
    t.impurity = t.impurity_unit = 0
    t.stretch = 2 * LANES * (t.n_rows // LANES + 1)
    for k in range(t.n_outputs):
        measure_output(t, k)
        scale = max(scale, t.outputs[k].scale)
    if scale == 0:
        return True

    cdef bint squared = t.kind == SQUARED_ERROR
    for k in range(t.n_outputs):
        output = &t.outputs[k]
        output.relative = output.scale / scale
        t.impurity += output.impurity * output.relative * (output.relative if squared else 1)
    t.impurity_unit = scale * scale if squared else scale
    t.score_per_gain = t.weight if squared else 1
    if squared:
        t.scorer = SQUARES if t.n_outputs == 1 else MANY_SQUARES
    else:
        t.scorer = MEDIANS if t.kind == ABSOLUTE_ERROR else DEVIANCE
    return False


cdef inline void measure_output(Targets* t, Py_ssize_t k) noexcept nogil:
    cdef Output* output = &t.outputs[k]
    cdef double low, high
    low, high = gather_targets(t, k)
    output.low, output.scale, output.impurity, t.values[k] = low, 0, 0, low
    if low == high and t.n_outputs == 1:
        return

    cdef Reals weight = splat(t.weight)
    cdef Grids grids = grids_for(weight, t.counted)
    cdef double* units = <double*>t.units + k * t.stretch
    cdef Moments moments = lay_terms(
        <OneNode*>NULL, &grids, t.weights, t.plane, t.n_rows, weight, splat(low), splat(high), units
    )
    output.sum = first_lane(moments.sum)
    if low == high:
        return
    output.scale, t.values[k] = first_lane(moments.scale), first_lane(moments.value)
    if t.kind == SQUARED_ERROR:
        output.impurity = first_lane(
            variance(<OneNode*>NULL, &grids, t.weights, t.plane, t.n_rows, weight, moments.mean)
        )
    elif t.kind == POISSON:
        output.impurity = half_deviance(t, &grids, low / output.scale, first_lane(moments.mean))
    else:
        measure_medians(t, k, first_lane(grids.value))


cdef inline (double, double) gather_targets(Targets* t, Py_ssize_t k) noexcept nogil:
    """Fill `weights` and the plane, and return the range of the targets."""
    cdef const char* first = <const char*>t.row_units
    cdef const uint32_t* rows = t.rows
    cdef const uint32_t* tags = t.tags
    cdef double* plane = t.plane
    cdef double* weights = t.weights
    cdef Py_ssize_t i, n = t.n_rows, pitch = t.tag_pitch
    cdef Py_ssize_t stride = (1 + t.n_outputs) * sizeof(Word)
    cdef Reals any_target = splat((<const double*>(first + rows[0] * stride))[1 + k])
    cdef Reals lows = any_target, highs = any_target, sum = splat(0), weight, target
    for i from 0 <= i < n by LANES:
        if tags != NULL:
            weight = load_wholes(tags + i)
            target = load_halves(tags + pitch + i, tags + 2 * pitch + i)
        elif stride == 2 * sizeof(Word):
            load_rows(<const double*>first, rows + i, &weight, &target)
        else:
            weight = load_cells(first, rows + i, stride)
            target = load_cells(first + (1 + k) * sizeof(Word), rows + i, stride)
        if i + LANES > n:
            weight = choose(first_lanes(n - i), weight, splat(0))
            target = choose(first_lanes(n - i), target, any_target)
        store(weights + i, weight)
        store(plane + i, target)
        lows, highs, sum = smaller(target, lows), larger(target, highs), add(sum, weight)
    settle_weights(t, total(sum))
    return least(lows), greatest(highs)


cdef inline bint make_number_tags(
    const Targets* t, Py_ssize_t n_rows, uint32_t* tags
) noexcept nogil:
    """A row's tags are its whole weight and its target's halves. Return if the tree has them."""
    cdef const Word* units = t.row_units
    cdef Py_ssize_t row, pitch = t.tag_pitch
    for row in range(n_rows if t.counted else 0):
        tags[row] = <uint32_t>units[2 * row].real
        tags[pitch + row] = <uint32_t>(units[2 * row + 1].whole >> 32)
        tags[2 * pitch + row] = <uint32_t>units[2 * row + 1].whole
    return t.counted


cdef inline double half_deviance(
    Targets* t, const Grids* grids, double offset, double shifted_mean
) noexcept nogil:
    """The mean of y ln(y / mean) - y + mean, where y is the plane plus `offset`."""
    cdef Sum sum = Sum(splat(0), splat(0))
    cdef double y, mean = shifted_mean + offset, worst = 1e-300
    cdef Py_ssize_t i
    for i in range(t.n_rows):
        y = t.plane[i] + offset
        t.plane[i] = max(y * LN2 * log2(max(y / mean, 1e-300)) - (y - mean), 0.0)
        worst = max(worst, t.plane[i])
    cdef double shrink = power_of_two(-exponent_above(worst))
    for i from 0 <= i < t.n_rows by LANES:
        add_term(&sum, grids, load(t.weights + i), multiply(load(t.plane + i), splat(shrink)))
    return first_lane(exact_sum(<OneNode*>NULL, &sum, grids)) / shrink / t.weight
