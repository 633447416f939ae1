import re
from html.parser import HTMLParser

import numpy as np
import pytest
from view_cases import AWKWARD, MODELS, case, chain, iris, read_condition, rows_of

import sapwood
from sapwood import export_html


class Page(HTMLParser):
    """Each node's line as a dict of its cells' texts, with how many nodes enclose it."""

    def __init__(self, html):
        super().__init__()
        self.open, self.tags, self.lines, self.deepest = [], set(), [], 0
        self.feed(html)
        assert not self.open

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        role = dict(attributes).get("class")
        if role == "if":
            inside = [tag for tag, _ in self.open]
            self.lines.append({"depth": inside.count("details") - inside.count("summary")})
        if tag not in ("meta", "link"):
            self.open.append((tag, role))
            self.deepest = max(self.deepest, len(self.open))

    def handle_endtag(self, tag):
        assert self.open.pop()[0] == tag

    def handle_data(self, text):
        for _, role in self.open[-2:]:
            if role in ("if", "then", "rows"):
                self.lines[-1][role] = self.lines[-1].get(role, "") + text


@pytest.mark.parametrize("kind", MODELS)
def test_each_line_counts_the_training_rows_that_its_conditions_admit(kind):
    model, train, _ = case(kind, 1)
    root, *lines = Page(export_html(model)).lines
    assert len(lines) + 1 == model.tree_.node_count
    admitted = {root["depth"]: rows_of(train)}
    for line in lines:
        holds = read_condition(line["if"].replace("≤", "<=").replace("≠", "!="))
        admitted[line["depth"]] = list(filter(holds, admitted[line["depth"] - 1]))
        assert int(line["rows"].split()[0]) == len(admitted[line["depth"]])


def test_lines_show_shares_or_means():
    lines = Page(export_html(iris(max_depth=2)[0])).lines
    assert [line["then"] for line in lines[-2:]] == [
        f"versicolor {49 / 54:.0%}",
        f"virginica {45 / 46:.0%}",
    ]
    model = sapwood.DecisionTreeRegressor().fit([[0], [1]], [[1, 2], [3, 5]])
    assert Page(export_html(model)).lines[0]["then"] == "2\n3.5"


@pytest.mark.parametrize("name", [*AWKWARD, "</style><u>x</u>"])
def test_names_stay_text(name):
    def page(text):
        return Page(export_html(sapwood.ID3Classifier().fit({text: [text, "z"]}, [text, "z"])))

    assert page(name).tags == page("plain").tags
    assert (f"{name} = {name}", f"{name} 100%") in [
        (line["if"], line["then"]) for line in page(name).lines
    ]


def test_the_page_loads_nothing(tmp_path):
    export_html(iris()[0], tmp_path / "tree.html")
    html = (tmp_path / "tree.html").read_text(encoding="utf-8")
    assert not re.search(r'<script|src=|url\(|@import|href="(?!data:|#)', html)


def test_a_deep_tree_continues_in_sections_that_a_browser_can_nest():
    html = export_html(chain()[0])
    page = Page(html)
    assert len(page.lines) == 10_001 + html.count("continued below")
    assert page.deepest < 256
    assert re.findall('href="#(.*?)"', html) == re.findall(' id="(.*?)"', html) != []


def test_a_notebook_shows_the_top_of_a_large_tree():
    rng = np.random.default_rng(0)
    deep = sapwood.DecisionTreeRegressor().fit(rng.random((3000, 2)), rng.random(3000))
    wide = sapwood.ID3Classifier().fit({"x": [f"v{i}" for i in range(2000)]}, [0, 1] * 1000)
    for model, note in (deep, "leaves</small>"), (wide, "1,950 smaller branches"):
        assert 30 < len(Page(model._repr_html_()).lines) < 300
        assert note in model._repr_html_()
