"""Pickling estimators with their code, and loading them without touching the notebook's own classes."""

import io
import os
import pickle
import random
import sys
from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from operator import attrgetter
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
from sklearn.utils import check_random_state

from jupyter_stack.engine.bytecode import named_in_expressions
from jupyter_stack.engine.origins import is_users

_CACHED_FUNCTION = type(lru_cache(int))
# Where the id that ties a pickled class to a live one is, among each of these functions' arguments.
_CLASS_ID_AT = {"_make_skeleton_class": 4, "_make_skeleton_enum": 5}
_OF_THE_IMPORT = {"__builtins__", "__loader__", "__spec__", "__cached__"}
# How a process finds its own environment and global generators. A copy of the environment would hold its secrets.
_SHARED: list[tuple[Any, tuple[Any, ...]]] = [
    (getattr, (os, "environ")),
    (getattr, (os, "environb" if os.supports_bytes_environ else "environ")),
    (check_random_state, (None,)),
    (attrgetter("random.__self__"), (random,)),
]
_SHARED_BY_ID = {id(find(*arguments)): (find, arguments) for find, arguments in _SHARED}

# The user's own modules, with the names that are read of each.
Modules = dict[ModuleType, set[str]]


def shared_state(value: object) -> bool:
    """Whether it is the environment or a global generator, which a pickle only refers to."""
    return id(value) in _SHARED_BY_ID


def dumps(value: object, by_value: Modules | None = None, set_aside: Callable[[Any], Any] | None = None) -> bytes:
    """Pickle `value`, with the code of `by_value` in it: a warm worker may have imported older code.

    `set_aside` and `loads`' `fetch` are pickle's persistent ids, for parts that are stored another way.
    """
    already = cloudpickle.list_registry_pickle_by_value()
    added = [module for module in by_value or () if _is_live(module) and module.__name__ not in already]
    try:
        for module in added:
            cloudpickle.register_pickle_by_value(module)
        pickler = _Pickler(file := io.BytesIO(), by_value or {})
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


def _is_live(module: ModuleType) -> bool:
    return sys.modules.get(module.__name__) is module


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Leaves out what the code doesn't read: a module's other names, and where its files were."""

    def __init__(self, file: io.BytesIO, modules: Modules) -> None:
        super().__init__(file)
        self.modules = modules

    def reducer_override(self, value: Any) -> Any:
        if shared_state(value):
            return _SHARED_BY_ID[id(value)]
        if isinstance(value, ModuleType) and is_users(value):
            return self._reduce_module(value)
        if isinstance(value, CodeType):
            return self.dispatch_table[CodeType](value.replace(co_filename="<dynamic-code>"))
        # functools' caches pickle by a name that a worker lacks, or hold a lock.
        if isinstance(value, cached_property):
            return cached_property, (value.func,), {"attrname": value.attrname}
        if isinstance(value, _CACHED_FUNCTION) and is_users(sys.modules.get(value.__module__)):
            return lru_cache, (value.__wrapped__,)
        if hasattr(type(value), "get_text_feature_indices") and value.is_fitted() and value.get_text_feature_indices():
            return object.__new__, (type(value),), value.__getstate__(), None, None, _restore_catboost
        reduced = super().reducer_override(value)
        if isinstance(value, FunctionType) and reduced is not NotImplemented:
            _, given_to_all, *_ = reduced[1]  # the globals that a function reads are added to these
            for name in ("__file__", "__path__"):
                given_to_all.pop(name, None)
            _, own = reduced[2]
            named = named_in_expressions(value.__code__) & value.__globals__.keys()
            own["__globals__"].update({name: value.__globals__[name] for name in sorted(named)})
        return reduced

    def _reduce_module(self, module: ModuleType) -> Any:
        if module in self.modules and _is_live(module):
            names = vars(module).keys() & self.modules[module]
        elif _is_live(module):
            return NotImplemented
        else:  # a copy from an earlier pickle, or a module that was loaded by its path
            names = vars(module).keys() & self.modules.get(module, vars(module).keys() - _OF_THE_IMPORT)
        return ModuleType, (module.__name__,), {name: vars(module)[name] for name in sorted(names)}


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
