"""A private copy of the user's rows, and how any kind of frame becomes one."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse

from jupyter_stack.data.columns import Column, read_column
from jupyter_stack.data.digest import digest
from jupyter_stack.data.text import Array
from jupyter_stack.errors import StackError, listing, unknown

Form = Literal["frame", "array", "series", "sparse", "predictions"]


@dataclass(frozen=True, eq=False)
class Table:
    """Columns on an index. Sparse data stays one `matrix`, after any columns."""

    columns: tuple[Column, ...]
    index: Any
    form: Form = "frame"
    matrix: Any = None
    span: int = 0  # for an array, whose columns are named by position: how many it came with

    def __len__(self) -> int:
        return len(self.index)

    @property
    def names(self) -> list[Hashable]:
        return [column.name for column in self.columns]

    @property
    def width(self) -> int:
        return len(self.columns) + (0 if self.matrix is None else int(self.matrix.shape[1]))

    @cached_property
    def digest(self) -> str:
        """Of the values and their types. Names and the index, which few learners read, are apart."""
        matrix = self.matrix
        cells = () if matrix is None else (matrix.shape, matrix.data, matrix.indices, matrix.indptr)
        return digest(self.form, self.span, len(self), [column.digest for column in self.columns], *cells)

    @cached_property
    def index_digest(self) -> str:
        if isinstance(self.index, pd.RangeIndex):
            return digest(self.index)
        parts = (self.index.get_level_values(level) for level in range(self.index.nlevels))
        return digest([(part.name, read_column(None, part).digest) for part in parts])

    @cached_property
    def _finder(self) -> "Finder":
        return Finder(self.names)

    def column(self, name: Hashable, where: str = "") -> Column:
        """The usable column that a user means by `name`."""
        return usable(self.columns[self.position(name, where)])

    def position(self, name: Hashable, where: str = "") -> int:
        if (position := self._finder.find(name)) is None:
            if "," in str(name) and all(self.has(part) for part in str(name).split(",") if part):
                raise StackError(f"there is no column {name!r}. Separate names with spaces, not commas.")
            raise unknown("column", name, self.names, where)
        return position

    def has(self, name: Hashable) -> bool:
        return self._finder.find(name) is not None

    def select(self, names: Iterable[Hashable], where: str = "") -> "Table":
        if self.form == "sparse" and not self.columns:
            raise StackError(f"a sparse matrix has no column names {where}. Slice the matrix instead.")
        columns = tuple(dict.fromkeys(self.column(name, where) for name in names))
        return Table(columns, self.index, "frame" if self.form == "sparse" else self.form, span=self.span)

    def take(self, rows: Array | slice) -> "Table":
        matrix = None if self.matrix is None else self.matrix[rows]
        columns = tuple(column.take(rows) for column in self.columns)
        return replace(self, columns=columns, index=self.index[rows], matrix=matrix)

    def raw(self) -> Any:
        """The rows in the kind of container that the user gave."""
        if self.matrix is not None:
            dense = [sparse.csr_matrix(column.numbers()[:, None]) for column in self.columns]
            return sparse.hstack([*dense, self.matrix], format="csr") if dense else self.matrix.copy()
        frame = pd.DataFrame({place: column.series() for place, column in enumerate(self.columns)})
        frame.columns, frame.index = pd.Index(self.names), self.index
        if self.form == "array":
            return np.array(frame, order="C")
        return frame.iloc[:, 0] if self.form == "series" else frame


class Finder:
    """Finds a column by its name or, failing that, by its name as text without stray spaces."""

    def __init__(self, names: Sequence[Hashable]) -> None:
        self._exact = {name: position for position, name in enumerate(names)}
        self._repeated = {name for name, count in Counter(names).items() if count > 1}
        self._loose: dict[str, list[Hashable]] = {}
        for name in self._exact:
            self._loose.setdefault(_tidy(name), []).append(name)

    def find(self, name: Hashable) -> int | None:
        matches = [name] if name in self._exact else self._loose.get(_tidy(name), [])
        if len(matches) > 1:
            raise StackError(f"{name!r} could mean any of the columns {listing(matches)}. Rename them.")
        if matches and matches[0] in self._repeated:
            raise StackError(f"two columns are named {matches[0]!r}. Rename one, or drop it from the frame.")
        return self._exact[matches[0]] if matches else None


def _tidy(name: Hashable) -> str:
    return " ".join(str(name).replace("\ufeff", "").split())


def usable(column: Column) -> Column:
    if column.fault:
        raise StackError(f"column {column.name!r} {column.fault}, or leave it out with --drop.")
    return column


def container(data: Any, what: str) -> Any:
    """`data` as a pandas frame or Series, a two-dimensional array or a sparse matrix."""
    if isinstance(data, pd.DataFrame | pd.Series) or sparse.issparse(data):
        return data
    wrapped = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise StackError(f"{what} is a lazy frame. Collect it first.")
    if isinstance(wrapped, nw.DataFrame | nw.Series):
        return wrapped.to_pandas()
    if isinstance(data, Mapping):
        try:
            return pd.DataFrame(data if any(np.ndim(value) for value in data.values()) else [data])
        except ValueError as error:
            raise StackError(f"{what} can't be read as columns: {error}.") from error
    if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping):
        return pd.DataFrame(data)
    if isinstance(data, list | tuple) or hasattr(data, "__array__"):
        if isinstance(data, list | tuple) and any(getattr(item, "ndim", 0) > 1 for item in data[:2]):
            raise StackError(f"{what} is a list of tables. Give one; features and labels go in a tuple, (X, y).")
        array = np.asarray(data) if hasattr(data, "__array__") else np.array(data, dtype=object)
        if array.dtype.names:
            return pd.DataFrame(array)
        if array.ndim in (1, 2):
            return pd.Series(array) if array.ndim == 1 else array
        raise StackError(f"{what} has {array.ndim} dimensions. Give rows and columns.")
    hint = " Read the file with pandas first." if isinstance(data, str) else ""
    raise StackError(f"{what} is a {type(data).__name__}, not a frame, an array or a sparse matrix.{hint}")


def read_table(data: Any, what: str = "the data") -> Table:
    """Copy any supported kind of data, so that later changes to it don't reach the stack."""
    data = container(data, what)
    if sparse.issparse(data):
        matrix = sparse.csr_matrix(data, copy=True)
        matrix.sum_duplicates()
        if not np.isfinite(matrix.data).all():
            column = matrix.indices[~np.isfinite(matrix.data)][0]
            raise StackError(f"column {column} of the sparse matrix holds NaN or infinity. Fill it in.")
        return Table((), pd.RangeIndex(matrix.shape[0]), "sparse", matrix)
    if isinstance(data, pd.Series):
        return Table((read_column(0 if data.name is None else data.name, data),), data.index, "series")
    if isinstance(data, np.ndarray):
        columns = tuple(read_column(place, values) for place, values in enumerate(data.T))
        return Table(columns, pd.RangeIndex(len(data)), "array", span=len(columns))
    return Table(tuple(read_column(name, series) for name, series in data.items()), data.index)
