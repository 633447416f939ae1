import sys
from importlib import import_module
from pathlib import Path

import pytest

from sapwood._core._cpu import runnable_builds
from sapwood._model import growth
from sapwood._model.routes import Routes

sys.path.insert(0, str(Path(__file__).parents[1] / "cases"))  # for `import run`

ROUTES = {
    "lists": Routes(lists=True, pair_rows=0, ranks="rough"),
    "sieve, then lists": Routes(
        lists=True, pair_rows=2, ranks="rough", sieve_rows=2, list_rows=6, carries_numbers=True
    ),
    "sieved ranks": Routes(lists=False, pair_rows=0, sieve_rows=2, fineness=2),
    "lists, then pairs": Routes(lists=True, pair_rows=5, planes=9),
    "flags": Routes(lists=True, pair_rows=2, unlisted_ranks=40, flag_ranks=17),
    "sorted ranks": Routes(lists=False, cells_per_row=0, pair_rows=0, planes=99),
    "tallied ranks": Routes(lists=False, cells_per_row=16, pair_rows=0),
    "whole columns": Routes(lists=False, pair_rows=2, member_rows=1, member_columns=0),
    "abreast": Routes(lists=False, abreast_rows=512, pair_rows=3, ranked_rows=9),
    "pairs": Routes(lists=False, pair_rows=48, reads_whole_rows=False),
}


@pytest.fixture
def engines(monkeypatch):
    """`for name in engines():` runs its body as shipped, and then on each route of each build."""

    def each():
        yield "as shipped"
        for build in runnable_builds():
            splitter = import_module(f"sapwood._core._splitter{build}").ExactSplitter
            for name, routes in ROUTES.items():

                def choose(rules, *_, routes=routes):
                    # Only the search for the best threshold can read lists.
                    if rules.splitter == "best":
                        return routes
                    ranks = "none" if routes.ranks == "rough" else "all"
                    ranks = "all" if rules.splitter == "multiway" else ranks
                    return routes._replace(lists=False, ranks=ranks)

                with monkeypatch.context() as patch:
                    patch.setattr(growth, "ExactSplitter", splitter)
                    patch.setattr(growth, "choose_routes", choose)
                    yield f"{name}, _splitter{build}"

    return each
