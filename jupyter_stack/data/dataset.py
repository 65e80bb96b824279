"""The rows that learners are fitted on, and how the user's data and options become them."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jupyter_stack.data.columns import Column, read_column
from jupyter_stack.data.digest import digest
from jupyter_stack.data.table import Table, container, read_table, usable
from jupyter_stack.data.target import Target
from jupyter_stack.data.text import Array
from jupyter_stack.errors import StackError, counted
from jupyter_stack.options import Options, flag

ROLES = ("target", "weights", "fold_column", "groups")


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features and a target, with what a split of these rows has to respect."""

    features: Table
    target: Target
    weights: Array | None = None
    groups: Array | None = None  # numbered from 0
    times: Array | None = None  # ranks of the distinct times
    gap: int = 0

    def __len__(self) -> int:
        return len(self.features)

    @property
    def row_weights(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    @cached_property
    def digest(self) -> str:
        return digest(self.features.digest, self.target.digest, self.weights, self.groups, self.times, self.gap)

    def take(self, rows: Array) -> "Dataset":
        weights, groups, times = (
            None if values is None else values[rows] for values in (self.weights, self.groups, self.times)
        )
        return Dataset(self.features.take(rows), self.target.take(rows), weights, groups, times, self.gap)

    def bare(self) -> "Dataset":
        """Without the features, which makes `take` cheap."""
        return replace(self, features=Table((), pd.RangeIndex(len(self))))


@dataclass(frozen=True, eq=False)
class Source:
    """A copy of the data as it was declared: a frame, or features and their labels."""

    table: Table
    y: Column | None = None

    @classmethod
    def read(cls, data: Any, y: Any = None, what: str = "the data") -> "Source":
        if isinstance(data, tuple) and len(data) == 2 and y is None:
            data, y = data
        table = read_table(data, what)
        if y is None:
            return cls(table)
        if isinstance(y, str):
            raise StackError(f"the labels are the text {y!r}. To name a column, write target={y!r}.")
        labels = container(y, "the target")
        if labels.ndim == 2:
            if labels.shape[1] != 1:
                raise StackError(f"the target has {labels.shape[1]} columns, but a stack predicts one.")
            labels = labels.iloc[:, 0] if isinstance(labels, pd.DataFrame) else pd.Series(labels[:, 0])
        if len(labels) != len(table):
            raise StackError(f"{what} has {counted(len(table), 'row')}, but its target has {len(labels):,}.")
        if all(isinstance(part, pd.DataFrame | pd.Series) for part in (data, y)):
            check_aligned(table.index, labels.index, "the features and the target")
        return cls(table, read_column("target" if labels.name is None else labels.name, labels))

    @cached_property
    def digest(self) -> str:
        table, y = self.table, self.y
        return digest(table.digest, table.names, table.index_digest, y and (y.name, y.digest))

    def labels(self, options: Options) -> Column:
        """The training target, before rows without one are left out."""
        if self.y is not None and options.target is not None:
            raise StackError("the target is given twice, as labels and as --target. Leave one out.")
        if self.y is None and options.target is None:
            raise StackError("there is no target. Name its column with --target, or give labels after the data.")
        column = self.y or self.table.columns[self.table.position(options.target, "for --target")]
        if column.fault:
            raise StackError(f"the target {column.name!r} {column.fault}.")
        return column

    def take(self, rows: Array) -> "Source":
        if len(rows) == len(self.table):
            return self
        return Source(self.table.take(rows), self.y and self.y.take(rows))


def check_aligned(index: Any, other: Any, what: str) -> None:
    """Refuse two indexes that match by label in another way than by position."""
    if not index.equals(other) and index.isin(other).all():
        raise StackError(
            f"{what} have the same index in different orders, so matching rows by position or by label "
            "would differ. Reorder one with `.loc[other.index]`, or pass `.to_numpy()` to go by position."
        )


def choose_features(source: Source, options: Options) -> tuple[Table, list[Hashable]]:
    """The feature columns, and the names of those left out for being a saved index."""
    table = source.table
    if table.form == "sparse":
        named, table = options.features or options.drop, replace(table, columns=())
        return (table.select(named, "for --features or --drop") if named else table), []
    roles = {
        table.position(getattr(options, role), f"for {flag(role)}"): role
        for role in ROLES
        if getattr(options, role) is not None
    }
    # Labels that were taken from the frame, and are still in it.
    if source.y and table.form == "frame" and table.has(source.y.name):
        position = table.position(source.y.name)
        if table.columns[position].digest == source.y.digest:
            roles[position] = "target"
    dropped = {table.position(name, "for --drop") for name in options.drop or ()}
    saved_index = []
    if options.features is None:
        positions = [at for at in range(table.width) if at not in dropped and at not in roles]
        saved_index = [at for at in positions if _is_saved_index(table.columns[at])]
    else:
        positions = [table.position(name, "for --features") for name in options.features]
    left_out = {*dropped, *roles, *saved_index}
    names = [usable(table.columns[at]).name for at in positions if at not in left_out]
    if not names:
        raise StackError("no feature columns are left. Check --features and --drop.")
    return table.select(names), [table.columns[at].name for at in saved_index]


def _is_saved_index(column: Column) -> bool:
    """What `to_csv` and `to_excel` leave behind: a nameless column of row labels, or of nothing."""
    if not re.fullmatch(r"Unnamed: \d+(\.\d+)?|\s*", str(column.name)):
        return False
    present = column.numbers()[~column.missing()].astype(float)
    first = str(column.name).startswith("Unnamed: 0") or not str(column.name).strip()
    whole = bool((present % 1 == 0).all())
    return not len(present) or (first and whole and len(pd.unique(present)) > len(present) / 10)


def read_weights(column: Column) -> Array:
    where = f"the weights in {column.name!r}"
    if column.kind != "number":
        raise StackError(f"{where} are not numbers.")
    weights = column.numbers().astype(float)
    for wrong, word in ((np.isnan(weights), "missing"), (weights < 0, "negative")):
        if wrong.any():
            raise StackError(f"{where} are {word} in {counted(int(wrong.sum()), 'row')}. Give each 0 or more.")
    if not weights.any():
        raise StackError(f"{where} are all zero, so no row would count.")
    return weights


def read_ranks(column: Column, option: str) -> Array:
    """A group, fold or time column as the ranks of its distinct values."""
    if missing := int(column.missing().sum()):
        raise StackError(
            f"column {column.name!r} for {flag(option)} is missing in {counted(missing, 'row')}, which "
            "could then belong to any fold. Fill them in, or leave those rows out."
        )
    levels = column.levels
    if option == "time" and levels and column.kind == "category" and not levels.ordered:
        monthly = all(re.fullmatch(r"\d{4}-(\d\d|Q\d|W\d\d)", key) for key in levels.keys)
        if levels.numbers is None and levels.dates is None and not monthly:
            raise StackError(
                f"column {column.name!r} for --time is text such as {levels.keys[0]!r}, whose order in time "
                "is ambiguous. Convert it with `pd.to_datetime(..., format=...)`."
            )
    values = column.dates().asi8 if column.kind == "date" else column.numbers()
    return np.asarray(np.unique(values, return_inverse=True)[1])
