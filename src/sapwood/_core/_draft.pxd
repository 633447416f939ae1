"""A tree's arrays while it grows."""

from libc.stdint cimport INT32_MAX, UINT32_MAX, int32_t, uint32_t
from libc.stdlib cimport free

from sapwood._core._memory cimport Buffer, reserve
from sapwood._core._node cimport (
    GOES_LEFT, GOES_RIGHT, SAW_MISSING, THRESHOLD, Node, Share, Stats, feature_of, leaf_at, test_of,
)


cdef struct Sizes:
    Py_ssize_t nodes
    Py_ssize_t shares
    Py_ssize_t subset_words


cdef struct Draft:
    Sizes used
    Py_ssize_t capacity  # in nodes
    Py_ssize_t n_values  # predictions a node; 0 in classification
    Buffer nodes
    Buffer stats
    Buffer values
    Buffer share_start
    Buffer share_count
    Buffer shares
    Buffer subsets


cdef inline void free_draft(Draft* d) noexcept nogil:
    free(d.nodes.data)
    free(d.stats.data)
    free(d.values.data)
    free(d.share_start.data)
    free(d.share_count.data)
    free(d.shares.data)
    free(d.subsets.data)


cdef inline Node* nodes_of(const Draft* d) noexcept nogil:
    return <Node*>d.nodes.data


cdef inline Stats* stats_of(const Draft* d) noexcept nogil:
    return <Stats*>d.stats.data


cdef inline int reserve_nodes(Draft* d, Py_ssize_t n_nodes) except -1 nogil:
    reserve(&d.nodes, n_nodes * sizeof(Node))
    reserve(&d.stats, n_nodes * sizeof(Stats))
    reserve(&d.values, n_nodes * d.n_values * sizeof(double))
    if not d.n_values:
        reserve(&d.share_start, (n_nodes + 1) * sizeof(uint32_t))
        reserve(&d.share_count, n_nodes * sizeof(uint32_t))
    d.capacity = max(d.capacity, n_nodes)
    return 0


cdef inline int32_t append_nodes(Draft* d, Py_ssize_t count) except -1 nogil:
    """Make room for more nodes, and return the first one's number."""
    d.used.nodes += count
    if d.used.nodes > d.capacity:
        if d.used.nodes > INT32_MAX:
            raise ValueError("A tree is limited to 2**31 - 1 nodes. Limit its depth or leaves.")
        reserve_nodes(d, min(2 * d.used.nodes, INT32_MAX))
    return d.used.nodes - count


cdef inline void set_leaf(
    Draft* d, int32_t node, int32_t n_rows, double weight, double impurity
) noexcept nogil:
    nodes_of(d)[node], stats_of(d)[node] = leaf_at(node), Stats(weight, impurity, 0, n_rows, 0, 0)


cdef inline void set_values(Draft* d, int32_t node, const double* source) noexcept nogil:
    cdef double* values = <double*>d.values.data + node * d.n_values
    cdef Py_ssize_t i
    values[0] = source[0]
    for i in range(1, d.n_values):
        values[i] = source[i]


cdef inline int set_shares(
    Draft* d, int32_t node, const Share* source, Py_ssize_t count
) except -1 nogil:
    """Two shares may be read however few there are, which spares most nodes a branch."""
    cdef Py_ssize_t i, start = d.used.shares
    if start + count > UINT32_MAX:
        raise ValueError("A tree is limited to 2**32 class shares. Limit its depth or leaves.")
    reserve(&d.shares, (start + count + 2) * sizeof(Share))
    cdef Share* shares = <Share*>d.shares.data + start
    shares[0].share, shares[0].label = source[0].share, source[0].label
    shares[1].share, shares[1].label = source[1].share, source[1].label
    for i in range(2, count):
        shares[i].share, shares[i].label = source[i].share, source[i].label
    (<uint32_t*>d.share_start.data)[node], (<uint32_t*>d.share_count.data)[node] = start, count
    d.used.shares += count
    return 0


cdef inline int copy_shares(
    Draft* d, int32_t node, const Draft* source, int32_t of
) except -1 nogil:
    cdef Py_ssize_t count = (<uint32_t*>source.share_count.data)[of]
    reserve(&d.shares, (d.used.shares + count + 2) * sizeof(Share))  # so that a source stays put
    return set_shares(
        d, node, <Share*>source.shares.data + (<uint32_t*>source.share_start.data)[of], count
    )


cdef inline const int32_t* subset_at(const Draft* d, double place) noexcept nogil:
    return <int32_t*>d.subsets.data + <Py_ssize_t>place


cdef inline Py_ssize_t append_subset(Draft* d, const int32_t* subset) except -1 nogil:
    """Store a count and that many codes, and return their place."""
    cdef Py_ssize_t i, start = d.used.subset_words, count = 1 + subset[0]
    reserve(&d.subsets, (start + count) * sizeof(int32_t))
    for i in range(count):
        (<int32_t*>d.subsets.data)[start + i] = subset[i]
    d.used.subset_words += count
    return start


cdef inline void send_missing_to_heavier(Draft* d, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
    """For the thresholds among these nodes that had no missing value to learn from."""
    cdef Node* nodes = nodes_of(d)
    cdef const Stats* stats = stats_of(d)
    cdef Py_ssize_t i, left
    cdef bint is_open, goes_left
    for i in range(first, end):
        is_open = nodes[i].test == test_of(feature_of(&nodes[i]), THRESHOLD, GOES_RIGHT)
        is_open &= not stats[i].notes & SAW_MISSING
        left = nodes[i].first_child
        goes_left = stats[left].weight > stats[left + is_open].weight
        nodes[i].test -= (GOES_RIGHT - GOES_LEFT) * goes_left
