"""Fold schemes, and the leaks that they must not allow."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from kit import forest, frame, linear, modulo, pair, tree
from lightgbm import LGBMRegressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from xgboost import XGBRegressor

from jupyter_stack import Stack, StackError


@pytest.mark.parametrize(
    "index", [np.random.default_rng(0).permutation(200), np.arange(200) % 7, [f"r{i}" for i in range(200)]]
)
def test_level_one_is_in_the_frames_order_and_on_its_index(index):
    data, cv = frame(0).set_axis(index), KFold(3, shuffle=True, random_state=0)
    level_one = Stack(data, target="y", folds=cv).add(tree=tree(0)).level_one
    assert level_one.index.equals(data.index)
    np.testing.assert_allclose(level_one.tree, cross_val_predict(tree(0), data.drop(columns="y"), data.y, cv=cv))


def test_features_and_labels_in_different_orders_are_ambiguous():
    data = frame()
    with pytest.raises(StackError, match="same index in different orders"):
        Stack(data.drop(columns="y"), data.y[::-1])


def test_labels_that_are_still_in_the_frame_are_not_a_feature():
    data = frame()
    pd.testing.assert_frame_equal(
        Stack(data, data.y).add(pair()).level_one, Stack(data, target="y").add(pair()).level_one
    )


def test_modulo_random_and_column_assignment():
    data = frame().assign(site=lambda d: np.array(["x", "z", "y"])[d.index % 3])
    assert Stack(data, target="y", assign="modulo", folds=4).fold_assignment.tolist() == list(np.arange(200) % 4)
    stack = Stack(data, target="y", fold_column="site").add(tree=tree())
    assert stack.fold_assignment.tolist() == data.site.map({"x": 0, "y": 1, "z": 2}).tolist()
    assert stack.fold_models("tree")[0].n_features_in_ == 5
    assert stack.holdout_predictions("tree", fold=1).index.equals(data.index[data.site == "y"])
    shares = {
        kind: data.y.groupby(Stack(data, target="y", assign=kind).fold_assignment).mean()
        for kind in ("random", "stratified")
    }
    assert np.ptp(shares["stratified"]) <= 0.03 < np.ptp(shares["random"])


def test_a_row_held_out_twice_is_averaged_and_one_never_held_out_is_blank():
    data = frame(0)
    stack = Stack(data, target="y", folds=RepeatedKFold(n_splits=3, n_repeats=2)).add(tree=tree(0))
    by_fold = pd.concat([stack.holdout_predictions("tree", fold) for fold in range(6)])
    np.testing.assert_allclose(stack.level_one.tree, by_fold.groupby(level=0).mean())
    assert stack.fold_scores.tree[4] == pytest.approx(
        np.sqrt(((stack.holdout_predictions("tree", 4) - data.y) ** 2).mean())
    )
    partial = ShuffleSplit(3, test_size=0.2, random_state=0)
    held = np.unique([holdout for _, holdout in partial.split(data)])
    assert stack.set(folds=partial).level_one.dropna().index.tolist() == held.tolist()


@pytest.mark.parametrize("options", [{"folds": TimeSeriesSplit(3)}, {"time": "t", "folds": 3}])
@pytest.mark.parametrize("meta", ["auto", "gbm"])
def test_later_labels_change_no_earlier_prediction(options, meta):
    data = frame(0, rows=60).assign(t=np.arange(60))
    data = data.sample(frac=1, random_state=0) if "time" in options else data
    changed = data.assign(y=data.y.where(data.t < 45, -data.y * 10))
    one, other = (Stack(rows, target="y", meta=meta, **options).add(pair(0)) for rows in (data, changed))
    assert one.level_one.linear.isna().equals((data.t < 15).rename("linear"))
    assert one.holdout_predictions("ensemble").isna().tolist() == (data.t < 30).tolist()
    for name in ("linear", "tree", "ensemble"):
        pd.testing.assert_series_equal(one.holdout_predictions(name), other.holdout_predictions(name), check_exact=True)
    errors = (one.level_one.tree - data.y)[data.t >= 30]
    assert one.leaderboard.rmse["tree"] == pytest.approx(np.sqrt((errors**2).mean()))


def test_equal_times_never_straddle_a_split_and_the_gap_is_kept():
    days = pd.date_range("2024-01-01", periods=20).repeat(10)
    data = frame(0).assign(day=days.strftime("%Y-%m-%d"), y=np.arange(200) // 10)
    stack = Stack(data, target="y", time="day", gap=2, folds=3).add(
        last=DummyRegressor(strategy="quantile", quantile=1)
    )
    for fold in range(3):
        latest = stack.holdout_predictions("last", fold)
        assert len(latest) % 10 == 0
        assert data.y[latest.index].min() - latest.iloc[0] == 3


def test_each_level_uses_up_one_early_fold():
    stack = Stack(frame(0).assign(t=range(200)), target="y", time="t", folds=3).add(pair(0))
    stack.add(second=linear(0), level=2)
    assert stack.fold_scores.notna().sum().to_dict() == {"linear": 3, "tree": 3, "second": 2, "ensemble": 1}
    with pytest.raises(StackError, match="no fold is left"):
        stack.add(third=linear(0), level=3)


def test_two_groups_make_two_folds():
    data = frame().assign(g=np.arange(200) % 2)
    folds = Stack(data, target="y", groups="g", folds=2).add(pair()).fold_assignment
    assert sorted(folds.groupby(data.g).agg(set).map(len)) == [1, 1]
    assert folds.nunique() == 2


GAPPY = [None, *"ab" * 99, "a"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": "g", "folds": 5}, "5 folds need 5 groups"),
        ({"groups": "gappy"}, "'gappy' for --groups is missing in 1 row"),
        ({"fold_column": "gappy"}, "missing in 1 row"),
        ({"folds": [(np.arange(120), np.arange(100, 200))]}, "overlap in 20 rows"),
        ({"folds": [([0, 1], [200])]}, "row positions"),
        ({"folds": KFold(3), "groups": "g"}, "same group on both sides"),
        ({"folds": KFold(3), "time": "t"}, "don't come before"),
        ({"folds": GroupKFold(2)}, "--groups"),
        ({"folds": 1}, "2 or more"),
        ({"folds": 5, "blend": 0.2}, "contradict"),
        ({"groups": "g", "time": "t"}, "contradict"),
        ({"gap": 2}, "needs --time"),
        ({"time": "date"}, "ambiguous"),
        ({"time": "t", "predict_with": "folds"}, "forward in time"),
        ({"fold_column": "y2"}, "only one class"),
    ],
)
def test_folds_that_would_leak_or_cannot_work_are_refused(options, message):
    data = frame().assign(g=np.arange(200) % 3, gappy=GAPPY, t=range(200), date="01/02/2024", y2=lambda d: d.y)
    with pytest.raises(StackError, match=message):
        Stack(data, target="y", **options).add(tree=tree())


STOPPING = {
    "xgboost": XGBRegressor(n_estimators=200, early_stopping_rounds=3),
    "lightgbm": LGBMRegressor(n_estimators=200, learning_rate=0.3, early_stopping_round=3),
    "catboost": CatBoostRegressor(iterations=200, learning_rate=0.5, depth=3, od_wait=3),
    "histogram": HistGradientBoostingRegressor(learning_rate=0.5, max_iter=200, early_stopping=True),
    "gradient": GradientBoostingRegressor(learning_rate=0.5, n_estimators=200, n_iter_no_change=3),
    "mlp": MLPRegressor(hidden_layer_sizes=8, learning_rate_init=0.3, early_stopping=True, n_iter_no_change=3),
    "pipeline": make_pipeline(StandardScaler(), XGBRegressor(n_estimators=200, early_stopping_rounds=3)),
    "search": GridSearchCV(XGBRegressor(n_estimators=200, early_stopping_rounds=3), {"max_depth": [1, 2]}, cv=2),
    "scaled": TransformedTargetRegressor(XGBRegressor(early_stopping_rounds=3), transformer=StandardScaler()),
}


def test_changing_a_folds_labels_leaves_its_holdout_predictions_unchanged():
    data = frame(0, rows=300).assign(g=np.arange(300) % 30)
    changed = data.assign(y=data.y.where(data.g % 3 != 0, -data.y))
    one, other = (Stack(rows, target="y", groups="g", folds=modulo(300, 3)).add(STOPPING) for rows in (data, changed))
    for name in STOPPING:
        np.testing.assert_allclose(one.holdout_predictions(name, 0), other.holdout_predictions(name, 0), rtol=1e-6)
        assert one.leaderboard.r2[name] > 0.5
    assert not [note for note in one.notes if "eval_set" in note]


def test_the_refit_runs_the_folds_median_best_round():
    stack = Stack(frame(0), target="y", folds=3, meta=STOPPING["xgboost"]).add(
        xgb=STOPPING["xgboost"], cat=CatBoostRegressor(iterations=150, depth=2, early_stopping_rounds=2)
    )
    rounds = [model.best_iteration + 1 for model in stack.fold_models("xgb")]
    assert stack.refit_model("xgb").get_booster().num_boosted_rounds() == np.median(rounds) < 200
    folds, refit = stack.fold_models("cat"), stack.refit_model("cat")
    assert refit.tree_count_ == np.median([model.tree_count_ for model in folds])
    assert refit.learning_rate_ == pytest.approx(np.median([model.learning_rate_ for model in folds]))
    assert stack.refit_model("ensemble").get_booster().num_boosted_rounds() < 200


def only_the_group_tells(classes, groups=60, size=10):
    generator = np.random.default_rng(0)
    g = np.arange(groups).repeat(size)
    X = generator.normal(size=(groups, 4))[g] + generator.normal(scale=0.01, size=(len(g), 4))
    y = generator.permutation(groups) % 2 if classes else generator.normal(size=groups)
    return pd.DataFrame(X, columns=list("abcd")).assign(g=g, y=y[g])


@pytest.mark.parametrize("option", ["groups", "time"])
def test_early_stopping_and_searches_respect_groups_and_time(option):
    """Rows of one group are near copies, so any inner split that mixes them rewards memorising."""
    stack = Stack(
        only_the_group_tells(0).sample(frac=1, random_state=0), target="y", features=list("abcd"), **{option: "g"}
    )
    stack.add(
        xgb=XGBRegressor(n_estimators=100, early_stopping_rounds=3),
        hist=HistGradientBoostingRegressor(early_stopping=True, min_samples_leaf=2, n_iter_no_change=3),
        search=GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 15]}, cv=3),
    )
    assert stack.refit_model("xgb").n_estimators < 10
    assert stack.refit_model("hist").n_iter_ < 20
    assert stack.refit_model("search").best_params_ == {"n_neighbors": 15}


def test_a_search_with_a_group_splitter_gets_the_groups():
    search = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 15]}, cv=GroupKFold(3))
    stack = Stack(only_the_group_tells(0), target="y", groups="g").add(search=search)
    assert stack.refit_model("search").best_params_ == {"n_neighbors": 15}


@pytest.mark.parametrize("options", [{}, {"meta_folds": 4}, {"blend": 0.5}])
def test_two_levels_with_passthrough_score_at_chance_when_only_the_group_tells(options):
    data = only_the_group_tells(2, groups=300, size=4)
    stack = Stack(data, target="y", groups="g", passthrough=True, meta=KNeighborsClassifier(1), **options)
    stack.add(near=KNeighborsClassifier(1), svc=SVC(gamma=50)).add(second=forest(), level=2)
    assert stack.leaderboard.auc.between(0.35, 0.62).all()
    assert stack.leaderboard.logloss["svc"] < 0.75  # calibrated across groups, it would be sure of itself


def test_an_already_fitted_learner_is_fitted_afresh_and_left_as_it_was():
    data = frame(0).assign(y=np.random.default_rng(0).normal(size=200))
    X = data.drop(columns="y")
    near, warm = KNeighborsRegressor(1).fit(X, data.y), RandomForestRegressor(10, warm_start=True).fit(X, data.y)
    trees = list(warm.estimators_)
    assert Stack(data, target="y").add(near=near, warm=warm).leaderboard.r2.max() < 0.05
    assert warm.estimators_ == trees
    assert warm.random_state is None


def test_blending_equals_the_recipe_by_hand():
    data = frame(0, rows=400)
    train, holdout, test = data[:200], data[200:300], data[300:]
    stack = Stack(train, target="y", blend=holdout, test=test, meta=LinearRegression()).add(pair(0))
    assert stack.last_run.fitted == 2
    models = [model.fit(train.drop(columns="y"), train.y) for model in pair(0).values()]
    on_holdout, on_test = (
        np.column_stack([m.predict(rows.drop(columns="y")) for m in models]) for rows in (holdout, test)
    )
    assert stack.level_one.index.equals(holdout.index)
    np.testing.assert_allclose(stack.level_one, on_holdout)
    blender = LinearRegression().fit(on_holdout, holdout.y)
    np.testing.assert_allclose(stack.predict(test), blender.predict(on_test))
    assert stack.leaderboard.r2["ensemble"] < blender.score(on_holdout, holdout.y)  # cross-validated, not in sample


def test_a_blending_fraction_respects_classes_groups_and_time():
    data = frame(rows=400).assign(g=np.arange(400) % 40, t=np.arange(400) // 4)
    held = {name: data.loc[Stack(data, target="y", blend=0.25, **options).add(tree=tree()).level_one.index]
            for name, options in {"y": {}, "g": {"groups": "g"}, "t": {"time": "t"}}.items()}  # fmt: skip
    assert all(95 <= len(rows) <= 105 for rows in held.values())
    assert held["y"].y.mean() == pytest.approx(data.y.mean(), abs=0.01)
    assert set(held["g"].g.value_counts()) == {10}
    assert held["t"].t.min() == 75


def test_blending_on_the_test_rows_or_the_training_rows_is_refused():
    data = frame()
    with pytest.raises(StackError, match="--blend and --test name the same rows"):
        Stack(data[:100], target="y", blend=data[100:], test=data[100:].sample(frac=1, random_state=0))
    with pytest.raises(StackError, match="also training rows"):
        Stack(data, target="y", blend=data[:80])


def test_a_frozen_model_joins_a_blend_as_it_is_and_nothing_else():
    data = frame(rows=400)
    old = [tree(depth=depth).fit(data[["c", "a"]][:100], data.y[:100]) for depth in (1, 4)]
    for model in old:
        stack = Stack(data[:200], target="y", blend=data[200:]).add(old=FrozenEstimator(model), linear=linear())
        np.testing.assert_array_equal(stack.level_one.old, model.predict_proba(data[["c", "a"]][200:])[:, 1])
    with pytest.raises(StackError, match="FrozenEstimator"):
        stack.set(blend=None)


def test_a_fold_with_an_undefined_metric_is_blank_and_the_pooled_score_stands():
    data = frame()
    data["k"] = np.where((data.y == 0) & (data.index < 40), 2, data.index % 2)
    stack = Stack(data, target="y", fold_column="k").add(pair())
    assert stack.fold_scores.linear.isna().tolist() == [False, False, True]
    assert stack.leaderboard.auc.notna().all()


def test_meta_folds_of_zero_leaves_the_ensemble_unscored():
    data = frame()
    stack = Stack(data, target="y").add(pair())
    before = stack.predict_proba(data)
    assert np.isnan(stack.set(meta_folds=0).leaderboard.auc["ensemble"])
    assert "unscored" in str(stack.verdict)
    np.testing.assert_array_equal(stack.predict_proba(data), before)


@pytest.mark.parametrize("count", [2, 4, 20])
def test_the_audit_keeps_apart_what_the_users_own_folds_do(count):
    generator = np.random.default_rng(0)
    groups = np.arange(400) // 5
    X, y = generator.normal(size=(80, 3))[groups], generator.normal(size=80)[groups]
    pairs = [(np.flatnonzero(groups % count != k), np.flatnonzero(groups % count == k)) for k in range(count)]
    stack = Stack(X, y, folds=pairs).add(near=KNeighborsRegressor(1))
    assert stack.audit().rmse.min() > 0.9 * y.std()
