"""The cache on disk. Whatever goes wrong with it is a miss, never a wrong answer or an error."""

import os
import re
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from xxhash import xxh3_128

_ENTRY = re.compile(r"[0-9a-f]{32}\.fit(\.(?P<writer>\d+)\.[0-9a-f]{32})?")
_CHECKSUM = 16
_ABANDONED_AFTER = 3_600

# Held while a temporary file exists, so that a worker whose kernel has died can finish it first.
writing = threading.Lock()


@dataclass(frozen=True)
class Store:
    """Entries by key, in a private folder inside `home`, within `limit` bytes."""

    home: Path
    limit: int

    @property
    def folder(self) -> Path:
        return self.home / "fits"

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.fit"

    def _is_private(self) -> bool:
        """Entries are pickles, so a folder that someone else can write to is never used."""
        status = self.folder.stat()
        return not hasattr(os, "getuid") or (status.st_uid == os.getuid() and not status.st_mode & 0o022)

    def get(self, key: str) -> memoryview | None:
        try:
            if not self._is_private():
                return None
            content = memoryview(self._path(key).read_bytes())
        except OSError:
            return None
        payload = content[_CHECKSUM:]
        if content[:_CHECKSUM] != _checksum(key, payload):
            return None
        self.touch(key)
        return payload

    def touch(self, key: str) -> None:
        with suppress(OSError):
            os.utime(self._path(key))

    def put(self, key: str, payload: bytes) -> int:
        """Write an entry if that is possible, and return the bytes written."""
        if len(payload) > self.limit // 2:  # it would push everything else out
            return 0
        path = self._path(key)
        temporary = path.with_name(f"{path.name}.{os.getpid()}.{uuid.uuid4().hex}")
        with writing:
            try:
                self.home.mkdir(0o700, parents=True, exist_ok=True)
                self.folder.mkdir(0o700, exist_ok=True)
                if not self._is_private():
                    return 0
                with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                    file.write(_checksum(key, payload))
                    file.write(payload)
                temporary.replace(path)
            except OSError:
                return 0
            finally:
                with suppress(OSError):
                    temporary.unlink()
        return _CHECKSUM + len(payload)

    def _files(self) -> Iterator[tuple[float, int, str, str | None]]:
        """The files that we wrote: when each was last used, its size and path, and its writer if unfinished."""
        with suppress(OSError), os.scandir(self.folder) as entries:
            for entry in entries:
                if match := _ENTRY.fullmatch(entry.name):
                    with suppress(OSError):
                        status = entry.stat()
                        yield status.st_mtime, status.st_size, entry.path, match["writer"]

    def usage(self) -> tuple[int, int]:
        """The number of files, and their bytes."""
        sizes = [size for _, size, _, _ in self._files()]
        return len(sizes), sum(sizes)

    def trim(self) -> int:
        """Remove what dead writers left, then the least recently used. Returns the bytes that stay."""
        files = sorted(self._files(), key=lambda file: file[0])
        total = sum(size for _, size, _, _ in files)
        for used, size, path, writer in files:
            abandoned = writer and (not psutil.pid_exists(int(writer)) or time.time() - used > _ABANDONED_AFTER)
            if abandoned or (total > self.limit and not writer):
                with suppress(OSError):
                    os.unlink(path)
                    total -= size
        return total

    def clear(self) -> None:
        for _, _, path, _ in list(self._files()):
            with suppress(OSError):
                os.unlink(path)


def _checksum(key: str, payload: bytes | memoryview) -> bytes:
    state = xxh3_128(key.encode())  # with the key, so that a file under another's name is damaged too
    state.update(payload)
    return state.digest()
