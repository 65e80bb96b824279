"""What each learner is: its parameters, its fit time and its warnings."""

import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from jupyter_stack.ensemble.scores import ENSEMBLE
from jupyter_stack.errors import counted, listing
from jupyter_stack.fitting.notes import warnings_of
from jupyter_stack.fitting.result import Result
from jupyter_stack.views.names import shortened
from jupyter_stack.views.tables import seconds_text

_MOST_ITEMS = 20
_DEEPEST = 12


@dataclass(frozen=True)
class Profile:
    name: str
    about: str
    estimator: str | None  # as a call, with the parameters that aren't defaults
    warnings: tuple[str, ...]


def profile_of(result: Result, name: str) -> Profile:
    member, meta = result.member(name), result.ladder.meta
    entry = member.entry
    if entry.learner is None:
        return Profile(name, "Predictions that were made elsewhere.", None, ())
    facts = [f"Metalearner {meta.name}: {meta.about}" if name == ENSEMBLE else f"Level {entry.level}"]
    if member.facts:
        facts.append(f"{counted(len(member.facts), 'fit')} in {seconds_text(result.fit_seconds(name))}")
    if entry.use:
        facts.append(f"sees only {listing(entry.use)}")
    estimator = None if name == ENSEMBLE and meta.is_combiner else described(entry.learner.estimator)
    return Profile(name, "; ".join(facts) + ".", estimator, tuple(warnings_of(result, name)))


def described(value: Any, depth: int = 0) -> str:
    """Like `repr`, but with no addresses, which change from run to run, and no arrays, which may be data."""
    if depth > _DEEPEST:
        return "..."
    if inspect.isclass(value) or inspect.isroutine(value):
        return str(getattr(value, "__name__", "function"))
    if hasattr(value, "get_params") or hasattr(value, "fit"):
        said = (f"{name}={described(one, depth + 1)}" for name, one in _chosen(value).items())
        return f"{type(value).__name__}({', '.join(said)})"
    if shape := getattr(value, "shape", ()):
        return f"<{type(value).__name__} of shape {shape}>"
    if isinstance(value, Mapping | list | tuple | set | frozenset):
        return _collection(value, depth + 1)
    value = value.item() if hasattr(value, "dtype") and hasattr(value, "item") else value
    return shortened(re.sub(r"\s+", " ", re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))), 200)


def _collection(items: Any, depth: int) -> str:
    if len(items) > _MOST_ITEMS:
        return f"<{type(items).__name__} of {len(items):,} items>"
    if isinstance(items, Mapping):
        return "{" + ", ".join(f"{described(key, depth)}: {described(one, depth)}" for key, one in items.items()) + "}"
    said = [described(one, depth) for one in items]
    if isinstance(items, set | frozenset):
        return "{" + ", ".join(sorted(said)) + "}"
    return f"[{', '.join(said)}]" if isinstance(items, list) else f"({', '.join(said)}{',' * (len(said) == 1)})"


def _chosen(estimator: Any) -> dict[str, Any]:
    if hasattr(estimator, "get_params"):
        params = estimator.get_params(deep=False)
    else:
        params = {name: one for name, one in getattr(estimator, "__dict__", {}).items() if not name.startswith("_")}
    defaults: dict[str, Any] = {}
    # XGBoost's classes take most of their parameters through **kwargs, for a base class.
    for kind in reversed(type(estimator).__mro__):
        if inspect.isfunction(start := vars(kind).get("__init__")):
            defaults |= {name: one.default for name, one in inspect.signature(start).parameters.items()}
    return {name: one for name, one in params.items() if not _is_default(one, defaults.get(name))}


def _is_default(value: Any, default: Any) -> bool:
    simple = isinstance(value, str | int | float | tuple) and type(value) is type(default)
    return value is default or (simple and repr(value) == repr(default))
