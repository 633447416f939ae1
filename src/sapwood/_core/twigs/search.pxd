"""Finds the best split of a twig in each lane. Each twig draws its own features."""

from libc.math cimport INFINITY, NAN
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from sapwood._core._bud cimport MAX_TWIG_ROWS, Site, Split
from sapwood._core._math cimport Bits, power_of_two
from sapwood._core._node cimport GOES_LEFT, GOES_RIGHT, SAW_MISSING, THRESHOLD
from sapwood._core._pace cimport spend
from sapwood._core._presort cimport Column
from sapwood._core._random cimport RANDOM_SPLIT, TIE_BREAK, draw
from sapwood._core._simd cimport (
    LANES, Mask, Reals, add, add_if, both, choose, divide, either, has_lower_bits, is_at_most,
    is_equal, is_greater, is_nan, larger, load, load_each, mask_bits, multiply, smaller, splat,
    store, subtract,
)
from sapwood._core.ordering.partition cimport fix_threshold
from sapwood._core.scoring.chance cimport Chance, chance_score, effective_rows
from sapwood._core.scoring.targets cimport ENTROPY, GINI, Word
from sapwood._core.search.contest cimport Contest, gain_of
from sapwood._core.search.draws cimport Draws, draw_thresholds
from sapwood._core.search.features cimport Features, place_to_swap
from sapwood._core.twigs.levels cimport list_levels, place_levels
from sapwood._core.twigs.measure cimport COLUMN, Twigs
from sapwood._core.twigs.pairs cimport Best, Cuts, try_cuts


cdef struct Leads:
    Reals merit
    Reals score
    Reals priority  # its bits are a whole number
    Reals feature
    Reals value     # the greatest on the left, or the one that was drawn
    Reals missing   # what a missing value counts as: -INFINITY to go left, NaN to go right


cdef struct TwigSearch:
    ptrdiff_t row_offsets[COLUMN]  # in X
    double column[COLUMN]
    double filled[COLUMN]   # with -INFINITY for missing values that go left
    double leading[COLUMN]  # the column of each lane's leading feature
    uint64_t seeds[LANES]
    double score_per_gain[LANES]
    double chance[LANES]    # the score of one degree of freedom
    double sides[LANES]     # a bit for each row that goes right
    uint32_t rows[COLUMN]
    Cuts cuts
    bint reads_ranks
    const uint32_t* features  # the one that each lane is trying
    uint32_t* orders        # as in Features, but with a number for each lane, like the next
    uint32_t* swapped_with
    int32_t subsets[LANES * (MAX_TWIG_ROWS + 1)]


cdef inline int search_twigs(
    TwigSearch* w,
    const Twigs* g,
    Contest* c,
    const Features* f,
    const Site* sites,
    Py_ssize_t count,
    Split* splits,
) except -1 nogil:
    """Set the splits of the twigs just laid out, and return a bit for each that has one."""
    cdef Leads leads = Leads(splat(-INFINITY), splat(0), splat(0), splat(0), splat(0), splat(NAN))
    cdef Mask is_open = is_equal(splat(0), splat(0))
    cdef Py_ssize_t i, lane, other, step = 0
    cdef Py_ssize_t n_drawn = 0
    cdef bint draws = f.n_tried < f.count
    begin_twigs(w, g, c, sites, count)
    while step < f.count and mask_bits(is_open):
        if draws and step == n_drawn:
            n_drawn = max(f.n_tried, step + 1)
            draw_features(w, f.count, step, n_drawn)
        w.features = w.orders + step * LANES
        try_feature(w, g, c, f, is_open, &leads)
        step += 1
        if step >= f.n_tried:
            is_open = both(is_open, is_greater(smaller(leads.score, splat(0)), leads.merit))
    for i in range(n_drawn):
        for lane in range(LANES):
            other = w.swapped_with[i * LANES + lane]
            w.orders[i * LANES + lane], w.orders[other * LANES + lane] = i, other
    spend(&c.pace, step * g.size)
    describe_leads(w, g, c, f, &leads, count, splits)
    return mask_bits(is_greater(leads.merit, splat(-INFINITY)))


cdef inline void draw_features(
    TwigSearch* w, Py_ssize_t n_features, Py_ssize_t first, Py_ssize_t end
) noexcept nogil:
    cdef uint32_t* orders = w.orders
    cdef uint32_t* swapped_with = w.swapped_with
    cdef Py_ssize_t step, lane, here, there
    for step in range(first, end):
        for lane in range(LANES):
            swapped_with[step * LANES + lane] = place_to_swap(w.seeds[lane], step, n_features)
    for step in range(first, end):
        for lane in range(LANES):
            here = step * LANES + lane
            there = swapped_with[here] * LANES + lane
            orders[here], orders[there] = orders[there], orders[here]


cdef inline void begin_twigs(
    TwigSearch* w, const Twigs* g, const Contest* c, const Site* sites, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i, lane, last, longest = g.size // LANES, row_stride = c.row_stride
    cdef const uint32_t* rows
    cdef uint32_t row
    cdef Reals weight = load(g.weight)
    for lane in range(LANES):
        w.seeds[lane] = sites[min(lane, count - 1)].seed
        rows, last = g.rows[lane], <Py_ssize_t>g.n_rows[lane] - 1
        for i in range(longest):
            w.rows[i * LANES + lane] = row = rows[min(i, last)]
            w.row_offsets[i * LANES + lane] = row * row_stride
    if c.targets.kind == ENTROPY:
        weight = splat(power_of_two(c.targets.log_bits))
    elif c.targets.kind == GINI:
        weight = choose(
            is_equal(load(g.n_values), splat(2)), multiply(weight, splat(0.5)), splat(1)
        )
    store(w.score_per_gain, weight)
    if w.cuts.has_limits:
        store(w.cuts.min_weight, divide(splat(c.min_weight), load(g.weight_unit)))
        for i in range(longest):
            store(
                w.cuts.live + i * LANES,
                choose(is_greater(load(g.n_rows), splat(i)), splat(1), splat(0)),
            )
    for lane in range(LANES if c.has_levels else 0):
        w.chance[lane] = g.impurity[lane] * g.weight[lane] * w.score_per_gain[lane] / effective_rows(
            <const Word*>g.weights + lane, LANES, longest, False, g.weight[lane]
        )


cdef inline void try_feature(
    TwigSearch* w, const Twigs* g, const Contest* c, const Features* f, Mask is_open, Leads* leads
) noexcept nogil:
    cdef double has_levels[LANES]
    cdef double allowances[LANES]
    cdef Py_ssize_t i, size = g.size
    if w.reads_ranks:
        read_ranks(w, c, size)
    else:
        read_values(w, c, size)
    cdef Reals x, low = splat(INFINITY), high = splat(-INFINITY), allowance = splat(0)
    cdef Mask is_missing = is_nan(low)
    for i from 0 <= i < size by LANES:
        x = load(w.column + i)
        is_missing, low, high = either(is_missing, is_nan(x)), smaller(x, low), larger(x, high)
    if not mask_bits(both(is_open, either(is_missing, is_greater(high, low)))):
        return

    cdef Best best = Best(splat(-INFINITY), splat(-INFINITY)), on_right
    cdef Reals missing = splat(NAN)
    cdef Mask of_levels
    if c.has_levels:
        for i in range(LANES):
            has_levels[i] = c.columns[w.features[i]].has_levels
        of_levels = is_greater(load(has_levels), splat(0))
        if mask_bits(of_levels):
            store(allowances, place_levels(g, &w.cuts, w.column, of_levels))
            for i in range(LANES):
                allowances[i] = chance_score(Chance(w.chance[i], 0), allowances[i], g.n_rows[i])
            allowance = choose(of_levels, load(allowances), allowance)
    if c.random:
        missing = try_draw(w, g, low, high, &best)
    else:
        try_cuts(g, &w.cuts, w.column, w.column, size, &best)
        if mask_bits(is_missing):
            on_right = best
            fill_missing(w, size, splat(-INFINITY))
            try_cuts(g, &w.cuts, w.filled, w.column, size, &best)
            missing = choose(
                both(is_equal(best.score, on_right.score), is_equal(best.value, on_right.value)),
                missing,
                splat(-INFINITY),
            )
    enter(w, c, size, is_open, leads, best, subtract(best.score, allowance), missing)


cdef inline void read_values(TwigSearch* w, const Contest* c, Py_ssize_t size) noexcept nogil:
    cdef const char* cells[LANES]
    cdef Py_ssize_t i
    for i in range(LANES):
        cells[i] = c.cells + w.features[i] * c.column_stride
    for i from 0 <= i < size by LANES:
        store(w.column + i, load_each(cells, w.row_offsets + i))


cdef inline void read_ranks(TwigSearch* w, const Contest* c, Py_ssize_t size) noexcept nogil:
    """Read the same values, but through the ranks where those are far smaller than X."""
    cdef const Column* column
    cdef const uint8_t* ranks
    cdef const double* values
    cdef const char* cells
    cdef Py_ssize_t i, lane
    for lane in range(LANES):
        column = &c.columns[w.features[lane]]
        ranks, values = <const uint8_t*>column.ranks, column.values
        if column.width == 1 and values != NULL:
            for i from lane <= i < size by LANES:
                w.column[i] = values[ranks[w.rows[i]]]
        else:
            cells = c.cells + w.features[lane] * c.column_stride
            for i from lane <= i < size by LANES:
                w.column[i] = (<const double*>(cells + w.row_offsets[i]))[0]


cdef inline void fill_missing(TwigSearch* w, Py_ssize_t size, Reals missing) noexcept nogil:
    cdef Py_ssize_t i
    cdef Reals x
    for i from 0 <= i < size by LANES:
        x = load(w.column + i)
        store(w.filled + i, choose(is_nan(x), missing, x))


cdef inline Reals try_draw(
    TwigSearch* w, const Twigs* g, Reals low, Reals high, Best* best
) noexcept nogil:
    cdef uint64_t drawn[LANES]
    cdef Draws draws
    cdef Py_ssize_t lane
    for lane in range(LANES):
        drawn[lane] = draw(w.seeds[lane], RANDOM_SPLIT, w.features[lane])
    draw_thresholds(&draws, low, high, drawn)
    fill_missing(w, g.size, load(draws.missing))
    try_cuts(g, &w.cuts, w.filled, draws.thresholds, LANES, best)
    return load(draws.missing)


cdef inline void enter(
    TwigSearch* w,
    const Contest* c,
    Py_ssize_t size,
    Mask is_open,
    Leads* leads,
    Best best,
    Reals merit,
    Reals missing,
) noexcept nogil:
    cdef Bits priorities[LANES]
    cdef double features[LANES]
    cdef Py_ssize_t i
    for i in range(LANES):
        priorities[i].word = draw(w.seeds[i], TIE_BREAK, w.features[i])
        features[i] = <int32_t>w.features[i]
    cdef Reals priority = load(&features[0] if c.column_order else &priorities[0].real)
    cdef Mask wins = both(is_open, either(
        is_greater(merit, leads.merit),
        both(is_equal(merit, leads.merit), has_lower_bits(priority, leads.priority)),
    ))
    leads.merit = choose(wins, merit, leads.merit)
    leads.score = choose(wins, best.score, leads.score)
    leads.priority = choose(wins, priority, leads.priority)
    leads.feature = choose(wins, load(features), leads.feature)
    leads.value = choose(wins, best.value, leads.value)
    leads.missing = choose(wins, missing, leads.missing)
    for i from 0 <= i < size by LANES:
        store(w.leading + i, choose(wins, load(w.column + i), load(w.leading + i)))


cdef inline void describe_leads(
    TwigSearch* w,
    const Twigs* g,
    const Contest* c,
    const Features* f,
    const Leads* leads,
    Py_ssize_t count,
    Split* splits,
) noexcept nogil:
    cdef Reals x, bit = splat(1), right = splat(0), low = splat(-INFINITY), high = splat(INFINITY)
    cdef Mask is_greater_value, any_greater = is_nan(bit), any_missing = any_greater
    cdef Mask missing_right = is_nan(leads.missing)
    cdef Py_ssize_t i
    for i from 0 <= i < g.size by LANES:
        x = load(w.leading + i)
        is_greater_value = is_greater(x, leads.value)
        right = add_if(either(is_greater_value, both(is_nan(x), missing_right)), right, bit)
        low = choose(is_at_most(x, leads.value), larger(x, low), low)
        high = choose(is_greater_value, smaller(x, high), high)
        any_greater, any_missing = either(
            any_greater, is_greater_value
        ), either(any_missing, is_nan(x))
        bit = add(bit, bit)

    cdef double lows[LANES]
    cdef double highs[LANES]
    cdef double gains[LANES]
    cdef double values[LANES]
    cdef double features[LANES]
    store(lows, add(low, splat(0)))
    store(highs, choose(any_greater, add(high, splat(0)), splat(NAN)))
    store(w.sides, right)
    store(values, leads.value)
    store(features, leads.feature)
    store(gains, gain_of(
        larger(leads.score, splat(0)), load(w.score_per_gain), load(g.weight_unit), 1,
        splat(c.root_weight), load(g.impurity_unit),
    ))
    cdef unsigned saw_missing = mask_bits(any_missing)
    cdef unsigned missing_left = saw_missing & ~mask_bits(missing_right)
    cdef unsigned found = mask_bits(is_greater(leads.merit, splat(-INFINITY)))
    cdef Split* split
    for i in range(count):
        split = splits + i
        split.feature, split.kind, split.gain = <uint32_t>features[i], THRESHOLD, gains[i]
        split.threshold = values[i]
        split.missing = GOES_LEFT if missing_left >> i & 1 else GOES_RIGHT
        split.notes = SAW_MISSING * (saw_missing >> i & 1)
        if c.has_levels and c.columns[split.feature].has_levels and found >> i & 1:
            split.margin = 0
            list_levels(
                g, i, c.cells + split.feature * c.column_stride, c.row_stride, <Py_ssize_t>w.sides[i], split,
                w.subsets + i * (MAX_TWIG_ROWS + 1),
            )
        else:
            fix_threshold(split, lows[i], highs[i], c.random)
