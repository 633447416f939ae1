"""ID3's splits: a branch for each level, or two for a threshold, and one for missing values."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memset

from sapwood._core._math cimport exponent_above, rounder
from sapwood._core._simd cimport LOW_BITS, TOP_BIT
from sapwood._core.ordering.runs cimport Run, limit_cuts, rows_at
from sapwood._core.scoring.classes cimport sum_terms, term_of
from sapwood._core.scoring.criteria cimport entropy_gain
from sapwood._core.scoring.targets cimport GINI, Targets, Word
from sapwood._core.search.scan cimport Constraints, best_cut


cdef struct Branching:
    double score       # -INFINITY if a limit forbids the split
    double split_info  # under entropy: that of the branches' weights, in the score's units


cdef inline Branching score_branches(
    const Targets* t, const Run* run, Py_ssize_t min_rows, double min_weight
) noexcept nogil:
    """Score the split that starts a branch at each flagged entry."""
    cdef int64_t weight = 0, terms, class_terms = 0, branch_terms = 0
    cdef Py_ssize_t p, c, n_rows = 0
    cdef double purity = 0, grid
    cdef const Word* unit
    memset(t.left_totals, 0, t.n_classes * sizeof(int64_t))
    for p in range(run.count):
        unit = run.units + 2 * <size_t>(run.entries[p] & LOW_BITS)
        t.left_totals[unit[1].whole] += unit[0].whole
        weight += unit[0].whole
        n_rows += rows_at(run, p) if min_rows > 1 else 1
        if p + 1 < run.count and not run.entries[p + 1] & TOP_BIT:
            continue
        if n_rows < min_rows or weight < min_weight:
            return Branching(-INFINITY, 0)
        terms = 0
        for c in range(t.n_classes):
            terms += term_of(t, t.left_totals[c])
            t.left_totals[c] = 0
        purity += <double>terms / weight
        class_terms, branch_terms = class_terms + terms, branch_terms + term_of(t, weight)
        weight = n_rows = 0

    cdef int64_t node_term = term_of(t, <int64_t>t.weight)
    if t.kind == GINI:  # rounded, so that the order of the branches does not break ties
        grid = rounder(exponent_above(t.weight * t.score_per_gain) - 40)
        return Branching((purity - t.terms / t.weight + grid) - grid, 0)
    return Branching(
        entropy_gain(t, class_terms - t.terms, branch_terms, node_term), node_term - branch_terms
    )


cdef inline Py_ssize_t keep_best_threshold(
    Targets* t, Run* run, Py_ssize_t min_rows, const Constraints* constraints
) noexcept nogil:
    """Leave flagged only the best cut of the present values and the start of the missing ones.

    Returns that cut, or 0 if the run has no split.
    """
    cdef Run present = run[0]
    cdef Py_ssize_t p
    present.count = present.hole = run.count - run.n_missing
    limit_cuts(&present, min_rows)
    count_missing_rows(t, run, -1)
    cdef Py_ssize_t cut = best_cut(t, &present, constraints, -INFINITY).position
    count_missing_rows(t, run, 1)
    for p in range(present.count):
        run.entries[p] &= LOW_BITS
    if cut == 0 and run.n_missing:
        return present.count
    run.entries[cut] |= TOP_BIT
    return cut


cdef inline void count_missing_rows(Targets* t, const Run* run, int sign) noexcept nogil:
    """Take the rows without a value out of the node's totals, or put them back."""
    cdef const Word* unit
    cdef Py_ssize_t p
    for p in range(run.count - run.n_missing, run.count):
        unit = run.units + 2 * <size_t>(run.entries[p] & LOW_BITS)
        t.totals[unit[1].whole] += sign * unit[0].whole
        t.weight += sign * unit[0].whole
    if run.n_missing:
        sum_terms(t)
