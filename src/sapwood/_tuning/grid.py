"""A grid's cells, and the table of their results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np


def list_cells(param_grid: Any) -> list[dict[str, Any]]:
    """Every combination of each grid's values; the name that sorts last changes fastest."""
    grids = [param_grid] if isinstance(param_grid, Mapping) else param_grid
    if not (_is_list(grids) and all(isinstance(grid, Mapping) for grid in grids)):
        raise ValueError(
            "param_grid must be a dict of lists, such as {'max_depth': [3, 5]}, or a list of "
            f"such dicts, not {param_grid!r}."
        )
    cells = []
    for grid in grids:
        for name, values in grid.items():
            if not (isinstance(name, str) and _is_list(values)):
                raise ValueError(
                    "param_grid must map each parameter's name to a list of at least one value, "
                    f"not {name!r} to {values!r}."
                )
        names = sorted(grid)
        for values in product(*(grid[name] for name in names)):
            cells.append(dict(zip(names, values, strict=True)))
    return cells


def _is_list(values: Any) -> bool:
    if isinstance(values, np.ndarray):
        return values.ndim == 1 and values.size > 0
    return isinstance(values, Sequence) and not isinstance(values, str | bytes) and len(values) > 0


class Outcome(NamedTuple):
    """How one cell did on one fold."""

    cell: int
    fold: int
    fit_time: float
    score_time: float
    scores: dict[str, dict[str, float]]  # by "test" or "train", then by name; none that failed
    errors: list[Exception]


def tabulate(
    cells: list[dict[str, Any]], outcomes: list[Outcome], score_names: list[str], failed: float
) -> dict[str, Any]:
    """The columns of `cv_results_`, from an outcome for each cell and fold."""
    outcomes = sorted(outcomes, key=lambda outcome: (outcome.cell, outcome.fold))
    table: dict[str, Any] = {}

    def summarise(name: str, values: list[float], each_fold: bool = False) -> None:
        by_cell = np.reshape(values, (len(cells), -1))
        if each_fold:
            table.update({f"split{fold}_{name}": column for fold, column in enumerate(by_cell.T)})
        table[f"mean_{name}"], table[f"std_{name}"] = by_cell.mean(axis=1), by_cell.std(axis=1)

    summarise("fit_time", [outcome.fit_time for outcome in outcomes])
    summarise("score_time", [outcome.score_time for outcome in outcomes])
    for name in dict.fromkeys(name for cell in cells for name in cell):
        table[f"param_{name}"] = _parameter_column(cells, name)
    table["params"] = cells
    for name, part in product(score_names, outcomes[0].scores):
        scores = [outcome.scores[part].get(name, failed) for outcome in outcomes]
        summarise(f"{part}_{name}", scores, each_fold=True)
        if part == "test":
            # Equal scores share the better rank, and NaN sorts last.
            losses = -table[f"mean_test_{name}"]
            ranks = np.searchsorted(np.sort(losses), losses) + 1
            table[f"rank_test_{name}"] = ranks.astype(np.int32)
    return table


def _parameter_column(cells: list[dict[str, Any]], name: str) -> Any:
    """A parameter's value in each cell, masked where the cell's grid does not set it."""
    given = {index: cell[name] for index, cell in enumerate(cells) if name in cell}
    is_numeric = all(isinstance(value, int | float | np.number) for value in given.values())
    dtype = np.array(list(given.values())).dtype if is_numeric else object
    column = np.ma.MaskedArray(np.zeros(len(cells), dtype), mask=True)
    for index, value in given.items():
        column[index] = value
    return column
