"""The files that a saved model's code reads as it predicts, held to the content that they had."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from jupyter_stack.engine.files import Reads, of_kind
from jupyter_stack.engine.watching import recording
from jupyter_stack.errors import StackError, listing


@dataclass
class Pins:
    # By a file's name alone: its folder is the author's, and the code may look elsewhere on another machine.
    checksums: dict[str, list[str]]
    _reads: Reads = field(default_factory=dict)  # of all calls, since code may remember what it read in one

    @classmethod
    def of(cls, reads: Reads) -> "Pins | None":
        checksums: dict[str, list[str]] = {}
        for path, checksum in of_kind(reads, "content").items():
            checksums.setdefault(os.path.basename(path), []).append(checksum)
        return cls(checksums) if checksums else None

    def __reduce__(self) -> tuple[type, tuple[object]]:
        return Pins, (self.checksums,)

    @contextmanager
    def checked(self) -> Iterator[None]:
        """Raise if the code that runs in it reads one of the files, and finds other content."""
        reads: Reads = {}
        with recording(reads):
            yield
        self._reads = self._reads | {f"content:{path}": found for path, found in self._pinned(reads)}
        if changed := [
            path for path, found in self._pinned(self._reads) if found not in self.checksums[os.path.basename(path)]
        ]:
            raise StackError(
                f"this model's code reads {listing(changed)} as it predicts, and that has changed since the model was "
                "made. Put it back as it was, or run the stack and save it again."
            )

    def _pinned(self, reads: Reads) -> list[tuple[str, str]]:
        return [pair for pair in of_kind(reads, "content").items() if os.path.basename(pair[0]) in self.checksums]
