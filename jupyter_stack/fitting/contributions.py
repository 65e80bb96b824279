"""What the ensemble loses without each learner. Only what is above that learner is built again."""

import warnings
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from jupyter_stack.data.digest import digest
from jupyter_stack.engine.threads import one_thread
from jupyter_stack.engine.work import Work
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
    rests = {entry.name: declaration.without([entry.name]) for entry in declaration.entries}
    rests = {name: rest for name, rest in rests.items() if not _is_needed(result.member(name).entry, rest)}
    without = dict.fromkeys(declaration.names, np.nan)
    if result.scores.has(ENSEMBLE):
        at_the_top = {name: rests.pop(name) for name in top if name in rests}
        if direct:
            without |= _combined_scores(result, at_the_top)
        else:
            without |= {name: _score(result, rest) for name, rest in at_the_top.items()}
        for name, rest in rests.items():
            without[name] = run(rest, result.work.runtime, result.work.kept).scores.score(ENSEMBLE, metric)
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


def _combined_scores(result: Result, rests: dict[str, Declaration]) -> dict[str, float]:
    """Of a combiner, fitted straight on the numbers: a job would prepare, hash and store every column each time."""
    ensemble, top = result.member(ENSEMBLE), result.declaration.levels()[-1]
    data, plan = ensemble.data, ensemble.plan
    given = np.array([result.member(entry.name).predictions for entry in top])
    # Without a learner, the others may agree on another loss, or be one learner that passes through.
    aim, several = objective_for(top), len({digest(values) for values in given}) > 2
    alike = {name for name, rest in rests.items() if several and objective_for(rest.levels()[-1]) == aim}
    template_without = cache(lambda name: _meta(result, rests[name]).learner.estimator)
    made = {name: ensemble.predictions.copy() for name in rests}
    with one_thread(), warnings.catch_warnings(action="ignore"):
        for fold, copies in plan.predicts.items():
            rows = plan.training(fold).listed()
            old, new = given.take(rows, axis=1), given.take(copies, axis=1)
            labels = data.target.values[rows], None if data.weights is None else data.weights[rows]
            whole = result.ladder.meta.learner.estimator.fitted_copy(old, *labels)
            shortcuts = whole.without_each(old, *labels, new) if alike else [None] * len(top)
            for at, (entry, shortcut) in enumerate(zip(top, shortcuts, strict=True)):
                if entry.name in alike and shortcut is not None:
                    made[entry.name][copies] = shortcut
                elif entry.name in rests:
                    refitted = template_without(entry.name).fitted_copy(np.delete(old, at, axis=0), *labels)
                    made[entry.name][copies] = refitted.combined(np.delete(new, at, axis=0))
    thresholds = dict.fromkeys(made, result.thresholds[ENSEMBLE])
    work = Work(result.work.runtime, result.declaration.options, {})
    scores = scores_on(plan, result.problem.data, result.metric, made, thresholds, work)
    return {name: scores.score(name, result.metric) for name in made}
