"""What is asked of the runtime, and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from jupyter_stack.data.dataset import Dataset
from jupyter_stack.data.digest import digest
from jupyter_stack.data.positions import Positions
from jupyter_stack.data.table import Table
from jupyter_stack.data.text import Array
from jupyter_stack.engine.learner import Learner
from jupyter_stack.learners.cost import guess_seconds

REFIT = "the refit"


@dataclass(frozen=True, eq=False)
class Fit:
    """A learner on one set of rows."""

    name: str
    label: str  # the learner, as a message names it
    place: str  # "fold 2", or REFIT
    learner: Learner
    data: Dataset
    positions: Positions
    seed: int
    choice: Mapping[str, Any] | None = None  # rounds that replace early stopping
    is_meta: bool = False  # then its inputs' importances are measured too
    expected: float | None = None  # seconds, if its other fits have been timed

    @property
    def rows(self) -> Array:
        return self.positions.listed()

    @cached_property
    def key(self) -> str:
        learner, table = self.learner, self.data.features
        # Above level one the columns are named for learners, and a learner's name must not cause a refit.
        names = table.names if learner.reads_names or table.form != "predictions" else None
        index = table.index_digest if learner.reads_names else None
        positive = self.data.target.positive if learner.reads_positive else None
        inputs = (self.data.digest, names, index, positive)
        return digest(learner.digest, *inputs, self.positions.digest, self.seed, self.choice, self.is_meta)

    @cached_property
    def guess(self) -> float:
        if self.expected:
            return self.expected
        table = self.data.features
        cells = table.matrix.nnz // len(table) if table.matrix is not None else 0
        width = cells + sum(min(len(c.levels.values), 8) if c.levels else 1 for c in table.columns)
        return guess_seconds(self.learner.estimator, len(self.positions), width, self.data.target.n_classes)


@dataclass(frozen=True, eq=False)
class Job:
    """A fit, and what is wanted of it: its output for rows of its own data or of a table, or else the model."""

    fit: Fit
    ask: Array | Table | None

    @cached_property
    def key(self) -> str:
        if isinstance(self.ask, Table):
            index = self.ask.index_digest if self.fit.learner.reads_names else None
            return digest(self.fit.key, self.ask.digest, index)
        return self.fit.key if self.ask is None else digest(self.fit.key, self.ask)


@dataclass(frozen=True)
class Facts:
    """What is known of a fit without loading its model."""

    seconds: float
    warnings: tuple[str, ...] = ()
    choice: Mapping[str, Any] = field(default_factory=dict)
    importances: tuple[str, Array] | None = None  # what they are, and one for each input column
    threshold: float | None = None  # the learner's own
    reads: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Outcome:
    facts: Facts
    output: Array | None = None
    model: Any = None  # a `Member`, or its pickle on the way from a worker
    fitted: bool = False  # rather than found in the cache
    stored: int = 0  # bytes


@dataclass(frozen=True)
class Failure:
    message: str
    # The user's own frames: function, its first line, the line at fault.
    frames: tuple[tuple[str, int, int], ...] = ()


CRASH = Failure(
    "its process died. That is a crash in native code (a segfault), or the system ran out of memory; "
    "for the latter, make it smaller or run fewer fits at once with --jobs."
)
