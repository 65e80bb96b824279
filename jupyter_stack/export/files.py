"""`save` and `load`."""

import os
import shutil
import uuid
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from jupyter_stack.errors import StackError
from jupyter_stack.export.archive import read_archive, write_archive
from jupyter_stack.export.manifest import describe, foreign
from jupyter_stack.export.onnx.runner import read_graph
from jupyter_stack.export.saved import SavedStack
from jupyter_stack.fitting.predictor import Predictor

if TYPE_CHECKING:
    from jupyter_stack.fitting.result import Result

# A zip file's first bytes; and the tag of an ONNX model's first field, the version of its container.
_ZIP, _ONNX = b"PK", b"\x08"


def save(result: "Result", get_predictor: Callable[[], Predictor], path: str | os.PathLike[str]) -> Path:
    """Write a result's stack in the format that the path ends in. A failure leaves any file there as it was."""
    path = _as_path(path)
    if (suffix := path.suffix.lower()) not in (".stack", ".onnx"):
        raise StackError(f"{path.name!r} names no format. End it in .stack, or in .onnx.")
    if path.is_dir():
        raise StackError(f"{str(path)!r} is a folder. Give the name of a file.")
    if not path.parent.is_dir():
        raise StackError(f"there is no folder {str(path.parent)!r}. Make it first, or save somewhere else.")
    features = result.problem.data.features
    if suffix == ".onnx":
        _need("onnx", "onnxruntime")
        from jupyter_stack.export.onnx.writing import write_graph

        predictor = get_predictor()
        content = write_graph(predictor, result.problem.data, describe(result, predictor))
    else:
        from jupyter_stack.export.parameters import users_modules

        predictor = get_predictor()
        content = write_archive(predictor, features, describe(result, predictor), users_modules(result))
    _replace(path, content)
    return path


def load(path: str | os.PathLike[str]) -> SavedStack:
    """Open a file that `Stack.save` wrote.

    Loading a ``.stack`` file runs code from it, as a pickle does, so load only files that you trust.
    An ``.onnx`` file runs no Python code.

    Parameters
    ----------
    path
        A ``.stack`` or ``.onnx`` file.

    Returns
    -------
    SavedStack
        With `predict`, `predict_proba`, ``classes_`` and ``manifest``.

    Warns
    -----
    VersionWarning
        If a ``.stack`` file was saved with other library versions. If they change its predictions for
        the probe rows in it, that is a `StackError`.
    """
    path = _as_path(path)
    try:
        with path.open("rb") as file:
            start = file.read(2)
    except OSError as error:
        raise StackError(f"{str(path)!r} can't be read: {error.strerror}. Check the path.") from error
    if start == _ZIP:
        if path.suffix.lower() == ".onnx":  # a name that promises that no code runs
            raise StackError(f"{path.name} is not an ONNX file. If it is a .stack file that you trust, rename it.")
        return read_archive(path)
    if start.startswith(_ONNX):
        _need("onnxruntime")
        return read_graph(path)
    if len(start) < 2:
        raise StackError(f"{path.name} is empty or truncated. Copy it again, or save it again.")
    raise foreign(path)


def _as_path(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise StackError(f"a file's path is needed, not a {type(path).__name__}.")
    return Path(path).expanduser()


def _need(*packages: str) -> None:
    for package in packages:
        if find_spec(package) is None:
            raise StackError(f"ONNX files need {package}. Run `pip install 'jupyter_stack[onnx]'`.")


def _replace(path: Path, content: bytes) -> None:
    real = path.resolve()  # a link keeps pointing at the file
    draft = real.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if real.exists():
            shutil.copymode(real, draft)
        os.replace(draft, real)
    except OSError as error:
        raise StackError(f"{str(path)!r} can't be written: {error.strerror or error}. Nothing was changed.") from error
    finally:
        if draft.exists():
            draft.unlink()
