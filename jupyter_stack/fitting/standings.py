"""The leaderboard of a stack that is still being fitted."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from jupyter_stack.data.dataset import Dataset
from jupyter_stack.data.folds import Split, held_out
from jupyter_stack.engine.progress import Standings
from jupyter_stack.engine.work import Work
from jupyter_stack.ensemble.metrics import Metric, Threshold
from jupyter_stack.ensemble.scores import Scores
from jupyter_stack.fitting.levels import Trained
from jupyter_stack.fitting.scoring import fixed_threshold, tuned_threshold


class Scoreboard:
    """Scores each learner once it has finished, on the rows and at the thresholds that the leaderboard will use."""

    def __init__(self, data: Dataset, metric: Metric, threshold: float | str | None, work: Work) -> None:
        self._data, self._metric, self._threshold, self._work = data, metric, threshold, work
        self._scores: dict[str, float] = {}

    def __call__(self, members: Iterable[Trained], scored_on: Mapping[int, Split]) -> Standings:
        for member in members:
            if member.entry.name not in self._scores and (finished := member.finished_in(self._work)):
                self._scores[member.entry.name] = self._score(finished, scored_on)
        scored = [name for name, score in self._scores.items() if not math.isnan(score)]
        ranking = sorted(scored, key=lambda name: -self._metric.sign * self._scores[name])
        return Standings(self._metric.title, {name: self._scores[name] for name in ranking})

    def _score(self, member: Trained, scored_on: Mapping[int, Split]) -> float:
        name, data = member.entry.name, self._data
        rows = np.flatnonzero(held_out(scored_on.values(), len(data)))
        threshold: Threshold = fixed_threshold(self._threshold)
        if self._threshold == "best":
            threshold = tuned_threshold(member, scored_on, data, self._metric, self._work)[0][rows]
        part = data if len(rows) == len(data) else data.take(rows)
        scores = Scores(part, {name: member.pooled[rows]}, {name: threshold}, self._work.remember)
        return scores.score(name, self._metric)
