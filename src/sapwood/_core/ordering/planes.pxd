"""Planes: words that travel with their rows at each division, so that a node reads them in order.

The first plane holds the rows' numbers. The others pack several fields to a word: the ranks of
columns, each row's tags (labels.pxd, numbers.pxd), and flags (flags.pxd). Dividing a plane costs
far less than gathering one field from a column.
"""

from libc.stdint cimport uint32_t

from sapwood._core._presort cimport Column
from sapwood._core._simd cimport (
    ALL_WORDS, WORDS, Words, add_words, choose_words, count_bits, first_bits, greater_bits,
    load_items, load_words, pack_words, shift_left, splat_word, store_words, top_bits,
)

cdef enum:
    FLAGS_PER_PLANE = 32


cdef struct Field:
    const uint32_t* plane  # NULL if the column is not carried
    int shift
    uint32_t mask


cdef struct Flags:  # see flags.pxd
    uint32_t* planes
    Py_ssize_t pitch
    Py_ssize_t count
    uint32_t* features  # by flag, like the next
    uint32_t* ranks     # the highest on the left


cdef struct Planes:
    uint32_t* words
    Py_ssize_t pitch  # words from one plane to the next
    Py_ssize_t count
    Field* fields     # by feature. Those of one plane are neighbours among the carried
    Flags flags


cdef inline uint32_t read_field(const Field* field, Py_ssize_t place) noexcept nogil:
    return field.plane[place] >> field.shift & field.mask


cdef inline void fill_planes(
    const Planes* p, const Column* columns, Py_ssize_t n_features, Py_ssize_t n_rows
) noexcept nogil:
    """Pack the ranks of all rows."""
    cdef Py_ssize_t feature, i
    cdef Field field
    cdef Words ranks
    cdef const char* table
    cdef size_t width
    for feature in range(n_features):
        field = p.fields[feature]
        table, width = <char*>columns[feature].ranks, columns[feature].width
        if field.plane == NULL:
            continue
        for i from 0 <= i < n_rows by WORDS:
            ranks = load_items(table + i * width, width)
            if field.shift:
                ranks = add_words(shift_left(ranks, field.shift), load_words(field.plane + i))
            store_words(<uint32_t*>field.plane + i, ranks)


cdef inline void fill_flags(
    const Flags* f, const Column* columns, Py_ssize_t n_rows
) noexcept nogil:
    cdef Py_ssize_t flag, i
    cdef uint32_t* plane
    cdef const char* ranks
    cdef Words word, limit, bit
    for flag in range(f.count):
        plane = f.planes + flag // FLAGS_PER_PLANE * f.pitch
        ranks = <char*>columns[f.features[flag]].ranks
        limit, bit = splat_word(f.ranks[flag]), splat_word(1u << flag % FLAGS_PER_PLANE)
        for i from 0 <= i < n_rows by WORDS:
            word = load_words(plane + i) if flag % FLAGS_PER_PLANE else splat_word(0)
            store_words(
                plane + i,
                choose_words(
                    greater_bits(load_items(ranks + i, 1), limit), word, add_words(word, bit)
                ),
            )


cdef inline void keep_items(
    uint32_t* plane, const void* items, size_t width, Py_ssize_t n_rows, const uint32_t* moves
) noexcept nogil:
    """Fill the plane with the items of the rows that `moves` sends left."""
    cdef Py_ssize_t i, n_kept = 0
    cdef unsigned kept
    for i from 0 <= i < n_rows by WORDS:
        kept = first_bits(n_rows - i) & ~top_bits(load_words(moves + i))
        store_words(plane + n_kept, pack_words(load_items(<char*>items + i * width, width), kept))
        n_kept += count_bits(kept)


cdef inline Py_ssize_t divide_plane(
    uint32_t* words, Py_ssize_t count, const uint32_t* sides, uint32_t* spare
) noexcept nogil:
    """Put the left side's words first, keeping their order, and return their number.

    No bit of `sides` is set past the count.
    """
    cdef Py_ssize_t i, n_right = 0
    cdef Words beyond = load_words(words + count), block
    cdef unsigned goes_right
    for i from 0 <= i < count by WORDS:
        block, goes_right = load_words(words + i), sides[<size_t>i // WORDS]
        store_words(words + i - n_right, pack_words(block, goes_right ^ ALL_WORDS))
        store_words(spare + n_right, pack_words(block, goes_right))
        n_right += count_bits(goes_right)
    cdef Py_ssize_t n_left = count - n_right
    for i from 0 <= i < n_right by WORDS:
        store_words(words + n_left + i, load_words(spare + i))
    store_words(words + count, beyond)
    return n_left
