"""What the builder asks of a splitter."""

from libc.stdint cimport int32_t

from sapwood._core._bud cimport MAX_TWIGS, Bud, Measure, Site, Split


cdef class Splitter:
    cdef Py_ssize_t n_values  # predictions a node; 0 in classification
    cdef const signed char* monotonic  # by feature, or NULL
    cdef Py_ssize_t twig_rows  # a node with no more is a twig
    cdef Py_ssize_t n_lanes    # so many twigs are taken at a time
    cdef const int32_t* subsets[MAX_TWIGS]  # of the splits last found: a count, then the codes

    cdef Py_ssize_t start_tree(self, const double* weights, const int32_t* counts) except -1 nogil
    cdef void measure(self, const Bud* bud, Measure* measure) noexcept nogil
    cdef int search(self, Bud* bud) except -1 nogil
    cdef void measure_twigs(
        self, const Site* twigs, Py_ssize_t count, Measure* measures
    ) noexcept nogil
    cdef int split_twigs(
        self, const Site* twigs, Py_ssize_t count, int wanted, Split* splits, int32_t* cuts
    ) except -1 nogil
    cdef const int32_t* divide_rows(self, Bud* bud, const int32_t* subset) except NULL nogil
