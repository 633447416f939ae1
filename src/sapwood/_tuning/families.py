"""Cells of a grid that can share their trees: growing the largest model, and cutting the rest.

Randomness belongs to the node, so a smaller forest is a prefix of a larger one, and a tree under
tighter limits is the top of a looser one.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from copy import deepcopy
from functools import partial
from operator import attrgetter
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood._estimators import ESTIMATORS, Estimator, Fitted, Forest, Training, draw_seed
from sapwood._model.growth import Rules, TrainingSet
from sapwood._model.pruning import cut_to_limits, prune_to_alpha
from sapwood._model.tree import Tree
from sapwood._parallel import in_threads, thread_count
from sapwood._tuning.samples import Sample

_NESTED = {
    *("n_estimators", "max_depth", "min_samples_split"),
    *("min_impurity_decrease", "max_leaf_nodes", "ccp_alpha"),
}
# The parameters that the coded and sorted rows depend on.
_CODING = ("categorical_features", "class_weight", "bootstrap", "splitter")


class Family(NamedTuple):
    """Unfitted estimators, by their place in the grid, that differ only in nested parameters."""

    members: dict[int, Estimator]
    seed: int
    coding: Hashable
    all_max_features: list[Any]  # of the whole grid

    @property
    def first(self) -> Estimator:
        return next(iter(self.members.values()))


def can_be_cut(estimator: Estimator) -> bool:
    """False for a subclass that is built or fitted in its own way, which cutting would skip."""
    own = type(estimator)
    return any(own.fit is cls.fit and own.__init__ is cls.__init__ for cls in ESTIMATORS.values())


def find_families(estimators: Sequence[Estimator]) -> list[Family]:
    """Group a grid's estimators. Families that can share their prepared rows come together."""
    shared_seed = draw_seed(None) if any(e.random_state is None for e in estimators) else 0
    max_features = list({repr(e.max_features): e.max_features for e in estimators}.values())
    families: dict[Hashable, Family] = {}
    for cell, estimator in enumerate(estimators):
        params = estimator.get_params(deep=False)
        key = _key(params, [name for name in params if name not in _NESTED])
        if key not in families:
            # Each cell starts from the state that a generator is in now, as a clone would.
            state = deepcopy(estimator.random_state)
            seed = shared_seed if state is None else draw_seed(state)
            families[key] = Family({}, seed, _key(params, _CODING), max_features)
        families[key].members[cell] = estimator
    codings = list(dict.fromkeys(family.coding for family in families.values()))
    return sorted(families.values(), key=lambda family: codings.index(family.coding))


def _key(params: dict[str, Any], names: Iterable[str]) -> tuple[Any, ...]:
    """Equal only for values that act alike: 1 is not 1.0, and a list is equal only to itself."""
    values = map(params.get, names)
    return tuple((type(value), value if np.isscalar(value) else id(value)) for value in values)


class Task(NamedTuple):
    """One family to grow on one fold."""

    fold: int
    train: NDArray[np.intp] | None  # None for all rows
    family: Family


class Grown(NamedTuple):
    """A model from which each member of a family can be cut."""

    fitted: Fitted
    rules: Rules
    ccp_alpha: float
    member_rules: dict[int, Rules]
    training: Training | None  # kept for a forest's out-of-bag results
    seconds: float

    def cut(self, family: Family, n_threads: int) -> Iterator[tuple[int, Fitted]]:
        """Each member's record, exactly as its own fit would make it."""
        by_limits: dict[Rules, dict[float, dict[int, int]]] = {}
        for cell, member in family.members.items():
            by_alpha = by_limits.setdefault(self.member_rules[cell], {})
            by_alpha.setdefault(member.ccp_alpha, {})[cell] = getattr(member, "n_estimators", 1)

        def each(function: Any, trees: Sequence[Tree], needed: bool) -> Sequence[Tree]:
            return in_threads(function, trees, n_threads) if needed else trees

        for rules, by_alpha in by_limits.items():
            most = max(max(sizes.values()) for sizes in by_alpha.values())
            limited = each(
                partial(cut_to_limits, rules=rules), self.fitted.trees[:most], rules != self.rules
            )
            for alpha, sizes in by_alpha.items():
                most = max(sizes.values())
                pruned = each(
                    partial(prune_to_alpha, alpha=alpha), limited[:most], alpha != self.ccp_alpha
                )
                for cell, size in sizes.items():
                    trees, seeds = tuple(pruned[:size]), self.fitted.seeds[:size]
                    yield cell, self.fitted._replace(trees=trees, seeds=seeds)


class Nursery:
    """Grows one task after another, on one thread, coding and sorting rows only as they change."""

    def __init__(self, sample: Sample, n_jobs: int | None) -> None:
        self.sample = sample
        self.n_jobs = n_jobs
        self.latest: dict[Hashable, tuple[Training, TrainingSet]] = {}

    def grow(self, task: Task) -> Grown | ValueError:
        """The family's largest model, or why these rows and parameters allow none."""
        start, members = perf_counter(), task.family.members
        try:
            training, data = self._prepare(task)
            member_rules = {cell: member._rules(training) for cell, member in members.items()}
            largest = _largest(list(members.values()), set(member_rules.values()))
            largest = with_threads(largest, self.n_jobs)
            rules = largest._rules(training)
            fitted = largest._grow(training, task.family.seed, data)
        except ValueError as error:
            return error
        kept = training if isinstance(largest, Forest) else None
        return Grown(fitted, rules, largest.ccp_alpha, member_rules, kept, perf_counter() - start)

    def _prepare(self, task: Task) -> tuple[Training, TrainingSet]:
        key, estimator = (task.fold, task.family.coding), task.family.first
        if key not in self.latest:
            self.latest.clear()
            training = estimator._prepare(*self.sample.take(task.train))
            # Any rules can grow from the sorted rows, but it pays to prepare for the widest.
            rules = estimator._rules(training)
            for max_features in task.family.all_max_features:
                if max_features is not estimator.max_features:
                    other = estimator._twin(max_features=max_features)._rules(training)
                    rules = max(rules, other, key=attrgetter("max_features"))
            n_trees = getattr(estimator, "n_estimators", 1)
            data = training.sort(rules, n_trees, threads_for(estimator, self.n_jobs))
            self.latest[key] = training, data
        return self.latest[key]


def grow_batch(sample: Sample, tasks: Sequence[Task]) -> list[Grown | ValueError]:
    """The work that an executor does for a search over lone trees."""
    return list(map(Nursery(sample, None).grow, tasks))


def _largest(members: list[Estimator], rules: set[Rules]) -> Estimator:
    """An estimator whose model holds that of every member."""
    first = members[0]
    changes: dict[str, Any] = {"ccp_alpha": min(member.ccp_alpha for member in members)}
    if isinstance(first, Forest):
        changes["n_estimators"] = max(vars(member)["n_estimators"] for member in members)
    if len(rules) == 1:
        return first._twin(**changes)

    # A budget of leaves is spent elsewhere once another limit differs, or if a wide split may be
    # skipped. It still bounds the depth, since every split adds a leaf.
    others = {each._replace(max_leaf_nodes=None) for each in rules}
    budgets = [each.max_leaf_nodes for each in rules]
    budgets_nest = len(others) == 1 and first.splitter != "multiway"
    return first._twin(
        **changes | {"ccp_alpha": 0.0},  # it applies after the limits
        max_depth=_loosest([_deepest(each) for each in rules]),
        min_samples_split=min(each.min_samples_split for each in rules),
        min_impurity_decrease=min(each.min_impurity_decrease for each in rules),
        max_leaf_nodes=_loosest(budgets) if budgets_nest else None,
    )


def _deepest(rules: Rules) -> int | None:
    by_leaves = rules.max_leaf_nodes and rules.max_leaf_nodes - 1
    return min(filter(None, [rules.max_depth, by_leaves]), default=None)


def _loosest(limits: list[Any]) -> int | None:
    return None if None in limits else int(max(limits))


def with_threads(estimator: Estimator, n_jobs: int | None) -> Estimator:
    """An unfitted copy to work with: silent, and on the search's threads if it has any."""
    if not isinstance(estimator, Forest):
        return estimator._twin()
    return estimator._twin(n_jobs=n_jobs or estimator.n_jobs, verbose=0)


def threads_for(estimator: Estimator, n_jobs: int | None) -> int:
    """The threads that work on one model. Lone trees take one each."""
    return thread_count(n_jobs or estimator.n_jobs) if isinstance(estimator, Forest) else 1
