"""Getting row weights to every step that takes them."""

from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from jupyter_stack.learners.anatomy import is_search, parts, spine, steps_of, wrapped_by
from jupyter_stack.learners.libraries import comes_from

WEIGHT = "sample_weight"


def is_routed(estimator: Any) -> bool:
    """Whether the user has said, by scikit-learn's metadata routing, where weights and groups go."""
    requested = any("_metadata_request" in getattr(part, "__dict__", ()) for part in parts(estimator))
    return requested and bool(get_config()["enable_metadata_routing"])


def weight_keywords(estimator: Any) -> list[str]:
    """The keywords under which `fit` takes weights. Empty if they can't reach the final estimator."""
    if is_routed(estimator):
        return [WEIGHT]
    if isinstance(estimator, Pipeline):
        steps = steps_of(estimator)
        if any(hasattr(step, "fit_resample") for _, step in steps) or not weight_keywords(steps[-1][1]):
            return []
        return [f"{name}__{keyword}" for name, step in steps for keyword in weight_keywords(step)]
    inner = wrapped_by(estimator)
    if is_search(estimator) or comes_from(estimator, "sklearn.compose._target"):
        return weight_keywords(inner[0]) if inner else [WEIGHT]
    if comes_from(estimator, "sklearn.ensemble._voting", "sklearn.ensemble._stacking"):
        return [WEIGHT] if all(weight_keywords(one) == [WEIGHT] for one in inner) else []
    if comes_from(estimator, "sklearn.calibration") and inner and isinstance(inner[0], Pipeline):
        return [WEIGHT, *weight_keywords(inner[0])]
    return [WEIGHT] if hasattr(estimator, "fit") and has_fit_parameter(estimator, WEIGHT) else []


def weight_note(estimator: Any) -> str | None:
    """How a learner falls short of using the weights, if it does."""
    keywords = weight_keywords(estimator)
    if not keywords:
        return "takes no weights, so it is fitted without them and scored with them."
    if WEIGHT not in keywords and any(map(is_search, spine(estimator))):
        return "is fitted with the weights, but a search around a Pipeline ranks its candidates without them."
    return None
