"""What the user's code finds outside its process: files, folders and the environment.

A fit is stale once one of those would be found otherwise. `watching` hears of them.
"""

import hashlib
import os
import stat
from collections.abc import Callable, Mapping
from functools import lru_cache

from jupyter_stack.data.digest import digest

# Each finding by "kind:subject". A relative path stays relative, so it is checked where the kernel then is.
Reads = dict[str, str]

ABSENT = "absent"
UNWATCHED = "unwatched"  # a kind whose subject says what was reached, and which never holds again


def unchanged(reads: Mapping[str, str]) -> bool:
    return not of_kind(reads, UNWATCHED) and all(finding(*key.split(":", 1)) == then for key, then in reads.items())


def of_kind(reads: Mapping[str, str], kind: str) -> dict[str, str]:
    """The findings of one kind, by subject."""
    return {key.partition(":")[2]: found for key, found in reads.items() if key.startswith(f"{kind}:")}


def finding(kind: str, subject: str) -> str:
    try:
        return _FINDERS[kind](subject)
    except (OSError, ValueError):
        return ABSENT


def _content(path: str) -> str:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        return ""
    return _checksum(os.path.abspath(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=256)
def _checksum(path: str, *version: int) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest()


def _presence(path: str) -> str:
    link = os.readlink(path) if os.path.islink(path) else ""
    return digest(link, os.stat(path).st_mode)


def _listing(path: str) -> str:
    with os.scandir(path) as entries:
        # Python makes `__pycache__` by itself, at any import.
        return digest(sorted((entry.name, entry.is_dir()) for entry in entries if entry.name != "__pycache__"))


_FINDERS: dict[str, Callable[[str], str]] = {
    "content": _content,
    "presence": _presence,
    "size": lambda path: str(os.stat(path).st_size),
    "modified": lambda path: str(os.stat(path).st_mtime_ns),
    "listing": _listing,
    "variable": lambda name: digest(os.environ.get(name)),  # the cache holds no secrets
    "variables": lambda _: digest(sorted(os.environ)),
    "folder": lambda _: os.getcwd(),
    UNWATCHED: lambda _: "",
}
