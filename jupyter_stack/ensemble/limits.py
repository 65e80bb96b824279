"""How far the default metalearner follows its learners, in regression."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jupyter_stack.data.text import Array
from jupyter_stack.learners.objectives import Objective

# Only its size tells a wild prediction from a trend. Both are in spans of the target, beyond its range.
_LEAST_REACH, _MOST_REACH = 5, 100
_RARE = 0.01  # of the rows
_SLIGHT = 1e-3
_NO_LIMIT = 1e300  # JSON has no infinity


@dataclass(frozen=True)
class Limits:
    low: float  # the target's range
    high: float
    lowest: Sequence[float]  # for each learner, beyond which a prediction is wild
    highest: Sequence[float]
    has_columns: bool  # those of --passthrough, which can have trends of their own, and wild values

    @classmethod
    def learned(
        cls, P: Array, y: Array, shares: Array, objective: Objective, has_columns: bool
    ) -> tuple["Limits", Array]:
        """The limits, and the rows to learn weights from: not those with a wild prediction, if they are rare."""
        low, high, mean = float(y.min()), float(y.max()), float(y @ shares)
        span = high - low or _NO_LIMIT / _MOST_REACH
        # The more closely a learner follows the target, the further its trend is believed.
        near = (low - _LEAST_REACH * span < P) & (high + _LEAST_REACH * span > P)
        errors = np.sqrt(np.where(near, P - y, 0) ** 2 @ shares / (near @ shares).clip(1e-300))
        spread = np.sqrt((y - mean) ** 2 @ shares) or 1.0
        reach = span * (2 * spread / errors.clip(2 * spread / _MOST_REACH)).clip(_LEAST_REACH)
        reach[~near.any(axis=1)] = _LEAST_REACH * span
        lowest, highest = low - reach, high + reach
        wild = ((lowest[:, None] >= P) | (highest[:, None] < P)).any(axis=0)
        usable = ~wild if wild.sum() <= max(_RARE * len(y), 1) and not wild.all() else np.ones(len(y), dtype=bool)
        if objective.linear:  # they all follow a far row, so none is the wild one
            lowest, highest = np.full(len(P), -_NO_LIMIT), np.full(len(P), _NO_LIMIT)
        if objective.positive and low >= 0:
            lowest = np.zeros(len(P))
        if low == 0 and objective.loss != "quantile":
            low = _SLIGHT * mean  # a mean of exactly 0 would have an infinite deviance
        return cls(low, high, lowest.tolist(), highest.tolist(), has_columns), usable

    @property
    def range(self) -> tuple[float, float]:
        """What the ensemble leaves only as far as one of its learners does."""
        if not self.has_columns:
            return self.low, self.high
        return min(self.low, _SLIGHT * self.high) if self.low >= 0 else -_NO_LIMIT, _NO_LIMIT

    def tamed(self, P: Array) -> Array:
        """Learners by rows, with each wild prediction at the nearer end of the target's range."""
        return self._tamed(P, np.array(self.lowest)[:, None], np.array(self.highest)[:, None])

    def _tamed(self, values: Array, lowest: Array | float, highest: Array | float) -> Array:
        return np.where(values > highest, self.high, np.where(values <= lowest, self.low, values))

    def kept_in_range(self, made: Array, P: Array) -> Array:
        """The ensemble's predictions, given the tamed ones of the learners that have weight."""
        if self.has_columns:
            made = self._tamed(made, min(self.lowest), max(self.highest))
        low, high = self.range
        return np.asarray(made.clip(P.min(axis=0, initial=low), P.max(axis=0, initial=high)))
