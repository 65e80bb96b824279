"""The files that the user's code reads during a fit. The fit is stale once one of them changes."""

import hashlib
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

from jupyter_stack.engine.origins import is_library_file

_watching: list[dict[str, bool]] = []
_SYSTEM = ("/proc/", "/sys/", "/etc/", "/usr/lib/", "/usr/share/")


@cache
def _listen() -> None:
    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and _watching and not isinstance(arguments[0], int):
            if os.path.isdir(path := os.path.abspath(os.fsdecode(arguments[0]))):
                return
            _watching[-1][path] = _watching[-1].get(path, False) or bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))

    sys.addaudithook(hear)


@contextmanager
def recording(reads: dict[str, str]) -> Iterator[None]:
    """Fill `reads` with the checksum of each file that was read. A file that was also written is a log."""
    _listen()
    _watching.append({})
    try:
        yield
    finally:
        for path, written in _watching.pop().items():
            if not (written or path.startswith(_SYSTEM) or path.endswith(".pyc") or is_library_file(path)):
                reads[path] = _checksum(path)


def unchanged(reads: Mapping[str, str]) -> bool:
    return all(_checksum(path) == checksum for path, checksum in reads.items())


def _checksum(path: str) -> str:
    try:
        status = os.stat(path)
        return _content(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns) if os.path.isfile(path) else ""
    except OSError:
        return "absent"


@lru_cache(maxsize=256)
def _content(path: str, *version: int) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest()
