"""Chooses how the engine puts a node's rows in order. No choice here changes a tree.

The list route keeps every feature sorted, and pays for each of them at every split. The rank
route sorts or tallies afresh, but only the features that are tried. Twigs need no order, and
compare their rows in pairs. The crossovers were measured with `python -m bench`.
"""

from math import sqrt
from typing import Literal, NamedTuple

from sapwood._model.rules import Rules

_WIDE = 32  # columns; a longer row of X is not worth fetching whole

Ranks = Literal["none", "cheap", "all"]


class Routes(NamedTuple):
    lists: bool
    pair_rows: int  # a node with no more is a twig, if its criterion allows
    list_rows: int = 0  # a node with fewer rows leaves the lists
    cells_per_row: float = 1.5  # the rank route tallies if it takes no more cells, and else sorts
    planes: int = 0  # if the ranks fit in so many they travel with the rows; else they are gathered
    abreast_rows: int = 0  # a node with no more tries its features abreast, if its criterion allows
    ranks: Ranks = "all"  # "cheap" is for the columns that repeat their values
    ranked_rows: int = 0  # the random splitter reads the ranks, not X, in a node with so many rows
    reads_whole_rows: bool = True  # twigs fetch their rows of X, and not single ranks


def choose_routes(rules: Rules, n_features: int, n_labels: int, n_trees: int, lanes: int) -> Routes:
    """`lanes` is the number of float64s in one of this processor's vectors."""
    n_tried = rules.max_features
    tries_most = n_features <= 2 * n_tried
    is_best = rules.splitter == "best"
    abreast = is_best and rules.criterion == "gini" and n_tried >= 8 and lanes >= 2
    if not is_best:
        pair_rows = 44
    elif n_labels > 4 and n_tried >= 8:
        pair_rows = 10
    elif n_labels > 4 or rules.criterion == "entropy":
        pair_rows = 18
    else:
        pair_rows = 24 if tries_most or abreast else 40
    ranks: Ranks = "all"
    if rules.splitter == "random":
        ranks = "cheap" if not tries_most and n_trees * n_tried >= n_features else "none"
    elif is_best and tries_most and n_labels <= 2:  # with more, some twigs fall back on ranks
        ranks = "none"
    return Routes(
        lists=is_best and tries_most,
        pair_rows=round(pair_rows * sqrt(lanes / 8)),
        planes=3 * n_tried * lanes // 8,
        abreast_rows=(512 if n_labels > 2 else 128) * abreast,
        ranks=ranks,
        ranked_rows=96 if n_features <= _WIDE else 0,
        reads_whole_rows=tries_most or n_features <= _WIDE,
    )
