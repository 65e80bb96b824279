"""Does the ensemble beat its best base learner, by more than chance?"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import special

from jupyter_stack.data.digest import digest
from jupyter_stack.data.text import Array
from jupyter_stack.ensemble.metrics import Metric
from jupyter_stack.ensemble.scores import ENSEMBLE, Scores

_BLOCKS = 30
_TIME_BLOCKS = 10  # few and long, so that errors in neighbouring blocks are nearly independent


@dataclass(frozen=True, repr=False)
class Verdict:
    """The ensemble against its best base learner. It reads as a sentence.

    Attributes
    ----------
    best : str
        The best base learner.
    gain : float
        In the stack's metric, and positive when the ensemble is better.
    interval : tuple of float
        The gain's 95% interval: paired, and by groups or blocks of time where there are any.
    """

    best: str
    gain: float
    interval: tuple[float, float]
    metric: str
    best_score: float
    ensemble_score: float
    learners: int

    @property
    def ensemble_wins(self) -> bool:
        """Whether the whole interval is above 0."""
        return self.interval[0] > 0

    @property
    def decimals(self) -> int:
        return decimals_for([self.best_score, self.ensemble_score])

    def __repr__(self) -> str:
        best, ours, gain = (
            f"{value:,.{self.decimals}f}" for value in (self.best_score, self.ensemble_score, abs(self.gain))
        )
        ends = self.interval if self.gain >= 0 else (-self.interval[1], -self.interval[0])  # a loss's own
        low, high = (f"{value:+,.{self.decimals}f}" for value in ends)
        if self.learners == 1:
            return f"{self.best} has a holdout {self.metric} of {best}. Add a second learner to stack."
        if math.isnan(self.gain):
            return f"The ensemble is unscored. The best learner is {self.best}, with {self.metric} {best}."
        scores = f"{self.metric} {ours} against {best}"
        if math.isnan(self.interval[0]):
            return f"There are too few rows to tell the ensemble from its best learner, {self.best}: {scores}."
        if not float(gain.replace(",", "")) and not self.ensemble_wins:
            return f"The ensemble does not beat its best learner, {self.best}: both have {self.metric} {best}."
        margin = f"a {'gain' if self.gain >= 0 else 'loss'} of {gain} (95% interval {low} to {high})"
        if self.ensemble_wins:
            return f"The ensemble beats its best learner, {self.best}: {scores}, {margin}."
        how = "is not clearly better than" if self.gain > 0 else "does not beat"
        return f"The ensemble {how} its best learner, {self.best}: {scores}, {margin}."


def decimals_for(values: Iterable[float]) -> int:
    """Enough to show four or five digits of the largest."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0) or 1
    return max(0, (3 if largest < 1 else 4) - math.floor(math.log10(largest)))


def judge(scores: Scores, metric: Metric, learners: list[str]) -> Verdict:
    """Compare by a jackknife that leaves out one block of rows at a time, which suits any metric."""
    best = scores.ranking(metric, learners)[0]
    theirs, ours = scores.score(best, metric), scores.score(ENSEMBLE, metric)
    gain = metric.sign * (ours - theirs)
    blocks, weights = _blocks(scores), scores.data.row_weights
    count = int(blocks.max()) + 1

    def replicates(name: str) -> Array:
        return np.array(
            scores.derived(
                name,
                metric,
                digest(blocks),
                lambda score: [score(weights * (blocks != one)) for one in range(count)],
            )
        )

    gains = metric.sign * (replicates(ENSEMBLE) - replicates(best))
    margin = math.nan
    if count > 1 and np.isfinite(gains).all():
        # The floor keeps rounding error from passing for a gain when the two are the same model.
        margin = max(special.stdtrit(count - 1, 0.975) * math.sqrt((count - 1) * gains.var()), 1e-9 * abs(theirs))
    return Verdict(best, gain, (float(gain - margin), float(gain + margin)), metric.title, theirs, ours, len(learners))


def _blocks(scores: Scores) -> Array:
    """Each row's block: a stretch of time, some whole groups, or rows at random, each with all its copies."""
    data = scores.data
    if data.times is not None:
        ranks = np.unique(data.times, return_inverse=True)[1]
        return np.asarray(ranks * min(_TIME_BLOCKS, ranks.max() + 1) // (ranks.max() + 1))
    together = scores.origins if data.groups is None else data.groups
    units = np.arange(len(data)) if together is None else np.unique(together, return_inverse=True)[1]
    return np.asarray(np.random.default_rng(0).permutation(units.max() + 1)[units] % _BLOCKS)
