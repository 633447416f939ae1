import numpy as np
from numpy.typing import NDArray

def within_limits(
    nodes: NDArray[np.void],
    stats: NDArray[np.void],
    max_depth: int,
    min_rows: int,
    min_gain: float,
) -> NDArray[np.bool_]: ...
def best_first(
    nodes: NDArray[np.void], stats: NDArray[np.void], allowed: NDArray[np.bool_], max_leaves: int
) -> NDArray[np.bool_]: ...
def profitable(parent: NDArray[np.int32], profit: NDArray[np.float64]) -> NDArray[np.bool_]: ...
def critical_alphas(
    parent: NDArray[np.int32], gain: NDArray[np.float64], added_leaves: NDArray[np.int32]
) -> NDArray[np.float64]: ...
