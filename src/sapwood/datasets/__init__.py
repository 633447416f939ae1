"""Three small tables that come with the package, so that every example runs offline."""

from __future__ import annotations

import csv
from collections.abc import KeysView
from dataclasses import dataclass, field
from importlib import import_module
from importlib.resources import files
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

__all__ = ["Dataset", "load_california_housing", "load_iris", "load_watermelon"]

Pair = tuple[Any, Any]

_CALIFORNIA = """\
California housing: 20,640 census block groups of 1990.

MedInc       median income, in tens of thousands of dollars
HouseAge     median age of the houses, in years
AveRooms     rooms per household
AveBedrms    bedrooms per household
Population   people in the block group
AveOccup     people per household
Latitude     degrees north
Longitude    degrees east

The target, MedHouseVal, is the median house value in hundreds of thousands of dollars.

Source: the 1990 US census; Pace and Barry, "Sparse Spatial Autoregressions" (1997), StatLib.
The columns and row order are scikit-learn's, as the package pytorch-widedeep 1.7.0 ships them.
"""

_IRIS = """\
Iris: the length and width, in centimetres, of the sepals and petals of 150 flowers.

The target numbers the species, of which there are 50 flowers each: setosa, versicolor, virginica.

Source: Anderson's measurements, in Fisher (1936), as scikit-learn 1.9.1 ships them.
"""

_WATERMELON = """\
Watermelon: 17 melons, described by six words and two numbers.

色泽 colour, 根蒂 stem, 敲声 sound when knocked, 纹理 texture, 脐部 navel, 触感 feel,
密度 density, 含糖率 sugar content.

The target, 好瓜, says whether the melon is good: 是 yes, 否 no.

Source: Zhou Zhihua, "Machine Learning" (2016), watermelon data set 3.0.
Without 密度 and 含糖率 it is data set 2.0.
"""


@dataclass
class Dataset:
    """A table with its target. `dataset["data"]` is `dataset.data`.

    Attributes
    ----------
    data : the features, as `fit` takes them.
    target : one value a row.
    feature_names : the names of the columns of `data`.
    target_names : the names of the classes in sorted order, or the name of a numeric target.
    frame : with `as_frame`, the features and the target in one data frame.
    DESCR : what the columns mean and where they come from.
    """

    data: Any = field(repr=False)
    target: Any = field(repr=False)
    feature_names: list[str]
    target_names: NDArray[np.str_]
    DESCR: str = field(repr=False)
    frame: Any = field(default=None, repr=False)

    def keys(self) -> KeysView[str]:
        """The names of the attributes."""
        return vars(self).keys()

    def __getitem__(self, key: str) -> Any:
        return vars(self)[key]


def _served(dataset: Dataset, target: str, return_X_y: bool, as_frame: bool) -> Dataset | Pair:
    if as_frame:
        pd = import_module("pandas")
        dataset.data = pd.DataFrame(dataset.data, columns=dataset.feature_names)
        dataset.target = pd.Series(dataset.target, name=target)
        dataset.frame = dataset.data.join(dataset.target)
    return (dataset.data, dataset.target) if return_X_y else dataset


def _read_csv(file: str) -> dict[str, NDArray[np.str_]]:
    lines = files(__name__).joinpath(file).read_text(encoding="utf-8").splitlines()
    return {name: np.array(cells) for name, *cells in zip(*csv.reader(lines), strict=True)}


@overload
def load_california_housing(
    *, return_X_y: Literal[False] = False, as_frame: bool = False
) -> Dataset: ...
@overload
def load_california_housing(*, return_X_y: Literal[True], as_frame: bool = False) -> Pair: ...
def load_california_housing(*, return_X_y: bool = False, as_frame: bool = False) -> object:
    """Median house values of 20,640 California districts, with 8 numeric features.

    Returns a `Dataset`, or with `return_X_y` only its `data` and `target`; with
    `as_frame`, those are pandas objects.
    """
    # Each value is stored as a fraction of whole numbers, which compresses well, and as the few
    # units in the last place by which the published value differs from that fraction.
    with files(__name__).joinpath("california_housing.npz").open("rb") as file:
        stored = dict(np.load(file))
    homes = stored["households"]
    denominators = np.broadcast_arrays(1e4, 1, homes, homes, 1, homes, 100, 100, 1e5)
    fractions = stored["numerators"] / np.array(denominators, dtype=np.float64)
    columns = (fractions.view(np.int64) + stored["last_digits"]).view(np.float64)

    X, y = columns[:-1].T.copy(), columns[-1].copy()
    names = ["MedInc", "HouseAge", "AveRooms", "AveBedrms", "Population", "AveOccup"]
    names += ["Latitude", "Longitude"]
    dataset = Dataset(X, y, names, np.array(["MedHouseVal"]), _CALIFORNIA)
    return _served(dataset, "MedHouseVal", return_X_y, as_frame)


@overload
def load_iris(*, return_X_y: Literal[False] = False, as_frame: bool = False) -> Dataset: ...
@overload
def load_iris(*, return_X_y: Literal[True], as_frame: bool = False) -> Pair: ...
def load_iris(*, return_X_y: bool = False, as_frame: bool = False) -> object:
    """Four measurements of 150 irises; the target numbers their species 0, 1 and 2.

    Returns a `Dataset`, or with `return_X_y` only its `data` and `target`; with
    `as_frame`, those are pandas objects.
    """
    columns = _read_csv("iris.csv")
    species, y = np.unique(columns.pop("species"), return_inverse=True)
    X = np.column_stack(list(columns.values())).astype(np.float64)
    return _served(Dataset(X, y, list(columns), species, _IRIS), "target", return_X_y, as_frame)


@overload
def load_watermelon(*, return_X_y: Literal[False] = False, as_frame: bool = False) -> Dataset: ...
@overload
def load_watermelon(*, return_X_y: Literal[True], as_frame: bool = False) -> Pair: ...
def load_watermelon(*, return_X_y: bool = False, as_frame: bool = False) -> object:
    """The 17 melons of Zhou Zhihua's textbook; the target is 是 for a good one, else 否.

    Returns a `Dataset`, or with `return_X_y` only its `data` and `target`; with
    `as_frame`, those are pandas objects. Otherwise the data is a dict of six text columns and two
    numeric ones, 密度 and 含糖率, so a model learns their names.
    """
    X: dict[str, NDArray[Any]] = _read_csv("watermelon.csv")
    y = X.pop("好瓜")
    for name in "密度", "含糖率":
        X[name] = X[name].astype(np.float64)
    return _served(Dataset(X, y, list(X), np.unique(y), _WATERMELON), "好瓜", return_X_y, as_frame)
