import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import make_scorer, mean_absolute_error
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator
from xgboost import XGBClassifier

from jupyter_stack import Stack, StackedClassifier, StackedRegressor, StackError

X, y = load_diabetes(return_X_y=True)
CANT_APPLY = dict.fromkeys(
    ["check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"],
    "repeating a row, rather than weighting it, puts its copies in different folds",
)


def regressors():
    return [("ridge", Ridge(0.1)), ("tree", DecisionTreeRegressor(max_depth=3))]


def classifiers():
    return [
        ("linear", make_pipeline(StandardScaler(), LogisticRegression())),
        ("tree", DecisionTreeClassifier(max_depth=3)),
    ]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "model",
    [
        StackedRegressor(regressors(), folds=2),
        StackedClassifier([("linear", LogisticRegression()), ("tree", DecisionTreeClassifier())], folds=2),
    ],
    ids=["regressor", "classifier"],
)
def test_scikit_learns_checks_pass(model):
    results = check_estimator(model, expected_failed_checks=CANT_APPLY, on_fail=None)
    assert {one["check_name"]: one["exception"] for one in results if one["status"] == "failed"} == {}
    assert sum(one["status"] == "passed" for one in results) > 40


def test_it_is_the_stack_that_scikit_learn_builds_by_hand(cache):
    folds, learners = KFold(4), [Ridge(0.1), DecisionTreeRegressor(max_depth=3, random_state=0)]
    model = StackedRegressor(list(zip("ab", learners, strict=True)), meta=LinearRegression(), folds=folds).fit(X, y)
    meta = LinearRegression().fit(np.column_stack([cross_val_predict(one, X, y, cv=folds) for one in learners]), y)
    expected = meta.predict(np.column_stack([clone(one).fit(X, y).predict(X) for one in learners]))
    np.testing.assert_allclose(model.predict(X), expected)
    assert not cache.exists()


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix])
def test_weights_reach_the_learners(container):
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    model = StackedRegressor([("ridge", Ridge())], meta="average").fit(container(X), y, sample_weight=weights)
    expected = Ridge().fit(container(X), y, sample_weight=weights).predict(X)
    np.testing.assert_allclose(model.predict(container(X)), expected, rtol=1e-4)


def test_groups_stop_a_learner_that_memorises_from_getting_the_weight():
    twice = np.tile(np.arange(len(y)), 2)
    model = StackedRegressor([("ridge", Ridge(0.1)), ("memory", DecisionTreeRegressor())])
    assert model.fit(X[twice], y[twice]).weights_["memory"] > 0.5
    assert model.fit(X[twice], y[twice], groups=twice).weights_["memory"] < 0.2


def test_a_search_reaches_a_learners_parameters_inside_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), StackedRegressor([("ridge", Ridge())], meta="average", folds=2))
    search = GridSearchCV(pipeline, {"stackedregressor__ridge__alpha": [1e6, 1.0]}, cv=2).fit(X, y)
    alone = GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [1e6, 1.0]}, cv=2).fit(X, y)
    np.testing.assert_allclose(search.cv_results_["mean_test_score"], alone.cv_results_["mean_test_score"])


def test_a_learner_is_replaced_or_dropped_by_name():
    model = StackedRegressor(regressors(), meta="average").set_params(tree="drop", ridge=LinearRegression())
    np.testing.assert_allclose(model.fit(X, y).predict(X), LinearRegression().fit(X, y).predict(X))


def test_model_selection_and_inspection_take_raw_frames(credit):
    features, model = credit.drop(columns="Status").assign(constant=1.0), StackedClassifier(classifiers(), folds=2)
    assert cross_val_score(model, features, credit.Status, cv=2, scoring="roc_auc").min() > 0.7
    model.fit(features, credit.Status)
    found = permutation_importance(model, features, credit.Status, n_repeats=1, scoring="roc_auc", random_state=0)
    importance = dict(zip(features, found.importances_mean, strict=True))
    assert importance["constant"] == 0 < importance["Records"]


@pytest.mark.parametrize(
    "options",
    [
        {"threshold": "best", "positive": "bad", "metric": "f1", "seed": 3, "drop": ["Age"]},
        {"blend": 0.3, "passthrough": True, "weights": "Time"},
        {"groups": "Age", "predict_with": "folds", "folds": 3, "meta": XGBClassifier(early_stopping_rounds=2)},
        {"blend": "a frame", "meta": "greedy"},
    ],
)
def test_a_clone_of_the_model_rebuilds_the_stack(credit, options):
    train = credit[:450]
    options = options | ({"blend": credit[450:]} if options.get("blend") == "a frame" else {})
    stack = Stack(train, target="Status", jobs=1, **options).add(dict(classifiers()))
    stack.add(few=RandomForestClassifier(5), use=["Job", "Income"]).add(upper=LogisticRegression(), level=2)
    for model in (stack.model, clone(stack.model).fit(train.drop(columns="Status"), train.Status)):
        np.testing.assert_allclose(model.predict_proba(credit), stack.predict_proba(credit), atol=1e-12)
        assert (model.predict(credit) == stack.predict(credit)).all()


def test_a_clone_keeps_the_target_transform_and_the_scorer():
    scorer = make_scorer(mean_absolute_error, greater_is_better=False)
    stack = Stack(X, y, transform="log", meta="best", metric=scorer).add(dict(regressors()))
    np.testing.assert_allclose(clone(stack.model).fit(X, y).predict(X), stack.predict(X))


def test_the_model_fits_nothing_that_is_cached_and_shares_nothing():
    stack = Stack(X, y).add(dict(regressors()))
    before, model = stack.predict(X), stack.model
    assert stack.last_run.fitted == 0
    model.named_estimators_.ridge[0].coef_[:] = 0
    model.set_params(ridge__alpha=1e9)
    assert not np.allclose(model.predict(X), before)
    np.testing.assert_array_equal(stack.predict(X), before)
    assert stack.model.get_params()["ridge__alpha"] == 0.1


def test_a_model_is_a_learner_in_another_stack_and_is_cached(credit):
    inner = Stack(credit, target="Status", folds=2).add(dict(classifiers())).model
    folds = KFold(2)
    outer = Stack(credit, target="Status", folds=folds).add(inner=inner)
    expected = cross_val_predict(inner, credit.drop(columns="Status"), credit.Status, cv=folds, method="predict_proba")
    np.testing.assert_allclose(outer.level_one["inner"], expected[:, 1])
    assert Stack(credit, target="Status", folds=folds).add(inner=inner).last_run.fitted == 0


def test_plain_pickle_carries_a_class_that_no_other_process_can_import(tmp_path):
    class Halves(RegressorMixin, BaseEstimator):
        def fit(self, X, y):
            self.ridge_ = Ridge().fit(X, y)
            return self

        def predict(self, X):
            return self.ridge_.predict(X) / 2

    model = StackedRegressor([("halves", Halves()), ("forest", RandomForestRegressor(3))], meta="average").fit(X, y)
    (tmp_path / "model").write_bytes(pickle.dumps((model, X, model.predict(X))))
    code = "import pickle; m, X, p = pickle.load(open('model', 'rb')); assert (m.predict(X) == p).all(); m.fit(X, p)"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("params", "keywords", "message"),
    [
        ({"estimators": [Ridge()]}, {}, r"a list of \(name, estimator\) pairs"),
        ({"estimators": [("a", Ridge()), ("a", Ridge())]}, {}, "more than one learner is named 'a'"),
        ({"estimators": [("a", LogisticRegression())]}, {}, "'a' is a classifier"),
        ({"levels": {"tre": 2}}, {}, "Did you mean 'tree'"),
        ({"group_column": "site"}, {}, r"the column 'site', which X lacks.*groups=\.\.\."),
        ({}, {"sample_weight": [1, 2]}, "but X has 442 rows"),
    ],
)
def test_a_mistake_is_both_a_stack_error_and_a_value_error(params, keywords, message):
    with pytest.raises(StackError, match=message) as caught:
        StackedRegressor(regressors()).set_params(**params).fit(X, y, **keywords)
    assert isinstance(caught.value, ValueError)


def test_many_rows_are_predicted_as_the_learners_predict_them_on_any_number_of_cores(monkeypatch):
    forest, booster = RandomForestClassifier(5, random_state=0), XGBClassifier(n_estimators=5)
    learners = [("forest", forest), ("scaled", make_pipeline(StandardScaler(), clone(forest))), ("xgb", booster)]
    model = StackedClassifier(learners, meta="average", folds=2).fit(X, y > 140)
    rows = np.random.default_rng(0).normal(0, 0.05, (30_000, 10))
    rows[::7, 2] = np.nan
    answers = []
    for cores in (1, 3):
        monkeypatch.setattr("joblib.cpu_count", lambda cores=cores: cores)
        answers.append(model.predict_proba(rows))
    np.testing.assert_array_equal(*answers)
    expected = np.mean([one.fit(X, y > 140).predict_proba(rows) for _, one in learners], axis=0)
    np.testing.assert_allclose(answers[0], expected, atol=1e-6)
