"""Working memory for code that runs without the GIL."""

cdef enum:
    LINE_BYTES = 64


cdef class Arena:
    cdef void** blocks  # each block begins with a link to the one before
    cdef char* slab     # its unused part
    cdef size_t slab_size, stagger
    cdef int open_slab(self, size_t size) except -1
    cdef void* take(self, size_t count, size_t size) except NULL
    cdef void* take_zeroed(self, size_t count, size_t size) except NULL
    cdef char* _take(self, size_t size, bint zeroed) except NULL
    cdef char* _allocate(self, size_t size, bint zeroed) except NULL


# Memory that can grow. Its owner frees `data`.
cdef struct Buffer:
    char* data
    size_t size


cdef int resize(Buffer* buffer, size_t size) except -1 nogil


cdef inline int reserve(Buffer* buffer, size_t size) except -1 nogil:
    """Make room for `size` bytes in all. Earlier addresses may become invalid."""
    return resize(buffer, max(size, 2 * buffer.size)) if size > buffer.size else 0


cdef void* address_of(array) except? NULL
cdef object to_array(Buffer* buffer, size_t count, dtype)
cdef void map_ahead(const void* start, size_t size) noexcept nogil
