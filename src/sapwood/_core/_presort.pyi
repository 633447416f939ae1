from typing import Any

import numpy as np
from numpy.typing import NDArray

class Columns:
    n_rows: int
    n_features: int
    def __init__(self, X: Any, n_levels: NDArray[np.int32], routes: object) -> None: ...
    def count_unlisted(self) -> int: ...
    def prepare(self, first: int, end: int) -> None: ...
