"""The `categorical_features` parameter, as a role for each column."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from sapwood._table.containers import is_sequence
from sapwood._table.inference import Role
from sapwood._table.values import shown


def choose_roles(
    choice: Any, labels: Sequence[Any] | None, width: int, small_integers_are_levels: bool
) -> tuple[Role, dict[int, Role]]:
    """The role of most columns, and the places of those that have another."""
    if choice is None:
        return Role.ORDERED, {}
    if isinstance(choice, str) and choice == "from_dtype":
        return Role.BY_COUNT if small_integers_are_levels else Role.BY_DTYPE, {}
    entries: list[Any] = list(choice) if is_sequence(choice) else [None]
    if entries and all(isinstance(entry, bool | np.bool_) for entry in entries):
        if len(entries) != width:
            raise ValueError(
                f"categorical_features is a mask of {len(entries)} values, but X has {width} "
                "columns. Give one value for each column."
            )
        return Role.ORDERED, {at: Role.LEVELS for at, chosen in enumerate(entries) if chosen}
    if all(isinstance(entry, int | np.integer) and type(entry) is not bool for entry in entries):
        places = {at: at for at in range(width)}
        remedy = f"Give indices from 0 to {width - 1}."
    elif all(isinstance(entry, str) for entry in entries):
        places = {label: at for at, label in enumerate(labels or ())}
        remedy = (
            f"Choose from {shown(list(places))}." if labels else "X has no names: give indices."
        )
    else:
        raise ValueError(
            "categorical_features must be 'from_dtype', None, or a list of column names, of "
            f"indices or of booleans, but it is {shown(choice)}."
        )
    for entry in entries:
        if entry not in places:
            raise ValueError(f"categorical_features has {shown(entry)}, no column of X. {remedy}")
    return Role.UNLISTED, {places[entry]: Role.LEVELS for entry in entries}
