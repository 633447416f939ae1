"""Walks many rows down a binary tree, after recasting both so that a step is five instructions.

Values and thresholds become integers that sort as they do. Rows lie in tiles of eight, feature by
feature, and a tile takes its first steps in registers. If any value is missing, each feature comes
twice, with missing lowest and with missing highest, and a split reads the one that suits it.
"""

from libc.math cimport INFINITY
from libc.stdint cimport UINT32_MAX, UINT64_MAX, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from sapwood._core._math cimport key_of
from sapwood._core._node cimport FEATURE_SHIFT, GOES_RIGHT, Node
from sapwood._core._simd cimport prefetch, prefetch_far
from sapwood._core._step cimport AnySplits, Rows, Splits, TreeView

cdef enum:
    TILE = 8
    WALKERS = 256  # so many rows walk at a time, so that their values stay in the nearest cache
    STEPS_BETWEEN_RETIRING = 2


cdef struct Link:  # the second half of a Node, so that laying it takes one mask
    uint32_t first_child
    uint32_t column  # in 4-byte steps from the start of a tile


cdef struct Fetch:  # brings memory nearer, a little with each tile
    const char* start
    size_t n_lines


cdef struct Tiles:
    uint64_t* keys
    size_t tile_size       # in keys
    uint32_t twins         # from a feature to its copy with missing highest, as in Link; 0 if none
    uint64_t* thresholds   # of the tree, like the next three
    Link* links
    uint32_t* masks        # all ones at a split on levels; see _tile_subsets.pxd
    uint8_t* sides
    Fetch next_nodes       # of the tree to come, like the next
    Fetch next_predictions
    int blind_steps        # taken before anyone is retired; adapts to the trees


cdef struct TileWalker:
    uint32_t node
    uint32_t key  # its row's first


cdef inline void lay_tiles(
    Tiles* tiles, Rows rows, size_t n_features, bint with_twins
) noexcept nogil:
    """`keys` has room for the twins, and for the rest of the last tile."""
    cdef size_t row, feature, n_rows = rows.count
    cdef uint64_t* keys
    cdef const char* cells
    cdef double x
    cdef bint any_missing = False
    tiles.tile_size = TILE * n_features << with_twins
    tiles.twins = (n_features << FEATURE_SHIFT) * with_twins
    for row in range((n_rows + TILE - 1) // TILE * TILE):
        keys = tiles.keys + row // TILE * tiles.tile_size + row % TILE
        cells = rows.first + <Py_ssize_t>min(row, n_rows - 1) * rows.row_stride
        for feature in range(n_features):
            x = (<const double*>(cells + <Py_ssize_t>feature * rows.column_stride))[0]
            keys[TILE * feature], any_missing = key_of(x), any_missing | (x != x)
            if with_twins:
                keys[TILE * (n_features + feature)] = key_of(x) if x == x else UINT64_MAX
                keys[TILE * feature] *= x == x
        if any_missing and not with_twins:
            lay_tiles(tiles, rows, n_features, True)
            return


cdef inline void lay_tree(Tiles* tiles, const Node* nodes, size_t n_nodes) noexcept nogil:
    cdef uint64_t* thresholds = tiles.thresholds
    cdef Link* links = tiles.links
    cdef uint32_t twins = tiles.twins
    cdef Link mask = Link(UINT32_MAX, UINT32_MAX << FEATURE_SHIFT)
    cdef uint64_t link, kept
    cdef size_t i
    memcpy(&kept, &mask, sizeof(Link))
    for i in range(n_nodes):
        thresholds[i] = key_of(nodes[i].threshold)
        memcpy(&link, &nodes[i].first_child, sizeof(Link))
        link &= kept
        memcpy(links + i, &link, sizeof(Link))
    for i in range(n_nodes if twins else 0):
        links[i].column += twins * (nodes[i].test & GOES_RIGHT)


cdef inline void mark_sole_labels(
    Tiles* tiles, const TreeView* tree, size_t n_nodes
) noexcept nogil:
    """Let a leaf's threshold, which only has to be high, name its label if it has just one."""
    cdef const uint32_t* starts = tree.share_start
    cdef uint64_t is_sole
    cdef size_t i
    for i in range(n_nodes):
        is_sole = (tiles.links[i].first_child == i) & (starts[i + 1] - starts[i] == 1)
        is_sole &= tree.shares[starts[i]].share == 1
        tiles.thresholds[i] += is_sole * (1 + tree.shares[starts[i]].label)


cdef inline Py_ssize_t sole_label(const Tiles* tiles, size_t leaf) noexcept nogil:
    """The label that was marked, or -1."""
    return tiles.thresholds[leaf] - key_of(INFINITY) - 1


cdef inline Fetch plan_fetch(const void* start, size_t size, size_t n_rows) noexcept nogil:
    return Fetch(<const char*>start, size // 64 * TILE // n_rows + 1)


cdef inline void fetch_some(Fetch* fetch) noexcept nogil:
    cdef size_t line
    for line in range(fetch.n_lines):
        prefetch_far(fetch.start + 64 * line)
    fetch.start += 64 * fetch.n_lines


cdef inline size_t step(
    Splits* _splits, const Tiles* tiles, size_t node, const uint64_t* keys, size_t row
) noexcept nogil:
    cdef uint64_t key = (<const uint64_t*>(<const uint32_t*>keys + tiles.links[node].column))[row]
    cdef size_t child = tiles.links[node].first_child
    if Splits is AnySplits:
        child += tiles.sides[<uint32_t>(tiles.thresholds[node] + key) & tiles.masks[node]]
    return child + (tiles.thresholds[node] < key)


cdef inline void walk_tiles(
    Splits* splits, Tiles* tiles, size_t first_row, size_t count, uint32_t* ends
) noexcept nogil:
    """Set the nodes at which up to WALKERS rows end. The first row starts a tile."""
    cdef const uint64_t* keys = tiles.keys + first_row // TILE * tiles.tile_size
    cdef Tiles tree = tiles[0]  # a copy that stores cannot alias
    cdef size_t nodes[TILE]
    cdef TileWalker walkers[WALKERS]
    cdef uint32_t rows[WALKERS]
    cdef Py_ssize_t lane
    cdef size_t i, tile, node, n_walking, n_started = count
    cdef TileWalker walker
    for tile in range((count + TILE - 1) // TILE):
        for i in range(tiles.tile_size // TILE if tiles.tile_size <= 64 * TILE else 0):
            prefetch(keys + (tile + 2) * tiles.tile_size + i * TILE)
        fetch_some(&tiles.next_nodes)
        fetch_some(&tiles.next_predictions)
        for lane in range(TILE):
            nodes[lane] = 0
        for _ in range(tiles.blind_steps):
            for lane in range(TILE):
                nodes[lane] = step(
                    splits, &tree, nodes[lane], keys + tile * tiles.tile_size, lane
                )
        for lane in range(TILE):
            walkers[TILE * tile + lane] = TileWalker(nodes[lane], tile * tiles.tile_size + lane)
            rows[TILE * tile + lane] = TILE * tile + lane
    while count:
        n_walking = 0
        for i in range(count):
            walker = walkers[i]
            ends[rows[i]] = node = step(splits, &tree, walker.node, keys, walker.key)
            walkers[n_walking], rows[n_walking] = TileWalker(node, walker.key), rows[i]
            n_walking += node != walker.node
        if n_started:
            tiles.blind_steps = max(tiles.blind_steps + (1 if 3 * n_walking > n_started else -1), 0)
        count, n_started = n_walking, 0
        for _ in range(STEPS_BETWEEN_RETIRING):
            for i in range(count):
                walkers[i].node = step(splits, &tree, walkers[i].node, keys, walkers[i].key)
