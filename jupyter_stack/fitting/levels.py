"""Fitting a stack, a level at a time. The metalearner is the last level, and follows the same rule."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from jupyter_stack.data.dataset import Dataset
from jupyter_stack.data.folds import Split, held_out
from jupyter_stack.data.table import Table
from jupyter_stack.data.text import Array
from jupyter_stack.engine.job import REFIT, Facts, Fit, Job, Outcome
from jupyter_stack.engine.progress import Standings
from jupyter_stack.engine.work import Work
from jupyter_stack.ensemble.metrics import Metric
from jupyter_stack.ensemble.scores import ENSEMBLE
from jupyter_stack.ensemble.wiring import Wiring
from jupyter_stack.errors import StackError, counted
from jupyter_stack.fitting.declaration import Declaration, Entry
from jupyter_stack.fitting.meta import Meta, choose_meta
from jupyter_stack.fitting.plans import Plan, plan_levels
from jupyter_stack.learners.stopping import median_choice
from jupyter_stack.options import Options

MAX_LEVEL_ONE_CELLS = 500_000_000


@dataclass(frozen=True, eq=False)
class Trained:
    """A member with its inputs, its splits and, once they have been fitted, their outcomes."""

    entry: Entry
    data: Dataset  # above level one, with a row for each copy
    plan: Plan
    seed: int
    outcomes: tuple[Outcome, ...] = ()

    def _fit(self, fold: int | None, choice: Mapping[str, float] | None = None) -> Fit:
        place = REFIT if fold is None else f"fold {fold}"
        entry, is_meta = self.entry, self.entry.name == ENSEMBLE
        if entry.learner is None:
            raise StackError(f"{entry.name!r} is predictions that were made elsewhere, so it has no model here.")
        if entry.learner.frozen and not is_meta and len(self.plan.splits) == 1:
            [fold] = self.plan.splits  # a trained model needs no refit
        label = "the metalearner" if is_meta else entry.label
        rows = self.plan.training(fold)
        return Fit(entry.name, label, place, entry.learner, self.data, rows, self.seed, choice, is_meta)

    def fold_fits(self) -> list[Fit]:
        return [self._fit(fold) for fold in self.plan.splits]

    @cached_property
    def fold_jobs(self) -> list[Job]:
        """The jobs that give its holdout predictions; none if those were made elsewhere."""
        folds = self.plan.splits if self.entry.learner else ()
        return [Job(self._fit(fold), self.plan.holdout(fold)) for fold in folds]

    def finished_in(self, work: Work) -> "Trained | None":
        """With its outcomes, if every fold has been fitted."""
        if not all(job.key in work.kept for job in self.fold_jobs):
            return None
        return replace(self, outcomes=tuple(work.kept[job.key] for job in self.fold_jobs))

    @property
    def refit_waits(self) -> bool:
        """Whether the refit needs the rounds that the folds chose."""
        return bool(self.entry.learner and self.entry.learner.stops_early)

    def refit(self) -> Fit:
        choices = [outcome.facts.choice for outcome in self.outcomes if outcome.facts.choice]
        fit = self._fit(None, median_choice(choices) if choices else None)
        timed = zip(self.facts, self.plan.splits.values(), strict=False)
        paces = [facts.seconds / len(split.training) for facts, split in timed]
        return replace(fit, expected=float(np.median(paces)) * len(self.plan.rows)) if paces else fit

    @property
    def facts(self) -> list[Facts]:
        return [outcome.facts for outcome in self.outcomes]

    @cached_property
    def predictions(self) -> Array:
        """For each copy of a row, one model's holdout prediction, or NaN.

        The mean of a row's copies would be a bag of models, which does better than the one that predicts new rows.
        """
        plan, target = self.plan, self.data.target
        values = np.full(target.shape(len(plan.copies)), np.nan)
        if self.entry.holdout is not None:
            values[plan.predicted] = self.entry.holdout[plan.copies.rows[plan.predicted]]
        for copies, outcome in zip(plan.predicts.values(), self.outcomes, strict=False):
            values[copies] = target.reduced(np.asarray(outcome.output))
        return values


@dataclass(frozen=True, eq=False)
class Ladder:
    """Every member of a stack, fitted on its folds."""

    wiring: Wiring
    members: Mapping[str, Trained]  # with the ensemble last
    meta: Meta
    meta_facts: Facts  # of the metalearner that predicts new rows
    predict_with: str

    @property
    def learners(self) -> list[str]:
        return [name for name in self.members if name != ENSEMBLE]

    def weights(self, facts: Facts) -> dict[str, float]:
        """A metalearner's importances, summed over each learner's columns."""
        assert facts.importances is not None
        top = self.wiring.levels[-2]
        width = self.wiring.target.width
        sums = facts.importances[1][: len(top) * width].reshape(len(top), width).sum(axis=1)
        return dict(zip(top, sums.tolist(), strict=True))

    @property
    def ignored(self) -> set[str]:
        weights = self.weights(self.meta_facts)
        return {name for name in weights if self.meta.is_combiner and weights[name] == 0}

    def predicting_fits(self, name: str) -> list[Fit]:
        member = self.members[name]
        return member.fold_fits() if self.predict_with == "folds" and name != ENSEMBLE else [member.refit()]

    def predict(self, features: Table, work: Work) -> dict[str, Array]:
        """Every member's predictions for new rows, through the cache. Those that can't be made are left out."""
        absent = {name for name, member in self.members.items() if member.entry.learner is None}
        wanted = [name for name in self.members if not self.wiring.needed([name], self.ignored) & absent]

        def ask(tables: dict[str, Table]) -> dict[str, Array]:
            jobs = [Job(fit, table) for name, table in tables.items() for fit in self.predicting_fits(name)]
            outputs: dict[str, list[Array]] = {name: [] for name in tables}
            for job, outcome in zip(jobs, work.run(jobs), strict=True):
                outputs[job.fit.name].append(np.asarray(outcome.output))
            return {name: self.wiring.target.reduced(np.mean(some, axis=0)) for name, some in outputs.items()}

        return self.wiring.forward(features, wanted, ask)


def climb(
    declaration: Declaration,
    data: Dataset,
    splits: Sequence[Split],
    rows: Array,
    metric: Metric,
    work: Work,
    new_rows: Table | None = None,
    scoreboard: Callable[[Iterable[Trained], Plan], Standings] | None = None,
) -> Ladder:
    """Fit every level on splits of `rows`. The refits for `new_rows` share the first level's batch."""
    options, levels = declaration.options, declaration.levels()
    predict_with = options.predict_with or ("refit" if options.blend is None else "folds")
    _check(declaration, data, splits, predict_with)
    wiring = wiring_of(declaration, data)
    *plans, last = plan_levels(data, splits, rows, len(levels), options)
    meta = choose_meta(options, levels[-1], data, last, metric)
    last = last.with_every_copy() if meta.takes_copies else last
    _rehearse(wiring, data)
    members: dict[str, Trained] = {}
    started: list[Trained] = []
    standings = partial(scoreboard, started, last if last.splits else plans[-1]) if scoreboard else None
    for level, entries in enumerate([*levels, [Entry(ENSEMBLE, meta.learner, len(levels) + 1)]]):
        pending = level_above(members, entries, wiring, data, [*plans, last][level], options)
        early = wiring.inputs(0, new_rows, {}) if new_rows and not level and predict_with == "refit" else {}
        started += [member for member in pending if member.entry.name != ENSEMBLE]
        members |= _fit_level(pending, early, work, standings)
    final = members[ENSEMBLE]
    [outcome] = work.run([Job(final.refit(), last.rows[:1])])
    return Ladder(wiring, members, meta, outcome.facts, predict_with)


def wiring_of(declaration: Declaration, data: Dataset) -> Wiring:
    names = (*(tuple(entry.name for entry in level) for level in declaration.levels()), (ENSEMBLE,))
    use = {entry.name: entry.use for entry in declaration.entries if entry.use}
    return Wiring(names, use, declaration.options.passthrough, data.target.without_rows())


def level_above(
    members: Mapping[str, Trained], entries: list[Entry], wiring: Wiring, data: Dataset, plan: Plan, options: Options
) -> list[Trained]:
    """The entries of one level with their inputs, which come from the members below. Nothing is fitted."""
    level = entries[0].level - 1
    if level and plan.copies.overlap:
        if options.passthrough is None:
            data = replace(data, features=Table((), data.features.index))
        data = data.take(plan.copies.rows)
    below = {name: members[name].predictions for name in (wiring.levels[level - 1] if level else ())}
    tables = wiring.inputs(level, data.features, below)
    datasets = {table: replace(data, features=table) for table in tables.values()}
    return [Trained(entry, datasets[tables[entry.name]], plan, options.seed) for entry in entries]


def _fit_level(
    pending: list[Trained], new_rows: Mapping[str, Table], work: Work, standings: Callable[[], Standings] | None
) -> dict[str, Trained]:
    jobs, refits = [], []
    for member in (member for member in pending if member.entry.learner):
        jobs += member.fold_jobs
        if member.entry.name == ENSEMBLE and not member.refit_waits:
            refits.append(Job(member.refit(), member.plan.rows[:1]))
        elif member.entry.name in new_rows and not member.refit_waits:
            refits.append(Job(member.refit(), new_rows[member.entry.name]))
    outcomes = iter(work.run(jobs + refits, standings))
    return {
        member.entry.name: replace(member, outcomes=tuple(next(outcomes) for _ in member.fold_jobs))
        for member in pending
    }


def _check(declaration: Declaration, data: Dataset, splits: Collection[Split], predict_with: str) -> None:
    width, rows = data.target.width, max(len(data), sum(len(split.holdout) for split in splits))
    if (cells := rows * len(declaration.entries) * width) > MAX_LEVEL_ONE_CELLS:
        raise StackError(
            f"the level-one frame would hold {cells:,} numbers ({counted(rows, 'row')}, "
            f"{counted(len(declaration.entries), 'learner')}, {counted(width, 'column')} each), and the limit is "
            f"{MAX_LEVEL_ONE_CELLS:,}. Use fewer rows, learners or classes."
        )
    if predict_with == "folds" and data.times is not None and len(splits) > 1:
        raise StackError(
            "--predict-with folds would average models that have not seen the latest rows, as these folds "
            "run forward in time. Use --predict-with refit."
        )
    for entry in declaration.entries:
        if entry.learner and entry.learner.frozen and (len(splits) > 1 or entry.level > 1):
            raise StackError(
                f"{entry.label} holds a FrozenEstimator, which may have been trained on the rows that "
                "cross-validation would score it on. Use --blend with rows that it never saw, or unfreeze it."
            )
        if entry.holdout is not None and (
            entry.made_for != rows_digest(data) or np.isnan(entry.holdout[held_out(splits, len(data))]).any()
        ):
            raise StackError(
                f"the predictions of {entry.name!r} don't cover these holdout rows, or were made for another "
                f"target, groups or times. Drop {entry.name!r}, and add predictions for these."
            )


def rows_digest(data: Dataset) -> str:
    return replace(data.bare(), weights=None).digest + str(data.target.positive)


def _rehearse(wiring: Wiring, data: Dataset) -> None:
    """Send no rows through the levels, which finds a misspelt column before any fit."""
    everyone = [name for level in wiring.levels for name in level]
    wiring.forward(data.features.take(slice(0)), everyone, lambda tables: {})
