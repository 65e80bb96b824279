"""A learner in a stack is the learner that the user wrote: it gives what a plain loop over the same folds gives."""

import warnings
from functools import cache
from importlib import import_module

import configurations
import imblearn.pipeline
import numpy as np
import pandas as pd
import pytest
from kit import modulo
from scipy.stats import loguniform

from jupyter_stack import Stack, load

MODULES = """
sklearn.calibration sklearn.compose sklearn.cross_decomposition sklearn.decomposition sklearn.discriminant_analysis
sklearn.dummy sklearn.ensemble sklearn.feature_extraction.text sklearn.feature_selection sklearn.gaussian_process
sklearn.gaussian_process.kernels sklearn.impute sklearn.kernel_approximation sklearn.kernel_ridge sklearn.linear_model
sklearn.model_selection sklearn.multiclass sklearn.naive_bayes sklearn.neighbors sklearn.neural_network sklearn.pipeline
sklearn.preprocessing sklearn.svm sklearn.tree imblearn.combine imblearn.ensemble imblearn.over_sampling
imblearn.under_sampling xgboost lightgbm catboost
"""
KINDS = ("TWO_CLASSES", "ZERO_AND_ONE", "THREE_CLASSES", "NUMBERS", "MIXED")
CASES = [
    (kind, code) for kind in KINDS for code in getattr(configurations, kind).replace("\n    ", " ").strip().splitlines()
]
ROWS = 200


@cache
def names():
    found = {name: value for module in MODULES.split() for name, value in vars(import_module(module)).items()}
    return found | {"np": np, "loguniform": loguniform, "imblearn_pipeline": imblearn.pipeline.make_pipeline}


def data_for(kind, code):
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.normal(size=(ROWS, 4)), columns=list("abcd"))
    signal = X.a + 0.5 * X.b - 0.5 * X.d + 0.5 * generator.normal(size=ROWS)
    if kind == "MIXED":
        levels = generator.integers(6, size=ROWS)
        signal += np.array([2, -2, 1, -1, 2, -2])[levels]
        X = X.assign(
            a=X.a.mask(X.c > 1),
            kind=pd.Categorical.from_codes(levels, list("uvwxyz")),
            count=generator.integers(4, size=ROWS),
            review=[
                f"{'very great' if value > 1 else 'truly awful'} item {row % 9}" for row, value in enumerate(signal)
            ],
        )[code.partition("#")[2].split()]
    targets = {
        "TWO_CLASSES": 1 + (signal > 0.5),  # so that a label is not its position
        "THREE_CLASSES": pd.qcut(signal, 3, labels=["low", "middle", "high"]).astype(str),
        "NUMBERS": np.exp(signal / 2),
    }
    return X, np.asarray(targets.get(kind, (signal > 0.5).astype(int)))


def by_hand(code, X, y):
    """Holdout predictions, and holdout answers."""
    classes = np.unique(y) if y.dtype.kind != "f" else None
    made, answers = np.zeros((ROWS, len(classes)) if classes is not None else ROWS), y.copy()
    for train, holdout in modulo(ROWS, 2):
        model = eval(code, names()).fit(X.iloc[train], y[train])
        if classes is None:
            made[holdout] = np.ravel(model.predict(X.iloc[holdout]))
            continue
        given = model.predict_proba(X.iloc[holdout])[:, np.argsort(model.classes_)]
        made[holdout] = given / given.sum(axis=1, keepdims=True)
        answers[holdout] = np.ravel(model.predict(X.iloc[holdout]))
    return made[:, 1] if made.shape[1:] == (2,) else made, answers


def test_there_are_enough():
    assert len(set(CASES)) >= 150


@pytest.mark.parametrize(("kind", "code"), CASES, ids=[code[:70] for _, code in CASES])
def test_it_equals_a_plain_loop_and_its_file_equals_it(kind, code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # CatBoost writes its logs there
    X, y = data_for(kind, code)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected, answers = by_hand(code, X, y)
        stack = Stack(X, y, folds=modulo(ROWS, 2), meta="average").add(learner=eval(code, names()))
        np.testing.assert_allclose(stack.holdout_predictions("learner"), expected, rtol=1e-5, atol=1e-7)
        saved = load(stack.save("learner.stack"))
        np.testing.assert_array_equal(saved.predict(X), stack.predict(X))
        if kind != "NUMBERS":
            np.testing.assert_allclose(saved.predict_proba(X), stack.predict_proba(X), rtol=1e-12)
            assert stack.leaderboard.accuracy["learner"] == pytest.approx((answers == y).mean())
