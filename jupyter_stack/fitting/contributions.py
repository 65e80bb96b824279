"""What the ensemble loses without each learner. Only what is above that learner is built again."""

import warnings
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jupyter_stack.data.digest import digest
from jupyter_stack.data.text import Array
from jupyter_stack.engine.threads import one_thread
from jupyter_stack.engine.work import Work
from jupyter_stack.ensemble.combiners import Combiner
from jupyter_stack.ensemble.scores import ENSEMBLE
from jupyter_stack.fitting.declaration import Declaration, Entry
from jupyter_stack.fitting.levels import level_above, wiring_of
from jupyter_stack.fitting.meta import Meta, choose_meta, objective_for
from jupyter_stack.fitting.result import Result
from jupyter_stack.fitting.run import run
from jupyter_stack.fitting.scoring import holdout_scores, scores_on


def contributions(result: Result) -> Any:
    """The ensemble's score, less its score without each learner; NaN for one that it can't do without."""
    declaration, metric = result.declaration.with_options({"test": None}), result.metric
    options, top = declaration.options, result.ladder.wiring.levels[-2]
    direct = result.ladder.meta.is_combiner and options.passthrough is None and options.threshold != "best"
    combined, without = _Combined(result), dict.fromkeys(declaration.names, np.nan)
    for entry in declaration.entries if result.scores.has(ENSEMBLE) else ():
        rest = declaration.without([entry.name])
        if _is_needed(entry, rest):
            continue
        if entry.name not in top:
            without[entry.name] = run(rest, result.work.runtime, result.work.kept).scores.score(ENSEMBLE, metric)
        else:
            without[entry.name] = combined.score(rest, top.index(entry.name)) if direct else _score(result, rest)
    losses = metric.sign * (result.scores.score(ENSEMBLE, metric) - pd.Series(without, name=metric.name))
    return (losses + 0.0).rename_axis("learner")  # no -0.0


def _is_needed(entry: Entry, rest: Declaration) -> bool:
    named = any(entry.name in (other.use or ()) for other in rest.entries if other.level > entry.level)
    weightless = isinstance(rest.options.meta, dict) and not any(rest.options.meta.values())
    return named or weightless or not any(other.level == entry.level for other in rest.entries)


def _meta(result: Result, rest: Declaration) -> Meta:
    return choose_meta(
        rest.options, rest.levels()[-1], result.problem.data, result.member(ENSEMBLE).plan, result.metric
    )


def _score(result: Result, rest: Declaration) -> float:
    """Of any metalearner, fitted on what is left of the top level."""
    data, ensemble = result.problem.data, result.member(ENSEMBLE)
    work = Work(result.work.runtime, rest.options, result.work.kept)
    entry = replace(ensemble.entry, learner=_meta(result, rest).learner)
    [member] = level_above(result.ladder.members, [entry], wiring_of(rest, data), data, ensemble.plan, rest.options)
    member = replace(member, outcomes=tuple(work.run(member.fold_jobs)))
    scores, _ = holdout_scores([member], member.plan, data, result.metric, rest.options.threshold, work)
    return scores.score(ENSEMBLE, result.metric)


class _Combined:
    """Fits a combiner straight on the numbers, and only in the folds where the missing learner matters.

    A job would prepare, hash and store every column for every learner, which takes time in their number squared.
    """

    def __init__(self, result: Result) -> None:
        self._result, self._ensemble = result, result.member(ENSEMBLE)
        self._top = result.declaration.levels()[-1]

    @cached_property
    def _predictions(self) -> Array:
        return np.array([self._result.member(entry.name).predictions for entry in self._top])

    @cached_property
    def _spare(self) -> Array:
        """Folds by learners."""
        template, folds = self._result.ladder.meta.learner.estimator, self._ensemble.plan.splits
        if len({digest(values) for values in self._predictions}) <= 2:
            return np.zeros((len(folds), len(self._top)), dtype=bool)
        return np.array([self._fitted(template, self._predictions, fold).could_do_without() for fold in folds])

    def _fitted(self, template: Combiner, predictions: Array, fold: int) -> Combiner:
        data, rows = self._ensemble.data, self._ensemble.plan.training(fold).listed()
        weights = None if data.weights is None else data.weights[rows]
        with one_thread(), warnings.catch_warnings(action="ignore"):
            return template.fitted_copy(predictions.take(rows, axis=1), data.target.values[rows], weights)

    def score(self, rest: Declaration, missing: int) -> float:
        result, plan = self._result, self._ensemble.plan
        same_aim = result.problem.data.target.n_classes or objective_for(rest.levels()[-1]) == objective_for(self._top)
        spare = self._spare[:, missing] & bool(same_aim)
        if spare.all():
            return result.scores.score(ENSEMBLE, result.metric)
        template, made = _meta(result, rest).learner.estimator, self._ensemble.predictions.copy()
        others = np.delete(self._predictions, missing, axis=0)
        for (fold, copies), unchanged in zip(plan.predicts.items(), spare, strict=True):
            if not unchanged:
                made[copies] = self._fitted(template, others, fold).combined(others[:, copies])
        work = Work(result.work.runtime, rest.options, {})
        scores = scores_on(plan, result.problem.data, result.metric, {ENSEMBLE: made}, result.scores.thresholds, work)
        return scores.score(ENSEMBLE, result.metric)
