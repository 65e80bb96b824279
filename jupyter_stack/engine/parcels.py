"""Data that workers share: written once to a temporary file, and mapped by each without a copy."""

import mmap
import os
import pickle
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from joblib.externals.loky.backend import resource_tracker

_ALIGNMENT = 64


@dataclass(frozen=True)
class Parcel:
    path: str
    spans: tuple[tuple[int, int], ...]  # the pickle, then its arrays


@contextmanager
def shared(value: object) -> Iterator[Any]:
    """A `Parcel` of the value while the context lasts; or, if the disk is full, the value to send as it is."""
    buffers: list[pickle.PickleBuffer] = []
    head = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    path = None
    try:
        try:
            handle, path = tempfile.mkstemp(prefix="jupyter_stack-")
            # The tracker is a process of its own, which removes the file if this one is killed. It refuses a path
            # that is long or isn't ASCII, and then that is left to the workers.
            with suppress(ValueError):
                resource_tracker.register(path, "file")
            spans = []
            with open(handle, "wb") as file:
                for part in (memoryview(head), *(buffer.raw() for buffer in buffers)):
                    file.write(bytes(-file.tell() % _ALIGNMENT))
                    spans.append((file.tell(), file.tell() + len(part)))
                    file.write(part)
            value = Parcel(path, tuple(spans))
        except OSError:
            pass
        yield value
    finally:
        if path is not None:
            with suppress(OSError, ValueError):
                os.unlink(path)
                resource_tracker.unregister(path, "file")


def opened(value: Any) -> Any:
    if not isinstance(value, Parcel):
        return value
    with open(value.path, "rb") as file:
        content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    head, *buffers = (content[start:end] for start, end in value.spans)
    return pickle.loads(head, buffers=buffers)
