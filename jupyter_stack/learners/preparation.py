"""Encoding and imputation, learned from one fit's training rows."""

import re
import warnings
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from jupyter_stack.data.columns import Column
from jupyter_stack.data.table import Table
from jupyter_stack.data.text import Array, Levels
from jupyter_stack.errors import StackError, listing
from jupyter_stack.learners.needs import Needs

MISSING_LEVEL = "(missing)"
# One-hot columns for one text column, and for all of them unless that leaves each fewer than 8.
MOST_LEVELS, MOST_ONE_HOT = 64, 1_024
MOST_DENSE_CELLS = 250_000_000
_MEDIAN_SAMPLE = 10_000
_PART_CELLS, _LEAST_PART_ROWS = 1_000_000, 20_000
_TYPES = {"f": np.float64, "i": np.int64, "b": np.bool_}
CALENDAR = ("month", "day_of_week", "hour")


@dataclass(frozen=True)
class Number:
    """A number; a duration in seconds; a date in days since `origin`; or one `part` of a date."""

    position: int
    fill: float | None  # None leaves gaps as NaN
    origin: float = 0.0
    part: str | None = None
    constant: bool = False  # the training rows had no value, so there is nothing to read

    def values(self, column: Column) -> Array:
        if self.constant or (self.part and column.kind != "date"):
            return np.full(len(column.values), np.nan if self.fill is None else self.fill)
        values = np.asarray(getattr(column.dates(), self.part), float) if self.part else column.numbers()
        if self.origin:
            values = values - self.origin
        if self.fill is not None and values.dtype.kind == "f" and (gaps := np.isnan(values)).any():
            values = np.where(gaps, self.fill, values)
        return values


@dataclass(frozen=True)
class Category:
    """Each level that training saw has a slot. A gap, or any other level, has none."""

    position: int
    slots: Mapping[str, int]
    names: tuple[str, ...]  # of the slots

    def codes(self, column: Column) -> Array:
        """Each row's slot, or -1."""
        codes, levels = _coded(column)
        slots = np.array([*(self.slots.get(key, -1) for key in levels.keys), -1], dtype=np.int32)[codes]
        if len(unseen := np.unique(codes[(slots < 0) & (codes >= 0)])):
            folded = {levels.keys[code].casefold() for code in unseen}
            if not folded.isdisjoint(map(str.casefold, self.slots)):
                warnings.warn(
                    f"column {column.name!r} has a value that training saw only in other capitals, "
                    "so it counts as a gap. If they mean the same, spell them alike.",
                    stacklevel=1,
                )
        return slots


@dataclass(frozen=True)
class Document:
    """Text that the learner reads itself."""

    position: int


Encoder = Number | Category | Document


@dataclass(frozen=True)
class Preparation:
    """Turns a table with the training columns, in their order, into what one learner takes."""

    needs: Needs
    encoders: tuple[Encoder, ...] = ()
    names: tuple[Hashable, ...] = ()  # of the columns that come out
    renamed: Mapping[Hashable, Hashable] = field(default_factory=dict)
    text: int = 0  # the position of a vectorizer's column
    # For the raw frame, NumPy's kind of each column of numbers in training, by position: "f", "i" or "b".
    kinds: Mapping[int, str] = field(default_factory=dict)

    def sources(self) -> list[int]:
        """For each column that comes out, the position of the one it came from."""
        onehot = self.needs.encoding == "onehot"
        widths = [len(one.names) if onehot and isinstance(one, Category) else 1 for one in self.encoders]
        return [one.position for one, width in zip(self.encoders, widths, strict=True) for _ in range(width)]

    def apply(self, table: Table) -> Any:
        if self.needs.encoding == "raw":
            return self._as_in_training(table).raw()
        if self.needs.encoding == "text":
            return _documents(table.columns[self.text])
        columns = [
            values for encoder in self.encoders for values in self._encode(encoder, table.columns[encoder.position])
        ]
        if table.matrix is not None:
            dense = [sparse.csr_matrix(np.column_stack(columns))] if columns else []
            matrix = sparse.hstack([*dense, table.matrix], format="csr") if dense else table.matrix.copy()
            return matrix if self.needs.takes_sparse else _densified(matrix)
        if not columns:
            raise StackError("none of its columns has a value in these training rows.")
        if not all(isinstance(values, np.ndarray) and values.dtype != object for values in columns):
            return pd.DataFrame(dict(enumerate(columns)), copy=False).set_axis(list(self.names), axis=1)
        dtype = float if all(values.dtype == bool for values in columns) else None  # not all can subtract booleans
        if table.form == "array":
            return np.stack(columns, axis=1, dtype=dtype)
        return pd.DataFrame(np.stack(columns, dtype=dtype).T, columns=list(self.names), copy=False)

    def incomplete_rows(self, table: Table) -> Array:
        """Those with a gap or a fraction in a column that training had as integers, or as booleans."""
        found = np.zeros(len(table), dtype=bool)
        for position, kind in self.kinds.items():
            values = table.columns[position].values
            if kind != "f" and values.dtype.kind == "f":
                found |= values != np.trunc(values)
        return found

    def _as_in_training(self, table: Table) -> Table:
        """pandas makes 1 into 1.0 for another row's gap, and the user's code may tell the two apart.

        So complete rows get the training types, and the others, which `Member` sends by themselves, get floats.
        """
        is_complete, columns = not self.incomplete_rows(table).any(), list(table.columns)
        for position, kind in self.kinds.items():
            values, wanted = columns[position].values, kind if is_complete else "f"
            if _kind_of(values) != wanted and (wanted != "b" or np.isin(values, (0, 1)).all()):
                columns[position] = replace(columns[position], values=values.astype(_TYPES[wanted]))
        return replace(table, columns=tuple(columns))

    def gather(self, table: Table, rows: Array) -> Any:
        """`apply` for some of a table's rows. A large matrix is filled in parts, so the rows are never held twice."""
        size = max(_PART_CELLS // max(len(self.names), 1), _LEAST_PART_ROWS)
        if len(rows) <= size or self.needs.encoding not in ("onehot", "codes") or table.matrix is not None:
            return self.apply(table.take(rows))
        first = self.apply(table.take(rows[:size]))
        whole = np.empty_like(np.asarray(first), shape=(len(rows), first.shape[1]))
        for start in range(0, len(rows), size):
            whole[start : start + size] = self.apply(table.take(rows[start : start + size])) if start else first
        return whole if table.form == "array" else pd.DataFrame(whole, columns=first.columns, copy=False)

    def _encode(self, encoder: Encoder, column: Column) -> list[Any]:
        if isinstance(encoder, Document):
            return [_documents(column).to_numpy(object)]
        if isinstance(encoder, Number):
            return [encoder.values(column)]
        codes = encoder.codes(column)
        match self.needs.encoding:
            case "onehot":
                return list(codes == np.arange(len(encoder.names))[:, None].astype(np.int32))
            case "native" | "dtype":
                native = self.needs.encoding == "native"
                names = [MISSING_LEVEL, *encoder.names] if native else list(encoder.names or [MISSING_LEVEL])
                return [pd.Categorical.from_codes(codes + native, pd.Index(names, dtype=object), validate=False)]
        if not self.needs.takes_gaps or not encoder.names:
            return [np.where(codes < 0, len(encoder.names), codes).astype(float)]
        return [np.where(codes < 0, np.nan, codes)]


def prepare(
    needs: Needs,
    table: Table,
    rows: Array,
    weights: Array | None,
    forbidden: str = "",
    categorical: Collection[int] = (),
    documents: Collection[int] = (),
    whole: Collection[int] = (),
) -> Preparation:
    """Learn a preparation from some rows.

    The last three are positions: of numbers that the learner takes as categories, of text that it reads itself, and of
    dates that must not be taken apart.
    """
    if needs.encoding == "raw":
        numbers = [(at, one) for at, one in enumerate(table.columns) if one.kind == "number" and one.levels is None]
        return Preparation(needs, kinds={at: _kind_of(column.values) for at, column in numbers})
    if needs.encoding == "text":
        return Preparation(needs, text=_document_column(table))
    is_category = [column.kind == "category" or at in categorical for at, column in enumerate(table.columns)]
    most = max(8, min(MOST_LEVELS, MOST_ONE_HOT // max(sum(is_category), 1)))
    encoders: list[Encoder] = []
    calendar: list[Number] = []  # these go last, so that other columns keep their positions
    for position, column in enumerate(one.take(rows) for one in table.columns):
        if position in documents:
            encoders.append(Document(position))
            continue
        if is_category[position]:
            encoders.append(_category(position, column, weights, most if needs.encoding == "onehot" else None))
            continue
        encoders.append(_number(Number(position, None), column, weights, needs))
        for part in CALENDAR if column.kind == "date" and position not in whole else ():
            if len(pd.unique(getattr(column.dates().dropna(), part))) > 1:
                calendar.append(_number(Number(position, None, part=part), column, weights, needs))
    encoders += calendar
    wanted = [name for encoder in encoders for name in _names(encoder, table, needs)]
    names = _acceptable(wanted, forbidden)
    renamed = {old: new for old, new in zip(wanted, names, strict=True) if old != new and old not in names}
    return Preparation(needs, tuple(encoders), tuple(names), renamed)


def _kind_of(values: Array) -> str:
    return "i" if values.dtype.kind == "u" else values.dtype.kind


def _documents(column: Column) -> Any:
    return column.series().astype(object).fillna("").astype(str)


def _number(encoder: Number, column: Column, weights: Array | None, needs: Needs) -> Number:
    values = encoder.values(column)
    present = ~np.isnan(values) if values.dtype.kind == "f" else np.ones(len(values), dtype=bool)
    if weights is not None:
        present &= weights > 0
    if not present.any():
        return replace(encoder, fill=0.0, constant=True)
    is_date = column.kind == "date" and not encoder.part
    origin = float(values[present].min()) if is_date else 0.0
    if needs.takes_gaps:
        return replace(encoder, origin=origin)
    # A complete column's median is only for gaps in new rows, and a sample gives that.
    rows = slice(None, None, 1 + len(values) // _MEDIAN_SAMPLE) if present.all() else present
    sample = values[rows].astype(float)
    if weights is None:
        median = np.partition(sample, middle := (len(sample) - 1) // 2)[middle]
    else:
        median = np.quantile(sample, 0.5, method="inverted_cdf", weights=weights[rows])
    return replace(encoder, fill=float(median) - origin, origin=origin)


def _coded(column: Column) -> tuple[Array, Levels]:
    if column.levels:
        return column.values, column.levels
    codes, distinct = pd.factorize(column.values)
    return codes, Levels(distinct)


def _category(position: int, column: Column, weights: Array | None, most: int | None) -> Category:
    codes, levels = _coded(column)
    keys, places = levels.ranked
    sizes = np.bincount(places[codes] + 1, weights, minlength=len(keys) + 1)[1:]
    seen = np.flatnonzero(sizes)
    if most is None or len(seen) <= most:
        names = tuple(keys[place] for place in seen)
        return Category(position, {name: slot for slot, name in enumerate(names)}, names)
    common = np.sort(np.argsort(-sizes, kind="stable")[: most - 1])
    slots = {keys[place]: most - 1 for place in seen} | {keys[place]: at for at, place in enumerate(common)}
    return Category(position, slots, (*(keys[place] for place in common), "(other)"))


def _names(encoder: Encoder, table: Table, needs: Needs) -> list[Hashable]:
    name = table.columns[encoder.position].name
    if isinstance(encoder, Number):
        return [f"{name}_{encoder.part}" if encoder.part else name]
    if isinstance(encoder, Category) and needs.encoding == "onehot":
        return [f"{name}_{level}" for level in encoder.names]
    return [name]


def _acceptable(names: list[Hashable], forbidden: str) -> list[Hashable]:
    """Distinct names of one type, without characters that the library refuses."""
    if names == list(range(len(names))):
        return names
    taken: dict[str, Hashable] = {}
    for position, name in enumerate(names):
        text = str(name).translate(dict.fromkeys(map(ord, forbidden), "_")) or "_"
        while (spaceless := re.sub(r"\s", "_", text)) in taken:  # LightGBM reads a space as an underscore
            text = f"{text}_{position}"
        taken[spaceless] = text
    return list(taken.values())


def _document_column(table: Table) -> int:
    texts = [position for position, column in enumerate(table.columns) if column.kind == "category"]
    if len(table.columns) == 1 or len(texts) == 1:
        return texts[0] if texts else 0
    found = f"there are {listing(table.names[at] for at in texts)}" if texts else "there is none"
    raise StackError(f"a text vectorizer reads one column of text, and {found}. Choose it with --use COL.")


def _densified(matrix: Any) -> Array:
    rows, columns = matrix.shape
    if rows * columns > MOST_DENSE_CELLS:
        raise StackError(
            f"it takes no sparse data, and {rows:,} by {columns:,} is too large to make dense. "
            "Put TruncatedSVD ahead of it in a Pipeline."
        )
    return np.asarray(matrix.toarray())
