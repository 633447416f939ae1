"""Checks of what the views are given, and the writing of what they make."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any, TextIO

from sapwood._estimators import Estimator, Fitted

Names = Iterable[Any] | None
Destination = str | os.PathLike[str] | TextIO


def fitted_record(model: object) -> Fitted:
    if not isinstance(model, Estimator):
        raise ValueError(
            f"The model must be a sapwood tree or forest, not {type(model).__name__}. "
            "From a search, pass its best_estimator_; from a pipeline, its last step."
        )
    return model._fitted


def check_count(name: str, value: object, least: int = 0, optional: bool = False) -> None:
    if optional and value is None:
        return
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(
            f"{name} must be a whole number of at least {least}"
            f"{', or None' if optional else ''}, not {value!r}."
        )


def listed(name: str, given: object, count: int, each: str) -> list[Any]:
    """The items of an argument that must hold one for each of `count` things."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise ValueError(f"{name} must be a list with one item for each {each}, not {given!r}.")
    items = list(given)
    if isinstance(given, Mapping):
        if set(given) != set(range(count)):
            raise ValueError(f"{name} must be a list, or a dict with the keys 0 to {count - 1}.")
        items = [given[place] for place in range(count)]
    if len(items) != count:
        raise ValueError(f"{name} has {len(items)} items; give {count}, one for each {each}.")
    return items


def names_of_features(fitted: Fitted, given: Names, unnamed: str = "feature_{}") -> list[str]:
    schema = fitted.schema
    if given is not None:
        return [str(name) for name in listed("feature_names", given, schema.n_features, "feature")]
    return list(schema.names or map(unnamed.format, range(schema.n_features)))


def names_of_classes(fitted: Fitted, given: Names) -> list[list[Any]]:
    """Each output's class labels, as plain Python values; nothing for regression."""
    classes = fitted.targets.classes
    if given is None or not classes:
        # `tolist` would turn nanoseconds into bare integers.
        return [
            (
                own.astype(f"{own.dtype.kind}8[us]") if own.dtype.name.endswith("[ns]") else own
            ).tolist()
            for own in classes
        ]
    by_output = listed("class_names", given, len(classes), "output") if classes[1:] else [given]
    return [
        [str(name) for name in listed("class_names", names, len(own), "class in classes_")]
        for names, own in zip(by_output, classes, strict=True)
    ]


def chosen_output(fitted: Fitted, output: int | None) -> int:
    count = fitted.targets.n_outputs
    if output is None and count == 1:
        return 0
    if not isinstance(output, Integral) or not 0 <= int(output) < count:
        raise ValueError(f"output must choose one of the model's outputs, 0 to {count - 1}.")
    return int(output)


def deliver(text: str, out_file: Destination | None) -> str | None:
    """Return the text, or write it where `out_file` says."""
    if out_file is None:
        return text
    if isinstance(out_file, str | os.PathLike):
        Path(out_file).write_bytes(text.encode())
    elif hasattr(out_file, "write"):
        out_file.write(text)
    else:
        raise ValueError(f"out_file must be a path, an open text file or None, not {out_file!r}.")
    return None
