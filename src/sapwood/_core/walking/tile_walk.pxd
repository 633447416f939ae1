"""Walks tiles of rows down a laid tree: across its crown, blindly on, and then until each stops."""

from libc.stdint cimport uint32_t, uint64_t

from sapwood._core._simd cimport SHORTS, prefetch_far
from sapwood._core.walking.crown cimport AT_ONCE, Crown, cross_crown
from sapwood._core.walking.step cimport WALKERS, AnySplits, Splits
from sapwood._core.walking.tiles cimport GROUP, TILE, LaidTree, Tiles, column_of, grades_from

cdef enum:
    STEPS_BETWEEN_RETIRING = 2


cdef struct Fetch:  # brings memory nearer, a little with each tile
    const char* start
    size_t n_lines


cdef struct Foresight:
    Fetch fetches[2]   # of the tree to come
    bint fetches_keys  # of the next group, where the block is too large for the cache
    int blind_steps    # taken before anyone is retired; adapts to the trees


cdef struct TileWalker:
    uint32_t node
    uint32_t key  # its row's first


cdef inline Fetch plan_fetch(const void* start, size_t size, size_t n_rows) noexcept nogil:
    return Fetch(<const char*>start, size // 64 * TILE // n_rows + 1)


cdef inline void fetch_some(Fetch* fetch) noexcept nogil:
    cdef size_t line
    for line in range(fetch.n_lines):
        prefetch_far(fetch.start + 64 * line)
    fetch.start += 64 * fetch.n_lines


cdef inline size_t step(
    Splits* _splits, const LaidTree* tree, size_t node, const uint64_t* keys, size_t row
) noexcept nogil:
    cdef uint64_t key = column_of(tree, node, keys)[row]
    cdef size_t child = tree.links[node].first_child
    if Splits is AnySplits:
        child += tree.sides[<uint32_t>(tree.thresholds[node] + key) & tree.masks[node]]
    return child + (tree.thresholds[node] < key)


cdef inline void walk_tiles(
    Splits* splits,
    LaidTree tree,
    const Crown* crown,
    const Tiles* tiles,
    size_t first_row,
    size_t count,
    Foresight* foresight,
    uint32_t* ends,
) noexcept nogil:
    """Set the nodes at which up to WALKERS rows end. The first row is a multiple of that."""
    cdef size_t i, first, end, node, n_walking = 0, tile_size = tiles.tile_size
    cdef const uint64_t* keys = tiles.keys + first_row // TILE * tile_size
    cdef TileWalker walkers[WALKERS]
    cdef uint32_t rows[WALKERS]
    cdef TileWalker walker
    for i from 0 <= i < count by AT_ONCE * SHORTS:
        cross_crown(crown, &tree, grades_from(tiles, first_row + i), ends + i)
    for first from 0 <= first < count by GROUP:
        end = min(first + GROUP, count)
        walk_blindly(splits, tree, keys, tile_size, first, end, foresight, ends)
    for i in range(count):
        rows[n_walking], n_walking = i, n_walking + (tree.links[ends[i]].first_child != ends[i])
    for i in range(n_walking):
        walkers[i] = TileWalker(ends[rows[i]], tiles.first_keys[rows[i]])
    foresight.blind_steps = max(foresight.blind_steps + (1 if 4 * n_walking > count else -1), 0)
    while n_walking:
        count, n_walking = n_walking, 0
        for _ in range(STEPS_BETWEEN_RETIRING):
            for i in range(count):
                walkers[i].node = step(splits, &tree, walkers[i].node, keys, walkers[i].key)
        for i in range(count):
            walker = walkers[i]
            ends[rows[i]] = node = step(splits, &tree, walker.node, keys, walker.key)
            walkers[n_walking], rows[n_walking] = TileWalker(node, walker.key), rows[i]
            n_walking += node != tree.links[node].first_child


cdef inline void walk_blindly(
    Splits* splits,
    LaidTree tree,
    const uint64_t* keys,
    size_t tile_size,
    size_t first_row,
    size_t end,
    Foresight* foresight,
    uint32_t* nodes,
) noexcept nogil:
    cdef const uint64_t* tile = keys + end // TILE * tile_size
    cdef size_t first, lane
    cdef Fetch ahead = Fetch(<const char*>tile, tile_size // TILE * foresight.fetches_keys)
    ahead.n_lines *= ahead.n_lines <= 2 * TILE * <size_t>foresight.blind_steps  # or few are read
    for first from first_row <= first < end by TILE:
        fetch_some(&foresight.fetches[0])
        fetch_some(&foresight.fetches[1])
        fetch_some(&ahead)
    for _ in range(foresight.blind_steps):
        tile = keys + first_row // TILE * tile_size
        for first from first_row <= first < end by TILE:
            for lane in range(TILE):
                nodes[first + lane] = step(splits, &tree, nodes[first + lane], tile, lane)
            tile += tile_size
