"""A kernel's cells in order, and what each declared. A cell sees the stacks that the cells above it declare.

Before a cell runs, every stack and its variable are put as the cells above leave them. Afterwards, whatever differs is
what that cell declared. Moving a stack costs nothing: it is fitted when it is next read. `%load_ext` imports this.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING
from weakref import WeakSet

from jupyter_stack.cells import Cell, Order, Scene
from jupyter_stack.variables import Variables

if TYPE_CHECKING:
    from jupyter_stack.stack import Stack

_MOST_REMOVED = 8


class Session(Variables):
    """The stacks that the notebook's variables hold, by name."""

    def __init__(self) -> None:
        super().__init__()
        self.running: str | None = None  # the cell's id
        self._order = Order()
        self._cells: dict[object, Cell] = {}  # those that declared something
        self._removed: dict[object, Cell] = {}  # the last few to leave the notebook, which Undo may bring back
        self._scene = Scene()  # what the running cell started from
        self._old: WeakSet[Stack] = WeakSet()  # the stacks that it didn't make
        self._bound: dict[str, Stack] = {}  # the variables that held stacks then
        self._magics: dict[str, Stack] = {}  # what its magics have declared

    def declared(self) -> dict[str, "Stack"]:
        """What magics go on with. It includes a stack whose variable has been deleted, since its cells still stand."""
        return self._scene.stacks | self._magics | self.held()

    def last_declared(self, name: str) -> "Stack | None":
        """Wherever that was. What it remembers is of use to a cell that starts the stack again."""
        own = self._cells.get(self.running, Cell()).assigned.get(name)
        return own if own is not None and not isinstance(own, str) else self.declared().get(name)

    def is_reused_below(self, name: str) -> bool:
        """Whether a lower cell took this variable over from a stack, which a cell here may then take back."""
        return self.running is not None and any(name in one.released for one in self.cells(below=self.running).values())

    def assign(self, name: str, stack: "Stack") -> None:
        assert self.namespace is not None
        self._magics[name] = self.namespace[name] = stack

    def follows(self, stack: "Stack") -> bool:
        """Whether a stack's changes must be kept apart, because another cell made it."""
        return stack in self._scene.changes

    def arrange(self, notebook: str, ids: Sequence[str]) -> None:
        """Take a notebook's order from the lab extension."""
        if self.running is not None:  # a kernel may take messages while a cell awaits something
            self._order.arrange(notebook, ids)
            return
        self._record_outside()
        self._order.arrange(notebook, ids)
        self._move_to(None)

    def enter(self, cell: str, deleted: Collection[str]) -> None:
        self._record_outside()
        # The extension knows better: a cell that was cut is reported even if it has been pasted since. Without it, a
        # deleted cell keeps its place, to which Undo would bring it back.
        for gone in (one for one in deleted if not self._order.is_told_of(one)):
            self._cells.pop(gone, None)
        if cell not in self._order.ids:
            self._order.ids.append(cell)
        self._move_to(cell)

    def leave(self, source: str, failed: bool, watched: bool) -> None:
        """`watched` says whether the front end would report this cell's deletion."""
        last, cell = self._cells.pop(self.running, Cell()), self._difference(source, watched)
        if failed and (not cell.names or cell.size < last.size):  # it didn't get as far as its last run
            cell = last.after_failure(source)
        else:
            cell.released |= last.released - self.held().keys()
            self._forget_below(cell.names | last.assigned.keys())
        if not cell.is_empty:
            self._cells[self.running] = cell
        in_use = set(self.held().values())
        self._move_to(None)
        self._free_all_but(in_use | set(self.held().values()))

    def _free_all_but(self, in_use: Collection["Stack"]) -> None:
        """A stack whose variable has gone on to another is only kept for running its cells again."""
        for cell in (self._cells | self._removed).values():
            for stack in cell.assigned.values():
                if not isinstance(stack, str) and stack not in in_use:
                    stack._state.rest()

    def _record_outside(self) -> None:
        """What was done with no cell id, as by a console or before `%load_ext`, counts as one more cell."""
        cell = self._difference("", watched=False)
        if not cell.is_empty:
            self._order.ids.append(nameless := object())
            self._cells[nameless] = cell

    def _difference(self, source: str, watched: bool) -> Cell:
        made = [stack for stack in self.stacks if stack not in self._old]
        released = (self._bound | self._magics).keys() - self.held().keys()
        return self._scene.difference(made, self._magics | self.held(), released, source, watched)

    def _forget_below(self, names: Collection[str]) -> None:
        """A cell whose deletion nobody would report counts again only once it has run again."""
        for key, cell in self.cells(below=self.running).items():
            if not cell.watched:
                self._cells[key] = cell.without(names)

    def _move_to(self, cell: str | None) -> None:
        """Put the stacks as they are above a cell, or at the end of the notebook."""
        present, known = set(self._order.ids), self._removed | self._cells
        self._cells = {key: one for key, one in known.items() if key in present}
        self._removed = dict([item for item in known.items() if item[0] not in present][-_MOST_REMOVED:])
        scene = Scene.after(self.cells(above=cell).values())
        for stack, changes in scene.changes.items():
            stack._state.changes = changes
        self.bind(scene.variables)
        self.running, self._scene, self._old = cell, scene, WeakSet(self.stacks)
        self._bound, self._magics = self.held(), {}

    def cells(self, above: str | None = None, below: str | None = None) -> dict[object, Cell]:
        """Those that declared something, by id and in order: all of them, or those on one side of a cell."""
        ids: Iterable[object] = self._order.ids
        if above in self._order.ids:
            ids = self._order.ids[: self._order.ids.index(above)]
        if below in self._order.ids:
            ids = self._order.ids[self._order.ids.index(below) + 1 :]
        return {key: self._cells[key] for key in ids if key in self._cells}

    def scene_below(self, cell: str) -> Scene:
        """What a new cell directly below this one would see."""
        lower = self.cells(below=cell) if cell in self._order.ids else {}
        return Scene.after(one for key, one in self.cells().items() if key not in lower)

    @property
    def knows_order(self) -> bool:
        return self._order.is_told_of(self.running)


@cache
def session() -> Session:
    """The kernel's session: ``session()["stack"]`` is the stack that the magics built."""
    return Session()
