"""Walks rows down trees as they are: a block of rows in one tree, or one row in every tree."""

from libc.stdint cimport uint32_t

from sapwood._core._memory cimport LINE_BYTES
from sapwood._core._simd cimport prefetch
from sapwood._core.walking.step cimport Rows, Splits, TreeView, step

cdef enum:
    STEPS_BETWEEN_RETIRING = 3


cdef struct Walker:
    uint32_t node
    uint32_t index  # of its row or of its tree


# These only select a specialisation: what the walkers are.
cdef struct ManyRows:
    char unused
cdef struct ManyTrees:
    char unused

ctypedef fused Walkers:
    ManyRows
    ManyTrees


cdef inline char touch_rows(Rows rows, Py_ssize_t n_features) noexcept nogil:
    """Bring rows into the cache in order, which is far quicker than meeting them at random."""
    cdef Py_ssize_t i, j, n_runs = rows.count, length = n_features, pitch = rows.row_stride
    cdef char sum = 0
    if rows.row_stride == sizeof(double):
        n_runs, length, pitch = n_features, rows.count, rows.column_stride
    elif rows.column_stride != sizeof(double):
        return 0
    for i in range(n_runs):
        for j from 0 <= j < length * <Py_ssize_t>sizeof(double) by LINE_BYTES:
            sum ^= rows.first[i * pitch + j]
    return sum


cdef inline uint32_t advance(
    Walkers* _walkers, Splits* splits, const TreeView* trees, const Rows* rows, Walker walker
) noexcept nogil:
    cdef const char* row = rows.first
    if Walkers is ManyRows:
        row += walker.index * rows.row_stride
    else:
        trees += walker.index
    cdef uint32_t node = step(splits, trees, walker.node, row, rows.column_stride)
    prefetch(trees.nodes + node)  # it arrives while the other walkers take their turns
    return node


cdef inline void walk(
    Walkers* kind,
    Splits* splits,
    const TreeView* trees,
    Rows rows,
    const uint32_t* chosen,
    Py_ssize_t count,
    Walker* walkers,
    uint32_t* ends,
) noexcept nogil:
    """Set the node at which each of `count` chosen walkers stops."""
    cdef TreeView only_tree = trees[0]  # a copy that stores cannot alias
    cdef Py_ssize_t i, n_walking
    cdef Walker walker
    cdef uint32_t node
    if Walkers is ManyRows:
        trees = &only_tree
    for i in range(count):
        walkers[i] = Walker(0, chosen[i])
    while count:
        for _ in range(STEPS_BETWEEN_RETIRING):
            for i in range(count):
                walkers[i].node = advance(kind, splits, trees, &rows, walkers[i])
        n_walking = 0
        for i in range(count):
            walker = walkers[i]
            ends[walker.index] = node = advance(kind, splits, trees, &rows, walker)
            walkers[n_walking] = Walker(node, walker.index)
            n_walking += node != walker.node
        count = n_walking
