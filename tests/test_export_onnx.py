import pickle
import subprocess
import sys

import numpy as np
import onnx
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_resampling_pipeline
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn import ensemble, linear_model, preprocessing
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

from jupyter_stack import Stack, StackError, load

X, y = load_diabetes(return_X_y=True)
# Few trees and no tuning: only agreement is tested.
CAT = {"iterations": 25, "depth": 5, "max_ctr_complexity": 3}


def scaled(*steps):
    return make_pipeline(StandardScaler(), *steps)


def by_columns(model, encoder, **options):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), preprocessing.RobustScaler())
    text = make_pipeline(SimpleImputer(strategy="most_frequent"), encoder)
    steps = (numbers, make_column_selector(dtype_include="number")), (text, ["Home", "Marital"])
    encoded = (OneHotEncoder(handle_unknown="ignore"), ["Records", "Time"])
    return make_pipeline(make_column_transformer(*steps, encoded, **options), model)


def classifiers():
    infrequent = OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=20, drop="first")
    return {
        "linear": scaled(PCA(5, whiten=True), preprocessing.PolynomialFeatures(), LogisticRegression()),
        "columns": by_columns(LogisticRegression(), infrequent),
        "sparse": by_columns(XGBClassifier(n_estimators=5), OneHotEncoder(handle_unknown="ignore"), sparse_threshold=1),
        "smote": make_resampling_pipeline(StandardScaler(), SMOTE(k_neighbors=2), LinearDiscriminantAnalysis()),
        "sgd": scaled(linear_model.SGDClassifier(loss="modified_huber")),
        "margins": scaled(LinearSVC()),
        "svc": scaled(SVC()),
        "forest": ensemble.RandomForestClassifier(8),
        "extra": scaled(ensemble.ExtraTreesClassifier(4, min_samples_leaf=3)),
        "boosting": ensemble.GradientBoostingClassifier(n_estimators=5),
        "histogram": ensemble.HistGradientBoostingClassifier(max_iter=5),
        "xgb": XGBClassifier(n_estimators=12, early_stopping_rounds=1, gamma=1, tree_method="exact"),
        "sets": XGBClassifier(n_estimators=5, enable_categorical=True, max_cat_to_onehot=3),
        "light": LGBMClassifier(n_estimators=5),
        "cat": CatBoostClassifier(**CAT),
        "mlp": scaled(MLPClassifier((6, 4), max_iter=15)),
        "near": scaled(KNeighborsClassifier(7)),
        "bagging": ensemble.BaggingClassifier(n_estimators=3, max_features=0.6),
        "platt": CalibratedClassifierCV(scaled(LinearSVC()), cv=2),
        "isotonic": CalibratedClassifierCV(ensemble.RandomForestClassifier(3), method="isotonic", cv=2),
        "bayes": GaussianNB(var_smoothing=1e-6),
        "borrowed": scaled(preprocessing.Normalizer(), BernoulliNB()),
    }


def regressors():
    ranks = preprocessing.QuantileTransformer(n_quantiles=60)
    ordinal = preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    return {
        "ridge": GridSearchCV(make_pipeline(VarianceThreshold(), Ridge()), {"ridge__alpha": [1]}, cv=2),
        "poisson": make_pipeline(preprocessing.MinMaxScaler(clip=True), linear_model.PoissonRegressor()),
        "logged": TransformedTargetRegressor(scaled(SVR()), func=np.log, inverse_func=np.exp),
        "ordinal": by_columns(DecisionTreeRegressor(max_depth=5), ordinal),
        "target": by_columns(Ridge(), preprocessing.TargetEncoder(target_type="continuous")),
        "splines": make_pipeline(ranks, preprocessing.SplineTransformer(include_bias=False), Ridge()),
        "normal": make_pipeline(clone(ranks).set_params(output_distribution="normal"), Ridge()),
        "vote": ensemble.VotingRegressor([("a", ensemble.RandomForestRegressor(4)), ("b", Ridge())], weights=[1, 3]),
        "boosting": ensemble.GradientBoostingRegressor(n_estimators=5),
        "histogram": ensemble.HistGradientBoostingRegressor(
            max_iter=5, loss="gamma", categorical_features=["Job", "Home"]
        ),
        "xgb": XGBRegressor(n_estimators=5, objective="reg:tweedie"),
        "dart": XGBRegressor(n_estimators=5, booster="dart", rate_drop=0.5),
        "straight": scaled(XGBRegressor(n_estimators=5, booster="gblinear")),
        "light": LGBMRegressor(n_estimators=5, categorical_column=[1], min_data_per_group=5, cat_smooth=1),
        "cat": CatBoostRegressor(**CAT, nan_mode="Max"),
        "deep": CatBoostRegressor(iterations=5, grow_policy="Depthwise", one_hot_max_size=5, cat_features=["Time"]),
        "mlp": scaled(MLPRegressor(hidden_layer_sizes=(6,), activation="tanh", max_iter=15)),
        "near": scaled(KNeighborsRegressor(weights="distance")),
        "blocks": scaled(KNeighborsRegressor(p=1)),
    }


def spoiled(rows):
    """With gaps in every column, and levels that training never saw."""
    generator = np.random.default_rng(1)
    rows = rows.assign(Home=rows.Home.mask(generator.random(len(rows)) < 0.2, "boat"))
    return rows.mask(generator.random(rows.shape) < 0.1)


def agreement(model, stack, rows, spread=1.0):
    method = "predict_proba" if hasattr(stack, "classes_") else "predict"
    apart = np.abs(getattr(model, method)(rows) - getattr(stack, method)(rows))
    return (apart.reshape(len(apart), -1).max(axis=1) <= 1e-4 * spread).mean()


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize(("target", "learners"), [("Status", classifiers), ("Job", classifiers), ("Price", regressors)])
def test_every_family_of_learner_agrees_on_new_rows_with_gaps_and_unseen_levels(credit, tmp_path, target, learners):
    # An average gives every learner a weight, so that each is in the graph.
    stack = Stack(credit[:400], target=target, blend=0.1, meta="average", meta_folds=0, jobs=1).add(learners())
    model = load(stack.save(tmp_path / "model.onnx"))
    assert model.manifest["members"] == list(learners())
    spread = credit.Price.std() if target == "Price" else 1
    assert agreement(model, stack, pd.concat([credit[400:], spoiled(credit[400:])]), spread / 10) >= 0.995


@pytest.mark.parametrize(
    "options",
    [
        {"target": "Status", "positive": "bad", "threshold": 0.3, "passthrough": True},
        {"target": "Status", "predict_with": "folds", "meta": "gbm"},
        {"target": "Job", "passthrough": ["Home", "Age"], "levels": 2},
        {"target": "Job", "meta": "best"},
        {"target": "Price", "transform": "log1p", "passthrough": True, "levels": 2},
        {"target": "Price", "meta": "deeplearning", "transform": "log"},
    ],
)
def test_levels_metalearners_dates_and_labels_are_in_the_graph(credit, tmp_path, options):
    options, hours = dict(options), pd.to_timedelta(credit.Amount * 13 + credit.Age, unit="h")
    credit = credit.assign(opened=pd.Timestamp("1969-01-01", tz="Asia/Tokyo") + hours, waited=hours, empty=np.nan)
    classifies, levels = options["target"] != "Price", options.pop("levels", 1)
    linear = scaled(LogisticRegression() if classifies else Ridge())
    forest = (ensemble.RandomForestClassifier if classifies else ensemble.RandomForestRegressor)(5)
    stack = Stack(credit[:400], folds=2, jobs=1, **options).add(linear=linear, forest=forest)
    stack.add(few=linear, use=["Records", "opened"])
    if levels == 2:
        stack.add(upper=linear, level=2).add(chosen=forest, level=2, use=["linear", "Age"])
    model, rows = load(stack.save(tmp_path / "model.onnx")), spoiled(credit[400:])
    assert agreement(model, stack, rows, 1 if classifies else credit.Price.std()) >= 0.995
    if classifies:
        assert (model.predict(rows) == stack.predict(rows)).all()


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix])
def test_arrays_and_sparse_matrices_are_one_input(tmp_path, container):
    rows = container(X * (X > 0))
    stack = Stack(rows, y, folds=2, passthrough=True).add(ridge=Ridge(), xgb=XGBRegressor(n_estimators=5))
    path = stack.save(tmp_path / "model.onnx")
    assert [one.name for one in onnx.load(path).graph.input] == ["X"]
    assert agreement(load(path), stack, rows, y.std()) == agreement(load(path), stack, rows[:1], y.std()) == 1


@pytest.mark.parametrize("scaler", [StandardScaler(), preprocessing.RobustScaler(), preprocessing.MinMaxScaler()])
def test_single_precision_rows_are_scaled_to_the_same_bits_ahead_of_trees(tmp_path, scaler):
    rows = X.astype(np.float32)
    stack = Stack(rows, y, folds=2).add(xgb=make_pipeline(scaler, XGBRegressor(n_estimators=9)))
    assert agreement(load(stack.save(tmp_path / "model.onnx")), stack, rows, y.std()) == 1


ONNXRUNTIME_ALONE = """
import pickle, sys
import numpy as np, onnxruntime
columns, labels, probabilities = pickle.load(open("rows", "rb"))
session = onnxruntime.InferenceSession("model.onnx")
feeds = {
    one.name: np.array(columns[one.name], dtype=object if one.type == "tensor(string)" else float)[:, None]
    for one in session.get_inputs()
}
made = session.run(["label", "probabilities"], feeds)
assert made[0].tolist() == labels and np.abs(made[1] - probabilities).max() < 1e-4
assert not {"jupyter_stack", "sklearn", "pandas"} & set(sys.modules)
"""


@pytest.fixture
def stack(credit):
    learners = {"linear": scaled(LogisticRegression()), "cat": CatBoostClassifier(iterations=5)}
    return Stack(credit[:400], target="Status", folds=2, positive="bad", threshold=0.3).add(learners)


def test_the_graph_is_standard_and_runs_on_onnxruntime_alone(stack, credit, tmp_path):
    onnx.checker.check_model(stack.save(tmp_path / "model.onnx"), full_check=True)
    rows = spoiled(credit[400:])
    columns = {name: (one if one.dtype.kind == "f" else one.fillna("")).tolist() for name, one in rows.items()}
    (tmp_path / "rows").write_bytes(pickle.dumps((columns, stack.predict(rows).tolist(), stack.predict_proba(rows))))
    subprocess.run([sys.executable, "-c", ONNXRUNTIME_ALONE], cwd=tmp_path, check=True)


def test_one_row_is_read_as_many_are(stack, credit, tmp_path):
    model, rows = pickle.loads(pickle.dumps(load(stack.save(tmp_path / "model.onnx")))), spoiled(credit[400:430])
    for at, expected in enumerate(stack.predict_proba(rows)):
        row = rows[at : at + 1]
        for form in (
            row,
            row.iloc[:, ::-1],
            row.iloc[0].to_dict(),
            row.assign(Job=" " + row.Job),
            row.convert_dtypes(),
        ):
            np.testing.assert_allclose(model.predict_proba(form), [expected], atol=1e-6)
    assert model.predict_proba(rows[:0]).shape == (0, 2)
    for wrong, message in [(row.drop(columns="Age"), "no column 'Age'"), (row.assign(Age="old"), "'Age'.*holds text")]:
        with pytest.raises(StackError, match=message):
            model.predict(wrong)


def test_a_level_that_a_pipeline_refuses_gets_no_answer(credit, tmp_path):
    strict = make_pipeline(make_column_transformer((OneHotEncoder(), ["Records"])), LogisticRegression())
    model = load(Stack(credit, target="Status", folds=2).add(strict=strict).save(tmp_path / "model.onnx"))
    with pytest.raises(StackError, match="no answer for 1 row"):
        model.predict(credit[:2].assign(Records=["no", "perhaps"]))


def test_a_learner_that_cant_be_converted_is_named_and_nothing_is_written(tmp_path):
    code = make_pipeline(FunctionTransformer(np.cbrt), Ridge())
    with pytest.raises(StackError, match=r"learner 'roots' can't go into an ONNX file: the function cbrt.*\.stack"):
        Stack(X, y, folds=2, meta="average").add(ridge=Ridge(), roots=code).save(tmp_path / "model.onnx")
    assert not list(tmp_path.glob("*.*"))


def test_a_graph_that_is_wrong_only_for_gaps_is_caught(tmp_path, monkeypatch):
    from jupyter_stack.export.onnx import trees

    right = trees._plain
    monkeypatch.setattr(trees, "_plain", lambda tree: trees.replace(one := right(tree), gaps_left=1 - one.gaps_left))
    stack = Stack(X, y, folds=2, meta="average").add(ridge=Ridge(), tree=DecisionTreeRegressor(max_depth=4))
    with pytest.raises(StackError, match=r"learner 'tree'.*disagrees.*given gaps"):
        stack.save(tmp_path / "model.onnx")
    assert not list(tmp_path.glob("*.*"))


def test_a_truncated_foreign_or_newer_graph_is_a_clear_error(tmp_path):
    path = Stack(X, y, folds=2).add(ridge=Ridge()).save(tmp_path / "model.onnx")
    whole, newer, bare = path.read_bytes(), onnx.load(path), onnx.load(path)
    newer.metadata_props[0].value = newer.metadata_props[0].value.replace('_version": 1', '_version": 7')
    del bare.metadata_props[:]
    for content, message in [
        (whole[: len(whole) // 2], "truncated or damaged"),
        (bare.SerializeToString(), "not a saved stack"),
        (newer.SerializeToString(), "format version 7, which is newer"),
    ]:
        path.write_bytes(content)
        with pytest.raises(StackError, match=message):
            load(path)
