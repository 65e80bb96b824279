"""Everything that decides a stack, as an immutable value: data, options and learners."""

import uuid
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from jupyter_stack.data.dataset import Source
from jupyter_stack.data.digest import digest
from jupyter_stack.data.folds import frozen_scheme
from jupyter_stack.data.target import looks_like_classes
from jupyter_stack.data.text import Array
from jupyter_stack.engine.cluster import checked_client
from jupyter_stack.engine.fingerprint import fingerprint
from jupyter_stack.engine.learner import Learner, declare
from jupyter_stack.ensemble import scorers
from jupyter_stack.ensemble.metalearners import METALEARNERS
from jupyter_stack.ensemble.metrics import Metric
from jupyter_stack.ensemble.scores import ENSEMBLE
from jupyter_stack.errors import StackError, unknown
from jupyter_stack.learners.copying import seeded
from jupyter_stack.options import CELL_OPTIONS, OPTIONS, Options, checked_options

MAX_LEARNERS = 1_000
_TWINS_SEED = 1_000_000
_MEANT_AS_META = ("blender", "meta_model", "metalearner", "final_estimator", "meta")


@dataclass(frozen=True, eq=False)
class Entry:
    """A member of the stack: a learner, or holdout predictions that were made elsewhere."""

    name: str
    learner: Learner | None
    level: int = 1
    use: tuple[Hashable, ...] | None = None
    line: int | None = None  # in its cell
    code: str | None = None  # if `auto` chose it, the expression that builds it
    holdout: Array | None = None
    made_for: str | None = None  # a digest of the rows that `holdout` belongs to

    @property
    def label(self) -> str:
        return _label(self.name, self.line)


def _label(name: str, line: int | None) -> str:
    return f"learner {name!r}" + (f" (line {line})" if line else "")


def check_name(name: object) -> str:
    if not isinstance(name, str) or not name:
        raise StackError(f"a learner's name is text, not {name!r}.")
    if name in _MEANT_AS_META:
        raise StackError(
            f"{name!r} would be one more base learner. To set the metalearner, write `meta = ...` in the cell, "
            "or call `set(meta=...)`; for a base learner, choose another name."
        )
    if name == ENSEMBLE:
        raise StackError(f"{name!r} is the leaderboard's name for the whole stack. Choose another name.")
    return name


def families(given: Mapping[str, Any]) -> Iterable[tuple[str, str, Any]]:
    """Each estimator, with its name and its family's: a dict's are named by key, a list's from 1."""
    for family, value in given.items():
        check_name(family)
        if not isinstance(value, Mapping | list | tuple):
            yield family, family, value
            continue
        for key, member in value.items() if isinstance(value, Mapping) else enumerate(value, 1):
            suffix = "_".join(map(str, key)) if isinstance(key, tuple) else key
            yield f"{family}_{suffix}", family, member


def declare_entries(
    given: Mapping[str, Any], level: int | None, use: Any, lines: Mapping[str, int] | None = None
) -> list[Entry]:
    """Take snapshots of estimators, and of families of them."""
    level = 1 if level is None else CELL_OPTIONS["level"].checked("level", level)
    use = None if use is None else CELL_OPTIONS["use"].checked("use", use)
    members = list(families(given))
    _check_count(len(members))
    entries: dict[str, Entry] = {}
    alike: Counter[tuple[str, str]] = Counter()
    for name, family, estimator in members:
        if name in entries:
            raise StackError(f"two learners would be named {name!r}. Rename one, or its family.")
        line = (lines or {}).get(family)
        learner = declare(estimator, _label(name, line))
        alike[family, learner.digest] += 1
        if (copies := alike[family, learner.digest]) > 1:  # the members of `[Forest() for _ in range(5)]` must differ
            learner = declare(seeded(learner.estimator, _TWINS_SEED + copies), _label(name, line))
        entries[name] = Entry(name, learner, level, use, line)
    return list(entries.values())


def _check_count(count: int) -> None:
    if count > MAX_LEARNERS:
        raise StackError(f"{count:,} learners are more than the limit of {MAX_LEARNERS:,}. Declare fewer.")


def _declare_meta(meta: Any) -> str | Learner | dict[str, float]:
    if isinstance(meta, str):
        if meta not in METALEARNERS:
            raise unknown("metalearner", meta, METALEARNERS)
        return meta
    if not hasattr(meta, "items"):
        return declare(meta, "`meta`")
    weights = dict(meta.items())
    if not all(isinstance(w, Real) and 0 <= float(w) < np.inf for w in weights.values()) or not any(weights.values()):
        raise StackError(f"fixed weights are numbers from 0 up, and not all 0, but `meta` is {weights!r:.80}.")
    return {str(name): float(weight) for name, weight in weights.items()}


def _read_test(data: Any) -> Source:
    if isinstance(data, Real):
        raise StackError("--test takes a frame, not a share. Split one off first, with `train_test_split`.")
    return Source.read(data, what="the test frame")


# Options whose values the user could change later are copied, as the data and learners are, or checked.
_SNAPSHOTS = {
    "test": _read_test,
    "blend": lambda data: data if isinstance(data, Real) else Source.read(data, what="the --blend frame"),
    "folds": frozen_scheme,
    "cluster": checked_client,
    "meta": _declare_meta,
    "metric": scorers.declare_metric,
}
_CHANGE_NO_RESULT = ("jobs", "cluster")


def copied_options(changes: Mapping[str, Any]) -> dict[str, Any]:
    """Options as they are now, whatever the user does to their values later."""
    copied = {
        name: _SNAPSHOTS[name](value) if name in _SNAPSHOTS and value is not None else value
        for name, value in changes.items()
    }
    return checked_options(copied)


def identity(option: Any) -> str:
    """Equal for values of an option that have the same effect."""
    if option is None:
        return ""
    if isinstance(option, Source | Learner):
        return option.digest
    if isinstance(option, Metric):
        return scorers.identity(option)
    found = fingerprint(option)
    return uuid.uuid4().hex if found.doubt else found.digest


@dataclass(frozen=True, eq=False)
class Declaration:
    source: Source
    options: Options = field(default_factory=Options)
    entries: tuple[Entry, ...] = ()

    @property
    def names(self) -> list[str]:
        return [entry.name for entry in self.entries]

    @cached_property
    def digest(self) -> str:
        """Equal for declarations that give the same result."""
        options = [identity(getattr(self.options, name)) for name in OPTIONS if name not in _CHANGE_NO_RESULT]
        entries = [(one.name, identity(one.learner), one.level, one.use, digest(one.holdout)) for one in self.entries]
        return digest(self.source.digest, options, entries)

    def with_options(self, changes: Mapping[str, Any]) -> "Declaration":
        return self.with_copied_options(copied_options(changes))

    def with_copied_options(self, changes: Mapping[str, Any]) -> "Declaration":
        return replace(self, options=self.options.changed(changes))

    def with_entries(self, entries: Iterable[Entry]) -> "Declaration":
        """A name that is declared again replaces that learner."""
        merged = {entry.name: entry for entry in (*self.entries, *entries)}
        _check_count(len(merged))
        return replace(self, entries=tuple(merged.values()))

    def without(self, names: Iterable[str]) -> "Declaration":
        gone = set(names)
        for name in gone.difference(self.names):
            raise unknown("learner", name, self.names)
        options = self.options
        if isinstance(options.meta, dict):
            options = replace(options, meta={name: w for name, w in options.meta.items() if name not in gone})
        return Declaration(self.source, options, tuple(one for one in self.entries if one.name not in gone))

    def levels(self) -> list[list[Entry]]:
        top = max((entry.level for entry in self.entries), default=0)
        levels = []
        for level in range(1, top + 1):
            if not (entries := [entry for entry in self.entries if entry.level == level]):
                above = next(entry for entry in self.entries if entry.level > level)
                raise StackError(
                    f"{above.label} is on level {above.level}, but level {level} has no learners for it to build on."
                )
            levels.append(entries)
        return levels

    def task(self) -> str:
        """As set; else what the first learner that knows is; else what the target looks like."""
        learners = [(entry.label, entry.learner) for entry in self.entries if entry.learner]
        if isinstance(self.options.meta, Learner):
            learners.append(("`meta`", self.options.meta))
        known = [(label, learner.task) for label, learner in learners if learner.task]
        if self.options.task:
            known.insert(0, ("--task", self.options.task))
        if not known:
            return "classification" if looks_like_classes(self.source.labels(self.options)) else "regression"
        (first, task), *rest = known
        for label, other in rest:
            if other != task:
                theirs, ours = ("regressor", "classifier") if other == "regression" else ("classifier", "regressor")
                why = f"--task is {task}" if first == "--task" else f"{first} is a {ours}"
                instead = "change --task" if first == "--task" else f"replace every {ours} with a {theirs}"
                raise StackError(f"{label} is a {theirs}, but {why}. Use a {ours} in its place, or {instead}.")
        return task
