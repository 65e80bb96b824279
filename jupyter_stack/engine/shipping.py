"""Pickling estimators with their code, and loading them without touching the notebook's own classes."""

import io
import pickle
from collections.abc import Iterable
from functools import partial
from types import ModuleType
from typing import Any

import cloudpickle

# Where the id that ties a pickled class to a live one is, among each of these functions' arguments.
_CLASS_ID_AT = {"_make_skeleton_class": 4, "_make_skeleton_enum": 5}


def dumps(value: object, by_value: Iterable[ModuleType] = ()) -> bytes:
    """Pickle `value`, with the code of `by_value` in it: a warm worker may have imported older code."""
    already = cloudpickle.list_registry_pickle_by_value()
    added = [module for module in by_value if module.__name__ not in already]
    try:
        for module in added:
            cloudpickle.register_pickle_by_value(module)
        return bytes(cloudpickle.dumps(value))
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


def loads(data: bytes | memoryview) -> Any:
    return _Unpickler(io.BytesIO(data)).load()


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
