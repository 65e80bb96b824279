"""Metalearners and row weights."""

import numpy as np
import pandas as pd
import pytest
from kit import TASKS, forest, frame, linear, modulo, pair, tree, trio
from scipy import optimize, special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from jupyter_stack import Stack, StackError
from jupyter_stack.ensemble.metalearners import METALEARNERS

every_task = pytest.mark.parametrize("classes", TASKS.values(), ids=TASKS)


def metalearners(classes):
    return [name for name in METALEARNERS if classes or name != "naivebayes"]


@every_task
def test_every_metalearner_is_near_the_best_learner_and_fits_no_base_learner(classes):
    data = frame(classes, 500)
    stack = Stack(data, target="y", folds=3, metric="accuracy" if classes else "r2").add(trio(classes))
    for name in metalearners(classes):
        verdict = stack.set(meta=name).verdict
        assert stack.last_run.fitted == 0
        assert verdict.gain > (-0.15 if name == "average" else -0.08), name
        assert list(stack.weights.index) == list(trio(classes))
        assert stack.weights.abs().sum() > 0
        assert stack.predict(data).shape == (500,)
        assert not [note for note in stack.notes if "warned" in note], name


@pytest.mark.parametrize("classes", [0, 2])
def test_with_shuffled_labels_every_metalearner_scores_at_chance(classes):
    data = frame(classes, 1500)
    data["y"] = np.random.default_rng(1).permutation(data.y)
    near = KNeighborsClassifier(3) if classes else KNeighborsRegressor(3)
    stack = Stack(data, target="y", folds=3).add(near=near, forest=forest(classes), linear=linear(classes))
    for meta in [*metalearners(classes), tree(classes, depth=None)]:
        scores = stack.set(meta=meta).leaderboard.loc["ensemble"]
        if classes:
            assert 0.45 < scores.auc < 0.55, meta
            assert scores.logloss > np.log(2) - 0.004, meta
        else:
            assert scores.r2 < 0.005, meta


@every_task
def test_auto_is_the_non_negative_glm_that_a_general_solver_finds(classes):
    data = frame(classes, 600)
    stack = Stack(data, target="y").add(trio(classes))
    P = stack.level_one.to_numpy()
    if not classes:
        np.testing.assert_allclose(stack.weights, LinearRegression(positive=True).fit(P, data.y).coef_, atol=2e-3)
        return
    logs = np.log((np.stack([1 - P, P], axis=2) if classes == 2 else P.reshape(600, 3, classes)) + 1e-3)

    def loss(theta):
        return log_loss(data.y, special.softmax(np.einsum("nlk,l->nk", logs, theta[:3]) + theta[3:], axis=1))

    found = optimize.minimize(loss, np.zeros(3 + classes), bounds=[(0, None)] * 3 + [(None, None)] * classes)
    np.testing.assert_allclose(stack.weights, found.x[:3], atol=5e-3)


@every_task
def test_convex_finds_the_best_mean_and_greedy_comes_close(classes):
    data = frame(classes, 400)
    stack = Stack(data, target="y", meta="convex").add(pair(classes))
    one, other = (stack.holdout_predictions(name).to_numpy() for name in pair())
    shares = np.linspace(0, 1, 201)
    means = [share * one + (1 - share) * other for share in shares]
    best = shares[np.argmin([log_loss(data.y, p) if classes else ((p - data.y) ** 2).mean() for p in means])]
    assert stack.weights.tolist() == pytest.approx([best, 1 - best], abs=0.006)
    assert stack.set(meta="greedy").weights.tolist() == pytest.approx([best, 1 - best], abs=0.03)
    fixed = stack.set(meta={"linear": 3, "tree": 1}).holdout_predictions("ensemble")
    np.testing.assert_allclose(fixed, 0.75 * one + 0.25 * other)


@every_task
def test_passthrough_lets_auto_use_a_column_that_no_learner_saw(classes):
    data = frame(classes, 600).assign(text=lambda d: np.where(d.index % 2, "odd", None))
    stack = Stack(data, target="y", metric="logloss" if classes else "rmse").add(blind=linear(classes), use=["text"])
    whole = Stack(data, target="y").add(linear=linear(classes)).leaderboard[stack.leaderboard.columns[0]]["linear"]
    assert stack.set(passthrough=True).leaderboard.iloc[0, 0] == pytest.approx(whole, rel=0.05)
    assert stack.leaderboard.index[0] == "ensemble"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"meta": "naivebayes"}, "for classification"),
        ({"meta": "gredy"}, "Did you mean 'greedy'"),
        ({"meta": {"liner": 1}}, "Did you mean 'linear'"),
        ({"meta": {"linear": -1}}, "from 0 up"),
        ({"meta": LogisticRegression()}, "`meta` is a classifier"),
        ({"meta": "average", "passthrough": True}, "no effect"),
        ({"metric": "auc"}, "for classification"),
        ({"metric": log_loss}, "make_scorer"),
        ({"threshold": 0.3}, "two classes"),
        ({"transform": "log"}, "above 0"),
    ],
)
def test_a_setting_that_makes_no_sense_is_refused_and_changes_nothing(options, message):
    stack = Stack(frame(0), target="y").add(pair(0))
    before = stack.leaderboard
    with pytest.raises(StackError, match=message):
        stack.set(**options)
    pd.testing.assert_frame_equal(stack.leaderboard, before)


def test_a_mean_predictor_gives_the_weighted_training_mean():
    data = frame(0).assign(w=np.arange(200) % 7)
    mean = DummyRegressor()
    learners = {
        "bare": mean,
        "piped": make_pipeline(StandardScaler(), make_pipeline(mean)),
        "searched": GridSearchCV(mean, {"strategy": ["mean"]}),
        "wrapped": TransformedTargetRegressor(make_pipeline(StandardScaler(), mean)),
    }
    stack = Stack(data, target="y", weights="w", folds=modulo(200)).add(learners, near=KNeighborsRegressor())
    for train, holdout in modulo(200):
        expected = np.average(data.y[train], weights=data.w[train])
        np.testing.assert_allclose(stack.level_one[list(learners)].iloc[holdout], expected)
    assert [note.split()[0] for note in stack.notes if "takes no weights" in note] == ["'near'"]


@every_task
@pytest.mark.parametrize("meta", ["auto", "convex", "glm"])
def test_a_weight_of_two_acts_as_a_repeated_row(classes, meta):
    data = frame(classes).assign(w=1 + np.arange(200) % 2, k=np.arange(200) % 5)
    data.loc[::9, "a"] = np.nan
    learners = {"linear": LogisticRegression(tol=1e-10) if classes else Ridge(), "stump": tree(classes, 2)}
    weighted = Stack(data, target="y", weights="w", fold_column="k", meta=meta).add(learners)
    repeated = Stack(data.loc[data.index.repeat(data.w)], target="y", drop="w", fold_column="k", meta=meta).add(
        learners
    )
    np.testing.assert_allclose(weighted.weights, repeated.weights, atol=1e-4)
    pd.testing.assert_frame_equal(weighted.leaderboard.iloc[:, :-1], repeated.leaderboard.iloc[:, :-1], rtol=1e-4)


@pytest.mark.parametrize(
    ("weights", "word"), [([-1] + [1] * 199, "negative"), ([None] + [1] * 199, "missing"), (0, "all zero")]
)
def test_bad_weights_are_refused(weights, word):
    with pytest.raises(StackError, match=f"'w' are {word}"):
        Stack(frame().assign(w=weights), target="y", weights="w")


@every_task
def test_without_signal_the_ensemble_gives_the_mean_or_the_class_shares(classes):
    generator = np.random.default_rng(0)
    y = (
        generator.choice(classes, 300, p=np.arange(1, classes + 1) / sum(range(classes + 1)))
        if classes
        else generator.normal(50, size=300)
    )
    data = frame(rows=300).assign(y=y)
    stack = Stack(data, target="y", assign="random").add(mean=DummyClassifier() if classes else DummyRegressor())
    if classes:
        np.testing.assert_allclose(stack.predict_proba(data)[0], np.bincount(y) / 300, atol=1e-4)
    else:
        np.testing.assert_allclose(stack.predict(data), y.mean())
    assert any("no learner has signal" in note for note in stack.notes)


@every_task
def test_the_same_learner_under_two_names_changes_nothing_and_is_fitted_once(classes):
    data = frame(classes)
    one = Stack(data, target="y").add(pair(classes))
    two = Stack(data, target="y").add(pair(classes), copy=linear(classes))
    assert two.last_run.fitted == 0
    method = "predict_proba" if classes else "predict"
    np.testing.assert_allclose(getattr(two, method)(data), getattr(one, method)(data), atol=1e-5)
    assert any("'copy' duplicates 'linear'" in note for note in two.notes)


class Odd(ClassifierMixin, BaseEstimator):
    def __init__(self, answer):
        self.answer = answer

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.zeros(len(X))

    def predict_proba(self, X):
        return np.tile(self.answer, (len(X), 1))


@pytest.mark.parametrize(
    ("answer", "message"), [([np.nan, 1], "NaN"), ([0.2, 0.3, 0.5], "shape"), ([3, 4], "sum to 1")]
)
def test_a_learner_with_unusable_output_is_named_with_its_fold(answer, message):
    with pytest.raises(StackError, match=rf"learner 'odd' failed on fold \d: .*{message}"):
        Stack(frame(), target="y").add(odd=Odd(answer))


@pytest.mark.parametrize("classes", [2, 3])
def test_separable_classes_and_exact_zeros_give_finite_weights(classes):
    data = frame(classes).assign(a=lambda d: d.y)
    stack = Stack(data, target="y").add(exact=tree(depth=None), near=KNeighborsClassifier(1))
    assert set(np.unique(stack.level_one)) == {0, 1}
    assert stack.weights.between(0, 10).all()
    assert stack.leaderboard.logloss["ensemble"] < 0.01


def test_rare_events_keep_their_ranking():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(80_000, 3))
    y = generator.random(80_000) < special.expit(X @ [1, 0.5, 0] - 8.2)
    assert 1 / 3000 < y.mean() < 1 / 1500
    auc = Stack(X, y).add(linear=LogisticRegression(tol=1e-8), stump=tree(depth=1)).leaderboard.auc
    assert auc["ensemble"] > auc["linear"] - 0.015 > 0.7


@pytest.mark.parametrize("classes", TASKS.values())
def test_a_stack_of_one_learner_predicts_as_that_learner_does(classes):
    data = frame(classes)
    stack, X = Stack(data, target="y").add(tree=tree(classes)), data.drop(columns="y")
    method = "predict_proba" if classes else "predict"
    expected = getattr(tree(classes).fit(X, data.y), method)(X)
    np.testing.assert_allclose(getattr(stack, method)(X), expected, atol=1e-12)
