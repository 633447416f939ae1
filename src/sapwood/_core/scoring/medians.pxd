"""Weighted medians and absolute errors of the two sides of a cut, in log n steps each.

A binary tree over the node's rows, in the order of their targets, sums the weights and weighted
targets of the left side. Cell 1 is its root, and cell c has the children 2c and 2c + 1. The right
side's tree is that of all rows less the left's.
"""

from libc.stdint cimport int64_t
from libc.string cimport memset

from sapwood._core._math cimport bit_length, power_of_two
from sapwood._core.scoring.keyed cimport Keyed, sort_keyed
from sapwood._core.scoring.targets cimport Cell, Medians, Targets


cdef struct Middle:
    Py_ssize_t place  # the first at which a side's running weight reaches the goal
    Cell before       # the side's sums before that place


cdef inline void measure_medians(Targets* t, Py_ssize_t k, double grid) noexcept nogil:
    """Set output k's value and impurity, from its units and its plane of scaled targets."""
    cdef Medians* m = &t.medians
    cdef Py_ssize_t i, place, n = t.n_rows
    m.size = <Py_ssize_t>1 << bit_length(n - 1)
    m.sum_scale = power_of_two(51 - bit_length(<int64_t>t.weight))
    cdef Cell* cells = m.all + 2 * k * m.size
    cdef Keyed* keyed = m.keyed
    for i in range(n):
        keyed[i] = Keyed(t.weights[i], i)
    if not t.counted:  # terms are rounded, so equal targets need an order of their own
        sort_keyed(keyed, n)
    for i in range(n):
        keyed[i].key = t.row_units[t.rows[keyed[i].index] * (1 + t.n_outputs) + 1 + k].real
    sort_keyed(keyed, n)

    memset(cells, 0, 2 * m.size * sizeof(Cell))
    for place in range(n):
        i = keyed[place].index
        m.places[k * m.size + i] = place
        m.targets[k * m.size + place] = (t.plane[i] + grid) - grid
        add_row(t, k, cells, i)

    cdef Middle low = find_middle(m, cells, NULL, (cells[1].weight + 1) // 2)
    cdef Middle high = find_middle(m, cells, NULL, cells[1].weight // 2 + 1)
    t.values[k] = (keyed[low.place].key + keyed[high.place].key) / 2
    t.outputs[k].impurity = absolute_error(t, k, cells, NULL) / t.weight


cdef inline void add_row(const Targets* t, Py_ssize_t k, Cell* cells, size_t row) noexcept nogil:
    cdef const double* unit = <const double*>t.units + k * t.stretch + 2 * row
    cdef int64_t weight = <int64_t>unit[0], term = <int64_t>(unit[1] * t.medians.sum_scale)
    cdef size_t cell = t.medians.size + t.medians.places[k * t.medians.size + row]
    while cell:
        cells[cell].weight += weight
        cells[cell].sum += term
        cell >>= 1


cdef inline Cell cell_of(const Cell* cells, const Cell* less, Py_ssize_t index) noexcept nogil:
    if less == NULL:
        return cells[index]
    return Cell(cells[index].weight - less[index].weight, cells[index].sum - less[index].sum)


cdef inline Middle find_middle(
    const Medians* m, const Cell* cells, const Cell* less, int64_t goal
) noexcept nogil:
    """Descend the tree `cells`, minus `less` unless that is NULL."""
    cdef Cell child, before = Cell(0, 0)
    cdef Py_ssize_t cell = 1
    cdef int64_t falls_short
    while cell < m.size:
        child = cell_of(cells, less, 2 * cell)
        falls_short = -<int64_t>(before.weight + child.weight < goal)
        cell = 2 * cell - falls_short
        before.weight += child.weight & falls_short
        before.sum += child.sum & falls_short
    return Middle(cell - m.size, before)


cdef inline double absolute_error(
    const Targets* t, Py_ssize_t k, const Cell* cells, const Cell* less
) noexcept nogil:
    """A side's weighted distance from its median: the sum above it less the sum below it."""
    cdef const Medians* m = &t.medians
    cdef Cell side = cell_of(cells, less, 1)
    cdef Middle middle = find_middle(m, cells, less, (side.weight + 1) // 2)
    return (
        (side.sum - 2 * middle.before.sum) / m.sum_scale
        - (side.weight - 2 * middle.before.weight) * m.targets[k * m.size + middle.place]
    )


cdef inline double median(const Medians* m, const Cell* cells, const Cell* less) noexcept nogil:
    """A side's median scaled target, where there is one output."""
    cdef int64_t weight = cell_of(cells, less, 1).weight
    cdef Middle low = find_middle(m, cells, less, (weight + 1) // 2)
    cdef Middle high = find_middle(m, cells, less, weight // 2 + 1)
    return (m.targets[low.place] + m.targets[high.place]) / 2
