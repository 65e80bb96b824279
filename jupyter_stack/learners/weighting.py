"""Getting row weights to every step that takes them."""

from inspect import signature
from typing import Any

from sklearn import config_context, get_config
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from jupyter_stack.learners.anatomy import is_search, parts, spine, steps_of, wrapped_by
from jupyter_stack.learners.libraries import comes_from

WEIGHT = "sample_weight"


def is_routed(estimator: Any) -> bool:
    """Whether the user has said, by scikit-learn's metadata routing, where weights and groups go."""
    requested = any("_metadata_request" in getattr(part, "__dict__", ()) for part in parts(estimator))
    return requested and bool(get_config()["enable_metadata_routing"])


def _is_search_of_pipeline(estimator: Any) -> bool:
    """Without routing, the weights reach such a search's fits, but not the scores by which it chooses."""
    return any(is_search(part) and weight_keywords(part) not in ([], [WEIGHT]) for part in spine(estimator))


def needs_routing(estimator: Any) -> bool:
    """Whether only metadata routing gets the weights everywhere, and every part that takes them knows of routing."""
    if is_routed(estimator) or not _is_search_of_pipeline(estimator):
        return False
    with config_context(enable_metadata_routing=True):
        return all(hasattr(part, "set_fit_request") for part in parts(estimator) if has_fit_parameter(part, WEIGHT))


def request_weights(estimator: Any) -> None:
    """In place, and with routing on."""

    def weighted(scoring: Any) -> Any:
        if isinstance(scoring, list | tuple | set | dict):
            return {name: weighted(scoring[name] if isinstance(scoring, dict) else name) for name in scoring}
        scorer = get_scorer(scoring)
        return scorer.set_score_request(sample_weight=True) if hasattr(scorer, "set_score_request") else scoring

    for part in parts(estimator):
        if is_search(part):
            part.scoring = weighted(part.scoring)
        for method in ("fit", "score"):
            if hasattr(part, f"set_{method}_request") and WEIGHT in signature(getattr(type(part), method)).parameters:
                getattr(part, f"set_{method}_request")(sample_weight=True)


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
    if _is_search_of_pipeline(estimator) and not needs_routing(estimator):
        return "is fitted with the weights, but a search around a Pipeline ranks its candidates without them."
    return None
