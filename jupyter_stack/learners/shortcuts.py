"""Quicker ways to the same predictions from forests, linear models and XGBoost."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from jupyter_stack.learners.member import Member


def quickened(member: Member) -> Member:
    """The same predictions, without the checks that cost more than one row does."""
    if member.calibrator is not None:
        return member
    estimator = member.estimator
    if type(estimator) is Pipeline and _is_forest(last := estimator.steps[-1][1]) and len(estimator.steps) > 1:
        return replace(member, estimator=_Forest(last, estimator[:-1]))
    if member.preparation.needs.encoding == "onehot" and (nameless := _without_names(estimator)) is not None:
        return replace(member, estimator=_OnArrays(nameless))
    if member.preparation.needs.encoding != "codes":
        return member
    if _is_forest(estimator):
        return replace(member, estimator=_Forest(estimator))
    if type(estimator).__module__ == "xgboost.sklearn":
        return replace(member, estimator=_OnArrays(estimator, {"validate_features": False}))
    return member


def _without_names(estimator: Any) -> Any:
    """A linear model, or a Pipeline that starts by scaling, which takes arrays without a warning; else None."""
    is_pipeline = type(estimator) is Pipeline
    first, *rest = [step for _, step in estimator.steps] if is_pipeline else [estimator]
    known = type(first).__module__.startswith(("sklearn.preprocessing._data", "sklearn.linear_model."))
    if not known or "feature_names_in_" not in vars(first) or vars(first).get("_sklearn_output_config"):
        return None
    if any(hasattr(step, "feature_names_in_") for step in rest):
        return None
    first = copy.copy(first)
    del first.feature_names_in_
    return Pipeline([(estimator.steps[0][0], first), *estimator.steps[1:]]) if is_pipeline else first


def _is_forest(estimator: Any) -> bool:
    return type(estimator).__module__ == "sklearn.ensemble._forest" and estimator.n_outputs_ == 1


@dataclass(frozen=True)
class _Forest:
    """Asks the trees directly, in the forest's own order."""

    forest: Any
    ahead: Any = None

    def _mean(self, X: Any, method: str) -> Any:
        X = X if self.ahead is None else self.ahead.transform(X)
        if not isinstance(X, np.ndarray | pd.DataFrame):
            return getattr(self.forest, method)(X)
        with np.errstate(over="ignore"):
            rows = np.ascontiguousarray(X, dtype=np.float32)
        if np.isinf(rows).any() or rows.shape[1] != self.forest.n_features_in_:
            return getattr(self.forest, method)(X)  # which says what is wrong
        first, *rest = self.forest.estimators_
        total = first.tree_.predict(rows)
        for tree in rest:
            total += tree.tree_.predict(rows)
        return total / len(self.forest.estimators_)

    def predict(self, X: Any) -> Any:
        return self._mean(X, "predict")

    def predict_proba(self, X: Any) -> Any:
        return self._mean(X, "predict_proba")


@dataclass(frozen=True)
class _OnArrays:
    """Libraries are slow to check a frame, and the prepared columns are already in the model's order."""

    model: Any
    keywords: Mapping[str, Any] = field(default_factory=dict)

    def predict(self, X: Any) -> Any:
        return self.model.predict(X.to_numpy() if isinstance(X, pd.DataFrame) else X, **self.keywords)

    def predict_proba(self, X: Any) -> Any:
        return self.model.predict_proba(X.to_numpy() if isinstance(X, pd.DataFrame) else X, **self.keywords)
