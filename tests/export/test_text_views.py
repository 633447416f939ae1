import datetime as dt
import json
import re
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from view_cases import MODELS, case, chain, iris, read_condition, rows_of, watermelon

import sapwood
from sapwood import DecisionTreeClassifier, DecisionTreeRegressor, export_dict, export_text

TREE_VIEWS = [
    export_text,
    export_dict,
    sapwood.export_graphviz,
    sapwood.export_html,
    sapwood.export_rules,
    sapwood.export_sql,
    sapwood.plot_tree,
]


def column(values):
    return np.array(values, dtype=float)[:, None]


def follow(text, row):
    """The leaf's line that a reader of the text arrives at."""
    depth = 0
    for line in text.splitlines():
        indent, words = line.split("|--- ")
        if len(indent) == 4 * depth:
            if words.startswith(("class: ", "value: ")):
                return words
            depth += read_condition(words)(row)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", MODELS)
def test_the_text_routes_every_training_row_as_the_model_does(kind, seed):
    model, train, _ = case(kind, seed)
    text = export_text(model, max_depth=None, decimals=1)
    for row, predicted in zip(rows_of(train), model.predict(train), strict=True):
        leaf = follow(text, row)
        if isinstance(predicted, str):
            assert leaf == f"class: {predicted}"
        else:
            assert json.loads(leaf[7:]) == pytest.approx([predicted], abs=0.05)


@pytest.mark.parametrize(
    "options", [{}, {"max_depth": 1}, {"spacing": 1, "decimals": 4}, {"show_weights": True}]
)
def test_the_text_is_scikit_learns(options):
    rng = np.random.default_rng(0)
    X, y, weights = column(rng.permutation(40)), rng.integers(3, size=40), rng.random(40)
    ours = DecisionTreeClassifier(max_depth=4).fit(X, y, sample_weight=weights)
    theirs = sklearn.tree.DecisionTreeClassifier(max_depth=4).fit(X, y, sample_weight=weights)
    assert export_text(ours, **options) == sklearn.tree.export_text(theirs, **options)


@pytest.mark.parametrize(
    "pair",
    [("0.0011", "0.0013"), ("2e-9", "3e-9"), ("1", "1.0000000000000002"), ("1e300", "2e300")],
)
def test_a_threshold_gains_digits_until_it_separates(pair):
    model = DecisionTreeClassifier().fit(column(pair), [0, 1])
    for text in export_text(model), sapwood.export_graphviz(model):
        shown = Fraction(re.search(r"<= *([-+.\de]+)", text).group(1))
        assert Fraction(pair[0]) <= shown < Fraction(pair[1])


def test_a_threshold_gains_no_needless_digits():
    model = DecisionTreeClassifier().fit(column([1.23456, 7.65432]), [0, 1])
    assert "<= 4.44\n" in export_text(model)


def test_missing_values_show_only_where_training_saw_them():
    X = column([1, 9, np.nan])
    assert "<= 5.00 or missing" in export_text(DecisionTreeClassifier().fit(X, [0, 1, 0]))
    assert ">  5.00 or missing" in export_text(DecisionTreeClassifier().fit(X, [0, 1, 1]))
    assert "missing" not in export_text(DecisionTreeClassifier().fit(X[:2], [0, 1]))


@pytest.mark.parametrize("view", TREE_VIEWS[:-1])
def test_presence_is_not_printed_as_an_infinite_threshold(view):
    text = str(view(DecisionTreeClassifier().fit(column([1, 2, np.nan, np.nan]), [0, 0, 1, 1])))
    assert not re.search(r"\binf\b|e999", text)
    assert re.search("is not missing|IS NOT NULL", text)


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([dt.date(2024, 3, 1), dt.date(2024, 3, 2)], "2024-03-01"),
        (pd.to_datetime(["2024-03-01", "2024-03-02"]), "2024-03-01"),
        (pd.to_datetime(["2024-03-01 05:00", "2024-03-08 06:00"]), "2024-03-04 00:00:00"),
        (pd.to_datetime(["2024-03-01 05:10:07", "2024-03-01 07:20:00"]), "2024-03-01 06:00:00"),
        ([dt.time(8, 20), dt.time(10, 50)], "09:00:00"),
    ],
)
def test_times_print_as_times(values, shown):
    model = DecisionTreeClassifier().fit(pd.DataFrame({"when": values}), [0, 1])
    assert f"when <= {shown}\n" in export_text(model)


def test_line_breaks_in_names_keep_one_line_a_node():
    model = case("id3", 1, awkward=True)[0]
    text = export_text(model, max_depth=None)
    assert len(text.splitlines()) == model.tree_.node_count - 1 + model.get_n_leaves()
    assert "two\\nlines" in text


def test_several_outputs():
    X = column([0, 1])
    labels = DecisionTreeClassifier().fit(X, [["a", "d"], ["b", "c"]])
    assert "weights: [[1.00, 0.00], [0.00, 1.00]] class: [A, D]" in export_text(
        labels, class_names=[["A", "B"], ["C", "D"]], show_weights=True
    )
    assert export_dict(labels) == {"feature_0": {"<= 0.5": ["a", "d"], "> 0.5": ["b", "c"]}}
    assert "value: [3.00, 4e-09]" in export_text(
        DecisionTreeRegressor().fit(X, [[1, 2], [3, 4e-9]])
    )


def test_the_textbooks_dicts():
    rows = np.array([[1, 1], [1, 1], [1, 0], [0, 1], [0, 1]])
    model = sapwood.ID3Classifier().fit(rows, ["yes", "yes", "no", "no", "no"])
    shown = repr(export_dict(model, ["Tree", "leaves"]))
    assert shown == "{'Tree': {0: 'no', 1: {'leaves': {0: 'no', 1: 'yes'}}}}"
    color = {"色泽": {"青绿": "是", "浅白": "是", "乌黑": {"触感": {"硬滑": "是", "软粘": "否"}}}}
    assert export_dict(watermelon()[0]) == {
        "纹理": {
            "清晰": {"根蒂": {"蜷缩": "是", "稍蜷": color, "硬挺": "否"}},
            "稍糊": {"触感": {"硬滑": "否", "软粘": "是"}},
            "模糊": "否",
        }
    }


@pytest.mark.parametrize("kind", MODELS)
def test_the_dict_routes_every_training_row_as_the_model_does(kind):
    model, train, _ = case(kind, 1)
    nested = export_dict(model)

    def takes(name, key, row):
        if isinstance(key, str) and " " in key:
            return read_condition(f"{name} {key}")(row)
        return key == row[name]

    for row, predicted in zip(rows_of(train), model.predict(train), strict=True):
        subtree = nested
        while isinstance(subtree, dict):
            ((name, branches),) = subtree.items()
            (subtree,) = (child for key, child in branches.items() if takes(name, key, row))
        assert subtree == predicted
        assert type(subtree) in (str, float)


def test_a_deep_tree_exports():
    model = chain()[0]
    assert model.get_depth() == 5000
    assert "truncated branch of depth 4990" in export_text(model)
    assert export_text(model, max_depth=None, spacing=1).count("class: ") == 5001
    subtree, depth = export_dict(model), 0
    while isinstance(subtree, dict):
        subtree, depth = list(subtree["feature_0"].values())[1], depth + 1
    assert depth == 5000


def test_a_lone_leaf():
    model = DecisionTreeClassifier().fit([[0], [1]], ["a", "a"])
    assert export_text(model) == "|--- class: a\n"
    assert export_dict(model) == "a"


def test_a_forests_trees_keep_names_and_labels():
    _, X, y = iris()
    text = export_text(sapwood.RandomForestClassifier(2, random_state=0).fit(X, y).estimators_[0])
    assert "petal" in text
    assert "class: setosa" in text


@pytest.mark.parametrize("view", TREE_VIEWS)
def test_views_refuse_what_is_not_one_fitted_tree(view):
    with pytest.raises(ValueError, match=r"estimators_\[0\]"):
        view(sapwood.RandomForestRegressor(2).fit([[0], [1]], [0, 1]))
    with pytest.raises(ValueError, match="fit"):
        view(DecisionTreeClassifier())
    with pytest.raises(ValueError, match="sapwood tree"):
        view(sklearn.tree.DecisionTreeClassifier().fit([[0], [1]], [0, 1]))


@pytest.mark.parametrize(
    "bad",
    [
        {"feature_names": ["a"]},
        {"feature_names": "abcd"},
        {"class_names": ["a", "b"]},
        {"max_depth": -1},
        {"spacing": 0},
        {"decimals": 1.5},
    ],
)
def test_a_bad_argument_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        export_text(iris()[0], **bad)


def test_names_may_come_as_a_dict_by_number():
    model = iris()[0]
    by_number = export_text(model, class_names={2: "c", 0: "a", 1: "b"})
    assert by_number == export_text(model, class_names=["a", "b", "c"])
    with pytest.raises(ValueError, match="keys 0 to 2"):
        export_text(model, class_names={1: "a", 2: "b", 3: "c"})
