"""Local workers and Dask give the same results, within their budgets."""

import os
import pickle
import time

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from kit import forest, frame, linear, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_info
from xgboost import XGBClassifier

from jupyter_stack import Stack, StackError
from jupyter_stack.engine.runtime import shared_runtime

# Dask's shutdown leaves sockets to the garbage collector.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
two_cores = pytest.mark.skipif(shared_runtime().cores(2) < 2, reason="needs two cores")


def watched(log, last=None):
    """A learner that logs each fit's process, threads, start and end."""

    def watch(X):
        if len(X) > 100:
            started = time.time()
            time.sleep(0.3)
            with open(log, "a") as file:
                print(
                    os.getpid(), max(pool["num_threads"] for pool in threadpool_info()), started, time.time(), file=file
                )
        return X

    return make_pipeline(FunctionTransformer(watch), last or tree())


def busiest(log):
    fits = np.loadtxt(log)
    return max(fits[(fits[:, 2] <= moment) & (moment < fits[:, 3]), 1].sum() for moment in fits[:, 2])


@two_cores
def test_fits_use_the_cores_and_no_more(tmp_path):
    Stack(frame(), target="y", jobs=2).add(warm=watched(tmp_path / "warm"))
    for jobs in (1, 2):
        log = tmp_path / f"log{jobs}"
        stack = Stack(frame(), target="y", jobs=jobs, folds=6).add(own=watched(log))
        assert busiest(log) == len(set(np.loadtxt(log)[:, 0])) == jobs
    stack.predict(frame(rows=10))
    assert np.loadtxt(log)[-1, 1] == 2  # the refit is alone, and gets both


@two_cores
def test_a_gpu_learner_runs_one_fit_at_a_time_and_its_device_is_in_its_key(tmp_path):
    log = tmp_path / "log"
    stack = Stack(frame(), target="y", folds=3).add(xgb=watched(log, XGBClassifier(n_estimators=1)))
    log.unlink()
    assert stack.add(xgb=watched(log, XGBClassifier(n_estimators=1, device="cuda"))).last_run.fitted == 3
    fits = np.loadtxt(log)
    assert (fits[1:, 2] > fits[:-1, 3]).all()


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


def test_dask_gives_the_local_results_and_fills_the_local_cache_though_a_worker_dies(client, credit, tmp_path):
    marker, kernel = str(tmp_path / "died"), os.getpid()

    def die_once(X):
        if os.getpid() != kernel and not os.path.exists(marker):
            os.mkdir(marker)
            os.kill(os.getpid(), 9)
        return X[["Income", "Seniority"]]

    learners = {"linear": linear(), "forest": forest(), "own": make_pipeline(FunctionTransformer(die_once), tree())}
    remote = Stack(credit, target="Status", cluster=client).add(learners)
    expected = remote.predict_proba(credit)
    assert os.path.exists(marker)
    assert b"distributed" not in pickle.dumps(remote.model)
    assert not Stack(credit, target="Status").add(learners).last_run.fitted
    assert remote.set(test=credit[:50]).last_run.fitted <= 1  # only a learner without weight still needs its refit
    shared_runtime().store.clear()
    local = Stack(credit, target="Status").add(learners)
    pd.testing.assert_frame_equal(remote.level_one, local.level_one)
    np.testing.assert_allclose(local.predict_proba(credit), expected)
    with pytest.raises(StackError, match=r"'bad' failed on fold \d: .*max_depth"):
        remote.add(bad=tree(depth=-1))


def test_workers_with_other_versions_or_a_closed_client_are_refused(client, cache):
    def pretend(version):
        import sklearn

        from jupyter_stack.engine.origins import version_of

        sklearn.__version__, old = version, sklearn.__version__
        version_of.cache_clear()
        return old

    client.wait_for_workers(2)
    true_version, *_ = client.run(pretend, "0.1").values()
    with pytest.raises(StackError, match=r"a worker has sklearn 0\.1, but the kernel has"):
        Stack(frame(), target="y", cluster=client).add(tree=tree())
    client.run(pretend, true_version)
    assert not cache.exists()

    with Client(client.scheduler.address, set_as_default=False) as other:
        stack = Stack(frame(), target="y", cluster=other)
    with pytest.raises(StackError, match="client is closed"):
        stack.add(tree=tree())
    assert stack.set(cluster=None).add(tree=tree()).last_run.fitted == 5
