"""The passes over a node array that decide which splits a smaller tree keeps.

Children come after their parent, so a pass in index order runs from the root down, and one in
reverse order from the leaves up. `parent` is each node's parent, and -1 for the root.
"""

import numpy as np

from libc.stdint cimport int32_t, uint8_t

from sapwood._core._heap cimport Ranked, pop, push
from sapwood._core._memory cimport Arena
from sapwood._core._node cimport Node, Stats, branches_of, gains_enough


def within_limits(
    const Node[::1] nodes,
    const Stats[::1] stats,
    Py_ssize_t max_depth,
    Py_ssize_t min_rows,
    double min_gain,
):
    """Mark the splits that a fit under these limits would make, were it to reach them."""
    allowed = np.zeros(nodes.shape[0], dtype=np.bool_)
    cdef uint8_t[::1] mark = allowed
    cdef int32_t[::1] depth = np.zeros(nodes.shape[0], dtype=np.int32)
    cdef int32_t node, first, child
    with nogil:
        for node in range(nodes.shape[0]):
            first = nodes[node].first_child
            if first == node:
                continue
            for child in range(first, first + branches_of(&nodes[node])):
                depth[child] = depth[node] + 1
            mark[node] = (
                depth[node] < max_depth
                and stats[node].rows >= min_rows
                and gains_enough(stats[node].gain, min_gain)
            )
    return allowed


def best_first(
    const Node[::1] nodes,
    const Stats[::1] stats,
    const uint8_t[::1] allowed,
    Py_ssize_t max_leaves,
):
    """Mark those of the `allowed` splits that best-first growth makes with so many leaves."""
    taken = np.zeros(nodes.shape[0], dtype=np.bool_)
    cdef uint8_t[::1] mark = taken
    cdef Arena arena = Arena()
    cdef Ranked* frontier = <Ranked*>arena.take(nodes.shape[0], sizeof(Ranked))
    cdef Ranked best
    cdef Py_ssize_t waiting = allowed[0], leaves = 1
    cdef int32_t first, branches, child
    with nogil:
        frontier[0] = Ranked(stats[0].gain, 0, 0, 0)
        while waiting and leaves < max_leaves:
            best = pop(frontier, waiting)
            waiting -= 1
            first, branches = nodes[best.item].first_child, branches_of(&nodes[best.item])
            if leaves + branches - 1 > max_leaves:
                continue
            mark[best.item] = True
            leaves += branches - 1
            for child in range(first, first + branches):
                if allowed[child]:
                    push(frontier, waiting, Ranked(stats[child].gain, best.depth + 1, child, child))
                    waiting += 1
    return taken


def profitable(const int32_t[::1] parent, const double[::1] profit):
    """Mark the splits of the smallest subtree of greatest total profit. A leaf must have none."""
    total = np.array(profit)
    cdef double[::1] below = total  # the node's profit and the best that its subtree can add
    cdef int32_t node
    with nogil:
        for node in range(parent.shape[0] - 1, 0, -1):
            below[parent[node]] += max(below[node], 0.0)
    return total > 0


def critical_alphas(
    const int32_t[::1] parent, const double[::1] gain, const int32_t[::1] added_leaves
):
    """The price of a leaf at which each split is pruned, in O(n log n); zero for a leaf.

    Splits that are pruned at the same moment form a block, whose worth is its gain per added leaf.
    Each split begins as a block. The block of greatest worth outlasts all that are still open, so
    if the block above it is open, it can only go with that one, and the two merge. Otherwise it
    closes, and its worth is its alpha.
    """
    cdef Py_ssize_t n_nodes = parent.shape[0]
    alphas = np.zeros(n_nodes)
    cdef double[::1] alpha = alphas
    cdef double[::1] block_gain = np.array(gain)
    cdef int32_t[::1] block_leaves = np.array(added_leaves)  # zero unless it heads an open block
    cdef int32_t[::1] head = np.arange(n_nodes, dtype=np.int32)
    cdef Arena arena = Arena()
    cdef Ranked* blocks = <Ranked*>arena.take(n_nodes, sizeof(Ranked))
    cdef Ranked best
    cdef Py_ssize_t waiting = 0
    cdef int32_t node, above
    with nogil:
        for node in range(n_nodes):
            if added_leaves[node]:
                push(blocks, waiting, Ranked(gain[node] / added_leaves[node], 0, node, node))
                waiting += 1
        while waiting:
            best = pop(blocks, waiting)
            waiting -= 1
            node = best.item
            if not block_leaves[node]:
                continue  # an entry from before the block last grew
            above = head_of(&head[0], parent[node]) if node else 0
            if node and block_leaves[above]:
                head[node] = above
                block_gain[above] += block_gain[node]
                block_leaves[above] += block_leaves[node]
                best = Ranked(block_gain[above] / block_leaves[above], 0, above, above)
                push(blocks, waiting, best)
                waiting += 1
            else:
                alpha[node] = best.priority
            block_leaves[node] = 0
        for node in range(n_nodes):
            alpha[node] = alpha[head[node]]
    return alphas


cdef inline int32_t head_of(int32_t* head, int32_t node) noexcept nogil:
    """The top split of a node's block. Halving the path keeps later searches short."""
    while head[node] != node:
        head[node] = head[head[node]]
        node = head[node]
    return node
