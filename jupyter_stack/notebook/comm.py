"""The kernel's side of the lab extension. `labextension/src/protocol.ts` describes the messages."""

import re
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from jupyter_stack.errors import StackError

if TYPE_CHECKING:
    from jupyter_stack.engine.agenda import Progress
    from jupyter_stack.fitting.result import Result
    from jupyter_stack.stack import Stack

VERSION = 1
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
        self._dashboards: dict[str, tuple[Result, Any]] = {}  # by result id, least recently seen first
        self._state: Message | None = None
        self._progress_sent: float | None = None
        comm.on_msg(self._receive)
        shell.events.register("pre_run_cell", self._before_cell)
        shell.events.register("post_run_cell", self._after_cell)

    def keep(self, shown: _Shown) -> None:
        from jupyter_stack.sessions import session

        cell = self.shell.get_parent().get("metadata", {}).get("cellId") if self._heard else None
        self._shown.pop((cell, shown.name), None)
        self._shown[cell, shown.name] = shown
        stacks = session().values()
        sources, latest = {stack._declaration.source for stack in stacks}, {stack._latest for stack in stacks}
        outdated = [key for key, one in self._shown.items() if one.result.declaration.source not in sources]
        for key in {*outdated[:-MAX_OUTDATED], *list(self._shown)[:-MAX_RESULTS]}:
            if self._shown[key].result not in latest:
                del self._shown[key]
        if self._heard:
            self._publish()

    def _send(self, kind: str, **content: Any) -> None:
        self._comm.send({"version": VERSION, "kind": kind, **content})

    def _publish(self) -> None:
        results = {one.id: one.result for one in self._shown.values()}
        wanted = [key for key, (result, _) in self._dashboards.items() if results.get(key) is result][-MAX_DASHBOARDS:]
        unwanted = [self._dashboards.pop(key)[1] for key in list(self._dashboards) if key not in wanted]
        state: Message = {
            "results": list(results),
            "dashboards": {key: dashboard.widget.model_id for key, (_, dashboard) in self._dashboards.items()},
            "stacks": [],
            "cache": None,
        }
        # Until the user's own code has imported the numerical libraries, they may still want to configure them.
        if "jupyter_stack.sessions" in sys.modules:
            from jupyter_stack.notebook.panel import snapshot

            state |= snapshot()
        if state != self._state:
            self._state = state
            self._send("state", session=state)
        # Only now, so that their outputs are static again before the widgets vanish.
        for dashboard in unwanted:
            dashboard.close()

    def _before_cell(self, info: Any) -> None:
        if self._heard and ("jupyter_stack.sessions" in sys.modules or re.search(r"%stack\b", info.raw_cell or "")):
            from jupyter_stack.engine.runtime import shared_runtime

            if self._progress not in (watchers := shared_runtime().watchers):
                watchers.append(self._progress)

    def _after_cell(self, result: object) -> None:
        self._end_progress()
        if self._heard:
            self._publish()

    def _progress(self, progress: "Progress") -> None:
        learners = [{"name": name, "done": done, "total": total} for name, (done, total) in progress.learners.items()]
        if all(done == total for done, total in progress.learners.values()):
            self._end_progress()  # the cell may go on for long with other things
        elif self._progress_sent is None or time.monotonic() - self._progress_sent >= _EVERY:
            self._progress_sent = time.monotonic()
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
        self._publish()
        self._send("reply", id=request.get("id"), **reply)

    def do_hello(self) -> None:
        self._state = None

    def do_dashboard(self, result: str) -> None:
        from jupyter_stack.views.dashboard import Dashboard

        if shown := {one.id: one for one in self._shown.values()}.get(result):
            made = self._dashboards.pop(result, None)
            self._dashboards[result] = made or (shown.result, Dashboard(shown.result, shown.name))

    def do_what_if(self, results: list[str]) -> Message | None:
        lines = ({"result": key, "line": self._dashboards[key][1].line} for key in results if key in self._dashboards)
        return next((one for one in lines if one["line"]), None)

    def do_frames(self) -> list[Message]:
        from jupyter_stack.notebook.panel import frames

        return frames(self.shell.user_ns)

    def do_cell(self, frame: str, target: str) -> str:
        from jupyter_stack.notebook.panel import starter_cell

        return starter_cell(self.shell.user_ns, frame, target)

    def do_report(self, stack: str) -> str:
        from jupyter_stack.notebook.panel import report_html

        return report_html(stack)

    def do_clear_cache(self) -> None:
        from jupyter_stack.sessions import session

        session().clear_cache()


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


def tag(stack: "Stack", notes: Sequence[str]) -> Message:
    """The part of an output by which the extension asks for its dashboard. `notes` are shown above that."""
    from jupyter_stack.data.digest import digest

    if _link is None:
        return {}
    result = stack._result
    tables = [result.leaderboard(), result.weights(), *([result.table_of(result.audit)] if result.audit else [])]
    settings = (result.problem.validation, result.ladder.meta.name, dict(result.thresholds))
    # Not random, so that running a notebook again doesn't change its file.
    key = digest(stack._name, result.problem.data.digest, settings, [one.to_csv() for one in tables])
    _link.keep(_Shown(key, stack._name, result))
    return {MIME_TYPE: {"version": VERSION, "result": key, "notes": list(notes)}}
