"""A fitted learner, with the preparation that was fitted beside it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jupyter_stack.data.schema import Schema
from jupyter_stack.data.table import Table
from jupyter_stack.data.target import Target
from jupyter_stack.data.text import Array
from jupyter_stack.errors import StackError, counted
from jupyter_stack.learners.preparation import Preparation


@dataclass(frozen=True, eq=False, repr=False)
class Member:
    """One fit of one learner. It predicts from rows as the user has them.

    Attributes
    ----------
    estimator
        The fitted estimator. Its public attributes, such as ``coef_``, can be read on the member too.
    """

    estimator: Any
    preparation: Preparation
    schema: Schema
    target: Target  # without rows
    seen: Array | None = None  # the class of each probability that the estimator, or `calibrator`, gives
    calibrator: Any = None
    own_threshold: float | None = None  # at which the estimator's `predict` says "positive", if not at a half

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "estimator":
            raise AttributeError(name)
        return getattr(self.estimator, name)

    def __repr__(self) -> str:
        return f"Member({self.estimator!r})"

    @property
    def classes_(self) -> Array:
        if self.target.classes is None:
            raise AttributeError("classes_")
        return self.target.classes

    def predict(self, X: Any) -> Array:
        predictions = self.target.reduced(self.output(self.schema.read(X)))
        return self.target.answers(predictions, 0.5 if self.own_threshold is None else self.own_threshold)

    def predict_proba(self, X: Any) -> Array:
        if not self.target.n_classes:
            raise StackError("a regressor has no probabilities. Use `predict`.")
        return self.output(self.schema.read(X))

    def output(self, table: Table) -> Array:
        """A number a row for regression, else a probability for each row and each of the stack's classes."""
        rows = len(table)
        if not rows:
            return np.empty((0, self.target.n_classes) if self.target.n_classes else 0)
        incomplete = self.preparation.incomplete_rows(table)
        if incomplete.any() and not incomplete.all():  # so that a row's prediction doesn't depend on its batch
            groups = [np.flatnonzero(incomplete), np.flatnonzero(~incomplete)]
            outputs = np.concatenate([self.output(table.take(group)) for group in groups])
            return outputs[np.argsort(np.concatenate(groups))]
        X = self.preparation.apply(table)
        if self.seen is None:
            return _checked(self.estimator.predict(X), (rows,))
        if self.calibrator is None:
            given = _checked(self.estimator.predict_proba(X), (rows, len(self.seen)))
        else:
            given = self.calibrator.predict_proba(self.estimator, X)
        if len(self.seen) > 2 and given.min() >= 0 and given.max() <= 1:
            given = _summing_to_one(given)
        if given.min() < -1e-6 or np.abs(given.sum(axis=1) - 1).max() > 1e-3:
            raise StackError("its probabilities are negative or don't sum to 1.")
        output = np.zeros((rows, self.target.n_classes))
        output[:, self.seen] = given.clip(0, 1)
        return output


def _summing_to_one(given: Array) -> Array:
    """A booster's one-against-all objective gives each class a probability by itself."""
    sums = given.sum(axis=1, keepdims=True)
    is_off = (np.abs(sums - 1) > 1e-5) & (sums > 0)
    return np.asarray(np.divide(given, sums, out=given.copy(), where=is_off))


def _checked(returned: Any, shape: tuple[int, ...]) -> Array:
    values = np.asarray(returned)
    if values.shape not in (shape, (*shape, 1)):
        raise StackError(f"it returned the shape {values.shape}, where {shape} was needed.")
    values = values.astype(float).reshape(shape)
    if bad := int((~np.isfinite(values)).reshape(shape[0], -1).any(axis=1).sum()):
        raise StackError(f"it returned NaN or infinity for {counted(bad, 'row')}.")
    return values
