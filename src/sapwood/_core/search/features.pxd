"""Decides which features a node tries, and in which way."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t, uint64_t

from sapwood._core._bud cimport Split
from sapwood._core._pace cimport spend
from sapwood._core._presort cimport Column
from sapwood._core._random cimport FEATURE_DRAW, below, draw
from sapwood._core._simd cimport LANES, prefetch
from sapwood._core.ordering.planes cimport Flags
from sapwood._core.ordering.ranks cimport prefetch_stored
from sapwood._core.search.abreast cimport Block, add_feature, close_block, fits_block, open_block
from sapwood._core.search.by_rank cimport try_ranks, try_waiting
from sapwood._core.search.by_value cimport try_values
from sapwood._core.search.contest cimport Contest, Lead, Span, covers, is_constant
from sapwood._core.search.drawn_ranks cimport try_drawn_rank
from sapwood._core.search.flags cimport try_flags
from sapwood._core.search.sieve cimport joins_sieve, try_sieved


cdef struct Candidate:
    Lead lead
    Split split


cdef struct Features:
    Py_ssize_t count
    Py_ssize_t n_tried       # max_features
    Py_ssize_t abreast_rows  # as in Routes, like the next
    Py_ssize_t ranked_rows
    uint32_t* order          # column order, between nodes
    uint32_t* swapped_with   # to undo the draws
    uint32_t* by_rank        # those of a node that were not tried by value
    uint32_t* with_levels
    uint32_t* unflagged
    Py_ssize_t n_unflagged
    const Flags* flags
    Block* block
    Candidate* candidates    # under gain ratio; else NULL


cdef inline int search_features(Contest* c, Features* f) except -1 nogil:
    if f.candidates != NULL:
        return choose_by_gain_ratio(c, f)
    if f.n_tried < f.count:
        return try_drawn(c, f)
    if not f.flags.count:
        return try_features(c, f, f.order, f.count)
    try_features(c, f, f.unflagged, f.n_unflagged)
    try_flags(c, f.flags)
    return spend(&c.pace, c.node.count * f.flags.count // LANES)


cdef inline int try_drawn(Contest* c, Features* f) except -1 nogil:
    """Try `n_tried` features, and then more until one splits no worse than chance."""
    cdef uint32_t* order = f.order
    cdef Py_ssize_t i, other, n_done = 0, n_drawn = f.n_tried
    while True:
        for i in range(n_done, n_drawn):
            f.swapped_with[i] = other = place_to_swap(c.seed, i, f.count)
            order[i], order[other] = order[other], order[i]
            prefetch(c.columns + order[i])
        try_features(c, f, order + n_done, n_drawn - n_done)
        if n_drawn == f.count or -INFINITY < c.lead.merit >= min(c.lead.score, 0.0):
            break
        n_done, n_drawn = n_drawn, n_drawn + 1
    for i in range(n_drawn):
        order[i], order[f.swapped_with[i]] = i, f.swapped_with[i]
    return 0


cdef inline uint32_t place_to_swap(uint64_t seed, uint32_t step, uint32_t count) noexcept nogil:
    """A step of the shuffle that draws a node's features."""
    return step + below(draw(seed, FEATURE_DRAW, step), count - step)


cdef inline int try_features(
    Contest* c, Features* f, const uint32_t* features, Py_ssize_t count
) except -1 nogil:
    cdef Py_ssize_t i, n_with_levels = 0
    if c.random:
        features, count = f.by_rank, try_by_value(c, f, features, count)
    cdef bint sieves = c.node.count >= c.sieve.min_rows
    cdef bint abreast = count > 1 and c.node.count <= f.abreast_rows
    abreast = abreast and open_block(f.block, &c.targets)
    for i in range(count):
        if c.cells == NULL and i + 4 < count:
            prefetch_stored(&c.columns[features[i + 4]])
        if is_constant(c, features[i]):
            continue
        if abreast and fits_block(f.block, c, features[i]):
            add_feature(f.block, c, features[i])
        elif c.columns[features[i]].has_levels:  # these come last, when most need no scan
            f.with_levels[n_with_levels], n_with_levels = features[i], n_with_levels + 1
        elif c.random:
            try_drawn_rank(c, features[i])
        elif not (sieves and joins_sieve(c, features[i])):
            try_ranks(c, features[i])
        spend(&c.pace, c.node.count)
    if c.sieve.n_waiting:
        try_sieved(c)
    if abreast:
        close_block(f.block, c)
    if c.n_waiting:
        try_waiting(c)
    for i in range(n_with_levels):
        try_ranks(c, f.with_levels[i])
        spend(&c.pace, c.node.count)
    return spend(&c.pace, count)


cdef inline Py_ssize_t try_by_value(
    Contest* c, Features* f, const uint32_t* features, Py_ssize_t count
) except -1 nogil:
    """Try those that can be, and return how many are left in `by_rank`."""
    cdef const Column* column
    cdef const Span* spans = c.constant_in
    cdef int32_t start = c.node.start, end = start + c.node.count
    cdef Py_ssize_t i, n_lanes = 0, n_left = 0
    cdef uint32_t feature
    for i in range(count):
        feature = features[i]
        column = &c.columns[feature]
        if column.cells == NULL or column.ranks != NULL and c.node.count >= f.ranked_rows:
            f.by_rank[n_left], n_left = feature, n_left + 1
            continue
        c.unread[n_lanes], c.offsets[n_lanes] = feature, column.cells - c.cells
        n_lanes += not covers(spans[feature], start, end)
        if n_lanes == LANES:
            try_values(c, LANES)
            spend(&c.pace, LANES * c.node.count)
            n_lanes = 0
    if n_lanes:
        try_values(c, n_lanes)
        spend(&c.pace, LANES * c.node.count)
    return n_left


cdef inline int try_alone(Contest* c, Features* f, uint32_t feature) except -1 nogil:
    """Forget the lead, and return whether this feature can split."""
    c.lead.merit = -INFINITY
    try_features(c, f, &feature, 1)
    return c.lead.merit > -INFINITY


cdef inline double gain_ratio(const Lead* lead) noexcept nogil:
    return max(lead.score, 0.0) / max(lead.split_info, 1.0)


cdef inline int choose_by_gain_ratio(Contest* c, Features* f) except -1 nogil:
    """Of the features with at least the average gain, take the best gain ratio."""
    cdef Py_ssize_t i, count = 0
    cdef double total = 0, greatest = -INFINITY, ratio, best_ratio = -INFINITY
    for i in range(f.count):
        if try_alone(c, f, i):
            f.candidates[count], count = Candidate(c.lead, c.split[0]), count + 1
            total, greatest = total + c.lead.score, max(greatest, c.lead.score)
    cdef double average = min(total / count * (1 - 1e-12), greatest) if count else 0
    for i in range(count):
        ratio = gain_ratio(&f.candidates[i].lead)
        if f.candidates[i].lead.score >= average and ratio > best_ratio:
            c.lead, c.split[0], best_ratio = f.candidates[i].lead, f.candidates[i].split, ratio
    return 0
