from typing import Any

import numpy as np
from numpy.typing import NDArray

class Judge:
    def __init__(
        self,
        predictions: NDArray[np.float64],
        y: NDArray[np.float64],
        weights: NDArray[np.float64],
        classify: bool,
    ) -> None: ...

def errors_saved(
    parent: NDArray[np.int32], ends: NDArray[np.intp], judge: Judge
) -> tuple[NDArray[np.float64], float]: ...
def errors_added(
    tree: Any, X: Any, rows: NDArray[np.intp], donors: NDArray[np.intp], judge: Judge
) -> NDArray[np.float64]: ...
