"""Enters a run's best cut in the contest."""

from libc.stdint cimport uint32_t

from sapwood._core._bud cimport BY_LIST, BY_RANK, BY_ROUGH_RANK, Split
from sapwood._core._node cimport GOES_LEFT, GOES_RIGHT, SAW_MISSING
from sapwood._core._simd cimport prefetch
from sapwood._core.ordering.runs cimport NodeRows, Run, cell_of, rank_at
from sapwood._core.ordering.sides cimport fix_between
from sapwood._core.search.contest cimport Contest, mark_constant, takes_lead, ties_own_lead
from sapwood._core.search.scan cimport Cut


cdef inline void offer_threshold(Contest* c, const Run* run, Cut cut) noexcept nogil:
    cdef Split* split = c.split
    if cut.position == 0:
        if run.is_list and is_one_value(run, &c.node):
            mark_constant(c, run.feature)
    elif takes_lead(c, run.feature, cut.score, cut.score) or (
        ties_own_lead(c, run.feature, cut.score) and low_of(run, &c.node, cut.position) < split.low
    ):
        split.low = low_of(run, &c.node, cut.position)
        split.missing = GOES_LEFT if run.missing_first else GOES_RIGHT
        split.notes, split.middle = SAW_MISSING * (run.n_missing > 0), cut.middle
        if run.is_list:
            split.basis, split.high = BY_LIST, run.count - run.n_missing
            prefetch(cell_of(run.column, &c.node, run.entries[cut.position - 1]))
            prefetch(cell_of(run.column, &c.node, run.entries[cut.position]))
        elif run.column.is_rough:
            split.basis, split.high = BY_ROUGH_RANK, rank_at(run, &c.node, cut.position - 1)
            fix_between(split, run.column, &c.node, run.entries + cut.position)
        else:
            split.basis, split.high = BY_RANK, rank_at(run, &c.node, cut.position)
            prefetch(run.column.values + split.low)
            prefetch(run.column.values + split.high)


cdef inline uint32_t low_of(const Run* run, const NodeRows* node, Py_ssize_t cut) noexcept nogil:
    """A cut as a split's `low`."""
    if run.is_list or run.column.is_rough:
        return cut + run.n_skipped
    return rank_at(run, node, cut - 1)


cdef inline bint is_one_value(const Run* run, const NodeRows* node) noexcept nogil:
    cdef double first = cell_of(run.column, node, run.entries[0])[0]
    return run.n_missing == run.count or first == cell_of(
        run.column, node, run.entries[run.count - 1]
    )[0]
