"""Chooses how the engine puts a node's rows in order. No choice here changes a tree.

The list route keeps every feature sorted, and pays for each of them at every split. The rank
route sorts or tallies afresh, but only the features that are tried.
"""

from typing import NamedTuple


class Routes(NamedTuple):
    lists: bool
    list_rows: int = 0  # a node with fewer rows leaves the lists
    pair_rows: int = 16  # a node with no more rows compares them in pairs, if its criterion can
    cells_per_row: float = 1.0  # the rank route tallies if it takes no more cells, and else sorts


def choose_routes(n_features: int, max_features: int, splitter: str) -> Routes:
    if splitter != "best" or n_features > 2 * max_features:
        return Routes(lists=False)
    return Routes(lists=True, list_rows=17)
