"""Twigs that wait to be measured. The largest leave first, so a batch has nearly one size."""

from sapwood._core._bud cimport MAX_TWIG_ROWS, Site
from sapwood._core._memory cimport Buffer, reserve


cdef struct TwigQueue:  # a stack for each size
    Buffer memory
    Site* bottom[MAX_TWIG_ROWS + 1]
    Site* top[MAX_TWIG_ROWS + 1]
    Py_ssize_t largest


cdef inline int open_queue(
    TwigQueue* queue, Py_ssize_t n_rows, Py_ssize_t twig_rows
) except -1 nogil:
    """Make room for any twigs that so many rows can form."""
    cdef Py_ssize_t size
    reserve(&queue.memory, 5 * n_rows * sizeof(Site))  # 1 + 1/2 + ... + 1/MAX_TWIG_ROWS < 5
    cdef Site* place = <Site*>queue.memory.data
    for size in range(1, twig_rows + 1):
        queue.bottom[size] = queue.top[size] = place
        place += n_rows // size
    queue.largest = 0
    return 0


cdef inline void put_twig(TwigQueue* queue, Site site) noexcept nogil:
    cdef Py_ssize_t size = site.end - site.start
    queue.top[size][0], queue.largest = site, max(queue.largest, size)
    queue.top[size] += 1


cdef inline Py_ssize_t take_twigs(TwigQueue* queue, Site* twigs, Py_ssize_t most) noexcept nogil:
    cdef Py_ssize_t i, n_taken, count = 0
    cdef Site* top
    while queue.largest:
        top = queue.top[queue.largest]
        n_taken = min(most - count, top - queue.bottom[queue.largest])
        for i in range(n_taken):
            twigs[count + i] = top[-1 - i]
        queue.top[queue.largest], count = top - n_taken, count + n_taken
        if count == most:
            break
        queue.largest -= 1
    return count
