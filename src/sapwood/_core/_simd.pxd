"""The vector primitives of _simd.h.

Reals holds LANES doubles, Words holds WORDS 32-bit words, and Shorts holds SHORTS signed 16-bit
numbers; each build has its own sizes.
`bits` have one bit for each lane or word, the first one lowest.
"""

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int16_t, uint32_t


cdef extern from "_simd.h" nogil:
    enum:
        LANES
        WORDS
        SHORTS
    const uint32_t TOP_BIT
    const uint32_t LOW_BITS

    ctypedef struct Reals:
        pass
    ctypedef struct Mask:
        pass
    ctypedef struct Words:
        pass
    ctypedef struct Shorts:
        pass

    void prepare_primitives()  # call once, before any other
    void prefetch(const void* address)
    void prefetch_far(const void* address)  # not into the nearest cache

    void add_pair(double* target, const double* source)  # two doubles to two others

    Reals splat(double x)
    Reals splat_bits(uint32_t word)  # in both halves of each lane
    Reals lone_bit(size_t place)     # the same bit of each lane, and no other
    Reals lane_numbers()
    Reals load(const double* source)
    Reals load_wholes(const uint32_t* source)  # below 2**31
    Reals load_halves(const uint32_t* high, const uint32_t* low)  # of the doubles' bits
    void store(double* target, Reals a)
    void store_pairs(double* target, Reals a, Reals b)  # a[0], b[0], a[1], b[1], ...
    Reals add(Reals a, Reals b)
    Reals subtract(Reals a, Reals b)
    Reals multiply(Reals a, Reals b)
    Reals divide(Reals a, Reals b)
    Reals larger(Reals a, Reals b)  # b where a is NaN
    Reals smaller(Reals a, Reals b)
    Reals leading_power(Reals a)  # the greatest power of two up to |a|; 0 below the normal numbers
    double first_lane(Reals a)
    double total(Reals a)  # in any order, so only for exact sums
    double greatest(Reals a)
    double least(Reals a)

    Mask is_greater(Reals a, Reals b)
    Mask is_at_most(Reals a, Reals b)
    Mask is_equal(Reals a, Reals b)
    Mask is_nan(Reals a)
    Mask has_lower_bits(Reals a, Reals b)  # as unsigned whole numbers
    Mask has_bit(Reals sets, Reals bit)  # each lane of `bit` has one bit set
    Mask first_lanes(ptrdiff_t count)
    Mask is_flagged(const uint32_t* entries)  # whether each has its top bit
    Mask both(Mask a, Mask b)
    Mask either(Mask a, Mask b)
    unsigned mask_bits(Mask mask)
    Reals choose(Mask mask, Reals yes, Reals no)
    Reals add_if(Mask mask, Reals a, Reals b)

    # Lanes from `n_lanes` on get any of the others' values, but their inputs must be valid.
    # Lane i gets the pair of doubles that the entry lists[i][at] names.
    void load_units(
        const double* units,
        const uint32_t** lists,
        size_t n_lanes,
        size_t at,
        Reals* first,
        Reals* second,
    )
    # Lane i gets the pair of rows[i]; and in the next, that at firsts[i] + offset.
    void load_rows(const double* units, const uint32_t* rows, Reals* first, Reals* second)
    void load_pairs(const char** firsts, ptrdiff_t offset, Reals* first, Reals* second)
    Reals load_fields(const char* row, const ptrdiff_t* offsets, size_t n_lanes)
    Reals load_cells(const char* first, const uint32_t* rows, ptrdiff_t stride)
    Reals load_each(const char** firsts, const ptrdiff_t* offsets)

    # Comparisons of words are for those below 2**31.
    Words splat_word(uint32_t x)
    Words load_words(const uint32_t* source)
    void store_words(uint32_t* target, Words a)
    Words add_words(Words a, Words b)
    Words subtract_words(Words a, Words b)
    Words multiply_words(Words a, Words b)
    Words and_words(Words a, Words b)
    Words shift_left(Words a, int bits)
    Words shift_right(Words a, int bits)
    Words keep_equal(Words a, Words b, Words kept)  # 0 where a and b differ
    Words larger_words(Words a, Words b)
    Words smaller_words(Words a, Words b)
    uint32_t sum_words(Words a)
    uint32_t least_word(Words a)
    uint32_t greatest_word(Words a)
    unsigned top_bits(Words a)
    unsigned greater_bits(Words a, Words b)
    unsigned equal_bits(Words a, Words b)
    unsigned count_bits(unsigned bits)
    Words choose_words(unsigned bits, Words yes, Words no)
    Words with_top_bits(Words a, unsigned bits)
    Words look_up(const uint32_t* table, size_t size, Words at)  # ignores the top bits of `at`
    Words pack_words(Words a, unsigned bits)  # those words first, in order
    Words number(unsigned bits, uint32_t clear, uint32_t set)  # two counts, from these firsts
    Words mirror(Words a)
    Words exchange(Words a, unsigned distance)  # orders each pair of words i and i ^ distance
    Words gather_items(const void* table, size_t width, Words at)  # of 1, 2 or 4 bytes
    Words load_items(const void* source, size_t width)

    Shorts splat_short(int16_t x)
    Shorts load_shorts(const int16_t* source)
    void store_shorts(int16_t* target, Shorts a)
    void store_as_shorts(int16_t* target, Reals a)  # LANES of them, cut to whole numbers
    Shorts add_shorts(Shorts a, Shorts b)
    Shorts larger_shorts(Shorts a, Shorts b)
    Shorts smaller_shorts(Shorts a, Shorts b)
    Shorts replace_short(Shorts a, Shorts old, Shorts b)  # b where a equals `old`, and else a


cdef enum:
    ALL_WORDS = (1 << WORDS) - 1
    PADDING = 64  # primitives may touch this many items past the end of an array


cdef inline Py_ssize_t lowest_bit(unsigned bits) noexcept nogil:
    return 0 if LANES == 1 else count_bits(~bits & (bits - 1))


cdef inline unsigned first_bits(Py_ssize_t count) noexcept nogil:
    """The bits of the words of a vector that are among the `count` still to come."""
    return (1 << min(count, <Py_ssize_t>WORDS)) - 1


# For formulas that are written once, for one number and for a vector.

ctypedef fused Real:
    double
    Reals


cdef inline Real like(Real _other, double x) noexcept nogil:
    if Real is double:
        return x
    else:
        return splat(x)


cdef inline Real plus(Real a, Real b) noexcept nogil:
    if Real is double:
        return a + b
    else:
        return add(a, b)


cdef inline Real minus(Real a, Real b) noexcept nogil:
    if Real is double:
        return a - b
    else:
        return subtract(a, b)


cdef inline Real times(Real a, Real b) noexcept nogil:
    if Real is double:
        return a * b
    else:
        return multiply(a, b)


cdef inline Real over(Real a, Real b) noexcept nogil:
    if Real is double:
        return a / b
    else:
        return divide(a, b)
