"""Early stopping on a split of the training rows, never on the rows that are scored."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.metrics import log_loss
from sklearn.pipeline import Pipeline
from sklearn.utils.class_weight import compute_class_weight

from jupyter_stack.data.dataset import Dataset
from jupyter_stack.data.text import Array
from jupyter_stack.errors import StackError
from jupyter_stack.learners.anatomy import is_search, params_of, spine, steps_of
from jupyter_stack.learners.copying import with_params
from jupyter_stack.learners.libraries import Stopping, comes_from, library_of
from jupyter_stack.learners.weighting import weight_keywords

_VALIDATION_SHARE = 0.15
_AUTOMATIC_ABOVE = 10_000  # rows, for HistGradientBoosting's early_stopping="auto"


@dataclass(frozen=True)
class Rows:
    """What an estimator's `fit` takes."""

    X: Any
    y: Array
    weights: Array | None

    def keywords(self, estimator: Any) -> dict[str, Any]:
        return {} if self.weights is None else dict.fromkeys(weight_keywords(estimator), self.weights)


def stopping_of(estimator: Any) -> Stopping | None:
    """How the learner stops early, if it asks to."""
    last = spine(estimator)[-1]
    stopping = library_of(last).stopping
    if stopping is None or not stopping.asked(params_of(last)):
        return None
    return None if stopping.splits_itself(params_of(last)) and not _reachable(estimator) else stopping


def _reachable(estimator: Any) -> bool:
    return all(isinstance(part, Pipeline) for part in spine(estimator)[:-1])


def needs_validation_rows(estimator: Any, data: Dataset) -> bool:
    structured = data.groups is not None or data.times is not None
    last = spine(estimator)[-1]
    params = params_of(last)
    if stopping := stopping_of(estimator):
        return structured or not stopping.splits_itself(params)
    automatic = params.get("early_stopping") == "auto" and params.get("validation_fraction") is not None
    is_large = len(data) > _AUTOMATIC_ABOVE
    return structured and automatic and is_large and _reachable(estimator) and library_of(last).stopping is not None


def validation_share(estimator: Any, rows: int) -> float:
    """Of a fit's rows, for stopping on. A whole number is a count of rows."""
    last = spine(estimator)[-1]
    stopping = library_of(last).stopping
    asked = params_of(last).get(stopping.share) if stopping else None
    if isinstance(asked, Integral):
        return int(asked) / rows
    return float(asked or _VALIDATION_SHARE)


def chosen_by(fitted: Any) -> dict[str, Any]:
    """The parameters that repeat what early stopping chose in this fit."""
    if isinstance(fitted, Pipeline):
        return chosen_by(steps_of(fitted)[-1][1])
    for inner in ("best_estimator_", "regressor_"):
        if hasattr(fitted, inner):
            return chosen_by(getattr(fitted, inner))
    stopping = library_of(fitted).stopping
    return stopping.chosen(fitted) if stopping else {}


def median_choice(choices: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    medians = {name: float(np.median([choice[name] for choice in choices])) for name in choices[0]}
    return {name: round(value) if at == 0 else value for at, (name, value) in enumerate(medians.items())}


def with_choice(estimator: Any, choice: Mapping[str, Any]) -> Any:
    """A copy that runs the chosen number of rounds, and doesn't stop early."""
    if (stopping := stopping_of(estimator)) is None:
        return estimator
    return with_params(estimator, spine(estimator)[-1], lambda params: stopping.switched_off(params) | {**choice})


def fit_stopping(model: Any, train: Rows, validation: Rows) -> dict[str, Any]:
    """Fit `model` in place, stopping on `validation`, and return what it chose."""
    if isinstance(model, Pipeline):
        *ahead, (_, last) = steps_of(model)
        for _, step in ahead:
            if hasattr(step, "fit_resample"):
                train = Rows(*step.fit_resample(train.X, train.y), None)  # type: ignore[call-arg]
                continue
            fit = getattr(step, "fit_transform", None) or (
                lambda X, y, step=step, **weights: (step.fit(X, y, **weights), step.transform(X))[1]
            )
            train = replace(train, X=fit(train.X, train.y, **train.keywords(step)))
            validation = replace(validation, X=step.transform(validation.X))
        return fit_stopping(last, train, validation)
    *wrappers, last = spine(model)
    stopping = library_of(last).stopping
    assert stopping is not None
    if stopping.validation is None:
        return _fit_stepwise(model, stopping, train, validation)
    for wrapper in wrappers:
        if comes_from(wrapper, "sklearn.compose._target"):
            validation = replace(validation, y=_on_its_scale(wrapper, train.y, validation.y))
        elif not is_search(wrapper):
            raise StackError(
                f"early stopping can't reach {type(last).__name__} inside {type(wrapper).__name__} there. "
                "Give it a fixed number of rounds, or make it the last step of the outermost Pipeline."
            )
    if library_of(last).booster and params_of(last).get(stopping.share):
        # CatBoost refuses both a fraction and the rows, and `set_params` can't unset a parameter.
        last.__init__(**{name: value for name, value in params_of(last).items() if name != stopping.share})
    rows = stopping.validation(last, validation.X, validation.y, validation.weights)
    model.fit(train.X, train.y, **train.keywords(model), **rows)
    return chosen_by(model)


def _on_its_scale(wrapper: Any, train: Array, validation: Array) -> Array:
    if wrapper.transformer is not None:
        return np.ravel(clone(wrapper.transformer).fit(train[:, None]).transform(validation[:, None]))
    return validation if wrapper.func is None else np.ravel(wrapper.func(validation[:, None]))


def _fit_stepwise(model: Any, stopping: Stopping, train: Rows, validation: Rows) -> dict[str, Any]:
    """For scikit-learn's learners that take no validation rows: a round at a time, keeping the best."""
    params = params_of(model)
    by_epoch = hasattr(model, "partial_fit")
    rounds = "max_iter" if by_epoch else "n_estimators"
    model.set_params(**stopping.switched_off(params))
    keywords = train.keywords(model)
    if by_epoch and is_classifier(model):
        keywords["classes"] = classes = np.unique(train.y)
        if params.get("class_weight") == "balanced":  # which `partial_fit` can't work out from a part of the rows
            balanced = compute_class_weight("balanced", classes=classes, y=train.y)
            model.set_params(class_weight=dict(zip(classes, balanced, strict=True)))
    best, lowest, kept = 0, np.inf, vars(model)
    for done in range(1, params[rounds] + 1):
        if by_epoch:
            model.partial_fit(train.X, train.y, **keywords)
        else:
            model.set_params(warm_start=True, n_estimators=done).fit(train.X, train.y, **keywords)
        if hasattr(model, "predict_proba"):
            probabilities = model.predict_proba(validation.X)
            loss = log_loss(validation.y, probabilities, labels=model.classes_, sample_weight=validation.weights)
        else:
            loss = -model.score(validation.X, validation.y, validation.weights)
        if loss < lowest - (params["tol"] or 0):
            best, lowest, kept = done, loss, copy.deepcopy(vars(model)) if by_epoch else vars(model)
        if done - best >= params["n_iter_no_change"]:
            break
    vars(model).update(kept)
    return {rounds: max(best, 1)}
