"""A node's rows, rounded so that every sum is exact, and the values that they give."""

from collections import Counter
from math import ldexp
from typing import NamedTuple

from reference.arithmetic import snap, top


class Row(NamedTuple):
    x: list
    y: list  # numbers or labels, one an output
    weight: float
    w: int = 0  # the weight on the node's grid
    q: list = ()  # each output's target on the node's grid
    t: list = ()  # w times q, on the grid


def weight_of(rows):
    return sum(row.w for row in rows)


def total_of(rows, output):
    return sum(row.t[output] for row in rows)


def label_weights(rows):
    weights = Counter()
    for row in rows:
        for label in row.y:
            weights[label] += row.w
    return weights


def split_at_median(rows, output):
    """The rows before the one at which the running weight reaches half, and that row."""
    rows = sorted(rows, key=lambda row: (row.y[output], row.w))
    running, whole = 0, weight_of(rows)
    for i, row in enumerate(rows):
        running += row.w
        if 2 * running >= whole:
            return rows[:i], row


def median_of(rows, value):
    """The mean of the lowest and highest values that minimise the weighted absolute error."""

    def is_median(m):
        under = weight_of(row for row in rows if value(row) < m)
        over = weight_of(row for row in rows if value(row) > m)
        return 2 * max(under, over) <= weight_of(rows)

    medians = list(filter(is_median, map(value, rows)))
    return (min(medians) + max(medians)) / 2


class Grid:
    def __init__(self, rows, counted, classify):
        self.counted, self.classify = counted, classify
        self.n, self.K = len(rows), len(rows[0].y)
        self.b = 0
        if not counted:
            a = 50 - top(self.n) - top(max(row.weight for row in rows))
            self.b = a + 50 - top(sum(round(ldexp(row.weight, a)) for row in rows) + self.n)
        self.rows = [row._replace(w=max(1, round(ldexp(row.weight, self.b)))) for row in rows]
        self.W = weight_of(self.rows)
        self.weight = ldexp(self.W, -self.b) if self.n > 1 else rows[0].weight
        self.least = [min(row.y[o] for row in rows) for o in range(self.K)]
        self.greatest = [max(row.y[o] for row in rows) for o in range(self.K)]
        self.varying = [o for o in range(self.K) if self.least[o] < self.greatest[o]]
        if classify:
            self.shares = {c: x / self.W for c, x in sorted(label_weights(self.rows).items())}
            self.two_classes = self.K == 1 and len(self.shares) == 2
            self.E, self.r = [0], [1.0]
            second = self.greatest[0]
            self.rows = [row._replace(t=[float(row.w * (row.y[0] == second))]) for row in self.rows]
        else:
            self.round_targets()

    def round_targets(self):
        self.E = [
            max(top(hi - lo), -1000) for lo, hi in zip(self.least, self.greatest, strict=True)
        ]
        self.greatest_E = max((self.E[o] for o in self.varying), default=0)
        self.r = {o: ldexp(1, self.E[o] - self.greatest_E) for o in self.varying}
        self.g = top(self.W) - 51
        self.v = max(self.g, -44) if self.counted else -44
        for i, row in enumerate(self.rows):
            q = [snap(self.u(row, o), self.v) for o in range(self.K)]
            self.rows[i] = row._replace(q=q, t=[snap(row.w * each, self.g) for each in q])

    def u(self, row, output):
        return ldexp(row.y[output] - self.least[output], -self.E[output])

    def P(self, value):
        """The weighted sum of a value between 0 and 1."""
        S = R = 0.0
        for row in self.rows:
            q = snap(value(row), self.v)
            rest = snap(ldexp(value(row) - q, -self.v), self.g if self.counted else -51)
            S, R = S + snap(row.w * q, self.g), R + snap(row.w * rest, self.g)
        return S + ldexp(R, self.v)

    def mean(self, o):
        above = ldexp(self.P(lambda row: self.u(row, o)), self.E[o])
        mean = (self.least[o] * self.W + above) / self.W
        return min(max(mean, self.least[o]), self.greatest[o])

    def median(self, o):
        return median_of(self.rows, lambda row: row.y[o])
