"""Passes over a finished node array."""

import numpy as np

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from sapwood._core._memory cimport address_of

cdef Node node_sample
cdef Stats stats_sample
cdef Share share_sample
NODE = np.asarray(<Node[:1]>&node_sample).dtype
STATS = np.asarray(<Stats[:1]>&stats_sample).dtype
SHARE = np.asarray(<Share[:1]>&share_sample).dtype

KIND_BIT = KIND_SHIFT
FEATURE_BIT = FEATURE_SHIFT
SAW_MISSING_BIT = <int>SAW_MISSING
NEEDS_FLOAT64_BIT = <int>NEEDS_FLOAT64


cdef inline int32_t children_of(const Node* nodes, Py_ssize_t node) noexcept nogil:
    return 0 if nodes[node].first_child == node else branches_of(&nodes[node])


def count_children(const Node[::1] nodes):
    cdef int32_t[::1] counts = np.empty(len(nodes), np.int32)
    cdef Py_ssize_t node
    for node in range(len(nodes)):
        counts[node] = children_of(&nodes[0], node)
    return counts.base


def find_parents(const Node[::1] nodes):
    cdef int32_t[::1] parents = np.full(len(nodes), -1, np.int32)
    cdef Py_ssize_t node, branch
    for node in range(len(nodes)):
        for branch in range(children_of(&nodes[0], node)):
            parents[nodes[node].first_child + branch] = node
    return parents.base


def find_depths(nodes):
    cdef int32_t[::1] depths = find_parents(nodes)
    cdef Py_ssize_t node
    depths[0] = 0
    for node in range(1, len(depths)):
        depths[node] = depths[depths[node]] + 1  # a parent's entry is a depth already
    return depths.base


def trace_paths(nodes, const Py_ssize_t[:] ends):
    """The nodes from the root to each of `ends`, as the two index arrays of a CSR matrix."""
    cdef const int32_t[::1] parents = find_parents(nodes)
    lengths = find_depths(nodes)[np.asarray(ends)] + 1
    cdef const int64_t[::1] starts = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
    cdef int32_t[::1] path = np.empty(starts[len(ends)], np.int32)
    cdef Py_ssize_t row, node, slot
    for row in range(len(ends)):
        node = ends[row]
        for slot in range(starts[row + 1] - 1, starts[row] - 1, -1):
            path[slot], node = node, parents[node]
    return starts.base, path.base


def cut(tree, keep_split):
    """The arrays of `tree` with only the splits in `keep_split`, in depth-first order."""
    if len(keep_split) != len(tree.nodes):
        raise ValueError("keep_split needs one entry for each node.")
    cdef int32_t[::1] first_child = np.empty(len(tree.nodes), np.int32)
    kept = renumber(tree.nodes, np.asarray(keep_split, bool).view(np.uint8), first_child)
    nodes, stats = tree.nodes.take(kept), tree.stats.take(kept)
    relink(<Node*>address_of(nodes), <Stats*>address_of(stats), first_child[: len(kept)])
    shares, share_start = tree.shares, tree.share_start
    if len(shares):
        shares, share_start = take_shares(shares, share_start, kept)
    subsets = take_subsets(nodes, tree.subsets) if len(tree.subsets) else tree.subsets
    return nodes, stats, tree.values.take(kept, axis=0), shares, share_start, subsets


cdef renumber(node_array, const unsigned char[:] keep_split, int32_t[::1] first_child):
    """The old index of each node that remains. Fills in their new first children."""
    cdef const Node* nodes = <Node*>address_of(node_array)
    cdef Py_ssize_t[::1] old = np.empty(len(node_array), np.intp)
    cdef int32_t[::1] stack = np.empty(len(node_array), np.int32)
    cdef int32_t node, branch, n_branches, n_kept = 1, n_waiting = 1
    old[0] = stack[0] = 0
    with nogil:
        while n_waiting:
            n_waiting -= 1
            node = stack[n_waiting]
            n_branches = children_of(nodes, old[node]) if keep_split[old[node]] else 0
            first_child[node] = n_kept if n_branches else node
            for branch in range(n_branches):
                old[n_kept + branch] = nodes[old[node]].first_child + branch
                stack[n_waiting + n_branches - 1 - branch] = n_kept + branch
            n_kept += n_branches
            n_waiting += n_branches
    return old.base[:n_kept]


cdef void relink(Node* nodes, Stats* stats, const int32_t[::1] first_child) noexcept nogil:
    cdef int32_t node
    for node in range(first_child.shape[0]):
        nodes[node].first_child = first_child[node]
        if first_child[node] == node:
            nodes[node] = leaf_at(node)
            stats[node].gain = stats[node].margin = stats[node].notes = 0


cdef take_shares(share_array, const uint32_t[::1] start, const Py_ssize_t[::1] kept):
    cdef uint32_t[::1] new_start = np.zeros(len(kept) + 1, np.uint32)
    cdef Py_ssize_t node
    for node in range(len(kept)):
        new_start[node + 1] = new_start[node] + start[kept[node] + 1] - start[kept[node]]
    taken = np.empty(new_start[len(kept)], SHARE)
    cdef const Share* source = <Share*>address_of(share_array)
    cdef Share* target = <Share*>address_of(taken)
    for node in range(len(kept)):
        memcpy(
            target + new_start[node],
            source + start[kept[node]],
            (new_start[node + 1] - new_start[node]) * sizeof(Share),
        )
    return taken, new_start.base


cdef take_subsets(Node[::1] nodes, const int32_t[::1] subsets):
    """The subsets that `nodes` still use. Points the nodes at their new places."""
    cdef int32_t[::1] taken = np.empty(len(subsets), np.int32)
    cdef Py_ssize_t node, start, used = 0
    for node in range(len(nodes)):
        if is_subset(kind_of(&nodes[node])):
            start, nodes[node].threshold = <Py_ssize_t>nodes[node].threshold, used
            memcpy(&taken[used], &subsets[start], (1 + subsets[start]) * sizeof(int32_t))
            used += 1 + subsets[start]
    return taken.base[:used].copy()
