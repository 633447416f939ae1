"""Chooses how the engine searches a node. No choice here changes a tree.

docs/architecture.md describes the routes. The crossovers were measured with `python -m bench`.
"""

from math import sqrt
from typing import Literal, NamedTuple

from sapwood._model.rules import Rules

_WIDE = 32  # columns; a longer row of X is not worth fetching whole
_CACHED_CELLS = 1 << 19
_CACHED_ROWS = 1 << 16
_MAX_SIEVED_CLASSES = 32

Ranks = Literal["none", "cheap", "rough", "all"]


class Shape(NamedTuple):
    """What the choice depends on, besides the rules."""

    n_rows: int
    n_features: int
    n_outputs: int
    n_labels: int
    n_trees: int
    lanes: int  # float64s in one of this processor's vectors
    n_unlisted: int = 0  # columns that have too few values for a list; known once they are sorted


class Routes(NamedTuple):
    """A route that a node's criterion or limits rule out is not taken, whatever stands here."""

    lists: bool  # keep every column sorted in the smaller nodes
    pair_rows: int  # a node with no more rows is a twig
    list_rows: int = 0  # a node with no more has lists, as has one too small to sieve
    unlisted_ranks: int = 0  # a column with no more values gets no list
    flag_ranks: int = 0  # and with no more than these, flags
    ranks: Ranks = "all"  # see Effort in _presort.pxd
    planes: int = 0  # if the ranks fit in so many they travel with the rows; else they are gathered
    member_rows: int = 1 << 30  # a node with so many rows reads whole columns instead,
    member_columns: int = 4  # if it would gather so many
    carries_numbers: bool = False  # a regression's targets travel too
    cells_per_row: float = 1.5  # ranks are tallied if that takes no more cells, and else sorted
    sieve_rows: int = 0  # a node with so many rows sieves its features; 0 for none
    fineness: float = 9  # buckets, over the square root of the rows for each class
    abreast_rows: int = 0  # a node with no more tries its features abreast
    ranked_rows: int = 0  # the random splitter reads the ranks, not X, in a node with so many rows
    reads_whole_rows: bool = True  # twigs fetch their rows of X, and not single ranks
    copies_by_rows: bool = False  # so that they can, if X lies by columns


def choose_routes(rules: Rules, shape: Shape) -> Routes:
    n_tried, is_best = rules.max_features, rules.splitter == "best"
    tries_most = shape.n_features <= 2 * n_tried
    abreast = is_best and rules.criterion == "gini" and n_tried >= 8 and shape.lanes > 1
    has_two_sums = rules.criterion == "squared_error" or (
        rules.criterion == "gini" and shape.n_labels == 2
    )
    flags = has_two_sums and shape.n_outputs == 1 and n_tried == shape.n_features
    flag_ranks = (1 + 2 * shape.lanes) * flags
    is_large = shape.n_rows * shape.n_features * min(shape.n_trees, 4) > _CACHED_CELLS
    is_tall = shape.n_rows > _CACHED_ROWS

    ranks: Ranks = "all"
    if rules.splitter == "random":
        repays_ranks = not tries_most and shape.n_trees * n_tried >= shape.n_features
        ranks = "cheap" if repays_ranks else "none"
    elif is_best and tries_most and shape.n_labels <= 2:  # with more, some twigs need exact ranks
        ranks = "rough" if shape.n_rows > 2000 else "all"
    return Routes(
        lists=is_best and tries_most,
        pair_rows=_pair_rows(rules, shape, tries_most or abreast, shape.n_unlisted * flags),
        list_rows=128 * shape.lanes - 1 if has_two_sums else 0,
        unlisted_ranks=flag_ranks or 256 * (shape.n_labels > 0 and shape.n_outputs == 1),
        flag_ranks=flag_ranks,
        ranks=ranks,
        planes=n_tried * (32 + 4 * shape.lanes if is_tall else 3 * shape.lanes) // 8,
        member_rows=shape.n_rows // 12 + 64,
        carries_numbers=is_tall,
        sieve_rows=max(400, 64 * shape.n_labels) * (shape.n_labels <= _MAX_SIEVED_CLASSES),
        abreast_rows=(512 if shape.n_labels > 2 else 128) * abreast,
        ranked_rows=96 if shape.n_features <= _WIDE else 0,
        reads_whole_rows=tries_most or shape.n_features <= _WIDE,
        copies_by_rows=is_large and shape.n_features <= _WIDE and _grows_twigs(rules, shape),
    )


def _grows_twigs(rules: Rules, shape: Shape) -> bool:
    return (
        rules.splitter != "multiway"
        and rules.criterion not in ("poisson", "absolute_error")
        and shape.n_outputs == 1
        and rules.max_leaf_nodes is None
        and (rules.max_depth is None or rules.max_depth > 12)
    )


def _pair_rows(rules: Rules, shape: Shape, has_cheap_rival: bool, n_flagged: int) -> int:
    """A twig costs the square of its rows for each feature and pair of classes, over the lanes."""
    if rules.splitter == "random":
        rows = 44
    elif shape.n_labels > 4 and rules.max_features >= 8:
        rows = 10
    elif shape.n_labels > 4 or rules.criterion == "entropy":
        rows = 18
    else:
        rows = 28 if has_cheap_rival else 40
    rows = min(rows, 400 // max(n_flagged, 1))
    return round(rows * sqrt(shape.lanes / 8))
