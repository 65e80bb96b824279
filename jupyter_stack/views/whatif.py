"""A change that is tried on a result without making it: no base learner is fitted, and the stack is left alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from jupyter_stack.ensemble.metalearners import METALEARNERS
from jupyter_stack.ensemble.metrics import applicable
from jupyter_stack.errors import StackError
from jupyter_stack.fitting.result import Result
from jupyter_stack.fitting.run import run
from jupyter_stack.options import flag, quoted
from jupyter_stack.views.summary import addressed


@dataclass(frozen=True)
class WhatIf:
    left_out: tuple[str, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)

    def lines(self, name: str) -> list[str]:
        """What to run to make the change. Options go first, as a drop could leave fixed weights with nothing."""
        lines = []
        if self.options:
            words = (f"{flag(option)} {quoted(value)}" for option, value in self.options.items())
            lines.append(addressed(f"%stack set {' '.join(words)}", name))
        if not all(learner.isprintable() for learner in self.left_out):  # a magic's line can't hold a line break
            lines.append(f"{name}.drop({', '.join(map(repr, self.left_out))})")
        elif self.left_out:
            lines.append(addressed(f"%stack drop {' '.join(map(quoted, self.left_out))}", name))
        return lines

    def tried_on(self, result: Result, last: Result) -> Result:
        """`last` is the previous what-if's result, whose scores needn't be worked out again."""
        if not self.left_out and not self.options:
            return result
        if set(self.left_out) >= set(optional_learners(result)):
            raise StackError("the metalearner needs at least one learner. Switch one back on.")
        declaration = result.declaration.with_options(self.options).without(self.left_out)
        # The watchers draw progress into whichever cell is running, which has nothing to do with this.
        runtime = replace(result.work.runtime, watchers=[])
        return run(declaration, runtime, last.work.kept | result.work.kept)


def optional_learners(result: Result) -> tuple[str, ...]:
    """The top level's. Without one of a lower level, those above it would have to be fitted again."""
    return result.ladder.wiring.levels[-2]


def metalearners_for(result: Result) -> list[str]:
    classifies = result.problem.data.target.n_classes > 0
    needs_columns = result.declaration.options.passthrough is not None and len(result.ladder.wiring.levels) == 2
    return [
        name
        for name, one in METALEARNERS.items()
        if (classifies or not one.classifies_only) and (one.takes_columns or not needs_columns)
    ]


def metrics_for(result: Result) -> list[str]:
    return [metric.name for metric in applicable(result.problem.data)]
