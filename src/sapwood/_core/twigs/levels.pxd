"""Lets twigs split on subsets of levels, by putting each level's place in order for its code."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t

from sapwood._core._bud cimport MAX_TWIG_ROWS, Split
from sapwood._core._math cimport rounder
from sapwood._core._simd cimport (
    LANES, Mask, Reals, add, add_if, both, choose, divide, is_equal, is_greater, is_nan, load,
    splat, store,
)
from sapwood._core.scoring.grids cimport snap
from sapwood._core.search.contest cimport Contest
from sapwood._core.search.subsets cimport describe_listing
from sapwood._core.twigs.measure cimport COLUMN, Twigs
from sapwood._core.twigs.pairs cimport Cuts, Equal, sum_related


cdef inline Reals place_levels(
    const Twigs* g, Cuts* s, double* column, Mask has_levels
) noexcept nogil:
    """Replace the codes in some lanes by numbers that sort as their levels' means do.

    Returns the number of levels in each lane.
    """
    cdef double codes[COLUMN]
    cdef double* keys = s.scores
    cdef Py_ssize_t i, j, size = g.size
    cdef Reals code, key, weight, n_lower, n_tied, n_levels = splat(0)
    cdef Mask is_before
    for i from 0 <= i < size by LANES:
        code = load(column + i)
        store(codes + i, choose(is_nan(code), splat(INFINITY), code))
    sum_related(<Equal*>NULL, codes, size, codes, size, g.weights, g.channels + size, s.sums)
    for i from 0 <= i < size by LANES:
        weight = load(s.sums + i)
        store(keys + i, divide(load(s.sums + size + i), weight))
        n_levels = add(n_levels, divide(load(g.weights + i), weight))
    for i from 0 <= i < size by LANES:
        code, key, n_lower, n_tied = load(codes + i), load(keys + i), splat(0), splat(0)
        for j from 0 <= j < size by LANES:
            n_lower = add_if(is_greater(key, load(keys + j)), n_lower, splat(1))
            is_before = both(is_equal(key, load(keys + j)), is_greater(code, load(codes + j)))
            n_tied = add_if(is_before, n_tied, splat(1))
        store(column + i, choose(has_levels, add(n_lower, n_tied), load(column + i)))
    return snap(n_levels, splat(rounder(0)))


cdef inline void list_levels(
    const Twigs* g,
    const Contest* c,
    Py_ssize_t lane,
    uint64_t sides,
    Split* split,
    int32_t* subset,
) noexcept nogil:
    """Describe a twig's split on levels, given a bit for each row that goes right."""
    cdef const char* cells = c.cells + split.feature * c.column_stride
    cdef int32_t codes[MAX_TWIG_ROWS]
    cdef Py_ssize_t i, j, place, n_codes = 0, n_listed = 0, n_rows = <Py_ssize_t>g.n_rows[lane]
    cdef uint64_t missing = 0, places = 0
    cdef double code, right_weight = 0
    for i in range(n_rows):
        right_weight += g.weights[i * LANES + lane] * <double>(sides >> i & 1)
    cdef bint lists_left = 2 * right_weight >= g.weight[lane]
    for i in range(n_rows):
        code = (<const double*>(cells + g.rows[lane][i] * c.row_stride))[0]
        missing |= <uint64_t>(code != code) << i
        codes[n_codes] = <int32_t>(code if code == code else 0)
        n_codes += (code == code) & (<bint>(sides >> i & 1) != lists_left)
    describe_listing(split, lists_left, missing != 0, not missing & sides)
    for i in range(n_codes):  # equal codes land in one place
        place = 0
        for j in range(n_codes):
            place += codes[j] < codes[i]
        subset[1 + place], places = codes[i], places | <uint64_t>1 << place
    for i in range(n_codes):
        subset[1 + n_listed] = subset[1 + i]
        n_listed += places >> i & 1
    subset[0] = n_listed
