"""Chooses how the engine puts a node's rows in order. No choice here changes a tree.

The list route keeps every feature sorted, and pays for each of them at every split. The rank
route sorts or tallies afresh, but only the features that are tried. The smallest nodes need no
order, and compare their rows in pairs. The crossovers were measured with `python -m bench`.
"""

from typing import NamedTuple

from sapwood._model.rules import Rules

_PAIR_ROWS = 20


class Routes(NamedTuple):
    lists: bool
    list_rows: int = 0  # a node with fewer rows leaves the lists
    pair_rows: int = _PAIR_ROWS  # a node with no more compares pairs, if its criterion can
    cells_per_row: float = 1.5  # the rank route tallies if it takes no more cells, and else sorts
    planes_per_feature: int = 3  # tried; if ranks need more, they are gathered instead


def choose_routes(rules: Rules, n_features: int) -> Routes:
    lists = rules.splitter == "best" and n_features <= 2 * rules.max_features
    return Routes(lists)
