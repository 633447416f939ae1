"""One step of one row down a tree."""

from libc.stdint cimport int32_t, uint32_t

from sapwood._core._node cimport (
    GOES_RIGHT, LISTED_RIGHT, MULTIWAY, OWN_BRANCH, STOPS, THRESHOLD, Node, Share, branches_of,
    feature_of, kind_of, missing_of,
)

cdef enum:
    WALKERS = 256  # so many rows walk at a time, so that their values stay in the nearest cache


cdef struct TreeView:
    const Node* nodes
    const int32_t* subsets
    const double* values
    const Share* shares
    const uint32_t* share_start

cdef struct Rows:
    const char* first
    Py_ssize_t count
    Py_ssize_t row_stride
    Py_ssize_t column_stride

# These only select a specialisation: what a step may meet.
cdef struct Thresholds:
    char unused
cdef struct AnySplits:
    char unused

ctypedef fused Splits:
    Thresholds
    AnySplits


cdef inline bint is_listed(const int32_t* subset, double code) noexcept nogil:
    cdef const int32_t* level = subset + 1
    cdef int32_t half, remaining = subset[0]
    while remaining > 1:
        half = remaining // 2
        level += half * (level[half] <= code)
        remaining -= half
    return remaining and level[0] == code


cdef inline uint32_t step(
    Splits* _splits, const TreeView* tree, uint32_t at, const char* row, Py_ssize_t stride
) noexcept nogil:
    cdef const Node* node = tree.nodes + at
    cdef double x = (<const double*>(row + feature_of(node) * stride))[0]
    if Splits is AnySplits:
        if x != x and missing_of(node) == STOPS:
            return at
        if x != x and missing_of(node) == OWN_BRANCH:
            return node.first_child + branches_of(node) - 1
        if x == x and kind_of(node) == MULTIWAY:
            return node.first_child + <uint32_t>x if 0 <= x < node.threshold else at
        if x == x and kind_of(node) != THRESHOLD:
            return node.first_child + (
                is_listed(tree.subsets + <Py_ssize_t>node.threshold, x)
                == (kind_of(node) == LISTED_RIGHT)
            )
    return node.first_child + ((x > node.threshold) | ((x != x) & node.test & GOES_RIGHT))
