"""The manual and help() keep up with the code."""

import inspect
import re
from pathlib import Path

import pytest

import sapwood

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
PUBLIC = {
    name: getattr(module, name) for module in (sapwood, sapwood.datasets) for name in module.__all__
}
ESTIMATORS = [name for name in PUBLIC if name.endswith(("Classifier", "Regressor", "CV"))]
FUNCTIONS = [name for name in PUBLIC if inspect.isfunction(PUBLIC[name])]


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def names_in_the_api_page():
    return set(re.findall(r"`(\w+)[`(]", read("docs/api.md")))


def methods_and_fitted_attributes(cls):
    return [
        name
        for name, member in inspect.getmembers(cls)
        if not name.startswith("_") and (name.endswith("_") or inspect.isfunction(member))
    ]


def test_the_api_page_names_everything_public():
    assert set(PUBLIC) <= names_in_the_api_page()


@pytest.mark.parametrize("name", [*FUNCTIONS, "GridSearchCV"])
def test_the_api_page_gives_the_real_signature(name):
    parameters = inspect.signature(PUBLIC[name]).parameters.values()
    plain = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    assert f"`{name}{plain}`".replace("'", '"') in read("docs/api.md")


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_api_page_and_help_cover_an_estimator(name):
    cls = PUBLIC[name]
    members = methods_and_fitted_attributes(cls)
    assert set(members) <= names_in_the_api_page()
    assert [member for member in members if not inspect.getdoc(getattr(cls, member))] == []
    for parameter in inspect.signature(cls).parameters:
        assert re.search(rf"(`|{name}\([^)]*)\b{parameter}\b", read("docs/api.md")), parameter
        assert f"{parameter} : " in cls.__doc__


def test_every_public_name_has_its_own_docstring():
    assert [name for name, thing in PUBLIC.items() if not thing.__doc__] == []


def test_both_tutorials_have_the_same_code_output_and_pictures():
    english, chinese = read("docs/tutorial.md"), read("docs/tutorial.zh.md")
    for part in FENCED, re.compile(r"\(images/.*?\)"):
        assert part.findall(english) == part.findall(chinese) != []


def anchors(page):
    """The headings, as GitHub names them in links."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_within_the_project_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", FENCED.sub("", read(page))):
        target = page.parent / (file or page.name)
        assert target.exists()
        assert not anchor or anchor in anchors(target)
