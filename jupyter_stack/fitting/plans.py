"""Which rows each level is fitted on, and which it predicts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jupyter_stack.data.copies import Copies
from jupyter_stack.data.dataset import Dataset
from jupyter_stack.data.folds import Split, can_learn, folds_within, held_out, restricted
from jupyter_stack.data.positions import Positions
from jupyter_stack.data.text import Array
from jupyter_stack.errors import StackError
from jupyter_stack.options import DEFAULT_FOLDS, Options

_MOST_COPIES = 10  # more would add time and next to no knowledge


@dataclass(frozen=True, eq=False)
class Plan:
    """One level's. Its splits are of rows, so all the copies of a row are always on one side."""

    splits: Mapping[int, Split]  # by fold
    rows: Array  # all that it may be trained on
    copies: Copies
    predicts: Mapping[int, Array]  # the copies, by fold
    below: "Plan | None" = None
    # A second copy of a row would lie across a learner's inner splits, and count as the row's neighbour.
    copies_a_row: int = 1

    def with_every_copy(self) -> "Plan":
        return replace(self, copies_a_row=_MOST_COPIES)

    @cached_property
    def given(self) -> Array | None:
        """The copies that it learns from; None for level one, which learns from rows."""
        return None if self.below is None else self.copies.thinned(self.below.predicted, self.copies_a_row)

    @cached_property
    def predicted(self) -> Array:
        """The copies that get a holdout prediction, in order."""
        covered = np.zeros(len(self.copies), dtype=bool)
        for copies in self.predicts.values():
            covered[copies] = True
        return np.flatnonzero(covered)

    def training(self, fold: int | None) -> Positions:
        """In the level's own data: what a fold's model is fitted on or, for None, the refit."""
        rows = self._all_rows if fold is None else self.splits[fold].training
        if (given := self.given) is None or not self.copies.overlap:
            return rows
        return Positions(lambda: self.copies.of_rows(rows.listed(), given))

    def holdout(self, fold: int) -> Array:
        """In the level's own data."""
        return self.splits[fold].holdout if self.below is None else self.predicts[fold]

    @cached_property
    def _all_rows(self) -> Positions:
        return Positions.of(self.rows)


def plan_levels(data: Dataset, splits: Sequence[Split], rows: Array, levels: int, options: Options) -> list[Plan]:
    """The plan of each level, and of the metalearner.

    Nothing is scored on rows that it was fitted on: on each fold, a level is fitted on those of the
    fold's training rows that the level below has holdout predictions for.
    """
    copies = Copies.of(splits, len(data))
    plans = [Plan(dict(enumerate(splits)), rows, copies, dict(enumerate(copies.by_fold)))]
    for level in range(2, levels + 2):
        is_meta, below = level > levels, plans[-1]
        folds, predicts = below.splits, below.predicts
        covered = held_out(folds.values(), len(data))
        rows = np.flatnonzero(covered)
        if is_meta and options.meta_folds == 0:
            return [*plans, Plan({}, rows, copies, {}, below)]
        if (is_meta and options.meta_folds) or (level == 2 and len(folds) == 1):
            count = (is_meta and options.meta_folds) or DEFAULT_FOLDS
            folds = dict(enumerate(folds_within(data, rows, count, options.seed + 1)))
            predicts = {fold: copies.of_rows(one.holdout, below.predicted) for fold, one in folds.items()}
        narrowed = dict(zip(folds, restricted(folds.values(), covered), strict=True))
        folds = {fold: one for fold, one in narrowed.items() if len(one.holdout) and can_learn(data, one.train)}
        if not folds:
            what = "the metalearner" if is_meta else f"level {level}"
            raise StackError(
                f"no fold is left to score {what} on: it needs training rows that have holdout predictions, and "
                "under time folds each level uses up the earliest fold. Use more folds, or fewer levels"
                f"{', or --meta-folds 0' * is_meta}."
            )
        plans.append(Plan(folds, rows, copies, {fold: predicts[fold] for fold in folds}, below))
    return plans
