"""Recasts many rows and a binary tree, so that a step is five instructions.

Values and thresholds become integers that sort as they do. Rows lie in tiles of eight, feature by
feature, and their grades in longer ones. If any value is missing, each feature comes twice, with
missing lowest and with missing highest, and a split reads the one that suits it.
"""

from libc.math cimport INFINITY
from libc.stdint cimport UINT32_MAX, int16_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from sapwood._core._math cimport key_of
from sapwood._core._node cimport FEATURE_SHIFT, GOES_RIGHT, Node
from sapwood._core._simd cimport (
    LANES, SHORTS, Mask, Reals, either, is_nan, load_cells, mask_bits, prefetch_far, splat, store,
    store_as_shorts,
)
from sapwood._core.walking.grades cimport TOP_GRADE, Scale, grade
from sapwood._core.walking.step cimport WALKERS, Rows, TreeView

cdef enum:
    TILE = 8
    GROUP = 8 * TILE  # rows that take their first steps together


cdef struct Tiles:
    uint64_t* keys
    int16_t* grades  # as the keys, but in tiles of WALKERS rows
    uint32_t first_keys[WALKERS]  # where so many rows start
    size_t tile_size  # in keys
    uint32_t twins    # from a feature to its copy with missing highest, as in Link; 0 if none


cdef struct Link:  # the second half of a Node, so that laying it takes one mask
    uint32_t first_child
    uint32_t column  # in 4-byte steps from the start of a tile


cdef struct LaidTree:
    uint64_t* thresholds
    Link* links
    uint32_t* masks  # all ones at a split on levels; see levels.pxd
    uint8_t* sides


cdef inline const uint64_t* column_of(
    const LaidTree* tree, size_t node, const uint64_t* tile
) noexcept nogil:
    return <const uint64_t*>(<const uint32_t*>tile + tree.links[node].column)


cdef inline const int16_t* grades_of(
    const LaidTree* tree, size_t node, const int16_t* tile
) noexcept nogil:
    return tile + <size_t>tree.links[node].column * (WALKERS >> FEATURE_SHIFT)


cdef inline int16_t* grades_from(const Tiles* tiles, size_t row) noexcept nogil:
    return tiles.grades + row // WALKERS * (tiles.tile_size * WALKERS // TILE) + row % WALKERS


cdef inline void lay_tiles(
    Tiles* tiles, Rows rows, size_t n_features, const Scale* scales, bint with_twins
) noexcept nogil:
    """`keys` and `grades` have room for the twins, and for whole tiles."""
    cdef uint32_t lanes[TILE]
    cdef double values[TILE]
    cdef size_t row, feature, i, n_rows = rows.count
    cdef uint64_t* keys
    cdef int16_t* grades
    cdef const char* cells
    cdef const char* ahead
    cdef Reals x
    cdef Mask any_missing = is_nan(splat(0))
    tiles.tile_size = TILE * n_features << with_twins
    tiles.twins = (n_features << FEATURE_SHIFT) * with_twins
    for row in range(WALKERS):
        tiles.first_keys[row] = row // TILE * tiles.tile_size + row % TILE
    for row from 0 <= row < n_rows by TILE:
        keys, grades = tiles.keys + row // TILE * tiles.tile_size, grades_from(tiles, row)
        ahead = rows.first + <Py_ssize_t>(row + 2 * TILE) * rows.row_stride
        for i in range(TILE):
            lanes[i] = min(row + i, n_rows - 1)
        for feature in range(n_features):
            cells = rows.first + <Py_ssize_t>feature * rows.column_stride
            prefetch_far(ahead + feature * max(rows.column_stride, TILE * sizeof(double)))
            for i from 0 <= i < TILE by LANES:
                x = load_cells(cells, lanes + i, rows.row_stride)
                store(values + i, x)
                if SHORTS > 1:  # or there are no crowns
                    store_as_shorts(grades + i, grade(x, scales[feature]))
                any_missing = either(any_missing, is_nan(x))
            for i in range(TILE):
                keys[i] = key_of(values[i])
            if with_twins:
                lay_twins(keys, grades, values, n_features)
            keys, grades = keys + TILE, grades + WALKERS
        if mask_bits(any_missing) and not with_twins:
            lay_tiles(tiles, rows, n_features, scales, True)
            return


cdef inline void lay_twins(
    uint64_t* keys, int16_t* grades, const double* values, size_t n_features
) noexcept nogil:
    cdef size_t i
    cdef uint64_t missing  # all ones, or none
    for i in range(TILE):
        missing = -<uint64_t>(values[i] != values[i])
        keys[TILE * n_features + i], keys[i] = keys[i] | missing, keys[i] & ~missing
        grades[WALKERS * n_features + i] = grades[i] | TOP_GRADE & missing


cdef inline void lay_tree(
    LaidTree* laid, const Node* nodes, size_t n_nodes, uint32_t twins
) noexcept nogil:
    cdef uint64_t* thresholds = laid.thresholds
    cdef Link* links = laid.links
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
    LaidTree* laid, const TreeView* tree, size_t n_nodes
) noexcept nogil:
    """Let a leaf's threshold, which only has to be high, name its label if it has just one."""
    cdef const uint32_t* starts = tree.share_start
    cdef uint64_t is_sole
    cdef size_t i
    for i in range(n_nodes):
        is_sole = (laid.links[i].first_child == i) & (starts[i + 1] - starts[i] == 1)
        is_sole &= tree.shares[starts[i]].share == 1
        laid.thresholds[i] += is_sole * (1 + tree.shares[starts[i]].label)


cdef inline Py_ssize_t sole_label(const LaidTree* laid, size_t leaf) noexcept nogil:
    """The label that was marked, or -1."""
    return laid.thresholds[leaf] - key_of(INFINITY) - 1
