"""A model that is already trained, as a member of a blend."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from jupyter_stack.data.dataset import Dataset
from jupyter_stack.data.schema import Schema
from jupyter_stack.data.target import SCALES
from jupyter_stack.data.text import Array
from jupyter_stack.errors import StackError
from jupyter_stack.learners.anatomy import spine
from jupyter_stack.learners.labels import places_of
from jupyter_stack.learners.libraries import library_of
from jupyter_stack.learners.member import Member
from jupyter_stack.learners.needs import needs_of
from jupyter_stack.learners.preparation import prepare

_SAMPLE = 1_000


@dataclass(frozen=True)
class OnColumns:
    estimator: Any
    names: list[Any]

    def predict(self, X: Any) -> Any:
        return self.estimator.predict(X[self.names])

    def predict_proba(self, X: Any) -> Any:
        return self.estimator.predict_proba(X[self.names])


def as_it_is(frozen: FrozenEstimator, data: Dataset, rows: Array) -> Member:
    """It gets the columns that it was trained on, and answers on the stack's scale."""
    target, table = data.target, data.features
    names = list(getattr(frozen, "feature_names_in_", getattr(frozen, "feature_names_", ())))
    chooses = table.form == "frame" and names and names != table.names and all(map(table.has, names))
    columns = [table.column(name).name for name in names] if chooses else None
    model: Any = frozen
    if target.transform:
        sample = data.take(rows[:: 1 + len(rows) // _SAMPLE])
        X = sample.features.raw()
        model = _on_the_learned_scale(frozen, X[columns] if columns else X, sample.target.values, target.transform)
    seen = None
    if target.n_classes:
        if not hasattr(frozen, "predict_proba"):
            raise StackError(
                "it has no probabilities, and a frozen model can't be calibrated here. Calibrate it first."
            )
        known = np.asarray(frozen.classes_)
        packed = library_of(spine(frozen.estimator)[-1]).labels == "packed" and len(known) == target.n_classes
        seen = np.arange(len(known)) if packed else places_of(known, target.labels)
    preparation = prepare(needs_of(frozen), table, rows, None)
    return Member(
        OnColumns(model, columns) if columns else model, preparation, Schema.of(table), target.without_rows(), seen
    )


def _on_the_learned_scale(frozen: FrozenEstimator, X: Any, y: Array, transform: str) -> Any:
    """It may have been trained on the target or on its logarithm. The training rows show which."""
    forward, back, _ = SCALES[transform]
    given, smallest = np.ravel(frozen.predict(X)), back(y.min())
    least = min(smallest, 0) if transform == "log1p" else smallest / 10  # for a prediction that has no logarithm
    if np.median(np.abs(given - y)) <= np.median(np.abs(forward(np.maximum(given, least)) - y)):
        return frozen
    # Only scikit-learn's classes, so that it is saved as any other model is. A prediction goes back through both steps.
    within_range = FunctionTransformer(inverse_func=partial(np.maximum, least), check_inverse=False)
    scale = make_pipeline(FunctionTransformer(back, forward, check_inverse=False), within_range)
    return TransformedTargetRegressor(frozen, transformer=scale, check_inverse=False).fit(X, y)
