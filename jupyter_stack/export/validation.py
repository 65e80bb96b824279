"""scikit-learn's conventions for wrong input, which its searches and checks rely on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from jupyter_stack.data.schema import Schema
from jupyter_stack.errors import StackError


class StackValueError(StackError, ValueError):
    """A `StackError` that is also the `ValueError` that scikit-learn expects of an estimator."""


@contextmanager
def as_value_errors() -> Iterator[None]:
    try:
        yield
    except StackError as error:
        raise StackValueError(str(error)).with_traceback(error.__traceback__) from error.__cause__


def _array(X: Any, estimator: Any, least_rows: int) -> Any:
    """`X` checked if it is an array, or like one. Frames and columns of text are the stack's own affair."""
    if hasattr(X, "columns") or hasattr(X, "name") or isinstance(X, dict):
        return X
    if not sparse.issparse(X):
        array = np.asarray(X) if hasattr(X, "__array__") else np.array(X, dtype=object)
        if array.dtype.names or (array.ndim == 1 and array.dtype.kind in "OSU" and _has_text(array, (str, dict))):
            return X
        if array.dtype.kind in "SU" or (array.dtype == object and _has_text(array, (str,))):
            return array
        X = array
    return check_array(
        X, accept_sparse=True, ensure_all_finite="allow-nan", ensure_min_samples=least_rows, estimator=estimator
    )


def _has_text(array: Any, kinds: tuple[type, ...]) -> bool:
    return any(isinstance(cell, kinds) for cell in array.flat)


def checked_training(estimator: Any, X: Any, y: Any, task: str) -> tuple[Any, Any]:
    if y is None:
        raise StackError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    X = _array(X, estimator, least_rows=2)
    if hasattr(y, "columns") or hasattr(y, "name"):
        return X, y
    y = column_or_1d(y, warn=True)
    if y.dtype.kind == "f":
        check_array(y, ensure_2d=False, input_name="y")
        if task == "classification":
            check_classification_targets(y)
    return X, y


def checked_rows(estimator: Any, X: Any, schema: Schema) -> Any:
    if schema.form not in ("array", "sparse"):
        return X
    X = _array(X, estimator, least_rows=0)
    widths = (schema.width, len(schema.fields) or schema.width)
    if (isinstance(X, np.ndarray) or sparse.issparse(X)) and X.ndim == 2 and X.shape[1] not in widths:
        raise StackError(
            f"X has {X.shape[1]} features, but {type(estimator).__name__} is expecting {schema.width} "
            "features as input."
        )
    return X
