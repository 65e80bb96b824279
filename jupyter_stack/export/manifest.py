"""What a saved file says of itself, in both formats, and the checks that come before anything is run."""

import sys
from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jupyter_stack.engine.origins import DISTRIBUTIONS
from jupyter_stack.ensemble.scores import ENSEMBLE
from jupyter_stack.errors import StackError
from jupyter_stack.export.layout import Json
from jupyter_stack.export.values import write_value, write_values
from jupyter_stack.fitting.predictor import Predictor

if TYPE_CHECKING:
    from jupyter_stack.fitting.result import Result

FORMAT, FORMAT_VERSION = "jupyter_stack", 1


class VersionWarning(UserWarning):
    """A file is loaded with other library versions than it was saved with."""


def describe(result: "Result", predictor: Predictor) -> Json:
    """The manifest, without the versions. It holds nothing of this machine, and no time."""
    target, board = predictor.wiring.target, result.leaderboard().drop(columns="fit_seconds")
    scores = {
        name: {metric: None if value != value else write_value(value) for metric, value in row.items()}
        for name, row in board.to_dict("index").items()
    }
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "task": target.task,
        "target": write_value(target.name),
        "labels": write_values(target.labels) if target.n_classes else None,
        "threshold": float(predictor.thresholds[ENSEMBLE]) if target.n_classes == 2 else None,
        "columns": [{"name": write_value(item.name), "kind": item.kind} for item in predictor.schema.fields],
        "members": [name for name in predictor.members if name != ENSEMBLE],
        "metalearner": result.ladder.meta.name,
        "metric": result.metric.name,
        "scores": scores,
    }


def versions_of(packages: Iterable[str]) -> dict[str, str]:
    """Of Python and of the importable packages that have one, by the names that pip knows."""
    found = {"python": "{}.{}".format(*sys.version_info)}
    for package in sorted({FORMAT, *packages} - sys.stdlib_module_names):
        if version := getattr(sys.modules.get(package), "__version__", None):
            found[DISTRIBUTIONS.get(package, package)] = str(version)
    return found


def differences(saved: Mapping[str, str], path: Path) -> list[str]:
    """Each library whose version here is another. One that is missing is an error."""
    modules = {distribution: module for module, distribution in DISTRIBUTIONS.items()}
    packages = [modules.get(name, name) for name in saved if name != "python"]
    for package in packages:
        try:
            import_module(package)
        except ImportError as error:
            name = DISTRIBUTIONS.get(package, package)
            raise StackError(
                f"{path.name} needs {name}, which isn't installed. Run `pip install {name}=={saved[name]}`."
            ) from error
    here = versions_of(packages)
    return [f"{name} {then} (here {here.get(name)})" for name, then in saved.items() if here.get(name) != then]


def check_format(manifest: Any, path: Path) -> None:
    ours = isinstance(manifest, dict) and manifest.get("format") == FORMAT
    if not ours or not isinstance(version := manifest.get("format_version"), int):
        raise foreign(path)
    if version > FORMAT_VERSION:
        raise StackError(
            f"{path.name} has format version {version}, which is newer than this jupyter_stack reads "
            f"(up to {FORMAT_VERSION}). Upgrade jupyter_stack."
        )


def foreign(path: Path) -> StackError:
    return StackError(f"{path.name} is not a saved stack. `load` reads the .stack and .onnx files that `save` writes.")


def damaged(path: Path, error: Exception) -> StackError:
    return StackError(f"{path.name} is truncated or damaged ({error!s:.200}). Copy it again, or save it again.")
