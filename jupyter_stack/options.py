"""Every option, defined once for `Stack`'s keywords, the magics' header, completion and the help."""

import dataclasses
import re
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, Literal

from jupyter_stack.errors import StackError, unknown

DEFAULT_FOLDS = 5

Reads = Literal["column", "columns", "integer", "value", "word", "data", "variable"]


@dataclass(frozen=True)
class Option:
    """How an option is written and what it accepts."""

    metavar: str
    reads: Reads
    help: str
    choices: tuple[str, ...] = ()
    least: int = 0

    def checked(self, name: str, value: Any) -> Any:
        """The value in its stored form, or an error that says what the option takes."""
        if self.choices and not (isinstance(value, str) and value in self.choices):
            raise unknown("choice", value, self.choices, f"for {flag(name)}")
        if self.reads == "integer":
            if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < self.least:
                raise StackError(f"{flag(name)} takes a whole number from {self.least} up, not {value!r}.")
            return int(value)
        if name == "target" and isinstance(value, list | tuple) and len(value) == 1:
            [value] = value
        if self.reads == "column" and not isinstance(value, str | Real):
            raise StackError(
                f"{flag(name)} takes the name of one column, not a {type(value).__name__}. "
                "A stack has one target, and its weights, groups and times are columns of the frame."
            )
        if self.reads == "columns":
            if isinstance(value, bool):
                if name != "passthrough":
                    raise StackError(f"{flag(name)} takes column names, not {value}.")
                return () if value else None
            several = isinstance(value, Iterable) and not isinstance(value, str)
            columns = tuple(value) if several else (value,)
            if not all(isinstance(column, str | Real) for column in columns):
                raise StackError(f"{flag(name)} takes column names, not {value!r:.60}.")
            if not columns and name != "drop":
                raise StackError(f"{flag(name)} was given no columns.")
            return columns
        return value


def _option(metavar: str, reads: Reads, text: str, default: Any = None, least: int = 0) -> Any:
    choices = tuple(metavar.split("|")) if metavar.islower() else ()
    return field(default=default, metadata={"option": Option(metavar, reads, text, choices, least)})


@dataclass(frozen=True, eq=False)
class Options:
    """A stack's options. None means that an option is not set."""

    target: Hashable = _option("COL", "column", "The column to predict.")
    features: tuple[Hashable, ...] | None = _option("COL...", "columns", "The columns to use. Default: all.")
    drop: tuple[Hashable, ...] | None = _option("COL...", "columns", "Columns to leave out.")
    weights: Hashable = _option("COL", "column", "Row weights, for every fit and every metric.")
    task: str | None = _option("classification|regression", "word", "Default: what the first learners are.")
    positive: Any = _option("LABEL", "word", "The positive class. Default: the last in sorted order.")
    threshold: float | str | None = _option(
        "P|best", "value", "The probability above which a row is called positive. Default 0.5."
    )
    transform: str | None = _option("log1p|log", "word", "Learn and score the target on that scale.")
    folds: Any = _option("K", "value", f"The number of folds, or a splitter. Default {DEFAULT_FOLDS}.")
    assign: str | None = _option(
        "stratified|random|modulo", "word", "How rows go to folds. Default: stratified for classes."
    )
    fold_column: Hashable = _option("COL", "column", "One fold for each distinct value.")
    groups: Hashable = _option("COL", "column", "Keep each group on one side of every split.")
    time: Hashable = _option("COL", "column", "Forward folds: train on the past, hold out what follows.")
    gap: int = _option("N", "integer", "Distinct times to skip between training and holdout rows.", 0)
    blend: Any = _option("FRACTION|FRAME [Y]", "data", "One holdout set in place of cross-validation.")
    test: Any = _option("FRAME [Y]", "data", "Rows that are only ever scored.")
    seed: int = _option("N", "integer", "Seeds the folds, and learners that have no seed. Default 0.", 0)
    meta: Any = _option("NAME", "word", "The metalearner. Default auto.", "auto")
    meta_folds: int | None = _option("K", "integer", "Other folds to score the metalearner; 0 for none.")
    passthrough: tuple[Hashable, ...] | None = _option(
        "[COL...]", "columns", "Columns (default: all) that also go to higher levels and the metalearner."
    )
    predict_with: str | None = _option(
        "refit|folds", "word", "Predict by refitted learners (default), or by the fold models' average."
    )
    metric: Any = _option("NAME", "word", "Sorts the leaderboard. Default auc, logloss or rmse.")
    jobs: int | None = _option("N", "integer", "Cores to use. Default: all.", least=1)
    cluster: Any = _option("CLIENT", "variable", "A Dask client, whose workers then run the fits.")

    def changed(self, changes: Mapping[str, Any]) -> "Options":
        """These options with some replaced, by values from `checked_options`."""
        options = dataclasses.replace(self, **changes)
        options._check()
        return options

    def _check(self) -> None:
        for first, others, reason in _CONTRADICTIONS:
            for second in others:
                if getattr(self, first) is not None and getattr(self, second) is not None:
                    raise StackError(
                        f"{flag(first)} and {flag(second)} contradict each other: {reason}. "
                        f"Leave one out, or unset it with `{flag(second)} none`."
                    )
        if self.gap and self.time is None:
            raise StackError("--gap skips times, so it needs --time COL.")
        if self.assign == "modulo" and self.groups is not None:
            raise StackError("--assign modulo would split groups across folds. Leave it out.")
        if self.meta_folds == 1:
            raise StackError("--meta-folds takes 2 or more, or 0 to leave the ensemble unscored.")
        if self.seed >= 2**31:
            raise StackError(f"--seed takes a whole number below {2**31}.")
        if not (self.threshold is None or str(self.threshold) == "best" or _is_share(self.threshold)):
            raise StackError(f"--threshold takes a number between 0 and 1, or best, not {self.threshold!r:.40}.")
        if isinstance(self.blend, Real) and not _is_share(self.blend):
            raise StackError(f"--blend takes the holdout's share, between 0 and 1, not {self.blend!r}.")


_CONTRADICTIONS = (
    ("fold_column", ("folds", "assign", "time", "blend"), "the column alone decides the folds"),
    ("time", ("assign", "groups"), "forward folds are decided by time alone"),
    ("blend", ("folds",), "blending has one holdout set, not folds"),
)

OPTIONS: dict[str, Option] = {item.name: item.metadata["option"] for item in dataclasses.fields(Options)}

CELL_OPTIONS = {
    "name": Option("NAME", "word", "The stack and its notebook variable. Default stack."),
    "use": Option("COL...", "columns", "This cell's learners see just these columns."),
    "level": Option("N", "integer", "This cell's learners train on level N-1's holdout predictions.", least=1),
}


# What scikit-learn and H2O call them.
HABITS = {
    "cv": "folds", "nfolds": "folds", "scoring": "metric", "n_jobs": "jobs", "random_state": "seed", "y": "target",
    "label": "target", "sample_weight": "weights", "final_estimator": "meta", "metalearner": "meta",
}  # fmt: skip


def checked_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Each value in its stored form. None stands for the default."""
    values = {}
    for name, value in given.items():
        if name not in OPTIONS:
            raise unknown_option(name, OPTIONS, str)
        if name == "jobs" and value == -1:
            value = None
        values[name] = getattr(Options, name) if value is None else OPTIONS[name].checked(name, value)
    return values


def unknown_option(name: str, known: Collection[str], spelling: Callable[[str], str]) -> StackError:
    nearest = [HABITS[name]] if HABITS.get(name) in known else get_close_matches(name, known, n=1)
    hint = f"Did you mean {spelling(nearest[0])!r}?" if nearest else f"Choose from {', '.join(map(spelling, known))}."
    return StackError(f"there is no option {spelling(name)!r}. {hint}")


def _is_share(value: Any) -> bool:
    return isinstance(value, Real) and 0 < float(value) < 1


def flag(name: str) -> str:
    """An option as the header spells it."""
    return "--" + name.replace("_", "-")


def quoted(word: object) -> str:
    """A name as it must be typed in a header to be read back as itself."""
    text = str(word)
    if re.fullmatch(r"\w[\w./-]*", text) and text.lower() != "none":
        return text
    return '"' + text.replace('"', '""') + '"'
