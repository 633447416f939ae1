"""docs/algorithm.md in slow, plain Python. It shares no code with sapwood.

Read in this order: arithmetic, grids, scores, levels, splits, growth.
"""

from reference.growth import grow

__all__ = ["grow"]
