"""What a learner's code reads outside its arguments: watched or uncached, and kept out of saved files."""

import datetime
import glob
import importlib
import json
import logging
import math
import os
import pickle
import random
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import HTTPServer, SimpleHTTPRequestHandler
from os import environ
from os.path import exists
from pathlib import Path

import joblib
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from catboost import CatBoostRegressor
from kit import frame
from numpy.random import rand
from pyarrow import csv
from scipy.stats import loguniform, norm
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, RandomizedSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from jupyter_stack import Stack, StackError, load
from jupyter_stack.engine import origins
from jupyter_stack.engine.runtime import shared_runtime

DATA = frame(0, rows=60)
X, y = DATA.drop(columns="y"), DATA.y
LOG = logging.getLogger("own")
TABLE = pd.DataFrame({"k": [1]})


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("POWER", "1")
    yield folder
    sys.modules.pop("mine", None)


def through(function):
    return make_pipeline(FunctionTransformer(function), Ridge())


def powered(read):
    return through(lambda rows: rows ** round(float(read())))


def stacked(learner):
    return Stack(X, y, folds=KFold(2), meta="average").add(own=learner)


def as_text(k):
    Path("k.csv").write_text(f"k\n{k}")


def as_parquet(k):
    pd.DataFrame({"k": [k]}).to_parquet("k.parquet")


def as_name(k):
    Path(f"part{k}").touch()


def as_variable(k):
    os.environ["POWER"] = str(k)


def as_database(k):
    with closing(sqlite3.connect("k.db")) as connection:
        pd.DataFrame({"k": [k]}).to_sql("t", connection, if_exists="replace")


def in_another_folder(k):
    Path(str(k)).mkdir()
    os.chdir(str(k))
    as_text(k)


def from_database():
    with closing(sqlite3.connect("k.db")) as connection:
        return connection.execute("select k from t").fetchone()[0]


def from_a_thread():
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(pd.read_csv, "k.csv").result().k[0]


def from_a_late_import():
    import pyarrow.parquet as pq

    return pq.read_table("k.parquet")["k"][0].as_py()


def from_xgboost():
    import xgboost

    return xgboost.Booster(model_file="k.json").inplace_predict(np.zeros((1, 1)))[0]


ROWS = np.arange(4.0)[:, None]
WATCHED = {
    "a listing": (lambda: len(glob.glob("part*")), as_name),
    "a Path's listing": (lambda: sum(1 for _ in Path().iterdir()), as_name),
    "a walk": (lambda: len(next(os.walk("."))[2]), as_name),
    "a test for a file": (lambda: 1 + exists("part2"), as_name),
    "a Path's test": (lambda: 1 + Path("part2").is_file(), as_name),
    "a relative path": (lambda: pd.read_csv("k.csv").k[0], in_another_folder),
    "the working directory": (lambda: Path.cwd().name, in_another_folder),
    "NumPy's reader": (lambda: np.loadtxt("k.csv", skiprows=1), as_text),
    "fromfile": (lambda: np.fromfile("k.bin", "u1")[0], lambda k: Path("k.bin").write_bytes(bytes([k]))),
    "a mapped file": (lambda: np.memmap("k.bin")[0], lambda k: Path("k.bin").write_bytes(bytes([k]))),
    "a size": (lambda: os.path.getsize("k"), lambda k: Path("k").write_bytes(bytes(k))),
    "a time": (lambda: os.path.getmtime("k"), lambda k: (Path("k").touch(), os.utime("k", (k, k)))),
    "joblib": (lambda: joblib.load("k.pkl"), lambda k: joblib.dump(k, "k.pkl")),
    "a thread": (from_a_thread, as_text),
    "a computed variable": (lambda: environ["power".upper()], as_variable),
    "expandvars": (lambda: os.path.expandvars("$POWER"), as_variable),
    "attrs": (lambda: TABLE.attrs["k"], lambda k: TABLE.attrs.update(k=k)),
    "XGBoost": (from_xgboost, lambda k: xgboost.XGBRegressor(n_estimators=1).fit(ROWS, [k] * 4).save_model("k.json")),
    "LightGBM": (
        lambda: lightgbm.Booster(model_file="k.txt").predict(ROWS)[0],
        lambda k: lightgbm.train({"verbose": -1}, lightgbm.Dataset(ROWS, np.full(4, k)), 1).save_model("k.txt"),
    ),
    "CatBoost": (
        lambda: CatBoostRegressor().load_model("k.cbm").predict(ROWS)[0],
        lambda k: CatBoostRegressor(1, allow_writing_files=False).fit(ROWS, k + ROWS[:, 0] / 99).save_model("k.cbm"),
    ),
}
UNWATCHED = {
    "read_parquet": (lambda: pd.read_parquet("k.parquet").k[0], as_parquet),
    "polars.read_csv": (lambda: pl.read_csv("k.csv")["k"][0], as_text),
    "pyarrow.csv": (lambda: csv.read_csv("k.csv")["k"][0].as_py(), as_text),
    "pyarrow.parquet": (from_a_late_import, as_parquet),
    "sqlite3": (from_database, as_database),
    "st_size": (lambda: Path("k").stat().st_size, lambda k: Path("k").write_bytes(bytes(k))),
}


@pytest.mark.parametrize("source", WATCHED | UNWATCHED)
def test_a_change_outside_gives_what_a_plain_loop_gives(source):
    read, write = (WATCHED | UNWATCHED)[source]
    for k in (1, 2):
        write(k)
        stack = stacked(powered(read))
        np.testing.assert_allclose(stack.level_one.own, cross_val_predict(Ridge(), X**k, y, cv=KFold(2)))
    if source in WATCHED:
        assert (stacked(powered(read)).last_run.fitted, stack.notes) == (0, [])
    else:
        assert source in stack.notes[0]


def logs_and_uses_the_time(rows):
    started = time.monotonic()
    seconds = time.monotonic() - started
    print(seconds, started)
    return rows if seconds < 60 else rows * 0


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (logs_and_uses_the_time, "time.monotonic"),
        (lambda rows: rows + pd.Timestamp.now().year, "the clock, with `now`"),
        (lambda rows: rows + pd.to_datetime("today").year, "the clock"),
        (lambda rows, day=datetime.date.today: rows + day().year, "the clock"),
        (lambda rows: rows + time.time() % 1, "time.time"),
        (lambda rows: rows + np.random.default_rng().random(), "no seed"),
        (lambda rows, seed=None: rows + np.random.default_rng(seed).random(), "no seed"),
        (lambda rows: rows + os.urandom(1)[0], "os.urandom"),
        (lambda rows: rows + hash("a") % 3, "hash"),
        (lambda rows: rows if len(rows) else subprocess.run([]), "subprocess.run"),
        (lambda rows: rows + len(sys.argv), "sys.argv"),
    ],
)
def test_clocks_entropy_and_the_unknown_are_refitted_with_the_reason(function, reason):
    stacked(through(function))
    stack = stacked(through(function))
    assert stack.last_run.fitted == 2
    assert reason in stack.notes[0]


def test_what_a_library_fetches_from_the_network_is_fetched_again():
    with HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        address = f"http://127.0.0.1:{server.server_port}/k.csv"
        try:
            for k in (1, 2):
                as_text(k)
                stack = stacked(powered(lambda: pd.read_csv(address).k[0]))
                np.testing.assert_allclose(stack.level_one.own, cross_val_predict(Ridge(), X**k, y, cv=KFold(2)))
        finally:
            server.shutdown()
    assert "the network" in stack.notes[0]


def logs(rows):
    started = time.perf_counter()
    os.makedirs("logs", exist_ok=True)
    is_new = not os.path.exists("logs/fits.log")
    with open("logs/fits.log", "a") as file:
        print(is_new, time.strftime("%X"), file=file)
        file.write(f"{datetime.datetime.now():%X} {os.getpid()}")
    seconds = round(time.perf_counter() - started, 2)
    LOG.warning("%s rows in %s s", len(rows), seconds)
    print(rows.head(), file=sys.stderr)
    return rows


def uses_scratch_files(rows):
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := os.path.join(folder, "rows.npy"), rows)
        return np.load(path)


def fits_inside(rows):
    from sklearn.cluster import KMeans

    models = (lightgbm.LGBMRegressor(n_estimators=1), HistGradientBoostingRegressor(max_iter=1), KMeans(2))
    xgboost.train({}, xgboost.DMatrix(rows, rows.a), 1)
    return np.column_stack([model.fit(rows, rows.a).predict(rows) for model in models])


@pytest.mark.parametrize(
    "function",
    [
        logs,
        uses_scratch_files,
        fits_inside,
        lambda rows: np.tanh(rows) * math.pi + len(re.findall("a", json.dumps(list(rows)))),
        lambda rows: norm.cdf(rows) + norm.rvs() + rand() + random.random() + np.random.default_rng(0).random(),
        lambda rows: pl.from_pandas(rows).select(pl.all().abs()).to_numpy(),
        lambda rows: rows.assign(today=(datetime.datetime(2020, 1, 2) - datetime.timedelta(1)).day),
    ],
)
def test_ordinary_code_stays_cached(function):
    stacked(through(function))
    np.random.rand(), random.random(), Path("unrelated").touch()
    os.environ["POWER"] = "2"
    assert stacked(through(function)).last_run.fitted == 0


def test_a_search_over_distributions_is_cached_until_they_change():
    def fitted(most):
        np.random.rand()
        return stacked(RandomizedSearchCV(Ridge(), {"alpha": loguniform(0.1, most)}, n_iter=1, cv=2)).last_run.fitted

    assert [fitted(10), fitted(10), fitted(20)] == [2, 0, 2]


def test_a_file_that_a_boosters_parameter_names_is_followed():
    for feature, fits in ((0, 2), (0, 0), (1, 2)):
        Path("splits.json").write_text(json.dumps({"feature": feature, "threshold": 0}))
        learner = lightgbm.LGBMRegressor(n_estimators=1, min_child_samples=2, forcedsplits_filename="splits.json")
        assert stacked(learner).last_run.fitted == fits


def module(scale, password):
    Path("mine.py").write_text(
        f"from os import environ\nSCALE = {scale}\nPASSWORD = {password!r}\n"
        "def scaled(rows): return rows * SCALE * int(environ.get('POWER'))"
    )
    sys.modules.pop("mine", None)
    importlib.invalidate_caches()
    return importlib.import_module("mine")


def contents(path):
    if path.suffix == ".onnx":
        return path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


@pytest.mark.parametrize(
    "user_of",
    [
        lambda mine: mine.scaled,
        lambda mine: lambda rows: rows * mine.SCALE,
        lambda mine: lambda rows: rows * getattr(mine, "SCALE", 1),
        lambda mine: lambda rows, settings=mine: settings.scaled(rows),
    ],
)
def test_only_the_names_that_are_read_of_a_module_refit_or_are_saved(user_of, project, monkeypatch):
    monkeypatch.setenv("TOKEN", "made-up-token")
    for scale, password, fits in ((2, "made-up-1", 2), (2, "made-up-2", 0), (0.01, "made-up-2", 2)):
        stack = stacked(through(user_of(module(scale, password))))
        assert stack.last_run.fitted == fits
    file, pickled = stack.save("model.stack"), pickle.dumps(stack.model)
    assert not re.search(b"made-up|" + re.escape(os.fsencode(project)), contents(file) + pickled)
    del sys.modules["mine"]
    os.remove("mine.py")
    for model in (load(file), pickle.loads(pickle.dumps(pickle.loads(pickled)))):
        np.testing.assert_allclose(model.predict(X), Ridge().fit(X * 0.01, y).predict(X * 0.01))


def test_a_name_that_is_computed_is_found_in_its_module():
    mine = module(0.01, "")
    stack = stacked(through(lambda rows: rows * getattr(mine, "scale".upper(), 1)))
    np.testing.assert_allclose(stack.level_one.own, cross_val_predict(Ridge(), X * 0.01, y, cv=KFold(2)))


@pytest.mark.parametrize("how", ["use", "a transformer", "no weight", "an array"])
def test_nothing_is_saved_of_the_values_of_unused_columns(how):
    rows = X.assign(account=[f"0{77000 + i}" for i in range(60)], town=pd.Categorical(["Ambridge", "Borchester"] * 30))
    rows = rows.assign(day="2020-01-31", since=pd.Timestamp(0, tz="Europe/Paris"), waited=pd.Timedelta(1))
    rows = rows.to_numpy() if how == "an array" else rows
    stack = Stack(rows, y, folds=2, meta="average")
    if how == "a transformer":
        stack.add(own=make_pipeline(make_column_transformer(("passthrough", ["a"])), Ridge()))
    else:
        stack.add(own=Ridge(), use=[0 if how == "an array" else "a"])
    if how == "no weight":
        stack.add(other=Ridge(), use=["town", "account"]).set(meta={"own": 1})
    files = [stack.save("model.stack"), stack.save("model.onnx")]
    assert not re.search(b"077012|Ambridge", b"".join(map(contents, files)) + pickle.dumps(stack.model))
    expected = Ridge().fit(X[["a"]], y).predict(X[["a"]])
    for model in (*map(load, files), stack.model):
        np.testing.assert_allclose(model.predict(rows), expected, atol=1e-4)
    if how in ("use", "no weight"):
        for file in files:
            assert b"account" not in contents(file)
            np.testing.assert_allclose(load(file).predict(X[["a"]]), expected, atol=1e-4)
            np.testing.assert_allclose(load(file).predict(rows.iloc[0]), expected[:1], atol=1e-4)


@pytest.mark.parametrize(
    ("source", "name"),
    [("NumPy's reader", "k.csv"), ("XGBoost", "k.json"), ("read_parquet", "k.parquet"), ("sqlite3", "k.db"),
     ("a test for a file", "part2")],
)  # fmt: skip
def test_a_saved_model_refuses_to_predict_from_a_changed_file(source, name):
    read, write = (WATCHED | UNWATCHED)[source]
    write(1)
    file = stacked(powered(read)).save("model.stack")
    np.testing.assert_allclose(load(file).predict(X), Ridge().fit(X, y).predict(X))
    write(2)
    with pytest.raises(StackError, match=name):
        load(file).predict(X)


def test_a_file_may_move_with_its_project_and_is_checked_at_each_prediction(project):
    as_text(1)
    stack = stacked(powered(lambda: pd.read_csv(Path.cwd() / "k.csv").k[0]))
    file, pickled = stack.save("model.stack"), pickle.dumps(stack.model)
    assert os.fsencode(project) not in contents(file) + pickled
    os.chdir(shutil.copytree(project, project.with_name("copy")))
    for model in (load("model.stack"), pickle.loads(pickled)):
        as_text(1)
        np.testing.assert_allclose(model.predict(X), Ridge().fit(X, y).predict(X))
        as_text(2)
        with pytest.raises(StackError, match=r"k\.csv"):
            model.predict(X)


def test_the_files_of_single_rows_are_not_pinned():
    for folder, values in (("train", X.a), ("new", X.b)):
        Path(folder).mkdir()
        for row, value in values.items():
            Path(folder, str(row)).write_text(str(value))
    train, new = (pd.DataFrame({"file": [f"{folder}/{row}" for row in X.index]}) for folder in ("train", "new"))
    learner = through(lambda rows: [[float(Path(file).read_text())] for file in rows.file])
    file = Stack(train, y, folds=2).add(own=learner).save("model.stack")
    expected = Ridge().fit(X[["a"]].to_numpy(), y).predict(X[["b"]].to_numpy())
    np.testing.assert_allclose(load(file).predict(new), expected)


def test_a_file_that_only_the_fit_reads_is_not_needed_again():
    class Tuned(Ridge):
        def fit(self, X, y):
            return super().fit(X, y * pd.read_parquet("k.parquet").k[0] * pd.read_csv("k.csv").k[0])

    as_text(2), as_parquet(3)
    file = stacked(Tuned()).save("model.stack")
    os.remove("k.csv"), as_parquet(1)
    np.testing.assert_allclose(load(file).predict(X), Ridge().fit(X, y * 6).predict(X))


def test_the_report_says_when_the_cache_takes_predictions_but_not_their_model():
    shared_runtime().cache_size = 100_000
    learner = through(lambda rows, ballast=np.ones(20_000): rows)  # noqa: B008
    assert "could not be cached" in stacked(learner).notes[0]
    assert stacked(learner).last_run.fitted == 0


def test_the_digest_of_the_source_ignores_its_line_ends(project, monkeypatch):
    monkeypatch.setattr(origins, "_PACKAGE", project)
    digests = []
    for source in (b"a = 1\nb = 2\n", b"a = 1\r\nb = 2\r\n", b"a = 1\nb = 3\n"):
        Path("module.py").write_bytes(source)
        digests.append(origins.source_digest.__wrapped__("**"))
    assert digests[0] == digests[1] != digests[2]
