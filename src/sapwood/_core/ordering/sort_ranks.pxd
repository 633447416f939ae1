"""Sorts collected ranks into the entries of a run."""

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from sapwood._core._math cimport bit_length
from sapwood._core._simd cimport (
    LOW_BITS, WORDS, Words, add_words, and_words, choose_words, exchange, first_bits, greater_bits,
    larger_words, load_words, mirror, shift_left, smaller_words, splat_word, store_words,
    with_top_bits,
)

cdef enum:
    NETWORK_ROWS = 16 * WORDS * WORDS  # beyond this, n log^2 n vector steps lose to a radix sort
    MAX_DIGIT_BITS = 11


# These only select a specialisation: how keys lie in their vectors.
cdef struct InOneRun:
    char unused
cdef struct Abreast:  # each word of a vector belongs to a run of its own
    char unused

ctypedef fused Lie:
    InOneRun
    Abreast


cdef inline void sort_ranks(
    const uint32_t* ranks,
    const uint32_t* indices,
    Py_ssize_t count,
    uint32_t low,
    uint32_t high,
    uint32_t max_index,
    uint64_t* spare,
    uint32_t* entries,
) noexcept nogil:
    """`spare` has room for twice `count`."""
    cdef int rank_bits = bit_length(high - low), index_bits = bit_length(max_index)
    cdef uint32_t* keys = <uint32_t*>spare + WORDS
    cdef Words block, index_mask = splat_word((1u << index_bits) - 1)
    cdef Py_ssize_t i
    if count > NETWORK_ROWS or rank_bits + index_bits > 31:
        sort_by_radix(ranks, indices, count, low, rank_bits, spare, entries)
        return
    for i from 0 <= i < count by WORDS:
        block = shift_left(add_words(load_words(ranks + i), splat_word(-low)), index_bits)
        block = add_words(block, load_words(indices + i))
        store_words(
            keys + i, sort_vector(choose_words(first_bits(count - i), block, splat_word(LOW_BITS)))
        )
    merge_vectors(<InOneRun*>NULL, keys, count)
    for i from 0 <= i < count by WORDS:
        block = and_words(load_words(keys + i), splat_word(LOW_BITS >> index_bits << index_bits))
        store_words(entries + i, with_top_bits(
            and_words(load_words(keys + i), index_mask),
            greater_bits(block, load_words(keys + i - 1)),
        ))


# A bitonic network. Each merge first compares two sorted halves end to end, so every comparison
# points the same way, and those with vectors past the last can be left out.

cdef inline Words sort_vector(Words keys) noexcept nogil:
    if WORDS >= 4:
        keys = settle(exchange(exchange(keys, 1), 3), 1)
    if WORDS >= 8:
        keys = settle(exchange(keys, 7), 2)
    if WORDS >= 16:
        keys = settle(exchange(keys, 15), 4)
    return keys


cdef inline Words settle(Words keys, unsigned distance) noexcept nogil:
    """Exchange at this distance and at each of its halvings."""
    if distance >= 8:
        keys = exchange(keys, 8)
    if distance >= 4:
        keys = exchange(keys, 4)
    if distance >= 2:
        keys = exchange(keys, 2)
    return exchange(keys, 1) if distance else keys


cdef inline void merge_vectors(Lie* _lie, uint32_t* keys, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t upper, lower, distance, half = WORDS
    cdef Words a, b
    while half < count:
        upper = half
        while upper < count:
            lower = upper ^ (2 * half - WORDS)
            a, b = load_words(keys + lower), load_words(keys + upper)
            store_words(keys + lower, smaller_words(a, mirror(b) if Lie is InOneRun else b))
            store_words(keys + upper, larger_words(mirror(a) if Lie is InOneRun else a, b))
            upper = (upper + WORDS) | half
        distance = half // 2
        while distance >= WORDS:
            upper = distance
            while upper < count:
                a, b = load_words(keys + upper - distance), load_words(keys + upper)
                store_words(keys + upper - distance, smaller_words(a, b))
                store_words(keys + upper, larger_words(a, b))
                upper = (upper + WORDS) | distance
            distance //= 2
        if Lie is InOneRun:
            for lower from 0 <= lower < count by WORDS:
                store_words(keys + lower, settle(load_words(keys + lower), WORDS // 2))
        half *= 2


cdef inline void sort_by_radix(
    const uint32_t* ranks,
    const uint32_t* indices,
    Py_ssize_t count,
    uint32_t low,
    int bits,
    uint64_t* keys,
    uint32_t* entries,
) noexcept nogil:
    cdef uint32_t starts[1 << MAX_DIGIT_BITS]
    cdef uint64_t* sorted_keys = keys + count
    cdef int shift, widest = min(bit_length(count) + 1, MAX_DIGIT_BITS)
    cdef int n_passes = (bits + widest - 1) // widest
    cdef int digit_bits = (bits + n_passes - 1) // n_passes
    cdef uint32_t mask = (1 << digit_bits) - 1, running, previous = 0
    cdef uint64_t key
    cdef Py_ssize_t i
    for i in range(count):
        keys[i] = <uint64_t>(ranks[i] - low) << 32 | indices[i]
    for shift from 32 <= shift < 32 + bits by digit_bits:
        memset(starts, 0, sizeof(uint32_t) << digit_bits)
        for i in range(count):
            starts[keys[i] >> shift & mask] += 1
        running = 0
        for i in range(mask + 1):
            starts[i], running = running, running + starts[i]
        for i in range(count):
            key = keys[i]
            sorted_keys[starts[key >> shift & mask]] = key
            starts[key >> shift & mask] += 1
        keys, sorted_keys = sorted_keys, keys
    for i in range(count):
        entries[i] = <uint32_t>keys[i] | <uint32_t>(keys[i] >> 32 != previous) << 31
        previous = keys[i] >> 32
