"""Looking inside an estimator, and making changed copies of one. The user's object is only read."""

import copy
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from jupyter_stack.errors import StackError
from jupyter_stack.learners.libraries import comes_from, library_of

Edit = Callable[[Any, dict[str, Any]], dict[str, Any]]

_WRAPPED = ("estimator", "regressor", "classifier", "base_estimator")
_KEPT_BY_CLONE = ("_sklearn_output_config", "_metadata_request")


def params_of(estimator: Any) -> dict[str, Any]:
    """An estimator's own parameters; none for a frozen one, or a class that doesn't declare them."""
    if isinstance(estimator, type | FrozenEstimator):
        return {}
    try:
        return dict(estimator.get_params(deep=False))
    except (AttributeError, TypeError):
        return {}


def parts(value: Any) -> Iterator[Any]:
    """Every estimator in `value`, outermost first."""
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from parts(item)
    elif hasattr(value, "fit") and not isinstance(value, type):
        yield value
        yield from parts(params_of(value))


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


def rebuilt(value: Any, edit: Edit = lambda estimator, params: params) -> Any:
    """An unfitted copy, with the parameters of every estimator in it passed through `edit`.

    This is `clone`, except that it also copes with CatBoost's list parameters and with plain classes.
    """
    if isinstance(value, FrozenEstimator):
        return value
    if type(value) in (list, tuple):
        return type(value)(rebuilt(item, edit) for item in value)
    if type(value) is dict:
        return {key: rebuilt(item, edit) for key, item in value.items()}
    library = library_of(value)
    if not (given := params_of(value)) and not library.booster and not comes_from(value, "sklearn.base"):
        return _copied(value)
    params = edit(value, {name: rebuilt(item, edit) for name, item in given.items()})
    try:
        new = type(value)(**params)
    except TypeError:
        return _copied(value)
    kept = params_of(new)
    if not library.booster and any(kept.get(name) is not item for name, item in params.items()):
        return _copied(value)  # its constructor changes its arguments, and would do so again
    for name in _KEPT_BY_CLONE:
        if name in getattr(value, "__dict__", ()):
            setattr(new, name, copy.deepcopy(getattr(value, name)))
    return new


def _copied(value: Any) -> Any:
    try:
        return copy.deepcopy(value)
    except TypeError:  # it holds something like a lock or an open file, which the copies share
        if not hasattr(value, "fit"):
            return value
        new = copy.copy(value)
        vars(new).update({name: _copied(item) for name, item in vars(value).items()})
        return new


def _accepts(estimator: Any, name: str) -> bool:
    declared = inspect.signature(type(estimator).__init__).parameters
    return name in declared or any(one.kind is one.VAR_KEYWORD for one in declared.values())


def template(estimator: Any) -> Any:
    """A copy without thread counts or verbosity, which change no result and so no cache key."""

    def edit(part: Any, params: dict[str, Any]) -> dict[str, Any]:
        library = library_of(part)
        declared = inspect.signature(type(part).__init__).parameters
        for name in {*library.threads, *library.logging} & set(params):
            if name not in declared or declared[name].default is not inspect.Parameter.empty:
                del params[name]
        if library.named_categories:  # CatBoost copies lists, which `clone` inside a search refuses
            for name in (library.named_categories, "class_weights", "text_features"):
                if isinstance(params.get(name), list):
                    params[name] = tuple(params[name])
        return params

    return rebuilt(estimator, edit)


def configured(estimator: Any, seed: int, threads: int) -> Any:
    """A copy that is ready to fit: silent, on that many threads, and seeded if it wasn't."""

    def edit(part: Any, params: dict[str, Any]) -> dict[str, Any]:
        library = library_of(part)
        wanted = dict(library.quiet)
        if library.booster or library.to_one_thread:
            wanted[library.threads[0]] = threads
        unseeded = all(params.get(name) is None for name in library.seeds)
        if unseeded and (library.booster or library.seeds[0] in params):
            wanted[library.seeds[0]] = seed
        splitter: Any = params.get("cv")
        if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
            splitter.random_state = seed
        return params | {name: value for name, value in wanted.items() if _accepts(part, name)}

    return rebuilt(estimator, edit)


def with_params(estimator: Any, part: Any, change: Callable[[dict[str, Any]], dict[str, Any]]) -> Any:
    """A copy in which one part has other parameters."""
    return rebuilt(estimator, lambda one, params: change(params) if one is part else params)


def single_threaded(fitted: Any) -> None:
    """Make a fitted model predict on one thread: a forest's threads add up in any order."""
    for part in [*parts(fitted), *parts(getattr(fitted, "best_estimator_", None))]:
        if narrow := library_of(part).to_one_thread:
            narrow(part)
