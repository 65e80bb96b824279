"""The user's code is fitted in one process and predicts in another, and must mean the same in both."""

import subprocess
import sys
import zipfile
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from kit import frame, modulo
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from jupyter_stack import Stack, StackError

X = frame(0, rows=60).assign(**{f"more{number}": lambda d, number=number: d.a**number for number in range(2, 6)})
y, FOLDS = X.pop("y"), modulo(60, 2)
LIMIT = 0.5


def through(function):
    return make_pipeline(FunctionTransformer(function), Ridge())


def expect_plain(stack, learner):
    np.testing.assert_allclose(stack.level_one.m, cross_val_predict(learner, X, y, cv=FOLDS))


IN_A_SCRIPT = """
import sys, numpy as np, pandas as pd
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from jupyter_stack import Stack, load
X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 9)), columns=list("abcdefghi"))
learner = make_pipeline(FunctionTransformer(lambda X: X[list(set(X) - {"b"})].to_numpy()), Ridge())
Stack(X, X.a, folds=2).add(m=learner).save("m.stack") if sys.argv[1] == "save" else load("m.stack")
"""


def test_columns_in_the_order_of_a_set_are_an_error_and_never_a_wrong_prediction(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    stack = Stack(X, y, folds=2).add(m=through(lambda X: X[list(set(X) - {"b"})].to_numpy()))
    with pytest.raises(StackError, match=r"'m' predicts differently.*`sorted"):
        stack.predict(X)
    learner = through(lambda X: X[sorted(set(X) - {"b"})].to_numpy())
    np.testing.assert_allclose(stack.add(m=learner).predict(X), learner.fit(X, y).predict(X))

    def run(what, seed):
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        return subprocess.run([sys.executable, "-c", IN_A_SCRIPT, what], cwd=tmp_path, capture_output=True, text=True)

    assert run("save", "1").returncode == 0
    assert "the order of a set" in run("load", "2").stderr


def test_a_variable_in_a_pandas_expression_travels_and_counts(monkeypatch):
    learner = through(lambda X: X.assign(high=X.eval("b > @LIMIT")))
    for limit in (0.5, -1):
        monkeypatch.setitem(globals(), "LIMIT", limit)
        expect_plain(Stack(X, y, folds=FOLDS).add(m=learner), learner)


def test_a_reader_whose_name_is_computed_is_never_stale(tmp_path):
    path, kind = str(tmp_path / "limit.parquet"), "parquet"
    learner = through(lambda X: X.clip(upper=getattr(pd, f"read_{kind}")(path).limit[0]))
    for limit in (0.5, -1):
        pd.DataFrame({"limit": [limit]}).to_parquet(path)
        expect_plain(Stack(X, y, folds=FOLDS).add(m=learner), learner)


def test_scores_and_predictions_both_follow_a_file_that_changes_after_the_declaration(tmp_path):
    path = str(tmp_path / "limit.txt")
    Path(path).write_text("0.5")
    learner = through(lambda X: X.clip(upper=float(Path(path).read_text())))
    stack = Stack(X, y, folds=FOLDS).add(m=learner)
    Path(path).write_text("-0.25")
    expect_plain(stack, learner)


class Clips(TransformerMixin, BaseEstimator):
    def __init__(self, settings, how="clip"):
        self.settings, self.how = settings, how

    def fit(self, X, y=None):
        self.__dict__.pop("columns_", None)
        self.columns_ = getattr(self, "columns", list(X))
        return self

    def transform(self, X):
        return getattr(X, self.how)(upper=self.settings.LIMIT)


def test_looking_up_names_of_other_things_does_not_save_a_whole_module(tmp_path, monkeypatch):
    settings = ModuleType("my_settings")
    vars(settings).update(LIMIT=0.5, PASSWORD="made-up-password")
    monkeypatch.setitem(sys.modules, "my_settings", settings)
    path = Stack(X, y, folds=2).add(m=make_pipeline(Clips(settings), Ridge())).save(tmp_path / "m.stack")
    with zipfile.ZipFile(path) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"LIMIT" in content
    assert b"made-up" not in content
