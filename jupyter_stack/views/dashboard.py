"""The dashboard: what-ifs on one result, in ipywidgets. Its charts are drawn in the kernel, so it needs no network."""

import asyncio
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from jupyter_stack.errors import StackError
from jupyter_stack.fitting.result import Result
from jupyter_stack.views.controls import Controls
from jupyter_stack.views.markup import part, render
from jupyter_stack.views.pages import PAGES
from jupyter_stack.views.summary import summarize
from jupyter_stack.views.tables import number
from jupyter_stack.views.whatif import WhatIf
from jupyter_stack.views.widgets import Kit, show


class Dashboard:
    """A result's dashboard.

    Attributes
    ----------
    widget
        What to display.
    result
        What is on show: the stack's own result, or the last what-if's that worked.
    outdated : str
        Why the stack is no longer the one on show; empty while it is.
    tried_at : float
        When the what-if was made, by `time.monotonic`; 0 if there is none.
    """

    def __init__(self, result: Result, name: str) -> None:
        self._original, self._name = result, name
        self.result, self.outdated, self.tried_at = result, "", 0.0
        self._what_if, self._error, self._is_stale = WhatIf(), "", False
        self._thread, self._loop = threading.current_thread(), None
        with suppress(RuntimeError):  # there is one in a kernel
            self._loop = asyncio.get_running_loop()
        self._kit = kit = Kit()
        self.controls = Controls(kit, result, partial(self._between_cells, self._try))
        redraw = partial(self._between_cells, self._draw)
        self.pages = [make(kit, result, redraw) for make in PAGES]
        self._verdict, self._status = kit.html("headline"), kit.html("status")
        self._bodies = [kit.html("page") for _ in self.pages]
        tabs = [kit.column([kit.row(page.choices), body]) for page, body in zip(self.pages, self._bodies, strict=True)]
        self.tabs = kit.make("Tab", children=tabs, layout={"margin": "6px 0 0 0"})
        for place, page in enumerate(self.pages):
            self.tabs.set_title(place, page.title)
        self.tabs.observe(lambda change: redraw(), "selected_index")
        style = kit.make("HTML", value=render("dashboard"), layout={"display": "none"})
        self.widget = kit.column([style, self._verdict, self.controls.widget, self._status, self.tabs], "dashboard")
        self._draw()

    @property
    def line(self) -> str:
        """What to run to apply the what-if; empty if there is none, or if no line would give what is on show."""
        return "" if self._error else self._what_if.line(self._addressee)

    @property
    def _addressee(self) -> str:
        return "" if self.outdated else self._name

    def update(self, name: str, outdated: str, is_stale: bool) -> None:
        """Take note of what has become of the stack. `is_stale` says that the numbers no longer hold for its cell."""
        if (name, outdated) != (self._name, self.outdated):
            self._name, self.outdated, self._is_stale = name, outdated, is_stale
            self._draw()

    def close(self) -> None:
        self._kit.close()

    def _between_cells(self, action: Callable[[], None]) -> None:
        """A kernel may hand widgets' messages to another thread while a cell runs.

        A fit there would reseed that cell's random numbers and swallow its prints, so it waits for the cells' thread.
        """
        if self._loop is None or threading.current_thread() is self._thread:
            action()
        else:
            show(self._status, part("aside", "Waiting for the kernel..."))
            self._loop.call_soon_threadsafe(action)

    def _try(self) -> None:
        what_if = self.controls.what_if
        show(self._status, part("aside", "Working..."))
        try:
            self.result = what_if.tried_on(self._original, self.result)
            self._what_if, self._error = what_if, ""
        except Exception as error:  # no cell is running to show it
            self._error = str(error) if isinstance(error, StackError) else f"{type(error).__name__}: {error}."
        self.tried_at = 0.0 if self._error or what_if == WhatIf() else time.monotonic()
        self._draw()

    def _change(self) -> str:
        before, after = self._original.verdict, self.result.verdict
        if self._original.metric.name != self.result.metric.name or math.isnan(after.ensemble_score):
            return ""
        old, new = (number(verdict.ensemble_score, before.decimals) for verdict in (before, after))
        return f"The ensemble's {after.metric} " + (f"stays at {old}." if old == new else f"goes from {old} to {new}.")

    def _draw(self) -> None:
        self._draw_verdict()
        self._draw_page()
        if self._error:
            show(self._status, part("failed_what_if", f"{self._error} The last result that worked is on show."))
        elif self._what_if == WhatIf():
            show(self._status)
        else:
            show(self._status, part("what_if", self._change(), self.line))

    def _draw_verdict(self) -> None:
        summary = summarize(self.result, self._addressee)
        if summary.only_best:  # the line is for the real stack, to which the what-if has not been applied
            summary = replace(summary, keep_best=self._what_if.followed_by(summary.only_best).line(self._addressee))
        notice = [part("outdated" if self._is_stale else "aside", self.outdated)] if self.outdated else []
        show(self._verdict, *notice, part("verdict", summary))

    def _draw_page(self) -> None:
        place = self.tabs.selected_index or 0
        name = self._addressee if self.result is self._original else ""
        try:
            parts = self.pages[place].content(self.result, summarize(self.result, name))
        except StackError as error:
            parts = [part("aside", f"Nothing to show: {error}")]
        show(self._bodies[place], *parts)
