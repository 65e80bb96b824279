import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from kit import forest, frame, linear, pair, tree
from lightgbm import LGBMClassifier
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression, Perceptron, Ridge
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

from jupyter_stack import Stack, StackError


def libraries():
    return {
        "linear": linear(),
        "xgb": XGBClassifier(n_estimators=5),
        "cat": CatBoostClassifier(iterations=5),
        "light": LGBMClassifier(n_estimators=20, early_stopping_rounds=2),
    }


@pytest.mark.parametrize(
    "labels",
    [
        ["no", "yes"],
        [False, True],
        [1, 2],
        [-1, 1],
        [0.0, 1.0],
        [0.5, 1.5],
        pd.Categorical(["a", "c"], ["c", "b", "a"]),
    ],
    ids=str,
)
def test_any_kind_of_label_gives_the_same_probabilities(labels):
    data = frame()
    plain = Stack(data, target="y", folds=2).add(libraries())
    y = pd.Series(labels).take(data.y).reset_index(drop=True)
    stack = Stack(data.assign(y=y), target="y", folds=2).add(libraries())
    np.testing.assert_allclose(stack.predict_proba(data), plain.predict_proba(data), atol=1e-9)
    expected = pd.Series(labels).take(plain.predict(data)).tolist()
    assert [(type(one), one) for one in stack.predict(data).tolist()] == [(type(one), one) for one in expected]


def test_the_positive_class_does_not_depend_on_the_order_of_rows():
    data = frame().assign(y=lambda d: d.y.map({0: "bad", 1: "good"}))
    for ascending in (True, False):
        rows = data.sort_values("y", ascending=ascending)
        stack = Stack(rows, target="y").add(linear=linear())
        assert stack.classes_.tolist() == ["bad", "good"]
        assert stack.level_one.linear[rows.y == "good"].mean() > 0.55
    before, probabilities = stack.level_one, stack.predict_proba(data)
    np.testing.assert_allclose(stack.set(positive="bad").level_one, 1 - before)
    assert stack.last_run.fitted == 0
    np.testing.assert_allclose(stack.predict_proba(data), probabilities, atol=1e-6)


def test_class_weights_refer_to_the_users_own_labels():
    data = frame().assign(y=lambda d: d.y + 1)
    model = LogisticRegression(class_weight={1: 10})
    stack = Stack(data, target="y").add(weighted=model)
    X = data.drop(columns="y")
    np.testing.assert_allclose(stack.predict_proba(X, learner="weighted"), model.fit(X, data.y).predict_proba(X))


@pytest.mark.parametrize("rare_rows", [3, 1])
def test_a_rare_class_keeps_its_column(rare_rows):
    data = frame().assign(y=lambda d: d.y.map({0: "a", 1: "c"}))
    data.loc[: rare_rows - 1, "y"] = "b"
    stack = Stack(data, target="y").add(libraries(), svc=LinearSVC())
    assert list(stack.level_one)[3:6] == ["xgb/a", "xgb/b", "xgb/c"]
    for name in [*libraries(), "svc"]:
        p = stack.holdout_predictions(name)
        assert p.c[data.y == "c"].mean() > p.c[data.y == "a"].mean()
        assert p.b.mean() < 0.3
    assert np.isfinite(stack.leaderboard.logloss).all()
    assert any("Class 'b'" in note for note in stack.notes)


def test_identity_is_never_parsed_out_of_a_column_name():
    data = frame(3)
    plain = Stack(data, target="y").add(pair())
    names = {0: "1", 1: "a b", 2: "x/y"}
    stack = Stack(data.assign(y=data.y.map(names)), target="y").add({"a/1": linear(), "a": tree()})
    np.testing.assert_allclose(stack.predict_proba(data), plain.predict_proba(data))
    assert stack.predict(data).tolist() == [names[label] for label in plain.predict(data)]


@pytest.mark.parametrize("classes", [2, 3])
def test_a_classifier_without_probabilities_is_calibrated_in_the_fold(classes):
    stack = Stack(frame(classes, 600), target="y").add(
        svc=LinearSVC(), p=Perceptron(), linear=linear(), forest=forest()
    )
    loss = stack.leaderboard.logloss
    assert loss["svc"] == pytest.approx(loss["linear"], rel=0.1)
    assert loss["p"] < 1.05 * np.log(classes)  # weak, but not overconfident
    assert isinstance(stack.fold_models("svc")[0].estimator, LinearSVC)


@pytest.mark.parametrize(
    ("y", "learner", "message"),
    [
        (lambda d: d[["y", "a"]], tree(), "2 columns"),
        (lambda d: d.y * 0, tree(), "one class"),
        (lambda d: d.y, Ridge(), "'other' is a regressor, but learner 'first' is a classifier"),
        (lambda d: d.y, KMeans(), "clusterer"),
        (lambda d: d.y, StandardScaler(), "no `predict`"),
        (lambda d: d.y, LogisticRegression, r"Make an instance: LogisticRegression\(\)"),
        (lambda d: d.a, tree(), "continuous"),
        (lambda d: d.y.map({0: "yes ", 1: "yes"}), tree(), "only in spaces"),
    ],
)
def test_a_wrong_target_or_learner_is_refused_before_any_fit(y, learner, message, cache):
    data = frame()
    with pytest.raises(StackError, match=message):
        Stack(data[["b", "c"]], y(data)).add(first=linear(), other=learner)
    assert not cache.exists()
