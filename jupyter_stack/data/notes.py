"""What in the data would mislead a reader of the scores."""

import re
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from jupyter_stack.data.columns import Column
from jupyter_stack.data.dataset import Dataset
from jupyter_stack.data.folds import Split
from jupyter_stack.data.table import Table
from jupyter_stack.data.target import Target
from jupyter_stack.data.text import Array
from jupyter_stack.errors import counted, listing
from jupyter_stack.options import quoted

_SAMPLE = 2_000
_FEWEST_ROWS = 30
_FORMATTED_NUMBER = re.compile(r"[-+(]?[$€£]? ?\d[\d.,' \u00a0]*\)? ?[%$€£]?")
_LOCAL_DATE = re.compile(r"\d{1,4}[./-]\d{1,2}[./-]\d{1,4}( .*)?")


def column_notes(data: Dataset, time: Column | None, dropped: Sequence[Hashable]) -> Iterator[str]:
    """Notes on the feature columns. They name columns, and never quote a row."""
    if len(data) < _FEWEST_ROWS:
        return
    rows = _sample(data.target)
    drop = " ".join(["--drop", *map(quoted, dropped)])  # a new list replaces the old one
    target = data.target.take(rows)
    columns = [column for column in data.features.columns if not (time and column.name == time.name)]
    if names := [column.name for column in columns if _gives_away(column.take(rows), target)]:
        yield (
            f"{listing(names)} alone gives the target away, almost perfectly. If it is not known at the time "
            f"of prediction, the scores are too good: leave it out with {drop} {quoted(names[0])}."
        )
    if data.features.form == "frame" and (names := [c.name for c in columns if _is_identifier(c, rows)]):
        yield (
            f"{listing(names)} is unique per row, like an id. Unless it means something, leave it out with "
            f"{drop} {quoted(names[0])}."
        )
    if names := [c.name for c in columns if c.levels and c.kind == "number" and not c.missing().all()]:
        yield f"{listing(names)} came as text, and is read as numbers. For categories, use astype('category')."
    texts = [c for c in columns if c.levels and c.kind == "category" and c.given != "category"]
    dates = [column.name for column in texts if _share_of(column.take(rows), _LOCAL_DATE) >= 0.9]
    if dates:
        yield (
            f"{listing(dates)} looks like dates, but which part is the day is ambiguous, so it is used as "
            "categories. Convert it with pd.to_datetime(..., format=...)."
        )
    numeric = [c for c in texts if c.name not in dates and c.levels and c.levels.numbers is None]
    if names := [column.name for column in numeric if _share_of(column.take(rows), _FORMATTED_NUMBER) >= 0.9]:
        yield (
            f"{listing(names)} is text that is nearly all numbers, and is used as categories. If it is a "
            "quantity, convert it with pd.to_numeric, or with read_csv's decimal= and thousands=."
        )


def class_notes(target: Target, splits: list[Split]) -> Iterator[str]:
    if not target.n_classes:
        return
    counts = np.bincount(target.values, minlength=target.n_classes)
    absent = np.zeros(target.n_classes, dtype=bool)
    for split in splits:
        absent |= np.bincount(target.values[split.train], minlength=target.n_classes) == 0
    labels = np.array(target.labels, dtype=object)
    if absent.any():
        yield f"Class {listing(labels[absent])} is absent from a fold's training rows, which can't predict it."
    if (rare := (counts < len(splits)) & ~absent & (len(splits) <= 20)).any():
        yield f"Class {listing(labels[rare])} has fewer rows than there are folds, so its scores are noisy."


def _sample(target: Target) -> Array:
    """Rows in random order, so that ties in a column don't line up with a sorted target."""
    rows = np.random.default_rng(0).permutation(len(target.values))
    if not target.n_classes:
        return rows[:_SAMPLE]
    turn = pd.Series(target.values[rows]).groupby(target.values[rows]).cumcount().to_numpy()
    return np.asarray(rows[turn < max(_SAMPLE // target.n_classes, 20)])


def _gives_away(column: Column, target: Target) -> bool:
    """Whether neighbours in this column nearly always have the same target."""
    values = column.numbers()
    if column.kind == "category":  # the order of levels means nothing: only equal ones are neighbours
        values = pd.factorize(values)[0]
    y = target.values[np.argsort(values, kind="stable")]
    if target.n_classes:
        by_chance = len(y) * (1 - ((np.bincount(y) / len(y)) ** 2).sum())
        changes = np.count_nonzero(np.diff(y)) - (target.n_classes - 1)
        return bool(by_chance >= 15 and changes <= 0.02 * by_chance)
    ranks = rankdata(y)
    return bool(np.mean(np.diff(ranks) ** 2) < 0.005 * 2 * ranks.var())


def _is_identifier(column: Column, rows: Array) -> bool:
    sample = column.take(rows).numbers()
    if column.kind not in ("number", "category") or len(pd.unique(sample)) < len(sample):
        return False
    if column.kind == "category":
        prose = column.levels and np.mean([key.count(" ") for key in column.levels.keys[:100]]) > 5
        return not prose and len(pd.unique(column.values)) == len(column.values)
    if (sample % 1 != 0).any() or len(pd.unique(values := column.numbers())) < len(values):
        return False
    # A measurement in whole numbers can be all distinct too, but is neither dense nor sorted.
    named = re.search(r"(?i:(^|[\W_])id$)|[a-z]I[Dd]$", str(column.name))
    return bool(named or np.ptp(values) < 10 * len(values) or (np.diff(values) > 0).all())


def _share_of(column: Column, pattern: re.Pattern[str]) -> float:
    keys = column.levels.keys if column.levels else []
    cells = [keys[code] for code in column.values[:500] if code >= 0]
    matching = [cell for cell in cells if pattern.fullmatch(cell)]
    # A handful of values, such as 0, 1, 2 and "3+", are categories however they are spelt.
    return len(matching) / len(cells) if len(set(matching)) > 10 else 0.0


def row_hashes(table: Table, target: Target | None) -> Array:
    """One number a row, equal for equal rows of tables that have one schema."""
    total = np.zeros(len(table), dtype=np.uint64)
    parts = [] if target is None else [pd.util.hash_array(target.values.astype(float))]
    if table.matrix is not None:
        parts.append(pd.util.hash_array(table.matrix @ np.random.default_rng(0).random(table.matrix.shape[1])))
    for column in table.columns:
        if column.levels and column.kind == "category":
            part = pd.util.hash_array(np.array([*column.levels.keys, ""], dtype=object))[column.values]
        else:
            part = pd.util.hash_array(np.nan_to_num(column.numbers().astype(float), nan=np.pi) + 0.0)
        total = total * np.uint64(1_000_003) + part
    for part in parts:
        total = total * np.uint64(1_000_003) + part
    return total


def shared_rows(known: Array, other: Array) -> int:
    """How many of the `other` row hashes are `known`; 0 if rows repeat that often by themselves."""
    shared = int(pd.Series(other).isin(known).sum())
    if len(known) == len(other) and np.array_equal(np.sort(known), np.sort(other)):
        return shared
    twins = float(pd.Series(known).duplicated(keep=False).mean())
    expected = twins * len(other)
    return shared if shared > 1.25 * expected + 3 * np.sqrt(expected) + 0.002 * len(other) else 0


def left_out_note(rows: int, what: str) -> list[str]:
    return [f"Left out: {counted(rows, 'row')} of {what} with no target."] if rows else []
