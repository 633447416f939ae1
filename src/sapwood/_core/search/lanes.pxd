"""Scans one feature in each lane of a vector, under squared error or two-class gini."""

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint64_t

from sapwood._core._math cimport real_of
from sapwood._core._simd cimport (
    LANES, WORDS, Mask, Reals, add, choose, has_bit, is_greater, larger, load, load_units,
    load_words, lone_bit, multiply, splat, store, top_bits,
)
from sapwood._core.scoring.criteria cimport separation
from sapwood._core.scoring.targets cimport Targets

cdef enum:
    STRETCH = 48  # positions whose flags are read at once


# These only select a specialisation.
cdef struct AllLanes:
    char unused
cdef struct MostLanes:
    char unused
cdef struct HalfLanes:
    char unused
cdef struct ManyOutputs:
    char unused

ctypedef fused Width:
    AllLanes
    MostLanes
    HalfLanes
    ManyOutputs


cdef struct Bests:
    Reals scores  # -INFINITY where a lane has no cut
    Reals places


cdef inline Bests scan_lists(
    Width* _width,
    const Targets* t,
    const uint32_t** lists,
    Py_ssize_t min_rows,
) noexcept nogil:
    """Each lane's best cut and its position, in runs of all the node's rows."""
    cdef const double* units = <const double*>t.units
    cdef Reals node_weight = splat(t.weight), node_sum = splat(t.outputs[0].sum)
    cdef Reals left_weight = splat(0), left_sum = splat(0), weight, term, score, flags
    cdef Reals position = splat(1)
    cdef Bests best = Bests(splat(-INFINITY), splat(0))
    cdef Py_ssize_t k, p, start, end = t.n_rows - min_rows + 1
    cdef Py_ssize_t n_lanes = LANES // 2 if Width is HalfLanes else LANES
    cdef Py_ssize_t n_outputs = t.n_outputs if Width is ManyOutputs else 1
    cdef uint64_t allowed
    cdef Mask is_better
    if Width is MostLanes:
        n_lanes -= LANES // 4
    for k in range(1, n_outputs):
        store(t.left_sums + k * LANES, splat(0))
    for start from 1 <= start < end by STRETCH:
        allowed = ~<uint64_t>0 << min(max(min_rows - start, 0), <Py_ssize_t>STRETCH)
        flags = read_flags(lists, n_lanes, start, allowed)
        for p in range(start, min(start + STRETCH, end)):
            load_units(units, lists, n_lanes, p - 1, &weight, &term)
            left_weight, left_sum = add(left_weight, weight), add(left_sum, term)
            score = separation(left_weight, left_sum, node_weight, node_sum)
            if n_outputs > 1:
                score = in_common_scale(t, 0, score)
            for k in range(1, n_outputs):
                load_units(units + k * t.stretch, lists, n_lanes, p - 1, &weight, &term)
                term = add(load(t.left_sums + k * LANES), term)
                store(t.left_sums + k * LANES, term)
                term = separation(left_weight, term, node_weight, splat(t.outputs[k].sum))
                score = add(score, in_common_scale(t, k, term))
            score = choose(
                has_bit(flags, lone_bit(p - start)), score, splat(-INFINITY)
            )
            is_better = is_greater(score, best.scores)
            best = Bests(larger(score, best.scores), choose(is_better, position, best.places))
            position = add(position, splat(1))
    return best


cdef inline Reals in_common_scale(const Targets* t, Py_ssize_t k, Reals score) noexcept nogil:
    cdef Reals relative = splat(t.outputs[k].relative)
    return multiply(relative, multiply(relative, score))


cdef inline Reals read_flags(
    const uint32_t** lists, Py_ssize_t n_lanes, Py_ssize_t start, uint64_t allowed
) noexcept nogil:
    cdef double flags[LANES]
    cdef Py_ssize_t lane, block
    cdef uint64_t bits
    for lane in range(LANES):
        bits = 0
        for block in range(STRETCH // WORDS):
            bits |= <uint64_t>top_bits(
                load_words(lists[lane] + start + block * WORDS)
            ) << block * WORDS
        flags[lane] = real_of(bits & allowed if lane < n_lanes else 0)
    return load(flags)
