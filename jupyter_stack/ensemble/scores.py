"""Several learners' predictions for the same rows, and their scores."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jupyter_stack.data.dataset import Dataset
from jupyter_stack.data.digest import digest
from jupyter_stack.data.text import Array
from jupyter_stack.ensemble.metrics import Metric, Score, Threshold, applicable
from jupyter_stack.ensemble.scorers import Scorer, identity

ENSEMBLE = "ensemble"

Remember = Callable[[Hashable, Callable[[], Any]], Any]


def who(name: str) -> str:
    """A member, as a message names it."""
    return "the metalearner" if name == ENSEMBLE else f"learner {name!r}"


@dataclass(frozen=True, eq=False)
class Scores:
    data: Dataset
    predictions: Mapping[str, Array]  # all NaN for a learner that has none for these rows
    thresholds: Mapping[str, Threshold]
    remember: Remember = lambda key, compute: compute()
    origins: Array | None = None  # the training row that each of `data`'s is a copy of

    @cached_property
    def distinct_rows(self) -> int:
        return len(self.data) if self.origins is None else int(np.count_nonzero(np.bincount(self.origins)))

    @cached_property
    def _digests(self) -> dict[str, str]:
        rows = digest(self.data.target.digest, self.data.target.positive, self.data.weights)
        return {name: digest(rows, values) for name, values in self.predictions.items()}

    def has(self, name: str) -> bool:
        return name in self.predictions and not np.isnan(self.predictions[name][:1]).any()

    def prepared(self, name: str, metric: Metric) -> Score:
        if not self.has(name):
            return lambda weights: np.nan
        score = metric.prepare(self.data, self.predictions[name], self.thresholds[name])
        return lambda weights: score(weights) if weights.any() else np.nan

    def derived(self, name: str, metric: Metric, what: Hashable, compute: Callable[[Score], Any]) -> Any:
        """Something computed from a learner's `Score`, remembered for as long as its predictions last."""
        is_scorer = isinstance(metric.prepare, Scorer)
        rows = self.data.features.digest if is_scorer else None
        cut = digest(self.thresholds.get(name)) if is_scorer or metric.from_counts else None
        key = (what, self._digests.get(name), identity(metric), rows, cut)
        return self.remember(key, lambda: compute(self.prepared(name, metric)))

    def score(self, name: str, metric: Metric) -> float:
        return float(self.derived(name, metric, "score", lambda score: score(self.data.row_weights)))

    def ranking(self, metric: Metric, names: Iterable[str]) -> list[str]:
        """Best first. A tie goes to the earlier one, and one with no score is last."""
        return sorted(names, key=lambda name: np.nan_to_num(-metric.sign * self.score(name, metric), nan=np.inf))

    def table(self, metrics: Iterable[Metric], names: list[str]) -> Any:
        columns = {metric.name: [self.score(name, metric) for name in names] for metric in metrics}
        return pd.DataFrame(columns, index=pd.Index(names, name="learner"))


def leaderboard_metrics(metric: Metric, data: Dataset) -> list[Metric]:
    return [metric, *(other for other in applicable(data) if other.name != metric.name)]
