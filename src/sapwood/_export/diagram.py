"""A tree drawn with matplotlib. All lengths here are in points."""

from __future__ import annotations

from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood._estimators import Estimator
from sapwood._export.arguments import Names, check_count
from sapwood._export.canvas import axes_to_draw_on, literal_text
from sapwood._export.cards import Cards, wrapped
from sapwood._export.colors import INK, LINE, node_color
from sapwood._export.layout import tidy_centers

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.text import Annotation

USUAL_FONT, LARGEST_FONT = 9.0, 14.0
LEAST_READABLE_PIXELS = 7
USUAL_FIGURE = 72.0 * np.array([16, 12])
LARGEST_FIGURE = 72.0 * np.array([120, 40])  # for a depth that the caller insists on
ALWAYS_WHOLE = 31  # nodes
MAX_BRANCHES = (64, 16, 8, 4)  # tried in turn when the depth is ours to choose
LINE_WIDTH, MAX_LINES = 30, 4

# In units of the font size.
PADDING, GAP_BESIDE, GAP_BELOW = 0.5, 0.6, 3.2
ANSWER_SIZE, LINE_SPACING = 0.9, 1.25

MAX_STRETCH = 1.35
HINTING = 1.12  # text may come out this much wider when it is saved at another resolution


class Box(NamedTuple):
    text: str
    answer: str  # on the edge from the parent
    parent: int  # its place among the boxes
    depth: int
    node: int | None  # None for a note of what is left out


class Arrangement(NamedTuple):
    """Boxes laid out at one font size, from the top left corner."""

    boxes: list[Box]
    font: float
    style: dict[str, Any]
    centers: NDArray[np.float64]
    tops: NDArray[np.float64]
    heights: NDArray[np.float64]
    size: NDArray[np.float64]

    def largest_font(self, room: NDArray[np.float64]) -> float:
        return self.font * float(np.min(room / self.size))


def plot_tree(
    decision_tree: Estimator,
    *,
    max_depth: int | None = None,
    feature_names: Names = None,
    class_names: Names | bool = None,
    label: str = "all",
    filled: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = False,
    precision: int = 3,
    ax: Axes | None = None,
    fontsize: float | None = None,
) -> list[Annotation]:
    """Draw a fitted tree with matplotlib, and return the annotations that are its boxes.

    Parameters
    ----------
    decision_tree : a fitted tree, or one of a forest's `estimators_`.
    max_depth : the depth of the deepest node to draw, with the root at 0. By default, a small
        tree whole, and of a large one as much of the top as stays readable in the axes.
    ax : the axes to clear and draw on; by default the current ones. If no figure is open, one is
        made to fit the tree.
    fontsize : the largest font size to use. It shrinks where boxes would otherwise overlap.

    The other parameters are those of `export_graphviz`.
    """
    check_count("max_depth", max_depth, optional=True)
    if fontsize is not None and not (isinstance(fontsize, Real) and float(fontsize) > 0):
        raise ValueError(f"fontsize must be a positive number or None, not {fontsize!r}.")
    cards = Cards(
        decision_tree,
        feature_names,
        class_names,
        label=label,
        impurity=impurity,
        node_ids=node_ids,
        proportion=proportion,
        precision=precision,
    )
    ax, is_new = axes_to_draw_on(ax)
    ax.clear()
    ax.set_axis_off()
    figure = ax.figure.figure
    if is_new:
        room = USUAL_FIGURE if max_depth is None else LARGEST_FIGURE
        font = fontsize or USUAL_FONT
        readable = 0.8 * font
    else:
        room = np.array(ax.get_window_extent().size) * 72 / figure.dpi
        font = fontsize or LARGEST_FONT
        readable = min(font, LEAST_READABLE_PIXELS * 72 / max(figure.dpi, 100))

    if max_depth is None and cards.tree.tree.node_count > ALWAYS_WHOLE:
        plan = _readable_top(ax, cards, room, readable)
    else:
        plan = _arrange(ax, _boxes(cards, max_depth, None), USUAL_FONT)
    # Small text is not quite to scale, so it is measured again. matplotlib stops at 1 point.
    plan = _arrange(ax, plan.boxes, max(1, min(font, plan.largest_font(room))))
    while plan.font > 1 and plan.largest_font(room) < plan.font:
        plan = _arrange(ax, plan.boxes, max(1, 0.98 * plan.largest_font(room)))
    if is_new:
        figure.set_layout_engine("none")
        ax.set_position((0.01, 0.01, 0.98, 0.98))
        figure.set_size_inches(*np.minimum(room, plan.size) / 72 / 0.98)
        room = plan.size
    return _draw(ax, cards, plan, room, filled, rounded)


def _readable_top(ax: Axes, cards: Cards, room: NDArray[np.float64], font: float) -> Arrangement:
    """The deepest cut that fits at this font size. The root's split always shows."""
    for max_branches in MAX_BRANCHES:
        plan = _arrange(ax, _boxes(cards, 1, max_branches), USUAL_FONT)
        if plan.largest_font(room) >= font:
            break
    for depth in range(2, cards.tree.tree.max_depth + 1):
        deeper = _arrange(ax, _boxes(cards, depth, max_branches), USUAL_FONT)
        if deeper.largest_font(room) < font:
            break
        plan = deeper
    return plan


def _boxes(cards: Cards, max_depth: int | None, max_branches: int | None) -> list[Box]:
    boxes: list[Box] = []
    places = {-1: -1}
    for step in cards.tree.walk(max_depth, max_branches):
        node, question = step.node, cards.question(step.node)
        lines = cards.heading(node) + ([" ".join(question)] if question else []) + cards.facts(node)
        places[node] = len(boxes)
        text, answer = "\n".join(map(_brief, lines)), _brief(cards.answer(step))
        boxes.append(Box(text, answer, places[step.parent], step.depth, node))
        if step.hidden:
            boxes.append(Box(cards.tree.omitted(step), "", places[node], step.depth + 1, None))
    return boxes


def _brief(text: str) -> str:
    lines = wrapped(text, LINE_WIDTH)
    if len(lines) > MAX_LINES:
        lines[MAX_LINES - 2 : -1] = ["…"]
    return "\n".join(lines)


def _arrange(ax: Axes, boxes: list[Box], font: float) -> Arrangement:
    style = literal_text(box.text + box.answer for box in boxes)
    sizes = _measure(ax, [box.text for box in boxes], font, style) + 2 * PADDING * font
    answers = _measure(ax, [box.answer for box in boxes], ANSWER_SIZE * font, style)
    widths = np.maximum(sizes[:, 0], answers[:, 0]) * HINTING + GAP_BESIDE * font
    centers = tidy_centers([box.parent for box in boxes], widths.tolist())
    centers -= np.min(centers - widths / 2)

    depths = np.array([box.depth for box in boxes])
    tallest, gaps = np.zeros((2, depths.max() + 1))
    np.maximum.at(tallest, depths, sizes[:, 1])
    np.maximum.at(gaps, depths, np.maximum(answers[:, 1] + 2 * font, GAP_BELOW * font))
    gaps[0] = GAP_BESIDE * font / 2
    bottoms = np.cumsum(gaps + tallest)
    size = np.array([np.max(centers + widths / 2), bottoms[-1] + gaps[0]])
    return Arrangement(boxes, font, style, centers, (bottoms - tallest)[depths], sizes[:, 1], size)


def _measure(ax: Axes, texts: list[str], font: float, style: dict[str, Any]) -> NDArray[np.float64]:
    probe = ax.text(0, 0, "", fontsize=font, linespacing=LINE_SPACING, **style)
    sizes = np.zeros((len(texts), 2))
    for place, text in enumerate(texts):
        probe.set_text(text)
        sizes[place] = probe.get_window_extent().size
    probe.remove()
    return sizes * 72 / ax.figure.dpi


def _draw(
    ax: Axes,
    cards: Cards,
    plan: Arrangement,
    room: NDArray[np.float64],
    filled: bool,
    rounded: bool,
) -> list[Annotation]:
    """Spread the plan over the axes, whose data limits become its points, and draw it."""
    stretch = np.minimum(room / plan.size, MAX_STRETCH)
    spare = (room - stretch * plan.size) / 2
    xs, tops = spare[0] + stretch[0] * plan.centers, spare[1] + stretch[1] * plan.tops
    ax.set(xlim=(0, room[0]), ylim=(room[1], 0))
    font, thickness = plan.font, min(1.0, plan.font / 10)
    common = {"ha": "center", "va": "center", "linespacing": LINE_SPACING, **plan.style}
    shape = f"round,pad={PADDING},rounding_size=0.6" if rounded else f"square,pad={PADDING}"

    level_bottoms: dict[int, float] = {}
    for box, bottom in zip(plan.boxes, tops + plan.heights, strict=True):
        level_bottoms[box.depth] = max(level_bottoms.get(box.depth, 0), bottom)
    middles = tops + plan.heights / 2
    annotations = []
    for box, x, top, middle in zip(plan.boxes, xs, tops, middles, strict=True):
        is_note = box.node is None
        if box.depth:
            # Edges turn below the whole level, so that they cross no box.
            turn = level_bottoms[box.depth - 1] + 0.9 * font
            path = [xs[box.parent], xs[box.parent], x, x], [middles[box.parent], turn, turn, top]
            ax.plot(*path, color=LINE, linewidth=thickness, linestyle=":" if is_note else "-")
            if box.answer:
                backing = {"facecolor": "white", "edgecolor": "none", "boxstyle": "square,pad=0.1"}
                ax.text(
                    x, (turn + top) / 2, box.answer,
                    fontsize=ANSWER_SIZE * font, color=INK, bbox=backing, **common,
                )  # fmt: skip
        frame = {
            "boxstyle": shape,
            "facecolor": node_color(cards.tree, box.node)
            if filled and box.node is not None
            else "white",
            "edgecolor": "none" if is_note else LINE,
            "linewidth": thickness,
        }
        annotations.append(
            ax.annotate(box.text, (x, middle), fontsize=font, color=INK, bbox=frame, **common)
        )
    return annotations
