"""The metalearners that give each learner one weight. They are estimators, fitted like any learner."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import optimize, sparse, special
from sklearn.base import BaseEstimator
from sklearn.preprocessing import StandardScaler
from sklearn.utils.metaestimators import available_if

from jupyter_stack.data.dataset import Dataset
from jupyter_stack.data.table import Table
from jupyter_stack.data.target import Target
from jupyter_stack.data.text import Array
from jupyter_stack.ensemble.glm import fit_glm

_GREEDY_ROUNDS = 50


class Combiner(BaseEstimator):  # type: ignore[misc]
    """Takes the learners' predictions, then any passthrough columns; and classes by their positions.

    This one is a weighted mean. Subclasses choose the weights.
    """

    def __init__(self, learners: int, classes: int, positive: int, setting: Any = None) -> None:
        self.learners, self.classes, self.positive, self.setting = learners, classes, positive, setting

    @property
    def _target(self) -> Target:
        return Target("", np.empty(0), np.arange(self.classes) if self.classes else None, self.positive)

    def _split(self, X: Any) -> tuple[Array, Any]:
        """The predictions with learners first, and the rest of `X` or None."""
        width = self.learners * self._target.width
        X = X if sparse.issparse(X) else np.asarray(X, dtype=float)
        P = (X[:, :width].toarray() if sparse.issparse(X) else X[:, :width]).T
        if self.classes > 2:
            P = P.reshape(self.learners, self.classes, -1).transpose(0, 2, 1)
        return np.ascontiguousarray(P), X[:, width:] if X.shape[1] > width else None

    def fit(self, X: Any, y: Array, sample_weight: Array | None = None) -> Self:
        if sample_weight is not None and not sample_weight.all():
            X, y, sample_weight = (part[sample_weight > 0] for part in (X, y, sample_weight))
        P, raw = self._split(X)
        shares = np.full(len(y), 1 / len(y)) if sample_weight is None else sample_weight / sample_weight.sum()
        truth = (y == self.positive).astype(np.intp) if self.classes == 2 else y
        self.weights_ = self._weigh(P, truth, shares, raw)
        # What the leaderboard's weights are read from: a learner's weight, spread over its columns.
        width = self._target.width
        self.column_weights_ = np.append(np.repeat(self.weights_ / width, width), np.zeros(X.shape[1]))
        if self.classes:
            self.classes_ = np.arange(self.classes)
        return self

    def _weigh(self, P: Array, y: Array, shares: Array, raw: Any) -> Array:
        raise NotImplementedError

    def _combine(self, P: Array, raw: Any) -> Array:
        return np.tensordot(self.weights_, P, 1)

    @available_if(lambda self: self.classes)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        return self._target.probabilities(self._combine(*self._split(X)))

    def predict(self, X: Any) -> Array:
        return self._target.answers(self._combine(*self._split(X)))


class NonNegativeGLM(Combiner):
    """``softmax(sum_l w_l * log(p_l + eps) + b)``, or ``sum_l w_l * p_l + b`` for regression."""

    def _inputs(self, P: Array) -> Array:
        if not self.classes:
            return np.asarray((P - self.centre_) / self.spread_)
        smoothed = P + self.eps_
        if self.classes == 2:
            smoothed /= (1 + self.eps_) - P
        return np.asarray(np.log(smoothed, out=smoothed))

    def _weigh(self, P: Array, y: Array, shares: Array, raw: Any) -> Array:
        self.scaler_ = None
        if raw is None and all(np.array_equal(P[0], other) for other in P[1:]) and has_signal(P[0], y, shares):
            # One learner is plain cross-validation: the stack predicts as it does.
            self.eps_, self.centre_, self.spread_, self.raw_coefficients_ = 1e-15, 0.0, 1.0, None
            self.intercept_ = np.zeros(self._target.width)
            return np.full(len(P), 1 / len(P))
        if self.classes:
            # Large enough that a learner's exact zeros don't dominate, and small against the rarest class.
            present = np.bincount(y, shares)
            self.eps_ = min(1e-3, 0.02 * float(present[present > 0].min()))
        else:
            self.centre_ = float(y @ shares)
            self.spread_ = float(np.sqrt((y - self.centre_) ** 2 @ shares)) if np.ptp(y) else 1.0
            y = self._inputs(y)
        if raw is not None:
            self.scaler_ = StandardScaler(with_mean=not sparse.issparse(raw))
            raw = self.scaler_.fit_transform(raw, sample_weight=shares)
        weights, self.intercept_, self.raw_coefficients_ = fit_glm(self._inputs(P), y, shares, self.classes, raw)
        return weights

    def _combine(self, P: Array, raw: Any) -> Array:
        scores = np.tensordot(self.weights_, self._inputs(P), 1) + self.intercept_
        if self.scaler_ is not None:
            scores = scores + self.scaler_.transform(raw) @ self.raw_coefficients_
        if not self.classes:
            return np.asarray(scores * self.spread_ + self.centre_)
        return np.asarray(special.expit(scores) if self.classes == 2 else special.softmax(scores, axis=1))


def has_signal(predictions: Array, y: Array, shares: Array) -> bool:
    """Whether predictions go with the target by over three standard errors."""
    truth = y if predictions.ndim == 1 else np.eye(predictions.shape[1])[y]
    made, true = (((one - shares @ one).T * np.sqrt(shares)).ravel() for one in (predictions, truth))
    return bool(made @ true * np.sqrt(len(y)) > 3 * np.linalg.norm(made) * np.linalg.norm(true))


class FixedWeights(Combiner):
    """The weights in `setting`, or equal ones."""

    def _weigh(self, P: Array, y: Array, shares: Array, raw: Any) -> Array:
        weights = np.ones(self.learners) if self.setting is None else np.array(self.setting, dtype=float)
        return np.asarray(weights / weights.sum())


class BestLearner(Combiner):
    """All the weight on the learner that does best by the metric and threshold in `setting`."""

    def _weigh(self, P: Array, y: Array, shares: Array, raw: Any) -> Array:
        prepare, sign, labels, threshold = self.setting
        values = 1 - y if self.classes == 2 and self.positive == 0 else y
        weights = None if np.ptp(shares) == 0 else shares
        data = Dataset(Table((), pd.RangeIndex(len(y))), Target("", values, labels, self.positive), weights)
        scores = [sign * prepare(data, predictions, threshold)(data.row_weights) for predictions in P]
        return np.asarray(np.arange(self.learners) == np.nan_to_num(scores, nan=-np.inf).argmax(), dtype=float)


class _MeanLoss:
    """The log loss or squared error of a weighted mean, from as little of the predictions as decides it."""

    def __init__(self, P: Array, y: Array, shares: Array, classes: int) -> None:
        self.shares, self.gram = shares, None
        if classes:
            self.given = (np.where(y == 1, P, 1 - P) if classes == 2 else P[:, np.arange(len(y)), y]) + 1e-12
        else:
            gram = (P - y) * shares @ (P - y).T
            self.gram = gram / (gram.diagonal().min() or 1)

    def of(self, weights: Array) -> Array:
        """For each row of `weights`."""
        if self.gram is not None:
            return np.asarray((weights @ self.gram * weights).sum(axis=-1))
        return np.asarray(-np.log(weights @ self.given) @ self.shares)

    def slope(self, weights: Array) -> Array:
        if self.gram is not None:
            return np.asarray(2 * self.gram @ weights)
        return np.asarray(-self.given @ (self.shares / (weights @ self.given)))


class ConvexWeights(Combiner):
    """The weighted mean with the least log loss or squared error."""

    def _weigh(self, P: Array, y: Array, shares: Array, raw: Any) -> Array:
        loss, ones = _MeanLoss(P, y, shares, self.classes), np.ones(self.learners)
        warnings.filterwarnings("ignore", "Values in x were outside bounds")  # by rounding, in older SciPy
        weights = optimize.minimize(
            loss.of,
            ones / self.learners,
            jac=loss.slope,
            method="SLSQP",
            bounds=optimize.Bounds(1e-12, 1, keep_feasible=True),
            constraints=optimize.LinearConstraint(ones, 1, 1),
            options={"ftol": 1e-11, "maxiter": 300},
        ).x
        weights[weights < 1e-6] = 0
        return np.asarray(weights / weights.sum())


class GreedySelection(Combiner):
    """Caruana's ensemble selection: keep adding, with replacement, the learner that helps the mean most."""

    def _weigh(self, P: Array, y: Array, shares: Array, raw: Any) -> Array:
        loss, picks = _MeanLoss(P, y, shares, self.classes), np.zeros(self.learners)
        best, lowest = picks, np.inf
        for size in range(1, _GREEDY_ROUNDS + 1):
            candidates = picks + np.eye(self.learners)
            losses = loss.of(candidates / size)
            picks = candidates[losses.argmin()]
            if losses.min() < lowest - 1e-12:
                best, lowest = picks / size, losses.min()
        return best
