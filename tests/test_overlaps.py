"""Holdouts that overlap, and what many folds and many learners cost."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from kit import forest, frame, linear, pair, tree, trio
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import f1_score, log_loss, root_mean_squared_error
from sklearn.model_selection import KFold, RepeatedKFold, ShuffleSplit, TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor

from jupyter_stack import Stack
from jupyter_stack.views.diagnostics import diagnose

REPEATED = RepeatedKFold(n_splits=3, n_repeats=2, random_state=0)
SCHEMES = {"repeated": REPEATED, "shuffled": ShuffleSplit(4, test_size=0.4, random_state=0)}


def singles(stack, name, folds):
    return pd.concat([stack.holdout_predictions(name, fold) for fold in range(folds.get_n_splits())])


@pytest.mark.parametrize("folds", SCHEMES.values(), ids=SCHEMES)
@pytest.mark.parametrize("classes", [0, 3])
def test_scores_are_those_of_single_models(folds, classes):
    data = frame(classes)
    X, y = data.drop(columns="y"), data.y.to_numpy()
    stack = Stack(X, y, folds=folds).add(forest=forest(classes), linear=linear(classes))
    method, score = ("predict_proba", log_loss) if classes else ("predict", root_mean_squared_error)
    splits = [(train, np.sort(holdout)) for train, holdout in folds.split(X)]
    made = [getattr(forest(classes).fit(X.iloc[train], y[train]), method)(X.iloc[rows]) for train, rows in splits]
    truth, scores = y[np.concatenate([rows for _, rows in splits])], stack.leaderboard.iloc[:, 0]
    assert scores["forest"] == pytest.approx(score(truth, np.concatenate(made)))
    assert scores["ensemble"] == pytest.approx(score(truth, singles(stack, "ensemble", folds)))
    assert stack.audit(2).iloc[:, 0].notna().all()


def test_the_metalearner_learns_from_single_models_predictions_for_its_folds_training_rows():
    data = frame(0)
    stack = Stack(data, target="y", folds=REPEATED, meta=LinearRegression()).add(pair(0))
    given = pd.DataFrame({name: singles(stack, name, REPEATED) for name in pair()})
    np.testing.assert_allclose(stack.weights, LinearRegression().fit(given, data.y[given.index]).coef_)
    known = given.drop(stack.holdout_predictions("tree", 4).index)
    expected = LinearRegression().fit(known, data.y[known.index]).coef_
    np.testing.assert_allclose(stack.fold_models("ensemble")[4].coef_, expected)


@pytest.mark.parametrize("options", [{}, {"meta_folds": 3}])
def test_no_level_finds_a_copy_of_the_row_that_it_predicts(options):
    data = frame(0).assign(y=np.random.default_rng(0).normal(size=200))
    near = KNeighborsRegressor(1)
    stack = Stack(data, target="y", folds=REPEATED, passthrough=True, meta=near, **options)
    stack.add(mean=DummyRegressor()).add(second=near, level=2)
    assert stack.leaderboard.r2.max() < 0.05
    assert stack.refit_model("second").n_samples_fit_ == 200


def test_the_same_folds_three_times_change_no_score_interval_or_count():
    data, folds = frame(), list(KFold(3).split(range(200)))
    once, thrice = (
        Stack(data, target="y", folds=given, metric="f1", threshold="best").add(pair()) for given in (folds, folds * 3)
    )
    pd.testing.assert_frame_equal(once.leaderboard.iloc[:, :-1], thrice.leaderboard.iloc[:, :-1])
    assert thrice.verdict.interval == pytest.approx(once.verdict.interval)
    np.testing.assert_allclose(*(diagnose(stack._result).confusion for stack in (once, thrice)))


def test_a_tuned_threshold_is_each_folds_own():
    data = frame()
    stack = Stack(data, target="y", folds=REPEATED, metric="f1", threshold="best").add(linear=linear())
    made, own = singles(stack, "linear", REPEATED), stack.holdout_predictions("linear", 0)
    known = made.drop(own.index)
    values = np.unique(known)[::-1]
    cuts = (values[1:] + values[:-1]) / 2
    truth, called = data.y[known.index].to_numpy(), known.to_numpy() > cuts[:, None]
    cut = cuts[(called @ truth / (called.sum(axis=1) + truth.sum())).argmax()]
    assert stack.fold_scores.linear[0] == pytest.approx(f1_score(data.y[own.index], own > cut))


def test_overlapping_windows_in_time_never_learn_from_later_rows():
    data = frame(0)
    folds = [(np.arange(end), np.arange(end, end + 50)) for end in range(50, 151, 25)]
    changed = data.assign(y=data.y.where(data.index < 150, -data.y))
    one, other = (
        Stack(rows, target="y", folds=folds).add(pair(0)).add(second=linear(0), level=2) for rows in (data, changed)
    )
    assert one.fold_scores.ensemble.notna().tolist() == [False, False, True, True, True]
    pd.testing.assert_series_equal(one.holdout_predictions("ensemble", 4), other.holdout_predictions("ensemble", 4))


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (0, {}),
        (2, {"folds": REPEATED, "metric": "logloss", "weights": "w"}),
        (3, {}),
        (0, {"meta": "greedy"}),
        (0, {"meta": "glm", "blend": 0.5}),
        (2, {"metric": "f1", "threshold": "best"}),
    ],
)
def test_a_contribution_is_what_dropping_the_learner_loses(classes, options):
    data = frame(classes).assign(w=np.arange(200) % 3)
    learners = trio(classes) | {"stump": tree(classes, 1), "copy": tree(classes)}
    options = options if options.keys() & {"folds", "blend"} else {"folds": 3, **options}
    stack = Stack(data, target="y", **options).add(learners)
    for name, lost in stack.contributions.items():
        rest = Stack(data, target="y", **options).add({one: learners[one] for one in learners if one != name})
        change = rest.verdict.ensemble_score - stack.verdict.ensemble_score
        assert lost == pytest.approx(-change if "threshold" in options else change, rel=1e-4, abs=2e-5)


def peak_memory(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "options",
    [{"folds": 100, "time": "t"}, {"folds": TimeSeriesSplit(100)}, {"folds": KFold(100).split(range(40_000))}],
)
def test_folds_take_less_memory_than_their_training_rows_would(options):
    data = frame(0, rows=40_000).assign(t=np.random.default_rng(0).permutation(40_000))[["a", "t", "y"]]
    assert peak_memory(lambda: Stack(data, target="y", **options)) < 40_000 * 100 * 8 / 4


def test_fitting_many_folds_keeps_none_of_their_training_rows():
    data = frame(0, rows=30_000)[["a", "y"]]
    Stack(data[:100], target="y").add(mean=DummyRegressor())  # or its imports would count
    stack = Stack(data, target="y", folds=50, jobs=1)
    assert peak_memory(lambda: stack.add(mean=DummyRegressor())) < 30_000 * 50 * 8 * 0.75
