import datetime as dt
import subprocess
import sys
import warnings
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from scipy import sparse
from view_cases import AWKWARD, case, chain, iris, watermelon

import sapwood
from sapwood import plot_importances, plot_regions, plot_tree
from sapwood._export.layout import tidy_centers


@pytest.fixture
def ax():
    return FigureCanvasAgg(Figure(figsize=(9, 6))).figure.subplots()


def draw(ax):
    """Render the figure; a character without a font is a warning, and so an error."""
    with warnings.catch_warnings(action="error"):
        ax.figure.canvas.draw()


def assert_tidy(ax):
    for ax.figure.dpi in 100, 72, 85, 150:
        draw(ax)
        frames = [text.get_bbox_patch().get_window_extent() for text in ax.texts]
        assert not any(first.overlaps(second) for first, second in combinations(frames, 2))
        assert all(ax.bbox.contains(*corner) for frame in frames for corner in frame.corners())


@pytest.mark.parametrize("seed", range(20))
def test_the_layout_keeps_order_and_distance_and_centres_parents(seed):
    rng = np.random.default_rng(seed)
    parents, depths, path = [-1], [0], [0]
    for box in range(1, 60):
        del path[max(1, len(path) + 1 - rng.geometric(0.5)) :]
        parents.append(path[-1])
        depths.append(len(path))
        path.append(box)
    widths = rng.uniform(1, 5, 60)
    centers = tidy_centers(parents, widths)
    for depth in set(depths):
        level = np.equal(depths, depth)
        assert np.all(
            (centers - widths / 2)[level][1:] >= (centers + widths / 2)[level][:-1] - 1e-9
        )
    for parent in set(parents[1:]):
        assert centers[parent] == pytest.approx(centers[np.equal(parents, parent)][[0, -1]].mean())


def test_a_small_tree_is_drawn_whole(ax):
    model = iris()[0]
    boxes = plot_tree(model, filled=True, rounded=True, fontsize=30, ax=ax)
    assert len(boxes) == model.tree_.node_count
    assert boxes[0].get_text().startswith("petal length (cm) <= 2.45\n")
    assert_tidy(ax)


@pytest.mark.parametrize(
    "model",
    [
        lambda: chain()[0],
        lambda: case("regressor", 1)[0],
        lambda: sapwood.ID3Classifier().fit({"x": [f"v{i}" for i in range(300)]}, [0, 1] * 150),
    ],
)
def test_a_large_tree_shows_a_readable_top(ax, model):
    boxes = plot_tree(model(), filled=True, ax=ax)
    assert len(boxes) > 4
    assert boxes[0].get_fontsize() > 4.5
    assert any(box.get_text().startswith("…") for box in boxes)
    assert_tidy(ax)


def test_a_new_figure_fits_the_tree():
    pyplot.switch_backend("agg")
    pyplot.close("all")
    boxes = plot_tree(watermelon()[0])
    assert boxes[0].get_fontsize() == 9
    assert_tidy(boxes[0].axes)
    pyplot.close("all")


@pytest.mark.parametrize("plot", ["tree", "regions", "importances"])
def test_names_stay_text_and_find_a_font(ax, plot):
    names = [name for name in AWKWARD if "\n" not in name] + ["_under"]
    X = {"$a^$": names, "密度": np.arange(len(names)) + 0.5}
    model = sapwood.ID3Classifier().fit(X, names)
    if plot == "tree":
        plot_tree(model, max_depth=1, ax=ax)
        assert set(names) <= {text.get_text() for text in ax.texts}
    elif plot == "regions":
        plot_regions(model, X, names, ax=ax)
        assert {text.get_text() for text in ax.get_legend().get_texts()} == set(names)
    else:
        plot_importances(model, ax=ax)
        assert {text.get_text() for text in ax.get_yticklabels()} == set(X)
    draw(ax)


def test_a_font_installed_after_matplotlib_listed_its_own_is_found(ax, monkeypatch):
    bundled = [font for font in fontManager.ttflist if font.name.startswith("DejaVu")]
    monkeypatch.setattr(fontManager, "ttflist", bundled)
    boxes = plot_tree(watermelon()[0], ax=ax)
    assert len(boxes[0].get_fontfamily()) == 2
    draw(ax)


def surface_at(ax, points):
    mesh = ax.collections[0]
    corners = mesh.get_coordinates()
    across = np.searchsorted(corners[0, :, 0], points[:, 0]) - 1
    up = np.searchsorted(corners[:, 0, 1], points[:, 1]) - 1
    return np.asarray(mesh.get_array())[up, across]


@pytest.mark.parametrize(
    "model", [sapwood.DecisionTreeRegressor(), sapwood.RandomForestClassifier(3, random_state=0)]
)
@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix])
def test_the_regions_are_the_predictions(ax, model, container):
    rng = np.random.default_rng(0)
    X, y = rng.random((61, 3)), rng.integers(3, size=(61, 2))
    assert plot_regions(model.fit(X, y), container(X), y, features=(2, 0), output=1, ax=ax) is ax
    probes = rng.uniform(0.1, 0.9, (500, 3))
    probes[:, 1] = np.median(X[:, 1])
    assert np.array_equal(surface_at(ax, probes[:, [2, 0]]), model.predict(probes)[:, 1])
    assert np.array_equal(ax.collections[1].get_offsets(), X[:, [2, 0]])


def test_points_lie_on_regions_of_their_own_colour_on_axes_of_levels_and_dates(ax):
    days = pd.date_range("2024-01-01", periods=30)
    X = pd.DataFrame({"soil": ["clay", "loam", "sand"] * 9 + [None] * 3, "day": days})
    y = np.random.default_rng(0).integers(2, size=30)
    plot_regions(sapwood.DecisionTreeClassifier().fit(X, y), X, y, ax=ax)
    draw(ax)
    dots = ax.collections[1]
    assert np.array_equal(surface_at(ax, dots.get_offsets()), y[:27])
    legend = np.array([to_rgb(patch.get_facecolor()) for patch in ax.get_legend().get_patches()])
    assert np.array_equal(dots.get_facecolors()[:, :3], legend[y[:27]])
    assert [text.get_text() for text in ax.get_xticklabels()] == ["clay", "loam", "sand"]
    assert "2024" in ax.yaxis.get_offset_text().get_text()


def test_axes_of_durations_and_times_have_round_ticks(ax):
    X = {"wait": pd.to_timedelta([1, 40, 90], "h"), "at": [dt.time(hour) for hour in (1, 9, 23)]}
    plot_regions(sapwood.DecisionTreeRegressor().fit(X, [1, 2, 3]), X, ax=ax)
    draw(ax)
    assert "2 days" in {text.get_text() for text in ax.get_xticklabels()}
    assert "12:00:00" in {text.get_text() for text in ax.get_yticklabels()}


@pytest.mark.parametrize("features", [(0, 0), (0, 9), ("petal", 1), (0, 1, 2)])
def test_bad_features_are_refused(ax, features):
    with pytest.raises(ValueError, match="features"):
        plot_regions(*iris(), features=features, ax=ax)


def test_importances_are_sorted_bars(ax):
    _, X, y = iris()
    model = sapwood.RandomForestClassifier(5, random_state=0).fit(X, y)
    plot_importances(model, max_features=3, ax=ax)
    bars = zip(ax.patches, ax.get_yticklabels(), strict=True)
    shown = [(bar.get_width(), label.get_text()) for bar, label in bars]
    assert shown == sorted(zip(model.feature_importances_, X, strict=True), reverse=True)[:3]
    assert ax.yaxis_inverted()


def test_without_matplotlib_the_error_names_the_extra():
    script = """
import sys
sys.modules["matplotlib"] = None
import sapwood
model = sapwood.DecisionTreeClassifier().fit([[0], [1]], [0, 1])
print(sapwood.export_text(model))
sapwood.plot_tree(model)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "class: 1" in done.stdout
    assert 'ImportError: Plots need matplotlib, which the "plot" extra' in done.stderr
