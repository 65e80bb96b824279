"""Stacked ensembles in Jupyter. Start with ``%load_ext jupyter_stack``, or with `Stack` in plain Python."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jupyter_stack.errors import StackError
from jupyter_stack.version import __version__ as __version__

if TYPE_CHECKING:
    from jupyter_stack.export.estimators import StackedClassifier, StackedRegressor
    from jupyter_stack.export.files import load
    from jupyter_stack.sessions import session
    from jupyter_stack.stack import Stack

__all__ = ["Stack", "StackError", "StackedClassifier", "StackedRegressor", "load", "session"]

# Imported on first use: pandas and scikit-learn take seconds, and `%load_ext` shouldn't.
_HOMES = {
    "Stack": "stack",
    "session": "sessions",
    "StackedClassifier": "export.estimators",
    "StackedRegressor": "export.estimators",
    "load": "export.files",
    "load_ipython_extension": "notebook.magics",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
