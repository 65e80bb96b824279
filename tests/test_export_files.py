import io
import json
import os
import pickle
import pickletools
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

from jupyter_stack import Stack, StackError, load
from jupyter_stack.export.manifest import VersionWarning

X, y = load_diabetes(return_X_y=True)
FIXTURES = Path(__file__).parent / "fixtures"

IN_A_NEW_PROCESS = """
import pickle, sys
from jupyter_stack import load
for name, (rows, expected) in pickle.load(open("cases", "rb")).items():
    model = load(name)
    for method, values in expected.items():
        made = getattr(model, method)(rows)
        assert made.dtype == values.dtype and (made == values).all(), (name, method)
assert not [name for name in sys.argv[1:] if name in sys.modules]
"""


def predicts_the_same_elsewhere(cases, folder, unimported=()):
    expected = {}
    for name, (stack, rows) in cases.items():
        methods = ["predict", "predict_proba"] if hasattr(stack, "classes_") else ["predict"]
        expected[stack.save(folder / f"{name}.stack").name] = rows, {one: getattr(stack, one)(rows) for one in methods}
    (folder / "cases").write_bytes(pickle.dumps(expected))
    environment = os.environ | {"JUPYTER_STACK_CACHE": str(folder / "no cache")}
    subprocess.run([sys.executable, "-c", IN_A_NEW_PROCESS, *unimported], cwd=folder, env=environment, check=True)
    assert not (folder / "no cache").exists()


def rewritten(path, entry, change):
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    change(content := json.loads(entries[entry]))
    with zipfile.ZipFile(path, "w") as archive:
        for name, value in (entries | {entry: json.dumps(content)}).items():
            archive.writestr(name, value)


@pytest.fixture
def saved(tmp_path):
    return Stack(X, y, folds=2).add(ridge=Ridge(0.1)).save(tmp_path / "model.stack")


def test_every_kind_of_stack_predicts_exactly_the_same_in_a_new_process(credit, tmp_path):
    days = pd.to_timedelta(np.arange(600) * 7, unit="h")
    credit = credit.assign(
        opened=pd.Timestamp("2020-01-01", tz="Europe/Paris") + days,
        waited=days,
        band=pd.cut(credit.Age, 4),
        Marital=credit.Marital.astype("category"),
    )
    train, new = credit[:400], credit[400:].assign(Job=lambda rows: rows.Job.replace("others", "unseen"))
    encoded = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["Job", "Marital"]))
    classifiers = {
        "ridge": make_pipeline(StandardScaler(), RidgeClassifier()),
        "raw": make_pipeline(encoded, XGBClassifier(n_estimators=4)),
        "forest": RandomForestClassifier(5),
        "light": LGBMClassifier(n_estimators=4),
        "cat": CatBoostClassifier(iterations=4),
    }
    regressors = {
        "ridge": Ridge(),
        "xgb": XGBRegressor(n_estimators=9, early_stopping_rounds=1, enable_categorical=True),
        "light": GridSearchCV(LGBMRegressor(n_estimators=4), {"num_leaves": [4]}, cv=2),
        "cat": CatBoostRegressor(iterations=4),
    }
    cases = {}
    for task, learners, upper, own in [
        ("two", classifiers, LogisticRegression(), {"target": "Status", "positive": "bad", "threshold": "best"}),
        ("many", classifiers, LogisticRegression(), {"target": "Marital", "drop": ["Status"]}),
        ("number", regressors, Ridge(), {"target": "Price", "transform": "log1p"}),
    ]:
        learners = {name: one for name, one in learners.items() if (task, name) != ("many", "raw")}
        for name, options in {
            "blend": {"blend": 0.4, "meta": "average"},
            "folds": {"folds": 2, "predict_with": "folds", "meta": "glm"},
            "passthrough": {"folds": 2, "passthrough": True},
            "levels": {"folds": 2, "passthrough": ["Age"]},
        }.items():
            stack = Stack(train, jobs=1, **own, **options).add(learners)
            cases[f"{task}_{name}"] = stack.add(upper=upper, level=2) if name == "levels" else stack, new
    predicts_the_same_elsewhere(cases, tmp_path)


def test_notebook_code_other_containers_and_inner_stacks_load_without_ipython(shell, credit, tmp_path):
    shell.user_ns.update(X=X, y=y)
    shell.run(
        "SHIFT = 3\n"
        "class Shifted:\n"
        "    def fit(self, X, y): self.mean = y.mean(); return self\n"
        "    def predict(self, X): return self.mean + SHIFT + 900 * X[:, 2]"
    )
    shell.run("%%stack X y --folds 2\nmine = Shifted()")
    shell.run("SHIFT = 100")
    shell.run(f"%stack save {tmp_path / 'magic.stack'}")
    assert load(tmp_path / "magic.stack").manifest["has_code"]
    words = credit[["Job", "Home", "Records"]].fillna("none").agg(" ".join, axis=1)
    inner = Stack(X[:200], y[:200], folds=2).add(ridge=Ridge(0.1))
    outer = Stack(X[200:], y[200:], blend=0.5, meta="average").add(
        refitted=inner.model, frozen=FrozenEstimator(load(inner.save(tmp_path / "inner.stack")))
    )
    text = Stack(words, credit.Status, folds=2).add(words=make_pipeline(TfidfVectorizer(), LogisticRegression()))
    matrix = sparse.csr_matrix(X * (X > 0))
    cases = {
        "notebook": (shell.user_ns["stack"], X),
        "nested": (outer, X),
        "text": (text, words),
        "sparse": (Stack(matrix, y, folds=2, passthrough=True).add(xgb=XGBRegressor(n_estimators=3)), matrix),
    }
    predicts_the_same_elsewhere(cases, tmp_path, ["IPython", "altair", "ipywidgets"])
    with zipfile.ZipFile(tmp_path / "nested.stack") as archive:
        pickles = [archive.read(name) for name in archive.namelist() if name.endswith(".pkl")]
    assert pickles
    assert not any("jupyter_stack" in str(word) for one in pickles for _, word, _ in pickletools.genops(one))


def test_the_file_holds_the_used_members_in_their_own_formats_and_no_training_row(credit, tmp_path):
    train = credit.assign(Income=credit.Income + np.random.default_rng(0).random(600))
    learners = {"xgb": XGBClassifier(n_estimators=3), "cat": CatBoostClassifier(iterations=3)}
    learners |= {"light": LGBMClassifier(n_estimators=3), "unused": RandomForestClassifier(3)}
    stack = Stack(train, target="Status", folds=2).add(learners).set(meta={"xgb": 1, "cat": 1, "light": 1})
    with zipfile.ZipFile(stack.save(tmp_path / "model.stack")) as archive:
        suffixes = sorted(Path(name).suffix for name in archive.namelist() if name.startswith("models/"))
        manifest, probes = (json.loads(archive.read(name)) for name in ("manifest.json", "probes.json"))
    assert suffixes == [".cbm", ".txt", ".ubj"]
    assert (manifest["format_version"], manifest["labels"]) == (1, ["bad", "good"])
    assert manifest["members"] == ["xgb", "cat", "light"]
    assert [column["name"] for column in manifest["columns"]] == list(train.columns.drop("Status"))
    assert manifest["scores"]["ensemble"]["auc"] == stack.leaderboard.auc["ensemble"]
    assert manifest["versions"]["xgboost"] == sys.modules["xgboost"].__version__
    assert not set(probes["columns"][train.columns.drop("Status").get_loc("Income")]) & set(train.Income)


def test_a_member_made_elsewhere_is_supplied_to_the_loaded_file(tmp_path):
    stack = Stack(X, y, folds=2, meta="average").add(ridge=Ridge()).add_predictions("theirs", y + 1.0)
    model = load(stack.save(tmp_path / "model.stack"))
    expected = (Ridge().fit(X, y).predict(X) + y) / 2
    np.testing.assert_allclose(model.predict(X, predictions={"theirs": y}), expected)


def test_a_failed_save_leaves_the_old_file_and_nothing_else(saved, monkeypatch):
    class Locked(DummyRegressor):
        def __init__(self, lock=None):
            super().__init__()
            self.lock = lock

    before = saved.read_bytes()
    with pytest.raises(StackError, match="learner 'locked' can't be saved"):
        Stack(X, y, meta="average").add(locked=Locked(threading.Lock())).save(saved)
    stack = Stack(X, y, folds=2).add(tree=DecisionTreeRegressor(max_depth=2))
    stack.predict(X)

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StackError, match="No space left"):
        stack.save(saved)
    assert saved.read_bytes() == before
    assert [path.name for path in saved.parent.iterdir() if path.is_file()] == [saved.name]


@pytest.mark.parametrize(("name", "message"), [("a.pkl", r"End it in \.stack"), ("no/a.stack", "there is no folder")])
def test_a_bad_path_is_refused_before_the_refit(tmp_path, name, message):
    stack = Stack(X, y, folds=2).add(ridge=Ridge())
    with pytest.raises(StackError, match=message):
        stack.save(tmp_path / name)
    stack.predict(X)
    assert stack.last_run.fitted == 1


def another_zip(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("manifest.json", '{"name": "a browser extension"}')
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: content[: len(content) // 2], "truncated or damaged"),
        (lambda content: content[:900] + bytes(40) + content[940:], "truncated or damaged"),
        (lambda content: b"", "empty or truncated"),
        (lambda content: pickle.dumps(Ridge()), "not a saved stack"),
        (another_zip, "not a saved stack"),
    ],
)
def test_a_spoilt_or_foreign_file_is_a_clear_error(saved, spoil, message):
    saved.write_bytes(spoil(saved.read_bytes()))
    with pytest.raises(StackError, match=message):
        load(saved)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 2}, "format version 2, which is newer"),
        ({"has_code": True, "versions": {"python": "3.4"}}, r"compiled by Python 3\.4"),
        ({"versions": {"python": "3.4", "absent_library": "1.0"}}, r"pip install absent_library==1\.0"),
    ],
)
def test_what_cant_run_here_is_refused_from_the_manifest(saved, changes, message):
    rewritten(saved, "manifest.json", lambda manifest: manifest.update(changes))
    with pytest.raises(StackError, match=message):
        load(saved)


def test_another_library_version_is_named_and_is_an_error_if_predictions_change(saved, monkeypatch):
    rewritten(saved, "manifest.json", lambda manifest: manifest["versions"].update({"scikit-learn": "0.9"}))
    with pytest.warns(VersionWarning, match=r"scikit-learn 0\.9 \(here"):
        load(saved)
    monkeypatch.setattr(Ridge, "predict", lambda self, X: X @ self.coef_ * 1.001 + self.intercept_)
    with pytest.raises(StackError, match=r"scikit-learn 0\.9.*'ridge'.*would predict differently"):
        load(saved)


def test_a_file_named_onnx_never_runs_code(saved):
    with pytest.raises(StackError, match="not an ONNX file"):
        load(saved.rename(saved.with_suffix(".onnx")))


@pytest.mark.filterwarnings("ignore::jupyter_stack.export.manifest.VersionWarning")
@pytest.mark.parametrize("suffix", ["stack", "onnx"])
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_version_1_files_still_open_and_predict_as_they_did(task, suffix):
    rows = pd.read_csv(FIXTURES / "version_1_rows.csv", parse_dates=["opened"])
    expected = json.loads((FIXTURES / "version_1_predictions.json").read_text())[task]
    model = load(FIXTURES / f"version_1_{task}.{suffix}")
    if task == "classification":
        assert model.predict(rows).tolist() == expected["labels"]
    made = model.predict_proba(rows) if task == "classification" else model.predict(rows)
    np.testing.assert_allclose(made, expected["values"], rtol=1e-5)
