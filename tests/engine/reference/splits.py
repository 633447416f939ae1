"""One node's search: every candidate is scored afresh, and the first of the best wins."""

import sys
from math import inf, isnan, ldexp
from operator import attrgetter
from typing import NamedTuple

from reference.arithmetic import FEATURE, LEVEL, RANDOM_SPLIT, TIE, below, draw, fraction
from reference.grids import weight_of
from reference.levels import allowance, level_keys
from reference.scores import criterion_for, in_order

MISSING = -1  # as a level's code


class Split(NamedTuple):
    test: dict  # the node's fields that say where a row goes
    branches: list
    score: float
    merit: float


def first_best(splits, field):
    return max(filter(None, splits), key=attrgetter(field), default=None)


def midpoint(low, high):
    middle = low / 2 + high / 2
    return middle if low <= middle < high else low


class Search:
    def __init__(self, task, grid, root, seed, bounds):
        self.task, self.grid, self.seed, self.bounds = task, grid, seed, bounds
        self.criterion = criterion_for(task.criterion, grid, root, task.splitter == "multiway")
        self.least_weight = ldexp(task.min_weight_fraction_leaf * root.weight, grid.b)

    def best_split(self):
        task, splits, best = self.task, [], None
        features = list(range(task.n_features))
        for i in range(task.n_features):
            j = i + below(draw(self.seed, FEATURE, i), task.n_features - i)
            features[i], features[j] = features[j], features[i]
            if split := self.best_of(features[i]):
                splits.append(split)
                best = self.winner(splits)
            if i + 1 >= task.max_features and best and best.merit >= min(best.score, 0):
                break
        return best

    def winner(self, splits):
        def priority(split):
            feature = split.test["feature"]
            return feature if self.task.column_order else draw(self.seed, TIE, feature)

        splits = sorted(splits, key=priority)
        if self.task.criterion == "gain_ratio":
            scores = [split.score for split in splits]
            enough = min(in_order(scores) / len(scores) * (1 - 1e-12), max(scores))
            splits = [split for split in splits if split.score >= enough]
        return first_best(splits, "merit")

    def best_of(self, f):
        values = sorted({row.x[f] for row in self.grid.rows if not isnan(row.x[f])})
        absent = [row for row in self.grid.rows if isnan(row.x[f])]
        if len(values) + bool(absent) < 2:
            return None
        if self.task.splitter == "multiway":
            return self.multiway(f, values, absent)
        if self.task.n_levels[f]:
            return self.best_subset(f, values, absent)
        if self.task.splitter == "random":
            return self.random_cut(f, values, absent)
        return first_best(self.cuts(f, values, absent), "score")

    def within_limits(self, branches):
        return all(
            len(rows) >= self.task.min_samples_leaf and weight_of(rows) >= self.least_weight
            for rows in branches
            if rows
        )

    def scored(self, test, left, right, charge=0.0):
        if not self.within_limits([left, right]):
            return None
        if direction := self.task.monotonic[test["feature"]]:
            low, high = map(self.criterion.side_value, [left, right][::direction])
            if not self.bounds[0] <= low <= high <= self.bounds[1]:
                return None
        score = self.criterion.score(left, right)
        return None if score is None else Split(test, [left, right], score, score - charge)

    # Thresholds

    def cut(self, f, threshold, missing):
        """`missing` is None if the node has no missing values, until the children are weighed."""
        left, right = [], []
        for row in self.grid.rows:
            goes_left = missing == "left" if isnan(row.x[f]) else row.x[f] <= threshold
            (left if goes_left else right).append(row)
        return self.scored({"feature": f, "threshold": threshold, "missing": missing}, left, right)

    def cuts(self, f, values, absent):
        for threshold in map(midpoint, values, values[1:]):
            for missing in ("right", "left") if absent else (None,):
                yield self.cut(f, threshold, missing)
        if absent:
            yield self.cut(f, inf, "right")

    def random_cut(self, f, values, absent):
        least, greatest = values[0], values[-1]
        if least == greatest:
            return self.cut(f, inf, "right")
        z = draw(self.seed, RANDOM_SPLIT, f)
        threshold = least * (1 - fraction(z)) + greatest * fraction(z)
        if not least <= threshold < greatest:
            threshold = sys.float_info.max if greatest == inf and least > -inf else least
        return self.cut(f, threshold, ("left" if z % 2 else "right") if absent else None)

    # Levels

    def subset(self, f, groups, left_codes, charge):
        sides = {"left": left_codes, "right": [code for code in groups if code not in left_codes]}
        left, right = ([row for code in side for row in groups[code]] for side in sides.values())
        light, heavy = (
            ("left", "right") if weight_of(left) <= weight_of(right) else ("right", "left")
        )
        test = {
            "feature": f,
            f"{light}_levels": sorted(code for code in sides[light] if code != MISSING),
            "missing": light if MISSING in sides[light] else heavy,
        }
        return self.scored(test, left, right, charge)

    def best_subset(self, f, values, absent):
        groups = {int(code): [r for r in self.grid.rows if r.x[f] == code] for code in values}
        if absent:
            groups[MISSING] = absent
        k = len(groups)
        if self.task.splitter == "random":
            z = draw(self.seed, RANDOM_SPLIT, f)
            order = sorted(groups, key=lambda code: fraction(draw(z, LEVEL, code + 1)))
            return self.subset(f, groups, order[: 1 + below(z, k - 1)], 0.0)
        charge, splits = allowance(self.criterion, k), []
        for keys in level_keys(self.grid, list(groups.values())):
            order = sorted(groups, key=dict(zip(groups, keys, strict=True)).get)
            cuts = (self.subset(f, groups, order[:size], charge) for size in range(1, k))
            splits.append(first_best(cuts, "score"))
        return first_best(splits, "merit")

    # ID3

    def multiway(self, f, values, absent):
        rows, has_gaps = self.grid.rows, self.task.has_gaps[f]
        test = {"feature": f, "missing": "last" if has_gaps else "stops"}
        if self.task.n_levels[f]:
            branches = [
                [r for r in rows if r.x[f] == code] for code in range(self.task.n_levels[f])
            ]
        else:

            def sides(t):
                return [r for r in rows if r.x[f] <= t], [r for r in rows if r.x[f] > t]

            allowed = [t for t in map(midpoint, values, values[1:]) if self.within_limits(sides(t))]
            if not allowed and not absent:
                return None
            best = max(allowed, key=lambda t: self.criterion.score(*sides(t)), default=values[-1])
            test["threshold"], branches = best, list(sides(best))
        branches += [absent] * has_gaps
        if not self.within_limits(branches):
            return None
        score = merit = self.criterion.multiway_score(branches)
        if self.task.criterion == "gain_ratio":
            merit = max(score, 0) / max(self.criterion.split_information(branches), 1)
        return Split(test, branches, score, merit)
