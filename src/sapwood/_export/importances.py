"""Feature importances as bars."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from sapwood._estimators import Estimator
from sapwood._export.arguments import Names, check_count, fitted_record, names_of_features
from sapwood._export.canvas import axes_to_draw_on, literal_text
from sapwood._export.colors import scale_color
from sapwood._export.wording import one_line

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_importances(
    model: Estimator,
    *,
    feature_names: Names = None,
    max_features: int | None = 20,
    ax: Axes | None = None,
) -> Axes:
    """Draw `feature_importances_` as bars, the largest on top, and return the axes.

    Parameters
    ----------
    model : a fitted tree or forest.
    feature_names : one name a feature; by default the fitted column names.
    max_features : the most bars to draw; None draws one for every feature.
    ax : the axes to draw on; by default the current ones.
    """
    check_count("max_features", max_features, least=1, optional=True)
    names = names_of_features(fitted_record(model), feature_names)
    importances = model.feature_importances_
    order = np.argsort(-importances, kind="stable")[:max_features]
    labels = [one_line(names[feature]) for feature in order]

    ax, is_new = axes_to_draw_on(ax)
    if is_new:
        ax.figure.figure.set_figheight(min(0.9 + 0.3 * len(order), 60))
    bars = ax.barh(range(len(order)), importances[order], height=0.7, color=scale_color(0.9))
    ax.bar_label(bars, fmt="%.3f", padding=4, fontsize="small")
    ax.set_yticks(range(len(order)), labels, **literal_text(labels))
    ax.set(xlim=(0, 1.16 * (importances.max() or 1)), ylim=(len(order) - 0.4, -0.6))
    cut = f" (top {len(order)} of {len(names):,} features)" if len(order) < len(names) else ""
    ax.set_xlabel(f"share of the fall in impurity{cut}")
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right"]].set_visible(False)
    return ax
