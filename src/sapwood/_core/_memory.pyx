"""Working memory for code that runs without the GIL."""

import numpy as np

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdlib cimport calloc, free, malloc, realloc
from libc.string cimport memcpy

cdef enum:
    LINK_BYTES = 16
    SLAB_BYTES = 16 << 20

cdef object empty = np.empty, frombuffer = np.frombuffer


cdef class Arena:
    """Hands out blocks, and frees them all when it goes. A page costs nothing until it is used."""

    def __dealloc__(self):
        cdef void** block
        while self.blocks != NULL:
            block, self.blocks = self.blocks, <void**>self.blocks[0]
            free(block)

    cdef void* take(self, size_t count, size_t size) except NULL:
        return self._adopt(malloc(count * size + LINK_BYTES))

    cdef void* take_zeroed(self, size_t count, size_t size) except NULL:
        return self._adopt(calloc(count * size + LINK_BYTES, 1))

    cdef void* _adopt(self, void* block) except NULL:
        if block == NULL:
            raise MemoryError("There is not enough memory to work on this table.")
        (<void**>block)[0], self.blocks = self.blocks, <void**>block
        return <char*>block + LINK_BYTES


cdef int enlarge(Buffer* buffer, size_t size) except -1 nogil:
    cdef char* data = <char*>realloc(buffer.data, size)
    if data == NULL:
        raise MemoryError("There is not enough memory for this tree.")
    buffer.data, buffer.size = data, size
    return 0


cdef void* address_of(array) except? NULL:
    """Where a C-contiguous array's data is. A memoryview of records costs 30 times as much."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef void* address = view.buf
    PyBuffer_Release(&view)
    return address


cdef class Slabs:
    """Copies buffers into NumPy arrays. Once there have been many, they share large allocations.

    NumPy asks for huge pages for those, which spares a forest most of its page faults.
    """

    cdef object copy(self, const Buffer* buffer, size_t count, dtype):
        cdef size_t size = count * <size_t>dtype.itemsize
        self.handed_out += size
        if self.handed_out < SLAB_BYTES // 8 or not 0 < size < SLAB_BYTES // 8:
            array = empty(count, dtype)
        else:
            if self.used + size > self.size:
                self.slab, self.used, self.size = empty(SLAB_BYTES, np.uint8), 0, SLAB_BYTES
            array = frombuffer(self.slab, dtype, count, self.used)
            self.used += (size + 63) // 64 * 64
        cdef void* destination = address_of(array)
        if size > 1 << 16:
            with nogil:
                memcpy(destination, buffer.data, size)
        elif size:
            memcpy(destination, buffer.data, size)
        return array
