"""Taking what it has learned out of an estimator of the user's own class, which need follow no convention.

The class's code says which attributes fitting sets, and what the constructor starts them at.
"""

import copy
import dis
import inspect
import random
from collections.abc import Iterable, Iterator
from types import FunctionType
from typing import Any

import numpy as np

from jupyter_stack.errors import StackError, listing

_FITTING = ("fit", "partial_fit", "fit_transform", "fit_predict", "fit_resample")
_FILLING = ("append", "extend", "insert", "update", "add", "setdefault")
_EMPTY = {"BUILD_LIST": list, "BUILD_MAP": dict}
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_LEAST_LEARNED = 4  # numbers
_COMPUTED = object()  # a starting value that only running the constructor gives


def attributes_of(thing: Any) -> dict[str, Any]:
    state = object.__getstate__(thing)
    return {**(state[0] or {}), **state[1]} if isinstance(state, tuple) else dict(state or {})  # type: ignore[call-overload]


def unfitted(estimator: Any) -> Any:
    """The estimator as it was before any fit. It shares its attributes with the original, inner estimators too."""
    kind, state = type(estimator), attributes_of(estimator)
    arguments = list(inspect.signature(kind.__init__).parameters.values())[1:] if _is_written(kind, "__init__") else []
    given = {argument.name for argument in arguments}
    starts, changed = _starting_values(kind), _changed_by_fitting(kind)
    learned = changed & state.keys()
    learned |= {name for name in state.keys() - given if name.endswith("_") and not name.endswith("__")}
    added = learned - starts.keys() - given
    moved = {name for name in learned & starts.keys() if not _may_be_at(state[name], starts[name])}
    # These may have been trained in place, as a network that the constructor builds is.
    unsure = (learned - added - moved) | {name for name in state.keys() - given - learned if _is_opaque(state[name])}
    unsure = {name for name in unsure if starts.get(name, _COMPUTED) is _COMPUTED}
    # No constructor can restore an argument, or an attribute of the class, that fitting has filled.
    filled = {name for name in (learned & given) | (changed - state.keys()) if _looks_learned(estimator, name)}
    if not (added or moved or unsure or filled):
        return estimator
    new, values = copy.copy(estimator), {name: starts[name] for name in moved}
    if unsure - given and (fresh := _constructed(estimator, arguments)) is not None:
        values |= {name: value for name, value in attributes_of(fresh).items() if name in unsure - given}
        unsure &= given
    for name, value in values.items():
        object.__setattr__(new, name, value)
    for name in added:
        object.__delattr__(new, name)
    unsure = {name for name in unsure if not (state[name] is None or _can_stay(state[name]))}
    if stuck := filled | (unsure if added or moved else set()):
        raise StackError(
            f"a {kind.__name__} in it seems to have been fitted, and its {listing(sorted(stuck))} can't be reset, so "
            "it could bring the scored rows into every fold. Declare a new one; or write the class so that `__init__` "
            "only stores each argument under its own name, and `fit` leaves those alone and builds all that it learns."
        )
    return new


def _can_stay(value: Any) -> bool:
    """An estimator is reset in its turn, and a generator knows nothing of any rows."""
    return hasattr(value, "fit") or isinstance(value, _GENERATORS)


def _looks_learned(estimator: Any, name: str) -> bool:
    """Whether an attribute holds a model or a table of numbers, as against settings."""
    value = inspect.getattr_static(estimator, name, None)
    if inspect.isdatadescriptor(value):
        value = attributes_of(estimator).get(name)
    if _is_opaque(value):
        return not _can_stay(value)
    if hasattr(value, "shape"):
        return bool(np.size(value) >= _LEAST_LEARNED and np.asarray(value).dtype.kind == "f")
    items = list(value.values() if isinstance(value, dict) else value) if isinstance(value, dict | list) else []
    has_tables = any(getattr(item, "shape", ()) for item in items)
    return has_tables or (len(items) >= _LEAST_LEARNED and all(isinstance(item, float) for item in items))


def _may_be_at(value: Any, start: Any) -> bool:
    return start is _COMPUTED or (type(value) is type(start) and value == start)


def _is_opaque(value: Any) -> bool:
    """Whether it is an object with a state of its own, other than a table or an estimator."""
    if isinstance(value, list | tuple | dict):
        return any(map(_is_opaque, value.values() if isinstance(value, dict) else value))
    if inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value) or hasattr(value, "fit"):
        return False
    if isinstance(value, _GENERATORS):
        return True
    return hasattr(value, "__dict__") and not type(value).__module__.startswith(("pandas", "polars", "sklearn"))


def _constructed(estimator: Any, arguments: list[inspect.Parameter]) -> Any:
    """A new one, if the estimator holds every argument, unchanged, under the argument's name."""
    state = attributes_of(estimator)
    if any(one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD) or one.name not in state for one in arguments):
        return None
    given = {one.name: state[one.name] for one in arguments}
    try:
        fresh = type(estimator)(**given)
    except Exception:  # it doesn't take what it made of its arguments
        return None
    return fresh if all(getattr(fresh, name, None) is value for name, value in given.items()) else None


def _is_written(kind: type, method: str) -> bool:
    return isinstance(getattr(kind, method), FunctionType)


def _code_from(kind: type, methods: Iterable[str]) -> Iterator[list[dis.Instruction]]:
    """The instructions of these methods, in the class and its bases, and of the methods that they name."""
    waiting, seen = list(methods), {*methods, "__init__", "set_params", *_FITTING}
    while waiting:
        name = waiting.pop()
        for base in kind.__mro__:
            if isinstance(method := vars(base).get(name), FunctionType):
                code = inspect.unwrap(method).__code__
                yield list(dis.get_instructions(code))
                waiting += [named for named in code.co_names if named not in seen]
                seen.update(code.co_names)


def _changed_by_fitting(kind: type) -> set[str]:
    changed = set()
    for code in _code_from(kind, _FITTING):
        for place, step in enumerate(code):
            following = code[place + 1 : place + 20]
            is_filled = step.opname == "LOAD_ATTR" and (
                following[0].argval in _FILLING or _stores_item(step, following)
            )
            if step.opname == "STORE_ATTR" or is_filled:
                changed.add(step.argval)
    return changed


def _stores_item(attribute: dis.Instruction, following: list[dis.Instruction]) -> bool:
    """Whether it is the ``self.name`` of ``self.name[key] = value``: the store's own text starts with it."""
    return any(
        step.opname in ("STORE_SUBSCR", "STORE_SLICE") and _start_of(step) == _start_of(attribute) for step in following
    )


def _start_of(step: dis.Instruction) -> object:
    return step.positions and (step.positions.lineno, step.positions.col_offset)


def _starting_values(kind: type) -> dict[str, Any]:
    """What the constructor sets each attribute to: a constant, an empty container, or `_COMPUTED`."""
    starts: dict[str, Any] = {}
    for code in _code_from(kind, ["__init__"]):
        for value, owner, store in zip(code, code[1:], code[2:], strict=False):
            if store.opname == "STORE_ATTR":
                is_plain = owner.argval == "self" and not owner.is_jump_target and store.argval not in starts
                starts[store.argval] = _constant(value) if is_plain else _COMPUTED
    return starts


def _constant(step: dis.Instruction) -> Any:
    if step.opname in ("LOAD_CONST", "LOAD_SMALL_INT"):
        return step.argval
    return _EMPTY[step.opname]() if step.opname in _EMPTY and not step.argval else _COMPUTED
