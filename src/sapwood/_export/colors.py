"""The colours that all pictures share. Black text is legible on each."""

from __future__ import annotations

import colorsys

from sapwood._export.description import Description, commonest

Color = tuple[float, float, float]

INK = "#24292f"
LINE = "#8c959f"
_PALETTE = (
    "f0a04b", "4fb58b", "6b9be8", "e8788a", "a98be0",
    "d9c53f", "55bfd4", "b98d6f", "e590cf", "9bbf56",
)  # fmt: skip
LEGEND_CLASSES = 20  # more colours than this cannot be told apart
_GOLDEN_ANGLE = 0.381966  # of a turn: each new hue falls far from all before it
# Means run from low to high through these.
_SCALE = ("#fbf6dc", "#bfe3b4", "#6cc3b8", "#5b9bd5")


def _rgb(code: str) -> Color:
    red, green, blue = bytes.fromhex(code.removeprefix("#"))
    return red / 255, green / 255, blue / 255


def _blend(start: Color, end: Color, part: float) -> str:
    channels = (round(255 * (a + (b - a) * part)) for a, b in zip(start, end, strict=True))
    return "#" + bytes(channels).hex()


def class_color(number: int, strength: float = 1.0) -> str:
    """A class's colour, fading to white as `strength` falls to 0."""
    if number < len(_PALETTE):
        color = _rgb(_PALETTE[number])
    else:
        color = colorsys.hls_to_rgb(number * _GOLDEN_ANGLE % 1, 0.66, 0.55)
    return _blend((1, 1, 1), color, strength)


def scale_color(position: float) -> str:
    """The colour of a mean, from 0 for the lowest to 1 for the highest."""
    place = position * (len(_SCALE) - 1)
    below = min(int(place), len(_SCALE) - 2)
    return _blend(_rgb(_SCALE[below]), _rgb(_SCALE[below + 1]), place - below)


def node_color(tree: Description, node: int) -> str:
    """The class, stronger as its lead grows, or the mean; for several outputs, the purity."""
    if tree.tree.n_outputs > 1:
        root, own = tree.tree.impurity[[0, node]].tolist()
        return class_color(2, 0.8 * (1 - own / root) if 0 <= own < root else 0)
    if not tree.classes:
        return scale_color(tree.positions(node)[0])
    (shares,) = tree.shares(node)
    first, second, *_ = sorted([*shares.values(), 0.0], reverse=True)
    return class_color(commonest(shares), 0.8 * (first - second))
