"""An error in a `%%stack` cell's body, in a few lines: the user's line, the cause, and the fix if it is known."""

import ast
import builtins
import inspect
import re
import textwrap
import traceback
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from sklearn.utils.discovery import all_estimators

from jupyter_stack.errors import nearest
from jupyter_stack.notebook.statements import assigned, looked_up
from jupyter_stack.views.help import NAMED_VALUES

_PREFIXES = {"XGB": "xgboost", "LGBM": "lightgbm", "CatBoost": "catboost"}
_HELPERS = ("sklearn.pipeline", "sklearn.compose", "sklearn.model_selection", "sklearn.metrics")
_ALIASES = {"np": "numpy", "pd": "pandas", "xgb": "xgboost", "lgb": "lightgbm"}
_HEADER_GOES_ON = "Options must all be on the first line, after `%%stack`."
_MOST_LINES = 5  # of an error's own message


def syntax_error(error: SyntaxError, written: Sequence[str]) -> str:
    """`written` are the cell's lines."""
    line = min(error.lineno or 2, len(written))
    hint = [_HEADER_GOES_ON] if written[line - 1].lstrip().startswith("--") else []
    return "\n".join([f"line {line} is not valid Python: {error.msg.rstrip('.')}.", _quoted(written[line - 1]), *hint])


def explained(
    error: Exception,
    statement: ast.stmt,
    file: str,
    written: Sequence[str],
    namespace: Mapping[str, Any],
    earlier: Collection[str],
) -> str:
    """`file` is what the body was compiled as, and `earlier` are the names of the stack's learners."""
    frames = traceback.extract_tb(error.__traceback__)
    line = next((one.lineno for one in frames if one.filename == file and one.lineno), statement.lineno)
    said = [f"This cell failed on line {line}:", _quoted(written[min(line, len(written)) - 1])]
    own = [one for one in frames if _is_a_cell(one.filename) and not one.name.startswith("<")]
    if own:
        said += [f"in {own[-1].name}, line {own[-1].lineno}:", _quoted(own[-1].line or "")]
    message = f"{type(error).__name__}: {error}".splitlines()
    said += [textwrap.shorten(one, 400, placeholder=" [...]") for one in message if one.strip()][:_MOST_LINES]
    if written[statement.lineno - 1].lstrip().startswith("--"):
        said.append(_HEADER_GOES_ON)
    elif fix := _fix(error, statement, namespace, earlier):
        said.append(fix)
    return "\n".join(said)


def _quoted(code: str) -> str:
    return f"    {code.strip():.160}"


def _is_a_cell(file: str) -> bool:
    return Path(file).stem.isdigit() or file.startswith("<ipython")


def _fix(error: Exception, statement: ast.stmt, namespace: Mapping[str, Any], earlier: Collection[str]) -> str:
    if isinstance(error, NameError) and error.name:
        return _for_name(error.name, statement, namespace, earlier)
    if isinstance(error, AttributeError) and error.name:
        return _did_you_mean(error.name, [name for name in dir(error.obj) if not name.startswith("_")])
    if isinstance(error, ImportError) and (missing := re.match(r"cannot import name '(\w+)'", str(error))):
        return _import_of(missing[1])
    if isinstance(error, TypeError) and (keyword := re.search(r"unexpected keyword argument '(\w+)'", str(error))):
        return "" if "Did you mean" in str(error) else _for_keyword(keyword[1], statement, namespace)
    return ""


def _for_name(name: str, statement: ast.stmt, namespace: Mapping[str, Any], earlier: Collection[str]) -> str:
    for setting in assigned(statement):
        if name in NAMED_VALUES.get(setting, ()):
            return f'The name needs quotes: `{setting} = "{name}"`.'
    if any(learner == name or learner.startswith(f"{name}_") for learner in earlier):
        return (
            f"`{name}` is a learner of this stack, but a learner's name stays inside its own cell. To build on it, "
            "write it out again, or make it in an ordinary cell and name it in both."
        )
    if name in _ALIASES:
        return f"Import it: `import {_ALIASES[name]} as {name}`."
    variables = [one for one in [*namespace, *vars(builtins)] if not one.startswith("_")]
    meant = nearest(name, [*_homes(), *variables], least=0.75)
    return f"Did you mean `{meant}`?" if meant in variables else _import_of(name)


def _import_of(name: str) -> str:
    if (meant := nearest(name, _homes(), least=0.75)) is None:
        return ""
    line = f"`from {_homes()[meant]} import {meant}`"
    return f"Import it: {line}." if meant == name else f"Did you mean `{meant}`? Import it with {line}."


@cache
def _homes() -> dict[str, str]:
    """The module to import each well-known name from."""
    homes = {name: module for module in _HELPERS for name in import_module(module).__all__}
    homes |= {name: kind.__module__.partition("._")[0] for name, kind in all_estimators()}
    return homes | {
        prefix + kind: module for prefix, module in _PREFIXES.items() for kind in ("Classifier", "Regressor")
    }


def _for_keyword(keyword: str, statement: ast.stmt, namespace: Mapping[str, Any]) -> str:
    for call in (node for node in ast.walk(statement) if isinstance(node, ast.Call)):
        called = looked_up(call.func, namespace)
        if inspect.isfunction(getattr(called, "__init__", None)) or inspect.isfunction(called):
            parameters = inspect.signature(called).parameters
            if keyword not in parameters and any(given.arg == keyword for given in call.keywords):
                return _did_you_mean(keyword, parameters)
    return ""


def _did_you_mean(word: str, known: Collection[str]) -> str:
    meant = nearest(word, known)
    return f"Did you mean `{meant}`?" if meant else ""
