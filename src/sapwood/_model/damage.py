"""Checks on values that come from a file or a pickle, and the error for those that fail."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

Columns = Mapping[str, NDArray[Any]]


def require(holds: object, fault: str) -> None:
    """Refuse content with this `fault`, which completes "The saved model is damaged: ..."."""
    if not holds:
        raise ValueError(fault)


class UnreadableModelError(ValueError):
    """A file or pickle does not hold a model that this release can use."""


@contextmanager
def checking() -> Iterator[None]:
    """Report whatever malformed content provokes as damage to the model."""
    try:
        yield
    except (UnreadableModelError, OSError, MemoryError, ImportError):
        raise
    except Exception as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise UnreadableModelError(f"The saved model is damaged: {fault}") from error


def whole_number(value: Any, name: str, least: int, most: int) -> int:
    require(
        type(value) is int and least <= value <= most,
        f"{name} is not a whole number from {least} to {most}",
    )
    return int(value)


def check_text(array: NDArray[Any]) -> None:
    """NumPy makes a broken str of any four bytes that are no character."""
    if array.dtype.kind == "U":
        characters = array.ravel().view(f"{array.dtype.byteorder}u4")
        require(characters.max(initial=0) <= sys.maxunicode, "text is garbled")


def widened(columns: Columns, name: str, dtype: str, length: int | None = None) -> NDArray[Any]:
    """A column in the type that it has in memory, which must hold its values exactly."""
    column = columns[name]
    require(
        isinstance(column, np.ndarray) and column.ndim == 1 and length in (None, len(column)),
        f"{name} has the wrong shape",
    )
    if dtype == "f8":
        require(column.dtype.kind in "uf" and np.can_cast(column, dtype), f"{name} is not numeric")
    else:
        require(column.dtype.kind == "u", f"{name} is not of an unsigned type")
        require(column.max(initial=0) <= np.iinfo(dtype).max, f"{name} is out of range")
    return np.require(column, dtype, ["C", "ALIGNED", "ENSUREARRAY"])
