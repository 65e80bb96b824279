"""Data as users have it gives the clean frame's result, or a message that names the cause."""

import copy
import io
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from catboost import CatBoostClassifier
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as resampling
from kit import forest, frame, linear, pair, tree
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.utils import all_estimators
from xgboost import XGBClassifier

from jupyter_stack import Stack, StackedClassifier, StackError

CV = KFold(3)


def boosters():
    return {
        "xgb": XGBClassifier(n_estimators=3),
        "native": XGBClassifier(n_estimators=3, enable_categorical=True),
        "cat": CatBoostClassifier(iterations=3),
        "light": LGBMClassifier(n_estimators=3),
        "hist": HistGradientBoostingClassifier(max_iter=3),
    }


def mixed():
    data = frame()
    return pd.DataFrame(
        {
            "number": data.a.round(3).where(data.index % 9 != 0),
            "whole": (data.b * 3).astype(int),
            "flag": data.c > 0,
            "text": pd.cut(data.d, 4, labels=["w", "x", "z", "y"]).astype(object).where(data.index % 7 != 0),
            "date": pd.Timestamp("2024-01-01") + pd.to_timedelta((data.e * 2000).round(), unit="h"),
            "span": pd.to_timedelta(data.e.abs().round(2), unit="D").dt.round("s"),
            "y": data.y,
        }
    )


def through_csv(data, **options):
    return pd.read_csv(io.StringIO(data.to_csv(**options))).assign(span=lambda d: pd.to_timedelta(d.span))


def through_excel(data):
    file = io.BytesIO()
    data.astype({"span": str}).to_excel(file)
    return pd.read_excel(file).assign(span=lambda d: pd.to_timedelta(d.span))


FORMS = {
    "nullable": lambda d: d.convert_dtypes(),
    "arrow": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "category": lambda d: d.assign(text=pd.Categorical(d.text, ["z", "unused", "y", "x", "w"])),
    "objects": lambda d: d.astype(object),
    "zoned": lambda d: d.assign(date=d.date.dt.tz_localize("Asia/Tokyo")),
    "polars": pl.from_pandas,
    "csv with its index": through_csv,
    "excel": through_excel,
    "empty rows": lambda d: through_csv(d.reindex([*d.index[:50], -1, *d.index[50:], -2]), index=False),
    "spaces": lambda d: d.assign(text=" " + d.text).rename(columns=lambda name: f" {name} "),
    "numbers as text": lambda d: d.assign(number=d.number.map(str).replace("nan", " "), whole=d.whole.astype(str)),
    "mixed types": lambda d: d.assign(whole=[str(v) if i % 2 else v for i, v in enumerate(d.whole)]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_frame_gives_the_plain_ones_result(form):
    data, other = mixed(), FORMS[form](mixed())
    plain, stack = (Stack(rows, target="y", folds=2).add(pair()) for rows in (data, other))
    np.testing.assert_allclose(stack.level_one, plain.level_one)
    expected = plain.predict_proba(data)
    rows = np.delete(np.arange(202), [50, 201]) if form == "empty rows" else slice(None)
    np.testing.assert_allclose(stack.predict_proba(other)[rows], expected)
    if form == "zoned":
        np.testing.assert_allclose(stack.predict_proba(other.assign(date=other.date.dt.tz_convert("UTC"))), expected)
        with pytest.raises(StackError, match=r"'date'.*time zone"):
            stack.predict(data)
    else:
        np.testing.assert_allclose(plain.predict_proba(other)[rows], expected)
        np.testing.assert_allclose(stack.predict_proba(data), expected)


def test_any_column_name_works_with_every_booster():
    data = mixed().assign(more=lambda d: d.whole**2, most=lambda d: d.whole**3)
    odd = data.set_axis([7, "a[0]", "x<5", "a:b", "é ü", "a b", "y", "a_b", "a_0_"], axis=1)
    plain, stack = (Stack(rows, target="y", folds=2).add(boosters(), linear=linear()) for rows in (data, odd))
    np.testing.assert_allclose(stack.predict_proba(odd), plain.predict_proba(data))
    stack.add(monotone=XGBClassifier(n_estimators=3, monotone_constraints={"a[0]": 1}))
    assert stack.leaderboard.auc["monotone"] > 0.5


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: d.rename(columns={"b": "a"}), "two columns are named 'a'"),
        (lambda d: d.assign(b=[[1, 2]] * 200), "'b' holds lists"),
        (lambda d: d.assign(b=d.b.where(d.index != 3, np.inf)), "'b' holds infinity"),
        (lambda d: d.assign(y=None), "no rows with a target"),
        (lambda d: d[["y"]], "no feature columns"),
        (lambda d: "train.csv", "Read the file with pandas"),
    ],
)
def test_unusable_data_is_refused_by_name(spoil, message):
    with pytest.raises(StackError, match=message):
        Stack(spoil(frame()), target="y")


def test_constant_empty_and_dropped_unusable_columns_change_nothing():
    data = frame()
    extra = data.assign(same=1, word="x", empty=np.nan, none=None, lists=[[1]] * 200)
    extra["once"], extra["once_text"] = np.where(data.index == 0, 1, np.nan), np.where(data.index == 0, "x", None)
    plain = Stack(data, target="y", folds=CV).add(linear=linear())
    stack = Stack(extra, target="y", folds=CV, drop="lists").add(boosters(), linear=linear())
    np.testing.assert_allclose(
        stack.holdout_predictions("linear", 0), plain.holdout_predictions("linear", 0), atol=1e-6
    )
    np.testing.assert_array_equal(stack.predict(extra.assign(empty="text")), stack.predict(extra))


def test_a_text_column_of_many_values_takes_bounded_memory():
    ids = np.random.default_rng(0).integers(0, 50_000, 60_000)
    data = pd.DataFrame({"text": [f"v{one}" for one in ids], "y": ids % 2})
    stack = Stack(data, target="y", folds=2).add(bayes=GaussianNB(), hist=HistGradientBoostingClassifier(max_iter=2))
    assert stack.fold_models("bayes")[0].n_features_in_ == 64
    stack.predict(data[:1])
    tracemalloc.start()
    stack.predict(data)
    assert tracemalloc.get_traced_memory()[1] < 100e6
    tracemalloc.stop()


def test_new_rows_are_matched_by_name_and_by_level(credit):
    credit = credit.assign(code=pd.Categorical(credit.Age % 3), zip=np.where(credit.Age > 30, "007", "A1"))
    raw = make_pipeline(make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["code", "zip"])), tree())
    stack = Stack(credit, target="Status", folds=2, meta="average").add(boosters(), linear=linear(), raw=raw)
    new = credit[credit.zip == "007"].head(30)
    expected = stack.predict_proba(new)
    for rows in (
        new[new.columns[::-1]].assign(extra=[[1]] * 30),
        new.assign(Home=pd.Categorical(new.Home, sorted(credit.Home.dropna().unique(), reverse=True))),
        new.assign(code=new.code.astype(float), zip=7),
        new.to_dict("records"),
    ):
        np.testing.assert_array_equal(stack.predict_proba(rows), expected)
    np.testing.assert_allclose(stack.predict_proba(new[:1]), expected[:1])
    np.testing.assert_allclose(stack.predict_proba(new.iloc[0]), expected[:1])
    assert (stack.predict_proba(new[:0]).shape, stack.predict(new[:0]).shape) == ((0, 2), (0,))

    first = new.index == new.index[0]
    unseen = stack.predict_proba(new.assign(Job=new.Job.mask(first, "astronaut"), Age=new.Age.mask(first)))
    np.testing.assert_array_equal(
        unseen, stack.predict_proba(new.assign(Job=new.Job.mask(first), Age=new.Age.mask(first)))
    )
    np.testing.assert_allclose(unseen[1:], expected[1:])

    for rows, message in (
        (new.rename(columns={"Age": "age"}), "no column 'Age' in the new rows.*Did you mean 'age'"),
        (new.assign(Age=new.Age.astype(object).mask(first, "old")), "'Age' of the new rows holds text, such as 'old'"),
        (new.drop(columns="Status").to_numpy(), "matched by name"),
    ):
        with pytest.raises(StackError, match=message):
            stack.predict(rows)


def test_preparation_is_fitted_inside_the_fold(credit):
    learners = {"linear": linear(), "forest": forest(), "cat": CatBoostClassifier(iterations=3)}
    stack = Stack(credit, target="Status", folds=CV).add(learners)
    changed = credit.copy()
    changed.iloc[1:200, [changed.columns.get_loc(name) for name in ("Income", "Job")]] = [1e6, "aaa"]
    other = Stack(changed, target="Status", folds=CV).add(learners)
    np.testing.assert_allclose(other.level_one.iloc[0], stack.level_one.iloc[0])
    assert stack.refit_model("forest").n_features_in_ == 13 < stack.refit_model("linear").n_features_in_
    assert len(stack.refit_model("cat").get_cat_feature_indices()) == 4


def test_a_pipeline_that_prepares_for_itself_gets_the_raw_frame(credit):
    text = make_column_selector(dtype_exclude="number")
    encode = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore"))
    learners = {
        "columns": make_pipeline(make_column_transformer((encode, text), remainder=SimpleImputer()), tree()),
        "imputer_first": make_pipeline(*dict(encode.steps).values(), tree()),
        "index": make_pipeline(FunctionTransformer(lambda X: X.index.to_frame()), tree()),
    }
    stack = Stack(credit, target="Status", folds=CV).add(learners)
    for name, model in learners.items():
        expected = cross_val_predict(model, credit.drop(columns="Status"), credit.Status, cv=CV, method="predict_proba")
        np.testing.assert_allclose(stack.level_one[name], expected[:, 1])


def test_numeric_pipelines_and_wrappers_are_prepared_for_like_bare_learners(credit):
    stack = Stack(credit, target="Status", folds=2).add(
        pca=make_pipeline(PCA(8), GaussianNB()),
        smote=resampling(SMOTE(), tree()),
        search=GridSearchCV(CatBoostClassifier(iterations=5, cat_features=["Time"]), {"depth": [2]}, cv=2),
    )
    assert (stack.leaderboard.auc > 0.55).all()
    assert len(stack.refit_model("search").best_estimator_.get_cat_feature_indices()) == 5


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array, sparse.coo_matrix])
def test_arrays_and_sparse_matrices(kind):
    data = frame()
    X, learners = data.drop(columns="y").to_numpy(), {"linear": LogisticRegression(tol=1e-9), "dense": GaussianNB()}
    stack = Stack(kind(X), data.y.tolist(), passthrough=True).add(learners)
    plain = Stack(data, target="y", passthrough=True).add(learners)
    np.testing.assert_allclose(stack.level_one, plain.level_one, atol=1e-6)
    np.testing.assert_allclose(stack.predict_proba(kind(X)), plain.predict_proba(data), atol=1e-3)
    with pytest.raises(StackError, match="4 columns, but training had 5"):
        stack.predict(kind(X[:, 1:]))


def test_a_text_vectorizer_gets_its_one_column(credit):
    text = credit.Job.fillna("") + " " + credit.Records + " " + credit.Home.fillna("")
    model = make_pipeline(TfidfVectorizer(), LogisticRegression())
    expected = cross_val_predict(model, text, credit.Status, cv=CV, method="predict_proba")[:, 1]
    alone = Stack(text, credit.Status, folds=CV).add(words=model)
    np.testing.assert_allclose(alone.level_one.words, expected)
    assert alone.predict(["fixed no owner", "partime yes rent"]).tolist() == ["good", "bad"]
    among = Stack(credit.assign(note=text), target="Status", folds=CV)
    np.testing.assert_allclose(among.add(words=model, use="note").level_one.words, expected)
    with pytest.raises(StackError, match="--use"):
        among.add(words=model)


@pytest.mark.parametrize(
    ("spoil", "note"),
    [
        (lambda d: d.assign(Status=d.Status.mask(np.arange(600) < 3)), "3 rows of the data with no target"),
        (lambda d: d.assign(key=np.arange(600)), "'key' is unique per row"),
        (lambda d: d.assign(key=[f"k{i}" for i in range(600)]), "'key' is unique per row"),
        (lambda d: d.assign(Price=d.Price.map("{:,}".format)), "'Price' is text that is nearly all numbers"),
        (lambda d: d.assign(paid=d.Status.map({"good": "y", "bad": "n"})), "'paid' alone gives the target away"),
        (lambda d: d.assign(loss=d.Amount.where(d.Status == "bad")), "'loss' alone gives the target away"),
        (lambda d: d.assign(day=[f"{i % 28 + 1}/02/2024" for i in range(600)]), "'day' looks like dates"),
    ],
)
def test_what_would_mislead_is_noted(credit, spoil, note):
    [said] = Stack(spoil(credit), target="Status", folds=2).add(tree=tree()).notes
    assert note in said


def test_an_ordinary_set_raises_no_alarm_but_shared_rows_and_warnings_do(credit):
    train = credit[:400].sort_values("Status")
    stack = Stack(train, target="Status", test=credit[400:]).add(pair())
    assert stack.notes == []
    assert stack.set(test=credit[380:]).notes[0].startswith("20 of 220 test rows are also training rows")
    stack.set(test=None).add(rushed=LogisticRegression(max_iter=1))
    assert [note[:35] for note in stack.notes] == ["'rushed' warned: ConvergenceWarning"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "a", "task": "classification"}, "If it is continuous, use regressors"),
        ({"target": "y", "fold_column": "id"}, "For an id, use --groups"),
        ({"target": "y", "folds": 501}, "more than 500 folds"),
    ],
)
def test_past_a_limit_the_refusal_names_the_cause(options, message):
    with pytest.raises(StackError, match=message):
        Stack(frame(rows=2000).assign(id=range(2000)), **options)


def test_too_many_learners_or_level_one_cells_are_refused_before_any_fit(cache):
    with pytest.raises(StackError, match="limit of 1,000"):
        Stack(frame(), target="y").add(many=[tree()] * 1001)
    with pytest.raises(StackError, match="level-one frame would hold 600,000,000"):
        Stack(np.zeros((100_000, 1)), np.arange(100_000) % 400, assign="modulo").add(many=[tree()] * 15)
    assert not cache.exists()


# These can't learn one column of any sign from a plain frame, in scikit-learn either.
UNSUITED = {
    "CCA", "PLSCanonical", "IsotonicRegression", "MultiTaskElasticNet", "MultiTaskElasticNetCV", "MultiTaskLasso",
    "MultiTaskLassoCV", "RadiusNeighborsClassifier", "RadiusNeighborsRegressor", "CategoricalNB",
    "QuadraticDiscriminantAnalysis", "LabelPropagation", "LabelSpreading", "SelfTrainingClassifier",
}  # fmt: skip


@pytest.mark.parametrize(("kind", "target"), [("classifier", "Status"), ("regressor", "Price")])
def test_every_scikit_learn_estimator_works_or_is_named(credit, kind, target, recwarn):
    failures = {}
    for name, estimator in all_estimators(kind):
        try:
            learner = estimator()
        except TypeError:
            continue
        try:
            stack = Stack(credit[:150], target=target, folds=2).add({name: learner})
            assert len(stack.predict(credit[150:])) == 450
        except StackError as error:
            failures[name] = str(error)
    assert all(f"learner '{name}'" in message for name, message in failures.items())
    assert {name: message for name, message in failures.items() if name not in UNSUITED} == {}


def test_huge_integers_and_loose_periods_are_columns_like_any_other():
    data = frame().assign(
        id=pd.Series([10**30 + row % 3 for row in range(200)], dtype=object),
        month=pd.Series(list(pd.period_range("2020-01", periods=200, freq="M")), dtype=object),
    )
    clean = data.assign(id=data.id.astype(str), month=data.month.astype("period[M]"))
    pd.testing.assert_frame_equal(*(Stack(rows, target="y").add(linear=linear()).level_one for rows in (data, clean)))


def test_misshapen_arguments_are_named():
    data = frame().assign(w=1.0)
    stack = Stack(data, target="y", weights="w").add(linear=linear())
    for mistake, message in (
        (lambda: stack.set(test=[data, data.y]), "in a tuple"),
        (lambda: stack.predict(data, predictions=np.ones(200)), "takes a dict"),
        (lambda: stack.predict({"a": [1, 2], "b": [1]}), "can't be read as columns"),
        (lambda: pickle.dumps(stack), "stack.model"),
    ):
        with pytest.raises(StackError, match=message):
            mistake()
    with pytest.warns(UserWarning, match="count equally"):
        stack.evaluate(frame(seed=1))
    assert list(copy.deepcopy(stack).add(other=linear()).weights.index) == [*stack.weights.index, "other"]


@pytest.mark.parametrize("as_array", [False, True])
def test_a_matrix_that_is_filled_in_parts_is_the_same(as_array, credit, monkeypatch):
    X, y = (frame().to_numpy()[:, :5], frame().y) if as_array else (credit.drop(columns="Status"), credit.Status)
    monkeypatch.setattr("jupyter_stack.learners.preparation._PART_CELLS", 1)
    monkeypatch.setattr("jupyter_stack.learners.preparation._LEAST_PART_ROWS", 70)
    model = StackedClassifier(list(pair().items())).fit(X, y)  # in this process, and with no cache
    monkeypatch.undo()
    np.testing.assert_array_equal(model.predict_proba(X), clone(model).fit(X, y).predict_proba(X))


def test_following_one_note_keeps_the_columns_that_were_already_dropped():
    data = frame().assign(id=range(200), leak=lambda d: d.y)
    assert any("--drop leak id" in note for note in Stack(data, target="y", drop=["leak"]).add(linear=linear()).notes)


def test_other_capitals_and_training_rows_are_not_passed_over_in_silence(credit):
    stack = Stack(credit, target="Status").add(linear=linear())
    with pytest.warns(UserWarning, match="'Job' has a value that training saw only in other capitals"):
        stack.predict(credit.assign(Job="Fixed"))
    with pytest.warns(UserWarning, match="also training rows"):
        stack.evaluate(credit)
