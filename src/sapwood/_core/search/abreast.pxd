"""Tries many features of a small node abreast, one in each word of a vector, under gini.

One feature at a time, such a node would spend more on starting and ending loops than inside them.
Here one sorting network orders all the features, and one sweep moves their rows to the right side,
from the top down. A row of rank 0 is always on the left, so it is left out: in a table of counts
or flags, most are.

A row's key holds its rank above its tag, which is its weight above its class.
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t

from sapwood._core._bud cimport BY_RANK
from sapwood._core._math cimport bit_length
from sapwood._core._node cimport GOES_RIGHT
from sapwood._core._presort cimport Column
from sapwood._core._simd cimport (
    LANES, WORDS, Mask, Reals, Words, add_words, and_words, choose, choose_words, count_bits,
    first_bits, gather_items, greater_bits, greatest_word, is_equal, is_greater, keep_equal, larger,
    load_wholes, load_words, look_up, multiply_words, pack_words, shift_left, shift_right, splat,
    splat_word, store, store_words, subtract, subtract_words,
)
from sapwood._core.ordering.sort_ranks cimport Abreast, merge_vectors
from sapwood._core.scoring.criteria cimport purity, separation
from sapwood._core.scoring.targets cimport GINI, SQUARES, Targets
from sapwood._core.search.contest cimport Contest, is_free, leading_lane, mark_constant, takes_lead

cdef enum:
    MAX_ABREAST_ROWS = 512
    PITCH = MAX_ABREAST_ROWS + 16  # with room for a vector at the end
    BLOCK = PITCH * WORDS
    WEIGHT_BITS = 15  # of the node, so that its square fits a word


cdef struct Group:  # features that wait for the others
    uint32_t features[WORDS]
    uint32_t starts[WORDS]  # of their keys in `picked`
    uint32_t counts[WORDS]


cdef struct Block:
    # A vector for each place in the order, after one that stands for rank 0.
    uint32_t keys[BLOCK]
    uint32_t right_weight[BLOCK]  # with the rows from this place up on the right, like the next two
    uint32_t right_terms[BLOCK]   # with two classes, the weight of the second
    uint32_t left_terms[BLOCK]

    uint32_t rows[PITCH]
    uint32_t tags[PITCH]
    uint32_t picked[2 * BLOCK]
    Group groups[2]  # a group is as slow as its longest member, so the short ones keep together
    Py_ssize_t n_waiting[2]
    Py_ssize_t n_picked
    int class_bits
    int tag_bits


cdef inline bint open_block(Block* b, const Targets* t) noexcept nogil:
    """Return whether the node can be tried abreast."""
    cdef Py_ssize_t i, n = t.n_rows
    cdef uint32_t all_bits = 0
    if not (t.kind == GINI and t.tags != NULL and t.weight < 1 << WEIGHT_BITS):
        return False
    b.n_waiting[0] = b.n_waiting[1] = b.n_picked = 0
    b.class_bits = bit_length(t.n_classes - 1)
    for i in range(n):
        b.rows[i], b.tags[i] = t.rows[i], t.whole_weights[i] << b.class_bits | t.classes[i]
        all_bits |= b.tags[i]
    store_words(b.rows + n, splat_word(t.rows[0]))
    b.tag_bits = bit_length(all_bits)
    return True


cdef inline bint fits_block(const Block* b, Contest* c, uint32_t feature) noexcept nogil:
    cdef const Column* column = &c.columns[feature]
    return (
        not (column.has_levels or column.has_missing)
        and is_free(c, feature)
        and column.missing >> 31 - b.tag_bits == 0
    )


cdef inline void add_feature(Block* b, Contest* c, uint32_t feature) noexcept nogil:
    cdef const void* table = c.columns[feature].ranks
    cdef size_t width = c.columns[feature].width
    cdef Py_ssize_t i, count = 0, n_rows = c.node.count
    cdef int tag_bits = b.tag_bits
    cdef Words keys
    cdef unsigned kept
    if b.n_picked + n_rows + WORDS > 2 * BLOCK:
        close_block(b, c)
    cdef uint32_t* picked = b.picked + b.n_picked
    for i from 0 <= i < n_rows by WORDS:
        keys = gather_items(table, width, load_words(b.rows + i))
        kept = first_bits(n_rows - i) & greater_bits(keys, splat_word(0))
        keys = add_words(shift_left(keys, tag_bits), load_words(b.tags + i))
        store_words(picked + count, pack_words(keys, kept))
        count += count_bits(kept)
    if count == 0:
        mark_constant(c, feature)
        return
    cdef Py_ssize_t is_long = 4 * count > n_rows, lane = b.n_waiting[is_long]
    cdef Group* group = &b.groups[is_long]
    group.features[lane], group.starts[lane], group.counts[lane] = feature, b.n_picked, count
    b.n_waiting[is_long], b.n_picked = lane + 1, b.n_picked + count
    if lane + 1 == WORDS:
        try_group(b, c, is_long)


cdef inline void close_block(Block* b, Contest* c) noexcept nogil:
    """Try the features that are still waiting."""
    cdef Py_ssize_t which
    for which in range(2):
        if b.n_waiting[which]:
            try_group(b, c, which)
    b.n_picked = 0


cdef inline void try_group(Block* b, Contest* c, Py_ssize_t which) noexcept nogil:
    cdef const Group* group = &b.groups[which]
    cdef Py_ssize_t i, n_lanes = b.n_waiting[which]
    cdef Words zero = splat_word(0), keys
    cdef Words counts = choose_words(first_bits(n_lanes), load_words(group.counts), zero)
    cdef Words starts = choose_words(first_bits(n_lanes), load_words(group.starts), zero)
    cdef Py_ssize_t longest = greatest_word(counts)
    cdef unsigned live
    store_words(b.keys, zero)
    for i in range(longest):
        live = greater_bits(counts, splat_word(i))
        keys = gather_items(b.picked, 4, choose_words(live, add_words(starts, splat_word(i)), zero))
        store_words(b.keys + (1 + i) * WORDS, choose_words(live, keys, zero))
    merge_vectors(<Abreast*>NULL, b.keys + WORDS, longest * WORDS)
    sum_right_sides(b, &c.targets, longest * WORDS)
    for i from 0 <= i < n_lanes by LANES:
        offer_lanes(b, c, group, i, min(n_lanes - i, <Py_ssize_t>LANES), longest)
    b.n_waiting[which] = 0


cdef inline void sum_right_sides(Block* b, const Targets* t, Py_ssize_t top) noexcept nogil:
    """Set the sums of every cut, and leave only the ranks in `keys`."""
    cdef uint32_t* weights = b.right_weight  # for now, as are the next two
    cdef uint32_t* classes = b.left_terms
    cdef uint32_t* above = b.right_terms     # the weight of the rows above that have the same class
    cdef uint32_t totals[PITCH + 2 * WORDS]
    cdef Py_ssize_t i, c, n_classes = t.n_classes
    cdef int class_bits = b.class_bits, tag_bits = b.tag_bits
    cdef bint has_two = t.scorer == SQUARES
    cdef Words key, weight, growth, total, first, second, zero = splat_word(0)
    for i from WORDS <= i <= top by WORDS:
        key = load_words(b.keys + i)
        store_words(
            weights + i, shift_right(and_words(key, splat_word((1u << tag_bits) - 1)), class_bits)
        )
        store_words(classes + i, and_words(key, splat_word((1u << class_bits) - 1)))
        store_words(above + i, zero)
        store_words(b.keys + i, shift_right(key, tag_bits))
    for c in range(n_classes):
        totals[c] = 2 * t.totals[c]
    for c from 0 <= c < (0 if has_two else n_classes) by 2:
        first = second = zero
        for i from top >= i >= WORDS by WORDS:
            key, weight = load_words(classes + i), load_words(weights + i)
            total = add_words(
                keep_equal(key, splat_word(c), first), keep_equal(key, splat_word(c + 1), second)
            )
            store_words(above + i, add_words(load_words(above + i), total))
            first = add_words(first, keep_equal(key, splat_word(c), weight))
            second = add_words(second, keep_equal(key, splat_word(c + 1), weight))

    cdef Words right_weight = zero, right_terms = zero, left_terms = splat_word(t.terms)
    for i from top >= i >= WORDS by WORDS:
        weight, growth = load_words(weights + i), load_words(classes + i)
        if not has_two:  # as in count_left
            total = look_up(totals, n_classes, growth)
            growth = add_words(shift_left(load_words(above + i), 1), weight)
            left_terms = add_words(
                left_terms, multiply_words(weight, subtract_words(growth, total))
            )
        right_weight = add_words(right_weight, weight)
        right_terms = add_words(right_terms, multiply_words(weight, growth))
        store_words(b.right_weight + i, right_weight)
        store_words(b.right_terms + i, right_terms)
        store_words(b.left_terms + i, left_terms)


cdef inline void offer_lanes(
    Block* b,
    Contest* c,
    const Group* group,
    Py_ssize_t first,
    Py_ssize_t n_lanes,
    Py_ssize_t longest,
) noexcept nogil:
    """Scores are symmetric in the two sides, so here the right one plays the left."""
    cdef const Targets* t = &c.targets
    cdef double scores[LANES]
    cdef double places[LANES]
    cdef Reals weight = splat(t.weight), node_purity = splat(t.terms / t.weight)
    cdef Reals right_weight, right_terms, score, best = splat(-INFINITY), best_place = splat(0)
    cdef Py_ssize_t place, i
    cdef Mask is_tied
    for place in range(max(longest + 1 - (t.n_rows - c.min_rows), 1), longest + 2 - c.min_rows):
        i = place * WORDS + first
        right_weight, right_terms = load_wholes(b.right_weight + i), load_wholes(b.right_terms + i)
        if t.scorer == SQUARES:
            score = separation(right_weight, right_terms, weight, splat(t.outputs[0].sum))
        else:
            score = purity(right_weight, right_terms, load_wholes(b.left_terms + i), weight)
            score = subtract(score, node_purity)
        is_tied = is_equal(load_wholes(b.keys + i), load_wholes(b.keys + i - WORDS))
        score = choose(is_tied, splat(-INFINITY), score)
        best_place = choose(is_greater(score, best), splat(place), best_place)
        best = larger(score, best)
    store(scores, best)
    store(places, best_place)
    cdef Py_ssize_t lane = leading_lane(c, best, group.features + first, n_lanes)
    if takes_lead(c, group.features[first + lane], scores[lane], scores[lane]):
        i = <Py_ssize_t>places[lane] * WORDS + first + lane
        c.split.basis, c.split.low, c.split.high = BY_RANK, b.keys[i - WORDS], b.keys[i]
        c.split.missing, c.split.notes = GOES_RIGHT, 0
