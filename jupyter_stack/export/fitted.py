"""What the stacked estimators and a loaded file have in common: they predict, and they pickle."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from sklearn.base import BaseEstimator

from jupyter_stack.data.schema import Schema
from jupyter_stack.data.target import Target
from jupyter_stack.data.text import Array
from jupyter_stack.engine import shipping


class Predicts(Protocol):
    """A `Predictor`, or an ONNX graph that stands for one."""

    @property
    def schema(self) -> Schema: ...

    def predict(self, X: Any, *, supplied: Mapping[str, Any] | None = None) -> Array: ...

    def predict_proba(self, X: Any, *, supplied: Mapping[str, Any] | None = None) -> Array: ...


class Standalone(BaseEstimator):  # type: ignore[misc]
    """An estimator around a predictor."""

    _pickles_opaquely = True
    _predictor: Predicts

    def _adopt(self, predictor: Predicts, target: Target) -> None:
        self._predictor = predictor
        names = [item.name for item in predictor.schema.fields]
        self.n_features_in_ = len(names) if predictor.schema.form == "frame" else predictor.schema.width
        self.__dict__.pop("feature_names_in_", None)
        if predictor.schema.form == "frame" and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, dtype=object)
        if target.classes is not None:
            self.classes_ = target.classes.copy()

    def __sklearn_is_fitted__(self) -> bool:
        return "_predictor" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _users_modules(self) -> shipping.Modules:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        # Plain pickle can't write a class that was defined in a notebook.
        return {"shipped": shipping.dumps(dict(vars(self)), self._users_modules())}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        self.__dict__.update(shipping.loads(state["shipped"]))
