"""Interrupted and failed fits."""

import gc
import signal
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sapwood import DecisionTreeClassifier, RandomForestClassifier, RandomForestRegressor, _parallel
from sapwood._estimators import planting, single_tree


def test_a_failed_refit_leaves_the_model_whole(model, table, grid):
    X, y = table
    expected = model.fit(X, y).predict(grid)
    for arguments in (X[:, :2], y[:-1]), (X[:, :2], y + 1, -np.ones(200)), (X[:, :0], y + 1):
        with pytest.raises(ValueError):
            model.fit(*arguments)
    assert_array_equal(model.predict(grid), expected)


def test_a_failure_after_growth_leaves_the_model_whole(table, grid):
    X, y = table
    model = RandomForestRegressor(40, random_state=0).fit(X, y)
    expected, trees = model.predict(grid), model.estimators_
    with pytest.raises(ZeroDivisionError):
        model.set_params(oob_score=lambda y, predicted: 1 / 0).fit(X, -y)
    assert_array_equal(model.predict(grid), expected)
    assert model.estimators_ is trees


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(),
        RandomForestClassifier(4, bootstrap=False),
        RandomForestClassifier(4, bootstrap=False, n_jobs=2),
    ],
    ids=repr,
)
def test_ctrl_c_stops_a_fit_inside_a_tree(model, table, grid, monkeypatch):
    expected, threads = model.fit(*table).predict(grid), set(threading.enumerate())
    growing, real = threading.Event(), _parallel.checkpoint

    def in_main_thread():
        if growing.is_set() and threading.current_thread() is threading.main_thread():
            signal.raise_signal(signal.SIGINT)
        real()

    def in_engine():
        growing.set()
        in_main_thread()

    # The signal comes once the engine is at work, and at a known place.
    monkeypatch.setattr(_parallel, "checkpoint", in_main_thread)
    monkeypatch.setattr(planting, "checkpoint", in_engine)
    monkeypatch.setattr(single_tree, "checkpoint", in_engine)
    # Alternating labels peel off a row a split: left alone, one such tree would take minutes.
    rows = np.arange(500_000)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(rows[:, np.newaxis], rows % 2)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert set(threading.enumerate()) <= threads
    assert_array_equal(model.predict(grid), expected)


CAPPED = """
import resource, sys
import numpy as np
from sapwood import RandomForestRegressor

X = np.random.default_rng(0).random((100_000, 2))
model = RandomForestRegressor(2).fit(X[:99], X[:99, 0])
expected = model.predict(X[:9])
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**25, resource.getrlimit(resource.RLIMIT_AS)[1]))
try:
    model.set_params(n_estimators=1000, n_jobs=int(sys.argv[1])).fit(X, X[:, 0])
except MemoryError:
    print("refused")
print((model.predict(X[:9]) == expected).all())
print(len(model.set_params(n_estimators=3, n_jobs=1).fit(X[:99], X[:99, 0])))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space")
@pytest.mark.parametrize("n_jobs", ["1", "2", "64"])
def test_running_out_of_memory_is_an_error_and_the_process_goes_on(n_jobs):
    printed = subprocess.check_output([sys.executable, "-c", CAPPED, n_jobs], text=True)
    assert printed.split() == ["refused", "True", "3"]


def test_a_thousand_fits_leak_nothing(table):
    X, y = table[0][:30], table[1][:30]

    def memory_after(n_rounds):
        for _ in range(n_rounds):
            DecisionTreeClassifier().fit(X, y).predict(X)
            RandomForestRegressor(2, random_state=0).fit(X, y).predict(X)
        sys._clear_type_cache()  # it keeps thousands of the names that were looked up alive
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        settled = memory_after(50)
        assert memory_after(500) - settled < 16_000
    finally:
        tracemalloc.stop()
