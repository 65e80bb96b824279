"""A magic's one output: progress while it runs, which the result then replaces."""

import sys
import time
from types import TracebackType
from typing import Any, Self

from IPython.display import DisplayHandle, display

from jupyter_stack.engine.agenda import Progress
from jupyter_stack.engine.runtime import Runtime
from jupyter_stack.views.output import warm_up
from jupyter_stack.views.progress import progress_html, progress_text

_EVERY = 0.25


class Output:
    def __init__(self, runtime: Runtime, rich: bool) -> None:
        self._runtime, self._rich = runtime, rich
        self._handle: DisplayHandle | None = None
        self._drawn = time.monotonic()
        self._in_progress = False

    def __enter__(self) -> Self:
        self._runtime.watchers.append(self._progress)
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._runtime.watchers.remove(self._progress)
        if self._in_progress:
            self.show({"text/plain": ""})

    def _progress(self, progress: Progress) -> None:
        if self._rich:
            warm_up()  # new fits mean new pictures
        if time.monotonic() - self._drawn < _EVERY:
            return
        if self._rich:
            self.show({"text/html": progress_html(progress), "text/plain": progress_text(progress)})
        elif sys.stderr.isatty():
            print(f"\r{progress_text(progress):.78}\x1b[K", end="", file=sys.stderr, flush=True)
        self._drawn, self._in_progress = time.monotonic(), True

    def show(self, bundle: dict[str, Any]) -> None:
        if not self._rich:
            if self._in_progress and sys.stderr.isatty():
                print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            if bundle["text/plain"]:
                display(bundle, raw=True)
        elif self._handle is None:
            self._handle = display(bundle, raw=True, display_id=True)
        else:
            self._handle.update(bundle, raw=True)
        self._in_progress = False
