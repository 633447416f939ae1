"""Working memory for code that runs without the GIL."""


cdef class Arena:
    cdef void** blocks  # each block begins with a link to the one before
    cdef void* take(self, size_t count, size_t size) except NULL
    cdef void* take_zeroed(self, size_t count, size_t size) except NULL
    cdef void* _adopt(self, void* block) except NULL


# An array that grows at its end. Its owner frees `data`.
cdef struct Buffer:
    char* data
    size_t used
    size_t capacity


cdef int enlarge(Buffer* buffer, size_t capacity) except -1 nogil


cdef inline void* extend(Buffer* buffer, size_t size) except NULL nogil:
    """Add `size` bytes and return their address. Earlier addresses may become invalid."""
    if buffer.used + size >= buffer.capacity:
        enlarge(buffer, 2 * (buffer.used + size) + 1024)
    buffer.used += size
    return buffer.data + buffer.used - size


cdef void* address_of(array) except? NULL


cdef class Slabs:
    cdef object slab
    cdef size_t used, size, handed_out
    cdef object copy(self, const Buffer* buffer, dtype)
