"""Never fit twice, and never serve a stale fit."""

import importlib
import os
import shutil
import stat
import sys
import tempfile
import threading

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from kit import forest, frame, linear, pair, tree
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from xgboost import XGBClassifier

from jupyter_stack import Stack
from jupyter_stack.engine.runtime import Runtime, shared_runtime
from jupyter_stack.fitting.run import run


def fitted(data, learners, **options):
    return Stack(data, **{"target": "y", "folds": 2} | options).add(learners).last_run.fitted


def base():
    return frame().assign(w=1.0, n=np.arange(200) % 3, m=[1, "x"] * 100)


def edited(column, value):
    def edit(data):
        data.loc[0, column] = value
        return data

    return edit


@pytest.mark.parametrize(
    "change",
    [
        edited("a", 0.5),
        edited("m", "1"),
        edited("w", 2.0),
        lambda d: edited("y", 1 - d.y[0])(d),
        lambda d: d.astype({"n": "int8"}),
        lambda d: d.astype({"n": "category"}),
        lambda d: d.astype({"n": str}),
        lambda d: d[d.columns[::-1]],
        lambda d: d.rename(columns={"a": "A"}),
    ],
)
def test_any_change_to_the_data_refits(change):
    data = base()
    assert [fitted(rows, {"t": tree()}, weights="w") for rows in (data, base())] == [2, 0]
    assert fitted(change(data), {"t": tree()}, weights="w") == 2


def test_the_seed_parameters_and_output_settings_refit():
    data = frame()
    assert fitted(data, {"a": linear()}, folds=KFold(2)) == 2
    assert fitted(data, {"a": linear()}, folds=KFold(2), seed=1) == 2
    assert fitted(data, {"a": linear().set_params(logisticregression__C=2)}, folds=KFold(2)) == 2
    assert fitted(data, {"a": linear().set_output(transform="pandas")}, folds=KFold(2)) == 2


def test_names_threads_and_verbosity_do_not_refit():
    data = frame()

    def learners(name, threads, loud):
        return {
            f"{name}1": make_pipeline(RandomForestClassifier(3, n_jobs=threads, verbose=loud), verbose=bool(loud)),
            f"{name}2": XGBClassifier(n_estimators=3, n_jobs=threads, verbosity=loud),
            f"{name}3": LGBMClassifier(n_estimators=3, n_jobs=threads, **{"verbose": 1} if loud else {}),
            f"{name}4": CatBoostClassifier(iterations=3, **{"thread_count": threads, "silent": False} if loud else {}),
        }

    stacks = [Stack(data, target="y", folds=2, jobs=jobs) for jobs in (1, None)]
    assert stacks[0].add(learners("a", None, 0)).add(top=tree(), level=2).last_run.cached == 8
    assert stacks[1].add(learners("b", 2, 1)).last_run.fitted == 0
    assert stacks[1].add(renamed=tree(), level=2).last_run.fitted == 0


NOTEBOOK = """
import functools, dataclasses, enum, numpy as np, pandas as pd
SHIFT = 1.0
TABLE = pd.DataFrame({"k": ["p", "q"], "v": [10.0, 20.0]})
class Mode(enum.Enum):
    ON = 100
@dataclasses.dataclass
class Config:
    extra: float = 1000.0
CONFIG = Config()
@functools.lru_cache
def helper():
    return SHIFT + sum(v for v in TABLE.v)
def make(k):
    return lambda: k
closure = make(10_000)
class Base:
    offset = 100_000
    @property
    def total(self):
        return helper() + Mode.ON.value + CONFIG.extra + closure() + self.offset
class Own(Base):
    def fit(self, X, y, default=0):
        self.value = self.total + default
    def predict(self, X):
        return np.full(len(X), self.value * 1)
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("value * 1", "value * 2"), ("SHIFT = 1.0", "SHIFT = 2.0"), ("20.0", "21.0"), ("ON = 100", "ON = 200"),
        ("Config()", "Config(5)"), ("make(10_000)", "make(7)"), ("lambda: k", "lambda: -k"),
        ("100_000", "0"), ("default=0", "default=3"), ("SHIFT + sum", "SHIFT - sum"),
    ],
)  # fmt: skip
def test_notebook_code_is_cached_until_it_or_anything_it_reads_changes(shell, old, new):
    data = frame(0)
    for code, expected in ((NOTEBOOK, 2), ("# a comment\n\n" + NOTEBOOK, 0), (NOTEBOOK.replace(old, new), 2)):
        shell.run(code)
        stack = Stack(data, target="y", folds=2).add(own=shell.user_ns["Own"]())
        assert stack.last_run.fitted == expected
        local = shell.user_ns["Own"]()
        local.fit(None, None)
        assert set(stack.level_one.own) == set(local.predict([0]))


def scaled_by(function):
    return {"own": make_pipeline(FunctionTransformer(function), Ridge())}


def assert_fresh(data, function, fits):
    stack = Stack(data, target="y", folds=KFold(2)).add(scaled_by(function))
    expected = cross_val_predict(scaled_by(function)["own"], data.drop(columns="y"), data.y, cv=KFold(2))
    np.testing.assert_allclose(stack.level_one.own, expected)
    assert stack.last_run.fitted == fits
    return stack


def test_an_edited_module_is_refitted_with_its_new_code(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "mine.py").write_text("import deeper\ndef scale(X): return X * deeper.FACTOR")

    def late(X):
        import deeper

        return X * deeper.FACTOR

    for factor, fits in (("1.0", 2), ("1.0 # the same", 0), ("0.01", 2)):
        (tmp_path / "deeper.py").write_text(f"FACTOR = {factor}")
        importlib.invalidate_caches()
        _, mine = (importlib.reload(importlib.import_module(name)) for name in ("deeper", "mine"))
        assert_fresh(frame(0), mine.scale, fits)
        assert "imports deeper as it runs" in assert_fresh(frame(0), late, 2).notes[0]


def test_a_file_or_environment_variable_that_the_code_reads_is_followed(tmp_path, monkeypatch):
    file = tmp_path / "factor.txt"
    for text, variable, fits in (("1", "1", 2), ("1", "1", 0), ("0.1", "1", 2), ("0.1", "0.5", 2)):
        file.write_text(text)
        monkeypatch.setenv("FACTOR", variable)
        assert_fresh(frame(0), lambda X: X * float(file.read_text()) * float(os.environ["FACTOR"]), fits)


def test_what_cannot_be_fingerprinted_is_refitted_every_time_and_noted(shell):
    lock = threading.Lock()
    shell.run("K = 1\ndef by_name(X): return X * globals()['K']")
    for function, reason in ((lambda X: lock and X, "lock"), (shell.user_ns["by_name"], "globals")):
        for shell.user_ns["K"] in (1, 0.01):
            stack = assert_fresh(frame(0), function, 2)
        assert "refitted every time" in stack.notes[0]
        assert reason in stack.notes[0]
        assert len(stack.predict(frame(0))) == 200


def swap(files):
    contents = [file.read_bytes() for file in files]
    for file, content in zip(files, contents[1:] + contents[:1], strict=True):
        file.write_bytes(content)


def flip(file):
    content = bytearray(file.read_bytes())
    content[-20] ^= 1
    file.write_bytes(content)


DAMAGE = {
    "truncated": lambda files: [file.write_bytes(file.read_bytes()[:-9]) for file in files],
    "corrupted": lambda files: [flip(file) for file in files],
    "swapped": swap,
    "evicted": lambda files: [file.unlink() for file in files],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_refitted(cache, damage):
    data = frame()
    first = Stack(data, target="y").add(pair())
    expected = first.predict_proba(data)
    DAMAGE[damage](sorted((cache / "fits").iterdir()))
    again = Stack(data, target="y").add(pair())
    assert again.last_run.fitted == 10
    np.testing.assert_array_equal(again.predict_proba(data), expected)
    assert len(first.fold_models("tree")) == 5


@pytest.mark.parametrize("trouble", ["deleted", "unwritable", "full", "shared"])
def test_a_cache_that_cannot_be_used_costs_only_time(cache, trouble, monkeypatch):
    data, folder = frame(), str(cache)
    if trouble == "unwritable":
        cache.write_text("a file is in the way")  # permissions wouldn't stop root
    elif trouble == "shared":
        (cache / "fits").mkdir(parents=True)
        (cache / "fits").chmod(0o777)
    elif trouble == "full":
        monkeypatch.setattr(tempfile, "tempdir", str(cache / "nowhere"))

    def disturb(X):
        if trouble == "deleted":
            shutil.rmtree(folder, ignore_errors=True)
        if trouble == "full":
            import resource

            resource.setrlimit(resource.RLIMIT_FSIZE, (100, -1))
        return X

    try:
        stack = Stack(data, target="y", folds=KFold(3)).add(own=make_pipeline(FunctionTransformer(disturb), tree()))
        X = data.drop(columns="y")
        np.testing.assert_array_equal(
            stack.level_one.own, cross_val_predict(tree(), X, data.y, cv=KFold(3), method="predict_proba")[:, 1]
        )
        assert trouble == "deleted" or any("could not be cached" in note for note in stack.notes)
        assert stack.add(other=forest()).last_run.cached == 3
        assert stack.refit_model("own").estimator[-1].tree_.node_count == tree().fit(X, data.y).tree_.node_count
    finally:
        shared_runtime().workers.close()  # its workers may have the limit on files
    if trouble == "shared":
        assert not list((cache / "fits").iterdir())


def test_the_cache_is_private_and_bounded_and_drops_the_least_recently_used(cache):
    data, store = frame(), shared_runtime().store

    def fits(seed):
        return fitted(data, {"t": tree()}, seed=seed)

    assert fits(0) == 2
    assert stat.S_IMODE((cache / "fits").stat().st_mode) == 0o700
    assert {stat.S_IMODE(file.stat().st_mode) for file in (cache / "fits").iterdir()} == {0o600}
    shared_runtime().cache_size = limit = int(store.usage()[1] * 2.5)
    for seed in range(1, 6):
        assert (fits(seed), fits(0)) == (2, 0)
        assert store.usage()[1] <= limit
    assert fits(1) == 2


def test_fitting_in_the_kernel_leaves_its_random_state_alone():
    shared_runtime().workers.close()
    np.random.seed(5)
    Stack(frame(), target="y").add(pair())
    assert np.random.random() == np.random.RandomState(5).random()
    assert not shared_runtime().workers.is_warm  # a tiny job starts no workers


CODE = """
import numpy as np
from sklearn.linear_model import Ridge
def helper(X):
    return np.asarray(X, dtype=float)[:, :WIDTH] ** {power}
class Own:
    def fit(self, X, y):
        self.model = Ridge({alpha}).fit(helper(X), y)
    def predict(self, X):
        return self.model.predict(helper(X))
"""


class Experiment(RuleBasedStateMachine):
    """Whatever happens, the stack equals one that is computed with no cache, from the code as it is now."""

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        shared_runtime().cache_dir = self.folder.name
        self.data = frame(0, rows=40).assign(w=1.0, text=["p", "q"] * 20)
        self.options = {"target": "y", "folds": 2, "weights": "w"}
        self.namespace = {"__name__": "__main__", "WIDTH": 2}
        self.makers = {"own": lambda: self.namespace["Own"]()}
        self.stack = None
        self.edit_code(1, 1)

    def teardown(self):
        self.folder.cleanup()

    def learners(self):
        return {name: make() for name, make in self.makers.items()}

    @rule()
    def restart(self):
        self.stack = Stack(self.data, **self.options).add(self.learners())

    @rule(power=st.integers(1, 2), alpha=st.integers(1, 2))
    def edit_code(self, power, alpha):
        exec(CODE.format(power=power, alpha=alpha), self.namespace)
        self.stack.add(self.learners()) if self.stack else self.restart()

    @rule(width=st.integers(1, 3))
    def edit_global(self, width):
        self.namespace["WIDTH"] = width
        self.stack.add(self.learners())

    @rule(row=st.integers(0, 2), column=st.sampled_from(["a", "y", "w", "text"]), value=st.integers(1, 2))
    def edit_data(self, row, column, value):
        self.data.loc[row, column] = "pqr"[value] if column == "text" else value
        self.restart()

    @rule(
        change=st.sampled_from(
            [("seed", 0), ("seed", 1), ("folds", 3), ("meta", "convex"), ("drop", ["a"]), ("drop", None)]
        )
    )
    def set_option(self, change):
        self.options.update([change])
        self.stack.set(**dict([change]))

    @rule(name=st.sampled_from(["one", "two"]), depth=st.integers(1, 2))
    def add_learner(self, name, depth):
        self.makers[name] = lambda: tree(0, depth).set_params(max_features=2, random_state=None)
        self.stack.add({name: self.makers[name]()})

    @precondition(lambda self: "one" in self.makers)
    @rule()
    def drop_learner(self):
        del self.makers["one"]
        self.stack.drop("one")

    @rule(damage=st.sampled_from(sorted(DAMAGE)), step=st.integers(1, 3))
    def damage_entries(self, damage, step):
        files = sorted(shared_runtime().store.folder.iterdir())[::step]
        DAMAGE[damage]([file for file in files if file.stat().st_size > 20])

    @invariant()
    def equals_a_stack_without_a_cache(self):
        from jupyter_stack.fitting.declaration import declare_entries

        declaration = Stack(self.data, jobs=1, **self.options)._declaration
        fresh = run(declaration.with_entries(declare_entries(self.learners(), 1, None)), Runtime(cached=False))
        pd.testing.assert_frame_equal(self.stack.level_one, fresh.level_one())
        expected = fresh.predictor(["ensemble"], fresh.work).predict(self.data)
        np.testing.assert_allclose(self.stack.predict(self.data), expected)


TestExperiment = Experiment.TestCase
TestExperiment.settings = settings(
    max_examples=12, stateful_step_count=12, derandomize=True, deadline=None, database=None,
    suppress_health_check=list(HealthCheck),
)  # fmt: skip
