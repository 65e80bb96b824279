"""Copies of an estimator, with the arguments that the user gave and nothing learned. The user's object is only read."""

import copy
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import CellType, FunctionType
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from jupyter_stack.learners.anatomy import estimators_in, params_of, parts, spine
from jupyter_stack.learners.libraries import comes_from, library_of
from jupyter_stack.learners.resetting import attributes_of, unfitted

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
    own: dict[int, Any] = {}  # the copies under way: a part, a method or a closure may refer back to its owner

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
        plain = unfitted(value) if reset else value
        own[id(value)] = new = copy.copy(plain)
        state = attributes_of(plain)
        replaced = own | {id(one): copied(one) for one in estimators_in(state) if id(one) not in own}
        replaced |= {id(item): _closing_over(item, replaced) for item in state.values() if inspect.isfunction(item)}
        for name, item in state.items():
            object.__setattr__(new, name, _deep_copy(item, replaced))
        del own[id(value)]
        _edit_in_place(new, partial(edit, value))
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


def _deep_copy(value: Any, replaced: dict[int, Any]) -> Any:
    """`replaced` has the copies to use for some of the objects in it, by their ids. It gains those that are made."""
    if id(value) in replaced:  # `deepcopy` doesn't look there for a function
        return replaced[id(value)]
    made = dict(replaced)
    try:
        new = copy.deepcopy(value, made)
    except TypeError:  # it holds something like a lock or an open file, which the copies share
        return value
    replaced |= made
    return new


def _closing_over(function: FunctionType, replaced: dict[int, Any]) -> FunctionType:
    """A function such as ``lambda X: self.model.predict(X)``, for the copy of `self`."""
    cells = function.__closure__ or ()
    held = [id(cell.cell_contents) if cell != CellType() else 0 for cell in cells]
    if replaced.keys().isdisjoint(held):
        return function
    closure = tuple(CellType(replaced[key]) if key in replaced else cell for key, cell in zip(held, cells, strict=True))
    new = FunctionType(function.__code__, function.__globals__, function.__name__, function.__defaults__, closure)
    new.__kwdefaults__ = function.__kwdefaults__
    return new


def _edit_in_place(estimator: Any, edit: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
    """Of the user's own class. A parameter that the edit leaves out returns to its default."""
    declared, state = inspect.signature(type(estimator).__init__).parameters, attributes_of(estimator)
    seeds = {name: state[name] for name in library_of(estimator).seeds if name in declared and name in state}
    before = params_of(estimator) | seeds
    after = edit(dict(before))
    for name in before.keys() & declared.keys() & state.keys():
        object.__setattr__(estimator, name, after.get(name, declared[name].default))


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
        names = [name for name in library.seeds if name in params or (library.booster and _accepts(part, name))]
        if is_unseeded and names:
            params[names[0]] = seed if part is main else int(others.integers(2**31 - 1))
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
    inside = parts(attributes_of(part))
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
