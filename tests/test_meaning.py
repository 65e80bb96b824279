"""A learner's options mean what its library says, also where the stack gives it other labels, columns or rows."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as with_sampler
from kit import frame, modulo
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV, SGDClassifier
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    KFold,
    TunedThresholdClassifierCV,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

from jupyter_stack import Stack, load
from jupyter_stack.learners.training import train

generator = np.random.default_rng(0)
X = pd.DataFrame(generator.normal(size=(240, 2)), columns=["a", "b"])
signal = (X.a + 0.5 * X.b + 0.5 * generator.normal(size=240)).to_numpy()
is_bad = signal > 0.8
labels = np.where(is_bad, "bad", "good")
FOLDS = modulo(240, 2)
WEIGHTINGS = {"class_weight": [None, "balanced"]}


def light(**params):
    return LGBMClassifier(n_estimators=6, random_state=0, verbose=-1, **params)


def cat(**params):
    return CatBoostClassifier(6, verbose=0, allow_writing_files=False, **params)


def voting(weights):
    members = [
        ("x", XGBClassifier(n_estimators=4, scale_pos_weight=3)),
        ("l", LogisticRegression(class_weight=weights)),
    ]
    return VotingClassifier(members, voting="soft")


# As it is written for the labels "bad" and "good", and as it is written for 1 and 0.
POSITIVE = {
    "scale_pos_weight": [XGBClassifier(n_estimators=6, scale_pos_weight=8)] * 2,
    "monotone, scikit-learn": [DecisionTreeClassifier(max_depth=3, monotonic_cst=[1, 1], random_state=0)] * 2,
    "monotone, by an alias": [light(mc=[1, 1])] * 2,
    "with weights by label": [light(scale_pos_weight=2, class_weight={one: 3}) for one in ("good", 0)],
    "with weights in order": [cat(monotone_constraints="(1,1)", class_weights=one) for one in ([4, 1], [1, 4])],
    "with priors": [FixedThresholdClassifier(GaussianNB(priors=one)) for one in ([0.4, 0.6], [0.6, 0.4])],
    "in a search": [GridSearchCV(XGBClassifier(n_estimators=3), {"scale_pos_weight": [5]}, cv=KFold(2))] * 2,
    "a scorer's name": [GridSearchCV(LogisticRegression(), WEIGHTINGS, scoring="recall", cv=KFold(2))] * 2,
    "a scorer's label": [
        GridSearchCV(LogisticRegression(), WEIGHTINGS, scoring=make_scorer(f1_score, pos_label=one), cv=KFold(2))
        for one in ("good", 0)
    ],
    "a sampler before XGBoost": [
        with_sampler(RandomOverSampler(sampling_strategy={one: 99}, random_state=0), XGBClassifier(base_score=0.3))
        for one in ("bad", 1)
    ],
    "members that get positions": [voting({0: 5, 1: 1}), voting({1: 5, 0: 1})],
}


@pytest.mark.parametrize("case", POSITIVE)
def test_the_positive_label_is_the_learners_class_1(case):
    learner, plain = POSITIVE[case]
    stack = Stack(X, labels, folds=FOLDS)
    if case.startswith(("scale", "monotone")):
        stack.add(m=learner)  # its fits for the other positive class must not be reused
    stack.set(positive="bad").add(m=learner)
    expected = np.zeros(len(X))
    for rows, holdout in FOLDS:
        expected[holdout] = plain.fit(X.iloc[rows], is_bad[rows].astype(int)).predict_proba(X.iloc[holdout])[:, 1]
    np.testing.assert_allclose(stack.level_one.m, expected, atol=1e-6)


@pytest.mark.parametrize(
    "learner",
    [
        LGBMRegressor(n_estimators=20, min_child_samples=3, monotone_constraints=[0, 1]),
        XGBRegressor(n_estimators=10, monotone_constraints={"day": 1}),
        make_pipeline(StandardScaler(), DecisionTreeRegressor(monotonic_cst=[0, 1])),
        GridSearchCV(HistGradientBoostingRegressor(max_iter=10), {"monotonic_cst": [[0, 1]]}, cv=2),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_a_constraint_on_a_date_holds_and_another_date_keeps_its_weekday(learner):
    days = pd.Series(pd.date_range("2024", periods=240))
    data = pd.DataFrame({"other": days.sample(frac=1, random_state=0).to_numpy(), "day": days})
    y = 3 * (data.other.dt.day_of_week > 4) + 2 * (days.dt.day_of_week > 4) + np.arange(240) / 100
    stack = Stack(data, y, folds=2).add(m=learner)
    assert np.diff(stack.predict(data.assign(other=days[0]), "m")).min() >= 0
    assert np.ptp(stack.predict(pd.DataFrame({"other": days[:7], "day": days[100]}), "m")) > 1


def cost(truth, called):
    return -5 * ((truth == "bad") & (called == "good")).sum() - ((truth == "good") & (called == "bad")).sum()


class Cautious(GaussianNB):
    def predict(self, X):
        return np.where(self.predict_proba(X)[:, 0] > 0.25, *self.classes_)


@pytest.mark.parametrize("positive", ["bad", "good"])
@pytest.mark.parametrize(
    "learner",
    [
        FixedThresholdClassifier(LogisticRegression(), threshold=0.1, pos_label="bad"),
        make_pipeline(StandardScaler(), TunedThresholdClassifierCV(LogisticRegression(), cv=KFold(3))),
        TunedThresholdClassifierCV(LogisticRegression(), scoring=make_scorer(cost), cv=KFold(3)),
        LinearSVC(class_weight="balanced"),
        Cautious(),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_a_learners_own_threshold_holds_until_the_stack_sets_one(learner, positive, tmp_path):
    new, new_labels = X[::-1] * 0.9, labels[::-1]
    stack = Stack(X, labels, folds=FOLDS, positive=positive, test=(new, new_labels)).add(m=learner)
    holdout, expected = cross_val_predict(learner, X, labels, cv=FOLDS), learner.fit(X, labels).predict(new)
    slack = 0.02 if isinstance(learner, Cautious) else 0  # its threshold shows only in its answers
    for name in ("m", "ensemble"):
        assert stack.leaderboard.accuracy[name] == pytest.approx((holdout == labels).mean(), abs=slack)
        assert stack.leaderboard.test_accuracy[name] == pytest.approx((expected == new_labels).mean(), abs=slack)
    for made in (stack.predict(new, "m"), load(stack.save(tmp_path / "m.stack")).predict(new)):
        assert (made != expected).mean() <= slack
    assert ((stack.set(threshold=0.5).predict(new) == "bad") == (stack.predict_proba(new)[:, 0] > 0.5)).all()


def closeness(truth, probabilities):
    return -np.mean((probabilities - (truth == "good")) ** 2)


@pytest.mark.parametrize("positive", ["bad", "good"])
@pytest.mark.parametrize("scorer", [make_scorer(cost), make_scorer(closeness, response_method="predict_proba")])
def test_the_users_scoring_function_gets_the_users_labels(scorer, positive):
    search = GridSearchCV(light(base_score=0.5), WEIGHTINGS, scoring=scorer, cv=KFold(2))
    fitted = Stack(X, labels, folds=FOLDS, positive=positive).add(m=search).refit_model("m")
    expected = search.fit(X, labels).cv_results_["mean_test_score"]
    np.testing.assert_allclose(fitted.cv_results_["mean_test_score"], expected, rtol=1e-6)


def test_a_weak_lone_learner_passes_through_too():
    weak = generator.random(240) < 0.15 + 0.05 * np.sign(X.a)
    stack = Stack(X.assign(a=X.a + weak / 2)[["a"]], weak, folds=FOLDS).add(
        m=LogisticRegression(class_weight="balanced")
    )
    assert (stack.predict(X) == stack.predict(X, "m")).all()


def logistic(y, margins):
    p = 1 / (1 + np.exp(-margins))
    return p - y, p * (1 - p)


@pytest.mark.parametrize(
    "learner",
    [
        HistGradientBoostingClassifier(max_iter=20, early_stopping=True, validation_fraction=30),
        HistGradientBoostingClassifier(max_iter=20, early_stopping=True, validation_fraction=None),
        CatBoostClassifier(20, eval_fraction=0.2, early_stopping_rounds=3, learning_rate=0.2),
        SGDClassifier(loss="log_loss", early_stopping=True, class_weight="balanced"),
        XGBClassifier(n_estimators=10, max_depth=2, objective="binary:logitraw"),
        LGBMClassifier(n_estimators=10, objective=logistic),
    ],
    ids=["a count", "no rows", "eval_fraction", "balanced", "logitraw", "own objective"],
)
def test_options_that_need_our_help_work_with_groups_and_in_a_file(learner, tmp_path):
    stack = Stack(X.assign(g=np.arange(240) // 6), labels, groups="g", folds=2).add(m=learner)
    assert stack.leaderboard.auc["m"] > 0.8
    np.testing.assert_allclose(load(stack.save(tmp_path / "m.stack")).predict_proba(X), stack.predict_proba(X))


def test_ridge_that_stores_its_results_takes_groups():
    stack = Stack(X.assign(g=np.arange(240) // 6), signal, groups="g").add(m=RidgeCV(store_cv_results=True))
    assert stack.leaderboard.r2["m"] > 0.7


def test_a_search_around_a_pipeline_chooses_by_the_weighted_score():
    data = frame(0).assign(w=np.tile([1.0, 0.0], 100))
    data.loc[data.w == 0, "y"] *= -30  # unweighted, these rows would choose the model that predicts nothing
    search = GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [1, 1e9]}, scoring="r2")
    stack = Stack(data, target="y", weights="w").add(m=search)
    assert stack.refit_model("m").best_params_ == {"ridge__alpha": 1}
    assert not [note for note in stack.notes if "weights" in note]


@pytest.mark.parametrize("params", [{"boosting": "goss"}, {"use_quantized_grad": True}, {"subsample": 0.5}])
def test_a_learner_gets_threads_only_if_they_change_nothing(params):
    data = pd.DataFrame(generator.normal(size=(6000, 4))).assign(y=lambda d: d[0] * d[1])
    stack = Stack(data, target="y", folds=2).add(m=LGBMRegressor(n_estimators=15, subsample_freq=0, **params))
    [fit, _] = stack._result.member("m").fold_fits()
    threads = 2 if fit.learner.uses_threads else 1
    one, many = (train(fit.learner.estimator, fit.data, fit.rows, 0, count)[0] for count in (1, threads))
    np.testing.assert_allclose(one.predict(data), many.predict(data))
    assert threads == 2 or "subsample" not in params


@pytest.mark.parametrize("first", [pd.NA, 1])
def test_a_rows_prediction_does_not_depend_on_the_gaps_of_its_batch(first, tmp_path):
    zone = generator.integers(1, 6, 100)
    data = pd.DataFrame({"zone": pd.array([first, *zone[1:]], "Int64")})
    as_text = FunctionTransformer(pd.DataFrame.astype, kw_args={"dtype": str})
    stack = Stack(data, zone % 2 * 10.0).add(m=make_pipeline(as_text, OneHotEncoder(handle_unknown="ignore"), Ridge()))
    gappy = data[:6].assign(zone=pd.array([pd.NA, *zone[1:6]], "Int64"))
    for model in (stack, load(stack.save(tmp_path / "m.stack"))):
        for predictions in (model.predict(gappy)[1:], model.predict(gappy[1:]), model.predict(gappy[1:].astype(float))):
            np.testing.assert_allclose(predictions, zone[1:6] % 2 * 10.0, atol=1)


@pytest.mark.parametrize("trained_on", [np.asarray, np.log1p], ids=["the target", "its logarithm"])
def test_a_frozen_model_is_scored_on_the_stacks_scale(trained_on, tmp_path):
    y = 100 + 20 * signal
    champion = Ridge().fit(X[["a"]][:80], trained_on(y[:80]))
    stack = Stack(X[80:160], y[80:160], blend=(X[160:], y[160:]), transform="log1p")
    stack.add(old=FrozenEstimator(champion), new=Ridge()).set(meta="average")
    own = champion.predict(X[["a"]][160:])
    np.testing.assert_allclose(stack.level_one.old, own if trained_on is np.log1p else np.log1p(own))
    np.testing.assert_allclose(load(stack.save(tmp_path / "m.stack")).predict(X), stack.predict(X))


def test_names_with_line_breaks_reach_lightgbm():
    data = X.rename(columns={"a": "Sales\n2024"})
    stack = Stack(data, labels, folds=FOLDS).add(m=light())
    np.testing.assert_allclose(
        stack.level_one.m, cross_val_predict(light(), X, labels, cv=FOLDS, method="predict_proba")[:, 1]
    )
