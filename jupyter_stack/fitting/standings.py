"""The leaderboard of a stack that is still being fitted."""

import math
from collections.abc import Iterable

from jupyter_stack.data.dataset import Dataset
from jupyter_stack.engine.progress import Standings
from jupyter_stack.engine.work import Work
from jupyter_stack.ensemble.metrics import Metric
from jupyter_stack.fitting.levels import Trained
from jupyter_stack.fitting.plans import Plan
from jupyter_stack.fitting.scoring import holdout_scores


class Scoreboard:
    """Scores each learner once it has finished, on the rows and at the thresholds that the leaderboard will use."""

    def __init__(self, data: Dataset, metric: Metric, threshold: float | str | None, work: Work) -> None:
        self._data, self._metric, self._threshold, self._work = data, metric, threshold, work
        self._scores: dict[str, float] = {}

    def __call__(self, members: Iterable[Trained], scored_on: Plan) -> Standings:
        for member in members:
            if member.entry.name not in self._scores and (finished := member.finished_in(self._work)):
                self._scores[member.entry.name] = self._score(finished, scored_on)
        scored = [name for name, score in self._scores.items() if not math.isnan(score)]
        ranking = sorted(scored, key=lambda name: -self._metric.sign * self._scores[name])
        return Standings(self._metric.title, {name: self._scores[name] for name in ranking})

    def _score(self, member: Trained, scored_on: Plan) -> float:
        scores, _ = holdout_scores([member], scored_on, self._data, self._metric, self._threshold, self._work)
        return scores.score(member.entry.name, self._metric)
