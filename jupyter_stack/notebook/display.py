"""An output that shows progress while fits run, and then the result. `%load_ext` imports this."""

import sys
import time
from types import TracebackType
from typing import Any, ClassVar, Self

from IPython.display import DisplayHandle, display, publish_display_data

from jupyter_stack.engine.progress import Progress, Standings
from jupyter_stack.notebook.request import Request

_EVERY = 0.25


class Output:
    """A magic has one. So has each cell, for the fits that its Python calls start, which leaves nothing to see."""

    _open: ClassVar[list["Output"]] = []

    def __init__(self, request: Request, has_result: bool) -> None:
        self._request, self._has_result = request, has_result
        self._handle: DisplayHandle | None = None
        self._drawn: float | None = None  # or when fitting began
        self._standings: Standings | None = None  # while progress is on show

    @classmethod
    def watch(cls, progress: Progress) -> None:
        if cls._open:
            cls._open[-1]._progress(progress)

    def __enter__(self) -> Self:
        self._open.append(self)
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._open.remove(self)
        self._end_progress(keep_standings=isinstance(error, KeyboardInterrupt))

    def _progress(self, progress: Progress) -> None:
        from jupyter_stack.views.output import warm_up
        from jupyter_stack.views.progress import progress_html, progress_text

        if self._request.is_rich and self._has_result:
            warm_up()  # new fits mean new pictures
        if progress.is_finished and not self._has_result:  # the cell may go on for long with other things
            self._end_progress()
            return
        self._drawn = self._drawn or time.monotonic()
        if time.monotonic() - self._drawn < _EVERY or not self._request.is_watched:
            return
        self._standings = standings = progress.standings() if progress.standings else Standings("", {})
        if self._request.is_rich:
            self._put(
                {"text/html": progress_html(progress, standings), "text/plain": progress_text(progress, standings)}
            )
        else:
            print(f"\r{progress_text(progress, standings):.78}\x1b[K", end="", file=sys.stderr, flush=True)
        self._drawn = time.monotonic()

    def _end_progress(self, keep_standings: bool = False) -> None:
        standings, self._standings, self._drawn = self._standings, None, None
        if standings is None:
            return
        from jupyter_stack.views.progress import standings_html, standings_text

        if not self._request.is_rich:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        elif keep_standings and standings.scores:
            self._put({"text/html": standings_html(standings), "text/plain": standings_text(standings)})
        else:
            self._put({})

    def _put(self, bundle: dict[str, Any]) -> None:
        if self._handle is None:
            self._handle = display(bundle, raw=True, display_id=True)
        else:
            # `display` sends nothing for an empty bundle.
            transient = {"display_id": self._handle.display_id}
            publish_display_data(bundle, transient=transient, update=True)

    def show(self, bundle: dict[str, Any]) -> None:
        if self._standings is not None and self._request.cell is not None:
            self._standings = None
            self._put(bundle)
        else:  # consoles send no cell id, and ignore updates of an output
            self._end_progress()
            display(bundle, raw=True)
