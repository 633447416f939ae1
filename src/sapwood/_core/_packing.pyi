from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

def take_apart(trees: Sequence[Any], **columns: NDArray[Any]) -> tuple[int, int]: ...
def put_together(
    node_counts: Sequence[int], **columns: NDArray[Any]
) -> list[tuple[NDArray[np.void], NDArray[np.void], NDArray[np.int32]]]: ...
