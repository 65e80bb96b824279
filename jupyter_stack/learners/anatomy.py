"""Looking inside an estimator."""

from collections.abc import Callable, Iterator
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from jupyter_stack.errors import StackError
from jupyter_stack.learners.libraries import comes_from, library_of

_WRAPPED = ("estimator", "regressor", "classifier", "base_estimator")
_GRIDS = ("param_grid", "param_distributions")


def params_of(estimator: Any) -> dict[str, Any]:
    """An estimator's own parameters; none for a frozen one, or a class that doesn't declare them."""
    if isinstance(estimator, type | FrozenEstimator):
        return {}
    try:
        return dict(estimator.get_params(deep=False))
    except (AttributeError, TypeError):
        return {}


def estimators_in(value: Any) -> Iterator[Any]:
    """`value` if it is an estimator, or else those in its lists and dicts."""
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from estimators_in(item)
    elif hasattr(value, "fit") and not isinstance(value, type):
        yield value


def parts(value: Any) -> Iterator[Any]:
    """Every estimator in `value`, outermost first."""
    for estimator in estimators_in(value):
        yield estimator
        yield from parts(params_of(estimator))


def steps_of(pipeline: Pipeline) -> list[tuple[str, Any]]:
    return [(name, step) for name, step in pipeline.steps if step is not None and step != "passthrough"]


def wrapped_by(estimator: Any) -> list[Any]:
    """The estimators that a search, a calibration, a vote or the like is made of."""
    params = params_of(estimator)
    inner = [params.get(name) for name in _WRAPPED]
    if isinstance(params.get("estimators"), list | tuple):
        inner += [pair[-1] for pair in params["estimators"] if isinstance(pair, list | tuple)]
    return [one for one in inner if hasattr(one, "fit")]


def spine(estimator: Any) -> list[Any]:
    """The estimator, what it wraps or ends in, and so on down to the one that does the learning."""
    inner = [step for _, step in steps_of(estimator)][-1:] if isinstance(estimator, Pipeline) else []
    inner = inner or wrapped_by(estimator)
    return [estimator, *(spine(inner[0]) if len(inner) == 1 else [])]


def is_search(estimator: Any) -> bool:
    return comes_from(estimator, "sklearn.model_selection._search")


def tags_of(estimator: Any) -> Any:
    """scikit-learn's tags, or None for a class that has none."""
    try:
        return get_tags(estimator)
    except (AttributeError, TypeError, ValueError):
        return None


def task_of(name: str, estimator: Any) -> str | None:
    """What a learner is for, or None if it doesn't say. Anything that can't be a learner is an error."""
    if isinstance(estimator, type):
        raise StackError(f"{name} is the class {estimator.__name__}. Make an instance: {estimator.__name__}().")
    kind = getattr(tags_of(estimator), "estimator_type", None) or getattr(estimator, "_estimator_type", None)
    what = type(spine(estimator)[-1]).__name__
    if kind not in (None, "classifier", "regressor"):
        raise StackError(f"{name} is a {kind.replace('_', ' ')} ({what}). Use a classifier or a regressor.")
    if not hasattr(estimator, "predict") and kind is None:
        raise StackError(f"{name} ({what}) has no `predict`. A learner is a classifier or a regressor.")
    if not hasattr(estimator, "fit"):
        raise StackError(f"{name} ({what}) has no `fit`. A learner is a classifier or a regressor.")
    if kind is None:
        return "classification" if hasattr(estimator, "predict_proba") else None
    return "classification" if kind == "classifier" else "regression"


def settings_of(estimator: Any) -> Iterator[tuple[str, Any]]:
    """The parameters that are set in any of its parts, and every value that a search in it tries."""
    found: list[tuple[str, Any]] = []

    def note(name: str, value: Any) -> Any:
        found.append((name, value))
        return value

    for part in parts(estimator):
        edited_settings(params_of(part), note)
    return ((name, value) for name, value in found if value is not None)


def edited_settings(params: dict[str, Any], edit: Callable[[str, Any], Any]) -> dict[str, Any]:
    """One estimator's parameters passed through `edit`, which gets each candidate of a search by its bare name."""

    def in_grid(grid: Any) -> Any:
        if not isinstance(grid, dict):
            return [in_grid(one) for one in grid]
        return {
            name: [edit(name.rpartition("__")[2], one) for one in tried] if isinstance(tried, list | tuple) else tried
            for name, tried in grid.items()
        }

    return {name: in_grid(value) if name in _GRIDS and value else edit(name, value) for name, value in params.items()}


def single_threaded(fitted: Any) -> None:
    """Make a fitted model predict on one thread: a forest's threads add up in any order."""
    for part in [*parts(fitted), *parts(getattr(fitted, "best_estimator_", None))]:
        if narrow := library_of(part).to_one_thread:
            narrow(part)
