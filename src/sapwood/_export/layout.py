"""Where the boxes of a tree go, left to right, so that none overlap and no width is wasted."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

# A subtree's left and right edge on each of its levels, measured from its root's centre.
Outline = tuple[NDArray[np.float64], NDArray[np.float64]]


def tidy_centers(parents: Sequence[int], widths: Sequence[float]) -> NDArray[np.float64]:
    """The centre of each box. The boxes come in depth-first order, so the root is first.

    Subtrees are pushed together until their outlines touch on some level, and each parent is
    centred over its first and last child.
    """
    children: list[list[int]] = [[] for _ in parents]
    for box in range(1, len(parents)):
        children[parents[box]].append(box)
    centers = np.zeros(len(parents))  # from the parent's, until the last loop
    outlines: dict[int, Outline] = {}
    for box in reversed(range(len(parents))):
        left = right = np.empty(0)
        for child in children[box]:
            child_left, child_right = outlines.pop(child)
            shared = min(len(right), len(child_left))
            centers[child] = np.max(right[:shared] - child_left[:shared], initial=0)
            left = np.concatenate([left, child_left[shared:] + centers[child]])
            right = np.concatenate([child_right + centers[child], right[shared:]])
        middle = centers[children[box][-1]] / 2 if children[box] else 0
        centers[children[box]] -= middle
        half = widths[box] / 2
        outlines[box] = np.append(-half, left - middle), np.append(half, right - middle)
    for box in range(1, len(parents)):
        centers[box] += centers[parents[box]]
    return centers
