"""Random numbers without state: each is a hash of a seed, a purpose and an index."""

from libc.stdint cimport uint32_t, uint64_t


cdef enum Purpose:
    TREE_SEED = 1
    BOOTSTRAP_ROW
    CHILD_SEED
    FEATURE_DRAW
    TIE_BREAK
    RANDOM_SPLIT
    RANDOM_LEVEL


cdef inline uint64_t draw(uint64_t seed, Purpose purpose, uint64_t index) noexcept nogil:
    """Output number `8 * index + purpose` of the SplitMix64 generator that starts at `seed`."""
    cdef uint64_t z = seed + (8 * index + <uint64_t>purpose) * 0x9E3779B97F4A7C15ULL
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return z ^ (z >> 31)


cdef inline uint32_t below(uint64_t drawn, uint32_t bound) noexcept nogil:
    """floor(drawn * bound / 2**64)"""
    return ((drawn >> 32) * bound + (<uint32_t>drawn * <uint64_t>bound >> 32)) >> 32


cdef inline double fraction(uint64_t drawn) noexcept nogil:
    """A number in [0, 1)."""
    return <double>(drawn >> 11) / 9007199254740992.0
