"""Sums a node's units in buckets of neighbouring ranks, and finds the rows of some buckets again.

Bucket j lies between the edges j and j + 1. The outermost ones also take the ranks beyond them, and
after those comes one for missing values.
"""

from libc.math cimport sqrt
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memset

from sapwood._core._simd cimport (
    WORDS, Words, add_words, and_words, choose_words, count_bits, equal_bits, first_bits,
    greater_bits, larger_words, load_words, pack_words, prefetch, shift_left, shift_right,
    smaller_words, splat_word, store_words, subtract_words,
)
from sapwood._core.ordering.planes cimport Field
from sapwood._core.ordering.ranks cimport Ranks
from sapwood._core.ordering.tally cimport add_pairs
from sapwood._core.scoring.targets cimport Targets, Word

cdef enum:
    MAX_BUCKETS = 1 << 14
    MAX_CLASSES = 32
    BLOCK_ROWS = 8192  # rows whose units stay in the cache while features take turns
    STRETCH = 256      # rows whose cells are found at once


cdef struct Buckets:  # of one feature
    uint32_t feature
    Field ranks        # from the node's first row
    uint32_t low
    int shift          # a bucket spans 2**shift ranks
    Py_ssize_t count   # without the one for missing values
    uint32_t missing
    Word* cells        # by class and bucket; all zero between uses


# Of the buckets in hand. For classes, `sums` has the weight of each on the left of each edge. For
# numbers it has the terms there, and then what each bucket's rows above the mean add to the terms
# and to the weight.
cdef struct Edges:
    Py_ssize_t n_buckets
    Py_ssize_t pitch  # from one class's sums, or cells, to the next's
    double* weights   # on the left
    double* sums


cdef inline Py_ssize_t count_buckets(
    double fineness, Py_ssize_t n_rows, Py_ssize_t n_classes
) noexcept nogil:
    """In noise the best cut leans by about the root of the rows. A bucket must hold far fewer."""
    return min(<Py_ssize_t>(fineness * sqrt(n_rows // n_classes)) + 1, <Py_ssize_t>MAX_BUCKETS)


cdef inline Words ranks_at(const Field* ranks, Py_ssize_t start) noexcept nogil:
    cdef Words words = load_words(ranks.plane + start)
    return and_words(shift_right(words, ranks.shift), splat_word(ranks.mask))


cdef inline void fill_buckets(
    const Buckets* features,
    Py_ssize_t n_features,
    const Targets* t,
    uint32_t pitch,
    uint32_t* offsets,
) noexcept nogil:
    """`offsets` has room for a block."""
    cdef Py_ssize_t first, end, start, count, i
    for first from 0 <= first < t.n_rows by BLOCK_ROWS:
        end = min(first + BLOCK_ROWS, t.n_rows)
        find_offsets(t, first, end, pitch, offsets)
        for i in range(n_features):
            for start from first <= start < end by STRETCH:
                count = min(end - start, <Py_ssize_t>STRETCH)
                add_rows(features[i], t, start, count, offsets + start - first)


cdef inline void find_offsets(
    const Targets* t, Py_ssize_t first, Py_ssize_t end, uint32_t pitch, uint32_t* offsets
) noexcept nogil:
    """Where each row's class has its cells. A number's class is whether it is above the mean."""
    cdef const Word* units = t.units + 2 * first
    cdef const uint32_t* classes = t.classes
    cdef double mean = t.outputs[0].sum / t.weight
    cdef Py_ssize_t i
    if t.n_labels:
        for i in range(end - first):
            offsets[i] = classes[first + i] * pitch
    else:
        for i in range(end - first):
            offsets[i] = (units[2 * i + 1].real > mean * units[2 * i].real) * pitch


cdef inline void add_rows(
    Buckets b, const Targets* t, Py_ssize_t start, Py_ssize_t count, const uint32_t* offsets
) noexcept nogil:
    cdef uint32_t places[STRETCH]
    cdef const int64_t* weights
    cdef Words ranks, buckets, low = splat_word(b.low)
    cdef Py_ssize_t i
    for i from 0 <= i < count by WORDS:
        prefetch(b.ranks.plane + start + i + 2 * STRETCH)
        ranks = ranks_at(&b.ranks, start + i)
        buckets = shift_right(subtract_words(larger_words(ranks, low), low), b.shift)
        buckets = choose_words(
            equal_bits(ranks, splat_word(b.missing)),
            splat_word(b.count),
            smaller_words(buckets, splat_word(b.count - 1)),
        )
        buckets = add_words(buckets, load_words(offsets + i))
        store_words(places + i, shift_left(buckets, not t.n_labels))  # a number's cell is a pair
    if t.n_labels:
        weights = t.whole_weights + start
        for i in range(count):
            b.cells[places[i]].whole += weights[i]
    else:
        add_pairs(b.cells, places, t.units + 2 * start, count)


cdef inline void find_edges(Edges* e, const Buckets* b, const Targets* t) noexcept nogil:
    """The cells are used up."""
    e.n_buckets = b.count + 1
    if t.n_labels:
        add_up_classes(e, b.cells, t.n_classes)
    else:
        add_up_numbers(e, b.cells, b.cells + 2 * e.pitch)


cdef inline void add_up_classes(Edges* e, Word* cells, Py_ssize_t n_classes) noexcept nogil:
    cdef double* weights = e.weights
    cdef double* sums = e.sums
    cdef int64_t sum
    cdef Py_ssize_t j, count = e.n_buckets
    memset(weights, 0, (count + 1) * sizeof(double))
    for _ in range(n_classes):
        sum = 0
        for j in range(count + 1):
            sum, cells[j].whole = sum + cells[j].whole, sum
        for j in range(count + 1):
            sums[j], cells[j].whole = cells[j].whole, 0
            weights[j] += sums[j]
        cells, sums = cells + e.pitch, sums + e.pitch


cdef inline void add_up_numbers(Edges* e, Word* below, Word* above) noexcept nogil:
    cdef double* weights = e.weights
    cdef double* sums = e.sums
    cdef double weight = 0, sum = 0
    cdef Py_ssize_t j, count = e.n_buckets
    for j in range(count + 1):
        weights[j], sums[j] = weight, sum
        sums[e.pitch + j], sums[2 * e.pitch + j] = above[2 * j + 1].real, above[2 * j].real
        weight += below[2 * j].real + above[2 * j].real
        sum += below[2 * j + 1].real + above[2 * j + 1].real
    memset(below, 0, 2 * count * sizeof(Word))
    memset(above, 0, 2 * count * sizeof(Word))


cdef inline void send_missing_left(Edges* e, const Targets* t) noexcept nogil:
    """Empty the last bucket onto the left of every edge."""
    cdef Py_ssize_t c
    e.n_buckets -= 1
    add_last(e.weights, e.n_buckets)
    for c in range(t.n_classes if t.n_labels else 1):
        add_last(e.sums + c * e.pitch, e.n_buckets)


cdef inline void add_last(double* sums, Py_ssize_t count) noexcept nogil:
    cdef double last = sums[count + 1] - sums[count]
    cdef Py_ssize_t j
    for j in range(count + 1):
        sums[j] += last


cdef inline uint32_t rank_at_edge(const Buckets* b, Py_ssize_t edge) noexcept nogil:
    """The ranks on the edge's left are those below this."""
    if edge >= b.count:
        return b.missing + edge - b.count
    return b.low + (edge << b.shift) if edge else 0


cdef inline Py_ssize_t pick_rows(
    Field field, Py_ssize_t n_rows, uint32_t low, uint32_t end, Ranks* r
) noexcept nogil:
    """Collect the ranks in a range, but not their span, and return how many are lower."""
    cdef uint32_t* ranks = r.ranks
    cdef uint32_t* found = r.found
    cdef Py_ssize_t i, n_lower = 0, count = 0
    cdef Words block, steps = load_words(r.identity)
    cdef unsigned live, is_lower, is_in
    for i from 0 <= i < n_rows by WORDS:
        block, live = ranks_at(&field, i), first_bits(n_rows - i)
        is_lower = live & greater_bits(splat_word(low), block)
        is_in = live & greater_bits(splat_word(end), block) ^ is_lower
        store_words(ranks + count, pack_words(block, is_in))
        store_words(found + count, pack_words(add_words(steps, splat_word(i)), is_in))
        n_lower, count = n_lower + count_bits(is_lower), count + count_bits(is_in)
    r.indices, r.count, r.hole_rows = found, count, 0
    return n_lower


cdef inline Py_ssize_t count_rank(Field field, Py_ssize_t n_rows, uint32_t rank) noexcept nogil:
    cdef Py_ssize_t i, count = 0
    for i from 0 <= i < n_rows by WORDS:
        count += count_bits(
            first_bits(n_rows - i) & equal_bits(ranks_at(&field, i), splat_word(rank))
        )
    return count
