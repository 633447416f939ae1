"""Arithmetic that gives the same bits on every platform."""

from libc.stdint cimport int64_t, uint64_t


cdef extern from *:
    const double LN2 "0.6931471805599453"


cdef union Bits:
    double real
    uint64_t word


cdef inline uint64_t bits_of(double x) noexcept nogil:
    cdef Bits bits
    bits.real = x
    return bits.word


cdef inline double real_of(uint64_t word) noexcept nogil:
    cdef Bits bits
    bits.word = word
    return bits.real


cdef inline uint64_t key_of(double x) noexcept nogil:
    """An integer that sorts as x does, unless x is NaN. The two zeros are equal."""
    cdef uint64_t bits = bits_of(x + 0.0)
    return bits ^ (<uint64_t>(<int64_t>bits >> 63) | 1ULL << 63)


cdef inline double value_of(uint64_t key) noexcept nogil:
    return real_of(key ^ 1ULL << 63 if key >> 63 else ~key)


cdef inline int exponent_above(double x) noexcept nogil:
    """The least e >= -1022 with x < 2**e, for x >= 0. For a whole number it is the bit length."""
    return <int>(bits_of(x) >> 52 & 0x7ff) - 1022


cdef inline int bit_length(int64_t n) noexcept nogil:
    return max(0, exponent_above(<double>n))


cdef inline double power_of_two(int exponent) noexcept nogil:
    """For exponents from -1022 to 1023."""
    return real_of(<uint64_t>(exponent + 1023) << 52)


cdef inline double rounder(int exponent) noexcept nogil:
    """The r for which (x + r) - r is the nearest multiple of 2**exponent, up to 2**51 of them."""
    return 1.5 * power_of_two(exponent + 52)


cdef inline double log2(double x) noexcept nogil:
    """The logarithm of a normal x > 0, to about an ulp. C libraries differ in their last bit."""
    cdef int whole = exponent_above(x * 0.7071067811865476)
    return whole + log2_near_one(x * power_of_two(-whole))


cdef inline double log2_near_one(double x) noexcept nogil:
    # ln x = 2 (s + s^3/3 + s^5/5 + ...), and |s| < 0.172 between the roots of 1/2 and 2.
    cdef double s = (x - 1) / (x + 1), z = s * s, zz = z * z
    cdef double even = 1 + zz * (1. / 5 + zz * (1. / 9 + zz * (1. / 13 + zz * (1. / 17))))
    cdef double odd = 1. / 3 + zz * (1. / 7 + zz * (1. / 11 + zz * (1. / 15 + zz * (1. / 19))))
    return 2.8853900817779268 * s * (even + z * odd)
