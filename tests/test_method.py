"""The method, against scikit-learn's own cross-validation, stacking and metrics."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from kit import TASKS, forest, frame, linear, pair, tree, trio
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import metrics
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict
from xgboost import XGBClassifier, XGBRegressor

from jupyter_stack import Stack, StackError

CV = KFold(4, shuffle=True, random_state=1)
every_task = pytest.mark.parametrize("classes", TASKS.values(), ids=TASKS)


def reference(model, data, classes, cv=CV):
    method = "predict_proba" if classes else "predict"
    values = cross_val_predict(model, data.drop(columns="y"), data.y, cv=cv, method=method)
    return values[:, 1] if classes == 2 else values


@every_task
def test_level_one_equals_cross_val_predict(classes):
    data = frame(classes)
    xgb, cat, light = (
        (XGBClassifier, CatBoostClassifier, LGBMClassifier)
        if classes
        else (XGBRegressor, CatBoostRegressor, LGBMRegressor)
    )
    learners = {
        "linear": linear(classes),
        "forest": forest(classes),
        "xgb": xgb(n_estimators=10, subsample=0.7, random_state=3, n_jobs=1),
        "cat": cat(iterations=10, random_seed=3, verbose=0, allow_writing_files=False, thread_count=1),
        "light": light(n_estimators=10, random_state=3, verbose=-1, n_jobs=1),
    }
    stack = Stack(data, target="y", folds=CV).add(learners)
    expected = np.column_stack([reference(model, data, classes) for model in learners.values()])
    np.testing.assert_allclose(stack.level_one, expected, atol=1e-9)
    assert list(stack.level_one)[:2] == (["linear/0", "linear/1"] if classes > 2 else ["linear", "forest"])


def test_default_folds_are_stratified_and_seeded():
    data = frame()
    stack = Stack(data, target="y", seed=7).add(linear=linear())
    expected = reference(linear(), data, 2, StratifiedKFold(5, shuffle=True, random_state=7))
    np.testing.assert_allclose(stack.level_one.linear, expected)


@every_task
def test_predictions_equal_scikit_learns_stacking(classes):
    data, new = frame(classes), frame(classes, 50, seed=1).drop(columns="y")
    final = LogisticRegression() if classes else Ridge()
    peer = (StackingClassifier if classes else StackingRegressor)(list(trio(classes).items()), final, cv=CV)
    peer.fit(data.drop(columns="y"), data.y)
    stack = Stack(data, target="y", folds=CV, meta=final).add(trio(classes))
    np.testing.assert_allclose(stack.predict(new), peer.predict(new))
    if classes:
        np.testing.assert_allclose(stack.predict_proba(new), peer.predict_proba(new), atol=1e-9)


def test_the_ensembles_score_is_itself_cross_validated():
    data = frame(0)
    stack = Stack(data, target="y", folds=CV, meta=LinearRegression()).add(pair(0))
    expected = cross_val_predict(LinearRegression(), stack.level_one, data.y, cv=CV)
    np.testing.assert_allclose(stack.holdout_predictions("ensemble"), expected)
    assert stack.leaderboard.rmse["ensemble"] == pytest.approx(metrics.root_mean_squared_error(data.y, expected))


@every_task
@pytest.mark.parametrize("weighted", [False, True])
def test_every_metric_equals_scikit_learns(classes, weighted):
    data = frame(classes)
    data["w"] = np.random.default_rng(0).integers(0, 4, len(data)) if weighted else 1
    data["y"] -= data.y.min()
    stack = Stack(data, target="y", weights="w" if weighted else None).add(pair(classes))
    y, w = data.y, {"sample_weight": data.w}
    for name in ("tree", "ensemble"):
        p = stack.holdout_predictions(name).to_numpy()
        if classes:
            called, sides = (p > 0.5, y) if classes == 2 else (p.argmax(1), np.eye(classes)[y])
            expected = {
                "auc": metrics.roc_auc_score(sides, p, **w),
                "aucpr": metrics.average_precision_score(sides, p, **w),
                "logloss": metrics.log_loss(y, p, **w),
                "brier": metrics.brier_score_loss(y, p, **w),
                "accuracy": metrics.accuracy_score(y, called, **w),
                "f1": metrics.f1_score(y, called, average="binary" if classes == 2 else "macro", **w),
                "mean_per_class_error": 1 - metrics.balanced_accuracy_score(y, called, **w),
            }
        else:
            expected = {
                "rmse": metrics.root_mean_squared_error(y, p, **w),
                "mae": metrics.mean_absolute_error(y, p, **w),
                "r2": metrics.r2_score(y, p, **w),
                "rmsle": metrics.root_mean_squared_log_error(y, p.clip(0), **w),
            }
        assert stack.leaderboard.loc[name].drop("fit_seconds").to_dict() == pytest.approx(expected)


def test_the_leaderboard_is_best_first_and_test_labels_only_score():
    data, test = frame(rows=300).iloc[:200], frame(rows=300).iloc[200:]
    stack = Stack(data, target="y", test=test, metric="logloss").add(trio())
    assert stack.leaderboard.logloss.is_monotonic_increasing
    p = stack.predict_proba(test)[:, 1]
    assert stack.leaderboard.test_auc["ensemble"] == pytest.approx(metrics.roc_auc_score(test.y, p))
    pd.testing.assert_series_equal(
        stack.evaluate(test).auc, stack.leaderboard.test_auc, check_names=False, check_like=True
    )
    stack.set(test=test.assign(y=1 - test.y))
    assert stack.last_run.fitted == 0
    np.testing.assert_array_equal(stack.predict_proba(test)[:, 1], p)
    assert "unscored" in stack.set(test=test.drop(columns="y")).notes[0]


def test_the_refit_is_lazy_cached_and_only_for_learners_in_use():
    data = frame()
    stack = Stack(data, target="y", meta={"linear": 1, "tree": 0}).add(pair())
    assert (stack.last_run.fitted, stack.last_run.cached) == (10, 0)
    p = stack.predict_proba(data)
    assert stack.last_run.fitted == 1
    np.testing.assert_allclose(p, linear().fit(data.drop(columns="y"), data.y).predict_proba(data.drop(columns="y")))
    again = Stack(data, target="y", meta="best").add(linear=linear())
    again.predict(data)
    assert (again.last_run.fitted, again.last_run.cached) == (0, 1)


def test_predicting_with_folds_averages_the_fold_models():
    data = frame(0)
    stack = Stack(data, target="y", folds=CV, predict_with="folds").add(pair(0))
    X = data.drop(columns="y")
    expected = np.mean([tree(0).fit(X.iloc[rows], data.y[rows]).predict(X) for rows, _ in CV.split(X)], axis=0)
    np.testing.assert_allclose(stack.predict(data, learner="tree"), expected)
    np.testing.assert_allclose(stack.transform(data).tree, expected)
    assert stack.last_run.fitted == 0
    np.testing.assert_allclose(np.mean([model.predict(data) for model in stack.fold_models("tree")], axis=0), expected)
    np.testing.assert_allclose(
        stack.refit_model("tree").feature_importances_, tree(0).fit(X, data.y).feature_importances_
    )


def test_correlations_and_contributions():
    data = frame(0)
    stack = Stack(data, target="y").add(trio(0))
    pd.testing.assert_frame_equal(stack.correlations, stack.level_one.corr())
    pd.testing.assert_frame_equal(stack.residual_correlations, stack.level_one.sub(data.y, axis=0).corr())
    lost, before = stack.contributions, stack.leaderboard.rmse["ensemble"]
    assert lost["linear"] == pytest.approx(stack.drop("linear").leaderboard.rmse["ensemble"] - before)
    assert lost["linear"] > 0


def test_the_verdicts_interval_is_close_to_the_paired_t_interval():
    data = frame(0, rows=2000)
    stack = Stack(data, target="y", metric="mae").add(
        left=Ridge(), use=["a", "b", "c"]
    ).add(right=Ridge(), use=["d", "e"])  # fmt: skip
    verdict = stack.verdict
    gains = (stack.holdout_predictions(verdict.best) - data.y).abs() - (
        stack.holdout_predictions("ensemble") - data.y
    ).abs()
    assert verdict.gain == pytest.approx(gains.mean())
    assert verdict.interval[1] - verdict.gain == pytest.approx(1.96 * gains.sem(), rel=0.3)
    assert verdict.ensemble_wins
    assert f"beats its best learner, {verdict.best}" in str(verdict)


@pytest.mark.parametrize("option", ["groups", "time"])
def test_repeating_each_row_within_its_group_or_time_does_not_narrow_the_interval(option):
    data = frame(0, rows=300).assign(unit=np.arange(300))
    widths = [
        np.diff(
            Stack(rows, target="y", drop=["unit"], **{option: "unit"}).add(pair(0)).set(meta="average").verdict.interval
        )
        for rows in (data, data.loc[data.index.repeat(9)])
    ]
    assert widths[1] > 0.7 * widths[0]  # as independent rows, it would be a third


def test_a_stack_that_does_not_pay_says_so():
    stack = Stack(frame(0), target="y", meta="average").add(pair(0))
    assert not stack.verdict.ensemble_wins
    assert "does not beat its best learner, linear" in repr(stack)
    assert "%stack drop tree" in repr(stack)


@pytest.mark.parametrize("transform", ["log", "log1p"])
def test_a_transform_learns_and_scores_on_its_scale_and_predicts_on_the_original(transform):
    data = frame(0).assign(y=lambda d: np.exp(d.y / 100))
    forward, back = (np.log, np.exp) if transform == "log" else (np.log1p, np.expm1)
    stack = Stack(data, target="y", transform=transform).add(pair(0))
    plain = Stack(data.assign(y=forward(data.y)), target="y").add(pair(0))
    np.testing.assert_allclose(stack.leaderboard.rmse, plain.leaderboard.rmse)
    np.testing.assert_allclose(stack.predict(data), back(plain.predict(data)))


def test_a_threshold_changes_labels_and_fits_nothing():
    data = frame()
    stack = Stack(data, target="y").add(pair()).set(threshold=0.8)
    assert stack.last_run.fitted == 0
    np.testing.assert_array_equal(stack.predict(data), stack.predict_proba(data)[:, 1] > 0.8)
    assert stack.leaderboard.f1["linear"] == pytest.approx(metrics.f1_score(data.y, stack.level_one.linear > 0.8))


@pytest.mark.parametrize("metric", ["auc", "balanced_accuracy"])
def test_the_best_threshold_helps_on_rare_events(metric):
    data = frame(rows=3000)
    data = pd.concat([data[data.y == 0], data[data.y == 1].head(80)])
    stack = Stack(data, target="y", metric=metric).add(linear=LogisticRegression(C=1e-3))
    column = "f1" if metric == "auc" else metric
    before = stack.leaderboard[column]["linear"]
    assert stack.set(threshold="best").leaderboard[column]["linear"] > before + 0.1
    assert stack.last_run.fitted == 0


def test_the_best_threshold_is_not_tuned_on_the_rows_it_is_scored_on():
    generator = np.random.default_rng(0)
    scores = []
    for _ in range(12):
        data = frame(rows=60).assign(y=generator.permutation(60) % 2)
        stack = Stack(data, target="y", metric="accuracy", threshold="best", meta="average").add(linear=linear())
        scores.append(stack.leaderboard.accuracy.max())
    assert np.mean(scores) < 0.54  # the best cut in hindsight gives 0.57


def test_scorers_are_metrics_with_their_natural_sign():
    data = frame(0)
    scorer = metrics.make_scorer(metrics.median_absolute_error, greater_is_better=False)
    stack = Stack(data, target="y", metric=scorer).add(pair(0))
    expected = metrics.median_absolute_error(data.y, stack.level_one.tree)
    assert stack.leaderboard.median_absolute_error["tree"] == pytest.approx(expected)
    assert stack.leaderboard.index[-1] == "tree"
    assert stack.set(metric="neg_median_absolute_error").leaderboard.iloc[-1, 0] == pytest.approx(-expected)
    assert stack.set(meta="best").weights["linear"] == 1
    labelled = frame().assign(y=lambda d: d.y.map({0: "no", 1: "yes"}))
    stack = Stack(labelled, target="y", metric="recall", positive="no").add(pair())
    assert stack.leaderboard.recall["tree"] == metrics.recall_score(labelled.y == "no", stack.level_one.tree > 0.5)


def test_predictions_made_elsewhere_join_like_a_learner():
    data = frame()
    whole = Stack(data, target="y").add(pair())
    stack = Stack(data, target="y").add(linear=linear()).add_predictions("tree", whole.level_one.tree)
    pd.testing.assert_series_equal(stack.weights, whole.weights)
    supplied = {"tree": whole.predict_proba(data, learner="tree")}
    np.testing.assert_allclose(stack.predict_proba(data, predictions=supplied), whole.predict_proba(data))
    with pytest.raises(StackError, match=r"predictions=\{'tree'"):
        stack.predict(data)
    with pytest.raises(StackError, match="different orders"):
        stack.add_predictions("other", whole.level_one.tree[::-1])
    assert np.isnan(stack.set(test=frame(seed=1)).leaderboard.test_auc["ensemble"])


@every_task
def test_a_higher_level_trains_on_the_holdout_predictions_below(classes):
    data = frame(classes)
    stack = Stack(data, target="y", folds=CV, passthrough=["a"]).add(pair(classes))
    below = stack.level_one.assign(a=data.a, y=data.y)
    stack.add(second=linear(classes), level=2)
    np.testing.assert_allclose(
        stack.holdout_predictions("second"), reference(linear(classes), below, classes), atol=1e-7
    )
    stack.add(third=tree(classes), level=3, use=["second"])
    assert list(stack.weights.index) == ["third"]
    assert len(stack.predict(data)) == len(data)
    assert any("estimate" in note for note in stack.notes)
    with pytest.raises(StackError, match="level 2 has no learners"):
        stack.drop("second")


def test_use_limits_a_learners_columns():
    data = frame()
    stack = Stack(data, target="y", folds=CV).add(part=linear(), use=["c", "a"])
    np.testing.assert_allclose(stack.level_one.part, reference(linear(), data[["c", "a", "y"]], 2))


def test_the_audit_equals_nested_cross_validation_and_reuses_fits():
    data = frame(0)
    X, folds = data.drop(columns="y"), list(KFold(5, shuffle=True, random_state=0).split(data))
    stack = Stack(data, target="y", meta=Ridge()).add(pair(0))
    expected = np.empty(len(data))
    for train, holdout in folds:
        inner = [
            tuple(np.flatnonzero(np.isin(train, side)) for side in fold) for fold in folds if fold[1] is not holdout
        ]
        peer = StackingRegressor(list(pair(0).items()), Ridge(), cv=inner).fit(X.iloc[train], data.y[train])
        expected[holdout] = peer.predict(X.iloc[holdout])
    assert stack.audit().rmse["ensemble"] == pytest.approx(metrics.root_mean_squared_error(data.y, expected))
    assert (stack.last_run.fitted, stack.last_run.cached) == (20, 10)
    stack.audit()
    assert stack.last_run.fitted == 0


@pytest.mark.parametrize(
    "options", [{"time": "t"}, {"groups": "t"}, {"blend": 0.4}, {"blend": 0.4, "time": "t"}, {"folds": 2}]
)
def test_the_audit_runs_under_every_scheme(options):
    data = frame(0, rows=400).assign(t=np.arange(400) // 4)
    stack = Stack(data, target="y", **options).add(pair(0))
    assert stack.audit(3).rmse["ensemble"] == pytest.approx(20, rel=0.25)  # the noise that was added
