"""The vector primitives of _simd.h. Each build has its own LANES and WORDS."""

from libc.stdint cimport uint32_t


cdef extern from "_simd.h" nogil:
    enum:
        LANES
        WORDS
    const uint32_t TOP_BIT
    const uint32_t LOW_BITS

    ctypedef struct Reals:
        pass
    ctypedef struct Words:
        pass

    void prepare_primitives()  # call once, before any other

    Reals splat(double x)
    Reals load(const double* source)
    void store(double* target, Reals a)
    void store_pairs(double* target, Reals a, Reals b)  # a[0], b[0], a[1], b[1], ...
    Reals add(Reals a, Reals b)
    Reals subtract(Reals a, Reals b)
    Reals multiply(Reals a, Reals b)
    Reals divide(Reals a, Reals b)
    Reals larger(Reals a, Reals b)
    Reals if_greater(Reals a, Reals b, Reals yes, Reals no)
    double total(Reals a)  # in any order, so only for exact sums

    # Lane i reads the entry lists[i][at]: the pair of doubles that it names, or its top bit.
    void load_units(
        const double* units, const uint32_t** lists, size_t at, Reals* first, Reals* second
    )
    Reals if_flagged(const uint32_t** lists, size_t at, Reals yes, Reals no)

    Words splat_word(uint32_t x)
    Words load_words(const uint32_t* source)
    void store_words(uint32_t* target, Words a)
    unsigned top_bits(Words a)
    unsigned count_bits(unsigned bits)
    Words look_up(const uint32_t* table, size_t size, Words at)  # ignores the top bits of `at`
    Words pack(Words a, unsigned chosen, unsigned flagged)  # chosen words first, with new top bits
    Words count_greater(Words counts, Words a, Words b)  # counts + (a > b), for words below 2**31


cdef enum:
    PADDING = 32  # primitives may touch this many items past the end of an array
