"""What a reader of a result should know besides its scores."""

import re
import textwrap

from jupyter_stack.engine.files import UNWATCHED, of_kind
from jupyter_stack.ensemble.scores import ENSEMBLE
from jupyter_stack.errors import listing
from jupyter_stack.fitting.result import Result
from jupyter_stack.learners.weighting import weight_note
from jupyter_stack.options import quoted

_NATIVE_LOG = re.compile(r"\[[\d:]+\] WARNING: \S+:\d+: ")  # XGBoost's time, and a line of its C++


def warnings_of(result: Result, name: str) -> list[str]:
    """Once each. Warnings that differ only in their numbers, from fold to fold, are one."""
    said = [_NATIVE_LOG.sub("", warning) for facts in result.member(name).facts for warning in facts.warnings]
    return list({"".join(c for c in warning if not c.isdigit()): warning for warning in reversed(said)}.values())[::-1]


def notes_on(result: Result) -> list[str]:
    ladder, notes = result.ladder, list(result.problem.notes)
    if not any(ladder.weights(ladder.meta_facts).values()):
        notes.append("Every weight is zero: no learner has signal that holds up on its holdout rows.")
    for first, *copies in result.duplicates():
        notes.append(f"{listing(copies)} duplicates {first!r}: their holdout predictions are the same.")
    target = result.problem.data.target
    by_positives = result.metric.name in ("f1", "aucpr") and result.declaration.options.positive is None
    if by_positives and target.n_classes == 2 and target.truth.mean() > 0.5:
        notes.append(
            f"{result.metric.name} is for the positive class, which is the commoner one, "
            f"{target.labels[target.positive]!r}. For the other, use --positive {quoted(target.labels[0])}."
        )
    if result.work.unstored:
        notes.append(
            "Some fits or their models could not be cached, so a restart may run them again. The folder that "
            "`%stack cache` shows is full, too small for them, read-only, or open to other users' writes. "
            "Choose another with `%config StackMagics.cache_dir`, or raise `%config StackMagics.cache_size`."
        )
    warned: dict[str, list[str]] = {}
    for name, member in ladder.members.items():
        learner, who = member.entry.learner, "The metalearner" if name == ENSEMBLE else repr(name)
        if learner is None:
            notes.append(f"{who} was added as predictions. Its scores hold only if those are out of sample.")
            continue
        if learner.doubt:
            notes.append(f"{who} is not cached, and is refitted every time it is declared: {learner.doubt}.")
        elif reached := [what for facts in member.facts for what in of_kind(facts.reads, UNWATCHED)]:
            notes.append(f"{who} is not cached, and is refitted every time it is needed: it reaches {reached[0]}.")
        if result.problem.data.weights is not None and (note := weight_note(learner.estimator)):
            notes.append(f"{who} {note}")
        for warning in warnings_of(result, name):
            if not (member.entry.code and warning.startswith("ConvergenceWarning")):  # `auto` stops them on purpose
                warned.setdefault(warning, []).append(name)
    for warning, names in warned.items():
        notes.append(f"{listing(names)} warned: {textwrap.shorten(warning, 240, placeholder='...')}")
    stacked = len(ladder.wiring.levels) > 2
    if (ladder.meta.flexible or stacked) and len(result.problem.splits) > 1 and result.audit is None:
        notes.append(
            f"The ensemble's score is an estimate: {'a higher level' if stacked else 'a flexible metalearner'} "
            "learns from models that saw the scored fold. `%stack audit` checks it by nested cross-validation."
        )
    return notes
