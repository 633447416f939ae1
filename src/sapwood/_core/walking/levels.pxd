"""Lets tiles walk through splits on subsets of levels.

A level's key is its slot in a table of sides, and each such split gets a table. Slot 0 is for the
levels that no split lists, slot 1 for a missing value, and the listed codes follow.
"""

from libc.stdint cimport UINT32_MAX, UINT64_MAX, int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from sapwood._core._node cimport (
    GOES_RIGHT, LISTED_RIGHT, Node, feature_of, is_subset, kind_of, missing_of,
)
from sapwood._core.walking.step cimport Rows, TreeView
from sapwood._core.walking.tiles cimport TILE, LaidTree, Tiles

cdef enum:
    MISSING_SLOT = 1
    FIRST_CODE_SLOT = 2


cdef inline size_t count_slots(
    const TreeView* tree, size_t n_nodes, uint32_t* n_slots
) noexcept nogil:
    """Raise each feature's slots to hold a tree's levels, and return its number of tables."""
    cdef const int32_t* subset
    cdef uint32_t* slots
    cdef size_t i, n_tables = 0
    for i in range(n_nodes):
        if is_subset(kind_of(&tree.nodes[i])):
            subset = tree.subsets + <Py_ssize_t>tree.nodes[i].threshold
            slots, n_tables = n_slots + feature_of(&tree.nodes[i]), n_tables + 1
            # The codes rise. With none listed, this reads the count, 0.
            slots[0] = max(slots[0], <uint32_t>subset[subset[0]] + 1 + FIRST_CODE_SLOT)
    return n_tables


cdef inline void lay_levels(
    Tiles* tiles, Rows rows, size_t n_features, const uint32_t* n_slots
) noexcept nogil:
    """Call after `lay_tiles`."""
    cdef size_t feature, row, slot, n_rows = rows.count
    cdef const char* cells
    cdef uint64_t* keys
    cdef double code, n_codes
    for feature in range(n_features):
        cells = rows.first + <Py_ssize_t>feature * rows.column_stride
        n_codes = <double>n_slots[feature] - FIRST_CODE_SLOT
        for row in range((n_rows + TILE - 1) // TILE * TILE if n_slots[feature] else 0):
            code = (<const double*>(cells + <Py_ssize_t>min(row, n_rows - 1) * rows.row_stride))[0]
            slot = <uint32_t>code if 0 <= code < n_codes else 0
            slot = slot + FIRST_CODE_SLOT if slot == code else MISSING_SLOT * (code != code)
            keys = tiles.keys + row // TILE * tiles.tile_size + row % TILE + TILE * feature
            keys[0] = keys[tiles.twins // 2] = slot


cdef inline void lay_subsets(
    LaidTree* laid, const TreeView* tree, size_t n_nodes, const uint32_t* n_slots
) noexcept nogil:
    """Call after `lay_tree`. A table's place becomes the low half of a threshold above all keys."""
    cdef uint32_t* found = laid.masks + n_nodes
    cdef const Node* node
    cdef const int32_t* subset
    cdef uint8_t* table
    cdef size_t i, size, n_found = 0, place = 1
    cdef Py_ssize_t j
    cdef bint lists_right
    for i in range(n_nodes):
        laid.masks[i], found[n_found] = UINT32_MAX * is_subset(kind_of(&tree.nodes[i])), i
        n_found += is_subset(kind_of(&tree.nodes[i]))
    laid.sides[0] = 0  # where the other splits look
    for i in range(n_found):
        node, table = tree.nodes + found[i], laid.sides + place
        subset, size = tree.subsets + <Py_ssize_t>node.threshold, n_slots[feature_of(node)]
        lists_right = kind_of(node) == LISTED_RIGHT
        memset(table, not lists_right, size)
        table[MISSING_SLOT] = missing_of(node) == GOES_RIGHT
        for j in range(subset[0]):
            table[FIRST_CODE_SLOT + subset[1 + j]] = lists_right
        laid.thresholds[found[i]], place = UINT64_MAX << 32 | place, place + size
