"""A stable sort of a node's levels or targets."""

from libc.stdint cimport uint32_t
from libc.string cimport memcpy


cdef struct Keyed:
    double key
    uint32_t index


cdef inline void sort_keyed(Keyed* items, Py_ssize_t count) noexcept nogil:
    """Merge sort. `items` has room for twice `count`."""
    sort_with_spare(items, count, items + count)


cdef inline void sort_with_spare(Keyed* items, Py_ssize_t count, Keyed* spare) noexcept nogil:
    cdef Py_ssize_t i, j, place, half = count // 2
    cdef bint from_right
    if count <= 12:  # counting is quadratic, but has no branches to mispredict
        for i in range(count):
            spare[i] = items[i]
        for i in range(count):
            place = 0
            for j in range(count):
                place += (spare[j].key < spare[i].key) | (spare[j].key == spare[i].key) & (j < i)
            items[place] = spare[i]
        return
    sort_with_spare(items, half, spare)
    sort_with_spare(items + half, count - half, spare)
    memcpy(spare, items, count * sizeof(Keyed))
    i, j = 0, half
    while i < half and j < count:
        from_right = spare[j].key < spare[i].key
        items[i + j - half] = spare[j if from_right else i]
        i, j = i + 1 - from_right, j + from_right
    memcpy(items + i + j - half, spare + i, (half - i) * sizeof(Keyed))
