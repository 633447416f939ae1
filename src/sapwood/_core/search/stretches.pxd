"""Sweeps classes in stretches: notes the sums at each cut, then works on them as vectors."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint32_t

from sapwood._core._simd cimport (
    LANES, LOW_BITS, Mask, Reals, add, both, choose, first_lanes, greatest, is_equal, is_flagged,
    is_greater, lane_numbers, larger, least, load, splat, subtract,
)
from sapwood._core.scoring.classes cimport to_entropy_terms
from sapwood._core.scoring.criteria cimport (
    Classes, GiniCounts, count_left, entropy_gain, purity, set_terms,
)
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


cdef inline double sweep_entropy(
    Classes* left,
    const Targets* t,
    const uint32_t* entries,
    const Word* units,
    Py_ssize_t first,
    Py_ssize_t end,
    int64_t node_term,
    Py_ssize_t* position,
) noexcept nogil:
    """As `sweep_gini`, for one output with weights that are not counted."""
    cdef int64_t notes[4 * STRETCH]  # the two sides before each move, and the class's two after it
    cdef int64_t* note
    cdef const Word* unit
    cdef Classes sums = left[0]
    cdef Py_ssize_t start, p, stop, c, best_place = first
    cdef int64_t weight = <int64_t>t.weight
    cdef double score, best = -INFINITY
    for start from first <= start < end by STRETCH:
        stop = min(start + STRETCH, end)
        for p in range(start, stop):
            unit, note = units + 2 * <size_t>(entries[p] & LOW_BITS), notes + 4 * (p - start)
            c = unit[1].whole
            t.left_totals[c] += unit[0].whole
            note[0], note[1] = sums.weight, weight - sums.weight
            note[2], note[3] = t.left_totals[c], t.totals[c] - t.left_totals[c]
            sums.weight += unit[0].whole
        to_entropy_terms(t, notes, 4 * (stop - start))
        for p in range(start, stop):
            note = notes + 4 * (p - start)
            score = entropy_gain(
                t, sums.left_terms + sums.right_terms - t.terms, note[0] + note[1], node_term
            )
            if (entries[p] >> 31) & (score > best):
                best, best_place = score, p
            set_terms(
                &sums, t, units[2 * <size_t>(entries[p] & LOW_BITS) + 1].whole, note[2], note[3]
            )
    left[0], position[0] = sums, best_place
    return best
