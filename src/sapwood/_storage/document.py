"""A model as a JSON document with arrays beside it, and back."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._estimators import ESTIMATORS, Classifier, Estimator, Fitted, Forest
from sapwood._estimators.content import from_content, to_content
from sapwood._estimators.parameters import check_parameters
from sapwood._model.damage import require
from sapwood._model.packing import Pieces, pack_in_pieces
from sapwood._storage.archive import ARRAY_TYPE
from sapwood._storage.tags import TAGS
from sapwood._tuning import GridSearchCV

CLASSES: dict[str, Any] = {**ESTIMATORS, "GridSearchCV": GridSearchCV}

_WORD = re.compile(r"[a-z][a-z0-9_]{0,99}")


def is_model(value: object) -> bool:
    """Whether a file can name this object's class. A subclass would return as another model."""
    return type(value) in CLASSES.values()


def _is_result(cls: type, name: str) -> bool:
    """Whether an attribute is a result beside the fitted record, such as a search's scores."""
    return name.endswith("_") and not name.startswith("_") and not hasattr(cls, name)


def _suits(fitted: Fitted, model: Estimator) -> bool:
    classifies = isinstance(model, Classifier) == bool(fitted.targets.classes)
    return classifies and (isinstance(model, Forest) or len(fitted.trees) == 1)


def _check_live_parameters(model: Estimator) -> None:
    """Check those that predictions, views and pruning read. The next fit checks the rest."""
    live = {name: getattr(model, name, None) for name in ("criterion", "ccp_alpha", "n_jobs")}
    check_parameters(live, model._parameters)


class Encoder:
    """Turns values into JSON's types, and gathers the parts of their `arrays` by member name."""

    def __init__(self) -> None:
        self.arrays: dict[str, list[NDArray[Any]]] = {}

    def model(self, model: Any) -> dict[str, Any]:
        cls = type(model)
        results = {name: value for name, value in vars(model).items() if _is_result(cls, name)}
        content = None
        if isinstance(model, Estimator) and model._is_fitted:
            _check_live_parameters(model)
            content = to_content(model._fitted, pack_in_pieces)
        return {
            "class": cls.__name__,
            "parameters": self._value(model.get_params(deep=False)),
            "fitted": self._value(content, vital=True),
            "results": self._value(results),
        }

    def _value(self, value: Any, name: str = "array", vital: bool = False) -> Any:
        """`name` is the nearest key above the value. Predictions depend on what is `vital`."""
        if value is None or isinstance(value, int | str):
            return value
        if type(value) is float and math.isfinite(value):
            return value
        if isinstance(value, list):
            return [self._value(item, name, vital) for item in value]
        if isinstance(value, dict) and all(isinstance(k, str) and k[:1] != "$" for k in value):
            return {
                key: self._value(item, key if _WORD.fullmatch(key) else name, vital)
                for key, item in value.items()
            }
        if isinstance(value, Pieces):
            return {"$array": self._member(value.parts, name)}
        if is_model(value):
            return {"$model": self.model(value)}
        if hasattr(type(value), "__array__") and not isinstance(
            value, np.generic | np.ma.MaskedArray
        ):
            value = np.asarray(value)
            if ARRAY_TYPE.fullmatch(value.dtype.str.replace(">", "<")):
                return {"$array": self._member([value], name)}
        for tag, (kind, simplify, _, suits) in TAGS.items():
            if isinstance(value, kind) and suits(value):
                return {tag: self._value(simplify(value), name, vital)}
        if vital:
            raise ValueError(
                f"A model file cannot hold {value!r}, which is among the model's {name}. "
                "Fit on numbers, text or dates instead, or keep this model with pickle."
            )
        return {"$unsaved": getattr(value, "__qualname__", type(value).__qualname__)}

    def _member(self, parts: list[NDArray[Any]], name: str) -> str:
        member = f"{name}.npy"
        if member in self.arrays:
            member = f"{name}-{len(self.arrays)}.npy"
        self.arrays[member] = parts
        return member


class Decoder:
    """Rebuilds what an Encoder took apart. `array` reads a member of the file by its name."""

    def __init__(self, array: Callable[[str], NDArray[Any]]) -> None:
        self._rebuild = {tag: entry.rebuild for tag, entry in TAGS.items()} | {"$array": array}

    def model(self, entry: dict[str, Any]) -> Any:
        require(entry["class"] in CLASSES, "it names a class that sapwood lacks")
        cls = CLASSES[entry["class"]]
        model = cls(**self._value(entry["parameters"]))
        if entry["fitted"] is not None:
            fitted = from_content(self._value(entry["fitted"]))
            require(_suits(fitted, model), "what was fitted does not suit its class")
            _check_live_parameters(model._adopt(fitted))
        for name, result in self._value(entry["results"]).items():
            require(_is_result(cls, name), "it sets an attribute that is not a result")
            require(name != "best_estimator_" or result._is_fitted, "the best model is not fitted")
            setattr(model, name, result)
        return model

    def _value(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._value(item) for item in value]
        if not isinstance(value, dict):
            return value
        if not any(key.startswith("$") for key in value):
            return {key: self._value(item) for key, item in value.items()}
        ((tag, payload),) = value.items()
        return self.model(payload) if tag == "$model" else self._rebuild[tag](self._value(payload))
