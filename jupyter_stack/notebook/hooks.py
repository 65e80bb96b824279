"""Telling the session which cell is running. `%load_ext` imports this."""

import re
import sys
import threading
from typing import Any

from jupyter_stack.engine.progress import shared_watchers
from jupyter_stack.live import refresh_all
from jupyter_stack.notebook.display import Output
from jupyter_stack.notebook.request import Request
from jupyter_stack.sessions import session


class Hooks:
    """Around each cell. Code that a cell runs through `run_cell` belongs to that cell."""

    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.source = ""  # of the innermost cell
        self._thread = threading.current_thread()  # a subshell's code runs on another, and belongs to no cell
        self._outermost: Any = None
        self._request: Request | None = None
        self._output: Output | None = None
        session().namespace = shell.user_ns
        shell.events.register("pre_run_cell", self._before)
        shell.events.register("post_run_cell", self._after)
        shell.input_transformers_cleanup.append(_with_a_body)
        if Output.watch not in shared_watchers:
            shared_watchers.append(Output.watch)
        if Request.of(shell).cell is not None:  # the rest of the cell that loads the extension
            self._before(None)

    def _before(self, info: Any) -> None:
        if threading.current_thread() is not self._thread:
            return
        self.source = (info and info.raw_cell) or ""
        if self._request is None:
            self._outermost, self._request = info, Request.of(self.shell)
            self._output = Output(self._request, has_result=False).__enter__()
            if self._request.cell is not None:
                session().enter(self._request.cell, self._request.deleted or ())

    def _after(self, result: Any) -> None:
        """An interrupt can leave a cell with no result."""
        if threading.current_thread() is not self._thread:
            return
        if self._request is None:  # IPython doesn't announce a blank cell
            self._before(result and result.info)
        if result and self._outermost and result.info is not self._outermost:
            return
        assert self._request is not None
        assert self._output is not None
        request, self._request = self._request, None
        error = (result.error_before_exec or result.error_in_exec) if result else KeyboardInterrupt()
        self._output.__exit__(None, error, None)
        if request.cell is not None:
            if isinstance(error, NameError) and (hint := started_below(error.name or "")):
                print(hint, file=sys.stderr)
            source = result.info.raw_cell if result else self.source
            session().leave(source, failed=error is not None, watched=request.deleted is not None)
        refresh_all()


def started_below(name: str) -> str:
    """Why a cell doesn't see a stack, if a cell below it starts that stack."""
    running = session().running
    if running is None or not any(name in cell.assigned for cell in session().cells(below=running).values()):
        return ""
    said = f"`{name}` is started by a cell below this one, and a cell sees only what the cells above it declare."
    if session().knows_order:
        return said
    return (
        f"{said} Here, cells count in the order of their first runs. If that is not the notebook's order, restart "
        "the kernel, or put this code in a new cell."
    )


def _with_a_body(lines: list[str]) -> list[str]:
    """IPython refuses a cell magic with no body, but a cell whose last learner was deleted has to run."""
    return [*lines, "\n"] if len(lines) == 1 and re.match(r"%%stack\s", lines[0]) else lines


_hooks: Hooks | None = None


def register(shell: Any) -> Hooks:
    """Add the hooks to a shell, once."""
    global _hooks
    if _hooks is None or _hooks.shell is not shell:
        _hooks = Hooks(shell)
    return _hooks
