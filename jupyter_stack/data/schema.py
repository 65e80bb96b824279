"""What the training columns were, and how new rows are read as those columns."""

import math
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from jupyter_stack.data.columns import Column, Kind, read_column
from jupyter_stack.data.table import Finder, Form, Table, container, read_table
from jupyter_stack.data.text import Levels, as_number, level_key
from jupyter_stack.errors import StackError, counted, listing, unknown

_HOLDS = {"number": "numbers", "category": "text", "date": "dates", "duration": "durations"}


@dataclass(frozen=True)
class Field:
    """A training column without its rows."""

    name: Hashable
    kind: Kind
    textual: bool  # it came as text or categories
    dtype: Any
    zone: Any
    empty: bool
    # The levels that spell each number: new rows that hold only "007" come from read_csv as 7.
    spellings: Mapping[float, list[Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, column: Column) -> "Field":
        spellings: dict[float, list[Any]] = {}
        if column.levels and column.kind == "category":
            for value in column.levels.values:
                if (number := as_number(value)) is not None and not math.isnan(number):
                    spellings.setdefault(number, []).append(value)
        zone = column.zone if column.kind == "date" else None
        empty = bool(column.take(slice(1)).missing().all() and column.missing().all())
        return cls(column.name, column.kind, column.levels is not None, column.dtype, zone, empty, spellings)

    def blank(self) -> "Field":
        """With none of its levels. Any new column is read as gaps."""
        textual = self.kind == "category"
        return Field(self.name, self.kind, textual, np.dtype(object) if textual else None, None, empty=True)

    def read(self, new: Column, what: str) -> Column:
        """A column of new rows as this field, or an error: never a guess."""
        where = f"column {self.name!r} of {what}"
        if new.fault:
            raise StackError(f"{where} {new.fault}.")
        if self.kind == new.kind == "number" and not (self.textual or new.levels or self.empty):
            return new if new.name == self.name else replace(new, name=self.name)
        if self.empty or new.missing().all():
            return self._gaps(len(new.values))
        if self.kind == "category" and (new.levels or new.kind == "number"):
            return self._categories(new, where)
        if new.levels and new.kind == "category":
            new = _in_use(new)
            if self.kind == "number" and new.levels and new.levels.numbers is not None:
                new = replace(new, kind="number")
            elif self.kind == "date":
                new = read_column(self.name, new.series().astype(object))
        if new.kind != self.kind:
            cells = new.series().dropna()
            example = next((cell for cell in cells if as_number(cell) is None), cells.iloc[0])
            raise StackError(
                f"{where} holds {_HOLDS[new.kind]}, such as {str(example)!r}, but it held "
                f"{_HOLDS[self.kind]} in training. Convert it, with NaN for a gap."
            )
        if self.kind == "date" and (new.zone is None) != (self.zone is None):
            had = "had none" if self.zone is None else f"was in {self.zone}"
            raise StackError(f"{where} differs in its time zone: in training it {had}. Use `.dt.tz_localize`.")
        return self._quantities(new)

    def _gaps(self, rows: int) -> Column:
        if self.textual:
            known = self.dtype.categories if isinstance(self.dtype, pd.CategoricalDtype) else []
            levels = Levels(np.array(known, dtype=object))
            kind: Kind = "category" if self.kind == "date" else self.kind
            return Column(self.name, kind, np.full(rows, -1), "", levels, self.dtype)
        blank = {"date": np.datetime64("NaT", "us"), "duration": np.timedelta64("NaT", "us")}
        return Column(self.name, self.kind, np.full(rows, blank.get(self.kind, np.nan)), dtype=self.dtype)

    def _quantities(self, new: Column) -> Column:
        if self.textual and new.levels:
            return replace(new, name=self.name, dtype=self.dtype)
        if self.kind == "date":
            dates = new.dates().tz_convert(self.zone) if self.zone else new.dates()
            plain = read_column(self.name, dates)
        else:
            plain = read_column(self.name, new.numbers() if self.kind == "number" else new.values)
        if not self.textual:
            return plain
        codes, distinct = pd.factorize(plain.series())
        levels = Levels(np.array([level_key(value) for value in distinct], dtype=object))
        return Column(self.name, self.kind, codes, "", levels, self.dtype)

    def _categories(self, new: Column, where: str) -> Column:
        codes, given = (new.values, new.levels.values) if new.levels else pd.factorize(new.values)
        values = [self._spelling(value, where) for value in given.tolist()]
        if not isinstance(self.dtype, pd.CategoricalDtype):
            return Column(self.name, "category", codes, "", Levels(np.array(values, object)), self.dtype)
        # The training categories keep their codes, since a Pipeline may read those.
        levels = {level_key(value): value for value in self.dtype.categories}
        values = [levels.setdefault(level_key(value), value) for value in values]
        categories = pd.Index(list(dict.fromkeys([*self.dtype.categories, *values])))
        codes = np.append(categories.get_indexer(pd.Index(values, dtype=object)), -1)[codes]
        dtype = pd.CategoricalDtype(categories, self.dtype.ordered)
        return Column(self.name, "category", codes, "", Levels(categories.to_numpy(object), dtype.ordered), dtype)

    def _spelling(self, value: Any, where: str) -> Any:
        known = [] if isinstance(value, str) else self.spellings.get(as_number(value) or 0.0, [])
        if as_number(value) is None or not known:
            return value
        if len({level_key(level) for level in known}) > 1:
            raise StackError(
                f"{where} holds the number {level_key(value)}, which could be any of the levels "
                f"{listing(known)}. Read the column as text."
            )
        return known[0]


def _in_use(column: Column) -> Column:
    """Without the categories that no row has."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column
    return read_column(column.name, column.series().cat.remove_unused_categories())


@dataclass(frozen=True)
class Schema:
    """The training features without their rows."""

    fields: tuple[Field, ...]
    form: Form
    width: int  # in training. For an array, with the columns that are not features

    @classmethod
    def of(cls, table: Table) -> "Schema":
        form = "frame" if table.form == "predictions" else table.form
        return cls(tuple(Field.of(column) for column in table.columns), form, table.span or table.width)

    def blanked(self, used: Collection[Hashable]) -> "Schema":
        """With nothing of the values of the other columns."""
        return replace(self, fields=tuple(item if item.name in used else item.blank() for item in self.fields))

    def read(self, data: Any, what: str = "the new rows") -> Table:
        """New rows, as a `Table` or as the user has them, with the training columns in their order."""
        if not isinstance(data, Table):
            data = container(data, what)
            if isinstance(data, pd.Series) and self.width > 1 and self.form == "frame":
                data = data.to_frame().T  # one row, as from `frame.iloc[0]`
            if self.form == "sparse" and not isinstance(data, pd.Series):
                data = sparse.csr_matrix(data)
            elif sparse.issparse(data):
                data = data.toarray()
            elif isinstance(data, pd.DataFrame) and self.form == "frame" and data.shape[1] > len(self.fields):
                data = data.iloc[:, self._positions(list(data.columns), what)]
            data = read_table(data, what)
        table: Table = data
        by_name = table.form == "frame" and (self.form == "frame" or all(table.has(item.name) for item in self.fields))
        by_name = by_name or (self.form == "array" and table.span == self.width)
        if self.form == "frame" and not by_name and self.width > 1:
            raise StackError(
                f"{what} have no column names, and columns are matched by name. "
                f"Give a frame with the columns {listing(item.name for item in self.fields)}."
            )
        positions = self._positions(table.names, what) if by_name else self._places(table, what)
        if self.form == "sparse":
            return table
        columns = tuple(item.read(table.columns[at], what) for item, at in zip(self.fields, positions, strict=True))
        return Table(columns, table.index, self.form, span=self.width if self.form == "array" else 0)

    def _places(self, table: Table, what: str) -> list[Any]:
        """Where the fields are among columns without names: all of the training array's, or just the features."""
        names: list[Any] = [item.name for item in self.fields]
        if self.form == "array" and table.width == self.width:
            return names
        if table.width != self.width and not (names and table.width == len(names) and names == sorted(names)):
            raise StackError(f"{what} have {counted(table.width, 'column')}, but training had {self.width:,}.")
        return list(range(len(names)))

    def _positions(self, names: list[Hashable], what: str) -> list[int]:
        finder = Finder(names)
        found = [finder.find(item.name) for item in self.fields]
        absent = [item.name for item, position in zip(self.fields, found, strict=True) if position is None]
        if len(absent) > 1:
            raise StackError(f"the columns {listing(absent)} are missing from {what}. Training used them.")
        if absent:
            spare = [name for position, name in enumerate(names) if position not in found]
            misspelt = get_close_matches(str(absent[0]).casefold(), [str(name).casefold() for name in spare])
            raise unknown("column", absent[0], spare if misspelt else [], f"in {what}, and training used it")
        return [position for position in found if position is not None]
