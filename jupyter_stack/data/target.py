"""What is predicted: numbers, or classes under the labels that the user gave them."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jupyter_stack.data.columns import Column
from jupyter_stack.data.digest import digest
from jupyter_stack.data.text import Array, as_number, level_key
from jupyter_stack.errors import StackError, counted, listing, unknown
from jupyter_stack.options import Options, flag

MAX_CLASSES = 500

SCALES = {"log": (np.log, np.exp, 0), "log1p": (np.log1p, np.expm1, -1)}


@dataclass(frozen=True, eq=False)
class Target:
    """Each row's number on the learned scale, or its position in `classes`.

    Predictions of a target are one number a row for regression and for two classes (the positive
    class's probability), and one a row and class otherwise.
    """

    name: Hashable
    values: Array
    classes: Array | None = None
    positive: int = 1
    transform: str | None = None

    @property
    def n_classes(self) -> int:
        """0 for regression."""
        return 0 if self.classes is None else len(self.classes)

    @property
    def width(self) -> int:
        """The numbers in one row's prediction."""
        return self.n_classes if self.n_classes > 2 else 1

    def shape(self, rows: int) -> tuple[int, ...]:
        """Of the predictions for that many rows."""
        return (rows, self.n_classes) if self.n_classes > 2 else (rows,)

    @property
    def task(self) -> str:
        return "classification" if self.n_classes else "regression"

    @property
    def labels(self) -> list[Any]:
        return [] if self.classes is None else list(self.classes.tolist())

    @property
    def truth(self) -> Array:
        """What predictions are compared with: `values`, except that the positive class of two is 1."""
        return 1 - self.values if self.n_classes == 2 and self.positive == 0 else self.values

    @cached_property
    def digest(self) -> str:
        return digest(self.values, self.classes, self.transform)

    def take(self, rows: Array | slice) -> "Target":
        return replace(self, values=self.values[rows])

    def without_rows(self) -> "Target":
        return replace(self, values=self.values[:0].copy())

    def reduced(self, output: Array) -> Array:
        """A model's output, which has every class's probability, as predictions."""
        return np.ascontiguousarray(output[:, self.positive]) if self.n_classes == 2 else output

    def probabilities(self, predictions: Array) -> Array:
        """The inverse of `reduced`."""
        if self.n_classes != 2:
            return predictions
        sides = [1 - predictions, predictions]
        return np.column_stack(sides if self.positive else sides[::-1])

    def called(self, predictions: Array, threshold: Array | float = 0.5) -> Array:
        """The class that each row is given, in the terms of `truth`."""
        return np.asarray(predictions > threshold if self.n_classes == 2 else predictions.argmax(1), np.intp)

    def answers(self, predictions: Array, threshold: Array | float = 0.5) -> Array:
        """Predictions as the user's own labels, or on the user's own scale."""
        if self.classes is None:
            return np.asarray(SCALES[self.transform][1](predictions)) if self.transform else predictions
        called = self.called(predictions, threshold)
        return self.classes.take(1 - called if self.n_classes == 2 and self.positive == 0 else called)

    def read(self, column: Column, what: str) -> "Target":
        """The same target in other rows, none of them missing."""
        if self.classes is None:
            return replace(self, values=_numbers(column, self.transform))
        codes, labels = _labels(column)
        places = [self._find(label) for label in labels.tolist()]
        if strange := [label for label, place in zip(labels, places, strict=True) if place is None]:
            raise StackError(
                f"{what} has the label {listing(strange)}, which the training rows don't: "
                f"theirs are {listing(self.labels)}. Mend it, or leave those rows out."
            )
        return replace(self, values=np.array(places, dtype=np.intp)[codes])

    def _find(self, label: object) -> int | None:
        for same in (level_key, as_number):
            known = [same(known) for known in self.labels]
            if same(label) is not None and known.count(same(label)) == 1:
                return known.index(same(label))
        return None


def looks_like_classes(column: Column) -> bool:
    """The task, when no learner tells it: text, or a few whole numbers."""
    if column.kind != "number":
        return True
    distinct = pd.unique(column.numbers()[~column.missing()]).astype(float)
    return len(distinct) <= 2 or (len(distinct) <= 10 and bool((distinct % 1 == 0).all()))


def read_target(column: Column, task: str, options: Options) -> Target:
    """The target of the training rows, none of them missing."""
    if task == "regression":
        _refuse(options, "positive", "two classes, and this is regression")
        return Target(column.name, _numbers(column, options.transform), transform=options.transform)
    _refuse(options, "transform", "regression, and this is classification")
    _check_class_count(column)
    target = Target(column.name, *_labels(column))
    if target.n_classes == 1:
        raise StackError(
            f"the target {column.name!r} has one class, {target.labels[0]!r}, so there is nothing to learn."
        )
    if target.n_classes > 2:
        _refuse(options, "positive", f"two classes, and there are {target.n_classes}")
    if options.positive is None:
        return target
    if (positive := target._find(options.positive)) is None:
        raise unknown("label", options.positive, target.labels, f"in {column.name!r} for --positive")
    return replace(target, positive=positive)


def _refuse(options: Options, name: str, reason: str) -> None:
    if getattr(options, name) is not None:
        raise StackError(f"{flag(name)} is for {reason}. Leave it out.")


def _check_class_count(column: Column) -> None:
    sizes = pd.Series(column.values).value_counts()
    fractional = column.values.dtype.kind == "f" and bool((column.values % 1 != 0).any())
    sparse = len(sizes) > 20 and (fractional or sizes.median() < 3)
    if sparse or len(sizes) > MAX_CLASSES:
        why = "too few rows each to be classes" if sparse else f"and the limit is {MAX_CLASSES} classes"
        raise StackError(
            f"the target {column.name!r} has {len(sizes):,} distinct values in "
            f"{counted(len(column.values), 'row')}, {why}. If it is continuous, use regressors; "
            "if not, merge the rare classes."
        )


def _labels(column: Column) -> tuple[Array, Array]:
    """Each row's position in the sorted labels, and those labels."""
    if column.levels is None:
        values = column.values
        if column.given.endswith(("of integer", "of boolean")):  # floats only because some were missing
            values = values.astype(bool if column.given.endswith("boolean") else np.int64)
        labels, codes = np.unique(values, return_inverse=True)
        return codes, labels
    used, codes = np.unique(column.values, return_inverse=True)
    given = column.levels.values[used].tolist()
    keys = [level_key(label) for label in given]
    if clashing := [label for label, key in zip(given, keys, strict=True) if keys.count(key) > 1]:
        raise StackError(
            f"the target {column.name!r} has the labels {', '.join(map(repr, clashing[:6]))}, which differ "
            "only in spaces or type. If they are one class, use `.astype(str).str.strip()`."
        )
    if len({isinstance(label, str) for label in given}) > 1:
        given = keys
    numeric = all(isinstance(label, int | float) for label in given)
    labels, order = np.unique(np.array(given, dtype=None if numeric else object), return_inverse=True)
    return order[codes], labels


def _numbers(column: Column, transform: str | None) -> Array:
    if column.levels is not None and column.levels.numbers is not None:
        column = replace(column, kind="number")
    if column.kind != "number":
        cells = column.series()
        example = next((cell for cell in cells if as_number(cell) is None), cells.iloc[0])
        raise StackError(
            f"the target {column.name!r} holds values such as {str(example)!r}, but regression needs "
            "numbers. Use classifiers, or convert the column."
        )
    values = column.numbers().astype(float)
    if transform is None:
        return values
    forward, _, floor = SCALES[transform]
    if values.min() <= floor:
        hint = "Use log1p." if values.min() > -1 else "Leave it out."
        raise StackError(
            f"--transform {transform} needs values above {floor}, but {column.name!r} has {values.min():g}. {hint}"
        )
    return np.asarray(forward(values))
