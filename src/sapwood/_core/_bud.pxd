"""The records that pass between the builder and a splitter."""

from libc.stdint cimport int32_t, uint16_t, uint32_t, uint64_t

from sapwood._core._node cimport Kind, Missing, Share

cdef enum:
    MAX_TWIG_ROWS = 48
    MAX_TWIGS = 8  # at a time


# How a split at a threshold tells its rows' sides, until they have been divided.
cdef enum Basis:
    BY_VALUE       # `threshold` goes left
    BY_RANK        # ranks up to `low` go left; `high` is the node's next, or NO_RANK if unknown
    BY_ROUGH_RANK  # ranks below `high` go left, and at it `threshold` decides; `low` as next
    BY_LIST        # the first `low` entries of the list go left; those from `high` on are missing


cdef struct Split:
    double threshold  # as in Node, but for a subset the builder sets it
    double gain       # as in Stats
    double middle     # between the two children's values, where they are constrained
    uint32_t feature
    Basis basis
    uint32_t low
    uint32_t high
    Kind kind
    Missing missing
    uint16_t margin
    uint16_t notes


cdef struct Range:
    double lower
    double upper


# A node that may yet be split. Its rows are those from `start` to `end` in the splitter's order.
cdef struct Site:
    uint64_t seed
    int32_t start
    int32_t end
    int32_t node
    int32_t depth


cdef struct Bud:
    Site site
    Split split
    Range allowed  # for its value, under monotonic constraints
    int32_t parent_rows  # INT32_MAX for the root
    bint is_twig   # then its rows have left their lists and planes behind


# What a node predicts. The arrays are the splitter's, and last until it measures again.
cdef struct Measure:
    double weight
    double impurity
    const double* values
    const Share* shares
    Py_ssize_t n_shares
    bint is_pure
    bint is_awkward  # a twig that `split_twigs` cannot take
