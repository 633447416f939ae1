"""Working memory for code that runs without the GIL."""

import numpy as np

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy

cdef enum:
    LINK_BYTES = 16

cdef object empty = np.empty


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


cdef void* address_of(array) except? NULL:
    """Where a C-contiguous array's data is. A memoryview of records costs 30 times as much."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef void* address = view.buf
    PyBuffer_Release(&view)
    return address


cdef object copy_to_array(const Buffer* buffer, dtype):
    array = empty(buffer.used // <size_t>dtype.itemsize, dtype)
    cdef void* destination = address_of(array)
    if buffer.used > 1 << 16:
        with nogil:
            memcpy(destination, buffer.data, buffer.used)
    elif buffer.used:
        memcpy(destination, buffer.data, buffer.used)
    return array
