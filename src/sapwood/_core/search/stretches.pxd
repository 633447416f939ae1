"""Sweeps a run under gini in stretches: notes the sums at each cut, then scores them as vectors."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint32_t

from sapwood._core._simd cimport (
    LANES, LOW_BITS, Mask, Reals, add, both, choose, first_lanes, greatest, is_equal, is_flagged,
    is_greater, lane_numbers, larger, least, load, splat, subtract,
)
from sapwood._core.scoring.criteria cimport GiniCounts, count_left, purity
from sapwood._core.scoring.targets cimport Targets, Word

cdef enum:
    STRETCH = 128

cdef extern from *:
    const int64_t AS_REAL "0x4330000000000000"  # added to a whole x, gives the bits of 2**52 + x


cdef struct Notes:
    Word weights[STRETCH]
    Word left_terms[STRETCH]
    Word right_terms[STRETCH]


cdef inline double sweep_gini(
    GiniCounts* left,
    const Targets* t,
    const uint32_t* entries,
    const Word* units,
    Py_ssize_t first,
    Py_ssize_t end,
    Py_ssize_t* position,
) noexcept nogil:
    """Move `left` from the cut `first` to `end`. Return the best score before that, and its cut."""
    cdef Notes notes
    cdef Py_ssize_t start, i, count
    cdef Reals score, best = splat(-INFINITY), places = splat(0), place = add(
        lane_numbers(), splat(first)
    )
    cdef Reals weight = splat(t.weight), node_purity = splat(t.terms / t.weight)
    cdef Mask is_better
    for start from first <= start < end by STRETCH:
        count = min(end - start, <Py_ssize_t>STRETCH)
        if t.n_outputs == 1:  # with a constant, this compiles to a far tighter loop
            take_notes(&notes, left, t, entries + start, units, count, 1)
        else:
            take_notes(&notes, left, t, entries + start, units, count, t.n_outputs)
        for i from 0 <= i < count by LANES:
            score = purity(
                whole_at(notes.weights + i),
                whole_at(notes.left_terms + i),
                whole_at(notes.right_terms + i),
                weight,
            )
            score = choose(
                both(first_lanes(count - i), is_flagged(entries + start + i)),
                subtract(score, node_purity),
                splat(-INFINITY),
            )
            is_better = is_greater(score, best)
            best, places = larger(score, best), choose(is_better, place, places)
            place = add(place, splat(LANES))
    cdef double top = greatest(best)
    position[0] = <Py_ssize_t>least(choose(is_equal(best, splat(top)), places, splat(end)))
    return top


cdef inline void take_notes(
    Notes* notes,
    GiniCounts* left,
    const Targets* t,
    const uint32_t* entries,
    const Word* units,
    size_t count,
    size_t n_outputs,
) noexcept nogil:
    cdef GiniCounts sums = GiniCounts(
        left.weight + AS_REAL, left.left_terms + AS_REAL, left.right_terms + AS_REAL, 0
    )
    cdef size_t i
    for i in range(count):
        notes.weights[i].whole = sums.weight
        notes.left_terms[i].whole, notes.right_terms[i].whole = sums.left_terms, sums.right_terms
        count_left(&sums, t, units + (1 + n_outputs) * (entries[i] & LOW_BITS), n_outputs)
    left.weight = sums.weight - AS_REAL
    left.left_terms, left.right_terms = sums.left_terms - AS_REAL, sums.right_terms - AS_REAL


cdef inline Reals whole_at(const Word* notes) noexcept nogil:
    return subtract(load(&notes.real), splat(2.0 ** 52))
