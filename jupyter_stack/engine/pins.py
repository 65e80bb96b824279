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
    # Whether each path had changed when it was last read. Code may remember what it read in an earlier call.
    _differs: dict[str, bool] = field(default_factory=dict)

    @classmethod
    def of(cls, files: dict[str, str]) -> "Pins | None":
        """From the checksums of files, by path."""
        checksums: dict[str, list[str]] = {}
        for path, checksum in files.items():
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
        for path, found in of_kind(reads, "content").items():
            if known := self.checksums.get(os.path.basename(path)):
                self._differs = self._differs | {path: found not in known}
        if changed := [path for path, differs in self._differs.items() if differs]:
            raise StackError(
                f"this model's code reads {listing(changed)} as it predicts, and that has changed since the model was "
                "made. Put it back as it was, or run the stack and save it again."
            )
