from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

class Predictor:
    """Walks rows down trees of one shape, without the GIL. Many threads may share one.

    X is a 2-D float64 array of coded columns in any layout, or a SciPy CSR matrix.
    """

    def __init__(self, trees: Sequence[Any]) -> None: ...
    def predict(self, X: Any, voters: NDArray[np.bool_] | None = None) -> NDArray[np.float64]:
        """The mean over the trees, added in their order: rows x outputs, or rows x labels.

        `voters`, trees x rows, limits each row to the trees marked for it; with none it gets NaN.
        """
    def apply(self, X: Any) -> NDArray[np.intp]:
        """The node at which each row ends in each tree: rows x trees."""
