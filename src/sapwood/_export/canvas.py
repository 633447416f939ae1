"""What all plots need from matplotlib: the optional import, and text that shows as written."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def require_matplotlib() -> None:
    try:
        import matplotlib  # noqa: F401
    except ImportError as error:
        raise ImportError(
            'Plots need matplotlib, which the "plot" extra installs: pip install "sapwood[plot]"'
        ) from error


def axes_to_draw_on(ax: Axes | None) -> tuple[Axes, bool]:
    """The given axes, or else the current ones, and whether their figure is new."""
    require_matplotlib()
    if ax is not None:
        return ax, False
    from matplotlib import pyplot

    is_new = not pyplot.get_fignums()
    return (pyplot.figure(layout="constrained") if is_new else pyplot).gca(), is_new


def literal_text(texts: Iterable[str]) -> dict[str, Any]:
    """Text properties under which `$` is no formula and each character has a font, if any does."""
    from matplotlib import font_manager, rcParams

    families = list(rcParams["font.family"])
    lacking = {ord(char) for text in texts for char in text if not char.isspace()}
    usual = font_manager.findfont(font_manager.FontProperties(family=families))
    lacking -= font_manager.get_font(usual).get_charmap().keys()
    candidates = _installed_families()
    while lacking and (family := next(candidates, None)):
        path = font_manager.findfont(font_manager.FontProperties(family=[family]))
        if found := lacking & font_manager.get_font(path).get_charmap().keys():
            families.append(family)
            lacking -= found
    return {"fontfamily": families, "parse_math": False, "usetex": False}


def _installed_families() -> Iterator[str]:
    """The families that matplotlib knows, then any installed since it made its list."""
    from matplotlib import font_manager

    def families() -> list[str]:
        # "Last Resort" has a placeholder for every character.
        names = {
            font.name for font in fonts if "lastresort" not in font.name.lower().replace(" ", "")
        }
        return sorted(names, key=lambda name: ("Sans" not in name, not name.endswith("SC"), name))

    fonts = font_manager.fontManager.ttflist
    yield from families()
    for path in sorted(set(font_manager.findSystemFonts()) - {font.fname for font in fonts}):
        with suppress(OSError, RuntimeError):  # not every font file can be drawn with
            font_manager.fontManager.addfont(path)
    yield from families()
