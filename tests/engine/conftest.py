import sys
from importlib import import_module
from pathlib import Path

import pytest

from sapwood._core._cpu import runnable_splitters
from sapwood._model import growth
from sapwood._model.routes import Routes

sys.path.insert(0, str(Path(__file__).parents[1] / "cases"))  # for `import run`

ROUTES = {
    "lists": Routes(lists=True, list_rows=0, pair_rows=0),
    "lists, then ranks, then pairs": Routes(lists=True, list_rows=12, pair_rows=5),
    "sorted ranks": Routes(lists=False, cells_per_row=0, pair_rows=0),
    "tallied ranks": Routes(lists=False, cells_per_row=16, pair_rows=0),
    "pairs": Routes(lists=False, pair_rows=40),
}


@pytest.fixture
def engines(monkeypatch):
    """`for name in engines():` runs its body as shipped, and then on each route of each build."""

    def each():
        yield "as shipped"
        for build in runnable_splitters():
            splitter = import_module(f"sapwood._core.{build}").ExactSplitter
            for name, routes in ROUTES.items():

                def choose(rules, *_, routes=routes):
                    # Only the search for the best threshold can read lists.
                    return routes._replace(lists=routes.lists and rules.splitter == "best")

                with monkeypatch.context() as patch:
                    patch.setattr(growth, "ExactSplitter", splitter)
                    patch.setattr(growth, "choose_routes", choose)
                    yield f"{name}, {build}"

    return each
