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


def choose_routes(rules: Rules, n_features: int, n_outputs: int) -> Routes:
    lists = rules.splitter == "best" and n_features <= 2 * rules.max_features
    if rules.min_samples_leaf > 1 or rules.min_weight_fraction_leaf:
        return Routes(lists, pair_rows=0)
    has_pairs = n_outputs == 1 and rules.criterion in ("squared_error", "gini")
    return Routes(lists, list_rows=_PAIR_ROWS + 1 if has_pairs else 0)
