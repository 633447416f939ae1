"""Finds the best cut of a run, under any criterion."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint32_t

from sapwood._core._simd cimport LANES, LOW_BITS
from sapwood._core.ordering.runs cimport Run, limit_cuts
from sapwood._core.scoring.classes cimport term_of
from sapwood._core.scoring.criteria cimport (
    Classes, Criterion, Deviations, EntropyCounts, GiniCounts, Squares, Sums, may_reach, move_left,
    predictions, score, set_bar, start, swap_sides,
)
from sapwood._core.scoring.targets cimport (
    DEVIANCE, ENTROPY, ENTROPY_COUNTS, GINI_COUNTS, MANY_SQUARES, MEDIANS, SQUARES, Targets, Word,
)
from sapwood._core.search.stretches cimport sweep_entropy, sweep_gini


cdef struct Cut:
    double score
    Py_ssize_t position  # 0 if the run has no cut
    double middle        # between the two sides' predictions, if there is a direction


cdef struct Constraints:
    double min_weight  # of a side
    int direction      # 1 if the right side may not predict less than the left; -1; or 0
    double lower       # with a direction, both must predict within these bounds
    double upper


cdef inline bint constrains(const Constraints* constraints) noexcept nogil:
    return constraints.min_weight > 0 or constraints.direction != 0


cdef inline Cut best_cut(
    const Targets* t, const Run* run, const Constraints* constraints, double bar
) noexcept nogil:
    """The first of the run's best cuts. If that scores below `bar`, any cut or none."""
    if t.scorer == SQUARES:
        return sweep(<Squares*>NULL, t, run, constraints, bar)
    if t.scorer == GINI_COUNTS:
        return sweep(<GiniCounts*>NULL, t, run, constraints, bar)
    if t.scorer == ENTROPY_COUNTS:
        return sweep(<EntropyCounts*>NULL, t, run, constraints, bar)
    if t.scorer == DEVIANCE or t.scorer == MANY_SQUARES:
        return sweep(<Sums*>NULL, t, run, constraints, bar)
    if t.scorer == MEDIANS:
        return sweep(<Deviations*>NULL, t, run, constraints, bar)
    return sweep(<Classes*>NULL, t, run, constraints, bar)


cdef inline Cut score_cut(
    const Targets* t,
    Run* run,
    const Constraints* constraints,
    Py_ssize_t min_rows,
    Py_ssize_t position,
) noexcept nogil:
    limit_cuts(run, min_rows)
    if not run.first <= position <= run.last:
        return Cut(-INFINITY, 0, 0)
    run.first = run.last = position
    return best_cut(t, run, constraints, -INFINITY)


cdef inline Cut sweep(
    Criterion* _criterion,
    const Targets* t,
    const Run* run,
    const Constraints* constraints,
    double bar,
) noexcept nogil:
    cdef Criterion left
    cdef Cut best = Cut(-INFINITY, 0, 0)
    cdef const uint32_t* entries = run.entries
    cdef const Word* units = run.units
    cdef Py_ssize_t p, first = run.first, last = min(run.last, run.hole)
    cdef Py_ssize_t unscored_start = 0, unscored_end = first
    cdef bint constrained = constrains(constraints)
    cdef int64_t node_term = 0
    cdef double value, middle = 0
    if Criterion is EntropyCounts or Criterion is Classes:
        node_term = term_of(t, <int64_t>t.weight)
    set_bar(&left, t, bar)

    # The cuts up to the hole, and then those after it. The hole has no unit to move, so the
    # second stretch begins by moving left what belongs on the right, and swapping the sides.
    while True:
        if first <= last:
            start(&left, t)
            for p in range(unscored_start, unscored_end):
                move_left(&left, t, units, entries[p] & LOW_BITS)
            if unscored_start:
                swap_sides(&left, t)
            p = first
            if Criterion is GiniCounts:
                if not constrained and last - first > LANES > 1:
                    value = sweep_gini(&left, t, entries, units, first, last, &p)
                    if value > best.score:
                        best = Cut(value, p, 0)
                    p = last
            elif Criterion is Classes:
                if t.kind == ENTROPY and not (constrained or t.counted or t.n_outputs > 1):
                    value = sweep_entropy(&left, t, entries, units, first, last, node_term, &p)
                    if value > best.score:
                        best = Cut(value, p, 0)
                    p = last
            while True:
                if (entries[p] >> 31) & may_reach(&left, t, node_term):
                    value = score(&left, t, node_term)
                    if Criterion is Deviations:
                        left.ceiling = value
                    if value > best.score and (
                        not constrained or allows(constraints, &left, t, &middle)
                    ):
                        best = Cut(value, p, middle)
                        set_bar(&left, t, max(bar, value))
                if p == last:
                    break
                move_left(&left, t, units, entries[p] & LOW_BITS)
                p += 1
        if last == run.last:
            return best
        first, last = max(run.first, run.hole + 1), run.last
        unscored_start, unscored_end = first, run.count


cdef inline bint allows(
    const Constraints* constraints, const Criterion* left, const Targets* t, double* middle
) noexcept nogil:
    cdef double low, high
    if min(<double>left.weight, t.weight - left.weight) < constraints.min_weight:
        return False
    if constraints.direction == 0:
        return True
    low, high = predictions(left, t)
    if constraints.direction < 0:
        low, high = high, low
    middle[0] = (low + high) / 2
    return constraints.lower <= low <= high <= constraints.upper
