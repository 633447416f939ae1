"""Working memory for code that runs without the GIL."""

import numpy as np

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cython cimport view
from libc.stdlib cimport calloc, free, malloc, realloc
from libc.string cimport memcpy, memset

cdef extern from * nogil:
    """
    #ifdef __linux__
    #include <sys/mman.h>
    #define map_pages(start, size) madvise((void *)((size_t)(start) & ~(size_t)4095), size, 23)
    #else
    #define map_pages(start, size) ((void)0)
    #endif
    #ifdef __SANITIZE_ADDRESS__
    #define CHECKS_BLOCKS 1
    #else
    #define CHECKS_BLOCKS 0
    #endif
    """
    const bint CHECKS_BLOCKS  # then each must be an allocation of its own
    # A hint (MADV_POPULATE_WRITE) that spares a fault for each page that is about to be written.
    void map_pages(void* start, size_t size)

cdef enum:
    PAGE_BYTES = 4096
    LARGE_BYTES = 16 * PAGE_BYTES
    MIN_SLAB_BYTES = 1 << 19
    MAX_SLAB_BYTES = 1 << 25

cdef object empty = np.empty, frombuffer = np.frombuffer


cdef class Arena:
    """Hands out blocks, and frees them all when it goes. A page costs nothing until it is used."""

    def __dealloc__(self):
        cdef void** block
        while self.blocks != NULL:
            block, self.blocks = self.blocks, <void**>self.blocks[0]
            free(block)

    cdef int open_slab(self, size_t size) except -1:
        """Cut the blocks to come from one allocation, while it lasts.

        An allocator keeps that for the next fit, but returns many small ones to the system.
        """
        if not CHECKS_BLOCKS and MIN_SLAB_BYTES <= size <= MAX_SLAB_BYTES:
            self.slab, self.slab_size = self._allocate(size, False), size
        return 0

    cdef void* take(self, size_t count, size_t size) except NULL:
        return self._take(count * size, False)

    cdef void* take_zeroed(self, size_t count, size_t size) except NULL:
        return self._take(count * size, True)

    cdef char* _take(self, size_t size, bint zeroed) except NULL:
        cdef size_t room = size + LINE_BYTES + PAGE_BYTES * (size > LARGE_BYTES)
        cdef char* block = self.slab
        if room > self.slab_size:
            block = self._allocate(room, zeroed)
        else:
            self.slab, self.slab_size = block + room, self.slab_size - room
            memset(block, 0, room * zeroed)
        if size <= LARGE_BYTES:
            return block + -<size_t>block % LINE_BYTES
        # Large blocks would all start alike in a page, and so collide.
        self.stagger = (self.stagger + 7 * LINE_BYTES) % PAGE_BYTES
        return block + (self.stagger - <size_t>block) % PAGE_BYTES

    cdef char* _allocate(self, size_t size, bint zeroed) except NULL:
        cdef void* block = calloc(LINE_BYTES + size, 1) if zeroed else malloc(LINE_BYTES + size)
        if block == NULL:
            raise MemoryError("There is not enough memory to work on this table.")
        (<void**>block)[0], self.blocks = self.blocks, <void**>block
        return <char*>block + LINE_BYTES


cdef int resize(Buffer* buffer, size_t size) except -1 nogil:
    cdef char* data = <char*>realloc(buffer.data, size)
    if data == NULL:
        raise MemoryError("There is not enough memory for this tree.")
    buffer.data, buffer.size = data, size
    return 0


cdef void* address_of(array) except? NULL:
    """Where a C-contiguous array's data is. A memoryview of records costs 30 times as much."""
    cdef Py_buffer exported
    PyObject_GetBuffer(array, &exported, PyBUF_SIMPLE)
    cdef void* address = exported.buf
    PyBuffer_Release(&exported)
    return address


cdef object to_array(Buffer* buffer, size_t count, dtype):
    """The buffer's first items. A large buffer is given up for them, and a small one is copied."""
    cdef size_t size = count * <size_t>dtype.itemsize
    cdef view.array block
    if size > LARGE_BYTES:
        resize(buffer, size)
        block = <char[:size]>buffer.data
        block.callback_free_data, buffer[0] = free, Buffer(NULL, 0)
        return frombuffer(block, dtype)
    array = empty(count, dtype)
    if size:
        memcpy(address_of(array), buffer.data, size)
    return array


cdef void map_ahead(const void* start, size_t size) noexcept nogil:
    """Say that all this memory is about to be written, which spares a fault for each page."""
    if size > 4 * PAGE_BYTES:
        map_pages(<void*>start, size)
