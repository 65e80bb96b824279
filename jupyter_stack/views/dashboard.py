"""The dashboard: what-ifs on one result, in ipywidgets. Its charts are drawn in the kernel, so it needs no network."""

import math
import threading
from dataclasses import replace

from jupyter_stack.errors import StackError
from jupyter_stack.fitting.result import Result
from jupyter_stack.options import quoted
from jupyter_stack.views.controls import Controls
from jupyter_stack.views.markup import part, render
from jupyter_stack.views.pages import PAGES
from jupyter_stack.views.summary import addressed, summarize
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
    line : str
        What to run to apply the what-if; empty if there is none.
    """

    def __init__(self, result: Result, name: str) -> None:
        self._original, self._name = result, name
        self.result, self.line = result, ""
        self._busy = threading.RLock()  # a kernel may hand widgets' messages to other threads
        self._kit = kit = Kit()
        self.controls = Controls(kit, result, self._try)
        self.pages = [make(kit, result, self._draw_page) for make in PAGES]
        self._verdict, self._status = kit.html("headline"), kit.html("status")
        self._bodies = [kit.html("page") for _ in self.pages]
        tabs = [kit.column([kit.row(page.choices), body]) for page, body in zip(self.pages, self._bodies, strict=True)]
        self.tabs = kit.make("Tab", children=tabs, layout={"margin": "6px 0 0 0"})
        for place, page in enumerate(self.pages):
            self.tabs.set_title(place, page.title)
        self.tabs.observe(lambda change: self._draw_page(), "selected_index")
        style = kit.make("HTML", value=render("dashboard"), layout={"display": "none"})
        self.widget = kit.column([style, self._verdict, self.controls.widget, self._status, self.tabs], "dashboard")
        self._draw(WhatIf())

    def close(self) -> None:
        self._kit.close()

    def _try(self) -> None:
        with self._busy:
            what_if = self.controls.what_if
            show(self._status, part("aside", "Working..."))
            try:
                self.result = what_if.tried_on(self._original, self.result)
            except Exception as error:  # no cell is running to show it
                self.line = ""
                why = error if isinstance(error, StackError) else f"{type(error).__name__}: {error}."
                show(self._status, part("what_if", [], f"{why} The last result that worked is on show.", ""))
                return
            lines = what_if.lines(self._name)
            self.line = "\n".join(lines)
            self._draw(what_if)
            show(self._status, part("what_if", lines, None, self._change()))

    def _change(self) -> str:
        before, after = self._original.verdict, self.result.verdict
        if self._original.metric.name != self.result.metric.name or math.isnan(after.ensemble_score):
            return ""
        old, new = (number(verdict.ensemble_score, before.decimals) for verdict in (before, after))
        return f"The ensemble's {after.metric} " + (f"stays at {old}." if old == new else f"goes from {old} to {new}.")

    def _draw(self, what_if: WhatIf) -> None:
        summary = summarize(self.result)
        if summary.keep_best:  # it is for the real stack, which still has the learners that are switched off
            line = " ".join([summary.keep_best, *map(quoted, what_if.left_out)])
            summary = replace(summary, keep_best=addressed(line, self._name))
        show(self._verdict, part("verdict", summary))
        self._draw_page()

    def _draw_page(self) -> None:
        with self._busy:
            place = self.tabs.selected_index or 0
            try:
                parts = self.pages[place].content(self.result, summarize(self.result, self._name))
            except StackError as error:
                parts = [part("aside", f"Nothing to show: {error}")]
            show(self._bodies[place], *parts)
