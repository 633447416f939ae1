"""A tree in Graphviz's DOT language."""

from __future__ import annotations

import html
import re

from sapwood._estimators import Estimator
from sapwood._export.arguments import Destination, Names, check_count, deliver
from sapwood._export.cards import Cards, wrapped
from sapwood._export.colors import INK, LINE, node_color
from sapwood._export.wording import with_signs

LINE_WIDTH = 48
# Graphviz reads entities such as "&lt;" in plain labels too.
_ENTITY_START = re.compile(r"&(?=#?\w*;)")


def export_graphviz(
    decision_tree: Estimator,
    out_file: Destination | None = None,
    *,
    max_depth: int | None = None,
    feature_names: Names = None,
    class_names: Names | bool = None,
    label: str = "all",
    filled: bool = False,
    leaves_parallel: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = False,
    special_characters: bool = False,
    precision: int = 3,
    fontname: str = "helvetica",
) -> str | None:
    """Return a fitted tree in the DOT language, or write it to `out_file`.

    `dot -Tpng tree.dot -o tree.png` draws it. Nodes have the numbers that `tree_` gives them.

    Parameters
    ----------
    decision_tree : a fitted tree, or one of a forest's `estimators_`.
    out_file : a path or an open text file; None returns the text.
    max_depth : the depth of the deepest node to show, with the root at 0. None shows all.
    feature_names : one name a feature; by default the fitted column names.
    class_names : one name a class, in the order of `classes_`; by default the labels themselves.
        True numbers the classes, and False leaves the class out.
    label : which nodes name their statistics: "all", "root" or "none".
    filled : colour each node by its class or mean; with several outputs, by its purity.
    leaves_parallel : put all leaves on one level.
    impurity, node_ids : show each node's impurity, and its number.
    proportion : show shares in place of counts.
    rotate : grow the tree from left to right.
    rounded : round the corners of the boxes.
    special_characters : write HTML-like labels, with a real ≤ sign.
    precision : decimals of the numbers. A threshold gets more where it needs them to divide the
        training rows as the model does.
    fontname : the font of all text.
    """
    check_count("max_depth", max_depth, optional=True)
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
    tree = cards.tree
    quote = _html_label if special_characters else _plain_label
    style = ", ".join(["filled"] * bool(filled) + ["rounded"] * bool(rounded))
    font = f'fontname={_plain_label([str(fontname)])}, fontcolor="{INK}"'
    lines = [
        "digraph Tree {",
        f"graph [ordering=out, rankdir={'LR' if rotate else 'TB'}] ;",
        f'node [shape=box, style="{style}", color="{LINE}", margin="0.15,0.08", {font}] ;',
        f'edge [color="{LINE}", arrowsize=0.7, {font}] ;',
    ]
    leaves = []
    for step in tree.walk(None if max_depth is None else max_depth + 1):
        node = step.node
        is_cut = max_depth is not None and step.depth > max_depth
        if is_cut:
            text = ["(...)"]
        else:
            text = cards.heading(node)
            if question := cards.question(node):
                feature, words = question
                text.append(f"{feature} {with_signs(words) if special_characters else words}")
            text += cards.facts(node)
        fill = f', fillcolor="{"#eeeeee" if is_cut else node_color(tree, node)}"' if filled else ""
        lines.append(f"{node} [label={quote(text)}{fill}] ;")
        if node:
            answer = cards.answer(step)
            attributes = f" [label={_plain_label([f' {answer} '])}]" if answer else ""
            lines.append(f"{step.parent} -> {node}{attributes} ;")
        if leaves_parallel and (is_cut or tree.is_leaf(node)):
            leaves.append(str(node))
    if leaves:
        lines.append(f"{{rank=same ; {'; '.join(leaves)}}} ;")
    return deliver("\n".join([*lines, "}\n"]), out_file)


def _lines(texts: list[str]) -> str:
    # Backslashes start Graphviz's own escapes in both kinds of label.
    lines = [line for text in texts for line in wrapped(text, LINE_WIDTH)]
    return "\n".join(lines).replace("\\", "\\\\")


def _plain_label(texts: list[str]) -> str:
    text = _ENTITY_START.sub("&amp;", _lines(texts))
    # pydotplus cannot parse a quote that is escaped with a backslash.
    return '"' + text.replace('"', "&quot;").replace("\n", "\\n") + '"'


def _html_label(texts: list[str]) -> str:
    text = html.escape(_lines(texts))
    return "<" + text.replace("≤", "&le;").replace("\n", "<br/>") + ">"
