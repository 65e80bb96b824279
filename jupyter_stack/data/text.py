"""What a cell of text means: a level's identity, a number, or a date."""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[Any]

_GAPS = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "--", "."}
_TRUTH = {"true": 1.0, "false": 0.0}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII)
# Leading zeros, or more digits than a float holds, mark a postcode or an id rather than a quantity.
_CODE = re.compile(r"0\d+|\d{16,}")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)? ?(?P<zone>Z|[+-]\d\d:?\d\d)?)?")


def level_key(value: object) -> str:
    """A level's identity: ``1``, ``1.0`` and ``" 1"`` are one level. Blank text gives "", a gap."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


def as_number(value: object) -> float | None:
    """The number that a cell spells, NaN if it spells a gap, None if it is other text."""
    if isinstance(value, Real):
        return float(value)
    text = str(value).strip().lower()
    if text in _GAPS:
        return math.nan
    return float(text) if _NUMBER.fullmatch(text) else _TRUTH.get(text)


@dataclass(frozen=True, eq=False)
class Levels:
    """The distinct values of a column of text or categories. Its rows hold positions in `values`."""

    values: Array
    ordered: bool = False

    @cached_property
    def keys(self) -> list[str]:
        return [level_key(value) for value in self.values]

    @cached_property
    def ranked(self) -> tuple[list[str], Array]:
        """The distinct keys in a fixed order, and each level's place in it, with -1 last for gaps.

        The order never depends on that of the rows, and on the categories' only if it was declared.
        """
        distinct = [key for key in dict.fromkeys(self.keys) if key]
        if not self.ordered:
            distinct.sort(key=float if all(map(_NUMBER.fullmatch, distinct)) else str)
        place = {key: rank for rank, key in enumerate(distinct)}
        return distinct, np.array([*(place.get(key, -1) for key in self.keys), -1], dtype=np.int32)

    @cached_property
    def numbers(self) -> Array | None:
        """Each level as a number, with NaN last for gaps, if all of them are numbers."""
        parsed = []
        for value in self.values:
            if (number := as_number(value)) is None:
                return None
            parsed.append(number)
        return np.array([*parsed, np.nan])

    def are_quantities(self) -> bool:
        numbers = self.numbers
        return numbers is not None and not np.isnan(numbers).all() and not any(map(_CODE.fullmatch, self.keys))

    @cached_property
    def dates(self) -> Any:
        """Each level as a date, with NaT last, if all are ISO 8601: the one spelling with one reading."""
        texts, zoned = [], set()
        for value in self.values:
            text = str(value).strip()
            if match := _ISO_DATE.fullmatch(text):
                zoned.add(match["zone"] is not None)
            elif text.lower() not in _GAPS:
                return None
            texts.append(text if match else None)
        if len(zoned) != 1:
            return None
        try:
            return pd.to_datetime([*texts, None], format="ISO8601", utc=zoned.pop())
        except ValueError:
            return None
