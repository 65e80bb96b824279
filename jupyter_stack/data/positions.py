"""Rows' positions that are listed only when they are read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from jupyter_stack.data.digest import digest
from jupyter_stack.data.text import Array


@dataclass(frozen=True, eq=False)
class Positions:
    """Every fold trains on most of the rows, so keeping their lists would take memory in rows times folds."""

    listed: Callable[[], Array]

    @classmethod
    def of(cls, rows: "Array | Positions") -> "Positions":
        return rows if isinstance(rows, Positions) else cls(partial(np.asarray, compact(rows)))

    def where(self, kept: Array) -> "Positions":
        """Those for which `kept`, a mask over all the rows, is true."""
        return Positions(partial(_where, self, kept))

    @cached_property
    def _summary(self) -> tuple[int, str]:
        rows = self.listed()
        return len(rows), digest(rows)

    def __len__(self) -> int:
        return self._summary[0]

    @property
    def digest(self) -> str:
        return self._summary[1]


@dataclass(frozen=True, eq=False)
class _Runs:
    offsets: Array  # of each run's rows from their places in the list
    lengths: Array

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        rows = np.repeat(self.offsets, self.lengths)
        rows += np.arange(len(rows))
        return rows


def compact(rows: Array) -> "Array | _Runs":
    """Positions as runs of consecutive rows, if that is shorter: all but k rows are at most k + 1 runs."""
    if rows.ndim != 1 or rows.dtype != np.intp or not len(rows):
        return rows
    starts = np.append(0, np.flatnonzero(np.diff(rows) != 1) + 1)
    return _Runs(rows[starts] - starts, np.diff(starts, append=len(rows))) if 2 * len(starts) < len(rows) else rows


def _where(positions: Positions, kept: Array) -> Array:
    rows = positions.listed()
    return np.asarray(rows[kept[rows]])
