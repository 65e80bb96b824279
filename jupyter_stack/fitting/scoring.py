"""Which rows a stack is scored on, and at which thresholds."""

from collections.abc import Mapping

import numpy as np

from jupyter_stack.data.dataset import Dataset
from jupyter_stack.data.digest import digest
from jupyter_stack.data.folds import Split, held_out
from jupyter_stack.data.text import Array
from jupyter_stack.engine.job import Job
from jupyter_stack.engine.work import Work
from jupyter_stack.ensemble.metrics import Metric, Threshold
from jupyter_stack.ensemble.scorers import best_threshold, identity
from jupyter_stack.ensemble.scores import ENSEMBLE, Scores
from jupyter_stack.fitting.levels import Ladder, Trained


def scoring_member(ladder: Ladder) -> Trained:
    """The highest member that has holdout predictions. Everything is scored on its rows."""
    ensemble = ladder.members[ENSEMBLE]
    return ensemble if ensemble.splits else ladder.members[ladder.wiring.levels[-2][0]]


def holdout_scores(
    ladder: Ladder, data: Dataset, metric: Metric, threshold: float | str | None, work: Work
) -> tuple[Array, Scores, dict[str, float]]:
    """The scored rows, everyone's scores on them, and the threshold that each applies to new rows."""
    splits = scoring_member(ladder).splits
    rows = np.flatnonzero(held_out(splits.values(), len(data)))
    everything = len(rows) == len(data)
    predictions = {name: one.pooled if everything else one.pooled[rows] for name, one in ladder.members.items()}
    final = dict.fromkeys(predictions, fixed_threshold(threshold))
    thresholds: dict[str, Threshold] = dict(final)
    if threshold == "best":
        for name, member in ladder.members.items():
            by_row, final[name] = tuned_threshold(member, splits, data, metric, work)
            thresholds[name] = by_row[rows]
    return (
        rows,
        Scores(data if everything else data.take(rows), predictions, thresholds, work.remember),
        final,
    )


def fixed_threshold(option: float | str | None) -> float:
    return 0.5 if option is None or option == "best" else float(option)


def tuned_threshold(
    member: Trained, scored_on: Mapping[int, Split], data: Dataset, metric: Metric, work: Work
) -> tuple[Array, float]:
    """Each scored row's threshold, tuned on its fold's training rows; and the one tuned on all rows."""
    covered = held_out(member.splits.values(), len(data))
    if member.entry.name == ENSEMBLE:
        # The metalearner's own predictions for its training rows: its holdout ones have seen the scored fold.
        fits = [*member.fold_fits(), member.refit()]
        outcomes = work.run([Job(fit, fit.rows) for fit in fits])
        parts = [
            (fit.rows, data.target.reduced(np.asarray(one.output))) for fit, one in zip(fits, outcomes, strict=True)
        ]
        holdouts = [split.holdout for split in member.splits.values()]
    else:
        sides = [
            *(split.train[covered[split.train]] for split in scored_on.values()),
            np.flatnonzero(covered),
        ]
        parts = [(side, member.pooled[side]) for side in sides]
        holdouts = [split.holdout for split in scored_on.values()]

    def cut(rows: Array, predictions: Array) -> float:
        key = ("threshold", digest(data.digest, data.target.positive, rows, predictions), identity(metric))
        return work.remember(key, lambda: best_threshold(metric, data.take(rows), predictions)) if len(rows) else 0.5

    *cuts, final = (cut(*part) for part in parts)
    total, times = np.zeros(len(data)), np.zeros(len(data))
    for holdout, value in zip(holdouts, cuts, strict=True):
        total[holdout] += value
        times[holdout] += 1
    return total / np.maximum(times, 1), final
