"""Measures twigs, and lays out the sums that their cuts divide.

A *column* holds a vector for each row, with one twig in each lane. A twig with fewer rows than the
largest repeats its last one without weight, and spare lanes repeat the last twig.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t

from sapwood._core._bud cimport MAX_TWIG_ROWS, Measure, Site
from sapwood._core._node cimport Share
from sapwood._core._simd cimport (
    LANES, Mask, Reals, add, add_if, choose, divide, is_equal, is_greater, larger, load, load_units,
    mask_bits, multiply, smaller, splat, store, subtract,
)
from sapwood._core.scoring.classes cimport impurity_term
from sapwood._core.scoring.grids cimport (
    Grids, Moments, NodeInEachLane, Weighing, grids_for, lay_terms, round_weights, variance,
)
from sapwood._core.scoring.targets cimport MAX_COUNTED_WEIGHT, Impurity, Targets

cdef enum:
    COLUMN = MAX_TWIG_ROWS * LANES


cdef struct Twigs:  # the vectors come first, so that they are aligned
    double weights[COLUMN]
    double targets[COLUMN]  # or labels
    double n_rows[LANES]
    double weight[LANES]
    double weight_unit[LANES]
    double impurity[LANES]
    double impurity_unit[LANES]
    double n_values[LANES]  # the number of classes; in regression, 1 if pure and else 2
    double values[LANES]
    const uint32_t* rows[LANES]
    Py_ssize_t size  # of a column: the largest twig's rows, times LANES

    # A cut divides the sums of some columns, its channels. Under squared error the second is the
    # terms, and `weights` stands in for the first. Under gini they are the weights of a twig's
    # first class, its second, and so on.
    Py_ssize_t n_channels  # even
    double* channels
    double* totals  # a vector for each channel, like the next
    double* labels
    Share* shares   # a stretch for each lane


cdef inline void gather_twigs(
    Twigs* g, const Targets* t, const uint32_t* rows, const Site* sites, Py_ssize_t count
) noexcept nogil:
    cdef const uint32_t* lists[LANES]
    cdef const Site* site
    cdef Py_ssize_t i, longest = 0
    for i in range(LANES):
        site = sites + min(i, count - 1)
        g.rows[i] = lists[i] = rows + site.start
        g.n_rows[i], longest = site.end - site.start, max(longest, site.end - site.start)
    g.size = longest * LANES

    cdef Reals n_rows = load(g.n_rows), to_come = n_rows, target = splat(0), weight, next_target
    cdef Weighing weighing = Weighing(splat(0), splat(1))
    cdef Mask is_live
    for i in range(longest):
        load_units(<const double*>t.row_units, lists, LANES, i, &weight, &next_target)
        is_live, to_come = is_greater(to_come, splat(0)), subtract(to_come, splat(1))
        weight, target = choose(is_live, weight, splat(0)), choose(is_live, next_target, target)
        store(g.weights + i * LANES, weight)
        store(g.targets + i * LANES, target)
        weighing.total = add(weighing.total, weight)
    if not t.counted:
        weighing = round_weights(<NodeInEachLane*>NULL, g.weights, g.size, n_rows)
    store(g.weight, weighing.total)
    store(g.weight_unit, weighing.unit)


cdef inline void lay_numbers(Twigs* g, bint counted, bint with_impurity) noexcept nogil:
    cdef Reals low = load(g.targets), high = low, weight = load(g.weight)
    cdef Py_ssize_t i, size = g.size
    for i from 0 <= i < size by LANES:
        low, high = smaller(load(g.targets + i), low), larger(load(g.targets + i), high)
    g.n_channels = 2
    store(g.n_values, choose(is_equal(low, high), splat(1), splat(2)))
    if size == LANES:
        store(g.values, low)
        store(g.impurity, splat(0))
        store(g.impurity_unit, splat(0))
        return
    cdef Grids grids = grids_for(weight, counted)
    cdef Moments moments = lay_terms(
        <NodeInEachLane*>NULL, &grids, g.weights, g.targets, size, weight, low, high,
        g.channels + size,
    )
    store(g.totals + LANES, moments.sum)
    store(g.values, moments.value)
    store(g.impurity_unit, multiply(moments.scale, moments.scale))
    if with_impurity:
        store(g.impurity, variance(
            <NodeInEachLane*>NULL, &grids, g.weights, g.targets, size, weight, moments.mean
        ))


cdef inline void lay_classes(Twigs* g) noexcept nogil:
    """Each pass takes every lane's next label, and finds the one after it."""
    cdef Reals label = splat(INFINITY), n_classes = splat(0), next_label, x, weight, sum
    cdef Py_ssize_t i, c = 0, size = g.size
    for i from 0 <= i < size by LANES:
        label = smaller(load(g.targets + i), label)
    while c % 2 or mask_bits(is_greater(splat(INFINITY), label)):
        next_label, sum = splat(INFINITY), splat(0)
        for i from 0 <= i < size by LANES:
            x = load(g.targets + i)
            weight = choose(is_equal(x, label), load(g.weights + i), splat(0))
            store(g.channels + c * size + i, weight)
            sum = add(sum, weight)
            next_label = smaller(choose(is_greater(x, label), x, splat(INFINITY)), next_label)
        n_classes = add_if(is_greater(sum, splat(0)), n_classes, splat(1))
        store(g.totals + c * LANES, sum)
        store(g.labels + c * LANES, choose(is_greater(sum, splat(0)), label, splat(0)))
        label, c = next_label, c + 1
    g.n_channels = c
    store(g.n_values, n_classes)
    store(g.impurity_unit, splat(1))


cdef inline void share_classes(Twigs* g, Impurity kind) noexcept nogil:
    cdef double shares[LANES]
    cdef double terms[LANES]
    cdef Reals impurity = splat(0)
    cdef Py_ssize_t lane, c, n_channels = g.n_channels
    for c in range(n_channels):
        store(shares, divide(load(g.totals + c * LANES), load(g.weight)))
        for lane in range(LANES):
            terms[lane] = impurity_term(kind, shares[lane])
        impurity = add(impurity, load(terms))
        for lane in range(LANES):
            g.shares[lane * n_channels + c].share = shares[lane]
            g.shares[lane * n_channels + c].label = <int32_t>g.labels[c * LANES + lane]
    store(g.impurity, impurity)


cdef inline void lay_twigs(
    Twigs* g,
    const Targets* t,
    const uint32_t* rows,
    const Site* sites,
    Py_ssize_t count,
    bint with_impurity,
) noexcept nogil:
    gather_twigs(g, t, rows, sites, count)
    if t.n_labels:
        lay_classes(g)
        if with_impurity:
            share_classes(g, t.kind)
    else:
        lay_numbers(g, t.counted, with_impurity)


cdef inline void report_twigs(
    Twigs* g, const Targets* t, bint has_levels, Py_ssize_t count, Measure* measures
) noexcept nogil:
    cdef Py_ssize_t lane, n_channels = g.n_channels
    cdef Measure* m
    cdef bint takes_many = t.counted and not has_levels
    for lane in range(count):
        m = measures + lane
        m.weight = g.weight[lane] * g.weight_unit[lane]
        m.impurity = max(g.impurity[lane], 0.0) * g.impurity_unit[lane]
        m.values, m.shares = g.values + lane, g.shares + lane * n_channels
        m.n_shares = <Py_ssize_t>g.n_values[lane]
        m.is_pure = m.n_shares == 1
        m.is_awkward = (m.n_shares > 2) & ((not takes_many) | (m.weight >= MAX_COUNTED_WEIGHT))
        if not t.counted and g.n_rows[lane] == 1:
            m.weight = t.row_units[2 * <size_t>g.rows[lane][0]].real
