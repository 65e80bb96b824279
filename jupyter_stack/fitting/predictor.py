"""Fitted members wired together: all that predicting needs, with no tie to the cache or the training rows."""

from collections.abc import Collection, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import config_context, get_config

from jupyter_stack.data.dataset import check_aligned
from jupyter_stack.data.schema import Schema
from jupyter_stack.data.table import Table
from jupyter_stack.data.target import Target
from jupyter_stack.data.text import Array
from jupyter_stack.engine.pins import Pins
from jupyter_stack.engine.threads import on_threads, one_thread
from jupyter_stack.ensemble.scores import ENSEMBLE, who
from jupyter_stack.ensemble.wiring import Wiring
from jupyter_stack.errors import StackError, counted
from jupyter_stack.learners.anatomy import params_of, parts
from jupyter_stack.learners.libraries import LIBRARIES
from jupyter_stack.learners.member import Member
from jupyter_stack.learners.shortcuts import quickened

# Chunks never depend on the number of cores, and each runs on one thread, so neither do the results.
_CHUNK_ROWS = 12_500
_THREAD_SAFE = tuple(f"{module}." for module in ("sklearn", *LIBRARIES, "jupyter_stack.export.boosters"))


@dataclass(frozen=True, eq=False)
class Predictor:
    schema: Schema
    wiring: Wiring
    # For each learner that is needed, the models to average; none if its predictions are made elsewhere.
    members: Mapping[str, tuple[Member, ...]]
    thresholds: Mapping[str, float]
    pins: Pins | None = None  # outside the notebook, if its code reads files as it predicts

    def __getstate__(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}

    @cached_property
    def _quick(self) -> dict[str, list[Member]]:
        return {name: [quickened(model) for model in models] for name, models in self.members.items()}

    @cached_property
    def _thread_safe(self) -> bool:
        """The user's own code is never called from two threads."""
        estimators = [model.estimator for models in self.members.values() for model in models]
        return all(
            f"{type(part).__module__}.".startswith(_THREAD_SAFE)
            and type(part).__name__ != "FrozenEstimator"
            and not any(callable(value) and not isinstance(value, type) for value in params_of(part).values())
            for part in (*estimators, *parts(estimators))
        )

    def predictions(self, table: Table, supplied: Mapping[str, Any] | None = None) -> dict[str, Array]:
        """Each member's predictions for a table that `schema` has read."""
        if not isinstance(supplied, Mapping | None):
            raise StackError("`predictions` takes a dict by learner's name: predictions={'name': values}.")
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
        config = get_config()

        def chunk(rows: slice) -> dict[str, Array]:
            def ask(tables: dict[str, Table]) -> dict[str, Array]:
                return {name: given[name][rows] if name in given else self._ask(name, tables[name]) for name in tables}

            with one_thread(), config_context(**config):
                return self.wiring.forward(table.take(rows) if len(table) > _CHUNK_ROWS else table, self.members, ask)

        slices = [slice(first, first + _CHUNK_ROWS) for first in range(0, len(table) or 1, _CHUNK_ROWS)]
        with self.pins.checked() if self.pins else nullcontext():
            chunks = on_threads(chunk, slices) if self._thread_safe else [chunk(rows) for rows in slices]
        return {name: np.concatenate([one[name] for one in chunks]) for name in self.members}

    def _ask(self, name: str, table: Table) -> Array:
        try:
            outputs = [model.output(table) for model in self._quick[name]]
        except Exception as error:
            kind = "" if isinstance(error, StackError) else f"{type(error).__name__}: "
            raise StackError(f"{who(name)} failed on the new rows: {kind}{error}") from error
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
    expected = target.shape(len(index))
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
