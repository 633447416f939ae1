"""The randomness of a forest: each tree's seed and bootstrap."""

import numpy as np

from libc.stdint cimport int32_t

from sapwood._core._memory cimport address_of

cdef object zeros = np.zeros, int32 = np.dtype(np.int32)


def tree_seed(uint64_t forest_seed, uint64_t index):
    """The 64-bit seed of a forest's tree."""
    return draw(forest_seed, TREE_SEED, index)


def draw_counts(uint64_t seed, uint32_t n_rows, int32_t n_draws):
    """The bootstrap of the tree with this seed: how often each row is drawn."""
    if n_rows == 0:
        raise ValueError("A bootstrap needs at least one row.")
    result = zeros(n_rows, int32)
    cdef int32_t* counts = <int32_t*>address_of(result)
    cdef int32_t index
    with nogil:
        for index in range(n_draws):
            counts[below(draw(seed, BOOTSTRAP_ROW, index), n_rows)] += 1
    return result
