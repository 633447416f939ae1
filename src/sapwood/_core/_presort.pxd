"""Sorted columns. A scan knows a value only by its rank."""

from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t

from sapwood._core._memory cimport Arena

cdef enum:
    NO_RANK = 0x7fffffff


cdef enum Effort:
    NO_RANKS
    CHEAP_RANKS  # only for columns that repeat their values
    ROUGH_RANKS  # exact for those, and rough for the others, which must have lists
    ALL_RANKS


cdef struct Column:
    const char* cells    # a dense, ordered column's first value in X; else NULL
    Py_ssize_t stride    # from one of those to the next
    void* ranks          # one for each row, or for each stored cell of a sparse column
    double* values       # by rank
    int32_t* stored      # a sparse column's rows, rising; NULL for a dense column
    Py_ssize_t n_stored
    uint32_t missing     # the rank of NaN, which is the number of other ranks
    uint32_t common      # a rank too frequent to be worth listing, or NO_RANK
    uint8_t width        # bytes in a rank
    bint has_missing
    bint has_list
    bint is_rough        # then unequal values may share a rank, and it has no `values`
    bint has_levels      # then its ranks are its codes, and it has no `values`


cdef inline uint32_t rank_in(const Column* column, Py_ssize_t cell) noexcept nogil:
    if column.width == 1:
        return (<const uint8_t*>column.ranks)[cell]
    if column.width == 2:
        return (<const uint16_t*>column.ranks)[cell]
    return (<const uint32_t*>column.ranks)[cell]


cdef class Columns:
    cdef Column* columns
    cdef readonly Py_ssize_t n_rows, n_features
    cdef const char* cells
    cdef Py_ssize_t row_stride, column_stride
    cdef Effort effort
    cdef uint32_t unlisted_ranks
    cdef bint is_sparse, has_lists
    cdef list arenas
    cdef object X
    cdef const int32_t[::1] n_levels
