"""The kernel outlives boosters and the chart engine, and says what it waits for."""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import threading

import numpy as np
import pytest
from bs4 import BeautifulSoup
from catboost import CatBoostRegressor
from distributed import Client, LocalCluster
from kernels import eventually
from kit import frame, pair, tree
from lightgbm import LGBMRegressor
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRegressor

from jupyter_stack import Stack
from jupyter_stack.engine import parcels
from jupyter_stack.engine.progress import Standings
from jupyter_stack.engine.runtime import shared_runtime
from jupyter_stack.views import chart_client, drawing
from jupyter_stack.views.dashboard import Dashboard
from jupyter_stack.views.progress import progress_html, progress_text
from jupyter_stack.views.whatif import WhatIf

# Dask's shutdown leaves sockets to the garbage collector.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits, signals and forks")

DATA = frame(0, rows=60)
X, Y = DATA.drop(columns="y"), DATA.y
LOCAL = {"threads_per_worker": 1, "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}


def xgb():
    return XGBRegressor(n_estimators=2, random_state=0)


BOOSTERS = {
    "XGBoost": xgb(),
    "LightGBM": LGBMRegressor(n_estimators=2, min_child_samples=3, random_state=0, verbose=-1),
    "CatBoost": CatBoostRegressor(2, random_seed=0, verbose=0, allow_writing_files=False),
    "the end of a pipeline": make_pipeline(StandardScaler(), xgb()),
    "a step of a pipeline": make_pipeline(SelectFromModel(xgb()), Ridge()),
    "a wrapper": TransformedTargetRegressor(xgb()),
    "a vote": VotingRegressor([("ridge", Ridge()), ("xgb", xgb())]),
    "a search's candidate": GridSearchCV(Pipeline([("last", Ridge())]), {"last": [xgb()]}, cv=2),
}


def forbid_boosters_here(monkeypatch):
    """Workers import their own, unpatched."""
    for kind in (XGBRegressor, LGBMRegressor, CatBoostRegressor):
        monkeypatch.setattr(kind, "fit", lambda *arguments, **keywords: pytest.fail("it was fitted in the kernel"))


@pytest.mark.parametrize("case", BOOSTERS)
def test_a_booster_is_never_fitted_in_the_kernel_however_quick(case, monkeypatch):
    expected = cross_val_predict(BOOSTERS[case], X, Y, cv=KFold(2))
    refitted = clone(BOOSTERS[case]).fit(X, Y).predict(X)
    forbid_boosters_here(monkeypatch)
    stack = Stack(X, Y, folds=KFold(2), jobs=1).add(booster=BOOSTERS[case], ridge=Ridge())
    np.testing.assert_allclose(stack.level_one.booster, expected, rtol=1e-6)
    np.testing.assert_allclose(stack.refit_model("booster").predict(X), refitted, rtol=1e-6)


def test_nor_as_a_metalearner_in_a_what_if_or_on_a_cluster_of_the_kernels_threads(monkeypatch):
    forbid_boosters_here(monkeypatch)
    stack = Stack(X, Y, folds=2, jobs=1).add(pair(0))
    tried = WhatIf(options={"meta": "xgboost"}).tried_on(stack._result, stack._result)
    assert np.isfinite(tried.verdict.ensemble_score)
    assert np.isfinite(stack.set(meta=xgb()).predict(X)).all()
    with LocalCluster(n_workers=1, processes=False, **LOCAL) as cluster, Client(cluster) as client:
        assert Stack(X, Y, folds=2, jobs=1, cluster=client).add(xgb=xgb()).last_run.fitted == 2


def _holdout_predictions(replies):
    replies.put(Stack(X, Y, folds=KFold(3), jobs=1).add(xgb=xgb()).level_one.xgb.to_numpy())
    shared_runtime().workers.close()


@on_linux
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_forked_daemon_starts_a_worker_of_its_own():
    Stack(X, Y, folds=2, jobs=1).add(xgb=xgb())
    context = multiprocessing.get_context("fork")
    child = context.Process(target=_holdout_predictions, args=(replies := context.Queue(),), daemon=True)
    child.start()
    try:
        np.testing.assert_allclose(replies.get(timeout=90), cross_val_predict(xgb(), X, Y, cv=KFold(3)), rtol=1e-6)
    finally:
        child.kill()
        child.join()


@pytest.mark.parametrize("name", ["Zoë 数据", os.path.join(*["long" * 50] * 3)], ids=["not ASCII", "long"])
def test_temporary_cache_and_working_folders_may_have_any_name(name, tmp_path, monkeypatch):
    (folder := tmp_path / name).mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("JUPYTER_STACK_CACHE", str(folder / "cache"))
    monkeypatch.chdir(folder)
    with parcels.shared(X) as parcel:
        assert parcel.path.startswith(str(folder))
    stacks = [Stack(X, Y, folds=KFold(2), jobs=1).add(xgb=xgb()) for _ in range(2)]
    np.testing.assert_allclose(stacks[0].level_one.xgb, cross_val_predict(xgb(), X, Y, cv=KFold(2)), rtol=1e-6)
    assert stacks[1].last_run.fitted == 0
    assert os.listdir(folder) == ["cache"]


_UNDER_A_LIMIT = """
import pathlib, resource, time
resource.setrlimit(resource.RLIMIT_AS, (16 * 2**30,) * 2)
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from jupyter_stack import Stack
stack = Stack(*load_diabetes(return_X_y=True), jobs=1).add(ridge=Ridge())
pathlib.Path("output.html").write_text(stack._repr_html_())
class Endless(Ridge):
    def fit(self, X, y):
        pathlib.Path("fitting").touch()
        time.sleep(600)
stack.add(endless=Endless())
"""


@on_linux
def test_a_process_outlives_a_limit_on_address_space_and_when_killed_leaves_no_file_in_any_folder(tmp_path):
    (folder := tmp_path / "Zoë").mkdir()
    variables = os.environ | {"TMPDIR": str(folder), "OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen([sys.executable, "-c", _UNDER_A_LIMIT], cwd=tmp_path, env=variables) as process:
        try:
            eventually(lambda: (tmp_path / "fitting").exists() or process.poll() is not None)
            assert process.poll() is None
            assert list(folder.glob("jupyter_stack*"))
        finally:
            process.kill()
    eventually(lambda: not list(folder.glob("jupyter_stack*")))
    output = BeautifulSoup((tmp_path / "output.html").read_text(), "html.parser")
    assert "ridge" in output.table.get_text()
    assert output.img or "limited to 16 GiB" in output.get_text()


@pytest.fixture
def fresh_studio(monkeypatch):
    fresh = chart_client.ChartClient()
    monkeypatch.setattr(drawing, "shared_chart_client", lambda: fresh)
    drawing._drawn.cache_clear()
    yield fresh
    fresh.close()


BROKEN_ENGINES = {
    "import os; os.write(2, b'# Fatal process out of memory\\n'); os.abort()": "crashed (Fatal process out of memory)",
    "import os; os._exit(7)": "crashed (exit code 7)",
    "raise ImportError('no <libc>')": "failed (ImportError: no <libc>)",
}


@pytest.mark.parametrize("engine", BROKEN_ENGINES)
def test_without_charts_each_view_has_its_tables_and_says_why_and_that_is_not_cached(
    engine, fresh_studio, tmp_path, monkeypatch
):
    stack = Stack(X, Y, folds=2).add(pair(0))
    (tmp_path / "vl_convert.py").write_text(engine)
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        dashboard = Dashboard(stack._result, "stack")
        views = [stack._repr_html_(), dashboard._bodies[0].value, stack.report(tmp_path / "r.html").read_text()]
        dashboard.close()
    for view in (BeautifulSoup(html, "html.parser") for html in views):
        assert not view.img
        assert f"The charts could not be drawn: the chart engine {BROKEN_ENGINES[engine]}" in view.get_text()
        assert {"linear", "tree", "ensemble"} <= {cell.get_text() for cell in view.find_all("td")}
    if "abort" in engine:
        assert stack._repr_html_().count("<img") == 3


def bar(width):
    return f'{{"data": {{"values": [{{}}]}}, "mark": "bar", "width": {width}, "padding": 0}}'


@on_linux
def test_the_chart_process_survives_an_interrupt_and_is_replaced_if_it_dies_or_hangs(fresh_studio, monkeypatch):
    margin = fresh_studio.draw(bar(100))[1] - 100
    first = fresh_studio.server.process

    first.send_signal(signal.SIGSTOP)  # so that the interrupt comes while a reply is awaited
    first.send_signal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):  # noqa: PT012
        threading.Timer(0.3, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
        fresh_studio.draw(bar(200))
    first.send_signal(signal.SIGCONT)
    assert fresh_studio.draw(bar(300))[1] == 300 + margin
    assert fresh_studio.server.process is first

    first.kill()
    assert fresh_studio.draw(bar(400))[1] == 400 + margin

    fresh_studio.server.process.send_signal(signal.SIGSTOP)
    with monkeypatch.context() as patch:
        patch.setattr(chart_client, "_PATIENCE", 0.1)
        with pytest.raises(chart_client.NotDrawn, match="no answer"):
            fresh_studio.draw(bar(500))
    assert fresh_studio.draw(bar(600))[1] == 600 + margin


def test_a_cluster_that_loses_its_last_worker_says_so_and_goes_on_when_one_joins(caplog, monkeypatch):
    shown = []

    def watch(progress):
        if progress.waiting_for:
            shown.append([show(progress, Standings("", {})) for show in (progress_text, progress_html)])
            if len(shown) == 2:
                cluster.scale(1)
        elif not shown and cluster.workers:
            cluster.scale(0)
            eventually(lambda: not client.nthreads())

    monkeypatch.setattr(shared_runtime(), "watchers", [watch])
    with LocalCluster(n_workers=1, processes=False, **LOCAL) as cluster, Client(cluster) as client:
        stack = Stack(X, Y, folds=KFold(5), cluster=client).add(tree=tree(0))
    np.testing.assert_allclose(stack.level_one.tree, cross_val_predict(tree(0), X, Y, cv=KFold(5)))
    assert all("waiting for a Dask worker: the cluster has none" in text for text in shown[0])
    [said] = [record.getMessage() for record in caplog.records if record.name == "jupyter_stack"]
    assert said.startswith("Waiting for a Dask worker")
