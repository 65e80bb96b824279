"""Copies of an estimator, with the arguments that the user gave and nothing learned. The user's object is only read."""

import copy
import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from jupyter_stack.learners.anatomy import params_of, parts, spine
from jupyter_stack.learners.libraries import comes_from, library_of
from jupyter_stack.learners.resetting import unfitted

Edit = Callable[[Any, dict[str, Any]], dict[str, Any]]

# Their constructors only store their arguments, so calling one again makes an unfitted copy.
_CONVENTIONAL = ("sklearn", "imblearn", "jupyter_stack")
_KEPT_BY_CLONE = ("_sklearn_output_config", "_metadata_request")
_CATBOOST_LISTS = ("cat_features", "text_features", "class_weights", "class_names")


def _unchanged(part: Any, params: dict[str, Any]) -> dict[str, Any]:
    return params


def rebuilt(value: Any, edit: Edit = _unchanged, reset: bool = False) -> Any:
    """A copy, with the parameters of every estimator in it passed through `edit`.

    This is `clone`, except that it copes with CatBoost's list parameters, and copies the user's own classes whole.
    `reset` says that those may have been fitted.
    """
    around: set[int] = set()  # an estimator may refer back to one that it is part of

    def copied(value: Any) -> Any:
        if isinstance(value, FrozenEstimator):
            return value
        if type(value) in (list, tuple):
            return type(value)(map(copied, value))
        if type(value) is dict:
            return {key: copied(item) for key, item in value.items()}
        if isinstance(value, type) or not hasattr(value, "fit"):
            return _deep_copy(value, {})
        if _is_conventional(value):
            with suppress(TypeError):  # from a subclass that fixes some of a booster's arguments
                return _constructed(value, edit(value, copied(params_of(value))))
        around.add(id(value))
        plain = unfitted(value) if reset else value
        inner = {
            id(one): copied(one) for one in _estimators_in(getattr(plain, "__dict__", {})) if id(one) not in around
        }
        around.discard(id(value))
        new = _deep_copy(plain, inner)
        _set_params(new, edit(value, params_of(new)))
        return new

    return copied(value)


def _is_conventional(estimator: Any) -> bool:
    if library_of(estimator).booster:
        return bool(params_of(estimator)) or type(estimator).__module__.startswith("catboost")
    return type(estimator).__module__.partition(".")[0] in _CONVENTIONAL and hasattr(estimator, "get_params")


def _constructed(like: Any, params: dict[str, Any]) -> Any:
    new = type(like)(**params)
    for name in _KEPT_BY_CLONE:
        if name in vars(like):
            setattr(new, name, copy.deepcopy(getattr(like, name)))
    return new


def _estimators_in(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _estimators_in(item)
    elif hasattr(value, "fit") and not isinstance(value, type):
        yield value


def _deep_copy(value: Any, replaced: dict[int, Any]) -> Any:
    """`replaced` has the copies to use for some of the objects in it, by their ids."""
    try:
        return copy.deepcopy(value, dict(replaced))
    except TypeError:  # it holds something like a lock or an open file, which the copies share
        if not hasattr(value, "fit"):
            return value
        new = copy.copy(value)
        vars(new).update({name: _deep_copy(item, replaced) for name, item in vars(value).items()})
        return new


def _set_params(estimator: Any, params: dict[str, Any]) -> None:
    """A parameter that is not among them returns to its default."""
    declared = inspect.signature(type(estimator).__init__).parameters
    for name, old in params_of(estimator).items():
        new = params[name] if name in params or name not in declared else declared[name].default
        if new is not old and name in vars(estimator):
            setattr(estimator, name, new)


def with_params(estimator: Any, part: Any, change: Callable[[dict[str, Any]], dict[str, Any]]) -> Any:
    """A copy in which one part has other parameters."""
    return rebuilt(estimator, lambda one, params: change(params) if one is part else params)


def template(estimator: Any) -> Any:
    """An unfitted copy without thread counts or verbosity, which change no result and so no cache key."""

    def edit(part: Any, params: dict[str, Any]) -> dict[str, Any]:
        library = library_of(part)
        declared = inspect.signature(type(part).__init__).parameters
        for name in {*library.threads, *library.logging} & set(params):
            has_default = name in declared and declared[name].default is not inspect.Parameter.empty
            if has_default or (name not in declared and _is_conventional(part)):
                del params[name]
        if library.named_categories:  # CatBoost copies lists, which `clone` inside a search refuses
            for name in _CATBOOST_LISTS:
                if isinstance(params.get(name), list | np.ndarray):
                    params[name] = tuple(np.asarray(params[name], dtype=object).tolist())
        return params

    return rebuilt(estimator, edit, reset=True)


def seeded(estimator: Any, seed: int) -> Any:
    """A copy in which every unseeded part has a seed of its own. The one that does the learning gets `seed` itself."""
    main, others = spine(estimator)[-1], np.random.default_rng(seed)
    left = {id(inner) for part in parts(estimator) for inner in _left_unseeded(part)}

    def edit(part: Any, params: dict[str, Any]) -> dict[str, Any]:
        library = library_of(part)
        is_unseeded = all(params.get(name) is None for name in library.seeds) and id(part) not in left
        if is_unseeded and (library.seeds[0] in params or (library.booster and _accepts(part, library.seeds[0]))):
            params[library.seeds[0]] = seed if part is main else int(others.integers(2**31 - 1))
        splitter: Any = params.get("cv")
        if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
            splitter.random_state = seed
        return params

    return rebuilt(estimator, edit)


def _left_unseeded(part: Any) -> list[Any]:
    if comes_from(part, "jupyter_stack.export"):  # a stack seeds its own learners
        return list(parts(params_of(part)))
    if _is_conventional(part):
        return []
    # The user's own class may fit one part many times. Unseeded, each fit draws from NumPy's seeded generator.
    inside = parts(list(_estimators_in(getattr(part, "__dict__", {}))))
    return [one for one in inside if _is_conventional(one) and not library_of(one).booster]


def configured(estimator: Any, seed: int, threads: int) -> Any:
    """A copy that is ready to fit: seeded, silent, and on that many threads."""

    def edit(part: Any, params: dict[str, Any]) -> dict[str, Any]:
        library = library_of(part)
        wanted = dict(library.quiet)
        if library.booster or library.to_one_thread:
            wanted[library.threads[0]] = threads
        return params | {name: value for name, value in wanted.items() if _accepts(part, name)}

    return rebuilt(seeded(estimator, seed), edit)


def _accepts(estimator: Any, name: str) -> bool:
    declared = inspect.signature(type(estimator).__init__).parameters
    return name in declared or any(one.kind is one.VAR_KEYWORD for one in declared.values())
