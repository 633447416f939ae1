"""The random splitter's thresholds: one drawn for each lane of a block of values."""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t, uint32_t, uint64_t

from sapwood._core._math cimport real_of
from sapwood._core._random cimport fraction
from sapwood._core._simd cimport (
    LANES, TOP_BIT, Mask, Reals, add, add_if, both, choose, has_bit, is_at_most, is_equal,
    is_greater, is_nan, larger, load, multiply, splat, store, subtract,
)
from sapwood._core.ordering.runs cimport Run
from sapwood._core.ordering.tally cimport BANKS
from sapwood._core.scoring.criteria cimport separation
from sapwood._core.scoring.targets cimport Targets


cdef struct Draws:
    double thresholds[LANES]  # INFINITY where the present values are all equal
    double missing[LANES]     # what missing values count as: -INFINITY to go left, NaN to go right


cdef inline void draw_thresholds(
    Draws* draws, Reals low, Reals high, const uint64_t* drawn
) noexcept nogil:
    """`low` and `high` are each lane's least and greatest present values."""
    cdef double shares[LANES]
    cdef Py_ssize_t i
    for i in range(LANES):
        shares[i] = fraction(drawn[i])
    cdef Mask varies = is_greater(high, low)
    cdef Mask missing_left = both(varies, has_bit(load(<const double*>drawn), splat(real_of(1))))
    store(draws.thresholds, choose(varies, point_between(low, high, load(shares)), splat(INFINITY)))
    store(draws.missing, choose(missing_left, splat(-INFINITY), splat(NAN)))


cdef inline Reals point_between(Reals low, Reals high, Reals share) noexcept nogil:
    cdef Reals point = add(multiply(low, subtract(splat(1), share)), multiply(high, share))
    cdef Mask is_inside = both(is_at_most(low, point), is_greater(high, point))
    cdef Mask is_open_above = both(
        is_equal(high, splat(INFINITY)), is_greater(low, splat(-INFINITY))
    )
    return add(choose(is_inside, point, choose(is_open_above, splat(DBL_MAX), low)), splat(0))


cdef inline Mask goes_left(Reals x, Reals thresholds, Reals missing) noexcept nogil:
    return is_at_most(choose(is_nan(x), missing, x), thresholds)


cdef inline Reals score_draws(
    const Draws* draws, const double* block, const Targets* t
) noexcept nogil:
    """Each lane's score under SQUARES; -INFINITY where a side is empty."""
    cdef double* units = <double*>t.units
    cdef Reals thresholds = load(draws.thresholds), missing = load(draws.missing)
    cdef Reals weights[2]
    cdef Reals sums[2]
    cdef Py_ssize_t i, row, bank
    cdef Mask left
    weights[0] = weights[1] = sums[0] = sums[1] = splat(0)
    units[2 * t.n_rows] = units[2 * t.n_rows + 1] = 0  # for an odd number of rows
    for i from 0 <= i < t.n_rows by 2:
        for bank in range(2):
            row = i + bank
            left = goes_left(load(block + row * LANES), thresholds, missing)
            weights[bank] = add_if(left, weights[bank], splat(units[2 * row]))
            sums[bank] = add_if(left, sums[bank], splat(units[2 * row + 1]))
    cdef Reals weight = add(weights[0], weights[1]), sum = add(sums[0], sums[1])
    return larger(
        separation(weight, sum, splat(t.weight), splat(t.outputs[0].sum)), splat(-INFINITY)
    )


cdef inline void forbid_small_sides(
    Draws* draws, const double* block, Py_ssize_t count, Py_ssize_t min_rows
) noexcept nogil:
    """Make the draws that leave too few rows on a side send none to the left."""
    cdef Reals thresholds = load(draws.thresholds), missing = load(draws.missing), n_left = splat(0)
    cdef Py_ssize_t i
    for i in range(count):
        n_left = add_if(goes_left(load(block + i * LANES), thresholds, missing), n_left, splat(1))
    cdef Mask fits = both(
        is_at_most(splat(min_rows), n_left), is_at_most(n_left, splat(count - min_rows))
    )
    store(draws.thresholds, choose(fits, thresholds, splat(NAN)))


cdef inline void weigh_classes(
    const Draws* draws, const double* block, const Targets* t, double* left_totals
) noexcept nogil:
    """Set a vector for each class to the weight that each lane's draw sends left."""
    cdef const uint32_t* classes = t.classes
    cdef const int64_t* weights = t.whole_weights
    cdef Reals thresholds = load(draws.thresholds), missing = load(draws.missing)
    cdef Py_ssize_t i, bank
    cdef double* totals
    cdef Mask left
    # Rows take turns in several banks, so that one need not wait for the sum of the row before.
    cdef Py_ssize_t n_banks = BANKS if t.n_rows > 16 * t.n_classes else 1
    cdef Py_ssize_t size = t.n_classes * LANES
    for i from 0 <= i < n_banks * size by LANES:
        store(left_totals + i, splat(0))
    for i in range(t.n_rows):
        totals = left_totals + (i & (n_banks - 1)) * size + <size_t>classes[i] * LANES
        left = goes_left(load(block + i * LANES), thresholds, missing)
        # `add_if` would become a masked store, and the next load would have to wait for it.
        store(totals, add(load(totals), choose(left, splat(weights[i]), splat(0))))
    for bank in range(1, n_banks):
        for i from 0 <= i < size by LANES:
            store(left_totals + i, add(load(left_totals + i), load(left_totals + bank * size + i)))


cdef inline Py_ssize_t run_of_draw(
    const Draws* draws, Py_ssize_t lane, const double* block, const Targets* t, Run* run
) noexcept nogil:
    """Fill a run whose only cut is a lane's draw, and return that cut."""
    cdef double x, threshold = draws.thresholds[lane]
    cdef bint left, missing_left = draws.missing[lane] <= threshold
    cdef Py_ssize_t i, n_left = 0, last_right = t.n_rows - 1
    cdef uint32_t* entries = run.entries
    for i in range(t.n_rows):
        x = block[i * LANES + lane]
        left = (x <= threshold) | (x != x) & missing_left
        entries[n_left] = entries[last_right] = i
        n_left, last_right = n_left + left, last_right - 1 + left
    entries[n_left] |= TOP_BIT
    run.units, run.count, run.hole = t.units, t.n_rows, t.n_rows
    return n_left
