"""Appends a bough, a binary tree that was grown in any order, to a tree in depth-first order.

The bough's nodes after its root come in pairs. Pair k is nodes 2k - 1 and 2k; pair 0 is none.
"""

from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy

from sapwood._core._draft cimport (
    Draft, append_nodes, append_subset, copy_shares, nodes_of, stats_of, subset_at,
)
from sapwood._core._memory cimport Buffer, map_ahead, reserve
from sapwood._core._node cimport Node, Share, Stats, is_subset, kind_of


cdef inline int graft(
    Draft* tree, int32_t stem, const Draft* bough, Buffer* scratch
) except -1 nogil:
    """The bough's root is the tree's node `stem`. Only a tree of one output has boughs."""
    cdef const Node* nodes = nodes_of(bough)
    cdef const Stats* stats = stats_of(bough)
    cdef size_t place, side, old, new, n_pairs = bough.used.nodes // 2
    cdef size_t n_values = tree.n_values
    reserve(scratch, 5 * (n_pairs + 1) * sizeof(uint32_t))
    cdef uint32_t* places = <uint32_t*>scratch.data
    cdef uint32_t* pair_at = places + n_pairs + 1
    cdef uint32_t* below = pair_at + 2 * (n_pairs + 1)  # by node, the pair of its children
    for old in range(2 * n_pairs + 1):
        below[old] = <uint32_t>nodes[old].first_child + 1 >> 1
        below[old] &= -<uint32_t>(<uint32_t>nodes[old].first_child != <uint32_t>old)
    order_pairs(below, n_pairs, places, pair_at, pair_at + n_pairs + 1)

    cdef uint32_t child, first = make_room(tree, bough)
    cdef Node* new_nodes = nodes_of(tree)
    cdef Stats* new_stats = stats_of(tree)
    cdef double* new_values = <double*>tree.values.data
    cdef const double* values = <double*>bough.values.data
    new_nodes[stem], new_stats[stem] = nodes[0], stats[0]
    new_nodes[stem].first_child = first
    for place in range(n_pairs):
        old, new = 2 * pair_at[place] - 1, first + 2 * place
        memcpy(new_nodes + new, nodes + old, 2 * sizeof(Node))
        memcpy(new_stats + new, stats + old, 2 * sizeof(Stats))
        for side in range(2):
            child = first + 2 * places[below[old + side]] - (new + side)
            child &= -<uint32_t>(below[old + side] != 0)
            new_nodes[new + side].first_child = new + side + child
        if n_values:
            memcpy(new_values + new, values + old, 2 * sizeof(double))
    for place in range(0 if n_values else n_pairs):
        for side in range(2):
            copy_shares(tree, first + 2 * place + side, bough, 2 * pair_at[place] - 1 + side)
    for new in range(first, <size_t>tree.used.nodes if bough.used.subset_words else 0):
        if is_subset(kind_of(&new_nodes[new])):
            new_nodes[new].threshold = append_subset(
                tree, subset_at(bough, new_nodes[new].threshold)
            )
    return 0


cdef inline void order_pairs(
    const uint32_t* below, size_t n_pairs, uint32_t* places, uint32_t* pair_at, uint32_t* sizes
) noexcept nogil:
    """Set each pair's place in depth-first order, and the inverse. Parents precede children."""
    cdef size_t k, left, right, place
    sizes[0] = places[0] = places[1] = 0
    for k in range(n_pairs, 0, -1):
        sizes[k] = 1 + sizes[below[2 * k - 1]] + sizes[below[2 * k]]
    for k in range(1, n_pairs + 1):
        left, right, place = below[2 * k - 1], below[2 * k], places[k]
        pair_at[place], places[left], places[right] = k, place + 1, place + 1 + sizes[left]


cdef inline int32_t make_room(Draft* tree, const Draft* bough) except -1 nogil:
    """Return the number that the first new node gets."""
    cdef Py_ssize_t count = bough.used.nodes - 1
    cdef int32_t first = append_nodes(tree, count)
    map_ahead(nodes_of(tree) + first, count * sizeof(Node))
    map_ahead(stats_of(tree) + first, count * sizeof(Stats))
    if tree.n_values:
        map_ahead(<double*>tree.values.data + first, count * sizeof(double))
    else:
        reserve(&tree.shares, (tree.used.shares + bough.used.shares + 2) * sizeof(Share))
        map_ahead(<Share*>tree.shares.data + tree.used.shares, bough.used.shares * sizeof(Share))
    return first
