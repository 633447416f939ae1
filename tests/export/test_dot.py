import io
import re
import subprocess
from xml.etree import ElementTree

import numpy as np
import pydotplus
import pytest
from view_cases import AWKWARD, MODELS, case, chain, iris, read_condition, rows_of, watermelon

import sapwood
from sapwood import DecisionTreeClassifier, export_graphviz

SVG = "{http://www.w3.org/2000/svg}"
pytestmark = pytest.mark.filterwarnings("ignore:::pydotplus.parser")


def render(dot):
    """The lines of text that Graphviz draws, by node ("3") and by edge ("0->1")."""
    done = subprocess.run(["dot", "-Tsvg"], input=dot.encode(), capture_output=True, check=True)
    assert not done.stderr
    return {
        group.find(f"{SVG}title").text: [
            text.text.replace("\xa0", " ").strip() for text in group.iter(f"{SVG}text")
        ]
        for group in ElementTree.fromstring(done.stdout).iter(f"{SVG}g")
        if group.get("class") in ("node", "edge")
    }


@pytest.mark.parametrize("kind", MODELS)
def test_the_picture_routes_every_training_row_as_the_model_does(kind):
    model, train, _ = case(kind, 1)
    texts = render(export_graphviz(model, precision=1))
    edges = {}
    for title, answer in texts.items():
        if "->" in title:
            parent, child = title.split("->")
            edges.setdefault(parent, {})[child] = "".join(answer)
    for row, end in zip(rows_of(train), model.apply(train), strict=True):
        node = "0"
        while node in edges:
            question, answers = texts[node][0], edges[node]
            value = row[question.split()[0]]
            if value is None and not question.endswith("missing"):
                (node,) = (child for child in answers if answers[child].endswith("missing"))
            elif question.endswith("?"):
                (node,) = (child for child in answers if answers[child] == str(value))
            else:
                node = sorted(answers, key=int)[not read_condition(question)(row)]
        assert int(node) == end


@pytest.mark.parametrize("special_characters", [False, True])
@pytest.mark.parametrize("name", AWKWARD)
def test_names_stay_text(name, special_characters):
    model = sapwood.ID3Classifier().fit({name: [name, "z"]}, [name, "z"])
    dot = export_graphviz(model, special_characters=special_characters)
    texts = {title: "\n".join(lines) for title, lines in render(dot).items()}
    assert texts["0"].startswith(f"{name} ?")
    child = model.apply({name: [name]})[0]
    assert texts[f"0->{child}"] == name
    assert texts[str(child)].endswith(f"class = {name}")
    assert len(pydotplus.graph_from_dot_data(dot).get_edges()) == 2


def test_pydotplus_recolours_a_node_and_writes_a_png():
    graph = pydotplus.graph_from_dot_data(export_graphviz(watermelon()[0], filled=True))
    graph.get_node("1")[0].set_fillcolor("#123456")
    assert b"#123456" in graph.create_svg()
    assert graph.create_png().startswith(b"\x89PNG")


def test_the_statistics_are_the_nodes_own():
    model, X, y = iris(max_depth=2)
    texts, paths = render(export_graphviz(model, node_ids=True)), model.decision_path(X).toarray()
    for node, passes in enumerate(paths.T):
        counts = [int(np.sum(y[passes == 1] == label)) for label in model.classes_]
        assert texts[str(node)][0] == f"node #{node}"
        gini, *facts = texts[str(node)][-4:]
        assert float(gini.removeprefix("gini = ")) == round(sapwood.gini(counts), 3)
        majority = model.classes_[np.argmax(counts)]
        assert facts == [f"samples = {sum(counts)}", f"value = {counts}", f"class = {majority}"]


def test_options():
    model = iris(max_depth=2)[0]
    options = {"proportion": True, "impurity": False, "class_names": True, "label": "root"}
    layout = {"rotate": True, "rounded": True, "leaves_parallel": True, "filled": True}
    texts = render(
        export_graphviz(model, max_depth=1, special_characters=True, **options, **layout)
    )
    assert texts["0"][:2] == ["petal length (cm) ≤ 2.45", "samples = 100.0%"]
    assert texts["1"] == ["33.3%", "[1, 0, 0]", "y[0]"]
    assert texts["3"] == texts["4"] == ["(...)"]
    assert "class" not in export_graphviz(model, class_names=False)
    with pytest.raises(ValueError, match="label"):
        export_graphviz(model, label="some")


def test_several_outputs():
    model = sapwood.DecisionTreeRegressor().fit([[0], [1]], [[1, 2], [3, 5]])
    assert render(export_graphviz(model, filled=True))["0"][-1] == "value = [2, 3.5]"


def test_thousands_of_levels_render():
    levels = [f"level number {i}" for i in range(3000)]
    model = DecisionTreeClassifier().fit({"x": levels * 2}, [0, 1] * 3000)
    assert " ".join(render(export_graphviz(model))["0"]).count("level number") == 1500


def test_files_are_utf8_and_the_font_is_the_callers(tmp_path):
    model, stream = watermelon()[0], io.StringIO()
    for out_file in tmp_path / "tree.dot", stream:
        assert export_graphviz(model, out_file, fontname="Noto Sans CJK SC") is None
    assert (tmp_path / "tree.dot").read_text(encoding="utf-8") == stream.getvalue()
    assert "纹理" in stream.getvalue()
    assert set(re.findall('fontname="(.*?)"', stream.getvalue())) == {"Noto Sans CJK SC"}


def test_a_deep_tree():
    assert export_graphviz(chain()[0]).count("->") == 10_000
