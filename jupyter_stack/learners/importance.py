"""How much a fitted metalearner leans on each of its input columns."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from jupyter_stack.data.dataset import Dataset
from jupyter_stack.data.text import Array
from jupyter_stack.learners.anatomy import steps_of
from jupyter_stack.learners.member import Member

_SAMPLE = 1_000
_MOST_SHUFFLED = 100


def importances(member: Member, data: Dataset, rows: Array) -> tuple[str, Array]:
    """Coefficients if it has them, else its own importances, else those found by shuffling each column."""
    sources = member.preparation.sources()
    found = _declared(member.estimator)
    if found is None or member.calibrator or not sources or len(found[1]) < len(sources):
        return "permutation importance", _by_shuffling(member, data, rows)
    kind, values = found
    return kind, np.bincount(sources, values[: len(sources)], minlength=len(data.features.columns))


def _declared(model: Any) -> tuple[str, Array] | None:
    scale = 1.0
    if isinstance(model, Pipeline):
        *ahead, model = (step for _, step in steps_of(model))
        if not all(isinstance(step, StandardScaler) for step in ahead):
            return None
        for step in ahead:
            scale = scale * (1.0 if step.scale_ is None else step.scale_)
    if hasattr(model, "column_weights_"):
        return "coefficient", model.column_weights_
    if hasattr(model, "coef_"):
        coefficients = np.atleast_2d(model.coef_) / scale
        if len(coefficients) == 1:
            return "coefficient", coefficients[0]
        return "mean absolute coefficient", np.abs(coefficients).mean(axis=0)
    if hasattr(model, "feature_importances_"):
        values = np.nan_to_num(np.asarray(model.feature_importances_, dtype=float))
        return "importance", values / (values.sum() or 1)
    return None


def _by_shuffling(member: Member, data: Dataset, rows: Array) -> Array:
    """Each column's share of the change in the output, when one column at a time is shuffled."""
    generator = np.random.default_rng(0)
    columns = data.features.columns
    size = _SAMPLE * _MOST_SHUFFLED // max(len(columns), _MOST_SHUFFLED)
    table = data.features.take(generator.permutation(rows)[: max(size, 50)])
    usual, order = member.output(table), generator.permutation(len(table))
    changes = np.zeros(len(columns))
    for at, column in enumerate(table.columns):
        shuffled = (*table.columns[:at], column.take(order), *table.columns[at + 1 :])
        changes[at] = np.abs(member.output(replace(table, columns=shuffled)) - usual).mean()
    return np.asarray(changes / (changes.sum() or 1))
