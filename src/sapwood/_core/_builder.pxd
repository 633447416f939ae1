"""What the builder and a splitter say to each other."""

from libc.stdint cimport int32_t, uint16_t, uint32_t, uint64_t

from sapwood._core._node cimport Kind, Missing, Share, Stats


cdef struct Split:
    double threshold  # as in Node, but for a subset the builder sets it
    double gain       # as in Stats
    double middle     # between the two children's values, where they are constrained
    uint32_t feature
    uint32_t low_rank   # the highest rank that goes left, or NO_RANK if `threshold` tells
    uint32_t high_rank  # the next in the node
    Kind kind
    Missing missing
    uint16_t margin
    uint16_t notes


cdef struct Range:
    double lower
    double upper


# A node that may yet be split. Its rows are those from `start` to `end` in the splitter's order.
cdef struct Bud:
    Split split
    uint64_t seed
    Range allowed  # for its value, under monotonic constraints
    int32_t start
    int32_t end
    int32_t node
    int32_t depth


cdef class Splitter:
    cdef Py_ssize_t n_values  # predictions a node; 0 in classification
    cdef const signed char* monotonic  # by feature, or NULL
    cdef const double* values  # of the node last measured, like the next two
    cdef const Share* shares
    cdef Py_ssize_t n_shares
    cdef const int32_t* subset  # of the split last found: a count, then the codes

    cdef Py_ssize_t start_tree(self, const double* weights, const int32_t* counts) except -1 nogil
    cdef bint measure(self, const Bud* bud, Stats* stats) noexcept nogil
    cdef int search(self, Bud* bud) except -1 nogil
    cdef const int32_t* divide_rows(
        self, Bud* bud, const int32_t* subset
    ) except NULL nogil
