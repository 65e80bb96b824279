"""The metalearners that give each learner one weight. They are estimators, fitted like any learner."""

import copy
import warnings
from collections.abc import Iterator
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
from jupyter_stack.ensemble.glm import fit_glm, scores_of, without_each
from jupyter_stack.ensemble.limits import Limits
from jupyter_stack.ensemble.losses import fit_regression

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
        self.weights_ = self._weigh(*self._rows(*self._split(X), y, sample_weight))
        # What the leaderboard's weights are read from: a learner's weight, spread over its columns.
        width = self._target.width
        self.column_weights_ = np.append(np.repeat(self.weights_ / width, width), np.zeros(X.shape[1]))
        if self.classes:
            self.classes_ = np.arange(self.classes)
        return self

    def _rows(self, P: Array, raw: Any, y: Array, weights: Array | None) -> tuple[Array, Array, Array, Any]:
        """Those that have weight, as `_weigh` takes them."""
        if weights is not None and not (kept := weights > 0).all():
            P, raw, y, weights = P.compress(kept, axis=1), None if raw is None else raw[kept], y[kept], weights[kept]
        shares = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
        return P, (y == self.positive).astype(np.intp) if self.classes == 2 else y, shares, raw

    def fitted_copy(self, P: Array, y: Array, weights: Array | None) -> Self:
        """From predictions with learners first, as `combined` takes them."""
        new = copy.copy(self)
        new.weights_ = new._weigh(*self._rows(P, None, y, weights))
        return new

    def _weigh(self, P: Array, y: Array, shares: Array, raw: Any) -> Array:
        raise NotImplementedError

    def combined(self, P: Array, raw: Any = None) -> Array:
        return np.tensordot(self.weights_, P, 1)

    def without_each(self, P: Array, y: Array, weights: Array | None, new: Array) -> Iterator[Array | None]:
        """What it would make of `new`, had it been fitted without each learner; None if only a new fit can tell.

        The other arguments are those of its fit. At least three learners differ.
        """
        made = self.combined(new)
        return (None if weight else made for weight in self.weights_)

    @available_if(lambda self: self.classes)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        return self._target.probabilities(self.combined(*self._split(X)))

    def predict(self, X: Any) -> Array:
        return self._target.answers(self.combined(*self._split(X)))


class NonNegativeGLM(Combiner):
    """``softmax(sum_l w_l * log(p_l + eps) + b)``, or ``sum_l w_l * p_l + b`` within `Limits` for regression.

    `setting` is the learners' objective.
    """

    limits_: Limits | None = None
    _left_out_rows = False

    def _inputs(self, P: Array) -> Array:
        if not self.classes:
            return np.asarray((P - self.centre_) / self.spread_)
        smoothed = P + self.eps_
        if self.classes == 2:
            smoothed /= (1 + self.eps_) - P
        return np.asarray(np.log(smoothed, out=smoothed))

    def _weigh(self, P: Array, y: Array, shares: Array, raw: Any) -> Array:
        objective = self.setting
        self.scaler_ = None
        alone = raw is None and all(np.array_equal(P[0], other) for other in P[1:])
        if alone and has_signal(P[0], y, shares):
            # One learner is plain cross-validation: the stack predicts as it does.
            self.eps_, self.centre_, self.spread_, self.raw_coefficients_ = 1e-15, 0.0, 1.0, None
            self.intercept_ = np.zeros(self._target.width)
            return np.full(len(P), 1 / len(P))
        if raw is not None:
            self.scaler_ = StandardScaler(with_mean=not sparse.issparse(raw))
            raw = self.scaler_.fit_transform(raw, sample_weight=shares)
        if self.classes:
            # Large enough that a learner's exact zeros don't dominate, and small against the rarest class.
            present = np.bincount(y, shares)
            self.eps_ = min(1e-3, 0.02 * float(present[present > 0].min()))
            weights, self.intercept_, self.raw_coefficients_ = fit_glm(self._inputs(P), y, shares, self.classes, raw)
            return weights
        self.limits_, usable = Limits.learned(P, y, shares, objective, has_columns=raw is not None)
        self._left_out_rows = not usable.all()
        P = self.limits_.tamed(P)
        if self._left_out_rows:
            P, y, shares = P[:, usable], y[usable], shares[usable] / shares[usable].sum()
            raw = None if raw is None else raw[usable]
        self.centre_, self.spread_, fitted = fit_regression(P, y, shares, objective, raw)
        weights, self.intercept_, self.raw_coefficients_ = fitted
        return weights

    def _tamed(self, P: Array) -> Array:
        return self.limits_.tamed(P) if self.limits_ else P

    def combined(self, P: Array, raw: Any = None) -> Array:
        P = self._tamed(P)
        scores = np.tensordot(self.weights_, self._inputs(P), 1) + self.intercept_
        if self.scaler_ is not None:
            scores = scores + self.scaler_.transform(raw) @ self.raw_coefficients_
        return self._outputs(scores, P, self.weights_)

    def _outputs(self, scores: Array, P: Array, weights: Array) -> Array:
        if self.classes:
            return np.asarray(special.expit(scores) if self.classes == 2 else special.softmax(scores, axis=1))
        made = np.asarray(scores * self.spread_ + self.centre_)
        return self.limits_.kept_in_range(made, P[weights > 0]) if self.limits_ else made

    def without_each(self, P: Array, y: Array, weights: Array | None, new: Array) -> Iterator[Array | None]:
        if self._left_out_rows:
            yield from [None] * self.learners
        elif self.setting.loss != "squared":
            yield from super().without_each(P, y, weights, new)
        else:
            P, y, shares, _ = self._rows(self._tamed(P), None, y, weights)
            y, fitted = y if self.classes else self._inputs(y), np.append(self.weights_, self.intercept_)
            new = self._tamed(new)
            inputs = self._inputs(new)
            for theta in without_each(self._inputs(P), y, shares, self.classes, fitted):
                yield None if theta is None else self._outputs(scores_of(inputs, theta), new, theta[: len(P)])


def has_signal(predictions: Array, y: Array, shares: Array) -> bool:
    """Whether predictions go with the target at all."""
    truth = y if predictions.ndim == 1 else np.eye(predictions.shape[1])[y]
    middle, span = np.median(predictions), np.ptp(truth)
    predictions = predictions.clip(middle - span, middle + span)  # a wild one would hide the signal
    made, true = (((one - shares @ one).T * np.sqrt(shares)).ravel() for one in (predictions, truth))
    return bool(made @ true > 1e-9 * np.linalg.norm(true) ** 2)


class FixedWeights(Combiner):
    """The weights in `setting`, or equal ones."""

    def _weigh(self, P: Array, y: Array, shares: Array, raw: Any) -> Array:
        weights = np.ones(self.learners) if self.setting is None else np.array(self.setting, dtype=float)
        return np.asarray(weights / weights.sum())


class BestLearner(Combiner):
    """All the weight on the learner that does best by the metric and threshold in `setting`."""

    def _weigh(self, P: Array, y: Array, shares: Array, raw: Any) -> Array:
        prepare, sign, labels, transform, threshold = self.setting
        values = 1 - y if self.classes == 2 and self.positive == 0 else y
        weights = None if np.ptp(shares) == 0 else shares
        target = Target("", values, labels, self.positive, transform)
        data = Dataset(Table((), pd.RangeIndex(len(y))), target, weights)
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

    def without_each(self, P: Array, y: Array, weights: Array | None, new: Array) -> Iterator[Array | None]:
        return iter([None] * self.learners)  # one that has no weight may have steered the later rounds
