"""What a declaration gave. Tables and scores are worked out when they are first asked for."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jupyter_stack.data.digest import digest
from jupyter_stack.data.folds import held_out
from jupyter_stack.data.problem import Problem
from jupyter_stack.data.text import Array
from jupyter_stack.engine.job import Fit, Job
from jupyter_stack.engine.work import Work
from jupyter_stack.ensemble.metrics import Metric
from jupyter_stack.ensemble.scores import ENSEMBLE, Scores, leaderboard_metrics
from jupyter_stack.ensemble.verdict import Verdict, judge
from jupyter_stack.errors import StackError, unknown
from jupyter_stack.fitting.declaration import Declaration
from jupyter_stack.fitting.levels import Ladder, Trained
from jupyter_stack.fitting.predictor import Predictor
from jupyter_stack.fitting.scoring import for_new_rows, part_to_score, scoring_plan
from jupyter_stack.learners.member import Member

_CHECKED_ROWS = 50


@dataclass(frozen=True, eq=False)
class Result:
    declaration: Declaration
    problem: Problem
    ladder: Ladder
    metric: Metric
    scores: Scores
    thresholds: Mapping[str, float]  # for new rows
    test_scores: Scores | None
    work: Work  # what made it: its counts, and its memory of outcomes
    audit: Scores | None = None

    def member(self, name: str) -> Trained:
        if name not in self.ladder.members:
            raise unknown("learner", name, self.ladder.members)
        return self.ladder.members[name]

    @cached_property
    def ranking(self) -> list[str]:
        return self.scores.ranking(self.metric, self.ladder.members)

    @cached_property
    def verdict(self) -> Verdict:
        return judge(self.scores, self.metric, self.ladder.learners)

    def fit_seconds(self, name: str) -> float:
        return float(sum(facts.seconds for facts in self.member(name).facts))

    def table_of(self, scores: Scores) -> Any:
        """A leaderboard of any rows, best first."""
        names = scores.ranking(self.metric, self.ladder.members)
        return scores.table(leaderboard_metrics(self.metric, self.problem.data), names)

    def leaderboard(self) -> Any:
        table = self.table_of(self.scores)
        if self.test_scores is not None:
            table = table.join(self.table_of(self.test_scores).add_prefix("test_"))
        return table.assign(fit_seconds=[self.fit_seconds(name) for name in table.index])

    def weights(self) -> Any:
        facts = self.ladder.meta_facts
        assert facts.importances is not None
        return pd.Series(self.ladder.weights(facts), name=facts.importances[0]).rename_axis("learner")

    def fold_weights(self) -> Any:
        """Folds by learners."""
        return pd.DataFrame([self.ladder.weights(facts) for facts in self.member(ENSEMBLE).facts])

    @cached_property
    def _shown_rows(self) -> Array | slice:
        return self.problem.splits[0].holdout if self.declaration.options.blend is not None else slice(None)

    def frame(self, predictions: Mapping[str, Array], index: Any) -> Any:
        """Predictions as the columns of a level-one frame."""
        names = [column for name in predictions for column in self.ladder.wiring.column_names(name)]
        return pd.DataFrame(np.column_stack(list(predictions.values())), index=index, columns=names)

    def _pooled(self, name: str) -> Array:
        """Holdout predictions by row, to show: the mean if a row was held out twice, NaN if never."""
        member = self.member(name)
        return member.plan.copies.mean(member.predictions)

    def level_one(self) -> Any:
        rows = self._shown_rows
        predictions = {name: self._pooled(name)[rows] for name in self.ladder.learners}
        return self.frame(predictions, self.problem.data.features.index[rows])

    def holdout_predictions(self, name: str, fold: int | None = None) -> Any:
        member = self.member(name)
        if fold is None:
            rows, values = self._shown_rows, self._pooled(name)[self._shown_rows]
        elif fold not in range(len(self.problem.splits)):
            raise StackError(f"there is no fold {fold!r}. They count from 0 to {len(self.problem.splits) - 1}.")
        else:
            rows, values = self.problem.splits[fold].holdout, member.predictions[member.plan.copies.by_fold[fold]]
        index = self.problem.data.features.index[rows]
        if values.ndim == 1:
            return pd.Series(values, index, name=name, copy=True)
        return pd.DataFrame(values, index, self.problem.data.target.labels, copy=True)

    @cached_property
    def _shown_folds(self) -> dict[int, Array]:
        """The copies in each fold that scores are spread over: for a single split, those inside its holdout."""
        plan = scoring_plan(self.ladder)
        return dict(plan.predicts if len(self.problem.splits) == 1 else enumerate(plan.copies.by_fold))

    @cached_property
    def _is_scored(self) -> Array:
        plan = scoring_plan(self.ladder)
        return np.bincount(plan.predicted, minlength=len(plan.copies)) > 0

    @cached_property
    def fold_scores(self) -> Any:
        """Folds by learners, in the stack's metric; blank where it is undefined or has no predictions."""
        plan, table = scoring_plan(self.ladder), {}
        for fold, copies in self._shown_folds.items():
            kept = self._is_scored[copies]
            copies = copies[kept] if kept.any() else copies  # an early fold in time, which only lower levels have
            predictions, thresholds = {}, {}
            for name, member in self.ladder.members.items():
                values, cut = member.predictions[copies], self.scores.thresholds[name]
                if isinstance(cut, np.ndarray):
                    cut = cut[np.searchsorted(plan.predicted, copies)] if kept.any() else 0.5
                if not np.isnan(values).any():
                    predictions[name], thresholds[name] = values, cut
            part = part_to_score(self.problem.data, plan.copies.rows[copies], self.metric)
            scores = Scores(part, predictions, thresholds, self.work.remember)
            table[fold] = [_or_blank(scores, name, self.metric) for name in self.ladder.members]
        return pd.DataFrame(table, index=list(self.ladder.members)).T.rename_axis("fold")

    @cached_property
    def scored_folds(self) -> list[int]:
        """Those of `fold_scores` that the leaderboard's rows are in."""
        return [fold for fold, copies in self._shown_folds.items() if self._is_scored[copies].any()]

    def correlations(self, residual: bool = False) -> Any:
        names, target = self.ladder.learners, self.scores.data.target
        weights = self.scores.data.row_weights
        truth = np.eye(target.n_classes)[target.values] if target.n_classes > 2 else target.truth
        rows = []
        for name in names:
            values = self.scores.predictions[name] - (truth if residual else 0)
            # Each class is centred by itself, or the classes' shares would pass for agreement.
            centred = (values - weights @ values / weights.sum()) * (np.ptp(values, axis=0) > 0)
            rows.append((centred.T * np.sqrt(weights)).ravel())
        products = np.array(rows) @ np.array(rows).T
        norms = np.sqrt(products.diagonal())
        with np.errstate(invalid="ignore"):
            matrix = (products / norms / norms[:, None]).clip(-1, 1)
        np.fill_diagonal(matrix, 1)
        return pd.DataFrame(matrix, index=names, columns=names)

    def duplicates(self) -> list[list[str]]:
        same: dict[str, list[str]] = {}
        for name in self.ladder.learners:
            same.setdefault(digest(self.member(name).predictions), []).append(name)
        return [names for names in same.values() if len(names) > 1]

    def predictor(self, wanted: Collection[str], work: Work) -> Predictor:
        """The models that the wanted members need. This is where the lazy refit happens."""
        needed = self.ladder.wiring.needed([self.member(name).entry.name for name in wanted], self.ladder.ignored)
        names = [name for name in self.ladder.members if name in needed]
        fits = [fit for name in names if self.member(name).entry.learner for fit in self.ladder.predicting_fits(name)]
        pairs = list(zip(fits, models_of(fits, work), strict=True))
        members = {name: tuple(model for fit, model in pairs if fit.name == name) for name in names}
        thresholds = for_new_rows(self.thresholds, self.ladder, names, work)
        return Predictor(self.problem.schema, self.ladder.wiring, members, thresholds)


def models_of(fits: list[Fit], work: Work) -> list[Member]:
    doubtful = [fit for fit in fits if fit.learner.may_follow_sets]
    elsewhere = work.run([Job(fit, fit.rows[:_CHECKED_ROWS]) for fit in doubtful])
    models = [outcome.model for outcome in work.run([Job(fit, None) for fit in fits])]
    for fit, outcome in zip(doubtful, elsewhere, strict=True):
        _check_same_here(fit, models[fits.index(fit)], np.asarray(outcome.output))
    return models


def _check_same_here(fit: Fit, model: Member, on_a_worker: Array) -> None:
    """Python orders a set of text differently in each process, so columns taken from one get mixed up."""
    rows = fit.data.features.take(fit.rows[:_CHECKED_ROWS])
    try:
        first, second = model.output(rows), model.output(rows)
        if np.allclose(first, on_a_worker) or not np.allclose(first, second):  # or it never predicts alike twice
            return
        cause = "predicts differently"
    except Exception as error:
        cause = f"fails ({type(error).__name__}: {' '.join(str(error).split()):.150})"
    raise StackError(
        f"{fit.label} {cause} here, unlike in the process that fitted it. Its code uses a set, whose order differs "
        "from process to process. Write `sorted(...)` in place of `list(...)` around the set."
    )


def fold_assignment(problem: Problem) -> Any:
    """The first fold that holds each row out; missing if none does."""
    folds = np.zeros(len(problem.data), dtype=np.int64)
    for fold, split in reversed(list(enumerate(problem.splits))):
        folds[split.holdout] = fold
    covered = held_out(problem.splits, len(folds))
    values = folds if covered.all() else np.where(covered, folds, np.nan)
    return pd.Series(values, problem.data.features.index, name="fold")


def _or_blank(scores: Scores, name: str, metric: Metric) -> float:
    try:
        return scores.score(name, metric)
    except StackError:  # a scorer that works on all the rows, but is undefined on these
        return np.nan
