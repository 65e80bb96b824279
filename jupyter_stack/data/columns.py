"""One column in a plain form, whatever dtype it came in."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from jupyter_stack.data.digest import digest
from jupyter_stack.data.text import Array, Levels

Kind = Literal["number", "category", "date", "duration"]

_NUMERIC = {"integer", "floating", "mixed-integer-float", "boolean", "decimal", "empty"}
_CONTAINERS = (list, tuple, set, dict, np.ndarray)


@dataclass(frozen=True, eq=False)
class Column:
    """A copy of a column: plain NumPy values, or positions in `levels` with -1 for a gap.

    Text that spells numbers or dates keeps its levels, so a Pipeline still gets it as it was given.
    """

    name: Hashable
    kind: Kind
    values: Array
    given: str = ""  # the type that it came in
    levels: Levels | None = None
    dtype: Any = None  # what `series` restores: a text or categorical dtype, or a time zone
    fault: str = ""  # why no learner can use it; an error only if one is asked to

    def take(self, rows: Array | slice) -> "Column":
        return Column(self.name, self.kind, self.values[rows], self.given, self.levels, self.dtype, self.fault)

    @cached_property
    def digest(self) -> str:
        levels = (self.levels.values, self.levels.ordered) if self.levels else ()
        return digest(self.kind, self.given, str(self.dtype), self.values, *levels)

    @property
    def zone(self) -> Any:
        """A date column's time zone, if it has one."""
        return self.levels.dates.tz if self.levels else self.dtype

    def dates(self) -> Any:
        return self.levels.dates.take(self.values) if self.levels else pd.DatetimeIndex(self.series())

    def numbers(self) -> Array:
        """The column as numbers, with NaN for gaps: local days since 1970 for dates, seconds for durations."""
        if self.kind == "date":
            local = np.array(self.dates().tz_localize(None), "datetime64[us]")
            return np.asarray((local - np.datetime64(0, "us")) / np.timedelta64(1, "D"))
        if self.kind == "duration":
            return np.asarray(self.values / np.timedelta64(1, "s"))
        if self.levels is None:
            return self.values
        if self.kind == "category":
            ranks = self.levels.ranked[1][self.values]
            return np.where(ranks < 0, np.nan, ranks)
        return np.asarray(self.levels.numbers)[self.values]

    def missing(self) -> Array:
        return np.asarray(np.isnan(self.numbers()))

    def series(self) -> Any:
        """The column as a learner that takes the raw frame gets it."""
        if self.levels is None:
            series = pd.Series(self.values)
            return series if self.dtype is None else series.dt.tz_localize("UTC").dt.tz_convert(self.dtype)
        if isinstance(self.dtype, pd.CategoricalDtype):
            return pd.Series(pd.Categorical.from_codes(self.values, dtype=self.dtype))
        # Encoders can't sort a mix of numbers and text, so all of it is text.
        pairs = zip(self.levels.values, self.levels.keys, strict=True)
        texts = np.array([*(value if isinstance(value, str) else key for value, key in pairs), np.nan], object)
        return pd.Series(texts[self.values], dtype=self.dtype)


def read_column(name: Hashable, series: Any) -> Column:
    """Copy a pandas Series, or a one-dimensional array, into a `Column`."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return _numeric(name, np.array(getattr(series, "values", series)), str(dtype))
    series = pd.Series(series, copy=False, dtype=object if dtype.kind == "O" and dtype == "O" else None)
    if isinstance(dtype, pd.SparseDtype):
        return read_column(name, series.sparse.to_dense())
    if isinstance(dtype, pd.CategoricalDtype):
        levels = Levels(dtype.categories.to_numpy(object), bool(dtype.ordered))
        return Column(name, "category", np.array(series.cat.codes), "category", levels, dtype)
    if isinstance(dtype, pd.ArrowDtype) and dtype.kind not in "biufMm":
        series = pd.Series(series.tolist(), dtype=object)
    held = infer_dtype(series, skipna=True)
    given = f"{dtype} of {held}"
    if held in _NUMERIC:
        whole = {"integer": np.int64, "boolean": np.bool_}.get(held) if series.notna().all() else None
        try:
            values = series.to_numpy(whole) if whole else series.to_numpy(object, na_value=np.nan).astype(float)
        except OverflowError:  # identifiers of over 64 bits
            return _textual(name, series, given)
        return _numeric(name, np.array(values), given)
    if held == "period":
        series, held = pd.Series(pd.PeriodIndex(series).to_timestamp()), "datetime"
    if held in ("datetime", "datetime64", "date") or dtype.kind == "M":
        zones = {getattr(value, "tzinfo", None) for value in series.dropna()} if dtype == "O" else ()
        dates = pd.DatetimeIndex(pd.to_datetime(series, utc=len(zones) > 1))
        instants = dates.tz_convert(None) if dates.tz else dates
        return Column(name, "date", np.array(instants, "datetime64[us]"), given, dtype=dates.tz)
    if held in ("timedelta", "timedelta64") or dtype.kind == "m":
        return Column(name, "duration", np.array(pd.TimedeltaIndex(series), "timedelta64[us]"), given)
    if held == "complex" or (held != "string" and any(isinstance(cell, _CONTAINERS) for cell in series)):
        fault = "holds lists or other compound values. Give each part a column of its own"
        return Column(name, "number", np.full(len(series), np.nan), given, fault=fault)
    return _textual(name, series, given)


def _numeric(name: Hashable, values: Array, given: str) -> Column:
    infinite = values.dtype.kind == "f" and np.isinf(values).any()
    fault = "holds infinity. Replace it with a number, or with NaN for a gap" if infinite else ""
    return Column(name, "number", values, given, fault=fault)


def _textual(name: Hashable, series: Any, given: str) -> Column:
    codes, distinct = pd.factorize(series)
    levels = Levels(distinct.to_numpy(object))
    kind: Kind = "number" if levels.are_quantities() else "category" if levels.dates is None else "date"
    # scikit-learn's imputers know NaN for a gap, but not the pd.NA of nullable text.
    plain = series.dtype if getattr(series.dtype, "na_value", None) is np.nan else np.dtype(object)
    return Column(name, kind, codes.astype(np.min_scalar_type(-len(distinct) - 1)), given, levels, plain)


def stacked(first: Column, second: Column) -> Column:
    """The rows of `first`, then those of `second`, which has been read by the first's field."""
    if first.levels and second.levels:
        both = pd.Series(np.concatenate([first.levels.values, second.levels.values]), dtype=object)
        places, distinct = pd.factorize(both)
        known = len(first.levels.values)
        codes = [np.append(places[:known], -1)[first.values], np.append(places[known:], -1)[second.values]]
        levels = Levels(distinct.to_numpy(object), first.levels.ordered)
        return replace(first, values=np.concatenate(codes), levels=levels, dtype=second.dtype)
    return replace(first, values=np.concatenate([first.values, second.values]))
