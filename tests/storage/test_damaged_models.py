"""A file or pickle that is truncated, altered, foreign or newer gets a ValueError."""

import io
import pickle
import tracemalloc
import zipfile

import numpy as np
import pytest
from kept_models import KEPT
from loader_fuzzer import read_parts, run_case, write_parts

import sapwood


def kept(name):
    return KEPT / "format-1" / f"{name}.sapwood"


@pytest.fixture
def refused(tmp_path):
    """Check that a file of these bytes or parts is refused, in little memory."""

    def check(message, *parts):
        path = tmp_path / "model"
        path.write_bytes(*parts) if len(parts) == 1 else write_parts(path, *parts)
        load = sapwood.load
        tracemalloc.start()
        try:
            with pytest.raises(ValueError, match=message):
                load(path)
            assert tracemalloc.get_traced_memory()[1] < 10**7
        finally:
            tracemalloc.stop()

    return check


def test_truncated_files(refused):
    data = kept("id3").read_bytes()
    for size in [*range(0, len(data), 97), len(data) - 1]:
        refused("truncated", data[:size])


def test_a_flipped_bit_in_any_member(refused):
    data = kept("forest-classifier").read_bytes()
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        ends = [member.header_offset for member in archive.infolist()[1:]]
    for end in ends:
        refused("damaged", data[: end - 1] + bytes([data[end - 1] ^ 1]) + data[end:])


def test_foreign_files(refused):
    np.savez(arrays := io.BytesIO(), threshold=[1.0])
    for data in b"a,b\n1,2\n", arrays.getvalue(), kept("id3").with_suffix(".pickle").read_bytes():
        refused(r"not a file that sapwood\.save wrote", data)
    for document in [], {}, {"format": "other"}:
        refused(r"not a file that sapwood\.save wrote", document, {})


def test_newer_files_and_pickles(refused):
    refused("format 99 .* Upgrade", {"format": "sapwood", "version": 99}, {"new": b"?"})
    model = sapwood.load(kept("id3"))
    state = model.__getstate__()
    state["_record"] = {"version": 99}
    with pytest.raises(ValueError, match="Upgrade"):
        sapwood.ID3Classifier().__setstate__(state)
    with pytest.raises(ValueError, match="Upgrade"):
        model.tree_.__reduce__()[0]({"version": 99})


def test_nothing_is_unpickled(refused, tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    document, arrays = read_parts(kept("id3"))
    refused("not a plain array", document, arrays | {"classes": np.array([Trap()])})
    refused("not a file", pickle.dumps(Trap()))
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"class": "use_executor"}, "class"),
        ({"class": "DecisionTreeRegressor"}, "does not suit its class"),
        ({"fitted": None}, "not fitted"),
        ({"parameters": {"colour": 1}}, "colour"),
        ({"parameters": {"criterion": []}}, "criterion must be"),
        ({"parameters": {"ccp_alpha": "x"}}, "ccp_alpha must be"),
        ({"results": {"predict": 1}}, "not a result"),
        ({"results": {"classes_": 1}}, "not a result"),
        ({"results": {"__class__": 1}}, "not a result"),
        ({"results": {"again_": {"$array": "share.npy"}}}, "share.npy"),
        ({"results": {"x_": {"$eval": "1"}}}, "eval"),
        ({"results": {"x_": {"$decimal": "1e999999999"}}}, "decimal"),
        ({"results": {"x_": {"$fraction": ["1e999999999", None]}}}, "damaged"),
        ({"results": {"x_": {"$scalar": ["<M8[s/0]", 1]}}}, "scalar"),
        ({"results": {"x_": {"$random_state": [[0] * 624, -9, 0, 0.0]}}}, "position"),
    ],
)
def test_false_documents(refused, change, message):
    document, arrays = read_parts(kept("tree-classifier"))
    if "class" in change:
        document["parameters"] = {}
    refused(message, document | change, arrays)


def test_a_forest_is_no_lone_tree(refused):
    document, arrays = read_parts(kept("forest-regressor"))
    change = {"class": "DecisionTreeRegressor", "parameters": {}}
    refused("does not suit its class", document | change, arrays)


@pytest.mark.parametrize(
    ("name", "column", "at", "value", "message"),
    [
        ("tree-regressor", "node_count", 0, 0, "empty"),
        ("tree-regressor", "node_count", 0, 2**31 - 1, "children has the wrong shape"),
        ("tree-regressor", "node_count", 0, 2**63, "node_count is out of range"),
        ("tree-regressor", "children", 0, 0, "no split leads to"),
        ("tree-regressor", "children", 0, 1, "number of children"),
        ("tree-regressor", "children", 0, 2**31 - 1, "number of children"),
        ("tree-regressor", "feature", 0, 5, "feature is out of range"),
        ("tree-regressor", "feature", slice(None), 1, "suit its column"),
        ("tree-regressor", "feature", slice(None), 0, "suit its column"),
        ("tree-regressor", "kind", 0, 4, "kind is out of range"),
        ("tree-regressor", "missing", 0, 4, "missing is out of range"),
        ("tree-regressor", "missing", 0, 2, "number of children"),
        ("tree-regressor", "threshold", 0, np.nan, "NaN"),
        ("tree-regressor", "threshold", slice(None), -np.inf, "time is out of range"),
        ("tree-regressor", "threshold", slice(None), 1e300, "time is out of range"),
        ("tree-regressor", "margin", 0, 2**16 - 1, "margin"),
        ("tree-regressor", "level_count", 0, 2**31 - 1, "level has the wrong shape"),
        ("tree-regressor", "level", -1, 5, "level that its column lacks"),
        ("tree-regressor", "value", -1, np.inf, "value is not finite"),
        ("tree-regressor", "gain", 0, np.nan, "gain is not finite"),
        ("tree-regressor", "impurity", -1, np.inf, "impurity is not finite"),
        ("tree-regressor", "weight", -1, -1.0, "negative"),
        ("tree-regressor", "weight", 0, 0.0, "no rows"),
        ("tree-regressor", "rows", 0, 0, "no rows"),
        ("tree-classifier", "label", -1, 3, "label is out of range"),
        ("tree-classifier", "label", 1, 0, "out of order"),
        ("tree-classifier", "label_count", -1, 0, "lacks class shares"),
        ("tree-classifier", "label_count", -1, 2**31 - 1, "label has the wrong shape"),
        ("tree-classifier", "share", 0, np.nan, "share is out of range"),
        ("tree-classifier", "share", 0, 1.0, "add up"),
        ("forest-classifier", "kept", -1, 60, "kept"),
    ],
)
def test_false_columns(refused, name, column, at, value, message):
    document, arrays = read_parts(kept(name))
    arrays[column] = arrays[column].astype(float if type(value) is float else np.uint64)
    arrays[column][at] = value
    refused(message, document, arrays)


def test_a_remote_date_still_prints(tmp_path):
    document, arrays = read_parts(kept("tree-regressor"))
    arrays["threshold"][:] = 1e18
    write_parts(tmp_path / "model", document, arrays)
    year = str(np.datetime64(10**18, "s")).partition("-")[0]
    assert year in str(sapwood.export_rules(sapwood.load(tmp_path / "model")))


def test_false_shapes_of_trees(refused):
    document, arrays = read_parts(kept("extra-trees-regressor"))
    for shift, message in (1, "no split leads to"), (-1, "more children than nodes"):
        counts = arrays["node_count"] + np.array([shift, -shift, 0])
        filled = {name: np.ones_like(arrays[name]) for name in ("rows", "weight")}
        refused(message, document, arrays | filled | {"node_count": counts.astype(np.uint8)})


def test_branches_must_be_the_levels(refused):
    document, arrays = read_parts(kept("id3"))
    for column in document["fitted"]["schema"]["columns"]:
        column.get("levels", {"$tuple": []})["$tuple"].append("龙")
    refused("branches are not its levels", document, arrays)


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        ("<f8", (10**12,)),
        ("<f8", (0, 10**12)),
        ("<U0", (10**12,)),
        ("<M8[s/0]", ()),
        ("<f8", (-1,)),
    ],
)
def test_false_array_headers(refused, dtype, shape):
    document, arrays = read_parts(kept("id3"))
    header = {"descr": dtype, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(member := io.BytesIO(), header)
    refused("classes.npy is not", document, arrays | {"classes": member.getvalue()})


def test_text_beyond_unicode(refused):
    document, arrays = read_parts(kept("id3"))
    arrays["classes"].view(np.uint32)[-1] = 2**32 - 1
    refused("garbled", document, arrays)
    state = sapwood.load(kept("id3")).__getstate__()
    state["_record"]["targets"]["classes"] = [arrays["classes"]]
    with pytest.raises(ValueError, match="garbled"):
        sapwood.ID3Classifier().__setstate__(state)


def test_nothing_is_decompressed(refused):
    refused("compressed", *read_parts(kept("id3")), zipfile.ZIP_DEFLATED)


def test_deep_nesting(refused):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("model.json", "[" * 200_000)
    refused("damaged", data.getvalue())


def test_random_damage_is_refused_or_harmless(tmp_path):
    loaded = [run_case(seed, tmp_path / "model") for seed in range(600)]
    assert any(loaded) and not all(loaded)
