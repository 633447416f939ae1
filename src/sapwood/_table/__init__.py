"""The only place that looks at user input: tables, targets and weights in, plain arrays out."""

from sapwood._table.column import Column
from sapwood._table.containers import count_rows, take_rows
from sapwood._table.schema import Schema
from sapwood._table.targets import Targets
from sapwood._table.values import ColumnKind
from sapwood._table.weights import class_weights, sample_weights

__all__ = [
    "Column",
    "ColumnKind",
    "Schema",
    "Targets",
    "class_weights",
    "count_rows",
    "sample_weights",
    "take_rows",
]
