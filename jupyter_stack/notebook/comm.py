"""The kernel's side of the lab extension. `labextension/src/protocol.ts` describes the messages."""

import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from jupyter_stack import live
from jupyter_stack.engine.progress import Progress, shared_watchers
from jupyter_stack.errors import StackError, unknown
from jupyter_stack.live import Live
from jupyter_stack.sessions import session

if TYPE_CHECKING:
    from jupyter_stack.fitting.result import Result

VERSION = 2
MIME_TYPE = "application/vnd.jupyter-stack.result+json"
COMM = "jupyter_stack"  # both its target and its id

MAX_RESULTS = 32
MAX_OUTDATED = 4  # results that keep a copy of data alive which no stack holds any more
MAX_DASHBOARDS = 8
_EVERY = 0.25

Message = dict[str, Any]


@dataclass(frozen=True)
class _Shown:
    id: str
    name: str
    result: "Result"


class Link:
    """One comm for all of a kernel's front ends, so that reloading a page leaves nothing behind.

    It is never announced, and is silent until the extension writes to it: other front ends see nothing.
    """

    def __init__(self, shell: Any, comm: Any) -> None:
        self.shell, self._comm = shell, comm
        self._heard = False
        self._shown: dict[tuple[str | None, str], _Shown] = {}  # by cell and stack, oldest first
        self._dashboards: dict[str, Live] = {}  # by "result cell", least recently seen first
        self._state: Message = {"results": [], "dashboards": {}, "stacks": [], "cells": [], "cache": None}
        self._is_told = False
        self._progress_sent: float | None = None
        comm.on_msg(self._receive)
        shell.events.register("post_run_cell", self._after_cell)
        shared_watchers.append(self._progress)

    def keep(self, shown: _Shown) -> None:
        cell = session().running if self._heard else None
        self._shown.pop((cell, shown.name), None)
        self._shown[cell, shown.name] = shown
        built = [stack._state.built for name, stack in session().items() if name != shown.name]
        latest = {shown.result, *(one.result for one in built if one and one.result)}
        sources = {result.declaration.source for result in latest}
        outdated = [key for key, one in self._shown.items() if one.result.declaration.source not in sources]
        for key in {*outdated[:-MAX_OUTDATED], *list(self._shown)[:-MAX_RESULTS]}:
            if self._shown[key].result not in latest:
                del self._shown[key]
        if self._heard:
            self._publish(with_stacks=False)

    def _find(self, cell: str, result: str) -> _Shown | None:
        """The cell's own, or else an equal one: a pasted cell has the outputs of the cell that it was copied from."""
        equal = {owner: one for (owner, _), one in self._shown.items() if one.id == result}
        return equal.get(cell) or next(iter(equal.values()), None)

    def _send(self, kind: str, **content: Any) -> None:
        self._comm.send({"version": VERSION, "kind": kind, **content})

    def _publish(self, with_stacks: bool = True) -> None:
        """The panel's stacks are those at the end of the notebook, which can't be read while a cell runs."""
        wanted = [key for key, one in self._dashboards.items() if self._is_shown(key, one)][-MAX_DASHBOARDS:]
        unwanted = [self._dashboards.pop(key) for key in list(self._dashboards) if key not in wanted]
        state = self._state | {
            "results": list({one.id: None for one in self._shown.values()}),
            "dashboards": {key: one.dashboard.widget.model_id for key, one in self._dashboards.items()},
        }
        # Until the user's own code has imported the numerical libraries, they may still want to configure them.
        if with_stacks and session().running is None and "jupyter_stack.stack" in sys.modules:
            from jupyter_stack.notebook.panel import snapshot

            state |= snapshot()
        if state != self._state or not self._is_told:
            self._state, self._is_told = state, True
            self._send("state", session=state)
        # Only now, so that their outputs are static again before the widgets vanish.
        for one in unwanted:
            one.close()

    def _is_shown(self, key: str, dashboard: Live) -> bool:
        result, _, cell = key.partition(" ")
        shown = self._find(cell, result)
        return shown is not None and shown.result is dashboard.result

    def _after_cell(self, result: object) -> None:
        self._end_progress()
        if self._heard:
            self._publish()

    def _progress(self, progress: Progress) -> None:
        if not self._heard:
            return
        if progress.is_finished:
            self._end_progress()  # the cell may go on for long with other things
        elif self._progress_sent is None or time.monotonic() - self._progress_sent >= _EVERY:
            self._progress_sent = time.monotonic()
            counts = progress.learners.items()
            learners = [{"name": name, "done": done, "total": total} for name, (done, total) in counts]
            self._send("progress", progress={"learners": learners, "secondsLeft": progress.seconds_left})

    def _end_progress(self) -> None:
        if self._progress_sent is not None:
            self._progress_sent = None
            self._send("progress", progress=None)

    def _receive(self, message: Message) -> None:
        request = message["content"]["data"]
        if request.get("version") != VERSION:
            self._send("refusal")
            return
        self._heard = True
        try:
            reply = {"value": getattr(self, f"do_{request['kind']}")(**request.get("args", {}))}
        except Exception as error:  # no cell is running to show it, and the extension is waiting
            reply = {"error": str(error) if isinstance(error, StackError) else f"{type(error).__name__}: {error}"}
        self._end_progress()
        self._publish()
        self._send("reply", id=request.get("id"), **reply)

    def do_hello(self) -> None:
        self._is_told = False

    def do_order(self, notebook: str, cells: list[str]) -> None:
        session().arrange(notebook, cells)
        live.refresh_all()

    def do_catch_up(self) -> None:
        if session().running is None and "jupyter_stack.stack" in sys.modules:
            from jupyter_stack.notebook.panel import catch_up

            catch_up()

    def do_dashboard(self, result: str, cell: str) -> None:
        if shown := self._find(cell, result):
            made = self._dashboards.pop(f"{result} {cell}", None)
            self._dashboards[f"{result} {cell}"] = made or Live(shown.result, shown.name, cell or None)

    def do_what_if(self, cell: str) -> Message | None:
        """That of this cell's dashboard, or else the one that was made last."""
        tried = [one for one in live.opened if one.dashboard.tried_at]
        if not tried:
            return None
        last = max(tried, key=lambda one: (one.cell == cell, one.dashboard.tried_at))
        if last.dashboard.outdated:
            raise StackError(f"That what-if can't be applied. {last.dashboard.outdated}")
        return {"cell": last.cell, "line": last.dashboard.line} if last.dashboard.line else None

    def do_frames(self) -> list[Message]:
        from jupyter_stack.notebook.starter import frames

        return frames(self.shell.user_ns)

    def do_cell(self, frame: str, target: str, sources: list[str]) -> Message:
        from jupyter_stack.notebook.starter import last_needed, starter_cell

        source = starter_cell(self.shell.user_ns, frame, target, sources)
        return {"source": source, "below": last_needed(frame, sources, self.shell.transform_cell)}

    def do_report(self, stack: str) -> str:
        """The report's text. The browser saves it, since the kernel may not be where the notebook is."""
        from jupyter_stack.views.report import report_html

        if stack not in session():
            raise unknown("stack", stack, session())
        return report_html(session()[stack]._state.reported(), stack)

    def do_clear_cache(self) -> None:
        from jupyter_stack.notebook.commands import clear_cache

        clear_cache()


_link: Link | None = None


def register(shell: Any) -> None:
    """Let the extension find this kernel."""
    global _link
    if not hasattr(shell, "kernel") or (_link and _link.shell is shell):
        return
    with suppress(ImportError):  # older kernels have no `comm`, and their outputs stay static
        from comm import create_comm, get_comm_manager

        comm = create_comm(target_name=COMM, comm_id=COMM, primary=False)
        get_comm_manager().register_comm(comm)
        _link = Link(shell, comm)


def tag(result: "Result", name: str, notes: Sequence[str]) -> Message:
    """The part of an output by which the extension asks for its dashboard. `notes` are shown above that."""
    from jupyter_stack.data.digest import digest

    if _link is None:
        return {}
    scores = result.leaderboard().drop(columns="fit_seconds")
    tables = [scores, result.weights(), *([result.table_of(result.audit)] if result.audit else [])]
    settings = (result.problem.validation, result.ladder.meta.name, dict(result.thresholds))
    # Not random, so that running a notebook again doesn't change its file.
    key = digest(name, result.problem.data.digest, settings, [one.to_csv() for one in tables])
    _link.keep(_Shown(key, name, result))
    return {MIME_TYPE: {"version": VERSION, "result": key, "notes": list(notes)}}
