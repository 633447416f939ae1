"""What a diagram writes in a node's box and on its edges. Graphviz and matplotlib share it."""

from __future__ import annotations

import textwrap

from sapwood._estimators import Estimator
from sapwood._export.arguments import Names, check_count
from sapwood._export.description import Description, Step
from sapwood._export.wording import bracketed, level_text, one_line, one_or_all


class Cards:
    """The text of a diagram, under the options that `export_graphviz` and `plot_tree` share."""

    def __init__(
        self,
        model: Estimator,
        feature_names: Names,
        class_names: Names | bool,
        *,
        label: str,
        impurity: bool,
        node_ids: bool,
        proportion: bool,
        precision: int,
    ) -> None:
        if label not in ("all", "root", "none"):
            raise ValueError(f"label must be 'all', 'root' or 'none', not {label!r}.")
        check_count("precision", precision)
        names = None if isinstance(class_names, bool) else class_names
        self.tree = Description(model, feature_names, names, digits=precision, unnamed="x[{}]")
        if class_names is True:
            self.tree.classes = [[f"y[{i}]" for i in range(len(own))] for own in self.tree.classes]
        self._show_class = bool(self.tree.classes) and class_names is not False
        self._measure = "entropy" if model.criterion == "gain_ratio" else model.criterion
        self._label, self._impurity, self._node_ids = label, impurity, node_ids
        self._proportion = proportion

    def question(self, node: int) -> tuple[str, str] | None:
        """A split's feature, and what is true of it on the first branch if there are not many."""
        if self.tree.is_leaf(node):
            return None
        first = self.tree.branches(node)[0].condition
        if self.tree.is_multiway(node):
            return first.feature, "?"
        return first.feature, self.tree.predicate(node, first, show_missing=False)

    def answer(self, step: Step) -> str:
        """The text on the edge into a node. Left is "True", which only the root needs to say."""
        tree, condition, parent = self.tree, step.condition, step.parent
        if condition is None:
            return ""
        siblings = tree.children(parent)
        if tree.is_multiway(parent) or step.node > siblings[1]:
            return level_text(condition.levels[0]) if condition.levels else "missing"
        answer = str(step.node == siblings[0])
        if tree.shows_missing(parent, condition):
            return f"{answer} or missing"
        is_plain = parent and len(siblings) == 2 and not tree.is_multiway(0)
        return "" if is_plain else answer

    def heading(self, node: int) -> list[str]:
        return [f"{'node ' if self._names_facts(node) else ''}#{node}"] if self._node_ids else []

    def facts(self, node: int) -> list[str]:
        """The lines of statistics."""
        tree, rows = self.tree, self.tree.rows(node)
        facts = {}
        if self._impurity:
            (facts[self._measure],) = tree.numbers([tree.tree.impurity.item(node)])
        facts["samples"] = f"{rows / tree.rows(0):.1%}" if self._proportion else str(rows)
        if tree.classes:
            table = tree.class_table(node, weighted=not self._proportion)
            facts["value"] = one_or_all([bracketed(tree.numbers(row)) for row in table])
        else:
            facts["value"] = one_or_all(tree.numbers(tree.means(node)))
        if self._show_class:
            facts["class"] = one_or_all([str(label) for label in tree.predictions(node)])
        if self._names_facts(node):
            return [f"{name} = {fact}" for name, fact in facts.items()]
        return list(facts.values())

    def _names_facts(self, node: int) -> bool:
        return self._label == "all" or (self._label == "root" and node == 0)


def wrapped(text: str, width: int) -> list[str]:
    """The lines of a text, broken after the commas of a list or, if very long, anywhere."""
    if len(text) <= width and text.isprintable():
        return [text]
    lines = []
    for line in text.splitlines():
        first, *items = one_line(line).split(", ")
        lines.append(first)
        for item in items:
            if len(lines[-1]) + len(item) + 2 > width:
                lines[-1] += ","
                lines.append(item)
            else:
                lines[-1] += f", {item}"
    return [
        part
        for line in lines
        for part in (textwrap.wrap(line, 2 * width) if len(line) > 2 * width else [line])
    ]
