from typing import Any

import numpy as np
from numpy.typing import NDArray

NODE: np.dtype[np.void]
STATS: np.dtype[np.void]
SHARE: np.dtype[np.void]
KIND_BIT: int
FEATURE_BIT: int
SAW_MISSING_BIT: int
NEEDS_FLOAT64_BIT: int

TreeArrays = tuple[
    NDArray[np.void],
    NDArray[np.void],
    NDArray[np.float64],
    NDArray[np.void],
    NDArray[np.uint32],
    NDArray[np.int32],
]

def count_children(nodes: NDArray[np.void]) -> NDArray[np.int32]: ...
def find_parents(nodes: NDArray[np.void]) -> NDArray[np.int32]: ...
def find_depths(nodes: NDArray[np.void]) -> NDArray[np.int32]: ...
def trace_paths(
    nodes: NDArray[np.void], ends: NDArray[np.intp]
) -> tuple[NDArray[np.int64], NDArray[np.int32]]: ...
def cut(tree: Any, keep_split: NDArray[np.bool_]) -> TreeArrays: ...
