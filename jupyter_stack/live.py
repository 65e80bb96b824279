"""The open dashboards, each of which is told when its stack is no longer the one that it shows."""

from typing import TYPE_CHECKING
from weakref import WeakSet, ref

from jupyter_stack.errors import NeedsFits, StackError
from jupyter_stack.sessions import session

if TYPE_CHECKING:
    from jupyter_stack.fitting.changes import Changes
    from jupyter_stack.fitting.result import Result
    from jupyter_stack.stack import Stack

_ABOVE = "This output is out of date: the stack at this cell has changed. Run the cell again to see it."
_CHANGED = "This output is out of date: the stack has changed since it was drawn."
_BELOW = "This is the stack as of this cell. Cells below have changed it, so a line from here would be out of date."

opened: "WeakSet[Live]" = WeakSet()


class Live:
    """The dashboard of a cell's output. `stack` is given if it may be one that no variable holds."""

    def __init__(self, result: "Result", name: str, cell: str | None, stack: "Stack | None" = None) -> None:
        from jupyter_stack.views.dashboard import Dashboard

        self.result, self.name, self.cell = result, name, cell
        self._stack = None if stack is None else ref(stack)
        self.dashboard = Dashboard(result, name)
        self.dashboard.widget.jupyter_stack_live = self  # so this lasts for as long as its widget is open
        opened.add(self)
        if session().running is None:
            self.refresh()

    def close(self) -> None:
        opened.discard(self)
        self.dashboard.close()

    def refresh(self) -> None:
        reason = self._outdated()
        self.dashboard.update(self.name, reason, is_stale=reason != _BELOW)

    def _outdated(self) -> str:
        if not self.name or session().namespace is None:
            stack = self._stack() if self._stack else None
            return "" if stack is None or self._shows(stack._state.changes) else _CHANGED
        if self.cell is not None:
            scene = session().scene_below(self.cell)
            if self.name not in scene.stacks or not self._shows(scene.changes.get(scene.stacks[self.name])):
                return _ABOVE
        # A line that it offers may be run anywhere below, so it has to suit the end of the notebook too.
        stack = session().declared().get(self.name)
        if stack is not None and self._shows(stack._state.changes):
            return ""
        return _CHANGED if self.cell is None else _BELOW

    def _shows(self, changes: "Changes | None") -> bool:
        from jupyter_stack.fitting.changes import declaration_of

        try:
            return changes is not None and declaration_of(changes).digest == self.result.declaration.digest
        except (StackError, NeedsFits):
            return False


def refresh_all() -> None:
    """While a cell runs, the stacks are as of that cell. Dashboards wait until it has ended."""
    if session().running is None:
        for live in list(opened):
            live.refresh()
