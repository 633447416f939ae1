"""From a case, as tests/cases/README.md defines it, to its trees."""

from collections import Counter
from itertools import accumulate
from math import inf, isnan, ldexp
from types import SimpleNamespace

from reference.arithmetic import BOOTSTRAP, CHILD, TREE, below, draw, top
from reference.grids import Grid, Row
from reference.splits import Search

DEFAULTS = {
    "splitter": "best",
    "max_depth": inf,
    "min_samples_split": 2,
    "min_samples_leaf": 1,
    "min_weight_fraction_leaf": 0.0,
    "max_leaf_nodes": inf,
    "min_impurity_decrease": 0.0,
    "random_state": None,
    "n_estimators": None,
    "bootstrap": False,
}


def grow(case):
    """A list of trees, each a list of nodes."""
    task = read_task(case)
    first_labels = [0, *accumulate(task.class_counts)] if task.classify else [0] * len(case["y"][0])
    weights = case.get("weights") or [1.0] * len(case["X"])
    rows = [
        Row([value + 0.0 for value in x], [a + b for a, b in zip(y, first_labels, strict=False)], w)
        for x, y, w in zip(case["X"], case["y"], weights, strict=True)
        if w > 0
    ]
    task.has_gaps = [any(isnan(row.x[f]) for row in rows) for f in range(task.n_features)]
    task.weighted = len({row.weight for row in rows}) > 1
    task.unit = heaviest = max(row.weight for row in rows)
    if task.weighted:
        task.unit = 1.0 if 1e-100 < heaviest < 1e100 else ldexp(1, top(heaviest) - 1)
    rows = [row._replace(weight=max(row.weight / task.unit, 1e-250)) for row in rows]
    if task.n_estimators is None:
        return [grow_tree(task, rows, task.random_state or 0)]
    seeds = [draw(task.random_state, TREE, i) for i in range(task.n_estimators)]
    return [grow_tree(task, sample(task, rows, seed), seed) for seed in seeds]


def read_task(case):
    n_features, given = len(case["X"][0]), case["parameters"]
    task = SimpleNamespace(**DEFAULTS | given)
    task.n_features, task.n_levels = n_features, case.get("levels") or [0] * n_features
    task.class_counts = case.get("classes") or []
    task.classify = bool(task.class_counts)
    task.max_features = given.get("max_features", n_features)
    task.monotonic = given.get("monotonic_cst", [0] * n_features)
    task.column_order = task.random_state is None and task.max_features == n_features
    task.max_samples = given.get("max_samples")
    return task


def sample(task, rows, seed):
    if not task.bootstrap:
        return rows
    draws = range(task.max_samples or len(rows))
    counts = Counter(below(draw(seed, BOOTSTRAP, i), len(rows)) for i in draws)
    return [rows[i]._replace(weight=rows[i].weight * counts[i]) for i in sorted(counts)]


def grow_tree(task, rows, seed):
    weights = [row.weight for row in rows]
    counted = not task.weighted or (all(w == int(w) for w in weights) and sum(weights) <= 2**26)
    root = Node(task, Grid(rows, counted, task.classify), None, (), seed, (-inf, inf))
    waiting, n_leaves = [root], 1
    while waiting := [node for node in waiting if node.split]:
        node = min(waiting, key=lambda node: (-node.gain, len(node.path), node.path))
        waiting.remove(node)
        if n_leaves + len(node.split.branches) - 1 <= task.max_leaf_nodes:
            node.divide()
            n_leaves += len(node.children) - 1
            waiting += node.children
    return numbered(root)


class Node:
    def __init__(self, task, grid, root, path, seed, bounds):
        self.task, self.grid, self.root = task, grid, root or grid
        self.path, self.seed, self.bounds = path, seed, bounds
        self.split, self.children = None, []
        weight, value = grid.weight * task.unit, self.value()
        self.fields = {"rows": grid.n, "weight": weight, "impurity": 0.0, "value": value}
        if not grid.varying:
            return
        search = Search(task, grid, self.root, seed, bounds)
        self.criterion = criterion = search.criterion
        self.fields["impurity"] = max(criterion.impurity(), 0.0) * criterion.scale / grid.K
        too_few = grid.n < max(task.min_samples_split, 2 * task.min_samples_leaf)
        if len(path) < task.max_depth and not too_few and (split := search.best_split()):
            fall = ldexp(max(0, split.score) / criterion.per_unit, -grid.b)
            self.gain = fall / grid.K / self.root.weight * criterion.scale
            if self.gain * (1 + 1e-12) >= task.min_impurity_decrease:
                self.split = split

    def value(self):
        """A prediction for each output, or a share for each label."""
        task, grid, (lower, upper) = self.task, self.grid, self.bounds
        if not task.classify:
            centre = grid.median if task.criterion == "absolute_error" else grid.mean
            return [min(max(centre(o), lower), upper) for o in range(grid.K)]
        shares = [grid.shares.get(label, 0.0) for label in range(sum(task.class_counts))]
        if lower <= shares[-1] <= upper:
            return shares
        second = min(max(shares[-1], lower), upper)
        return [1 - second, second]

    def divide(self):
        task, branches = self.task, self.split.branches
        bounds = [self.bounds] * len(branches)
        if direction := task.monotonic[self.split.test["feature"]]:
            left, right = map(self.criterion.side_value, branches)
            middle = (left + right) / 2
            bounds = [(self.bounds[0], middle), (middle, self.bounds[1])][::direction]
        for i, rows in enumerate(branches):
            if rows:
                grid, seed = Grid(rows, self.grid.counted, task.classify), draw(self.seed, CHILD, i)
                child = Node(task, grid, self.root, (*self.path, i), seed, bounds[i])
            else:
                fields = self.fields | {"rows": 0, "weight": 0.0, "impurity": 0.0}
                child = SimpleNamespace(fields=fields, split=None, children=[])
            self.children.append(child)
        if self.split.test["missing"] is None:
            left, right = (child.grid.weight for child in self.children)
            self.split.test["missing"] = "left" if left > right else "right"


def numbered(root):
    nodes = [root.fields]

    def walk(node):
        if node.children:
            numbers = list(range(len(nodes), len(nodes) + len(node.children)))
            node.fields |= node.split.test | {"gain": node.gain, "children": numbers}
            nodes.extend(child.fields for child in node.children)
            for child in node.children:
                walk(child)

    walk(root)
    return nodes
