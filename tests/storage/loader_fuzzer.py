"""Damage model files and pickles at random. Each must be refused, or give a model that works.

The tests run a few hundred cases. For more: python loader_fuzzer.py SECONDS [FIRST_SEED]
"""

import copy
import io
import json
import random
import sys
import tempfile
import time
import warnings
import zipfile
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
from kept_models import KEPT, answers, new_rows
from scipy.sparse import csr_matrix

import sapwood
from sapwood._model.damage import UnreadableModelError

ROWS = new_rows()
WHOLE = [0, 1, 2, 3, 4, 5, 255, 256, 2**15, 2**16 - 1, 2**24, 2**28, 2**31 - 1, 2**31, 2**32]
REAL = [0.0, -0.0, -1.0, 0.5, 5e-324, 1e-300, 1e18, 1e300, -1.7e308, np.inf, -np.inf, np.nan]
STRANGE = [
    *(None, True, "", "x", "category", "date", "time", "empty", "\ud800", [], {}, [[]], [None]),
    *(-1, 0, 1, 2, 2**31 - 2000, 2**62, 2**64, 10**400, 0.5, 1e308),
    *({"$float": "nan"}, {"$tuple": [1, 1]}, {"$decimal": "1e999999999"}, {"$unsaved": "f"}),
    *({"$range": [0, 10**15]}, {"$scalar": ["<M8[0s]", 1]}, {"$array": "model.json"}),
    *({"$date": "2024-03-01"}, {"$objects": [[2], [1, 2]]}, {"$set": [1]}, {"$bytes": "00"}),
]
TYPES = ["u1", "u2", "u4", "u8", "i1", "i8", "f2", "f4", "f8", "?", "U3", "S2", "m8[s]"]


def read_parts(path):
    """A file's document and arrays, by NumPy's reader."""
    with np.load(path) as archive:
        arrays = {name: archive[name] for name in archive.files}
    return json.loads(arrays.pop("model.json")), arrays


def write_parts(path, document, arrays, compression=zipfile.ZIP_STORED):
    """Write a file whose checksums are right, whatever it holds. Bytes go in as they are."""
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr("model.json", json.dumps(document))
        for name, array in arrays.items():
            if not isinstance(array, bytes):
                np.save(buffer := io.BytesIO(), array)
                array = buffer.getvalue()
            archive.writestr(f"{name}.npy", array)


@cache
def originals():
    paths = sorted(KEPT.glob("*/*.sapwood"))
    return [(path.read_bytes(), read_parts(path), sapwood.load(path)) for path in paths]


def damage_bytes(data, draw):
    data, at = bytearray(data), draw.randrange(len(data))
    if draw.random() < 0.5:  # the directory is at the end
        at = len(data) - 1 - draw.randrange(1500)
    size = draw.choice([1, 2, 4, 8])
    match draw.randrange(5):
        case 0:
            data[at] ^= 1 << draw.randrange(8)
        case 1:
            data[at : at + size] = draw.choice([b"\0", b"\xff", b"\x7f"]) * size
        case 2:
            data[at : at + size] = draw.randbytes(size)
        case 3:
            data[at : at + size] = draw.randbytes(draw.randrange(9))
        case 4:
            del data[at:]
    return data


def damage_array(array, draw):
    array = array.ravel().copy()
    if not array.size:
        return np.array([draw.choice(WHOLE[:8])], np.uint16)
    at, other = draw.randrange(array.size), draw.randrange(array.size)
    with suppress(ValueError, TypeError, OverflowError):
        match draw.randrange(10):
            case 0 | 1 | 2:
                array[[at, other]] = array[[other, at]]
            case 3 | 4 | 5:
                real = array.dtype.kind == "f" or draw.random() < 0.1
                array = array.astype("f8" if real else "u8")
                where = slice(None) if draw.random() < 0.15 else at
                array[where] = draw.choice(REAL if real else WHOLE + WHOLE[:5] * 3)
            case 6:
                array.view(np.uint8)[draw.randrange(array.nbytes)] ^= 1 << draw.randrange(8)
            case 7:
                array = draw.choice([np.delete(array, at), np.insert(array, at, array[other])])
            case 8:
                array = array.astype(draw.choice(TYPES))
            case 9:
                array = draw.choice([array[::-1], array[:0], array[None], array[0]])
    return np.asarray(array)


def places(value):
    """Every (container, key) inside nested lists and dicts."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def damage_nested(value, draw):
    found = list(places(value))
    (owner, key), (lender, lent) = draw.choice(found), draw.choice(found)
    if isinstance(owner[key], np.ndarray) and draw.random() < 0.9:
        owner[key] = damage_array(owner[key], draw)
    elif draw.random() < 0.1:
        del owner[key]
    else:
        owner[key] = copy.deepcopy(lender[lent] if draw.random() < 0.3 else draw.choice(STRANGE))


def use_tree(tree, draw):
    codes = [np.nan, np.inf, -1, 0, 1, 2, 3, 0.5, 1e10]
    for name in dir(tree):
        if not name.startswith("_") and (name != "value" or tree.max_n_classes < 1000):
            getattr(tree, name)
    if tree.n_features < 1000 and tree.max_n_classes < 1000:
        X = np.reshape(draw.choices(codes, k=20 * tree.n_features), (20, -1)).astype(float)
        cut = tree.cut(np.array([draw.random() < 0.8 for _ in range(tree.node_count)]))
        for each in tree, cut, copy.deepcopy(cut):
            ends = each.apply(X)
            assert each.decision_path(csr_matrix(X))[np.arange(len(X)), ends].all()
            assert each.apply(X[:1]) == ends[0]
            each.predictor.predict(X)
            each.compute_feature_importances()


def use_model(model, draw, path):
    """A model that loads may refuse rows or a view with a ValueError, and do nothing worse."""
    estimator = getattr(model, "best_estimator_", model)
    if not hasattr(estimator, "n_features_in_"):
        return
    tree = draw.choice(getattr(estimator, "estimators_", [estimator]))
    use_tree(tree.tree_, draw)
    uses = [
        lambda: repr(model),
        lambda: answers(model, ROWS),
        lambda: estimator.predict(ROWS[0]),
        lambda: estimator.feature_importances_,
        lambda: getattr(estimator, "oob_prediction_", None),
        lambda: getattr(estimator, "oob_decision_function_", None),
        lambda: sapwood.prune(estimator, ccp_alpha=draw.choice([1e-3, 0.1])).predict(ROWS),
        lambda: sapwood.prune(tree, ROWS, tree.predict(ROWS[::-1])),
        lambda: sapwood.export_text(tree),
        lambda: sapwood.export_graphviz(tree, filled=True, proportion=True),
        lambda: sapwood.export_html(tree),
        lambda: sapwood.export_dict(tree),
        lambda: sapwood.export_sql(tree, output=0),
        lambda: str(sapwood.export_rules(tree)),
        lambda: str(sapwood.explain(tree, ROWS[1])),
        lambda: sapwood.save(model, path),
    ]
    for use in uses:
        with suppress(ValueError):
            use()


def run_case(seed, path):
    """Try one damaged model, and return whether it loaded."""
    draw = random.Random(seed)
    data, (document, arrays), original = draw.choice(originals())
    estimator = getattr(original, "best_estimator_", original)
    how = draw.choice(["bytes", "document", "arrays", "arrays", "pickle", "tree"])
    times = range(draw.choice([1, 1, 1, 2, 3]))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # absurd statistics overflow
        try:
            if how == "tree":
                rebuild, (content,) = draw.choice(estimator._fitted.trees).__reduce__()
                for _ in times:
                    damage_nested(content, draw)
                loaded = rebuild(content)
            elif how == "pickle":
                state = copy.deepcopy(estimator.__getstate__())
                for _ in times:
                    damage_nested(state["_record"], draw)
                (loaded := object.__new__(type(estimator))).__setstate__(state)
            else:
                if how == "bytes":
                    path.write_bytes(damage_bytes(data, draw))
                else:
                    document, arrays = copy.deepcopy(document), dict(arrays)
                    for _ in times:
                        damage_nested(document if how == "document" else arrays, draw)
                    arrays = {k: v for k, v in arrays.items() if isinstance(v, np.ndarray)}
                    write_parts(path, document, arrays)
                loaded = sapwood.load(path)
        except UnreadableModelError:
            return False
        if how == "bytes":  # only what does not matter escapes the checksums
            assert answers(loaded, ROWS) == answers(original, ROWS)
        elif how == "tree":
            use_tree(loaded, draw)
        else:
            use_model(loaded, draw, path)
    return True


if __name__ == "__main__":
    deadline, first = time.monotonic() + float(sys.argv[1]), int([*sys.argv, 0][2])
    n_loaded = 0
    with tempfile.TemporaryDirectory() as folder:
        for seed in count(first):
            print(f"\rseed {seed}", end="", flush=True)  # a crash leaves its seed in view
            n_loaded += run_case(seed, Path(folder, "model"))
            if time.monotonic() > deadline:
                break
    print(f"\n{seed + 1 - first} cases, of which {n_loaded} loaded; no faults")
