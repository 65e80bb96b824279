"""A result as plain values. Every view is drawn from this, so no two can disagree."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np
from scipy.cluster import hierarchy

from jupyter_stack.engine.work import LastRun
from jupyter_stack.ensemble.metrics import Metric
from jupyter_stack.ensemble.scores import ENSEMBLE, Scores, leaderboard_metrics
from jupyter_stack.ensemble.verdict import Verdict
from jupyter_stack.errors import counted
from jupyter_stack.fitting.auto import cell_for
from jupyter_stack.fitting.notes import notes_on
from jupyter_stack.fitting.result import Result
from jupyter_stack.views.whatif import WhatIf, addressed, calibration_lost, only_the_best


@dataclass(frozen=True)
class Row:
    """One line of the leaderboard. Scores are by metric, and NaN where there is none."""

    name: str
    level: int
    holdout: Mapping[str, float]
    test: Mapping[str, float]
    audit: Mapping[str, float]
    folds: Mapping[int, float]  # the stack's metric, in each fold where it is defined
    fold_mean: float  # this and the deviation cover only the folds that everyone is scored on
    fold_deviation: float
    weight: float  # NaN for one that the metalearner isn't given
    fold_weights: tuple[float, ...]
    seconds: float
    run: LastRun | None  # None for the ensemble, and for predictions that were made elsewhere

    @property
    def is_ensemble(self) -> bool:
        return self.name == ENSEMBLE


@dataclass(frozen=True)
class Correlations:
    """Learner by learner, with similar learners together. NaN for one whose predictions are constant."""

    names: tuple[str, ...]
    values: tuple[tuple[float, ...], ...]
    residual: bool

    def pairs(self) -> list[tuple[float, str, str]]:
        """Least alike first."""
        return sorted(
            (value, first, second)
            for place, (first, line) in enumerate(zip(self.names, self.values, strict=True))
            for second, value in zip(self.names[place + 1 :], line[place + 1 :], strict=True)
            if not math.isnan(value)
        )


@dataclass(frozen=True)
class Summary:
    verdict: Verdict
    only_best: WhatIf | None  # the change that leaves only the best learner, if the ensemble doesn't lead
    keep_best: str  # its line
    calibration_lost: str  # what it would cost
    offered: str | None  # the cell that declares the learners that `auto` chose
    goal: str  # what is predicted
    training_rows: int
    scored_rows: int
    test_rows: int
    columns: int
    validation: str
    meta_name: str
    meta_about: str
    weight_kind: str
    threshold: str | None  # in words, if it was set
    metrics: tuple[Metric, ...]  # the stack's first
    rows: tuple[Row, ...]  # best first
    correlations: Correlations
    run: LastRun
    notes: tuple[str, ...]

    @property
    def metric(self) -> Metric:
        return self.metrics[0]

    @property
    def learners(self) -> list[Row]:
        return [row for row in self.rows if not row.is_ensemble]

    @property
    def compares(self) -> bool:
        """Whether the verdict sets the ensemble against a learner."""
        return self.verdict.learners > 1 and not math.isnan(self.verdict.gain)

    @property
    def has_levels(self) -> bool:
        return any(row.level > 1 for row in self.learners)

    def leading(self, most: int | None) -> list[Row]:
        """The best learners, and the ensemble wherever it ranks."""
        kept = {row.name for row in self.learners[:most]}
        return [row for row in self.rows if row.is_ensemble or row.name in kept]

    @property
    def setting(self) -> str:
        """The problem and the method, in one sentence."""
        scored = f", scored on {self.scored_rows:,} rows" if self.scored_rows != self.training_rows else ""
        parts = [
            f"Predicts {self.goal} from {counted(self.columns, 'column')} and {counted(self.training_rows, 'row')}",
            self.validation + ("" if f"{self.scored_rows:,} holdout" in self.validation else scored),
            f"metalearner {self.meta_name}",
        ]
        parts += [f"threshold {self.threshold}"] if self.threshold else []
        parts += [counted(self.test_rows, "test row")] if self.test_rows else []
        return "; ".join(parts) + "."

    @property
    def effort(self) -> str:
        return f"{counted(self.run.fitted, 'fit')} run, {self.run.cached:,} reused."


_summaries: WeakKeyDictionary[Result, Summary] = WeakKeyDictionary()


def summarize(result: Result, name: str = "stack", notes: Sequence[str] = ()) -> Summary:
    """`notes` go before the result's own. `name` is the stack's, for the lines that a view offers: none without one."""
    if result not in _summaries:
        _summaries[result] = _summary(result)
    summary = _summaries[result]
    keep_best = summary.only_best.line(name) if summary.only_best else ""
    offered = f"{addressed('%%stack', name)}\n{summary.offered}" if summary.offered and name else None
    own = (note.replace("`%stack audit`", f"`{addressed('%stack audit', name)}`") for note in summary.notes)
    return replace(summary, keep_best=keep_best, offered=offered, notes=(*notes, *own))


def _summary(result: Result) -> Summary:
    problem, ladder = result.problem, result.ladder
    metrics = tuple(leaderboard_metrics(result.metric, problem.data))
    weights, threshold = result.weights(), result.declaration.options.threshold
    return Summary(
        verdict=result.verdict,
        only_best=only_the_best(result),
        keep_best="",
        calibration_lost=calibration_lost(result),
        offered=cell_for(result.declaration),
        goal=_goal(result),
        training_rows=len(problem.data),
        scored_rows=result.scores.distinct_rows,
        test_rows=len(problem.test) if problem.test else 0,
        columns=problem.data.features.width,
        validation=problem.validation,
        meta_name=ladder.meta.name,
        meta_about=ladder.meta.about,
        weight_kind=str(weights.name),
        threshold=f"{result.thresholds[ENSEMBLE]:.3g}{' (tuned)' * (threshold == 'best')}" if threshold else None,
        metrics=metrics,
        rows=tuple(_rows(result, metrics, weights.to_dict())),
        correlations=correlations_of(result),
        run=result.work.last_run(),
        notes=tuple(notes_on(result)),
    )


def _goal(result: Result) -> str:
    target = result.problem.data.target
    if target.n_classes == 2:
        return f"{target.name} = {target.labels[target.positive]}"
    if target.n_classes:
        return f"{target.name} ({target.n_classes} classes)"
    return f"{target.transform}({target.name})" if target.transform else str(target.name)


def _rows(result: Result, metrics: Sequence[Metric], weights: Mapping[str, float]) -> list[Row]:
    def scores_of(scores: Scores | None, name: str) -> dict[str, float]:
        return {} if scores is None else {metric.name: scores.score(name, metric) for metric in metrics}

    fold_scores, fold_weights = result.fold_scores.to_dict(), result.fold_weights().to_dict("list")
    rows = []
    for name in result.ranking:
        entry = result.member(name).entry
        folds = {int(fold): float(score) for fold, score in fold_scores[name].items() if math.isfinite(score)}
        shared = [folds[fold] for fold in result.scored_folds if fold in folds]
        rows.append(
            Row(
                name=name,
                level=entry.level,
                holdout=scores_of(result.scores, name),
                test=scores_of(result.test_scores, name),
                audit=scores_of(result.audit, name),
                folds=folds,
                fold_mean=statistics.fmean(shared) if shared else math.nan,
                fold_deviation=statistics.stdev(shared) if len(shared) > 1 else math.nan,
                weight=weights.get(name, math.nan),
                fold_weights=tuple(fold_weights.get(name, ())),
                seconds=result.fit_seconds(name) if entry.learner else math.nan,
                run=result.work.last_run(name) if entry.learner and name != ENSEMBLE else None,
            )
        )
    return rows


def correlations_of(result: Result, residual: bool = False) -> Correlations:
    frame = result.correlations(residual)
    matrix, order = frame.to_numpy(), np.arange(len(frame))
    if len(frame) > 2:
        distances = 1 - np.nan_to_num(matrix[np.triu_indices(len(frame), 1)])
        # The best order of the leaves takes cubic time.
        order = hierarchy.leaves_list(hierarchy.linkage(distances, "average", optimal_ordering=len(frame) <= 200))
    return Correlations(tuple(frame.index[order]), tuple(map(tuple, matrix[np.ix_(order, order)].tolist())), residual)
