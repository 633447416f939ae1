from typing import Any

import numpy as np
from numpy.typing import NDArray

class Columns:
    n_rows: int
    n_features: int
    def __init__(
        self, X: Any, n_levels: NDArray[np.int32], ranks: str, keep_order: bool
    ) -> None: ...
    def prepare(self, first: int, end: int) -> None: ...
