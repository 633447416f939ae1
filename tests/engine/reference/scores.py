"""The criteria: each scores a division of one node's rows. Capitals are the page's symbols."""

from math import floor, ldexp

from reference.arithmetic import log2, snap, top
from reference.grids import label_weights, median_of, split_at_median, total_of, weight_of

LN_2 = 0.6931471805599453


def in_order(terms):
    """A sum that rounds after each term, as the built-in one need not."""
    total = 0.0
    for term in terms:
        total += term
    return total


def square(x):
    return x * x


class Criterion:
    """`score` gives None for a cut that is not allowed."""

    per_unit = 1  # a score is the fall in impurity, times W, times this
    scale = 1  # what an impurity of 1 stands for

    def side_value(self, rows):
        grid = self.grid
        least = 0 if grid.classify else grid.least[0]
        return least + ldexp(total_of(rows, 0) / weight_of(rows), grid.E[0])

    def noise(self):
        """The unit and D of the allowance for chance."""
        return self.impurity(), 0


class SquaredError(Criterion):
    def __init__(self, grid, root):
        self.grid, self.per_unit = grid, grid.W
        self.scale = ldexp(1, 2 * grid.greatest_E)

    def score(self, left, right):
        WL, WR = float(weight_of(left)), float(weight_of(right))

        def term(o, r):
            d = total_of(left, o) * WR - total_of(right, o) * WL
            return r * (r * (d * d / (WL * WR)))

        return in_order(term(o, self.grid.r[o]) for o in self.grid.varying)

    def impurity(self):
        grid = self.grid

        def term(o):
            mean = grid.P(lambda row: grid.u(row, o)) / grid.W
            variance = grid.P(lambda row: square(grid.u(row, o) - mean)) / grid.W
            return variance * grid.r[o] * grid.r[o]

        return in_order(map(term, grid.varying))


class Poisson(Criterion):
    def __init__(self, grid, root):
        self.grid, self.scale = grid, ldexp(1, grid.greatest_E)

    def score(self, left, right):
        grid, score = self.grid, 0.0
        WL, WR = weight_of(left), weight_of(right)
        for output in grid.varying:
            o = ldexp(grid.least[output], -grid.E[output])
            M = total_of(grid.rows, output) / grid.W + o
            YL, YR = total_of(left, output) + o * WL, total_of(right, output) + o * WR
            if min(YL, YR) < 1e-200:
                return None
            score += grid.r[output] * (LN_2 * (YL * log2(YL / (WL * M)) + YR * log2(YR / (WR * M))))
        return score

    def half_deviance(self, output):
        grid = self.grid
        o = ldexp(grid.least[output], -grid.E[output])
        mean = grid.P(lambda row: grid.u(row, output)) / grid.W + o

        def loss(row):
            y = grid.u(row, output) + o
            return max(0.0, y * LN_2 * log2(max(y / mean, 1e-300)) - (y - mean))

        e = top(max(1e-300, *map(loss, grid.rows)))
        return ldexp(grid.P(lambda row: ldexp(loss(row), -e)), e) / grid.W

    def impurity(self):
        return in_order(self.half_deviance(o) * self.grid.r[o] for o in self.grid.varying)


class AbsoluteError(Criterion):
    def __init__(self, grid, root):
        self.grid, self.scale = grid, ldexp(1, grid.greatest_E)

    def deviation(self, rows, o):
        before, middle = split_at_median(rows, o)
        spare = weight_of(rows) - 2 * weight_of(before)
        return (total_of(rows, o) - 2 * total_of(before, o)) - spare * middle.q[o]

    def score(self, left, right):
        grid, D = self.grid, self.deviation
        return in_order(
            grid.r[o] * (D(grid.rows, o) / grid.W * grid.W - (D(left, o) + D(right, o)))
            for o in grid.varying
        )

    def impurity(self):
        grid = self.grid
        return in_order(grid.r[o] * (self.deviation(grid.rows, o) / grid.W) for o in grid.varying)

    def noise(self):
        return 0.75 * self.impurity(), 0

    def side_value(self, rows):
        return self.grid.least[0] + ldexp(median_of(rows, lambda row: row.q[0]), self.grid.E[0])


class OfClasses(Criterion):
    def A(self, rows):
        return sum(self.T(x) for x in label_weights(rows).values())

    def Q(self):
        return in_order(p * p for p in self.grid.shares.values())


class Gini(OfClasses):
    def __init__(self, grid, root):
        self.grid, self.c = grid, max(0, 2 * top(grid.W) + top(grid.K - 1) - 62)
        self.per_unit = ldexp(1, -self.c)

    def T(self, x):
        return floor(ldexp(float(x) * x, -self.c)) if self.c else x * x

    def score(self, left, right):
        grid, WL, WR = self.grid, float(weight_of(left)), float(weight_of(right))
        AL, AR, A = (float(self.A(rows)) for rows in (left, right, grid.rows))
        return (AL * WR + AR * WL) / (WL * WR) - A / grid.W

    def multiway_score(self, branches):
        grid = self.grid
        score = in_order(float(self.A(rows)) / weight_of(rows) for rows in branches if rows)
        return snap(score - float(self.A(grid.rows)) / grid.W, top(ldexp(grid.W, -self.c)) - 40)

    def impurity(self):
        return in_order(p * (1 - p) for p in self.grid.shares.values())

    def noise(self):
        p = max(self.grid.shares.values())
        if self.grid.K > 1 or p >= 0.999:
            return self.impurity(), 0
        unit = p * (1 - p) + (self.Q() - p * p) * p / (1 - p)
        return unit, self.impurity() / unit - 1


class TwoClassGini(Gini):
    """Scored as the squared error of being in the second class."""

    def __init__(self, grid, root):
        self.grid, self.per_unit = grid, grid.W / 2

    score = SquaredError.score
    noise = Criterion.noise


class Entropy(OfClasses):
    def __init__(self, grid, root):
        self.grid = grid
        self.k = (min(57 - top(root.W), 47) if grid.counted else 5) - top(grid.K - 1)
        self.per_unit = ldexp(1, self.k)

    def T(self, x):
        if self.grid.counted:
            return x * floor(ldexp(log2(x), self.k) + 0.5)
        return floor(x * ldexp(log2(x), self.k))

    def split_information(self, branches):
        return self.T(self.grid.W) - sum(self.T(weight_of(rows)) for rows in branches if rows)

    def multiway_score(self, branches):
        terms = sum(map(self.A, branches)) - self.A(self.grid.rows)
        return float(terms + self.grid.K * self.split_information(branches))

    def score(self, left, right):
        return self.multiway_score([left, right])

    def impurity(self):
        return in_order(-p * log2(p) for p in self.grid.shares.values())

    def noise(self):
        return self.grid.K, self.grid.K / self.Q() - 2


def criterion_for(name, grid, root, multiway):
    if name == "gini" and grid.two_classes and not multiway:
        return TwoClassGini(grid, root)
    return {
        "squared_error": SquaredError,
        "poisson": Poisson,
        "absolute_error": AbsoluteError,
        "gini": Gini,
        "entropy": Entropy,
        "gain_ratio": Entropy,
    }[name](grid, root)
