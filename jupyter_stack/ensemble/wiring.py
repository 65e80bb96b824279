"""What each learner and the metalearner are given, for training rows and new rows alike."""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from jupyter_stack.data.columns import Column
from jupyter_stack.data.table import Table
from jupyter_stack.data.target import Target
from jupyter_stack.data.text import Array
from jupyter_stack.ensemble.scores import ENSEMBLE
from jupyter_stack.errors import StackError


@dataclass(frozen=True)
class Wiring:
    """Learners' names by level, ending with a level that is just the ensemble."""

    levels: tuple[tuple[str, ...], ...]
    use: Mapping[str, tuple[Hashable, ...]]
    passthrough: tuple[Hashable, ...] | None  # empty for every column
    target: Target  # without rows

    def column_names(self, name: str) -> list[str]:
        return [f"{name}/{label}" for label in self.target.labels] if self.target.n_classes > 2 else [name]

    def inputs(self, level: int, features: Table, predictions: Mapping[str, Array]) -> dict[str, Table]:
        """The table for each learner of a level, counted from 0."""
        table, own = features, {}
        if level:
            own = {name: self._columns(name, predictions[name]) for name in self.levels[level - 1]}
            raw = Table((), features.index)
            if self.passthrough is not None:
                raw = features.select(self.passthrough, "for --passthrough") if self.passthrough else features
            columns = (*(column for columns in own.values() for column in columns), *raw.columns)
            table = Table(columns, features.index, "predictions", raw.matrix)
            if clash := next((name for name in raw.names if name in own), None):
                raise StackError(f"{clash!r} names both a learner and a --passthrough column. Rename the learner.")
        return {name: self._chosen(name, table, own) for name in self.levels[level]}

    def _columns(self, name: str, values: Array) -> list[Column]:
        parts = np.ascontiguousarray(values.T) if values.ndim == 2 else [values]
        return [Column(label, "number", part) for label, part in zip(self.column_names(name), parts, strict=True)]

    def _chosen(self, name: str, table: Table, own: Mapping[str, list[Column]]) -> Table:
        if name not in self.use:
            return table
        where = f"for the --use of {name!r}"
        chosen = [one for word in self.use[name] for one in own.get(str(word)) or table.select([word], where).columns]
        return replace(table, columns=tuple(dict.fromkeys(chosen)), matrix=None)

    def needed(self, wanted: Collection[str], ignored: Collection[str]) -> set[str]:
        """The wanted learners, and those that they read. The metalearner doesn't read the `ignored`."""
        needed = set(wanted)
        for below, level in zip(self.levels[-2::-1], self.levels[:0:-1], strict=True):
            if needed.intersection(level):
                needed.update(name for name in below if level != (ENSEMBLE,) or name not in ignored)
        return needed

    def forward(
        self,
        features: Table,
        needed: Collection[str],
        predict: Callable[[dict[str, Table]], dict[str, Array]],
    ) -> dict[str, Array]:
        """Predictions for new rows, a level at a time. `predict` answers for learners and their tables."""
        predictions: dict[str, Array] = {}
        unread = np.full(self.target.shape(len(features)), 1 / self.target.width)
        for level, names in enumerate(self.levels):
            if any(name in needed for name in names):
                below = {name: predictions.get(name, unread) for name in self.levels[level - 1]}
                tables = self.inputs(level, features, below)
                predictions |= predict({name: table for name, table in tables.items() if name in needed})
        return predictions
