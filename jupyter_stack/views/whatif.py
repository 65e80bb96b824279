"""A change that is tried on a result without making it: no base learner is fitted, and the stack is left alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from jupyter_stack.ensemble.combiners import has_signal
from jupyter_stack.ensemble.metalearners import METALEARNERS
from jupyter_stack.ensemble.metrics import METRICS, applicable
from jupyter_stack.ensemble.scores import ENSEMBLE
from jupyter_stack.errors import StackError
from jupyter_stack.fitting.result import Result
from jupyter_stack.fitting.run import run
from jupyter_stack.options import flag, quoted

_WORSE_LOG_LOSS = 1.05


def addressed(line: str, name: str) -> str:
    """A magic's line, for the stack of that name."""
    return line if name in ("stack", "") else f"{line} --name {name}"


@dataclass(frozen=True)
class WhatIf:
    left_out: tuple[str, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)

    def line(self, name: str) -> str:
        """What to run to make the change to the stack of that name; empty if there is no change, or no name."""
        if not name or self == WhatIf():
            return ""
        if not all(learner.isprintable() for learner in self.left_out):  # a magic's line can't hold a line break
            keywords = ", ".join(f"{option}={value!r}" for option, value in self.options.items())
            drop = f".drop({', '.join(map(repr, self.left_out))})"
            return f"{name}.set({keywords}){drop}" if keywords else f"{name}{drop}"
        words = ["%stack drop", *map(quoted, self.left_out)] if self.left_out else ["%stack set"]
        for option, value in self.options.items():
            words += [flag(option), "none" if value is None else quoted(value)]
        return addressed(" ".join(words), name)

    def followed_by(self, other: "WhatIf") -> "WhatIf":
        return WhatIf((*other.left_out, *self.left_out), {**self.options, **other.options})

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


def only_the_best(result: Result) -> WhatIf | None:
    """If the ensemble doesn't lead: the change after which the stack predicts just as its best learner does."""
    verdict, options = result.verdict, result.declaration.options
    level = result.member(verdict.best).entry.level
    others = tuple(one.name for one in result.declaration.entries if one.level >= level and one.name != verdict.best)
    if not others or not result.scores.has(ENSEMBLE) or verdict.gain > 1e-9 * abs(verdict.best_score):
        return None
    changes: dict[str, Any] = {}
    if options.passthrough is not None and level == 1:
        changes["passthrough"] = None
    if not _passes_on_a_lone_learner(result, level):
        changes["meta"] = "best"
    return WhatIf(others, changes)


def _passes_on_a_lone_learner(result: Result, level: int) -> bool:
    options, best = result.declaration.options, result.verdict.best
    if options.meta != "auto":
        return isinstance(options.meta, str) and not METALEARNERS[options.meta].takes_columns
    if options.passthrough is not None and level > 1:
        return False
    ensemble = result.member(ENSEMBLE)
    predictions, truth, weights = result.member(best).predictions, ensemble.data.target.truth, ensemble.data.row_weights
    trained_on = (fit.rows for fit in (ensemble.refit(), *ensemble.fold_fits()))
    return all(has_signal(predictions[rows], truth[rows], weights[rows] / weights[rows].sum()) for rows in trained_on)


def calibration_lost(result: Result) -> str:
    """What keeping only the best learner would do to the probabilities, if it would spoil them."""
    scores, best, data = result.scores, result.verdict.best, result.scores.data
    if not data.target.n_classes:
        return ""
    theirs, ours = (scores.score(name, METRICS["logloss"]) for name in (best, ENSEMBLE))
    if theirs <= _WORSE_LOG_LOSS * ours:
        return ""
    said = f"That loses calibration: the log loss goes from {ours:.3f} to {theirs:.3f}"
    if data.target.n_classes > 2:
        return f"{said}."
    before, after, share = (
        np.average(values, weights=data.row_weights)
        for values in (scores.predictions[ENSEMBLE], scores.predictions[best], data.target.truth)
    )
    return f"{said}, and the mean probability from {before:.2f} to {after:.2f}, where the true share is {share:.2f}."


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
