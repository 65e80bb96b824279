"""Nested cross-validation: the whole stack is built without the rows that it is then scored on."""

import numpy as np

from jupyter_stack.data import folds
from jupyter_stack.data.copies import Copies
from jupyter_stack.data.folds import Split
from jupyter_stack.engine.work import Work
from jupyter_stack.ensemble.scores import Scores
from jupyter_stack.errors import StackError, listing
from jupyter_stack.fitting.levels import climb
from jupyter_stack.fitting.result import Result
from jupyter_stack.fitting.scoring import for_new_rows, holdout_scores, part_to_score, scoring_plan


def checked_folds(count: object) -> int:
    if not isinstance(count, int) or count < 2:
        raise StackError(f"the audit takes 2 or more folds, not {count!r}.")
    return count


def audit(result: Result, count: int, work: Work) -> Scores:
    declaration, data = result.declaration, result.problem.data
    if outside := [entry.name for entry in declaration.entries if entry.learner is None]:
        raise StackError(f"the audit refits every learner, but {listing(outside)} was added as predictions. Drop it.")
    outer = _outer_splits(result, count)
    copies = Copies.of(outer, len(data))
    predictions = {name: np.full(data.target.shape(len(copies)), np.nan) for name in result.ladder.members}
    thresholds = {name: np.full(len(copies), 0.5) for name in predictions}
    for split, predicted in zip(outer, copies.by_fold, strict=True):
        unseen = data.features.take(split.holdout)
        inner = _inner_splits(result, split)
        ladder = climb(declaration, data, inner, split.train, result.metric, work, unseen)
        threshold = declaration.options.threshold
        _, cuts = holdout_scores(ladder.members.values(), scoring_plan(ladder), data, result.metric, threshold, work)
        made = ladder.predict(unseen, work)
        cuts = for_new_rows(cuts, ladder, made, work)
        for name, values in made.items():
            predictions[name][predicted], thresholds[name][predicted] = values, cuts[name]
    scored = np.sort(np.concatenate(copies.by_fold))
    return Scores(
        part_to_score(data, copies.rows[scored], result.metric),
        {name: values[scored] for name, values in predictions.items()},
        {name: values[scored] for name, values in thresholds.items()},
        origins=copies.rows[scored],
    )


def _outer_splits(result: Result, count: int) -> list[Split]:
    data, options, own = result.problem.data, result.declaration.options, result.problem.splits
    if len(own) == 1:
        # Base learners never saw the holdout, and a frozen one may have seen all the rest.
        inside = folds.folds_within(data, own[0].holdout, count, options.seed + 2)
        return [Split(np.union1d(own[0].train, split.train), split.holdout) for split in inside]
    users_own = options.fold_column is not None or not isinstance(options.folds, int | None)
    if users_own and data.groups is None and data.times is None:
        return _merged(own, count, len(data))  # they may keep apart something that only the user knows of
    if options.fold_column is not None:
        count = min(count, len(own))
    # With as many folds as the stack has these are its own, so their fits are already in the cache.
    splits = folds.k_folds(data, count, options.seed, options.assign)
    folds.check_splits(splits, data)
    return splits


def _merged(splits: list[Split], count: int, rows: int) -> list[Split]:
    """At most `count` splits that keep apart all that these do."""
    partial = any(len(one.training) + len(one.holdout) < rows for one in splits)
    repeated = sum(len(one.holdout) for one in splits) > rows
    if len(splits) <= count or partial or repeated:
        return splits[:count]
    held = [folds.held_out(splits[first::count], rows) for first in range(count)]
    return [Split(np.flatnonzero(~one), np.flatnonzero(one)) for one in held]


def _inner_splits(result: Result, outer: Split) -> list[Split]:
    """The stack's own splits without the outer holdout rows, or new ones if too little would be left."""
    data, options, own = result.problem.data, result.declaration.options, result.problem.splits
    inside = np.zeros(len(data), dtype=bool)
    inside[outer.train] = True
    splits = [one for one in folds.restricted(own, inside) if len(one.holdout) and folds.can_learn(data, one.train)]
    if len(own) == 1 or (data.times is None and len(splits) >= 2):
        return splits
    splits = folds.folds_within(data, outer.train, len(own), options.seed)
    folds.check_splits(splits, data)
    return splits
