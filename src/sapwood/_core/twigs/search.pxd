"""Finds the best split of a twig in each lane."""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, uint32_t, uint64_t

from sapwood._core._bud cimport MAX_TWIG_ROWS, Site
from sapwood._core._math cimport power_of_two, real_of
from sapwood._core._pace cimport spend
from sapwood._core._presort cimport Column
from sapwood._core._random cimport RANDOM_SPLIT, draw
from sapwood._core._simd cimport (
    LANES, Mask, Reals, add, both, choose, divide, either, has_bit, is_equal, is_greater, is_nan,
    larger, load, mask_bits, multiply, smaller, splat, store, subtract,
)
from sapwood._core.scoring.chance cimport chance_score, effective_rows
from sapwood._core.scoring.targets cimport ENTROPY, GINI, MAX_COUNTED_WEIGHT, Targets, Word
from sapwood._core.search.contest cimport Contest
from sapwood._core.search.draws cimport Draws, draw_thresholds
from sapwood._core.twigs.columns cimport Reader, draw_features, open_reader, read_column, undo_draws
from sapwood._core.twigs.leads cimport Entry, Leads, Outcome, clear_leads, enter, find_outcome
from sapwood._core.twigs.levels cimport place_levels
from sapwood._core.twigs.measure cimport COLUMN, Twigs
from sapwood._core.twigs.pairs cimport Best, Cuts, open_cuts, try_cuts


cdef struct Extremes:
    Reals low
    Reals high


cdef struct TwigSearch:
    Leads leads
    Twigs twigs
    Reals chance  # the score of one degree of freedom
    double room[COLUMN]    # for the column in hand
    double tried[COLUMN]   # see `find_extremes`
    double filled[COLUMN]  # the column, with -INFINITY for missing values that go left
    double* column
    bint may_miss          # whether X may have missing values
    Cuts cuts
    Reader reader
    Py_ssize_t n_tried
    int32_t subsets[LANES * (MAX_TWIG_ROWS + 1)]


cdef inline int search_twigs(
    TwigSearch* w, Contest* c, const Site* sites, Py_ssize_t count, int wanted, Outcome* outcome
) except -1 nogil:
    """Search the wanted twigs as `search_features` does, and return those that have a split."""
    cdef const Twigs* g = &w.twigs
    cdef const Entry* lead = &w.leads.entry
    cdef Reals score_per_gain = find_score_per_gain(g, &c.targets)
    cdef Mask is_open = lanes_of(wanted)
    cdef Py_ssize_t step = 0, n_drawn = 0, n_features = w.reader.n_features
    open_reader(&w.reader, g, c, sites, count)
    open_cuts(&w.cuts, g, c.min_weight)
    clear_leads(&w.leads)
    if c.has_levels:
        w.chance = find_chance(g, score_per_gain)
    while step < n_features and mask_bits(is_open):
        if step == n_drawn and w.n_tried < n_features:
            n_drawn = max(w.n_tried, step + 1)
            draw_features(&w.reader, step, n_drawn)
        try_feature(w, c, w.reader.orders + step * LANES, is_open)
        step += 1
        if step >= w.n_tried:
            is_open = both(is_open, is_greater(smaller(lead.score, splat(0)), lead.merit))
    undo_draws(&w.reader, n_drawn)
    find_outcome(outcome, &w.leads, g, c, score_per_gain)
    spend(&c.pace, step * g.size)
    return mask_bits(is_greater(lead.merit, splat(-INFINITY)))


cdef inline Mask lanes_of(unsigned bits) noexcept nogil:
    cdef double lane_bits[LANES]
    cdef Py_ssize_t lane
    for lane in range(LANES):
        lane_bits[lane] = real_of(1u << lane)
    return has_bit(splat(real_of(bits)), load(lane_bits))


cdef inline Reals find_score_per_gain(const Twigs* g, const Targets* t) noexcept nogil:
    if t.kind == ENTROPY:
        return splat(power_of_two(t.log_bits))
    if t.kind == GINI:
        return choose(
            is_equal(load(g.n_values), splat(2)), multiply(load(g.weight), splat(0.5)), splat(1)
        )
    return load(g.weight)


cdef inline Reals find_chance(const Twigs* g, Reals score_per_gain) noexcept nogil:
    cdef double n_rows[LANES]
    cdef Reals weight = load(g.weight), squares = splat(0)
    cdef Py_ssize_t i
    if mask_bits(is_greater(weight, splat(MAX_COUNTED_WEIGHT))):
        for i in range(LANES):
            n_rows[i] = effective_rows(
                <const Word*>g.weights + i, LANES, g.size // LANES, False, g.weight[i]
            )
    else:  # the same, where float64 holds the squares
        for i from 0 <= i < g.size by LANES:
            squares = add(squares, multiply(load(g.weights + i), load(g.weights + i)))
        store(n_rows, divide(multiply(weight, weight), squares))
    return divide(multiply(multiply(load(g.impurity), weight), score_per_gain), load(n_rows))


cdef inline void try_feature(
    TwigSearch* w, const Contest* c, const uint32_t* features, Mask is_open
) noexcept nogil:
    cdef Py_ssize_t i, size = w.twigs.size
    w.column = read_column(&w.reader, c, features, size, w.room)
    cdef Extremes ends = find_extremes(w.column, size, w.tried)
    cdef Reals allowance = splat(0)
    cdef Mask has_missing = is_nan(allowance)
    cdef Entry entry
    for i from 0 <= i < size * w.may_miss by LANES:
        has_missing = either(has_missing, is_nan(load(w.column + i)))
    if not mask_bits(both(is_open, either(has_missing, is_greater(ends.high, ends.low)))):
        return
    if c.has_levels:
        allowance = order_levels(w, c, features)
    if c.random:
        entry = try_draw(w, features, ends.low, ends.high)
    elif mask_bits(has_missing):
        entry = try_both_ways(w)
    else:
        entry = try_present(w, c.columns + features[0])
    entry.merit = subtract(entry.score, allowance)
    enter(&w.leads, c, w.reader.seeds, features, w.column, size, is_open, entry)


cdef inline Reals order_levels(
    TwigSearch* w, const Contest* c, const uint32_t* features
) noexcept nogil:
    """Make the lanes that hold levels numeric, and return their allowance for chance."""
    cdef double flags[LANES]
    cdef Py_ssize_t lane
    cdef bint any_levels = False
    for lane in range(LANES):
        any_levels |= c.columns[features[lane]].has_levels
    if not any_levels:
        return splat(0)
    for lane in range(LANES):
        flags[lane] = c.columns[features[lane]].has_levels
    cdef Mask has_levels = is_greater(load(flags), splat(0))
    cdef Reals n_levels = place_levels(&w.twigs, &w.cuts, w.column, has_levels)
    find_extremes(w.column, w.twigs.size, w.tried)
    return choose(
        has_levels, chance_score(w.chance, n_levels, load(w.twigs.n_rows), splat(0)), splat(0)
    )


cdef inline Entry try_present(TwigSearch* w, const Column* column) noexcept nogil:
    """Try the twigs' own values, or the column's if they are fewer and all lanes are on it."""
    cdef Best best = Best(splat(-INFINITY), splat(-INFINITY))
    cdef Py_ssize_t rank, n_tried = w.twigs.size // LANES - 1
    if w.n_tried == w.reader.n_features and column.values != NULL and column.missing <= n_tried:
        n_tried = column.missing - 1
        for rank in range(n_tried):
            store(w.tried + (1 + rank) * LANES, splat(column.values[rank]))
    try_cuts(&w.twigs, &w.cuts, w.column, w.tried + LANES, n_tried * LANES, &best)
    return Entry(best.score, best.score, best.value, splat(NAN))


cdef inline Entry try_both_ways(TwigSearch* w) noexcept nogil:
    """Missing values go right, and then left."""
    cdef Best best = Best(splat(-INFINITY), splat(-INFINITY))
    try_cuts(&w.twigs, &w.cuts, w.column, w.column, w.twigs.size, &best)
    cdef Best on_right = best
    fill_missing(w, splat(-INFINITY))
    try_cuts(&w.twigs, &w.cuts, w.filled, w.column, w.twigs.size, &best)
    cdef Mask stays = both(
        is_equal(best.score, on_right.score), is_equal(best.value, on_right.value)
    )
    return Entry(best.score, best.score, best.value, choose(stays, splat(NAN), splat(-INFINITY)))


cdef inline Extremes find_extremes(
    const double* column, Py_ssize_t size, double* rest
) noexcept nogil:
    """From its second vector on, `rest` gets all values but the greatest, which is never left."""
    cdef Reals x, low = splat(INFINITY), high = splat(-INFINITY)
    cdef Py_ssize_t i
    for i from 0 <= i < size by LANES:
        x = load(column + i)
        store(rest + i, smaller(x, high))
        low, high = smaller(x, low), larger(x, high)
    return Extremes(low, high)


cdef inline Entry try_draw(
    TwigSearch* w, const uint32_t* features, Reals low, Reals high
) noexcept nogil:
    cdef Best best = Best(splat(-INFINITY), splat(-INFINITY))
    cdef uint64_t drawn[LANES]
    cdef Draws draws
    cdef Py_ssize_t lane
    for lane in range(LANES):
        drawn[lane] = draw(w.reader.seeds[lane], RANDOM_SPLIT, features[lane])
    draw_thresholds(&draws, low, high, drawn)
    fill_missing(w, load(draws.missing))
    try_cuts(&w.twigs, &w.cuts, w.filled, draws.thresholds, LANES, &best)
    return Entry(best.score, best.score, best.value, load(draws.missing))


cdef inline void fill_missing(TwigSearch* w, Reals missing) noexcept nogil:
    cdef Py_ssize_t i
    cdef Reals x
    for i from 0 <= i < w.twigs.size by LANES:
        x = load(w.column + i)
        store(w.filled + i, choose(is_nan(x), missing, x))
