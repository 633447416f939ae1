"""Appends a bough, a binary tree that was grown in any order, to a tree in depth-first order.

The bough's nodes after its root come in pairs. Pair k is nodes 2k - 1 and 2k; pair 0 is none.
"""

from libc.stdint cimport int32_t

from sapwood._core._draft cimport (
    Draft, append_nodes, append_subset, copy_shares, nodes_of, set_values, stats_of, subset_at,
)
from sapwood._core._memory cimport Buffer, map_ahead, reserve
from sapwood._core._node cimport Node, Share, Stats, is_subset, kind_of


cdef inline int graft(
    Draft* tree, int32_t stem, const Draft* bough, Buffer* scratch
) except -1 nogil:
    """The bough's root is the tree's node `stem`."""
    cdef const Node* nodes = nodes_of(bough)
    cdef const Stats* stats = stats_of(bough)
    cdef Py_ssize_t place, side, old, new, below, n_pairs = bough.used.nodes // 2
    reserve(scratch, 3 * (n_pairs + 1) * sizeof(int32_t))
    cdef int32_t* places = <int32_t*>scratch.data
    cdef int32_t* pair_at = places + n_pairs + 1
    order_pairs(nodes, n_pairs, places, pair_at, pair_at + n_pairs + 1)

    cdef int32_t first = make_room(tree, bough)
    cdef Node* new_nodes = nodes_of(tree)
    cdef Stats* new_stats = stats_of(tree)
    new_nodes[stem], new_stats[stem] = nodes[0], stats[0]
    new_nodes[stem].first_child = first
    for place in range(n_pairs):
        for side in range(2):
            old, new = 2 * pair_at[place] - 1 + side, first + 2 * place + side
            new_nodes[new], new_stats[new], below = nodes[old], stats[old], pair_below(nodes, old)
            new_nodes[new].first_child = new + (below != 0) * (first + 2 * places[below] - new)
            if tree.n_values:
                set_values(tree, new, <double*>bough.values.data + old * tree.n_values)
            else:
                copy_shares(tree, new, bough, old)
    for new in range(first, tree.used.nodes if bough.used.subset_words else 0):
        if is_subset(kind_of(&new_nodes[new])):
            new_nodes[new].threshold = append_subset(
                tree, subset_at(bough, new_nodes[new].threshold)
            )
    return 0


cdef inline void order_pairs(
    const Node* nodes, Py_ssize_t n_pairs, int32_t* places, int32_t* pair_at, int32_t* sizes
) noexcept nogil:
    """Set each pair's place in depth-first order, and the inverse. Parents precede children."""
    cdef Py_ssize_t k, left, right
    sizes[0] = places[0] = places[1] = 0
    for k in range(n_pairs, 0, -1):
        sizes[k] = 1 + sizes[pair_below(nodes, 2 * k - 1)] + sizes[pair_below(nodes, 2 * k)]
    for k in range(1, n_pairs + 1):
        left, right = pair_below(nodes, 2 * k - 1), pair_below(nodes, 2 * k)
        pair_at[places[k]] = k
        places[left], places[right] = places[k] + 1, places[k] + 1 + sizes[left]


cdef inline Py_ssize_t pair_below(const Node* nodes, Py_ssize_t node) noexcept nogil:
    cdef Py_ssize_t child = nodes[node].first_child
    return (child + 1 >> 1) * (child != node)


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
