"""Pickling estimators with their code, and loading them without touching the notebook's own classes."""

import io
import pickle
import sys
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache, partial
from types import ModuleType
from typing import Any

import cloudpickle

from jupyter_stack.engine.origins import is_users

_CACHED_FUNCTION = type(lru_cache(int))
# Where the id that ties a pickled class to a live one is, among each of these functions' arguments.
_CLASS_ID_AT = {"_make_skeleton_class": 4, "_make_skeleton_enum": 5}


def dumps(value: object, by_value: Iterable[ModuleType] = (), set_aside: Callable[[Any], Any] | None = None) -> bytes:
    """Pickle `value`, with the code of `by_value` in it: a warm worker may have imported older code.

    `set_aside` and `loads`' `fetch` are pickle's persistent ids, for parts that are stored another way.
    """
    already = cloudpickle.list_registry_pickle_by_value()
    added = [module for module in by_value if module.__name__ not in already]
    try:
        for module in added:
            cloudpickle.register_pickle_by_value(module)
        pickler = _Pickler(file := io.BytesIO())
        if set_aside:
            pickler.persistent_id = set_aside
        pickler.dump(value)
        return file.getvalue()
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


def loads(data: bytes | memoryview, fetch: Callable[[Any], Any] | None = None) -> Any:
    unpickler = _Unpickler(io.BytesIO(data))
    if fetch:
        unpickler.persistent_load = fetch  # type: ignore[method-assign]
    return unpickler.load()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Also copes with functools' caches, which pickle by a name that a worker lacks, or hold a lock."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, cached_property):
            return cached_property, (value.func,), {"attrname": value.attrname}
        if isinstance(value, _CACHED_FUNCTION) and is_users(sys.modules.get(value.__module__)):
            return lru_cache, (value.__wrapped__,)
        if hasattr(type(value), "get_text_feature_indices") and value.is_fitted() and value.get_text_feature_indices():
            return object.__new__, (type(value),), value.__getstate__(), None, None, _restore_catboost
        return super().reducer_override(value)


def _restore_catboost(model: Any, state: dict[str, Any]) -> None:
    """As CatBoost unpickles a model with text features, the model's next pickle or file crashes whatever reads it."""
    content = state.pop("__model")
    model.__setstate__({name: value for name, value in state.items() if not name.startswith("_test_eval")})
    model.load_model(stream=io.BytesIO(content))


class _Unpickler(pickle.Unpickler):
    """Gives each pickled class a new identity.

    cloudpickle would find the live class that it came from, and overwrite that one's methods with
    copies whose globals are frozen.
    """

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if module.startswith("cloudpickle") and name in _CLASS_ID_AT:
            return partial(_without_id, found, _CLASS_ID_AT[name])
        return found


def _without_id(make: Any, position: int, *arguments: Any) -> Any:
    return make(*arguments[:position], None, *arguments[position + 1 :])
