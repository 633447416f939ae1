"""Node records to plain columns and back. `_model/packing.py` checks what the columns hold.

A column has one entry for each node, each split or each listed level, tree after tree and in node
order. The caller vouches for the columns' lengths; only the trees' shapes are checked here.
"""

import numpy as np

from sapwood._core._node import NODE, STATS

from libc.stdint cimport int32_t, uint8_t, uint16_t

from sapwood._core._node cimport (
    MULTIWAY,
    NEEDS_FLOAT64,
    OWN_BRANCH,
    SAW_MISSING,
    THRESHOLD,
    Kind,
    Missing,
    Node,
    Stats,
    branches_of,
    feature_of,
    is_subset,
    kind_of,
    leaf_at,
    missing_of,
    test_of,
)


def take_apart(
    trees,
    *,
    int32_t[::1] children,
    int32_t[::1] rows,
    double[::1] weight,
    double[::1] impurity,
    int32_t[::1] feature,
    uint8_t[::1] kind,
    uint8_t[::1] missing,
    double[::1] threshold,
    double[::1] gain,
    uint16_t[::1] margin,
    uint8_t[::1] saw_missing,
    uint8_t[::1] needs_float64,
    int32_t[::1] level_count,
    int32_t[::1] level,
):
    """Fill the columns from the trees. Returns how many splits and listed levels they hold."""
    cdef const Node[::1] nodes
    cdef const Stats[::1] stats
    cdef const int32_t[::1] subsets
    cdef const Node* node
    cdef Py_ssize_t i, j, place, n = 0, split = 0, listed = 0
    for tree in trees:
        nodes, stats, subsets = tree.nodes, tree.stats, tree.subsets
        with nogil:
            for i in range(nodes.shape[0]):
                node = &nodes[i]
                children[n] = 0
                rows[n], weight[n], impurity[n] = stats[i].rows, stats[i].weight, stats[i].impurity
                if node.first_child != i:
                    children[n] = branches_of(node)
                    feature[split] = feature_of(node)
                    kind[split], missing[split] = kind_of(node), missing_of(node)
                    threshold[split] = node.threshold if kind_of(node) == THRESHOLD else 0
                    gain[split], margin[split] = stats[i].gain, stats[i].margin
                    saw_missing[split] = stats[i].notes & SAW_MISSING != 0
                    needs_float64[split] = stats[i].notes & NEEDS_FLOAT64 != 0
                    level_count[split] = 0
                    if is_subset(kind_of(node)):
                        place = <Py_ssize_t>node.threshold
                        level_count[split] = subsets[place]
                        for j in range(subsets[place]):
                            level[listed + j] = subsets[place + 1 + j]
                        listed += subsets[place]
                    split += 1
                n += 1
    return split, listed


cdef int link(const int32_t[::1] children, Node[::1] nodes, int32_t[::1] waiting) except -1 nogil:
    """Give each split the next free nodes as its children, in the order of a depth-first walk."""
    cdef Py_ssize_t node, child, n_waiting = 1, free = 1
    waiting[0] = 0
    while n_waiting:
        n_waiting -= 1
        node = waiting[n_waiting]
        if children[node] > nodes.shape[0] - free:
            raise ValueError("a tree has more children than nodes")
        nodes[node].first_child = <int32_t>free
        for child in range(free + children[node] - 1, free - 1, -1):
            waiting[n_waiting] = <int32_t>child
            n_waiting += children[child] != 0
        free += children[node]
    if free != nodes.shape[0]:
        raise ValueError("a tree has nodes that no split leads to")
    return 0


def put_together(
    node_counts,
    *,
    const int32_t[::1] children,
    const int32_t[::1] rows,
    const double[::1] weight,
    const double[::1] impurity,
    const int32_t[::1] feature,
    const uint8_t[::1] kind,
    const uint8_t[::1] missing,
    const double[::1] threshold,
    const double[::1] gain,
    const uint16_t[::1] margin,
    const uint8_t[::1] saw_missing,
    const uint8_t[::1] needs_float64,
    const int32_t[::1] level_count,
    const int32_t[::1] level,
):
    """Each tree's nodes, stats and subsets."""
    cdef Node[::1] nodes
    cdef Stats[::1] stats
    cdef int32_t[::1] waiting = np.empty(max(node_counts), dtype=np.int32)
    cdef int32_t[::1] subsets = np.empty(level_count.shape[0] + level.shape[0], dtype=np.int32)
    cdef Py_ssize_t i, j, place, n = 0, split = 0, listed = 0
    records = []
    for node_count in node_counts:
        nodes = node_array = np.empty(node_count, dtype=NODE)
        stats = stats_array = np.empty(node_count, dtype=STATS)
        with nogil:
            link(children[n : n + nodes.shape[0]], nodes, waiting)
            place = 0
            for i in range(nodes.shape[0]):
                stats[i] = Stats(weight[n], impurity[n], 0, rows[n], 0, 0)
                if children[n] == 0:
                    nodes[i] = leaf_at(<int32_t>i)
                else:
                    nodes[i].test = test_of(
                        feature[split], <Kind>kind[split], <Missing>missing[split]
                    )
                    nodes[i].threshold = threshold[split]
                    if kind[split] == MULTIWAY:
                        nodes[i].threshold = children[n] - (missing[split] == OWN_BRANCH)
                    elif is_subset(<Kind>kind[split]):
                        nodes[i].threshold = place
                        subsets[place] = level_count[split]
                        for j in range(level_count[split]):
                            subsets[place + 1 + j] = level[listed + j]
                        place += 1 + level_count[split]
                        listed += level_count[split]
                    stats[i].gain, stats[i].margin = gain[split], margin[split]
                    stats[i].notes = (
                        saw_missing[split] * SAW_MISSING | needs_float64[split] * NEEDS_FLOAT64
                    )
                    split += 1
                n += 1
        records.append((node_array, stats_array, np.array(subsets[:place])))
    return records
