"""Fitted members wired together: all that predicting needs, with no tie to the cache or the training rows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from jupyter_stack.data.dataset import check_aligned
from jupyter_stack.data.schema import Schema
from jupyter_stack.data.table import Table
from jupyter_stack.data.target import Target
from jupyter_stack.data.text import Array
from jupyter_stack.engine.perform import thread_limit
from jupyter_stack.ensemble.scores import ENSEMBLE
from jupyter_stack.ensemble.wiring import Wiring
from jupyter_stack.errors import StackError, counted
from jupyter_stack.learners.member import Member

_CHUNK_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Predictor:
    schema: Schema
    wiring: Wiring
    # For each learner that is needed, the models to average; none if its predictions are made elsewhere.
    members: Mapping[str, tuple[Member, ...]]
    thresholds: Mapping[str, float]

    def predictions(self, table: Table, supplied: Mapping[str, Any] | None = None) -> dict[str, Array]:
        """Each member's predictions for a table that `schema` has read."""
        given = {}
        for name in (name for name, models in self.members.items() if not models):
            if name not in (supplied or {}):
                raise StackError(
                    f"{name!r} was added as predictions, so there is no model to ask. Supply its predictions "
                    f"for these rows: predict(X, predictions={{{name!r}: ...}})."
                )
            given[name] = read_predictions((supplied or {})[name], name, self.wiring.target, table.index)
            if np.isnan(given[name]).any():
                raise StackError(f"the predictions of {name!r} have gaps.")

        def chunk(rows: slice) -> dict[str, Array]:
            def ask(tables: dict[str, Table]) -> dict[str, Array]:
                return {name: given[name][rows] if name in given else self._ask(name, tables[name]) for name in tables}

            with thread_limit(1):
                return self.wiring.forward(table.take(rows) if len(table) > _CHUNK_ROWS else table, self.members, ask)

        chunks = [chunk(slice(first, first + _CHUNK_ROWS)) for first in range(0, len(table) or 1, _CHUNK_ROWS)]
        return {name: np.concatenate([one[name] for one in chunks]) for name in self.members}

    def _ask(self, name: str, table: Table) -> Array:
        try:
            outputs = [model.output(table) for model in self.members[name]]
        except Exception as error:
            what = "the metalearner" if name == ENSEMBLE else f"learner {name!r}"
            kind = "" if isinstance(error, StackError) else f"{type(error).__name__}: "
            raise StackError(f"{what} failed on the new rows: {kind}{error}") from error
        return self.wiring.target.reduced(sum(outputs[1:], outputs[0]) / len(outputs))

    def predict(self, X: Any, name: str = ENSEMBLE, supplied: Mapping[str, Any] | None = None) -> Array:
        predictions = self.predictions(self.schema.read(X), supplied)[name]
        return self.wiring.target.answers(predictions, self.thresholds[name])

    def predict_proba(self, X: Any, name: str = ENSEMBLE, supplied: Mapping[str, Any] | None = None) -> Array:
        check_classifies(self.wiring.target, "probabilities")
        return self.wiring.target.probabilities(self.predictions(self.schema.read(X), supplied)[name])


def check_classifies(target: Target, wanted: str) -> None:
    if not target.n_classes:
        raise StackError(f"this stack is for regression, so it has no {wanted}. Use `predict`.")


def read_predictions(given: Any, name: str, target: Target, index: Collection[Any]) -> Array:
    """Predictions that were made elsewhere, on the learned scale, for the rows of `index`."""
    what = f"the predictions of {name!r}"
    if target.n_classes > 1 and set(getattr(given, "columns", ())) == set(target.labels):
        given = given[target.labels]
    try:
        values = np.array(given, dtype=float)
    except (TypeError, ValueError):
        raise StackError(f"{what} are not numbers. For classes, give probabilities.") from None
    if (values.ndim == 2 and values.shape[1] == (2 if target.n_classes == 2 else 1)) or values.shape[1:] == (1,):
        values = values[:, target.positive if values.shape[1] == 2 else 0]
    expected = (len(index), target.n_classes) if target.n_classes > 2 else (len(index),)
    if values.shape != expected:
        raise StackError(f"{what} have the shape {values.shape}, but {counted(len(index), 'row')} need {expected}.")
    if hasattr(given, "iloc"):
        check_aligned(index, given.index, f"{what} and the rows")
    present = values[~np.isnan(values)]
    if np.isinf(present).any() or (target.n_classes and ((present < 0) | (present > 1)).any()):
        raise StackError(f"{what} must be {'probabilities, from 0 to 1' if target.n_classes else 'finite'}.")
    if target.n_classes > 2 and (np.abs(values.sum(axis=1) - 1) > 1e-3).any():
        raise StackError(f"{what} must sum to 1 in each row.")
    return values
