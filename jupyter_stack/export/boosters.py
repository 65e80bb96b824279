"""Boosters in their libraries' own formats, which those libraries keep readable across versions."""

import tempfile
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from jupyter_stack.data.text import Array
from jupyter_stack.export.layout import Json
from jupyter_stack.export.values import read_value, write_value

_XGBOOST = ("XGBClassifier", "XGBRegressor")
_CATBOOST = ("CatBoostClassifier", "CatBoostRegressor")


def write_booster(model: Any, alone: bool) -> tuple[Json, str, bytes] | None:
    """A booster's description, file suffix and bytes; None for any other object.

    `alone` says that it is the whole learner, so that only `predict` and `predict_proba` will be called.
    """
    package, name = type(model).__module__.partition(".")[0], type(model).__name__
    about: Json = {"type": package, "class": name}
    if package == "xgboost" and name == "Booster":
        return about, "ubj", bytes(model.save_raw("ubj"))
    if package == "xgboost" and name in _XGBOOST and model.__sklearn_is_fitted__() and not callable(model.objective):
        about |= {"missing": write_value(model.missing), "categorical": bool(model.enable_categorical)}
        return about | {"linear": model.booster == "gblinear"}, "ubj", _through_a_file(model, "ubj")
    if package == "catboost" and name in _CATBOOST and model.is_fitted():
        return about, "cbm", _through_a_file(model, "cbm")
    if package == "lightgbm" and name == "Booster":
        return about, "txt", model.model_to_string().encode()
    if package == "lightgbm" and alone and hasattr(model, "booster_") and not callable(model.objective):
        return about, "txt", model.booster_.model_to_string().encode()
    return None


def _through_a_file(model: Any, suffix: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(str(file := Path(folder, f"model.{suffix}")))
        return file.read_bytes()


def read_booster(about: Json, content: bytes) -> Any:
    library, name = import_module(about["type"]), about["class"]
    if about["type"] == "catboost":
        # From bytes it would leave out its parameters, and a Poisson model would predict logarithms.
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "model.cbm")).write_bytes(content)
            return getattr(library, name)().load_model(str(file))
    if about["type"] == "lightgbm":
        booster = library.Booster(model_str=content.decode())
        return booster if name == "Booster" else _LightGBM(booster)
    if name == "Booster":
        return library.Booster({"nthread": 1}, model_file=bytearray(content))
    model = getattr(library, name)(booster="gblinear" if about["linear"] else None)
    model.load_model(bytearray(content))
    model.missing, model.enable_categorical, model.n_jobs = read_value(about["missing"]), about["categorical"], 1
    model.get_booster().set_param("nthread", 1)
    return model


@dataclass(frozen=True)
class _LightGBM:
    """LightGBM's scikit-learn classes can't be made from a model file."""

    booster_: Any

    def predict(self, X: Any) -> Array:
        return np.asarray(self.booster_.predict(X, num_threads=1))

    def predict_proba(self, X: Any) -> Array:
        given = self.predict(X)
        return given if given.ndim == 2 else np.column_stack([1 - given, given])
