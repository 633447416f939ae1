"""Where a threshold lies between the values of a node."""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint64_t

from sapwood._core._builder cimport Split
from sapwood._core._math cimport bits_of
from sapwood._core._node cimport GOES_LEFT, GOES_RIGHT, NEEDS_FLOAT64, OWN_BRANCH, SAW_MISSING
from sapwood._core._presort cimport Column
from sapwood._core._random cimport fraction
from sapwood._core._ranks cimport Ranks
from sapwood._core._runs cimport Run
from sapwood._core._simd cimport TOP_BIT


cdef inline double midpoint(const Split* split, const Column* column) noexcept nogil:
    cdef double low = column.values[split.low_rank]
    if split.high_rank == column.missing:
        return low if split.missing == OWN_BRANCH else INFINITY
    cdef double high = column.values[split.high_rank], middle = low / 2 + high / 2
    return middle if low <= middle < high else low


cdef inline void note_gap(Split* split, const Column* column) noexcept nogil:
    """Record how precisely the threshold must be kept to separate its two neighbours."""
    cdef double low = column.values[split.low_rank], high = INFINITY
    if split.high_rank != column.missing:
        high = column.values[split.high_rank]
        split.notes |= NEEDS_FLOAT64 * (<float>low == <float>high)
    cdef double below = split.threshold - low, above = high - split.threshold
    cdef double margin = above if above < below else below
    split.margin = bits_of(margin) >> 48 if margin > 0 else 0


cdef inline Py_ssize_t cut_at_random(
    const Ranks* r, const Column* column, uint64_t drawn, Run* run, Split* split
) noexcept nogil:
    """Draw a threshold for the collected ranks. Make a run with that one cut, and return it."""
    cdef const double* values = column.values
    cdef uint32_t high = r.high
    cdef Py_ssize_t i, n_left = 0, last_right = r.count - 1
    cdef bint goes_left = False, saw_missing = high == column.missing
    if saw_missing:
        high = r.low
        for i in range(r.count):
            high = max(high, r.ranks[i] * (r.ranks[i] != column.missing))
    cdef double threshold = INFINITY
    if high != r.low:
        threshold = point_between(values[r.low], values[high], fraction(drawn))
    cdef bint missing_left = saw_missing and high != r.low and drawn & 1
    split.threshold, split.notes = threshold, SAW_MISSING * saw_missing
    split.missing = GOES_LEFT if missing_left else GOES_RIGHT

    cdef uint32_t* entries = run.entries
    cdef uint32_t index, missing_rank = column.missing if missing_left else TOP_BIT
    for i in range(r.count):
        goes_left, index = (values[r.ranks[i]] <= threshold) | (r.ranks[i] == missing_rank), r.indices[i]
        entries[n_left], entries[last_right] = index, index
        n_left, last_right = n_left + goes_left, last_right - 1 + goes_left
    entries[n_left] |= TOP_BIT
    run.count, run.merged_ranks, run.hole_rows = r.count, NULL, r.hole_rows
    run.hole = n_left - goes_left if r.hole_rows else r.count  # the hole was placed last
    return n_left


cdef inline double point_between(double low, double high, double share) noexcept nogil:
    cdef double point = low * (1 - share) + high * share
    if low <= point < high:
        return point
    return DBL_MAX if high == INFINITY and low > -INFINITY else low


cdef inline void find_neighbours(const Ranks* r, const Column* column, Split* split) noexcept nogil:
    """Set the ranks on either side of a drawn threshold, from the collected ranks."""
    cdef uint32_t rank, goes_left, low = 0, high = column.missing
    cdef Py_ssize_t i
    for i in range(r.count):
        rank = r.ranks[i]
        goes_left = -<uint32_t>(column.values[rank] <= split.threshold)
        low, high = max(low, rank & goes_left), min(high, rank | goes_left)
    split.low_rank, split.high_rank = low, high
