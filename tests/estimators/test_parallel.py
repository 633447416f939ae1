"""Threads and executors give the one-thread model, bit for bit."""

import multiprocessing
import os
import pickle
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from sapwood import RandomForestClassifier, RandomForestRegressor, use_executor
from sapwood._parallel import checkpoint, in_threads, thread_count


def fingerprint(forest):
    return [pickle.dumps(tree.tree_) for tree in forest]


def awkward_fit():
    rng = np.random.default_rng(0)
    X = {"x": np.where(rng.random(300) < 0.1, np.nan, rng.random(300))}
    X["soil"] = rng.choice(["clay", "loam", "sand"], 300)
    model = RandomForestClassifier(
        40, class_weight="balanced_subsample", ccp_alpha=1e-3, oob_score=True, random_state=0
    )
    model.fit(X, rng.integers(0, 3, 300), rng.integers(0, 4, 300))
    return fingerprint(model), model.oob_score_


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_thread_count_changes_nothing(container):
    rng = np.random.default_rng(0)
    X, y = container(rng.integers(0, 9, (2500, 3)).astype(float)), rng.lognormal(0, 3, 2500)
    one, many = (
        RandomForestRegressor(33, n_jobs=n_jobs, oob_score=True, random_state=0).fit(X, y)
        for n_jobs in (1, 4)
    )
    assert fingerprint(many) == fingerprint(one)
    assert_array_equal(many.oob_prediction_, one.oob_prediction_)
    assert_array_equal(many.predict(X), one.predict(X))
    assert_array_equal(many.apply(X), one.apply(X))


def test_thread_count():
    assert [thread_count(n) for n in (None, 1, 3, -(10**6))] == [1, 1, 3, 1]
    assert 1 <= thread_count(-1) <= os.cpu_count()
    assert thread_count(-2) == max(1, thread_count(-1) - 1)


def test_threads_keep_order_and_pass_on_errors():
    assert in_threads(str, range(50), 3) == list(map(str, range(50)))
    assert in_threads(str, [], 3) == []
    with pytest.raises(ZeroDivisionError):
        in_threads(lambda n: 1 / n, range(-5, 5), 3)


def test_an_error_stops_the_threads_of_an_inner_map():
    started = threading.Event()

    def wait_for_ever(_):
        started.set()
        while True:
            checkpoint()

    def fail_or_wait(fails):
        if not fails:
            return in_threads(wait_for_ever, range(2), 2)
        started.wait()
        raise KeyError

    for order in [True, False], [False, True]:
        started.clear()
        with pytest.raises(KeyError):
            in_threads(fail_or_wait, order, 2)
        assert "sapwood" not in {thread.name for thread in threading.enumerate()}


def test_ctrl_c_outranks_an_earlier_error():
    both_began = threading.Barrier(2)

    def fail(is_first):
        both_began.wait()
        if is_first:
            raise ValueError
        try:
            while True:
                checkpoint()
        finally:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        in_threads(fail, [True, False], 2)


def test_many_threads_predict_with_one_model(forest, table, grid):
    expected = pickle.loads(pickle.dumps(forest.fit(*table))).predict(grid)
    with ThreadPoolExecutor(8) as pool:
        rows = pool.map(forest.predict, np.split(grid, len(grid)))
    assert_array_equal(np.concatenate(list(rows)), expected)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::RuntimeWarning")
def test_threads_then_fork(table):
    def run():
        return fingerprint(RandomForestClassifier(6, n_jobs=2, random_state=0).fit(*table))

    expected = run()
    child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(run() != expected))
    child.start()
    child.join(600)  # only a deadlock comes near this
    child.kill()
    assert child.exitcode == 0


def test_each_batch_is_one_submission_and_only_inside_the_block():
    class Counting(ThreadPoolExecutor):
        submitted = 0

        def submit(self, *args):
            self.submitted += 1
            return super().submit(*args)

    with Counting(2) as pool:
        with use_executor(pool, n_batches=3):
            inside = awkward_fit()
        assert awkward_fit() == inside
    assert pool.submitted == 3


def test_bad_executors_are_refused():
    with pytest.raises(ValueError, match="executor"), use_executor(4):
        pass
    with pytest.raises(ValueError, match="n_batches"), use_executor(ThreadPoolExecutor(), 0):
        pass


def test_a_process_pool_grows_the_local_model():
    expected = awkward_fit()
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool, use_executor(pool):
        assert awkward_fit() == expected


def test_dask_grows_the_local_model_though_a_worker_dies(tmp_path):
    distributed = pytest.importorskip("distributed")
    expected = awkward_fit()

    def die_once(function, batch):
        try:
            (tmp_path / "died").touch(exist_ok=False)
        except FileExistsError:
            return function(batch)
        os._exit(1)

    class LosingAWorker:
        """A worker's process ends without warning, in the middle of the eighth batch."""

        submitted = 0

        def submit(self, *args):
            self.submitted += 1
            return executor.submit(*(die_once, *args) if self.submitted == 8 else args)

    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster, timeout=600) as client,
    ):
        executor = client.get_executor(pure=False)
        with use_executor(executor):
            assert awkward_fit() == expected
        with use_executor(LosingAWorker()):
            assert awkward_fit() == expected
    assert (tmp_path / "died").exists()
