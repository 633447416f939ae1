"""Finds the best cut of a run, under any criterion."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint32_t

from sapwood._core._classes cimport term_of
from sapwood._core._criteria cimport (
    Classes,
    Criterion,
    Deviations,
    EntropyCounts,
    GiniCounts,
    Squares,
    Sums,
    count_left,
    gini_gain,
    may_reach,
    move_left,
    predictions,
    score,
    set_bar,
    start,
    swap_sides,
)
from sapwood._core._runs cimport Run, limit_cuts
from sapwood._core._simd cimport LANES, LOW_BITS, Reals, add, both, first_lanes, is_at_most, load, load_words, lowest_bit, mask_bits, multiply, splat, subtract, top_bits
from sapwood._core._targets cimport (
    DEVIANCE,
    ENTROPY_COUNTS,
    GINI_COUNTS,
    MANY_SQUARES,
    MEDIANS,
    SQUARES,
    Targets,
    Word,
)


cdef enum:
    STRETCH = 128

cdef extern from *:
    const int64_t AS_REAL "0x4330000000000000"  # added to a whole x, gives the bits of 2**52 + x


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
    """The first of the run's best cuts. If that scores below `bar`, the result may be any or none."""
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
    const Targets* t, Run* run, const Constraints* constraints, Py_ssize_t min_rows, Py_ssize_t position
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
                if not constrained and last - first > LANES:
                    if t.n_outputs == 1:  # with a constant, this compiles to a far tighter loop
                        p = sweep_in_stretches(&left, t, run, first, last, 1, bar, &best)
                    else:
                        p = sweep_in_stretches(&left, t, run, first, last, t.n_outputs, bar, &best)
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


cdef inline Py_ssize_t sweep_in_stretches(
    GiniCounts* left,
    const Targets* t,
    const Run* run,
    Py_ssize_t first,
    Py_ssize_t last,
    Py_ssize_t n_outputs,
    double bar,
    Cut* best,
) noexcept nogil:
    """Sweep up to the cut `last`, and return it. Notes the sums, then filters them as vectors."""
    cdef Word weights[STRETCH + LANES]
    cdef Word left_terms[STRETCH + LANES]
    cdef Word right_terms[STRETCH + LANES]
    cdef const uint32_t* entries
    cdef const Word* units = run.units
    cdef Py_ssize_t start, i, lane, count
    cdef Reals weight, right_weight, purity
    cdef unsigned lanes
    cdef double value
    cdef GiniCounts sums = GiniCounts(
        left.weight + AS_REAL, left.left_terms + AS_REAL, left.right_terms + AS_REAL, 0
    )
    for start from first <= start < last by STRETCH:
        entries, count = run.entries + start, min(last - start, <Py_ssize_t>STRETCH)
        for i in range(count):
            weights[i].whole = sums.weight
            left_terms[i].whole, right_terms[i].whole = sums.left_terms, sums.right_terms
            count_left(&sums, t, units + (1 + n_outputs) * <size_t>(entries[i] & LOW_BITS), n_outputs)
        for i from 0 <= i < count by LANES:
            weight = load_whole(weights + i)
            right_weight = subtract(splat(t.weight), weight)
            purity = add(
                multiply(load_whole(left_terms + i), right_weight),
                multiply(load_whole(right_terms + i), weight),
            )
            lanes = top_bits(load_words(entries + i)) & mask_bits(both(
                first_lanes(count - i),
                is_at_most(multiply(splat(left.bar), multiply(weight, right_weight)), purity),
            ))
            while lanes:
                lane, lanes = i + lowest_bit(lanes), lanes & (lanes - 1)
                value = gini_gain(
                    t,
                    weights[lane].whole - AS_REAL,
                    left_terms[lane].whole - AS_REAL,
                    right_terms[lane].whole - AS_REAL,
                )
                if value > best.score:
                    best[0] = Cut(value, start + lane, 0)
                    set_bar(left, t, max(bar, value))
    left.weight = sums.weight - AS_REAL
    left.left_terms, left.right_terms = sums.left_terms - AS_REAL, sums.right_terms - AS_REAL
    return last


cdef inline Reals load_whole(const Word* source) noexcept nogil:
    return subtract(load(&source.real), splat(2.0 ** 52))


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
