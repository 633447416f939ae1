"""A tree's crown: the splits that so many rows reach that it pays to test them all, as vectors.

Each row carries the number of a *track*, which leads to a node. A split moves the rows on its track
to three new ones, by whether their grades are below its threshold's, equal to it or above it. The
middle track leads back to the split, where an exact step will decide.
"""

from libc.stdint cimport int16_t, uint32_t

from sapwood._core._node cimport THRESHOLD, Node, Stats, feature_of, kind_of
from sapwood._core._simd cimport (
    SHORTS, Shorts, add_shorts, first_lane, larger_shorts, load_shorts, replace_short,
    smaller_shorts, splat, splat_short, store_shorts,
)
from sapwood._core.walking.grades cimport Scale, Span, grade, widen
from sapwood._core.walking.tiles cimport LaidTree, grades_of

cdef enum:
    MAX_CROWN = 255
    AT_ONCE = 8  # vectors of rows


cdef struct Fork:  # a split of the crown
    uint32_t node
    int16_t track
    int16_t offset  # added to the threshold's grade, it gives the middle track


cdef struct Crown:  # fork i starts the tracks 3i + 1 to 3i + 3
    Py_ssize_t n_forks
    Fork forks[MAX_CROWN]
    uint32_t ends[3 * MAX_CROWN + 1]  # by track


cdef inline void find_crown(
    Crown* crown, const Node* nodes, const Stats* stats, Span* spans
) noexcept nogil:
    """Take the splits at thresholds that had a great enough share of the training rows."""
    cdef double least_rows = stats[0].rows / (2.5 * SHORTS)  # a step costs as many vectors
    cdef Py_ssize_t track = 0, count = 0
    cdef uint32_t at, left
    crown.ends[0] = 0
    while SHORTS > 1 and track <= 3 * count and count < MAX_CROWN:
        at = crown.ends[track]
        left = nodes[at].first_child
        if left != at and kind_of(nodes + at) == THRESHOLD and stats[at].rows >= least_rows:
            widen(&spans[feature_of(nodes + at)], nodes[at].threshold)
            crown.forks[count], count = Fork(at, track, 0), count + 1
            crown.ends[3 * count - 2], crown.ends[3 * count - 1] = left, at
            crown.ends[3 * count] = left + 1
        track += 1 + (track % 3 == 1)
    crown.n_forks = count


cdef inline void grade_crown(Crown* crown, const Node* nodes, const Scale* scales) noexcept nogil:
    cdef const Node* node
    cdef Py_ssize_t i
    for i in range(crown.n_forks):
        node = nodes + crown.forks[i].node
        crown.forks[i].offset = 3 * i + 2 - <int>first_lane(
            grade(splat(node.threshold), scales[feature_of(node)])
        )


cdef inline void cross_crown(
    const Crown* crown, const LaidTree* tree, const int16_t* grades, uint32_t* ends
) noexcept nogil:
    """Set the nodes at which AT_ONCE vectors of rows leave the crown."""
    cdef Shorts tracks[AT_ONCE]
    cdef int16_t last_tracks[AT_ONCE * SHORTS]
    cdef Shorts taken, left = splat_short(-2), right = splat_short(0)
    cdef const int16_t* column
    cdef Fork fork
    cdef Py_ssize_t i, j
    for i in range(AT_ONCE):
        tracks[i] = right
    for j in range(crown.n_forks):
        fork = crown.forks[j]
        column = grades_of(tree, fork.node, grades)
        left, right = add_shorts(left, splat_short(3)), add_shorts(right, splat_short(3))
        for i in range(AT_ONCE):
            taken = add_shorts(load_shorts(column + i * SHORTS), splat_short(fork.offset))
            taken = smaller_shorts(larger_shorts(taken, left), right)
            tracks[i] = replace_short(tracks[i], splat_short(fork.track), taken)
    for i in range(AT_ONCE):
        store_shorts(last_tracks + i * SHORTS, tracks[i])
    for i in range(AT_ONCE * SHORTS):
        ends[i] = crown.ends[last_tracks[i]]
