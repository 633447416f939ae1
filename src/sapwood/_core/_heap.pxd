"""A binary heap in the order of best-first growth: greatest priority, shallowest, leftmost."""

from libc.stdint cimport int32_t


cdef struct Ranked:
    double priority
    int32_t depth
    int32_t position
    Py_ssize_t item


cdef inline bint precedes(const Ranked* a, const Ranked* b) noexcept nogil:
    if a.priority != b.priority:
        return a.priority > b.priority
    if a.depth != b.depth:
        return a.depth < b.depth
    return a.position < b.position


cdef inline void push(Ranked* heap, Py_ssize_t size, Ranked entry) noexcept nogil:
    """Add to a heap of `size` entries that has room for one more."""
    cdef Py_ssize_t slot = size
    while slot > 0 and precedes(&entry, &heap[(slot - 1) // 2]):
        heap[slot] = heap[(slot - 1) // 2]
        slot = (slot - 1) // 2
    heap[slot] = entry


cdef inline Ranked pop(Ranked* heap, Py_ssize_t size) noexcept nogil:
    """Take the first of a heap of `size` entries."""
    cdef Ranked first = heap[0], last = heap[size - 1]
    cdef Py_ssize_t slot = 0, child = 1
    while child < size - 1:
        child += child + 1 < size - 1 and precedes(&heap[child + 1], &heap[child])
        if not precedes(&heap[child], &last):
            break
        heap[slot] = heap[child]
        slot, child = child, 2 * child + 1
    heap[slot] = last
    return first
