"""Writing a file where the user asks, whole or not at all."""

import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path

from jupyter_stack.errors import StackError


def as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise StackError(f"a file's path is needed, not a {type(path).__name__}.")
    return Path(path).expanduser()


def destination(path: object, *suffixes: str) -> Path:
    """Checked before any work is done. The suffix also keeps a slip from replacing a notebook or a data file."""
    file = as_path(path)
    if os.path.isdir(file):
        raise StackError(f"{str(file)!r} is a folder. Give the name of a file.")
    if file.suffix.lower() not in suffixes:
        raise StackError(f"{file.name!r} names no format. End it in {', or in '.join(suffixes)}.")
    if not os.path.isdir(file.parent):
        raise StackError(f"there is no folder {str(file.parent)!r}. Make it first, or choose another.")
    return file


def write_whole(path: Path, content: bytes) -> Path:
    """A failure leaves any file there as it was."""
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
        with suppress(OSError):
            draft.chmod(0o600)  # Windows won't delete a read-only file
            draft.unlink()
    return path
