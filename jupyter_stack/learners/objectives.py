"""The loss that a regressor was written to minimise, read from its parameters."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice, product
from numbers import Real
from typing import Any, Literal

from sklearn.decomposition import KernelPCA
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import GammaRegressor, PoissonRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import Normalizer, PowerTransformer, QuantileTransformer

from jupyter_stack.learners.anatomy import is_search, params_of, parts, wrapped_by
from jupyter_stack.learners.libraries import Params, comes_from

Loss = Literal["squared", "tweedie", "quantile", "expectile", "huber", "relative", "logarithmic"]


@dataclass(frozen=True)
class Objective:
    loss: Loss = "squared"
    parameter: float = 0.5  # Tweedie's power, or the level of a quantile or an expectile
    positive: bool = False  # it says that the target can't be negative
    linear: bool = False  # in the features

    @property
    def title(self) -> str:
        family = {1.0: "Poisson", 2.0: "gamma"}.get(self.parameter, f"Tweedie ({self.parameter:g})")
        return {
            "tweedie": f"{family} deviance",
            "quantile": "absolute error" if self.parameter == 0.5 else f"{self.parameter:g} quantile",
            "expectile": f"{self.parameter:g} expectile",
            "huber": "robust loss",
        }.get(self.loss, f"{self.loss} error")


_SQUARED, _MEDIAN, _HUBER, _RELATIVE = Objective(), Objective("quantile"), Objective("huber"), Objective("relative")
_LOGARITHMIC = Objective("logarithmic", positive=True)


def common_objective(objectives: Iterable[Objective | None]) -> Objective:
    """What several learners agree on, or else the mean. One that doesn't say has no vote."""
    given = list(objectives)
    stated = [one for one in given if one]
    losses = {Objective(*pair) for pair in {(one.loss, one.parameter) for one in stated}}
    agreed = _SQUARED
    if len(losses) == 1:
        [agreed] = losses
    elif losses == {_MEDIAN, _HUBER}:
        agreed = _MEDIAN
    elif {one.loss for one in losses} == {"tweedie"}:  # all estimate the mean, and the least power allows zeros
        agreed = min(losses, key=lambda one: one.parameter)
    linear = all(one and one.linear for one in given)
    return replace(agreed, positive=any(one.positive for one in stated), linear=linear)


def objective_of(estimator: Any) -> Objective | None:
    """None if the estimator doesn't say, as a class of the user's own or a custom loss doesn't."""
    if isinstance(estimator, FrozenEstimator):
        return objective_of(getattr(estimator, "best_estimator_", estimator.estimator))
    found = _read(estimator, {})
    return found and replace(found, linear=not found.positive and all(map(_is_linear, parts(estimator))))


def _is_linear(part: Any) -> bool:
    modules = ("linear_model", "pipeline", "model_selection", "impute", "compose._column_transformer", "decomposition")
    more = ("preprocessing._data", "preprocessing._encoders", "feature_selection", "cross_decomposition")
    bends = isinstance(part, Normalizer | PowerTransformer | QuantileTransformer | KernelPCA)
    return not bends and type(part).__module__.startswith(tuple(f"sklearn.{module}" for module in (*modules, *more)))


def _read(estimator: Any, searched: Params) -> Objective | None:
    """`searched` are one candidate's parameters, by the last part of their names."""
    # A subclass may set its base's parameters without declaring them.
    params = {**getattr(estimator, "__dict__", {}), **params_of(estimator)}
    if isinstance(estimator, FrozenEstimator):
        return objective_of(estimator)
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return _read(searched.get(name, last), searched)
    if is_search(estimator):
        return _together(_read(params.get("estimator"), {**searched, **one}) for one in _candidates(params))
    if comes_from(estimator, "sklearn.ensemble._stacking"):
        return _SQUARED if params.get("final_estimator") is None else _read(params["final_estimator"], searched)
    if comes_from(estimator, "sklearn.compose._target") and _first(params, ("func", "transformer"), None) is not None:
        inner = _read(params.get("regressor"), searched)
        # A change of scale keeps a quantile. It turns a mean into something else, which the metalearner puts right.
        return inner if inner in (None, _HUBER) or (inner and inner.loss == "quantile") else _SQUARED
    if comes_from(estimator, "sklearn.linear_model._ransac"):
        return _HUBER
    if comes_from(estimator, "sklearn.linear_model._glm"):
        power = 1 if isinstance(estimator, PoissonRegressor) else 2 if isinstance(estimator, GammaRegressor) else None
        return _tweedie(power or {**params, **searched}.get("power"))
    if read := next((read for module, read in _READERS.items() if comes_from(estimator, module)), None):
        return read({**params, **searched})
    others = [one for one in params_of(estimator).values() if hasattr(one, "predict") and not isinstance(one, type)]
    if inner_ones := wrapped_by(estimator) or others:
        return _together(_read(one, searched) for one in inner_ones)
    return _SQUARED if type(estimator).__module__.startswith("sklearn.") else None


def _together(objectives: Iterable[Objective | None]) -> Objective | None:
    stated = [one for one in objectives if one]
    return common_objective(stated) if stated else None


def _candidates(search: Params) -> Iterator[dict[str, Any]]:
    """A search's settings of whatever could change the objective. A distribution stands as its median."""
    grids = _first(search, ("param_grid", "param_distributions"), {})
    for grid in grids if isinstance(grids, list | tuple) else [grids]:
        choices = {}
        for path, values in grid.items() if isinstance(grid, Mapping) else ():  # a mistake is the fit's to report
            name = str(path).rpartition("__")[2]
            if hasattr(values, "rvs"):
                values = [values.median()] if hasattr(values, "median") else []
            if (
                isinstance(values, Collection)
                and len(values)
                and (name in _SEARCHED or any(hasattr(value, "predict") for value in values))
            ):
                choices[name] = values
        yield from (dict(zip(choices, one, strict=True)) for one in islice(product(*choices.values()), 200))


def _tweedie(power: Any) -> Objective:
    return (
        Objective("tweedie", float(power), positive=True) if isinstance(power, Real) and float(power) >= 1 else _SQUARED
    )


def _at(loss: Loss, level: Any) -> Objective | None:
    if hasattr(level, "__len__") and len(level) == 1:
        [level] = level
    return Objective(loss, float(level)) if isinstance(level, Real) else None


def _first(params: Params, names: Iterable[str], default: Any) -> Any:
    return next((params[name] for name in names if params.get(name) is not None), default)


def _scikit_learn(params: Params) -> Objective | None:
    """Its trees, boosters and stochastic learners. Gradient boosting's `criterion` is not its loss."""
    name = _first(params, ("loss", "criterion"), "")
    if name == "quantile":
        return _at("quantile", _first(params, ("quantile", "alpha"), None))
    known = {"poisson": _tweedie(1), "gamma": _tweedie(2), "absolute_error": _MEDIAN}
    return (known | dict.fromkeys(("huber", "epsilon_insensitive"), _HUBER)).get(str(name), _SQUARED)


def _dummy(params: Params) -> Objective | None:
    """One that gives the mean is a baseline, not a choice of loss."""
    return {"median": _MEDIAN, "quantile": _at("quantile", params.get("quantile"))}.get(str(params.get("strategy")))


def _xgboost(params: Params) -> Objective | None:
    return {
        **dict.fromkeys(("reg:squarederror", "reg:linear", "reg:logistic", "binary:logistic"), _SQUARED),
        "count:poisson": _tweedie(1),
        "reg:gamma": _tweedie(2),
        "reg:tweedie": _tweedie(_first(params, ["tweedie_variance_power"], 1.5)),
        "reg:absoluteerror": _MEDIAN,
        "reg:quantileerror": _at("quantile", params.get("quantile_alpha")),
        "reg:expectileerror": _at("expectile", params.get("expectile_alpha")),
        "reg:pseudohubererror": _HUBER,
        "reg:squaredlogerror": _LOGARITHMIC,
    }.get(str(params.get("objective") or "reg:squarederror"))


_LIGHTGBM_OBJECTIVE = ("objective_type", "app", "application", "loss", "objective")


def _lightgbm(params: Params) -> Objective | None:
    name = _first(params, _LIGHTGBM_OBJECTIVE, "regression")
    return {
        **dict.fromkeys(("regression_l1", "l1", "mean_absolute_error", "mae"), _MEDIAN),
        **dict.fromkeys(("mape", "mean_absolute_percentage_error"), _RELATIVE),
        **dict.fromkeys(("huber", "fair"), _HUBER),
        "poisson": _tweedie(1),
        "gamma": _tweedie(2),
        "tweedie": _tweedie(_first(params, ["tweedie_variance_power"], 1.5)),
        "quantile": _at("quantile", _first(params, ["alpha"], 0.9)),
    }.get(str(name).lower(), None if callable(name) else _SQUARED)


def _catboost(params: Params) -> Objective | None:
    """It writes a loss as ``Name:option=value;option=value``. `loss_function` is RMSE even beside `objective`."""
    name, _, rest = str(_first(params, ("objective", "loss_function"), "RMSE")).partition(":")
    options = dict(option.partition("=")[::2] for option in rest.split(";"))
    if name in ("Quantile", "Expectile"):
        return _at("quantile" if name == "Quantile" else "expectile", _number(options.get("alpha"), 0.5))
    return {
        "RMSE": _SQUARED,
        "Poisson": _tweedie(1),
        "Tweedie": _tweedie(_number(options.get("variance_power"), 1.5)),
        "MAE": _MEDIAN,
        "MAPE": _RELATIVE,
        "Lq": _MEDIAN if _number(options.get("q"), 2) == 1 else _SQUARED,
        **dict.fromkeys(("Huber", "LogCosh"), _HUBER),
    }.get(name)


def _number(text: str | None, default: float) -> float:
    try:
        return float(text or default)
    except ValueError:  # the library's own error, from the fit, says more
        return default


_SEARCHED = {
    *_LIGHTGBM_OBJECTIVE, "loss_function", "criterion", "strategy", "quantile", "quantile_alpha", "expectile_alpha",
    "alpha", "power", "tweedie_variance_power",
}  # fmt: skip

# By the module of an estimator's class, or of one of its bases.
_READERS: dict[str, Callable[[Params], Objective | None]] = {
    "xgboost": _xgboost,
    "lightgbm": _lightgbm,
    "catboost": _catboost,
    "sklearn.dummy": _dummy,
    "sklearn.linear_model._quantile": lambda params: _at("quantile", params.get("quantile")),
    **dict.fromkeys(("sklearn.linear_model._huber", "sklearn.linear_model._theil_sen"), lambda params: _HUBER),
    "sklearn.svm": lambda params: _scikit_learn({"loss": "epsilon_insensitive", **params}),
    **dict.fromkeys(
        (
            "sklearn.tree", "sklearn.ensemble._forest", "sklearn.ensemble._gb", "sklearn.neural_network",
            "sklearn.ensemble._hist_gradient_boosting", "sklearn.linear_model._stochastic_gradient",
        ),
        _scikit_learn,
    ),
}  # fmt: skip
