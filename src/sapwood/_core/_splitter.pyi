from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._core._builder import Splitter
from sapwood._core._presort import Columns

class ExactSplitter(Splitter):
    lanes: int
    def __init__(
        self,
        columns: Columns,
        y: NDArray[Any],
        n_labels: int,
        rules: object,
        routes: object,
        check: Callable[[], object] | None,
        consume: bool,
    ) -> None: ...
    def root_splits(
        self, weights: NDArray[np.float64] | None, seed: int
    ) -> list[tuple[int, float, list[int], float, float]]: ...
