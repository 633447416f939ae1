import numpy as np
from numpy.typing import NDArray

from sapwood._core._node import TreeArrays

class Splitter: ...

class Builder:
    splitter: Splitter | None
    def __init__(self, splitter: Splitter, rules: object) -> None: ...
    def grow(
        self, seed: int, weights: NDArray[np.float64] | None, counts: NDArray[np.int32] | None
    ) -> None: ...
    def finish(self) -> TreeArrays: ...
