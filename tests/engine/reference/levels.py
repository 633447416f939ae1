"""The orders in which a category's levels are cut, and the allowance for chance.

`groups` holds the rows of each level in the node, in code order, with the missing ones last.
"""

from collections import Counter
from math import ldexp, pi, sqrt, trunc

from reference.arithmetic import LEVEL, draw, top
from reference.grids import total_of, weight_of
from reference.scores import in_order


def level_keys(grid, groups):
    """One list of keys for each order to be tried."""
    if grid.classify and not grid.two_classes:
        return [principal_keys(grid, groups)]
    return [[total_of(rows, o) / weight_of(rows) for rows in groups] for o in range(grid.K)]


def principal_keys(grid, groups):
    axis = {label: draw(0, LEVEL, label) % 1024 for label in grid.shares}

    def key(rows):
        along = sum(row.w * (sum(axis[label] for label in row.y) // grid.K) for row in rows)
        return float(along) / weight_of(rows)

    for _ in range(4 if len(groups) > 2 else 0):
        mean = in_order(key(rows) * weight_of(rows) for rows in groups) / grid.W
        F = max(abs(key(rows) - mean) for rows in groups)
        if F == 0:
            break
        P = Counter()
        for rows in groups:
            pull = trunc((key(rows) - mean) / F * 1024)
            for row in rows:
                for label in row.y:
                    P[label] += row.w * pull
        greatest = max(1, *map(abs, P.values()))
        axis = {label: trunc(float(P[label]) / float(greatest) * 1024) for label in axis}
    return [key(rows) for rows in groups]


def allowance(criterion, k):
    grid, (unit, D), f = criterion.grid, criterion.noise(), k - 2
    shift = max(0, top(grid.W) - 31)
    squares = max(1, sum((row.w >> shift) ** 2 for row in grid.rows))
    N = float(grid.W) * grid.W / ldexp(squares, 2 * shift)
    per_degree = unit * grid.W * criterion.per_unit / N
    return per_degree * (2 / pi + (1 - 2 / pi) * (k / grid.n)) * (f + 2 * sqrt(f * max(D, 0)))
