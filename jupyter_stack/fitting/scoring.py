"""Which predictions a stack is scored on, and at which thresholds."""

from collections.abc import Collection, Mapping
from functools import partial

import numpy as np

from jupyter_stack.data.dataset import Dataset
from jupyter_stack.data.digest import digest
from jupyter_stack.data.text import Array
from jupyter_stack.engine.job import Facts, Fit, Job
from jupyter_stack.engine.work import Work
from jupyter_stack.ensemble.metrics import Metric, Threshold
from jupyter_stack.ensemble.scorers import best_threshold, identity
from jupyter_stack.ensemble.scores import ENSEMBLE, Scores
from jupyter_stack.fitting.levels import Ladder, Trained
from jupyter_stack.fitting.plans import Plan


def scoring_plan(ladder: Ladder) -> Plan:
    """That of the highest level with holdout predictions. Everything is scored on the copies that it predicts."""
    plan = ladder.members[ENSEMBLE].plan
    return plan if plan.splits or plan.below is None else plan.below


def holdout_scores(
    members: Collection[Trained], plan: Plan, data: Dataset, metric: Metric, threshold: float | str | None, work: Work
) -> tuple[Scores, dict[str, float]]:
    """Everyone's scores on the copies that the plan predicts, and the threshold that each applies to new rows."""
    final = {member.entry.name: fixed_threshold(threshold) for member in members}
    thresholds: dict[str, Threshold] = dict(final)
    for member in members if threshold == "best" else ():
        by_copy, final[member.entry.name] = _tuned_threshold(member, plan, data, metric, work)
        thresholds[member.entry.name] = by_copy[plan.predicted]
    for name, decider in deciders(members).items() if threshold is None else ():
        by_copy = np.full(len(plan.copies), 0.5)
        for some, facts in zip(decider.plan.predicts.values(), decider.facts, strict=True):
            by_copy[some] = _own(facts)
        thresholds[name], final[name] = by_copy[plan.predicted], float(np.median(list(map(_own, decider.facts))))
    predictions = {member.entry.name: member.predictions for member in members}
    return scores_on(plan, data, metric, predictions, thresholds, work), final


def deciders(members: Collection[Trained]) -> dict[str, Trained]:
    """The members that have thresholds of their own; and the ensemble, if it only passes such a member on."""
    found = {one.entry.name: one for one in members if any(facts.threshold is not None for facts in one.facts)}
    for ensemble in (member for member in members if member.entry.name == ENSEMBLE):
        top, scored = [one for one in members if one.entry.level == ensemble.entry.level - 1], ensemble.plan.predicted
        is_lone = len(top) == 1 and top[0].entry.name in found
        if is_lone and np.allclose(ensemble.predictions[scored], top[0].predictions[scored], rtol=0, atol=1e-9):
            found[ENSEMBLE] = top[0]
    return found


def for_new_rows(
    thresholds: Mapping[str, float], ladder: Ladder, names: Collection[str], work: Work
) -> dict[str, float]:
    """With these members' own thresholds as the models that predict have them: a refit tunes its own."""
    found = dict(thresholds)
    for name, decider in deciders(ladder.members.values()).items() if work.options.threshold is None else ():
        if name in names:
            jobs = [Job(fit, fit.rows[:1]) for fit in ladder.predicting_fits(decider.entry.name)]
            found[name] = float(np.median([_own(outcome.facts) for outcome in work.run(jobs)]))
    return found


def _own(facts: Facts) -> float:
    return 0.5 if facts.threshold is None else facts.threshold


def scores_on(
    plan: Plan,
    data: Dataset,
    metric: Metric,
    predictions: Mapping[str, Array],
    thresholds: Mapping[str, Threshold],
    work: Work,
) -> Scores:
    """From predictions for every copy."""
    scored = slice(None) if len(plan.predicted) == len(plan.copies) else plan.predicted
    rows = plan.copies.rows[scored]
    if plan.copies.overlap or len(rows) < len(data):
        data = part_to_score(data, rows, metric)
    return Scores(data, {name: values[scored] for name, values in predictions.items()}, thresholds, work.remember, rows)


def part_to_score(data: Dataset, rows: Array, metric: Metric) -> Dataset:
    """Only a scorer can read the features."""
    return (data if metric.task is None else data.bare()).take(rows)


def fixed_threshold(option: float | str | None) -> float:
    return 0.5 if option is None or option == "best" else float(option)


def _tuned_threshold(member: Trained, plan: Plan, data: Dataset, metric: Metric, work: Work) -> tuple[Array, float]:
    """Each scored copy's threshold, tuned on its fold's training rows; and the one tuned on all rows."""
    copies, known = plan.copies, member.plan.predicted

    def cut(some: Array, predictions: Array) -> float:
        rows = copies.rows[some]
        key = ("threshold", digest(data.digest, data.target.positive, rows, predictions), identity(metric))
        tune = lambda: best_threshold(metric, part_to_score(data, rows, metric), predictions)  # noqa: E731
        return work.remember(key, tune) if len(rows) else 0.5

    def from_holdout(some: Array) -> float:
        some = some[~np.isnan(member.predictions[some])]
        return cut(some, member.predictions[some])

    def from_training(fit: Fit) -> float:
        # Into a memory of its own, or every fold's predictions for most of the rows would be kept.
        [outcome] = Work(work.runtime, work.options, work.kept).run([Job(fit, fit.rows)])
        return cut(fit.rows, data.target.reduced(np.asarray(outcome.output)))

    if member.entry.name == ENSEMBLE:
        # The metalearner's own predictions for its training rows: its holdout ones have seen the scored fold.
        plan, made = member.plan, digest(member.predictions)
        *cuts, final = (
            work.remember(("threshold", fit.key, made, data.digest, identity(metric)), partial(from_training, fit))
            for fit in (*member.fold_fits(), member.refit())
        )
    else:
        cuts = [from_holdout(copies.of_rows(split.train, known)) for split in plan.splits.values()]
        final = from_holdout(known)
    by_copy = np.zeros(len(copies))
    for some, value in zip(plan.predicts.values(), cuts, strict=True):
        by_copy[some] = value
    return by_copy, final
