"""The default metalearner's loss for each objective of regression. Adding one means adding a row to `_LOSSES`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from jupyter_stack.data.text import Array
from jupyter_stack.ensemble.glm import RowLoss, fit_glm
from jupyter_stack.learners.objectives import Objective

Terms = tuple[Array, Array, Array]
_NEAR_ZERO = 1e-6


@dataclass(frozen=True)
class _Rows:
    """The target and the learners' predictions, less a centre and over `spread`."""

    Z: Array
    y: Array
    shares: Array
    spread: float

    @property
    def noise(self) -> float:
        """The size of the best learner's typical error."""
        return max(min(_typical(errors, self.shares) for errors in self.Z - self.y), _NEAR_ZERO)


def fit_regression(
    P: Array, y: Array, shares: Array, objective: Objective, raw: Any
) -> tuple[float, float, tuple[Array, Array, Array | None]]:
    """A centre and a spread of the target, and what `fit_glm` finds on that scale."""
    loss = objective.loss
    if loss in ("tweedie", "logarithmic") and (y.min() < 0 or not y.any()):
        loss = "squared"
    if loss == "relative":
        shares = shares / np.abs(y).clip(1)  # as LightGBM and CatBoost define it
        shares /= shares.sum()
    if loss == "squared":
        centre = float(y @ shares)
        spread = float(np.sqrt((y - centre) ** 2 @ shares)) if np.ptp(y) else 1.0
    elif loss in ("tweedie", "logarithmic"):
        centre, spread = 0.0, float(y @ shares)
    else:
        centre, spread = _quantile(y, shares, 0.5), _typical(y, shares) or 1.0
    rows = _Rows((P - centre) / spread, (y - centre) / spread, shares, spread)
    row_loss = None if loss == "squared" else _LOSSES[loss](rows, objective.parameter)
    weights, intercept, coefficients = fit_glm(rows.Z, rows.y, shares, 0, raw, row_loss)
    if loss in ("quantile", "relative"):  # exactly, since rounding the loss's corner moves it a little
        errors = rows.y - weights @ rows.Z - (0 if raw is None else raw @ coefficients)
        intercept = np.array([_quantile(errors, shares, objective.parameter)])
    return centre, spread, (weights, intercept, coefficients)


def _quantile(values: Array, shares: Array, level: float) -> float:
    return float(np.quantile(values, level, weights=shares, method="inverted_cdf"))


def _typical(values: Array, shares: Array) -> float:
    """The standard deviation if they are normal, by a measure that outliers don't move."""
    distances = np.abs(values - _quantile(values, shares, 0.5))
    return _quantile(distances, shares, 0.683) or float(distances @ shares)


def _rounded_pinball(rows: _Rows, level: float, width: float) -> RowLoss:
    """With its corner rounded over `width` times the noise."""
    noise = rows.noise

    def terms(scores: Array) -> Terms:
        errors = scores - rows.y
        size = np.hypot(errors, width * noise)
        # With a little of the bound 1 / size, so that a step from far away is not huge.
        curvature = ((width * noise / size) ** 2 + 0.02) / size
        return noise * (size + (1 - 2 * level) * errors), noise * (errors / size + 1 - 2 * level), noise * curvature

    return RowLoss(terms)


def _expectile(rows: _Rows, level: float) -> RowLoss:
    def terms(scores: Array) -> Terms:
        errors = scores - rows.y
        curvature = 2 * np.where(errors > 0, 1 - level, level)
        return curvature * errors**2 / 2, curvature * errors, curvature

    return RowLoss(terms)


def _tweedie(rows: _Rows, power: float) -> RowLoss:
    """The deviance of a mean that is a sum of the learners', not of their logarithms: it keeps their trends."""

    def terms(scores: Array) -> Terms:
        mean = scores.clip(_NEAR_ZERO)
        losses = special.boxcox(mean, 2 - power) - rows.y * special.boxcox(mean, 1 - power)
        curvature = mean**-power
        slopes = (mean - rows.y) * curvature
        below = scores - mean  # only --passthrough columns go far below 0
        return losses + slopes * below + below**2 / 2, slopes + below, curvature

    return RowLoss(terms, positive=True)


def _logarithmic(rows: _Rows, _: float) -> RowLoss:
    one = 1 / rows.spread

    def terms(scores: Array) -> Terms:
        shifted = scores.clip(0) + one
        errors, slopes = (1 + one) * np.log(shifted / (rows.y + one)), (1 + one) / shifted
        errors += slopes * scores.clip(max=0)
        return errors**2 / 2, errors * slopes, slopes**2

    return RowLoss(terms, positive=True)


_LOSSES: dict[str, Callable[[_Rows, float], RowLoss]] = {
    "tweedie": _tweedie,
    "quantile": lambda rows, level: _rounded_pinball(rows, level, 0.05),
    "relative": lambda rows, level: _rounded_pinball(rows, level, 0.05),
    "huber": lambda rows, _: _rounded_pinball(rows, 0.5, 1.35),
    "expectile": _expectile,
    "logarithmic": _logarithmic,
}
