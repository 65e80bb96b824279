"""Where holdout predictions are kept: a row has a copy for each fold that holds it out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jupyter_stack.data.folds import Split
from jupyter_stack.data.text import Array


@dataclass(frozen=True, eq=False)
class Copies:
    """A row's copies are neighbours, and one that is never held out has one too.

    So unless holdouts overlap, the copies are just the rows.
    """

    rows: Array  # that each is a copy of
    by_fold: Sequence[Array]  # the copies that each fold predicts, in the order of its holdout rows

    @classmethod
    def of(cls, splits: Sequence[Split], rows: int) -> "Copies":
        counts = np.bincount(np.concatenate([split.holdout for split in splits]), minlength=rows).clip(1)
        next_free, by_fold = np.cumsum(counts) - counts, []
        for split in splits:
            by_fold.append(next_free[split.holdout])
            next_free[split.holdout] += 1
        return cls(np.repeat(np.arange(rows), counts), by_fold)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def overlap(self) -> bool:
        return len(self) > int(self.rows[-1]) + 1

    def of_rows(self, rows: Array, among: Array) -> Array:
        """The copies of some rows, out of the sorted copies in `among`."""
        if not self.overlap:
            return rows
        wanted = np.zeros(self.rows[-1] + 1, dtype=bool)
        wanted[rows] = True
        return np.asarray(among[wanted[self.rows[among]]])

    def thinned(self, copies: Array, most: int) -> Array:
        """At most so many of each row's sorted copies. Rows take turns, so that every fold has its part."""
        if not self.overlap:
            return copies
        rows = self.rows[copies]
        counts = np.bincount(rows)
        turns = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
        return np.asarray(copies[(turns + rows) % counts[rows] < most])

    def mean(self, values: Array) -> Array:
        """Of each row's copies that have a value; NaN if none has."""
        if not self.overlap:
            return values
        firsts = np.flatnonzero(np.diff(self.rows, prepend=-1))
        counts = np.add.reduceat(~np.isnan(values), firsts, dtype=float)
        return np.asarray(np.add.reduceat(np.nan_to_num(values), firsts) / np.where(counts, counts, np.nan))
