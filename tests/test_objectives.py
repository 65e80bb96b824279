"""The default metalearner keeps its learners' loss and range, and scores are on the right scale."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from scipy import optimize
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import (
    BaggingRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    StackingRegressor,
    VotingRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import (
    GammaRegressor,
    HuberRegressor,
    Lasso,
    PoissonRegressor,
    QuantileRegressor,
    Ridge,
    TweedieRegressor,
)
from sklearn.metrics import (
    make_scorer,
    mean_absolute_percentage_error,
    mean_pinball_loss,
    mean_squared_log_error,
    mean_tweedie_deviance,
    root_mean_squared_log_error,
)
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

from jupyter_stack import Stack, load
from jupyter_stack.learners.objectives import common_objective, objective_of

POISSON, GAMMA, MEDIAN, MEAN = ("tweedie", 1), ("tweedie", 2), ("quantile", 0.5), ("squared", 0.5)
UPPER = QuantileRegressor(quantile=0.8, alpha=0)


@pytest.mark.parametrize(
    ("learners", "expected"),
    [
        ([PoissonRegressor(), XGBRegressor(objective="count:poisson"), LGBMRegressor(application="poisson")], POISSON),
        ([CatBoostRegressor(objective="Poisson"), DecisionTreeRegressor(criterion="poisson")], POISSON),
        ([GammaRegressor(), HistGradientBoostingRegressor(loss="gamma"), XGBRegressor(objective="reg:gamma")], GAMMA),
        ([CatBoostRegressor(loss_function="Tweedie:variance_power=1.2"), TweedieRegressor(power=2)], ("tweedie", 1.2)),
        ([LGBMRegressor(objective="quantile"), GradientBoostingRegressor(loss="quantile")], ("quantile", 0.9)),
        ([CatBoostRegressor(loss_function="Quantile:alpha=0.8"), UPPER, DummyRegressor()], ("quantile", 0.8)),
        ([LGBMRegressor(objective="l1"), CatBoostRegressor(loss_function="MAE"), HuberRegressor()], MEDIAN),
        ([make_pipeline(StandardScaler(), BaggingRegressor(UPPER)), FrozenEstimator(UPPER)], ("quantile", 0.8)),
        ([TransformedTargetRegressor(UPPER, func=np.log, inverse_func=np.exp)], ("quantile", 0.8)),
        ([GridSearchCV(make_pipeline(LGBMRegressor()), {"lgbmregressor__objective": ["gamma"]})], GAMMA),
        ([GridSearchCV(Pipeline([("last", Ridge())]), {"last": [GammaRegressor()]})], GAMMA),
        ([VotingRegressor([("a", PoissonRegressor()), ("b", GammaRegressor())])], POISSON),
        ([StackingRegressor([("a", UPPER)])], MEAN),
        ([UPPER, QuantileRegressor(quantile=0.2)], MEAN),
        ([PoissonRegressor(), Ridge()], MEAN),
    ],
)
def test_the_objective_is_what_the_learners_agree_on(learners, expected):
    found = common_objective(map(objective_of, learners))
    assert (found.loss, found.parameter) == expected


def skewed(rows=400, seed=0):
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(generator.normal(size=(rows, 2)), columns=["a", "b"])
    return X, 3 * np.exp(X.a + 0.5 * X.b) * generator.gamma(3, 1 / 3, rows)


def boosted(objective, **params):
    return LGBMRegressor(objective=objective, n_estimators=15, num_leaves=4, learning_rate=0.3, **params)


def expectile_loss(y, p):
    return np.mean(np.where(y > p, 0.8, 0.2) * (y - p) ** 2)


LOSSES = {
    "poisson": (boosted("poisson"), lambda y, p: mean_tweedie_deviance(y, p, power=1)),
    "gamma": (boosted("gamma"), lambda y, p: mean_tweedie_deviance(y, p, power=2)),
    "tweedie": (boosted("tweedie"), lambda y, p: mean_tweedie_deviance(y, p, power=1.5)),
    "quantile": (boosted("quantile", alpha=0.8), lambda y, p: mean_pinball_loss(y, p, alpha=0.8)),
    "absolute": (boosted("mae"), lambda y, p: np.abs(y - p).mean()),
    "relative": (boosted("mape"), lambda y, p: (np.abs(y - p) / y.clip(1)).mean()),
    "logarithmic": (XGBRegressor(objective="reg:squaredlogerror", n_estimators=15), mean_squared_log_error),
    "expectile": (CatBoostRegressor(15, depth=2, loss_function="Expectile:alpha=0.8"), expectile_loss),
}


@pytest.mark.parametrize("name", LOSSES)
def test_the_weights_minimise_the_learners_loss_as_a_general_solver_does(name):
    (X, y), (learner, loss) = skewed(), LOSSES[name]
    stack = Stack(X, y, folds=2).add(one=learner, use=["a"]).add(other=learner, use=["b"])
    P, y = stack.level_one.to_numpy(), y.to_numpy()
    positive = name in ("poisson", "gamma", "tweedie", "logarithmic")
    bounds = [(0, None), (0, None), (0 if positive else None, None)]
    best = optimize.minimize(lambda w: loss(y, P @ w[:2] + w[2]), [0.5, 0.5, 0.1], method="Nelder-Mead", bounds=bounds)
    assert loss(y, stack.refit_model("ensemble").estimator.predict(P)) < 1.002 * best.fun


@pytest.mark.parametrize("options", [{}, {"passthrough": True}])
@pytest.mark.parametrize("other", [boosted("tweedie"), Ridge()])
def test_counts_are_predicted_above_zero_by_the_stack_and_its_files(other, options, tmp_path):
    (X, y), (new, _) = skewed(), skewed(1000, seed=1)
    new.loc[0, "a"], new.loc[1, "a"] = 30, -30
    stack = Stack(X, (y // 3), folds=2, **options).add(glm=PoissonRegressor(alpha=0.5), other=other)
    made = stack.predict(new)
    assert 0 < made.min() < made.max() < 10 * y.max()
    np.testing.assert_array_equal(load(stack.save(tmp_path / "m.stack")).predict(new), made)
    np.testing.assert_allclose(load(stack.save(tmp_path / "m.onnx")).predict(new), made, rtol=1e-5, atol=1e-6)


def test_learners_that_stay_within_the_targets_bounds_make_an_ensemble_that_does():
    X, _ = skewed()
    stack = Stack(X, (X.a + X.b).clip(-1, 1)).add(
        near=KNeighborsRegressor(60), tree=DecisionTreeRegressor(min_samples_leaf=60)
    )
    assert stack.weights.sum() > 1.05
    assert np.abs(stack.predict(3 * X)).max() <= 1


@pytest.mark.parametrize("typo", [999, -99999])
def test_one_wild_prediction_rules_neither_the_score_nor_the_weights(typo):
    X, _ = skewed()
    y = X.a + 0.5 * X.b + np.random.default_rng(1).normal(scale=0.5, size=400)
    learners = {"ridge": Ridge(), "lasso": Lasso(0.01), "tree": DecisionTreeRegressor(max_depth=4)}
    wild = X.assign(b=X.b.mask(X.index == 5, typo))
    assert Stack(wild, y).add(learners).leaderboard.rmse["ensemble"] < 0.8
    assert np.abs(Stack(X, y).add(learners).predict(wild)).max() < 6
    alone = Stack(wild, y).add(ridge=Ridge())
    np.testing.assert_allclose(alone.predict(wild), Ridge().fit(wild, y).predict(wild))


@pytest.mark.parametrize(("other", "far"), [(DecisionTreeRegressor(), 200), (Lasso(0.01), 100_000)])
def test_a_linear_trend_extrapolates(other, far):
    x = np.linspace(0, 10, 200)[:, None]
    y = 30 - 2 * x[:, 0] + np.random.default_rng(0).normal(scale=0.3, size=200)
    new = np.array([[20.0], [far], [-far]])
    made = Stack(x, y).add(ridge=Ridge(), other=other).predict(new)
    np.testing.assert_allclose(made, 30 - 2 * new[:, 0], rtol=0.1, atol=2)


@pytest.mark.parametrize("transform", ["log", "log1p"])
def test_metrics_of_ratios_are_on_the_targets_own_scale(transform):
    (X, y), (new, truth) = skewed(), skewed(seed=1)
    stack = Stack(X, y, transform=transform).add(ridge=Ridge())
    made = stack.predict(new).clip(0)
    rmsle = root_mean_squared_log_error(truth, made)
    assert stack.evaluate(new, truth).rmsle["ridge"] == pytest.approx(rmsle)
    percentage = mean_absolute_percentage_error(truth, stack.predict(new))
    for metric, expected in [
        ("neg_mean_absolute_percentage_error", -percentage),
        (make_scorer(mean_absolute_percentage_error, greater_is_better=False), percentage),
        ("neg_root_mean_squared_log_error", -root_mean_squared_log_error(truth, stack.predict(new))),
    ]:
        assert stack.set(metric=metric).evaluate(new, truth).iloc[0, 0] == pytest.approx(expected)
