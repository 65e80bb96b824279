"""`save` and `load`."""

import os
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from jupyter_stack.errors import StackError
from jupyter_stack.export.archive import read_archive, write_archive
from jupyter_stack.export.manifest import describe, foreign
from jupyter_stack.export.onnx.runner import read_graph
from jupyter_stack.export.saved import SavedStack
from jupyter_stack.export.trimming import trimmed
from jupyter_stack.export.writing import as_path, destination, write_whole
from jupyter_stack.fitting.predictor import Predictor

if TYPE_CHECKING:
    from jupyter_stack.fitting.result import Result

# A zip file's first bytes; and the tag of an ONNX model's first field, the version of its container.
_ZIP, _ONNX = b"PK", b"\x08"


def save(result: "Result", get_predictor: Callable[[], Predictor], path: str | os.PathLike[str]) -> Path:
    """Write a result's stack in the format that the path ends in. A failure leaves any file there as it was."""
    path = destination(path, ".stack", ".onnx")
    if is_graph := path.suffix.lower() == ".onnx":
        _need("onnx", "onnxruntime")
    predictor, data = trimmed(get_predictor(), result.problem.data)
    if is_graph:
        from jupyter_stack.export.onnx.writing import write_graph

        content = write_graph(predictor, data, describe(result, predictor))
    else:
        from jupyter_stack.export.parameters import users_code

        code = users_code(result, predictor.members)
        content = write_archive(predictor, data.features, describe(result, predictor), code)
    return write_whole(path, content)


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
    path = as_path(path)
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


def _need(*packages: str) -> None:
    for package in packages:
        if find_spec(package) is None:
            raise StackError(f"ONNX files need {package}. Run `pip install onnx onnxruntime skl2onnx`.")
