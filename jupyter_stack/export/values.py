"""Names, labels, levels and dtypes as JSON. These spellings are part of the saved formats."""

import datetime
import decimal
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from jupyter_stack.errors import StackError

_READERS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "decimal": decimal.Decimal,
    "bytes": bytes.fromhex,
    "tuple": lambda items: tuple(read_values(items)),
    "timestamp": lambda pair: pd.Timestamp(pair[0]).tz_convert(pair[1]) if pair[1] else pd.Timestamp(pair[0]),
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "nanoseconds": pd.Timedelta,
    "period": lambda pair: pd.Period(pair[0], freq=pair[1]),
    "interval": lambda items: pd.Interval(*read_values(items)),
}


def write_value(value: Any) -> Any:
    """JSON's own types stand for themselves. Any other is an object whose one key names its type."""
    if value is None or value is pd.NaT or value is pd.NA:
        return None
    if isinstance(value, datetime.datetime | np.datetime64):
        stamp = pd.Timestamp(value)
        return {"timestamp": [stamp.isoformat(), write_zone(stamp.tz)]}
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return {"nanoseconds": pd.Timedelta(value).value}
    value = value.item() if isinstance(value, np.generic) else value
    match value:
        case float() if not math.isfinite(value):
            return {"float": repr(value)}
        case str() | int() | float():
            return value
        case decimal.Decimal():
            return {"decimal": str(value)}
        case bytes():
            return {"bytes": value.hex()}
        case tuple():
            return {"tuple": write_values(value)}
        case datetime.date():
            return {"date": value.isoformat()}
        case datetime.time():
            return {"time": value.isoformat()}
        case pd.Period():
            return {"period": [str(value), value.freqstr]}
        case pd.Interval():
            return {"interval": write_values([value.left, value.right, value.closed])}
    raise StackError(
        f"the column name, label or level {value!r:.60} is a {type(value).__name__}, which a saved file "
        "can't hold. Convert it to text with `.astype(str)`, and run the stack again."
    )


def read_value(written: Any) -> Any:
    if not isinstance(written, dict):
        return written
    [(kind, content)] = written.items()
    return _READERS[kind](content)


def write_values(values: Iterable[Any]) -> list[Any]:
    return [write_value(value) for value in values]


def read_values(written: Iterable[Any]) -> list[Any]:
    return [read_value(one) for one in written]


def write_zone(zone: Any) -> str | None:
    """An IANA name, or an offset such as ``+0100``."""
    if zone is None:
        return None
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return str(name)
    if (offset := zone.utcoffset(None)) is None:
        return "dateutil/" + repr(zone).split("'")[1].split("zoneinfo/")[-1]
    minutes = int(offset.total_seconds() // 60)
    return f"{'+-'[minutes < 0]}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}" if minutes else "UTC"


def read_zone(written: str | None) -> Any:
    return written and pd.DatetimeTZDtype(tz=written).tz


def write_dtype(dtype: Any) -> Any:
    """What a column is restored to for a learner that takes the raw frame."""
    if dtype is None:
        return None
    if isinstance(dtype, pd.CategoricalDtype):
        plain = dtype.categories.dtype == object
        return {"categories": write_values(dtype.categories), "ordered": bool(dtype.ordered), "objects": bool(plain)}
    if isinstance(dtype, datetime.tzinfo):
        return {"zone": write_zone(dtype)}
    return "str" if isinstance(dtype, pd.StringDtype) else "object"


def read_dtype(written: Any) -> Any:
    if not isinstance(written, dict):
        # Before pandas 3, text is held as objects.
        return written and (pd.Series([""]).dtype if written == "str" else np.dtype(object))
    if "zone" in written:
        return read_zone(written["zone"])
    categories = pd.Index(
        read_values(written["categories"]), dtype=object if written["objects"] else None, tupleize_cols=False
    )
    return pd.CategoricalDtype(categories, written["ordered"])
