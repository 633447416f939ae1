"""Measures a regression node, and lays out its units."""

from libc.stdint cimport uint32_t

from sapwood._core._math cimport LN2, exponent_above, log2, power_of_two, rounder
from sapwood._core._simd cimport (
    LANES, Reals, add, choose, first_lanes, greatest, larger, least, load, load_cells, load_units,
    multiply, smaller, splat, store, store_pairs, subtract, total,
)
from sapwood._core.scoring.medians cimport measure_medians
from sapwood._core.scoring.targets cimport (
    ABSOLUTE_ERROR, DEVIANCE, MANY_SQUARES, MEDIANS, POISSON, SQUARED_ERROR, SQUARES, Output,
    Targets, Word, settle_weights, snap,
)

cdef enum:
    TARGET_BITS = 44  # the finest grid of targets; heavy nodes need a coarser one


# Sums weight * x exactly, for x in [0, 1]. What the grid rounds off is summed too, magnified.
cdef struct ExactSum:
    Reals value_grid
    Reals rest_grid
    Reals term_grid
    Reals magnifier
    Reals coarse
    Reals rest
    double step  # of the value grid


cdef inline ExactSum start_sum(const Targets* t) noexcept nogil:
    cdef int term_exponent = exponent_above(t.weight) - 51
    # A whole weight times a value must land on the grid of terms, for a weight to act as copies.
    cdef int finest = term_exponent if t.counted else -51
    cdef int value_exponent = max(finest, -TARGET_BITS)
    return ExactSum(
        splat(rounder(value_exponent)),
        splat(rounder(finest)),
        splat(rounder(term_exponent)),
        splat(power_of_two(-value_exponent)),
        splat(0),
        splat(0),
        power_of_two(value_exponent),
    )


cdef inline Reals add_terms(ExactSum* sum, Reals weight, Reals x) noexcept nogil:
    """Add to the sum, and return the terms of its coarse part."""
    cdef Reals value = snap(x, sum.value_grid)
    cdef Reals term = snap(multiply(weight, value), sum.term_grid)
    cdef Reals rest = snap(multiply(subtract(x, value), sum.magnifier), sum.rest_grid)
    sum.coarse = add(sum.coarse, term)
    sum.rest = add(sum.rest, snap(multiply(weight, rest), sum.term_grid))
    return term


cdef inline double finish_sum(const ExactSum* sum) noexcept nogil:
    return total(sum.coarse) + total(sum.rest) * sum.step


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
    cdef const char* first = <const char*>t.row_units
    cdef const uint32_t* rows = t.rows
    cdef double* plane = t.plane
    cdef double* weights = t.weights
    cdef const uint32_t* lane_rows[LANES]
    cdef Py_ssize_t i, lane, n = t.n_rows, n_outputs = t.n_outputs
    cdef Py_ssize_t stride = (1 + n_outputs) * sizeof(Word)
    cdef Reals any_target = splat((<const double*>(first + rows[0] * stride))[1 + k])
    cdef Reals lows = any_target, highs = any_target, sum = splat(0), weight, target
    for i from 0 <= i < n by LANES:
        if n_outputs == 1:
            for lane in range(LANES):
                lane_rows[lane] = rows + lane
            load_units(<const double*>first, lane_rows, LANES, i, &weight, &target)
        else:
            weight = load_cells(first, rows + i, stride)
            target = load_cells(first + (1 + k) * sizeof(Word), rows + i, stride)
        weight = choose(first_lanes(n - i), weight, splat(0))
        target = choose(first_lanes(n - i), target, any_target)
        store(weights + i, weight)
        store(plane + i, target)
        lows, highs, sum = smaller(target, lows), larger(target, highs), add(sum, weight)
    cdef double low = least(lows), high = greatest(highs)
    settle_weights(t, total(sum))
    output[0], t.values[k] = Output(low, 0, 0, 0, 0), low
    if low == high and n_outputs == 1:
        return

    cdef int exponent = max(exponent_above(high - low), -1000)
    cdef double mass = lay_units(t, k, power_of_two(-exponent))
    if low == high:
        return
    output.scale = power_of_two(exponent)
    t.values[k] = min(max((low * t.weight + mass * output.scale) / t.weight, low), high)
    if t.kind == SQUARED_ERROR:
        output.impurity = variance(t, mass / t.weight)
    elif t.kind == POISSON:
        output.impurity = half_deviance(t, low / output.scale, mass / t.weight)
    else:
        measure_medians(t, k, start_sum(t).step)


cdef inline double lay_units(Targets* t, Py_ssize_t k, double shrink) noexcept nogil:
    """Scale the plane to [0, 1], write output k of the units, and return its weighted sum."""
    cdef ExactSum sum = start_sum(t)
    cdef Reals low = splat(t.outputs[k].low), weight, scaled
    cdef Py_ssize_t i, n = t.n_rows
    cdef double* plane = t.plane
    cdef const double* weights = t.weights
    cdef double* units = <double*>t.units + k * t.stretch
    for i from 0 <= i < n by LANES:
        weight = load(weights + i)
        scaled = multiply(subtract(load(plane + i), low), splat(shrink))
        store(plane + i, scaled)
        store_pairs(units + 2 * i, weight, add_terms(&sum, weight, scaled))
    t.outputs[k].sum = total(sum.coarse)
    return finish_sum(&sum)


cdef inline double variance(const Targets* t, double mean) noexcept nogil:
    cdef ExactSum sum = start_sum(t)
    cdef Reals residual
    cdef Py_ssize_t i
    for i from 0 <= i < t.n_rows by LANES:
        residual = subtract(load(t.plane + i), splat(mean))
        add_terms(&sum, load(t.weights + i), multiply(residual, residual))
    return finish_sum(&sum) / t.weight


cdef inline double half_deviance(Targets* t, double offset, double shifted_mean) noexcept nogil:
    """The mean of y ln(y / mean) - y + mean, where y is the plane plus `offset`."""
    cdef ExactSum sum = start_sum(t)
    cdef double y, mean = shifted_mean + offset, worst = 1e-300
    cdef Py_ssize_t i
    for i in range(t.n_rows):
        y = t.plane[i] + offset
        t.plane[i] = max(y * LN2 * log2(max(y / mean, 1e-300)) - (y - mean), 0.0)
        worst = max(worst, t.plane[i])
    cdef double shrink = power_of_two(-exponent_above(worst))
    for i from 0 <= i < t.n_rows by LANES:
        add_terms(&sum, load(t.weights + i), multiply(load(t.plane + i), splat(shrink)))
    return finish_sum(&sum) / shrink / t.weight
