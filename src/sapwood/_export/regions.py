"""What a model predicts over the plane of two features, with the data on top."""

from __future__ import annotations

from importlib import import_module
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sapwood._estimators import Estimator, Fitted
from sapwood._export import arguments
from sapwood._export.arguments import Names
from sapwood._export.canvas import axes_to_draw_on, literal_text
from sapwood._export.colors import INK, LEGEND_CLASSES, LINE, class_color
from sapwood._export.wording import DAY, ROUND_TIMES, one_line
from sapwood._table import Column, ColumnKind

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

Floats = NDArray[np.float64]

MAX_CELLS = 400  # along one axis
MAX_TICKS = 30


def plot_regions(
    model: Estimator,
    X: Any,
    y: Any = None,
    *,
    features: tuple[int | str, int | str] | None = None,
    feature_names: Names = None,
    class_names: Names = None,
    output: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a model's predictions over two features, under the rows of X, and return the axes.

    Any other feature is held at its median in X, or at its commonest level. Rows that lack a
    finite value or a known level for either feature have no place in the picture.

    Parameters
    ----------
    model : a fitted tree or forest.
    X : rows with all of the model's features.
    y : their labels or targets, which colour the points.
    features : the names or numbers of the horizontal and the vertical feature. By default, the
        two most important, in column order.
    feature_names, class_names : as in `export_text`.
    output : which output to draw, for a model with several.
    ax : the axes to draw on; by default the current ones.
    """
    fitted = arguments.fitted_record(model)
    names = arguments.names_of_features(fitted, feature_names)
    classes = arguments.names_of_classes(fitted, class_names)
    output = arguments.chosen_output(fitted, output)
    pair = _chosen_pair(model, names, features)
    coded = fitted.schema.encode(X)
    truth = None if y is None else fitted.targets.encode(y, coded.shape[0])[:, output]
    columns = [fitted.schema.columns[feature] for feature in pair]
    points = np.array([_values(fitted, coded, feature) for feature in pair])
    drawn = np.isfinite(points).all(axis=0)
    if not drawn.any():
        raise ValueError(
            f"X has no row with a value for both {names[pair[0]]} and {names[pair[1]]}."
        )
    points, truth = points[:, drawn], None if truth is None else truth[drawn]
    edges = [_edges(fitted, feature, values) for feature, values in zip(pair, points, strict=True)]
    surface = _surface(fitted, _typical_row(fitted, coded), pair, edges, output)

    ax, _ = axes_to_draw_on(ax)
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, points.shape)
    points += jitter * [[bool(_levels(column))] for column in columns]
    grid = list(map(_position, columns, edges))
    places = list(map(_position, columns, points))
    if classes:
        _draw_classes(ax, grid, surface, places, truth, classes[output])
    else:
        _draw_means(ax, grid, surface, places, truth)
    ax.set(xlim=grid[0][[0, -1]], ylim=grid[1][[0, -1]])
    for axis, column, feature in zip((ax.xaxis, ax.yaxis), columns, pair, strict=True):
        _label_axis(axis, column, one_line(names[feature]))
    ax.spines[:].set_color(LINE)
    if len(names) > 2:
        ax.set_title("other features at typical values", loc="right", fontsize="small")
    return ax


def _chosen_pair(model: Estimator, names: list[str], features: object) -> list[int]:
    if len(names) < 2:
        raise ValueError("plot_regions needs a model of at least two features.")
    if features is None:
        return sorted(np.argsort(-model.feature_importances_, kind="stable")[:2].tolist())
    pair = []
    for feature in arguments.listed("features", features, 2, "axis"):
        if isinstance(feature, Integral) and 0 <= int(feature) < len(names):
            pair.append(int(feature))
        elif feature in names:
            pair.append(names.index(feature))
        else:
            raise ValueError(f"features holds {feature!r}; give a feature's name or its number.")
    if pair[0] == pair[1]:
        raise ValueError("features must name two different features.")
    return pair


def _levels(column: Column) -> tuple[Any, ...]:
    return (False, True) if column.kind == ColumnKind.BOOLEAN else column.levels


def _values(fitted: Fitted, coded: Any, feature: int) -> Floats:
    """One coded column, with NaN for unseen levels."""
    values = coded[:, [feature]]
    values = (values if isinstance(values, np.ndarray) else values.toarray()).ravel()
    count = len(fitted.schema.columns[feature].levels)
    return np.where((values >= 0) & (values < count) if count else True, values, np.nan)


def _typical_row(fitted: Fitted, coded: Any) -> Floats:
    row = np.full(fitted.schema.n_features, np.nan)
    for feature in np.unique(
        np.concatenate([tree.feature[~tree.is_leaf] for tree in fitted.trees])
    ):
        values = _values(fitted, coded, feature)
        values = values[~np.isnan(values)]
        if len(values) and fitted.schema.columns[feature].levels:
            row[feature] = np.bincount(values.astype(np.intp)).argmax()
        elif len(values):
            row[feature] = np.quantile(values, 0.5, method="lower")
    return row


def _edges(fitted: Fitted, feature: int, values: Floats) -> Floats:
    """The borders of the cells along one axis: the model's own thresholds, if they are few."""
    if levels := _levels(fitted.schema.columns[feature]):
        return np.linspace(-0.5, len(levels) - 0.5, len(levels) + 1)
    padding = 0.05 * (np.ptp(values) or max(abs(values[0]), 1))
    low, high = values.min() - padding, values.max() + padding
    cuts = np.concatenate([tree.threshold[tree.feature == feature] for tree in fitted.trees])
    edges: Floats = np.unique([low, *cuts[(low < cuts) & (cuts < high)], high])
    return edges if len(edges) <= MAX_CELLS else np.linspace(low, high, MAX_CELLS)


def _surface(
    fitted: Fitted, typical: Floats, pair: list[int], edges: list[Floats], output: int
) -> Floats:
    """The predicted mean, or class number, in the middle of each cell."""
    across, up = ((edge[:-1] + edge[1:]) / 2 for edge in edges)
    counts = fitted.targets.class_counts
    rows = np.tile(typical, (len(across), 1))
    rows[:, pair[0]] = across
    surface = np.empty((len(up), len(across)))
    for line, height in zip(surface, up, strict=True):
        rows[:, pair[1]] = height
        values = fitted.predictor.predict(rows)
        if counts:
            line[:] = values[:, sum(counts[:output]) : sum(counts[: output + 1])].argmax(axis=1)
        else:
            line[:] = values[:, output]
    return surface


def _dots(count: int) -> dict[str, Any]:
    """Points shrink and lose their outlines as they grow many, to leave the regions visible."""
    area = float(np.clip(6000 / count, 2, 32))
    return {"s": area, "edgecolors": INK, "linewidths": area / 64 if area > 4 else 0}


def _draw_classes(
    ax: Axes,
    grid: list[Floats],
    surface: Floats,
    places: list[Floats],
    truth: Any,
    labels: list[Any],
) -> None:
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    pale = ListedColormap([class_color(number, 0.3) for number in range(len(labels))])
    ax.pcolormesh(*grid, surface, cmap=pale, vmin=-0.5, vmax=len(labels) - 0.5, rasterized=True)
    # Grey comes last, for the -1 of a label that the model does not know.
    strong = np.array([*map(class_color, range(len(labels))), LINE])
    ax.scatter(
        places[0], places[1], c=LINE if truth is None else strong[truth], **_dots(len(places[0]))
    )
    if len(labels) <= LEGEND_CLASSES:
        texts = [one_line(str(label)) for label in labels]
        # matplotlib would drop a label that starts with "_", so the texts are set afterwards.
        patches = [Patch(facecolor=color, label="class") for color in strong[:-1]]
        legend = ax.legend(handles=patches, handlelength=0.8, loc="best", edgecolor="none")
        style = literal_text(texts)
        for entry, text in zip(legend.get_texts(), texts, strict=True):
            entry.set(text=text, **style)


def _draw_means(
    ax: Axes, grid: list[Floats], surface: Floats, places: list[Floats], truth: Any
) -> None:
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize

    shown = surface if truth is None else np.append(surface, truth)
    colors: dict[str, Any] = {"cmap": "viridis", "norm": Normalize(shown.min(), shown.max())}
    ax.pcolormesh(*grid, surface, alpha=0.6, rasterized=True, **colors)
    fill = {"c": LINE} if truth is None else {"c": truth, **colors}
    ax.scatter(places[0], places[1], **fill, **_dots(len(places[0])))
    ax.figure.colorbar(ScalarMappable(**colors), ax=ax).outline.set_edgecolor(LINE)


def _position(column: Column, values: Floats) -> Floats:
    """Coded values on matplotlib's scale, which counts dates in days."""
    if not column.is_temporal or column.kind == ColumnKind.DURATION:
        return values
    start = float(import_module("matplotlib.dates").date2num(np.datetime64(column.origin, "s")))
    return start + values / DAY


def _label_axis(axis: Axis, column: Column, name: str) -> None:
    from matplotlib import ticker

    dates: Any = import_module("matplotlib.dates")  # which has no type annotations
    axis.set_label_text(name, **literal_text([name]))
    if levels := _levels(column):
        ticks = range(0, len(levels), -(-len(levels) // MAX_TICKS))
        texts = [one_line(str(levels[tick])) for tick in ticks]
        is_crowded = axis is axis.axes.xaxis and sum(map(len, texts)) > 50
        axis.set_ticks(ticks, texts, rotation=90 * is_crowded, **literal_text(texts))
    elif column.kind == ColumnKind.DURATION:
        third = float(np.ptp(axis.get_view_interval())) / 3
        unit = next(
            (unit for unit in ROUND_TIMES if unit <= third), 10 ** np.floor(np.log10(third))
        )
        axis.set_major_locator(ticker.MultipleLocator(third // unit * unit))
        axis.set_major_formatter(lambda seconds, _: column.text_at(seconds))
    elif column.is_temporal:
        locator = dates.AutoDateLocator(maxticks=8)
        axis.set_major_locator(locator)
        is_clock = column.kind == ColumnKind.TIME
        axis.set_major_formatter(
            dates.DateFormatter("%X") if is_clock else dates.ConciseDateFormatter(locator)
        )
