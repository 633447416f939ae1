"""A tree's crown: the splits that so many rows reach that it pays to test them all, as vectors.

Each row carries the number of a *track*. At a split, the rows on its track that go left stay on it,
and those that go right change to a new one. A lopsided tree has most of its steps in its crown.
"""

from libc.stdint cimport uint8_t, uint32_t, uint64_t

from sapwood._core._math cimport real_of
from sapwood._core._node cimport THRESHOLD, Node, Stats, kind_of
from sapwood._core._simd cimport (
    LANES, Mask, Reals, add, both, choose, has_lower_bits, is_equal, load, splat, store,
)
from sapwood._core.walking.tiles cimport TILE, LaidTree, column_of

cdef enum:
    MAX_CROWN = 127
    AT_ONCE = 8  # vectors of rows


cdef struct Crown:
    Py_ssize_t n_splits
    uint32_t splits[MAX_CROWN]    # split i starts track i + 1
    uint8_t tracks[MAX_CROWN]     # the one that each split lies on
    uint32_t ends[MAX_CROWN + 1]  # the node at which each track leaves the crown


cdef inline void find_crown(Crown* crown, const Node* nodes, const Stats* stats) noexcept nogil:
    """Take the splits at thresholds that had a great enough share of the training rows."""
    cdef double least_rows = stats[0].rows / (1.75 * LANES)  # a step costs as much as two vectors
    cdef Py_ssize_t track = 0, count = 0
    cdef uint32_t at, left
    crown.ends[0] = 0
    while LANES > 1 and track <= count < MAX_CROWN:
        at = crown.ends[track]
        left = nodes[at].first_child
        if left == at or kind_of(nodes + at) != THRESHOLD or stats[at].rows < least_rows:
            track += 1
            continue
        crown.splits[count], crown.tracks[count], count = at, track, count + 1
        crown.ends[track], crown.ends[count] = left, left + 1
    crown.n_splits = count


cdef inline void cross_crown(
    const Crown* crown, const LaidTree* tree, const uint64_t* keys, size_t tile_size, uint32_t* ends
) noexcept nogil:
    """Set the nodes at which AT_ONCE vectors of rows leave the crown."""
    cdef Reals tracks[AT_ONCE]
    cdef double last_tracks[AT_ONCE * LANES]
    cdef Reals threshold, key, track, new_track = splat(0)
    cdef Mask goes_right
    cdef const uint64_t* column
    cdef Py_ssize_t split, i
    for i in range(AT_ONCE):
        tracks[i] = new_track
    for split in range(crown.n_splits):
        column = column_of(tree, crown.splits[split], keys)
        threshold = splat(real_of(tree.thresholds[crown.splits[split]]))
        track, new_track = splat(crown.tracks[split]), add(new_track, splat(1))
        for i in range(AT_ONCE):
            key = load(<const double*>column + i * LANES // TILE * tile_size + i * LANES % TILE)
            goes_right = both(is_equal(tracks[i], track), has_lower_bits(threshold, key))
            tracks[i] = choose(goes_right, new_track, tracks[i])
    for i in range(AT_ONCE):
        store(last_tracks + i * LANES, tracks[i])
    for i in range(AT_ONCE * LANES):
        ends[i] = crown.ends[<int>last_tracks[i]]
