"""The records that a tree is made of. NumPy's dtypes are derived from them."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint16_t, uint32_t


# What traversal reads. A node's children lie side by side, after it.
cdef struct Node:
    double threshold     # or, by Kind, a subset's place or a number of branches
    int32_t first_child  # a leaf points to itself
    uint32_t test        # feature << FEATURE_SHIFT | Kind << KIND_SHIFT | Missing

cdef enum:
    KIND_SHIFT = 2
    FEATURE_SHIFT = 4

cdef enum Kind:
    THRESHOLD     # x <= threshold goes to the first child, a greater x to the second
    LISTED_LEFT   # the levels listed at subsets[threshold] go left, all others right
    LISTED_RIGHT  # the same, mirrored
    MULTIWAY      # level c goes to child c; there are `threshold` levels

cdef enum Missing:
    GOES_LEFT
    GOES_RIGHT
    OWN_BRANCH    # one more child, the last
    STOPS         # this node predicts


cdef struct Stats:
    double weight
    double impurity
    double gain      # fall in impurity times the node's share of the root's weight
    int32_t rows
    uint16_t margin  # the top 16 bits of the float64 distance to the nearest training value
    uint16_t notes

cdef enum Note:
    SAW_MISSING = 1
    NEEDS_FLOAT64 = 2  # the training values on either side of the threshold are one float32


# One class present in a node. With several outputs, labels count on from one output to the next.
cdef packed struct Share:
    double share
    int32_t label


cdef inline Node leaf_at(int32_t index) noexcept nogil:
    # No value exceeds the threshold, so a row that steps from a leaf stays on it.
    return Node(INFINITY, index, 0)


cdef inline uint32_t test_of(uint32_t feature, Kind kind, Missing missing) noexcept nogil:
    return feature << FEATURE_SHIFT | <uint32_t>kind << KIND_SHIFT | <uint32_t>missing


cdef inline uint32_t feature_of(const Node* node) noexcept nogil:
    return node.test >> FEATURE_SHIFT


cdef inline Kind kind_of(const Node* node) noexcept nogil:
    return <Kind>(node.test >> KIND_SHIFT & 3)


cdef inline Missing missing_of(const Node* node) noexcept nogil:
    return <Missing>(node.test & 3)


cdef inline bint is_subset(Kind kind) noexcept nogil:
    return kind == LISTED_LEFT or kind == LISTED_RIGHT


cdef inline int32_t branches_of(const Node* node) noexcept nogil:
    """How many children a split node has."""
    cdef int32_t by_value = <int32_t>node.threshold if kind_of(node) == MULTIWAY else 2
    return by_value + (missing_of(node) == OWN_BRANCH)


cdef inline bint gains_enough(double gain, double least) noexcept nogil:
    # The slack lets a gain that equals the limit on paper pass in float64 too.
    return gain * (1 + 1e-12) >= least
