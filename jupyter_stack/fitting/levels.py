"""Fitting a stack, a level at a time. The metalearner is the last level, and follows the same rule."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from jupyter_stack.data.dataset import Dataset
from jupyter_stack.data.folds import Split, can_learn, folds_within, held_out, restricted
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
from jupyter_stack.learners.stopping import median_choice
from jupyter_stack.options import DEFAULT_FOLDS, Options

MAX_LEVEL_ONE_CELLS = 500_000_000


@dataclass(frozen=True, eq=False)
class Trained:
    """A member with its inputs, its splits and, once they have been fitted, their outcomes."""

    entry: Entry
    data: Dataset
    splits: Mapping[int, Split]  # by fold
    rows: Array  # all that it may be trained on
    seed: int
    outcomes: tuple[Outcome, ...] = ()

    def _fit(self, place: str, rows: Array, choice: Mapping[str, float] | None = None) -> Fit:
        entry, is_meta = self.entry, self.entry.name == ENSEMBLE
        if entry.learner is None:
            raise StackError(f"{entry.name!r} is predictions that were made elsewhere, so it has no model here.")
        if entry.learner.frozen and not is_meta and len(self.splits) == 1:
            rows = next(iter(self.splits.values())).train  # a trained model needs no refit
        label = "the metalearner" if is_meta else entry.label
        return Fit(entry.name, label, place, entry.learner, self.data, rows, self.seed, choice, is_meta)

    def fold_fits(self) -> list[Fit]:
        return [self._fit(f"fold {fold}", split.train) for fold, split in self.splits.items()]

    @cached_property
    def fold_jobs(self) -> list[Job]:
        """The jobs that give its holdout predictions; none if those were made elsewhere."""
        fits = self.fold_fits() if self.entry.learner else []
        return [Job(fit, split.holdout) for fit, split in zip(fits, self.splits.values(), strict=False)]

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
        fit = self._fit(REFIT, self.rows, median_choice(choices) if choices else None)
        timed = zip(self.facts, self.splits.values(), strict=False)
        paces = [facts.seconds / len(split.train) for facts, split in timed]
        return replace(fit, expected=float(np.median(paces)) * len(self.rows)) if paces else fit

    @property
    def facts(self) -> list[Facts]:
        return [outcome.facts for outcome in self.outcomes]

    def fold_predictions(self, fold: int) -> Array:
        """For that fold's holdout rows."""
        if self.entry.holdout is not None:
            return self.entry.holdout[self.splits[fold].holdout]
        output = self.outcomes[list(self.splits).index(fold)].output
        assert output is not None
        return self.data.target.reduced(output)

    @cached_property
    def pooled(self) -> Array:
        """Holdout predictions in row order: the mean if a row was held out twice, NaN if never."""
        total = np.zeros(self.data.target.shape(len(self.data)))
        times = np.zeros(len(self.data))
        for fold, split in self.splits.items():
            total[split.holdout] += self.fold_predictions(fold)
            times[split.holdout] += 1
        times[times == 0] = np.nan
        return np.asarray((total.T / times).T)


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
    scoreboard: Callable[[Iterable[Trained], Mapping[int, Split]], Standings] | None = None,
) -> Ladder:
    """Fit every level on splits of `rows`. The refits for `new_rows` share the first level's batch."""
    options, levels = declaration.options, declaration.levels()
    predict_with = options.predict_with or ("refit" if options.blend is None else "folds")
    _check(declaration, data, splits, predict_with)
    names = (*(tuple(entry.name for entry in level) for level in levels), (ENSEMBLE,))
    use = {entry.name: entry.use for entry in declaration.entries if entry.use}
    wiring = Wiring(names, use, options.passthrough, data.target.without_rows())
    plans = _plan(data, dict(enumerate(splits)), rows, len(levels), options)
    meta = choose_meta(options, levels[-1], data, len(plans[-1][1]), metric)
    _rehearse(wiring, data)
    members: dict[str, Trained] = {}
    started: list[Trained] = []
    standings = partial(scoreboard, started, plans[-1][0] or plans[-2][0]) if scoreboard else None
    for level, entries in enumerate([*levels, [Entry(ENSEMBLE, meta.learner, len(levels) + 1)]]):
        below = {name: members[name].pooled for name in (names[level - 1] if level else ())}
        tables = wiring.inputs(level, data.features, below)
        datasets = {table: replace(data, features=table) for table in tables.values()}
        pending = [Trained(entry, datasets[tables[entry.name]], *plans[level], options.seed) for entry in entries]
        early = wiring.inputs(0, new_rows, {}) if new_rows and not level and predict_with == "refit" else {}
        started += [member for member in pending if member.entry.name != ENSEMBLE]
        members |= _fit_level(pending, early, work, standings)
    final = members[ENSEMBLE]
    [outcome] = work.run([Job(final.refit(), final.rows[:1])])
    return Ladder(wiring, members, meta, outcome.facts, predict_with)


def _fit_level(
    pending: list[Trained], new_rows: Mapping[str, Table], work: Work, standings: Callable[[], Standings] | None
) -> dict[str, Trained]:
    jobs, refits = [], []
    for member in (member for member in pending if member.entry.learner):
        jobs += member.fold_jobs
        if member.entry.name == ENSEMBLE and not member.refit_waits:
            refits.append(Job(member.refit(), member.rows[:1]))
        elif member.entry.name in new_rows and not member.refit_waits:
            refits.append(Job(member.refit(), new_rows[member.entry.name]))
    outcomes = iter(work.run(jobs + refits, standings))
    return {
        member.entry.name: replace(member, outcomes=tuple(next(outcomes) for _ in member.fold_jobs))
        for member in pending
    }


def _plan(
    data: Dataset, splits: dict[int, Split], rows: Array, levels: int, options: Options
) -> list[tuple[dict[int, Split], Array]]:
    """The splits and rows of each level, and of the metalearner.

    Nothing is scored on rows that it was fitted on: on each fold, a level is fitted on those of the
    fold's training rows that the level below has holdout predictions for.
    """
    plans = [(splits, rows)]
    for level in range(2, levels + 2):
        is_meta = level > levels
        covered = held_out(splits.values(), len(data))
        rows = np.flatnonzero(covered)
        if is_meta and options.meta_folds == 0:
            return [*plans, ({}, rows)]
        if (is_meta and options.meta_folds) or (level == 2 and len(splits) == 1):
            count = (is_meta and options.meta_folds) or DEFAULT_FOLDS
            splits = dict(enumerate(folds_within(data, rows, count, options.seed + 1)))
        narrowed = dict(zip(splits, restricted(splits.values(), covered), strict=True))
        splits = {fold: one for fold, one in narrowed.items() if len(one.holdout) and can_learn(data, one.train)}
        if not splits:
            what = "the metalearner" if is_meta else f"level {level}"
            raise StackError(
                f"no fold is left to score {what} on: it needs training rows that have holdout predictions, and "
                "under time folds each level uses up the earliest fold. Use more folds, or fewer levels"
                f"{', or --meta-folds 0' * is_meta}."
            )
        plans.append((splits, rows))
    return plans


def _check(declaration: Declaration, data: Dataset, splits: Collection[Split], predict_with: str) -> None:
    width = data.target.width
    if (cells := len(data) * len(declaration.entries) * width) > MAX_LEVEL_ONE_CELLS:
        raise StackError(
            f"the level-one frame would hold {cells:,} numbers ({counted(len(data), 'row')}, "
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
