"""Measures a regression node, and lays out its units."""

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t

from sapwood._core._math cimport LN2, exponent_above, log2, power_of_two, rounder
from sapwood._core._simd cimport (
    LANES, Real, Reals, add, choose, first_lanes, greatest, larger, least, load, load_cells,
    load_units, minus, multiply, plus, read, smaller, splat, spread, store, store_pairs, summed,
    times, total,
)
from sapwood._core.scoring.medians cimport measure_medians
from sapwood._core.scoring.targets cimport (
    ABSOLUTE_ERROR, DEVIANCE, MANY_SQUARES, MEDIANS, POISSON, SQUARED_ERROR, SQUARES, Output,
    Targets, Word, settle_weights, snap,
)

cdef enum:
    TARGET_BITS = 44  # the finest grid of targets; heavy nodes need a coarser one
    FEW_ROWS = 4      # so few are measured sooner without vectors


# For summing weight * x exactly, with x in [0, 1]. What the first grid rounds off is summed too.
cdef struct Grids:
    double value  # these three are rounders
    double rest
    double term
    double step   # of the grid of values
    double per_step


cdef inline Grids grids_for(const Targets* t) noexcept nogil:
    cdef int term = exponent_above(t.weight) - 51
    # A whole weight times a value must land on the grid of terms, for a weight to act as copies.
    cdef int finest = term if t.counted else -51, value = max(finest, -TARGET_BITS)
    return Grids(
        rounder(value), rounder(finest), rounder(term), power_of_two(value), power_of_two(-value)
    )


cdef inline Real add_terms(
    const Grids* g, Real weight, Real x, Real* coarse, Real* rest
) noexcept nogil:
    """Add to the two parts of a sum, and return what the coarse one got."""
    cdef Real value = snap(x, spread(rest, g.value))
    cdef Real term = snap(times(weight, value), spread(rest, g.term))
    cdef Real left_over = snap(
        times(minus(x, value), spread(rest, g.per_step)), spread(rest, g.rest)
    )
    coarse[0] = plus(coarse[0], term)
    rest[0] = plus(rest[0], snap(times(weight, left_over), spread(rest, g.term)))
    return term


cdef inline double exact_sum(const Grids* g, Real coarse, Real rest) noexcept nogil:
    return summed(coarse) + summed(rest) * g.step


cdef inline bint measure_numbers(Targets* t) noexcept nogil:
    """Set the node's weight, values and impurity, and return whether it is pure."""
    cdef Py_ssize_t k
    cdef double scale = 0
    cdef Output* output
    t.impurity = t.impurity_unit = 0
    t.stretch = 2 * LANES * (t.n_rows // LANES + 1)
    for k in range(t.n_outputs):
        if t.n_rows <= FEW_ROWS and t.counted and t.kind == SQUARED_ERROR:
            measure_output(<double*>NULL, t, k)
        else:
            measure_output(<Reals*>NULL, t, k)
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


cdef inline void measure_output(Real* kind, Targets* t, Py_ssize_t k) noexcept nogil:
    cdef Output* output = &t.outputs[k]
    cdef double low, high
    if Real is double:
        low, high = gather_few(t, k)
    else:
        low, high = gather_many(t, k)
    output.low, output.scale, output.impurity, t.values[k] = low, 0, 0, low
    if low == high and t.n_outputs == 1:
        return

    cdef Grids grids = grids_for(t)
    cdef int exponent = max(exponent_above(high - low), -1000)
    cdef double mass = lay_units(kind, t, k, &grids, power_of_two(-exponent))
    if low == high:
        return
    output.scale = power_of_two(exponent)
    t.values[k] = min(max((low * t.weight + mass * output.scale) / t.weight, low), high)
    if Real is double or t.kind == SQUARED_ERROR:
        output.impurity = variance(kind, t, &grids, mass / t.weight)
    elif t.kind == POISSON:
        output.impurity = half_deviance(t, &grids, low / output.scale, mass / t.weight)
    else:
        measure_medians(t, k, grids.value)


cdef inline (double, double) gather_few(Targets* t, Py_ssize_t k) noexcept nogil:
    """Fill `weights` and the plane of a counted tree, and return the range of the targets."""
    cdef const Word* unit
    cdef double low = INFINITY, high = -INFINITY, weight = 0
    cdef Py_ssize_t i
    for i in range(t.n_rows):
        unit = t.row_units + t.rows[i] * (1 + t.n_outputs)
        low, high = min(unit[1 + k].real, low), max(unit[1 + k].real, high)
        weight += unit[0].real
        t.weights[i], t.plane[i] = unit[0].real, unit[1 + k].real
    t.weight, t.weight_unit = weight, 1
    return low, high


cdef inline (double, double) gather_many(Targets* t, Py_ssize_t k) noexcept nogil:
    """The same for any tree. The last vector is filled up with rows that weigh nothing."""
    cdef const char* first = <const char*>t.row_units
    cdef const uint32_t* rows = t.rows
    cdef const uint32_t* lane_rows[LANES]
    cdef double* plane = t.plane
    cdef double* weights = t.weights
    cdef Py_ssize_t i, n = t.n_rows, stride = (1 + t.n_outputs) * sizeof(Word)
    cdef Reals any_target = splat((<const double*>(first + rows[0] * stride))[1 + k])
    cdef Reals lows = any_target, highs = any_target, sum = splat(0), weight, target
    for i in range(LANES):
        lane_rows[i] = rows + i
    for i from 0 <= i < n by LANES:
        if stride == 2 * sizeof(Word):
            load_units(<const double*>first, lane_rows, LANES, i, &weight, &target)
        else:
            weight = load_cells(first, rows + i, stride)
            target = load_cells(first + (1 + k) * sizeof(Word), rows + i, stride)
        weight = choose(first_lanes(n - i), weight, splat(0))
        target = choose(first_lanes(n - i), target, any_target)
        store(weights + i, weight)
        store(plane + i, target)
        lows, highs, sum = smaller(target, lows), larger(target, highs), add(sum, weight)
    settle_weights(t, total(sum))
    return least(lows), greatest(highs)


cdef inline double lay_units(
    Real* kind, Targets* t, Py_ssize_t k, const Grids* grids, double shrink
) noexcept nogil:
    """Scale the plane to [0, 1], write output k's units, and return its weighted sum."""
    cdef Real low = spread(kind, t.outputs[k].low), coarse = spread(kind, 0), rest = coarse
    cdef Real weight, scaled, term
    cdef Py_ssize_t i, n = t.n_rows
    cdef double* plane = t.plane
    cdef const double* weights = t.weights
    cdef double* units = <double*>t.units + k * t.stretch
    for i from 0 <= i < n by sizeof(Real) // sizeof(double):
        weight = read(kind, weights + i)
        scaled = times(minus(read(kind, plane + i), low), spread(kind, shrink))
        term = add_terms(grids, weight, scaled, &coarse, &rest)
        if Real is double:
            plane[i], units[2 * i], units[2 * i + 1] = scaled, weight, term
        else:
            store(plane + i, scaled)
            store_pairs(units + 2 * i, weight, term)
    t.outputs[k].sum = summed(coarse)
    return exact_sum(grids, coarse, rest)


cdef inline double variance(
    Real* kind, const Targets* t, const Grids* grids, double mean
) noexcept nogil:
    cdef Real residual, coarse = spread(kind, 0), rest = coarse
    cdef Py_ssize_t i
    for i from 0 <= i < t.n_rows by sizeof(Real) // sizeof(double):
        residual = minus(read(kind, t.plane + i), spread(kind, mean))
        add_terms(grids, read(kind, t.weights + i), times(residual, residual), &coarse, &rest)
    return exact_sum(grids, coarse, rest) / t.weight


cdef inline double half_deviance(
    Targets* t, const Grids* grids, double offset, double shifted_mean
) noexcept nogil:
    """The mean of y ln(y / mean) - y + mean, where y is the plane plus `offset`."""
    cdef Reals deviance, coarse = splat(0), rest = coarse
    cdef double y, mean = shifted_mean + offset, worst = 1e-300
    cdef Py_ssize_t i
    for i in range(t.n_rows):
        y = t.plane[i] + offset
        t.plane[i] = max(y * LN2 * log2(max(y / mean, 1e-300)) - (y - mean), 0.0)
        worst = max(worst, t.plane[i])
    cdef double shrink = power_of_two(-exponent_above(worst))
    for i from 0 <= i < t.n_rows by LANES:
        deviance = multiply(load(t.plane + i), splat(shrink))
        add_terms(grids, load(t.weights + i), deviance, &coarse, &rest)
    return exact_sum(grids, coarse, rest) / shrink / t.weight
