"""Splits on subsets of levels: orders a node's levels, so that a subset is a cut of a run."""

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from sapwood._core._bud cimport Split
from sapwood._core._node cimport GOES_LEFT, GOES_RIGHT, LISTED_LEFT, LISTED_RIGHT, SAW_MISSING
from sapwood._core._random cimport RANDOM_LEVEL, draw, fraction
from sapwood._core._simd cimport LOW_BITS, TOP_BIT
from sapwood._core.ordering.runs cimport NodeRows, Run, rank_at
from sapwood._core.scoring.keyed cimport Keyed, sort_keyed
from sapwood._core.scoring.targets cimport GINI_COUNTS, Targets, Word

cdef enum:
    POWER_STEPS = 4
    AXIS_STEPS = 1024  # an axis is whole numbers up to this, so that projections sum exactly


cdef struct Level:
    uint32_t start  # in the run by rank
    bint goes_left
    double weight


# The levels that a node has, by rank. Missing counts as one more level.
cdef struct Levels:
    Py_ssize_t count
    Level* levels  # and one more, to mark the end
    Keyed* order
    int64_t* axis  # by class
    int64_t* next_axis
    int32_t* subset


cdef inline void find_levels(Levels* l, const Run* run) noexcept nogil:
    cdef Py_ssize_t p, count = 1
    l.levels[0].start = 0
    for p in range(1, run.count):
        l.levels[count].start = p
        count += run.entries[p] >> 31
    l.levels[count].start, l.count = run.count, count


cdef inline void key_by_mean(
    Levels* l, const Targets* t, const Run* run, Py_ssize_t k
) noexcept nogil:
    """Give each level its weight, and as its key its mean of output k or of the class axis."""
    cdef Py_ssize_t level, p, stride = 1 + t.n_outputs
    cdef const Word* unit
    cdef double weight, sum
    cdef int64_t whole_weight, whole_sum
    for level in range(l.count):
        weight = sum = whole_weight = whole_sum = 0
        for p in range(l.levels[level].start, l.levels[level + 1].start):
            if t.scorer < GINI_COUNTS:
                unit = run.units + k * t.stretch + 2 * <size_t>(run.entries[p] & LOW_BITS)
                weight, sum = weight + unit[0].real, sum + unit[1].real
            else:
                unit = run.units + (run.entries[p] & LOW_BITS) * stride
                whole_weight += unit[0].whole
                whole_sum += unit[0].whole * projection(l, t, unit)
        l.levels[level].weight = weight + whole_weight
        l.order[level] = Keyed((sum + whole_sum) / (weight + whole_weight), level)


cdef inline int64_t projection(const Levels* l, const Targets* t, const Word* unit) noexcept nogil:
    cdef int64_t sum = 0
    cdef Py_ssize_t k
    for k in range(1, 1 + t.n_outputs):
        sum += l.axis[unit[k].whole]
    return sum if t.n_outputs == 1 else sum // t.n_outputs


cdef inline void find_class_axis(Levels* l, const Targets* t, const Run* run) noexcept nogil:
    """Approach the direction in which the levels' class shares vary most, by power iteration."""
    cdef Py_ssize_t c, k, level, p
    cdef const Word* unit
    cdef double mean, farthest
    cdef int64_t pull
    if t.n_classes == 2:
        l.axis[0], l.axis[1] = 0, 1
        return
    for c in range(t.n_classes):  # a start that favours no pattern of classes
        l.axis[c] = draw(0, RANDOM_LEVEL, t.shares[c].label) % AXIS_STEPS
    for _ in range(POWER_STEPS if l.count > 2 else 0):
        key_by_mean(l, t, run, 0)
        mean = farthest = 0
        for level in range(l.count):
            mean += l.levels[level].weight * l.order[level].key
        mean /= t.weight
        for level in range(l.count):
            farthest = max(farthest, fabs(l.order[level].key - mean))
        if farthest == 0:
            return
        memset(l.next_axis, 0, t.n_classes * sizeof(int64_t))
        for level in range(l.count):
            pull = <int64_t>((l.order[level].key - mean) / farthest * AXIS_STEPS)
            for p in range(l.levels[level].start, l.levels[level + 1].start):
                unit = run.units + (run.entries[p] & LOW_BITS) * (1 + t.n_outputs)
                for k in range(1, 1 + t.n_outputs):
                    l.next_axis[unit[k].whole] += unit[0].whole * pull
        farthest = 1
        for c in range(t.n_classes):
            farthest = max(farthest, fabs(<double>l.next_axis[c]))
        for c in range(t.n_classes):
            l.axis[c] = <int64_t>(l.next_axis[c] / farthest * AXIS_STEPS)


cdef inline void key_at_random(
    Levels* l, const Targets* t, const Run* run, const NodeRows* node, uint64_t seed
) noexcept nogil:
    cdef Py_ssize_t level
    cdef uint32_t rank
    memset(l.axis, 0, t.n_labels * sizeof(int64_t))
    key_by_mean(l, t, run, 0)
    for level in range(l.count):
        rank = rank_at(run, node, l.levels[level].start)
        # Missing is level 0 here, so that its key does not depend on how many levels there are.
        rank = 0 if rank == run.column.missing else rank + 1
        l.order[level].key = fraction(draw(seed, RANDOM_LEVEL, rank))


cdef inline Run order_by_key(Levels* l, const Run* by_rank, uint32_t* entries) noexcept nogil:
    cdef Run run = by_rank[0]
    cdef Py_ssize_t i, p, count = 0
    cdef const Level* level
    sort_keyed(l.order, l.count)
    for i in range(l.count):
        level = &l.levels[l.order[i].index]
        entries[count] = by_rank.entries[level.start] | TOP_BIT
        count += 1
        for p in range(level.start + 1, level[1].start):
            entries[count] = by_rank.entries[p]
            count += 1
    run.entries = entries
    return run


cdef inline Py_ssize_t position_after(const Levels* l, Py_ssize_t n_levels) noexcept nogil:
    """The cut that sends the first `n_levels` in order to the left."""
    cdef Py_ssize_t i, position = 0
    for i in range(n_levels):
        position += l.levels[l.order[i].index + 1].start - l.levels[l.order[i].index].start
    return position


cdef inline void describe_subset(
    Levels* l,
    const Targets* t,
    const Run* by_rank,
    const NodeRows* node,
    Py_ssize_t cut,
    Split* split,
) noexcept nogil:
    """List the lighter side's levels. All others, seen or not, go to the heavier side."""
    cdef Py_ssize_t i, position = 0, n_listed = 0
    cdef double left_weight = 0
    cdef Level* level
    for i in range(l.count):
        level = &l.levels[l.order[i].index]
        level.goes_left = position < cut
        left_weight += level.goes_left * level.weight
        position += level[1].start - level.start
    cdef bint lists_left = 2 * left_weight <= t.weight
    describe_listing(split, lists_left, by_rank.n_missing > 0, l.levels[l.count - 1].goes_left)
    for i in range(l.count - (by_rank.n_missing > 0)):
        l.subset[1 + n_listed] = rank_at(by_rank, node, l.levels[i].start)
        n_listed += l.levels[i].goes_left == lists_left
    l.subset[0] = n_listed


cdef inline void describe_listing(
    Split* split, bint lists_left, bint saw_missing, bint missing_left
) noexcept nogil:
    if not saw_missing:
        missing_left = not lists_left
    split.kind = LISTED_LEFT if lists_left else LISTED_RIGHT
    split.missing = GOES_LEFT if missing_left else GOES_RIGHT
    split.notes, split.margin = SAW_MISSING * saw_missing, 0
