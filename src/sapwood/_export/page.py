"""A tree as collapsible HTML. It needs no script, so notebooks that forbid them show it too."""

from __future__ import annotations

from html import escape

from sapwood._estimators import Estimator
from sapwood._export.arguments import Destination, Names, check_count, deliver
from sapwood._export.colors import LEGEND_CLASSES, class_color, scale_color
from sapwood._export.description import Description, Step
from sapwood._export.wording import counted, with_signs

SECTION_DEPTH = 100  # browsers flatten what is nested a few hundred deep
OPEN_NODES = 40
NOTEBOOK_NODES = 255
NOTEBOOK_BRANCHES = 50

# Colours of text and background are inherited, so that dark notebooks stay dark.
STYLE = """<style>
.sapwood{font:14px/1.45 system-ui,sans-serif;max-width:62em;overflow-x:auto}
.sapwood header{margin:0 0 .7em .4em}
.sapwood header strong{font-size:1.2em;margin-right:.6em}
.sapwood header p{margin:.3em 0 0}
.sapwood header p span{margin-right:1.2em;display:inline-block}
.sapwood header i{display:inline-block;width:.8em;height:.8em;border-radius:3px;margin-right:.4em}
.sapwood small{font-size:inherit;opacity:.65}
.sapwood section+section{margin-top:2em}
.sapwood details>:not(summary){margin-left:.9em;border-left:1px solid #8885}
.sapwood summary,.sapwood .row{display:flex;align-items:center;gap:.9em;padding:.2em .4em;
min-width:40em;font-variant-numeric:tabular-nums}
.sapwood summary{cursor:pointer;list-style:none}
.sapwood summary::-webkit-details-marker{display:none}
.sapwood summary:hover,.sapwood .row:hover{background:#8882}
.sapwood summary::before,.sapwood .row::before{content:"•";flex:none;width:1em;margin-right:-.6em;
text-align:center;opacity:.55}
.sapwood summary::before{content:"▸"}
.sapwood details[open]>summary::before{content:"▾"}
.sapwood .if{flex:1;white-space:pre-wrap;overflow-wrap:anywhere}
.sapwood .if b{font-weight:600}
.sapwood .bars{flex:none;width:8em;display:grid;gap:2px}
.sapwood .bars span{display:flex;height:.75em;border-radius:3px;overflow:hidden;background:#8882}
.sapwood .then{flex:none;width:12em;white-space:pre-wrap;overflow-wrap:anywhere}
.sapwood .row .then{font-weight:600}
.sapwood .then small{font-weight:400}
.sapwood .rows{flex:none;width:7em;text-align:right}
</style>"""

PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
<title>{title}</title>
</head>
<body style="max-width:868px;margin:2em auto;padding:0 1em">
{tree}
</body>
</html>
"""


def export_html(
    model: Estimator,
    out_file: Destination | None = None,
    *,
    max_depth: int | None = None,
    feature_names: Names = None,
    class_names: Names = None,
    precision: int = 3,
) -> str | None:
    """Return a fitted tree as one self-contained web page, or write it to `out_file`.

    Each node is a line that opens and closes, with its condition, its class shares or mean, its
    prediction and its rows. The page has no script and loads nothing.

    Parameters
    ----------
    model : a fitted tree, or one of a forest's `estimators_`.
    out_file : a path or an open text file; None returns the text.
    max_depth : the depth of the deepest node to include, with the root at 0. None includes all.
    feature_names, class_names : as in `export_text`.
    precision : decimals of the numbers. A threshold gets more where it needs them to divide the
        training rows as the model does.
    """
    check_count("max_depth", max_depth, optional=True)
    check_count("precision", precision)
    tree = Description(model, feature_names, class_names, digits=precision)
    title = escape(type(model).__name__)
    body = _fragment(tree, title, max_depth, None)
    return deliver(PAGE.format(title=title, tree=body), out_file)


def notebook_html(model: Estimator) -> str:
    """The top of a fitted tree, as HTML for a notebook's cell."""
    tree, title = Description(model), escape(type(model).__name__)
    return _fragment(tree, title, tree.depth_within(NOTEBOOK_NODES), NOTEBOOK_BRANCHES)


def _fragment(
    tree: Description, title: str, max_depth: int | None, max_branches: int | None
) -> str:
    open_depth = tree.depth_within(OPEN_NODES)
    sections = [["<section>"]]
    unclosed: list[list[str]] = []  # for each ancestor, the section that its children go in
    for step in tree.walk(max_depth, max_branches):
        while len(unclosed) > step.depth:
            unclosed.pop().append("</details>")
        section = unclosed[-1] if unclosed else sections[0]
        node, cells = step.node, _cells(tree, step)
        if tree.is_leaf(node):
            section.append(f'<div class="row">{cells}</div>')
            continue
        is_open = step.depth < open_depth
        if step.depth and step.depth % SECTION_DEPTH == 0:
            link = f'<div class="row"><a href="#node-{node}">continued below</a></div>'
            section.append(f"<details><summary>{cells}</summary>{link}</details>")
            section, is_open = [f'<section id="node-{node}">'], True
            sections.append(section)
        section.append(f"<details{' open' * is_open}><summary>{cells}</summary>")
        if step.hidden:
            section.append(f'<div class="row"><small>{tree.omitted(step)}</small></div>')
        unclosed.append(section)
    for section in unclosed:
        section.append("</details>")
    body = "".join("\n".join(section) + "\n</section>" for section in sections)
    return f'<div class="sapwood">{STYLE}\n{_header(tree, title)}\n{body}</div>'


def _header(tree: Description, title: str) -> str:
    size = f"{counted(tree.tree.n_leaves, 'leaf', 'leaves')}, depth {tree.tree.max_depth}"
    legends = "".join(
        "<p>"
        + "".join(
            f'<span><i style="background:{class_color(number)}"></i>{escape(str(label))}</span>'
            for number, label in enumerate(labels)
        )
        + "</p>"
        for labels in tree.classes
        if len(labels) <= LEGEND_CLASSES
    )
    return f"<header><strong>{title}</strong><small>{size}</small>{legends}</header>"


def _cells(tree: Description, step: Step) -> str:
    node = step.node
    if step.condition:
        words = tree.predicate(step.parent, step.condition)
        condition = f"<b>{escape(step.condition.feature)}</b> {escape(with_signs(words))}"
    else:
        condition = "<b>all rows</b>"
    if tree.classes:
        outputs = list(zip(tree.classes, tree.shares(node), strict=True))
        bars = [
            "".join(
                _bar(share, class_color(number), f"{labels[number]}: {share:.1%}")
                for number, share in shares.items()
            )
            for labels, shares in outputs
        ]
        outcomes = [
            f"{escape(str(label))} <small>{_percent(max(shares.values()))}</small>"
            for label, (_, shares) in zip(tree.predictions(node), outputs, strict=True)
        ]
    else:
        # The least mean keeps a sliver, and the palest colours would not show on the track.
        bars = [_bar(0.04 + 0.96 * at, scale_color(0.4 + 0.6 * at)) for at in tree.positions(node)]
        outcomes = tree.numbers(tree.means(node))
    outcome = "\n".join(outcomes)
    return (
        f'<span class="if">{condition}</span>'
        f'<span class="bars"><span>{"</span><span>".join(bars)}</span></span>'
        f'<span class="then">{outcome}</span>'
        f'<small class="rows">{counted(tree.rows(node), "row")}</small>'
    )


def _percent(share: float) -> str:
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def _bar(width: float, color: str, hint: str = "") -> str:
    title = f' title="{escape(hint)}"' if hint else ""
    return f'<i style="width:{width:.1%};background:{color}"{title}></i>'
