"""Views of a fitted model. `description` says what a tree does; each other format renders that."""

from sapwood._export.diagram import plot_tree
from sapwood._export.dot import export_graphviz
from sapwood._export.importances import plot_importances
from sapwood._export.page import export_html, notebook_html
from sapwood._export.regions import plot_regions
from sapwood._export.rules import explain, export_rules
from sapwood._export.sql import export_sql
from sapwood._export.text import export_dict, export_text

__all__ = [
    "explain",
    "export_dict",
    "export_graphviz",
    "export_html",
    "export_rules",
    "export_sql",
    "export_text",
    "notebook_html",
    "plot_importances",
    "plot_regions",
    "plot_tree",
]
