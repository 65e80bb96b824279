"""The built-in metalearners that give each learner one weight, as JSON and back."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np

from jupyter_stack.ensemble.combiners import Combiner, FixedWeights, NonNegativeGLM
from jupyter_stack.ensemble.limits import Limits
from jupyter_stack.export.layout import Json

if TYPE_CHECKING:
    from jupyter_stack.export.models import Reader, Writer

COMBINER_TYPES = ("mean", "glm", "limited_glm")


def write_combiner(model: Combiner, writer: "Writer") -> Json:
    about = {"classes": int(model.classes), "positive": int(model.positive), "weights": model.weights_.tolist()}
    if not isinstance(model, NonNegativeGLM):
        return about | {"type": "mean"}
    about |= {"eps": model.eps_} if model.classes else {"centre": model.centre_, "spread": model.spread_}
    about |= {"limits": asdict(model.limits_)} if model.limits_ else {}
    return about | {
        "type": "limited_glm" if model.limits_ else "glm",
        "intercept": model.intercept_.tolist(),
        "scaler": model.scaler_ and writer.scaler(model.scaler_),
        "coefficients": writer.array(model.raw_coefficients_),
    }


def read_combiner(about: Json, reader: "Reader") -> Combiner:
    kind = FixedWeights if about["type"] == "mean" else NonNegativeGLM
    model = kind(len(about["weights"]), about["classes"], about["positive"])
    model.weights_ = np.array(about["weights"])
    if isinstance(model, NonNegativeGLM):
        model.__dict__.update({f"{name}_": about[name] for name in ("eps", "centre", "spread") if name in about})
        model.intercept_, model.raw_coefficients_ = np.array(about["intercept"]), reader.array(about["coefficients"])
        model.scaler_ = about["scaler"] and reader.scaler(about["scaler"])
        model.limits_ = Limits(**about["limits"]) if about["type"] == "limited_glm" else None
    return model
