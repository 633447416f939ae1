import re

import numpy as np
import pandas as pd
import pytest
from view_cases import MODELS, case, chain, iris, read_condition, read_value, rows_of, watermelon

import sapwood
from sapwood import explain, export_rules


def read_rule(line):
    premise, outcome = re.fullmatch(r"if (.+) then (.+) \([\d,]+ rows?\)", line).groups()
    return [read_condition(term.strip("()")) for term in premise.split(" and ")], read_value(
        outcome
    )


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", MODELS)
def test_each_new_row_meets_one_printed_rule_with_its_prediction(kind, seed):
    model, _, new = case(kind, seed)
    rules = [read_rule(line) for line in str(export_rules(model)).splitlines()]
    for row, predicted in zip(rows_of(new), model.predict(new), strict=True):
        assert [then for tests, then in rules if all(test(row) for test in tests)] == [predicted]


def passes(condition, value):
    if value is None:
        return condition.missing
    if condition.column.is_temporal:
        value = condition.column.code_of(value)
    return (
        (condition.above is None or value > condition.above)
        and (condition.at_most is None or value <= condition.at_most)
        and (condition.levels is None or value in condition.levels)
        and value not in condition.excluded
    )


@pytest.mark.parametrize("kind", MODELS)
def test_explain_gives_the_rule_that_the_row_meets(kind):
    model, _, new = case(kind, 1, awkward=True)
    by_node = {rule.node: rule for rule in export_rules(model)}
    for row, node in zip(rows_of(new)[::4], model.apply(new)[::4], strict=True):
        rule = explain(model, row)
        assert rule == by_node[node]
        assert all(passes(condition, row[condition.feature]) for condition in rule.conditions)


@pytest.mark.parametrize("kind", MODELS)
def test_rules_merge_conditions_and_count_rows(kind):
    model, train, _ = case(kind, 1, awkward=True)
    rules, ends = export_rules(model), model.apply(train)
    assert len(str(rules).splitlines()) == len(rules)
    for rule in rules:
        assert len({condition.feature for condition in rule.conditions}) == len(rule.conditions)
        assert rule.rows == np.count_nonzero(ends == rule.node)


def test_an_unseen_value_stops_at_its_split():
    model, X, _ = watermelon()
    rule = explain(model, rows_of(X)[0] | {"根蒂": "新"})
    assert [condition.feature for condition in rule.conditions] == ["纹理", "根蒂"]
    assert set(rule.conditions[1].excluded) == set(X["根蒂"])
    assert (rule.prediction, rule.rows) == ("是", 0)


def test_merged_exclusions_are_in_the_order_of_the_levels():
    X = {"c": list("aaaaaaaabz")}
    model = sapwood.DecisionTreeRegressor().fit(X, [0] * 8 + [1, 9])
    assert explain(model, {"c": "a"}).conditions[0].excluded == ("b", "z")


def test_explain_takes_one_row_in_any_form():
    model, X, _ = iris()
    frame = pd.DataFrame(X)
    forms = frame.iloc[70], frame.iloc[[70]], frame.iloc[70].to_dict(), frame.to_numpy()[70]
    assert {explain(model, row).node for row in forms} == {model.apply(frame)[70]}
    with pytest.raises(ValueError, match="row"):
        explain(model, frame)


def test_equal_names_are_not_merged():
    model = sapwood.DecisionTreeClassifier().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    assert {len(rule.conditions) for rule in export_rules(model, feature_names=["a", "a"])} == {2}


def test_a_lone_leaf_with_several_outputs():
    model = sapwood.DecisionTreeRegressor().fit([[0], [0]], [[1, 2], [2, 4]])
    assert str(export_rules(model)) == str(explain(model, [5])) == "always [1.5, 3.0] (2 rows)"


def test_a_deep_tree_has_short_rules():
    model = chain()[0]
    assert len(export_rules(model)) == 5001
    assert str(explain(model, [4997])) == "if 4996.5 < feature_0 <= 4997.5 then 1 (1 row)"
