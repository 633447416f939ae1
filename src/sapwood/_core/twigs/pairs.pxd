"""Scores the cuts of a column of twigs by comparing every row with every other.

That is quadratic, but it needs no order, and has no branches to mispredict.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from sapwood._core._bud cimport MAX_TWIG_ROWS
from sapwood._core._simd cimport (
    LANES, Mask, Reals, add, add_if, both, choose, divide, is_at_most, is_equal, is_greater, larger,
    load, multiply, smaller, splat, store, subtract,
)
from sapwood._core.scoring.criteria cimport entropy_gain, purity, separation
from sapwood._core.scoring.targets cimport ENTROPY, Targets
from sapwood._core.twigs.measure cimport COLUMN, Twigs

cdef enum:
    AT_ONCE = 4  # values tried in one pass over the rows


cdef struct Best:
    Reals score  # -INFINITY in a lane with no cut
    Reals value  # the greatest on the left side


# These select a specialisation: which rows a tried value gathers.
cdef struct AtMost:
    char unused
cdef struct Equal:
    char unused
cdef struct Scored:  # as AtMost, but the two sums are scored at once
    Reals weight
    Reals sum
    Best best

ctypedef fused Relation:
    AtMost
    Equal
    Scored


cdef struct Cuts:
    double scores[COLUMN]
    double live[COLUMN]  # 1 for a row that is no repeat; only under limits
    Reals min_weight
    double min_rows
    double* sums  # a column for each channel: its sum over the left side of each cut
    bint has_limits
    const Targets* targets


cdef inline void open_cuts(Cuts* s, const Twigs* g, double min_weight) noexcept nogil:
    cdef Py_ssize_t i
    s.has_limits = s.min_rows > 1 or min_weight > 0
    if s.has_limits:
        s.min_weight = divide(splat(min_weight), load(g.weight_unit))
        for i from 0 <= i < g.size by LANES:
            store(s.live + i, smaller(load(g.weights + i), splat(1)))


cdef inline void keep_better(Best* best, Reals score, Reals value) noexcept nogil:
    """Of equal scores the least value wins. With a side empty a score is NaN, and is ignored."""
    best.value = choose(is_equal(score, best.score), smaller(value, best.value), best.value)
    best.value = choose(is_greater(score, best.score), value, best.value)
    best.score = larger(score, best.score)


cdef inline void sum_some(
    Relation* relation,
    const double* column,
    Py_ssize_t size,
    const double* tried,
    Py_ssize_t n_tried,
    const double* first,
    const double* second,
    double* sums,
) noexcept nogil:
    cdef Reals values[AT_ONCE]
    cdef Reals firsts[AT_ONCE]
    cdef Reals seconds[AT_ONCE]
    cdef Reals x, a, b
    cdef Reals zero = smaller(load(first), splat(0))  # gcc would make a slow memset of a constant
    cdef Mask is_in
    cdef Py_ssize_t i, j
    for i in range(n_tried):
        values[i], firsts[i], seconds[i] = load(tried + i * LANES), zero, zero
    for j from 0 <= j < size by LANES:
        x, a, b = load(column + j), load(first + j), load(second + j)
        for i in range(n_tried):
            is_in = is_equal(x, values[i]) if Relation is Equal else is_at_most(x, values[i])
            firsts[i], seconds[i] = add_if(is_in, firsts[i], a), add_if(is_in, seconds[i], b)
    for i in range(n_tried):
        if Relation is Scored:
            x = separation(firsts[i], seconds[i], relation.weight, relation.sum)
            keep_better(&relation.best, x, values[i])
        else:
            store(sums + i * LANES, firsts[i])
            store(sums + size + i * LANES, seconds[i])


cdef inline void sum_related(
    Relation* relation,
    const double* column,
    Py_ssize_t size,
    const double* tried,
    Py_ssize_t tried_size,
    const double* first,
    const double* second,
    double* sums,
) noexcept nogil:
    """For each tried value, sum two channels over the rows related to it, into two columns."""
    cdef Py_ssize_t i = 0
    while i + AT_ONCE * LANES <= tried_size:
        sum_some(relation, column, size, tried + i, AT_ONCE, first, second, sums + i)
        i += AT_ONCE * LANES
    if tried_size - i == 3 * LANES:  # with a constant, each call keeps its sums in registers
        sum_some(relation, column, size, tried + i, 3, first, second, sums + i)
    elif tried_size - i == 2 * LANES:
        sum_some(relation, column, size, tried + i, 2, first, second, sums + i)
    elif tried_size - i == LANES:
        sum_some(relation, column, size, tried + i, 1, first, second, sums + i)


cdef inline void try_cuts(
    const Twigs* g,
    Cuts* s,
    const double* column,
    const double* tried,
    Py_ssize_t tried_size,
    Best* best,
) noexcept nogil:
    """Try each value as the greatest on the left."""
    cdef Scored scored = Scored(load(g.weight), load(g.totals + LANES), best[0])
    cdef Py_ssize_t i
    if g.n_channels == 2 and s.targets.kind != ENTROPY and not s.has_limits:
        sum_related(
            &scored, column, g.size, tried, tried_size, g.weights, g.channels + g.size, s.sums
        )
    else:
        score_cuts(g, s, column, tried, tried_size)
        for i from 0 <= i < tried_size by LANES:
            keep_better(&scored.best, load(s.scores + i), load(tried + i))
    best[0] = scored.best


cdef inline void score_cuts(
    const Twigs* g, Cuts* s, const double* column, const double* tried, Py_ssize_t tried_size
) noexcept nogil:
    cdef Py_ssize_t i, c, size = g.size
    cdef const double* first
    cdef double* sums = s.sums
    cdef bint has_two_sums = g.n_channels == 2 and s.targets.kind != ENTROPY
    for c from 0 <= c < g.n_channels by 2:
        first = <double*>g.weights if has_two_sums else g.channels + c * size
        sums = s.sums + c * size
        sum_related(
            <AtMost*>NULL, column, size, tried, tried_size, first, g.channels + (c + 1) * size, sums
        )
    if has_two_sums:
        for i from 0 <= i < tried_size by LANES:
            store(s.scores + i, separation(
                load(sums + i), load(sums + size + i), load(g.weight), load(g.totals + LANES)
            ))
    elif s.targets.kind == ENTROPY:
        score_entropy(g, s, tried_size)
    else:
        score_classes(g, s, tried_size)
    if s.has_limits:
        forbid_small_sides(g, s, column, tried, tried_size)


cdef inline void score_classes(const Twigs* g, Cuts* s, Py_ssize_t tried_size) noexcept nogil:
    cdef Reals weight = load(g.weight), node_terms = splat(0)
    cdef Reals left_weight, left_terms, right_terms, left, right
    cdef Mask has_two = is_equal(load(g.n_values), splat(2))
    cdef Py_ssize_t i, c, size = g.size
    for c in range(g.n_channels):
        right = load(g.totals + c * LANES)
        node_terms = add(node_terms, multiply(right, right))
    cdef Reals node_purity = divide(node_terms, weight)
    for i from 0 <= i < tried_size by LANES:
        left_weight = left_terms = right_terms = splat(0)
        for c in range(g.n_channels):
            left = load(s.sums + c * size + i)
            right = subtract(load(g.totals + c * LANES), left)
            left_weight = add(left_weight, left)
            left_terms = add(left_terms, multiply(left, left))
            right_terms = add(right_terms, multiply(right, right))
        store(s.scores + i, choose(
            has_two,
            separation(left_weight, load(s.sums + size + i), weight, load(g.totals + LANES)),
            subtract(purity(left_weight, left_terms, right_terms, weight), node_purity),
        ))


cdef inline void score_entropy(const Twigs* g, Cuts* s, Py_ssize_t tried_size) noexcept nogil:
    """The terms need 64 bits and come from a table, so this takes one lane at a time."""
    cdef const int64_t* terms = s.targets.entropy_terms
    cdef int64_t totals[MAX_TWIG_ROWS]
    cdef int64_t weight, node_terms, left, left_weight, class_terms, side_terms
    cdef double score
    cdef Py_ssize_t lane, i, c, n_classes = g.n_channels, size = g.size
    cdef const double* sums = s.sums
    for lane in range(LANES):
        weight = <int64_t>g.weight[lane]
        node_terms = 0
        for c in range(n_classes):
            totals[c] = <int64_t>g.totals[c * LANES + lane]
            node_terms += terms[totals[c]]
        for i from lane <= i < tried_size by LANES:
            left_weight = class_terms = 0
            for c in range(n_classes):
                left = <int64_t>sums[c * size + i]
                left_weight += left
                class_terms += terms[left] + terms[totals[c] - left]
            side_terms = terms[left_weight] + terms[weight - left_weight]
            score = entropy_gain(s.targets, class_terms - node_terms, side_terms, terms[weight])
            s.scores[i] = score if 0 < left_weight < weight else -INFINITY


cdef inline void forbid_small_sides(
    const Twigs* g, Cuts* s, const double* column, const double* tried, Py_ssize_t tried_size
) noexcept nogil:
    cdef Py_ssize_t i
    cdef Reals rows, weight
    cdef Mask fits
    sum_related(<AtMost*>NULL, column, g.size, tried, tried_size, s.live, g.weights, s.sums)
    for i from 0 <= i < tried_size by LANES:
        rows, weight = load(s.sums + i), load(s.sums + g.size + i)
        fits = both(
            is_at_most(splat(s.min_rows), smaller(rows, subtract(load(g.n_rows), rows))),
            is_at_most(s.min_weight, smaller(weight, subtract(load(g.weight), weight))),
        )
        store(s.scores + i, choose(fits, load(s.scores + i), splat(-INFINITY)))
